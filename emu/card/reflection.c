// SPDX-License-Identifier: MIT
/*
 * Reflections on their way to a port's receive queue, and the switches that lose, delay and swap
 * them. Those without data always go straight through.
 */
#include <stdlib.h>

#include "card/parts.h"

#define SWAP_NS 100000000

static void release_swapped(struct card_port *port)
{
	card_rx_enqueue(port, port->reflector.swapped);
	port->reflector.swapped = NULL;
}

static void swap_or_deliver(struct card *card, struct card_port *port, struct card_arrival *arrival)
{
	if (port->reflector.swapped) {
		card_rx_enqueue(port, arrival);
		release_swapped(port);
	} else if (card->switches.swap_reflections) {
		card->switches.swap_reflections--;
		arrival->due = card->now + SWAP_NS;
		port->reflector.swapped = arrival;
	} else {
		card_rx_enqueue(port, arrival);
	}
}

void card_reflect(struct card *card, struct card_port *port, const uint8_t *frame, size_t bytes,
		  uint64_t cycle)
{
	bool has_data = bytes > ATE_HEADER_BYTES;
	struct card_queue *delayed = &port->reflector.delayed;
	struct card_arrival *arrival;

	if (has_data && card->switches.drop_reflections) {
		card->switches.drop_reflections--;
		return;
	}
	arrival = card_rx_prepare(card, port, frame, bytes, cycle);
	if (!arrival)
		return;
	arrival->reflection = true;
	arrival->due = card->now + card->switches.reflection_delay_ns;
	if (!has_data)
		card_rx_enqueue(port, arrival);
	else if (delayed->first || card->switches.reflection_delay_ns)
		card_queue_push(delayed, arrival);
	else
		swap_or_deliver(card, port, arrival);
}

static int64_t due(const struct card_arrival *arrival)
{
	return arrival ? arrival->due : CARD_NEVER;
}

int64_t card_reflector_deadline(const struct card_port *port)
{
	return earlier(due(port->reflector.delayed.first), due(port->reflector.swapped));
}

void card_reflector_step(struct card *card, struct card_port *port)
{
	if (due(port->reflector.swapped) <= card->now)
		release_swapped(port);
	else
		swap_or_deliver(card, port, card_queue_pop(&port->reflector.delayed));
}

void card_reflector_discard(struct card_port *port)
{
	card_queue_clear(&port->reflector.delayed);
	free(port->reflector.swapped);
	port->reflector.swapped = NULL;
}
