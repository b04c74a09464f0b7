/* SPDX-License-Identifier: MIT */
/* Templates as the decoder and the encoder run them: one flat list of instructions. */
#ifndef TW_FAST_INTERNAL_H
#define TW_FAST_INTERNAL_H

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <tickwire/fast.h>

#define likely(x)   __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define COLD	    __attribute__((cold, noinline))
#define COUNT(list) (sizeof(list) / sizeof((list)[0]))
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
/*
 * Each instruction gets its own copy of the code, in which the type and the operator are constants.
 * Under a sanitizer, or with no optimiser to drop the dead code, that would take far longer to
 * compile.
 */
#if !defined(__OPTIMIZE__) || defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

#define MAX_EXPONENT 63
#define SHORT_TEXT   16 /* always copied whole, so buffers have this much slack */
#define MAP_WINDOW   63 /* bits of a presence map that the decoder holds at once */
#define STOP_BIT     0x80
#define SIGN_BIT     0x40
#define DATA_BITS    0x7f

/* Holds any integer of the wire: a nullable uInt64 needs 65 bits, and a delta 66. */
typedef __int128 wide_t;

enum rule {
	RULE_NONE,
	RULE_CONSTANT,
	RULE_DEFAULT,
	RULE_COPY,
	RULE_INCREMENT,
	RULE_DELTA,
	RULE_TAIL,
	RULES,
};

enum kind {
	KIND_INT32,
	KIND_UINT32,
	KIND_INT64,
	KIND_UINT64,
	KIND_DECIMAL,
	KIND_ASCII,
	KIND_BYTES,    /* and Unicode */
	KIND_EXPONENT, /* of a decimal with two operators; its KIND_MANTISSA follows */
	KIND_MANTISSA,
	KIND_LENGTH, /* begins a sequence, which a KIND_NEXT ends */
	/* The rest have no operator. */
	KIND_NEXT,
	KIND_GROUP,
	KIND_GROUP_END,
	KIND_REFERENCE,
	KIND_REFILL, /* moves the window on a long presence map */
	KIND_RETURN,
};

#define CODE(kind, rule, optional) (((kind)*RULES + (rule)) * 2 + (optional))

struct text {
	const char *start;
	uint32_t bytes;
};

struct op {
	struct tw_fast_value value; /* what it yields, holding the initial value or zero */
	union {
		uint32_t entry;	  /* in the dictionary */
		uint32_t context; /* of a reference: see `programs` */
	};
	uint32_t span;	    /* instructions from one end of a group or sequence to the other */
	uint16_t map_bytes; /* the most that its contents' presence map needs; 0 if there is none */
	uint8_t code;
	uint8_t kind;
	uint8_t rule;
	uint8_t type; /* on the wire and in the dictionary */
	bool optional;
	bool has_initial;
};

struct program {
	uint32_t id;
	uint32_t field;
	uint32_t start; /* its first instruction */
	uint16_t map_bytes;
	bool resets;
};

struct tw_fast_templates {
	struct op *ops;
	/*
	 * The templates that have an id, sorted by it. A template that a dynamic reference calls
	 * takes on the caller's application type, and with it that type's dictionary. Where this
	 * matters, the list is repeated for each such type, or "context".
	 */
	struct program *programs;
	uint32_t program_count; /* in one context */
	uint16_t guess[256];	/* the likely program for an id's low byte */
	struct tw_fast_field *fields;
	uint32_t field_count;
	uint32_t entry_count;
	uint32_t longest;     /* instructions in a template */
	uint32_t most_writes; /* entries that one message can change */
	char *initials;	      /* the text of initial values */
	struct block *names;
	void *xml;
	size_t xml_bytes;
};

/* Memory that is freed all at once. It comes cleared. */
void *tw_fast_block_take(struct block **blocks, size_t bytes);
void tw_fast_block_free(struct block *blocks);
/* Makes room for `count` items in the array that `array` points to. */
bool tw_fast_grow(void *array, uint32_t *room, size_t count, size_t item_bytes);
/* Returns `status`. */
int tw_fast_blame(struct tw_fast_error *error, int status, uint64_t at, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
/* Gives back buffers that have grown large, which ends the last message. */
void tw_fast_decoder_trim(struct tw_fast_decoder *decoder);
const char *tw_fast_type_name(enum tw_fast_type type);
const struct program *tw_fast_program_search(const struct tw_fast_templates *templates,
					     uint32_t id);

INLINE const struct program *find_program(const struct tw_fast_templates *templates, uint32_t id,
					  uint32_t context)
{
	const struct program *program = &templates->programs[templates->guess[id & 0xff]];

	if (unlikely(program->id != id))
		program = tw_fast_program_search(templates, id);
	return program ? program + (size_t)context * templates->program_count : NULL;
}

INLINE bool is_signed(enum tw_fast_type type)
{
	return type == TW_FAST_INT32 || type == TW_FAST_INT64;
}

INLINE bool is_text(enum tw_fast_type type)
{
	return type >= TW_FAST_ASCII && type <= TW_FAST_BYTES;
}

INLINE wide_t widen(enum tw_fast_type type, uint64_t number)
{
	return is_signed(type) ? (wide_t)(int64_t)number : (wide_t)number;
}

/* Reduces a number to the type's range, as an increment does. */
INLINE uint64_t wrap(enum tw_fast_type type, uint64_t number)
{
	if (type == TW_FAST_INT32)
		return (uint64_t)(int64_t)(int32_t)number;
	return type == TW_FAST_UINT32 ? (uint32_t)number : number;
}

INLINE bool in_range(enum tw_fast_type type, wide_t number)
{
	return widen(type, wrap(type, (uint64_t)number)) == number;
}

INLINE bool is_exponent(int64_t number)
{
	return number >= -MAX_EXPONENT && number <= MAX_EXPONENT;
}

INLINE bool takes_bit(enum rule rule, bool optional)
{
	return rule == RULE_CONSTANT ? optional : rule != RULE_NONE && rule != RULE_DELTA;
}

INLINE bool uses_dictionary(enum rule rule)
{
	return rule >= RULE_COPY;
}

#endif
