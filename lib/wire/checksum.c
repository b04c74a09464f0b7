// SPDX-License-Identifier: MIT
/*
 * Sums in straight runs of 128 bytes, then one run for each set bit of what is left, so that no
 * length pays for a loop over small steps.
 */
#include "wire/checksum.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE uint64_t load(const uint8_t *from, size_t bytes)
{
	uint64_t word = 0;

	memcpy(&word, from, bytes);
	return word;
}

#ifdef __x86_64__
/* One add-with-carry a word, which compilers do not find by themselves. `bytes` is a constant. */
#define SUM_RUN(sum, from, bytes)                                              \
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
#else
#define SUM_RUN(sum, from, bytes)                  \
	for (size_t at = 0; at < (bytes); at += 8) \
	(sum) = tw_sum_add(sum, load((from) + at, 8))
#endif

struct cursor {
	uint8_t *to;
	const uint8_t *from;
	uint64_t sum;
	bool copying; /* a constant, once inlined */
};

INLINE void advance(struct cursor *cursor, size_t bytes)
{
	if (cursor->copying) {
		memcpy(cursor->to, cursor->from, bytes);
		cursor->to += bytes;
	}
	cursor->from += bytes;
}

#define RUN(cursor, bytes)                                   \
	do {                                                 \
		SUM_RUN((cursor).sum, (cursor).from, bytes); \
		advance(&(cursor), bytes);                   \
	} while (0)

/* The last 1 to 7 bytes of a range of 8 or more, as one word that reaches back. */
INLINE uint64_t last_word(struct cursor *cursor, size_t bytes)
{
	uint64_t word = load(cursor->from + bytes - 8, 8);

	if (cursor->copying)
		memcpy(cursor->to + bytes - 8, &word, 8);
	return tw_sum_add(cursor->sum, word >> (-bytes * 8 & 63));
}

INLINE uint64_t short_range(struct cursor *cursor, size_t length)
{
#pragma GCC unroll 3
	for (size_t bytes = 4; bytes; bytes /= 2) {
		if (length & bytes) {
			cursor->sum += load(cursor->from, bytes);
			advance(cursor, bytes);
		}
	}
	return cursor->sum;
}

INLINE uint64_t walk(struct cursor cursor, size_t length)
{
	for (size_t runs = length / 128; runs; runs--)
		RUN(cursor, 128);
	if (!(length % 128))
		return cursor.sum;
	if (length & 64)
		RUN(cursor, 64);
	if (length & 32)
		RUN(cursor, 32);
	if (length & 16)
		RUN(cursor, 16);
	if (length & 8)
		RUN(cursor, 8);
	if (!(length % 8))
		return cursor.sum;
	return length > 8 ? last_word(&cursor, length % 8) : short_range(&cursor, length);
}

uint64_t tw_sum(const void *data, size_t length)
{
	return walk((struct cursor){ .from = data }, length);
}

uint64_t tw_copy_sum(void *to, const void *from, size_t length)
{
	return walk((struct cursor){ .to = to, .from = from, .copying = true }, length);
}
