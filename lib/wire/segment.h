/* SPDX-License-Identifier: MIT */
/* A TCP segment apart from its addresses and ports, with every number in host order. */
#ifndef TW_WIRE_SEGMENT_H
#define TW_WIRE_SEGMENT_H

#include "wire/headers.h"

struct tw_span {
	const uint8_t *data;
	uint32_t length;
};

#define TW_TCP_HAS_MSS		  0x01
#define TW_TCP_HAS_WINDOW_SCALE	  0x02
#define TW_TCP_HAS_SACK_PERMITTED 0x04
#define TW_TCP_HAS_TIMESTAMPS	  0x08

#define TW_TCP_MAX_BLOCKS 4 /* one fewer beside timestamps */

/* From `start` up to but not including `end`. */
struct tw_seq_range {
	uint32_t start;
	uint32_t end;
};

/* The values as sent: limits are for the protocol to apply. */
struct tw_tcp_options {
	uint8_t present; /* TW_TCP_HAS_* */
	uint8_t window_scale;
	uint16_t mss;
	uint32_t ts_value;
	uint32_t ts_echo;
	uint8_t block_count;
	struct tw_seq_range blocks[TW_TCP_MAX_BLOCKS]; /* of SACK */
};

struct tw_segment {
	uint32_t seq;
	uint32_t ack;
	uint16_t window; /* the header's field, not scaled */
	uint8_t flags;	 /* TW_TCP_FIN and the rest */
	uint8_t ecn;	 /* the IP header's two ECN bits */
	struct tw_tcp_options options;
	uint32_t length; /* of the payload: both spans together */
	/* A received payload lies wholly in the first span. A span that is not used has length 0.
	 */
	struct tw_span payload[2];
};

/* Leaves out the numbers, and the room for SACK blocks, which would be a third of the work. */
static inline void tw_segment_clear(struct tw_segment *segment)
{
	__builtin_memset(&segment->options, 0, __builtin_offsetof(struct tw_tcp_options, blocks));
	segment->ecn = 0;
	segment->length = 0;
	segment->payload[0] = segment->payload[1] = (struct tw_span){ 0 };
}

/* An ICMP error about a segment of ours. */
struct tw_icmp {
	uint8_t type;
	uint8_t code;
	uint16_t mtu; /* of the next hop, if the segment was too big */
	uint32_t seq; /* the segment's */
};

/* SEG.LEN of RFC 9293 3.3.1: SYN and FIN take a sequence number each. */
static inline uint32_t tw_segment_space(const struct tw_segment *segment)
{
	return segment->length + !!(segment->flags & TW_TCP_SYN) + !!(segment->flags & TW_TCP_FIN);
}

#endif
