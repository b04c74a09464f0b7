/* SPDX-License-Identifier: MIT */
/* The Internet checksum as RFC 1071 defines it, to compare the quick ones with. */
#ifndef TW_TEST_WIRE_REFERENCE_H
#define TW_TEST_WIRE_REFERENCE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Adds big-endian words to `sum`. The result is a number, folded and not inverted. */
static inline uint16_t reference_sum(uint32_t sum, const uint8_t *data, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? data[i] : data[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

#endif
