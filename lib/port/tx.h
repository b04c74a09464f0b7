/* SPDX-License-Identifier: MIT */
/*
 * Laying out transmit records in a loan of the card's memory. Each record asks for a report, so the
 * completion slot says how many are still the card's. `port` is where the port's regions are
 * mapped.
 */
#ifndef TW_PORT_TX_H
#define TW_PORT_TX_H

#include "base/compiler.h"
#include "card/formats.h"
#include "uapi/board.h"
#include "uapi/call.h"

#define TW_TX_OUTSTANDING 16 /* a power of two, and one more than is ever allowed */

/* Offsets count from `port`. All zero is a sender with no loan. */
struct tw_tx {
	uint32_t room; /* a record of this many bytes may be written at `next` without a look */
	uint32_t next;
	uint32_t doorbell;
	uint32_t to_bar; /* added to an offset, gives what the doorbell takes */
	uint16_t cookie; /* of the latest record */
	uint16_t report;
	uint32_t spare; /* so many records may be rung without a look */
	uint32_t start;
	uint32_t bytes;
	uint32_t starts[TW_TX_OUTSTANDING]; /* of the latest records, by cookie */
};

void tw_tx_init(struct tw_tx *tx, const struct tw_board_port *board, const struct tw_loan *loan);

/* Looks at the completions, and returns whether a record of `bytes` now has room. */
bool tw_tx_find_room(struct tw_tx *tx, const uint8_t *port, uint32_t bytes);

/* Stops waiting for the records that are outstanding, which a stopped port has dropped. */
void tw_tx_write_off(struct tw_tx *tx, const uint8_t *port);

/* The cookie of the last record that the card has finished with. */
static inline uint16_t tw_tx_reported(const struct tw_tx *tx, const uint8_t *port)
{
	const uint16_t *done = (const uint16_t *)(port + TW_PORT_DONE);

	return tw_load_acquire(done[tx->report]);
}

static inline uint16_t tw_tx_outstanding(const struct tw_tx *tx, const uint8_t *port)
{
	return tx->cookie - tw_tx_reported(tx, port);
}

/* The first eight bytes of the next record, which takes `bytes` in all. */
static inline uint64_t tw_tx_head(const struct tw_tx *tx, uint32_t bytes, uint8_t kind)
{
	return (uint16_t)(tx->cookie + 1) | (uint64_t)tx->report << 16 |
	       (uint64_t)(bytes - TW_RECORD_HEAD) << 32 | (uint64_t)kind << 48;
}

/* The same, into a record that already has its kind. */
static inline void tw_tx_label(const struct tw_tx *tx, void *to, uint32_t bytes)
{
	struct __attribute__((may_alias)) {
		uint16_t cookie, report, size;
	} *record = to;

	record->cookie = tx->cookie + 1;
	record->report = tx->report;
	record->size = bytes - TW_RECORD_HEAD;
}

/* Sends the record at `next`. tw_tx_rung() must follow. */
static inline void tw_tx_ring(const struct tw_tx *tx, uint8_t *port)
{
	tw_fence_combined();
	*(volatile uint32_t *)(port + tx->doorbell) = tx->next + tx->to_bar;
	__asm__ volatile("" ::: "memory"); /* keeps the bookkeeping after the doorbell */
}

void tw_tx_rung(struct tw_tx *tx, const uint8_t *port, uint32_t bytes);

#endif
