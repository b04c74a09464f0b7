/* SPDX-License-Identifier: MIT */
/*
 * The round-trip time and the retransmission time-out (RFC 6298). With SACK the scoreboard times
 * every segment; without it, one is timed at once.
 */
#ifndef TW_TCP_RTT_H
#define TW_TCP_RTT_H

#include "tcp/internal.h"

#define TW_TCP_RTO_INITIAL  TW_TCP_SECONDS(1) /* 2.1 */
#define TW_TCP_RTO_FALLBACK TW_TCP_SECONDS(3) /* 5.7 */
#define TW_TCP_RTO_MIN	    TW_TCP_MS(200)
#define TW_TCP_RTO_MAX	    TW_TCP_SECONDS(120)
#define TW_TCP_MAX_BACKOFF  10 /* takes the least time-out beyond the greatest */

/* The time-out after `backoff` doublings. */
static inline uint32_t tw_rtt_backed_off(const struct tw_tcp_rtt *rtt, uint8_t backoff)
{
	uint64_t timeout = (uint64_t)rtt->timeout << backoff;

	return timeout < TW_TCP_RTO_MAX ? timeout : TW_TCP_RTO_MAX;
}

static inline uint32_t tw_rtt_timeout(const struct tw_tcp_rtt *rtt)
{
	return tw_rtt_backed_off(rtt, rtt->backoff);
}

static inline void tw_rtt_back_off(uint8_t *backoff)
{
	if (*backoff < TW_TCP_MAX_BACKOFF)
		++*backoff;
}

/* 2.2 and 2.3. As in Linux the floor is on the variation's term, which covers a delayed ACK. */
static inline void tw_rtt_sample(struct tw_tcp_rtt *rtt, uint64_t elapsed)
{
	uint32_t sample = elapsed, mean = rtt->smoothed / 8;

	if (elapsed - 1 >= TW_TCP_RTO_MAX)
		sample = elapsed ? TW_TCP_RTO_MAX : 1;
	if (rtt->smoothed) {
		rtt->variation +=
			(sample > mean ? sample - mean : mean - sample) - rtt->variation / 4;
		rtt->smoothed += sample - mean;
	} else {
		rtt->variation = sample * 2;
		rtt->smoothed = sample * 8;
	}
	rtt->timeout = rtt->smoothed / 8 + tw_max32(rtt->variation, TW_TCP_RTO_MIN);
	rtt->backoff = 0; /* only a new sample undoes backing off (section 5) */
}

/* Everything before `end` has left for the first time. */
static inline void tw_rtt_sent(struct tw_tcp_rtt *rtt, uint32_t end, uint64_t now)
{
	if (!rtt->timing) {
		rtt->timing = true;
		rtt->timed_seq = end;
		rtt->timed_at = now;
	}
}

/* Karn's rule (section 3): the ACK could now answer either copy. */
static inline void tw_rtt_resent(struct tw_tcp_rtt *rtt)
{
	rtt->timing = false;
}

/* Returns whether it gave a sample. */
static inline bool tw_rtt_acked(struct tw_tcp_rtt *rtt, uint32_t ack, uint64_t now)
{
	if (!rtt->timing || tw_seq_before(ack, rtt->timed_seq))
		return false;
	rtt->timing = false;
	tw_rtt_sample(rtt, now - rtt->timed_at);
	return true;
}

/*
 * Where Karn's rule forbids a sample, an echo gives a coarse one (RFC 7323 4.1). It must be of a
 * timestamp since resending began: the fast path's may be stale. Returns whether it was.
 */
static inline bool tw_rtt_echoed(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t echo)
{
	uint32_t timestamp = tw_tcp_timestamp(tcp, io->now);

	if (!echo || !tw_seq_within(echo, tcp->undo.stamp, timestamp))
		return false;
	tw_rtt_sample(&tcp->rtt, (uint64_t)tw_max32(timestamp - echo, 1) << TW_TCP_TICK_SHIFT);
	return true;
}

#endif
