// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sending from the driver's own share of a port's transmit memory. Records lie there in a circle,
 * each in one piece, and stay untouched until the card reports their cookie. That raises no
 * interrupt, so a timer watches for room while the queue is stopped.
 */
#include <linux/delay.h>
#include <linux/if_vlan.h>

#include "capture.h"
#include "uapi/board.h"

#define TW_TX_ALIGN	      64 /* a write-combining buffer */
#define TW_TX_FIRST_WAIT_NS   (5 * NSEC_PER_USEC)
#define TW_TX_LONGEST_WAIT_NS NSEC_PER_MSEC
#define TW_TX_STAMP_WAIT_US   200 /* a full-sized frame takes 120 us at 100 Mbit/s */

static struct netdev_queue *tw_tx_queue(struct tw_port *port)
{
	return netdev_get_tx_queue(port->netdev, 0);
}

static u32 tw_tx_record_bytes(u32 frame_bytes)
{
	return sizeof(struct tw_tx_record) + frame_bytes;
}

unsigned int tw_tx_max_mtu(const struct tw_port *port)
{
	return min_t(u32, TW_MAX_MTU, port->tx.own_bytes - tw_tx_record_bytes(VLAN_ETH_HLEN));
}

/* Any sender can name any completion slot, so a cookie that is not outstanding is ignored. */
static u16 tw_tx_outstanding(struct tw_port *port)
{
	struct tw_tx *tx = &port->tx;
	u16 reported = READ_ONCE(*tw_done_slot(port->card, tx->report));

	if ((u16)(tx->cookie - reported) < (u16)(tx->cookie - tx->finished))
		tx->finished = reported;
	return tx->cookie - tx->finished;
}

/* Where a record of `bytes` can go, or -ENOBUFS. */
static int tw_tx_find_room(struct tw_port *port, u32 bytes)
{
	struct tw_tx *tx = &port->tx;
	u16 outstanding = tw_tx_outstanding(port);
	u32 oldest = tx->starts[(tx->finished + 1) % TW_TX_RECORDS];

	if (!outstanding)
		return 0;
	if (outstanding + 1 >= tx->own_bytes / TW_TX_BYTES_PER_DOORBELL)
		return -ENOBUFS;
	if (tx->head <= oldest)
		return tx->head + bytes <= oldest ? tx->head : -ENOBUFS;
	if (tx->head + bytes <= tx->own_bytes)
		return tx->head;
	return bytes <= oldest ? 0 : -ENOBUFS;
}

static bool tw_tx_has_room(struct tw_port *port)
{
	return tw_tx_find_room(
		       port, tw_tx_record_bytes(READ_ONCE(port->netdev->mtu) + VLAN_ETH_HLEN)) >= 0;
}

static void tw_tx_stall(struct tw_port *port)
{
	if (netif_tx_queue_stopped(tw_tx_queue(port)))
		return;
	netif_tx_stop_queue(tw_tx_queue(port));
	port->tx.stalls++;
	port->tx.wait_ns = TW_TX_FIRST_WAIT_NS;
	hrtimer_start(&port->tx.waiter, port->tx.wait_ns, HRTIMER_MODE_REL_SOFT);
}

static enum hrtimer_restart tw_tx_waiter(struct hrtimer *timer)
{
	struct tw_port *port = container_of(timer, struct tw_port, tx.waiter);
	struct netdev_queue *queue = tw_tx_queue(port);

	__netif_tx_lock(queue, smp_processor_id());
	if (tw_tx_has_room(port)) {
		netif_tx_wake_queue(queue);
	} else {
		port->tx.wait_ns = min_t(u32, 2 * port->tx.wait_ns, TW_TX_LONGEST_WAIT_NS);
		hrtimer_start(timer, port->tx.wait_ns, HRTIMER_MODE_REL_SOFT);
	}
	__netif_tx_unlock(queue);
	return HRTIMER_NORESTART;
}

