// SPDX-License-Identifier: MIT
/* Receiving and sending for the program. */
#include "stack/api.h"
#include "stack/conn.h"
#include "stack/datagram.h"
#include "stack/output.h"
#include "stack/stamp.h"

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
		if (tw_stream_consume(rx, head, bytes)) {
			message->data = data;
			sock->consumed = true;
			tw_sock_defer(sock);
			return (ssize_t)bytes;
		}
	}
}

TW_INLINE ssize_t receive(struct tw_stack *stack, struct tw_handle handle,
			  struct tw_message *message)
{
	struct tw_sock *sock = handle.sock;
	struct tw_poll poll = { .message = message, .received = -EAGAIN };

	if (!tw_sock_has_data(sock)) {
		poll.reader = message->flags & MSG_PEEK ? NULL : sock;
		tw_stack_run(stack, &poll);
		if (tw_likely(poll.received >= 0))
			return poll.received;
	} else if (tw_stack_overdue(stack, stack->now) || tw_load(stack->arena.attention)) {
		tw_stack_run_all(stack);
	}
	if (!tw_handle_valid(handle))
		return -EBADF;
	return message->from_datagram ? tw_datagram_read(sock, message)
				      : read_stream(sock, message);
}

ssize_t tw_receive(struct tw_handle handle, struct tw_message *message)
{
	struct tw_sock *sock = handle.sock;
	struct tw_stack *stack = tw_stack_of(sock);
	uint64_t now = tw_stack_clock(stack);
	ssize_t result = -EAGAIN;

	message->from_datagram = tw_is_datagram(handle);
	/* A datagram socket's error comes before its data, and its two queues take turns. */
	if (tw_unlikely(sock->shared.kind != TW_KIND_STREAM &&
			(!message->from_datagram ||
			 (tw_sock_notices(sock) & (TW_NOTICE_ERROR | TW_NOTICE_UNDERNEATH))))) {
		tw_stack_catch_up(stack);
		return TW_ASK_KERNEL;
	}
	if (tw_stack_has_work(stack, now) || tw_sock_has_data(sock)) {
		tw_enter(stack, now);
		if (tw_likely(tw_handle_valid(handle)))
			result = receive(stack, handle, message);
		tw_unlock(stack);
	} else {
		tw_stack_attend_at(stack, now);
	}
	return tw_likely(result != -EAGAIN) ? result : why_nothing(handle);
}

/* A program that only sends must still hear its acknowledgements. */
bool tw_send_now(struct tw_handle handle, const void *data, size_t bytes)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	bool sent;

	if (bytes > tw_load(handle.sock->tcp.mss))
		return false;
	tw_lock(stack);
	sent = tw_handle_valid(handle) && tw_conn_send_now(handle.sock, data, bytes);
	if (tw_likely(sent))
		tw_stack_run_all(stack);
	tw_unlock(stack);
	return sent;
}

static ssize_t send_stream(struct tw_stack *stack, struct tw_handle handle,
			   struct tw_message *message)
{
	const uint32_t for_kernel = TW_NOTICE_TX_SHUT | TW_NOTICE_DEAD;
	struct tw_sock *sock = handle.sock;
	ssize_t result;

	if (sock->role != TW_ROLE_CONNECTION || (sock->shared.state & TW_STATE_CLOSED) ||
	    (tw_sock_notices(sock) & for_kernel))
		return TW_ASK_KERNEL;
	result = tw_conn_write(sock, &message->data, message->flags & MSG_MORE);
	/* A blocking call comes back with the rest. */
	if (tw_unlikely(sock->stamping & TW_STAMP_TX) && result > 0 &&
	    !(message->data.left && tw_message_may_wait(handle, message)))
		tw_stamp_write(sock);
	tw_stack_settle(stack);
	return result;
}

ssize_t tw_send(struct tw_handle handle, struct tw_message *message)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	size_t bytes = message->data.left;
	ssize_t result;

	tw_enter(stack, tw_stack_clock(stack));
	/* The module may have changed the socket's name or options. */
	if (tw_unlikely(tw_load(stack->arena.attention) & TW_ATTEND_SOCKETS))
		tw_stack_run_all(stack);
	if (!tw_handle_valid(handle))
		result = -EBADF;
	else if (tw_is_datagram(handle))
		result = tw_datagram_send(handle.sock, message) ? (ssize_t)bytes : TW_ASK_KERNEL;
	else
		result = send_stream(stack, handle, message);
	if (tw_stack_has_work(stack, stack->now))
		tw_stack_run_all(stack);
	tw_unlock(stack);
	return result;
}

void tw_send_cut_short(struct tw_handle handle)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);

	tw_enter(stack, tw_stack_clock(stack));
	if (tw_handle_valid(handle) && (handle.sock->stamping & TW_STAMP_TX) &&
	    !tw_stack_dead(stack)) {
		tw_sock_touch(handle.sock);
		tw_stamp_write_late(handle.sock);
		tw_sock_defer(handle.sock);
		tw_stack_settle(stack);
	}
	tw_unlock(stack);
}

/* The first real send then finds its next hop and transmit memory with no system call. */
void tw_send_rehearse(struct tw_handle handle, size_t bytes)
{
	struct tw_sock *sock = handle.sock;
	struct tw_stack *stack = tw_stack_of(sock);

	tw_enter(stack, tw_stack_clock(stack));
	tw_stack_run_all(stack);
	if (tw_handle_valid(handle) && !tw_stack_dead(stack)) {
		struct tw_conn_io io;

		if (sock->role == TW_ROLE_CONNECTION)
			tw_conn_begin(sock, &io);
		else if (sock->role == TW_ROLE_DATAGRAM && sock->tuple.remote_port)
			tw_datagram_aim(sock, sock->tuple.remote, sock->tuple.remote_port);
		if (sock->hop.state == TW_HOP_READY)
			tw_output_rehearse(sock, tw_min(bytes, (size_t)sock->hop.mtu));
		if (sock->role == TW_ROLE_CONNECTION)
			tw_sock_defer(sock);
		tw_stack_settle(stack);
	}
	tw_unlock(stack);
}
