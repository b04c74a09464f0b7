// SPDX-License-Identifier: MIT
/* Sending for the program. */
#include "stack/api.h"
#include "stack/conn.h"
#include "stack/datagram.h"
#include "stack/output.h"
#include "stack/stamp.h"

bool tw_send_datagram_now(struct tw_handle handle, const void *data, size_t bytes,
			  struct tw_addr to, __be16 port)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	bool sent;

	tw_lock(stack);
	/* The module may have changed the socket's name or options. */
	sent = tw_handle_valid(handle) && !(tw_load(stack->arena.attention) & TW_ATTEND_SOCKETS) &&
	       tw_datagram_send_now(handle.sock, data, bytes, to, port);
	if (tw_likely(sent) && tw_stack_has_work(stack, stack->now))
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
