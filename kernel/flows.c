// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table of claimed flows, which follows the rules in uapi/flow.h. NAPI reads it under RCU.
 *
 * A TCP connection is hashed by its whole tuple. Every other claim is hashed by its local port
 * alone, so that all claims that could overlap share a bucket.
 */
#include <linux/etherdevice.h>
#include <linux/siphash.h>

#include "claims.h"

#define TW_FLOW_BUCKETS 16384

static struct hlist_head *tw_flow_buckets;
static hsiphash_key_t tw_flow_key;
unsigned int tw_claim_count;

static struct hlist_head *tw_connection_bucket(const struct tw_tuple *tuple)
{
	u32 ports = (__force u32)tuple->remote_port << 16 | (__force u32)tuple->local_port;
	u32 hash = hsiphash_3u32((__force u32)tuple->remote.v4, (__force u32)tuple->local.v4, ports,
				 &tw_flow_key);

	return &tw_flow_buckets[hash % TW_FLOW_BUCKETS];
}

/* A remote sender chooses nothing that is hashed here, so no key is needed. */
struct hlist_head *tw_port_bucket(__be16 local_port)
{
	return &tw_flow_buckets[ntohs(local_port) % TW_FLOW_BUCKETS];
}

struct hlist_head *tw_claim_bucket(const struct tw_claim *claim)
{
	if (claim->connection)
		return tw_connection_bucket(&claim->tuple);
	return tw_port_bucket(claim->tuple.local_port);
}

static bool tw_claim_hears(const struct tw_claim *claim, const struct tw_port *port, u16 vlan)
{
	return (READ_ONCE(claim->ep->ports) & BIT(port->index)) &&
	       tw_vlan_allowed(READ_ONCE(claim->ep->options.only_vlan), vlan) &&
	       tw_stack_reaches(claim->ep->stack, port);
}

static struct tw_endpoint *tw_match_connection(const struct tw_port *port, u16 vlan,
					       const struct tw_tuple *tuple)
{
	struct tw_claim *claim;

	hlist_for_each_entry_rcu(claim, tw_connection_bucket(tuple), link)
		if (tw_tuple_equal(&claim->tuple, tuple) && claim->connection &&
		    tw_claim_hears(claim, port, vlan))
			return claim->ep;
	return NULL;
}

/* While a group's shares are changing, no member's may take the frame. It is still the group's. */
static int tw_claim_rank(const struct tw_claim *claim, const struct tw_tuple *tuple)
{
	return 2 * !tw_addr_is_any(claim->tuple.local) +
	       tw_share_takes(READ_ONCE(claim->share), tuple);
}

static struct tw_endpoint *tw_match_port(const struct tw_port *port, u16 vlan, u8 protocol,
					 const struct tw_tuple *tuple)
{
	struct tw_claim *claim, *best = NULL;

	hlist_for_each_entry_rcu(claim, tw_port_bucket(tuple->local_port), link) {
		const struct tw_tuple *claimed = &claim->tuple;

		if (claimed->local_port != tuple->local_port || claim->protocol != protocol ||
		    READ_ONCE(claim->withdrawn) || !tw_claim_hears(claim, port, vlan))
			continue;
		if (!tw_addr_is_any(claimed->remote)) {
			if (tw_tuple_equal(claimed, tuple))
				return claim->ep;
		} else if (tw_addr_equal(claimed->local, tuple->local) ||
			   tw_addr_is_any(claimed->local)) {
			if (!best || tw_claim_rank(claim, tuple) > tw_claim_rank(best, tuple))
				best = claim;
		}
	}
	return best && tw_board_port_has(port->board, vlan, tuple->local) ? best->ep : NULL;
}

static struct tw_endpoint *tw_match_unicast(const struct tw_port *port, const u8 *head,
					    int protocol, const struct tw_tuple *tuple)
{
	u16 vlan = tw_frame_vlan(head);
	struct tw_endpoint *ep = NULL;

	if (!ether_addr_equal(head, port->board->mac) ||
	    (vlan && !tw_board_port_on(port->board, vlan)))
		return NULL;
	if (protocol != TW_PROTO_UDP)
		ep = tw_match_connection(port, vlan, tuple);
	return ep ?: tw_match_port(port, vlan, protocol, tuple);
}

