/* SPDX-License-Identifier: MIT */
/* SplitMix64: any state is a good seed, and a seed gives the same numbers on every machine. */
#ifndef EMU_CARD_RANDOM_H
#define EMU_CARD_RANDOM_H

#include <stdint.h>

static inline uint64_t seeded_next(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15u;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
	value = (value ^ value >> 27) * 0x94d049bb133111ebu;
	return value ^ value >> 31;
}

/* At least 0 and below 1. */
static inline double seeded_fraction(uint64_t *state)
{
	return (double)(seeded_next(state) >> 11) * 0x1p-53;
}

#endif
