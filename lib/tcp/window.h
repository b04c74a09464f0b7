/* SPDX-License-Identifier: MIT */
/* The receive window, and when the peer has to be told of it or of RCV.NXT. */
#ifndef TW_TCP_WINDOW_H
#define TW_TCP_WINDOW_H

#include "tcp/internal.h"

/* Always offered, so that the limit can be raised after the handshake. */
#define TW_TCP_WINDOW_SCALE 6

/*
 * Chooses window_field and prediction, and asks for an ACK if the window has opened far enough.
 * Follows any change to RCV.NXT, the receive stream or the state. Whatever leaves ESTABLISHED must
 * clear the prediction itself.
 */
void tw_tcp_refresh_receiving(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* The same, when nothing has come since but predicted segments. */
void tw_tcp_refresh_window(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* The window of a SYN, which is never scaled (RFC 7323 2.2). */
static inline uint16_t tw_tcp_syn_window(const struct tw_tcp *tcp)
{
	return tw_min32(tcp->receive_limit, TW_TCP_MAX_FIELD);
}

/* The peer may see window_field, so we are bound by it. Returns its right edge. */
static inline uint32_t tw_tcp_promise(struct tw_tcp *tcp)
{
	uint32_t edge = tcp->rcv_nxt + ((uint32_t)tw_be16(tcp->window_field) << tcp->rcv_scale);

	tcp->rcv_edge = tw_seq_later(tcp->rcv_edge, edge);
	return edge;
}

/* A segment has left with RCV.NXT and window_field. */
static inline void tw_tcp_told(struct tw_tcp *tcp)
{
	tcp->rcv_told = tw_tcp_promise(tcp);
	tcp->rcv_acked = tcp->rcv_nxt;
	tcp->due &= ~TW_TCP_DUE_ACK;
	tw_tcp_stop(tcp, TW_TCP_TIMER_ACK);
}

/* The peer's congestion window is likely to be small, and every ACK helps it to grow. */
static inline void tw_tcp_hasten_acks(struct tw_tcp *tcp)
{
	tcp->quick_acks = TW_TCP_QUICK_ACKS;
	tcp->interactive = false;
}

/* A lap is a whole receive buffer's worth of data. The buffer grows if one goes by quickly. */
static inline void tw_tcp_begin_lap(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->lap_end = tcp->rcv_nxt + tcp->receive_limit;
	tcp->lap_at = tw_tcp_ticks(io->now);
}

void tw_tcp_end_lap(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/*
 * RCV.NXT has moved over new data; `segment_length` is that of one of its segments, or 0. An ACK
 * is due for every second full segment, and otherwise after a delay (RFC 9293 3.8.6.3). As in
 * Linux, the first few after a start, a pause or a loss are not delayed.
 */
static inline void tw_tcp_received(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				   uint32_t segment_length)
{
	uint32_t unacked = tcp->rcv_nxt - tcp->rcv_acked;

	tcp->bytes_received += tcp->rcv_nxt - tcp->rcv_counted;
	tcp->rcv_counted = tcp->rcv_nxt;
	if (segment_length > tcp->rcv_mss)
		tcp->rcv_mss = tw_min32(segment_length, tcp->own_mss);
	if (!tw_seq_before(tcp->rcv_nxt, tcp->lap_end))
		tw_tcp_end_lap(tcp, io);
	if (tw_tcp_since(io, tcp->data_at) > tcp->rtt.timeout)
		tcp->quick_acks = TW_TCP_QUICK_ACKS;
	tcp->data_at = tw_tcp_ticks(io->now);
	if (!unacked)
		return;
	if (tcp->quick_acks && !tcp->interactive) {
		tcp->quick_acks--;
		tcp->due |= TW_TCP_DUE_ACK;
	} else if (unacked > tcp->rcv_mss) {
		tcp->due |= TW_TCP_DUE_ACK;
	}
	tw_tcp_ensure(tcp, io, TW_TCP_TIMER_ACK, TW_TCP_ACK_DELAY);
}

#endif
