// SPDX-License-Identifier: GPL-2.0-only
/*
 * Following a port's main ring, and its stacks' own. The card never waits for a reader and has no
 * register that shows where it is, so the lap in each slot's trailer is all there is to go by.
 */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/ip.h>

#include "capture.h"
#include "lease.h"
#include "stack.h"
#include "ulp/ulp.h"

#define TW_POSITION_CYCLE (TW_WAKE_POSITION + 1ULL)
#define TW_POLL_NS	  (250 * NSEC_PER_USEC) /* well within the 1.1 ms that a lap takes */
#define TW_CATCH_UP_MS	  50
#define TW_DETACH_MS	  1000

/* Stacks' own rings are looked at after this part of the time that they have been quiet. */
#define TW_LANE_QUIET_PARTS 8
#define TW_LANE_SOONEST_NS  (100 * NSEC_PER_USEC)
#define TW_LANE_LATEST_NS   NSEC_PER_MSEC /* still within a lap */

enum tw_scan {
	TW_SCAN_FRAME,
	TW_SCAN_NOTHING,
	TW_SCAN_LAPPED
};

static u64 tw_rx_trailer(const struct tw_follower *follower, u64 position)
{
	return READ_ONCE(follower->ring[position % TW_RING_SLOTS].trailer);
}

static bool tw_rx_unwritten(const struct tw_follower *follower, u64 position)
{
	return tw_trailer_lap(tw_rx_trailer(follower, position)) ==
	       (u8)(tw_position_lap(position) - 1);
}

/* With TW_SCAN_NOTHING, frame->slots says how much of a frame has arrived so far. */
static enum tw_scan tw_rx_scan(const struct tw_follower *follower, struct tw_frame *frame)
{
	frame->ring = follower->ring;
	frame->position = follower->position;
	for (frame->slots = 0; frame->slots < TW_RING_SLOTS; frame->slots++) {
		u64 at = frame->position + frame->slots;
		u64 trailer = tw_rx_trailer(follower, at);
		u8 behind = tw_position_lap(at) - tw_trailer_lap(trailer);

		if (behind)
			return behind == 1 ? TW_SCAN_NOTHING : TW_SCAN_LAPPED;
		if (tw_trailer_count(trailer)) {
			frame->bytes = frame->slots++ * TW_SLOT_DATA + tw_trailer_count(trailer);
			/* A rule's number must not be taken for one of the main ring's tags. */
			frame->trailer = frame->lane ? trailer & ~TW_TRAILER_RULE : trailer;
			dma_rmb();
			return TW_SCAN_FRAME;
		}
	}
	return TW_SCAN_LAPPED;
}

static void tw_rx_move_to(struct tw_follower *follower, u64 position)
{
	WRITE_ONCE(follower->position, position);
	/* A stack that sees this must also see what was added to its backlog. */
	smp_store_release(follower->shown, position);
}

/* The card starts again at lap 0. A stack may have read up to a ring beyond the driver. */
static void tw_rx_move_to_start(struct tw_follower *follower, u64 last)
{
	tw_rx_move_to(follower, round_up(last + TW_RING_SLOTS, TW_POSITION_CYCLE));
}

