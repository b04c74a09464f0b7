/* SPDX-License-Identifier: MIT */
/*
 * The stack's one lock. The word is 0, or the token of the address space that holds it, with
 * TW_LOCK_WAITERS if a thread may be asleep on it. Nobody takes it without having seen work to do,
 * and nobody waits for the network or runs a signal handler while holding it.
 */
#ifndef TW_STACK_LOCK_H
#define TW_STACK_LOCK_H

#include <errno.h>

#include "stack/map.h"
#include "stack/thread.h"

void tw_lock_contended(struct tw_stack *stack);
/* Makes the stack whole again after the lock's holder died. */
void tw_stack_recover(struct tw_stack *stack);

TW_INLINE void tw_lock(struct tw_stack *stack)
{
	const struct tw_local *local = tw_stack_at(stack, TW_MAP_LOCAL);
	uint32_t token = tw_load(local->token), free = 0;

	tw_signals_hold();
	if (tw_unlikely(!token ||
			!__atomic_compare_exchange_n(&stack->arena.lock, &free, token, false,
						     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
		tw_lock_contended(stack);
}

/* While the program attends, the module looks every tick, and that is soon enough for anything. */
static inline bool tw_stack_look_is_late(const struct tw_stack *stack)
{
	return tw_load(stack->arena.next_look) > tw_load(stack->arena.attended_until) + TW_TICK_US;
}

/* What an unlock seldom has to do. `word` is what the lock held. */
void tw_unlock_rest(struct tw_stack *stack, uint32_t word);

TW_INLINE void tw_unlock(struct tw_stack *stack)
{
	uint32_t word;

	tw_in_order();
	stack->changing = 0;
	word = tw_take(stack->arena.lock);
	if (tw_unlikely((word & TW_LOCK_WAITERS) || tw_stack_look_is_late(stack)))
		tw_unlock_rest(stack, word);
	tw_signals_release();
}

/* Keeps the keeper out of the way. Spinning threads share the word, so it is seldom written. */
static inline bool tw_stack_attend_at(struct tw_stack *stack, uint64_t now)
{
	if (tw_likely(tw_load(stack->arena.attended_until) > now + TW_ATTEND_US / 2))
		return false;
	tw_store(stack->arena.attended_until, now + TW_ATTEND_US);
	return true;
}

/* Under the lock: a reading of the clock may be older than the last holder's. */
static inline void tw_stack_set_time(struct tw_stack *stack, uint64_t now)
{
	stack->now = tw_max(stack->now, now);
}

/* Takes the lock for the program, at a time that the caller has just read. */
static inline void tw_enter(struct tw_stack *stack, uint64_t now)
{
	tw_stack_attend_at(stack, now);
	tw_lock(stack);
	tw_stack_set_time(stack, now);
}

/* To precede any change to a socket. */
TW_INLINE void tw_sock_touch(const struct tw_sock *sock)
{
	tw_in_order();
	tw_store(tw_stack_of(sock)->changing, sock->index);
	tw_in_order();
}

/* Until tw_step_end(), no other socket may be touched, and one call at most be made. */
static inline void tw_step_begin(struct tw_stack *stack, enum tw_step step, uint64_t position)
{
	stack->arena.call.result = -EINPROGRESS;
	stack->intent.position = position;
	tw_in_order();
	stack->intent.step = step;
	tw_in_order();
}

static inline void tw_step_end(struct tw_stack *stack)
{
	tw_in_order();
	stack->intent.step = TW_STEP_NONE;
	tw_in_order();
}

#endif
