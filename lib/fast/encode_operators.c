/* SPDX-License-Identifier: MIT */
/* Applies a field's operator, and leaves out whatever a decoder can work out. */
#include "encode.h"

/* A value of any type. What the type does not use is zero. */
struct datum {
	bool present;
	int8_t exponent;
	uint64_t number;
	struct text text;
};

#define refuse(encoder, op, ...) \
	tw_fast_encode_fail(encoder, -EINVAL, (op)->value.field, __VA_ARGS__)

static const struct datum nothing = { .text.start = "" };

static struct datum datum_of(const struct op *op, const struct tw_fast_value *value,
			     const char *text)
{
	struct datum datum = nothing;

	datum.present = true;
	if (!is_text(op->type))
		datum.number = value->number;
	else if (value->string.bytes)
		datum.text = (struct text){ text + value->string.offset, value->string.bytes };
	if (op->type == TW_FAST_DECIMAL)
		datum.exponent = value->exponent;
	return datum;
}

static struct datum initial_of(const struct tw_fast_encoder *encoder, const struct op *op)
{
	return op->has_initial ? datum_of(op, &op->value, encoder->templates->initials) : nothing;
}

static uint8_t state_of(const struct tw_fast_encoder *encoder, const struct op *op)
{
	return entry_state(&encoder->dictionary, &encoder->dictionary.entries[op->entry]);
}

static struct datum previous_of(const struct tw_fast_encoder *encoder, const struct op *op)
{
	const struct entry *entry = &encoder->dictionary.entries[op->entry];
	struct datum datum = nothing;

	datum.present = true;
	if (is_text(op->type))
		datum.text = (struct text){ entry_text(&encoder->dictionary, entry), entry->bytes };
	else
		datum.number = entry->number;
	if (op->type == TW_FAST_DECIMAL)
		datum.exponent = entry->exponent;
	return datum;
}

static bool same(const struct datum *one, const struct datum *other)
{
	return one->present == other->present && one->number == other->number &&
	       one->exponent == other->exponent && one->text.bytes == other->text.bytes &&
	       (!one->text.bytes || !memcmp(one->text.start, other->text.start, one->text.bytes));
}

static void remember(struct tw_fast_encoder *encoder, const struct op *op,
		     const struct datum *datum)
{
	struct dictionary *dictionary = &encoder->dictionary;
	struct entry *entry = &dictionary->entries[op->entry];
	struct text text = datum->text;
	char padded[SHORT_TEXT] = "";
	int status;

	if (!datum->present) {
		entry_set_state(dictionary, entry, STATE_EMPTY);
	} else if (!is_text(op->type)) {
		entry_set_number(dictionary, entry, op->type, datum->number);
		entry->exponent = datum->exponent;
	} else {
		if (text.bytes < SHORT_TEXT)
			text.start = memcpy(padded, text.start, text.bytes);
		status = entry_set_text(dictionary, entry, op->type, text.start, text.bytes);
		if (status)
			tw_fast_encode_fail(encoder, status, op->value.field, "%s",
					    tw_fast_dictionary_cause(status));
	}
}

static void put_whole(struct tw_fast_encoder *encoder, const struct op *op,
		      const struct datum *datum)
{
	if (!datum->present) {
		tw_fast_put_null(encoder);
	} else if (is_text(op->type)) {
		tw_fast_put_text(encoder, op->type, datum->text, op->optional);
	} else if (op->type == TW_FAST_DECIMAL) {
		tw_fast_put_integer(encoder, datum->exponent, true, op->optional);
		tw_fast_put_integer(encoder, (int64_t)datum->number, true, false);
	} else {
		tw_fast_put_integer(encoder, widen(op->type, datum->number), is_signed(op->type),
				    op->optional);
	}
}

/* What a delta or a tail applies to. */
static struct datum base_of(struct tw_fast_encoder *encoder, const struct op *op)
{
	uint8_t state = state_of(encoder, op);

	if (state == op->type)
		return previous_of(encoder, op);
	if (state < STATE_EMPTY)
		refuse(encoder, op, "its key's previous value has the type %s (D4)",
		       tw_fast_type_name(state));
	else if (state == STATE_EMPTY && op->rule == RULE_DELTA)
		refuse(encoder, op, "a delta needs the previous value, which is empty (D6)");
	return initial_of(encoder, op);
}

static uint32_t common_front(struct text one, struct text other)
{
	uint32_t bytes = 0;

	while (bytes < one.bytes && bytes < other.bytes && one.start[bytes] == other.start[bytes])
		bytes++;
	return bytes;
}

static uint32_t common_back(struct text one, struct text other)
{
	uint32_t bytes = 0;

	while (bytes < one.bytes && bytes < other.bytes &&
	       one.start[one.bytes - 1 - bytes] == other.start[other.bytes - 1 - bytes])
		bytes++;
	return bytes;
}

static struct text after(struct text text, uint32_t bytes)
{
	return (struct text){ text.start + bytes, text.bytes - bytes };
}

static void put_text_delta(struct tw_fast_encoder *encoder, const struct op *op, struct text text,
			   struct text base)
{
	uint32_t front = common_front(text, base), back = common_back(text, base);

