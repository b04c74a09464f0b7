/* SPDX-License-Identifier: MIT */
/* The receive fast path for TCP; see stack/input_fast.h. */
#ifndef TW_STACK_INPUT_TCP_H
#define TW_STACK_INPUT_TCP_H

#include "stack/input_fast.h"
#include "tcp/fast.h"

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

#endif
