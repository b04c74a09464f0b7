/* SPDX-License-Identifier: MIT */
/*
 * Congestion control (RFC 5681). Slow start and the rules for an idle sender are common; an
 * algorithm decides how the window grows after that, and how far it falls.
 */
#ifndef TW_TCP_CONGESTION_H
#define TW_TCP_CONGESTION_H

#include "tcp/internal.h"

#define TW_TCP_INITIAL_SEGMENTS 10 /* RFC 6928 2 */

/* A connection holds the number, since it cannot hold a pointer. */
enum tw_congestion_algorithm {
	TW_CONGESTION_NEWRENO,
	TW_CONGESTION_CUBIC,
};

struct tw_congestion_ops {
	/* `acked` bytes were acknowledged with the window in full use and above the threshold. */
	void (*avoid)(struct tw_tcp *tcp, uint32_t acked, uint64_t now);
	/* A loss was seen with `flight` bytes out. Returns the new threshold. */
	uint32_t (*reduce)(struct tw_tcp *tcp, uint32_t flight);
};

extern const struct tw_congestion_ops tw_newreno, tw_cubic;

void tw_congestion_choose(struct tw_tcp *tcp, enum tw_congestion_algorithm algorithm);
void tw_congestion_start(struct tw_tcp *tcp, uint32_t segments);
void tw_congestion_grow(struct tw_tcp *tcp, uint32_t acked, uint64_t now);
/* Sets the threshold. What becomes of the window is up to loss recovery. */
void tw_congestion_lost(struct tw_tcp *tcp);
/* Sets both, for a sign of congestion that leaves nothing to resend. */
void tw_congestion_back_off(struct tw_tcp *tcp);
/* An ACK bore ECE. */
void tw_congestion_echoed(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* A window that the sender does not fill has proved nothing, and must not grow (RFC 7661 1). */
static inline bool tw_congestion_in_use(const struct tw_tcp *tcp)
{
	const struct tw_tcp_congestion *congestion = &tcp->congestion;

	if (congestion->holding) /* RFC 3168 6.1.2 */
		return false;
	if (congestion->window < congestion->threshold)
		return congestion->window < 2 * congestion->peak;
	return congestion->window <= congestion->peak + tcp->mss;
}

/* SND.NXT has moved on. */
static inline void tw_congestion_sent(struct tw_tcp *tcp)
{
	struct tw_tcp_congestion *congestion = &tcp->congestion;

	if (!tw_seq_before(tcp->snd_una, congestion->peak_end) ||
	    tw_tcp_flight(tcp) > congestion->peak) {
		congestion->peak = tw_tcp_flight(tcp);
		congestion->peak_end = tcp->snd_nxt;
	}
}

/* Sending resumes with nothing in flight. */
static inline void tw_congestion_resume(struct tw_tcp *tcp, uint64_t now)
{
	/* CUBIC's clock stands still meanwhile (RFC 9438 5.8). */
	if (tcp->cubic.estimate)
		tcp->cubic.plateau_at += tw_tcp_ticks(now) - tw_tcp_ticks(tcp->last_sent);
	if (now - tcp->last_sent > tcp->rtt.timeout) { /* RFC 5681 4.1 */
		tcp->congestion.window =
			tw_min32(tcp->congestion.window, TW_TCP_INITIAL_SEGMENTS * tcp->mss);
		tcp->cubic.estimate = 0;
		tw_tcp_refresh_sending(tcp);
	}
}

#endif
