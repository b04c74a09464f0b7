/* SPDX-License-Identifier: MIT */
/* A port of the card as a device. card_receive.h and card_send.h have its shortcuts. */
#ifndef TW_NATIVE_CARD_H
#define TW_NATIVE_CARD_H

#include "native/lease.h"
#include "native/state.h"

struct tw_card {
	struct tw_lease lease;
	uint64_t frames_from_main_ring;
	uint64_t frames_foreign;
	uint64_t ring_laps;
	bool lost; /* its port has left, and its streams have been told */
	uint32_t buffer_bytes;
	uint32_t buffers_used; /* by this poll */
	/* Frames are copied out of the ring, which never waits: a burst from each of two rings. */
	uint8_t buffers[] __attribute__((aligned(64)));
};

/* Brings the context's `rings` up to date, after a change of claims. */
void tw_cards_follow(struct tickwire_context *context);
/* Points their lookouts at the next slots. */
void tw_cards_watch(struct tickwire_context *context);
/* Adds what those have counted to their devices' figures. */
void tw_cards_count(struct tickwire_context *context);
/* Takes a burst from each of a card's rings. */
void tw_card_poll(struct tickwire_context *context, struct tw_device *device);
/* Reads the driver's mail, and writes the figures that `tickwire stat` shows. */
void tw_cards_tend(struct tickwire_context *context);

/* card_loss.c: fails the streams of a card whose port has left its namespace or the machine. */
void tw_card_lose(struct tickwire_context *context, struct tw_device *device);

static inline bool tw_device_is_lost(const struct tw_device *device)
{
	return device->card && device->card->lost;
}

void tw_card_describe(const struct tw_card *card, struct tickwire_device_info *info);

/* Whether a call can take the card's shortcuts, with no lock to take and no other device. */
TW_INLINE bool tw_is_direct(const struct tickwire_context *context)
{
	return tw_load(context->only_cards);
}

#endif
