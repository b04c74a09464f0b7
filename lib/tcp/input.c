// SPDX-License-Identifier: MIT
/*
 * Which segments to believe: the checks of RFC 9293 3.10.7.4 in their order, as RFC 5961 tightens
 * them. Each check returns whether the segment goes on to the next.
 */
#include <errno.h>

#include "tcp/rtt.h"
#include "tcp/window.h"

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

static void challenge(struct tw_tcp *tcp, const struct tw_tcp_io *io)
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
static void input_reset(struct tw_tcp *tcp, const struct tw_tcp_io *io,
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

static void input_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io,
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
		tcp->due |= TW_TCP_DUE_ACK;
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

/* The urgent pointer is not looked at: urgent bytes arrive in line (RFC 6093 4). */
static void input_ordinary(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			   const struct tw_segment *segment)
{
	if (tcp->state == TW_TCP_SYN_RECEIVED)
		tw_tcp_establish(tcp, io, segment);
	else if (!tw_seq_before(segment->ack, tcp->snd_una))
		tw_tcp_input_ack(tcp, io, segment);
	if (tcp->state != TW_TCP_CLOSED && tw_segment_space(segment))
		tw_tcp_input_text(tcp, io, segment);
}

/* RFC 9293 3.6.1 */
static bool reopens(const struct tw_tcp *tcp, const struct tw_segment *segment)
{
	return tcp->state == TW_TCP_TIME_WAIT && tw_tcp_is_request(segment) &&
	       tw_seq_after(segment->seq, tcp->rcv_nxt);
}

bool tw_tcp_input(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct tw_segment *segment)
{
	tw_tcp_enter(tcp, io);
	if (reopens(tcp, segment)) {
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
	} else if (check_sequence(tcp, io, segment) && check_ack(tcp, io, segment)) {
		input_ordinary(tcp, io, segment);
	}
	tw_tcp_refresh_receiving(tcp, io);
	tw_tcp_refresh_sending(tcp);
	return true;
}
