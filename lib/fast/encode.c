/* SPDX-License-Identifier: MIT */
/* Walks a template's instructions and a message's values side by side. */
#include "encode.h"

#define FIRST_BYTES 128

static void encode_contents(struct tw_fast_encoder *encoder, const struct op *op);

static const struct tw_fast_value *peek(const struct tw_fast_encoder *encoder)
{
	const struct tw_fast_message *message = encoder->message;

	return encoder->next < message->count ? &message->values[encoder->next] : NULL;
}

static const char *describe_next(const struct tw_fast_encoder *encoder)
{
	const struct tw_fast_value *value = peek(encoder);

	if (!value)
		return "the end of the message";
	if (value->type == TW_FAST_END || value->type == TW_FAST_ELEMENT)
		return value->type == TW_FAST_END ? "TW_FAST_END" : "TW_FAST_ELEMENT";
	if (value->field >= encoder->templates->field_count)
		return "a value of no known field";
	return encoder->templates->fields[value->field].name;
}

/* The next value, if it is this field's. */
static const struct tw_fast_value *match(struct tw_fast_encoder *encoder, const struct op *op)
{
	const struct tw_fast_value *value = peek(encoder);

	if (value && value->field == op->value.field && value->type != TW_FAST_END) {
		if (value->type == op->value.type)
			return value;
		tw_fast_encode_fail(
			encoder, -EINVAL, op->value.field, "the value has the type %s, not %s",
			tw_fast_type_name(value->type), tw_fast_type_name(op->value.type));
	} else if (!op->optional) {
		tw_fast_encode_fail(encoder, -EINVAL, op->value.field,
				    "it is mandatory, but in its place is %.60s",
				    describe_next(encoder));
	}
	return NULL;
}

static void expect(struct tw_fast_encoder *encoder, uint32_t field, enum tw_fast_type type)
{
	const struct tw_fast_value *value = peek(encoder);

	if (value && value->type == type)
		encoder->next++;
	else
		tw_fast_encode_fail(encoder, -EINVAL, field, "%s is due, but in its place is %.60s",
				    type == TW_FAST_END ? "TW_FAST_END" : "TW_FAST_ELEMENT",
				    describe_next(encoder));
}

static bool descend(struct tw_fast_encoder *encoder)
{
	if (++encoder->depth > TW_FAST_MAX_DEPTH)
		tw_fast_encode_fail(encoder, -EMSGSIZE, TW_FAST_NONE,
				    "sequences, groups and references are nested more than %u deep",
				    TW_FAST_MAX_DEPTH);
	return !encoder->status;
}

/* A group or an element, after the value that begins it. */
static void encode_segment(struct tw_fast_encoder *encoder, const struct op *head)
{
	struct map outer = tw_fast_put_map(encoder, head->map_bytes);

	if (descend(encoder))
		encode_contents(encoder, head + 1);
	encoder->depth--;
	tw_fast_close_map(encoder, outer);
	expect(encoder, head->value.field, TW_FAST_END);
}

static void encode_template(struct tw_fast_encoder *encoder, const struct program *program)
{
	struct dictionary *dictionary = &encoder->dictionary;
	struct map outer = tw_fast_put_map(encoder, program->map_bytes);
	bool resets = program->resets && !encoder->depth;
	bool needed = resets || dictionary->template_id != program->id;

	tw_fast_put_bit(encoder, needed);
	if (needed)
		tw_fast_put_integer(encoder, program->id, false, false);
	/* Decoders differ on whether a reset spares the id, so it is sent on both sides of one. */
	dictionary->template_id = resets ? TW_FAST_NONE : program->id;
	if (resets)
		dictionary_reset_fields(dictionary);
	encode_contents(encoder, encoder->templates->ops + program->start);
	tw_fast_close_map(encoder, outer);
}

static void encode_reference(struct tw_fast_encoder *encoder, const struct op *op)
{
	const struct tw_fast_value *value = peek(encoder);
	const struct tw_fast_field *field = NULL;
	const struct program *program = NULL;

	if (value && value->type == TW_FAST_TEMPLATE)
		field = tw_fast_field(encoder->templates, value->field);
	if (field && field->type == TW_FAST_TEMPLATE)
		program = find_program(encoder->templates, field->id, op->context);
	if (!program) {
		tw_fast_encode_fail(encoder, -EINVAL, TW_FAST_NONE,
				    "a template with an id is due, but in its place is %.60s",
				    describe_next(encoder));
		return;
	}
	encoder->next++;
	if (descend(encoder))
		encode_template(encoder, program);
	encoder->depth--;
	expect(encoder, program->field, TW_FAST_END);
}

static void encode_group(struct tw_fast_encoder *encoder, const struct op *op,
			 const struct tw_fast_value *value)
{
	if (op->optional)
		tw_fast_put_bit(encoder, value);
	if (!value)
		return;
	encoder->next++;
	encode_segment(encoder, op);
}

