// SPDX-License-Identifier: MIT
/*
 * Going back on a recovery that was needless, as shown by a timestamp (RFC 3522) or by D-SACK
 * blocks for all that was resent (RFC 3708).
 */
#include "tcp/recovery.h"
#include "tcp/scoreboard.h"

void tw_undo_begin(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->undo = (struct tw_tcp_undo){
		.window = tcp->congestion.window,
		.threshold = tcp->congestion.threshold,
		.resent = { tcp->snd_una, tcp->snd_una },
		.stamp = tw_tcp_timestamp(tcp, io->now),
	};
}

void tw_undo_resent(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, uint32_t space)
{
	struct tw_tcp_undo *undo = &tcp->undo;

	if (undo->resent.start == undo->resent.end)
		undo->stamp = tw_tcp_timestamp(tcp, io->now);
	undo->resent.end = tw_seq_later(undo->resent.end, seq + space);
	undo->bytes += space;
}

static void go_back_on_it(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_tcp_congestion *congestion = &tcp->congestion;

	io->counters->recoveries_undone++;
	congestion->window = tw_max32(congestion->window, tcp->undo.window);
	congestion->threshold = tw_max32(congestion->threshold, tcp->undo.threshold);
	congestion->holding = false;
	tcp->cubic.estimate = 0;
	tcp->undo.window = 0;
	tcp->recovery = (struct tw_tcp_recovery){ .recover = tcp->snd_una - 1 };
	tw_scoreboard_lose_none(tcp, io);
	tcp->due |= TW_TCP_DUE_OUTPUT;
}

/* Only the first ACK tells: later ones echo whatever filled a later hole (RFC 3522 3.2). */
TW_COLD void tw_undo_acked(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t echo)
{
	const struct tw_tcp_undo *undo = &tcp->undo;
	bool first = !tcp->recovery.judged, fast = tcp->recovery.phase == TW_TCP_PHASE_FAST;
	bool filled_by_itself = fast && undo->resent.start == undo->resent.end;

	tcp->recovery.judged = true;
	if (first && undo->window &&
	    (filled_by_itself || (echo && tw_seq_before(echo, undo->stamp)))) {
		tcp->rack.reordering |= fast;
		go_back_on_it(tcp, io);
	}
}

bool tw_undo_duplicate(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range block)
{
	struct tw_tcp_undo *undo = &tcp->undo;

	if (!undo->bytes || !tw_seq_within(block.start, undo->resent.start, undo->resent.end) ||
	    !tw_seq_within(block.end, undo->resent.start, undo->resent.end))
		return false;
	undo->bytes -= tw_min32(undo->bytes, block.end - block.start);
	if (!undo->bytes && undo->window)
		go_back_on_it(tcp, io);
	return true;
}
