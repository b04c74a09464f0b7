/* SPDX-License-Identifier: MIT */
/* Acting on what the module has told the stack. */
#ifndef TW_STACK_EVENTS_H
#define TW_STACK_EVENTS_H

#include "stack/sock.h"

/* Every bit of the attention word but TW_ATTEND_BACKLOG. */
void tw_events_attend(struct tw_stack *stack, uint32_t attention);

/* One socket's TW_EVENT_ bits. Any of them may be repeated without harm. */
void tw_events_apply(struct tw_sock *sock, uint32_t events);

#endif
