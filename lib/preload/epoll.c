// SPDX-License-Identifier: MIT
/* epoll's waits. preload/epoll_set.h explains shadowing. */
#include <limits.h>

#include "base/syscall.h"
#include "preload/epoll_set.h"
#include "preload/fd.h"
#include "preload/libc.h"
#include "preload/process.h"
#include "preload/undo.h"
#include "preload/wait.h"

#define MAX_EVENTS ((int)(INT_MAX / sizeof(struct epoll_event)))

static const struct timespec at_once;

struct request {
	struct tw_epoll *epoll;
	int fd;
	struct epoll_event *events;
	int room;
	const sigset_t *mask;
	struct tw_set_handle set; /* a copy, since another thread may close the descriptor */
};

static bool find_shadow(struct request *request)
{
	struct tw_stack *stack = tw_load_acquire(request->epoll->set.stack);

	request->set = request->epoll->set;
	request->set.stack = stack;
	return stack;
}

/* A real wait, less the watch's own event. Returns -ETIME if there was nothing at all. */
static TW_APART int ask_kernel(const struct request *request, int have,
			       const struct timespec *timeout, const sigset_t *mask)
{
	uint32_t *kernel_ready = &tw_set_shared(request->set)->kernel_ready;
	struct epoll_event *events = request->events + have;
	int found, kept = 0;

	__atomic_exchange_n(kernel_ready, 0, __ATOMIC_SEQ_CST);
	found = REAL(epoll_pwait2)(request->fd, events, request->room - have, timeout, mask);
	if (found <= 0)
		return found ? -errno : -ETIME;
	for (int i = 0; i < found; i++)
		if (events[i].data.u64 != tw_epoll_watch_data(request->epoll))
			events[kept++] = events[i];
	/* Level-triggered events stay ready without another notice, as do those that did not fit.
	 */
	if (kept || found == request->room - have)
		tw_store(*kernel_ready, 1);
	return kept;
}

static int gather_kernel(const struct request *request, int have)
{
	int found;

	if (tw_likely(!tw_load(tw_set_shared(request->set)->kernel_ready)) || have == request->room)
		return have;
	found = ask_kernel(request, have, &at_once, NULL);
	return have + tw_max(found, 0);
}

/* The two sides take turns at going first, so that neither can starve the other of room. */
static int gather(const struct request *request)
{
	static __thread bool kernel_first;
	int have = 0;

	kernel_first = !kernel_first;
	if (kernel_first)
		have = gather_kernel(request, 0);
	have += tw_set_collect(request->set, request->events + have, request->room - have);
	return kernel_first ? have : gather_kernel(request, have);
}

static void uncount(void *count)
{
	__atomic_fetch_sub((uint32_t *)count, 1, __ATOMIC_SEQ_CST);
}

static TW_APART int sleep_on(const struct request *request, struct tw_wait *wait)
{
	uint32_t *sleepers = &tw_set_shared(request->set)->sleepers;
	struct tw_undo undo;
	struct tw_sleep sleep;
	int result = tw_wait_sleep_begin(wait, &sleep);

	if (result)
		return result;
	__atomic_fetch_add(sleepers, 1, __ATOMIC_SEQ_CST);
	tw_undo_begin(&undo, uncount, sleepers);
	/* The kernel polls the watch only when told to, and it was not while nobody slept. */
	if (!tw_set_stirring(request->set))
		result = ask_kernel(request, 0, sleep.timeout, request->mask ?: &sleep.thread_mask);
	tw_undo_end(&undo);
	tw_wait_sleep_end(wait, &sleep);
	return result;
}

static TW_APART TW_WHOLE int spin_and_sleep(const struct request *request, uint64_t timeout)
{
	const uint32_t *kernel_ready = &tw_set_shared(request->set)->kernel_ready;
	struct tw_wait wait;

	tw_thread_stack = request->set.stack;
	tw_wait_begin(&wait, request->set.stack, timeout, false);
	for (;;) {
		int result;

		tw_wait_arm(&wait);
		result = gather(request);
		if (result || !timeout)
			return result;
		result = tw_wait_spin(&wait, TW_WAIT_SLICE_US, kernel_ready);
		if (tw_likely(tw_wait_sighted(&wait)))
			result = tw_set_collect_sighted(request->set, request->events,
							request->room, &wait.seen);
		else if (result == TW_WAIT_SLEEP)
			result = sleep_on(request, &wait);
		else if (result == TW_WAIT_PAUSED && request->mask)
			result = (int)tw_checked(REAL(ppoll)(NULL, 0, &at_once, request->mask));
		else if (result >= 0)
			continue;
		if (result)
			return result == -ETIME ? 0 : result;
	}
}

TW_INLINE int await_shadowed(const struct request *request, uint64_t timeout)
{
	sigset_t before;
	bool blocked = tw_wait_block(request->mask, timeout, &before);
	int result = spin_and_sleep(request, timeout);

	if (blocked)
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

static int await_plain(const struct request *request, uint64_t timeout)
{
	struct timespec time = tw_timespec_of(timeout);

	if (timeout)
		tw_process_leave();
	/* Sandboxes that predate epoll_pwait2() refuse it. */
	if (timeout == TW_NEVER || (timeout % 1000 == 0 && timeout / 1000 <= INT_MAX))
		return (int)tw_checked(REAL(epoll_pwait)(
			request->fd, request->events, request->room,
			timeout == TW_NEVER ? -1 : (int)(timeout / 1000), request->mask));
	return (int)tw_checked(REAL(epoll_pwait2)(request->fd, request->events, request->room,
						  &time, request->mask));
}

static int await_unshadowed(struct request *request, uint64_t timeout)
{
	uint32_t *waiters = &request->epoll->plain_waiters;
	struct tw_undo undo;
	int result;

	__atomic_fetch_add(waiters, 1, __ATOMIC_SEQ_CST);
	tw_undo_begin(&undo, uncount, waiters);
	result = find_shadow(request) ? TW_ASK_KERNEL : await_plain(request, timeout);
	tw_undo_end(&undo);
	return result == TW_ASK_KERNEL ? await_shadowed(request, timeout) : result;
}

static int await(int fd, struct epoll_event *events, int room, uint64_t timeout,
		 const sigset_t *mask)
{
	struct request request = { tw_epoll_in_use(fd), fd, events, room, mask, { 0 } };

	if (!request.epoll || !events || room <= 0 || room > MAX_EVENTS)
		return (int)tw_result(await_plain(&request, timeout));
	if (!find_shadow(&request))
		return (int)tw_result(await_unshadowed(&request, timeout));
	return (int)tw_result(await_shadowed(&request, timeout));
}

TW_EXPORT int epoll_wait(int fd, struct epoll_event *events, int room, int timeout)
{
	return await(fd, events, room, tw_timeout_ms(timeout), NULL);
}

TW_EXPORT int epoll_pwait(int fd, struct epoll_event *events, int room, int timeout,
			  const sigset_t *mask)
{
	return await(fd, events, room, tw_timeout_ms(timeout), mask);
}

TW_EXPORT int epoll_pwait2(int fd, struct epoll_event *events, int room,
			   const struct timespec *timeout, const sigset_t *mask)
{
	if (!tw_timespec_valid(timeout))
		return (int)tw_result(-EINVAL);
	return await(fd, events, room, tw_timeout_timespec(timeout), mask);
}
