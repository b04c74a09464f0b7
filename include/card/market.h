/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The market-data engine's registers, from the start of its block. docs/feed.md describes them. */
#ifndef TW_CARD_MARKET_H
#define TW_CARD_MARKET_H

#include "card/engines.h"

#define TW_ENGINE_ID_MARKET 0x444d5754 /* "TWMD" */
#define TW_MARKET_ABI_REV   1

#define TW_MARKET_CHANNELS 0x08
#define TW_MARKET_RESET	   0x0c /* 1 stops every channel */

/* A channel's registers are at TW_MARKET_CHANNEL(number) + TW_MARKET_name. */
#define TW_MARKET_MAX_CHANNELS	  15
#define TW_MARKET_CHANNEL_STRIDE  0x1000
#define TW_MARKET_CHANNEL(number) (TW_MARKET_CHANNEL_STRIDE * (1 + (number)))
#define TW_MARKET_PORT		  0x00
#define TW_MARKET_RING		  0x04 /* one more than the port's extra ring, or 0 for none */
#define TW_MARKET_DATA		  0x08 /* adds four bytes to the set-up */
#define TW_MARKET_START		  0x0c /* applies the first so many of them */
#define TW_MARKET_STATUS	  0x10
#define TW_MARKET_STOP		  0x14
#define TW_MARKET_FLUSH		  0x18
#define TW_MARKET_TAKEN		  0x1c /* the lap and slot, as in WAKE, that the host reads next */
#define TW_MARKET_LATCH		  0x20 /* copies the counters to where they can be read */
#define TW_MARKET_COUNTERS	  0x100

#define TW_MARKET_FLUSH_LAST	2 /* and take no more frames */
#define TW_MARKET_COUNTER_BYTES 256
#define TW_MARKET_SETUP_BYTES	0x100000

enum tw_market_status {
	TW_MARKET_IDLE,
	TW_MARKET_RUNNING,
	TW_MARKET_BAD_SETUP,
	TW_MARKET_NO_LOGIC, /* the user's logic takes no events */
	TW_MARKET_NO_MEMORY,
};

#endif
