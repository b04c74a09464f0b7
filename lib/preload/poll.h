/* SPDX-License-Identifier: MIT */
/* The wait behind poll(), ppoll(), select() and pselect(). */
#ifndef TW_PRELOAD_POLL_H
#define TW_PRELOAD_POLL_H

#include <poll.h>
#include <signal.h>

#include "preload/undo.h"
#include "stack/api.h"

/* Notes that `fd` is about to be polled, and returns the first stack of the list so far. */
struct tw_stack *tw_poll_stack_with(struct tw_stack *first, int fd);

/*
 * As ppoll(), running `stack` meanwhile, with `timeout` in microseconds. Returns the count or a
 * negative errno.
 */
int tw_poll(struct tw_stack *stack, struct pollfd *fds, nfds_t count, uint64_t timeout,
	    const sigset_t *mask);

/* Room for a list of descriptors: on the thread's stack if it is short, since malloc() is unsafe.
 */
struct tw_poll_list {
	struct pollfd *fds;
	size_t mapped;
	struct tw_undo undo;
	struct pollfd few[128];
};

int tw_poll_list_make(struct tw_poll_list *list, nfds_t count);
void tw_poll_list_free(struct tw_poll_list *list);

#endif
