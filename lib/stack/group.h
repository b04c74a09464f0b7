/* SPDX-License-Identifier: MIT */
/* From a multicast or broadcast frame to the sockets that cover it; see uapi/group.h. */
#ifndef TW_STACK_GROUP_H
#define TW_STACK_GROUP_H

#include "stack/table.h"

/* Brings the socket's entry into line with its name and groups. It may be repeated. */
void tw_group_follow(struct tw_sock *sock);
void tw_group_remove(struct tw_sock *sock);

static inline const struct tw_groups *tw_groups_of(const struct tw_sock *sock)
{
	return (const void *)((const uint8_t *)sock + TW_SOCKET_GROUPS);
}

/* The next socket that covers the frame, after `previous` or else the first. */
static inline struct tw_sock *tw_group_next(const struct tw_stack *stack,
					    const struct tw_sock *previous,
					    const struct tw_tuple *tuple,
					    const struct tw_frame *frame)
{
	uint16_t index = previous ? tw_udp_of(previous)->next_in_groups
				  : stack->groups[tw_be16(tuple->local_port) % TW_GROUP_BUCKETS];

	while (index) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (tw_groups_cover(tw_groups_of(sock), &sock->tuple, tuple, tw_frame_port(frame),
				    frame->vlan) &&
		    tw_sock_hears(sock, frame))
			return sock;
		index = tw_udp_of(sock)->next_in_groups;
	}
	return NULL;
}

#endif