/* Goes on from the frame that the card is writing now. */
static void tw_rx_rejoin(struct tw_port *port, struct tw_follower *follower)
{
	u64 lap_start = (u64)tw_trailer_lap(tw_rx_trailer(follower, 0)) * TW_RING_SLOTS;
	u32 written = 1, unwritten = TW_RING_SLOTS;
	u64 ahead;

	while (written < unwritten) {
		u32 middle = (written + unwritten) / 2;

		if (tw_rx_unwritten(follower, lap_start + middle))
			unwritten = middle;
		else
			written = middle + 1;
	}
	ahead = (lap_start + written - follower->position) % TW_POSITION_CYCLE;
	for (u32 back = 0; back < TW_SPILL_SLOTS && ahead; back++, ahead--)
		if (tw_trailer_count(tw_rx_trailer(follower, follower->position + ahead - 1)))
			break;
	port->rx.lapped++;
	tw_rx_move_to(follower, follower->position + ahead);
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

static void tw_rx_copy(const struct tw_frame *frame, u32 slot, u8 *to, u32 bytes)
{
	for (; bytes >= TW_SLOT_DATA; bytes -= TW_SLOT_DATA, to += TW_SLOT_DATA)
		memcpy(to, tw_frame_slot(frame, slot++)->data, TW_SLOT_DATA);
	memcpy(to, tw_frame_slot(frame, slot)->data, bytes);
}

void tw_rx_read(const struct tw_frame *frame, u32 skip, u8 *to, u32 bytes)
{
	u32 slot = skip / TW_SLOT_DATA;
	u32 first = min(bytes, TW_SLOT_DATA - skip % TW_SLOT_DATA);

	memcpy(to, tw_frame_slot(frame, slot)->data + skip % TW_SLOT_DATA, first);
	if (bytes > first)
		tw_rx_copy(frame, slot + 1, to + first, bytes - first);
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
	tw_rx_copy(frame, 0, __skb_put(skb, bytes), bytes);
	if (unlikely(!tw_rx_intact(frame))) {
		kfree_skb(skb);
		return false;
	}
	if (tw_flows_any() && !tw_screen(skb)) {
		rx->bad_checksum++;
		tw_capture_offer(port, frame, false);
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
		return tw_rx_intact(frame);
	tw_rx_stamp(port, frame, skb);
	return true;
}

/* Returns false if the card overtook the frame. */
static bool tw_rx_frame(struct tw_port *port, const struct tw_frame *frame)
{
	bool reflected = port->has_ate && tw_trailer_tag(frame->trailer) == TW_TAG_REFLECTION;
	const u8 *head = tw_frame_slot(frame, 0)->data;
	u64 *fault = tw_rx_fault(&port->rx, frame);
	bool record = port->card->ulp && tw_trailer_tag(frame->trailer) == TW_TAG_NVME;
	enum tw_verdict verdict;

	if (unlikely(fault)) {
		(*fault)++;
		return true;
	}
	port->rx.reflections += reflected;
	port->capture.received += !reflected;
	verdict = record ? TW_FOR_LINUX : tw_flows_offer(port, frame, reflected);
	if (verdict != TW_FOR_LINUX || reflected) {
		tw_capture_offer(port, frame, reflected);
		return verdict != TW_OVERWRITTEN;
	}
	if (frame->lane)
		tw_lane_count_other(frame->lane);
	if (unlikely(tw_port_is_leased(port)) && !record && !frame->lane &&
	    tw_leases_offer(port, frame)) {
		tw_capture_offer(port, frame, false);
		return tw_rx_intact(frame);
	}
	if (unlikely(tw_rx_withheld(port, head))) {
		port->rx.withheld++;
		if (!record)
			tw_capture_offer(port, frame, false);
		return true;
	}
	return record ? tw_rx_record_to_linux(port, frame) : tw_rx_to_linux(port, frame);
}

/* The card interrupts at once if the slot has been written meanwhile. */
static void tw_rx_await(struct tw_port *port, u64 position, bool busy)
{
	u32 hold_off_us = READ_ONCE(port->rx.hold_off_us);

	WRITE_ONCE(port->rx.awaited, position);
	if (hold_off_us && busy)
		hrtimer_start(&port->rx.poller, hold_off_us * NSEC_PER_USEC, HRTIMER_MODE_REL);
	else if (port->card->irq)
		tw_write(port->card, TW_REG_WAKE(port->number),
			 TW_WAKE_ARM | (position & TW_WAKE_POSITION));
	else
		hrtimer_start(&port->rx.poller, TW_POLL_NS, HRTIMER_MODE_REL);
}

/* Returns false if there was no frame. */
static bool tw_rx_step(struct tw_port *port, struct tw_follower *follower, struct tw_frame *frame)
{
	enum tw_scan found = tw_rx_scan(follower, frame);

	if (found == TW_SCAN_NOTHING)
		return false;
	if (likely(found == TW_SCAN_FRAME && tw_rx_frame(port, frame)))
		tw_rx_move_to(follower, frame->position + frame->slots);
	else
		tw_rx_rejoin(port, follower);
	return true;
}

/* Passes a frame that the stack has read, for a capture's sake. False if the ring has no such. */
static bool tw_rx_show(struct tw_port *port, struct tw_follower *follower, struct tw_frame *frame)
{
	enum tw_scan found = tw_rx_scan(follower, frame);

	port->rx.lapped += found == TW_SCAN_LAPPED;
	if (found != TW_SCAN_FRAME)
		return false;
	if (!tw_rx_fault(&port->rx, frame)) {
		port->capture.received++;
		tw_capture_ring_frame(port, frame, false);
	}
	tw_rx_move_to(follower, frame->position + frame->slots);
	return true;
}

/* Frames that the stack has read cost the driver nothing. A false cursor harms only this ring. */
static int tw_rx_follow_lane(struct tw_port *port, struct tw_lane *lane, int budget)
{
	const u64 *cursor = &lane->stack->arena->cursor[TW_OWN_LANE(port->index)];
	struct tw_frame frame = { .lane = lane };
	int work;

	for (work = 0; work < budget; work++) {
		u64 read = READ_ONCE(*cursor);

		/* Signed, or a cursor near the top could bring the driver back to it for ever. */
		if ((s64)(read - lane->follower.position) > 0) {
			if (tw_is_captured(port) && tw_rx_show(port, &lane->follower, &frame))
				continue;
			tw_rx_move_to(&lane->follower, read);
		}
		if (!tw_rx_step(port, &lane->follower, &frame))
			break;
	}
	return work;
}

static void tw_rx_await_lanes(struct tw_rx *rx)
{
	u64 moved_at = READ_ONCE(rx->lanes_moved_at), now = ktime_get_ns();
	u64 delay = max_t(u64, (now - moved_at) / TW_LANE_QUIET_PARTS, TW_LANE_SOONEST_NS);

	/* Idle ports keep in step, so that one interrupt can serve them all. */
	hrtimer_start(&rx->lane_timer,
		      delay < TW_LANE_LATEST_NS ? now + delay : roundup(now + 1, TW_LANE_LATEST_NS),
		      HRTIMER_MODE_ABS);
}

/* Each ring has the whole budget, so that none starves another. Returns the most that one took. */
static int tw_rx_follow_lanes(struct tw_port *port, int budget)
{
	struct tw_lane *lane;
	bool moved = false;
	int most = 0;

	list_for_each_entry_rcu(lane, &port->rx.lanes, link) {
		u64 before = lane->follower.position;

		most = max(most, tw_rx_follow_lane(port, lane, budget));
		moved |= lane->follower.position != before;
	}
	if (moved)
		WRITE_ONCE(port->rx.lanes_moved_at, ktime_get_ns());
	if (moved || !hrtimer_is_queued(&port->rx.lane_timer))
		tw_rx_await_lanes(&port->rx);
	return most;
}

static int tw_rx_poll(struct napi_struct *napi, int budget)
{
	struct tw_port *port = container_of(napi, struct tw_port, rx.napi);
	struct tw_frame frame = {};
	int work = 0;

	rcu_read_lock();
	while (work < budget && tw_rx_step(port, &port->rx.main, &frame))
		work++;
	if (!list_empty(&port->rx.lanes))
		work = max(work, tw_rx_follow_lanes(port, budget));
	tw_rx_deliver_held(port);
	rcu_read_unlock();
	if (work == budget)
		return budget;
	port->rx.partial += frame.slots != 0;
	/* While NAPI is still ours, so that an older request can never overwrite a newer one. */
	tw_rx_await(port, frame.position + frame.slots, work);
	napi_complete_done(napi, work);
	return work;
}

/* One vector serves the card, and nothing says which port raised it. */
irqreturn_t tw_rx_interrupt(int irq, void *data)
{
	struct tw_card *card = data;

	for (unsigned int i = 0; i < card->port_count; i++) {
		struct tw_port *port = &card->ports[i];

		if (READ_ONCE(port->running) &&
		    !tw_rx_unwritten(&port->rx.main, READ_ONCE(port->rx.awaited)))
			napi_schedule(&port->rx.napi);
	}
	return IRQ_HANDLED;
}

static enum hrtimer_restart tw_rx_poller(struct hrtimer *timer)
{
	napi_schedule(&container_of(timer, struct tw_rx, poller)->napi);
	return HRTIMER_NORESTART;
}

/* While the rings are quiet, this is all that runs. */
static enum hrtimer_restart tw_rx_lane_timer(struct hrtimer *timer)
{
	struct tw_rx *rx = container_of(timer, struct tw_rx, lane_timer);
	bool written = false;
	struct tw_lane *lane;

	rcu_read_lock();
	list_for_each_entry_rcu(lane, &rx->lanes, link)
		written |= !tw_rx_unwritten(&lane->follower, READ_ONCE(lane->follower.position));
	rcu_read_unlock();
	if (written)
		napi_schedule(&rx->napi);
	else if (!list_empty(&rx->lanes))
		tw_rx_await_lanes(rx);
	return HRTIMER_NORESTART;
}

static void tw_rx_prod(struct tw_port *port)
{
	local_bh_disable();
	if (READ_ONCE(port->running))
		napi_schedule(&port->rx.napi);
	local_bh_enable();
}

/* It ends early where the card has stopped writing, if the caller knows that the ring `lasts`. */
static void tw_rx_wait(struct tw_port *port, const struct tw_follower *follower, u64 position,
		       bool lasts, unsigned int ms)
{
	unsigned long give_up = jiffies + msecs_to_jiffies(ms);

	for (bool first = true; READ_ONCE(port->running) && time_before(jiffies, give_up);
	     first = false) {
		u64 reached = READ_ONCE(follower->position);

		if (reached >= position || (lasts && tw_rx_unwritten(follower, reached)))
			return;
		if (!first)
			usleep_range(10, 50);
		tw_rx_prod(port);
	}
}

/* Waits, but not for long, until the driver has dealt with every frame before `position`. */
void tw_rx_catch_up(struct tw_port *port, u64 position)
{
	tw_rx_wait(port, &port->rx.main, position, true, TW_CATCH_UP_MS);
}

/* The same for the frame at `position` of a stack's own ring, which may be given back meanwhile. */
void tw_rx_pass(struct tw_port *port, const struct tw_lane *lane, u64 position)
{
	tw_rx_wait(port, &lane->follower, position + 1, false, TW_CATCH_UP_MS);
}

/* The card has not begun to write `ring`. The caller is the only one to attach and detach. */
void tw_rx_attach(struct tw_port *port, struct tw_lane *lane, const struct tw_slot *ring)
{
	lane->follower.ring = ring;
	lane->follower.shown = &lane->shared->position;
	tw_rx_move_to_start(&lane->follower, lane->follower.position);
	list_add_tail_rcu(&lane->link, &port->rx.lanes);
	tw_rx_prod(port);
}

/* The card has stopped writing the ring. What is still in it goes to its owners first. */
void tw_rx_detach(struct tw_port *port, struct tw_lane *lane)
{
	tw_rx_wait(port, &lane->follower, U64_MAX, true, TW_DETACH_MS);
	list_del_rcu(&lane->link);
	synchronize_net();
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
	port->rx.main.ring = port->ring.memory;
	INIT_LIST_HEAD(&port->rx.lanes);
	netif_napi_add(port->netdev, &port->rx.napi, tw_rx_poll);
	hrtimer_init(&port->rx.poller, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	port->rx.poller.function = tw_rx_poller;
	hrtimer_init(&port->rx.lane_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	port->rx.lane_timer.function = tw_rx_lane_timer;
}

void tw_rx_start(struct tw_port *port)
{
	struct tw_card *card = port->card;

	memset(port->ring.memory, TW_RING_FILL, TW_RING_BYTES);
	port->rx.main.shown = &port->board->position;
	tw_rx_move_to_start(&port->rx.main, port->board->position);
	WRITE_ONCE(port->rx.starts, port->rx.starts + 1);
	tw_write_address(card, TW_REG_RING_LO(port->number), TW_REG_RING_HI(port->number),
			 port->ring.bus);
	tw_write(card, TW_REG_RUN(port->number), 1);
	napi_enable(&port->rx.napi);
	smp_store_release(&port->running, true);
	/* The first poll asks for the first interrupt. */
	tw_rx_prod(port);
}

void tw_rx_stop(struct tw_port *port)
{
	napi_disable(&port->rx.napi);
	hrtimer_cancel(&port->rx.poller);
	hrtimer_cancel(&port->rx.lane_timer);
	tw_write(port->card, TW_REG_WAKE(port->number), 0);
	tw_write(port->card, TW_REG_RUN(port->number), 0);
	/* The read flushes the writes; a frame in progress is still written out. */
	tw_read(port->card, TW_REG_RUN(port->number));
	usleep_range(100, 200);
}
