// SPDX-License-Identifier: GPL-2.0-only
/*
 * Following a port's main ring. The card never waits for a reader and has no register that shows
 * where it is, so the lap in each slot's trailer is all there is to go by.
 */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/ip.h>

#include "lease.h"
#include "stack.h"
#include "ulp/ulp.h"

#define TW_POSITION_CYCLE (TW_WAKE_POSITION + 1ULL)
#define TW_POLL_NS	  (250 * NSEC_PER_USEC) /* well within the 1.1 ms that a lap takes */
#define TW_CATCH_UP_MS	  50

enum tw_scan {
	TW_SCAN_FRAME,
	TW_SCAN_NOTHING,
	TW_SCAN_LAPPED
};

static u64 tw_rx_trailer(const struct tw_port *port, u64 position)
{
	return READ_ONCE(tw_rx_slot(port, position)->trailer);
}

static bool tw_rx_unwritten(const struct tw_port *port, u64 position)
{
	return tw_trailer_lap(tw_rx_trailer(port, position)) == (u8)(tw_position_lap(position) - 1);
}

/* With TW_SCAN_NOTHING, frame->slots says how much of a frame has arrived so far. */
static enum tw_scan tw_rx_scan(const struct tw_port *port, struct tw_frame *frame)
{
	frame->position = port->rx.position;
	for (frame->slots = 0; frame->slots < TW_RING_SLOTS; frame->slots++) {
		u64 at = frame->position + frame->slots;
		u64 trailer = tw_rx_trailer(port, at);
		u8 behind = tw_position_lap(at) - tw_trailer_lap(trailer);

		if (behind)
			return behind == 1 ? TW_SCAN_NOTHING : TW_SCAN_LAPPED;
		if (tw_trailer_count(trailer)) {
			frame->bytes = frame->slots++ * TW_SLOT_DATA + tw_trailer_count(trailer);
			frame->trailer = trailer;
			dma_rmb();
			return TW_SCAN_FRAME;
		}
	}
	return TW_SCAN_LAPPED;
}

static void tw_rx_move_to(struct tw_port *port, u64 position)
{
	WRITE_ONCE(port->rx.position, position);
	/* A stack that sees this must also see what was added to its backlog. */
	smp_store_release(&port->board->position, position);
}

/* Goes on from the frame that the card is writing now. */
static void tw_rx_rejoin(struct tw_port *port)
{
	u64 lap_start = (u64)tw_trailer_lap(tw_rx_trailer(port, 0)) * TW_RING_SLOTS;
	u32 written = 1, unwritten = TW_RING_SLOTS;
	u64 ahead;

	while (written < unwritten) {
		u32 middle = (written + unwritten) / 2;

		if (tw_rx_unwritten(port, lap_start + middle))
			unwritten = middle;
		else
			written = middle + 1;
	}
	ahead = (lap_start + written - port->rx.position) % TW_POSITION_CYCLE;
	for (u32 back = 0; back < TW_SPILL_SLOTS && ahead; back++, ahead--)
		if (tw_trailer_count(tw_rx_trailer(port, port->rx.position + ahead - 1)))
			break;
	port->rx.lapped++;
	tw_rx_move_to(port, port->rx.position + ahead);
}

/* The counter for a frame that must be dropped, or NULL for a good one. */
static u64 *tw_rx_fault(struct tw_rx *rx, const struct tw_frame *frame)
{
	switch (tw_trailer_result(frame->trailer)) {
	case TW_RESULT_GOOD:
		break;
	case TW_RESULT_BAD_FCS:
		return &rx->bad_fcs;
	case TW_RESULT_OVERFLOW:
		return &rx->overflows;
	default:
		return &rx->aborted;
	}
	if (frame->bytes < ETH_HLEN + TW_FCS_BYTES || frame->slots > TW_SPILL_SLOTS ||
	    tw_trailer_count(frame->trailer) > TW_SLOT_DATA)
		return &rx->bad_length;
	return NULL;
}

/* Linux keeps the stacks' neighbours and memberships, so even a bypass-only port needs these. */
static bool tw_rx_withheld(const struct tw_port *port, const u8 *frame)
{
	const struct iphdr *ip;
	__be16 type;

	if (!(READ_ONCE(port->flags) & TW_FLAG_BYPASS_ONLY))
		return false;
	ip = (const void *)frame + tw_frame_link_bytes(frame);
	type = ((const __be16 *)ip)[-1];
	return type != htons(ETH_P_ARP) &&
	       (type != htons(ETH_P_IP) || ip->protocol != IPPROTO_IGMP);
}

