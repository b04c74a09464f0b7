/* SPDX-License-Identifier: MIT */
/* What output.c shares with the three formats. */
#ifndef TW_TOOLS_FORMATS_H
#define TW_TOOLS_FORMATS_H

#include "output.h"
#include "sink.h"

/* A dynamic reference has no name of its own. */
#define REFERENCE_NAME "TemplateReference"
#define SUFFIX_BYTES   sizeof("#4294967295")

struct name {
	const char *text;
	uint32_t bytes;
	uint32_t first; /* the number of the first field that is so named */
	bool plain;	/* it needs no escapes */
};

/* How often a name has been used in one JSON object. */
struct use {
	uint64_t object;
	uint32_t count;
};

struct output {
	enum output_format format;
	bool labelled;
	uint32_t fields;
	struct name *names; /* of each field, and then REFERENCE_NAME */
	uint32_t *order;    /* of the names, sorted */

	/* JSON, which CSV has in some cells */
	struct use *uses; /* for each depth, a row like `names` */
	uint64_t objects;

	/* CSV */
	uint32_t *column_of; /* by a name's `first`. Columns count from 1, and 0 is none */
	uint32_t columns;
	const struct tw_fast_value **cells;

	struct sink sink;
};

static inline void put_name(struct output *output, const struct name *name, enum escapes escapes)
{
	if (name->plain)
		sink_put(&output->sink, name->text, name->bytes);
	else
		sink_escaped(&output->sink, name->text, name->bytes, escapes);
}

static inline const struct name *name_of(const struct output *output,
					 const struct tw_fast_value *value)
{
	return &output->names[value->type == TW_FAST_TEMPLATE ? output->fields : value->field];
}

static inline bool is_number(const struct tw_fast_value *value)
{
	return value->type <= TW_FAST_DECIMAL;
}

static inline bool is_scalar(const struct tw_fast_value *value)
{
	return value->type <= TW_FAST_BYTES;
}

/* output.c. Without quotes. */
void put_scalar(struct output *output, const struct tw_fast_value *value, const char *text,
		enum escapes escapes);
/* Writes "#N" for the least N from `number` on that makes a name which no field has. Returns N. */
uint32_t free_suffix(const struct output *output, const struct name *name, uint32_t number,
		     char suffix[SUFFIX_BYTES]);

/* format_text.c */
void text_message(struct output *output, const struct tw_fast_message *message, const char *source);

/* format_json.c */
struct json_object_state {
	uint64_t serial;
	unsigned int depth;
	bool started;
};

bool json_prepare(struct output *output);
void json_message(struct output *output, const struct tw_fast_message *message, const char *source);
/* These two return what follows the value and its contents. */
const struct tw_fast_value *json_value(struct output *output, const struct tw_fast_value *value,
				       const char *text, unsigned int depth);
const struct tw_fast_value *json_member(struct output *output, struct json_object_state *object,
					const struct tw_fast_value *value, const char *text);

/* format_csv.c. It prints the header. */
bool csv_prepare(struct output *output, const struct tw_fast_templates *templates);
void csv_message(struct output *output, const struct tw_fast_message *message, const char *source);

#endif
