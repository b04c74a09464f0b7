/* SPDX-License-Identifier: MIT */
/* The statuses of received frames, and the kinds of transmit record. */
#ifndef EXANIC_FIFO_IF_H
#define EXANIC_FIFO_IF_H

/* The receiving calls return these negated. */
enum {
	EXANIC_RX_FRAME_OK = 0,
	EXANIC_RX_FRAME_ABORTED = 1,
	EXANIC_RX_FRAME_CORRUPT = 2,
	EXANIC_RX_FRAME_HWOVFL = 3,
	EXANIC_RX_FRAME_SWOVFL = 256,	/* lapped; the reader has moved to the present */
	EXANIC_RX_FRAME_TRUNCATED = 257 /* the buffer was too small; the frame is consumed */
};

typedef enum {
	EXANIC_TX_TYPE_RAW = 1,
	EXANIC_TX_TYPE_TCP_ACCEL = 2
} exanic_tx_type_id_t;

#endif
