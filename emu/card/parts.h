/* SPDX-License-Identifier: MIT */
/* How the parts of the card call each other. Offsets of port registers are those of port 0. */
#ifndef EMU_CARD_PARTS_H
#define EMU_CARD_PARTS_H

#include "card/card.h"

#define DMA_PAGE_BYTES 4096

/* Returns 0 for a base that has not been programmed. */
static inline uint64_t dma_address(struct dma_base base)
{
	uint64_t high = base.lo & TW_DMA_BELOW_4G ? 0 : base.hi;

	return high << 32 | (base.lo & ~(DMA_PAGE_BYTES - 1u));
}

static inline uint32_t card_tick(const struct card *card)
{
	return card_clock_ticks(&card->clock, card->now);
}

static inline void card_queue_push(struct card_queue *queue, struct card_arrival *arrival)
{
	arrival->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = arrival;
	queue->last = arrival;
	queue->length++;
}

static inline struct card_arrival *card_queue_pop(struct card_queue *queue)
{
	struct card_arrival *arrival = queue->first;

	queue->first = arrival->next;
	queue->length--;
	return arrival;
}

/* bar0.c */
uint32_t card_bar0_read(struct card *card, uint32_t offset);
void card_bar0_write(struct card *card, uint32_t offset, uint32_t value);

/* board.c */
uint32_t card_board_read(const struct card *card, uint32_t offset);
void card_board_write(struct card *card, uint32_t offset, uint32_t value);

/* port.c */
uint32_t card_port_read(const struct card *card, const struct card_port *port, uint32_t offset);
void card_port_write(struct card *card, struct card_port *port, uint32_t offset, uint32_t value);
bool card_port_has_link(const struct card *card, const struct card_port *port);
bool card_port_is_lit(const struct card *card, const struct card_port *port);
bool card_port_accepts(const struct card_port *port, const uint8_t *frame);

/* receive.c */
void card_rx_arrive(struct card *card, struct card_port *port, const uint8_t *frame, size_t bytes);
/* Pads the frame and appends its FCS. Returns NULL if the card has no room for it. */
struct card_arrival *card_rx_prepare(struct card *card, struct card_port *port,
				     const uint8_t *frame, size_t bytes);
void card_rx_enqueue(struct card_port *port, struct card_arrival *arrival);
int64_t card_rx_deadline(const struct card_port *port);
void card_rx_step(struct card *card, struct card_port *port);
void card_rx_finish_frame(struct card *card, struct card_port *port);
void card_rx_discard(struct card_port *port);
void card_rx_check_wake(struct card *card, struct card_port *port);

/* reflection.c */
void card_reflect(struct card *card, struct card_port *port, const uint8_t *frame, size_t bytes,
		  bool has_data);
int64_t card_reflector_deadline(const struct card_port *port);
void card_reflector_step(struct card *card, struct card_port *port);
void card_reflector_discard(struct card_port *port);

/* transmit.c */
void card_tx_ring(struct card *card, struct card_port *port, uint32_t offset);
int64_t card_tx_deadline(const struct card_port *port);
void card_tx_step(struct card *card, struct card_port *port);
/* Pads in place, so the buffer has room for TW_MIN_FRAME bytes. */
void card_tx_frame(struct card *card, struct card_port *port, uint8_t *frame, size_t bytes);

/* ate.c */
bool card_has_ate(const struct card *card, unsigned int port);
/* The sum is of big-endian words. Returns false if the port, id or size is impossible. */
bool card_ate_send(struct card *card, struct card_port *port, unsigned int id,
		   const uint8_t *payload, size_t bytes, uint16_t sum);
bool card_ate_logic_may_send(struct logic_link *link, const struct logic_payload *payload);
bool card_ate_logic_send(struct logic_link *link, const struct logic_payload *payload);

#endif
