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

static inline uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/*
 * The first cycle, from `earliest` on, in which something from outside the logic can happen. It
 * begins a tick, so that the ticks between a frame and its answer depend on the design alone.
 */
static inline uint64_t card_next_cycle(const struct card *card, uint64_t earliest)
{
	uint64_t cycle = later(later(card_clock_cycle(card->now), card->fabric.cycle), earliest);

	return cycle + cycle % CARD_CYCLES_PER_TICK;
}

static inline uint32_t card_tick_at(const struct card *card, uint64_t cycle)
{
	return card_tick(card) + cycle / CARD_CYCLES_PER_TICK -
	       card_clock_cycle(card->now) / CARD_CYCLES_PER_TICK;
}

/* How long a frame of that length, with its FCS, keeps a cable from the next. */
static inline uint64_t card_wire_cycles(size_t bytes)
{
	return (bytes + WORD_BYTES - 1) / WORD_BYTES + FRAME_GAP_CYCLES;
}

/* card.c */
void card_say(struct card *card, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* bar0.c */
uint32_t card_bar0_read(struct card *card, uint32_t offset);
void card_bar0_write(struct card *card, uint32_t offset, uint32_t value);

/* bar1.c */
uint32_t card_bar1_read(struct card *card, uint32_t offset);
void card_bar1_write(struct card *card, uint32_t offset, uint32_t value);

/* nvme/registers.c */
uint32_t card_nvme_read(struct card *card, uint32_t offset);
void card_nvme_write(struct card *card, uint32_t offset, uint32_t value);

/* nvme/frames.c. Returns whether a record has taken the frame's place. */
bool card_nvme_receive(struct card *card, unsigned int port, struct card_arrival *arrival);
/* Returns whether the frame may leave. */
bool card_nvme_transmit(struct card *card, unsigned int port, uint8_t *frame, size_t bytes);

/* market/ */
uint32_t card_market_read(struct card *card, uint32_t offset);
void card_market_write(struct card *card, uint32_t offset, uint32_t value);
void card_market_reset(struct card *card);
void card_market_receive(struct card *card, unsigned int port, const struct card_arrival *arrival);
int64_t card_market_deadline(const struct card *card);
void card_market_advance(struct card *card);
/* Shows the logic its next event, and returns whether it took one. */
bool card_market_offer(struct card *card);

/* board.c */
uint32_t card_board_read(const struct card *card, uint32_t offset);
void card_board_write(struct card *card, uint32_t offset, uint32_t value);

/* port.c */
uint32_t card_port_read(const struct card *card, const struct card_port *port, uint32_t offset);
void card_port_write(struct card *card, struct card_port *port, uint32_t offset, uint32_t value);
bool card_port_has_link(const struct card *card, const struct card_port *port);
bool card_port_is_lit(const struct card *card, const struct card_port *port);
bool card_port_accepts(const struct card_port *port, const uint8_t *frame);

/* receive.c. A `cycle` is that of the frame's first word. */
void card_rx_arrive(struct card *card, struct card_port *port, const uint8_t *frame, size_t bytes,
		    uint64_t cycle);
/* Pads the frame and appends its FCS. Returns NULL if the card has no room for it. */
struct card_arrival *card_rx_prepare(struct card *card, struct card_port *port,
				     const uint8_t *frame, size_t bytes, uint64_t cycle);
void card_rx_enqueue(struct card_port *port, struct card_arrival *arrival);
int64_t card_rx_deadline(const struct card_port *port);
void card_rx_step(struct card *card, struct card_port *port);
void card_rx_finish_frame(struct card *card, struct card_port *port);
/* An engine's own, all at once and past every queue. */
void card_rx_write_record(struct card *card, struct card_ring *ring,
			  const struct card_arrival *record);
void card_rx_discard(struct card_port *port);
void card_rx_check_wake(struct card *card, struct card_port *port);

/* reflection.c */
void card_reflect(struct card *card, struct card_port *port, const uint8_t *frame, size_t bytes,
		  uint64_t cycle);
int64_t card_reflector_deadline(const struct card_port *port);
void card_reflector_step(struct card *card, struct card_port *port);
void card_reflector_discard(struct card_port *port);

/* transmit.c */
void card_tx_ring(struct card *card, struct card_port *port, uint32_t offset);
int64_t card_tx_deadline(const struct card_port *port);
void card_tx_step(struct card *card, struct card_port *port);
/* Pads in place, so the buffer has room for TW_MIN_FRAME bytes. */
void card_tx_frame(struct card *card, struct card_port *port, uint8_t *frame, size_t bytes,
		   uint64_t cycle);

/* ate.c */
struct ate_payload {
	unsigned int id;
	const uint8_t *data;
	size_t bytes;
	size_t length;	/* what the headers say, which logic can get wrong */
	uint16_t sum;	/* of big-endian words */
	uint64_t start; /* the cycle in which the headers begin to leave */
};

bool card_has_ate(const struct card *card, unsigned int port);
/* Returns false if the port, id or size is impossible. */
bool card_ate_send(struct card *card, struct card_port *port, const struct ate_payload *payload);
/* Uses up the payload's sequence numbers, and sends nothing. */
void card_ate_skip(struct card *card, struct card_port *port, const struct ate_payload *payload);
bool card_ate_logic_may_send(struct card *card, unsigned int port, unsigned int id, size_t length);

/* fabric.c */
bool card_fabric_init(struct card *card);
void card_fabric_destroy(struct card *card);
void card_fabric_reset(struct card *card);
uint32_t card_fabric_read(struct card *card, uint32_t offset);
void card_fabric_write(struct card *card, uint32_t offset, uint32_t value);
void card_fabric_receive(struct card *card, unsigned int port, const struct card_arrival *arrival);
void card_fabric_gate_shut(struct card *card);
void card_fabric_wake(struct card *card);
void card_fabric_run(struct card *card);

/* feed.c */
bool card_feed_add(struct feed *feed, const struct card_arrival *arrival);
void card_feed_cycle(struct fabric_port *port, uint64_t cycle);

/* intake.c. These two are sampled so many cycles after sof. */
#define LENGTH_DUE 3
#define CSUM_DUE   9
void card_intake_cycle(struct card *card, unsigned int number);

/* rules.c: at sof, from sof until ack, for each word taken, and at eof or in its place. */
void card_rules_check_start(struct card *card, unsigned int port);
void card_rules_check_held(struct card *card, unsigned int port);
void card_rules_check_word(struct card *card, unsigned int port);
void card_rules_check_payload(struct card *card, unsigned int port, bool fits);
void card_rules_report_endless(struct card *card, unsigned int port);

#endif