static void tw_rx_copy(const struct tw_port *port, u64 position, u8 *to, u32 bytes)
{
	for (; bytes >= TW_SLOT_DATA; bytes -= TW_SLOT_DATA, to += TW_SLOT_DATA)
		memcpy(to, tw_rx_slot(port, position++)->data, TW_SLOT_DATA);
	memcpy(to, tw_rx_slot(port, position)->data, bytes);
}

void tw_rx_read(const struct tw_port *port, const struct tw_frame *frame, u32 skip, u8 *to,
		u32 bytes)
{
	u64 position = frame->position + skip / TW_SLOT_DATA;
	u32 first = min(bytes, TW_SLOT_DATA - skip % TW_SLOT_DATA);

	memcpy(to, tw_rx_slot(port, position)->data + skip % TW_SLOT_DATA, first);
	if (bytes > first)
		tw_rx_copy(port, position + 1, to + first, bytes - first);
}

static void tw_rx_stamp(const struct tw_port *port, const struct tw_frame *frame,
			struct sk_buff *skb)
{
	if (READ_ONCE(port->board->clock.stamps_rx))
		skb_hwtstamps(skb)->hwtstamp =
			tw_port_clock_ns(&port->board->clock, tw_trailer_tick(frame->trailer));
}

static void tw_rx_deliver(struct tw_port *port, struct sk_buff *skb)
{
	struct tw_rx *rx = &port->rx;

	rx->packets++;
	rx->bytes += skb->len;
	skb->protocol = eth_type_trans(skb, port->netdev);
	rx->multicast += skb->pkt_type == PACKET_MULTICAST;
	napi_gro_receive(&rx->napi, skb);
}

static void tw_rx_deliver_held(struct tw_port *port)
{
	if (port->rx.run.skb)
		tw_rx_deliver(port, tw_ulp_run_end(port));
}

/* Returns false if the card overtook the copy. */
static bool tw_rx_to_linux(struct tw_port *port, const struct tw_frame *frame)
{
	struct tw_rx *rx = &port->rx;
	u32 bytes = frame->bytes - TW_FCS_BYTES;
	struct sk_buff *skb = napi_alloc_skb(&rx->napi, bytes);

	if (unlikely(!skb)) {
		rx->no_memory++;
		return true;
	}
	tw_rx_copy(port, frame->position, __skb_put(skb, bytes), bytes);
	if (unlikely(!tw_rx_intact(port, frame))) {
		kfree_skb(skb);
		return false;
	}
	if (tw_flows_any() && !tw_screen(skb)) {
		rx->bad_checksum++;
		kfree_skb(skb);
		return true;
	}
	tw_rx_stamp(port, frame, skb);
	tw_rx_deliver_held(port);
	tw_rx_deliver(port, skb);
	return true;
}

/* Returns false if the card overtook the record. */
static bool tw_rx_record_to_linux(struct tw_port *port, const struct tw_frame *frame)
{
	struct sk_buff *skb;

	if (tw_ulp_run_join(port, frame))
		return true;
	tw_rx_deliver_held(port);
	skb = tw_ulp_rebuild(port, frame);
	if (unlikely(!skb))
		return tw_rx_intact(port, frame);
	tw_rx_stamp(port, frame, skb);
	return true;
}

/* Returns false if the card overtook the frame. */
static bool tw_rx_frame(struct tw_port *port, const struct tw_frame *frame)
{
	bool reflected = port->has_ate && tw_trailer_tag(frame->trailer) == TW_TAG_REFLECTION;
	const u8 *head = tw_rx_slot(port, frame->position)->data;
	u64 *fault = tw_rx_fault(&port->rx, frame);
	bool record = port->card->ulp && tw_trailer_tag(frame->trailer) == TW_TAG_NVME;
	enum tw_verdict verdict;

	if (unlikely(fault)) {
		(*fault)++;
		return true;
	}
	port->rx.reflections += reflected;
	verdict = record ? TW_FOR_LINUX : tw_flows_offer(port, frame, reflected);
	if (verdict != TW_FOR_LINUX || reflected)
		return verdict != TW_OVERWRITTEN;
	if (unlikely(tw_port_is_leased(port)) && !record && tw_leases_offer(port, frame))
		return tw_rx_intact(port, frame);
	if (unlikely(tw_rx_withheld(port, head))) {
		port->rx.withheld++;
		return true;
	}
	return record ? tw_rx_record_to_linux(port, frame) : tw_rx_to_linux(port, frame);
}

/* The card interrupts at once if the slot has been written meanwhile. */
static void tw_rx_await(struct tw_port *port, u64 position)
{
	WRITE_ONCE(port->rx.awaited, position);
	if (port->card->irq)
		tw_write(port->card, TW_REG_WAKE(port->number),
			 TW_WAKE_ARM | (position & TW_WAKE_POSITION));
	else
		hrtimer_start(&port->rx.poller, TW_POLL_NS, HRTIMER_MODE_REL);
}

