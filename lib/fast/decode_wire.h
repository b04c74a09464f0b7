/* SPDX-License-Identifier: MIT */
/* Reads presence maps, integers and strings. What is unusual goes to decode_slow.c. */
#ifndef TW_FAST_DECODE_WIRE_H
#define TW_FAST_DECODE_WIRE_H

#include <endian.h>

#include "decode.h"

#define STOP_BITS 0x8080808080808080u

INLINE enum outcome starve(struct cursor *cursor)
{
	tw_fast_decode_starve(cursor->decoder);
	return FAILED;
}

INLINE bool read_map(struct cursor *cursor)
{
	const uint8_t *at = cursor->at;
	uint64_t map = 1;

	cursor->frame->map_start = at;
	cursor->frame->map_passed = 0;
	for (int shift = 57;; shift -= 7) {
		if (unlikely(at == cursor->end))
			return starve(cursor);
		if (likely(shift > 0))
			map |= (uint64_t)(*at & DATA_BITS) << shift;
		if (*at++ & STOP_BIT)
			break;
	}
	cursor->map = map;
	cursor->at = at;
	return true;
}

INLINE bool take_bit(struct cursor *cursor)
{
	bool bit = cursor->map >> 63;

	cursor->map <<= 1;
	return bit;
}

/* The next eight bytes, or zeros, which have no stop bit, if there are fewer. */
INLINE uint64_t peek_word(const struct cursor *cursor)
{
	uint64_t word = 0;

	if (likely(cursor->end - cursor->at >= 8))
		memcpy(&word, cursor->at, 8);
	return le64toh(word);
}

/* Returns the length of an integer that has at most 8 bytes and is not overlong, and else 0. */
INLINE unsigned peek_integer(const struct cursor *cursor, bool has_sign, int64_t *number)
{
	uint64_t word;
	unsigned bytes;

	if (likely(cursor->at < cursor->end) && (*cursor->at & STOP_BIT)) {
		*number = has_sign ? (int8_t)(*cursor->at << 1) >> 1 : *cursor->at & DATA_BITS;
		return 1;
	}
	word = peek_word(cursor);
	if (unlikely(!(word & STOP_BITS)))
		return 0;
	if (unlikely(has_sign ? !(word & 0x40ff) || (word & 0x40ff) == 0x407f : !(word & 0xff)))
		return 0;
	bytes = __builtin_ctzll(word & STOP_BITS) / 8 + 1;
	/* Closes the gaps between the groups of 7 bits, and leaves the first at the top. */
	word = __builtin_bswap64(word);
	word = (word & 0x7f007f007f007f00) << 1 | (word & 0x007f007f007f007f) << 2;
	word = (word & 0xffff0000ffff0000) | (word & 0x0000ffff0000ffff) << 2;
	word = (word & 0xffffffff00000000) | (word & 0x00000000ffffffff) << 4;
	*number =
		has_sign ? (int64_t)word >> (64 - 7 * bytes) : (int64_t)(word >> (64 - 7 * bytes));
	return bytes;
}

INLINE enum outcome read_slowly(struct cursor *cursor, enum tw_fast_type type, bool nullable,
				const uint64_t *base, uint64_t *number)
{
	enum outcome outcome = tw_fast_decode_integer(cursor->decoder, cursor->op, cursor->at, type,
						      nullable, base);

	cursor->at = cursor->decoder->resume;
	*number = cursor->decoder->number;
	return outcome;
}

INLINE bool take_null(struct cursor *cursor)
{
	if (unlikely(cursor->at == cursor->end) || *cursor->at != STOP_BIT)
		return false;
	cursor->at++;
	return true;
}

INLINE enum outcome read_integer(struct cursor *cursor, enum tw_fast_type type, bool nullable,
				 uint64_t *number)
{
	int64_t raw = 0;
	unsigned bytes;

	if (nullable && take_null(cursor))
		return ABSENT;
	bytes = peek_integer(cursor, is_signed(type), &raw);
	*number = raw - (nullable && (!is_signed(type) || raw > 0));
	if (unlikely(!bytes || wrap(type, *number) != *number))
		return read_slowly(cursor, type, nullable, NULL, number);
	cursor->at += bytes;
	return PRESENT;
}

