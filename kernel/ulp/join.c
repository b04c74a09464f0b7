// SPDX-License-Identifier: GPL-2.0-only
/*
 * Most frames of a large read only say that more of the same buffer is full. Making a packet of
 * each, for GRO to take apart, would be half of all that the CPU has left to do. So the driver
 * holds the last packet, and lengthens it by GRO's own rules. GRO then merges the results.
 */
#include <linux/if_vlan.h>
#include <net/tcp.h>

#include "uapi/flow.h"
#include "ulp.h"

/* A record of one piece that ends its frame. With usual headers it fits one slot. */
struct tw_ulp_plain {
	struct tw_nvme_record record;
	struct tw_nvme_piece piece;
	u8 headers[TW_SLOT_DATA - sizeof(struct tw_nvme_record) - sizeof(struct tw_nvme_piece)];
};

static struct iphdr *tw_ulp_run_ip(const struct tw_ulp_run *run, u8 *frame)
{
	return (struct iphdr *)(frame + run->link_bytes);
}

static struct tcphdr *tw_ulp_run_tcp(const struct tw_ulp_run *run, u8 *frame)
{
	return (struct tcphdr *)(tw_ulp_run_ip(run, frame) + 1);
}

/* Takes a packet that has just been rebuilt. */
void tw_ulp_run_begin(struct tw_port *port, struct tw_ulp_queue *queue, struct sk_buff *skb,
		      u8 flags)
{
	struct tw_ulp_run *run = &port->rx.run;
	const struct tcphdr *tcp;

	*run = (struct tw_ulp_run){ .skb = skb, .frames = 1 };
	if (!(port->netdev->features & NETIF_F_GRO) || (flags & TW_NVME_RECORD_ASKING) ||
	    skb_headlen(skb) <
		    VLAN_ETH_HLEN + sizeof(struct iphdr) + offsetof(struct tcphdr, check))
		return;
	run->link_bytes = tw_frame_link_bytes(skb->data);
	tcp = tw_ulp_run_tcp(run, skb->data);
	run->header_bytes = (u8 *)tcp + __tcp_hdrlen(tcp) - skb->data;
	if (tw_ulp_run_ip(run, skb->data)->ihl != 5 || run->header_bytes > skb_headlen(skb) ||
	    tcp_flag_byte(tcp) != TCPHDR_ACK)
		return;
	run->segment_bytes = skb->len - run->header_bytes;
	run->next_seq = ntohl(tcp->seq) + run->segment_bytes;
	run->flags = flags;
	run->queue = queue;
}

/* The cookie stands for the addresses, the ports and the VLAN. */
static bool tw_ulp_run_same_headers(const struct tw_ulp_run *run, u8 *headers)
{
	const struct iphdr *ip = tw_ulp_run_ip(run, headers);
	const struct iphdr *first_ip = tw_ulp_run_ip(run, run->skb->data);
	const struct tcphdr *tcp = tw_ulp_run_tcp(run, headers);
	const struct tcphdr *first = tw_ulp_run_tcp(run, run->skb->data);
	u32 difference = (__force u32)((tcp_flag_word(tcp) ^ tcp_flag_word(first)) & ~TCP_FLAG_PSH);

	for (u32 at = (u8 *)(tcp + 1) - headers; at < run->header_bytes; at += sizeof(u32))
		difference |= *(u32 *)(headers + at) ^ *(u32 *)(run->skb->data + at);
	return !difference && ntohl(tcp->seq) == run->next_seq && tcp->ack_seq == first->ack_seq &&
	       tw_frame_link_bytes(headers) == run->link_bytes && ip->ihl == first_ip->ihl &&
	       ip->tos == first_ip->tos && ip->ttl == first_ip->ttl;
}

static bool tw_ulp_run_goes_on(const struct tw_port *port, const struct tw_frame *frame,
			       struct tw_ulp_plain *plain)
{
	const struct tw_ulp_run *run = &port->rx.run;
	u32 bytes = plain->piece.placed;

	return frame->bytes ==
		       offsetof(struct tw_ulp_plain, headers) + run->header_bytes + TW_FCS_BYTES &&
	       plain->record.cookie == run->queue->cookie && plain->record.flags == run->flags &&
	       plain->record.pieces == 1 && plain->piece.kept == run->header_bytes &&
	       bytes <= run->segment_bytes &&
	       run->skb->len + bytes < min(port->netdev->gro_max_size, GRO_LEGACY_MAX_SIZE) &&
	       skb_shinfo(run->skb)->nr_frags + PFN_UP(bytes) < MAX_SKB_FRAGS &&
	       tw_ulp_run_same_headers(run, plain->headers) && tw_rx_intact(frame);
}

/* Returns whether the record has become part of the packet that is held. */
bool tw_ulp_run_join(struct tw_port *port, const struct tw_frame *frame)
{
	struct tw_ulp_run *run = &port->rx.run;
	struct tw_ulp_queue *queue = run->queue;
	struct tw_ulp_plain plain;
	bool pushed, joined;
	u32 before;

	if (!queue || frame->slots != 1)
		return false;
	memcpy(&plain, tw_frame_slot(frame, 0)->data, sizeof(plain));
	barrier();
	if (!tw_ulp_run_goes_on(port, frame, &plain))
		return false;
	before = run->skb->len;
	spin_lock(&queue->lock);
	joined = tw_ulp_add_placed(run->skb, queue, &plain.piece);
	spin_unlock(&queue->lock);
	/* Out of memory halfway. What was added is right, and TCP will send the rest again. */
	if (unlikely(!joined && run->skb->len == before))
		return false;
	pushed = joined && tw_ulp_run_tcp(run, plain.headers)->psh;
	tw_ulp_run_tcp(run, run->skb->data)->psh = pushed;
	if (pushed || run->skb->len - before < run->segment_bytes)
		run->queue = NULL;
	run->next_seq += run->segment_bytes;
	run->frames++;
	tw_ulp_count(port, packets, 1);
	tw_ulp_count(port, bytes, plain.piece.placed);
	return true;
}

/* Gives up the packet that is held, as one that stands for all its frames. */
struct sk_buff *tw_ulp_run_end(struct tw_port *port)
{
	struct tw_ulp_run *run = &port->rx.run;
	struct sk_buff *skb = run->skb;

	run->skb = NULL;
	run->queue = NULL;
	if (run->frames > 1) {
		struct iphdr *ip = tw_ulp_run_ip(run, skb->data);
		__be16 length = htons(skb->len - run->link_bytes);

		csum_replace2(&ip->check, ip->tot_len, length);
		ip->tot_len = length;
		skb_shinfo(skb)->gso_type = SKB_GSO_TCPV4;
		skb_shinfo(skb)->gso_size = run->segment_bytes;
		skb_shinfo(skb)->gso_segs = run->frames;
		port->rx.packets += run->frames - 1;
		port->rx.bytes += (run->frames - 1) * run->header_bytes;
	}
	return skb;
}
