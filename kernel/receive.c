// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reading a slot's stream, by the rules in uapi/stream.h. The library may be reading it too, and
 * may have written anything to it: EIO reports a stream that makes no sense.
 */
#include <linux/uio.h>
#include <net/inet_sock.h>
#include <net/ipv6.h>

#include "socket.h"

#define TW_TURN_DATAGRAMS 32

/* Not an errno: another reader took the bytes first. */
#define TW_OVERTAKEN (-MAX_ERRNO)

/* How many bytes there are to read, and where they start. */
u64 tw_stream_bytes(struct tw_endpoint *ep, u64 *head)
{
	/* A dead stack's connections are no use to accept, but its data is still good. */
	u32 gone = TW_NOTICE_RELEASED | (ep->kind == TW_KIND_LISTENER ? TW_NOTICE_DEAD : 0);
	s64 bytes;

	*head = smp_load_acquire(&ep->shared->rx.head);
	bytes = smp_load_acquire(&ep->shared->rx.tail) - *head;
	return tw_endpoint_notices(ep) & gone ? 0 : clamp_t(s64, bytes, 0, TW_STREAM_BYTES);
}

static int tw_stream_copy(struct tw_endpoint *ep, u64 position, struct iov_iter *to, size_t bytes)
{
	while (bytes) {
		u16 chunk = READ_ONCE(
			ep->shared->rx.chunks[position / TW_CHUNK_BYTES % TW_STREAM_CHUNKS]);
		unsigned long offset =
			TW_ARENA_CHUNKS + chunk * TW_CHUNK_BYTES + position % TW_CHUNK_BYTES;
		size_t part = min_t(size_t, bytes, PAGE_SIZE - offset_in_page(offset));
		struct page *page = xa_load(&ep->stack->pages, offset >> PAGE_SHIFT);

		if (!page)
			return -EIO;
		if (copy_to_iter(page_address(page) + offset_in_page(offset), part, to) != part)
			return -EFAULT;
		position += part;
		bytes -= part;
	}
	return 0;
}

int tw_stream_read(struct tw_endpoint *ep, u64 position, void *to, size_t bytes)
{
	struct kvec vector = { to, bytes };
	struct iov_iter iter;

	iov_iter_kvec(&iter, ITER_DEST, &vector, 1, bytes);
	return tw_stream_copy(ep, position, &iter, bytes);
}

/* Moves the head on by `bytes` if it is still `head`, which shows that the copy is good. */
bool tw_stream_take(struct tw_endpoint *ep, u64 head, u64 bytes)
{
	return cmpxchg(&ep->shared->rx.head, head, head + bytes) == head;
}

static int tw_datagram_header(struct tw_endpoint *ep, u64 head, u64 available,
			      struct tw_datagram *datagram)
{
	if (available < sizeof(*datagram) || tw_stream_read(ep, head, datagram, sizeof(*datagram)))
		return -EIO;
	return tw_datagram_record_bytes(datagram) > available ? -EIO : 0;
}

/* SIOCINQ. Negative if Linux has the answer. */
int tw_receive_pending(struct tw_endpoint *ep)
{
	struct tw_datagram datagram;
	u64 head, available = tw_stream_bytes(ep, &head);

	if (ep->kind == TW_KIND_STREAM)
		return available;
	if (ep->kind == TW_KIND_LISTENER)
		return -ENODATA;
	if (!READ_ONCE(ep->underneath_first) && !tw_datagram_header(ep, head, available, &datagram))
		return datagram.bytes;
	/* The datagram that Linux measures must be the next one read. */
	WRITE_ONCE(ep->underneath_first, true);
	tw_endpoint_review(ep);
	return -ENODATA;
}

/*
 * Settles an attempt to copy from `head`, which began with `room` bytes left in the message. It
 * takes `bytes` from the stream, and undoes the copy unless all went well.
 */
static int tw_receive_commit(struct tw_endpoint *ep, struct msghdr *msg, size_t room, u64 head,
			     u64 bytes, int err)
{
	if (!tw_stream_take(ep, head, bytes))
		err = TW_OVERTAKEN;
	else if (bytes)
		tw_endpoint_raise(ep, TW_EVENT_READ);
	if (err)
		iov_iter_revert(&msg->msg_iter, room - iov_iter_count(&msg->msg_iter));
	return err;
}

static int tw_receive_retry(long timeout)
{
	cond_resched();
	return signal_pending(current) ? sock_intr_errno(timeout) : 0;
}

