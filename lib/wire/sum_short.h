/* SPDX-License-Identifier: MIT */
/*
 * Sums of short ranges, to be inlined: one straight run for each set bit of the length, so that no
 * length pays for a loop or for gathering a vector's lanes. Where the length is a constant, only
 * its own runs remain.
 */
#ifndef TW_WIRE_SUM_SHORT_H
#define TW_WIRE_SUM_SHORT_H

#include <string.h>

#include "base/compiler.h"
#include "wire/sum_long.h"

/* Short ranges have fewer bytes than this. */
#define TW_SUM_LONG 256

/* One add-with-carry a word, which compilers do not find by themselves. `bytes` is a constant. */
#define TW_SUM_RUN(sum, from, bytes)                                           \
	__asm__("addq (%1), %0\n"                                              \
		".set .Ltw_at, 8\n"                                            \
		".rept %c2 / 8 - 1\n"                                          \
		"adcq .Ltw_at(%1), %0\n"                                       \
		".set .Ltw_at, .Ltw_at + 8\n"                                  \
		".endr\n"                                                      \
		"adcq $0, %0"                                                  \
		: "+&r"(sum)                                                   \
		: "r"(from), "i"(bytes), "m"(*(const uint8_t(*)[bytes])(from)) \
		: "cc")

struct tw_sum_walk {
	uint8_t *to;
	const uint8_t *from;
	uint64_t sum;
	bool copying; /* a constant, once inlined */
};

TW_INLINE uint64_t tw_sum_load(const void *from, size_t bytes)
{
	uint64_t word = 0;

	memcpy(&word, from, bytes);
	return word;
}

/* In pieces, or a copy that the compiler thinks is rare becomes a slow `rep movs`. */
TW_INLINE void tw_copy_fixed(void *to, const void *from, size_t bytes)
{
#pragma GCC unroll 8
	for (size_t at = 0; at < bytes; at += 16)
		memcpy((uint8_t *)to + at, (const uint8_t *)from + at,
		       bytes - at < 16 ? bytes - at : 16);
}

TW_INLINE void tw_sum_advance(struct tw_sum_walk *walk, size_t bytes)
{
	if (walk->copying) {
		tw_copy_fixed(walk->to, walk->from, bytes);
		walk->to += bytes;
	}
	walk->from += bytes;
}

#define TW_SUM_STEP(walk, bytes)                            \
	do {                                                \
		TW_SUM_RUN((walk).sum, (walk).from, bytes); \
		tw_sum_advance(&(walk), bytes);             \
	} while (0)

/* The last 1 to 7 bytes of a range of 8 or more, as one word that reaches back. */
TW_INLINE uint64_t tw_sum_last_word(struct tw_sum_walk *walk, size_t bytes)
{
	uint64_t word = tw_sum_load(walk->from + bytes - 8, 8);

	if (walk->copying)
		memcpy(walk->to + bytes - 8, &word, 8);
	return tw_sum_add(walk->sum, word >> (-bytes * 8 & 63));
}

TW_INLINE uint64_t tw_sum_few(struct tw_sum_walk *walk, size_t length)
{
	uint64_t sum = 0;

#pragma GCC unroll 3
	for (size_t bytes = 4; bytes; bytes /= 2) {
		if (length & bytes) {
			sum += tw_sum_load(walk->from, bytes);
			tw_sum_advance(walk, bytes);
		}
	}
	return tw_sum_add(walk->sum, sum);
}

TW_INLINE uint64_t tw_sum_walk(struct tw_sum_walk walk, size_t length)
{
	if (length & 128)
		TW_SUM_STEP(walk, 128);
	if (!(length % 128))
		return walk.sum;
	if (length & 64)
		TW_SUM_STEP(walk, 64);
	if (length & 32)
		TW_SUM_STEP(walk, 32);
	if ((length & 24) == 24)
		TW_SUM_STEP(walk, 24);
	else if (length & 16)
		TW_SUM_STEP(walk, 16);
	else if (length & 8)
		TW_SUM_STEP(walk, 8);
	if (!(length % 8))
		return walk.sum;
	return length > 8 ? tw_sum_last_word(&walk, length % 8) : tw_sum_few(&walk, length);
}

/* These add to `sum`. */
TW_INLINE uint64_t tw_sum_short(uint64_t sum, const void *data, size_t length)
{
	return tw_sum_walk((struct tw_sum_walk){ NULL, data, sum, false }, length);
}

TW_INLINE uint64_t tw_copy_sum_short(uint64_t sum, void *to, const void *from, size_t length)
{
	return tw_sum_walk((struct tw_sum_walk){ to, from, sum, true }, length);
}

/* From 8 bytes up to TW_SUM_LONG. */
static inline bool tw_sum_can_jump(size_t length)
{
	return length - 8 < TW_SUM_LONG - 8;
}

/* The same sum by one jump into a straight run, and so with no test, for many ranges of one length.
 */
struct tw_sum_jump {
	ptrdiff_t base; /* from the start of the data, as is `last` */
	size_t last;
	size_t code_bytes;
	uint8_t shift;
};

/* For `length` bytes from a short `offset`. Each addition is four bytes of code, as no displacement
 * is 0.
 */
TW_INLINE struct tw_sum_jump tw_sum_plan(size_t offset, size_t length)
{
	size_t words = (length - 1) / 8;
	struct tw_sum_jump jump = { (ptrdiff_t)(offset + 8 * words) - (31 * 8 - 127),
				    offset + length - 8, 4 * words, -length * 8 & 63 };

	__asm__("" : "+r"(jump.base)); /* or it is put together again for each use */
	return jump;
}

TW_INLINE uint64_t tw_sum_jump(uint64_t sum, const void *data, struct tw_sum_jump jump)
{
	uint64_t last = tw_sum_load((const uint8_t *)data + jump.last, 8) >> jump.shift;
	uintptr_t entry;

	__asm__("leaq 1f(%%rip), %1\n"
		"subq %3, %1\n" /* which clears the carry */
		"notrack jmp *%1\n"
		".set .Ltw_at, -127\n"
		".rept 31\n"
		"adcq .Ltw_at(%2), %0\n"
		".set .Ltw_at, .Ltw_at + 8\n"
		".endr\n"
		"1: adcq %4, %0\n"
		"adcq $0, %0"
		: "+&r"(sum), "=&r"(entry)
		: "S"((uintptr_t)data + jump.base), "rm"(jump.code_bytes), "r"(last),
		  "m"(*(const uint8_t(*)[2 * TW_SUM_LONG]) data)
		: "cc");
	return sum;
}

/* These are for any length. */
TW_INLINE uint64_t tw_sum_inline(uint64_t sum, const void *data, size_t length)
{
	if (__builtin_expect(length < TW_SUM_LONG, 1))
		return tw_sum_short(sum, data, length);
	return tw_sum_add(sum, tw_sum_best->sum(data, length));
}

TW_INLINE uint64_t tw_copy_sum_inline(uint64_t sum, void *to, const void *from, size_t length)
{
	if (__builtin_expect(length < TW_SUM_LONG, 1))
		return tw_copy_sum_short(sum, to, from, length);
	return tw_sum_add(sum, tw_sum_best->copy_sum(to, from, length));
}

#endif