/* The caller has taken a NULL. */
INLINE enum outcome read_delta(struct cursor *cursor, enum tw_fast_type type, bool nullable,
			       uint64_t base, uint64_t *number)
{
	int64_t delta = 0, sum;
	unsigned bytes = peek_integer(cursor, true, &delta);
	bool overflow;

	delta -= nullable && delta > 0;
	overflow = __builtin_add_overflow((int64_t)base, delta, &sum);
	if (type == TW_FAST_UINT64)
		overflow = (sum | (int64_t)base) < 0;
	*number = sum;
	if (unlikely(!bytes || overflow || wrap(type, sum) != *number)) {
		cursor->decoder->number = base;
		return read_slowly(cursor, type, nullable, &cursor->decoder->number, number);
	}
	cursor->at += bytes;
	return PRESENT;
}

INLINE bool make_text_room(struct cursor *cursor, uint64_t bytes)
{
	struct tw_fast_decoder *decoder = cursor->decoder;

	return likely(decoder->text_bytes + bytes <= decoder->text_limit) ||
	       tw_fast_decode_grow_text(decoder, cursor->op, cursor->at, bytes);
}

/* At least SHORT_TEXT bytes can be read at `text`. */
INLINE enum outcome append_text(struct cursor *cursor, const char *text, uint32_t bytes)
{
	struct tw_fast_decoder *decoder = cursor->decoder;
	char *to;

	if (!make_text_room(cursor, bytes))
		return FAILED;
	to = decoder->text + decoder->text_bytes;
	decoder->text_bytes += bytes;
	if (likely(bytes <= SHORT_TEXT))
		memcpy(to, text, SHORT_TEXT);
	else
		memcpy(to, text, bytes);
	return PRESENT;
}

INLINE enum outcome read_ascii(struct cursor *cursor, bool nullable)
{
	struct tw_fast_decoder *decoder = cursor->decoder;
	enum outcome outcome;
	uint64_t word;

	if (nullable && take_null(cursor))
		return ABSENT;
	word = peek_word(cursor);
	if (likely((word & STOP_BITS) && (word & DATA_BITS))) {
		unsigned bytes = __builtin_ctzll(word & STOP_BITS) / 8 + 1;

		if (!make_text_room(cursor, bytes))
			return FAILED;
		word = htole64(word & ~STOP_BITS);
		memcpy(decoder->text + decoder->text_bytes, &word, 8);
		decoder->text_bytes += bytes;
		cursor->at += bytes;
		return PRESENT;
	}
	outcome = tw_fast_decode_ascii(decoder, cursor->op, cursor->at, nullable);
	cursor->at = decoder->resume;
	return outcome;
}

INLINE enum outcome read_bytes(struct cursor *cursor, bool nullable)
{
	struct tw_fast_decoder *decoder = cursor->decoder;
	const uint8_t *start = cursor->at;
	uint64_t bytes = 0;
	enum outcome outcome = read_integer(cursor, TW_FAST_UINT32, nullable, &bytes);

	if (outcome != PRESENT)
		return outcome;
	if (unlikely(bytes > TW_FAST_MAX_MESSAGE_BYTES))
		return fail(cursor, -EMSGSIZE, start,
			    "its length of %u is over the limit of %u bytes", (uint32_t)bytes,
			    TW_FAST_MAX_MESSAGE_BYTES);
	if (unlikely(bytes > (size_t)(cursor->end - cursor->at)))
		return starve(cursor);
	if (!make_text_room(cursor, bytes))
		return FAILED;
	memcpy(decoder->text + decoder->text_bytes, cursor->at, bytes);
	decoder->text_bytes += bytes;
	cursor->at += bytes;
	return PRESENT;
}

/* Appends it to the message's text. */
INLINE enum outcome read_text(struct cursor *cursor, enum kind kind, bool nullable)
{
	return kind == KIND_ASCII ? read_ascii(cursor, nullable) : read_bytes(cursor, nullable);
}

#endif
