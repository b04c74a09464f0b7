// SPDX-License-Identifier: GPL-2.0-only
/*
 * Transmit digests. The card keeps each digest that it has made, so a retransmission needs nothing
 * from the host. The host's part is to keep a span in the card until it is acknowledged, and to see
 * that a placeholder leaves by no way but through the engine.
 */
#include <linux/if_vlan.h>
#include <linux/nvme-tcp.h>
#include <net/tcp.h>

#include "../compat.h"
#include "../stack.h"
#include "ulp.h"

#define TW_ULP_SPAN_LIMIT SZ_512M /* well within what sequence numbers can tell apart */
#define TW_ULP_WARY	  (10 * HZ)

#ifdef CONFIG_SOCK_VALIDATE_XMIT
#define tw_ulp_set_guard(sk, guard) WRITE_ONCE((sk)->sk_validate_xmit_skb, guard)
#else
#define tw_ulp_set_guard(sk, guard) ((void)(guard))
#endif

/* Routes, tunnels and NAT can all take a packet out of the engine's sight. */
static bool tw_ulp_engine_will_see(const struct tw_ulp_queue *queue, const struct sock *sk,
				   const struct net_device *device, const struct sk_buff *skb)
{
	const struct inet_sock *inet = inet_sk(sk);
	u16 vlan;

	if (tw_link_of(device, &vlan) != queue->port)
		return false;
	if (!vlan)
		vlan = skb_vlan_tag_present(skb) ? skb_vlan_tag_get_id(skb)
						 : tw_frame_vlan(skb->data);
	return vlan == queue->vlan && vlan_get_protocol(skb) == htons(ETH_P_IP) &&
	       ip_hdr(skb)->protocol == IPPROTO_TCP && !ip_is_fragment(ip_hdr(skb)) &&
	       ip_hdr(skb)->saddr == inet->inet_saddr && ip_hdr(skb)->daddr == inet->inet_daddr &&
	       tcp_hdr(skb)->source == inet->inet_sport && tcp_hdr(skb)->dest == inet->inet_dport;
}

static void tw_ulp_grow_wary(struct tw_ulp_spans *spans)
{
	WRITE_ONCE(spans->wary_until, get_jiffies_64() + TW_ULP_WARY);
}

/* After a drop inside the host, the card holds back the rest of that PDU. That is slow. */
static void tw_ulp_watch_order(struct tw_ulp_spans *spans, const struct sk_buff *skb)
{
	u32 bytes = skb->len - skb_tcp_all_headers(skb), seq = ntohl(tcp_hdr(skb)->seq);

	WRITE_ONCE(spans->path_seen, true);
	if (bytes && after(seq, spans->sent_seq))
		tw_ulp_grow_wary(spans);
	if (bytes && after(seq + bytes, spans->sent_seq))
		spans->sent_seq = seq + bytes;
}

/*
 * Whether a packet may leave by another way. The card cannot count the wraps of sequence numbers
 * that it does not see, so it must forget its spans.
 */
static bool tw_ulp_allow_detour(struct tw_ulp_queue *queue, const struct sock *sk)
{
	struct tw_ulp_spans *spans = &queue->spans;
	bool allowed;

	spin_lock_bh(&queue->lock);
	tw_ulp_grow_wary(spans);
	allowed = READ_ONCE(tcp_sk(sk)->bytes_acked) >= spans->last_end;
	if (allowed && spans->last_end && queue->registers) {
		tw_ulp_write(queue, TW_NVME_FORGET_SPANS, 1);
		spans->last_end = 0;
	}
	spin_unlock_bh(&queue->lock);
	return allowed;
}

static struct sk_buff *tw_ulp_guard(struct sock *sk, struct net_device *device, struct sk_buff *skb)
{
	struct tw_ulp_queue *queue = tw_ulp_queue_of(sk);

	if (!queue)
		return skb;
	if (likely(tw_ulp_engine_will_see(queue, sk, device, skb))) {
		if (!is_vlan_dev(device))
			tw_ulp_watch_order(&queue->spans, skb);
		return skb;
	}
	if (tw_ulp_allow_detour(queue, sk))
		return skb;
	kfree_skb(skb);
	return NULL;
}

/* Without the guard no path is ever seen, and so no digest is left to the card. */
void tw_ulp_spans_start(struct tw_ulp_queue *queue, struct sock *sk)
{
	queue->spans.sent_seq = tcp_sk(sk)->snd_nxt;
	if (queue->data_digest)
		tw_ulp_set_guard(sk, tw_ulp_guard);
}

void tw_ulp_spans_end(struct sock *sk)
{
	tw_ulp_set_guard(sk, NULL);
}

static int tw_ulp_span_try_add(struct tw_ulp_queue *queue, struct sock *sk,
			       const struct tw_nvme_tx_digest *given)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	struct tw_ulp_spans *spans = &queue->spans;
	u64 start = tp->bytes_acked + (tp->write_seq - tp->snd_una) + given->after;
	u64 *end = &spans->ends[spans->added % TW_NVME_SPANS];

	if (queue->stopped)
		return -ENOTCONN;
	if (!queue->data_digest || !given->bytes || given->bytes > TW_ULP_SPAN_LIMIT ||
	    given->after > TW_ULP_SPAN_LIMIT || start < spans->last_end)
		return -EINVAL;
	/* A signature would cover the placeholder. */
	if (!tw_ulp_port_does(queue->port, TW_FLAG_ULP_TX_DIGEST) || tw_tcp_is_signed(tp))
		return -EOPNOTSUPP;
	/* A route that has changed is gone from the socket until its next packet. */
	if (!READ_ONCE(spans->path_seen) || get_jiffies_64() < READ_ONCE(spans->wary_until) ||
	    !__sk_dst_check(sk, 0))
		return -EAGAIN;
	if (*end > tp->bytes_acked)
		return -ENOBUFS;
	tw_ulp_write(queue, TW_NVME_SPAN_SEQ, tp->write_seq + given->after);
	tw_ulp_write(queue, TW_NVME_SPAN_BYTES, given->bytes);
	*end = start + given->bytes + NVME_TCP_DIGEST_LENGTH;
	spans->last_end = *end;
	spans->added++;
	return 0;
}

int tw_ulp_span_add(struct tw_ulp_queue *queue, struct sock *sk,
		    const struct tw_nvme_tx_digest *given)
{
	int err;

	lock_sock(sk);
	spin_lock_bh(&queue->lock);
	err = tw_ulp_span_try_add(queue, sk, given);
	spin_unlock_bh(&queue->lock);
	release_sock(sk);
	tw_ulp_count(queue->port, tx_refused, !!err);
	return err;
}
