// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lending the market-data engine's channels. The engine writes only to an extra ring, which the
 * channel's file holds, so a process's set-up can be passed on unread.
 */
#include <linux/slab.h>

#include "card/market.h"
#include "market.h"
#include "uapi/raw.h"

#define TW_MARKET_BURST_WORDS 256

static_assert(TW_RAW_FEED_COUNTER_BYTES == TW_MARKET_COUNTER_BYTES);

void tw_market_add(struct tw_card *card)
{
	struct tw_market *market = &card->market;

	market->registers = tw_card_engine(card, TW_ENGINE_ID_MARKET, TW_MARKET_ABI_REV);
	if (!market->registers)
		return;
	market->channels =
		min_t(u32, readl(market->registers + TW_MARKET_CHANNELS), TW_MARKET_MAX_CHANNELS);
}

void tw_market_silence(struct tw_card *card)
{
	if (card->market.registers)
		writel(1, card->market.registers + TW_MARKET_RESET);
}

static int tw_market_put(struct tw_card *card, unsigned int channel, u32 name, const u32 *words,
			 size_t count)
{
	int err = -ENODEV;

	spin_lock_bh(&card->lock);
	if (!card->gone) {
		for (size_t i = 0; i < count; i++)
			writel(words[i],
			       card->market.registers + TW_MARKET_CHANNEL(channel) + name);
		err = 0;
	}
	spin_unlock_bh(&card->lock);
	return err;
}

static int tw_market_set(struct tw_card *card, unsigned int channel, u32 name, u32 value)
{
	return tw_market_put(card, channel, name, &value, 1);
}

/* Writes a command, and reads what it brought about. */
static int tw_market_ask(struct tw_card *card, unsigned int channel, u32 name, u32 value,
			 u32 answer, u32 *words, size_t count)
{
	u8 __iomem *registers = card->market.registers + TW_MARKET_CHANNEL(channel);
	int err = -ENODEV;

	spin_lock_bh(&card->lock);
	if (!card->gone) {
		writel(value, registers + name);
		for (size_t i = 0; i < count; i++)
			words[i] = readl(registers + answer + i * sizeof(u32));
		err = 0;
	}
	spin_unlock_bh(&card->lock);
	return err;
}

static int tw_market_upload(struct tw_card *card, unsigned int channel, const u8 __user *setup,
			    u32 bytes)
{
	u32 *words = kzalloc(TW_MARKET_BURST_WORDS * sizeof(u32), GFP_KERNEL);
	int err = words ? 0 : -ENOMEM;

	for (u32 at = 0, part; at < bytes && !err; at += part) {
		part = min_t(u32, bytes - at, TW_MARKET_BURST_WORDS * sizeof(u32));
		err = copy_from_user(words, setup + at, part)
			      ? -EFAULT
			      : tw_market_put(card, channel, TW_MARKET_DATA, words,
					      DIV_ROUND_UP(part, sizeof(u32)));
		cond_resched();
	}
	kfree(words);
	return err;
}

static int tw_market_start(struct tw_card *card, unsigned int channel,
			   const struct tw_raw_feed_request *request)
{
	int err = tw_market_set(card, channel, TW_MARKET_PORT, request->port);
	u32 status;

	err = err ?: tw_market_set(card, channel, TW_MARKET_RING, request->ring);
	err = err
		      ?: tw_market_upload(card, channel, u64_to_user_ptr(request->setup),
					  request->bytes);
	err = err
		      ?: tw_market_ask(card, channel, TW_MARKET_START, request->bytes,
				       TW_MARKET_STATUS, &status, 1);
	if (err || status == TW_MARKET_RUNNING)
		return err;
	return status == TW_MARKET_NO_LOGIC    ? -ENXIO
	       : status == TW_MARKET_NO_MEMORY ? -ENOMEM
					       : -EINVAL;
}

/* Returns the channel's number. */
int tw_market_open(struct tw_card *card, const struct tw_raw_feed_request *request)
{
	struct tw_market *market = &card->market;
	unsigned int channel = 0;
	int err;

	if (!market->registers)
		return -EOPNOTSUPP;
	if (request->bytes > TW_MARKET_SETUP_BYTES)
		return -E2BIG;
	while (channel < market->channels && test_and_set_bit(channel, &market->lent))
		channel++;
	if (channel == market->channels)
		return -EBUSY;
	err = tw_market_start(card, channel, request);
	if (err)
		tw_market_close(card, channel);
	return err ?: channel;
}

/* The read shows that the channel has finished with its ring. */
void tw_market_close(struct tw_card *card, unsigned int channel)
{
	u32 status;

	tw_market_ask(card, channel, TW_MARKET_STOP, 1, TW_MARKET_STATUS, &status, 1);
	clear_bit_unlock(channel, &card->market.lent);
}

long tw_market_ioctl(struct tw_card *card, unsigned int channel, unsigned int command,
		     unsigned long argument)
{
	u32 words[TW_MARKET_COUNTER_BYTES / sizeof(u32)];
	int err;

	switch (command) {
	case TW_RAW_IOC_FEED_TAKEN:
		return tw_market_ask(card, channel, TW_MARKET_TAKEN, argument, TW_MARKET_STATUS,
				     words, 1);
	case TW_RAW_IOC_FEED_FLUSH:
		return tw_market_ask(card, channel, TW_MARKET_FLUSH,
				     argument ? TW_MARKET_FLUSH_LAST : 1, TW_MARKET_STATUS, words,
				     1);
	case TW_RAW_IOC_FEED_COUNTERS:
		err = tw_market_ask(card, channel, TW_MARKET_LATCH, 1, TW_MARKET_COUNTERS, words,
				    ARRAY_SIZE(words));
		if (!err && copy_to_user((void __user *)argument, words, sizeof(words)))
			err = -EFAULT;
		return err;
	}
	return -ENOTTY;
}
