// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table of claimed flows, which follows the rules in uapi/flow.h. NAPI reads it under RCU.
 *
 * A TCP connection is hashed by its whole tuple. Every other claim is hashed by its local port
 * alone, so that all claims that could overlap share a bucket.
 */
#include <linux/etherdevice.h>
#include <linux/siphash.h>

#include "socket.h"

#define TW_FLOW_BUCKETS 16384

struct tw_claim {
	struct hlist_node link;
	struct tw_tuple tuple;
	u8 protocol;
	bool withdrawn; /* TW_NOTICE_UNCLAIMED: it stays only to be weighed against others */
	struct tw_endpoint *ep;
	struct rcu_head rcu;
	struct tw_groups groups[]; /* one, for UDP */
};

static DEFINE_MUTEX(tw_flows_lock);
static struct hlist_head *tw_flow_buckets;
static hsiphash_key_t tw_flow_key;
static unsigned int tw_claim_count;

static struct hlist_head *tw_connection_bucket(const struct tw_tuple *tuple)
{
	u32 ports = (__force u32)tuple->remote_port << 16 | (__force u32)tuple->local_port;
	u32 hash = hsiphash_3u32((__force u32)tuple->remote.v4, (__force u32)tuple->local.v4, ports,
				 &tw_flow_key);

	return &tw_flow_buckets[hash % TW_FLOW_BUCKETS];
}

/* A remote sender chooses nothing that is hashed here, so no key is needed. */
static struct hlist_head *tw_port_bucket(__be16 local_port)
{
	return &tw_flow_buckets[ntohs(local_port) % TW_FLOW_BUCKETS];
}

