// SPDX-License-Identifier: MIT
/*
 * RETRANSMIT  runs while a SYN, data or a FIN is in flight.
 * PROBE       runs while nothing is, and the peer's window holds the sender up.
 * ACK         runs while received data is not acknowledged.
 * CORK        runs while the cork holds back a short segment.
 * LINGER      ends TIME-WAIT, and an orphan's FIN-WAIT-2.
 */
#include <errno.h>

#include "tcp/recovery.h"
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

/* RFC 9293 3.8.3. A peer's shut window may not keep an orphan alive for ever (RFC 6429 4). */
static bool gives_up(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->retries >= retry_limit(tcp)) {
		io->counters->abort_timeout++;
		tw_tcp_finish(tcp, io, ETIMEDOUT);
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
	if (gives_up(tcp, io))
		return;
	io->counters->timeouts++;
	tw_rtt_resent(&tcp->rtt);
	tw_rtt_back_off(&tcp->rtt.backoff);
	tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));

	if (tw_tcp_synchronized(tcp)) {
		if (!tcp->snd_wnd)
			tw_rtt_back_off(&tcp->probes);
		tw_recovery_timed_out(tcp);
		if (!tw_tcp_known(tcp, tcp->snd_una, 1))
			ask_about_unknown(tcp, io);
	} else {
		retransmit_syn(tcp, io);
	}
	tcp->retries++;
}

/* RFC 9293 3.8.6.1. This is also the override of silly-window avoidance (3.8.6.2.1). */
static void probe_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->snd_wnd && tw_tcp_unsent(tcp)) {
		tw_tcp_output(tcp, io, true);
	} else if (!gives_up(tcp, io)) {
		tcp->retries++;
		tw_rtt_back_off(&tcp->probes);
		tw_tcp_send_probe(tcp, io);
		tcp->due |= TW_TCP_DUE_OUTPUT; /* which starts the timer again */
	}
}

static void ack_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	io->counters->delayed_acks++;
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
		[TW_TCP_TIMER_RETRANSMIT] = retransmit_expired,
		[TW_TCP_TIMER_PROBE] = probe_expired,
		[TW_TCP_TIMER_ACK] = ack_expired,
		[TW_TCP_TIMER_CORK] = cork_expired,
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
