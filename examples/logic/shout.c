// SPDX-License-Identifier: MIT
/* A whole TCP connection in the card: its ordered bytes go back in capitals, on id 0 of port 1. */
#include <ctype.h>

#include <tickwire/feed.h>
#include <tickwire/logic.h>

#define SEGMENT	    512
#define WINDOW_WAIT 3 /* cycles from setting a length until window_available is about it */

struct shouter {
	size_t taken; /* of the event that is being shown */
	size_t bytes, sent;
	uint64_t ask_at;
	bool sending;
	uint8_t answer[SEGMENT];
};

static bool on_feed(const struct tw_logic_io *io, const struct tw_feed_event *event)
{
	const uint8_t *data = event->data;
	struct shouter *my = io->state;

	if (event->kind != TW_FEED_BYTES)
		return true;
	if (my->bytes)
		return false;
	while (my->bytes < SEGMENT && my->taken < event->bytes)
		my->answer[my->bytes++] = toupper(data[my->taken++]);
	io->port[1]->payload_length = my->bytes;
	io->port[1]->payload_csum = tw_logic_csum(my->answer, my->bytes);
	my->ask_at = io->cycle + WINDOW_WAIT;
	if (my->taken < event->bytes)
		return false;
	my->taken = 0;
	return true;
}

static bool on_clock(const struct tw_logic_io *io)
{
	struct tw_logic_port *tx = io->port[1];
	struct shouter *my = io->state;

	if (!my->sending && (!my->bytes || io->cycle < my->ask_at || !tx->window_available))
		return my->bytes;
	my->sent = my->sending ? my->sent + (tx->tx_ack_net ? 4 : 0) : 0;
	tw_logic_drive(tx, my->answer, my->bytes, my->sent);
	my->sending = my->sent < my->bytes;
	if (!my->sending)
		my->bytes = 0;
	return true;
}

const struct tw_logic tickwire_logic = {
	.abi = TW_LOGIC_ABI,
	.ignored_ports = ~0u,
	.state_bytes = sizeof(struct shouter),
	.clock = on_clock,
	.feed = on_feed,
};
