// SPDX-License-Identifier: MIT
/* A segment more each round trip, and half as much after a loss (RFC 5681 3.1). */
#include "tcp/congestion.h"

static void avoid(struct tw_tcp *tcp, uint32_t acked, uint64_t now __attribute__((unused)))
{
	struct tw_tcp_congestion *congestion = &tcp->congestion;

	congestion->credit += tw_min32(acked, congestion->window);
	if (congestion->credit >= congestion->window) {
		congestion->credit -= congestion->window;
		congestion->window += tcp->mss;
	}
}

static uint32_t reduce(struct tw_tcp *tcp __attribute__((unused)), uint32_t flight)
{
	return flight / 2;
}

const struct tw_congestion_ops tw_newreno = { .avoid = avoid, .reduce = reduce };
