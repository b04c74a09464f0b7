/* SPDX-License-Identifier: MIT */
/* The frames between the probe, 10.10.1.101, and the server under test, 10.10.1.51. */
#ifndef EMU_PROBE_FRAMES_H
#define EMU_PROBE_FRAMES_H

#include <stdbool.h>

#include "card/packet.h"

#define PROBE_ADDRESS	     0x0a0a0165
#define PROBE_SERVER_ADDRESS 0x0a0a0133
#define PROBE_MSS	     1460
#define PROBE_FRAME_BYTES    (ETHER_BYTES + IPV4_BYTES + TCPH_BYTES + PROBE_MSS)

extern const uint8_t probe_mac[MAC_BYTES];

struct probe_flow {
	uint8_t protocol;
	uint8_t server_mac[MAC_BYTES];
	uint16_t server_port;
	uint16_t own_port;
};

/* A TCP segment, or with only the payload filled in, a UDP datagram. */
struct probe_segment {
	uint32_t seq, ack;
	uint8_t flags;
	const uint8_t *payload;
	size_t bytes;
};

enum probe_verdict {
	FRAME_FOREIGN, /* not from the server, or not of this flow */
	FRAME_ARP_REQUEST,
	FRAME_ARP_REPLY,
	FRAME_SEGMENT,
	FRAME_BAD_LENGTH,
	FRAME_BAD_IP_CHECKSUM,
	FRAME_BAD_CHECKSUM,
};

/* These fill a buffer of PROBE_FRAME_BYTES and return the frame's length. */
size_t probe_build_arp(uint8_t *frame, const struct probe_flow *flow, bool request);
size_t probe_build_segment(uint8_t *frame, const struct probe_flow *flow,
			   const struct probe_segment *segment);

/* Learns the server's MAC address from its ARP frames. */
enum probe_verdict probe_parse(struct probe_flow *flow, const uint8_t *frame, size_t bytes,
			       struct probe_segment *segment);

#endif
