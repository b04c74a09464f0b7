// SPDX-License-Identifier: MIT
/* Receiving for the program. */
#include "stack/api.h"
#include "stack/datagram.h"
#include "stack/receive_now.h"
#include "stack/stamp.h"

#define BULK_ATTEND_US 4000

/* With nothing queued: either there may be more, or the kernel has the answer. */
static ssize_t why_nothing(struct tw_handle handle)
{
	const uint32_t for_kernel =
		TW_NOTICE_UNDERNEATH | TW_NOTICE_ERROR | TW_NOTICE_RX_SHUT | TW_NOTICE_DEAD;
	const struct tw_sock *sock = handle.sock;
	bool ask = (tw_load(sock->shared.state) & TW_STATE_RX_ENDED) ||
		   (tw_sock_notices(sock) & for_kernel);

	if (!tw_handle_valid(handle))
		return -EBADF;
	return ask ? TW_ASK_KERNEL : -EAGAIN;
}

static ssize_t read_stream(struct tw_sock *sock, struct tw_message *message)
{
	struct tw_pool pool = tw_pool_of(tw_stack_of(sock));
	struct tw_stream *rx = &sock->shared.rx;

	for (;;) {
		uint64_t head = tw_stream_head(rx);
		struct tw_cursor data = message->data;
		size_t bytes = tw_min((size_t)(rx->tail - head), data.left);

		if (!bytes)
			return -EAGAIN;
		tw_cursor_fill(&data, &pool, rx, head, bytes);
		if (tw_unlikely(sock->shared.stamp_runs))
			message->stamp = tw_stamp_at(tw_stamp_runs(sock), sock->shared.stamp_runs,
						     head + bytes - 1);
		if (message->flags & MSG_PEEK)
			return (ssize_t)bytes;
		if (tw_sock_consume(sock, head, bytes)) {
			message->data = data;
			return (ssize_t)bytes;
		}
	}
}

/* What was queued may be only the start of what has come. `received` bytes are in the message. */
static ssize_t read_on(struct tw_sock *sock, struct tw_message *message, ssize_t received)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_poll poll = { .message = message, .received = -EAGAIN, .delivered = true };

	if (message->data.room && !(message->flags & MSG_PEEK) && !tw_sock_has_data(sock)) {
		poll.reader = sock;
		poll.received = received;
		sock->flowing = false;
	} else if (tw_stack_overdue(stack, stack->now) || tw_load(stack->arena.attention)) {
		poll.glancing = true;
	} else {
		return received;
	}
	tw_stack_run(stack, &poll);
	return tw_max(poll.received, received);
}

TW_INLINE ssize_t receive(struct tw_stack *stack, struct tw_handle handle,
			  struct tw_message *message)
{
	struct tw_sock *sock = handle.sock;
	struct tw_poll poll = { .message = message, .received = -EAGAIN };
	uint32_t attention = tw_load(stack->arena.attention);

	if (!tw_sock_has_data(sock)) {
		poll.reader = message->flags & MSG_PEEK ? NULL : sock;
		tw_stack_run(stack, &poll);
		if (tw_likely(poll.received >= 0))
			return poll.received;
	} else if (message->from_datagram ? attention || tw_stack_overdue(stack, stack->now)
					  : attention & ~TW_ATTEND_BACKLOG) {
		tw_stack_run_all(stack);
	}
	if (!tw_handle_valid(handle))
		return -EBADF;
	if (message->from_datagram)
		return tw_datagram_read(sock, message);
	poll.received = read_stream(sock, message);
	return poll.received > 0 ? read_on(sock, message, poll.received) : poll.received;
}

/*
 * A reader in bulk is slow to come back, but almost always does, and the keeper would only get in
 * its way. So it is counted on for longer, and leaves no ACK to wait that long.
 */
static void expect_more(struct tw_stack *stack)
{
	tw_stack_settle(stack);
	tw_store(stack->arena.attended_until, tw_stack_clock(stack) + BULK_ATTEND_US);
}

static TW_APART ssize_t receive_at(struct tw_handle handle, struct tw_message *message,
				   uint64_t now)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	ssize_t result = -EAGAIN;

	tw_enter(stack, now);
	if (tw_likely(tw_handle_valid(handle)))
		result = receive(stack, handle, message);
	if (result >= TW_GULP)
		expect_more(stack);
	if (result >= TW_GULP || (result > 0 && message->data.room && !(message->flags & MSG_PEEK)))
		handle.sock->glances = 0;
	tw_unlock(stack);
	return tw_likely(result != -EAGAIN) ? result : why_nothing(handle);
}

static TW_APART TW_WHOLE ssize_t receive_sighted_rest(struct tw_handle handle,
						      struct tw_message *message,
						      const struct tw_sighting *seen)
{
	ssize_t result = -EAGAIN;
	struct tw_frame frame;

	if (!(message->flags & MSG_PEEK) &&
	    tw_input_look_own(tw_stack_of(handle.sock), seen->lane, &frame))
		result = tw_receive_direct(handle, message, &frame, seen->now);
	return result != -EAGAIN ? result : receive_at(handle, message, seen->now);
}

ssize_t tw_receive_sighted(struct tw_handle handle, struct tw_message *message,
			   const struct tw_sighting *seen)
{
	ssize_t result = -EAGAIN;
	struct tw_frame frame;

	if (tw_likely(!(message->flags & MSG_PEEK)) &&
	    tw_likely(tw_input_look(tw_stack_of(handle.sock), seen->lane, &frame)))
		result = tw_receive_direct(handle, message, &frame, seen->now);
	return tw_likely(result != -EAGAIN) ? result : receive_sighted_rest(handle, message, seen);
}

/* A datagram socket's error comes before its data, and its two queues take turns. */
TW_INLINE bool is_for_kernel(const struct tw_sock *sock)
{
	return sock->shared.kind != TW_KIND_STREAM &&
	       (sock->shared.kind != TW_KIND_DATAGRAM ||
		(tw_sock_notices(sock) & (TW_NOTICE_ERROR | TW_NOTICE_UNDERNEATH)));
}

TW_APART TW_WHOLE ssize_t tw_receive(struct tw_handle handle, struct tw_message *message)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	struct tw_sighting seen = { tw_stack_clock(stack), TW_NO_LANE };

	message->from_datagram = tw_is_datagram(handle);
	if (tw_unlikely(is_for_kernel(handle.sock))) {
		tw_stack_catch_up(stack);
		return TW_ASK_KERNEL;
	}
	tw_stack_attend_at(stack, seen.now);
	if (!tw_sock_has_data(handle.sock)) {
		seen.lane = tw_stirring_lane(stack);
		if (seen.lane != TW_NO_LANE)
			return tw_receive_sighted(handle, message, &seen);
		if (!tw_stack_has_chores(stack, seen.now))
			return why_nothing(handle);
	}
	return receive_at(handle, message, seen.now);
}
