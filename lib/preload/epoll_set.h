/* SPDX-License-Identifier: MIT */
/*
 * The process's epoll sets. The kernel's set always holds every registration. One for an
 * accelerated socket may be *shadowed*: it lies dormant there, and the stack reports it instead,
 * with no system call. That is safe only while every wait on the set goes through this library and
 * knows of the shadow, so anything that puts this in doubt wakes the registrations for good.
 */
#ifndef TW_PRELOAD_EPOLL_SET_H
#define TW_PRELOAD_EPOLL_SET_H

#include "stack/api.h"

struct tw_epoll {
	struct tw_set_handle set; /* its `stack` is NULL until the first member is shadowed */
	void *watch; /* the mapping that keeps the module's watch in the kernel's set */
	uint32_t descriptors;
	uint32_t plain_waiters; /* threads in a real wait that began before there was a shadow */
	pid_t maker;
	bool nested;
};

/*
 * The set behind `fd`, if this process made it or knows its shadow. Any other may be shadowed by
 * its maker, who is told to stop.
 */
struct tw_epoll *tw_epoll_in_use(int fd);

/* If `fd` is an epoll set: it has gone to a process that may not have this library. */
void tw_epoll_sent(int fd);

/* Enters the new epoll descriptor `fd` in the table. */
void tw_epoll_created(int fd);

/* Whether a socket of `stack` may be shadowed in the set. Makes the watch at first need. */
bool tw_epoll_can_shadow(struct tw_epoll *epoll, int fd, struct tw_stack *stack);

/* If `fd` is an epoll set: the kernel is about to poll it. */
void tw_epoll_nested(int fd);

/* For the table of descriptors, under the process's lock. */
void tw_epoll_hold(uint16_t index);
void tw_epoll_drop(uint16_t index);

/* The `data` of the watch's own events. */
static inline uint64_t tw_epoll_watch_data(const struct tw_epoll *epoll)
{
	return (uint64_t)epoll;
}

#endif
