/* SPDX-License-Identifier: MIT */
/* What a connection does while its program sends for it. These need sock->delegating. */
#ifndef TW_STACK_DELEGATE_H
#define TW_STACK_DELEGATE_H

#include "stack/conn.h"

/* True if the core is to be given `held_back` in place of the peer's `segment`. */
bool tw_delegate_hold_ack(struct tw_sock *sock, const struct tw_segment *segment,
			  struct tw_segment *held_back);
/* Sends a segment of the core's, if it is one whose number the peer would find old. */
bool tw_delegate_divert(struct tw_sock *sock, const struct tw_segment *segment);

#endif
