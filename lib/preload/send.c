// SPDX-License-Identifier: MIT
/*
 * write() and its relatives. Whatever is out of the ordinary goes to the real call, except with
 * MSG_EXA_WARM: Linux would ignore that flag, and send what was meant only as a rehearsal.
 */
#include "exasock/socket.h"
#include "preload/adopt.h"
#include "preload/fd.h"
#include "preload/kernel.h"
#include "preload/message.h"
#include "preload/name.h"
#include "preload/rights.h"
#include "preload/say.h"
#include "preload/transfer.h"
#include "preload/wait.h"
#include "stack/send_now.h"

#define PLAIN_FLAGS    (MSG_DONTWAIT | MSG_NOSIGNAL)
#define GATHERED_BYTES 1472
#define ORDINARY_FLAGS (PLAIN_FLAGS | MSG_MORE | MSG_EOR | MSG_CONFIRM)

/* Once some bytes have gone, anything that stops the call makes it return their count. */
ssize_t tw_transmit(int fd, struct tw_handle handle, struct tw_message *message,
		    struct tw_wait *wait)
{
	ssize_t total = 0, result;

	do {
		uint32_t signals = tw_load(tw_thread.signals);

		tw_wait_arm(wait);
		result = tw_send(handle, message);
		if (result > 0) {
			total += result;
			tw_wait_stop_restarting(wait, signals);
			if (!message->data.left)
				break;
		} else if (result != -EAGAIN) {
			break;
		}
		if (!tw_message_may_wait(handle, message))
			break;
		result = tw_wait_socket(wait, fd, handle, POLLOUT);
	} while (!result);
	if (tw_unlikely(total && message->data.left) && tw_message_may_wait(handle, message))
		tw_send_cut_short(handle);
	if (tw_unlikely(total && result <= TW_LENT))
		return total + (ssize_t)tw_kernel_rest(result, fd, message, true);
	return total ?: result != -EBADF ? result : tw_kernel_unless_closed(fd, handle);
}

static ssize_t transmit(int fd, struct tw_handle handle, struct tw_message *message)
{
	struct tw_wait wait;

	if ((message->flags & ~ORDINARY_FLAGS) || (!message->data.left && !tw_is_datagram(handle)))
		return TW_ASK_KERNEL;
	tw_wait_begin_socket(&wait, handle, handle.sock->shared.options.send_timeout);
	return tw_transmit(fd, handle, message, &wait);
}

static inline ssize_t transmit_flat(int fd, const void *data, size_t bytes, int flags)
{
	struct tw_handle handle = tw_fd_socket(fd);
	struct tw_message message;

	if (!handle.sock || !data)
		return TW_ASK_KERNEL;
	tw_cancellation_point();
	if (!(flags & ~PLAIN_FLAGS) && tw_is_datagram(handle) &&
	    tw_send_datagram_now(handle, data, bytes, (struct tw_addr){ 0 }, 0))
		return (ssize_t)bytes;
	if (!tw_message_flat(&message, data, bytes, flags))
		return TW_ASK_KERNEL;
	return transmit(fd, handle, &message);
}

/* Linux ignores the address given for a connected stream. */
static ssize_t transmit_to(int fd, struct tw_message *message, const void *name, socklen_t bytes)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (!handle.sock && name && tw_fd_kind(fd) == TW_FD_NEW_UDP)
		handle = tw_adopt_sender(fd, name, bytes);
	if (!handle.sock)
		return TW_ASK_KERNEL;
	if (name && tw_is_datagram(handle)) {
		struct tw_name to = tw_name_read(name, bytes, false);

		/* An AF_INET6 socket takes either form. */
		if (!to.port || (to.family != AF_INET && to.family != tw_family(handle)))
			return TW_ASK_KERNEL;
		message->addr = to.addr;
		message->port = to.port;
	}
	return transmit(fd, handle, message);
}

/* MSG_EXA_WARM */
static TW_COLD ssize_t rehearse(int fd, size_t bytes)
{
	struct tw_handle handle = tw_fd_socket(fd);
	static bool warned;
	int type;

	if (!handle.sock &&
	    REAL(getsockopt)(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }))
		return -1;
	if (handle.sock)
		tw_send_rehearse(handle, bytes);
	else if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
		tw_warn("MSG_EXA_WARM does nothing on a socket that is not accelerated",
			"`tickwire stat` says why it is not");
	return (ssize_t)bytes;
}

/* These differ only in the real call. */
enum call {
	WRITE,
	SEND
};

static TW_APART ssize_t send_in_full(int fd, const void *data, size_t bytes, int flags,
				     enum call call)
{
	ssize_t result = transmit_flat(fd, data, bytes, flags);

	if (result == TW_ASK_KERNEL && (flags & MSG_EXA_WARM))
		return rehearse(fd, bytes);
	return call == WRITE ? TW_CONCLUDE(result, write, fd, data, bytes)
			     : TW_CONCLUDE(result, send, fd, data, bytes, flags);
}

