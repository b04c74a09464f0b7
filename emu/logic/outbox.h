/* SPDX-License-Identifier: MIT */
/*
 * The sending half of the built-in logics: a queue of orders for one port's engine. It counts each
 * order once, as fired, or as refused if the queue is full or window_available is low.
 */
#ifndef EMU_LOGIC_OUTBOX_H
#define EMU_LOGIC_OUTBOX_H

#include <tickwire/logic.h>

#define OUTBOX_ORDERS	16
#define ORDER_MAX_BYTES 64

struct order {
	uint16_t id;
	uint16_t bytes;
	uint8_t payload[ORDER_MAX_BYTES];
};

struct outbox {
	struct order orders[OUTBOX_ORDERS];
	unsigned int head, queued;
	bool sending;
	size_t at;	   /* the offset of the word on tx_data_net */
	uint64_t valid_at; /* the cycle from which window_available is about the present outputs */
};

/* Asks the engine ahead of time about an order that may come, so that it need not wait then. */
void outbox_foresee(struct outbox *box, const struct tw_logic_io *io, unsigned int port,
		    const struct order *order);
void outbox_add(struct outbox *box, const struct tw_logic_io *io, const struct order *order);
/* Call it in every cycle, after the others. Returns true while it has work. */
bool outbox_clock(struct outbox *box, const struct tw_logic_io *io, unsigned int port);

/* The register window: the count of orders fired at offset 0, and of those refused at 4. */
uint32_t outbox_read_counter(const struct tw_logic_io *io, uint32_t offset);

#endif
