// SPDX-License-Identifier: MIT
/* The engine's block of BAR 1. */
#include "card/parts.h"

static struct market_channel *channel_at(struct card *card, uint32_t offset)
{
	uint32_t number = (offset - TW_MARKET_CHANNEL(0)) / TW_MARKET_CHANNEL_STRIDE;

	return number < MARKET_CHANNELS ? &card->market.channels[number] : NULL;
}

/* A word that finds no room is missed at the start, which then fails. */
static void add_word(struct market_channel *channel, uint32_t word)
{
	if (!channel->setup)
		channel->setup = malloc(TW_MARKET_SETUP_BYTES);
	if (!channel->setup || channel->setup_bytes == TW_MARKET_SETUP_BYTES)
		return;
	memcpy(channel->setup + channel->setup_bytes, &word, sizeof(word));
	channel->setup_bytes += sizeof(word);
}

static void write_idle(struct market_channel *channel, uint32_t name, uint32_t value)
{
	if (name == TW_MARKET_PORT)
		channel->port = value;
	else if (name == TW_MARKET_RING)
		channel->ring = value;
	else if (name == TW_MARKET_DATA)
		add_word(channel, value);
	else if (name == TW_MARKET_START)
		market_start(channel, value);
}

static void write_running(struct market_channel *channel, uint32_t name, uint32_t value)
{
	struct tw_mirror *mirror = tw_feed_mirror(channel->feed);

	if (name == TW_MARKET_FLUSH) {
		channel->finished |= value & TW_MARKET_FLUSH_LAST;
		tw_mirror_flush(mirror);
	} else if (name == TW_MARKET_TAKEN) {
		channel->taken = value;
		market_write_ring(channel);
	} else if (name == TW_MARKET_LATCH) {
		channel->latched = channel->counters;
		channel->latched.mirror = *tw_mirror_counters(mirror);
		channel->latched.passed = tw_feed_passed(channel->feed);
	}
}

void card_market_write(struct card *card, uint32_t offset, uint32_t value)
{
	struct market_channel *channel = channel_at(card, offset);
	uint32_t name = offset % TW_MARKET_CHANNEL_STRIDE;

	if (offset == TW_MARKET_RESET && (value & 1))
		card_market_reset(card);
	if (!channel)
		return;
	if (name == TW_MARKET_STOP)
		market_stop(channel);
	else if (channel->status == TW_MARKET_IDLE)
		write_idle(channel, name, value);
	else if (channel->status == TW_MARKET_RUNNING)
		write_running(channel, name, value);
}

static uint32_t read_channel(const struct market_channel *channel, uint32_t name)
{
	uint32_t value = name == TW_MARKET_STATUS ? channel->status : 0;

	if (name - TW_MARKET_COUNTERS < TW_MARKET_COUNTER_BYTES)
		memcpy(&value, (const uint8_t *)&channel->latched + (name - TW_MARKET_COUNTERS),
		       sizeof(value));
	return value;
}

uint32_t card_market_read(struct card *card, uint32_t offset)
{
	const struct market_channel *channel = channel_at(card, offset);

	switch (offset) {
	case TW_ENGINE_ID:
		return TW_ENGINE_ID_MARKET;
	case TW_ENGINE_REVISION:
		return TW_MARKET_ABI_REV;
	case TW_MARKET_CHANNELS:
		return MARKET_CHANNELS;
	default:
		return channel ? read_channel(channel, offset % TW_MARKET_CHANNEL_STRIDE) : 0;
	}
}
