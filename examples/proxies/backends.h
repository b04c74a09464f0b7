/* SPDX-License-Identifier: MIT */
/* The balancer's backends, and the choice among them. All its threads share these, with no lock. */
#ifndef BACKENDS_H
#define BACKENDS_H

#include <stdatomic.h>

#include "program.h"

#define MAX_BACKENDS 64 /* a set of them is one word */
#define ALGORITHMS   "round-robin|ip-hash|least-connected"

enum algorithm {
	ROUND_ROBIN,
	IP_HASH,
	LEAST_CONNECTED,
};

/* A cache line each, since every thread writes to them. */
struct backend {
	_Alignas(64) struct tickwire_address address;
	atomic_uint open;    /* connections, and attempts at one */
	atomic_ulong served; /* connections that it has accepted */
	atomic_bool dead;
	bool probed; /* the first thread has a probe on its way */
};

extern struct backend backends[MAX_BACKENDS];
extern unsigned int backend_count;

void backend_add(struct tickwire_address address);
/*
 * Chooses one that is not in the set `tried`, adds it to that, and counts a connection as open. The
 * dead are chosen only when no other is left. Returns NULL when all have been tried.
 */
struct backend *backend_choose(enum algorithm algorithm, uint32_t client_ip, uint64_t *tried);
/* Takes the outcome of a dial: 0, or a negative errno value. */
void backend_report(struct backend *backend, int error);

#endif
