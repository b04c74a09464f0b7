// SPDX-License-Identifier: MIT
/* read() and its relatives. Whatever is out of the ordinary goes to the real call. */
#include "preload/fd.h"
#include "preload/kernel.h"
#include "preload/message.h"
#include "preload/name.h"
#include "preload/rights.h"
#include "preload/stamp.h"
#include "preload/wait.h"
#include "stack/receive_now.h"

#define PLAIN_FLAGS    (MSG_DONTWAIT | MSG_NOSIGNAL)
#define ORDINARY_FLAGS (PLAIN_FLAGS | MSG_PEEK | MSG_WAITALL | MSG_CMSG_CLOEXEC)

/* The rest of a MSG_WAITALL, which ends early only as any read does: with what it has. */
static TW_APART ssize_t receive_rest(int fd, struct tw_handle handle, struct tw_message *message,
				     struct tw_wait *wait, ssize_t total)
{
	while (message->data.left) {
		ssize_t bytes;

		tw_wait_arm(wait);
		bytes = tw_receive(handle, message);
		if (bytes == -EAGAIN && tw_message_may_wait(handle, message))
			bytes = tw_wait_socket(wait, fd, handle, POLLIN);
		/* Another thread may have taken in the last bytes together with the end. */
		if (bytes == TW_ASK_KERNEL && tw_sock_has_data(handle.sock) &&
		    tw_handle_valid(handle))
			continue;
		if (bytes <= TW_LENT)
			return total + (ssize_t)tw_kernel_rest(bytes, fd, message, false);
		if (bytes < 0)
			break;
		total += bytes;
	}
	return total;
}

static TW_APART TW_WHOLE ssize_t receive(int fd, struct tw_handle handle,
					 struct tw_message *message)
{
	const int peek_all = MSG_PEEK | MSG_WAITALL;
	struct tw_wait wait;
	uint32_t signals;
	ssize_t bytes;

	if ((message->flags & ~ORDINARY_FLAGS) || (message->flags & peek_all) == peek_all ||
	    handle.sock->shared.options.low_water) {
		tw_stack_catch_up(tw_stack_of(handle.sock));
		return TW_ASK_KERNEL;
	}
	tw_wait_begin_socket(&wait, handle, handle.sock->shared.options.receive_timeout);
	do {
		signals = tw_load(tw_thread.signals);
		tw_wait_arm(&wait);
		bytes = tw_receive(handle, message);
		if (tw_likely(bytes != -EAGAIN) || !tw_message_may_wait(handle, message))
			break;
		bytes = tw_wait_socket(&wait, fd, handle, POLLIN);
		if (tw_likely(tw_wait_sighted(&wait))) {
			signals = tw_load(tw_thread.signals);
			bytes = tw_receive_sighted(handle, message, &wait.seen);
			if (tw_likely(bytes != -EAGAIN))
				break;
			bytes = 0;
		}
	} while (!bytes);

	if (tw_unlikely(message->flags & MSG_WAITALL) && bytes > 0 && !tw_is_datagram(handle)) {
		tw_wait_stop_restarting(&wait, signals);
		return receive_rest(fd, handle, message, &wait, bytes);
	}
	return tw_likely(bytes != -EBADF) ? bytes : tw_kernel_unless_closed(fd, handle);
}

/* For what has already arrived. Negative if receive_flat() is needed. */
TW_INLINE ssize_t receive_at_once(struct tw_handle handle, struct tw_message *message, void *data,
				  size_t bytes, int flags)
{
	if (!handle.sock ||
	    tw_unlikely((flags & ~PLAIN_FLAGS) || !data || (ssize_t)bytes <= 0 ||
			tw_load(tw_cancelling) || handle.sock->shared.options.low_water))
		return -EAGAIN;
	message->data = (struct tw_cursor){ data, bytes, bytes, NULL };
	return tw_receive_now(handle, message);
}

static inline ssize_t receive_flat(int fd, struct tw_message *message, void *data, size_t bytes,
				   int flags)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (!handle.sock || !bytes || !tw_message_flat(message, data, bytes, flags))
		return TW_ASK_KERNEL;
	message->family = tw_family(handle);
	return receive(fd, handle, message);
}

static ssize_t receive_vector(int fd, struct tw_message *message, const struct iovec *parts,
			      size_t count, int flags)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (!handle.sock || !tw_message_vector(message, parts, count, flags) || !message->data.left)
		return TW_ASK_KERNEL;
	message->family = tw_family(handle);
	return receive(fd, handle, message);
}

