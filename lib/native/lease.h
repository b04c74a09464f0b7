/* SPDX-License-Identifier: MIT */
/*
 * A context's hold on one port of the card: rings, transmit memory and claimed ports. All of it
 * ends with the process. Failures are negative errno values, explained through tw_raw_fail().
 */
#ifndef TW_NATIVE_LEASE_H
#define TW_NATIVE_LEASE_H

#include "raw/internal.h"
#include "uapi/flow.h"

#define TW_LEASE_ROUTES 64
/* Local ports for connections are claimed so many at a time, from a multiple of it. */
#define TW_LEASE_BLOCK 1024

struct tw_lease_route {
	struct tw_addr network;
	struct tw_addr gateway; /* "any" on the port's own cable */
	uint8_t prefix;
};

struct tw_lease {
	struct tw_raw_tx *tx;
	struct tw_raw_rx *own;	/* NULL if it has no ring of its own */
	struct tw_raw_rx *main; /* always open */
	bool on_main;		/* some claim's frames come on the main ring, or would */

	/* As Linux had them at the opening. */
	uint8_t mac[6];
	uint8_t prefix;
	uint32_t mtu;
	struct tw_addr address;
	uint64_t clock_scale; /* microseconds for each TSC tick, times 2^64 */
	uint32_t route_count;
	struct tw_lease_route routes[TW_LEASE_ROUTES];

	struct tw_lease_private *private;
};

enum tw_claim_kind {
	TW_CLAIM_PORT,	    /* to `addr` and `port`, which Linux must not be using */
	TW_CLAIM_BLOCK,	    /* to TW_LEASE_BLOCK free ports of `addr`; `port` is set to the first */
	TW_CLAIM_TO_HOST,   /* passing through, to another host's `addr` and `port` */
	TW_CLAIM_FROM_HOST, /* passing through, from them */
};

/* The frames that are to come to the context, and never to Linux. */
struct tw_lease_claim {
	enum tw_claim_kind kind;
	uint8_t protocol;
	struct tw_addr addr;
	__be16 port; /* for TW_CLAIM_PORT, 0 is set to a free one */
	/* TW_SHARE(). Only flows that tw_share_takes(): by the port that is not `port`. */
	uint32_t share;
};

/* `main_only` takes no ring of its own. Having none to take is no failure. */
int tw_lease_open(const char *interface, bool main_only, struct tw_lease *lease);
void tw_lease_close(struct tw_lease *lease);

/*
 * Returns the claim's number, from 0. With no ring or no rule it falls back on the main ring: it
 * sets `on_main`, and if that was clear, first moves `main` to the present. -EADDRINUSE.
 */
int tw_lease_claim(struct tw_lease *lease, struct tw_lease_claim *claim);
void tw_lease_unclaim(struct tw_lease *lease, int number);

/* The next two make no system call. */

/*
 * The port's ARP frames, and ICMP errors about claimed TCP ports, come by the driver whichever ring
 * is followed. Copies the next, perhaps cut short after TW_LEASE_MAIL_BYTES, and returns its length
 * without the FCS, or 0.
 */
#define TW_LEASE_MAIL_BYTES 1536
uint32_t tw_lease_mail(struct tw_lease *lease, uint8_t frame[TW_LEASE_MAIL_BYTES]);

/* What `tickwire stat` shows. */
struct tw_lease_figures {
	uint64_t streams;
	uint64_t connections_opened;
	uint64_t frames_own_ring;
	uint64_t frames_main_ring; /* other people's too */
	uint64_t frames_foreign;   /* from either ring, and for none of its claims */
	uint64_t frames_out;
	uint64_t ring_laps;
};

void tw_lease_publish(struct tw_lease *lease, const struct tw_lease_figures *figures);

#endif
