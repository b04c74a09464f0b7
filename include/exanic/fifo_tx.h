/* SPDX-License-Identifier: MIT */
/* Sending frames, and payloads through the TCP engine. */
#ifndef EXANIC_FIFO_TX_H
#define EXANIC_FIFO_TX_H

#include "exanic.h"
#include "fifo_if.h"
#include "time.h"

#ifdef __cplusplus
extern "C" {
#endif

#define EXA_FRAME_WARM 1 /* do everything but send */

typedef struct exanic_tx {
	exanic_t *exanic;
	int port_number;
	char *buffer;		/* in the card; write-only */
	uint32_t buffer_offset; /* what the doorbell takes for a record at `buffer` */
	uint32_t buffer_size;
} exanic_tx_t;

/* `size` is a multiple of 4096, or 0 for 4096. */
exanic_tx_t *exanic_acquire_tx_buffer(exanic_t *exanic, int port, size_t size);
void exanic_release_tx_buffer(exanic_tx_t *tx);
size_t exanic_get_tx_mtu(exanic_tx_t *tx);

/* A frame is given without its FCS. These calls spin for space. */
int exanic_transmit_frame(exanic_tx_t *tx, const char *frame, size_t len);
int exanic_transmit_frame_ex(exanic_tx_t *tx, const char *frame, size_t len, uint32_t flags);
char *exanic_begin_transmit_frame(exanic_tx_t *tx, size_t len);
/* A `len` of 0 keeps the length given before. */
int exanic_end_transmit_frame(exanic_tx_t *tx, size_t len);
int exanic_abort_transmit_frame(exanic_tx_t *tx);

/* `type` is EXANIC_TX_TYPE_TCP_ACCEL. */
int exanic_transmit_payload(exanic_tx_t *tx, uint16_t connection_id, exanic_tx_type_id_t type,
			    const char *payload, size_t len);
/* The caller stores through `*csum` the sum of the payload's big-endian words, not inverted. */
char *exanic_begin_transmit_payload(exanic_tx_t *tx, uint16_t connection_id,
				    exanic_tx_type_id_t type, size_t len, uint16_t **csum);
int exanic_end_transmit_payload(exanic_tx_t *tx, exanic_tx_type_id_t type, size_t len);

/* When the port's latest frame left, whoever sent it. */
exanic_cycles32_t exanic_get_tx_timestamp(exanic_tx_t *tx);

#ifdef __cplusplus
}
#endif

#endif
