/* SPDX-License-Identifier: MIT */
/*
 * The receive fast path: plain data, copied and summed in one pass from the frame's slots to where
 * it will be read. Each function returns false, having changed nothing but bytes that nobody has
 * been given, unless all is as expected; the general path then finds out what is wrong.
 */
#ifndef TW_STACK_INPUT_FAST_H
#define TW_STACK_INPUT_FAST_H

#include "stack/input.h"

struct tw_plain_frame {
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	union {
		struct tw_tcp_header tcp;
		struct tw_udp_header udp;
	};
} __attribute__((packed, may_alias));

#define TW_PLAIN_TRANSPORT ((uint32_t)offsetof(struct tw_plain_frame, tcp))

/* The sum of a few 32-bit words, for the compiler to unroll. */
TW_INLINE uint64_t tw_sum_words(const void *data, size_t bytes)
{
	uint64_t sum = 0;

#pragma GCC unroll 8
	for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, (const uint8_t *)data + at, sizeof(word));
		sum += word;
	}
	return sum;
}

/* The bytes after a sound IP header without options, or 0. */
TW_INLINE uint32_t tw_plain_length(const struct tw_frame *frame)
{
	const struct tw_plain_frame *plain = (const void *)frame->slots->data;
	uint32_t total = tw_be16(*(const volatile __be16 *)(frame->slots->data + 16));

	if (plain->ip.version_length != TW_IP_PLAIN || total < sizeof(plain->ip) ||
	    total + sizeof(plain->eth) + TW_FCS_BYTES > frame->bytes ||
	    !tw_sum_intact(tw_sum_words(&plain->ip, sizeof(plain->ip))))
		return 0;
	return total - sizeof(plain->ip);
}

/* Where the next `bytes` of the stream go, if they can go in one piece. */
TW_INLINE uint8_t *tw_stream_room(struct tw_sock *sock, size_t bytes)
{
	struct tw_pool pool = tw_pool_of(tw_stack_of(sock));
	struct tw_stream *rx = &sock->shared.rx;
	size_t span = bytes;
	uint8_t *to;

	if (tw_stream_reserve(&pool, rx, rx->tail + bytes))
		return NULL;
	to = tw_stream_span(&pool, rx, rx->tail, &span);
	return span == bytes ? to : NULL;
}

#endif