/* Returns how many it copied, or -EAGAIN if there are none beyond the first `seen`. */
static int tw_receive_bytes(struct tw_endpoint *ep, struct msghdr *msg, size_t bytes, u64 seen,
			    int flags, struct tw_stamp *stamp)
{
	size_t room = iov_iter_count(&msg->msg_iter);
	u64 head, available = tw_stream_bytes(ep, &head);
	int err = 0;

	if (available <= seen)
		return -EAGAIN;
	bytes = min_t(u64, bytes, available - seen);
	if (bytes)
		*stamp = tw_stamp_of_byte(ep, head + seen + bytes - 1);
	if (!(flags & MSG_TRUNC))
		err = tw_stream_copy(ep, head + seen, &msg->msg_iter, bytes);
	return tw_receive_commit(ep, msg, room, head, err || (flags & MSG_PEEK) ? 0 : bytes, err)
		       ?: bytes;
}

/* Why a connection has nothing to read: 0 for its end, its error, or -EAGAIN for "not yet". */
static int tw_receive_end(struct tw_endpoint *ep, u32 state)
{
	int err;

	/* A reset after the peer's FIN concerns only writers. */
	if ((state & TW_STATE_RX_ENDED) && READ_ONCE(ep->sk->sk_err) == EPIPE)
		return 0;
	err = sock_error(ep->sk);
	if (err || (state & (TW_STATE_RX_ENDED | TW_STATE_CLOSED)))
		return err;
	return tw_endpoint_notices(ep) & TW_NOTICE_RX_SHUT ? 0 : -EAGAIN;
}

static bool tw_receive_ended(struct tw_endpoint *ep, u32 state)
{
	return (state & (TW_STATE_RX_ENDED | TW_STATE_CLOSED)) || READ_ONCE(ep->sk->sk_err) ||
	       (tw_endpoint_notices(ep) & TW_NOTICE_RX_SHUT);
}

static int tw_receive_stream(struct tw_socket *ts, struct tw_endpoint *ep, struct msghdr *msg,
			     size_t bytes, int flags, struct tw_stamp *stamp)
{
	long timeout = sock_rcvtimeo(ep->sk, flags & MSG_DONTWAIT);
	int target = sock_rcvlowat(ep->sk, flags & MSG_WAITALL, bytes), copied = 0, result;

	if (flags & MSG_OOB)
		return -EINVAL;
	msg->msg_namelen = 0;
	do {
		/* Read first, so that no byte can come between an empty stream and its end. */
		u32 state = tw_endpoint_state(ep);
		u64 seen = flags & MSG_PEEK ? copied : 0;

		result = tw_receive_bytes(ep, msg, bytes - copied, seen, flags, stamp);
		if (result >= 0) {
			copied += result;
			if (copied >= target || !bytes)
				return copied;
			result = 0;
		} else if (result == TW_OVERTAKEN) {
			result = tw_receive_retry(timeout);
		} else if (result == -EAGAIN && tw_receive_ended(ep, state)) {
			return copied ?: tw_receive_end(ep, state);
		} else if (result == -EAGAIN) {
			result = tw_endpoint_wait(ts, ep, EPOLLIN | EPOLLERR, seen, &timeout);
			/* Like Linux, wait only once for no bytes. */
			if (!bytes)
				return result;
		}
	} while (!result);
	return copied ?: result;
}

static void tw_receive_name(const struct sock *sk, struct msghdr *msg,
			    const struct tw_datagram *datagram)
{
	struct sockaddr_in6 *mapped = msg->msg_name;
	struct sockaddr_in *from = msg->msg_name;

	if (!from)
		return;
	if (sk->sk_family == AF_INET6) {
		*mapped = (struct sockaddr_in6){ AF_INET6, datagram->from_port };
		ipv6_addr_set_v4mapped(datagram->from.v4, &mapped->sin6_addr);
		msg->msg_namelen = sizeof(*mapped);
	} else {
		*from = (struct sockaddr_in){ AF_INET, datagram->from_port, { datagram->from.v4 } };
		msg->msg_namelen = sizeof(*from);
	}
}

