/* SPDX-License-Identifier: MIT */
/* The sequence number and timestamp offset that a connection would start with. */
#ifndef TW_TEST_TCP_NUMBERS_H
#define TW_TEST_TCP_NUMBERS_H

#include "tcp/tcp.h"

static inline struct tw_tcp_config numbers_for(const struct tw_siphash_key *key,
					       const struct tw_tuple *tuple, uint64_t now)
{
	struct tw_tcp_config config = { 0 };

	tw_tcp_choose_numbers(&config, key, tuple, now);
	return config;
}

#endif
