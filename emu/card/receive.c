// SPDX-License-Identifier: MIT
/*
 * From a port into its rings. Frames and reflections wait in one queue a port, which keeps them
 * in order and whole however slowly their slots are written.
 */
#include <stdlib.h>
#include <string.h>

#include "card/packet.h"
#include "card/parts.h"

struct card_arrival *card_rx_prepare(struct card *card, struct card_port *port,
				     const uint8_t *frame, size_t bytes, uint64_t cycle)
{
	unsigned int waiting = port->rx.queue.length + port->reflector.delayed.length;
	size_t padded = bytes < TW_MIN_FRAME ? TW_MIN_FRAME : bytes;
	struct card_arrival *arrival = NULL;
	uint32_t fcs;

	if (waiting < CARD_QUEUE_FRAMES && bytes <= CARD_MAX_FRAME)
		arrival = calloc(1, sizeof(*arrival) + padded + TW_FCS_BYTES + CARD_ARRIVAL_SLACK);
	if (!arrival) {
		port->frames.lost++;
		return NULL;
	}
	memcpy(arrival->data, frame, bytes);
	fcs = packet_fcs(arrival->data, padded);
	memcpy(arrival->data + padded, &fcs, TW_FCS_BYTES);
	arrival->padded = padded;
	arrival->bytes = padded + TW_FCS_BYTES;
	arrival->cycle = cycle;
	arrival->tick = card_tick_at(card, cycle);
	return arrival;
}

void card_rx_enqueue(struct card_port *port, struct card_arrival *arrival)
{
	card_queue_push(&port->rx.queue, arrival);
}

static void dequeue(struct card_receiver *rx)
{
	free(card_queue_pop(&rx->queue));
	rx->target = (struct steering_choice){ 0 };
	rx->written = 0;
	rx->next_slot_at = 0;
}

void card_rx_discard(struct card_port *port)
{
	card_reflector_discard(port);
	while (port->rx.queue.first)
		dequeue(&port->rx);
}

/*
 * A bad FCS leaves the frame itself sound, so that only its result gives it away. The other errors
 * cut it short, at a length that starts from one byte and differs from frame to frame.
 */
static void damage(struct card *card, struct card_arrival *arrival)
{
	const uint32_t stride = 37;

	if (arrival->result == TW_RESULT_BAD_FCS)
		arrival->data[arrival->bytes - 1] ^= 0xff;
	else
		arrival->bytes = 1 + (size_t)card->damaged_frames++ * stride % arrival->bytes;
}

void card_rx_arrive(struct card *card, struct card_port *port, const uint8_t *frame, size_t bytes,
		    uint64_t cycle)
{
	struct card_arrival *arrival = card_rx_prepare(card, port, frame, bytes, cycle);

	if (!arrival)
		return;
	arrival->result = card->switches.rx_error;
	if (arrival->result != TW_RESULT_GOOD)
		damage(card, arrival);
	card_rx_enqueue(port, arrival);
	card_fabric_receive(card, port->number, arrival);
	card_market_receive(card, port->number, arrival);
}

/* Shows a frame to the filter and the rules, and counts it. Returns false if no ring gets it. */
static bool admit(struct card_port *port, const struct card_arrival *arrival)
{
	bool accepted = card_port_accepts(port, arrival->data);

	if (accepted)
		port->rx.target = card_steer(&port->steering, arrival->data, arrival->padded);
	if (arrival->result == TW_RESULT_OVERFLOW)
		port->frames.lost++;
	else if (arrival->result != TW_RESULT_GOOD)
		port->frames.bad++;
	else if (accepted)
		port->frames.taken++;
	else
		port->frames.passed_over++;
	return accepted;
}

static bool begin_frame(struct card *card, struct card_port *port)
{
	struct card_receiver *rx = &port->rx;

	if (rx->queue.first->reflection)
		rx->target.rule = TW_TAG_REFLECTION;
	else if (!admit(port, rx->queue.first))
		return false;
	else if (card_nvme_receive(card, port->number, rx->queue.first))
		rx->target = (struct steering_choice){ .rule = TW_TAG_NVME };
	if (!rx->target.ring)
		rx->target.ring = &rx->main;
	return true;
}

/* Writes the slot that begins `from` bytes into the frame, and returns where the next does. */
static size_t fill_slot(struct card *card, struct steering_choice target,
			const struct card_arrival *arrival, size_t from)
{
	struct card_ring *ring = target.ring;
	uint64_t base = dma_address(ring->base);
	uint64_t slot = base + (uint64_t)(ring->position % TW_RING_SLOTS) * TW_SLOT_BYTES;
	size_t left = arrival->bytes - from;
	bool last = left <= TW_SLOT_DATA;
	size_t bytes = last ? left : TW_SLOT_DATA;
	uint8_t status = target.class << 4 | (last ? arrival->result : 0);
	uint64_t trailer = tw_trailer(arrival->tick, status, last ? bytes : 0, target.rule,
				      ring->position / TW_RING_SLOTS);

	if (base) {
		card->host.dma_write(card->host.context, slot, arrival->data + from, bytes);
		card->host.dma_write(card->host.context, slot + TW_SLOT_DATA, &trailer,
				     sizeof(trailer));
	}
	ring->position = (ring->position + 1) & TW_WAKE_POSITION;
	return from + bytes;
}

static void write_slot(struct card *card, struct card_receiver *rx)
{
	rx->written = fill_slot(card, rx->target, rx->queue.first, rx->written);
	if (rx->written == rx->queue.first->bytes)
		dequeue(rx);
}

void card_rx_write_record(struct card *card, struct card_ring *ring,
			  const struct card_arrival *record)
{
	for (size_t written = 0; written < record->bytes;)
		written =
			fill_slot(card, (struct steering_choice){ .ring = ring }, record, written);
}

/* A slot counts as written unless it lies within the lap that the card is about to write. */
void card_rx_check_wake(struct card *card, struct card_port *port)
{
	struct card_receiver *rx = &port->rx;
	uint32_t ahead = (rx->wake - rx->main.position) & TW_WAKE_POSITION;

	if (!port->running || !(rx->wake & TW_WAKE_ARM) || ahead < TW_RING_SLOTS)
		return;
	rx->wake &= ~TW_WAKE_ARM;
	card->counters.interrupts++;
	card->host.interrupt(card->host.context);
}

void card_rx_finish_frame(struct card *card, struct card_port *port)
{
	while (port->rx.target.ring)
		write_slot(card, &port->rx);
	card_rx_check_wake(card, port);
}

int64_t card_rx_deadline(const struct card_port *port)
{
	return port->rx.queue.first ? port->rx.next_slot_at : CARD_NEVER;
}

void card_rx_step(struct card *card, struct card_port *port)
{
	struct card_receiver *rx = &port->rx;

	if (!rx->target.ring && !begin_frame(card, port)) {
		dequeue(rx);
	} else if (card->switches.slot_by_slot) {
		rx->next_slot_at = card->now + card->switches.slot_delay_ns;
		write_slot(card, rx);
		card_rx_check_wake(card, port);
	} else {
		card_rx_finish_frame(card, port);
	}
}
