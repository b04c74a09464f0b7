// SPDX-License-Identifier: MIT
/* The ways a connection ends (RFC 9293 3.6, 3.10.4, 3.10.5). */
#include <errno.h>

#include "tcp/early.h"
#include "tcp/scoreboard.h"

static void stop_timers(struct tw_tcp *tcp)
{
	/* memset() can become `rep stos` here, which takes longer to start than this to finish. */
#pragma GCC unroll 8
	for (int timer = 0; timer < TW_TCP_TIMERS; timer++)
		((volatile uint64_t *)tcp->timers)[timer] = 0;
}

/* What has arrived in order stays for the reader, as in Linux. */
void tw_tcp_finish(struct tw_tcp *tcp, const struct tw_tcp_io *io, int error)
{
	tcp->error = error;
	tw_tcp_become(tcp, TW_TCP_CLOSED);
	tcp->prediction = 0;
	tcp->fast_flight = 0;
	tcp->due = 0;
	tcp->unknown_count = 0;
	tw_early_clear(tcp, io);
	tw_scoreboard_drop(tcp, io, tcp->scoreboard.count);
	stop_timers(tcp);

	/* The head stays, being the count of acknowledged bytes. */
	tcp->tx.tail = tcp->tx.head;
	tw_stream_trim(io->pool, &tcp->tx, tcp->lending);
	tw_stream_trim(io->pool, io->rx, false);
}

void tw_tcp_reset(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, int error)
{
	struct tw_segment reset = { .seq = seq,
				    .ack = tcp->rcv_nxt,
				    .flags = TW_TCP_RST | TW_TCP_ACK };

	tw_tcp_stamp(tcp, io, &reset.options);
	tw_tcp_emit(io, &reset);
	tw_tcp_finish(tcp, io, error);
}

static bool owes_reset(const struct tw_tcp *tcp)
{
	switch (tcp->state) {
	case TW_TCP_SYN_SENT:
	case TW_TCP_TIME_WAIT:
		return false;
	case TW_TCP_CLOSING:
	case TW_TCP_LAST_ACK:
		return tw_tcp_queued(tcp); /* or the peer would wait for it for ever */
	default:
		return true;
	}
}

void tw_tcp_abort(struct tw_tcp *tcp, const struct tw_tcp_io *io, int error)
{
	tw_tcp_enter(tcp, io);
	if (tcp->state == TW_TCP_CLOSED)
		return;
	if (owes_reset(tcp))
		tw_tcp_reset(tcp, io, tw_tcp_empty_seq(tcp), error);
	else
		tw_tcp_finish(tcp, io, error);
}

/* An orphan has nobody left to give up on a peer that never closes its side. */
void tw_tcp_plan_linger(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->state == TW_TCP_TIME_WAIT || (tcp->orphan && tcp->state == TW_TCP_FIN_WAIT_2))
		tw_tcp_ensure(tcp, io, TW_TCP_TIMER_LINGER, TW_TCP_LINGER);
}

static void enter_time_wait(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_become(tcp, TW_TCP_TIME_WAIT);
	stop_timers(tcp);
	tw_tcp_plan_linger(tcp, io);
}

void tw_tcp_fin_acked(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->state == TW_TCP_FIN_WAIT_1) {
		tw_tcp_become(tcp, TW_TCP_FIN_WAIT_2);
		tw_tcp_plan_linger(tcp, io);
	} else if (tcp->state == TW_TCP_CLOSING) {
		enter_time_wait(tcp, io);
	} else {
		tw_tcp_finish(tcp, io, 0);
	}
}

void tw_tcp_fin_arrived(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->prediction = 0;
	if (tcp->state == TW_TCP_ESTABLISHED)
		tw_tcp_become(tcp, TW_TCP_CLOSE_WAIT);
	else if (tcp->state == TW_TCP_FIN_WAIT_1)
		tw_tcp_become(tcp, TW_TCP_CLOSING);
	else
		enter_time_wait(tcp, io);
}

void tw_tcp_begin_closing(struct tw_tcp *tcp)
{
	if (tcp->state == TW_TCP_ESTABLISHED)
		tw_tcp_become(tcp, TW_TCP_FIN_WAIT_1);
	else if (tcp->state == TW_TCP_CLOSE_WAIT)
		tw_tcp_become(tcp, TW_TCP_LAST_ACK);
	tcp->prediction = 0;
}

void tw_tcp_shutdown(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_enter(tcp, io);
	if (tcp->state == TW_TCP_SYN_SENT) {
		tw_tcp_finish(tcp, io, 0);
		return;
	}
	tcp->fin_queued = true;
	tw_tcp_begin_closing(tcp);
	tw_tcp_push(tcp, io);
}

void tw_tcp_close(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	bool unread = tw_stream_length(io->rx) || tcp->early_count;

	tw_tcp_enter(tcp, io);
	tcp->orphan = tcp->deaf = true;
	tw_stream_clear(io->pool, io->rx);
	if (tcp->state == TW_TCP_CLOSED || tcp->state == TW_TCP_TIME_WAIT) {
		tw_tcp_flush(tcp, io);
	} else if (unread) { /* the peer must learn that data was lost (RFC 9293 3.6.1) */
		io->counters->abort_unread++;
		tw_tcp_abort(tcp, io, ECONNRESET);
	} else {
		if (!tw_tcp_fin_sent(tcp) || tcp->state < TW_TCP_FIN_WAIT_1 || tcp->due)
			tw_tcp_shutdown(tcp, io);
		tw_tcp_plan_linger(tcp, io);
	}
}
