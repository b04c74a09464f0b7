// SPDX-License-Identifier: MIT
/*
 * The module's poll gives the right answer for an accelerated socket too. So when any descriptor
 * needs the kernel, one real call on the whole list answers for all, and neither side can starve.
 */
#include "preload/poll.h"

#include <sys/mman.h>

#include "preload/epoll_set.h"
#include "preload/fd.h"
#include "preload/libc.h"
#include "preload/process.h"
#include "preload/spread.h"
#include "preload/wait.h"

/* How often a spinning call asks the kernel about the descriptors that are not the stack's. */
#define KERNEL_INTERVAL_US 20

static void unmap_list(void *argument)
{
	struct tw_poll_list *list = argument;

	munmap(list->fds, list->mapped);
}

int tw_poll_list_make(struct tw_poll_list *list, nfds_t count)
{
	list->mapped = count > TW_COUNT(list->few) ? count * sizeof(struct pollfd) : 0;
	list->fds = list->few;
	if (!list->mapped)
		return 0;
	list->fds = mmap(NULL, list->mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			 -1, 0);
	if (list->fds == MAP_FAILED)
		return -ENOMEM;
	tw_undo_begin(&list->undo, unmap_list, list);
	return 0;
}

void tw_poll_list_free(struct tw_poll_list *list)
{
	if (list->mapped)
		tw_undo_end(&list->undo);
}

struct tw_stack *tw_poll_stack_with(struct tw_stack *first, int fd)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (handle.sock)
		handle = tw_spread_wait(fd, handle, first);
	else
		tw_epoll_nested(fd);
	return first || !handle.sock ? first : tw_stack_of(handle.sock);
}

static struct tw_handle handle_in(const struct tw_stack *stack, int fd)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (handle.sock && tw_stack_of(handle.sock) != stack)
		handle.sock = NULL;
	return handle;
}

struct survey {
	int ready;
	bool foreign; /* there are descriptors that only the kernel knows */
	bool unsure;  /* one of the stack's has something that only the kernel knows */
};

static struct survey survey(const struct tw_stack *stack, struct pollfd *fds, nfds_t count)
{
	struct survey found = { 0 };

	for (struct pollfd *one = fds; one < fds + count; one++) {
		struct tw_handle handle = handle_in(stack, one->fd);
		uint32_t readiness = handle.sock ? tw_readiness(handle) : 0;

		found.foreign |= !handle.sock && one->fd >= 0;
		found.unsure |= (readiness & TW_READY_UNSURE) != 0;
		one->revents = (short)(readiness & ((unsigned short)one->events | POLLHUP));
		found.ready += one->revents != 0;
	}
	return found;
}

static int take_answers(const struct pollfd *asked, struct pollfd *fds, nfds_t count)
{
	int ready = 0;

	for (nfds_t i = 0; i < count; i++) {
		fds[i].revents = asked[i].revents;
		if (tw_fd_kind(fds[i].fd) == TW_FD_SOCKET)
			fds[i].revents &= ~TW_POLL_SLEEPER;
		ready += fds[i].revents != 0;
	}
	return ready;
}

/* Returns the count of ready descriptors, which is 0 if the stack needs running, or an error. */
static int sleep_on(struct tw_wait *wait, struct pollfd *fds, nfds_t count, const sigset_t *mask)
{
	struct tw_poll_list list;
	struct tw_sleep sleep;
	int result = tw_poll_list_make(&list, count);

	if (result)
		return result;
	for (nfds_t i = 0; i < count; i++) {
		list.fds[i] = fds[i];
		if (handle_in(wait->stack, fds[i].fd).sock)
			list.fds[i].events |= TW_POLL_SLEEPER;
	}
	result = tw_wait_sleep_begin(wait, &sleep);
	if (!result) {
		result = (int)tw_checked(
			REAL(ppoll)(list.fds, count, sleep.timeout, mask ?: &sleep.thread_mask));
		tw_wait_sleep_end(wait, &sleep);
		if (result >= 0)
			result = result ? take_answers(list.fds, fds, count) : -ETIME;
	}
	tw_poll_list_free(&list);
	return result;
}

static int await(struct tw_stack *stack, struct pollfd *fds, nfds_t count, uint64_t timeout,
		 const sigset_t *mask)
{
	static const struct timespec at_once;
	struct tw_wait wait;
	uint64_t ask_at = 0;

	tw_thread_stack = stack;
	tw_wait_begin(&wait, stack, timeout, false);
	for (;;) {
		struct survey found;
		int result;

		tw_wait_arm(&wait);
		tw_stack_poll(stack);
		found = survey(stack, fds, count);
		result = found.ready;
		if (found.unsure || (found.foreign && result) ||
		    ((found.foreign || mask) && !result && tw_stack_clock(stack) >= ask_at)) {
			result = (int)tw_checked(REAL(ppoll)(fds, count, &at_once, mask));
			ask_at = tw_stack_clock(stack) + KERNEL_INTERVAL_US;
		}
		if (result || !timeout)
			return result;

		result = tw_wait_spin(&wait, found.foreign ? KERNEL_INTERVAL_US : TW_WAIT_SLICE_US,
				      NULL);
		if (result == TW_WAIT_SLEEP)
			result = sleep_on(&wait, fds, count, mask);
		else if (result >= 0)
			continue;
		if (result)
			return result == -ETIME ? 0 : result;
	}
}

int tw_poll(struct tw_stack *stack, struct pollfd *fds, nfds_t count, uint64_t timeout,
	    const sigset_t *mask)
{
	sigset_t before;
	bool blocked = tw_wait_block(mask, timeout, &before);
	int result = await(stack, fds, count, timeout, mask);

	if (blocked)
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

/* glibc 2.36 declares that poll() only writes its list, so gcc takes reading it for a mistake. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

/* The stack to run while waiting: the first that the list names. */
static struct tw_stack *stack_for(const struct pollfd *fds, nfds_t count)
{
	struct tw_stack *first = NULL;

	for (nfds_t i = 0; fds && count <= TW_MAX_FDS && i < count; i++)
		first = tw_poll_stack_with(first, fds[i].fd);
	return first;
}

TW_EXPORT int poll(struct pollfd *fds, nfds_t count, int timeout)
{
	struct tw_stack *stack = stack_for(fds, count);

	if (stack)
		return (int)tw_result(tw_poll(stack, fds, count, tw_timeout_ms(timeout), NULL));
	if (timeout)
		tw_process_leave();
	return REAL(poll)(fds, count, timeout);
}

TW_EXPORT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		    const sigset_t *mask)
{
	struct tw_stack *stack = stack_for(fds, count);

	if (stack && tw_timespec_valid(timeout))
		return (int)tw_result(
			tw_poll(stack, fds, count, tw_timeout_timespec(timeout), mask));
	tw_process_leave();
	return REAL(ppoll)(fds, count, timeout, mask);
}
