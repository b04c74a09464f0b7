/* SPDX-License-Identifier: MIT */
/* The steps of SipHash, which is Aumasson and Bernstein's. Each `rounds` is a constant. */
#ifndef TW_BASE_SIP_H
#define TW_BASE_SIP_H

#include "base/compiler.h"

static inline uint64_t tw_sip_rotate(uint64_t word, int bits)
{
	return word << bits | word >> (64 - bits);
}

TW_INLINE void tw_sip_mix(uint64_t v[4], int rounds)
{
#pragma GCC unroll 4
	for (int round = 0; round < rounds; round++) {
		v[0] += v[1];
		v[2] += v[3];
		v[1] = tw_sip_rotate(v[1], 13) ^ v[0];
		v[3] = tw_sip_rotate(v[3], 16) ^ v[2];
		v[0] = tw_sip_rotate(v[0], 32);
		v[2] += v[1];
		v[0] += v[3];
		v[1] = tw_sip_rotate(v[1], 17) ^ v[2];
		v[3] = tw_sip_rotate(v[3], 21) ^ v[0];
		v[2] = tw_sip_rotate(v[2], 32);
	}
}

TW_INLINE void tw_sip_begin(uint64_t v[4], uint64_t key0, uint64_t key1)
{
	v[0] = key0 ^ 0x736f6d6570736575;
	v[1] = key1 ^ 0x646f72616e646f6d;
	v[2] = key0 ^ 0x6c7967656e657261;
	v[3] = key1 ^ 0x7465646279746573;
}

TW_INLINE void tw_sip_absorb(uint64_t v[4], uint64_t word, int rounds)
{
	v[3] ^= word;
	tw_sip_mix(v, rounds);
	v[0] ^= word;
}

TW_INLINE uint64_t tw_sip_end(uint64_t v[4], int rounds)
{
	v[2] ^= 0xff;
	tw_sip_mix(v, rounds);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

#endif