static TW_APART TW_WHOLE ssize_t send_flat(int fd, const void *data, size_t bytes, int flags,
					   enum call call)
{
	struct tw_handle handle = tw_fd_cached(fd);

	if (handle.sock && tw_likely(!(flags & ~PLAIN_FLAGS)) && tw_likely(data) &&
	    tw_likely(!tw_load(tw_cancelling)) && tw_likely(tw_send_now(handle, data, bytes)))
		return (ssize_t)bytes;
	return send_in_full(fd, data, bytes, flags, call);
}

TW_EXPORT ssize_t write(int fd, const void *data, size_t bytes)
{
	return send_flat(fd, data, bytes, 0, WRITE);
}

TW_EXPORT ssize_t send(int fd, const void *data, size_t bytes, int flags)
{
	return send_flat(fd, data, bytes, flags, SEND);
}

static TW_APART ssize_t sendto_in_full(int fd, const void *data, size_t bytes, int flags,
				       __CONST_SOCKADDR_ARG to, socklen_t to_bytes)
{
	struct tw_message message;
	ssize_t result = TW_ASK_KERNEL;

	if (tw_message_flat(&message, data, bytes, flags))
		result = transmit_to(fd, &message, to.__sockaddr__, to_bytes);
	if (result == TW_ASK_KERNEL && (flags & MSG_EXA_WARM))
		return rehearse(fd, bytes);
	return TW_CONCLUDE(result, sendto, fd, data, bytes, flags, to, to_bytes);
}

TW_EXPORT TW_WHOLE ssize_t sendto(int fd, const void *data, size_t bytes, int flags,
				  __CONST_SOCKADDR_ARG to, socklen_t to_bytes)
{
	const struct sockaddr_in *name = to.__sockaddr_in__;
	struct tw_handle handle = tw_fd_cached(fd);

	if (!name && !to_bytes)
		return send_flat(fd, data, bytes, flags, SEND);
	if (handle.sock && tw_likely(tw_is_datagram(handle) && !(flags & ~PLAIN_FLAGS) && data &&
				     !tw_load(tw_cancelling) && name && to_bytes == sizeof(*name) &&
				     name->sin_family == AF_INET && name->sin_port &&
				     tw_send_datagram_now(handle, data, bytes,
							  (struct tw_addr){ name->sin_addr.s_addr },
							  name->sin_port)))
		return (ssize_t)bytes;
	return sendto_in_full(fd, data, bytes, flags, to, to_bytes);
}

/* Gathering a short message is quicker than the general path. NULL if it is not short. */
static const void *flattened(struct tw_cursor data, char space[GATHERED_BYTES])
{
	if (!data.left || data.left > GATHERED_BYTES)
		return NULL;
	if (data.room == data.left)
		return data.at;
	for (size_t done = 0, part; data.left; done += part) {
		part = tw_cursor_span(&data, data.left);
		memmove(space + done, data.at, part);
		tw_cursor_advance(&data, part);
	}
	return space;
}

TW_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
	struct tw_message message;
	ssize_t result = TW_ASK_KERNEL;

	/* Unlike the other calls, it sends no empty datagram. */
	if (tw_fd_socket(fd).sock && tw_message_vector(&message, parts, count, 0) &&
	    message.data.left) {
		char space[GATHERED_BYTES];
		const void *flat = flattened(message.data, space);

		if (flat)
			return send_flat(fd, flat, message.data.left, 0, WRITE);
		result = transmit_to(fd, &message, NULL, 0);
	}
	return TW_CONCLUDE(result, writev, fd, parts, count);
}

TW_EXPORT ssize_t sendmsg(int fd, const struct msghdr *header, int flags)
{
	bool adopted = tw_fd_socket(fd).sock, ours = adopted || tw_fd_kind(fd) == TW_FD_NEW_UDP;
	struct tw_message message;
	ssize_t result = TW_ASK_KERNEL;

	if ((flags & MSG_EXA_WARM) && header)
		return tw_message_vector(&message, header->msg_iov, header->msg_iovlen, flags)
			       ? rehearse(fd, message.data.left)
			       : 0;
	if (ours && header && !header->msg_controllen &&
	    tw_message_vector(&message, header->msg_iov, header->msg_iovlen, flags)) {
		const struct sockaddr *name = header->msg_namelen ? header->msg_name : NULL;
		char space[GATHERED_BYTES];
		const void *flat = adopted && !(flags & ~ORDINARY_FLAGS)
					   ? flattened(message.data, space)
					   : NULL;

		/* Linux cuts a long name short here, and sendto() refuses it. */
		if (flat && header->msg_namelen <= sizeof(struct sockaddr_storage))
			return sendto(fd, flat, message.data.left, flags, name,
				      name ? header->msg_namelen : 0);
		result = transmit_to(fd, &message, name, header->msg_namelen);
	}
	if (tw_likely(result >= 0))
		return result;
	result = TW_CONCLUDE(result, sendmsg, fd, header, flags);
	if (result >= 0)
		tw_rights_sent(header);
	return result;
}
