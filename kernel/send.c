// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sending through the kernel. UDP simply uses the socket underneath. TCP's bytes wait in a bounded
 * queue until the stack pulls them, which it does even after the socket has been released.
 */
#include <linux/uio.h>

#include "socket.h"

/* Senders that race may each add one piece more. */
#define TW_QUEUE_BYTES	SZ_128K
#define TW_QUEUE_PIECES 1024

struct tw_piece {
	struct list_head link;
	u32 bytes;
	u32 pulled;
	u8 data[];
};

#define TW_PIECE_BYTES (2 * PAGE_SIZE - sizeof(struct tw_piece))

static bool tw_queue_full(const struct tw_endpoint *ep)
{
	return READ_ONCE(ep->queued_bytes) >= TW_QUEUE_BYTES ||
	       READ_ONCE(ep->queued_pieces) >= TW_QUEUE_PIECES;
}

/* Copies before it locks, so that a page fault here cannot hold up the stack. */
static int tw_queue_add(struct tw_endpoint *ep, struct iov_iter *from)
{
	size_t bytes = min_t(size_t, iov_iter_count(from), TW_PIECE_BYTES);
	struct tw_piece *piece = kmalloc(struct_size(piece, data, bytes), GFP_KERNEL_ACCOUNT);

	if (!piece)
		return -ENOMEM;
	if (!copy_from_iter_full(piece->data, bytes, from)) {
		kfree(piece);
		return -EFAULT;
	}
	piece->bytes = bytes;
	piece->pulled = 0;
	mutex_lock(&ep->queue_lock);
	list_add_tail(&piece->link, &ep->queue);
	WRITE_ONCE(ep->queued_bytes, ep->queued_bytes + bytes);
	WRITE_ONCE(ep->queued_pieces, ep->queued_pieces + 1);
	tw_endpoint_notice(ep, TW_NOTICE_QUEUED, true);
	mutex_unlock(&ep->queue_lock);
	return bytes;
}

/* An engine keeps the boundaries of writes, so it gets one piece at a time. */
u32 tw_queue_pull(struct tw_endpoint *ep, u8 *to, u32 bytes)
{
	struct tw_piece *piece, *next;
	u32 pulled = 0;
	bool emptied;

	mutex_lock(&ep->queue_lock);
	list_for_each_entry_safe(piece, next, &ep->queue, link) {
		u32 part = min(bytes - pulled, piece->bytes - piece->pulled);

		memcpy(to + pulled, piece->data + piece->pulled, part);
		pulled += part;
		piece->pulled += part;
		if (piece->pulled < piece->bytes)
			break;
		list_del(&piece->link);
		kfree(piece);
		WRITE_ONCE(ep->queued_pieces, ep->queued_pieces - 1);
		if (READ_ONCE(ep->ate_port))
			break;
	}
	WRITE_ONCE(ep->queued_bytes, ep->queued_bytes - pulled);
	emptied = pulled && list_empty(&ep->queue);
	if (emptied)
		tw_endpoint_notice(ep, TW_NOTICE_QUEUED, false);
	mutex_unlock(&ep->queue_lock);
	if (emptied)
		tw_endpoint_wake(ep);
	return pulled;
}

/* When nobody else can reach the endpoint. */
void tw_queue_purge(struct tw_endpoint *ep)
{
	struct tw_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &ep->queue, link)
		kfree(piece);
}

/* 0 if bytes can be queued now, -EAGAIN if later, and -EPIPE if never. */
static int tw_send_check(struct tw_endpoint *ep)
{
	u32 state = tw_endpoint_state(ep);

	if (READ_ONCE(ep->sk->sk_err) || (state & TW_STATE_CLOSED) ||
	    (tw_endpoint_notices(ep) & TW_NOTICE_TX_SHUT))
		return -EPIPE;
	return (state & TW_STATE_CONNECTED) && !tw_queue_full(ep) ? 0 : -EAGAIN;
}

static int tw_send_stream(struct tw_socket *ts, struct tw_endpoint *ep, struct msghdr *msg)
{
	long timeout = sock_sndtimeo(ep->sk, msg->msg_flags & MSG_DONTWAIT);
	int sent = 0, result;

	if (msg->msg_flags & MSG_FASTOPEN)
		return -EISCONN;
	/* A program that has asked for zero copy would wait for notifications that never came. */
	if ((msg->msg_flags & MSG_OOB) ||
	    ((msg->msg_flags & MSG_ZEROCOPY) && sock_flag(ep->sk, SOCK_ZEROCOPY)))
		return -EOPNOTSUPP;
	do {
		result = tw_send_check(ep);
		if (result == -EAGAIN) {
			set_bit(SOCKWQ_ASYNC_NOSPACE, &ts->sock->wq.flags);
			result = tw_endpoint_wait(ts, ep, EPOLLOUT | EPOLLERR, 0, &timeout);
		} else if (!result && msg_data_left(msg)) {
			result = tw_queue_add(ep, &msg->msg_iter);
			sent += max(result, 0);
		}
	} while (result >= 0 && msg_data_left(msg));
	if (!sent)
		return sk_stream_error(ep->sk, msg->msg_flags, result);
	tw_alert_unattended(ep->stack);
	return sent;
}

int tw_socket_sendmsg(struct socket *sock, struct msghdr *msg, size_t bytes)
{
	struct tw_socket *ts = tw_socket(sock);
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	int result;

	if (!ep) {
		if ((msg->msg_flags & MSG_FASTOPEN) && READ_ONCE(ts->ate_id) >= 0)
			return -EOPNOTSUPP;
		return ts->linux_ops->sendmsg(sock, msg, bytes);
	}
	if (ep->kind == TW_KIND_STREAM) {
		result = tw_send_stream(ts, ep, msg);
		tw_endpoint_review(ep);
	} else {
		tw_endpoint_review(ep);
		result = ts->linux_ops->sendmsg(sock, msg, bytes);
		/* Sending can give the socket a port, leave it corked, or use up its error. */
		tw_socket_refresh(ts);
	}
	tw_endpoint_put(ep);
	return result;
}
