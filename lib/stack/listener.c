// SPDX-License-Identifier: MIT
#include "stack/listener.h"

#include "stack/conn.h"
#include "stack/table.h"

/* A short backlog still lets this many handshakes overlap before it takes SYN cookies. */
#define LEAST_EMBRYOS 128U

#define CLOSING (TW_NOTICE_RELEASED | TW_NOTICE_RX_SHUT)

void tw_listener_start(struct tw_sock *listener)
{
	listener->protocol = TW_PROTO_TCP;
	tw_table_add(listener);
}

/* Linux queues one connection more than the backlog, and ignores SYNs while it is full. */
static bool is_full(const struct tw_sock *listener)
{
	return tw_stream_length(&listener->shared.rx) / sizeof(struct tw_arrival) >
	       tw_load(listener->shared.options.backlog);
}

static uint32_t embryo_limit(const struct tw_sock *listener)
{
	return tw_max(tw_load(listener->shared.options.backlog), LEAST_EMBRYOS);
}

/* NULL, with the drop counted, if there is no slot or it is not `wanted`. */
static struct tw_sock *conceive(struct tw_sock *listener, const struct tw_packet *packet,
				bool wanted)
{
	struct tw_stack *stack = tw_stack_of(listener);
	struct tw_sock *child;

	if (!wanted || is_full(listener)) {
		stack->counters.drop_listen_queue_full++;
		return NULL;
	}
	child = tw_sock_alloc(stack, TW_ROLE_CONNECTION);
	if (!child)
		return NULL;
	child->listener = listener->index;
	child->embryo = true;
	listener->embryos++;
	child->tuple = child->shared.tuple = packet->tuple;
	child->shared.kind = TW_KIND_STREAM;
	child->shared.options = listener->shared.options;
	child->shared.ports = listener->shared.ports;
	return child;
}

/* False, with the child freed, if another listener of the group has the connection. */
static bool reserve(struct tw_sock *listener, struct tw_sock *child)
{
	struct tw_stack *stack = tw_stack_of(listener);

	if (!(listener->shared.options.flags & TW_OPTION_REUSEPORT))
		return true;
	stack->arena.call.child = child->index;
	stack->arena.call.tuple = child->tuple;
	child->reserved = true;
	if (!tw_call_about(listener, TW_CALL_RESERVE))
		return true;
	stack->counters.drop_tuple_taken++;
	tw_listener_lose(child);
	tw_sock_free(child);
	return false;
}

/* False if the SYN is another listener's. */
static bool answer(struct tw_sock *listener, const struct tw_packet *packet)
{
	bool crowded = listener->embryos >= embryo_limit(listener);
	bool cookies = listener->shared.options.flags & TW_OPTION_COOKIES;
	struct tw_sock *child = conceive(listener, packet, !crowded || cookies);

	if (!child)
		return true;
	if (!crowded) {
		if (!reserve(listener, child))
			return false;
		tw_conn_answer(child, &packet->tcp);
		return true;
	}
	listener->cookies_until = tw_stack_of(listener)->now + 2 * TW_TCP_COOKIE_PERIOD;
	tw_conn_send_cookie(child, &packet->tcp);
	tw_listener_lose(child);
	tw_sock_free(child);
	return true;
}

/* While no cookie is out, nobody gets to guess at one. */
static bool redeem(struct tw_sock *listener, const struct tw_packet *packet)
{
	const struct tw_stack *stack = tw_stack_of(listener);
	struct tw_segment syn;
	struct tw_sock *child;

	if (stack->now >= listener->cookies_until ||
	    !tw_tcp_check_cookie(&stack->key, &packet->tuple, stack->now, &packet->tcp, &syn))
		return false;
	child = conceive(listener, packet, true);
	if (!child)
		return true;
	if (!reserve(listener, child))
		return false;
	tw_conn_redeem(child, &syn, packet);
	return true;
}

