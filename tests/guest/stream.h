/* SPDX-License-Identifier: MIT */
/* The pseudo-random stream that all payloads are cut from. harness/traffic.py makes the same. */
#ifndef TESTS_GUEST_STREAM_H
#define TESTS_GUEST_STREAM_H

#include <stddef.h>
#include <stdint.h>

#define PERIOD 65521

static inline void make_stream(unsigned char *to, size_t bytes)
{
	uint32_t x = 1;

	for (size_t i = 0; i < bytes; i++) {
		x = x * 1103515245 + 12345;
		to[i] = i < PERIOD ? x >> 24 : to[i - PERIOD];
	}
}

#endif
