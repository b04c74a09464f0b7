/* SPDX-License-Identifier: MIT */
/* Enough of the card's TCP engine for the rig: it sends the host's payloads, and reflects them. */
#ifndef TESTS_STACK_ENGINE_H
#define TESTS_STACK_ENGINE_H

#include "rig.h"

/* For a node's `engine`. */
void engine_send(struct node *node, const struct tw_ate_record *record);

/* The same in parts, for a test that plays user logic, or that loses reflections. */
struct tw_span engine_payload(const struct tw_ate_record *record);
bool engine_window_available(const struct node *node, uint16_t id, size_t length);
/* Moves the sequence number on, and returns the frame's length. */
size_t engine_build(struct node *node, uint16_t id, struct tw_span payload,
		    uint8_t frame[RIG_FRAME_BYTES]);

#endif
