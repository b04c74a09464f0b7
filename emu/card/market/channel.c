// SPDX-License-Identifier: MIT
/* A channel's life, and the frames and the time that its feed is given. */
#include <errno.h>

#include "card/parts.h"

/* The card's memory is finite, whatever the host asks for. */
#define MOST_CONNECTIONS   65536
#define MOST_WAITING_BYTES (UINT64_C(1) << 30)

static enum tw_market_status set_up(struct market_channel *channel, size_t bytes)
{
	const struct card *card = channel->card;
	struct tw_feed_settings settings = { 0 };
	struct tw_market_setup setup;
	struct tw_fast_error unused;
	int error = 0;

	if (bytes < sizeof(setup) || bytes > channel->setup_bytes ||
	    channel->port >= card->config.ports || channel->ring > CARD_EXTRA_RINGS)
		return TW_MARKET_BAD_SETUP;
	memcpy(&setup, channel->setup, sizeof(setup));
	if (setup.limits.connections > MOST_CONNECTIONS ||
	    setup.limits.total_bytes > MOST_WAITING_BYTES ||
	    (setup.subscription.to_host && !channel->ring))
		return TW_MARKET_BAD_SETUP;
	if (setup.subscription.to_logic && !card->config.logic.feed)
		return TW_MARKET_NO_LOGIC;
	if (bytes > sizeof(setup))
		error = tw_fast_templates_parse(channel->setup + sizeof(setup),
						bytes - sizeof(setup), &channel->templates,
						&unused);
	settings.templates = channel->templates;
	settings.framing = setup.framing;
	settings.limits = setup.limits;
	error = error ?: tw_feed_create(&settings, market_on_event, channel, &channel->feed);
	if (error)
		return error == -ENOMEM ? TW_MARKET_NO_MEMORY : TW_MARKET_BAD_SETUP;
	channel->subscription = setup.subscription;
	channel->due = CARD_NEVER;
	if (channel->ring)
		channel->taken =
			card->ports[channel->port].steering.rings[channel->ring - 1].position;
	return TW_MARKET_RUNNING;
}

void market_start(struct market_channel *channel, size_t setup_bytes)
{
	channel->status = set_up(channel, setup_bytes);
	free(channel->setup);
	channel->setup = NULL;
	channel->setup_bytes = 0;
}

void market_stop(struct market_channel *channel)
{
	/* Freeing flushes, and nobody is left to hear of that. */
	channel->subscription.to_host = channel->subscription.to_logic = 0;
	tw_feed_free(channel->feed);
	if (channel->templates)
		tw_fast_templates_free(channel->templates);
	market_discard_events(channel);
	free(channel->setup);
	*channel = (struct market_channel){ .card = channel->card };
}

void card_market_reset(struct card *card)
{
	for (unsigned int number = 0; number < MARKET_CHANNELS; number++) {
		card->market.channels[number].card = card;
		market_stop(&card->market.channels[number]);
	}
}

void market_run_timers(struct market_channel *channel)
{
	int64_t now = channel->card->now;
	uint64_t due = tw_mirror_advance(tw_feed_mirror(channel->feed), now);

	channel->due = due >= CARD_NEVER ? CARD_NEVER : (int64_t)later(due, now + 1);
}

int64_t card_market_deadline(const struct card *card)
{
	int64_t deadline = CARD_NEVER;

	for (unsigned int number = 0; number < MARKET_CHANNELS; number++)
		if (card->market.channels[number].feed)
			deadline = earlier(deadline, card->market.channels[number].due);
	return deadline;
}

void card_market_advance(struct card *card)
{
	for (unsigned int number = 0; number < MARKET_CHANNELS; number++) {
		struct market_channel *channel = &card->market.channels[number];

		if (channel->feed && channel->due <= card->now)
			market_run_timers(channel);
	}
}

static bool admits(uint32_t wanted, uint32_t value)
{
	return !wanted || wanted == value;
}

static bool matches_one_way(const struct tw_feed_subscription *rule, struct tw_ip_key key)
{
	return admits(rule->protocol, key.protocol) && admits(rule->source, key.src_addr) &&
	       admits(rule->destination, key.dst_addr) && admits(rule->source_port, key.src_port) &&
	       admits(rule->destination_port, key.dst_port);
}

/* What is not IPv4 has a key of zeros, which only a rule of zeros admits. */
static bool matches(const struct tw_feed_subscription *rule, struct tw_ip_key key)
{
	const struct tw_ip_key back = { key.src_port, key.dst_port, key.src_addr, key.dst_addr,
					key.protocol };

	return matches_one_way(rule, key) ||
	       ((rule->flags & TW_FEED_BOTH_WAYS) && matches_one_way(rule, back));
}

void card_market_receive(struct card *card, unsigned int port, const struct card_arrival *arrival)
{
	for (unsigned int number = 0; number < MARKET_CHANNELS; number++) {
		struct market_channel *channel = &card->market.channels[number];

		if (!channel->feed || channel->finished || channel->port != port ||
		    arrival->result != TW_RESULT_GOOD ||
		    !matches(&channel->subscription, card_ip_key(arrival->data, arrival->padded)))
			continue;
		tw_mirror_frame(tw_feed_mirror(channel->feed), arrival->data, arrival->padded,
				card->now);
		market_run_timers(channel);
	}
}
