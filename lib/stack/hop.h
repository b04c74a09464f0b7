/* SPDX-License-Identifier: MIT */
/* Next hops: the module's answers, kept for as long as the board's version stands. */
#ifndef TW_STACK_HOP_H
#define TW_STACK_HOP_H

#include "stack/map.h"

static inline bool tw_hop_current(const struct tw_stack *stack, const struct tw_hop *hop)
{
	return hop->version == tw_load(tw_board(stack)->hop_version);
}

static inline bool tw_hop_serves(const struct tw_stack *stack, const struct tw_hop *hop,
				 __be16 port)
{
	return tw_hop_current(stack, hop) && (!hop->only_to || hop->only_to == port);
}

/* Brings sock->hop up to date for a socket that always sends to `tuple.remote`. */
void tw_hop_refresh(struct tw_sock *sock);

/* Makes sock->hop the one for `to`. */
void tw_hop_choose(struct tw_sock *sock, struct tw_addr to, __be16 port);

/* The socket's options have changed, and its routes may have with them. */
void tw_hop_forget(struct tw_sock *sock);

#endif