/* Writes the start of a record at `offset`, and returns where the rest goes. */
static u8 __iomem *tw_tx_begin(struct tw_tx *tx, u32 offset, u8 kind, u16 size)
{
	struct tw_tx_record record = {
		.cookie = ++tx->cookie,
		.report = tx->report,
		.size = size,
		.kind = kind,
	};

	tx->starts[tx->cookie % TW_TX_RECORDS] = offset;
	tx->head = offset + ALIGN(TW_RECORD_HEAD + size, TW_TX_ALIGN);
	memcpy_toio(tx->memory + offset, &record, sizeof(record));
	return tx->memory + offset + sizeof(record);
}

static void tw_tx_ring(struct tw_port *port, u32 offset)
{
	/* The record must leave the write-combining buffers before the doorbell rings. */
	wmb();
	tw_write(port->card, TW_REG_DOORBELL(port->number), port->tx.start + offset);
	if (unlikely(!tw_tx_has_room(port)))
		tw_tx_stall(port);
}

static void tw_tx_gather(u8 __iomem *to, const struct sk_buff *skb)
{
	const struct skb_shared_info *info = skb_shinfo(skb);

	memcpy_toio(to, skb->data, skb_headlen(skb));
	to += skb_headlen(skb);
	for (unsigned int i = 0; i < info->nr_frags; i++) {
		memcpy_toio(to, skb_frag_address(&info->frags[i]), skb_frag_size(&info->frags[i]));
		to += skb_frag_size(&info->frags[i]);
	}
}

/*
 * When the frame left that was rung after SENT read `sent_before`, by the PTP clock. The port has
 * one stamp, for its latest frame, so the answer is 0 if anybody else has sent meanwhile.
 */
static u64 tw_tx_departure(struct tw_port *port, u32 sent_before)
{
	struct tw_card *card = port->card;
	u32 tick;

	for (int us = 0;
	     us < TW_TX_STAMP_WAIT_US && tw_read(card, TW_REG_SENT(port->number)) == sent_before;
	     us++)
		udelay(1);
	tick = tw_read(card, TW_REG_TX_TICK(port->number));
	if (tw_read(card, TW_REG_SENT(port->number)) == sent_before + 1)
		return tw_port_clock_ns(&port->board->clock, tick);
	return 0;
}

static bool tw_tx_drain(struct tw_port *port)
{
	for (int us = 0; us < TW_TX_STAMP_WAIT_US && tw_tx_outstanding(port); us++)
		udelay(1);
	return !tw_tx_outstanding(port);
}

static void tw_tx_report_departure(struct tw_port *port, struct sk_buff *skb, u32 sent_before)
{
	struct skb_shared_hwtstamps stamps = {};

	if (tw_tx_drain(port))
		stamps.hwtstamp = tw_tx_departure(port, sent_before);
	if (stamps.hwtstamp)
		skb_tstamp_tx(skb, &stamps);
	else
		port->tx.unstamped++;
}

netdev_tx_t tw_tx_frame(struct sk_buff *skb, struct net_device *netdev)
{
	struct tw_port *port = tw_netdev_port(netdev);
	struct tw_tx *tx = &port->tx;
	bool stamped = (skb_shinfo(skb)->tx_flags & SKBTX_HW_TSTAMP) &&
		       READ_ONCE(port->board->clock.stamps_tx);
	u32 sent_before = 0;
	int offset;

	if (unlikely(skb->len > netdev->max_mtu + VLAN_ETH_HLEN)) {
		tx->dropped++;
		dev_kfree_skb_any(skb);
		return NETDEV_TX_OK;
	}
	offset = tw_tx_find_room(port, tw_tx_record_bytes(skb->len));
	if (unlikely(offset < 0)) {
		tw_tx_stall(port);
		return NETDEV_TX_BUSY;
	}
	if (unlikely(stamped)) {
		skb_shinfo(skb)->tx_flags |= SKBTX_IN_PROGRESS;
		tw_tx_drain(port);
		sent_before = tw_read(port->card, TW_REG_SENT(port->number));
	}
	tw_tx_gather(tw_tx_begin(tx, offset, TW_RECORD_RAW, TW_RAW_SIZE(skb->len)), skb);
	skb_tx_timestamp(skb);
	tw_tx_ring(port, offset);
	if (unlikely(stamped))
		tw_tx_report_departure(port, skb, sent_before);
	tx->packets++;
	tx->bytes += skb->len;
	dev_consume_skb_any(skb);
	return NETDEV_TX_OK;
}

