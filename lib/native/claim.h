/* SPDX-License-Identifier: MIT */
/*
 * The ports that a context keeps on its cards. One is kept until the last stream that uses it has
 * gone, so a listener's connections outlive it. Other devices need none.
 */
#ifndef TW_NATIVE_CLAIM_H
#define TW_NATIVE_CLAIM_H

#include "native/lease.h"
#include "native/state.h"

struct tw_claim {
	struct tw_claim *next;
	uint64_t users;
	struct tw_lease_claim what; /* for TW_CLAIM_PORT, the address may be "any" */
	/* The leases' numbers, or -1. The second is for the way back, of traffic that passes
	 * through. */
	int numbers[TICKWIRE_MAX_DEVICES][2];
};

/* `*claim` is NULL if no card is concerned. Otherwise a port of 0 is filled in. Explains. */
int tw_claim_get(struct tickwire_context *context, struct tw_lease_claim *what,
		 struct tw_claim **claim);
void tw_claim_put(struct tickwire_context *context, struct tw_claim *claim);
void tw_claims_free(struct tickwire_context *context);

static inline struct tw_claim *tw_claim_share(struct tw_claim *claim)
{
	if (claim)
		claim->users++;
	return claim;
}

/* Whether all that comes to its port on that card is the context's. */
static inline bool tw_claim_is_whole(const struct tw_claim *claim, const struct tw_device *device)
{
	return claim && claim->numbers[device->number][0] >= 0 && !claim->what.share;
}

/* Adds a block of local ports to a card's, for good. Explains. */
int tw_claim_block(struct tickwire_context *context, struct tw_device *device);

/* Whether a packet that a card has received is the context's to answer. */
bool tw_claims_cover(const struct tickwire_context *context, const struct tw_device *device,
		     const struct tw_packet *packet);

#endif