static void encode_sequence(struct tw_fast_encoder *encoder, const struct op *op,
			    const struct tw_fast_value *value)
{
	tw_fast_encode_field(encoder, op, value);
	if (!value)
		return;
	encoder->next++;
	for (uint64_t at = 0; at < value->number && !encoder->status; at++) {
		expect(encoder, op->value.field, TW_FAST_ELEMENT);
		encode_segment(encoder, op);
	}
	expect(encoder, op->value.field, TW_FAST_END);
}

static void encode_split(struct tw_fast_encoder *encoder, const struct op *op,
			 const struct tw_fast_value *value)
{
	struct tw_fast_value exponent;

	if (!value) {
		tw_fast_encode_field(encoder, op, NULL);
		return;
	}
	exponent = *value;
	exponent.integer = (int64_t)value->exponent;
	tw_fast_encode_field(encoder, op, &exponent);
	tw_fast_encode_field(encoder, op + 1, value);
	encoder->next++;
}

/* Returns how many instructions after `op` it has dealt with. */
static uint32_t encode_instruction(struct tw_fast_encoder *encoder, const struct op *op)
{
	const struct tw_fast_value *value = match(encoder, op);

	switch (op->kind) {
	case KIND_GROUP:
		encode_group(encoder, op, value);
		return op->span;
	case KIND_LENGTH:
		encode_sequence(encoder, op, value);
		return op->span;
	case KIND_EXPONENT:
		encode_split(encoder, op, value);
		return 1;
	default:
		tw_fast_encode_field(encoder, op, value);
		encoder->next += value != NULL;
		return 0;
	}
}

static void encode_contents(struct tw_fast_encoder *encoder, const struct op *op)
{
	for (; !encoder->status && op->value.type != TW_FAST_END; op++) {
		if (op->kind == KIND_REFERENCE)
			encode_reference(encoder, op);
		else if (op->kind != KIND_REFILL)
			op += encode_instruction(encoder, op);
	}
}

static void encode_message(struct tw_fast_encoder *encoder, size_t size)
{
	const struct tw_fast_message *message = encoder->message;
	const struct program *program = find_program(encoder->templates, message->template_id, 0);

	if (!program)
		tw_fast_encode_fail(encoder, -EINVAL, TW_FAST_NONE, "unknown template id %u",
				    message->template_id);
	else if (message->count > TW_FAST_MAX_VALUES)
		tw_fast_encode_fail(encoder, -EMSGSIZE, TW_FAST_NONE,
				    "the message has more than the limit of %u values",
				    TW_FAST_MAX_VALUES);
	else
		encode_template(encoder, program);
	if (peek(encoder))
		tw_fast_encode_fail(encoder, -EINVAL, TW_FAST_NONE,
				    "%.60s is left over; values must be in the template's order",
				    describe_next(encoder));
	if (encoder->bytes > TW_FAST_MAX_MESSAGE_BYTES)
		tw_fast_encode_fail(encoder, -EMSGSIZE, TW_FAST_NONE,
				    "the message is longer than the limit of %u bytes",
				    TW_FAST_MAX_MESSAGE_BYTES);
	if (encoder->bytes > size)
		tw_fast_encode_fail(encoder, -ENOBUFS, TW_FAST_NONE,
				    "the message needs %u bytes, but the buffer has %zu",
				    encoder->bytes, size);
}

ssize_t tw_fast_encode(struct tw_fast_encoder *encoder, const struct tw_fast_message *message,
		       void *buffer, size_t size, struct tw_fast_error *error)
{
	encoder->message = message;
	encoder->error = error;
	encoder->bytes = encoder->next = encoder->depth = 0;
	encoder->text_bytes = 0;
	encoder->status = 0;
	dictionary_begin(&encoder->dictionary);
	encode_message(encoder, size);
	if (encoder->status) {
		tw_fast_dictionary_undo(&encoder->dictionary);
		return encoder->status;
	}
	memcpy(buffer, encoder->out, encoder->bytes);
	return encoder->bytes;
}

int tw_fast_encoder_create(const struct tw_fast_templates *templates,
			   struct tw_fast_encoder **encoder)
{
	struct tw_fast_encoder *made = calloc(1, sizeof(*made));

	*encoder = NULL;
	if (!made)
		return -ENOMEM;
	made->templates = templates;
	if (tw_fast_dictionary_init(&made->dictionary, templates) ||
	    !tw_fast_grow(&made->out, &made->room, FIRST_BYTES, 1)) {
		tw_fast_encoder_free(made);
		return -ENOMEM;
	}
	*encoder = made;
	return 0;
}

void tw_fast_encoder_free(struct tw_fast_encoder *encoder)
{
	if (!encoder)
		return;
	tw_fast_dictionary_destroy(&encoder->dictionary);
	free(encoder->out);
	free(encoder);
}

void tw_fast_encoder_reset(struct tw_fast_encoder *encoder)
{
	dictionary_reset(&encoder->dictionary);
}
