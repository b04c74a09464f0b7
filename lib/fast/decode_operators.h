/* SPDX-License-Identifier: MIT */
/* The operators, for integers, decimals and strings. */
#ifndef TW_FAST_DECODE_OPERATORS_H
#define TW_FAST_DECODE_OPERATORS_H

#include "decode_wire.h"

/* Where a field's value is to be found. */
enum origin {
	FROM_ERROR,
	FROM_NOWHERE,
	FROM_STREAM,
	FROM_INITIAL,
	FROM_PREVIOUS,
};

INLINE struct entry *entry_of(const struct cursor *cursor)
{
	return &cursor->decoder->dictionary.entries[cursor->op->entry];
}

INLINE enum origin no_previous(struct cursor *cursor)
{
	tw_fast_decode_no_previous(cursor->decoder, cursor->op, cursor->at);
	return FROM_ERROR;
}

/* For every operator but delta. */
INLINE enum origin find_origin(struct cursor *cursor, uint8_t type, enum rule rule, bool optional)
{
	uint8_t state;

	if (rule == RULE_CONSTANT)
		return !optional || take_bit(cursor) ? FROM_INITIAL : FROM_NOWHERE;
	if (rule == RULE_NONE || take_bit(cursor))
		return FROM_STREAM;
	if (rule == RULE_DEFAULT)
		return !optional || cursor->op->has_initial ? FROM_INITIAL : FROM_NOWHERE;
	state = entry_state(&cursor->decoder->dictionary, entry_of(cursor));
	if (likely(state == type))
		return FROM_PREVIOUS;
	if (state == STATE_UNDEFINED && cursor->op->has_initial)
		return FROM_INITIAL;
	return optional && state >= STATE_EMPTY ? FROM_NOWHERE : no_previous(cursor);
}

/* What a delta or a tail applies to. An instruction with no initial value holds zero. */
INLINE enum origin find_base(struct cursor *cursor, uint8_t type, enum rule rule)
{
	uint8_t state = entry_state(&cursor->decoder->dictionary, entry_of(cursor));

	if (state == type)
		return FROM_PREVIOUS;
	if (likely(state == STATE_UNDEFINED) || (rule == RULE_TAIL && state == STATE_EMPTY))
		return FROM_INITIAL;
	return no_previous(cursor);
}

INLINE enum outcome absent(struct cursor *cursor, enum rule rule)
{
	if (uses_dictionary(rule) && rule != RULE_DELTA)
		entry_set_state(&cursor->decoder->dictionary, entry_of(cursor), STATE_EMPTY);
	return ABSENT;
}

INLINE enum outcome integer_delta(struct cursor *cursor, enum tw_fast_type type, bool optional,
				  uint64_t *number)
{
	enum origin base;

	if (optional && take_null(cursor))
		return ABSENT;
	if (unlikely(optional && cursor->at == cursor->end))
		return starve(cursor);
	base = find_base(cursor, type, RULE_DELTA);
	if (base == FROM_ERROR)
		return FAILED;
	return read_delta(cursor, type, optional,
			  base == FROM_PREVIOUS ? entry_of(cursor)->number
						: cursor->op->value.number,
			  number);
}

INLINE enum outcome decode_integer(struct cursor *cursor, enum tw_fast_type type, enum rule rule,
				   bool optional, uint64_t *number)
{
	enum origin origin =
		rule == RULE_DELTA ? FROM_STREAM : find_origin(cursor, type, rule, optional);
	enum outcome outcome = PRESENT;

	if (origin == FROM_ERROR)
		return FAILED;
	if (origin == FROM_PREVIOUS && rule == RULE_COPY) {
		*number = entry_of(cursor)->number;
		return PRESENT;
	}
	if (origin == FROM_PREVIOUS)
		*number = wrap(type, entry_of(cursor)->number + 1);
	else if (origin == FROM_INITIAL)
		*number = cursor->op->value.number;
	else if (origin == FROM_NOWHERE)
		outcome = ABSENT;
	else if (rule == RULE_DELTA)
		outcome = integer_delta(cursor, type, optional, number);
	else
		outcome = read_integer(cursor, type, optional, number);
	if (outcome == PRESENT && uses_dictionary(rule))
		entry_set_number(&cursor->decoder->dictionary, entry_of(cursor), type, *number);
	return outcome == ABSENT ? absent(cursor, rule) : outcome;
}

