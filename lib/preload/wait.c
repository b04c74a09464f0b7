// SPDX-License-Identifier: MIT
#include "preload/wait.h"

#include "preload/libc.h"
#include "preload/process.h"
#include "stack/syscall.h"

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

int tw_wait_spin(struct tw_wait *wait, uint64_t slice, const uint32_t *flag)
{
	static const uint32_t never;
	struct tw_stack *stack = wait->stack;
	uint64_t now = tw_stack_clock(stack), until;

	if (!wait->deadline) {
		/* The clock's reading is rounded down, and a time-out must never come early. */
		wait->deadline = wait->timeout == TW_NEVER ? TW_NEVER : now + wait->timeout + 1;
		wait->spin_until = 0;
	}
	if (!wait->spin_until)
		wait->spin_until = now + tw_spin_us;
	if (signalled(wait))
		return -EINTR;
	if (now >= wait->deadline)
		return -ETIME;
	if (now >= wait->spin_until)
		return TW_WAIT_SLEEP;

	until = tw_min(tw_min(wait->deadline, wait->spin_until), now + slice);
	flag = flag ?: &never;
	do {
		if (tw_stack_watch(stack, now, wait->changes_before, flag))
			return TW_WAIT_CHANGED;
		now = tw_stack_clock(stack);
	} while (now < until && !signalled(wait));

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

int tw_wait_socket_sleep(struct tw_wait *wait, int fd, struct tw_handle handle, short events)
{
	struct pollfd socket = { fd, (short)(events | TW_POLL_SLEEPER), 0 };
	long status = tw_syscall(SYS_fcntl, fd, F_GETFL, 0);
	struct tw_sleep sleep;
	int saved = errno, result;

	if (status < 0)
		return (int)status;
	/* A program without the preload may have changed it. */
	if (status & O_NONBLOCK) {
		tw_store(handle.sock->shared.nonblocking, true);
		return -EAGAIN;
	}
	result = tw_wait_sleep_begin(wait, &sleep);
	if (result)
		return result;
	result = REAL(ppoll)(&socket, 1, sleep.timeout, &sleep.thread_mask);
	tw_wait_sleep_end(wait, &sleep);
	errno = saved;
	if (result < 0 && signalled(wait))
		return -EINTR;
	return result ? 0 : -ETIME;
}
