/* SPDX-License-Identifier: MIT */
/* Sequence numbers, which compare modulo 2^32 (RFC 9293 3.4). */
#ifndef TW_TCP_SEQ_H
#define TW_TCP_SEQ_H

#include <stdbool.h>
#include <stdint.h>

#include "wire/segment.h"

static inline bool tw_seq_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline bool tw_seq_after(uint32_t a, uint32_t b)
{
	return tw_seq_before(b, a);
}

/* low <= seq <= high */
static inline bool tw_seq_within(uint32_t seq, uint32_t low, uint32_t high)
{
	return seq - low <= high - low;
}

static inline uint32_t tw_seq_earlier(uint32_t a, uint32_t b)
{
	return tw_seq_before(a, b) ? a : b;
}

static inline uint32_t tw_seq_later(uint32_t a, uint32_t b)
{
	return tw_seq_before(a, b) ? b : a;
}

#endif
