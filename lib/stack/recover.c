// SPDX-License-Identifier: MIT
/*
 * A process has died while it held the lock. Of the sockets, only the one that it was changing can
 * be wrong, and salvage.c puts that one right. But any list may be torn, so all are made anew.
 * Whoever does this can die too, and the next then begins again.
 */
#include <errno.h>

#include "stack/ate.h"
#include "stack/conn.h"
#include "stack/events.h"
#include "stack/input.h"
#include "stack/listener.h"
#include "stack/salvage.h"
#include "stack/set.h"
#include "stack/table.h"

#define REPEATED_EVENTS (TW_EVENT_OPTIONS | TW_EVENT_READ | TW_EVENT_NOTICE)

static void relink(struct tw_stack *stack, struct tw_sock *sock, const struct tw_pool *pool)
{
	sock->deferred = 0;
	sock->member.queued = false;
	sock->heap_at = 0;
	if (sock->role == TW_ROLE_FREE) {
		sock->next = stack->first_free;
		stack->first_free = sock->index;
		return;
	}
	sock->embryos = 0;
	if (sock->in_table)
		tw_table_link(sock);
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

static void rebuild_lists(struct tw_stack *stack)
{
	struct tw_pool pool = tw_pool_of(stack);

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
}

static void revisit_all(struct tw_stack *stack)
{
	for (uint32_t index = 1; index <= stack->high_water; index++)
		if (tw_sock_at(stack, index)->role != TW_ROLE_FREE)
			revisit(stack, tw_sock_at(stack, index));
	for (uint32_t index = 1; index <= stack->high_water; index++) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (sock->role == TW_ROLE_CONNECTION && sock->listener)
			tw_listener_check_child(sock);
	}
}

void tw_stack_recover(struct tw_stack *stack)
{
	struct tw_sock *damaged;

	if (tw_stack_dead(stack))
		return;
	stack->counters.lock_recoveries++;
	tw_stack_set_time(stack, tw_stack_clock(stack));
	damaged = tw_salvage_begin(stack);
	rebuild_lists(stack);
	if (damaged)
		tw_salvage_end(damaged);
	tw_in_order();
	for (unsigned int port = 0; port < TW_MAX_PORTS; port++)
		stack->senders[port].tx = (struct tw_tx){ 0 }; /* the next send borrows afresh */
	revisit_all(stack);
	tw_in_order();
	stack->changing = 0;
	__atomic_fetch_or(&stack->arena.attention,
			  TW_ATTEND_BACKLOG | TW_ATTEND_SETS | TW_ATTEND_HOPS | TW_ATTEND_GONE,
			  __ATOMIC_SEQ_CST);
}
