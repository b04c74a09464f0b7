/* SPDX-License-Identifier: GPL-2.0-only */
/* What flows.c, which reads the table of claims, shares with claims.c, which changes it. */
#ifndef TW_CLAIMS_H
#define TW_CLAIMS_H

#include "socket.h"

struct tw_claim {
	struct hlist_node link;
	struct tw_tuple tuple;
	u8 protocol;
	bool connection; /* an endpoint's own, or one that a listener has reserved */
	bool withdrawn;	 /* TW_NOTICE_UNCLAIMED: it stays only to be weighed against others */
	bool spread;	 /* a listener whose group has members in several stacks */
	u32 share;
	struct list_head listening; /* in its stack's `listeners` */
	struct tw_endpoint *ep;
	struct rcu_head rcu;
	struct tw_groups groups[]; /* one, for UDP */
};

extern unsigned int tw_claim_count;

struct hlist_head *tw_port_bucket(__be16 local_port);
struct hlist_head *tw_claim_bucket(const struct tw_claim *claim);

#endif
