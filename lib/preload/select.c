// SPDX-License-Identifier: MIT
/* select() and pselect(), in terms of poll. */
#include <string.h>

#include "preload/epoll_set.h"
#include "preload/fd.h"
#include "preload/libc.h"
#include "preload/poll.h"
#include "preload/process.h"
#include "preload/wait.h"

#define SETS	  3
#define WORD_BITS 64

/* For each of the three sets: what to ask of poll, and what Linux counts as an answer. */
static const short asks[SETS] = { POLLIN | POLLRDNORM | POLLRDBAND,
				  POLLOUT | POLLWRNORM | POLLWRBAND, POLLPRI };
static const short also[SETS] = { POLLHUP | POLLERR, POLLERR, 0 };

/* Programs may pass sets that are larger than fd_set, so they are handled as plain words. */
struct selection {
	int limit;
	uint64_t *sets[SETS];
	nfds_t count;
};

/* The first descriptor from `fd` on that is in any set, or the limit. */
static int next_member(const struct selection *selection, int fd)
{
	for (; fd < selection->limit; fd = (fd | (WORD_BITS - 1)) + 1) {
		uint64_t word = 0;

		for (int set = 0; set < SETS; set++)
			word |= selection->sets[set] ? selection->sets[set][fd / WORD_BITS] : 0;
		word >>= fd % WORD_BITS;
		if (word)
			return tw_min(fd + __builtin_ctzll(word), selection->limit);
	}
	return selection->limit;
}

static struct tw_stack *stack_for(struct selection *selection)
{
	struct tw_stack *first = NULL;
	int known = tw_fd_known_limit();

	/*
	 * Some programs pass their limit on open files with an ordinary fd_set, since Linux reads
	 * no further than its table of descriptors. Only the kernel knows how large that is.
	 */
	if (selection->limit > FD_SETSIZE && selection->limit > known) {
		selection->limit = known;
		for (int fd = next_member(selection, 0); fd < known;
		     fd = next_member(selection, fd + 1))
			tw_epoll_nested(fd);
		return NULL;
	}
	for (int fd = next_member(selection, 0); fd < selection->limit;
	     fd = next_member(selection, fd + 1)) {
		first = tw_poll_stack_with(first, fd);
		selection->count++;
	}
	return first;
}

static void list_members(const struct selection *selection, struct pollfd *one)
{
	for (int fd = next_member(selection, 0); fd < selection->limit;
	     fd = next_member(selection, fd + 1), one++) {
		*one = (struct pollfd){ .fd = fd };
		for (int set = 0; set < SETS; set++)
			if (selection->sets[set] &&
			    selection->sets[set][fd / WORD_BITS] >> fd % WORD_BITS & 1)
				one->events = (short)(one->events | asks[set]);
	}
}

static bool answers(const struct pollfd *one, int set)
{
	return (one->events & asks[set]) && (one->revents & (asks[set] | also[set]));
}

/* Poll reports a hang-up whether asked or not. Such a descriptor is left out from then on. */
static int count_answers(struct pollfd *fds, nfds_t count)
{
	int total = 0;

	for (struct pollfd *one = fds; one < fds + count; one++) {
		int found = 0;

		if (one->revents & POLLNVAL)
			return -EBADF;
		for (int set = 0; set < SETS; set++)
			found += answers(one, set);
		if (one->revents && !found)
			one->fd = -1;
		total += found;
	}
	return total;
}

static void write_answers(const struct selection *selection, const struct pollfd *fds)
{
	for (int set = 0; set < SETS; set++) {
		uint64_t *words = selection->sets[set];

		if (!words)
			continue;
		memset(words, 0, (selection->limit + WORD_BITS - 1) / WORD_BITS * sizeof(*words));
		for (const struct pollfd *one = fds; one < fds + selection->count; one++)
			if (answers(one, set))
				words[one->fd / WORD_BITS] |= 1ULL << one->fd % WORD_BITS;
	}
}

/* Leaves the time that is left in `timeout`. */
static int await(struct tw_stack *stack, const struct selection *selection, uint64_t *timeout,
		 const sigset_t *mask)
{
	struct tw_poll_list list;
	int polled, result = tw_poll_list_make(&list, selection->count);

	if (result)
		return result;
	list_members(selection, list.fds);
	do {
		uint64_t before = tw_stack_clock(stack);

		polled = tw_poll(stack, list.fds, selection->count, *timeout, mask);
		if (*timeout != TW_NEVER)
			*timeout -= polled ? tw_min(*timeout, tw_stack_clock(stack) - before)
					   : *timeout;
		result = polled > 0 ? count_answers(list.fds, selection->count) : polled;
	} while (polled && !result);

	if (result >= 0)
		write_answers(selection, list.fds);
	tw_poll_list_free(&list);
	return result;
}

TW_EXPORT int select(int limit, fd_set *in, fd_set *out, fd_set *urgent, struct timeval *timeout)
{
	struct selection selection = { limit, { (void *)in, (void *)out, (void *)urgent }, 0 };
	struct tw_stack *stack = stack_for(&selection);
	uint64_t left = TW_NEVER;
	int result;

	if (!stack || (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0))) {
		tw_process_leave();
		return REAL(select)(limit, in, out, urgent, timeout);
	}
	if (timeout && timeout->tv_sec < 1L << 40)
		left = (uint64_t)timeout->tv_sec * 1000000 + timeout->tv_usec;
	result = await(stack, &selection, &left, NULL);
	if (timeout && left != TW_NEVER)
		*timeout = (struct timeval){ (time_t)(left / 1000000), (long)(left % 1000000) };
	return (int)tw_result(result);
}

TW_EXPORT int pselect(int limit, fd_set *in, fd_set *out, fd_set *urgent,
		      const struct timespec *timeout, const sigset_t *mask)
{
	struct selection selection = { limit, { (void *)in, (void *)out, (void *)urgent }, 0 };
	struct tw_stack *stack = stack_for(&selection);
	uint64_t left;

	if (!stack || !tw_timespec_valid(timeout)) {
		tw_process_leave();
		return REAL(pselect)(limit, in, out, urgent, timeout, mask);
	}
	left = tw_timeout_timespec(timeout);
	return (int)tw_result(await(stack, &selection, &left, mask));
}
