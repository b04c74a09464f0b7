// SPDX-License-Identifier: MIT
/* Making, naming, connecting and ending sockets. The kernel's socket stays the authority. */
#include <netinet/in.h>

#include "preload/adopt.h"
#include "preload/fd.h"
#include "preload/kernel.h"
#include "preload/process.h"
#include "preload/say.h"
#include "preload/settings.h"
#include "preload/spread.h"
#include "preload/wait.h"

static enum tw_fd_kind kind_of(int domain, int type, int protocol)
{
	type &= ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (domain != AF_INET && domain != AF_INET6)
		return TW_FD_PLAIN;
	if (type == SOCK_STREAM)
		return TW_FD_NEW_TCP;
	return type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP) ? TW_FD_NEW_UDP
									    : TW_FD_PLAIN;
}

TW_EXPORT int socket(int domain, int type, int protocol)
{
	int fd = REAL(socket)(domain, type, protocol);

	tw_fd_set_kind(fd, kind_of(domain, type, protocol));
	return fd;
}

TW_EXPORT int bind(int fd, __CONST_SOCKADDR_ARG name, socklen_t bytes)
{
	int result;

	tw_adopt_before_bind(fd, name.__sockaddr__, bytes);
	result = REAL(bind)(fd, name, bytes);
	if (!result)
		tw_adopt_bound(fd);
	return result;
}

TW_EXPORT int listen(int fd, int backlog)
{
	int result;

	tw_adopt_listener(fd);
	result = REAL(listen)(fd, backlog);
	if (!result && !tw_fd_socket(fd).sock)
		tw_adopt_listener(fd);
	tw_fd_catch_up(fd);
	return result;
}

static int await_handshake(int fd, struct tw_handle handle)
{
	struct tw_wait wait;
	int error;

	if (tw_load(handle.sock->shared.nonblocking))
		return -EINPROGRESS;
	tw_wait_begin_socket(&wait, handle, handle.sock->shared.options.send_timeout);
	do {
		tw_wait_arm(&wait);
		tw_stack_poll(wait.stack);
		if (tw_readiness(handle))
			return 0;
		error = tw_wait_socket(&wait, fd, handle, POLLOUT);
	} while (!error);
	return error == -EAGAIN ? -EINPROGRESS : error;
}

/* Another thread has closed the socket or shut it down. The real call would start afresh. */
static int why_abandoned(int fd, struct tw_handle handle)
{
	int error = 0;

	if (!tw_fd_outlives(fd, handle))
		return -EBADF;
	REAL(getsockopt)(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	return error ? -error : -ECONNABORTED;
}

TW_EXPORT int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t bytes)
{
	struct tw_handle handle;
	int result = tw_adopt_connecting(fd, to.__sockaddr__, bytes, &handle);

	if (result == TW_ASK_KERNEL) {
		tw_fd_catch_up(fd);
		result = REAL(connect)(fd, to, bytes);
		if (!result)
			tw_adopt_bound(fd);
		if ((!result || errno == EINPROGRESS) && tw_fd_kind(fd) == TW_FD_NEW_TCP &&
		    to.__sockaddr__->sa_family != AF_UNSPEC)
			tw_fd_set_kind(fd, TW_FD_PLAIN);
		tw_fd_catch_up(fd);
		return result;
	}
	result = result ?: await_handshake(fd, handle);
	/* The real call collects a failure, as a second connect() does on Linux. */
	if (!result && !(tw_handle_valid(handle) && tw_confirm_connected(fd)))
		result = TW_ASK_KERNEL;
	if (result == TW_ASK_KERNEL && !tw_handle_valid(handle))
		return (int)tw_result(why_abandoned(fd, handle));
	return (int)TW_CONCLUDE(result, connect, fd, to, bytes);
}

/* Spins for a connection. Returns 0 when it is time for the real call, which can also sleep. */
static int await_connection(struct tw_handle handle)
{
	struct tw_wait wait;
	int result;

	tw_wait_begin_socket(&wait, handle, handle.sock->shared.options.receive_timeout);
	do {
		tw_wait_arm(&wait);
		tw_stack_poll(wait.stack);
		if (tw_readiness(handle))
			return 0;
		if (tw_load(handle.sock->shared.nonblocking))
			return -EAGAIN;
		result = tw_wait_spin(&wait, TW_WAIT_SLICE_US, NULL);
	} while (result == TW_WAIT_CHANGED || result == TW_WAIT_PAUSED);

	if (result != TW_WAIT_SLEEP)
		return result == -ETIME ? -EAGAIN : result;
	tw_stack_leave(wait.stack);
	return 0;
}

TW_EXPORT int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *bytes, int flags)
{
	struct tw_handle handle = tw_fd_socket(fd);
	int result;

	if (handle.sock && handle.sock->shared.kind == TW_KIND_LISTENER &&
	    !(flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC))) {
		tw_thread_stack = tw_stack_of(handle.sock);
		tw_spread_wait(fd, handle, NULL);
		result = await_connection(handle);
		if (result)
			return (int)tw_result(result);
	}
	result = REAL(accept4)(fd, peer, bytes, flags);
	tw_fd_set_kind(result, TW_FD_UNKNOWN);
	if (tw_settings.debug)
		tw_say_accelerated(result, tw_fd_socket(result));
	tw_fd_catch_up(fd);
	return result;
}

TW_EXPORT int accept(int fd, __SOCKADDR_ARG peer, socklen_t *bytes)
{
	return accept4(fd, peer, bytes, 0);
}

TW_EXPORT int shutdown(int fd, int how)
{
	int result;

	tw_fd_catch_up(fd);
	result = REAL(shutdown)(fd, how);
	tw_fd_catch_up(fd);
	return result;
}
