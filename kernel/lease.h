/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A lease: a native context's hold on a port. It lasts as long as its file, and keeps the card's
 * memory. NAPI finds leases and their claims under RCU.
 *
 * tw_leases_lock guards the lists, claims and reservations. It nests inside RTNL, and a sock's lock
 * and a port's steering mutex inside it.
 */
#ifndef TW_LEASE_H
#define TW_LEASE_H

#include <linux/xarray.h>

#include "card.h"
#include "steering.h"
#include "uapi/raw.h"

/* One for each byte of an address: see tw_claim_matches(). */
#define TW_CLAIM_RULES 4

struct tw_reservation;

struct tw_lease {
	struct tw_port *port;
	struct hlist_node on_port;
	void *shared; /* the figures, and then the mailbox */
	u64 posted;   /* written only by NAPI */

	struct tw_extra_ring *ring; /* or NULL, for the reason in `fallback` */
	enum tw_fallback fallback;
	__be32 address;
	struct xarray claims; /* by number */
	unsigned int claims_on_main;

	u64 id;
	struct net *net;
	u32 tenancy; /* the port's, at its making */
	kuid_t uid;
	struct pid *creator;
	char program[TASK_COMM_LEN];
	struct list_head link;
};

struct tw_lease_claim {
	struct hlist_node link;
	struct tw_raw_claim what;
	struct tw_lease *lease;
	struct tw_reservation *reservation; /* NULL for another host's port */
	u8 rule_count;
	u8 rules[TW_CLAIM_RULES];
	struct rcu_head rcu;
};

static inline bool tw_port_is_leased(const struct tw_port *port)
{
	return !hlist_empty(&port->leases);
}

/* lease.c */
extern struct mutex tw_leases_lock;
extern struct list_head tw_leases; /* in order of id */
int tw_lease_create(struct tw_port *port, struct tw_raw_lease_request *request,
		    void __user *argument);
void tw_leases_end(struct tw_port *port);

/* lease_claims.c. Only the first is for NAPI, and the others need the lock. */
struct tw_lease *tw_lease_of_flow(const struct tw_port *port, u8 protocol,
				  const struct tw_tuple *tuple);
int tw_lease_claim(struct tw_lease *lease, struct tw_raw_claim *what);
int tw_lease_unclaim(struct tw_lease *lease, unsigned long number);

/* lease_ports.c */
struct tw_reservation *tw_reserve(struct net *net, struct tw_raw_claim *what);
int tw_reservation_join(struct tw_reservation *reservation, struct net *net, __be16 port);
void tw_reservation_put(struct tw_reservation *reservation);

/* lease_rx.c */
bool tw_leases_offer(struct tw_port *port, const struct tw_frame *frame);

#endif
