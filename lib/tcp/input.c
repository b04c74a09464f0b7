// SPDX-License-Identifier: MIT
/*
 * Which segments to believe: the checks of RFC 9293 3.10.7.4 in their order, as RFC 5961 tightens
 * them. Each check returns whether the segment goes on to the next.
 */
#include <errno.h>

#include "tcp/rtt.h"
#include "tcp/time_wait.h"
#include "tcp/window.h"

/* After this long, the peer's clock may have gone half way round (RFC 7323 5.5). */
#define TIMESTAMP_LIFETIME (24ULL * 24 * 3600 * TW_TCP_SECONDS(1))

/* RFC 5961 7. A limit shared between connections would tell an outsider about them. */
static bool may_answer(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (io->now < tcp->quiet_until) {
		io->counters->challenge_acks_limited++;
		return false;
	}
	tcp->quiet_until = io->now + TW_TCP_CHALLENGE_INTERVAL;
	return true;
}

static TW_COLD void challenge(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (may_answer(tcp, io)) {
		io->counters->challenge_acks++;
		tcp->due |= TW_TCP_DUE_ACK;
	}
}

static int reset_error(const struct tw_tcp *tcp)
{
	if (tcp->state == TW_TCP_SYN_RECEIVED && !tcp->passive)
		return ECONNREFUSED;
	return tcp->state == TW_TCP_CLOSE_WAIT ? EPIPE : ECONNRESET;
}

/* RFC 5961 3.2. TIME-WAIT is not to be cut short (RFC 1337 3). */
static TW_COLD void input_reset(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				const struct tw_segment *segment)
{
	if (tcp->state == TW_TCP_TIME_WAIT) {
		io->counters->drop_reset++;
	} else if (segment->seq == tcp->rcv_nxt) {
		io->counters->resets_in++;
		tw_tcp_finish(tcp, io, reset_error(tcp));
	} else {
		io->counters->drop_reset++;
		if (tw_seq_within(segment->seq, tcp->rcv_nxt, tcp->rcv_edge))
			challenge(tcp, io);
	}
}

static TW_COLD void input_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			      const struct tw_segment *segment)
{
	if (tcp->state != TW_TCP_SYN_RECEIVED || segment->seq + 1 != tcp->rcv_nxt) {
		io->counters->drop_syn++;
		challenge(tcp, io);		     /* RFC 5961 4.2 */
	} else if (!(segment->flags & TW_TCP_ACK)) { /* our SYN-ACK was lost */
		io->counters->drop_old++;
		if (may_answer(tcp, io)) {
			tw_rtt_resent(&tcp->rtt);
			tw_tcp_send_syn(tcp, io);
		}
	} else if (segment->ack == tcp->snd_nxt) { /* a simultaneous open (RFC 9293 3.5) */
		tw_tcp_establish(tcp, io, segment);
	} else {
		io->counters->drop_bad_ack++;
		tw_tcp_refuse(io, segment);
	}
}

/* As in Linux, a segment that lacks the option is let through. */
static bool is_stamped(const struct tw_tcp *tcp, const struct tw_segment *segment)
{
	return tcp->timestamps && (segment->options.present & TW_TCP_HAS_TIMESTAMPS);
}

/* PAWS (RFC 7323 5.3). An empty segment has merely been overtaken, and needs no answer. */
static bool check_timestamp(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			    const struct tw_segment *segment)
{
	if (!is_stamped(tcp, segment) ||
	    !tw_seq_before(segment->options.ts_value, tcp->ts_recent) ||
	    io->now - tcp->last_heard > TIMESTAMP_LIFETIME)
		return true;
	io->counters->drop_paws++;
	if (tw_segment_space(segment))
		tw_tcp_answer_refused(tcp, io, segment);
	return false;
}

/*
 * Both edges of the window count as inside it. So an ACK gets through a shut window, and so does
 * one on a repeated FIN, which keeps two closing ends from answering each other (RFC 9293 A.2).
 */
