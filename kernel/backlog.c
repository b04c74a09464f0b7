// SPDX-License-Identifier: GPL-2.0-only
/* Saving claimed frames for a stack that is behind the driver, before the card laps them. */
#include <linux/ip.h>
#include <linux/tcp.h>

#include "socket.h"

/* The engine sends no IP or TCP options. */
static bool tw_reflects_pure_ack(const struct tw_frame *frame)
{
	const struct iphdr *ip = (const void *)tw_frame_slot(frame, 0)->data + ETH_HLEN;

	return ntohs(ip->tot_len) <= sizeof(struct iphdr) + sizeof(struct tcphdr);
}

static int tw_backlog_append(struct tw_stack *stack, struct tw_port *port,
			     const struct tw_frame *frame, u64 origin)
{
	struct tw_backlog *backlog = stack->backlog;
	u64 used = stack->backlog_tail - smp_load_acquire(&stack->arena->backlog_head);
	u32 first = stack->backlog_tail % TW_RING_SLOTS;

	/* Several of the stack's sockets are in the frame's group. */
	if (origin == stack->backlog_origin)
		return 0;
	if (used > TW_RING_SLOTS - frame->slots) {
		WRITE_ONCE(backlog->overflows, backlog->overflows + 1);
		return -ENOBUFS;
	}
	for (u32 i = 0; i < frame->slots; i++)
		backlog->slots[first + i] = *tw_frame_slot(frame, i);
	backlog->slots[first + frame->slots - 1].trailer = frame->trailer;
	if (!tw_rx_intact(frame))
		return -ESTALE;
	if (READ_ONCE(backlog->stamping))
		backlog->stamps[first] = (struct tw_stamp){
			ktime_get_real_ns(),
			tw_port_clock_ns(&port->board->clock, tw_trailer_tick(frame->trailer)),
		};
	backlog->origin[first] = origin;
	stack->backlog_origin = origin;
	stack->backlog_tail += frame->slots;
	smp_store_release(&backlog->tail, stack->backlog_tail);
	return 0;
}

/* From NAPI, for a good frame of at most TW_SPILL_SLOTS. Returns false if the card overtook it. */
bool tw_backlog_offer(struct tw_endpoint *ep, struct tw_port *port, const struct tw_frame *frame,
		      bool reflected)
{
	unsigned int lane = frame->lane ? TW_OWN_LANE(port->index) : port->index;
	struct tw_stack *stack = ep->stack;
	u64 position = frame->position;
	int err;

	if (frame->lane && frame->lane->stack != stack) {
		tw_lane_count_other(frame->lane);
		lane = TW_FOREIGN_LANE(port->index);
		position = port->rx.foreign_position;
		port->rx.foreign_position += frame->slots;
	}
	if (READ_ONCE(stack->arena->cursor[lane]) > position)
		return true;
	if (reflected && tw_reflects_pure_ack(frame))
		return true;
	spin_lock(&stack->backlog_lock);
	err = tw_backlog_append(stack, port, frame, position * TW_LANES + lane);
	spin_unlock(&stack->backlog_lock);
	if (err == -ESTALE)
		return false;
	if (err)
		port->rx.backlog_full++;
	else
		port->rx.backlogged++;
	tw_alert(stack, TW_ATTEND_BACKLOG, ep);
	return true;
}

/*
 * A claim must not start or end while the driver has yet to see frames that the stack has already
 * judged, or they would be lost or delivered twice.
 */
void tw_backlog_catch_up(struct tw_stack *stack)
{
	unsigned long here = READ_ONCE(stack->ports_here);
	unsigned int index;

	if (READ_ONCE(stack->dead))
		return;
	for_each_set_bit(index, &here, TW_MAX_PORTS)
		tw_rx_catch_up(stack->port[index], READ_ONCE(stack->arena->cursor[index]));
}
