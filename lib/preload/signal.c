// SPDX-License-Identifier: MIT
/*
 * Every handler that the program installs runs through dispatch(), for two reasons. A handler must
 * not run while its thread holds a lock, since it may use a socket or jump away. And a call that
 * spins has to learn that a handler ran, and whether Linux would have restarted after it.
 */
#include <ucontext.h>

#include "base/syscall.h"
#include "preload/libc.h"
#include "preload/process.h"

/* One word, so that a signal never finds half of a change: the handler, with these bits above it.
 */
#define TAKES_INFO   (1ULL << 63)
#define RESTARTS     (1ULL << 62)
#define RESETS	     (1ULL << 61)
#define HANDLER_BITS (RESETS - 1)

static uint64_t handlers[NSIG];
static uint64_t interrupting; /* by siginterrupt(); bit n - 1 is signal n */

/* Returning to the instruction would only fault again. */
static bool is_fault(int number, const siginfo_t *info)
{
	return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
				     number == SIGFPE || number == SIGTRAP || number == SIGSYS);
}

/* Blocks the signal in the interrupted code and queues it again; tw_signals_release() unblocks. */
static bool postpone(int number, siginfo_t *info, ucontext_t *interrupted)
{
	uint64_t bit = 1ULL << (number - 1);

	/* Under SA_NODEFER it would come straight back. */
	tw_syscall6(SYS_rt_sigprocmask, SIG_BLOCK, (long)&bit, 0, sizeof(bit), 0, 0);
	if (tw_syscall6(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, (long)info, 0, 0))
		return false;
	sigaddset(&interrupted->uc_sigmask, number);
	__atomic_fetch_or(&tw_thread.postponed, bit, __ATOMIC_RELAXED);
	return true;
}

static void dispatch(int number, siginfo_t *info, void *context)
{
	uint64_t handler = tw_load(handlers[number]);

	if (tw_thread.holding && !is_fault(number, info) && postpone(number, info, context))
		return;
	/* The kernel would have reset it on the delivery that was postponed. */
	if (handler & RESETS)
		REAL(sigaction)(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	tw_thread.signals++;
	if (!(handler & RESTARTS))
		tw_thread.interruptions++;
	/* On x86-64 a handler of one argument ignores the other two, as it does the kernel's. */
	((void (*)(int, siginfo_t *, void *))(handler & HANDLER_BITS))(number, info, context);
}

static uint64_t pack(const struct sigaction *action)
{
	return (uint64_t)action->sa_sigaction | (action->sa_flags & SA_SIGINFO ? TAKES_INFO : 0) |
	       (action->sa_flags & SA_RESTART ? RESTARTS : 0) |
	       (action->sa_flags & SA_RESETHAND ? RESETS : 0);
}

/* Turns what the kernel has into what the program installed. */
static void unwrap(struct sigaction *action, uint64_t handler)
{
	if (action->sa_sigaction != dispatch)
		return;
	action->sa_handler = (sighandler_t)(handler & HANDLER_BITS);
	if (!(handler & TAKES_INFO))
		action->sa_flags &= ~SA_SIGINFO;
	if (handler & RESETS)
		action->sa_flags |= (int)SA_RESETHAND;
}

TW_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction wrapped;
	uint64_t previous;
	int result;

	if (number <= 0 || number >= NSIG)
		return REAL(sigaction)(number, action, old);
	previous = tw_load(handlers[number]);
	if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
	    action->sa_sigaction != dispatch && !tw_process_borrowed()) {
		tw_store(handlers[number], pack(action));
		wrapped = *action;
		wrapped.sa_sigaction = dispatch;
		wrapped.sa_flags = (action->sa_flags | SA_SIGINFO) & ~(int)SA_RESETHAND;
		action = &wrapped;
	}
	result = REAL(sigaction)(number, action, old);
	if (!result && old)
		unwrap(old, previous);
	return result;
}

/* libc's older interfaces call its sigaction directly, so each needs restating. */
static sighandler_t install(int number, sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;

	if (handler == SIG_ERR) {
		errno = EINVAL;
		return SIG_ERR;
	}
	return sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

TW_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	bool interrupts = number > 0 && number < NSIG && (interrupting >> (number - 1) & 1);

	return install(number, handler, interrupts ? 0 : SA_RESTART);
}

TW_EXPORT sighandler_t bsd_signal(int number, sighandler_t handler) __THROW
	__attribute__((alias("signal")));
TW_EXPORT sighandler_t ssignal(int number, sighandler_t handler) __attribute__((alias("signal")));

TW_EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
	struct sigaction old;
	sigset_t one, blocked;

	sigemptyset(&one);
	if (sigaddset(&one, number) ||
	    sigaction(number,
		      handler == SIG_HOLD ? NULL : &(struct sigaction){ .sa_handler = handler },
		      &old) ||
	    sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &blocked))
		return SIG_ERR;
	return sigismember(&blocked, number) ? SIG_HOLD : old.sa_handler;
}

TW_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return install(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

/* What signal() becomes in a program compiled for strict ISO C. */
TW_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	return sysv_signal(number, handler);
}

TW_EXPORT int siginterrupt(int number, int interrupts)
{
	struct sigaction action;

	if (sigaction(number, NULL, &action))
		return -1;
	interrupting &= ~(1ULL << (number - 1));
	interrupting |= (uint64_t)(interrupts != 0) << (number - 1);
	action.sa_flags = (action.sa_flags & ~SA_RESTART) | (interrupts ? 0 : SA_RESTART);
	return sigaction(number, &action, NULL);
}
