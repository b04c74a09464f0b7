// SPDX-License-Identifier: MIT
/* Making and changing epoll sets. preload/epoll_set.h explains shadowing. */
#include "preload/epoll_control.h"

#include "preload/epoll_set.h"
#include "preload/fd.h"
#include "preload/libc.h"
#include "preload/process.h"
#include "preload/spread.h"

/* The latest registrations of sockets that may yet be adopted. One that drops out is only slower.
 */
static struct early {
	int fd;
	int set_fd;
	struct epoll_event event;
	bool present;
} early[64];

TW_EXPORT int epoll_create1(int flags)
{
	int fd = REAL(epoll_create1)(flags);

	tw_epoll_created(fd);
	return fd;
}

TW_EXPORT int epoll_create(int size)
{
	return size > 0 ? epoll_create1(0) : (int)tw_result(-EINVAL);
}

static struct early exchange_early(struct early new)
{
	struct early *slot = &early[(unsigned int)new.fd % TW_COUNT(early)], old;

	tw_process_lock();
	old = *slot;
	if (new.present || old.fd == new.fd)
		*slot = new;
	tw_process_unlock();
	return old;
}

static int control_plain(int set_fd, int op, int fd, struct epoll_event *event)
{
	int result = REAL(epoll_ctl)(set_fd, op, fd, event);

	if (!result && tw_fd_is_new(fd))
		exchange_early(op == EPOLL_CTL_DEL ? (struct early){ .fd = fd }
						   : (struct early){ fd, set_fd, *event, true });
	return result;
}

/* The kernel judges the request first, so errors are its own. */
static int control_shadowed(struct tw_epoll *epoll, int set_fd, int op, int fd,
			    struct tw_handle handle, const struct epoll_event *event)
{
	struct epoll_event dormant = { 0 };

	if (op != EPOLL_CTL_DEL)
		dormant = (struct epoll_event){ event->events | TW_EPOLL_SHADOWED, event->data };
	if (REAL(epoll_ctl)(set_fd, op, fd, &dormant)) {
		if (op == EPOLL_CTL_ADD)
			tw_set_remove(epoll->set, handle);
		return -1;
	}
	if (op == EPOLL_CTL_DEL)
		tw_set_remove(epoll->set, handle);
	else
		tw_set_change(epoll->set, handle, event);
	return 0;
}

/* The handle's `sock` may come back NULL. */
static struct tw_handle place(const struct tw_epoll *epoll, int fd, struct tw_handle handle)
{
	struct tw_stack *beside = tw_load_acquire(epoll->set.stack);

	tw_thread_stack = beside ?: tw_stack_of(handle.sock);
	return tw_spread_wait(fd, handle, beside);
}

TW_EXPORT int epoll_ctl(int set_fd, int op, int fd, struct epoll_event *event)
{
	struct tw_epoll *epoll = tw_epoll_in_use(set_fd);
	struct tw_handle handle = tw_fd_socket_anew(fd);
	bool shadowed;

	if (op == EPOLL_CTL_ADD)
		tw_epoll_nested(fd);
	if (op == EPOLL_CTL_ADD && epoll && handle.sock)
		handle = place(epoll, fd, handle);
	if (!epoll || !handle.sock || (!event && op != EPOLL_CTL_DEL))
		return control_plain(set_fd, op, fd, event);

	/* The module clears this if the set that made it so has gone. */
	if (op == EPOLL_CTL_ADD && tw_load(handle.sock->shared.retired))
		tw_refresh_options(fd);
	/*
	 * Only the kernel can choose one set among several, for EPOLLEXCLUSIVE. The set still gets
	 * its watch, so that its waits run the stack.
	 */
	if (op == EPOLL_CTL_ADD)
		shadowed = tw_epoll_can_shadow(epoll, set_fd, tw_stack_of(handle.sock)) &&
			   !(event->events & EPOLLEXCLUSIVE) && tw_set_add(epoll->set, handle, fd);
	else
		shadowed = tw_set_has(epoll->set, handle, fd);
	if (!shadowed)
		return REAL(epoll_ctl)(set_fd, op, fd, event);
	return control_shadowed(epoll, set_fd, op, fd, handle, event);
}

void tw_epoll_adopted(int fd, struct tw_handle handle)
{
	struct early was = exchange_early((struct early){ .fd = fd });
	/* Adding it again would rearm a one-shot, and repeat a UDP socket's edge for writing. */
	uint32_t unsafe = EPOLLONESHOT | (tw_is_datagram(handle) ? EPOLLET : 0);
	struct tw_epoll *epoll;
	int saved = errno;

	if (!was.present || was.fd != fd)
		return;
	epoll = tw_epoll_in_use(was.set_fd);
	if (epoll)
		handle = place(epoll, fd, handle);
	if (epoll && handle.sock &&
	    tw_epoll_can_shadow(epoll, was.set_fd, tw_stack_of(handle.sock)) &&
	    !(was.event.events & unsafe) && !REAL(epoll_ctl)(was.set_fd, EPOLL_CTL_DEL, fd, NULL))
		epoll_ctl(was.set_fd, EPOLL_CTL_ADD, fd, &was.event);
	errno = saved;
}
