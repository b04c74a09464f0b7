/* SPDX-License-Identifier: MIT */
/* Short ways to make and read the JSON objects that reports consist of. */
#ifndef TW_TOOLS_JSON_H
#define TW_TOOLS_JSON_H

#include <json-c/json.h>
#include <stdbool.h>
#include <stdio.h>

#include "text.h"

static inline void put(json_object *object, const char *name, uint64_t value)
{
	json_object_object_add(object, name, json_object_new_uint64(value));
}

static inline void put_flag(json_object *object, const char *name, bool value)
{
	json_object_object_add(object, name, json_object_new_boolean(value));
}

/* A word of our own. One that is NULL or empty becomes null. */
static inline void put_word(json_object *object, const char *name, const char *word)
{
	json_object_object_add(object, name, word && *word ? json_object_new_string(word) : NULL);
}

/* A name that somebody else chose, so all but plain ASCII is written as \xNN. */
static inline void put_name(json_object *object, const char *name, const char *bytes, size_t most)
{
	json_object_object_add(object, name,
			       json_object_new_string(text_of_bytes(bytes, most).chars));
}

/* Returns `part`, which now belongs to `object`. */
static inline json_object *put_part(json_object *object, const char *name, json_object *part)
{
	json_object_object_add(object, name, part);
	return part;
}

static inline json_object *part_of(json_object *object, const char *name)
{
	return json_object_object_get(object, name);
}

/* Any value as text; NULL for null. */
static inline const char *field(json_object *object, const char *name)
{
	return json_object_get_string(part_of(object, name));
}

static inline uint64_t number_of(json_object *object, const char *name)
{
	return json_object_get_uint64(part_of(object, name));
}

static inline bool holds(json_object *object, const char *name)
{
	return json_object_get_boolean(part_of(object, name));
}

static inline size_t length_of(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static inline json_object *item_of(json_object *array, size_t index)
{
	return json_object_array_get_idx(array, index);
}

static inline void print_json(json_object *object, bool one_line)
{
	int layout = one_line ? 0 : JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;

	puts(json_object_to_json_string_ext(object, layout | JSON_C_TO_STRING_NOSLASHESCAPE));
}

#endif
