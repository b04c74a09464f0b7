/* SPDX-License-Identifier: MIT */
/* What sockets of every role share: a slot, work put off until later, and news for waiters. */
#ifndef TW_STACK_SOCK_H
#define TW_STACK_SOCK_H

#include <poll.h>

#include "stack/lock.h"

/* Work that is put off waits no longer than this while the program goes on making calls. */
#define TW_DEFER_US 50

/* How soon to try again when the pool of chunks is empty. */
#define TW_STARVED_US 10000

#define TW_NEWS_DATA (POLLIN | POLLRDNORM)

/* A zeroed slot, already touched, or NULL if all are in use. */
struct tw_sock *tw_sock_alloc(struct tw_stack *stack, enum tw_role role);
/* Gives back its chunks and its slot. It must not be deferred. */
void tw_sock_free(struct tw_sock *sock);
/* The end of a socket that the module has released, or never had. */
void tw_sock_finish(struct tw_sock *sock);

/* No socket is to expect its frames until the rules have been asked again; see stack/expected.h. */
static inline void tw_stack_doubt_flows(struct tw_stack *stack)
{
	stack->flow_version = (stack->flow_version + 1) ?: 1;
}

/* Starts reading the rings of these ports. */
void tw_stack_use_ports(struct tw_stack *stack, uint32_t ports);
/* Those of a listener's or UDP socket's ports on which frames for it can arrive. */
uint32_t tw_sock_bound_ports(const struct tw_sock *sock);

/* Sets the state that readers and the module see, and announces what that changes. */
void tw_sock_publish(struct tw_sock *sock, uint32_t state);
/* Tells spinning threads, the socket's epoll set and waiters in the kernel of its `news`. */
void tw_sock_announce(struct tw_sock *sock);

#define TW_DEFER_SEGMENTS 1 /* only what tw_tcp_took() has noted */
#define TW_DEFER_ANYTHING 2

/* Has the next tw_stack_settle() bring the socket up to date. */
TW_INLINE void tw_sock_defer_for(struct tw_sock *sock, uint8_t reason)
{
	struct tw_stack *stack = tw_stack_of(sock);

	if (sock->deferred) {
		sock->deferred |= reason;
		return;
	}
	sock->deferred = reason;
	sock->next_deferred = stack->deferred;
	tw_store(stack->deferred, sock->index);
	if (stack->now + TW_DEFER_US < stack->arena.deadline)
		tw_store(stack->arena.deadline, stack->now + TW_DEFER_US);
}

TW_INLINE void tw_sock_defer(struct tw_sock *sock)
{
	tw_sock_defer_for(sock, TW_DEFER_ANYTHING);
}

/* Asks for an update by `when`, apart from the core's timers. */
static inline void tw_sock_wake_by(struct tw_sock *sock, uint64_t when)
{
	if (!sock->wake_at || when < sock->wake_at)
		sock->wake_at = when;
}

/* Moves the head of its queue on from `head`. False if the module has read those bytes first. */
TW_INLINE bool tw_sock_consume(struct tw_sock *sock, uint64_t head, size_t bytes)
{
	if (!tw_stream_consume(&sock->shared.rx, head, bytes))
		return false;
	sock->consumed = true;
	tw_sock_defer(sock);
	return true;
}

static inline uint32_t tw_sock_notices(const struct tw_sock *sock)
{
	return tw_load_acquire(sock->shared.notices);
}

static inline bool tw_sock_has_data(const struct tw_sock *sock)
{
	return tw_stream_length(&sock->shared.rx) != 0;
}

#endif
