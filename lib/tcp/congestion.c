// SPDX-License-Identifier: MIT
#include "tcp/congestion.h"

static const struct tw_congestion_ops *const algorithms[] = {
	[TW_CONGESTION_NEWRENO] = &tw_newreno,
};

void tw_congestion_start(struct tw_tcp *tcp, uint32_t segments)
{
	tcp->congestion.window = segments * tcp->mss;
	tcp->congestion.threshold = TW_TCP_MAX_FLIGHT;
	tcp->congestion.peak_end = tcp->snd_nxt;
}

/* By bytes: splitting ACKs gains a peer nothing, and joining them costs us nothing (RFC 3465). */
void tw_congestion_grow(struct tw_tcp *tcp, uint32_t acked, uint64_t now)
{
	struct tw_tcp_congestion *congestion = &tcp->congestion;

	if (congestion->window < congestion->threshold) {
		uint32_t step = tw_min32(acked, congestion->threshold - congestion->window);

		congestion->window += step;
		acked -= step;
	}
	if (acked && congestion->window < TW_TCP_MAX_FLIGHT)
		algorithms[congestion->algorithm]->avoid(tcp, acked, now);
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
}
