/* SPDX-License-Identifier: MIT */
/* The sender's loss recovery: what is thought lost, what is resent, and how much may be out. */
#ifndef TW_TCP_RECOVERY_H
#define TW_TCP_RECOVERY_H

#include "tcp/congestion.h"

/* The events. None of them emits. */
void tw_recovery_duplicate(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_recovery_timed_out(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Sets the threshold, and leaves the window to the caller. */
void tw_recovery_begin_fast(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Everything in flight is lost, but not to congestion. */
void tw_recovery_go_back(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* tw_recovery_acked(), in any phase but the open one. */
bool tw_recovery_progress(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked);

/* undo.c. The first precedes the reduction; the others are for what happens during a recovery. */
void tw_undo_begin(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_undo_resent(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, uint32_t space);
void tw_undo_acked(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t echo);
/* A D-SACK block, then or afterwards. Returns whether it is about the last recovery. */
bool tw_undo_duplicate(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range block);

/* Emits the retransmissions that are due. */
void tw_recovery_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* Without SACK: SND.UNA has moved on by `acked`. Returns whether to restart the timer. */
static inline bool tw_recovery_acked(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked)
{
	if (tcp->recovery.phase != TW_TCP_PHASE_OPEN)
		return tw_recovery_progress(tcp, io, acked);
	tcp->recovery.duplicates = 0;
	tcp->recovery.recover = tcp->snd_una - 1; /* so that it never falls half the space behind */
	if (tw_congestion_in_use(tcp))
		tw_congestion_grow(tcp, acked, io->now);
	return true;
}

/*
 * The most that may be in flight. What has left the network makes room (RFC 6675 5). Without SACK
 * each duplicate ACK stands for a segment: the first two are limited transmit (RFC 3042 2), and the
 * rest inflate the window (RFC 5681 3.2).
 */
static inline uint32_t tw_recovery_allowance(const struct tw_tcp *tcp)
{
	if (tcp->sack)
		return tcp->congestion.window + tcp->scoreboard.sacked + tcp->scoreboard.lost;
	return tcp->congestion.window + tcp->recovery.duplicates * tcp->mss;
}

#endif
