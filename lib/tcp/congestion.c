// SPDX-License-Identifier: MIT
#include "tcp/congestion.h"

static const struct tw_congestion_ops *const algorithms[] = {
	[TW_CONGESTION_NEWRENO] = &tw_newreno,
	[TW_CONGESTION_CUBIC] = &tw_cubic,
};

/* A window in flight, another while a loss is repaired, and the third that POLLOUT waits for. */
#define WINDOWS_BUFFERED 3

static void grow_buffer(struct tw_tcp *tcp)
{
	uint32_t wanted = WINDOWS_BUFFERED * tw_min32(tcp->congestion.window, TW_TCP_MAX_LIMIT);

	if (tcp->send_grows)
		tcp->send_limit = tw_clamp32(wanted, tcp->send_limit, TW_TCP_MAX_LIMIT);
}

void tw_congestion_choose(struct tw_tcp *tcp, enum tw_congestion_algorithm algorithm)
{
	if (tcp->congestion.algorithm != algorithm)
		tcp->cubic = (struct tw_tcp_cubic){ 0 };
	tcp->congestion.algorithm = algorithm;
}

void tw_congestion_start(struct tw_tcp *tcp, uint32_t segments)
{
	tcp->congestion.window = segments * tcp->mss;
	tcp->congestion.threshold = TW_TCP_MAX_FLIGHT;
	tcp->congestion.peak_end = tcp->snd_nxt;
}

/* By bytes: splitting ACKs gains a peer nothing, and joining them costs us nothing (RFC 3465). */
TW_APART void tw_congestion_grow(struct tw_tcp *tcp, uint32_t acked, uint64_t now)
{
	struct tw_tcp_congestion *congestion = &tcp->congestion;

	if (congestion->window < congestion->threshold) {
		uint32_t step = tw_min32(acked, congestion->threshold - congestion->window);

		congestion->window += step;
		acked -= step;
	}
	if (acked && congestion->window < TW_TCP_MAX_FLIGHT)
		algorithms[congestion->algorithm]->avoid(tcp, acked, now);
	grow_buffer(tcp);
}

void tw_congestion_lost(struct tw_tcp *tcp)
{
	struct tw_tcp_congestion *congestion = &tcp->congestion;
	/* What limited transmit or the engine sent beyond the window does not count (RFC 5681 3.2).
	 */
	uint32_t flight = tw_min32(tw_tcp_flight(tcp), congestion->window);

	congestion->threshold =
		tw_max32(algorithms[congestion->algorithm]->reduce(tcp, flight), 2 * tcp->mss);
	congestion->credit = 0;
	congestion->hold_end = tcp->snd_nxt;
	congestion->holding = tcp->cwr_due = tcp->ecn; /* RFC 3168 6.1.2 */
}

void tw_congestion_back_off(struct tw_tcp *tcp)
{
	tw_congestion_lost(tcp);
	tcp->congestion.window = tw_min32(tcp->congestion.window, tcp->congestion.threshold);
	tcp->undo.window = 0;
}

/* Once for a window of data, and a loss in that window counts as the once (RFC 3168 6.1.2). */
TW_COLD void tw_congestion_echoed(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->undo.window = 0; /* the congestion is real, whatever became of the segments */
	if (tcp->congestion.holding || tcp->recovery.phase != TW_TCP_PHASE_OPEN)
		return;
	io->counters->ecn_reductions++;
	tw_congestion_back_off(tcp);
}
