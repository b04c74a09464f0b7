// SPDX-License-Identifier: MIT
#include "stack/lock.h"

#include <signal.h>

#include "base/syscall.h"

/* A holder that is running lets go within microseconds. One that is not is worth sleeping for. */
#define LOOKS_BEFORE_SLEEP 2000

__thread struct tw_thread tw_thread;

TW_COLD void tw_signals_deliver(void)
{
	uint64_t postponed;

	if (tw_thread.holding)
		return;
	postponed = tw_take(tw_thread.postponed);
	tw_syscall6(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&postponed, 0, sizeof(postponed), 0, 0);
}

static bool replace(struct tw_stack *stack, uint32_t word, uint32_t with)
{
	return __atomic_compare_exchange_n(&stack->arena.lock, &word, with, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_RELAXED);
}

static uint32_t own_token(struct tw_stack *stack)
{
	struct tw_local *local = tw_stack_at(stack, TW_MAP_LOCAL);

	if (!tw_load(local->token)) {
		long token = tw_call(stack, TW_CALL_TOKEN);

		/* If a sandbox forbids the call, the lock must still exclude. */
		tw_store(local->token, token > 0 ? token : ~TW_LOCK_WAITERS);
	}
	return tw_load(local->token);
}

static bool spin_for(struct tw_stack *stack, uint32_t token)
{
	for (int look = 0; look < LOOKS_BEFORE_SLEEP; look++)
		if (!tw_load(stack->arena.lock) && replace(stack, 0, token))
			return true;
	return false;
}

TW_COLD void tw_lock_contended(struct tw_stack *stack)
{
	uint32_t token = own_token(stack);
	unsigned int sleeps = 0;

	while (!spin_for(stack, token)) {
		uint32_t word = tw_load(stack->arena.lock);
		long dead;

		if (!word || !replace(stack, word, word | TW_LOCK_WAITERS))
			continue;
		sleeps++;
		dead = tw_call(stack, TW_CALL_LOCK_WAIT);
		if (dead > 0 && replace(stack, dead | TW_LOCK_WAITERS, token | TW_LOCK_WAITERS)) {
			tw_stack_recover(stack);
			break;
		}
	}
	stack->counters.lock_sleeps += sleeps;
}

TW_COLD void tw_unlock_rest(struct tw_stack *stack, uint32_t word)
{
	uint64_t needed = tw_load(stack->arena.attention) ? 0 : tw_load(stack->arena.deadline);

	if (word & TW_LOCK_WAITERS)
		tw_call(stack, TW_CALL_LOCK_WAKE);
	if (tw_stack_look_is_late(stack) && tw_load(stack->arena.next_look) > needed)
		tw_call(stack, TW_CALL_LOOK);
}
