// SPDX-License-Identifier: MIT
/*
 * A row for each message, and a column for each name that any template gives to one of its own
 * fields. A sequence or a group is one cell, in JSON. So is the last, `more`, which holds dynamic
 * references and the later uses of a name that one message repeats.
 */
#include <stdlib.h>

#include "formats.h"

/*
 * A spreadsheet takes these for the start of a formula, even within quotes and, if it trims cells,
 * after spaces. An apostrophe makes the cell text. One is also put before an apostrophe, so that a
 * program can always take the first away.
 */
static bool needs_apostrophe(const char *bytes, size_t count)
{
	size_t at = 0;

	while (at < count && bytes[at] == ' ')
		at++;
	return at < count && bytes[at] && strchr("=+-@\t\r\n'", bytes[at]);
}

static void open_cell(struct sink *sink)
{
	sink_char(sink, '"');
	sink->in_cell = true;
}

static void close_cell(struct sink *sink)
{
	sink->in_cell = false;
	sink_char(sink, '"');
}

static void put_string(struct sink *sink, const char *bytes, size_t count, const char *suffix)
{
	open_cell(sink);
	if (needs_apostrophe(bytes, count))
		sink_char(sink, '\'');
	sink_escaped(sink, bytes, count, ESCAPE_CSV);
	sink_word(sink, suffix);
	close_cell(sink);
}

static void add_column(struct output *output, const struct name *name)
{
	char suffix[SUFFIX_BYTES] = "";
	bool taken = !strcmp(name->text, "template") ||
		     (output->labelled && !strcmp(name->text, "source")) ||
		     !strcmp(name->text, "more");

	output->column_of[name->first] = ++output->columns;
	sink_char(&output->sink, ',');
	if (taken)
		free_suffix(output, name, 2, suffix);
	if (!taken && name->plain && !strchr(name->text, ',') &&
	    !needs_apostrophe(name->text, name->bytes))
		sink_put(&output->sink, name->text, name->bytes);
	else
		put_string(&output->sink, name->text, name->bytes, suffix);
}

static bool is_at_top(const struct tw_fast_templates *templates, const struct tw_fast_field *field)
{
	return field->parent != TW_FAST_NONE &&
	       tw_fast_field(templates, field->parent)->parent == TW_FAST_NONE;
}

bool csv_prepare(struct output *output, const struct tw_fast_templates *templates)
{
	output->column_of = calloc(output->fields + 1, sizeof(*output->column_of));
	output->cells = calloc(output->fields + 1, sizeof(const struct tw_fast_value *));
	if (!output->column_of || !output->cells)
		return false;
	sink_word(&output->sink, output->labelled ? "source,template" : "template");
	for (uint32_t number = 0; number < output->fields; number++) {
		const struct tw_fast_field *field = tw_fast_field(templates, number);
		const struct name *name = &output->names[number];

		if (is_at_top(templates, field) && !output->column_of[name->first])
			add_column(output, name);
	}
	sink_word(&output->sink, ",more\r\n");
	return true;
}

static const struct tw_fast_value *after(const struct tw_fast_value *value)
{
	unsigned int depth = 0;

	do {
		if (!is_scalar(value))
			depth += value->type == TW_FAST_END ? -1 : 1;
		value++;
	} while (depth);
	return value;
}

static const struct tw_fast_value **cell_for(struct output *output,
					     const struct tw_fast_value *value)
{
	uint32_t column = output->column_of[name_of(output, value)->first];

	return column ? &output->cells[column] : NULL;
}

/* Returns whether every value has found a cell. */
static bool fill_cells(struct output *output, const struct tw_fast_message *message)
{
	const struct tw_fast_value *end = message->values + message->count;
	bool all = true;

	memset(output->cells, 0, (output->columns + 1) * sizeof(const struct tw_fast_value *));
	for (const struct tw_fast_value *value = message->values; value != end;
	     value = after(value)) {
		const struct tw_fast_value **cell = cell_for(output, value);

		if (cell && !*cell)
			*cell = value;
		else
			all = false;
	}
	return all;
}

static void put_cell(struct output *output, const struct tw_fast_value *value, const char *text)
{
	if (is_number(value)) {
		put_scalar(output, value, text, ESCAPE_CSV);
	} else if (value->type == TW_FAST_ASCII || value->type == TW_FAST_UNICODE) {
		put_string(&output->sink, text + value->string.offset, value->string.bytes, "");
	} else {
		open_cell(&output->sink);
		if (is_scalar(value))
			put_scalar(output, value, text, ESCAPE_CSV);
		else
			json_value(output, value, text, 0);
		close_cell(&output->sink);
	}
}

static void put_more(struct output *output, const struct tw_fast_message *message)
{
	const struct tw_fast_value *end = message->values + message->count;
	struct json_object_state object = { .serial = ++output->objects };

	open_cell(&output->sink);
	sink_char(&output->sink, '{');
	for (const struct tw_fast_value *value = message->values; value != end;
	     value = after(value)) {
		const struct tw_fast_value **cell = cell_for(output, value);

		if (!cell || *cell != value)
			json_member(output, &object, value, message->text);
	}
	sink_char(&output->sink, '}');
	close_cell(&output->sink);
}

void csv_message(struct output *output, const struct tw_fast_message *message, const char *source)
{
	const struct name *template = &output->names[message->template_field];
	struct sink *sink = &output->sink;
	bool all_placed = fill_cells(output, message);

	if (source) {
		put_string(sink, source, strlen(source), "");
		sink_char(sink, ',');
	}
	put_string(sink, template->text, template->bytes, "");
	for (uint32_t column = 1; column <= output->columns; column++) {
		sink_char(sink, ',');
		if (output->cells[column])
			put_cell(output, output->cells[column], message->text);
	}
	sink_char(sink, ',');
	if (!all_placed)
		put_more(output, message);
	sink_word(sink, "\r\n");
}
