// SPDX-License-Identifier: MIT
/* Making segments, and deciding when new data may leave. */
#include "tcp/early.h"
#include "tcp/recovery.h"
#include "tcp/rtt.h"
#include "tcp/window.h"

void tw_tcp_emit(const struct tw_tcp_io *io, const struct tw_segment *segment)
{
	io->counters->segments_out++;
	if (segment->flags & TW_TCP_RST)
		io->counters->resets_out++;
	io->emit(io->context, segment);
}

/* No segment is longer than a chunk, so two spans are enough. */
static void attach_payload(const struct tw_tcp *tcp, const struct tw_tcp_io *io,
			   struct tw_segment *segment)
{
	uint64_t position = tcp->tx.tail - (tcp->snd_end - segment->seq);
	size_t left = segment->length;

	for (struct tw_span *span = segment->payload; left; span++) {
		size_t piece = left;

		span->data = tw_stream_span(io->pool, &tcp->tx, position, &piece);
		span->length = piece;
		position += piece;
		left -= piece;
	}
}

static void make_segment(const struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq,
			 struct tw_segment *segment)
{
	tw_segment_clear(segment);
	segment->seq = seq;
	segment->ack = tcp->rcv_nxt;
	segment->window = tw_be16(tcp->window_field);
	segment->flags = TW_TCP_ACK | (tcp->ece_due ? TW_TCP_ECE : 0);
	tw_tcp_stamp(tcp, io, &segment->options);
}

/* SACK blocks go only where the payload leaves room: each change has had an ACK of its own. */
static void send_segment(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_segment *segment)
{
	if (tcp->sack && tcp->early_count)
		tw_early_report(tcp, io, &segment->options, tcp->mss - segment->length);
	tw_tcp_told(tcp);
	tw_tcp_emit(io, segment);
}

/* Only new data may be marked by a router, or tell of a reduction (RFC 3168 6.1.2, 6.1.5). */
static void send_data(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, uint32_t length,
		      bool fin, bool is_new)
{
	struct tw_segment segment;

	make_segment(tcp, io, seq, &segment);
	segment.length = length;
	if (fin)
		segment.flags |= TW_TCP_FIN;
	if (length && seq + length == tcp->snd_end)
		segment.flags |= TW_TCP_PSH; /* RFC 9293 3.9.1.2 */
	if (tcp->ecn && is_new && length) {
		segment.ecn = TW_IP_ECT0;
		segment.flags |= tcp->cwr_due ? TW_TCP_CWR : 0;
		tcp->cwr_due = false;
	}
	attach_payload(tcp, io, &segment);
	send_segment(tcp, io, &segment);
}

/*
 * SND.NXT can lie beyond the peer's window, where the peer would discard the segment. But the peer
 * may have taken those bytes, and then the window's edge is old. Two ends that both stayed at the
 * edge would never hear each other again, so unanswered time-outs try each in turn.
 */
uint32_t tw_tcp_empty_seq(const struct tw_tcp *tcp)
{
	if (tw_tcp_flight(tcp) <= tcp->snd_wnd || !tw_tcp_synchronized(tcp) ||
	    (tcp->retries && tcp->retries % 2 == 0))
		return tcp->snd_nxt;
	return tcp->snd_una + tcp->snd_wnd;
}

void tw_tcp_send_dsack(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		       struct tw_seq_range duplicate)
{
	struct tw_segment segment;

	make_segment(tcp, io, tw_tcp_empty_seq(tcp), &segment);
	if (duplicate.start != duplicate.end) {
		io->counters->dsacks_out++;
		segment.options.blocks[segment.options.block_count++] = duplicate;
	}
	send_segment(tcp, io, &segment);
}

void tw_tcp_send_ack(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_send_dsack(tcp, io, (struct tw_seq_range){ 0 });
}

/* An old sequence number draws an ACK with the current window, and needs no data of ours. */
void tw_tcp_send_probe(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_segment probe;

	make_segment(tcp, io, tcp->snd_una - 1, &probe);
	/* The peer discards it unread, so whatever it is owed is owed still. */
	tw_tcp_promise(tcp);
	tw_tcp_emit(io, &probe);
}

bool tw_tcp_reset_for(const struct tw_segment *segment, struct tw_segment *reset)
{
	if (segment->flags & TW_TCP_RST)
		return false;
	if (segment->flags & TW_TCP_ACK)
		*reset = (struct tw_segment){ .seq = segment->ack, .flags = TW_TCP_RST };
	else
		*reset = (struct tw_segment){ .ack = segment->seq + tw_segment_space(segment),
					      .flags = TW_TCP_RST | TW_TCP_ACK };
	return true;
}

TW_COLD void tw_tcp_refuse(const struct tw_tcp_io *io, const struct tw_segment *segment)
{
	struct tw_segment reset;

	if (tw_tcp_reset_for(segment, &reset))
		tw_tcp_emit(io, &reset);
}

