/* SPDX-License-Identifier: MIT */
/* The decoder's rare cases: errors, growth, and whatever the quick readers leave to it. */
#include <stdarg.h>
#include <stdio.h>

#include "decode.h"

#define TOO_WIDE   ((wide_t)1 << 66)
#define KEPT_BYTES (64u << 10)

void tw_fast_decode_fail(struct tw_fast_decoder *decoder, int status, const struct op *op,
			 const uint8_t *at, const char *format, ...)
{
	const struct tw_fast_field *fields = decoder->templates->fields, *field, *template;
	char cause[sizeof(decoder->error->text)];
	va_list arguments;

	decoder->status = status;
	if (!decoder->error)
		return;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	if (!op || op->kind == KIND_REFERENCE) {
		tw_fast_blame(decoder->error, status, at - decoder->start, "%s", cause);
		return;
	}
	template = field = &fields[op->value.field];
	while (template->parent != TW_FAST_NONE)
		template = &fields[template->parent];
	tw_fast_blame(decoder->error, status, at - decoder->start, "%.50s of %.50s: %s",
		      field->name, template->name, cause);
}

void tw_fast_decode_starve(struct tw_fast_decoder *decoder)
{
	decoder->status = -EAGAIN;
	if (decoder->end - decoder->start == TW_FAST_MAX_MESSAGE_BYTES)
		tw_fast_decode_fail(decoder, -EMSGSIZE, NULL, decoder->start,
				    "the message is longer than the limit of %u bytes",
				    TW_FAST_MAX_MESSAGE_BYTES);
}

void tw_fast_decode_no_previous(struct tw_fast_decoder *decoder, const struct op *op,
				const uint8_t *at)
{
	uint8_t state = entry_state(&decoder->dictionary, &decoder->dictionary.entries[op->entry]);

	if (state == STATE_UNDEFINED)
		tw_fast_decode_fail(
			decoder, -EBADMSG, op, at,
			"it is left out, but has no previous or initial value (D5); check when the feed resets");
	else if (state == STATE_EMPTY)
		tw_fast_decode_fail(decoder, -EBADMSG, op, at,
				    "it needs the previous value, which is empty (%s)",
				    op->rule == RULE_TAIL ? "D7" : "D6");
	else
		tw_fast_decode_fail(
			decoder, -EBADMSG, op, at,
			"the previous value has the type %s, not %s (D4); give the fields different keys",
			tw_fast_type_name(state), tw_fast_type_name(op->type));
}

static bool is_overlong(const uint8_t *at, bool has_sign)
{
	if (!has_sign)
		return !at[0];
	return at[0] == (at[1] & SIGN_BIT ? DATA_BITS : 0);
}

/* For the errors that the standard lets a decoder overlook. */
static enum outcome refuse(struct tw_fast_decoder *decoder, const struct op *op, const uint8_t *at,
			   const char *cause)
{
	tw_fast_decode_fail(decoder, -EBADMSG, op, at,
			    "%s; if the feed does that on purpose, decode it tolerantly", cause);
	return FAILED;
}

/* Stops early at a number that is too wide for anything. */
static bool read_wide(struct tw_fast_decoder *decoder, const uint8_t *at, bool has_sign,
		      wide_t *number)
{
	*number = at < decoder->end && has_sign && (*at & SIGN_BIT) ? -1 : 0;
	for (; at < decoder->end; at++) {
		*number = *number * 128 + (*at & DATA_BITS);
		if ((*at & STOP_BIT) || *number > TOO_WIDE || *number < -TOO_WIDE) {
			decoder->resume = at + 1;
			return true;
		}
	}
	tw_fast_decode_starve(decoder);
	return false;
}

enum outcome tw_fast_decode_integer(struct tw_fast_decoder *decoder, const struct op *op,
				    const uint8_t *at, enum tw_fast_type type, bool nullable,
				    const uint64_t *base)
{
	bool has_sign = base || is_signed(type);
	wide_t number;

	if (!read_wide(decoder, at, has_sign, &number))
		return FAILED;
	if (decoder->resume - at > 1 && !decoder->tolerant && is_overlong(at, has_sign))
		return refuse(decoder, op, at, "an integer is overlong (R6)");
	if (nullable && !number)
		return ABSENT;
	number -= nullable && number > 0;
	if (base && number > -TOO_WIDE && number < TOO_WIDE) {
		number += widen(type, *base);
		if (!decoder->tolerant && !in_range(type, number))
			return refuse(decoder, op, at,
				      "the delta takes the value out of its type's range (R4)");
	} else if (!in_range(type, number)) {
		tw_fast_decode_fail(decoder, -EBADMSG, op, at,
				    "an integer is out of the range of %s (D2)",
				    tw_fast_type_name(type));
		return FAILED;
	}
	decoder->number = wrap(type, (uint64_t)number);
	return PRESENT;
}

