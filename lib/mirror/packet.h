/* SPDX-License-Identifier: MIT */
/* Finds the TCP segment or UDP datagram in a frame, and judges its checksums. */
#ifndef TW_MIRROR_PACKET_H
#define TW_MIRROR_PACKET_H

#include <stdbool.h>
#include <tickwire/mirror.h>

#define SEGMENT_FIN 0x01
#define SEGMENT_SYN 0x02
#define SEGMENT_RST 0x04
#define SEGMENT_ACK 0x10

struct segment {
	const uint8_t *data;
	uint32_t bytes;	 /* that were captured */
	uint32_t length; /* that were sent */
	uint32_t sequence;
	uint32_t ack;
	uint8_t flags;
};

/* From better to worse. */
enum checksum {
	CHECKSUM_GOOD,
	CHECKSUM_UNFINISHED,
	CHECKSUM_BAD
};

struct packet {
	struct tw_mirror_flow flow;
	struct segment segment; /* of a datagram, just the data and its lengths */
	enum checksum checksum;
};

enum parsed {
	PARSED_WELL,
	PARSED_OTHER,
	PARSED_MALFORMED,
	PARSED_FRAGMENT
};

/* Both take a cleared `packet`. */
enum parsed tw_mirror_parse_frame(const uint8_t *frame, size_t bytes, struct packet *packet);
enum parsed tw_mirror_parse_ip(const uint8_t *ip, size_t bytes, struct packet *packet);

#endif
