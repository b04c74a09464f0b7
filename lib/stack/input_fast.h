/* SPDX-License-Identifier: MIT */
/*
 * The receive fast path: plain data, copied and summed in one pass from the frame's slots to where
 * it will be read. Each function returns false, having changed nothing but bytes that nobody has
 * been given, unless all is as expected; the general path then finds out what is wrong.
 */
#ifndef TW_STACK_INPUT_FAST_H
#define TW_STACK_INPUT_FAST_H

#include "stack/input.h"
#include "tcp/fast.h"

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

TW_INLINE bool tw_input_predicted(struct tw_sock *sock, const struct tw_frame *frame,
				  struct tw_poll *poll)
{
	const struct tw_plain_frame *plain = (const void *)frame->slots->data;
	const struct tw_tcp_header header = plain->tcp;
	uint32_t length = tw_plain_length(frame),
		 header_bytes = tw_tcp_fast_header_length(&sock->tcp);
	uint32_t bytes = length - header_bytes;
	bool direct = sock == poll->reader && bytes <= poll->message->data.room;
	uint64_t sum;
	uint8_t *to;

	if (!tw_tcp_predicted(&sock->tcp, &header, bytes))
		return false;
	tw_sock_touch(sock);
	to = direct ? (uint8_t *)poll->message->data.at : tw_stream_room(sock, bytes);
	if (!to)
		return false;
	sum = tw_sum_pseudo(&sock->tuple, TW_PROTO_TCP, length) +
	      tw_sum_words(&plain->tcp, header_bytes);
	sum = tw_sum_add(sum,
			 tw_frame_copy_sum(frame, TW_PLAIN_TRANSPORT + header_bytes, to, bytes));
	if (!tw_sum_intact(sum) || !tw_frame_intact(frame))
		return false;

	tw_tcp_took(&sock->tcp, &header, bytes);
	if (direct) {
		tw_cursor_advance(&poll->message->data, bytes);
		poll->received = tw_max(poll->received, 0) + bytes;
		tw_stack_of(sock)->counters.direct_deliveries++;
	} else {
		tw_stream_commit(&sock->shared.rx, bytes);
		sock->news |= TW_NEWS_DATA;
		if (sock == poll->reader)
			poll->reader = NULL;
	}
	tw_sock_defer(sock);
	poll->delivered = true;
	return true;
}

/* A sender that the parser would refuse: loopback, a group, or beyond. */
static inline bool tw_source_is_odd(struct tw_addr source)
{
	uint8_t first = (uint8_t)source.v4;

	return first == 127 || first >= 224;
}

/* A datagram for the caller that is waiting for one. */
TW_INLINE bool tw_input_awaited(struct tw_sock *sock, const struct tw_frame *frame,
				const struct tw_tuple *tuple, struct tw_poll *poll)
{
	const struct tw_plain_frame *plain = (const void *)frame->slots->data;
	struct tw_message *message = poll->message;
	uint32_t length = tw_plain_length(frame), bytes = length - sizeof(plain->udp);
	uint64_t sum;

	if (length <= sizeof(plain->udp) || tw_be16(plain->udp.length) != length ||
	    bytes > message->data.room || tw_source_is_odd(tuple->remote))
		return false;
	sum = tw_sum_pseudo(tuple, TW_PROTO_UDP, length) +
	      tw_sum_words(&plain->udp, sizeof(plain->udp));
	sum = tw_sum_add(sum, tw_frame_copy_sum(frame, TW_PLAIN_TRANSPORT + sizeof(plain->udp),
						message->data.at, bytes));
	if ((!tw_sum_intact(sum) && plain->udp.checksum) || !tw_frame_intact(frame))
		return false;

	message->addr = tuple->remote;
	message->port = tuple->remote_port;
	message->truncated = false;
	poll->received = bytes;
	poll->reader = NULL;
	poll->delivered = true;
	tw_stack_of(sock)->counters.datagrams_in++;
	tw_stack_of(sock)->counters.direct_deliveries++;
	return true;
}

#endif
