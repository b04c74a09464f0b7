/* SPDX-License-Identifier: MIT */
/*
 * Long sums in vectors of WIDTH bytes, for the instruction set TARGET. The includer defines both,
 * and HIGH_TWICE(), which copies the high half of each 64-bit lane to its low half.
 *
 * Vectors have no carry flag. So each lane is added twice: whole, and as its high half repeated.
 * The second gives the exact sum of the high halves, and that of the low ones follows from both.
 */
#ifndef TW_WIRE_SUM_VECTORS_H
#define TW_WIRE_SUM_VECTORS_H

#include <string.h>

#include "wire/sum_long.h"

#define ROUTINE static __attribute__((target(TARGET)))
#define INLINE	static inline __attribute__((always_inline, target(TARGET)))
#define STRIDE	128UL

_Static_assert(WIDTH <= TW_SUM_CODE_LEAST, "the last vector reaches back within the range");

typedef uint64_t vector __attribute__((vector_size(WIDTH)));

struct lanes {
	vector whole;
	vector high;
};

/* `copying` is a constant, once inlined. */
INLINE vector move(uint8_t *to, const uint8_t *from, size_t at, bool copying)
{
	vector words;

	memcpy(&words, from + at, WIDTH);
	if (copying) {
		__asm__("" : "+x"(words)); /* or it is loaded again for each use */
		memcpy(to + at, &words, WIDTH);
	}
	return words;
}

INLINE void add(struct lanes *lanes, vector words)
{
	lanes->whole += words;
	lanes->high += (vector)HIGH_TWICE(words);
}

/* Only the last `bytes` of a vector that overlaps the one before. */
INLINE vector last_bytes(vector words, size_t bytes)
{
	static const uint64_t masks[8] = { 0, 0, 0, 0, ~0ULL, ~0ULL, ~0ULL, ~0ULL };
	vector mask;

	memcpy(&mask, (const uint8_t *)masks + sizeof(masks) / 2 - WIDTH + bytes, WIDTH);
	return words & mask;
}

INLINE uint64_t total(struct lanes lanes)
{
	vector high = lanes.high - (lanes.high << 32);
	vector halves = lanes.whole - (high << 32) + high;
	uint64_t sum = 0;

#pragma GCC unroll 4
	for (size_t lane = 0; lane < WIDTH / sizeof(sum); lane++)
		sum += halves[lane];
	return sum;
}

INLINE uint64_t run(uint8_t *to, const uint8_t *from, size_t length, bool copying)
{
	size_t even = length & ~1UL, at = 0;
	struct lanes lanes = { 0 };

	for (const uint8_t *next = from, *end = from + (even & -STRIDE); next < end;
	     next += STRIDE) {
		__asm__("" : "+r"(next)); /* an operand with an index costs an operation more */
#pragma GCC unroll 8
		for (size_t step = 0; step < STRIDE; step += WIDTH)
			add(&lanes, move(copying ? to + at : NULL, next, step, copying));
		at += STRIDE;
	}
	at = even & -STRIDE;
	for (; at + WIDTH <= even; at += WIDTH)
		add(&lanes, move(to, from, at, copying));
	add(&lanes, last_bytes(move(to, from, even - WIDTH, copying), even - at));
	if (even == length)
		return total(lanes);
	if (copying)
		to[even] = from[even];
	return total(lanes) + from[even];
}

ROUTINE uint64_t sum(const void *data, size_t length)
{
	return run(NULL, data, length, false);
}

ROUTINE uint64_t copy_sum(void *to, const void *from, size_t length)
{
	return run(to, from, length, true);
}

ROUTINE uint64_t copy_sum_slots(void *to, const struct tw_slot *slots, size_t count)
{
	struct lanes lanes = { 0 };

	for (uint8_t *row = to; count; count--, slots++, row += TW_SLOT_DATA) {
#pragma GCC unroll 8
		for (size_t at = 0; at + WIDTH <= TW_SLOT_DATA; at += WIDTH)
			add(&lanes, move(row, slots->data, at, true));
		add(&lanes, last_bytes(move(row, slots->data, TW_SLOT_DATA - WIDTH, true),
				       TW_SLOT_DATA % WIDTH));
	}
	return total(lanes);
}

#endif
