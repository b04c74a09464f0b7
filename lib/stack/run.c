// SPDX-License-Identifier: MIT
#include "stack/run.h"

#include "base/syscall.h"
#include "stack/api.h"
#include "stack/conn.h"
#include "stack/datagram.h"
#include "stack/events.h"
#include "stack/listener.h"
#include "stack/set.h"
#include "stack/timer.h"

/* The module now answers for every socket. All that is left is to stop looking like work. */
static TW_COLD void fall_silent(struct tw_stack *stack)
{
	tw_store(stack->arena.attention, 0);
	tw_store(stack->arena.deadline, TW_NEVER);
	tw_store(stack->deferred, 0);
	tw_store(stack->polled, 0);
	tw_set_hand_back_all(stack);
	tw_store_release(stack->changes, stack->changes + 1);
}

static void update_deferred(struct tw_stack *stack)
{
	while (stack->deferred) {
		struct tw_sock *sock = tw_sock_at(stack, stack->deferred);

		tw_store(stack->deferred, sock->next_deferred);
		sock->deferred = 0;
		if (tw_likely(sock->role == TW_ROLE_CONNECTION))
			tw_conn_update(sock);
		else if (sock->role == TW_ROLE_DATAGRAM)
			tw_datagram_update(sock);
		else if (sock->role == TW_ROLE_LISTENER)
			tw_listener_update(sock);
	}
}

void tw_stack_settle(struct tw_stack *stack)
{
	struct tw_sock *first;

	if (tw_unlikely(tw_stack_dead(stack))) {
		fall_silent(stack);
		return;
	}
	while ((first = tw_timer_first(stack)) && first->timer_at <= stack->now) {
		tw_timer_cancel(first);
		tw_sock_defer(first);
	}
	update_deferred(stack);
	/* A large burst can outlast the attendance that its call began with. */
	if (!stack->keeping)
		tw_stack_attend(stack);
	first = tw_timer_first(stack);
	tw_store(stack->arena.deadline, first ? first->timer_at : TW_NEVER);
}

static void attend(struct tw_stack *stack, struct tw_poll *poll)
{
	uint32_t attention = tw_take(stack->arena.attention);

	if (attention & ~TW_ATTEND_BACKLOG) {
		/* Sockets must have their new names before frames are matched against them. */
		tw_events_attend(stack, attention);
		update_deferred(stack);
		poll->urgent = true;
		poll->reader = NULL; /* it may have been closed */
	}
	tw_input_backlog(stack, poll);
}

static void announce_deferred(struct tw_stack *stack)
{
	for (uint32_t index = stack->deferred; index;) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (sock->news)
			tw_sock_announce(sock);
		index = sock->next_deferred;
	}
}

TW_APART void tw_stack_run(struct tw_stack *stack, struct tw_poll *poll)
{
	if (tw_unlikely(tw_stack_dead(stack))) {
		fall_silent(stack);
		return;
	}
	if (tw_unlikely(tw_load(stack->arena.attention)))
		attend(stack, poll);
	/* Until the backlog has been read to its end, a cursor may be stale. */
	if (tw_likely(!(tw_load(stack->arena.attention) & TW_ATTEND_BACKLOG)))
		tw_input_rings(stack, poll);
	if (poll->delivered && !poll->urgent && !tw_stack_overdue(stack, stack->now))
		announce_deferred(stack);
	else
		tw_stack_settle(stack);
}

TW_APART void tw_stack_run_all(struct tw_stack *stack)
{
	tw_stack_run(stack, &(struct tw_poll){ .received = -EAGAIN, .urgent = true });
}

void tw_stack_poll(struct tw_stack *stack)
{
	uint64_t now = tw_stack_clock(stack);

	if (!tw_stack_has_work(stack, now)) {
		tw_stack_attend_at(stack, now);
		return;
	}
	tw_enter(stack, now);
	tw_stack_run(stack, &(struct tw_poll){ .received = -EAGAIN, .glancing = true });
	tw_unlock(stack);
}

TW_APART void tw_stack_catch_up(struct tw_stack *stack)
{
	uint64_t now = tw_stack_clock(stack);

	if (!tw_stack_has_work(stack, now))
		return;
	tw_enter(stack, now);
	tw_stack_run_all(stack);
	tw_unlock(stack);
}

void tw_stack_leave(struct tw_stack *stack)
{
	if (!tw_load(stack->arena.attended_until))
		return;
	tw_stack_catch_up(stack);
	tw_store(stack->arena.attended_until, 0);
}

/* If the program is back, the unlock has made sure that the module looks again. */
static bool needs_keeping(const struct tw_stack *stack)
{
	uint64_t now = tw_stack_clock(stack);

	return tw_load(stack->arena.attended_until) <= now &&
	       (tw_load(stack->arena.attention) || tw_stack_overdue(stack, now));
}

/* Other people's frames are no reason to run: the driver says when there is one of ours. */
void tw_stack_keep(struct tw_stack *stack)
{
	for (;;) {
		tw_lock(stack);
		tw_stack_set_time(stack, tw_stack_clock(stack));
		stack->keeping = true;
		tw_stack_run_all(stack);
		stack->keeping = false;
		tw_unlock(stack);
		if (!needs_keeping(stack))
			return;
		/* The program may only be waiting for this processor. */
		tw_syscall(SYS_sched_yield, 0, 0, 0);
		if (!needs_keeping(stack))
			return;
	}
}
