// SPDX-License-Identifier: MIT
/* sendmmsg() and recvmmsg(), a message at a time: there is no system call to save. */
#include <limits.h>

#include "exasock/socket.h"
#include "preload/fd.h"
#include "preload/kernel.h"
#include "preload/rights.h"
#include "preload/wait.h"

/* An error belongs to the next call, once this one has something to show. */
static bool error_waits(int fd)
{
	struct tw_handle handle = tw_fd_socket(fd);

	return !handle.sock || (tw_sock_notices(handle.sock) & TW_NOTICE_ERROR);
}

static size_t length_of(const struct msghdr *header)
{
	size_t total = 0;

	for (size_t i = 0; header->msg_iov && i < tw_min(header->msg_iovlen, (size_t)IOV_MAX); i++)
		total += header->msg_iov[i].iov_len;
	return total;
}

static int counted(unsigned int done, int saved_errno)
{
	if (!done)
		return -1;
	errno = saved_errno;
	return (int)done;
}

static int send_plain(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	int done = REAL(sendmmsg)(fd, messages, count, flags);

	for (int i = 0; messages && i < done; i++)
		tw_rights_sent(&messages[i].msg_hdr);
	return done;
}

TW_EXPORT int sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	unsigned int done = 0;
	int saved = errno;

	if (!messages || !count ||
	    (!tw_fd_socket(fd).sock && tw_fd_kind(fd) != TW_FD_NEW_UDP && !(flags & MSG_EXA_WARM)))
		return send_plain(fd, messages, count, flags);
	while (done < tw_min(count, (unsigned int)IOV_MAX)) {
		struct mmsghdr *one = &messages[done];
		ssize_t sent = sendmsg(fd, &one->msg_hdr, flags);

		if (sent < 0)
			break;
		one->msg_len = sent;
		done++;
		if ((size_t)sent < length_of(&one->msg_hdr))
			break;
	}
	return counted(done, saved);
}

static int receive_plain(int fd, struct mmsghdr *messages, unsigned int count, int flags,
			 struct timespec *timeout)
{
	int done = REAL(recvmmsg)(fd, messages, count, flags, timeout);

	for (int i = 0; messages && i < done; i++)
		tw_rights_received(&messages[i].msg_hdr);
	return done;
}

/* For a message after the first: no handler lets the call go on. False if it is to end. */
static bool await_next(int fd, struct tw_handle handle, uint32_t signals)
{
	struct tw_wait wait;
	int result;

	tw_wait_begin_socket(&wait, handle, handle.sock->shared.options.receive_timeout);
	tw_wait_stop_restarting(&wait, signals);
	do {
		tw_wait_arm(&wait);
		tw_stack_poll(wait.stack);
		if (tw_readiness(handle) & (POLLIN | TW_READY_UNSURE))
			return !error_waits(fd);
		result = tw_wait_socket(&wait, fd, handle, POLLIN);
	} while (!result);
	return tw_kernel_done(result, false);
}

/* As on Linux, the time-out is looked at only after each message. */
TW_EXPORT int recvmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags,
		       struct timespec *timeout)
{
	struct tw_handle handle = tw_fd_socket(fd);
	uint64_t allowed, start;
	unsigned int done = 0;
	int saved = errno;
	bool more;

	/* Unlike recvmsg(), it reports an error ahead of any data. */
	tw_fd_catch_up(fd);
	if (!handle.sock || error_waits(fd) || !messages || !count || !tw_timespec_valid(timeout) ||
	    (flags & MSG_ERRQUEUE))
		return receive_plain(fd, messages, count, flags, timeout);
	allowed = tw_timeout_timespec(timeout);
	start = tw_stack_clock(tw_stack_of(handle.sock));
	do {
		uint32_t signals = tw_load(tw_thread.signals);
		ssize_t got = recvmsg(fd, &messages[done].msg_hdr, flags & ~MSG_WAITFORONE);
		uint64_t spent = 0;

		if (got < 0)
			break;
		messages[done++].msg_len = got;
		if (flags & MSG_WAITFORONE)
			flags |= MSG_DONTWAIT;
		if (allowed != TW_NEVER) {
			spent = tw_stack_clock(tw_stack_of(handle.sock)) - start;
			*timeout = tw_timespec_of(allowed - tw_min(spent, allowed));
		}
		more = spent < allowed && done < count && !error_waits(fd);
		/* The kernel has its own way of waiting for no bytes. */
		if (more && !(flags & MSG_DONTWAIT) && !tw_load(handle.sock->shared.nonblocking) &&
		    length_of(&messages[done].msg_hdr))
			more = await_next(fd, handle, signals);
	} while (more);
	return counted(done, saved);
}
