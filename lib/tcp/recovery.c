// SPDX-License-Identifier: MIT
/* How a recovery begins, and how it goes on without SACK: by NewReno (RFC 6582), or going back. */
#include "tcp/recovery.h"

#include "tcp/rack.h"

#define DUPLICATE_THRESHOLD 3

static void begin(struct tw_tcp *tcp, enum tw_tcp_phase phase)
{
	tcp->recovery = (struct tw_tcp_recovery){
		.phase = phase,
		.recover = tcp->snd_nxt,
	};
	if (!tcp->sack)
		tcp->recovery.resend_next = tcp->snd_una;
	tcp->due |= TW_TCP_DUE_OUTPUT;
}

void tw_recovery_begin_fast(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	io->counters->fast_recoveries++;
	tw_undo_begin(tcp, io);
	/* ECN may have lowered it for this window already (RFC 3168 6.1.2). */
	if (!tcp->congestion.holding || tcp->snd_una == tcp->congestion.hold_end)
		tw_congestion_lost(tcp);
	begin(tcp, TW_TCP_PHASE_FAST);
}

TW_APART void tw_recovery_duplicate(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_tcp_recovery *recovery = &tcp->recovery;

	if (recovery->phase == TW_TCP_PHASE_FAST) {
		/* No more can have left the network than was put in (RFC 5681 5). */
		if (recovery->duplicates * tcp->mss < tw_tcp_flight(tcp))
			recovery->duplicates++;
		return;
	}
	/* After a time-out, our own needless copies cause duplicates (RFC 6582 3.2, step 2). */
	if (!tw_seq_after(tcp->snd_una, recovery->recover))
		return;
	if (++recovery->duplicates < DUPLICATE_THRESHOLD)
		return;

	tw_recovery_begin_fast(tcp, io);
	tcp->congestion.window = tw_max32(tcp->congestion.threshold, tcp->mss);
	recovery->duplicates = DUPLICATE_THRESHOLD;
	recovery->resend_first = true;
}

/* RFC 6582 3.2, step 3. */
static bool progress_fast(struct tw_tcp *tcp, uint32_t acked)
{
	struct tw_tcp_recovery *recovery = &tcp->recovery;
	bool first = !recovery->partial_seen;

	if (!tw_seq_before(tcp->snd_una, recovery->recover)) {
		tcp->congestion.window = tw_min32(
			tcp->congestion.window, tw_max32(tw_tcp_flight(tcp), tcp->mss) + tcp->mss);
		*recovery = (struct tw_tcp_recovery){ .recover = tcp->snd_una - 1 };
		return true;
	}
	/* Every segment acknowledged, but for the resent one, was counted as a duplicate. */
	recovery->duplicates -= tw_min32(recovery->duplicates, (acked - 1) / tcp->mss);
	recovery->resend_first = true;
	recovery->partial_seen = true;
	return first;
}

TW_COLD bool tw_recovery_progress(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked)
{
	struct tw_tcp_recovery *recovery = &tcp->recovery;

	if (recovery->phase == TW_TCP_PHASE_FAST)
		return progress_fast(tcp, acked);

	/* Such an ACK can cover much that arrived long ago (RFC 3465 2.3). */
	tw_congestion_grow(tcp, tw_min32(acked, tcp->mss), io->now);
	recovery->resend_next = tw_seq_later(recovery->resend_next, tcp->snd_una);
	if (!tw_seq_before(tcp->snd_una, recovery->recover))
		recovery->phase = TW_TCP_PHASE_OPEN;
	return true;
}

static void lose_all(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	begin(tcp, TW_TCP_PHASE_TIMEOUT);
	tw_scoreboard_lose_all(tcp, io);
	tw_rack_keep_comparable(tcp, io->now);
	tcp->rack.probing = tcp->rack.awaiting = false;
	tw_tcp_stop(tcp, TW_TCP_TIMER_LOSS);
}

void tw_recovery_go_back(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->undo.window = 0;
	lose_all(tcp, io);
}

/* RFC 5681 3.1. One loss lowers the threshold once, and a shut window is no loss at all. */
void tw_recovery_timed_out(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	bool open = tcp->recovery.phase == TW_TCP_PHASE_OPEN;

	if (tcp->scoreboard.sacked && (tw_bursts(tcp, io)->stamp & TW_SACKED))
		io->counters->sack_renegings++;
	if (open)
		tw_undo_begin(tcp, io);
	if (!tcp->snd_wnd || tcp->recovery.phase == TW_TCP_PHASE_FAST)
		tcp->undo.window = 0;
	/* During a recovery with SACK, the window is no measure of the path. */
	if (!tcp->retries && tcp->snd_wnd && (open || !tcp->sack))
		tw_congestion_lost(tcp);
	tcp->congestion.window = tcp->mss;
	tcp->cubic.plateau = tcp->cubic.estimate = 0; /* RFC 9438 4.8 */
	lose_all(tcp, io);
}

TW_APART void tw_recovery_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_tcp_recovery *recovery = &tcp->recovery;

	if (tcp->sack) {
		tw_rack_resend(tcp, io);
		return;
	}
	if (recovery->resend_first) {
		recovery->resend_first = false;
		tw_tcp_resend(tcp, io, tcp->snd_una, tcp->mss);
	}
	while (recovery->phase == TW_TCP_PHASE_TIMEOUT &&
	       tw_seq_before(recovery->resend_next, recovery->recover) &&
	       recovery->resend_next - tcp->snd_una + tcp->mss <= tcp->congestion.window) {
		uint32_t space = tw_tcp_resend(tcp, io, recovery->resend_next, tcp->mss);

		if (!space)
			break;
		recovery->resend_next += space;
	}
}
