// SPDX-License-Identifier: MIT
/* NewReno's fast recovery (RFC 6582), and going back to SND.UNA after a time-out. */
#include "tcp/recovery.h"

#define DUPLICATE_THRESHOLD 3

static void begin(struct tw_tcp *tcp, enum tw_tcp_phase phase)
{
	tcp->recovery = (struct tw_tcp_recovery){
		.phase = phase,
		.recover = tcp->snd_nxt,
		.resend_next = tcp->snd_una,
	};
	tcp->due |= TW_TCP_DUE_OUTPUT;
}

void tw_recovery_duplicate(struct tw_tcp *tcp, const struct tw_tcp_io *io)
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

	io->counters->fast_recoveries++;
	tw_congestion_lost(tcp);
	tcp->congestion.window = tcp->congestion.threshold;
	begin(tcp, TW_TCP_PHASE_FAST);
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

bool tw_recovery_progress(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked)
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

void tw_recovery_go_back(struct tw_tcp *tcp)
{
	begin(tcp, TW_TCP_PHASE_TIMEOUT);
}

/* RFC 5681 3.1. One loss lowers the threshold once, and a shut window is no loss at all. */
void tw_recovery_timed_out(struct tw_tcp *tcp)
{
	if (!tcp->retries && tcp->snd_wnd)
		tw_congestion_lost(tcp);
	tcp->congestion.window = tcp->mss;
	tw_recovery_go_back(tcp);
}

void tw_recovery_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_tcp_recovery *recovery = &tcp->recovery;

	if (recovery->resend_first) {
		recovery->resend_first = false;
		tw_tcp_resend(tcp, io, tcp->snd_una);
	}
	while (recovery->phase == TW_TCP_PHASE_TIMEOUT &&
	       tw_seq_before(recovery->resend_next, recovery->recover) &&
	       recovery->resend_next - tcp->snd_una + tcp->mss <= tcp->congestion.window) {
		uint32_t space = tw_tcp_resend(tcp, io, recovery->resend_next);

		if (!space)
			break;
		recovery->resend_next += space;
	}
}