uint32_t tw_tcp_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, uint32_t most)
{
	uint32_t length = tw_min32(tw_seq_earlier(tcp->snd_nxt, tcp->snd_end) - seq, most);
	bool fin;

	length = tw_tcp_known(tcp, seq, length);
	if (seq - tcp->snd_una + length > tcp->snd_wnd) {
		if (seq != tcp->snd_una)
			return 0;
		/* The first byte goes even into a shut window, as its probe (RFC 9293 3.8.6). */
		length = tw_max32(tcp->snd_wnd, 1);
	}
	fin = tw_tcp_fin_sent(tcp) && seq + length == tcp->snd_end;
	if (!length && !fin)
		return 0;

	io->counters->retransmits++;
	tcp->retransmits++;
	tw_rtt_resent(&tcp->rtt);
	if (tcp->recovery.phase != TW_TCP_PHASE_OPEN)
		tw_undo_resent(tcp, io, seq, length + fin);
	send_data(tcp, io, seq, length, fin, false);
	return length + fin;
}

/* How many new bytes the next segment may take (RFC 9293 3.8.6.2.1). */
static uint32_t next_length(struct tw_tcp *tcp, const struct tw_tcp_io *io, bool overdue)
{
	uint32_t length = tw_min32(tw_tcp_unsent(tcp), tcp->mss);
	uint32_t flight = tw_tcp_flight(tcp);
	uint32_t usable = tcp->snd_wnd - tw_min32(flight, tcp->snd_wnd);

	if (!length || flight + length > tw_recovery_allowance(tcp))
		return 0;
	if (usable < length)
		return overdue || usable >= tcp->snd_max_wnd / 2 ? usable : 0;
	if (length == tcp->mss || tcp->fin_queued || overdue)
		return length;
	if (tcp->cork || tcp->more) {
		tw_tcp_ensure(tcp, io, TW_TCP_TIMER_CORK, TW_TCP_CORK_DELAY);
		return 0;
	}
	/* Nagle, with Minshall's change: one short segment may be out (RFC 9293 3.7.4, A.3). */
	return tcp->snd_small == tcp->snd_una ? length : 0;
}

/* Returns whether there was anything to send. FIN needs no buffer, so it waits for no window. */
static bool send_next(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t length)
{
	uint32_t seq = tcp->snd_nxt;
	bool fin = tcp->fin_queued && seq + length == tcp->snd_end;

	if (!length && !fin)
		return false;
	tw_tcp_stop(tcp, TW_TCP_TIMER_CORK);
	tw_tcp_departed(tcp, io, length + fin);
	send_data(tcp, io, seq, length, fin, true);
	return true;
}

bool tw_tcp_send_one(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint32_t length = tw_min32(tw_tcp_unsent(tcp), tcp->mss);

	if (length < tcp->mss && (tcp->cork || tcp->more))
		return false;
	return tw_tcp_flight(tcp) + length <= tcp->snd_wnd && send_next(tcp, io, length);
}

/*
 * Whether only a window update, which may be lost, can get data moving. What an engine wants to
 * send is not known, so any window that the sender's rules would call silly counts as shut.
 */
static bool is_stalled(const struct tw_tcp *tcp)
{
	uint32_t wanted = tw_tcp_unsent(tcp);

	if (tcp->delegated && tw_tcp_can_send(tcp))
		wanted = tw_max32(tcp->snd_max_wnd / 2, 1);
	return !tw_tcp_flight(tcp) && tcp->snd_wnd < tw_min32(wanted, tcp->mss);
}

void tw_tcp_output(struct tw_tcp *tcp, const struct tw_tcp_io *io, bool overdue)
{
	tcp->due &= ~TW_TCP_DUE_OUTPUT;
	if (!tw_tcp_synchronized(tcp))
		return;
	if (tcp->path_mss)
		tw_tcp_age_path(tcp, io);
	if (tcp->recovery.phase != TW_TCP_PHASE_OPEN)
		tw_recovery_resend(tcp, io);
	while (tcp->snd_nxt != tcp->snd_end + tcp->fin_queued &&
	       send_next(tcp, io, next_length(tcp, io, overdue)))
		;
	if (is_stalled(tcp))
		tw_tcp_ensure(tcp, io, TW_TCP_TIMER_PROBE,
			      tw_rtt_backed_off(&tcp->rtt, tcp->probes));
	else
		tw_tcp_stop(tcp, TW_TCP_TIMER_PROBE);
	tw_tcp_refresh_sending(tcp);
}

void tw_tcp_flush(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_enter(tcp, io);
	if (tcp->due & TW_TCP_DUE_OUTPUT)
		tw_tcp_output(tcp, io, false);
	if (tcp->due & TW_TCP_DUE_ACK)
		tw_tcp_send_ack(tcp, io);
}

void tw_tcp_push(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->due |= TW_TCP_DUE_OUTPUT;
	tw_tcp_flush(tcp, io);
}
