/* SPDX-License-Identifier: MIT */
/* What a process and the market-data engine exchange. The module passes it on unread. */
#ifndef TW_CARD_MARKET_FORMATS_H
#define TW_CARD_MARKET_FORMATS_H

#include <stdbool.h>
#include <string.h>

#include <card/market.h>
#include <tickwire/feed.h>

#define TW_MARKET_RECORD_BYTES 0x40000 /* at most */
#define TW_MARKET_LOST	       0xff    /* a kind: events are missing here */

/* The templates' XML follows it, unless nothing is to be decoded. */
struct tw_market_setup {
	struct tw_feed_subscription subscription;
	struct tw_fast_framing framing;
	struct tw_mirror_limits limits;
};

/* An event, as one frame of a ring, with no FCS. A message's values follow it, then the text. */
struct tw_market_record {
	uint8_t kind, cause, joined, channel;
	uint32_t text_bytes; /* a message's, or the event's data */
	struct tw_mirror_flow flow;
	uint64_t connection, offset, bytes;
	uint32_t template_id, template_field, count, unused;
};

_Static_assert(sizeof(struct tw_market_setup) == 144, "set-up");
_Static_assert(sizeof(struct tw_market_record) == 88, "record");
_Static_assert(sizeof(struct tw_fast_value) == 16, "value");
_Static_assert(sizeof(struct tw_feed_counters) == TW_MARKET_COUNTER_BYTES, "counters");

static inline struct tw_market_record tw_market_record_of(const struct tw_feed_event *event)
{
	return (struct tw_market_record){
		.kind = event->kind,
		.cause = event->cause,
		.joined = event->joined,
		.channel = event->channel,
		.text_bytes = event->data ? event->bytes : event->message.text_bytes,
		.flow = event->flow,
		.connection = event->connection,
		.offset = event->offset,
		.bytes = event->bytes,
		.template_id = event->message.template_id,
		.template_field = event->message.template_field,
		.count = event->message.count,
	};
}

static inline size_t tw_market_record_bytes(const struct tw_market_record *record)
{
	return sizeof(*record) + (size_t)record->count * sizeof(struct tw_fast_value) +
	       record->text_bytes;
}

/* `record` has room for all of it. */
static inline void tw_market_pack(struct tw_market_record *record,
				  const struct tw_feed_event *event)
{
	struct tw_fast_value *values = (struct tw_fast_value *)(record + 1);

	*record = tw_market_record_of(event);
	if (record->count)
		memcpy(values, event->message.values, record->count * sizeof(*values));
	if (record->text_bytes)
		memcpy(values + record->count, event->data ?: event->message.text,
		       record->text_bytes);
}

/* The event points into the record. */
static inline struct tw_feed_event tw_market_unpack(const struct tw_market_record *record)
{
	const struct tw_fast_value *values = (const struct tw_fast_value *)(record + 1);
	const char *text = (const char *)(values + record->count);
	struct tw_feed_event event = {
		.kind = record->kind,
		.cause = record->cause,
		.joined = record->joined,
		.channel = record->channel,
		.flow = record->flow,
		.connection = record->connection,
		.offset = record->offset,
		.bytes = record->bytes,
	};

	if (record->kind == TW_FEED_MESSAGE)
		event.message = (struct tw_fast_message){ record->template_id,
							  record->template_field,
							  record->count,
							  record->text_bytes,
							  values,
							  text };
	else if (record->kind == TW_FEED_BYTES || record->kind == TW_FEED_TROUBLE)
		event.data = text;
	return event;
}

#endif
