/* SPDX-License-Identifier: MIT */
/*
 * Which stack an SO_REUSEPORT listener goes to. Members of a group are kept apart, so that their
 * workers share no lock. But a wait runs only one stack, and listen() cannot know who will wait. So
 * a member that turns out to be waited on beside another stack's sockets moves there.
 */
#ifndef TW_PRELOAD_SPREAD_H
#define TW_PRELOAD_SPREAD_H

#include "stack/api.h"

/* Adopts a listener of that name. The handle's `sock` is NULL if it stays with Linux. */
struct tw_handle tw_spread_adopt(int fd, const struct tw_tuple *name);

/* This thread has had a socket adopted that is no such listener. */
void tw_spread_note_other(void);

struct tw_handle tw_spread_first_wait(int fd, struct tw_handle handle, struct tw_stack *beside);

/*
 * `fd` is about to be waited on, with sockets of the stack `beside` unless that is NULL. Returns
 * its handle from now on.
 */
static inline struct tw_handle tw_spread_wait(int fd, struct tw_handle handle,
					      struct tw_stack *beside)
{
	if (tw_likely(handle.sock->shared.kind != TW_KIND_LISTENER || tw_load(handle.sock->placed)))
		return handle;
	return tw_spread_first_wait(fd, handle, beside);
}

#endif