bool tw_listener_input(struct tw_sock *listener, const struct tw_packet *packet)
{
	if (packet->protocol != TW_PROTO_TCP)
		return false;
	return tw_tcp_is_request(&packet->tcp) ? answer(listener, packet)
					       : redeem(listener, packet);
}

void tw_listener_lose(struct tw_sock *child)
{
	tw_sock_at(tw_stack_of(child), child->listener)->embryos--;
	child->embryo = false;
}

/* TCP_DEFER_ACCEPT: a connection is kept back until it has something to say, or for a time. */
static bool kept_back(struct tw_sock *child)
{
	uint64_t now = tw_stack_of(child)->now;

	if (!child->arrive_at)
		child->arrive_at = now + child->shared.options.defer_accept * 1000000ULL;
	return now < child->arrive_at && !tw_sock_has_data(child) && !tw_tcp_rx_ended(&child->tcp);
}

void tw_listener_arrive(struct tw_sock *child)
{
	struct tw_stack *stack = tw_stack_of(child);
	struct tw_sock *listener = tw_sock_at(stack, child->listener);
	struct tw_arrival arrival = { child->index, child->tuple };
	struct tw_pool pool = tw_pool_of(stack);

	if (kept_back(child)) {
		tw_sock_wake_by(child, child->arrive_at);
		return;
	}
	tw_step_begin(stack, TW_STEP_ARRIVE, listener->shared.rx.tail);
	if (tw_stream_append(&pool, &listener->shared.rx, &arrival, sizeof(arrival))) {
		tw_step_end(stack);
		tw_sock_wake_by(child, stack->now + TW_STARVED_US);
		return;
	}
	child->pulled_at = 0;
	tw_listener_lose(child);
	tw_step_end(stack);
	listener->news |= TW_NEWS_DATA;
	tw_sock_announce(listener);
}

/* The child goes at its next update, whether or not the listener is still there. */
static void abandon(struct tw_sock *child)
{
	tw_conn_abort(child, 0);
	child->orphaned = true;
	tw_in_order();
	if (child->embryo)
		tw_listener_lose(child);
	tw_in_order();
	child->listener = 0;
}

/* Resets the connections that nobody will now accept. */
static void abandon_children(struct tw_sock *listener)
{
	struct tw_stack *stack = tw_stack_of(listener);
	struct tw_pool pool = tw_pool_of(stack);
	struct tw_arrival arrival;

	while (tw_stream_read(&pool, &listener->shared.rx, &arrival, sizeof(arrival)))
		abandon(tw_sock_at(stack, arrival.socket));
	for (uint32_t index = 1; index <= stack->high_water && listener->embryos; index++) {
		struct tw_sock *child = tw_sock_at(stack, index);

		if (child->role == TW_ROLE_CONNECTION && child->embryo &&
		    child->listener == listener->index)
			abandon(child);
	}
	tw_sock_touch(listener);
}

void tw_listener_check_child(struct tw_sock *child)
{
	struct tw_sock *listener = tw_sock_at(tw_stack_of(child), child->listener);

	if (listener->role != TW_ROLE_LISTENER || !(tw_sock_notices(listener) & CLOSING))
		return;
	abandon_children(listener);
	abandon(child);
}

void tw_listener_update(struct tw_sock *listener)
{
	struct tw_stack *stack = tw_stack_of(listener);
	struct tw_pool pool = tw_pool_of(stack);
	uint32_t notices = tw_sock_notices(listener);

	tw_sock_touch(listener);
	if (notices & CLOSING) {
		tw_table_remove(listener);
		abandon_children(listener);
	}
	if (notices & TW_NOTICE_RELEASED) {
		tw_sock_finish(listener);
		return;
	}
	tw_stack_use_ports(stack, tw_sock_bound_ports(listener));
	tw_stream_trim(&pool, &listener->shared.rx, false);
	tw_sock_publish(listener, 0);
}
