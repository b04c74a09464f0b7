/* SPDX-License-Identifier: MIT */
/* Receiving frames. */
#ifndef EXANIC_FIFO_RX_H
#define EXANIC_FIFO_RX_H

#include "exanic.h"
#include "fifo_if.h"
#include "time.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct exanic_rx {
	exanic_t *exanic;
	int port_number;
	int buffer_number;
} exanic_rx_t;

/* Buffer 0 is the main ring. Reading starts at the next frame. The port must be up. */
exanic_rx_t *exanic_acquire_rx_buffer(exanic_t *exanic, int port, int buffer_number);
exanic_rx_t *exanic_acquire_unused_filter_buffer(exanic_t *exanic, int port);
void exanic_release_rx_buffer(exanic_rx_t *rx);

/* The length with the FCS, 0 if there is no frame, or minus a status. `timestamp` may be NULL. */
ssize_t exanic_receive_frame(exanic_rx_t *rx, char *buf, size_t size, exanic_cycles32_t *timestamp);
/* The same for one chunk, of up to 120 bytes. */
ssize_t exanic_receive_chunk(exanic_rx_t *rx, char *buf, int *more_chunks);
/* Points into the ring, so recheck the chunk after reading it. `chunk_id` may be NULL. */
ssize_t exanic_receive_chunk_inplace(exanic_rx_t *rx, char **ptr, uint32_t *chunk_id,
				     int *more_chunks);
/* Non-zero if the chunk is still intact. */
int exanic_receive_chunk_recheck(exanic_rx_t *rx, uint32_t chunk_id);
exanic_cycles32_t exanic_receive_chunk_timestamp(exanic_rx_t *rx, uint32_t chunk_id);
/* Skips the rest of the frame. Returns 0, or minus a status. */
int exanic_receive_abort(exanic_rx_t *rx);

/*
 * Spreads all of the port's TCP and UDP over buffers 1 to n, and returns n. `max_buffers` is a
 * power of two. `function` hashes both ports (0), both addresses (1) or all four (2).
 */
int exanic_enable_flow_hashing(exanic_t *exanic, int port, int max_buffers, int function);
void exanic_disable_flow_hashing(exanic_t *exanic, int port);

#ifdef __cplusplus
}
#endif

#endif
