/* SPDX-License-Identifier: MIT */
/* Writes presence maps, integers and strings, each in its shortest form. */
#include <stdarg.h>
#include <stdio.h>

#include "encode.h"

void tw_fast_encode_fail(struct tw_fast_encoder *encoder, int status, uint32_t field,
			 const char *format, ...)
{
	char cause[sizeof(encoder->error->text)];
	va_list arguments;

	if (encoder->status)
		return;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	if (field == TW_FAST_NONE)
		encoder->status = tw_fast_blame(encoder->error, status, encoder->next, "%s", cause);
	else
		encoder->status = tw_fast_blame(encoder->error, status, encoder->next, "%.60s: %s",
						encoder->templates->fields[field].name, cause);
}

static uint8_t *extend(struct tw_fast_encoder *encoder, uint32_t bytes)
{
	size_t total = (size_t)encoder->bytes + bytes;

	if (total > encoder->room && !tw_fast_grow(&encoder->out, &encoder->room, total, 1))
		tw_fast_encode_fail(encoder, -ENOMEM, TW_FAST_NONE, "out of memory");
	if (encoder->status)
		return NULL;
	encoder->bytes = total;
	return encoder->out + total - bytes;
}

static void put_byte(struct tw_fast_encoder *encoder, uint8_t byte)
{
	uint8_t *to = extend(encoder, 1);

	if (to)
		*to = byte;
}

struct map tw_fast_put_map(struct tw_fast_encoder *encoder, uint32_t room)
{
	struct map outer = encoder->map;
	uint8_t *to;

	encoder->map = (struct map){ .start = encoder->bytes, .room = room };
	to = room ? extend(encoder, room) : NULL;
	if (to)
		memset(to, 0, room);
	return outer;
}

void tw_fast_close_map(struct tw_fast_encoder *encoder, struct map outer)
{
	struct map map = encoder->map;
	uint32_t used = map.room;
	uint8_t *start;

	encoder->map = outer;
	if (encoder->status || !map.room)
		return;
	start = encoder->out + map.start;
	while (used > 1 && !start[used - 1])
		used--;
	start[used - 1] |= STOP_BIT;
	if (used < map.room)
		memmove(start + used, start + map.room, encoder->bytes - map.start - map.room);
	encoder->bytes -= map.room - used;
}

void tw_fast_put_bit(struct tw_fast_encoder *encoder, bool bit)
{
	struct map *map = &encoder->map;

	if (bit && !encoder->status)
		encoder->out[map->start + map->bits / 7] |= SIGN_BIT >> map->bits % 7;
	map->bits++;
}

void tw_fast_put_null(struct tw_fast_encoder *encoder)
{
	put_byte(encoder, STOP_BIT);
}

void tw_fast_put_integer(struct tw_fast_encoder *encoder, wide_t number, bool has_sign,
			 bool nullable)
{
	uint32_t bytes = 1;
	uint8_t *to;

	number += nullable && number >= 0;
	for (wide_t rest = (number < 0 ? ~number : number) >> (7 - has_sign); rest; rest >>= 7)
		bytes++;
	to = extend(encoder, bytes);
	if (!to)
		return;
	for (uint32_t at = bytes; at--; number >>= 7)
		to[at] = number & DATA_BITS;
	to[bytes - 1] |= STOP_BIT;
}

void tw_fast_put_text(struct tw_fast_encoder *encoder, enum tw_fast_type type, struct text text,
		      bool nullable)
{
	uint8_t *to;

	if (type != TW_FAST_ASCII)
		tw_fast_put_integer(encoder, text.bytes, false, nullable);
	else if (!text.bytes || !text.start[0])
		for (int zeros = 1 + nullable; zeros; zeros--)
			put_byte(encoder, 0);
	to = extend(encoder, text.bytes);
	if (!to)
		return;
	memcpy(to, text.start, text.bytes);
	if (type == TW_FAST_ASCII)
		encoder->out[encoder->bytes - 1] |= STOP_BIT;
}
