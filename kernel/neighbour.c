// SPDX-License-Identifier: GPL-2.0-only
/*
 * The neighbours behind the hops that stacks hold. Each is remembered as it was handed out, so that
 * hop_version moves only when that stops being true: a new version costs every sender a system
 * call. Linux sees none of the traffic, so it is told now and then that they are still in use.
 *
 * A record matters only while its version is the board's. It holds no reference to anything.
 */
#include <linux/etherdevice.h>
#include <linux/hashtable.h>
#include <net/arp.h>
#include <net/netevent.h>

#include "stack.h"

#define TW_MAX_NEIGHBOURS 1024 /* Linux's own default limit */
#define TW_REFRESH_PERIOD (5 * HZ)
/* How long a failure is reported for, though ARP has been started again meanwhile. */
#define TW_FAILURE_LASTS HZ

struct tw_neighbour {
	struct hlist_node link;
	__be32 address;
	unsigned int port;
	int ifindex; /* the port's, or one of its VLANs' */
	u32 version;
	int route_generation;
	bool valid;
	u8 mac[ETH_ALEN] __aligned(2);
	bool has_failed;
	unsigned long failed_at;
	struct rcu_head rcu;
};

static void tw_neighbours_refresh(struct work_struct *work);

static DEFINE_SPINLOCK(tw_neighbours_lock);
static DEFINE_HASHTABLE(tw_neighbours, 8);
static unsigned int tw_neighbour_count;
static DECLARE_DELAYED_WORK(tw_refresh_work, tw_neighbours_refresh);

static __be32 tw_neigh_address(const struct neighbour *neigh)
{
	return *(const __be32 *)neigh->primary_key;
}

static bool tw_neigh_snapshot(const struct neighbour *neigh, u8 *mac)
{
	bool valid = (READ_ONCE(neigh->nud_state) & NUD_VALID) && !READ_ONCE(neigh->dead);

	neigh_ha_snapshot(mac, neigh, neigh->dev);
	return valid;
}

static bool tw_neighbour_differs(const struct tw_neighbour *known, const struct neighbour *neigh)
{
	u8 mac[MAX_ADDR_LEN] __aligned(2);
	bool valid = tw_neigh_snapshot(neigh, mac);

	return valid != known->valid || (valid && !ether_addr_equal(mac, known->mac));
}

static struct tw_neighbour *tw_neighbour_find(unsigned int port, const struct neighbour *neigh)
{
	__be32 address = tw_neigh_address(neigh);
	struct tw_neighbour *known;

	hash_for_each_possible(tw_neighbours, known, link, (__force u32)address)
		if (known->address == address && known->port == port &&
		    known->ifindex == neigh->dev->ifindex)
			return known;
	return NULL;
}

static bool tw_neighbour_current(const struct tw_neighbour *known)
{
	return READ_ONCE(known->version) == READ_ONCE(tw_board->hop_version);
}

static bool tw_neighbour_just_failed(const struct tw_neighbour *known)
{
	return known->has_failed && time_before(jiffies, known->failed_at + TW_FAILURE_LASTS);
}

static void tw_neighbours_prune(bool all)
{
	struct tw_neighbour *known;
	struct hlist_node *next;
	unsigned int bucket;

	hash_for_each_safe(tw_neighbours, bucket, next, known, link) {
		if (!all && (tw_neighbour_current(known) || tw_neighbour_just_failed(known)))
			continue;
		hash_del_rcu(&known->link);
		kfree_rcu(known, rcu);
		tw_neighbour_count--;
	}
}

static struct tw_neighbour *tw_neighbour_add(unsigned int port, const struct neighbour *neigh)
{
	__be32 address = tw_neigh_address(neigh);
	struct tw_neighbour *known;

	/* Those that are still wanted will be asked for again. */
	if (tw_neighbour_count == TW_MAX_NEIGHBOURS) {
		tw_neighbours_prune(true);
		tw_board_hops_changed();
	}
	known = kzalloc(sizeof(*known), GFP_ATOMIC);
	if (!known)
		return NULL;
	known->address = address;
	known->port = port;
	known->ifindex = neigh->dev->ifindex;
	hash_add_rcu(tw_neighbours, &known->link, (__force u32)address);
	tw_neighbour_count++;
	schedule_delayed_work(&tw_refresh_work, TW_REFRESH_PERIOD);
	return known;
}

