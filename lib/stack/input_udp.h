/* SPDX-License-Identifier: MIT */
/* The receive fast path for UDP; see stack/input_fast.h. */
#ifndef TW_STACK_INPUT_UDP_H
#define TW_STACK_INPUT_UDP_H

#include "stack/input_fast.h"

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
