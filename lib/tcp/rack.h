/* SPDX-License-Identifier: MIT */
/* Loss recovery with SACK: sack.c reads each ACK, and rack.c draws the conclusions. */
#ifndef TW_TCP_RACK_H
#define TW_TCP_RACK_H

#include "tcp/recovery.h"
#include "tcp/scoreboard.h"

/* What one ACK has told us. */
struct tw_delivery {
	uint32_t acked; /* how far SND.UNA moved */
	uint32_t bytes; /* newly known to have arrived, by either kind of acknowledgement */
	uint32_t rtt;	/* the longest among those that were sent once; 0 for none */
	uint32_t fack;	/* the highest number among them */
	bool resent;	/* some of them were sent twice */
	bool bare;	/* a duplicate ACK, with no blocks */
	struct tw_seq_range duplicate; /* from D-SACK; empty for none */
};

/*
 * Stamps compare rightly only within 268 s, so while nothing is delivered the latest must follow
 * the clock. It stays within half of that, which leaves room for the longest time-out.
 */
static inline void tw_rack_keep_comparable(struct tw_tcp *tcp, uint64_t now)
{
	const uint32_t oldest = 1U << 30, newest = tw_stamp(now) + TW_STAMP_STEP;

	if (newest - (tcp->rack.latest.stamp & ~TW_MARKS) > oldest)
		tcp->rack.latest.stamp = newest - oldest;
}

/* SND.UNA has just moved on by `acked`, which may be 0. `segment` is NULL if it was predicted. */
void tw_sack_input(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked, uint32_t echo,
		   const struct tw_segment *segment);

/* Finds what is lost, and sets the congestion window. */
void tw_rack_conclude(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_delivery *delivery);
/* `space` new numbers have left. */
void tw_rack_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t space);
/* Follows the restart of the retransmission timer. */
void tw_rack_plan_probe(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* The LOSS timer. */
void tw_rack_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Emits what is lost, as far as the window allows. */
void tw_rack_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io);

#endif
