// SPDX-License-Identifier: GPL-2.0-only
/* Leases' claims: their table, which of them can stand together, and their steering rules. */
#include <linux/hashtable.h>

#include "lease.h"

#define TW_BLOCK_MASK (U16_MAX + 1 - TW_RAW_BLOCK_PORTS)

/* By the claimed port, or the first of a block. */
static DEFINE_HASHTABLE(tw_lease_claims, 8);

static bool tw_claim_is_local(const struct tw_raw_claim *what)
{
	return what->kind == TW_RAW_CLAIM_PORT || what->kind == TW_RAW_CLAIM_BLOCK;
}

/* The port that is claimed has been compared already. */
static bool tw_claim_takes(const struct tw_lease_claim *claim, const struct tw_tuple *tuple)
{
	struct tw_tuple reversed = tw_tuple_reversed(tuple);

	if (claim->what.kind == TW_RAW_CLAIM_FROM_HOST) {
		if (tuple->local.v4 == claim->lease->address)
			return false;
		tuple = &reversed;
	}
	return tuple->local.v4 == claim->what.address && tw_share_takes(claim->what.share, tuple);
}

static struct tw_lease *tw_lease_by_port(const struct tw_port *port, u8 protocol,
					 const struct tw_tuple *tuple, u32 kinds, __be16 claimed)
{
	const struct tw_lease_claim *claim;

	hash_for_each_possible_rcu(tw_lease_claims, claim, link, ntohs(claimed))
		if (claim->what.port == claimed && claim->what.protocol == protocol &&
		    (kinds & BIT(claim->what.kind)) && claim->lease->port == port &&
		    tw_claim_takes(claim, tuple))
			return claim->lease;
	return NULL;
}

/* Under RCU. The lease whose claim takes this arriving flow, or NULL. */
struct tw_lease *tw_lease_of_flow(const struct tw_port *port, u8 protocol,
				  const struct tw_tuple *tuple)
{
	__be16 block = tuple->local_port & htons(TW_BLOCK_MASK);
	struct tw_lease *lease = tw_lease_by_port(
		port, protocol, tuple, BIT(TW_RAW_CLAIM_PORT) | BIT(TW_RAW_CLAIM_TO_HOST),
		tuple->local_port);

	if (!lease)
		lease = tw_lease_by_port(port, protocol, tuple, BIT(TW_RAW_CLAIM_BLOCK), block);
	if (!lease)
		lease = tw_lease_by_port(port, protocol, tuple, BIT(TW_RAW_CLAIM_FROM_HOST),
					 tuple->remote_port);
	return lease;
}

static bool tw_claims_named_alike(const struct tw_lease_claim *a, const struct tw_lease_claim *b)
{
	return a->what.kind == b->what.kind && a->what.protocol == b->what.protocol &&
	       a->what.address == b->what.address && a->what.port == b->what.port &&
	       a->lease->port == b->lease->port && net_eq(a->lease->net, b->lease->net);
}

/* Returns a claim that has another share of the same port, or NULL if there is none. */
static struct tw_lease_claim *tw_claim_find_fellow(const struct tw_lease_claim *claim)
{
	struct tw_lease_claim *other, *fellow = NULL;

	hash_for_each_possible(tw_lease_claims, other, link, ntohs(claim->what.port)) {
		if (!tw_claims_named_alike(claim, other))
			continue;
		if (other->what.share == claim->what.share ||
		    other->what.share >> 16 != claim->what.share >> 16 ||
		    !uid_eq(other->lease->uid, claim->lease->uid))
			return ERR_PTR(-EADDRINUSE);
		fellow = other;
	}
	return fellow;
}

static int tw_claim_reserve(struct tw_lease_claim *claim)
{
	const struct tw_lease_claim *fellow = tw_claim_find_fellow(claim);
	struct net *net = claim->lease->net;
	struct tw_reservation *reservation;
	int err;

	if (IS_ERR(fellow) || !tw_claim_is_local(&claim->what))
		return PTR_ERR_OR_ZERO(fellow);
	if (fellow) {
		reservation = fellow->reservation;
		err = tw_reservation_join(reservation, net, claim->what.port);
	} else {
		reservation = tw_reserve(net, &claim->what);
		err = PTR_ERR_OR_ZERO(reservation);
	}
	if (!err)
		claim->reservation = reservation;
	return err;
}

/*
 * Returns how many. What another host sends to this one is not passing through. No one rule can
 * say "not to this address", so there is one for each byte in which an address can differ.
 */