static int tw_rx_poll(struct napi_struct *napi, int budget)
{
	struct tw_port *port = container_of(napi, struct tw_port, rx.napi);
	struct tw_frame frame;
	int work;

	rcu_read_lock();
	for (work = 0; work < budget; work++) {
		enum tw_scan found = tw_rx_scan(port, &frame);

		if (found == TW_SCAN_NOTHING)
			break;
		if (likely(found == TW_SCAN_FRAME && tw_rx_frame(port, &frame)))
			tw_rx_move_to(port, frame.position + frame.slots);
		else
			tw_rx_rejoin(port);
	}
	tw_rx_deliver_held(port);
	rcu_read_unlock();
	if (work == budget)
		return budget;
	port->rx.partial += frame.slots != 0;
	/* While NAPI is still ours, so that an older request can never overwrite a newer one. */
	tw_rx_await(port, frame.position + frame.slots);
	napi_complete_done(napi, work);
	return work;
}

/* One vector serves the card, and nothing says which port raised it. */
irqreturn_t tw_rx_interrupt(int irq, void *data)
{
	struct tw_card *card = data;

	for (unsigned int i = 0; i < card->port_count; i++) {
		struct tw_port *port = &card->ports[i];

		if (READ_ONCE(port->running) && !tw_rx_unwritten(port, READ_ONCE(port->rx.awaited)))
			napi_schedule(&port->rx.napi);
	}
	return IRQ_HANDLED;
}

static enum hrtimer_restart tw_rx_poller(struct hrtimer *timer)
{
	napi_schedule(&container_of(timer, struct tw_rx, poller)->napi);
	return HRTIMER_NORESTART;
}

/* Waits, but not for long, until the driver has dealt with every frame before `position`. */
void tw_rx_catch_up(struct tw_port *port, u64 position)
{
	unsigned long give_up = jiffies + msecs_to_jiffies(TW_CATCH_UP_MS);

	for (bool first = true; READ_ONCE(port->running) && time_before(jiffies, give_up);
	     first = false) {
		u64 reached = READ_ONCE(port->rx.position);

		if (reached >= position || tw_rx_unwritten(port, reached))
			return;
		if (!first)
			usleep_range(10, 50);
		local_bh_disable();
		napi_schedule(&port->rx.napi);
		local_bh_enable();
	}
}

/* Gives Linux a frame that a stack was offered and does not want. */
int tw_rx_inject(struct tw_port *port, const void *frame, u32 bytes)
{
	struct sk_buff *skb = netdev_alloc_skb_ip_align(NULL, bytes);
	int err = 0;

	if (!skb)
		return -ENOMEM;
	skb_put_data(skb, frame, bytes);
	rcu_read_lock();
	if (!READ_ONCE(port->running))
		err = -ENETDOWN;
	if (err || tw_rx_withheld(port, skb->data)) {
		kfree_skb(skb);
	} else {
		skb->protocol = eth_type_trans(skb, port->netdev);
		netif_rx(skb);
	}
	rcu_read_unlock();
	return err;
}

void tw_rx_init(struct tw_port *port)
{
	port->rx.ring = port->ring.memory;
	netif_napi_add(port->netdev, &port->rx.napi, tw_rx_poll);
	hrtimer_init(&port->rx.poller, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	port->rx.poller.function = tw_rx_poller;
}

void tw_rx_start(struct tw_port *port)
{
	/* The card starts again at lap 0. A stack may have read up to a ring beyond the driver. */
	u64 position = round_up(port->board->position + TW_RING_SLOTS, TW_POSITION_CYCLE);
	struct tw_card *card = port->card;

	memset(port->ring.memory, TW_RING_FILL, TW_RING_BYTES);
	tw_rx_move_to(port, position);
	tw_write_address(card, TW_REG_RING_LO(port->number), TW_REG_RING_HI(port->number),
			 port->ring.bus);
	tw_write(card, TW_REG_RUN(port->number), 1);
	napi_enable(&port->rx.napi);
	smp_store_release(&port->running, true);
	/* The first poll asks for the first interrupt. */
	local_bh_disable();
	napi_schedule(&port->rx.napi);
	local_bh_enable();
}

void tw_rx_stop(struct tw_port *port)
{
	napi_disable(&port->rx.napi);
	hrtimer_cancel(&port->rx.poller);
	tw_write(port->card, TW_REG_WAKE(port->number), 0);
	tw_write(port->card, TW_REG_RUN(port->number), 0);
	/* The read flushes the writes; a frame in progress is still written out. */
	tw_read(port->card, TW_REG_RUN(port->number));
	usleep_range(100, 200);
}
