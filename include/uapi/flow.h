/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Which frames belong to a stack. The driver and the stacks read the same ring independently, so
 * both must come to the same answer, by these rules:
 *
 *  1. tw_flow_of() must accept the frame.
 *  2. A frame tagged as a reflection, on a port with ATE, matches only the TCP connection whose
 *     tuple is tw_tuple_reversed(). It never goes to Linux. A UDP frame to a group's MAC address
 *     follows uapi/group.h. Any other frame must be addressed to the port's own MAC address.
 *  3. The first of these that a socket has claimed wins: the whole tuple; the local address and
 *     port; the local port alone. An ICMP error matches only a TCP connection's whole tuple.
 *  4. The port must be on a tagged frame's VLAN (tw_board_port_on). For less than a whole tuple, it
 *     must have the frame's destination address there (tw_board_port_has).
 *  5. The port must be in that socket's `ports` and in its stack's `ports_here`, and the VLAN must
 *     be one that the socket allows (tw_vlan_allowed).
 *  6. Of listeners with the same name, the frame is for the one whose share takes it.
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

static inline int tw_addr_is_multicast(struct tw_addr addr)
{
	return (*(const __u8 *)&addr.v4 & 0xf0) == 0xe0;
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

/* The share of listener `place` in a group of `last` + 1. That of a lone listener is 0. */
#define TW_SHARE(place, last) ((__u32)(last) << 16 | (place))

/*
 * A share goes by the low byte of the remote port alone, so that one steering rule can express it.
 * An odd factor shuffles the byte's values, and this one also spreads short runs of consecutive or
 * of even ports. Programs link this formula and give their shares to the module: never change it.
 */
static inline int tw_share_takes_byte(__u32 share, __u8 low)
{
	return (__u8)(low * 49) * ((share >> 16) + 1) >> 8 == (share & 0xffff);
}

static inline int tw_share_takes(__u32 share, const struct tw_tuple *tuple)
{
	return tw_share_takes_byte(share, ((const __u8 *)&tuple->remote_port)[1]);
}

#define TW_LINK_BYTES 14
#define TW_TAG_BYTES  4 /* IEEE 802.1Q */
#define TW_VLAN_MASK  0xfff

static inline int tw_frame_tagged(const __u8 *frame)
{
	return frame[12] == 0x81 && frame[13] == 0x00;
}

/* Where the IP header starts. */
static inline __u32 tw_frame_link_bytes(const __u8 *frame)
{
	return tw_frame_tagged(frame) ? TW_LINK_BYTES + TW_TAG_BYTES : TW_LINK_BYTES;
}

/* 0 for none. */
static inline __u16 tw_frame_vlan(const __u8 *frame)
{
	return tw_frame_tagged(frame) ? (frame[14] << 8 | frame[15]) & TW_VLAN_MASK : 0;
}

/* `only` is 0 for a socket that is bound to no device, and otherwise one more than its VLAN. */
static inline int tw_vlan_allowed(__u16 only, __u16 vlan)
{
	return !only || only == vlan + 1;
}

/* The length of a header that starts a packet and has 8 more bytes within `bytes`, or else 0. */
static inline __u32 tw_flow_header_bytes(const __u8 *ip, __s32 bytes)
{
	__s32 header_bytes;

	if (bytes < 28)
		return 0;
	header_bytes = (ip[0] & 0xf) * 4;
	if (ip[0] >> 4 != 4 || header_bytes < 20 || bytes < header_bytes + 8)
		return 0;
	return (ip[6] & 0x1f) || ip[7] ? 0 : header_bytes;
}

static inline void tw_flow_read(const __u8 *ip, __u32 header_bytes, struct tw_tuple *tuple)
{
	__builtin_memcpy(&tuple->remote, ip + 12, 4);
	__builtin_memcpy(&tuple->local, ip + 16, 4);
	__builtin_memcpy(&tuple->remote_port, ip + header_bytes, 2);
	__builtin_memcpy(&tuple->local_port, ip + header_bytes + 2, 2);
}

/* Unreachable, time exceeded or parameter problem (RFC 792), about a TCP segment of ours. */
static inline int tw_flow_of_error(const __u8 *icmp, __s32 bytes, struct tw_tuple *tuple)
{
	const __u8 *quoted = icmp + 8;
	__u32 header_bytes = tw_flow_header_bytes(quoted, bytes - 8);
	struct tw_tuple sent;

	if ((icmp[0] != 3 && icmp[0] != 11 && icmp[0] != 12) || !header_bytes ||
	    quoted[9] != TW_PROTO_TCP)
		return 0;
	tw_flow_read(quoted, header_bytes, &sent);
	*tuple = tw_tuple_reversed(&sent);
	return TW_PROTO_ICMP;
}

/*
 * Reads the tuple from the `bytes` bytes of a frame's first slot. Returns the protocol, or 0 for
 * anything but unfragmented IPv4, with one VLAN tag at most, of TCP, UDP or an ICMP error about
 * TCP. An error has the tuple of the segments that arrive on its connection.
 */
static inline int tw_flow_of(const __u8 *frame, __u32 bytes, struct tw_tuple *tuple)
{
	const __u8 *ip = frame + (bytes < TW_LINK_BYTES ? 0 : tw_frame_link_bytes(frame));
	__s32 left = bytes - (ip - frame);
	__u32 header_bytes = tw_flow_header_bytes(ip, left);

	if (!header_bytes || ip[-2] != 0x08 || ip[-1] != 0x00 || (ip[6] & 0x20))
		return 0;
	if (ip[9] == TW_PROTO_TCP || ip[9] == TW_PROTO_UDP) {
		tw_flow_read(ip, header_bytes, tuple);
		return ip[9];
	}
	if (ip[9] == TW_PROTO_ICMP)
		return tw_flow_of_error(ip + header_bytes, left - header_bytes, tuple);
	return 0;
}

#endif
