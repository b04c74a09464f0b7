/* SPDX-License-Identifier: MIT */
/* From a frame's tuple to its socket, by the rules of uapi/flow.h. */
#ifndef TW_STACK_TABLE_H
#define TW_STACK_TABLE_H

#include "stack/map.h"

/* Under the socket's own `tuple` and `protocol`. Both may be repeated. */
void tw_table_add(struct tw_sock *sock);
void tw_table_remove(struct tw_sock *sock);
/* For recovery, once it has emptied the table: puts back a socket that is `in_table`. */
void tw_table_link(struct tw_sock *sock);

bool tw_table_has_listener(const struct tw_stack *stack, const struct tw_tuple *name);

/* The listener or unconnected socket for a frame. */
struct tw_sock *tw_table_find_bound(const struct tw_stack *stack, int protocol,
				    const struct tw_tuple *tuple, const struct tw_frame *frame);

/* Multiplying by a secret keeps outsiders from choosing tuples that share a bucket. */
static inline uint32_t tw_table_bucket(const struct tw_stack *stack, const struct tw_tuple *tuple)
{
	uint64_t words = tuple->remote.v4 | (uint64_t)tuple->remote_port << 32 |
			 (uint64_t)tuple->local_port << 48;

	return (words + tuple->local.v4) * stack->table_key >> (64 - TW_TABLE_BITS);
}

static inline bool tw_sock_hears(const struct tw_sock *sock, const struct tw_frame *frame)
{
	uint32_t ports = tw_load(sock->shared.ports) & tw_load(tw_stack_of(sock)->arena.ports_here);

	return (ports >> tw_frame_port(frame) & 1) &&
	       tw_vlan_allowed(sock->shared.options.only_vlan, frame->vlan);
}

static inline bool tw_sock_matches(const struct tw_sock *sock, int protocol,
				   const struct tw_tuple *tuple)
{
	return tw_tuple_equal(&sock->tuple, tuple) && sock->protocol == protocol;
}

static inline struct tw_sock *tw_table_find(const struct tw_stack *stack, int protocol,
					    const struct tw_tuple *tuple,
					    const struct tw_frame *frame)
{
	for (uint16_t index = stack->table[tw_table_bucket(stack, tuple)]; index;) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (tw_sock_matches(sock, protocol, tuple) && tw_sock_hears(sock, frame))
			return sock;
		index = sock->next;
	}
	return NULL;
}

#endif
