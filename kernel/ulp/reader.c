// SPDX-License-Identifier: GPL-2.0-only
/* Reading from an offloaded socket. Linux's own loop would copy placed bytes onto themselves. */
#include <net/tcp.h>

#include "ulp.h"

#define TW_ULP_PLAIN_FLAGS (MSG_PEEK | MSG_TRUNC | MSG_OOB | MSG_ERRQUEUE)

struct tw_ulp_reading {
	const struct tw_ulp_reader *reader;
	struct iov_iter *to;
	struct tw_nvme_report report;
};

/* How many of the bytes at `from` are the very memory that comes next in `to`. It passes those. */
static size_t tw_ulp_pass_placed(struct iov_iter *to, const void *from, size_t bytes)
{
	struct page *page;
	size_t offset;
	ssize_t got;

	if (likely(iov_iter_is_bvec(to))) {
		if (page_address(to->bvec->bv_page) + to->bvec->bv_offset + to->iov_offset != from)
			return 0;
		bytes = min(bytes, to->bvec->bv_len - to->iov_offset);
		iov_iter_advance(to, bytes);
		return bytes;
	}
	/* By the page that the address means now, whatever was mapped there at registration. */
	got = user_backed_iter(to) ? iov_iter_get_pages2(to, &page, bytes, 1, &offset) : 0;
	if (got <= 0)
		return 0;
	put_page(page);
	if (page_address(page) + offset == from)
		return got;
	iov_iter_revert(to, got);
	return 0;
}

struct tw_ulp_taking {
	struct iov_iter *to;
	u32 skip, left, placed;
};

static __always_inline bool tw_ulp_take_run(struct tw_ulp_taking *taking, const void *from,
					    u32 bytes, bool may_be_placed)
{
	if (taking->skip >= bytes) {
		taking->skip -= bytes;
		return true;
	}
	from += taking->skip;
	bytes = min(bytes - taking->skip, taking->left);
	taking->skip = 0;
	taking->left -= bytes;
	while (bytes && may_be_placed) {
		size_t passed = tw_ulp_pass_placed(taking->to, from, bytes);

		if (!passed)
			break;
		taking->placed += passed;
		from += passed;
		bytes -= passed;
	}
	return !bytes || copy_to_iter(from, bytes, taking->to) == bytes;
}

static bool tw_ulp_take_packet(struct tw_ulp_taking *taking, struct sk_buff *skb)
{
	const skb_frag_t *fragment = skb_shinfo(skb)->frags;
	const skb_frag_t *end = fragment + skb_shinfo(skb)->nr_frags;
	struct sk_buff *next;

	if (taking->skip >= skb->len) {
		taking->skip -= skb->len;
		return true;
	}
	if (!tw_ulp_take_run(taking, skb->data, skb_headlen(skb), false))
		return false;
	for (; fragment < end && taking->left; fragment++)
		if (!skb_frag_address(fragment) ||
		    !tw_ulp_take_run(taking, skb_frag_address(fragment), skb_frag_size(fragment),
				     true))
			return false;
	for (next = skb_shinfo(skb)->frag_list; next && taking->left; next = next->next)
		if (!tw_ulp_take_packet(taking, next))
			return false;
	return true;
}

int tw_ulp_take(const struct tw_ulp_reader *reader, struct sk_buff *skb, u32 offset,
		struct iov_iter *to, u32 bytes)
{
	struct tw_ulp_taking taking = { to, offset, bytes };
	size_t room = iov_iter_count(to);

	if (bytes > room || !tw_ulp_take_packet(&taking, skb) || taking.left) {
		iov_iter_revert(to, room - iov_iter_count(to));
		return -EFAULT;
	}
	this_cpu_add(reader->counts->skipped_bytes, taking.placed);
	this_cpu_add(reader->counts->copied_bytes, bytes - taking.placed);
	return taking.placed;
}

static int tw_ulp_read_packet(read_descriptor_t *progress, struct sk_buff *skb, unsigned int offset,
			      size_t bytes)
{
	struct tw_ulp_reading *reading = progress->arg.data;
	int placed;

	bytes = min(bytes, progress->count);
	if (!bytes)
		return 0;
	placed = tw_ulp_take(reading->reader, skb, offset, reading->to, bytes);
	if (placed < 0)
		return placed;
	reading->report.placed += placed;
	if (!tw_skb_checked(skb))
		reading->report.flags &= ~TW_NVME_CHECKED;
	progress->count -= bytes;
	return bytes;
}

