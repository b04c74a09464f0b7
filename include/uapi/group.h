/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Multicast and broadcast. A group's frame goes to every UDP socket that *covers* it, in any number
 * of stacks, which each judge by these functions. If its port has any other socket, the driver
 * gives Linux the frame as well, and keeps that copy from the sockets that cover it.
 */
#ifndef TW_UAPI_GROUP_H
#define TW_UAPI_GROUP_H

#include "uapi/board.h"

#define TW_MAX_GROUPS 20 /* Linux's own default; a socket's further groups come through Linux */

#define TW_ANY_PORT 0xffff

/* An any-source membership on one interface, or on every port. */
struct tw_group {
	struct tw_addr addr;
	__u16 vlan;
	__u16 port;
};

/* The module writes this at TW_SOCKET_GROUPS in a UDP socket's slot, then TW_EVENT_OPTIONS. */
struct tw_groups {
	__u32 changes;
	__u8 listening; /* 0 if the socket covers nothing */
	__u8 broadcasts;
	__u16 count;
	struct tw_group list[TW_MAX_GROUPS];
};

#define TW_SOCKET_GROUPS (TW_SOCKET_BYTES - sizeof(struct tw_groups))

/* Whether a UDP frame to `to`, with a group's MAC address, is for the stacks to judge. */
static inline int tw_is_group_frame(const struct tw_board_port *port, __u16 vlan, struct tw_addr to)
{
	if (tw_addr_is_multicast(to) && !vlan)
		return 1;
	for (__u32 i = 0; i < port->address_count && i < TW_PORT_ADDRESSES; i++)
		if (port->addresses[i].vlan == vlan &&
		    (tw_addr_is_multicast(to) || tw_is_broadcast_of(&port->addresses[i], to)))
			return 1;
	return 0;
}

/* For such a frame, and a socket with the name `bound` that hears its port and VLAN. */
static inline int tw_groups_cover(const struct tw_groups *groups, const struct tw_tuple *bound,
				  const struct tw_tuple *frame, unsigned int port, __u16 vlan)
{
	if (!groups->listening || bound->local_port != frame->local_port ||
	    !(tw_addr_is_any(bound->local) || tw_addr_equal(bound->local, frame->local)))
		return 0;
	if (!tw_addr_is_any(bound->remote) && !(tw_addr_equal(bound->remote, frame->remote) &&
						bound->remote_port == frame->remote_port))
		return 0;
	if (!tw_addr_is_multicast(frame->local))
		return groups->broadcasts;
	for (__u32 i = 0; i < groups->count && i < TW_MAX_GROUPS; i++)
		if (tw_addr_equal(groups->list[i].addr, frame->local) &&
		    (groups->list[i].port == port || groups->list[i].port == TW_ANY_PORT) &&
		    groups->list[i].vlan == vlan)
			return 1;
	return 0;
}

#endif
