/* SPDX-License-Identifier: MIT */
/* The usual frame, with no VLAN tag and no IP option, whose fields lie at fixed places. */
#ifndef TW_WIRE_PLAIN_H
#define TW_WIRE_PLAIN_H

#include "wire/sum_short.h"

struct tw_plain_frame {
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	union {
		struct tw_tcp_header tcp;
		struct tw_udp_header udp;
	};
} __attribute__((packed, may_alias));

#define TW_PLAIN_TRANSPORT ((uint32_t)offsetof(struct tw_plain_frame, tcp))

#define TW_PLAIN_ADDRESSES ((uint32_t)offsetof(struct tw_plain_frame, ip.source))

/* Adds a constant number of 32-bit words to a sum that is far from overflowing. */
TW_INLINE uint64_t tw_sum_words(uint64_t sum, const uint8_t *data, uint8_t bytes)
{
	return tw_sum_short(sum + tw_sum_load(data, bytes % 8), data + bytes % 8, bytes & ~7);
}

/* A sender that the parser would refuse: loopback, a group, or beyond. */
static inline bool tw_is_odd_source(struct tw_addr source)
{
	uint8_t first = (uint8_t)source.v4;

	return first == 127 || first >= 224;
}

#endif
