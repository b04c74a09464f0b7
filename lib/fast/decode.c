/* SPDX-License-Identifier: MIT */
/*
 * Runs a template's instructions. Each combination of type, operator and presence is a case of one
 * switch. A step returns false if it fails, and leaves the cursor on the last instruction it used.
 */
#ifndef __clang__
/* To follow variables through that switch for a debugger doubles the time that gcc takes. */
#pragma GCC optimize("no-var-tracking-assignments")
#endif

#include "decode_operators.h"

INLINE struct tw_fast_value *yield(struct cursor *cursor)
{
	*cursor->out = cursor->op->value;
	return cursor->out++;
}

INLINE bool make_value_room(struct cursor *cursor)
{
	struct tw_fast_decoder *decoder = cursor->decoder;

	if (likely(cursor->out <= decoder->values_mark))
		return true;
	cursor->out =
		tw_fast_decode_grow_values(decoder, cursor->out - decoder->values, cursor->at);
	return cursor->out;
}

INLINE bool push(struct cursor *cursor)
{
	if (unlikely(cursor->frame == cursor->frames + TW_FAST_MAX_DEPTH))
		return fail(cursor, -EMSGSIZE, cursor->at,
			    "sequences, groups and references are nested more than %u deep",
			    TW_FAST_MAX_DEPTH);
	(++cursor->frame)->outer_map = cursor->map;
	return true;
}

INLINE void pop(struct cursor *cursor)
{
	cursor->map = cursor->frame->outer_map;
	cursor->frame--;
}

INLINE void yield_mark(struct cursor *cursor, enum tw_fast_type type, uint64_t number)
{
	*cursor->out++ = (struct tw_fast_value){
		.id = TW_FAST_NONE, .field = cursor->op->value.field, .type = type, .number = number
	};
}

INLINE bool begin_element(struct cursor *cursor)
{
	yield_mark(cursor, TW_FAST_ELEMENT, cursor->frame->element);
	return make_value_room(cursor) && (!cursor->op->map_bytes || read_map(cursor));
}

INLINE bool step_length(struct cursor *cursor, enum rule rule, bool optional)
{
	const uint8_t *start = cursor->at;
	uint64_t length = 0;
	enum outcome outcome = decode_integer(cursor, TW_FAST_UINT32, rule, optional, &length);

	if (outcome == FAILED)
		return false;
	if (outcome == PRESENT)
		yield(cursor)->number = length;
	if (outcome == ABSENT || !length) {
		cursor->op += cursor->op->span;
		if (outcome == PRESENT)
			yield(cursor);
		return true;
	}
	/* An element may take no bytes, but it always takes two values. */
	if (unlikely(length > TW_FAST_MAX_VALUES / 2))
		return fail(cursor, -EMSGSIZE, start,
			    "%u elements are more than the limit of %u values allows",
			    (uint32_t)length, TW_FAST_MAX_VALUES);
	if (!push(cursor))
		return false;
	cursor->frame->element = 0;
	cursor->frame->elements = length;
	return begin_element(cursor);
}

INLINE bool step_next(struct cursor *cursor)
{
	yield(cursor);
	if (++cursor->frame->element < cursor->frame->elements) {
		cursor->op -= cursor->op->span;
		return begin_element(cursor);
	}
	yield(cursor);
	pop(cursor);
	return true;
}

INLINE bool step_group(struct cursor *cursor, bool optional)
{
	if (optional && !take_bit(cursor)) {
		cursor->op += cursor->op->span;
		return true;
	}
	yield(cursor);
	return push(cursor) && (!cursor->op->map_bytes || read_map(cursor));
}

/* Begins the next value, for the mantissa to finish. */
INLINE bool step_exponent(struct cursor *cursor, enum rule rule, bool optional)
{
	const uint8_t *start = cursor->at;
	uint64_t exponent = 0;
	enum outcome outcome = decode_integer(cursor, TW_FAST_INT32, rule, optional, &exponent);

	if (outcome != PRESENT) {
		cursor->op++;
		return outcome;
	}
	*cursor->out = cursor->op->value;
	return set_exponent(cursor, start, (int64_t)exponent);
}

