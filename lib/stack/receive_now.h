/* SPDX-License-Identifier: MIT */
/*
 * The quickest ways in, to be inlined in their callers. Each returns -EAGAIN, with nothing taken,
 * if tw_receive() is needed. The message is flat, and has no flag that changes what is read.
 */
#ifndef TW_STACK_RECEIVE_NOW_H
#define TW_STACK_RECEIVE_NOW_H

#include "stack/api.h"
#include "stack/input_plain.h"

/* From the frame that tw_input_look() has found straight into the message. */
TW_INLINE ssize_t tw_receive_direct(struct tw_handle handle, struct tw_message *message,
				    const struct tw_frame *frame, uint64_t now)
{
	struct tw_poll poll = { handle.sock, message, -EAGAIN, .direct_only = true };
	struct tw_stack *stack = tw_stack_of(handle.sock);

	tw_lock(stack);
	tw_stack_set_time(stack, now);
	if (tw_likely(tw_handle_valid(handle)) && tw_likely(!tw_sock_has_data(handle.sock)))
		tw_input_next(handle.sock, frame, &poll);
	tw_unlock(stack);
	return poll.received;
}

/* The first `queued` bytes at `from` lie in one piece. */
TW_INLINE ssize_t tw_take_datagram(struct tw_sock *sock, struct tw_message *message, uint64_t head,
				   const uint8_t *from, size_t queued)
{
	struct tw_datagram datagram;

	if (tw_unlikely(queued < sizeof(datagram) || tw_sock_notices(sock)))
		return -EAGAIN;
	memcpy(&datagram, from, sizeof(datagram));
	if (tw_unlikely(tw_datagram_record_bytes(&datagram) > queued ||
			datagram.bytes > message->data.room))
		return -EAGAIN;
	memmove(message->data.at, from + sizeof(datagram), datagram.bytes);
	message->addr = datagram.from;
	message->port = datagram.from_port;
	return tw_sock_consume(sock, head, tw_datagram_record_bytes(&datagram))
		       ? (ssize_t)datagram.bytes
		       : -EAGAIN;
}

TW_INLINE ssize_t tw_take_queued(struct tw_sock *sock, struct tw_message *message)
{
	struct tw_pool pool = tw_pool_of(tw_stack_of(sock));
	struct tw_stream *rx = &sock->shared.rx;
	uint64_t head = tw_stream_head(rx);
	size_t span = rx->tail - head, bytes = tw_min(span, message->data.room);
	const uint8_t *from = tw_stream_span(&pool, rx, head, &span);

	if (sock->shared.kind == TW_KIND_DATAGRAM)
		return tw_take_datagram(sock, message, head, from, span);
	if (tw_unlikely(sock->shared.kind != TW_KIND_STREAM || sock->flowing) ||
	    tw_unlikely(bytes - 1 >= span))
		return -EAGAIN;
	memmove(message->data.at, from, bytes);
	return tw_likely(tw_sock_consume(sock, head, bytes)) ? (ssize_t)bytes : -EAGAIN;
}

/* From the socket's queue, if all that is wanted lies in one chunk and no more is due. */
TW_INLINE ssize_t tw_receive_queued(struct tw_handle handle, struct tw_message *message)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	uint64_t now = tw_stack_clock(stack);
	ssize_t result = -EAGAIN;

	if (tw_unlikely(tw_stack_overdue(stack, now)) ||
	    tw_unlikely(tw_load(stack->arena.attention)))
		return -EAGAIN;
	tw_enter(stack, now);
	if (tw_likely(tw_handle_valid(handle)))
		result = tw_take_queued(handle.sock, message);
	tw_unlock(stack);
	return result;
}

/* It looks only where the socket's last frame came from. */
TW_INLINE ssize_t tw_receive_now(struct tw_handle handle, struct tw_message *message)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	uint8_t lane = tw_load(handle.sock->expected.lane);
	struct tw_frame frame;
	uint64_t now;

	if (tw_sock_has_data(handle.sock))
		return tw_receive_queued(handle, message);
	/* If it has had none, that lane may not even be mapped. */
	if (!(tw_load(stack->polled) >> lane & 1) || !tw_input_look(stack, lane, &frame))
		return -EAGAIN;
	now = tw_stack_clock(stack);
	tw_stack_attend_at(stack, now);
	return tw_receive_direct(handle, message, &frame, now);
}

#endif
