// SPDX-License-Identifier: MIT
#include "tcp/window.h"

#include "tcp/fast.h"

/* A peer that knows of this much window can send enough to draw an ACK, and needs no update. */
#define AMPLE_WINDOW (2 * TW_CHUNK_BYTES)

/* A sender that doubles its window, and then has to repair a hole, needs some round trips' worth.
 */
#define ROUNDS_BUFFERED 8
/* A shorter round trip than this is swamped by the wait for a processor at either end. */
#define LEAST_ROUND TW_TCP_MS(4)

_Static_assert(TW_TCP_MAX_LIMIT + TW_TCP_MAX_LIMIT / 4 <= TW_STREAM_BYTES, "see is_overdrawn()");
_Static_assert(TW_STREAM_BYTES <= TW_TCP_MAX_FIELD << TW_TCP_WINDOW_SCALE, "the scale suffices");

/*
 * Two things let the right edge creep beyond the limit: rounding a scaled window up, and sending
 * from the fast path with a field chosen before the last segments were stored. Both stop here.
 */
static bool is_overdrawn(const struct tw_tcp *tcp, uint32_t stored)
{
	return stored + (tcp->rcv_edge - tcp->rcv_nxt) >
	       tcp->receive_limit + tcp->receive_limit / 4;
}

/* The field for what the buffer can take, or 0 if that is too silly a step (RFC 9293 3.8.6.2.2). */
static uint32_t open_field(const struct tw_tcp *tcp, uint32_t stored)
{
	uint32_t room = tcp->receive_limit - tw_min32(stored, tcp->receive_limit);

	if (room < tcp->receive_limit / 2 && room < tcp->rcv_edge - tcp->rcv_nxt + tcp->mss)
		return 0;
	return tw_min32(room >> tcp->rcv_scale, TW_TCP_MAX_FIELD);
}

/* The field that keeps the right edge where it is. RFC 7323 2.4 allows for rounding it down. */
static uint32_t held_field(const struct tw_tcp *tcp, bool overdrawn)
{
	uint32_t rounding = overdrawn ? 0 : (1U << tcp->rcv_scale) - 1;

	return (tcp->rcv_edge - tcp->rcv_nxt + rounding) >> tcp->rcv_scale;
}

/* A segment of its own is worth it once the window is twice what the peer believes. */
static bool is_worth_telling(const struct tw_tcp *tcp, uint32_t field)
{
	uint32_t believed = tw_seq_later(tcp->rcv_told, tcp->rcv_nxt) - tcp->rcv_nxt;

	return believed < AMPLE_WINDOW && field && field << tcp->rcv_scale >= 2 * believed &&
	       tw_tcp_synchronized(tcp);
}

static TW_APART void choose_window(struct tw_tcp *tcp, uint32_t stored)
{
	uint32_t field = open_field(tcp, stored);
	bool overdrawn = is_overdrawn(tcp, stored);

	if (is_worth_telling(tcp, field))
		tcp->due |= TW_TCP_DUE_ACK;
	else if (!tcp->sack && tcp->early_count && tcp->rcv_acked == tcp->rcv_nxt)
		field = 0; /* an ACK counts as a duplicate only with the same window (RFC 5681 2) */
	tcp->window_field = tw_be16(tw_max32(field, held_field(tcp, overdrawn)));

	if (tcp->state == TW_TCP_ESTABLISHED && !tcp->early_count && !tcp->fin_early && !overdrawn)
		tcp->prediction = TW_TCP_OFFSET_FLAGS(tw_tcp_fast_header_length(tcp),
						      TW_TCP_ACK | TW_TCP_PSH);
	else
		tcp->prediction = 0;
}

/* With a reader that keeps up, the window stays wide open and nothing needs choosing. */
void tw_tcp_refresh_window(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint32_t stored = tw_stream_length(io->rx);

	if (stored || tcp->window_field != tcp->wide_field ||
	    tw_seq_before(tcp->rcv_told, tcp->rcv_nxt + AMPLE_WINDOW))
		choose_window(tcp, stored);
}

void tw_tcp_refresh_receiving(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	/* Nothing more can come, so the window stays as it is. */
	if (tcp->fin_received)
		return;
	tcp->wide_field = tw_be16(open_field(tcp, 0));
	if (!tcp->prediction || tcp->early_count || tcp->fin_early)
		choose_window(tcp, tw_stream_length(io->rx));
	else
		tw_tcp_refresh_window(tcp, io);
}

/* More room is of no use to a reader that is not keeping up. */
TW_COLD void tw_tcp_end_lap(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint64_t round = tw_max32(tcp->rtt.smoothed / 8, LEAST_ROUND);

	if (tcp->receive_grows && tw_tcp_since(io, tcp->lap_at) <= ROUNDS_BUFFERED * round &&
	    tw_stream_length(io->rx) <= tcp->receive_limit * 3 / 4)
		tcp->receive_limit = tw_min32(2 * tcp->receive_limit, TW_TCP_MAX_LIMIT);
	tcp->wide_field = tw_be16(open_field(tcp, 0));
	tw_tcp_begin_lap(tcp, io);
}

void tw_tcp_consumed(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_enter(tcp, io);
	tw_stream_trim(io->pool, io->rx, tcp->early_count);
	tw_tcp_refresh_receiving(tcp, io);
	if (tcp->due)
		tw_tcp_flush(tcp, io);
}

uint16_t tw_tcp_advertise(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_enter(tcp, io);
	tw_tcp_promise(tcp);
	return tw_be16(tcp->window_field);
}
