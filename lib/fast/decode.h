/* SPDX-License-Identifier: MIT */
/* What the parts of the decoder share. */
#ifndef TW_FAST_DECODE_H
#define TW_FAST_DECODE_H

#include "dictionary.h"

#define FIRST_TEXT_BYTES 112

enum outcome {
	FAILED, /* the decoder has the status */
	ABSENT,
	PRESENT,
};

/* A template, group or sequence that is being decoded. */
struct frame {
	const struct op *caller; /* of a template */
	uint64_t outer_map;
	const uint8_t *map_start;
	uint32_t map_passed; /* bits before the window */
	uint32_t element, elements;
};

struct tw_fast_decoder {
	struct dictionary dictionary;
	const struct tw_fast_templates *templates;
	const char *initials;
	/* Up to `values_mark`, there is room for all that a template yields without looping. */
	struct tw_fast_value *values, *values_mark;
	char *text;
	uint32_t text_bytes, text_limit; /* SHORT_TEXT more is allocated */
	uint32_t value_room, text_room;
	bool tolerant;

	/* Of the present call */
	const uint8_t *start, *end;
	struct tw_fast_error *error;
	int status;
	/* Results of the slow paths, which are kept from the cursor so that it stays in registers
	 */
	const uint8_t *resume;
	uint64_t number;
};

struct cursor {
	struct tw_fast_decoder *decoder;
	const struct op *op;
	const uint8_t *at, *end;
	struct tw_fast_value *out;
	uint64_t map; /* the next bit is the highest; the lowest that is set marks the window's end
		       */
	struct frame *frame, *frames;
};

/* decode_slow.c */
COLD void tw_fast_decode_fail(struct tw_fast_decoder *decoder, int status, const struct op *op,
			      const uint8_t *at, const char *format, ...)
	__attribute__((format(printf, 5, 6)));
COLD void tw_fast_decode_starve(struct tw_fast_decoder *decoder);
COLD void tw_fast_decode_no_previous(struct tw_fast_decoder *decoder, const struct op *op,
				     const uint8_t *at);
/* Any integer, added to `base` if it is a delta. Sets `number` and `resume`. */
enum outcome tw_fast_decode_integer(struct tw_fast_decoder *decoder, const struct op *op,
				    const uint8_t *at, enum tw_fast_type type, bool nullable,
				    const uint64_t *base);
/* Appends any ASCII string to the text. Sets `resume`. */
enum outcome tw_fast_decode_ascii(struct tw_fast_decoder *decoder, const struct op *op,
				  const uint8_t *at, bool nullable);
/* The window that begins `passed` bits into a presence map. */
uint64_t tw_fast_decode_window(const uint8_t *map, uint32_t passed);
COLD bool tw_fast_decode_grow_text(struct tw_fast_decoder *decoder, const struct op *op,
				   const uint8_t *at, uint64_t bytes);
/* Returns where the next value goes now, or NULL. */
COLD struct tw_fast_value *tw_fast_decode_grow_values(struct tw_fast_decoder *decoder, size_t count,
						      const uint8_t *at);

#define fail(cursor, status, at, ...) \
	(tw_fast_decode_fail((cursor)->decoder, status, (cursor)->op, at, __VA_ARGS__), FAILED)

#endif
