// SPDX-License-Identifier: MIT
#include "port/tx.h"

/* Records start on cache lines, so that write-combining buffers fill whole. */
#define RECORD_ALIGN 64U
/* Room is kept ready for a full frame. */
#define USUAL_RECORD 1536U

void tw_tx_init(struct tw_tx *tx, const struct tw_board_port *board, const struct tw_loan *loan)
{
	*tx = (struct tw_tx){
		.room = loan->bytes,
		.next = TW_PORT_TX + loan->offset,
		.doorbell = TW_PORT_REGISTERS + board->doorbell,
		.to_bar = board->tx_start - (uint32_t)TW_PORT_TX,
		.report = loan->report,
		.start = TW_PORT_TX + loan->offset,
		.bytes = loan->bytes,
	};
}

TW_APART bool tw_tx_find_room(struct tw_tx *tx, const uint8_t *port, uint32_t bytes)
{
	uint32_t most = tw_min(tx->bytes / TW_TX_BYTES_PER_DOORBELL, (uint32_t)TW_TX_OUTSTANDING);
	uint16_t outstanding;
	uint32_t oldest;

	if (!tx->bytes)
		return false;
	outstanding = tw_tx_outstanding(tx, port);
	oldest = tx->starts[(uint16_t)(tx->cookie - outstanding + 1) % TW_TX_OUTSTANDING];
	tx->spare = most - tw_min(outstanding + 1U, most);
	if (!outstanding) {
		tx->next = tx->start;
		tx->room = tx->bytes;
	} else if (!tx->spare) {
		tx->room = 0; /* our share of the doorbell queue is full */
	} else if (oldest >= tx->next) {
		tx->room = oldest - tx->next;
	} else {
		tx->room = tx->start + tx->bytes - tx->next;
		if (tx->room < bytes && oldest - tx->start >= bytes) {
			tx->next = tx->start;
			tx->room = oldest - tx->start;
		}
	}
	return tx->room >= bytes;
}

void tw_tx_rung(struct tw_tx *tx, const uint8_t *port, uint32_t bytes)
{
	uint32_t taken = (bytes + RECORD_ALIGN - 1) & ~(RECORD_ALIGN - 1);

	tx->cookie++;
	tx->starts[tx->cookie % TW_TX_OUTSTANDING] = tx->next;
	tx->next += taken;
	if (tw_likely(tx->spare > 1 && tx->room >= 2 * taken + USUAL_RECORD)) {
		tx->spare--;
		tx->room -= taken;
	} else {
		tw_tx_find_room(tx, port, tw_max(bytes, USUAL_RECORD));
	}
}

void tw_tx_write_off(struct tw_tx *tx, const uint8_t *port)
{
	tx->cookie -= tw_tx_outstanding(tx, port);
	tw_tx_find_room(tx, port, 0);
}
