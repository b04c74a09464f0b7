// SPDX-License-Identifier: MIT
/* What an acknowledgement and a window do to the sender, whether parsed or noted by fast.h. */
#include "tcp/rack.h"
#include "tcp/ranges.h"
#include "tcp/rtt.h"
#include "tcp/window.h"

/* Returns whether to restart the retransmission timer. */
TW_INLINE bool advance_without_sack(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked,
				    uint32_t echo)
{
	bool timed = tw_rtt_acked(&tcp->rtt, tcp->snd_una, io->now);

	if (tcp->recovery.phase != TW_TCP_PHASE_OPEN) {
		if (!timed)
			tw_rtt_echoed(tcp, io, echo);
		tw_undo_acked(tcp, io, echo);
	}
	return tw_recovery_acked(tcp, io, acked);
}

/* `segment` is NULL if it was predicted. */
TW_INLINE void advance(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t ack, uint32_t echo,
		       const struct tw_segment *segment)
{
	uint32_t acked = ack - tcp->snd_una;
	bool restart = true;

	tcp->tx.head += tw_seq_earlier(ack, tcp->snd_end) - tcp->snd_una; /* FIN is no byte */
	tw_in_order();
	if (tcp->tx.head - tcp->tx.freed >= TW_CHUNK_BYTES || tcp->tx.head == tcp->tx.tail)
		tw_stream_trim(io->pool, &tcp->tx, tcp->lending);
	if (tcp->unknown_count)
		tw_ranges_cut(tcp->unknown, &tcp->unknown_count, ack);
	tcp->snd_una = tcp->noted_ack = ack;
	tcp->snd_small = tw_seq_later(tcp->snd_small, ack);
	tcp->retries = tcp->probes = tcp->soft_error = 0;
	tcp->waiting_since = 0;
	if (tcp->congestion.holding && tw_seq_after(ack, tcp->congestion.hold_end))
		tcp->congestion.holding = false;

	if (tcp->sack)
		tw_sack_input(tcp, io, acked, echo, segment);
	else
		restart = advance_without_sack(tcp, io, acked, echo);
	if (ack == tcp->snd_nxt) { /* RFC 6298 5.2, 5.3 */
		tw_tcp_stop(tcp, TW_TCP_TIMER_RETRANSMIT);
		tw_tcp_stop(tcp, TW_TCP_TIMER_LOSS);
		return;
	}
	if (restart)
		tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));
	if (tcp->sack)
		tw_rack_plan_probe(tcp, io);
}

/* Timers that backed off while the window was shut must not hold up what can now go. */
static TW_COLD void reopened(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->probes = 0;
	tcp->waiting_since = 0;
	tw_tcp_stop(tcp, TW_TCP_TIMER_PROBE);
	if (tcp->recovery.phase == TW_TCP_PHASE_TIMEOUT) {
		tcp->retries = tcp->rtt.backoff = 0;
		tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));
		tw_recovery_go_back(tcp, io);
	}
}

TW_INLINE void set_window(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq,
			  uint32_t window)
{
	if (window > tcp->snd_wnd && (!tcp->snd_wnd || tcp->timers[TW_TCP_TIMER_PROBE]))
		reopened(tcp, io);
	tcp->snd_wnd = tcp->noted_window = window;
	tcp->snd_wl1 = seq;
	tcp->snd_max_wnd = tw_max32(tcp->snd_max_wnd, window);
}

TW_INLINE void conclude(struct tw_tcp *tcp)
{
	/* A peer that answers probes may keep its window shut for ever (RFC 9293 3.8.6.1). */
	if (!tcp->snd_wnd || !tw_tcp_flight(tcp))
		tcp->retries = 0;
	if (tcp->snd_nxt != tcp->snd_end || tcp->recovery.phase != TW_TCP_PHASE_OPEN ||
	    tcp->delegated)
		tcp->due |= TW_TCP_DUE_OUTPUT;
}

/* RFC 5681 2. The answer to a probe of a shut window says nothing of loss. */
static bool is_duplicate(const struct tw_tcp *tcp, const struct tw_segment *segment,
			 uint32_t window)
{
	return tw_tcp_flight(tcp) && !tw_segment_space(segment) && window == tcp->snd_wnd && window;
}

/*
 * RFC 9293 3.10.7.4, with Linux's refinement: of two ACKs that differ only in their windows, the
 * smaller was most likely overtaken, unless it shuts the window.
 */
static bool has_newer_window(const struct tw_tcp *tcp, const struct tw_segment *segment,
			     uint32_t window)
{
	return tw_seq_after(segment->seq, tcp->snd_wl1) ||
	       (segment->seq == tcp->snd_wl1 && (window > tcp->snd_wnd || !window));
}

void tw_tcp_input_ack(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_segment *segment)
{
	uint32_t window = (uint32_t)segment->window << tcp->snd_scale;
	bool advances = segment->ack != tcp->snd_una;

	if (advances)
		advance(tcp, io, segment->ack, tw_tcp_echo_of(tcp, segment), segment);
	else if (tcp->sack)
		tw_sack_input(tcp, io, 0, 0, segment);
	else if (is_duplicate(tcp, segment, window))
		tw_recovery_duplicate(tcp, io);
	if (tcp->ecn && (segment->flags & TW_TCP_ECE))
		tw_congestion_echoed(tcp, io);
	if (advances || has_newer_window(tcp, segment, window))
		set_window(tcp, io, segment->seq, window);
	conclude(tcp);
	if (advances && tw_tcp_fin_sent(tcp) && !tw_tcp_flight(tcp))
		tw_tcp_fin_acked(tcp, io);
}

void tw_tcp_settle(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint32_t segments = tcp->noted, first_seq = tcp->rcv_counted;

	if (!segments)
		return;
	tcp->noted = 0;
	io->counters->segments_in += segments;
	io->counters->segments_predicted += segments;
	tw_tcp_heard(tcp, io);

	if (tcp->noted_ack != tcp->snd_una)
		advance(tcp, io, tcp->noted_ack, tcp->noted_echo, NULL);
	set_window(tcp, io, first_seq, tcp->noted_window);
	conclude(tcp);
	tw_tcp_received(tcp, io, segments == 1 ? tcp->rcv_nxt - first_seq : 0);
	tw_tcp_refresh_window(tcp, io);
	tw_tcp_refresh_sending(tcp);
}