static int tw_tx_place(struct tw_port *port, const struct tw_tx_record *header, const void *body)
{
	u32 bytes = TW_RECORD_HEAD + header->size;
	int offset = tw_tx_find_room(port, bytes);

	if (offset < 0)
		return offset;
	memcpy_toio(tw_tx_begin(&port->tx, offset, header->kind, header->size), body,
		    bytes - sizeof(*header));
	/* The TCP engine's segments are captured from their reflections. */
	if (tw_is_captured(port) && header->kind == TW_RECORD_RAW)
		tw_capture_sent_frame(port, body, bytes - sizeof(*header));
	tw_tx_ring(port, offset);
	port->tx.for_stacks++;
	return 0;
}

/* Sends a record for a stack that has no transmit memory. The stack may be changing it. */
int tw_tx_for_stack(struct tw_port *port, const void *record, u32 bytes)
{
	struct tw_tx_record header;
	int err = -ENETDOWN;

	memcpy(&header, record, sizeof(header));
	barrier();
	if (header.kind != TW_RECORD_RAW && (header.kind != TW_RECORD_ATE || !port->has_ate))
		return -EINVAL;
	if (header.size < (header.kind == TW_RECORD_RAW ? TW_RAW_SIZE(ETH_HLEN) : TW_ATE_SIZE(0)) ||
	    TW_RECORD_HEAD + header.size > bytes)
		return -EINVAL;
	if (header.size > TW_RAW_SIZE(tw_tx_max_mtu(port) + VLAN_ETH_HLEN))
		return -EMSGSIZE;
	rcu_read_lock();
	if (READ_ONCE(port->running)) {
		__netif_tx_lock_bh(tw_tx_queue(port));
		err = tw_tx_place(port, &header, record + sizeof(header));
		__netif_tx_unlock_bh(tw_tx_queue(port));
	}
	rcu_read_unlock();
	return err;
}

/* Stands in for reports that the card will never make. */
static void tw_tx_write_off(struct tw_port *port)
{
	WRITE_ONCE(*tw_done_slot(port->card, port->tx.report), READ_ONCE(port->tx.cookie));
}

void tw_tx_timeout(struct net_device *netdev, unsigned int queue)
{
	struct tw_port *port = tw_netdev_port(netdev);

	port->tx.timeouts++;
	tw_tx_write_off(port);
}

void tw_tx_init(struct tw_port *port)
{
	struct tw_tx *tx = &port->tx;

	tx->memory = port->card->memory + tx->start;
	tx->own_bytes = min_t(u32, tx->port_bytes, TW_TX_OWN_BYTES);
	tx->report = port->number * TW_PORT_REPORTS;
	bitmap_set(port->lent_pages, 0, tx->own_bytes / PAGE_SIZE);
	__set_bit(0, port->lent_reports);
	hrtimer_init(&tx->waiter, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	tx->waiter.function = tw_tx_waiter;
}

void tw_tx_start(struct tw_port *port)
{
	netif_start_queue(port->netdev);
}

void tw_tx_stop(struct tw_port *port)
{
	hrtimer_cancel(&port->tx.waiter);
	netif_tx_disable(port->netdev);
	/* The card sends a full share in microseconds, and drops what is left when it stops. */
	if (tw_tx_outstanding(port))
		usleep_range(1000, 2000);
	tw_tx_write_off(port);
	port->tx.finished = port->tx.cookie;
}
