/* SPDX-License-Identifier: GPL-2.0-only */
/* The market-data engine. A module that is built without it treats every card as having none. */
#ifndef TW_MARKET_H
#define TW_MARKET_H

#include "card.h"

#ifdef CONFIG_TICKWIRE_MARKET

void tw_market_add(struct tw_card *card);
void tw_market_silence(struct tw_card *card);
int tw_market_open(struct tw_card *card, const struct tw_raw_feed_request *request);
void tw_market_close(struct tw_card *card, unsigned int channel);
long tw_market_ioctl(struct tw_card *card, unsigned int channel, unsigned int command,
		     unsigned long argument);

#else

static inline void tw_market_add(struct tw_card *card)
{
}

static inline void tw_market_silence(struct tw_card *card)
{
}

static inline int tw_market_open(struct tw_card *card, const struct tw_raw_feed_request *request)
{
	return -EOPNOTSUPP;
}

static inline void tw_market_close(struct tw_card *card, unsigned int channel)
{
}

static inline long tw_market_ioctl(struct tw_card *card, unsigned int channel, unsigned int command,
				   unsigned long argument)
{
	return -ENOTTY;
}

#endif

#endif
