/* SPDX-License-Identifier: MIT */
/* The receive fast path from a frame to its socket; see stack/input_fast.h. */
#ifndef TW_STACK_INPUT_PLAIN_H
#define TW_STACK_INPUT_PLAIN_H

#include "stack/expected.h"
#include "stack/input_tcp.h"
#include "stack/input_udp.h"
#include "stack/run.h"

/* For a frame that the socket expects. */
TW_INLINE bool tw_input_expected(struct tw_sock *sock, const struct tw_frame *frame,
				 struct tw_poll *poll)
{
	uint32_t length = tw_plain_length(frame);

	if (tw_unlikely(!length))
		return false;
	return sock->protocol == TW_PROTO_TCP ? tw_input_predicted(sock, frame, length, poll)
					      : tw_input_datagram(sock, frame, length, poll);
}

/* Needs no lock. */
TW_INLINE bool tw_input_look(const struct tw_stack *stack, uint8_t lane, struct tw_frame *frame)
{
	frame->lane = lane;
	return tw_ring_look_plain(tw_ring(stack, lane), tw_load(stack->arena.cursor[lane]), frame);
}

/* That never finds a frame in an own ring, so that the main ring pays nothing for rules' marks. */
TW_INLINE bool tw_input_look_own(const struct tw_stack *stack, uint8_t lane, struct tw_frame *frame)
{
	frame->lane = lane;
	return tw_lane_is_own(lane) &&
	       tw_ring_look_whole(tw_ring(stack, lane), tw_load(stack->arena.cursor[lane]), frame,
				  TW_STATUS_RULE, false);
}

/*
 * Takes the frame that either found, unless another thread has, or the stack has anything else to
 * see to first.
 */
TW_INLINE bool tw_input_next(struct tw_sock *sock, const struct tw_frame *frame,
			     struct tw_poll *poll)
{
	struct tw_stack *stack = tw_stack_of(sock);

	if (tw_unlikely(tw_load(stack->arena.attention) | tw_load(stack->arena.dead)) ||
	    tw_unlikely(tw_stack_overdue(stack, stack->now)) ||
	    tw_unlikely(stack->arena.cursor[frame->lane] != frame->position) ||
	    !tw_sock_expects(sock, frame) || tw_unlikely(!tw_input_expected(sock, frame, poll)))
		return false;
	stack->counters.frames_from_ring++;
	tw_store_release(stack->arena.cursor[frame->lane],
			 stack->arena.cursor[frame->lane] + frame->count);
	return true;
}

#endif
