// SPDX-License-Identifier: MIT
/*
 * From a doorbell to the cable. A record is read when its turn comes and not when it is rung, and
 * each of its fields is read once, since the guest can change it at any moment.
 */
#include <string.h>

#include "card/packet.h"
#include "card/parts.h"

static void put_on_cable(struct card *card, struct card_port *port, const uint8_t *frame,
			 size_t bytes, uint64_t cycle)
{
	card->leaving_at = cycle;
	card->host.transmit(card->host.context, port->number, frame, bytes);
	card->leaving_at = 0;
}

void card_tx_frame(struct card *card, struct card_port *port, uint8_t *frame, size_t bytes,
		   uint64_t cycle)
{
	if (bytes < TW_MIN_FRAME) {
		memset(frame + bytes, 0, TW_MIN_FRAME - bytes);
		bytes = TW_MIN_FRAME;
	}
	port->frames.sent++;
	port->tx.tick = card_tick_at(card, cycle);
	port->tx.free_at = cycle + card_wire_cycles(bytes + TW_FCS_BYTES);
	if (port->mode & TW_MODE_LOOPBACK)
		card_rx_arrive(card, port, frame, bytes, cycle);
	else if (card_port_has_link(card, port) && card_port_is_lit(card, port))
		put_on_cable(card, port, frame, bytes, cycle);
	else
		card->counters.dark_frames++;
}

static bool send_raw(struct card *card, struct card_port *port, const uint8_t *record, size_t size)
{
	uint8_t frame[CARD_MAX_FRAME];

	if (size < TW_RAW_SIZE(ETHER_BYTES) || size > TW_RAW_SIZE(CARD_MAX_FRAME))
		return false;
	memcpy(frame, record + sizeof(struct tw_tx_record), size - TW_RAW_SIZE(0));
	if (card_nvme_transmit(card, port->number, frame, size - TW_RAW_SIZE(0)))
		card_tx_frame(card, port, frame, size - TW_RAW_SIZE(0),
			      card_next_cycle(card, port->tx.free_at));
	return true;
}

static bool send_ate(struct card *card, struct card_port *port, const uint8_t *record, size_t size)
{
	struct ate_payload payload;
	struct tw_ate_record head;

	if (size < TW_ATE_SIZE(0))
		return false;
	memcpy(&head, record, sizeof(head));
	payload = (struct ate_payload){
		.id = head.id,
		.data = record + sizeof(head),
		.bytes = size - TW_ATE_SIZE(0),
		.length = size - TW_ATE_SIZE(0),
		.sum = head.sum,
		.start = card_next_cycle(card, port->tx.free_at),
	};
	if (!card_ate_send(card, port, &payload))
		return false;
	card->counters.ate_host_segments++;
	return true;
}

static void complete(struct card *card, const struct tw_tx_record *head)
{
	uint64_t page = dma_address(card->board.done);

	if (page && !(head->report & TW_REPORT_NONE))
		card->host.dma_write(card->host.context, page + head->report * sizeof(head->cookie),
				     &head->cookie, sizeof(head->cookie));
}

static bool serve(struct card *card, struct card_port *port, uint32_t offset)
{
	uint32_t within = offset - port->number * CARD_TX_BYTES;
	struct tw_tx_record head;
	const uint8_t *record;
	bool sent = false;

	if (offset % TW_RECORD_ALIGN || within > CARD_TX_BYTES - sizeof(head))
		return false;
	record = card->config.memory + offset;
	memcpy(&head, record, sizeof(head));
	if (within + TW_RECORD_HEAD + head.size > CARD_TX_BYTES)
		return false;
	if (!(head.report & TW_REPORT_NONE) && head.report >= TW_DONE_SLOTS)
		return false;
	if (head.kind == TW_RECORD_RAW)
		sent = send_raw(card, port, record, head.size);
	else if (head.kind == TW_RECORD_ATE)
		sent = send_ate(card, port, record, head.size);
	if (sent)
		complete(card, &head);
	return sent;
}

void card_tx_ring(struct card *card, struct card_port *port, uint32_t offset)
{
	const struct card_switches *switches = &card->switches;
	struct card_transmitter *tx = &port->tx;

	card->counters.doorbells++;
	if (!port->running || tx->queued == CARD_DOORBELLS) {
		card->counters.bad_records++;
		return;
	}
	tx->queue[(tx->head + tx->queued++) % CARD_DOORBELLS] = (struct card_doorbell){
		.offset = offset,
		.due = card->now + (switches->late_completion ? switches->completion_delay_ns : 0),
	};
}

int64_t card_tx_deadline(const struct card_port *port)
{
	return port->tx.queued ? port->tx.queue[port->tx.head].due : CARD_NEVER;
}

void card_tx_step(struct card *card, struct card_port *port)
{
	struct card_transmitter *tx = &port->tx;
	uint32_t offset = tx->queue[tx->head].offset;

	tx->head = (tx->head + 1) % CARD_DOORBELLS;
	tx->queued--;
	if (!serve(card, port, offset))
		card->counters.bad_records++;
}
