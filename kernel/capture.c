// SPDX-License-Identifier: GPL-2.0-only
/*
 * While a port is captured, its packet sockets also get the frames that bypass Linux. The driver
 * finds those that arrive, and the TCP engine's, in the rings. Transmit memory cannot be read, so
 * the stacks lose their loans and send through the module. They test for none of this as they send.
 */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/netlink.h>

#include "capture.h"

/* As long as a stack waits for room in a loan. */
#define TW_CAPTURE_WAIT_US 2000

struct tw_capturer {
	struct list_head link;
	struct tw_port *port; /* with a reference to its card */
	struct net *net;      /* which the socket holds */
	u32 portid;
};

static LIST_HEAD(tw_capturers);
static DEFINE_MUTEX(tw_capturers_lock); /* guards the ports' `users` too; nests inside RTNL */

static struct sk_buff *tw_capture_alloc(struct tw_port *port, u32 bytes)
{
	struct sk_buff *skb = netdev_alloc_skb_ip_align(port->netdev, bytes);

	if (skb)
		__skb_put(skb, bytes);
	else
		atomic64_inc(&port->capture.no_memory);
	return skb;
}

/* Linux exports a way to do this only for frames that leave. */
static void tw_capture_deliver(struct net_device *netdev, struct sk_buff *skb, bool outgoing)
{
	struct packet_type *tap;

	skb->protocol = eth_type_trans(skb, netdev);
	skb_reset_network_header(skb);
	skb_reset_mac_len(skb);
	if (outgoing) {
		__skb_push(skb, ETH_HLEN);
		skb->pkt_type = PACKET_OUTGOING;
	}
	__net_timestamp(skb);
	list_for_each_entry_rcu(tap, &netdev->ptype_all, list)
		if (!outgoing || !READ_ONCE(tap->ignore_outgoing))
			tap->func(skb_get(skb), netdev, tap, netdev);
	consume_skb(skb);
}

void tw_capture_ring_frame(struct tw_port *port, const struct tw_frame *frame, bool outgoing)
{
	struct sk_buff *skb = tw_capture_alloc(port, frame->bytes - TW_FCS_BYTES);

	if (!skb)
		return;
	tw_rx_read(frame, 0, skb->data, skb->len);
	/* Otherwise the driver is about to find that it has been lapped, and counts that. */
	if (tw_rx_intact(frame))
		tw_capture_deliver(port->netdev, skb, outgoing);
	else
		kfree_skb(skb);
}

void tw_capture_sent_frame(struct tw_port *port, const void *frame, u32 bytes)
{
	struct sk_buff *skb = tw_capture_alloc(port, bytes);

	port->capture.sent++;
	if (!skb)
		return;
	memcpy(skb->data, frame, bytes);
	tw_capture_deliver(port->netdev, skb, true);
}

/* A stack is often ahead of the driver, and its answer would be shown before the question. */
static void tw_capture_catch_up(struct tw_stack *stack, struct tw_port *port)
{
	const struct tw_lane *lanes = smp_load_acquire(&stack->lanes);
	const u64 *cursors = stack->arena->cursor;

	/* It may be answering the very frame at its cursor. */
	tw_rx_catch_up(port, READ_ONCE(cursors[port->index]) + 1);
	if (lanes && (READ_ONCE(stack->own_rings) & BIT(port->index)))
		tw_rx_pass(port, &lanes[port->index],
			   READ_ONCE(cursors[TW_OWN_LANE(port->index)]) - 1);
}

/* TW_CALL_TRANSMIT for a captured port. Looking at traffic must not make it lose frames. */
int tw_capture_transmit(struct tw_stack *stack, struct tw_port *port, u32 bytes)
{
	ktime_t give_up;

	tw_capture_catch_up(stack, port);
	give_up = ktime_add_us(ktime_get(), TW_CAPTURE_WAIT_US);
	for (;;) {
		bool last = ktime_after(ktime_get(), give_up);
		int err = tw_tx_for_stack(port, stack->arena->scratch, bytes);

		if (err != -ENOBUFS || last)
			return err;
		usleep_range(10, 50);
	}
}

unsigned int tw_capture_recall(struct tw_port *port)
{
	unsigned int holders = 0;
	struct tw_stack *stack;

	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link) {
		if (stack->port[port->index] != port || READ_ONCE(stack->dead) ||
		    !READ_ONCE(stack->loans[port->index].bytes))
			continue;
		tw_alert(stack, TW_ATTEND_CAPTURE, NULL);
		holders++;
	}
	rcu_read_unlock();
	return holders;
}

static int tw_capture_add(struct tw_port *port, struct net *net, u32 portid)
{
	struct tw_capturer *capturer;

	list_for_each_entry(capturer, &tw_capturers, link)
		if (capturer->port == port && capturer->net == net && capturer->portid == portid)
			return 0;
	capturer = kmalloc(sizeof(*capturer), GFP_KERNEL_ACCOUNT);
	if (!capturer)
		return -ENOMEM;
	*capturer = (struct tw_capturer){ .port = port, .net = net, .portid = portid };
	kref_get(&port->card->refs);
	list_add(&capturer->link, &tw_capturers);
	WRITE_ONCE(port->capture.users, port->capture.users + 1);
	return 0;
}

int tw_capture_begin(struct tw_port *port, struct net *net, u32 portid)
{
	int err;

	mutex_lock(&tw_capturers_lock);
	err = tw_capture_add(port, net, portid);
	mutex_unlock(&tw_capturers_lock);
	return err;
}

static void tw_capture_end(struct tw_capturer *capturer)
{
	struct tw_port *port = capturer->port;

	WRITE_ONCE(port->capture.users, port->capture.users - 1);
	list_del(&capturer->link);
	kfree(capturer);
	tw_card_put(port->card);
}

void tw_captures_end(const struct tw_port *port)
{
	struct tw_capturer *capturer, *next;

	mutex_lock(&tw_capturers_lock);
	list_for_each_entry_safe(capturer, next, &tw_capturers, link)
		if (capturer->port == port)
			tw_capture_end(capturer);
	mutex_unlock(&tw_capturers_lock);
}

static int tw_capture_socket_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *closed = data;
	struct tw_capturer *capturer, *next;

	if (event != NETLINK_URELEASE || closed->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;
	mutex_lock(&tw_capturers_lock);
	list_for_each_entry_safe(capturer, next, &tw_capturers, link)
		if (capturer->net == closed->net && capturer->portid == closed->portid)
			tw_capture_end(capturer);
	mutex_unlock(&tw_capturers_lock);
	return NOTIFY_DONE;
}

static struct notifier_block tw_capture_notifier = { .notifier_call = tw_capture_socket_event };

int tw_capture_init(void)
{
	return netlink_register_notifier(&tw_capture_notifier);
}

/* Captures that are left end with their ports. */
void tw_capture_exit(void)
{
	netlink_unregister_notifier(&tw_capture_notifier);
}
