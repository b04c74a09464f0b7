// SPDX-License-Identifier: MIT
/*
 * Events on their way to the host and the logic. When a hole is filled, megabytes can come at once,
 * so each waits in the card's memory until its reader has room for it.
 */
#include "card/parts.h"

#define QUEUE_BYTES (64 << 20)
#define PIECE_BYTES 65535 /* any datagram stays whole */

static const struct tw_market_record *record_in(const struct card_arrival *entry)
{
	return (const struct tw_market_record *)entry->data;
}

static bool push(struct market_queue *queue, const struct tw_feed_event *event, uint32_t tick)
{
	struct tw_market_record record = tw_market_record_of(event);
	size_t bytes = tw_market_record_bytes(&record);
	struct card_arrival *entry = malloc(sizeof(*entry) + bytes);

	if (!entry)
		return false;
	*entry = (struct card_arrival){ .bytes = bytes, .tick = tick };
	tw_market_pack((struct tw_market_record *)entry->data, event);
	card_queue_push(&queue->records, entry);
	queue->bytes += bytes;
	return true;
}

static struct card_arrival *pop(struct market_queue *queue)
{
	queue->bytes -= queue->records.first->bytes;
	return card_queue_pop(&queue->records);
}

/* The slot before the reader's stays as it is, since that is how the reader knows of a lap. */
void market_write_ring(struct market_channel *channel)
{
	struct card *card = channel->card;

	while (channel->for_host.records.first) {
		struct card_ring *ring =
			&card->ports[channel->port].steering.rings[channel->ring - 1];
		const struct card_arrival *entry = channel->for_host.records.first;
		uint32_t unread = (ring->position - channel->taken) & TW_WAKE_POSITION;

		if (unread + entry->bytes / TW_SLOT_DATA + 2 >= TW_RING_SLOTS)
			return;
		card_rx_write_record(card, ring, entry);
		free(pop(&channel->for_host));
	}
}

static void send_to_host(struct market_channel *channel, const struct tw_feed_event *event)
{
	const struct tw_feed_event lost = { .kind = TW_MARKET_LOST };
	struct market_queue *queue = &channel->for_host;
	uint32_t tick = card_tick(channel->card);

	if (queue->bytes < QUEUE_BYTES && push(queue, event, tick))
		queue->losing = false;
	else if (!queue->losing)
		queue->losing = push(queue, &lost, tick);
	market_write_ring(channel);
}

static void send_to_logic(struct market_channel *channel, const struct tw_feed_event *event)
{
	struct market_queue *queue = &channel->card->market.for_logic;

	if (queue->bytes >= QUEUE_BYTES || !push(queue, event, 0))
		channel->counters.lost_by_logic++;
	card_fabric_wake(channel->card);
}

static void send_on(struct market_channel *channel, const struct tw_feed_event *event)
{
	channel->counters.messages += event->kind == TW_FEED_MESSAGE;
	channel->counters.troubles += event->kind == TW_FEED_TROUBLE;
	if (channel->subscription.to_host & TW_FEED_KIND(event->kind))
		send_to_host(channel, event);
	if (channel->subscription.to_logic & TW_FEED_KIND(event->kind))
		send_to_logic(channel, event);
}

void market_on_event(void *context, const struct tw_feed_event *given)
{
	static const char too_long[] = "the decoded message is over the card's limit of 256 KiB";
	const struct tw_market_record record = tw_market_record_of(given);
	struct market_channel *channel = context;
	struct tw_feed_event event = *given;

	event.channel = channel - channel->card->market.channels;
	while (event.kind == TW_FEED_BYTES && event.bytes > PIECE_BYTES) {
		struct tw_feed_event piece = event;

		piece.bytes = PIECE_BYTES;
		send_on(channel, &piece);
		event.data = (const uint8_t *)event.data + PIECE_BYTES;
		event.offset += PIECE_BYTES;
		event.bytes -= PIECE_BYTES;
	}
	if (event.kind == TW_FEED_MESSAGE &&
	    tw_market_record_bytes(&record) > TW_MARKET_RECORD_BYTES) {
		event.kind = TW_FEED_TROUBLE;
		event.message = (struct tw_fast_message){ 0 };
		event.data = too_long;
		event.bytes = sizeof(too_long);
	}
	send_on(channel, &event);
}

/* The logic must not act on what a channel brought once that has stopped. */
void market_discard_events(struct market_channel *channel)
{
	struct market_engine *engine = &channel->card->market;
	struct market_queue *queue = &engine->for_logic;

	card_queue_clear(&channel->for_host.records);
	for (unsigned int left = queue->records.length; left; left--) {
		if (record_in(queue->records.first)->channel == channel - engine->channels)
			free(pop(queue));
		else
			card_queue_push(&queue->records, card_queue_pop(&queue->records));
	}
}

bool card_market_offer(struct card *card)
{
	struct market_queue *queue = &card->market.for_logic;
	struct tw_feed_event event;

	if (!queue->records.first)
		return false;
	event = tw_market_unpack(record_in(queue->records.first));
	if (!card->config.logic.feed(&card->fabric.io, &event))
		return false;
	free(pop(queue));
	return true;
}
