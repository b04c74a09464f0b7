// SPDX-License-Identifier: MIT
/*
 * A frame on port 0 whose destination begins ff:ff:ff:ff sends the 16 bytes after its Ethernet
 * header on ATE id 0 of port 1. Broadcasts, such as ARP requests, are such frames too.
 */
#include <string.h>

#include "logic/catalog.h"

enum {
	LISTEN_PORT = 0,
	ORDER_PORT = 1,
	ORDER_ID = 0,
	ORDER_OFFSET = 14,
	ORDER_BYTES = 16
};
enum {
	REG_FIRED = 0,
	REG_REFUSED = 4
};

static void receive(struct logic_link *link, unsigned int port, const uint8_t *frame, size_t bytes)
{
	static const uint8_t prefix[] = { 0xff, 0xff, 0xff, 0xff };
	struct logic_payload order = {
		.port = ORDER_PORT,
		.id = ORDER_ID,
		.data = frame + ORDER_OFFSET,
		.bytes = ORDER_BYTES,
	};

	if (port != LISTEN_PORT || bytes < ORDER_OFFSET + ORDER_BYTES ||
	    memcmp(frame, prefix, sizeof(prefix)) != 0)
		return;
	order.sum = logic_sum(order.data, order.bytes);
	if (link->may_send(link, &order) && link->send(link, &order))
		link->counters->fired++;
	else
		link->counters->refused++;
}

static uint32_t read_counter(struct logic_link *link, uint32_t offset)
{
	if (offset == REG_FIRED)
		return link->counters->fired;
	return offset == REG_REFUSED ? link->counters->refused : 0;
}

const struct logic logic_trigger = {
	.interface = LOGIC_INTERFACE,
	.app_id = 0x54524947, /* "TRIG" */
	.version = 1,
	.receive = receive,
	.read = read_counter,
};
