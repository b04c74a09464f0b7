/* SPDX-License-Identifier: MIT */
/* The receive fast path for TCP; see stack/input_fast.h. */
#ifndef TW_STACK_INPUT_TCP_H
#define TW_STACK_INPUT_TCP_H

#include "stack/input_fast.h"
#include "tcp/fast.h"

_Static_assert(TW_PLAIN_TRANSPORT + sizeof(struct tw_tcp_stamped_header) <= TW_SLOT_DATA,
	       "one slot");

/* Stores a payload from stack->frame that does not fit the rest of its chunk. */
bool tw_input_across(struct tw_sock *sock, uint32_t bytes);

TW_INLINE bool tw_input_segment(struct tw_sock *sock, const struct tw_frame *frame, uint32_t length,
				struct tw_poll *poll, bool stamped)
{
	const struct tw_tcp_header *header =
		(const void *)(frame->slots->data + TW_PLAIN_TRANSPORT);
	uint32_t header_bytes = tw_tcp_header_length(stamped), bytes = length - header_bytes;
	bool direct = tw_poll_takes(poll, sock, bytes);
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_tcp_note note;
	uint64_t sum;
	uint8_t *to;

	if (tw_unlikely(poll->direct_only && !(direct && (header->flags & TW_TCP_PSH))) ||
	    tw_unlikely(!tw_tcp_predicted(&sock->tcp, header, bytes, stamped)))
		return false;
	tw_sock_touch(sock);
	to = direct ? (uint8_t *)poll->message->data.at : tw_sock_room(sock, bytes) ?: stack->frame;
	sum = tw_frame_copy_sum(tw_plain_sum(frame, TW_PROTO_TCP, length, header_bytes), frame,
				TW_PLAIN_TRANSPORT + header_bytes, to, bytes);
	note = tw_tcp_note_of(header, stamped);
	if (tw_unlikely(!tw_sum_intact(sum) || !tw_frame_intact(frame)) ||
	    (tw_unlikely(!direct && to == stack->frame) && !tw_input_across(sock, bytes)))
		return false;

	tw_tcp_took(&sock->tcp, note, bytes);
	if (direct) {
		tw_tcp_bypassed(&sock->tcp, bytes);
		tw_cursor_advance(&poll->message->data, bytes);
		poll->received = tw_max(poll->received, 0) + bytes;
		stack->counters.direct_deliveries++;
	} else {
		sock->flowing = !note.pushed;
		if (poll->glancing && sock->flowing && sock->glances < TW_GLANCES) {
			sock->glances++;
			poll->seen_enough = true;
		}
		tw_stream_commit(&sock->shared.rx, bytes);
		sock->news |= TW_NEWS_DATA;
		if (sock == poll->reader)
			poll->reader = NULL;
	}
	tw_sock_defer_for(sock, TW_DEFER_SEGMENTS);
	poll->delivered = true;
	return true;
}

/* Compiled once for each length of header, so that the sums are unrolled. */
TW_INLINE bool tw_input_predicted(struct tw_sock *sock, const struct tw_frame *frame,
				  uint32_t length, struct tw_poll *poll)
{
	if (tw_tcp_fast_stamped(&sock->tcp))
		return tw_input_segment(sock, frame, length, poll, true);
	return tw_input_segment(sock, frame, length, poll, false);
}

#endif
