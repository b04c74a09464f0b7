/* SPDX-License-Identifier: MIT */
/* A stack whose port is plain memory. This stands in for the card and the module. */
#ifndef BENCH_CYCLE_MEMORY_PORT_H
#define BENCH_CYCLE_MEMORY_PORT_H

#include "stack/api.h"

/* Makes the stack, with a listener on the subject's port. */
void memory_port_start(void);
/* Runs the stack. The handle's `sock` is NULL until a handshake has finished. */
struct tw_handle memory_port_accept(void);

/* Writes a frame into the ring, but for the lap of its first slot. Up to 256 can wait so. */
void memory_port_write(const uint8_t *frame, size_t bytes);
/* Shows the stack the first of those. A microsecond passes. */
void memory_port_receive(void);
/* Sends the record that has been rung, if any. */
void memory_port_transmit(void);

#endif
