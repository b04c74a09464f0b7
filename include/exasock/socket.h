/* SPDX-License-Identifier: MIT */
/*
 * Source compatibility with programs written for exasock. There is nothing to link: the options
 * reach tickwire when the program runs under `tickwire run`, and fail with ENOPROTOOPT otherwise.
 */
#ifndef TW_EXASOCK_SOCKET_H
#define TW_EXASOCK_SOCKET_H

#include <errno.h>
#include <sys/socket.h>

#define SOL_EXASOCK 0x200

/*
 * int. Not zero keeps the socket on Linux's stack for good; EPERM once it is accelerated. Zero opts
 * in under --no-auto.
 */
#define SO_EXA_NO_ACCEL 1
/* struct ip_mreq or ip_mreqn. Receives a group with no IGMP join; with no interface, on all ports.
 */
#define SO_EXA_MCAST_LISTEN 2
/* int. The id, 0 to 511, of the engine's connection to use, or -1. Set it before connect(). */
#define SO_EXA_ATE 3

/* Makes a send call send nothing. Without tickwire, Linux ignores the flag and really sends. */
#define MSG_EXA_WARM 0x100000

/* Both return 0, or -1 with errno set. */

static __inline__ int exasock_disable_acceleration(int fd)
{
	const int on = 1;

	return setsockopt(fd, SOL_EXASOCK, SO_EXA_NO_ACCEL, &on, sizeof(on));
}

static __inline__ int exasock_ate_connect(int fd, int ate_id, const struct sockaddr *addr,
					  socklen_t addrlen)
{
	if (ate_id < 0) {
		errno = EINVAL;
		return -1;
	}
	if (setsockopt(fd, SOL_EXASOCK, SO_EXA_ATE, &ate_id, sizeof(ate_id)))
		return -1;
	return connect(fd, addr, addrlen);
}

#endif
