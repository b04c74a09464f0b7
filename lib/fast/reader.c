// SPDX-License-Identifier: MIT
/* Joins the pieces of a stream, copying only what straddles two of them. */
#include "reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/zero.h"
#include "internal.h"

#define LEAST_ROOM 256
#define KEPT_ROOM  16384 /* more than this is given back as soon as it is empty */

int tw_fast_reader_create(const struct tw_fast_templates *templates,
			  const struct tw_fast_framing *framing,
			  const struct tw_fast_listener *listener, struct tw_fast_reader **reader)
{
	if (!templates ||
	    (framing && (framing->reset > TW_FAST_RESET_MESSAGE || !tw_is_zero(framing->reserved))))
		return -EINVAL;
	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return -ENOMEM;
	(*reader)->templates = templates;
	if (framing)
		(*reader)->framing = *framing;
	if (listener)
		(*reader)->listener = *listener;
	return 0;
}

void tw_fast_reader_free(struct tw_fast_reader *reader)
{
	if (!reader)
		return;
	tw_fast_decoder_free(reader->decoder);
	tw_step_sums_clear(&reader->sums);
	free(reader->held.data);
	free(reader);
}

uint64_t tw_fast_reader_passed(const struct tw_fast_reader *reader)
{
	return reader->passed;
}

void tw_reader_reset(struct tw_fast_reader *reader)
{
	if (reader->decoder)
		tw_fast_decoder_reset(reader->decoder);
}

/* Whether a value may depend on a message from before its own frame or datagram. */
static bool remembers(const struct tw_fast_reader *reader)
{
	if (!reader->templates->entry_count)
		return false;
	if (reader->framing.step || reader->datagrams)
		return reader->framing.reset == TW_FAST_RESET_NEVER;
	return reader->framing.reset != TW_FAST_RESET_MESSAGE;
}

void tw_reader_voice_doubt(struct tw_fast_reader *reader, uint32_t template_id, uint64_t offset)
{
	struct tw_fast_error error = { .at = offset };

	snprintf(
		error.text, sizeof(error.text),
		"%s, so values that depend on earlier messages may be wrong; capture the whole "
		"stream from its start, or give --reset if the feed resets for each message or frame",
		reader->doubt);
	reader->doubt = NULL;
	if (!find_program(reader->templates, template_id, 0)->resets && reader->listener.trouble)
		reader->listener.trouble(reader->listener.context, &error);
}

/* One stretch of useless bytes is one trouble, whatever else is found wrong in it. */
void tw_reader_trouble(struct tw_fast_reader *reader, uint64_t offset, const char *format, ...)
{
	static const char warning[] = "; later values may be wrong until the feed resets";
	bool warns = (reader->framing.step || reader->datagrams) && remembers(reader);
	struct tw_fast_error error = { .at = offset };
	va_list values;

	if (reader->lost)
		return;
	reader->lost = true;
	tw_reader_reset(reader);
	va_start(values, format);
	vsnprintf(error.text, sizeof(error.text) - (warns ? strlen(warning) : 0), format, values);
	va_end(values);
	if (warns) {
		memcpy(error.text + strlen(error.text), warning, sizeof(warning));
		reader->doubt = NULL;
	}
	if (reader->listener.trouble)
		reader->listener.trouble(reader->listener.context, &error);
}

/* It keeps half as much room to spare, so that moving the bytes takes linear time in all. */
static bool make_room(struct remainder *held, size_t more)
{
	size_t needed = held->bytes + more, room = held->room ?: LEAST_ROOM;
	uint8_t *data;

	if (held->start + needed <= held->room)
		return true;
	while (room < needed + needed / 2)
		room *= 2;
	data = room == held->room ? held->data : realloc(held->data, room);
	if (!data)
		return false;
	memmove(data, data + held->start, held->bytes);
	*held = (struct remainder){ .data = data, .bytes = held->bytes, .room = room };
	return true;
}

static void drop(struct remainder *held, size_t bytes)
{
	held->bytes -= bytes;
	held->start = held->bytes ? held->start + bytes : 0;
	if (!held->bytes && held->room > KEPT_ROOM) {
		free(held->data);
		*held = (struct remainder){ 0 };
	}
}

/* If it fails, these bytes and those that were held are given up. */
static bool hold(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes)
{
	struct remainder *held = &reader->held;

	if (!make_room(held, bytes)) {
		tw_reader_trouble(reader, reader->offset, "there is no memory to keep these bytes");
		reader->offset += held->bytes + bytes;
		drop(held, held->bytes);
		return false;
	}
	memcpy(held->data + held->start + held->bytes, data, bytes);
	held->bytes += bytes;
	return true;
}

static size_t use(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
		  const char *ending)
{
	size_t used = reader->framing.step ? tw_reader_use_frames(reader, data, bytes, ending)
					   : tw_reader_use_messages(reader, data, bytes, ending);

	reader->offset += used;
	/* A few bytes can decode to megabytes, and there may be very many readers. */
	if (reader->decoder)
		tw_fast_decoder_trim(reader->decoder);
	return used;
}

static void use_held(struct tw_fast_reader *reader, const char *ending)
{
	struct remainder *held = &reader->held;

	drop(held, use(reader, held->bytes ? held->data + held->start : (const uint8_t *)"",
		       held->bytes, ending));
}

/* Adds to the remainder, at most doubling it, and returns how much of `data` it is done with. */
static size_t extend_held(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes)
{
	struct remainder *held = &reader->held;
	size_t taken = held->bytes > LEAST_ROOM / 4 ? held->bytes : LEAST_ROOM / 4;

	if (taken > bytes)
		taken = bytes;
	if (!hold(reader, data, taken))
		return taken;
	use_held(reader, NULL);
	if (held->bytes > taken)
		return taken;
	/* What is left is all in the caller's piece, and can be read there. */
	taken -= held->bytes;
	drop(held, held->bytes);
	return taken;
}

void tw_fast_read(struct tw_fast_reader *reader, const void *data, size_t bytes)
{
	const uint8_t *piece = data;
	size_t at = 0;

	if (!bytes && reader->put_off) {
		reader->credit = 0;
		use_held(reader, NULL);
	}
	while (reader->held.bytes && at < bytes)
		at += extend_held(reader, piece + at, bytes - at);
	if (at < bytes)
		at += use(reader, piece + at, bytes - at, NULL);
	if (at < bytes)
		hold(reader, piece + at, bytes - at);
}

void tw_fast_read_end(struct tw_fast_reader *reader)
{
	use_held(reader, "the end of the input");
}

void tw_fast_read_datagram(struct tw_fast_reader *reader, const void *data, size_t bytes)
{
	tw_fast_read_end(reader);
	reader->lost = false;
	reader->datagrams = true;
	if (!reader->framing.step && reader->framing.reset != TW_FAST_RESET_NEVER)
		tw_reader_reset(reader);
	if (bytes)
		use(reader, data, bytes, "the end of its datagram");
}

void tw_fast_read_gap(struct tw_fast_reader *reader, uint64_t bytes)
{
	use_held(reader, "a gap");
	tw_reader_reset(reader);
	if (remembers(reader) && (!bytes || (reader->framing.step && !reader->lost)))
		reader->doubt = bytes ? "bytes are missing" : "the stream's start is missing";
	if (!bytes)
		reader->lost = reader->framing.step;
	else if (!reader->framing.step)
		tw_reader_trouble(reader, reader->offset,
				  "%" PRIu64 " bytes are missing, and without STEP frames the next "
				  "message cannot be found",
				  bytes);
	reader->offset += bytes;
}
