/* SPDX-License-Identifier: MIT */
/* The stack's side of epoll: for each shadowed set, a list of the members that may be ready. */
#ifndef TW_STACK_SET_H
#define TW_STACK_SET_H

#include "stack/sock.h"

/* These need the lock. The calls that the preload makes are in stack/api.h. */

/* The poll events `news` have happened to a member. */
void tw_set_notify(struct tw_sock *sock, uint32_t news);
/* Takes the socket out of its set, if it has one. */
void tw_set_forget(struct tw_sock *sock);

/* For TW_ATTEND_SETS. */
void tw_set_attend(struct tw_stack *stack);
void tw_set_hand_back_all(struct tw_stack *stack);
/* For recovery: forgets every ready list. */
void tw_set_empty_all(struct tw_stack *stack);

#endif
