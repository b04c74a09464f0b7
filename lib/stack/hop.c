// SPDX-License-Identifier: MIT
#include "stack/hop.h"

#define DEFAULT_MTU 1500
#define LEAST_MTU   68

/* A connection that has not been accepted has no kernel socket to route by but its listener's. */
static struct tw_hop ask(struct tw_sock *sock, struct tw_addr to, __be16 port)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_call *call = &stack->arena.call;
	struct tw_hop hop;
	long error;

	call->socket = sock->listener ?: sock->index;
	call->to = to;
	call->to_port = port;
	call->hop = (struct tw_hop){ .source = sock->tuple.local };
	error = tw_call(stack, TW_CALL_HOP);
	hop = error ? (struct tw_hop){ .state = TW_HOP_FAILED, .error = -error } : call->hop;
	if (hop.state == TW_HOP_FAILED)
		hop.version = 0; /* asking again is what makes the kernel try again */
	if (hop.mtu < LEAST_MTU)
		hop.mtu = sock->hop.mtu ?: DEFAULT_MTU;
	hop.mtu = tw_min((int)hop.mtu, TW_MAX_MTU);
	return hop;
}

void tw_hop_refresh(struct tw_sock *sock)
{
	sock->hop = ask(sock, sock->tuple.remote, sock->tuple.remote_port);
}

void tw_hop_choose(struct tw_sock *sock, struct tw_addr to, __be16 port)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint64_t mixed = (to.v4 | (uint64_t)sock->serial << 32) * stack->table_key;
	struct tw_cached_hop *cached = &stack->hops[(mixed >> 48) % TW_CACHED_HOPS];

	if (cached->serial != sock->serial || !tw_addr_equal(cached->to, to) ||
	    !tw_hop_serves(stack, &cached->hop, port))
		*cached = (struct tw_cached_hop){ sock->serial, to, ask(sock, to, port) };
	sock->hop = cached->hop;
	sock->hop_to = to;
}

void tw_hop_forget(struct tw_sock *sock)
{
	sock->serial = ++tw_stack_of(sock)->serials;
	sock->hop.version = 0;
	sock->template.hop_version = 0;
}