	if (front >= back) {
		tw_fast_put_integer(encoder, base.bytes - front, true, op->optional);
		tw_fast_put_text(encoder, op->type, after(text, front), false);
	} else {
		tw_fast_put_integer(encoder, ~(wide_t)(base.bytes - back), true, op->optional);
		text.bytes -= back;
		tw_fast_put_text(encoder, op->type, text, false);
	}
}

static void put_delta(struct tw_fast_encoder *encoder, const struct op *op,
		      const struct datum *datum)
{
	struct datum base = base_of(encoder, op);

	if (is_text(op->type)) {
		put_text_delta(encoder, op, datum->text, base.text);
	} else if (op->type == TW_FAST_DECIMAL) {
		tw_fast_put_integer(encoder, datum->exponent - base.exponent, true, op->optional);
		tw_fast_put_integer(encoder, (wide_t)(int64_t)datum->number - (int64_t)base.number,
				    true, false);
	} else {
		tw_fast_put_integer(encoder,
				    widen(op->type, datum->number) - widen(op->type, base.number),
				    true, op->optional);
	}
	remember(encoder, op, datum);
}

static void put_tail(struct tw_fast_encoder *encoder, const struct op *op, struct text text)
{
	struct text base = base_of(encoder, op).text;

	if (text.bytes < base.bytes)
		refuse(encoder, op, "a tail cannot shorten a value from %u bytes to %u", base.bytes,
		       text.bytes);
	if (text.bytes == base.bytes)
		text = after(text, common_front(text, base));
	tw_fast_put_text(encoder, op->type, text, op->optional);
}

/* Whether a decoder comes to this value if the field is left out. */
static bool is_implied(const struct tw_fast_encoder *encoder, const struct op *op,
		       const struct datum *datum)
{
	uint8_t state = op->rule == RULE_DEFAULT ? STATE_UNDEFINED : state_of(encoder, op);
	struct datum implied;

	if (state != op->type && state != STATE_UNDEFINED)
		return state == STATE_EMPTY && !datum->present;
	implied = state == op->type ? previous_of(encoder, op) : initial_of(encoder, op);
	if (state == op->type && op->rule == RULE_INCREMENT)
		implied.number = wrap(op->type, implied.number + 1);
	return same(&implied, datum);
}

static void put_unless_implied(struct tw_fast_encoder *encoder, const struct op *op,
			       const struct datum *datum)
{
	bool needed = !is_implied(encoder, op, datum);

	tw_fast_put_bit(encoder, needed);
	if (needed && op->rule == RULE_TAIL && datum->present)
		put_tail(encoder, op, datum->text);
	else if (needed)
		put_whole(encoder, op, datum);
	if (uses_dictionary(op->rule))
		remember(encoder, op, datum);
}

static void put_constant(struct tw_fast_encoder *encoder, const struct op *op,
			 const struct datum *datum)
{
	struct datum constant = initial_of(encoder, op);

	if (datum->present && !same(datum, &constant))
		refuse(encoder, op, "the value differs from the template's constant");
	if (op->optional)
		tw_fast_put_bit(encoder, datum->present);
}

static void check_text(struct tw_fast_encoder *encoder, const struct op *op,
		       const struct tw_fast_value *value)
{
	const struct tw_fast_message *message = encoder->message;
	uint32_t bytes = value->string.bytes;

	encoder->text_bytes += bytes;
	if (bytes && (uint64_t)value->string.offset + bytes > message->text_bytes)
		refuse(encoder, op, "the string lies outside the message's text");
	if (encoder->text_bytes > TW_FAST_MAX_MESSAGE_BYTES)
		tw_fast_encode_fail(encoder, -EMSGSIZE, op->value.field,
				    "the message's strings are longer than the limit of %u bytes",
				    TW_FAST_MAX_MESSAGE_BYTES);
	for (uint32_t at = 0; op->type == TW_FAST_ASCII && !encoder->status && at < bytes; at++)
		if (message->text[value->string.offset + at] & STOP_BIT)
			refuse(encoder, op, "byte %u of the string is not ASCII", at);
}

static void check(struct tw_fast_encoder *encoder, const struct op *op,
		  const struct tw_fast_value *value)
{
	if (is_text(op->type))
		check_text(encoder, op, value);
	else if (wrap(op->type, value->number) != value->number)
		refuse(encoder, op, "the value is out of the range of %s",
		       tw_fast_type_name(op->type));
	if (value->type == TW_FAST_DECIMAL && !is_exponent(value->exponent))
		refuse(encoder, op, "the exponent %d is not from -63 to 63", value->exponent);
}

void tw_fast_encode_field(struct tw_fast_encoder *encoder, const struct op *op,
			  const struct tw_fast_value *value)
{
	struct datum datum = nothing;

	if (value)
		check(encoder, op, value);
	if (encoder->status)
		return;
	if (value)
		datum = datum_of(op, value, encoder->message->text);
	if (op->rule == RULE_CONSTANT)
		put_constant(encoder, op, &datum);
	else if (op->rule == RULE_DELTA && value)
		put_delta(encoder, op, &datum);
	else if (op->rule == RULE_DELTA || op->rule == RULE_NONE)
		put_whole(encoder, op, &datum);
	else
		put_unless_implied(encoder, op, &datum);
}
