/* SPDX-License-Identifier: MIT */
/* SipHash-2-4: a keyed hash, for numbers that an outsider must not be able to guess. */
#ifndef TW_WIRE_SIPHASH_H
#define TW_WIRE_SIPHASH_H

#include <stddef.h>
#include <stdint.h>

/* Fill it with random bytes. */
struct tw_siphash_key {
	uint64_t words[2];
};

uint64_t tw_siphash(const struct tw_siphash_key *key, const void *data, size_t length);

#endif
