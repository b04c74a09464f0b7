// SPDX-License-Identifier: MIT
/*
 * A stream is whole from its head to its tail at any moment, and the TCP core can go on from its
 * streams. That leaves the steps that reach beyond the socket: each is found either to have
 * happened or not. The frame that was being read is read again, as a duplicate.
 */
#include "stack/salvage.h"

#include "stack/ate.h"
#include "stack/listener.h"

/* A fast send touches its socket only after the doorbell. */
static struct tw_sock *find_damaged(struct tw_stack *stack)
{
	if (stack->changing)
		return tw_sock_at(stack, stack->changing);
	for (uint32_t index = 1; index <= stack->high_water; index++) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (sock->role == TW_ROLE_CONNECTION && tw_tcp_unkept(&sock->tcp))
			return sock;
	}
	return NULL;
}

struct tw_sock *tw_salvage_begin(struct tw_stack *stack)
{
	struct tw_sock *sock = find_damaged(stack);

	if (!sock || sock->role == TW_ROLE_FREE)
		return NULL;
	tw_sock_touch(sock);
	tw_stream_mend(&sock->shared.rx);
	if (sock->role == TW_ROLE_CONNECTION)
		tw_tcp_mend(&sock->tcp);
	if (sock->has_ate)
		tw_stream_mend(&tw_ate_of(sock)->staged);
	if (stack->intent.step == TW_STEP_ARRIVE)
		tw_stream_mend(&tw_sock_at(stack, sock->listener)->shared.rx);
	return sock;
}

/*
 * The only copy of these bytes is in the card's memory, which cannot be read. The peer may have
 * them, so they have to count as sent; ringing their record again makes sure that they are.
 */
static void repeat_fast_send(struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);

	tw_tx_ring(&stack->senders[sock->hop.port].tx, tw_port(stack, sock->hop.port));
}

static void finish_pull(struct tw_sock *sock, const struct tw_conn_io *io, uint64_t position)
{
	int32_t pulled = tw_stack_of(sock)->arena.call.result;
	size_t taken =
		sock->has_ate ? tw_ate_staged_since(sock, position) : sock->tcp.tx.tail - position;

	if (pulled > 0)
		tw_conn_take_pulled(sock, io, taken, pulled);
	sock->pulled_at = io->tcp.now;
}

static void finish_arrival(struct tw_sock *sock, uint64_t position)
{
	if (tw_sock_at(tw_stack_of(sock), sock->listener)->shared.rx.tail == position)
		return;
	sock->pulled_at = 0;
	sock->embryo = false;
}

/* False if the connection cannot go on. */
static bool finish_step(struct tw_sock *sock, const struct tw_conn_io *io)
{
	const struct tw_intent *intent = &tw_stack_of(sock)->intent;

	if (intent->step == TW_STEP_PULL)
		finish_pull(sock, io, intent->position);
	else if (intent->step == TW_STEP_ARRIVE)
		finish_arrival(sock, intent->position);
	return intent->step != TW_STEP_RING || tw_ate_finish_ring(sock, io);
}

/* The reset must not be written over the record that is in doubt, so the loan goes first. */
static void give_up(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_stack *stack = tw_stack_of(sock);

	stack->counters.lock_resets++;
	stack->senders[sock->shared.ate_port].tx = (struct tw_tx){ 0 };
	tw_ate_abort(sock, io, ECONNABORTED);
}

/* It never got through a handshake, and perhaps never began one. */
static void review_unopened(struct tw_sock *sock)
{
	if (!sock->adopted)
		tw_sock_free(sock); /* a listener's child, whose SYN is read again */
	else if (!sock->flow_over && !tw_tcp_error(&sock->tcp) && !tw_sock_notices(sock))
		sock->role = TW_ROLE_OFFERED; /* so it is started again */
}

/* These calls can be repeated, and the holder may have noted one that it had not yet made. */
static void remind_module(struct tw_sock *sock)
{
	tw_stack_of(sock)->arena.call.time_wait.enter = false;
	if (sock->shared.ate_id >= 0 && !sock->has_ate)
		tw_call_about(sock, TW_CALL_ATE_FREE);
	if (sock->flow_over && sock->adopted)
		tw_call_about(sock, TW_CALL_CLOSED);
}

static void salvage_connection(struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_conn_io io;

	tw_conn_io(sock, &io);
	if (tw_tcp_unkept(&sock->tcp))
		repeat_fast_send(sock);
	tw_tcp_resume(&sock->tcp, &io.tcp);
	if (sock->has_ate)
		tw_ate_resume(sock, &io);
	if (finish_step(sock, &io))
		stack->counters.lock_salvages++;
	else
		give_up(sock, &io);
	tw_step_end(stack);
	if (tw_tcp_state(&sock->tcp) == TW_TCP_CLOSED && !tw_tcp_was_established(&sock->tcp))
		review_unopened(sock);
	if (sock->role == TW_ROLE_CONNECTION)
		remind_module(sock);
}

void tw_salvage_end(struct tw_sock *sock)
{
	if (sock->role == TW_ROLE_CONNECTION)
		salvage_connection(sock);
	else if (sock->role == TW_ROLE_LISTENER)
		tw_listener_start(sock);
	if (sock->role == TW_ROLE_OFFERED)
		sock->adopted = false;
}
