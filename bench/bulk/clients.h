/* SPDX-License-Identifier: MIT */
/*
 * Any number of TCP clients of an echo server, behind the gateway. They offer the options that
 * Linux does, and never lose or resend anything.
 */
#ifndef BENCH_BULK_CLIENTS_H
#define BENCH_BULK_CLIENTS_H

#include "gateway.h"

#define CLIENTS_PORT	      7
#define CLIENTS_REQUEST_BYTES 64

struct client {
	uint32_t seq, ack;
	uint32_t stamp; /* the server's latest */
	bool waiting;	/* for a SYN-ACK or an echo */
};

struct clients {
	struct gateway gateway;
	struct client *all;
	uint32_t count;
	uint32_t waiting;
};

/* Takes all the memory that it will need, before it is joined to a gateway. */
void clients_start(struct clients *clients, uint32_t count);
void clients_connect(struct clients *clients, uint32_t number);
void clients_ask(struct clients *clients, uint32_t number);
/* Checks all that the server has sent, and acknowledges it. */
void clients_hear(struct clients *clients);

#endif
