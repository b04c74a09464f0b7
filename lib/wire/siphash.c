// SPDX-License-Identifier: MIT
#include "wire/siphash.h"

#include <string.h>

#include "base/sip.h"

uint64_t tw_siphash(const struct tw_siphash_key *key, const void *data, size_t length)
{
	const uint8_t *at = data;
	uint64_t v[4], word;

	tw_sip_begin(v, key->words[0], key->words[1]);
	for (size_t words = length / 8; words; words--, at += 8) {
		memcpy(&word, at, 8);
		tw_sip_absorb(v, word, 2);
	}
	word = (uint64_t)length << 56;
	if (length & 4)
		memcpy(&word, at, 4);
	for (size_t byte = length & 4; byte < length % 8; byte++)
		word |= (uint64_t)at[byte] << 8 * byte;
	tw_sip_absorb(v, word, 2);
	return tw_sip_end(v, 4);
}