static unsigned int tw_claim_matches(const struct tw_lease_claim *claim,
				     struct tw_match matches[TW_CLAIM_RULES])
{
	const struct tw_raw_claim *what = &claim->what;
	struct tw_tuple tuple = { .local = { what->address }, .local_port = what->port };

	if (what->kind != TW_RAW_CLAIM_FROM_HOST) {
		__be16 block_mask = htons(TW_BLOCK_MASK);

		matches[0] = tw_match_of_tuple(what->protocol, &tuple, what->share);
		if (what->kind == TW_RAW_CLAIM_BLOCK)
			memcpy(matches[0].mask + offsetof(struct tw_ip_key, dst_port), &block_mask,
			       sizeof(block_mask));
		return 1;
	}
	tuple = tw_tuple_reversed(&tuple);
	for (unsigned int i = 0; i < TW_CLAIM_RULES; i++) {
		unsigned int at = offsetof(struct tw_ip_key, dst_addr) + i;

		matches[i] = tw_match_of_tuple(what->protocol, &tuple, what->share);
		matches[i].share_at = offsetof(struct tw_ip_key, dst_port) + 1;
		matches[i].key[at] = ((const u8 *)&claim->lease->address)[i];
		matches[i].mask[at] = U8_MAX;
		matches[i].unlike = BIT(at);
	}
	return TW_CLAIM_RULES;
}

static void tw_claim_unsteer(struct tw_lease_claim *claim)
{
	while (claim->rule_count)
		tw_rule_remove(claim->lease->port, claim, TW_RULE_IP,
			       claim->rules[--claim->rule_count]);
}

static enum tw_fallback tw_claim_steer(struct tw_lease_claim *claim)
{
	const struct tw_lease *lease = claim->lease;
	struct tw_match matches[TW_CLAIM_RULES];
	unsigned int count = tw_claim_matches(claim, matches);

	if (!lease->ring)
		return lease->fallback;
	while (claim->rule_count < count) {
		int rule = tw_rule_add(lease->port, claim, lease->uid, TW_RULE_IP,
				       &matches[claim->rule_count], lease->ring->number);

		if (rule < 0) {
			tw_claim_unsteer(claim);
			return tw_fallback_of(rule, TW_FALLBACK_NO_RULE);
		}
		claim->rules[claim->rule_count++] = rule;
	}
	return TW_FALLBACK_NONE;
}

static void tw_claim_count(const struct tw_lease_claim *claim, int change)
{
	struct tw_port *port = claim->lease->port;

	if (!claim->what.fallback)
		return;
	claim->lease->claims_on_main += change;
	WRITE_ONCE(port->claims_on_main, port->claims_on_main + change);
}

/* Returns the claim's number, and fills in what was left open. */
int tw_lease_claim(struct tw_lease *lease, struct tw_raw_claim *what)
{
	struct tw_lease_claim *claim = kzalloc(sizeof(*claim), GFP_KERNEL_ACCOUNT);
	u32 number;
	int err;

	lockdep_assert_held(&tw_leases_lock);
	if (!claim)
		return -ENOMEM;
	claim->lease = lease;
	claim->what = *what;
	if (what->kind == TW_RAW_CLAIM_BLOCK)
		claim->what.port = 0;
	err = tw_claim_reserve(claim);
	if (!err)
		err = xa_alloc(&lease->claims, &number, claim, XA_LIMIT(0, TW_RAW_MAX_CLAIMS - 1),
			       GFP_KERNEL_ACCOUNT);
	if (err) {
		tw_reservation_put(claim->reservation);
		kfree(claim);
		return err == -EBUSY ? -ENOSPC : err;
	}
	claim->what.fallback = tw_claim_steer(claim);
	hash_add_rcu(tw_lease_claims, &claim->link, ntohs(claim->what.port));
	tw_claim_count(claim, 1);
	*what = claim->what;
	return number;
}

int tw_lease_unclaim(struct tw_lease *lease, unsigned long number)
{
	struct tw_lease_claim *claim = xa_erase(&lease->claims, number);

	lockdep_assert_held(&tw_leases_lock);
	if (!claim)
		return -ENOENT;
	tw_claim_count(claim, -1);
	hash_del_rcu(&claim->link);
	tw_claim_unsteer(claim);
	tw_reservation_put(claim->reservation);
	kfree_rcu(claim, rcu);
	return 0;
}
