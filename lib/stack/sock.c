// SPDX-License-Identifier: MIT
#include "stack/sock.h"

#include <sys/random.h>

#include "base/syscall.h"
#include "stack/input.h"
#include "stack/set.h"
#include "stack/table.h"
#include "stack/timer.h"

/* GRND_INSECURE: the same generator, but it does not hold up a machine that is still booting. */
#define RANDOM_NO_WAIT 4

static void make_keys(struct tw_stack *stack)
{
	tw_syscall(SYS_getrandom, (long)&stack->key, sizeof(stack->key), RANDOM_NO_WAIT);
	stack->table_key = tw_siphash(&stack->key, "table", 5) | 1;
	stack->keyed = true;
}

struct tw_sock *tw_sock_alloc(struct tw_stack *stack, enum tw_role role)
{
	const size_t kept = offsetof(struct tw_sock, shared.state);
	uint32_t index = stack->first_free ?: stack->high_water + 1;
	struct tw_sock *sock = tw_sock_at(stack, index);

	if (index == TW_MAX_SOCKETS) {
		stack->counters.drop_no_slot++;
		return NULL;
	}
	if (!stack->flow_version)
		tw_stack_doubt_flows(stack);
	if (!stack->keyed)
		make_keys(stack);
	if (stack->first_free)
		stack->first_free = sock->next;
	else
		stack->high_water = index;

	/* The generation stays, so that old handles to the slot stay invalid. */
	memset((uint8_t *)sock + kept, 0, sizeof(*sock) - kept);
	sock->index = index;
	sock->serial = ++stack->serials;
	sock->shared.ate_id = -1;
	tw_sock_touch(sock);
	sock->role = role;
	return sock;
}

void tw_sock_free(struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_pool pool = tw_pool_of(stack);

	tw_table_remove(sock);
	if (sock->reserved && !sock->adopted)
		tw_call_about(sock, TW_CALL_FINISH);
	tw_timer_cancel(sock);
	tw_set_forget(sock);
	tw_stream_clear(&pool, &sock->shared.rx);
	sock->role = TW_ROLE_FREE;
	sock->next = stack->first_free;
	stack->first_free = sock->index;
	/* It may have been the last that needed the main ring. */
	if (stack->polled >> TW_OWN_LANE(0))
		tw_stack_use_ports(stack, 0);
}

void tw_sock_finish(struct tw_sock *sock)
{
	/* Out of the table first: the driver hands the flow to Linux from our cursor on. */
	tw_table_remove(sock);
	tw_stack_of(sock)->arena.call.time_wait.enter = false;
	if (sock->adopted || (tw_sock_notices(sock) & TW_NOTICE_RELEASED))
		tw_call_about(sock, TW_CALL_FINISH);
	tw_sock_free(sock);
}

void tw_stack_use_ports(struct tw_stack *stack, uint32_t ports)
{
	const struct tw_arena *arena = &stack->arena;
	uint32_t spared = tw_load(arena->unsteerable) ? 0 : tw_load_acquire(arena->steered);
	uint32_t here = tw_load(arena->ports_here), own = tw_load_acquire(arena->own_rings) & here;
	uint32_t polled = ((stack->ports_used |= ports) & here & ~spared) | own << TW_OWN_LANE(0);

	/* The cursor of a ring that nobody was reading is stale. */
	if (polled & ~stack->polled)
		tw_input_want_backlog(stack);
	tw_store(stack->polled, polled);
}

uint32_t tw_sock_bound_ports(const struct tw_sock *sock)
{
	const struct tw_board *board = tw_board(tw_stack_of(sock));
	uint32_t ports = tw_load(sock->shared.ports), owners = 0;

	if (tw_addr_is_any(sock->tuple.local))
		return ports;
	for (unsigned int port = 0; port < TW_MAX_PORTS; port++)
		if (tw_board_port_has(&board->port[port], TW_ANY_VLAN, sock->tuple.local))
			owners |= 1U << port;
	/* An address that no port has is a group's. */
	return ports & (owners ?: ports);
}

void tw_sock_publish(struct tw_sock *sock, uint32_t state)
{
	uint16_t readiness =
		tw_socket_readiness(sock->shared.kind, state, tw_sock_notices(sock), false);

	if (state != sock->shared.state)
		tw_store_release(sock->shared.state, state);
	sock->news |= readiness & ~sock->readiness;
	sock->readiness = readiness;
	if (sock->news)
		tw_sock_announce(sock);
}

void tw_sock_announce(struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);

	if (sock->shared.set)
		tw_set_notify(sock, sock->news);
	sock->news = 0;
	tw_store_release(stack->changes, stack->changes + 1);
	tw_fence();
	if (tw_load(sock->shared.wanted))
		tw_call_about(sock, TW_CALL_WAKE);
}
