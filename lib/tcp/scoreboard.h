/* SPDX-License-Identifier: MIT */
/*
 * What has become of each number in flight, on a connection with SACK (RFC 6675 3, RFC 8985 5.2).
 *
 * The bursts are in order, and cover SND.UNA to SND.NXT exactly. Segments that leave together share
 * one, which is split only when their fates differ. With no room for that the scoreboard errs on
 * the safe side: it forgets a SACK, or takes a segment for younger than it is.
 */
#ifndef TW_TCP_SCOREBOARD_H
#define TW_TCP_SCOREBOARD_H

#include "tcp/internal.h"

/* A stamp has these marks in its low bits, under 29 bits of the time. */
#define TW_SACKED 1U
#define TW_LOST	  2U /* and not resent since */
/* Or for another reason, its time may not be that of the copy that arrives. */
#define TW_RESENT     4U
#define TW_MARKS      7U
#define TW_STAMP_STEP 8U /* a microsecond */

static inline uint32_t tw_stamp(uint64_t now)
{
	return (uint32_t)now * TW_STAMP_STEP;
}

/* At least 1. */
static inline uint32_t tw_stamp_age(uint32_t stamp, uint64_t now)
{
	int32_t age = (int32_t)(tw_stamp(now) - (stamp & ~TW_MARKS));

	return age > 0 ? age / TW_STAMP_STEP : 1;
}

/* RFC 8985 6.2, step 2 */
static inline bool tw_sent_after(struct tw_tcp_burst a, struct tw_tcp_burst b)
{
	int32_t later = (int32_t)((a.stamp & ~TW_MARKS) - (b.stamp & ~TW_MARKS));

	return later > 0 || (!later && tw_seq_after(a.end, b.end));
}

/* Good until the next call that adds a burst or removes one. */
static inline struct tw_tcp_burst *tw_bursts(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_tcp_scoreboard *board = &tcp->scoreboard;
	void *slots = board->chunk ? (void *)tw_pool_bytes(io->pool, board->chunk) : board->few;

	return (struct tw_tcp_burst *)slots + board->first;
}

static inline uint32_t tw_burst_start(const struct tw_tcp *tcp, const struct tw_tcp_burst *bursts,
				      size_t index)
{
	return index ? bursts[index - 1].end : tcp->snd_una;
}

/* The bytes that are thought to be in the network: RFC 6675's pipe. */
static inline uint32_t tw_scoreboard_pipe(const struct tw_tcp *tcp)
{
	return tw_tcp_flight(tcp) - tcp->scoreboard.sacked - tcp->scoreboard.lost;
}

/* Takes `bytes` that bore this stamp out of the totals. */
static inline void tw_scoreboard_discount(struct tw_tcp *tcp, uint32_t stamp, uint32_t bytes)
{
	if (stamp & TW_SACKED)
		tcp->scoreboard.sacked -= bytes;
	if (stamp & TW_LOST)
		tcp->scoreboard.lost -= bytes;
}

/* SND.NXT has moved on. */
void tw_scoreboard_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Removes the first `count` bursts, which the caller has discounted. */
void tw_scoreboard_drop(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t count);

/* The index of the burst that holds `seq`, or the count for SND.NXT. */
size_t tw_scoreboard_find(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq);
/* Makes a burst begin at `seq`. False if there is no room. */
bool tw_scoreboard_split(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq);
/* Makes one burst of those from `first` up to `next`, and joins it to neighbours that are alike. */
void tw_scoreboard_mark(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t first, size_t next,
			uint32_t stamp);
/* `range` has gone again. It must begin a burst, or end at SND.NXT. */
void tw_scoreboard_resent(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			  struct tw_seq_range range);

/* Everything in flight is lost, even what was SACKed (RFC 2018 8). */
void tw_scoreboard_lose_all(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Nothing is lost after all. */
void tw_scoreboard_lose_none(struct tw_tcp *tcp, const struct tw_tcp_io *io);

#endif