static int tw_receive_record(struct tw_endpoint *ep, struct msghdr *msg, size_t bytes, int flags)
{
	size_t room = iov_iter_count(&msg->msg_iter);
	u64 head, available = tw_stream_bytes(ep, &head);
	struct tw_datagram datagram;
	struct tw_stamp stamp = {};
	int err;

	if (!available)
		return -EAGAIN;
	if (tw_datagram_header(ep, head, available, &datagram))
		return tw_stream_take(ep, head, 0) ? -EIO : TW_OVERTAKEN;
	bytes = min_t(size_t, bytes, datagram.bytes);
	err = tw_stream_copy(ep, head + sizeof(datagram), &msg->msg_iter, bytes);
	if (!err && datagram.stamped)
		err = tw_stream_read(ep, head + sizeof(datagram) + datagram.bytes, &stamp,
				     sizeof(stamp));
	/* Like Linux, drop a datagram that could not be copied. */
	err = tw_receive_commit(ep, msg, room, head,
				flags & MSG_PEEK ? 0 : tw_datagram_record_bytes(&datagram), err);
	if (err)
		return err;
	tw_receive_name(ep->sk, msg, &datagram);
	/* And stamp one now that was queued before the option was set. */
	if (!stamp.software && sock_flag(ep->sk, SOCK_RCVTSTAMP))
		stamp.software = ktime_get_real_ns();
	tw_stamp_put(ep, msg, stamp);
	if (bytes < datagram.bytes)
		msg->msg_flags |= MSG_TRUNC;
	return flags & MSG_TRUNC ? datagram.bytes : bytes;
}

/* While both queues have datagrams, neither may starve the other. */
static void tw_receive_took(struct tw_endpoint *ep, bool underneath, int flags)
{
	u8 streak = READ_ONCE(ep->streak) + 1;

	if (flags & MSG_PEEK) {
		WRITE_ONCE(ep->underneath_first, underneath);
	} else if (!(tw_endpoint_notices(ep) & TW_NOTICE_UNDERNEATH)) {
		WRITE_ONCE(ep->streak, 0);
	} else {
		WRITE_ONCE(ep->streak, streak % TW_TURN_DATAGRAMS);
		if (streak >= TW_TURN_DATAGRAMS)
			WRITE_ONCE(ep->underneath_first, !underneath);
	}
}

static int tw_receive_either(struct tw_socket *ts, struct tw_endpoint *ep, struct msghdr *msg,
			     size_t bytes, int flags)
{
	bool skipped = READ_ONCE(ep->underneath_first);
	int result = skipped ? -EAGAIN : tw_receive_record(ep, msg, bytes, flags);
	bool underneath = result == -EAGAIN;

	if (underneath)
		result = ts->linux_ops->recvmsg(ts->sock, msg, bytes, flags | MSG_DONTWAIT);
	if (result >= 0)
		tw_receive_took(ep, underneath, flags);
	return skipped && result == -EAGAIN ? TW_OVERTAKEN : result;
}

static int tw_receive_datagram(struct tw_socket *ts, struct tw_endpoint *ep, struct msghdr *msg,
			       size_t bytes, int flags)
{
	long timeout = sock_rcvtimeo(ep->sk, flags & MSG_DONTWAIT);
	int result;

	do {
		/* Linux reports a UDP socket's error ahead of its datagrams. */
		tw_endpoint_review(ep);
		result = sock_error(ep->sk) ?: tw_receive_either(ts, ep, msg, bytes, flags);
		if (result == TW_OVERTAKEN)
			result = tw_receive_retry(timeout);
		else if (result != -EAGAIN)
			return result;
		else if (timeout && (tw_endpoint_notices(ep) & TW_NOTICE_RX_SHUT))
			return 0;
		else
			result = tw_endpoint_wait(ts, ep, EPOLLIN | EPOLLERR, 0, &timeout);
	} while (!result);
	return result;
}

int tw_socket_recvmsg(struct socket *sock, struct msghdr *msg, size_t bytes, int flags)
{
	struct tw_socket *ts = tw_socket(sock);
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	struct tw_stamp stamp = {};
	int result;

	if (!ep)
		return ts->linux_ops->recvmsg(sock, msg, bytes, flags);
	if (ep->kind == TW_KIND_LISTENER || (flags & MSG_ERRQUEUE))
		result = ts->linux_ops->recvmsg(sock, msg, bytes, flags);
	else if (ep->kind == TW_KIND_STREAM)
		result = tw_receive_stream(ts, ep, msg, bytes, flags, &stamp);
	else
		result = tw_receive_datagram(ts, ep, msg, bytes, flags);
	if (result > 0 && stamp.software)
		tw_stamp_put(ep, msg, stamp);
	tw_endpoint_review(ep);
	tw_endpoint_put(ep);
	return result;
}
