/* SPDX-License-Identifier: MIT */
/*
 * Spin, then sleep. A blocking call is a loop: tw_wait_arm(), try, and if there was nothing,
 * tw_wait_spin(). When that says so, the call sleeps in the kernel: in the module if it is for one
 * socket, and otherwise between tw_wait_sleep_begin() and tw_wait_sleep_end(). No lock is held
 * across either kind of wait.
 */
#ifndef TW_PRELOAD_WAIT_H
#define TW_PRELOAD_WAIT_H

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "stack/api.h"

struct tw_wait {
	struct tw_stack *stack;
	uint64_t timeout;	 /* microseconds, or TW_NEVER */
	uint64_t deadline;	 /* stack time; 0 until the first spin */
	uint64_t spin_until;	 /* 0 when the next spin starts afresh */
	const uint32_t *signals; /* the thread's count of the handlers that end this call */
	uint32_t signals_before;
	uint32_t changes_before;
	struct tw_sighting seen; /* by the last spin */
};

/* tw_wait_spin() also returns -EINTR and -ETIME. */
enum {
	TW_WAIT_CHANGED, /* something happened in the stack: try again */
	TW_WAIT_PAUSED,	 /* the time slice is up */
	TW_WAIT_SLEEP,
};

/* The longest spin without a look at cancellation and at signals that only the call unblocks. */
#define TW_WAIT_SLICE_US 1000

/* Whether any thread of the process has ever been cancelled. */
extern bool tw_cancelling;

/* Every call here is a cancellation point, even if it does not wait. Few programs ever pay. */
static inline void tw_cancellation_point(void)
{
	if (tw_unlikely(tw_load(tw_cancelling)))
		pthread_testcancel();
}

/* `restarts`: a handler with SA_RESTART does not end the call. */
static inline void tw_wait_begin(struct tw_wait *wait, struct tw_stack *stack, uint64_t timeout,
				 bool restarts)
{
	wait->stack = stack;
	wait->timeout = timeout;
	wait->deadline = 0;
	wait->signals = restarts ? &tw_thread.interruptions : &tw_thread.signals;
	wait->signals_before = tw_load(*wait->signals);
}

/* For a call on one socket, with its SO_RCVTIMEO or SO_SNDTIMEO. */
static inline void tw_wait_begin_socket(struct tw_wait *wait, struct tw_handle handle,
					uint64_t timeout)
{
	tw_wait_begin(wait, tw_stack_of(handle.sock), timeout ?: TW_NEVER, !timeout);
}

/*
 * Once a call has moved something, any handler ends it. `signals` is the thread's count from before
 * the attempt that did so, since handlers that it postponed have run by now.
 */
static inline void tw_wait_stop_restarting(struct tw_wait *wait, uint32_t signals)
{
	if (wait->signals == &tw_thread.signals)
		return;
	wait->signals = &tw_thread.signals;
	wait->signals_before = signals;
}

static inline void tw_wait_arm(struct tw_wait *wait)
{
	tw_cancellation_point();
	wait->changes_before = tw_load_acquire(wait->stack->changes);
}

static inline bool tw_wait_sighted(const struct tw_wait *wait)
{
	return wait->seen.lane != TW_NO_LANE;
}

/* Spins for `slice` microseconds at most. It also ends when `*flag`, if given, is not zero. */
int tw_wait_spin(struct tw_wait *wait, uint64_t slice, const uint32_t *flag);

struct tw_sleep {
	sigset_t thread_mask; /* to pass to the sleeping call, unless the program gave one */
	struct timespec left;
	const struct timespec *timeout; /* to pass to it too */
};

/*
 * Blocks all signals, so that none slips in between the last look and the sleep. Returns -EINTR,
 * with nothing to undo, if one has already come.
 */
int tw_wait_sleep_begin(struct tw_wait *wait, struct tw_sleep *sleep);
void tw_wait_sleep_end(struct tw_wait *wait, const struct tw_sleep *sleep);

/*
 * What a call's own mask blocks must be blocked while it spins too. Returns whether it has changed
 * the thread's mask, which the caller then restores from `before`.
 */
static inline bool tw_wait_block(const sigset_t *mask, uint64_t timeout, sigset_t *before)
{
	return tw_unlikely(mask) && timeout && !sigisemptyset(mask) &&
	       !pthread_sigmask(SIG_BLOCK, mask, before);
}

int tw_wait_socket_sleep(struct tw_wait *wait, int fd, struct tw_handle handle, short events);

/*
 * Waits until it is worth trying `fd` again, and returns 0. Or returns -EINTR, -EAGAIN for a
 * time-out, -EBADF, or one of the results that preload/kernel.h leaves to the kernel.
 */
static inline int tw_wait_socket(struct tw_wait *wait, int fd, struct tw_handle handle,
				 short events)
{
	int result = tw_wait_spin(wait, TW_WAIT_SLICE_US, NULL);

	if (tw_likely(result == TW_WAIT_CHANGED) || result == TW_WAIT_PAUSED)
		return 0;
	if (result == TW_WAIT_SLEEP)
		result = tw_wait_socket_sleep(wait, fd, handle, events);
	return result == -ETIME ? -EAGAIN : result;
}

/* Time-outs as callers give them. A negative count of milliseconds, or NULL, is TW_NEVER. */
static inline uint64_t tw_timeout_ms(int ms)
{
	return ms < 0 ? TW_NEVER : (uint64_t)ms * 1000;
}

static inline bool tw_timespec_valid(const struct timespec *time)
{
	return !time || (time->tv_sec >= 0 && (unsigned long)time->tv_nsec < 1000000000);
}

static inline uint64_t tw_timeout_timespec(const struct timespec *time)
{
	if (!time || time->tv_sec > 1L << 40)
		return TW_NEVER;
	return (uint64_t)time->tv_sec * 1000000 + (time->tv_nsec + 999) / 1000;
}

static inline struct timespec tw_timespec_of(uint64_t us)
{
	return (struct timespec){ (time_t)(us / 1000000), (long)(us % 1000000) * 1000 };
}

#endif