/* Completes a hop through hop->port. A failure from before the time `since` is not reported. */
void tw_neighbour_resolve(struct neighbour *neigh, unsigned long since, struct tw_hop *hop)
{
	struct tw_neighbour *known;

	neigh_event_send(neigh, NULL);
	hop->state = TW_HOP_RESOLVING;
	spin_lock_bh(&tw_neighbours_lock);
	known = tw_neighbour_find(hop->port, neigh) ?: tw_neighbour_add(hop->port, neigh);
	if (!known) {
		hop->version = 0;
		goto unlock;
	}
	/* Another stack's hop is out of date, and Linux has yet to tell us. */
	if (tw_neighbour_current(known) && tw_neighbour_differs(known, neigh))
		tw_board_hops_changed();
	WRITE_ONCE(known->version, READ_ONCE(tw_board->hop_version));
	WRITE_ONCE(known->route_generation, rt_genid_ipv4(dev_net(neigh->dev)));
	known->valid = tw_neigh_snapshot(neigh, known->mac);
	if (known->valid) {
		hop->state = TW_HOP_READY;
		memcpy(hop->mac, known->mac, ETH_ALEN);
	} else if (tw_neighbour_just_failed(known) && time_after(known->failed_at, since)) {
		hop->state = TW_HOP_FAILED;
		hop->error = EHOSTUNREACH;
	}
unlock:
	spin_unlock_bh(&tw_neighbours_lock);
}

static void tw_neighbour_updated(const struct tw_port *port, const struct neighbour *neigh)
{
	bool dead = READ_ONCE(neigh->dead), failed = READ_ONCE(neigh->nud_state) & NUD_FAILED;
	struct tw_neighbour *known;

	spin_lock_bh(&tw_neighbours_lock);
	known = tw_neighbour_find(port->index, neigh);
	/* Deleting a good entry also marks it as failed, but ARP has not been tried then. */
	if (known && failed && !dead && !known->valid) {
		known->has_failed = true;
		known->failed_at = jiffies;
	}
	if (known && tw_neighbour_current(known) &&
	    (failed || dead || tw_neighbour_differs(known, neigh)))
		tw_board_hops_changed();
	spin_unlock_bh(&tw_neighbours_lock);
}

static int tw_neighbours_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct neighbour *neigh = data;
	struct tw_port *port;
	u16 vlan;

	if (event != NETEVENT_NEIGH_UPDATE || neigh->tbl != &arp_tbl)
		return NOTIFY_DONE;
	port = tw_link_of(neigh->dev, &vlan);
	if (port)
		tw_neighbour_updated(port, neigh);
	return NOTIFY_DONE;
}

/* Under RCU. Returns false if the hops through it can no longer be vouched for. */
static bool tw_neighbour_keep(const struct tw_neighbour *known)
{
	struct tw_port *port = tw_board_port(known->port);
	struct net_device *device;
	struct neighbour *neigh;

	if (!port || !READ_ONCE(port->running))
		return false;
	/* No notifier reports a change of IPsec policy, or of a next-hop object. */
	if (READ_ONCE(known->route_generation) != rt_genid_ipv4(dev_net(port->netdev)))
		return false;
	device = dev_get_by_index_rcu(dev_net(port->netdev), known->ifindex);
	neigh = device ? neigh_lookup(&arp_tbl, &known->address, device) : NULL;
	if (!neigh)
		return false;
	neigh_event_send(neigh, NULL);
	neigh_release(neigh);
	return true;
}

static void tw_neighbours_refresh(struct work_struct *work)
{
	bool good = !list_empty(&tw_stacks);
	struct tw_neighbour *known;
	unsigned int bucket;

	rcu_read_lock();
	for (bucket = 0; bucket < HASH_SIZE(tw_neighbours); bucket++)
		hlist_for_each_entry_rcu(known, &tw_neighbours[bucket], link)
			if (good && tw_neighbour_current(known))
				good = tw_neighbour_keep(known);
	rcu_read_unlock();
	spin_lock_bh(&tw_neighbours_lock);
	if (!good)
		tw_board_hops_changed();
	tw_neighbours_prune(false);
	if (tw_neighbour_count)
		schedule_delayed_work(&tw_refresh_work, TW_REFRESH_PERIOD);
	spin_unlock_bh(&tw_neighbours_lock);
}

static struct notifier_block tw_neighbours_notifier = { .notifier_call = tw_neighbours_event };

int tw_neighbours_init(void)
{
	return register_netevent_notifier(&tw_neighbours_notifier);
}

void tw_neighbours_exit(void)
{
	unregister_netevent_notifier(&tw_neighbours_notifier);
	cancel_delayed_work_sync(&tw_refresh_work);
	tw_neighbours_prune(true);
}
