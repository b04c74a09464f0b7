// SPDX-License-Identifier: MIT
/*
 * Carrying on with a connection whose caller died part of the way through a change.
 *
 * A few fields are believed, since each changes by one store and before any segment can show it:
 * the state, the heads and tails of the streams, the two shifts and snd_rung. The sequence numbers
 * follow from those. What else was known of the traffic is forgotten, as a peer must allow for
 * (RFC 2018 8), so all that is in flight goes again, and the peer resends what came early.
 */
#include <string.h>

#include "tcp/rack.h"
#include "tcp/rtt.h"
#include "tcp/window.h"

void tw_tcp_mend(struct tw_tcp *tcp)
{
	tw_stream_mend(&tcp->tx);
	tcp->early_chunk = tcp->early_count = 0;
	tcp->scoreboard = (struct tw_tcp_scoreboard){ 0 };
}

void tw_tcp_keep(const struct tw_tcp *tcp, const struct tw_pool *pool)
{
	tw_stream_keep(pool, &tcp->tx);
	tw_pool_keep(pool, tcp->scoreboard.chunk);
	tw_pool_keep(pool, tcp->early_chunk);
}

static uint32_t seq_at(const struct tw_tcp *tcp, uint64_t position)
{
	return tcp->snd_shift + (uint32_t)position;
}

uint32_t tw_tcp_unkept(const struct tw_tcp *tcp)
{
	uint32_t end = seq_at(tcp, tcp->tx.tail);

	return tw_tcp_can_send(tcp) ? tw_seq_later(tcp->snd_rung, end) - end : 0;
}

/* The SYN may not have left, so it is due again at once. */
static void resume_opening(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->snd_una = tcp->noted_ack = tcp->snd_shift - 1;
	tcp->snd_end = seq_at(tcp, tcp->tx.tail);
	if (tcp->state == TW_TCP_SYN_SENT)
		tcp->rcv_nxt = tcp->rcv_edge = 0;
	tw_tcp_make_syn(tcp, io);
	tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, 0);
}

static void resume_receiving(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint32_t end = tcp->rcv_shift + (uint32_t)io->rx->tail;

	tcp->fin_early = false;
	tcp->fin_received = tcp->state == TW_TCP_CLOSE_WAIT || tcp->state >= TW_TCP_CLOSING;
	tcp->rcv_nxt = end + tcp->fin_received;
	tcp->rcv_edge = tw_seq_later(tcp->rcv_edge, tcp->rcv_nxt);
	tcp->bytes_received += tw_seq_later(end, tcp->rcv_counted) - tcp->rcv_counted;
	tcp->rcv_counted = end;
	tcp->snd_wl1 = end - 1; /* so that the peer's next segment sets the window */
}

/* A list that was being shifted may have lost an entry. One that is alone and still needed has not.
 */
static void resume_unknown(struct tw_tcp *tcp)
{
	struct tw_seq_range *range = tcp->unknown;

	if (!tcp->unknown_count)
		return;
	if (tcp->unknown_count > 1 || !tw_seq_after(range->end, tcp->snd_una))
		*range = (struct tw_seq_range){ tcp->snd_una, tcp->snd_end };
	range->start = tw_seq_later(range->start, tcp->snd_una);
	range->end = tw_seq_earlier(range->end, tcp->snd_end);
	tw_in_order();
	tcp->unknown_count = tw_seq_before(range->start, range->end);
}

static void resume_sending(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	bool fin_acked = tcp->state == TW_TCP_FIN_WAIT_2 || tcp->state == TW_TCP_TIME_WAIT;
	uint32_t unkept = tw_tcp_unkept(tcp);

	tcp->snd_una = tcp->noted_ack = tcp->snd_small = seq_at(tcp, tcp->tx.head) + fin_acked;
	tcp->snd_end = seq_at(tcp, tcp->tx.tail);
	resume_unknown(tcp);
	if (unkept) {
		tw_tcp_promise(tcp);
		tw_tcp_append_unknown(tcp, io, unkept);
		tcp->snd_end += unkept;
	}
	/* Whatever an engine's stream holds has left. */
	if (tcp->delegated)
		tcp->snd_rung = tw_seq_later(tcp->snd_rung, tcp->snd_end);
	tcp->snd_nxt = tcp->snd_rung;
	tcp->snd_wnd = tcp->noted_window;
	tcp->snd_max_wnd = tw_max32(tcp->snd_max_wnd, tcp->snd_wnd);
}

static void resume_recovery(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->recovery.phase == TW_TCP_PHASE_FAST)
		tcp->congestion.window =
			tw_min32(tcp->congestion.window, tcp->congestion.threshold);
	tw_tcp_choose_mss(tcp);
	tcp->recovery = (struct tw_tcp_recovery){ .recover = tcp->snd_una - 1 };
	tcp->undo = (struct tw_tcp_undo){ .stamp = tw_tcp_timestamp(tcp, io->now) };
	tcp->cubic.estimate = 0;
	tcp->rack.probing = tcp->rack.awaiting = false;
	if (!tw_tcp_flight(tcp))
		return;
	tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));
	if (tcp->sack)
		tw_rack_sent(tcp, io, 0);
	tw_recovery_go_back(tcp, io);
}

void tw_tcp_resume(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->noted = tcp->prediction = 0;
	tcp->fast_flight = 0;
	memset(tcp->timers, 0, sizeof(tcp->timers));
	tw_rtt_resent(&tcp->rtt);
	if (tcp->state == TW_TCP_CLOSED) {
		tw_tcp_finish(tcp, io, tcp->error);
		return;
	}
	tcp->error = 0;
	if (!tw_tcp_synchronized(tcp)) {
		resume_opening(tcp, io);
		return;
	}
	tcp->was_established = true;
	if (tcp->fin_queued)
		tw_tcp_begin_closing(tcp);
	resume_receiving(tcp, io);
	resume_sending(tcp, io);
	resume_recovery(tcp, io);
	tcp->keep_probes = 0;
	tw_tcp_plan_keepalive(tcp, io);
	tw_tcp_plan_linger(tcp, io);
	tw_tcp_refresh_receiving(tcp, io);
	tcp->due = TW_TCP_DUE_OUTPUT | TW_TCP_DUE_ACK;
}