static bool tw_claim_covers(const struct tw_claim *claim, const struct tw_port *port, u16 vlan,
			    const struct tw_tuple *tuple)
{
	return claim->protocol == TW_PROTO_UDP &&
	       tw_groups_cover(claim->groups, &claim->tuple, tuple, port->index, vlan) &&
	       tw_claim_hears(claim, port, vlan);
}

static enum tw_verdict tw_offer_to_group(struct tw_port *port, const struct tw_frame *frame,
					 u16 vlan, const struct tw_tuple *tuple)
{
	unsigned int covering = 0;
	struct tw_claim *claim;

	if (!tw_is_group_frame(port->board, vlan, tuple->local))
		return TW_FOR_LINUX;
	hlist_for_each_entry_rcu(claim, tw_port_bucket(tuple->local_port), link) {
		if (!tw_claim_covers(claim, port, vlan, tuple))
			continue;
		if (!tw_backlog_offer(claim->ep, port, frame, false))
			return TW_OVERWRITTEN;
		covering++;
	}
	if (!covering)
		return TW_FOR_LINUX;
	port->rx.claimed++;
	return tw_groups_have_others(port, vlan, tuple, covering) ? TW_FOR_LINUX : TW_CLAIMED;
}

bool tw_flows_any(void)
{
	return READ_ONCE(tw_claim_count);
}

/* From NAPI, under RCU: offers a good frame to the stacks that have claimed it. */
enum tw_verdict tw_flows_offer(struct tw_port *port, const struct tw_frame *frame, bool reflected)
{
	const u8 *head = tw_frame_slot(frame, 0)->data;
	struct tw_endpoint *ep = NULL;
	struct tw_tuple tuple;
	int protocol;

	if (!tw_flows_any())
		return TW_FOR_LINUX;
	protocol = tw_flow_of(head, min_t(u32, frame->bytes, TW_SLOT_DATA), &tuple);
	if (protocol == TW_PROTO_TCP && reflected) {
		tuple = tw_tuple_reversed(&tuple);
		ep = tw_match_connection(port, 0, &tuple);
	} else if (protocol == TW_PROTO_UDP && is_multicast_ether_addr(head)) {
		return tw_offer_to_group(port, frame, tw_frame_vlan(head), &tuple);
	} else if (protocol) {
		ep = tw_match_unicast(port, head, protocol, &tuple);
	}
	if (!ep)
		return TW_FOR_LINUX;
	port->rx.claimed++;
	return tw_backlog_offer(ep, port, frame, reflected) ? TW_CLAIMED : TW_OVERWRITTEN;
}

/* Whether the driver gives such a segment to a connection, or to a listener of another stack. */
bool tw_flows_has_taker(const struct tw_stack *stack, const struct tw_port *port, u16 vlan,
			const struct tw_tuple *tuple)
{
	const struct tw_endpoint *listener;
	bool taken;

	rcu_read_lock();
	listener = tw_match_port(port, vlan, TW_PROTO_TCP, tuple);
	taken = (listener && listener->stack != stack) || tw_match_connection(port, vlan, tuple);
	rcu_read_unlock();
	return taken;
}

/* Under RCU. Whether the stack behind `sk` takes a group's frame from the ring. */
bool tw_flows_group_covered(const struct sock *sk, const struct tw_port *port, u16 vlan,
			    const struct tw_tuple *tuple)
{
	struct tw_claim *claim;

	hlist_for_each_entry_rcu(claim, tw_port_bucket(tuple->local_port), link)
		if (claim->ep->sk == sk)
			return tw_is_group_frame(port->board, vlan, tuple->local) &&
			       tw_claim_covers(claim, port, vlan, tuple);
	return false;
}

int tw_flows_init(void)
{
	get_random_bytes(&tw_flow_key, sizeof(tw_flow_key));
	tw_flow_buckets = kvcalloc(TW_FLOW_BUCKETS, sizeof(*tw_flow_buckets), GFP_KERNEL);
	return tw_flow_buckets ? 0 : -ENOMEM;
}

void tw_flows_exit(void)
{
	kvfree(tw_flow_buckets);
}
