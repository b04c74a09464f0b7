/* SPDX-License-Identifier: MIT */
/* The routines for long sums, one set for each kind of processor. All give the same folded sums. */
#ifndef TW_WIRE_SUM_LONG_H
#define TW_WIRE_SUM_LONG_H

#include "card/formats.h"
#include "wire/checksum.h"

/* What each routine needs at least. */
#define TW_SUM_CODE_LEAST 32

struct tw_sum_code {
	const char *name;
	uint64_t (*sum)(const void *data, size_t length);
	uint64_t (*copy_sum)(void *to, const void *from, size_t length);
	/* Joins the data of one or more full slots. */
	uint64_t (*copy_sum_slots)(void *to, const struct tw_slot *slots, size_t count);
};

extern const struct tw_sum_code tw_sum_portable, tw_sum_sse2, tw_sum_avx2;

/* The fastest that this processor can run. */
extern const struct tw_sum_code *tw_sum_best;

#endif
