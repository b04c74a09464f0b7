/* SPDX-License-Identifier: MIT */
/* What the files of the TCP core share. Times are in microseconds. */
#ifndef TW_TCP_INTERNAL_H
#define TW_TCP_INTERNAL_H

#include "tcp/tcp.h"

#define TW_TCP_MS(n)	  ((n)*1000U)
#define TW_TCP_SECONDS(n) ((n)*1000000U)

/* Where an RFC leaves the choice, these are Linux's. */
#define TW_TCP_ACK_DELAY	  TW_TCP_MS(40)
#define TW_TCP_CORK_DELAY	  TW_TCP_MS(200)
#define TW_TCP_CHALLENGE_INTERVAL TW_TCP_MS(500)
#define TW_TCP_LINGER		  TW_TCP_SECONDS(60) /* TIME-WAIT, and an orphan's FIN-WAIT-2 */

#define TW_TCP_MAX_FIELD  65535U     /* of the window */
#define TW_TCP_MAX_FLIGHT (1U << 30) /* RFC 7323 2.3 */

static inline uint32_t tw_min32(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static inline uint32_t tw_max32(uint32_t a, uint32_t b)
{
	return a > b ? a : b;
}

/* Sequence numbers sent and not acknowledged. */
static inline uint32_t tw_tcp_flight(const struct tw_tcp *tcp)
{
	return tcp->snd_nxt - tcp->snd_una;
}

static inline bool tw_tcp_fin_sent(const struct tw_tcp *tcp)
{
	return tcp->snd_nxt == tcp->snd_end + 1;
}

static inline uint32_t tw_tcp_unsent(const struct tw_tcp *tcp)
{
	return tw_tcp_fin_sent(tcp) ? 0 : tcp->snd_end - tcp->snd_nxt;
}

static inline bool tw_tcp_synchronized(const struct tw_tcp *tcp)
{
	return tcp->state >= TW_TCP_ESTABLISHED;
}

static inline void tw_tcp_start(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				enum tw_tcp_timer timer, uint32_t delay)
{
	tcp->timers[timer] = io->now + delay;
}

/* Leaves a running timer alone. */
static inline void tw_tcp_ensure(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				 enum tw_tcp_timer timer, uint32_t delay)
{
	if (!tcp->timers[timer])
		tw_tcp_start(tcp, io, timer, delay);
}

static inline void tw_tcp_stop(struct tw_tcp *tcp, enum tw_tcp_timer timer)
{
	tcp->timers[timer] = 0;
}

/* open.c */
void tw_tcp_send_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_tcp_input_syn_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			   const struct tw_segment *segment);
/* `segment` acknowledges our SYN. */
void tw_tcp_establish(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_segment *segment);

/* ack.c: the acknowledgement and window of a segment whose ack is from SND.UNA to SND.NXT. */
void tw_tcp_input_ack(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_segment *segment);

/* receive.c: the payload and FIN of a segment that touches the window. */
void tw_tcp_input_text(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		       const struct tw_segment *segment);

/* output.c */
void tw_tcp_emit(const struct tw_tcp_io *io, const struct tw_segment *segment);
void tw_tcp_send_ack(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_tcp_send_probe(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Answers a segment as if there were no connection. */
void tw_tcp_refuse(const struct tw_tcp_io *io, const struct tw_segment *segment);
/* The number for a segment that takes no sequence space. */
uint32_t tw_tcp_empty_seq(const struct tw_tcp *tcp);
/* Resends one segment from `seq`. Returns the sequence space it took: 0 if none could go. */
uint32_t tw_tcp_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq);
/* `overdue` sends a short segment that would otherwise be held back. */
void tw_tcp_output(struct tw_tcp *tcp, const struct tw_tcp_io *io, bool overdue);

/* send.c */
/* SND.NXT moves on by `space`, for a segment from here or from anywhere else. */
void tw_tcp_departed(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t space);
/* How many of the `length` bytes from `seq` come before the first unknown one. */
uint32_t tw_tcp_known(const struct tw_tcp *tcp, uint32_t seq, uint32_t length);

/* close.c */
/* Enters the state that follows a shutdown, if the handshake is over. */
void tw_tcp_begin_closing(struct tw_tcp *tcp);
void tw_tcp_fin_acked(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_tcp_fin_arrived(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Both enter CLOSED: the first without a word to the peer, the second with a RST at `seq`. */
void tw_tcp_finish(struct tw_tcp *tcp, const struct tw_tcp_io *io, int error);
void tw_tcp_reset(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, int error);

/* The first step of every entry point. */
static inline void tw_tcp_enter(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->noted)
		tw_tcp_settle(tcp, io);
}

/* Keeps tw_tcp_may_send() right. Follows any change to the send queue or the congestion state. */
static inline void tw_tcp_refresh_sending(struct tw_tcp *tcp)
{
	bool clear = tw_tcp_can_send(tcp) && tcp->snd_nxt == tcp->snd_end && !tcp->cork &&
		     !tcp->delegated && tcp->recovery.phase == TW_TCP_PHASE_OPEN;

	tcp->fast_flight = clear ? tw_min32(tcp->congestion.window, tcp->send_limit) : 0;
}

#endif
