// SPDX-License-Identifier: MIT
#include "outbox.h"

/* Outputs show in the next cycle, and the engine's answer two cycles after that. */
#define WINDOW_WAIT 3

enum {
	REG_FIRED = 0,
	REG_REFUSED = 4
};

static void ask(struct outbox *box, const struct tw_logic_io *io, struct tw_logic_port *port,
		const struct order *order)
{
	if (port->payload_conn_id == order->id && port->payload_length == order->bytes)
		return;
	port->payload_conn_id = order->id;
	port->payload_length = order->bytes;
	box->valid_at = io->cycle + WINDOW_WAIT;
}

void outbox_foresee(struct outbox *box, const struct tw_logic_io *io, unsigned int port,
		    const struct order *order)
{
	if (!box->queued)
		ask(box, io, io->port[port], order);
}

void outbox_add(struct outbox *box, const struct tw_logic_io *io, const struct order *order)
{
	if (box->queued == OUTBOX_ORDERS)
		io->counters->refused++;
	else
		box->orders[(box->head + box->queued++) % OUTBOX_ORDERS] = *order;
}

static void drop_first(struct outbox *box)
{
	box->head = (box->head + 1) % OUTBOX_ORDERS;
	box->queued--;
	box->sending = false;
}

static void try_to_begin(struct outbox *box, const struct tw_logic_io *io,
			 struct tw_logic_port *port, const struct order *order)
{
	ask(box, io, port, order);
	if (io->cycle < box->valid_at)
		return;
	if (!port->window_available) {
		io->counters->refused++;
		drop_first(box);
		return;
	}
	io->counters->fired++;
	box->sending = true;
	box->at = 0;
	port->payload_csum = tw_logic_csum(order->payload, order->bytes);
	tw_logic_drive(port, order->payload, order->bytes, 0);
}

bool outbox_clock(struct outbox *box, const struct tw_logic_io *io, unsigned int port)
{
	const struct order *order = &box->orders[box->head];

	if (!box->queued)
		return false;
	if (!box->sending) {
		try_to_begin(box, io, io->port[port], order);
	} else if (io->port[port]->tx_ack_net) {
		box->at += sizeof(uint32_t);
		tw_logic_drive(io->port[port], order->payload, order->bytes, box->at);
		if (box->at >= order->bytes)
			drop_first(box);
	}
	return box->queued > 0;
}

uint32_t outbox_read_counter(const struct tw_logic_io *io, uint32_t offset)
{
	if (offset == REG_FIRED)
		return io->counters->fired;
	return offset == REG_REFUSED ? io->counters->refused : 0;
}
