// SPDX-License-Identifier: MIT
#include "preload/epoll_set.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/syscall.h"
#include "preload/fd.h"
#include "preload/process.h"

/*
 * Marks a set that a process other than its maker uses. It is kept as the file's F_SETSIG, which
 * all holders share and which means nothing for an epoll set.
 */
#define SHARED_MARK SIGIO

/* Further sets are left to the kernel. */
static struct tw_epoll epolls[TW_MAX_SETS];

static struct tw_epoll *own_set(int fd)
{
	return tw_fd_kind(fd) == TW_FD_EPOLL ? &epolls[tw_load(tw_fds[fd].index)] : NULL;
}

void tw_epoll_hold(uint16_t index)
{
	epolls[index].descriptors++;
}

/* Once no process maps the watch, the stack wakes the set's members and frees it. */
void tw_epoll_drop(uint16_t index)
{
	struct tw_epoll *epoll = &epolls[index];

	if (--epoll->descriptors || !epoll->watch)
		return;
	tw_syscall(SYS_munmap, (long)epoll->watch, TW_PAGE_BYTES, 0);
	epoll->watch = NULL;
}

void tw_epoll_created(int fd)
{
	uint16_t index = 0;

	if (fd < 0)
		return;
	tw_process_lock();
	while (index < TW_COUNT(epolls) && epolls[index].descriptors)
		index++;
	if (index < TW_COUNT(epolls))
		epolls[index] = (struct tw_epoll){ .descriptors = 1, .maker = tw_process_id() };
	tw_process_unlock();
	if (index == TW_COUNT(epolls)) {
		tw_fd_set_kind(fd, TW_FD_PLAIN);
		return;
	}
	tw_fd_set(fd, (struct tw_fd){ .kind = TW_FD_EPOLL, .index = index });
	tw_process_lock();
	tw_epoll_drop(index);
	tw_process_unlock();
}

static void make_watch(struct tw_epoll *epoll, int fd, struct tw_stack *stack)
{
	struct epoll_event event = { EPOLLIN, { .u64 = tw_epoll_watch_data(epoll) } };
	struct tw_set_handle set;
	int watch = tw_set_open(stack, fd, &set);
	long mapping = -1;

	if (watch < 0)
		return;
	if (!tw_syscall6(SYS_epoll_ctl, fd, EPOLL_CTL_ADD, watch, (long)&event, 0, 0))
		mapping = tw_syscall6(SYS_mmap, 0, TW_PAGE_BYTES, PROT_NONE, MAP_SHARED, watch, 0);
	tw_syscall(SYS_close, watch, 0, 0);
	if (mapping < 0)
		return;
	/* Looked at last: whoever marks the set from now on will find the watch, and recall it. */
	if (tw_syscall(SYS_fcntl, fd, F_GETSIG, 0) == SHARED_MARK) {
		tw_syscall(SYS_munmap, mapping, TW_PAGE_BYTES, 0);
		epoll->nested = true;
		return;
	}
	epoll->watch = (void *)mapping;
	epoll->set.index = set.index;
	epoll->set.generation = set.generation;
	tw_store_release(epoll->set.stack, stack);
}

bool tw_epoll_can_shadow(struct tw_epoll *epoll, int fd, struct tw_stack *stack)
{
	if (!tw_load_acquire(epoll->set.stack)) {
		if (tw_process_borrowed())
			return false;
		tw_process_lock();
		if (!epoll->set.stack && !epoll->nested)
			make_watch(epoll, fd, stack);
		tw_process_unlock();
	}
	tw_fence(); /* pairs with the waiter's, between its count and its look at `set` */
	return epoll->set.stack == stack && !tw_load(epoll->plain_waiters) &&
	       tw_set_live(epoll->set);
}

/* Does nothing unless `fd` is an epoll set. */
static void recall(int fd)
{
	struct stat file = { 0 };
	long helper;

	/* Like eventfds and their kin, it has no type. */
	if (tw_syscall(SYS_fstat, fd, (long)&file, 0) || (file.st_mode & S_IFMT))
		return;
	helper = tw_syscall(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (helper < 0)
		return;
	if (tw_syscall6(SYS_epoll_ctl, fd, EPOLL_CTL_DEL, helper, 0, 0, 0) == -ENOENT) {
		tw_syscall(SYS_fcntl, fd, F_SETSIG, SHARED_MARK);
		tw_set_recall((int)helper, fd);
	}
	tw_syscall(SYS_close, helper, 0, 0);
}

void tw_epoll_sent(int fd)
{
	if (own_set(fd))
		recall(fd);
}

struct tw_epoll *tw_epoll_in_use(int fd)
{
	struct tw_epoll *epoll = own_set(fd);

	/* A child that was forked before there was a watch would never learn of one. */
	if (tw_likely(epoll && (tw_load(epoll->set.stack) || epoll->maker == tw_process_id())))
		return epoll;
	if (epoll || (tw_fd_kind(fd) <= TW_FD_FILE && !tw_fd_socket(fd).sock &&
		      tw_fd_kind(fd) == TW_FD_FILE)) {
		recall(fd);
		tw_fd_set_kind(fd, TW_FD_PLAIN);
	}
	return NULL;
}

void tw_epoll_nested(int fd)
{
	struct tw_epoll *epoll = tw_epoll_in_use(fd);

	if (!epoll || tw_load(epoll->nested))
		return;
	tw_process_lock();
	epoll->nested = true;
	if (epoll->set.stack)
		tw_set_hand_back(epoll->set);
	tw_process_unlock();
}
