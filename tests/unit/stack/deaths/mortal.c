// SPDX-License-Identifier: MIT
/* Abandoning a call into the library at a chosen point. */
#include "play.h"

bool dying_at_accesses;

static struct {
	jmp_buf grave;
	uint64_t left; /* points until it dies; 0 while it is safe */
} mortal;

static void pass_point(void)
{
	if (mortal.left && !--mortal.left)
		longjmp(mortal.grave, 1);
}

void __sanitizer_cov_trace_pc(void);

/* The compiler puts a call to this in each basic block of the library. */
void __sanitizer_cov_trace_pc(void)
{
	pass_point();
}

/* And to these before each access, which tests/build.mk diverts. */
#define WATCH(name)                                                          \
	void __real___asan_##name(void *address);                            \
	void __wrap___asan_##name(void *address);                            \
	void __wrap___asan_##name(void *address)                             \
	{                                                                    \
		if (dying_at_accesses && tw_stack_of(address) == near.stack) \
			pass_point();                                        \
		__real___asan_##name(address);                               \
	}
#define WATCH_BOTH(bytes) WATCH(load##bytes) WATCH(store##bytes)
WATCH_BOTH(1)
WATCH_BOTH(2)
WATCH_BOTH(4)
WATCH_BOTH(8)

/* Returns whether it lived long enough to die. */
bool dies_in(void (*act)(void), uint64_t point)
{
	if (!setjmp(mortal.grave)) {
		mortal.left = point;
		act();
		mortal.left = 0;
		return false;
	}
	tw_thread.holding = 0;
	rig_hear_doorbell(&near);
	if (near.stack->arena.lock)
		near.stack->arena.lock = near.dead_token = DEAD_TOKEN;
	near.stack->arena.attention |= TW_ATTEND_LOCK;
	return true;
}
