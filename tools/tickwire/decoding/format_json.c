// SPDX-License-Identifier: MIT
/* {"template":"Name","id":1,"fields":{...}}. json-c would be slow, and pass bad UTF-8 through. */
#include <stdlib.h>

#include "formats.h"

bool json_prepare(struct output *output)
{
	output->uses = calloc((TW_FAST_MAX_DEPTH + 1) * (output->fields + 1), sizeof(struct use));
	return output->uses;
}

static void put_key(struct sink *sink, const char *key)
{
	sink_quote(sink);
	sink_word(sink, key);
	sink_quote(sink);
	sink_char(sink, ':');
}

/* Parsers keep only one of two equal keys, so a name's second use in an object is Name#2. */
const struct tw_fast_value *json_member(struct output *output, struct json_object_state *object,
					const struct tw_fast_value *value, const char *text)
{
	const struct name *name = name_of(output, value);
	struct use *use = &output->uses[object->depth * (output->fields + 1) + name->first];
	struct sink *sink = &output->sink;

	if (use->object != object->serial)
		*use = (struct use){ .object = object->serial };
	if (object->started)
		sink_char(sink, ',');
	object->started = true;
	sink_quote(sink);
	put_name(output, name, ESCAPE_JSON);
	if (use->count++) {
		char suffix[SUFFIX_BYTES];

		use->count = free_suffix(output, name, use->count, suffix);
		sink_word(sink, suffix);
	}
	sink_quote(sink);
	sink_char(sink, ':');
	return json_value(output, value, text, object->depth);
}

/* Prints up to `end` or the end of what holds `value`, and returns where it stopped. */
static const struct tw_fast_value *put_object(struct output *output,
					      const struct tw_fast_value *value,
					      const struct tw_fast_value *end, const char *text,
					      unsigned int depth)
{
	struct json_object_state object = { .serial = ++output->objects, .depth = depth };

	sink_char(&output->sink, '{');
	while (value != end && value->type != TW_FAST_END)
		value = json_member(output, &object, value, text);
	sink_char(&output->sink, '}');
	return value;
}

/* All that comes before a template's fields. */
static void put_heading(struct output *output, uint32_t field, uint32_t id)
{
	struct sink *sink = &output->sink;

	put_key(sink, "template");
	sink_quote(sink);
	put_name(output, &output->names[field], ESCAPE_JSON);
	sink_quote(sink);
	sink_char(sink, ',');
	put_key(sink, "id");
	sink_unsigned(sink, id);
	sink_char(sink, ',');
	put_key(sink, "fields");
}

const struct tw_fast_value *json_value(struct output *output, const struct tw_fast_value *value,
				       const char *text, unsigned int depth)
{
	struct sink *sink = &output->sink;

	if (is_number(value)) {
		put_scalar(output, value, text, ESCAPE_JSON);
	} else if (is_scalar(value)) {
		sink_quote(sink);
		put_scalar(output, value, text, ESCAPE_JSON);
		sink_quote(sink);
	} else if (value->type == TW_FAST_SEQUENCE) {
		sink_char(sink, '[');
		for (const struct tw_fast_value *first = ++value; value->type != TW_FAST_END;) {
			if (value != first)
				sink_char(sink, ',');
			value = json_value(output, value, text, depth);
		}
		sink_char(sink, ']');
	} else if (value->type == TW_FAST_TEMPLATE) {
		sink_char(sink, '{');
		put_heading(output, value->field, value->number);
		value = put_object(output, value + 1, NULL, text, depth + 1);
		sink_char(sink, '}');
	} else {
		value = put_object(output, value + 1, NULL, text, depth + 1);
	}
	return value + 1;
}

void json_message(struct output *output, const struct tw_fast_message *message, const char *source)
{
	struct sink *sink = &output->sink;

	sink_char(sink, '{');
	if (source) {
		sink_word(sink, "\"source\":\"");
		sink_escaped(sink, source, strlen(source), ESCAPE_JSON);
		sink_word(sink, "\",");
	}
	put_heading(output, message->template_field, message->template_id);
	put_object(output, message->values, message->values + message->count, message->text, 0);
	sink_word(sink, "}\n");
}
