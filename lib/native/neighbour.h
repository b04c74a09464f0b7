/* SPDX-License-Identifier: MIT */
/* ARP (RFC 826, RFC 1122 2.3.2): the MAC addresses of next hops, and frames that wait for one. */
#ifndef TW_NATIVE_NEIGHBOUR_H
#define TW_NATIVE_NEIGHBOUR_H

#include "native/state.h"

#define TW_ETH_ARP 0x0806

bool tw_neighbours_create(struct tickwire_context *context);
void tw_neighbours_free(struct tickwire_context *context);

/*
 * Returns 0 with the address; or -EINPROGRESS while it is being asked for, and -EHOSTUNREACH for a
 * second after that has failed.
 */
int tw_neighbour_find(struct tickwire_context *context, struct tw_device *device,
		      struct tw_addr addr, uint8_t mac[6]);
/* Asks again, and meanwhile goes on believing what is known. */
void tw_neighbour_doubt(struct tickwire_context *context, struct tw_device *device,
			struct tw_addr addr);
/* After -EINPROGRESS: keeps a copy of an IP frame until the answer. False if too many wait. */
bool tw_neighbour_hold(struct tickwire_context *context, struct tw_device *device,
		       struct tw_addr addr, const struct tickwire_outgoing *frame);

void tw_neighbour_input(struct tickwire_context *context, struct tw_device *device,
			const uint8_t *frame, uint32_t length);

/* When tw_neighbours_run() is next needed. Early calls do no harm. */
uint64_t tw_neighbours_deadline(const struct tickwire_context *context);
void tw_neighbours_run(struct tickwire_context *context);

#endif
