/* SPDX-License-Identifier: MIT */
/* Enough of the card's TCP engine for the rig: it sends the host's payloads, and reflects them. */
#ifndef TESTS_STACK_ENGINE_H
#define TESTS_STACK_ENGINE_H

#include "rig.h"

/* For a node's `engine`. */
void engine_send(struct node *node, const struct tw_ate_record *record);

#endif
