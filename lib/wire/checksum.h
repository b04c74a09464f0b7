/* SPDX-License-Identifier: MIT */
/*
 * The Internet checksum (RFC 1071), on partial sums.
 *
 * A partial sum is a 64-bit one's-complement sum of words read in the host's order, just as they
 * lie in memory. So a field that is in network order is added as it is, a folded sum is stored as
 * it is, and a number in host order goes through tw_be16() or tw_be32() first.
 */
#ifndef TW_WIRE_CHECKSUM_H
#define TW_WIRE_CHECKSUM_H

#include <stdbool.h>
#include <stddef.h>

#include "wire/headers.h"

/* Both take any alignment and any length, and touch no byte outside their ranges. */
uint64_t tw_sum(const void *data, size_t length);
/* Never reads `to`, which may be write-combining, but may write a byte twice. No overlap. */
uint64_t tw_copy_sum(void *to, const void *from, size_t length);

static inline uint64_t tw_sum_add(uint64_t a, uint64_t b)
{
	bool carry = __builtin_add_overflow(a, b, &a);

	return a + carry;
}

/* What the sum of some bytes counts for when they start `offset` bytes into the summed range. */
static inline uint64_t tw_sum_shift(uint64_t sum, size_t offset)
{
	return offset & 1 ? sum << 8 | sum >> 56 : sum;
}

/* The 16-bit sum, not inverted. It is 0 only if every word was 0. */
static inline uint16_t tw_sum_fold(uint64_t sum)
{
	/* The product adds all four words into each quarter, and its halves add up end-around. */
	static const uint64_t quarters = 0x0001000100010001;
	uint64_t high;

	__asm__("mulq %2" : "+a"(sum), "=d"(high) : "m"(quarters) : "cc");
	return (sum + high) >> 48;
}

/* The checksum field for a range that has this sum while the field is zero. */
static inline uint16_t tw_sum_finish(uint64_t sum)
{
	return (uint16_t)~tw_sum_fold(sum);
}

/* UDP's, in which 0 would mean "none" (RFC 768), from one more than the sum. */
static inline uint16_t tw_sum_finish_udp(uint64_t sum_and_one)
{
	return -tw_sum_fold(sum_and_one);
}

/*
 * Whether a range that includes its checksum field is intact: its sum is a multiple of 0xffff, and
 * not 0. Multiplying by the inverse of 0xffff maps just those multiples to the lowest numbers.
 */
static inline bool tw_sum_intact(uint64_t sum)
{
	return sum * 0xfffefffefffeffffULL - 1 < UINT64_MAX / 0xffff;
}

/* The same, a step shorter, for a range that is known not to be all zero. */
static inline bool tw_sum_balances(uint64_t sum)
{
	return sum * 0xfffefffefffeffffULL <= UINT64_MAX / 0xffff;
}

/* The pseudo-header (RFC 9293 3.1, RFC 768). `length` covers the TCP or UDP header and payload. */
static inline uint64_t tw_sum_pseudo(const struct tw_tuple *tuple, uint8_t protocol,
				     uint16_t length)
{
	return (uint64_t)tuple->local.v4 + tuple->remote.v4 + (((uint64_t)protocol + length) << 8);
}

#endif
