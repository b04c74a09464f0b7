/* SPDX-License-Identifier: MIT */
/* From the bytes of an IPv4 packet to a checked TCP segment, UDP datagram or ICMP error. */
#ifndef TW_WIRE_PARSE_H
#define TW_WIRE_PARSE_H

#include <stdbool.h>
#include <stddef.h>

#include "wire/segment.h"

/* X(constant, name) for each reason to refuse a packet. */
#define TW_REFUSALS(X)                                                                             \
	X(IP_TRUNCATED, ip_truncated) /* shorter than a header, or than its total length */        \
	X(IP_VERSION, ip_bad_version)                                                              \
	X(IP_HEADER_LENGTH, ip_bad_header_length)                                                  \
	X(IP_CHECKSUM, ip_bad_checksum)                                                            \
	X(IP_FRAGMENT, ip_fragment)                                                                \
	X(IP_PROTOCOL, ip_unknown_protocol)                                                        \
	X(IP_ADDRESS, ip_bad_address) /* from a group or loopback, or TCP to a group or itself */  \
	X(TCP_HEADER_LENGTH, tcp_bad_header_length)                                                \
	X(TCP_CHECKSUM, tcp_bad_checksum)                                                          \
	X(ICMP_CHECKSUM, icmp_bad_checksum)                                                        \
	X(ICMP_TYPE, icmp_unknown_type) /* no error, or Source Quench */                           \
	X(ICMP_QUOTE, icmp_bad_quote)	/* cut short, or not of a TCP segment from this address */ \
	X(UDP_LENGTH, udp_bad_length)                                                              \
	X(UDP_CHECKSUM, udp_bad_checksum)

#define TW_REFUSAL_CONSTANT(constant, name) TW_REFUSED_##constant,
enum tw_refusal {
	TW_PARSED,
	TW_REFUSALS(TW_REFUSAL_CONSTANT)
	TW_REFUSAL_LIMIT /* the size of an array indexed by these */
};
#undef TW_REFUSAL_CONSTANT

/* Payloads point into the bytes that were parsed. */
struct tw_packet {
	struct tw_tuple tuple; /* remote is the source; for ICMP, the quoted destination */
	uint8_t protocol;      /* TW_PROTO_TCP, TW_PROTO_UDP or TW_PROTO_ICMP */
	uint8_t ttl;
	uint8_t tos;
	union {
		struct tw_segment tcp;
		struct tw_span udp;
		struct tw_icmp icmp;
	};
};

/*
 * Checks every length and checksum of the packet that starts at `ip`. Bytes beyond its total length
 * are padding. IP options are skipped; a malformed TCP option ends the options, not the segment.
 * It stays within `bytes` even if the card overwrites them meanwhile.
 */
enum tw_refusal tw_parse(const void *ip, size_t bytes, struct tw_packet *packet);

/* The same. If `checked`, a device has verified the TCP or UDP checksum, or has left it out. */
enum tw_refusal tw_parse_checked(const void *ip, size_t bytes, bool checked,
				 struct tw_packet *packet);
/* The rest of that for TCP, once `packet` has all that a sound IP header gives. */
enum tw_refusal tw_parse_tcp(const uint8_t *start, size_t bytes, bool checked,
			     struct tw_packet *packet);

/* The second column of TW_REFUSALS, or "parsed". */
const char *tw_refusal_name(enum tw_refusal refusal);

#endif
