/* SPDX-License-Identifier: MIT */
/*
 * The UDP traffic, a burst to a round. Datagrams are made beforehand and used in rotation, and each
 * has the next of `settings.peers` hosts as its peer. Only Linux's do not pass the gateway.
 */
#ifndef BENCH_BULK_DATAGRAMS_H
#define BENCH_BULK_DATAGRAMS_H

#include "gateway.h"
#include "harness.h"

#define DATAGRAM_BYTES 64
#define DATAGRAM_PORT  7
#define DATAGRAM_FRAME (GATEWAY_HEADERS + UDPH_BYTES + DATAGRAM_BYTES)
#define DATAGRAM_POOL  (4 * BURST)

struct datagram {
	uint8_t payload[DATAGRAM_BYTES];
	uint8_t frame[DATAGRAM_FRAME]; /* on its way to the subject */
	uint16_t port;
	uint32_t host;
};

struct datagrams {
	struct gateway gateway;
	struct datagram *burst; /* this round's */
	struct datagram pool[DATAGRAM_POOL];
};

void datagrams_start(struct datagrams *traffic, struct gateway gateway);
/* Each of these two begins a round. The second also puts the burst on the cable. */
void datagrams_next(struct datagrams *traffic);
void datagrams_offer(struct datagrams *traffic);

/* That this is the payload of the burst's datagram `number`. */
void datagrams_check_payload(const struct datagrams *traffic, size_t number, const void *data,
			     size_t bytes);
/* That the cable holds the burst on its way to the peers, and no more. */
void datagrams_check_sent(struct datagrams *traffic);

#endif