static bool check_sequence(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			   const struct tw_segment *segment)
{
	uint32_t space = tw_segment_space(segment);

	if (tw_seq_within(segment->seq, tcp->rcv_nxt - space, tcp->rcv_edge))
		return true;
	if (tw_seq_before(segment->seq, tcp->rcv_nxt))
		io->counters->drop_old++;
	else
		io->counters->drop_beyond_window++;
	/* Only empty segments can make a loop of answers, so only they are rationed. */
	if (space)
		tw_tcp_answer_refused(tcp, io, segment);
	else
		challenge(tcp, io);
	return false;
}

static bool check_ack(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_segment *segment)
{
	if (!(segment->flags & TW_TCP_ACK)) {
		io->counters->drop_no_ack++;
		return false;
	}
	if (tcp->state == TW_TCP_SYN_RECEIVED) {
		if (segment->ack == tcp->snd_nxt)
			return true;
		tw_tcp_refuse(io, segment);
	} else {
		/* RFC 5961 5.2 */
		if (tw_seq_within(segment->ack, tcp->snd_una - tcp->snd_max_wnd, tcp->snd_nxt))
			return true;
		challenge(tcp, io);
	}
	io->counters->drop_bad_ack++;
	return false;
}

/* RFC 3168 6.1.3. The sender's window may be tiny after either, so neither waits for its ACK. */
static void input_ecn(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_segment *segment)
{
	if (segment->flags & TW_TCP_CWR)
		tcp->ece_due = false;
	if (segment->ecn == TW_IP_CE) {
		io->counters->ecn_marks++;
		tcp->ece_due = true;
	}
	if (segment->length && ((segment->flags & TW_TCP_CWR) || segment->ecn == TW_IP_CE))
		tcp->due |= TW_TCP_DUE_ACK;
}

/* The urgent pointer is not looked at: urgent bytes arrive in line (RFC 6093 4). */
static void input_ordinary(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			   const struct tw_segment *segment)
{
	/* RFC 7323 4.3. One that is older has passed PAWS only because ours had expired. */
	if (is_stamped(tcp, segment) && (!tw_seq_after(segment->seq, tcp->rcv_acked) ||
					 tw_seq_before(segment->options.ts_value, tcp->ts_recent)))
		tcp->ts_recent = segment->options.ts_value;
	tw_tcp_heard(tcp, io);
	if (tcp->ecn)
		input_ecn(tcp, io, segment);
	if (tcp->state == TW_TCP_SYN_RECEIVED)
		tw_tcp_establish(tcp, io, segment);
	else if (!tw_seq_before(segment->ack, tcp->snd_una))
		tw_tcp_input_ack(tcp, io, segment);
	if (tcp->state != TW_TCP_CLOSED && tw_segment_space(segment))
		tw_tcp_input_text(tcp, io, segment);
}

static TW_APART bool reopens(const struct tw_tcp *tcp, const struct tw_segment *segment)
{
	const struct tw_tcp_remains remains = tw_tcp_remains_of(tcp);

	return tw_tcp_reopens(&remains, segment);
}

bool tw_tcp_input(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct tw_segment *segment)
{
	tw_tcp_enter(tcp, io);
	if (tcp->state == TW_TCP_TIME_WAIT && reopens(tcp, segment)) {
		tw_tcp_finish(tcp, io, 0);
		return false;
	}

	io->counters->segments_in++;
	if (tcp->state == TW_TCP_CLOSED) {
		io->counters->drop_closed++;
		tw_tcp_refuse(io, segment);
	} else if (tcp->state == TW_TCP_SYN_SENT) {
		tw_tcp_input_syn_sent(tcp, io, segment);
	} else if (segment->flags & TW_TCP_RST) {
		input_reset(tcp, io, segment);
	} else if (segment->flags & TW_TCP_SYN) {
		input_syn(tcp, io, segment);
	} else if (check_timestamp(tcp, io, segment) && check_sequence(tcp, io, segment) &&
		   check_ack(tcp, io, segment)) {
		input_ordinary(tcp, io, segment);
	}
	tw_tcp_refresh_receiving(tcp, io);
	tw_tcp_refresh_sending(tcp);
	return true;
}
