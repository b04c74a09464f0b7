/* SPDX-License-Identifier: MIT */
/*
 * Leaving the end of a call to the kernel. Beside a count or a negative errno, a result may be
 * TW_ASK_KERNEL, or stand for a descriptor that the module has lent because the program closed its
 * own during the call (see TW_IOC_SLEEP).
 */
#ifndef TW_PRELOAD_KERNEL_H
#define TW_PRELOAD_KERNEL_H

#include "preload/libc.h"
#include "stack/api.h"

/* Descriptor n is lent as TW_LENT - n. */
#define TW_LENT (-4096)

int tw_kernel_lent(int fd);

/* For a call on `fd` whose handle has ended: -EBADF, or TW_ASK_KERNEL if it was disconnected. */
int tw_kernel_unless_closed(int fd, struct tw_handle handle);

/* The descriptor for the real call. */
static inline int tw_kernel_fd(long result, int fd)
{
	return result <= TW_LENT ? (int)(TW_LENT - result) : fd;
}

/* After the real call, which returned `real`: closes any lent descriptor, and returns `real`. */
long tw_kernel_done(long result, long real);

/* Moves what is left of a stream's message with the real calls, and returns how many bytes. */
size_t tw_kernel_rest(long result, int fd, struct tw_message *message, bool sending);

/* Turns `result` into what libc's `name` returns, making the real call if need be. */
#define TW_CONCLUDE(result, name, fd, ...)                         \
	(tw_likely((result) >= 0)    ? (result)                    \
	 : (result) == TW_ASK_KERNEL ? REAL(name)(fd, __VA_ARGS__) \
	 : (result) > TW_LENT                                      \
		 ? tw_result(result)                               \
		 : tw_kernel_done(result, REAL(name)(tw_kernel_fd(result, fd), __VA_ARGS__)))

#endif
