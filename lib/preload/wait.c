// SPDX-License-Identifier: MIT
#include "preload/wait.h"

#include "base/syscall.h"
#include "preload/kernel.h"
#include "preload/libc.h"
#include "preload/process.h"
#include "preload/settings.h"

bool tw_cancelling;

TW_EXPORT int pthread_cancel(pthread_t thread)
{
	tw_store(tw_cancelling, true);
	return REAL(pthread_cancel)(thread);
}

static bool signalled(const struct tw_wait *wait)
{
	return tw_load(*wait->signals) != wait->signals_before;
}

/* The stack's traffic when this thread last spun in vain, plus one. */
static __thread uint64_t quiet_since;

static uint64_t traffic(const struct tw_stack *stack)
{
	const struct tw_stack_counters *count = &stack->counters;

	return 1 + tw_load(count->frames_from_ring) + tw_load(count->frames_from_backlog) +
	       tw_load(count->frames_sent) + tw_load(count->frames_sent_by_module);
}

/* A program that wakes only for its own timers would otherwise spin after each of them. */
static uint64_t spin_time(const struct tw_stack *stack)
{
	return tw_settings.spin_chosen || traffic(stack) != quiet_since ? tw_settings.spin_us : 0;
}

int tw_wait_spin(struct tw_wait *wait, uint64_t slice, const uint32_t *flag)
{
	static const uint32_t never;
	struct tw_stack *stack = wait->stack;
	uint64_t now = tw_stack_clock(stack), until;
	struct tw_watch watch;

	wait->seen = (struct tw_sighting){ now, TW_NO_LANE };
	if (!wait->deadline) {
		/* The clock's reading is rounded down, and a time-out must never come early. */
		wait->deadline = wait->timeout == TW_NEVER ? TW_NEVER : now + wait->timeout + 1;
		wait->spin_until = 0;
	}
	if (!wait->spin_until)
		wait->spin_until = now + spin_time(stack);
	if (signalled(wait))
		return -EINTR;
	if (now >= wait->deadline)
		return -ETIME;
	if (now >= wait->spin_until) {
		quiet_since = traffic(stack);
		return TW_WAIT_SLEEP;
	}

	until = tw_min(tw_min(wait->deadline, wait->spin_until), now + slice);
	flag = flag ?: &never;
	tw_watch_begin(&watch, stack);
	do {
		if (tw_watch(&watch, stack, wait->changes_before, flag, &wait->seen))
			return TW_WAIT_CHANGED;
		wait->seen.now = tw_stack_clock(stack);
	} while (wait->seen.now < until && !signalled(wait));

	return signalled(wait) ? -EINTR : TW_WAIT_PAUSED;
}

int tw_wait_sleep_begin(struct tw_wait *wait, struct tw_sleep *sleep)
{
	sigset_t all;
	uint64_t now;

	tw_stack_leave(wait->stack);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &sleep->thread_mask);
	if (signalled(wait)) {
		tw_wait_sleep_end(wait, sleep);
		return -EINTR;
	}
	now = tw_stack_clock(wait->stack);
	sleep->left = tw_timespec_of(wait->deadline > now ? wait->deadline - now : 0);
	sleep->timeout = wait->deadline == TW_NEVER ? NULL : &sleep->left;
	return 0;
}

void tw_wait_sleep_end(struct tw_wait *wait, const struct tw_sleep *sleep)
{
	pthread_sigmask(SIG_SETMASK, &sleep->thread_mask, NULL);
	wait->spin_until = 0;
}

/* The way in which libc makes a cancellation point of a system call. */
static long sleep_in_module(int fd, const struct tw_sleep_request *request)
{
	long result;
	int type;

	/* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	result = tw_syscall(SYS_ioctl, fd, TW_IOC_SLEEP, (long)request);
	pthread_setcanceltype(type, NULL);
	return result;
}

TW_APART int tw_wait_socket_sleep(struct tw_wait *wait, int fd, struct tw_handle handle,
				  short events)
{
	uint64_t now = tw_stack_clock(wait->stack);
	struct tw_sleep_request request = {
		.timeout = wait->deadline == TW_NEVER
				   ? TW_NEVER
				   : wait->deadline - tw_min(wait->deadline, now),
		.signals = (uintptr_t)wait->signals,
		.signals_before = wait->signals_before,
		.events = events,
		.fd = fd,
		.identity = { wait->stack->arena.id, handle.sock->index, handle.generation },
	};
	long result;

	tw_stack_leave(wait->stack);
	result = sleep_in_module(fd, &request);
	wait->spin_until = 0;
	if (result > 0)
		return tw_kernel_lent((int)result - 1);
	if (!result || result == -EINTR || result == -ETIME || result == -EAGAIN)
		return (int)result;
	return tw_kernel_unless_closed(fd, handle);
}
