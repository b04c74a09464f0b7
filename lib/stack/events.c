// SPDX-License-Identifier: MIT
#include "stack/events.h"

#include <errno.h>

#include "stack/api.h"
#include "stack/conn.h"
#include "stack/input.h"
#include "stack/listener.h"
#include "stack/output.h"
#include "stack/set.h"

static void start(struct tw_sock *sock)
{
	if (sock->shared.kind != TW_KIND_DATAGRAM)
		sock->tuple = sock->shared.tuple;
	tw_in_order();
	switch (sock->shared.kind) {
	case TW_KIND_STREAM:
		sock->role = TW_ROLE_CONNECTION;
		tw_conn_connect(sock);
		return;
	case TW_KIND_LISTENER:
		sock->role = TW_ROLE_LISTENER;
		tw_listener_start(sock);
		break;
	default:
		sock->role = TW_ROLE_DATAGRAM;
		break;
	}
	/* Only the driver knows which frames came before its claim, and went to Linux. */
	tw_input_want_backlog(tw_stack_of(sock));
}

static void adopted(struct tw_sock *sock)
{
	sock->listener = 0;
	tw_in_order();
	sock->adopted = true;
	if (sock->role == TW_ROLE_OFFERED) {
		start(sock);
	} else if (sock->flow_over) {
		/* It was reset while it waited to be accepted. */
		tw_stack_of(sock)->arena.call.time_wait.enter = false;
		tw_call_about(sock, TW_CALL_CLOSED);
	}
}

/* The module's readers and writers know of these already; the library's do not. */
static void note_notices(struct tw_sock *sock)
{
	uint32_t notices = tw_sock_notices(sock);

	if (notices & TW_NOTICE_UNDERNEATH)
		sock->news |= TW_NEWS_DATA;
	if (notices & TW_NOTICE_POLLERR)
		sock->news |= POLLERR;
	if (notices & TW_NOTICE_RELEASED) {
		sock->released_at = tw_stack_of(sock)->now;
		tw_set_forget(sock);
		sock->news |= POLLHUP; /* for a thread that was spinning on it */
		tw_sock_announce(sock);
	}
}

void tw_events_apply(struct tw_sock *sock, uint32_t events)
{
	if (sock->role == TW_ROLE_FREE || !events)
		return;
	tw_sock_touch(sock);
	/* What a UDP socket binds or joins can take frames from another. */
	if (sock->shared.kind == TW_KIND_DATAGRAM && events != TW_EVENT_READ)
		tw_stack_doubt_flows(tw_stack_of(sock));
	else if (events != TW_EVENT_READ)
		sock->expected.version = 0;
	if ((events & TW_EVENT_ADOPTED) && !sock->adopted)
		adopted(sock);
	if (events & TW_EVENT_OPTIONS)
		tw_hop_forget(sock);
	/* Of both, the order is not known, and a needless ACK does less harm than a late one. */
	if ((events & (TW_EVENT_QUICKACK | TW_EVENT_SLOWACK)) && sock->role == TW_ROLE_CONNECTION)
		tw_conn_set_quickack(sock, events & TW_EVENT_QUICKACK);
	if ((events & TW_EVENT_PUSH) && sock->role == TW_ROLE_CONNECTION)
		tw_conn_push(sock);
	if ((events & TW_EVENT_LOW_WATER) && (tw_sock_readiness(sock) & POLLIN))
		sock->news |= TW_NEWS_DATA;
	if (events & TW_EVENT_ROOM)
		sock->news |= POLLOUT | POLLWRNORM;
	if (events & TW_EVENT_READ)
		sock->consumed = true;
	if (events & TW_EVENT_NOTICE)
		note_notices(sock);
	tw_sock_defer(sock);
}

static void take_marked(struct tw_stack *stack)
{
	struct tw_arena *arena = &stack->arena;

	for (unsigned int group = 0; group * 64 * 64 <= stack->high_water; group++)
		for (uint64_t words = tw_take(arena->marked_words[group]); words;
		     words &= words - 1) {
			unsigned int word = group * 64 + __builtin_ctzll(words);

			for (uint64_t bits = tw_take(arena->marked[word]); bits; bits &= bits - 1) {
				struct tw_sock *sock =
					tw_sock_at(stack, word * 64 + __builtin_ctzll(bits));

				tw_events_apply(sock, tw_take(sock->shared.events));
			}
		}
}

/* Other connections find the new version when they next send. These cannot wait for that. */
static void follow_routes(struct tw_stack *stack)
{
	tw_stack_doubt_flows(stack);
	tw_stack_use_ports(stack, 0);
	tw_input_want_backlog(stack);
	for (uint32_t index = 1; index <= stack->high_water; index++) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (sock->role == TW_ROLE_LISTENER || sock->role == TW_ROLE_DATAGRAM ||
		    (sock->role == TW_ROLE_CONNECTION &&
		     (sock->has_ate || tw_tcp_state(&sock->tcp) == TW_TCP_SYN_SENT)))
			tw_sock_defer(sock);
	}
}

/* The board's entry for a port that has gone may be another card's by now. */
static bool has_address(const struct tw_stack *stack, struct tw_addr addr)
{
	uint32_t left = stack->arena.ports & ~tw_load_acquire(stack->arena.ports_gone);

	for (unsigned int port = 0; port < TW_MAX_PORTS; port++)
		if ((left >> port & 1) &&
		    tw_board_port_has(&tw_board(stack)->port[port], TW_ANY_VLAN, addr))
			return true;
	return false;
}

static TW_COLD void abort_stranded(struct tw_stack *stack)
{
	uint32_t gone = tw_load_acquire(stack->arena.ports_gone);

	for (uint32_t index = 1; gone && index <= stack->high_water; index++) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (sock->role != TW_ROLE_CONNECTION || sock->flow_over ||
		    tw_tcp_state(&sock->tcp) == TW_TCP_CLOSED)
			continue;
		if (!has_address(stack, sock->tuple.local) ||
		    (sock->has_ate && (gone >> sock->shared.ate_port & 1)))
			tw_conn_abort(sock, ECONNABORTED);
	}
}

void tw_events_attend(struct tw_stack *stack, uint32_t attention)
{
	if (attention & TW_ATTEND_SOCKETS)
		take_marked(stack);
	if (attention & TW_ATTEND_SETS)
		tw_set_attend(stack);
	if (attention & TW_ATTEND_HOPS)
		follow_routes(stack);
	if (attention & TW_ATTEND_GONE)
		abort_stranded(stack);
	if (attention & TW_ATTEND_PAGES)
		tw_output_repay_idle(stack);
	if (attention & TW_ATTEND_CAPTURE)
		tw_output_repay_all(stack);
}
