/* SPDX-License-Identifier: MIT */
/* The one socket that a dead holder of the lock was changing. Either step can be begun again. */
#ifndef TW_STACK_SALVAGE_H
#define TW_STACK_SALVAGE_H

#include "stack/sock.h"

/* Before the pool is rebuilt. Returns the socket, which is left touched, or NULL. */
struct tw_sock *tw_salvage_begin(struct tw_stack *stack);
/* Once the lists are whole, and before anything else sends or calls. It may free the socket. */
void tw_salvage_end(struct tw_sock *sock);

#endif