INLINE bool step_text(struct cursor *cursor, enum kind kind, enum rule rule, bool optional)
{
	uint32_t offset = cursor->decoder->text_bytes;
	enum outcome outcome = decode_text(cursor, kind, rule, optional);

	if (outcome == PRESENT) {
		struct tw_fast_value *value = yield(cursor);

		value->string.offset = offset;
		value->string.bytes = cursor->decoder->text_bytes - offset;
	}
	return outcome;
}

INLINE bool step_field(struct cursor *cursor, enum kind kind, enum rule rule, bool optional)
{
	enum outcome outcome;
	uint64_t number = 0;

	switch (kind) {
	case KIND_ASCII:
	case KIND_BYTES:
		return step_text(cursor, kind, rule, optional);
	case KIND_LENGTH:
		return step_length(cursor, rule, optional);
	case KIND_EXPONENT:
		return step_exponent(cursor, rule, optional);
	case KIND_MANTISSA:
		outcome = decode_integer(cursor, TW_FAST_INT64, rule, false, &number);
		cursor->out++->number = number;
		return outcome;
	case KIND_DECIMAL:
		*cursor->out = cursor->op->value;
		outcome = decode_decimal(cursor, rule, optional);
		cursor->out += outcome == PRESENT;
		return outcome;
	default:
		/* The kinds of integer are numbered as their types are. */
		outcome = decode_integer(cursor, (enum tw_fast_type)kind, rule, optional, &number);
		if (outcome == PRESENT)
			yield(cursor)->number = number;
		return outcome;
	}
}

/* Reads the presence map and the template id that begin a message or a dynamic reference. */
INLINE const struct program *read_header(struct cursor *cursor, uint32_t context)
{
	struct dictionary *dictionary = &cursor->decoder->dictionary;
	const struct program *program;
	uint64_t id = dictionary->template_id;
	const uint8_t *start = cursor->at;

	if (!read_map(cursor))
		return NULL;
	if (take_bit(cursor)) {
		start = cursor->at;
		if (read_integer(cursor, TW_FAST_UINT32, false, &id) != PRESENT)
			return NULL;
		dictionary->template_id = id;
	} else if (unlikely(id == TW_FAST_NONE)) {
		(void)fail(
			cursor, -EBADMSG, start,
			"the template id is left out, but there is no previous one (D5); check the framing, and when the feed resets");
		return NULL;
	}
	program = find_program(cursor->decoder->templates, id, context);
	if (unlikely(!program))
		(void)fail(cursor, -EBADMSG, start,
			   "unknown template id %u (D9); check the template file and the framing",
			   (uint32_t)id);
	return program;
}

/* Leaves the cursor on the first instruction of the template. */
INLINE bool call(struct cursor *cursor)
{
	const struct program *program =
		push(cursor) ? read_header(cursor, cursor->op->context) : NULL;
	struct tw_fast_value *value;

	if (!program)
		return false;
	value = yield(cursor);
	value->field = program->field;
	value->number = program->id;
	cursor->frame->caller = cursor->op;
	cursor->op = cursor->decoder->templates->ops + program->start;
	return make_value_room(cursor);
}

INLINE bool step_return(struct cursor *cursor)
{
	yield(cursor);
	cursor->op = cursor->frame->caller;
	pop(cursor);
	return make_value_room(cursor);
}

INLINE void refill(struct cursor *cursor)
{
	cursor->frame->map_passed += __builtin_ctzll(cursor->map);
	cursor->map = tw_fast_decode_window(cursor->frame->map_start, cursor->frame->map_passed);
}

#define CASE(kind, rule, optional)                               \
	case CODE(kind, rule, optional):                         \
		good = step_field(cursor, kind, rule, optional); \
		break;
#define MANDATORY(kind, rule) CASE(kind, rule, false)
#define EITHER(kind, rule)    CASE(kind, rule, false) CASE(kind, rule, true)
#define COMMON(each, kind)                                                       \
	each(kind, RULE_NONE) each(kind, RULE_CONSTANT) each(kind, RULE_DEFAULT) \
		each(kind, RULE_COPY) each(kind, RULE_DELTA)
#define INTEGER(each, kind) COMMON(each, kind) each(kind, RULE_INCREMENT)
#define TEXT(each, kind)    COMMON(each, kind) each(kind, RULE_TAIL)