INLINE enum outcome set_exponent(struct cursor *cursor, const uint8_t *start, int64_t exponent)
{
	if (unlikely(!is_exponent(exponent)))
		return fail(cursor, -EBADMSG, start, "the exponent %lld is not from -63 to 63 (R1)",
			    (long long)exponent);
	cursor->out->exponent = (int8_t)exponent;
	return PRESENT;
}

INLINE enum outcome read_decimal(struct cursor *cursor, enum rule rule, bool optional)
{
	struct tw_fast_value *value = cursor->out;
	const uint8_t *start = cursor->at;
	uint64_t exponent = 0;
	enum outcome outcome = read_integer(cursor, TW_FAST_INT32, optional, &exponent);
	enum origin base;

	if (outcome != PRESENT)
		return outcome;
	if (rule != RULE_DELTA)
		return set_exponent(cursor, start, (int64_t)exponent)
			       ? read_integer(cursor, TW_FAST_INT64, false, &value->number)
			       : FAILED;
	base = find_base(cursor, TW_FAST_DECIMAL, rule);
	if (base == FROM_PREVIOUS) {
		value->number = entry_of(cursor)->number;
		value->exponent = entry_of(cursor)->exponent;
	}
	if (base == FROM_ERROR || !set_exponent(cursor, start, (int64_t)exponent + value->exponent))
		return FAILED;
	return read_delta(cursor, TW_FAST_INT64, false, value->number, &value->number);
}

/* The next value holds the initial one, and gets the result. */
INLINE enum outcome decode_decimal(struct cursor *cursor, enum rule rule, bool optional)
{
	enum origin origin = rule == RULE_DELTA
				     ? FROM_STREAM
				     : find_origin(cursor, TW_FAST_DECIMAL, rule, optional);
	struct tw_fast_value *value = cursor->out;
	enum outcome outcome = origin == FROM_NOWHERE ? ABSENT : PRESENT;

	if (origin == FROM_ERROR)
		return FAILED;
	if (origin == FROM_PREVIOUS) {
		value->number = entry_of(cursor)->number;
		value->exponent = entry_of(cursor)->exponent;
		return PRESENT;
	}
	if (origin == FROM_STREAM)
		outcome = read_decimal(cursor, rule, optional);
	if (outcome == PRESENT && uses_dictionary(rule)) {
		entry_set_number(&cursor->decoder->dictionary, entry_of(cursor), TW_FAST_DECIMAL,
				 value->number);
		entry_of(cursor)->exponent = value->exponent;
	}
	return outcome == ABSENT ? absent(cursor, rule) : outcome;
}

INLINE struct text known_text(const struct cursor *cursor, enum origin origin)
{
	const struct tw_fast_value *initial = &cursor->op->value;

	if (origin == FROM_PREVIOUS)
		return (struct text){ entry_text(&cursor->decoder->dictionary, entry_of(cursor)),
				      entry_of(cursor)->bytes };
	return (struct text){ cursor->decoder->initials + initial->string.offset,
			      initial->string.bytes };
}

/* Puts `piece` into the message's text at `offset`, ahead of what is there. */
INLINE enum outcome insert_text(struct cursor *cursor, uint32_t offset, struct text piece)
{
	struct tw_fast_decoder *decoder = cursor->decoder;

	if (!make_text_room(cursor, piece.bytes))
		return FAILED;
	memmove(decoder->text + offset + piece.bytes, decoder->text + offset,
		decoder->text_bytes - offset);
	memcpy(decoder->text + offset, piece.start, piece.bytes);
	decoder->text_bytes += piece.bytes;
	return PRESENT;
}

