/* SPDX-License-Identifier: MIT */
/* What the files of the TCP core share. Times are in microseconds. */
#ifndef TW_TCP_INTERNAL_H
#define TW_TCP_INTERNAL_H

#include <errno.h>

#include "tcp/tcp.h"

#define TW_TCP_MS(n)	  ((n)*1000U)
#define TW_TCP_SECONDS(n) ((n)*1000000U)

/* Where an RFC leaves the choice, these are Linux's. */
#define TW_TCP_ACK_DELAY	  TW_TCP_MS(40)
#define TW_TCP_CORK_DELAY	  TW_TCP_MS(200)
#define TW_TCP_CHALLENGE_INTERVAL TW_TCP_MS(500)
#define TW_TCP_LINGER		  TW_TCP_SECONDS(60) /* TIME-WAIT, and an orphan's FIN-WAIT-2 */

#define TW_TCP_QUICK_ACKS 16

#define TW_TCP_DEFAULT_MSS 536 /* RFC 9293 3.7.1 */
/* Leaves room for options, and bounds the segments that a write makes. */
#define TW_TCP_MIN_MSS	  88
#define TW_TCP_MAX_SCALE  14	     /* RFC 7323 2.3 */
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

static inline uint32_t tw_clamp32(uint32_t value, uint32_t low, uint32_t high)
{
	return tw_min32(tw_max32(value, low), high);
}

/* The microseconds since a time in ticks. */
static inline uint64_t tw_tcp_since(const struct tw_tcp_io *io, uint32_t ticks)
{
	return (uint64_t)(tw_tcp_ticks(io->now) - ticks) << TW_TCP_TICK_SHIFT;
}

/* TSecr, or 0 for none. */
static inline uint32_t tw_tcp_echo_of(const struct tw_tcp *tcp, const struct tw_segment *segment)
{
	bool present = segment->options.present & TW_TCP_HAS_TIMESTAMPS;

	return tcp->timestamps && present ? segment->options.ts_echo : 0;
}

static inline void tw_tcp_stamp(const struct tw_tcp *tcp, const struct tw_tcp_io *io,
				struct tw_tcp_options *options)
{
	if (tcp->timestamps) {
		options->present |= TW_TCP_HAS_TIMESTAMPS;
		options->ts_value = tw_tcp_timestamp(tcp, io->now);
		options->ts_echo = tcp->ts_recent;
	}
}

/* An acceptable segment has come. */
static inline void tw_tcp_heard(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->last_heard = io->now;
	tcp->keep_probes = 0;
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

/* For a change that mend.c takes as proof that all before it has been done, and none after. */
static inline void tw_tcp_become(struct tw_tcp *tcp, enum tw_tcp_state state)
{
	tw_in_order();
	tcp->state = state;
	tw_in_order();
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

/* config.c */
void tw_tcp_configure(struct tw_tcp *tcp, const struct tw_tcp_config *config);

/* path.c */
/* Follows any change to the three limits on the MSS, or to `timestamps`. */
void tw_tcp_choose_mss(struct tw_tcp *tcp);
/* The same on a live connection: resends what no longer fits. */
void tw_tcp_apply_mss(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_tcp_age_path(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* At a time-out, before the retransmission. */
void tw_tcp_suspect_black_hole(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* keepalive.c */
/* Starts, moves or stops the timer, as the settings and the state require. */
void tw_tcp_plan_keepalive(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_tcp_keepalive_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* open.c */
/* Enters SYN-RECEIVED, and emits nothing. */
void tw_tcp_begin_passive(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			  const struct tw_tcp_config *config, const struct tw_segment *syn);
/* Our SYN or SYN-ACK, whose window binds us from now on. */
struct tw_segment tw_tcp_make_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io);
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
/* A segment that was refused may repeat data: answers it. */
void tw_tcp_answer_refused(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			   const struct tw_segment *segment);

/* output.c */
void tw_tcp_emit(const struct tw_tcp_io *io, const struct tw_segment *segment);
void tw_tcp_send_ack(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* The same with a D-SACK block first, unless `duplicate` is empty. */
void tw_tcp_send_dsack(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		       struct tw_seq_range duplicate);
void tw_tcp_send_probe(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Answers a segment as if there were no connection. */
void tw_tcp_refuse(const struct tw_tcp_io *io, const struct tw_segment *segment);
/* The number for a segment that takes no sequence space. */
uint32_t tw_tcp_empty_seq(const struct tw_tcp *tcp);
/* Resends up to `most` bytes from `seq` in one segment. Returns its sequence space, or 0. */
uint32_t tw_tcp_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, uint32_t most);
/* Sends one new segment whatever the congestion window says, if the peer's window has room. */
bool tw_tcp_send_one(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* `overdue` sends a short segment that would otherwise be held back. */
void tw_tcp_output(struct tw_tcp *tcp, const struct tw_tcp_io *io, bool overdue);

/* send.c */
/* SND.NXT moves on by `space`, for a segment from here or from anywhere else. */
void tw_tcp_departed(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t space);
/* Takes the `length` positions from snd_end in the stream, and stores nothing in them. */
void tw_tcp_append_unknown(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t length);
/* How many of the `length` bytes from `seq` come before the first unknown one. */
uint32_t tw_tcp_known(const struct tw_tcp *tcp, uint32_t seq, uint32_t length);

/* close.c */
/* Enters the state that follows a shutdown, if the handshake is over. */
void tw_tcp_begin_closing(struct tw_tcp *tcp);
/* Starts the timer of TIME-WAIT or of an orphan's FIN-WAIT-2, if it is needed and not running. */
void tw_tcp_plan_linger(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_tcp_fin_acked(struct tw_tcp *tcp, const struct tw_tcp_io *io);
void tw_tcp_fin_arrived(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* Both enter CLOSED: the first without a word to the peer, the second with a RST at `seq`. */
void tw_tcp_finish(struct tw_tcp *tcp, const struct tw_tcp_io *io, int error);
void tw_tcp_reset(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, int error);

static inline int tw_tcp_timeout_error(const struct tw_tcp *tcp)
{
	return tcp->soft_error ? tcp->soft_error : ETIMEDOUT;
}

/* The user time-out runs from the first such `since` until there is progress. */
static inline void tw_tcp_note_waiting(struct tw_tcp *tcp, uint64_t since)
{
	if (!tcp->waiting_since)
		tcp->waiting_since = since;
}

/* The first step of every entry point. */
static inline void tw_tcp_enter(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->noted)
		tw_tcp_settle(tcp, io);
}

/* Keeps tw_tcp_may_send() right. Follows any change to the send queue or the congestion state. */
static inline void tw_tcp_refresh_sending(struct tw_tcp *tcp)
{
	if (tcp->cork || tcp->delegated || tcp->ece_due || tcp->cwr_due || !tw_tcp_can_send(tcp) ||
	    tcp->snd_nxt != tcp->snd_end || tcp->recovery.phase != TW_TCP_PHASE_OPEN)
		tcp->fast_flight = 0;
	else
		tcp->fast_flight = tw_min32(tcp->congestion.window, tcp->send_limit);
}

#endif