static struct hlist_head *tw_claim_bucket(const struct tw_claim *claim)
{
	if (claim->ep->kind == TW_KIND_STREAM)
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
		if (tw_tuple_equal(&claim->tuple, tuple) && claim->ep->kind == TW_KIND_STREAM &&
		    tw_claim_hears(claim, port, vlan))
			return claim->ep;
	return NULL;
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
			   (!best && tw_addr_is_any(claimed->local))) {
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
	const u8 *head = tw_rx_slot(port, frame->position)->data;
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

bool tw_flows_has_connection(const struct tw_port *port, u16 vlan, const struct tw_tuple *tuple)
{
	bool claimed;

	rcu_read_lock();
	claimed = tw_match_connection(port, vlan, tuple);
	rcu_read_unlock();
	return claimed;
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

/* Under the stack's mutex, for a UDP socket. */
bool tw_flows_groups_changed(const struct tw_endpoint *ep)
{
	struct tw_groups groups;

	tw_groups_read(ep, &groups);
	return ep->claim && memcmp(&groups, ep->claim->groups, sizeof(groups));
}

static bool tw_claim_on_port(const struct tw_claim *claim, const struct tw_claim *like)
{
	return claim->tuple.local_port == like->tuple.local_port &&
	       claim->ep->kind == like->ep->kind &&
	       net_eq(claim->ep->stack->net, like->ep->stack->net);
}

static bool tw_addrs_overlap(struct tw_addr a, struct tw_addr b)
{
	return tw_addr_is_any(a) || tw_addr_is_any(b) || tw_addr_equal(a, b);
}

/* Whether some frame could match both. */
static bool tw_claims_overlap(const struct tw_claim *a, const struct tw_claim *b)
{
	if (a == b || !tw_claim_on_port(a, b) ||
	    !(READ_ONCE(a->ep->ports) & READ_ONCE(b->ep->ports)))
		return false;
	if (tw_addr_is_any(a->tuple.remote) || tw_addr_is_any(b->tuple.remote))
		return tw_addrs_overlap(a->tuple.local, b->tuple.local);
	return tw_tuple_equal(&a->tuple, &b->tuple);
}

/* One stack can tell its own UDP sockets apart, unless they are bound alike. */
static bool tw_claim_contested(const struct tw_claim *claim)
{
	const struct tw_claim *other;

	hlist_for_each_entry(other, tw_port_bucket(claim->tuple.local_port), link)
		if (tw_claims_overlap(claim, other) &&
		    (claim->protocol == TW_PROTO_TCP || claim->ep->stack != other->ep->stack ||
		     tw_tuple_equal(&claim->tuple, &other->tuple)))
			return true;
	return false;
}

/*
 * Decides whether the UDP claims on the port of `changed` stand. It is all or none: one that stood
 * alone could take datagrams that Linux would have given to another.
 */
static void tw_flows_arbitrate(const struct tw_claim *changed)
{
	struct hlist_head *bucket = tw_port_bucket(changed->tuple.local_port);
	struct tw_claim *claim;
	bool withdraw = false;

	if (changed->protocol != TW_PROTO_UDP)
		return;
	hlist_for_each_entry(claim, bucket, link)
		if (!withdraw && tw_claim_on_port(claim, changed))
			withdraw = READ_ONCE(claim->ep->linux_rx) || tw_claim_contested(claim);
	hlist_for_each_entry(claim, bucket, link) {
		if (!tw_claim_on_port(claim, changed))
			continue;
		/* Linux must not get what the stack has already read ahead of the driver. */
		if (withdraw && !claim->withdrawn) {
			tw_endpoint_notice(claim->ep, TW_NOTICE_UNCLAIMED, true);
			tw_backlog_catch_up(claim->ep->stack);
		}
		WRITE_ONCE(claim->withdrawn, withdraw);
		tw_endpoint_notice(claim->ep, TW_NOTICE_UNCLAIMED, withdraw);
	}
}

static struct tw_claim *tw_claim_alloc(struct tw_endpoint *ep)
{
	bool datagram = ep->kind == TW_KIND_DATAGRAM;
	struct tw_claim *claim = kzalloc(struct_size(claim, groups, datagram), GFP_KERNEL_ACCOUNT);

	if (!claim)
		return NULL;
	if (datagram)
		tw_groups_read(ep, claim->groups);
	claim->tuple = ep->tuple;
	claim->protocol = tw_endpoint_protocol(ep);
	claim->ep = ep;
	return claim;
}

/* Makes `claim`, which may be NULL, the endpoint's only one. */
static void tw_flows_replace(struct tw_endpoint *ep, struct tw_claim *claim)
{
	struct tw_claim *old = ep->claim;

	lockdep_assert_held(&tw_flows_lock);
	ep->claim = claim;
	WRITE_ONCE(tw_claim_count, tw_claim_count + !!claim - !!old);
	if (claim)
		claim->withdrawn = old ? old->withdrawn : claim->protocol == TW_PROTO_UDP;
	/* In one step, so that the driver finds the flow claimed exactly once throughout. */
	if (claim && old && tw_claim_bucket(claim) == tw_claim_bucket(old)) {
		hlist_replace_rcu(&old->link, &claim->link);
	} else {
		if (claim)
			hlist_add_head_rcu(&claim->link, tw_claim_bucket(claim));
		if (old)
			hlist_del_rcu(&old->link);
	}
	/* After the claim: a new member may miss a datagram, but must not get one twice. */
	if (ep->kind == TW_KIND_DATAGRAM) {
		tw_groups_hook(ep->sk, claim && claim->groups->listening);
		tw_groups_publish(ep, claim ? claim->groups : NULL);
	}
	if (claim)
		tw_flows_arbitrate(claim);
	if (old) {
		tw_flows_arbitrate(old);
		kfree_rcu(old, rcu);
	}
}

/* Claims ep->tuple. Linux's own tables have already kept connections from sharing one. */
int tw_flows_claim(struct tw_endpoint *ep)
{
	struct tw_claim *claim = tw_claim_alloc(ep);
	int err = 0;

	if (!claim)
		return -ENOMEM;
	mutex_lock(&tw_flows_lock);
	if (ep->kind == TW_KIND_LISTENER && tw_claim_contested(claim))
		err = -EMEDIUMTYPE;
	else
		tw_flows_replace(ep, claim);
	mutex_unlock(&tw_flows_lock);
	if (err)
		kfree(claim);
	return err;
}

void tw_flows_unclaim(struct tw_endpoint *ep)
{
	mutex_lock(&tw_flows_lock);
	tw_flows_replace(ep, NULL);
	mutex_unlock(&tw_flows_lock);
}

/* After a change to a UDP socket's tuple, ports or options. Disconnecting can cost it its port. */
void tw_flows_reclaim(struct tw_endpoint *ep)
{
	if (ep->tuple.local_port && !tw_flows_claim(ep))
		return;
	tw_flows_unclaim(ep);
	tw_endpoint_notice(ep, TW_NOTICE_UNCLAIMED, true);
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
