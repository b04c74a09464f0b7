// SPDX-License-Identifier: MIT
/* The algorithm is Aumasson and Bernstein's. */
#include "wire/siphash.h"

#include <string.h>

static uint64_t rotate(uint64_t word, int bits)
{
	return word << bits | word >> (64 - bits);
}

static inline __attribute__((always_inline)) void mix(uint64_t v[4], int rounds)
{
#pragma GCC unroll 4
	for (int round = 0; round < rounds; round++) {
		v[0] += v[1];
		v[2] += v[3];
		v[1] = rotate(v[1], 13) ^ v[0];
		v[3] = rotate(v[3], 16) ^ v[2];
		v[0] = rotate(v[0], 32);
		v[2] += v[1];
		v[0] += v[3];
		v[1] = rotate(v[1], 17) ^ v[2];
		v[3] = rotate(v[3], 21) ^ v[0];
		v[2] = rotate(v[2], 32);
	}
}

static inline __attribute__((always_inline)) void absorb(uint64_t v[4], uint64_t word)
{
	v[3] ^= word;
	mix(v, 2);
	v[0] ^= word;
}

uint64_t tw_siphash(const struct tw_siphash_key *key, const void *data, size_t length)
{
	uint64_t v[4] = {
		key->words[0] ^ 0x736f6d6570736575,
		key->words[1] ^ 0x646f72616e646f6d,
		key->words[0] ^ 0x6c7967656e657261,
		key->words[1] ^ 0x7465646279746573,
	};
	const uint8_t *at = data;
	uint64_t word;

	for (size_t words = length / 8; words; words--, at += 8) {
		memcpy(&word, at, 8);
		absorb(v, word);
	}
	word = (uint64_t)length << 56;
	if (length & 4)
		memcpy(&word, at, 4);
	for (size_t byte = length & 4; byte < length % 8; byte++)
		word |= (uint64_t)at[byte] << 8 * byte;
	absorb(v, word);
	v[2] ^= 0xff;
	mix(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}
