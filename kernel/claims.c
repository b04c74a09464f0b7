// SPDX-License-Identifier: GPL-2.0-only
/* Making and ending claims, and settling matters between those that share a port. */
#include "claims.h"

static DEFINE_MUTEX(tw_flows_lock);

/* Under the stack's mutex, for a UDP socket. */
bool tw_flows_groups_changed(const struct tw_endpoint *ep)
{
	struct tw_groups groups;

	tw_groups_read(ep, &groups);
	return ep->claim && memcmp(&groups, ep->claim->groups, sizeof(groups));
}

static bool tw_claim_on_port(const struct tw_claim *claim, const struct tw_claim *like)
{
	return claim->tuple.local_port == like->tuple.local_port && !claim->connection &&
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

/* Whether two listeners take the same frames, so that they can share them. */
static bool tw_claims_alike(const struct tw_claim *a, const struct tw_claim *b)
{
	return tw_claim_on_port(a, b) && tw_tuple_equal(&a->tuple, &b->tuple) &&
	       READ_ONCE(a->ep->ports) == READ_ONCE(b->ep->ports) &&
	       READ_ONCE(a->ep->options.only_vlan) == READ_ONCE(b->ep->options.only_vlan);
}

/* Listeners of different stacks settle a SYN by their shares, or else by TW_CALL_RESERVE. */
static bool tw_claims_coexist(const struct tw_claim *a, const struct tw_claim *b)
{
	if (a->protocol != TW_PROTO_TCP)
		return false;
	if (tw_addr_equal(a->tuple.local, b->tuple.local))
		return tw_claims_alike(a, b);
	return READ_ONCE(a->ep->options.flags) & READ_ONCE(b->ep->options.flags) &
	       TW_OPTION_REUSEPORT;
}

/* Whether `claim` is a wildcard, and another stack listens on the address `local` itself. */
static bool tw_claim_outranked(const struct tw_claim *claim, struct tw_addr local)
{
	const struct tw_claim *other;

	if (!tw_addr_is_any(claim->tuple.local))
		return false;
	hlist_for_each_entry(other, tw_port_bucket(claim->tuple.local_port), link)
		if (tw_addr_equal(other->tuple.local, local) && tw_claims_overlap(claim, other) &&
		    other->ep->stack != claim->ep->stack)
			return true;
	return false;
}

/* One stack can tell its own sockets apart, unless they are bound alike. */
static bool tw_claim_contested(const struct tw_claim *claim)
{
	const struct tw_claim *other;

	hlist_for_each_entry(other, tw_port_bucket(claim->tuple.local_port), link) {
		if (!tw_claims_overlap(claim, other) || tw_claims_coexist(claim, other))
			continue;
		if (claim->ep->stack != other->ep->stack ||
		    tw_tuple_equal(&claim->tuple, &other->tuple))
			return true;
	}
	return false;
}

/* Gives each listener with the name of `changed` an equal share of the connections to come. */
static void tw_flows_share(const struct tw_claim *changed)
{
	struct hlist_head *bucket = tw_port_bucket(changed->tuple.local_port);
	unsigned int members = 0, place = 0;
	const struct tw_stack *stack = NULL;
	struct tw_claim *claim;
	bool spread = false;

	hlist_for_each_entry(claim, bucket, link) {
		if (!tw_claims_alike(claim, changed))
			continue;
		members++;
		spread |= stack && stack != claim->ep->stack;
		stack = claim->ep->stack;
	}
	hlist_for_each_entry(claim, bucket, link) {
		if (!tw_claims_alike(claim, changed))
			continue;
		claim->spread = spread;
		WRITE_ONCE(claim->share, TW_SHARE(place++, members - 1));
		WRITE_ONCE(claim->ep->shared->share, claim->share);
	}
	tw_lanes_changed();
}

static void tw_wishes_add(struct tw_wishes *wishes, const struct tw_claim *claim,
			  struct tw_addr local)
{
	struct tw_portion portion = { claim->tuple, claim->share };

	portion.name.local = local;
	if (claim->spread && wishes->count < TW_LANE_RULES) {
		wishes->portions[wishes->count++] = portion;
		return;
	}
	wishes->others = true;
	if (claim->share)
		wishes->fallback = claim->spread ? TW_FALLBACK_NO_RULE : TW_FALLBACK_ONE_STACK;
}

/* A wildcard gets a rule for each address, or it would also take what is only passing through. */
static void tw_wishes_of(struct tw_wishes *wishes, const struct tw_claim *claim,
			 const struct tw_board_port *board)
{
	u32 count = smp_load_acquire(&board->address_count);

	for (u32 i = 0; i < count; i++) {
		struct tw_addr local = board->addresses[i].addr;

		if (tw_addrs_overlap(claim->tuple.local, local) &&
		    !tw_claim_outranked(claim, local))
			tw_wishes_add(wishes, claim, local);
	}
}

void tw_flows_wishes(struct tw_stack *stack, const struct tw_port *port, struct tw_wishes *wishes)
{
	const struct tw_claim *claim;

	*wishes = (struct tw_wishes){};
	if (!tw_stack_reaches(stack, port))
		return;
	mutex_lock(&tw_flows_lock);
	list_for_each_entry(claim, &stack->listeners, listening)
		if (READ_ONCE(claim->ep->ports) & BIT(port->index))
			tw_wishes_of(wishes, claim, port->board);
	mutex_unlock(&tw_flows_lock);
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

	if (changed->ep->kind == TW_KIND_LISTENER)
		tw_flows_share(changed);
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
	claim->connection = ep->kind == TW_KIND_STREAM;
	claim->ep = ep;
	return claim;
}

/* Keeps the stack's books of which claims can be steered. Either may be NULL. */
static void tw_flows_enrol(struct tw_endpoint *ep, struct tw_claim *claim, struct tw_claim *old)
{
	struct tw_stack *stack = ep->stack;

	if (ep->kind == TW_KIND_LISTENER) {
		if (claim)
			list_add_tail(&claim->listening, &stack->listeners);
		if (old)
			list_del(&old->listening);
	} else if (!ep->accepted) {
		stack->unsteerable += !!claim - !!old;
		WRITE_ONCE(stack->arena->unsteerable, stack->unsteerable);
	}
}

/* Makes `claim`, which may be NULL, the endpoint's only one. */
static void tw_flows_replace(struct tw_endpoint *ep, struct tw_claim *claim)
{
	struct tw_claim *old = ep->claim;

	lockdep_assert_held(&tw_flows_lock);
	ep->claim = claim;
	tw_flows_enrol(ep, claim, old);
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

static bool tw_claim_taken(const struct tw_claim *claim)
{
	const struct tw_claim *other;

	hlist_for_each_entry(other, tw_claim_bucket(claim), link)
		if (other->connection && tw_tuple_equal(&other->tuple, &claim->tuple) &&
		    net_eq(other->ep->stack->net, claim->ep->stack->net))
			return true;
	return false;
}

/* Under the stack's mutex, as is the next. */
void tw_flows_unreserve(struct tw_stack *stack, u32 slot)
{
	struct tw_claim *claim = xa_erase(&stack->reservations, slot);

	if (!claim)
		return;
	mutex_lock(&tw_flows_lock);
	hlist_del_rcu(&claim->link);
	WRITE_ONCE(tw_claim_count, tw_claim_count - 1);
	mutex_unlock(&tw_flows_lock);
	kfree_rcu(claim, rcu);
}

/* TW_CALL_RESERVE */
int tw_flows_reserve(struct tw_endpoint *listener, u32 slot, const struct tw_tuple *tuple)
{
	struct xarray *reservations = &listener->stack->reservations;
	struct tw_claim *claim;
	int err;

	if (listener->kind != TW_KIND_LISTENER || !listener->claim || slot >= TW_MAX_SOCKETS ||
	    !tw_listener_hears(listener, tuple))
		return -EINVAL;
	tw_flows_unreserve(listener->stack, slot);
	claim = tw_claim_alloc(listener);
	if (!claim)
		return -ENOMEM;
	claim->tuple = *tuple;
	claim->connection = true;
	mutex_lock(&tw_flows_lock);
	if (tw_claim_taken(claim) || tw_claim_outranked(listener->claim, tuple->local))
		err = -EEXIST;
	else
		err = xa_insert(reservations, slot, claim, GFP_KERNEL_ACCOUNT);
	if (!err) {
		WRITE_ONCE(tw_claim_count, tw_claim_count + 1);
		hlist_add_head_rcu(&claim->link, tw_claim_bucket(claim));
	}
	mutex_unlock(&tw_flows_lock);
	if (err)
		kfree(claim);
	return err;
}

void tw_flows_unclaim(struct tw_endpoint *ep)
{
	struct tw_claim *reserved;
	unsigned long slot;

	if (ep->kind == TW_KIND_LISTENER)
		xa_for_each(&ep->stack->reservations, slot, reserved)
			if (reserved->ep == ep)
				tw_flows_unreserve(ep->stack, slot);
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
