// SPDX-License-Identifier: MIT
/* Template=<Field=value|Sequence=<...><...>> */
#include "formats.h"

static void put_label(struct output *output, const struct name *name)
{
	put_name(output, name, ESCAPE_TEXT);
	sink_char(&output->sink, '=');
}

/* Prints up to `end` or the end of what holds `value`, and returns where it stopped. */
static const struct tw_fast_value *put_fields(struct output *output,
					      const struct tw_fast_value *value,
					      const struct tw_fast_value *end, const char *text)
{
	struct sink *sink = &output->sink;

	sink_char(sink, '<');
	for (const struct tw_fast_value *first = value; value != end && value->type != TW_FAST_END;
	     value++) {
		if (value != first)
			sink_char(sink, '|');
		put_label(output, name_of(output, value));
		if (is_scalar(value)) {
			put_scalar(output, value, text, ESCAPE_TEXT);
		} else if (value->type == TW_FAST_SEQUENCE) {
			while ((++value)->type == TW_FAST_ELEMENT)
				value = put_fields(output, value + 1, end, text);
		} else if (value->type == TW_FAST_GROUP) {
			value = put_fields(output, value + 1, end, text);
		} else {
			sink_char(sink, '<');
			put_label(output, &output->names[value->field]);
			value = put_fields(output, value + 1, end, text);
			sink_char(sink, '>');
		}
	}
	sink_char(sink, '>');
	return value;
}

void text_message(struct output *output, const struct tw_fast_message *message, const char *source)
{
	if (source) {
		sink_escaped(&output->sink, source, strlen(source), ESCAPE_TEXT);
		sink_char(&output->sink, ' ');
	}
	put_label(output, &output->names[message->template_field]);
	put_fields(output, message->values, message->values + message->count, message->text);
	sink_char(&output->sink, '\n');
}
