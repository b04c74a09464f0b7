/* SPDX-License-Identifier: MIT */
/* One call, and its line in the trace. */
#ifndef TW_TRACE_CALL_H
#define TW_TRACE_CALL_H

#include "trace/inspect.h"

/*
 * `format` has a letter for each argument, and then "=s" if the result is a new descriptor.
 *
 *   s  a descriptor           i  an int                 n  a size
 *   x  fcntl's argument       -  not shown              f  an address family
 *   t  a socket's type        c  SOCK_* flags           m  MSG_* flags
 *   h  SHUT_*                 L  an option's level      O  an option, after its level
 *   F  fcntl's command        R  ioctl's request        I  ioctl's argument
 *   E  epoll_ctl's operation  e  its event              T  a struct timespec
 *   U  a struct timeval       2  socketpair's result    M  a struct msghdr
 *   w  the events that epoll has returned               S  an fd_set, after the first argument
 *
 * These take their length from the next argument, and capitals find it behind a pointer:
 *
 *   a, A  a socket address    o, V  an option's value   v  struct iovecs
 *   b  bytes to send          r  bytes received         p  struct pollfds
 */
struct tw_call {
	const char *name;
	const char *format;
	long arguments[6];
	bool always; /* logged even if it shows no socket */
	/* What the first argument was, for a call that closes it. */
	enum tw_carrier closed;
	long result;
};

/* Writes the line, if the call concerns a socket. Call it with errno as the call left it. */
void tw_trace(const struct tw_call *call);

#endif
