/* SPDX-License-Identifier: MIT */
/* The functions that this library stands in for, as the next library in line defines them. */
#ifndef TW_PRELOAD_LIBC_H
#define TW_PRELOAD_LIBC_H

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utmp.h>

#include "base/compiler.h"

/* clang-format off */
#define TW_LIBC_FUNCTIONS(X) \
	X(accept4) X(bind) X(chroot) X(close) X(close_range) X(closefrom) X(connect) X(daemon) \
	X(dup) X(dup2) X(dup3) X(epoll_create1) X(epoll_ctl) X(epoll_pwait) X(epoll_pwait2) \
	X(fclose) X(fcntl) X(forkpty) X(freopen) X(freopen64) X(getsockopt) X(ioctl) X(listen) \
	X(login_tty) X(poll) X(ppoll) X(pselect) X(pthread_cancel) X(read) X(readv) X(recv) \
	X(recvfrom) X(recvmmsg) X(recvmsg) X(select) X(send) X(sendfile) X(sendmmsg) X(sendmsg) \
	X(sendto) X(seteuid) X(setresuid) X(setreuid) X(setsockopt) X(setuid) X(shutdown) \
	X(sigaction) X(socket) X(syscall) X(write) X(writev)
/* clang-format on */

struct tw_libc {
#define X(name) __typeof__(name) *(name);
	TW_LIBC_FUNCTIONS(X)
#undef X
};

extern struct tw_libc tw_libc;

void tw_libc_resolve(void);

/* Another library's constructor can call us before ours has run. */
#define REAL(name) (tw_unlikely(!tw_libc.name) ? tw_libc_resolve() : (void)0, tw_libc.name)

/* Turns a count or a negative errno into libc's convention. */
static inline long tw_result(long result)
{
	if (tw_likely(result >= 0))
		return result;
	errno = (int)-result;
	return -1;
}

/* And back. */
static inline long tw_checked(long result)
{
	return result < 0 ? -errno : result;
}

#endif