INLINE enum outcome text_delta(struct cursor *cursor, enum kind kind, bool optional)
{
	uint32_t offset = cursor->decoder->text_bytes, removed;
	const uint8_t *start = cursor->at;
	uint64_t subtraction = 0;
	enum outcome outcome = read_integer(cursor, TW_FAST_INT32, optional, &subtraction);
	bool front = (int64_t)subtraction < 0;
	enum origin origin;
	struct text base;

	if (outcome != PRESENT)
		return outcome;
	origin = find_base(cursor, cursor->op->type, RULE_DELTA);
	if (origin == FROM_ERROR)
		return FAILED;
	base = known_text(cursor, origin);
	removed = front ? ~subtraction : subtraction;
	if (unlikely(removed > base.bytes))
		return fail(cursor, -EBADMSG, start,
			    "the delta removes %u bytes from a value that has %u (D7)", removed,
			    base.bytes);
	if (!read_text(cursor, kind, false))
		return FAILED;
	base.bytes -= removed;
	base.start += front ? removed : 0;
	return insert_text(cursor, front ? cursor->decoder->text_bytes : offset, base);
}

INLINE enum outcome text_tail(struct cursor *cursor, enum kind kind, bool optional)
{
	uint32_t offset = cursor->decoder->text_bytes, bytes;
	enum outcome outcome = read_text(cursor, kind, optional);
	enum origin origin;
	struct text base;

	if (outcome != PRESENT)
		return outcome;
	origin = find_base(cursor, cursor->op->type, RULE_TAIL);
	if (origin == FROM_ERROR)
		return FAILED;
	base = known_text(cursor, origin);
	bytes = cursor->decoder->text_bytes - offset;
	if (bytes >= base.bytes)
		return PRESENT;
	base.bytes -= bytes;
	return insert_text(cursor, offset, base);
}

INLINE enum outcome remember_text(struct cursor *cursor, uint8_t type, uint32_t offset)
{
	struct tw_fast_decoder *decoder = cursor->decoder;
	int status = entry_set_text(&decoder->dictionary, entry_of(cursor), type,
				    decoder->text + offset, decoder->text_bytes - offset);

	if (unlikely(status))
		return fail(cursor, status, cursor->at, "%s", tw_fast_dictionary_cause(status));
	return PRESENT;
}

/* Appends the result to the message's text. */
INLINE enum outcome decode_text(struct cursor *cursor, enum kind kind, enum rule rule,
				bool optional)
{
	struct tw_fast_decoder *decoder = cursor->decoder;
	uint8_t type = kind == KIND_ASCII ? TW_FAST_ASCII : cursor->op->type;
	enum origin origin =
		rule == RULE_DELTA ? FROM_STREAM : find_origin(cursor, type, rule, optional);
	uint32_t offset = decoder->text_bytes;
	enum outcome outcome;

	if (origin == FROM_ERROR)
		return FAILED;
	if (origin == FROM_NOWHERE)
		return absent(cursor, rule);
	if (origin != FROM_STREAM) {
		struct text text = known_text(cursor, origin);

		outcome = append_text(cursor, text.start, text.bytes);
	} else if (rule == RULE_DELTA) {
		outcome = text_delta(cursor, kind, optional);
	} else if (rule == RULE_TAIL) {
		outcome = text_tail(cursor, kind, optional);
	} else {
		outcome = read_text(cursor, kind, optional);
	}
	if (outcome == PRESENT && uses_dictionary(rule) && origin != FROM_PREVIOUS)
		return remember_text(cursor, type, offset);
	return outcome == ABSENT ? absent(cursor, rule) : outcome;
}

#endif
