/* SPDX-License-Identifier: MIT */
/*
 * What each descriptor number stands for. The table is only a cache: a socket that it takes for
 * plain is served by the module, slowly but correctly, and an entry for a socket that has been
 * released fails its generation check.
 */
#ifndef TW_PRELOAD_FD_H
#define TW_PRELOAD_FD_H

#include "stack/api.h"

#define TW_MAX_FDS (1 << 20) /* sockets with higher numbers are served by the module */

enum tw_fd_kind {
	TW_FD_UNKNOWN, /* inherited or received: ask the module at first use */
	TW_FD_FILE,    /* such a one that is no socket, and may be another process's epoll set */
	TW_FD_PLAIN,
	TW_FD_NEW_TCP, /* made here, and neither connected nor listening through the card yet */
	TW_FD_NEW_UDP, /* not bound yet, so its first sendto() may adopt it */
	TW_FD_SOCKET,
	TW_FD_EPOLL,
};

struct tw_fd {
	struct tw_sock *sock; /* NULL unless TW_FD_SOCKET */
	uint32_t generation;
	uint16_t kind;
	/* TW_FD_EPOLL: which of the process's sets. TW_FD_NEW_TCP: the slot that it gave up, if
	 * any. */
	uint16_t index;
};

extern struct tw_fd tw_fds[TW_MAX_FDS];

struct tw_handle tw_fd_identify(int fd);

/* What the table says, for a caller that checks the handle under the stack's lock. */
static inline struct tw_handle tw_fd_cached(int fd)
{
	struct tw_handle handle = { 0 };

	if (tw_likely((unsigned int)fd < TW_MAX_FDS)) {
		handle.sock = tw_load_acquire(tw_fds[fd].sock);
		handle.generation = tw_load(tw_fds[fd].generation);
	}
	return handle;
}

/* The accelerated socket behind `fd`; its `sock` is NULL if there is none. */
static inline struct tw_handle tw_fd_socket(int fd)
{
	struct tw_handle handle = tw_fd_cached(fd);

	if (tw_likely(handle.sock && tw_handle_valid(handle)))
		return handle;
	if (!handle.sock &&
	    ((unsigned int)fd >= TW_MAX_FDS || tw_load(tw_fds[fd].kind) != TW_FD_UNKNOWN))
		return handle;
	return tw_fd_identify(fd);
}

/* Around a real call on `fd`: lets the module see all that has arrived, and acts on what it asks.
 */
static inline void tw_fd_catch_up(int fd)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (handle.sock)
		tw_stack_catch_up(tw_stack_of(handle.sock));
}

static inline enum tw_fd_kind tw_fd_kind(int fd)
{
	return (unsigned int)fd < TW_MAX_FDS ? tw_load(tw_fds[fd].kind) : TW_FD_PLAIN;
}

static inline bool tw_fd_is_new(int fd)
{
	return tw_fd_kind(fd) == TW_FD_NEW_TCP || tw_fd_kind(fd) == TW_FD_NEW_UDP;
}

/* As tw_fd_socket(), but a new socket may have been adopted through a duplicate or in a child. */
static inline struct tw_handle tw_fd_socket_anew(int fd)
{
	return tw_fd_is_new(fd) ? tw_fd_identify(fd) : tw_fd_socket(fd);
}

/* After a change that Linux makes without telling the module. */
void tw_fd_refresh(int fd);
void tw_fd_note_nonblocking(int fd, bool nonblocking);

/* Whether the handle has ended while `fd` stayed open, as by a disconnect. */
bool tw_fd_outlives(int fd, struct tw_handle handle);

/* One more than the highest number that has ever named a socket or a set. */
int tw_fd_known_limit(void);

/* These do nothing for a negative `fd`. A child of vfork() can only make the table forget. */
void tw_fd_set(int fd, struct tw_fd entry);
void tw_fd_set_kind(int fd, enum tw_fd_kind kind);
void tw_fd_set_socket(int fd, struct tw_handle handle);
void tw_fd_copy(int to, int from);
void tw_fd_forget_range(unsigned int first, unsigned int last);

#endif
