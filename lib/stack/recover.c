// SPDX-License-Identifier: MIT
/*
 * A process has died while it held the lock. Of the sockets, only the one that it was changing can
 * be wrong, and that one is emptied and reset. But any list may be torn, so all are made anew.
 */
#include <errno.h>

#include "stack/ate.h"
#include "stack/conn.h"
#include "stack/events.h"
#include "stack/input.h"
#include "stack/set.h"
#include "stack/table.h"

#define REPEATED_EVENTS (TW_EVENT_OPTIONS | TW_EVENT_READ | TW_EVENT_NOTICE)

/* A listener's queue changes by single stores, so it is whole at any moment. */
static void empty(struct tw_sock *sock)
{
	if (sock->role == TW_ROLE_LISTENER)
		return;
	tw_stream_forget(&sock->shared.rx);
	if (sock->role == TW_ROLE_CONNECTION)
		tw_tcp_forget(&sock->tcp);
	if (sock->has_ate)
		tw_stream_forget(&tw_ate_of(sock)->staged);
}

static void relink(struct tw_stack *stack, struct tw_sock *sock, const struct tw_pool *pool)
{
	bool was_in_table = sock->in_table;

	sock->deferred = sock->in_table = sock->member.queued = false;
	sock->heap_at = 0;
	if (sock->role == TW_ROLE_FREE) {
		sock->next = stack->first_free;
		stack->first_free = sock->index;
		return;
	}
	sock->embryos = 0;
	if (was_in_table)
		tw_table_add(sock);
	tw_stream_keep(pool, &sock->shared.rx);
	if (sock->role == TW_ROLE_CONNECTION)
		tw_tcp_keep(&sock->tcp, pool);
	else
		tw_udp_of(sock)->in_groups = false; /* its update enters it again */
	if (sock->has_ate)
		tw_stream_keep(pool, &tw_ate_of(sock)->staged);
}

/* Events that the holder had taken are gone, so each socket is treated as having had them all. */
static void revisit(struct tw_stack *stack, struct tw_sock *sock)
{
	uint32_t events = REPEATED_EVENTS | tw_take(sock->shared.events);

	if (!sock->adopted && !sock->embryo && tw_call_about(sock, TW_CALL_WAKE) != -ENOENT)
		events |= TW_EVENT_ADOPTED;
	if (sock->role == TW_ROLE_OFFERED && !(events & TW_EVENT_ADOPTED)) {
		tw_sock_finish(sock);
		return;
	}
	if (sock->embryo)
		tw_sock_at(stack, sock->listener)->embryos++;
	sock->news |= sock->readiness | (tw_sock_has_data(sock) ? TW_NEWS_DATA : 0);
	tw_events_apply(sock, events);
}

void tw_stack_recover(struct tw_stack *stack)
{
	struct tw_sock *damaged = stack->changing ? tw_sock_at(stack, stack->changing) : NULL;
	struct tw_pool pool = tw_pool_of(stack);

	if (tw_stack_dead(stack))
		return;
	stack->counters.lock_recoveries++;
	tw_stack_set_time(stack, tw_stack_clock(stack));
	if (damaged && damaged->role != TW_ROLE_FREE)
		empty(damaged);

	memset(stack->table, 0, sizeof(stack->table));
	memset(stack->groups, 0, sizeof(stack->groups));
	stack->first_free = stack->timer_count = stack->deferred = 0;
	tw_set_empty_all(stack);
	tw_pool_rebuild_begin(&pool);
	for (uint32_t index = stack->high_water; index; index--) {
		tw_sock_at(stack, index)->index = index;
		relink(stack, tw_sock_at(stack, index), &pool);
	}
	tw_pool_rebuild_end(&pool);
	for (unsigned int port = 0; port < TW_MAX_PORTS; port++)
		stack->senders[port].tx = (struct tw_tx){ 0 }; /* the next send borrows afresh */

	if (damaged && damaged->role == TW_ROLE_CONNECTION)
		tw_conn_abort(damaged, ECONNABORTED);
	for (uint32_t index = 1; index <= stack->high_water; index++)
		if (tw_sock_at(stack, index)->role != TW_ROLE_FREE)
			revisit(stack, tw_sock_at(stack, index));
	__atomic_fetch_or(&stack->arena.attention,
			  TW_ATTEND_BACKLOG | TW_ATTEND_SETS | TW_ATTEND_HOPS, __ATOMIC_SEQ_CST);
}
