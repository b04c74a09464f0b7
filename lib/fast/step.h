/* SPDX-License-Identifier: MIT */
/* The syntax of STEP frames. */
#ifndef TW_FAST_STEP_H
#define TW_FAST_STEP_H

#include <stdbool.h>
#include <tickwire/fast.h>

#define STEP_TRAILER_BYTES 7 /* 10=CCC and its separator */

enum step_verdict {
	STEP_GOOD,
	STEP_UNFINISHED,
	STEP_NO_HEADER,
	STEP_TOO_LONG,
	STEP_WRONG_LENGTH,
	STEP_WRONG_CHECKSUM,
};

struct step_span {
	const uint8_t *data;
	size_t bytes;
};

struct step_frame {
	size_t bytes;
	struct step_span body; /* from tag 35 to before tag 10 */
	unsigned int checksum; /* as tag 10 has it */
};

/* Finds the ends of the frame at `data`, in constant time. The checksum is left to the caller. */
enum step_verdict tw_step_measure(const uint8_t *data, size_t bytes, struct step_frame *frame);
/* Finds tags 35 and 96, leaving empty what is missing. Returns NULL, or what is wrong. */
const char *tw_step_open(struct step_span body, struct step_span *type, struct step_span *payload);
/* The template that a type such as UA3201 names, or TW_FAST_NONE. */
uint32_t tw_step_template_id(struct step_span type);

/*
 * step_sum.c. False frames may overlap, and to sum each afresh would take quadratic time. So after
 * a wrong checksum, running sums of the stream are kept until reading has passed them.
 */
struct step_sums {
	uint8_t *marks; /* a ring: the running sum at the start of each block, or NULL */
	uint64_t last;	/* the last block that has one */
};

uint8_t tw_step_sum(const uint8_t *data, size_t bytes);
/* `offset` is that of `data` in the stream, and must never go back. */
bool tw_step_sum_is(struct step_sums *sums, const uint8_t *data, size_t bytes, uint64_t offset,
		    unsigned int expected);
void tw_step_sums_clear(struct step_sums *sums);

#endif
