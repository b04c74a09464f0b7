/* SPDX-License-Identifier: MIT */
/* Payload in which a byte in the wrong place shows. */
#ifndef TW_TEST_TCP_PATTERN_H
#define TW_TEST_TCP_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PATTERN_PERIOD 1000003 /* a prime, so no multiple of a chunk or segment */
#define PATTERN_RUN    200000

/* The PATTERN_RUN bytes from `position` on. */
const uint8_t *pattern_at(uint64_t position);
bool pattern_matches(const uint8_t *data, uint64_t position, size_t length);

#endif
