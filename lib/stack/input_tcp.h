/* SPDX-License-Identifier: MIT */
/* The receive fast path for TCP; see stack/input_fast.h. */
#ifndef TW_STACK_INPUT_TCP_H
#define TW_STACK_INPUT_TCP_H

#include "stack/input_fast.h"
#include "tcp/fast.h"

/* `header` is a copy, since the card can overwrite the frame. */
TW_INLINE bool tw_input_segment(struct tw_sock *sock, const struct tw_frame *frame,
				struct tw_poll *poll, const struct tw_tcp_header *header,
				uint32_t header_bytes)
{
	const struct tw_plain_frame *plain = (const void *)frame->slots->data;
	uint32_t length = tw_plain_length(frame), bytes = length - header_bytes;
	bool direct = sock == poll->reader && bytes <= poll->message->data.room;
	uint64_t sum;
	uint8_t *to;

	if (!tw_tcp_predicted(&sock->tcp, header, bytes) ||
	    (plain->ip.tos & TW_IP_ECN_MASK) == TW_IP_CE)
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

	tw_tcp_took(&sock->tcp, header, bytes);
	if (direct) {
		tw_tcp_bypassed(&sock->tcp, bytes);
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

_Static_assert(TW_PLAIN_TRANSPORT + sizeof(struct tw_tcp_stamped_header) <= TW_SLOT_DATA,
	       "one slot");

/* Compiled once for each length of header, so that the sums are unrolled. */
TW_INLINE bool tw_input_predicted(struct tw_sock *sock, const struct tw_frame *frame,
				  struct tw_poll *poll)
{
	const void *at = frame->slots->data + TW_PLAIN_TRANSPORT;
	struct tw_tcp_stamped_header copy = *(const struct tw_tcp_stamped_header *)at;

	if (tw_unlikely(sock->shared.options.stamps & TW_STAMP_RX))
		return false;
	if (tw_tcp_fast_stamped(&sock->tcp))
		return tw_input_segment(sock, frame, poll, &copy.tcp, sizeof(copy));
	return tw_input_segment(sock, frame, poll, &copy.tcp, sizeof(copy.tcp));
}

#endif