INLINE bool run(struct cursor *cursor)
{
	for (;;) {
		bool good = true;

		switch (cursor->op->code) {
			INTEGER(EITHER, KIND_INT32)
			INTEGER(EITHER, KIND_UINT32)
			INTEGER(EITHER, KIND_INT64)
			INTEGER(EITHER, KIND_UINT64)
			INTEGER(EITHER, KIND_LENGTH)
			INTEGER(EITHER, KIND_EXPONENT)
			INTEGER(MANDATORY, KIND_MANTISSA)
			COMMON(EITHER, KIND_DECIMAL)
			TEXT(EITHER, KIND_ASCII)
			TEXT(EITHER, KIND_BYTES)
		case CODE(KIND_NEXT, RULE_NONE, false):
			good = step_next(cursor);
			break;
		case CODE(KIND_GROUP, RULE_NONE, false):
		case CODE(KIND_GROUP, RULE_NONE, true):
			good = step_group(cursor, cursor->op->optional);
			break;
		case CODE(KIND_GROUP_END, RULE_NONE, false):
			yield(cursor);
			pop(cursor);
			break;
		case CODE(KIND_REFERENCE, RULE_NONE, false):
			if (!call(cursor))
				return false;
			continue;
		case CODE(KIND_REFILL, RULE_NONE, false):
			refill(cursor);
			break;
		case CODE(KIND_RETURN, RULE_NONE, false):
			if (cursor->frame == cursor->frames)
				return make_value_room(cursor);
			good = step_return(cursor);
			break;
		default:
			__builtin_unreachable();
		}
		if (unlikely(!good))
			return false;
		cursor->op++;
	}
}

ssize_t tw_fast_decode(struct tw_fast_decoder *decoder, const void *data, size_t bytes,
		       struct tw_fast_message *message, struct tw_fast_error *error)
{
	struct frame frames[TW_FAST_MAX_DEPTH + 1];
	struct cursor cursor = { .decoder = decoder,
				 .at = data,
				 .out = decoder->values,
				 .frame = frames,
				 .frames = frames };
	const struct program *program;

	if (unlikely(!bytes))
		return -EAGAIN;
	cursor.end =
		cursor.at + (bytes < TW_FAST_MAX_MESSAGE_BYTES ? bytes : TW_FAST_MAX_MESSAGE_BYTES);
	decoder->start = cursor.at;
	decoder->end = cursor.end;
	decoder->error = error;
	decoder->text_bytes = 0;
	dictionary_begin(&decoder->dictionary);
	program = read_header(&cursor, 0);
	if (program && program->resets)
		dictionary_reset_fields(&decoder->dictionary);
	if (program)
		cursor.op = decoder->templates->ops + program->start;
	if (unlikely(!program || !run(&cursor))) {
		tw_fast_dictionary_undo(&decoder->dictionary);
		return decoder->status;
	}
	*message = (struct tw_fast_message){
		.template_id = program->id,
		.template_field = program->field,
		.count = cursor.out - decoder->values,
		.text_bytes = decoder->text_bytes,
		.values = decoder->values,
		.text = decoder->text,
	};
	return cursor.at - decoder->start;
}

int tw_fast_decoder_create(const struct tw_fast_templates *templates,
			   struct tw_fast_decoder **decoder)
{
	struct tw_fast_decoder *made = calloc(1, sizeof(*made));

	*decoder = NULL;
	if (!made)
		return -ENOMEM;
	made->templates = templates;
	made->initials = templates->initials;
	if (tw_fast_dictionary_init(&made->dictionary, templates) ||
	    !tw_fast_decode_grow_values(made, 0, NULL) ||
	    !tw_fast_decode_grow_text(made, NULL, NULL, FIRST_TEXT_BYTES)) {
		tw_fast_decoder_free(made);
		return -ENOMEM;
	}
	*decoder = made;
	return 0;
}

void tw_fast_decoder_free(struct tw_fast_decoder *decoder)
{
	if (!decoder)
		return;
	tw_fast_dictionary_destroy(&decoder->dictionary);
	free(decoder->values);
	free(decoder->text);
	free(decoder);
}

void tw_fast_decoder_reset(struct tw_fast_decoder *decoder)
{
	dictionary_reset(&decoder->dictionary);
}

void tw_fast_decoder_tolerate(struct tw_fast_decoder *decoder, int tolerant)
{
	decoder->tolerant = tolerant;
}
