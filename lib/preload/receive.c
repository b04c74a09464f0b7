// SPDX-License-Identifier: MIT
/* read() and its relatives. Whatever is out of the ordinary goes to the real call. */
#include <netinet/in.h>
#include <string.h>

#include "preload/fd.h"
#include "preload/libc.h"
#include "preload/message.h"
#include "preload/wait.h"

#define ORDINARY_FLAGS (MSG_DONTWAIT | MSG_PEEK | MSG_WAITALL | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)

/* The rest of a MSG_WAITALL, which ends early only as any read does: with what it has. */
static ssize_t receive_rest(int fd, struct tw_handle handle, struct tw_message *message,
			    struct tw_wait *wait, ssize_t total)
{
	wait->signals = &tw_thread.signals;
	wait->signals_before = tw_thread.signals;
	while (message->data.left) {
		ssize_t bytes;

		tw_wait_arm(wait);
		bytes = tw_receive(handle, message);
		if (bytes > 0)
			total += bytes;
		else if (bytes != -EAGAIN || !tw_message_may_wait(handle, message) ||
			 tw_wait_socket(wait, fd, handle, POLLIN))
			break;
	}
	return total;
}

static ssize_t receive(int fd, struct tw_handle handle, struct tw_message *message)
{
	const int peek_all = MSG_PEEK | MSG_WAITALL;
	struct tw_wait wait;
	ssize_t bytes;

	if ((message->flags & ~ORDINARY_FLAGS) || (message->flags & peek_all) == peek_all ||
	    handle.sock->shared.options.low_water) {
		tw_stack_catch_up(tw_stack_of(handle.sock));
		return TW_ASK_KERNEL;
	}
	tw_wait_begin_socket(&wait, handle, handle.sock->shared.options.receive_timeout);
	do {
		tw_wait_arm(&wait);
		bytes = tw_receive(handle, message);
		if (tw_likely(bytes != -EAGAIN) || !tw_message_may_wait(handle, message))
			break;
		bytes = tw_wait_socket(&wait, fd, handle, POLLIN);
	} while (!bytes);

	if (tw_unlikely(message->flags & MSG_WAITALL) && bytes > 0 && !tw_is_datagram(handle))
		return receive_rest(fd, handle, message, &wait, bytes);
	return bytes;
}

static inline ssize_t receive_flat(int fd, struct tw_message *message, void *data, size_t bytes,
				   int flags)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (!handle.sock || !bytes || !tw_message_flat(message, data, bytes, flags))
		return TW_ASK_KERNEL;
	return receive(fd, handle, message);
}

static ssize_t receive_vector(int fd, struct tw_message *message, const struct iovec *parts,
			      size_t count, int flags)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (!handle.sock || !tw_message_vector(message, parts, count, flags))
		return TW_ASK_KERNEL;
	return receive(fd, handle, message);
}

/* A stream names no sender. */
static void name_sender(const struct tw_message *message, void *name, socklen_t *bytes)
{
	struct sockaddr_in from = { AF_INET, message->port, { message->addr.v4 }, { 0 } };

	if (!message->from_datagram)
		*bytes = 0;
	else if (tw_likely(*bytes >= sizeof(from)))
		memcpy(name, &from, sizeof(from));
	else
		memcpy(name, &from, *bytes);
	if (message->from_datagram)
		*bytes = sizeof(from);
}

TW_EXPORT ssize_t read(int fd, void *data, size_t bytes)
{
	struct tw_message message;
	ssize_t result = receive_flat(fd, &message, data, bytes, 0);

	return result == TW_ASK_KERNEL ? REAL(read)(fd, data, bytes) : tw_result(result);
}

TW_EXPORT ssize_t readv(int fd, const struct iovec *parts, int count)
{
	struct tw_message message;
	ssize_t result = receive_vector(fd, &message, parts, count, 0);

	return result == TW_ASK_KERNEL ? REAL(readv)(fd, parts, count) : tw_result(result);
}

TW_EXPORT ssize_t recv(int fd, void *data, size_t bytes, int flags)
{
	struct tw_message message;
	ssize_t result = receive_flat(fd, &message, data, bytes, flags);

	return result == TW_ASK_KERNEL ? REAL(recv)(fd, data, bytes, flags) : tw_result(result);
}

TW_EXPORT ssize_t recvfrom(int fd, void *data, size_t bytes, int flags, __SOCKADDR_ARG from,
			   socklen_t *from_bytes)
{
	struct sockaddr *name = from.__sockaddr__;
	struct tw_message message;
	ssize_t result = TW_ASK_KERNEL;

	if (!name || (from_bytes && (int)*from_bytes >= 0))
		result = receive_flat(fd, &message, data, bytes, flags);
	if (result == TW_ASK_KERNEL)
		return REAL(recvfrom)(fd, data, bytes, flags, from, from_bytes);
	if (result >= 0 && name)
		name_sender(&message, name, from_bytes);
	return tw_result(result);
}

/* Descriptors that come over a Unix socket may be accelerated sockets. */
static void note_passed_descriptors(struct msghdr *header)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
		const int *fds = (const int *)CMSG_DATA(part);

		if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; i++)
			tw_fd_set_kind(fds[i], TW_FD_UNKNOWN);
	}
}

TW_EXPORT ssize_t recvmsg(int fd, struct msghdr *header, int flags)
{
	struct tw_message message;
	ssize_t result = TW_ASK_KERNEL;

	if (header && tw_fd_socket(fd).sock && (int)header->msg_namelen >= 0)
		result = receive_vector(fd, &message, header->msg_iov, header->msg_iovlen, flags);
	if (result == TW_ASK_KERNEL) {
		result = REAL(recvmsg)(fd, header, flags);
		if (result >= 0 && header && header->msg_control)
			note_passed_descriptors(header);
		return result;
	}
	if (result >= 0) {
		if (header->msg_name)
			name_sender(&message, header->msg_name, &header->msg_namelen);
		header->msg_controllen = 0;
		header->msg_flags = (flags & MSG_CMSG_CLOEXEC) |
				    (message.from_datagram && message.truncated ? MSG_TRUNC : 0);
	}
	return tw_result(result);
}
