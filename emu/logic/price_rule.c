// SPDX-License-Identifier: MIT
/*
 * Buys on a cheap trade. Each decoded trade in the host's security, at or below the host's price,
 * sends one order on ATE id 0 of port 1. docs/feed.md has the registers.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <tickwire/feed.h>

#include "outbox.h"

enum {
	ORDER_PORT = 1,
	ORDER_ID = 0
};

/* The Shanghai template of trades, and its tags. */
enum {
	TRADES = 3201,
	SECURITY_ID = 48,
	TRADE_INDEX = 10011,
	TRADE_PRICE = 10014,
	TRADE_CHANNEL = 10115
};

#define RULE_OFFSET 0x10
#define REMEMBERED  4096

/* As the registers from RULE_OFFSET on. */
struct rule {
	char security[8]; /* padded with zeros */
	int32_t price;
	uint32_t quantity; /* 0 turns the rule off, so write it last */
};

struct buyer {
	struct rule rule;
	struct outbox outbox;
	uint64_t answered; /* trades, since the rule was last off */
	uint64_t recent[REMEMBERED];
};

static bool is_security(const struct rule *rule, const struct tw_fast_message *message)
{
	const struct tw_fast_value *value = tw_fast_find(message, SECURITY_ID);
	size_t bytes = strnlen(rule->security, sizeof(rule->security));

	return value && value->type == TW_FAST_ASCII && value->string.bytes == bytes &&
	       (!bytes || memcmp(message->text + value->string.offset, rule->security, bytes) == 0);
}

static const struct tw_fast_value *find_int32(const struct tw_fast_message *message, uint32_t id)
{
	const struct tw_fast_value *value = tw_fast_find(message, id);

	return value && value->type == TW_FAST_INT32 ? value : NULL;
}

/* A trade can come twice: in a repeated datagram, or on both of an exchange's feeds. */
static bool is_new(struct buyer *buyer, const struct tw_fast_message *message, uint32_t index)
{
	const struct tw_fast_value *channel = find_int32(message, TRADE_CHANNEL);
	uint64_t trade = (channel ? channel->number << 32 : 0) | index;

	for (size_t at = 0; at < REMEMBERED && at < buyer->answered; at++)
		if (buyer->recent[at] == trade)
			return false;
	buyer->recent[buyer->answered++ % REMEMBERED] = trade;
	return true;
}

static bool on_feed(const struct tw_logic_io *io, const struct tw_feed_event *event)
{
	const struct tw_fast_value *price = find_int32(&event->message, TRADE_PRICE);
	const struct tw_fast_value *index = find_int32(&event->message, TRADE_INDEX);
	struct order order = { .id = ORDER_ID };
	struct buyer *buyer = io->state;
	const struct rule *rule = &buyer->rule;

	if (event->message.template_id != TRADES || !rule->quantity || !price || !index ||
	    price->integer > rule->price || !is_security(rule, &event->message))
		return true;
	if (buyer->outbox.queued == OUTBOX_ORDERS)
		return false;
	if (!is_new(buyer, &event->message, index->integer))
		return true;
	order.bytes = snprintf((char *)order.payload, sizeof(order.payload),
			       "BUY %" PRIu32 " %.8s @ %" PRId32 " #%" PRId32 "\n", rule->quantity,
			       rule->security, (int32_t)price->integer, (int32_t)index->integer);
	outbox_add(&buyer->outbox, io, &order);
	return true;
}

static bool on_clock(const struct tw_logic_io *io)
{
	struct buyer *buyer = io->state;

	return outbox_clock(&buyer->outbox, io, ORDER_PORT);
}

static void on_write(const struct tw_logic_io *io, uint32_t offset, uint32_t value)
{
	struct buyer *buyer = io->state;

	if (offset - RULE_OFFSET >= sizeof(buyer->rule))
		return;
	if (!buyer->rule.quantity)
		buyer->answered = 0;
	memcpy((uint8_t *)&buyer->rule + (offset - RULE_OFFSET), &value, sizeof(value));
}

const struct tw_logic logic_price_rule = {
	.abi = TW_LOGIC_ABI,
	.app_id = 0x52554c45, /* "RULE" */
	.version = 1,
	.ignored_ports = ~0u,
	.state_bytes = sizeof(struct buyer),
	.clock = on_clock,
	.read = outbox_read_counter,
	.write = on_write,
	.feed = on_feed,
};
