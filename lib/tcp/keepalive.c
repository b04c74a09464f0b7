// SPDX-License-Identifier: MIT
/*
 * Keep-alive (RFC 9293 3.8.4). Traffic does not move the timer: it finds out when it expires how
 * long the silence has been.
 */
#include "tcp/internal.h"

static uint64_t seconds(uint16_t count)
{
	return (uint64_t)count * TW_TCP_SECONDS(1);
}

void tw_tcp_plan_keepalive(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint64_t due = tcp->last_heard + seconds(tcp->keep_idle);

	if (!tcp->keep_idle || !tw_tcp_synchronized(tcp) || tcp->state == TW_TCP_TIME_WAIT) {
		tcp->keep_probes = 0;
		tw_tcp_stop(tcp, TW_TCP_TIMER_KEEPALIVE);
	} else if (!tcp->keep_probes) {
		tcp->timers[TW_TCP_TIMER_KEEPALIVE] = due > io->now ? due : io->now + 1;
	}
}

/* As in Linux, a user time-out takes the place of the count. */
static bool has_waited_enough(const struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (!tcp->user_timeout)
		return tcp->keep_probes >= tcp->keep_count;
	return tcp->keep_probes &&
	       io->now - tcp->last_heard >= TW_TCP_MS((uint64_t)tcp->user_timeout);
}

void tw_tcp_keepalive_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint64_t *timer = &tcp->timers[TW_TCP_TIMER_KEEPALIVE], idle = seconds(tcp->keep_idle);

	if (tw_tcp_flight(tcp) || tw_tcp_unsent(tcp)) { /* another timer is watching */
		*timer = io->now + idle;
	} else if (io->now < tcp->last_heard + idle) {
		*timer = tcp->last_heard + idle;
	} else if (has_waited_enough(tcp, io)) {
		io->counters->abort_keepalive++;
		tw_tcp_abort(tcp, io, tw_tcp_timeout_error(tcp));
	} else {
		io->counters->keepalive_probes++;
		tcp->keep_probes += tcp->keep_probes < UINT8_MAX;
		tw_tcp_send_probe(tcp, io);
		*timer = io->now + seconds(tcp->keep_interval);
	}
}
