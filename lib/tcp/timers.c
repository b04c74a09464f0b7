// SPDX-License-Identifier: MIT
/*
 * LOSS        runs until RACK's reordering window ends, or else until a tail loss probe is due.
 * RETRANSMIT  runs while a SYN, data or a FIN is in flight.
 * PROBE       runs while nothing is, and the peer's window holds the sender up.
 * ACK         runs while received data is not acknowledged.
 * CORK        runs while the cork holds back a short segment.
 * KEEPALIVE   runs from the handshake to TIME-WAIT, if the program wants it.
 * LINGER      ends TIME-WAIT, and an orphan's FIN-WAIT-2.
 */
#include <errno.h>

#include "tcp/rack.h"
#include "tcp/rtt.h"

/* Linux's defaults. */
#define SYN_RETRIES	6
#define SYN_ACK_RETRIES 5
#define DATA_RETRIES	15
#define ORPHAN_RETRIES	8

/* Unknown bytes cannot be resent, but it may be only their ACK that was lost, so ask first. */
#define UNKNOWN_RETRIES 3

static uint8_t retry_limit(const struct tw_tcp *tcp)
{
	if (!tw_tcp_synchronized(tcp))
		return tcp->passive ? SYN_ACK_RETRIES : SYN_RETRIES;
	return tcp->orphan ? ORPHAN_RETRIES : DATA_RETRIES;
}

static uint64_t user_deadline(const struct tw_tcp *tcp)
{
	return tcp->user_timeout ? tcp->waiting_since + TW_TCP_MS((uint64_t)tcp->user_timeout)
				 : TW_TCP_NEVER;
}

/* As in Linux, a user time-out replaces the count of retries once the handshake is over. */
static bool has_waited_enough(const struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	bool counted = !tcp->user_timeout || !tw_tcp_synchronized(tcp);

	return io->now >= user_deadline(tcp) || (counted && tcp->retries >= retry_limit(tcp));
}

static bool spares_shut_window(const struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	return io->times_silence && tcp->user_timeout && tw_tcp_synchronized(tcp) && !tcp->snd_wnd;
}

/* Starts a timer again for a retry, but to expire no later than the user time-out. */
static void retry_after(struct tw_tcp *tcp, const struct tw_tcp_io *io, enum tw_tcp_timer timer,
			uint32_t delay)
{
	/* Silence counts from the second probe in a row, and then they come quickly again. */
	if (spares_shut_window(tcp, io) && !tcp->retries)
		tcp->waiting_since = io->now + delay;
	else if (spares_shut_window(tcp, io))
		delay = tw_rtt_backed_off(&tcp->rtt, tcp->retries - 1);
	tw_tcp_start(tcp, io, timer, delay);
	if (tcp->timers[timer] > user_deadline(tcp))
		tcp->timers[timer] = user_deadline(tcp);
	tcp->retries += tcp->retries < UINT8_MAX;
}

/* RFC 9293 3.8.3. A peer's shut window may not keep an orphan alive for ever (RFC 6429 4). */
static bool gives_up(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (has_waited_enough(tcp, io)) {
		io->counters->abort_timeout++;
		tw_tcp_finish(tcp, io, tw_tcp_timeout_error(tcp));
	} else if (tcp->orphan && tcp->probes >= ORPHAN_RETRIES) {
		io->counters->abort_orphan++;
		tw_tcp_abort(tcp, io, ETIMEDOUT);
	}
	return tcp->state == TW_TCP_CLOSED;
}

static void retransmit_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	io->counters->retransmits++;
	tcp->retransmits++;
	tw_tcp_send_syn(tcp, io);
}

static void ask_about_unknown(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->retries < UNKNOWN_RETRIES) {
		io->counters->window_probes++;
		tw_tcp_send_probe(tcp, io);
		return;
	}
	io->counters->abort_unknown_bytes++;
	/* The peer is waiting at the hole, and obeys a reset only there (RFC 5961 3.2). */
	tw_tcp_reset(tcp, io, tcp->snd_una, ECONNABORTED);
}

/* RFC 6298 5.4 to 5.6 */
static void retransmit_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	/* What goes into a shut window is its probe, and the last was answered. */
	if (spares_shut_window(tcp, io) && !tcp->retries)
		tcp->waiting_since = io->now;
	tw_tcp_note_waiting(tcp, io->now - tw_rtt_timeout(&tcp->rtt));
	if (gives_up(tcp, io))
		return;
	io->counters->timeouts++;
	tw_rtt_resent(&tcp->rtt);
	tw_rtt_back_off(&tcp->rtt.backoff);

	if (tw_tcp_synchronized(tcp)) {
		if (!tcp->snd_wnd)
			tw_rtt_back_off(&tcp->probes);
		tw_tcp_suspect_black_hole(tcp, io);
		tw_recovery_timed_out(tcp, io);
		if (!tw_tcp_known(tcp, tcp->snd_una, 1))
			ask_about_unknown(tcp, io);
	} else {
		retransmit_syn(tcp, io);
	}
	if (tcp->state != TW_TCP_CLOSED)
		retry_after(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));
}

/* RFC 9293 3.8.6.1. This is also the override of silly-window avoidance (3.8.6.2.1). */
static void probe_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->snd_wnd && tw_tcp_unsent(tcp)) {
		tw_tcp_output(tcp, io, true);
		return;
	}
	/* An engine may have nothing to send, and then only silence counts against the peer. */
	if ((spares_shut_window(tcp, io) || !tw_tcp_unsent(tcp)) && !tcp->retries)
		tcp->waiting_since = 0;
	tw_tcp_note_waiting(tcp, io->now);
	if (gives_up(tcp, io))
		return;
	io->counters->window_probes++;
	tw_rtt_back_off(&tcp->probes);
	tw_tcp_send_probe(tcp, io);
	retry_after(tcp, io, TW_TCP_TIMER_PROBE, tw_rtt_backed_off(&tcp->rtt, tcp->probes));
	tcp->due |= TW_TCP_DUE_OUTPUT; /* which stops the timer if it is no longer needed */
}

static void ack_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	io->counters->delayed_acks++;
	tcp->interactive = false; /* no answer came to carry it */
	tcp->due |= TW_TCP_DUE_ACK;
}

static void cork_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_output(tcp, io, true);
}

static void linger_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->state == TW_TCP_TIME_WAIT) {
		tw_tcp_finish(tcp, io, 0);
	} else {
		io->counters->abort_orphan++;
		tw_tcp_abort(tcp, io, ETIMEDOUT);
	}
}

void tw_tcp_run_timers(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	static void (*const expired[TW_TCP_TIMERS])(struct tw_tcp *, const struct tw_tcp_io *) = {
		[TW_TCP_TIMER_LOSS] = tw_rack_expired,
		[TW_TCP_TIMER_RETRANSMIT] = retransmit_expired,
		[TW_TCP_TIMER_PROBE] = probe_expired,
		[TW_TCP_TIMER_ACK] = ack_expired,
		[TW_TCP_TIMER_CORK] = cork_expired,
		[TW_TCP_TIMER_KEEPALIVE] = tw_tcp_keepalive_expired,
		[TW_TCP_TIMER_LINGER] = linger_expired,
	};

	tw_tcp_enter(tcp, io);
	for (enum tw_tcp_timer timer = 0; timer < TW_TCP_TIMERS; timer++) {
		if (tcp->timers[timer] && tcp->timers[timer] <= io->now) {
			tw_tcp_stop(tcp, timer);
			expired[timer](tcp, io);
		}
	}
	tw_tcp_flush(tcp, io);
}
