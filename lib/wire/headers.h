/* SPDX-License-Identifier: MIT */
/* Headers as they lie in a frame. Each may be laid over bytes of any alignment. */
#ifndef TW_WIRE_HEADERS_H
#define TW_WIRE_HEADERS_H

#include <linux/types.h>
#include <stdint.h>

#include "uapi/flow.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host is little-endian");

/* Host order to network order, and back. Both fold constants. */
#define tw_be16(value) ((uint16_t)__builtin_bswap16(value))
#define tw_be32(value) ((uint32_t)__builtin_bswap32(value))

#define TW_ETH_IPV4 0x0800

struct tw_eth_header {
	uint8_t destination[6];
	uint8_t source[6];
	__be16 type;
} __attribute__((packed, may_alias));

#define TW_IP_PLAIN	     0x45 /* version_length of a header with no options */
#define TW_IP_DONT_FRAGMENT  0x4000
#define TW_IP_MORE_FRAGMENTS 0x2000
#define TW_IP_OFFSET_MASK    0x1fff
#define TW_IP_ECN_MASK	     0x03 /* of tos */

/* RFC 3168 5 */
#define TW_IP_ECT0 0x02
#define TW_IP_CE   0x03

/* RFC 791 3.1 */
struct tw_ip_header {
	uint8_t version_length;
	uint8_t tos;
	__be16 total_length;
	__be16 id;
	__be16 fragment;
	uint8_t ttl;
	uint8_t protocol;
	uint16_t checksum;
	struct tw_addr source;
	struct tw_addr destination;
} __attribute__((packed, may_alias));

#define TW_TCP_FIN 0x01
#define TW_TCP_SYN 0x02
#define TW_TCP_RST 0x04
#define TW_TCP_PSH 0x08
#define TW_TCP_ACK 0x10
#define TW_TCP_URG 0x20
#define TW_TCP_ECE 0x40
#define TW_TCP_CWR 0x80

/* RFC 9293 3.1 */
struct tw_tcp_header {
	__be16 source_port;
	__be16 destination_port;
	__be32 seq;
	__be32 ack;
	union {
		struct {
			uint8_t offset; /* the header's length in words, in the high four bits */
			uint8_t flags;
		};
		uint16_t offset_flags; /* both, for one comparison: see TW_TCP_OFFSET_FLAGS */
	};
	__be16 window;
	uint16_t checksum;
	__be16 urgent;
} __attribute__((packed, may_alias));

#define TW_TCP_OFFSET_FLAGS(header_bytes, flags) ((uint16_t)((header_bytes) << 2 | (flags) << 8))

/* RFC 9293 3.2, RFC 7323 2.2 and 3.2, RFC 2018 2 and 3 */
enum tw_tcp_option_kind {
	TW_TCP_KIND_END = 0,
	TW_TCP_KIND_NOP = 1,
	TW_TCP_KIND_MSS = 2,
	TW_TCP_KIND_WINDOW_SCALE = 3,
	TW_TCP_KIND_SACK_PERMITTED = 4,
	TW_TCP_KIND_SACK = 5,
	TW_TCP_KIND_TIMESTAMPS = 8,
};

/* The timestamps option as nearly everybody lays it out (RFC 7323 A). */
struct tw_tcp_stamps {
	__be32 prefix;
	__be32 value;
	__be32 echo;
} __attribute__((packed, may_alias));

#define TW_TCP_STAMPS_PREFIX tw_be32(0x0101080a) /* NOP, NOP, the kind and the length */

/* RFC 792, RFC 1191 4 */
struct tw_icmp_header {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	__be16 unused;
	__be16 mtu;
} __attribute__((packed, may_alias));

#define TW_ICMP_UNREACHABLE	  3
#define TW_ICMP_TIME_EXCEEDED	  11
#define TW_ICMP_PARAMETER_PROBLEM 12
#define TW_ICMP_NO_HOST		  1 /* codes of TW_ICMP_UNREACHABLE */
#define TW_ICMP_TOO_BIG		  4

/* RFC 768 */
struct tw_udp_header {
	__be16 source_port;
	__be16 destination_port;
	__be16 length;
	uint16_t checksum;
} __attribute__((packed, may_alias));

_Static_assert(sizeof(struct tw_eth_header) == 14, "Ethernet header");
_Static_assert(sizeof(struct tw_ip_header) == 20, "IPv4 header");
_Static_assert(sizeof(struct tw_tcp_header) == 20, "TCP header");
_Static_assert(sizeof(struct tw_udp_header) == 8, "UDP header");

#endif
