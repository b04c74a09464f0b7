/* SPDX-License-Identifier: MIT */
/* The market-data engine: libtickwire-feed in the card, as docs/feed.md describes it. */
#ifndef EMU_CARD_MARKET_ENGINE_H
#define EMU_CARD_MARKET_ENGINE_H

#include <card/market_formats.h>

#include "card/queue.h"

#define MARKET_CHANNELS 8

struct card;

/* Records that wait for the host or the logic, each in a struct card_arrival. */
struct market_queue {
	struct card_queue records;
	size_t bytes;
	bool losing; /* the last event found no room */
};

struct market_channel {
	struct card *card;
	uint32_t port, ring, status, taken; /* registers */
	uint8_t *setup;			    /* TW_MARKET_SETUP_BYTES, until the start */
	size_t setup_bytes;
	struct tw_feed_subscription subscription;
	struct tw_fast_templates *templates;
	struct tw_feed *feed; /* NULL unless it runs */
	bool finished;
	int64_t due; /* of its mirror's timers */
	struct market_queue for_host;
	struct tw_feed_counters counters, latched;
};

struct market_engine {
	struct market_channel channels[MARKET_CHANNELS];
	struct market_queue for_logic;
};

/* events.c */
void market_on_event(void *channel, const struct tw_feed_event *event);
void market_write_ring(struct market_channel *channel);
void market_discard_events(struct market_channel *channel);

/* channel.c */
void market_start(struct market_channel *channel, size_t setup_bytes);
void market_stop(struct market_channel *channel);
void market_run_timers(struct market_channel *channel);

#endif
