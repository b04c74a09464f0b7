// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "formats.h"

void put_scalar(struct output *output, const struct tw_fast_value *value, const char *text,
		enum escapes escapes)
{
	struct sink *sink = &output->sink;

	switch (value->type) {
	case TW_FAST_UINT32:
	case TW_FAST_UINT64:
		sink_unsigned(sink, value->number);
		break;
	case TW_FAST_INT32:
	case TW_FAST_INT64:
		sink_decimal(sink, value->integer, 0);
		break;
	case TW_FAST_DECIMAL:
		sink_decimal(sink, value->integer, value->exponent);
		break;
	case TW_FAST_BYTES:
		sink_hex(sink, text + value->string.offset, value->string.bytes);
		break;
	default:
		sink_escaped(sink, text + value->string.offset, value->string.bytes, escapes);
	}
}

static int by_name(const void *left, const void *right, void *context)
{
	const struct name *names = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return strcmp(names[a].text, names[b].text) ?: (a > b) - (a < b);
}

/* As strcmp() with the name that `base` and `suffix` make together. */
static int compare_joined(const char *text, const struct name *base, const char *suffix)
{
	return strncmp(text, base->text, base->bytes) ?: strcmp(text + base->bytes, suffix);
}

static bool is_taken(const struct output *output, const struct name *base, const char *suffix)
{
	for (uint32_t low = 0, high = output->fields + 1; low < high;) {
		uint32_t middle = (low + high) / 2;
		int order = compare_joined(output->names[output->order[middle]].text, base, suffix);

		if (!order)
			return true;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

uint32_t free_suffix(const struct output *output, const struct name *name, uint32_t number,
		     char suffix[SUFFIX_BYTES])
{
	for (;; number++) {
		snprintf(suffix, SUFFIX_BYTES, "#%u", number);
		if (!is_taken(output, name, suffix))
			return number;
	}
}

static bool link_namesakes(struct output *output)
{
	struct name *names = output->names;
	uint32_t count = output->fields + 1;
	uint32_t *order = output->order = calloc(count, sizeof(*order));

	if (!order)
		return false;
	for (uint32_t at = 0; at < count; at++)
		order[at] = names[at].first = at;
	qsort_r(order, count, sizeof(*order), by_name, names);
	for (uint32_t at = 1; at < count; at++)
		if (!strcmp(names[order[at]].text, names[order[at - 1]].text))
			names[order[at]].first = names[order[at - 1]].first;
	return true;
}

static bool gather_names(struct output *output, const struct tw_fast_templates *templates)
{
	while (tw_fast_field(templates, output->fields))
		output->fields++;
	output->names = calloc(output->fields + 1, sizeof(*output->names));
	if (!output->names)
		return false;
	for (uint32_t number = 0; number <= output->fields; number++) {
		const struct tw_fast_field *field = tw_fast_field(templates, number);
		struct name *name = &output->names[number];

		name->text = field ? field->name : REFERENCE_NAME;
		name->bytes = strlen(name->text);
		name->plain = needs_no_escapes(name->text, name->bytes);
	}
	return link_namesakes(output);
}

static void output_free(struct output *output)
{
	free(output->names);
	free(output->order);
	free(output->uses);
	free(output->column_of);
	free(output->cells);
	free(output);
}

struct output *output_open(enum output_format format, const struct tw_fast_templates *templates,
			   bool labelled)
{
	struct output *output = calloc(1, sizeof(*output));

	if (!output)
		return NULL;
	output->format = format;
	output->labelled = labelled;
	if (gather_names(output, templates) && (format == OUTPUT_TEXT || json_prepare(output)) &&
	    (format != OUTPUT_CSV || csv_prepare(output, templates)))
		return output;
	output_free(output);
	return NULL;
}

void output_message(struct output *output, const struct tw_fast_message *message,
		    const char *source)
{
	source = output->labelled ? source ?: "" : NULL;
	if (output->format == OUTPUT_TEXT)
		text_message(output, message, source);
	else if (output->format == OUTPUT_JSON)
		json_message(output, message, source);
	else
		csv_message(output, message, source);
}

bool output_flush(struct output *output)
{
	sink_flush(&output->sink);
	return !output->sink.error;
}

bool output_close(struct output *output, const char *command)
{
	bool written = output_flush(output);

	if (!written)
		fprintf(stderr, "%s: cannot write: %s\n", command, strerror(output->sink.error));
	output_free(output);
	return written;
}