static int tw_ulp_read_queued(struct sock *sk, struct tw_ulp_reading *reading, size_t bytes)
{
	read_descriptor_t progress = { .count = bytes, .arg.data = reading };
	int got;

	lock_sock(sk);
	got = tcp_read_sock(sk, &progress, tw_ulp_read_packet);
	release_sock(sk);
	return got;
}

/* Waiting, time-outs, signals, errors and the end of the stream are Linux's, through a peek. */
static int tw_ulp_read_some(struct sock *sk, struct tw_ulp_reading *reading, size_t bytes,
			    int flags)
{
	struct msghdr plain = {};
	int got = tw_ulp_read_queued(sk, reading, bytes), unused;

	if (got)
		return got;
	flags &= MSG_DONTWAIT;
	plain.msg_iter = *reading->to;
	got = tcp_prot.recvmsg(sk, &plain, 1, flags | MSG_PEEK | MSG_TRUNC, &unused);
	if (got <= 0)
		return got;
	got = tw_ulp_read_queued(sk, reading, bytes);
	if (got)
		return got;
	/* Another reader was quicker, or urgent data is in the way. */
	reading->report.flags &= ~TW_NVME_CHECKED;
	plain.msg_iter = *reading->to;
	got = tcp_prot.recvmsg(sk, &plain, bytes, flags, &unused);
	*reading->to = plain.msg_iter;
	return got;
}

/* As Linux does, a read that has some bytes leaves the connection's error to the next. */
static void tw_ulp_keep_error(struct sock *sk, int err)
{
	if (err != -EAGAIN && err != -EINTR && err != -ERESTARTSYS && err != -EFAULT)
		cmpxchg(&sk->sk_err, 0, -err);
}

static bool tw_ulp_reads_plainly(const struct sock *sk, int flags)
{
	const struct tw_ulp_queue *queue = tw_ulp_queue_of(sk);

	return !queue || READ_ONCE(queue->stopped) || (flags & TW_ULP_PLAIN_FLAGS) ||
	       READ_ONCE(sk->sk_peek_off) >= 0;
}

/* TCP_INQ, and io_uring's own question. */
static void tw_ulp_tell_queued(struct sock *sk, struct msghdr *message)
{
	if (!message->msg_get_inq && !tcp_sk(sk)->recvmsg_inq)
		return;
	lock_sock(sk);
	message->msg_inq = tcp_inq(sk) ?: sock_flag(sk, SOCK_DONE);
	release_sock(sk);
	if (tcp_sk(sk)->recvmsg_inq)
		put_cmsg(message, SOL_TCP, TCP_CM_INQ, sizeof(message->msg_inq), &message->msg_inq);
}

int tw_ulp_recvmsg(struct sock *sk, struct msghdr *message, size_t bytes, int flags,
		   int *name_bytes)
{
	const struct tw_ulp_reader *reader = tw_ulp_reader_of(sk);
	struct tw_ulp_reading reading = { reader,
					  &message->msg_iter,
					  { .flags = TW_NVME_CHECKED } };
	size_t enough = sock_rcvlowat(sk, flags & MSG_WAITALL, bytes);
	int got, total = 0;

	if (!reader || !bytes || tw_ulp_reads_plainly(sk, flags))
		return tcp_prot.recvmsg(sk, message, bytes, flags, name_bytes);
	do {
		got = tw_ulp_read_some(sk, &reading, bytes - total, flags);
		total += max(got, 0);
	} while (got > 0 && total < enough);
	if (!total)
		return got;
	if (got < 0)
		tw_ulp_keep_error(sk, got);
	if (READ_ONCE(reader->asking))
		reading.report.flags |= TW_NVME_ASKING;
	if (message->msg_controllen)
		put_cmsg(message, SOL_TW_NVME, TW_NVME_REPORT, sizeof(reading.report),
			 &reading.report);
	tw_ulp_tell_queued(sk, message);
	return total;
}
