/* SPDX-License-Identifier: MIT */
/* What the parts of the encoder share. */
#ifndef TW_FAST_ENCODE_H
#define TW_FAST_ENCODE_H

#include "dictionary.h"

/* A presence map that is being filled. It has room for its most bytes until it is closed. */
struct map {
	uint32_t start, room, bits;
};

struct tw_fast_encoder {
	struct dictionary dictionary;
	const struct tw_fast_templates *templates;
	/* The caller's buffer will not do, as an open map takes more room than it will need. */
	uint8_t *out;
	uint32_t bytes, room;

	/* Of the present call */
	const struct tw_fast_message *message;
	struct tw_fast_error *error;
	struct map map;
	uint32_t next; /* value */
	uint32_t depth;
	uint64_t text_bytes;
	int status; /* the first failure. After it nothing more is written */
};

/* encode_wire.c */
void tw_fast_encode_fail(struct tw_fast_encoder *encoder, int status, uint32_t field,
			 const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Opening returns the map around the new one, for closing to restore. */
struct map tw_fast_put_map(struct tw_fast_encoder *encoder, uint32_t room);
void tw_fast_close_map(struct tw_fast_encoder *encoder, struct map outer);
void tw_fast_put_bit(struct tw_fast_encoder *encoder, bool bit);
void tw_fast_put_null(struct tw_fast_encoder *encoder);
void tw_fast_put_integer(struct tw_fast_encoder *encoder, wide_t number, bool has_sign,
			 bool nullable);
void tw_fast_put_text(struct tw_fast_encoder *encoder, enum tw_fast_type type, struct text text,
		      bool nullable);

/* encode_operators.c. `value` is NULL if the field is absent. */
void tw_fast_encode_field(struct tw_fast_encoder *encoder, const struct op *op,
			  const struct tw_fast_value *value);

#endif