enum outcome tw_fast_decode_ascii(struct tw_fast_decoder *decoder, const struct op *op,
				  const uint8_t *at, bool nullable)
{
	const uint8_t *first = at, *last = at;
	size_t bytes;

	while (last < decoder->end && !(*last & STOP_BIT))
		last++;
	if (last == decoder->end) {
		tw_fast_decode_starve(decoder);
		return FAILED;
	}
	decoder->resume = last + 1;
	if (nullable && *at == STOP_BIT)
		return ABSENT;
	/* Leading zeros tell NULL, the empty string and a string that begins with NUL apart. */
	for (int zeros = 1 + nullable; zeros && first <= last && !(*first & DATA_BITS); zeros--)
		first++;
	if (first > at && first <= last && (*first & DATA_BITS) && !decoder->tolerant)
		return refuse(decoder, op, at, "a string is overlong (R9)");
	bytes = last + 1 - first;
	if (!bytes)
		return PRESENT;
	if (!tw_fast_decode_grow_text(decoder, op, at, bytes))
		return FAILED;
	memcpy(decoder->text + decoder->text_bytes, first, bytes);
	decoder->text_bytes += bytes;
	decoder->text[decoder->text_bytes - 1] &= DATA_BITS;
	return PRESENT;
}

uint64_t tw_fast_decode_window(const uint8_t *map, uint32_t passed)
{
	unsigned __int128 bits = 0;
	bool ended = false;

	for (; passed >= 7; passed -= 7)
		if (*map++ & STOP_BIT)
			return 1;
	for (int shift = 121; shift >= 58 && !ended; shift -= 7) {
		bits |= (unsigned __int128)(*map & DATA_BITS) << shift;
		ended = *map++ & STOP_BIT;
	}
	return (uint64_t)(bits << passed >> 64) | 1;
}

bool tw_fast_decode_grow_text(struct tw_fast_decoder *decoder, const struct op *op,
			      const uint8_t *at, uint64_t bytes)
{
	bytes += decoder->text_bytes;
	if (bytes > TW_FAST_MAX_MESSAGE_BYTES) {
		tw_fast_decode_fail(decoder, -EMSGSIZE, op, at,
				    "the message's strings are longer than the limit of %u bytes",
				    TW_FAST_MAX_MESSAGE_BYTES);
		return false;
	}
	if (!tw_fast_grow(&decoder->text, &decoder->text_room, bytes + SHORT_TEXT, 1)) {
		tw_fast_decode_fail(decoder, -ENOMEM, op, at, "out of memory");
		return false;
	}
	decoder->text_limit = decoder->text_room - SHORT_TEXT;
	if (decoder->text_limit > TW_FAST_MAX_MESSAGE_BYTES)
		decoder->text_limit = TW_FAST_MAX_MESSAGE_BYTES;
	return true;
}

/* An instruction yields one value, but those at the ends of a sequence yield two. */
static size_t value_reserve(const struct tw_fast_decoder *decoder)
{
	return 2 * (size_t)decoder->templates->longest + 2;
}

struct tw_fast_value *tw_fast_decode_grow_values(struct tw_fast_decoder *decoder, size_t count,
						 const uint8_t *at)
{
	size_t reserve = value_reserve(decoder), mark;

	if (count > TW_FAST_MAX_VALUES) {
		tw_fast_decode_fail(decoder, -EMSGSIZE, NULL, at,
				    "the message has more than the limit of %u values",
				    TW_FAST_MAX_VALUES);
		return NULL;
	}
	if (!tw_fast_grow(&decoder->values, &decoder->value_room, count + reserve,
			  sizeof(*decoder->values))) {
		tw_fast_decode_fail(decoder, -ENOMEM, NULL, at, "out of memory");
		return NULL;
	}
	mark = decoder->value_room - reserve;
	decoder->values_mark =
		decoder->values + (mark < TW_FAST_MAX_VALUES ? mark : TW_FAST_MAX_VALUES);
	return decoder->values + count;
}

/* Each is replaced whole, as realloc() would leave a stump in the way of its next user. */
void tw_fast_decoder_trim(struct tw_fast_decoder *decoder)
{
	size_t reserve = value_reserve(decoder);
	struct tw_fast_value *values = NULL;
	char *text = NULL;

	if (decoder->value_room > reserve + KEPT_BYTES / sizeof(*values))
		values = malloc(reserve * sizeof(*values));
	if (values) {
		free(decoder->values);
		decoder->values = decoder->values_mark = values;
		decoder->value_room = reserve;
	}
	if (decoder->text_room > KEPT_BYTES)
		text = malloc(FIRST_TEXT_BYTES + SHORT_TEXT);
	if (text) {
		free(decoder->text);
		decoder->text = text;
		decoder->text_limit = FIRST_TEXT_BYTES;
		decoder->text_room = FIRST_TEXT_BYTES + SHORT_TEXT;
	}
}
