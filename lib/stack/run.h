/* SPDX-License-Identifier: MIT */
/* Running a stack: whoever holds the lock does everybody's work. */
#ifndef TW_STACK_RUN_H
#define TW_STACK_RUN_H

#include <errno.h>

#include "stack/input.h"

#define TW_NO_LANE (-1)

/* A lane on which a frame has begun to arrive, or TW_NO_LANE. */
TW_INLINE int tw_stirring_lane(const struct tw_stack *stack)
{
	for (uint32_t lanes = tw_load(stack->polled); lanes; lanes &= lanes - 1) {
		unsigned int lane = __builtin_ctz(lanes);

		if (tw_ring_stirring(tw_ring(stack, lane), tw_load(stack->arena.cursor[lane])))
			return (int)lane;
	}
	return TW_NO_LANE;
}

static inline bool tw_rings_stirring(const struct tw_stack *stack)
{
	return tw_stirring_lane(stack) != TW_NO_LANE;
}

static inline bool tw_stack_overdue(const struct tw_stack *stack, uint64_t now)
{
	return now >= tw_load(stack->arena.deadline);
}

/* Work other than frames. Neither of these needs the lock. */
static inline bool tw_stack_has_chores(const struct tw_stack *stack, uint64_t now)
{
	return (tw_load(stack->arena.attention) | tw_load(stack->deferred)) ||
	       tw_stack_overdue(stack, now);
}

static inline bool tw_stack_has_work(const struct tw_stack *stack, uint64_t now)
{
	return tw_rings_stirring(stack) || tw_stack_has_chores(stack, now);
}

/* Does all deferred work and runs the timers that are due. */
void tw_stack_settle(struct tw_stack *stack);

/*
 * Handles the module's notices and a batch of frames. Settles, unless there is data to hand over
 * first and nothing that cannot wait for that.
 */
void tw_stack_run(struct tw_stack *stack, struct tw_poll *poll);

/* The same for a caller that waits for no socket in particular, and always settling. */
void tw_stack_run_all(struct tw_stack *stack);

#endif
