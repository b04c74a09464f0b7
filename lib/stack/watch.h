/* SPDX-License-Identifier: MIT */
/* Spinning on a stack: by looking, and without its lock. */
#ifndef TW_STACK_WATCH_H
#define TW_STACK_WATCH_H

#include "stack/run.h"

/* Where and when a frame began to arrive. With it, a call goes straight to that frame. */
struct tw_sighting {
	uint64_t now;
	int lane; /* TW_NO_LANE if it was something else that happened */
};

/*
 * The slots that come next. If another thread reads on meanwhile, they look like new frames, which
 * ends the watch.
 */
struct tw_watch {
	struct tw_lookout lookouts[TW_RING_LANES];
	const struct tw_lookout *end;
	uint32_t polled;
};

static inline void tw_watch_begin(struct tw_watch *watch, const struct tw_stack *stack)
{
	struct tw_lookout *lookout = watch->lookouts;

	watch->polled = tw_load(stack->polled);
	for (uint32_t lanes = watch->polled; lanes; lanes &= lanes - 1) {
		unsigned int lane = __builtin_ctz(lanes);

		*lookout++ = tw_ring_lookout(tw_ring(stack, lane),
					     tw_load(stack->arena.cursor[lane]), lane);
	}
	watch->end = lookout;
}

/*
 * A short stretch of spinning, from `seen->now`. True if the stack has work, has announced anything
 * since `changes` was read from it, or if `*flag` is set.
 */
TW_INLINE bool tw_watch(const struct tw_watch *watch, struct tw_stack *stack, uint32_t changes,
			const uint32_t *flag, struct tw_sighting *seen)
{
	/* Has the module start ticking now, rather than between a frame and its answer. */
	if (tw_stack_attend_at(stack, seen->now) && tw_stack_look_is_late(stack))
		tw_call(stack, TW_CALL_LOOK);
	if (tw_stack_overdue(stack, seen->now) || tw_load(stack->deferred) ||
	    tw_load(stack->polled) != watch->polled)
		return true;
	for (int turn = 0; turn < 32; turn++) {
		for (const struct tw_lookout *at = watch->lookouts; at != watch->end; at++) {
			if (tw_unlikely(tw_lookout_stirring(at))) {
				seen->lane = at->lane;
				return true;
			}
		}
		if (tw_load(stack->arena.attention) | tw_load(*flag) |
		    (tw_load(stack->changes) ^ changes))
			return true;
	}
	return false;
}

#endif
