// SPDX-License-Identifier: GPL-2.0-only
/* The module's part in the timestamps of adopted sockets; see uapi/stamp.h. */
#include <linux/errqueue.h>
#include <linux/net_tstamp.h>

#include "compat.h"
#include "socket.h"

/* A stack reports these only once they have been asked for in full. */
static u16 tw_stamps_received(const struct sock *sk, u32 flags)
{
	u16 wanted = 0;

	if (sock_flag(sk, SOCK_RCVTSTAMP))
		wanted = sock_flag(sk, SOCK_RCVTSTAMPNS) ? TW_STAMP_TIMESPEC : TW_STAMP_TIMEVAL;
	if ((flags & SOF_TIMESTAMPING_SOFTWARE) &&
	    ((flags & SOF_TIMESTAMPING_RX_SOFTWARE) || (wanted && !(flags & TW_SOF_RX_FILTER))))
		wanted |= TW_STAMP_RX_SOFTWARE;
	if ((flags & SOF_TIMESTAMPING_RAW_HARDWARE) &&
	    ((flags & SOF_TIMESTAMPING_RX_HARDWARE) || !(flags & TW_SOF_RX_FILTER)))
		wanted |= TW_STAMP_RX_HARDWARE;
	return wanted;
}

u16 tw_stamps_wanted(const struct sock *sk)
{
	static const struct {
		u32 linux_flag;
		u16 ours;
	} same[] = {
		{ SOF_TIMESTAMPING_TX_SCHED, TW_STAMP_TX_SCHED },
		{ SOF_TIMESTAMPING_TX_SOFTWARE, TW_STAMP_TX_SOFTWARE },
		{ SOF_TIMESTAMPING_TX_HARDWARE, TW_STAMP_TX_HARDWARE },
		{ SOF_TIMESTAMPING_TX_ACK, TW_STAMP_TX_ACK },
		{ SOF_TIMESTAMPING_OPT_TX_SWHW, TW_STAMP_TX_BOTH },
		{ SOF_TIMESTAMPING_OPT_ID, TW_STAMP_ID },
		{ TW_SOF_ID_TCP, TW_STAMP_ID_UNSENT },
	};
	u32 flags = READ_ONCE(sk->sk_tsflags);
	u16 wanted = tw_stamps_received(sk, flags);

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		if (flags & same[i].linux_flag)
			wanted |= same[i].ours;
	return wanted | (sock_flag(sk, SOCK_TSTAMP_NEW) ? TW_STAMP_NEW : 0);
}

/* SIOCGSTAMP. As on Linux, it works from the first call on. */
int tw_socket_gettstamp(struct socket *sock, void __user *to, bool timeval, bool time32)
{
	struct tw_endpoint *ep = tw_socket_endpoint(tw_socket(sock));

	if (ep) {
		if (!xchg(&ep->asks_last_stamp, true))
			tw_socket_refresh(tw_socket(sock));
		tw_endpoint_put(ep);
	}
	return sock_gettstamp(sock, to, timeval, time32);
}

/* TW_SO_STAMP_IDS */
int tw_stamps_set_ids(struct tw_socket *ts, bool on)
{
	struct sock *sk = ts->sock->sk;
	int err = -EINVAL;

	lock_sock(sk);
	if (sk_is_tcp(sk) && ts->sock->state != SS_UNCONNECTED &&
	    rcu_access_pointer(ts->endpoint)) {
		WRITE_ONCE(sk->sk_tsflags, (sk->sk_tsflags & ~SOF_TIMESTAMPING_OPT_ID) |
						   (on ? SOF_TIMESTAMPING_OPT_ID : 0));
		err = 0;
	}
	release_sock(sk);
	return err;
}

/* Of the byte at `position` of a connection's receive stream, which must not have been taken. */
struct tw_stamp tw_stamp_of_byte(struct tw_endpoint *ep, u64 position)
{
	unsigned long offset = TW_ARENA_STAMPS + ep->slot * TW_STAMPS_BYTES;
	u64 count = smp_load_acquire(&ep->shared->stamp_runs);
	struct page *page = count ? xa_load(&ep->stack->pages, offset >> PAGE_SHIFT) : NULL;

	if (!page)
		return (struct tw_stamp){};
	return tw_stamp_at(page_address(page) + offset_in_page(offset), count, position);
}

void tw_stamp_put(struct tw_endpoint *ep, struct msghdr *msg, struct tw_stamp stamp)
{
	struct tw_stamp_message messages[2];
	int count = tw_stamp_messages(tw_stamps_wanted(ep->sk), stamp, messages);

	for (int i = 0; i < count; i++)
		put_cmsg(msg, SOL_SOCKET, messages[i].type, messages[i].bytes, messages[i].words);
}

/* As Linux makes it for SOF_TIMESTAMPING_OPT_TSONLY. Like Linux, it drops what has no room. */
static void tw_stamp_queue(struct sock *sk, u32 type, u32 key, struct tw_stamp stamp)
{
	struct sk_buff *skb = alloc_skb(0, GFP_KERNEL);

	if (!skb)
		return;
	SKB_EXT_ERR(skb)->ee = (struct sock_extended_err){
		.ee_errno = ENOMSG,
		.ee_origin = SO_EE_ORIGIN_TIMESTAMPING,
		.ee_info = type,
		.ee_data = key,
	};
	skb->tstamp = stamp.software;
	skb_hwtstamps(skb)->hwtstamp = stamp.hardware;
	if (sock_queue_err_skb(sk, skb))
		kfree_skb(skb);
}

/* TW_CALL_STAMP */
void tw_stamp_report(struct tw_endpoint *ep, const struct tw_stamp_report *report)
{
	const struct tw_stamp software = { .software = report->stamp.software };
	struct sock *sk = ep->sk;
	u32 key = 0;

	if (!rcu_access_pointer(ep->owner))
		return;
	if (READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_OPT_ID)
		key = ep->kind == TW_KIND_DATAGRAM ? atomic_fetch_inc(&sk->sk_tskey) : report->key;
	if (report->kinds & TW_STAMP_TX_SCHED)
		tw_stamp_queue(sk, SCM_TSTAMP_SCHED, key, software);
	if (report->kinds & TW_STAMP_TX_SOFTWARE)
		tw_stamp_queue(sk, SCM_TSTAMP_SND, key, software);
	if (report->kinds & TW_STAMP_TX_HARDWARE)
		tw_stamp_queue(sk, SCM_TSTAMP_SND, key,
			       (struct tw_stamp){ .hardware = report->stamp.hardware });
	if (report->kinds & TW_STAMP_TX_ACK)
		tw_stamp_queue(sk, SCM_TSTAMP_ACK, key, software);
}