/* A stream names no sender. */
TW_INLINE void name_sender(const struct tw_message *message, void *name, socklen_t *bytes)
{
	if (message->from_datagram)
		tw_name_write((struct tw_name){ message->addr, message->port, message->family },
			      name, bytes);
	else
		*bytes = 0;
}

static TW_APART ssize_t recv_in_full(int fd, void *data, size_t bytes, int flags, bool by_read)
{
	struct tw_message message;
	ssize_t result = receive_flat(fd, &message, data, bytes, flags);

	return by_read ? TW_CONCLUDE(result, read, fd, data, bytes)
		       : TW_CONCLUDE(result, recv, fd, data, bytes, flags);
}

TW_EXPORT TW_APART TW_WHOLE ssize_t read(int fd, void *data, size_t bytes)
{
	struct tw_message message;
	ssize_t result = receive_at_once(tw_fd_cached(fd), &message, data, bytes, 0);

	return tw_likely(result >= 0) ? result : recv_in_full(fd, data, bytes, 0, true);
}

TW_EXPORT ssize_t readv(int fd, const struct iovec *parts, int count)
{
	struct tw_message message;
	ssize_t result = receive_vector(fd, &message, parts, count, 0);

	return TW_CONCLUDE(result, readv, fd, parts, count);
}

TW_EXPORT TW_APART TW_WHOLE ssize_t recv(int fd, void *data, size_t bytes, int flags)
{
	struct tw_message message;
	ssize_t result = receive_at_once(tw_fd_cached(fd), &message, data, bytes, flags);

	return tw_likely(result >= 0) ? result : recv_in_full(fd, data, bytes, flags, false);
}

static TW_APART ssize_t recvfrom_in_full(int fd, void *data, size_t bytes, int flags,
					 __SOCKADDR_ARG from, socklen_t *from_bytes)
{
	struct sockaddr *name = from.__sockaddr__;
	struct tw_message message;
	ssize_t result = TW_ASK_KERNEL;

	if (!name || (from_bytes && (int)*from_bytes >= 0))
		result = receive_flat(fd, &message, data, bytes, flags);
	if (result >= 0 && name)
		name_sender(&message, name, from_bytes);
	return TW_CONCLUDE(result, recvfrom, fd, data, bytes, flags, from, from_bytes);
}

TW_EXPORT TW_WHOLE ssize_t recvfrom(int fd, void *data, size_t bytes, int flags,
				    __SOCKADDR_ARG from, socklen_t *from_bytes)
{
	struct tw_handle handle = tw_fd_cached(fd);
	struct tw_message message = { 0 };
	ssize_t result = -EAGAIN;

	if (!from.__sockaddr__ || tw_likely(from_bytes && (int)*from_bytes >= 0))
		result = receive_at_once(handle, &message, data, bytes, flags);
	if (tw_unlikely(result < 0))
		return recvfrom_in_full(fd, data, bytes, flags, from, from_bytes);
	message.from_datagram = tw_is_datagram(handle);
	message.family = tw_family(handle);
	if (from.__sockaddr__)
		name_sender(&message, from.__sockaddr__, from_bytes);
	return result;
}

TW_EXPORT ssize_t recvmsg(int fd, struct msghdr *header, int flags)
{
	const struct tw_sock *sock = tw_fd_socket(fd).sock;
	struct tw_message message;
	ssize_t result = TW_ASK_KERNEL;
	uint32_t stamps;

	message.stamp = (struct tw_stamp){ 0 };
	if (header && sock && (int)header->msg_namelen >= 0)
		result = receive_vector(fd, &message, header->msg_iov, header->msg_iovlen, flags);
	if (result < 0) {
		result = TW_CONCLUDE(result, recvmsg, fd, header, flags);
		if (result >= 0)
			tw_rights_received(header);
		return result;
	}
	if (header->msg_name)
		name_sender(&message, header->msg_name, &header->msg_namelen);
	header->msg_flags = (flags & MSG_CMSG_CLOEXEC) |
			    (message.from_datagram && message.truncated ? MSG_TRUNC : 0);
	stamps = tw_load(sock->shared.options.stamps);
	if (tw_unlikely(stamps & TW_STAMP_RX))
		tw_put_stamps(header, stamps, &message);
	else
		header->msg_controllen = 0;
	return result;
}
