/* SPDX-License-Identifier: MIT */
/*
 * One timer a socket, in a heap. A timer only ever moves earlier: one that fires before its socket
 * needs it is set again then. So a busy connection, whose deadlines recede, leaves the heap alone.
 */
#ifndef TW_STACK_TIMER_H
#define TW_STACK_TIMER_H

#include "stack/map.h"

void tw_timer_advance(struct tw_sock *sock, uint64_t when);
void tw_timer_cancel(struct tw_sock *sock);

/* Makes sure that the socket's timer fires by `when`, which may be TW_NEVER. */
static inline void tw_timer_need(struct tw_sock *sock, uint64_t when)
{
	if (when < (sock->heap_at ? sock->timer_at : TW_NEVER))
		tw_timer_advance(sock, when);
}

/* The socket whose timer is the earliest, or NULL. */
static inline struct tw_sock *tw_timer_first(const struct tw_stack *stack)
{
	return stack->timer_count ? tw_sock_at(stack, stack->timers[1]) : NULL;
}

#endif
