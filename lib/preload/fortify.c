// SPDX-License-Identifier: MIT
/* What a program built with _FORTIFY_SOURCE calls when it knows the size of its buffer. */
#include "preload/libc.h"

/* libc's own report of an overflow, which such a program has asked for. */
_Noreturn void __chk_fail(void);

ssize_t __read_chk(int fd, void *data, size_t bytes, size_t room);
ssize_t __recv_chk(int fd, void *data, size_t bytes, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void *data, size_t bytes, size_t room, int flags,
		       struct sockaddr *from, socklen_t *from_bytes);
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room);
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t room);

static void check(size_t wanted, size_t room)
{
	if (tw_unlikely(wanted > room))
		__chk_fail();
}

TW_EXPORT ssize_t __read_chk(int fd, void *data, size_t bytes, size_t room)
{
	check(bytes, room);
	return read(fd, data, bytes);
}

TW_EXPORT ssize_t __recv_chk(int fd, void *data, size_t bytes, size_t room, int flags)
{
	check(bytes, room);
	return recv(fd, data, bytes, flags);
}

TW_EXPORT ssize_t __recvfrom_chk(int fd, void *data, size_t bytes, size_t room, int flags,
				 struct sockaddr *from, socklen_t *from_bytes)
{
	check(bytes, room);
	return recvfrom(fd, data, bytes, flags, from, from_bytes);
}

TW_EXPORT int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room)
{
	check(count, room / sizeof(*fds));
	return poll(fds, count, timeout);
}

TW_EXPORT int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
			  const sigset_t *mask, size_t room)
{
	check(count, room / sizeof(*fds));
	return ppoll(fds, count, timeout, mask);
}
