/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Which frames belong to a stack. The driver and the stacks read the same ring independently, so
 * both must come to the same answer, by these rules:
 *
 *  1. tw_flow_of() must accept the frame.
 *  2. A frame tagged as a reflection, on a port with ATE, matches only the TCP connection whose
 *     tuple is tw_tuple_reversed(). It never goes to Linux. Any other frame must be addressed to
 *     the port's own MAC address.
 *  3. The first of these that a socket has claimed wins: the whole tuple; the local address and
 *     port; the local port alone. The last two count only if the port has the frame's destination
 *     address (tw_board_port_has).
 *  4. The port must be in that socket's `ports` and in its stack's `ports_here`.
 */
#ifndef TW_UAPI_FLOW_H
#define TW_UAPI_FLOW_H

#include <linux/types.h>

/* Every IP address is one of these, and is looked into only to read or write a header. */
struct tw_addr {
	__be32 v4;
};

/* In the order of an arriving packet. Zero stands for "any". */
struct tw_tuple {
	struct tw_addr remote;
	struct tw_addr local;
	__be16 remote_port;
	__be16 local_port;
};

#define TW_PROTO_ICMP 1
#define TW_PROTO_TCP  6
#define TW_PROTO_UDP  17

static inline int tw_addr_equal(struct tw_addr a, struct tw_addr b)
{
	return a.v4 == b.v4;
}

static inline int tw_addr_is_any(struct tw_addr addr)
{
	return !addr.v4;
}

static inline int tw_tuple_equal(const struct tw_tuple *a, const struct tw_tuple *b)
{
	return tw_addr_equal(a->remote, b->remote) && tw_addr_equal(a->local, b->local) &&
	       a->remote_port == b->remote_port && a->local_port == b->local_port;
}

static inline struct tw_tuple tw_tuple_reversed(const struct tw_tuple *tuple)
{
	return (struct tw_tuple){ tuple->local, tuple->remote, tuple->local_port,
				  tuple->remote_port };
}

/*
 * Reads the tuple from the `bytes` bytes of a frame's first slot. Returns the protocol, or 0 for
 * anything but an untagged, unfragmented IPv4 frame of TCP or UDP.
 */
static inline int tw_flow_of(const __u8 *frame, __u32 bytes, struct tw_tuple *tuple)
{
	const __u8 *ip = frame + 14;
	__u32 header_bytes = (ip[0] & 0xf) * 4;

	if (frame[12] != 0x08 || frame[13] != 0x00 || ip[0] >> 4 != 4 || header_bytes < 20)
		return 0;
	if (bytes < 14 + header_bytes + 8 || (ip[6] & 0x3f) || ip[7])
		return 0;
	if (ip[9] != TW_PROTO_TCP && ip[9] != TW_PROTO_UDP)
		return 0;
	__builtin_memcpy(&tuple->remote, ip + 12, 4);
	__builtin_memcpy(&tuple->local, ip + 16, 4);
	__builtin_memcpy(&tuple->remote_port, ip + header_bytes, 2);
	__builtin_memcpy(&tuple->local_port, ip + header_bytes + 2, 2);
	return ip[9];
}

#endif
