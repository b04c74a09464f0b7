/* SPDX-License-Identifier: MIT */
/* A reader whose listener writes down what it hears. */
#ifndef TESTS_READER_TRANSCRIPT_H
#define TESTS_READER_TRANSCRIPT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tickwire/fast.h>

/* Template 1 is a counter, which an empty map increments from 1. Template 2 is a byte vector. */
#define COUNT "\xc0\x81"
#define NEXT  "\x80"
#define BLOB  "\xc0\x82"
#define FRESH "\xc0\x84" /* a BLOB that resets */
#define LIST  "\xc0\x85" /* a sequence of constants */

#define LITERAL(text) text, sizeof(text) - 1

struct transcript {
	struct tw_fast_reader *reader;
	size_t messages, troubles;
	/* "7@12 " is a count or a vector's length at an offset, and "!12 " is trouble. */
	char events[8192];
	char cause[248]; /* of the last trouble */
};

extern struct transcript heard;
/* Bytes given to the decoder in attempts that found them too few. */
extern uint64_t decoded_in_vain;
/* The allocation that fails, counting from 1, or 0 for none. */
extern unsigned int failing_allocation;
extern size_t last_reallocation;

void start(struct tw_fast_framing framing);
int finish(void **state);
void read_in_pieces(const void *data, size_t bytes, size_t piece);
/* Reads it to its end in pieces of every size, and expects the same events each time. */
void expect_in_any_pieces(struct tw_fast_framing framing, const void *data, size_t bytes,
			  const char *events);

#endif
