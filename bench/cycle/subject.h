/* SPDX-License-Identifier: MIT */
/* A TCP echo server at the probe's server address, which harness.c drives one frame at a time. */
#ifndef BENCH_CYCLE_SUBJECT_H
#define BENCH_CYCLE_SUBJECT_H

#include "probe/frames.h"

#define SUBJECT_PORT 7

/* Each subject defines these. */
void subject_start(void);
/* Untimed: what a card would do with the frames that come next, which is to write them to memory.
 */
void subject_expect(const uint8_t *frame, size_t bytes);
/* Does all that the frame calls for, leaving nothing for later. */
void subject_receive(const uint8_t *frame, size_t bytes);

/* The harness defines these. */
extern const uint8_t subject_mac[MAC_BYTES];
void wire_transmit(const void *frame, size_t bytes);

#endif
