// SPDX-License-Identifier: MIT
/*
 * A good frame on port 0 whose destination begins ff:ff:ff:ff sends the 16 bytes after its Ethernet
 * header on ATE id 0 of port 1. Broadcasts, such as ARP requests, are such frames too.
 */
#include <string.h>

#include "outbox.h"

enum {
	LISTEN_PORT = 0,
	ORDER_PORT = 1,
	ORDER_ID = 0,
	ORDER_OFFSET = 14,
	ORDER_BYTES = 16,
	KEPT_BYTES = 32
};

struct trigger {
	bool matches;
	size_t at;
	uint8_t frame[KEPT_BYTES];
	struct outbox outbox;
};

static void take_word(const struct tw_logic_io *io, struct tw_logic_port *rx)
{
	struct order order = { .id = ORDER_ID, .bytes = ORDER_BYTES };
	struct trigger *trigger = io->state;

	if (rx->rx_sof_net) {
		trigger->matches = rx->rx_data_net == UINT32_MAX;
		rx->skip_frame = !trigger->matches;
		trigger->at = 0;
		outbox_foresee(&trigger->outbox, io, ORDER_PORT, &order);
	}
	if (trigger->at < KEPT_BYTES)
		memcpy(trigger->frame + trigger->at, &rx->rx_data_net, sizeof(uint32_t));
	trigger->at += sizeof(uint32_t);
	if (trigger->matches && rx->rx_eof_net && !rx->rx_crc_fail_net) {
		memcpy(order.payload, trigger->frame + ORDER_OFFSET, ORDER_BYTES);
		outbox_add(&trigger->outbox, io, &order);
	}
}

static bool on_clock(const struct tw_logic_io *io)
{
	struct trigger *trigger = io->state;

	if (io->port[LISTEN_PORT]->rx_vld_net)
		take_word(io, io->port[LISTEN_PORT]);
	return outbox_clock(&trigger->outbox, io, ORDER_PORT);
}

const struct tw_logic logic_trigger = {
	.abi = TW_LOGIC_ABI,
	.app_id = 0x54524947, /* "TRIG" */
	.version = 1,
	.ignored_ports = ~(1u << LISTEN_PORT),
	.state_bytes = sizeof(struct trigger),
	.clock = on_clock,
	.read = outbox_read_counter,
};
