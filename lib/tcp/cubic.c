// SPDX-License-Identifier: MIT
/* CUBIC (RFC 9438, whose sections these are), in bytes and integers. C is 0.4 and beta 0.7. */
#include "tcp/congestion.h"

/* The cube of a time in ticks, over this, is C t^3 in segments: (10^6 / 1024)^3 / C. */
#define CUBED_TICKS_A_SEGMENT 2328306437LL
/* Keeps the arithmetic in 64 bits. The curve is 240,000 segments from its plateau by then. */
#define MAX_TICKS 82000

static uint32_t cube_root(uint64_t value)
{
	uint64_t root = 0;

	for (uint64_t bit = 1 << 20; bit; bit >>= 1)
		if ((root | bit) * (root | bit) * (root | bit) <= value)
			root |= bit;
	return root;
}

/* 4.2. With no plateau above the window, as after a time-out, K is 0 (4.8, 4.10). */
static void begin_epoch(struct tw_tcp *tcp, uint32_t ticks)
{
	struct tw_tcp_cubic *cubic = &tcp->cubic;
	uint32_t window = tcp->congestion.window;

	cubic->plateau = tw_max32(cubic->plateau, window);
	cubic->plateau_at = ticks + cube_root((uint64_t)(cubic->plateau - window) *
					      CUBED_TICKS_A_SEGMENT / tcp->mss);
	cubic->estimate = window;
	tcp->congestion.credit = 0;
}

/* W_cubic(t), which may be negative. */
static int64_t curve(const struct tw_tcp *tcp, uint32_t ticks)
{
	int64_t t = (int32_t)(ticks - tcp->cubic.plateau_at);

	if (t > MAX_TICKS || t < -MAX_TICKS)
		t = t < 0 ? -MAX_TICKS : MAX_TICKS;
	return tcp->cubic.plateau + t * t * t * tcp->mss / CUBED_TICKS_A_SEGMENT;
}

/* 4.3: alpha is 3 (1 - beta) / (1 + beta), and 1 once the old window has been regained. */
static void follow_reno(struct tw_tcp *tcp, uint32_t acked)
{
	struct tw_tcp_congestion *congestion = &tcp->congestion;
	struct tw_tcp_cubic *cubic = &tcp->cubic;

	congestion->credit += cubic->estimate < cubic->prior ? (uint64_t)acked * 9 / 17 : acked;
	if (congestion->credit >= congestion->window) {
		congestion->credit -= congestion->window;
		cubic->estimate += tcp->mss;
	}
}

static void avoid(struct tw_tcp *tcp, uint32_t acked, uint64_t now)
{
	uint32_t window = tcp->congestion.window;
	int64_t gap;

	if (!tcp->cubic.estimate)
		begin_epoch(tcp, tw_tcp_ticks(now));
	acked = tw_min32(acked, window);
	follow_reno(tcp, acked);

	/* 4.4, 4.5: towards where the curve will be in a round trip, but by half at most. */
	gap = curve(tcp, tw_tcp_ticks(now + tcp->rtt.smoothed / 8)) - window;
	if (gap > 0)
		window += (gap < window / 2 ? gap : window / 2) * acked / window;
	tcp->congestion.window = tw_max32(window, tcp->cubic.estimate);
}

/* 4.6 and 4.7. The window stands in for the flight, since it grows only while it is in use. */
static uint32_t reduce(struct tw_tcp *tcp, uint32_t flight __attribute__((unused)))
{
	struct tw_tcp_cubic *cubic = &tcp->cubic;
	uint64_t window = tcp->congestion.window;

	cubic->plateau = window < cubic->plateau ? window * 17 / 20 : window;
	cubic->prior = window;
	cubic->estimate = 0;
	return window * 7 / 10;
}

const struct tw_congestion_ops tw_cubic = { .avoid = avoid, .reduce = reduce };
