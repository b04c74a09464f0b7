// SPDX-License-Identifier: MIT
#include "pattern.h"

#include <string.h>

static uint8_t bytes[PATTERN_PERIOD + PATTERN_RUN];

__attribute__((constructor)) static void make_pattern(void)
{
	uint64_t word = 1;

	for (size_t i = 0; i < PATTERN_PERIOD; i++) {
		word = word * 6364136223846793005 + 1442695040888963407;
		bytes[i] = word >> 56;
	}
	memcpy(bytes + PATTERN_PERIOD, bytes, PATTERN_RUN);
}

const uint8_t *pattern_at(uint64_t position)
{
	return bytes + position % PATTERN_PERIOD;
}

bool pattern_matches(const uint8_t *data, uint64_t position, size_t length)
{
	return !length || memcmp(data, pattern_at(position), length) == 0;
}
