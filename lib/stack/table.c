// SPDX-License-Identifier: MIT
#include "stack/table.h"

static uint16_t *bucket_of(const struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);

	return &stack->table[tw_table_bucket(stack, &sock->tuple)];
}

void tw_table_link(struct tw_sock *sock)
{
	uint16_t *bucket = bucket_of(sock);

	sock->next = *bucket;
	*bucket = sock->index;
}

void tw_table_add(struct tw_sock *sock)
{
	if (!sock->in_table)
		tw_table_link(sock);
	tw_in_order();
	sock->in_table = true;
}

void tw_table_remove(struct tw_sock *sock)
{
	uint16_t *link = bucket_of(sock);

	sock->expected.version = 0;
	if (!sock->in_table)
		return;
	while (*link && *link != sock->index)
		link = &tw_sock_at(tw_stack_of(sock), *link)->next;
	if (*link)
		*link = sock->next;
	sock->in_table = false;
}

bool tw_table_has_listener(const struct tw_stack *stack, const struct tw_tuple *name)
{
	for (uint16_t index = stack->table[tw_table_bucket(stack, name)]; index;) {
		const struct tw_sock *sock = tw_sock_at(stack, index);

		if (tw_sock_matches(sock, TW_PROTO_TCP, name))
			return true;
		index = sock->next;
	}
	return false;
}

/* What the driver has put in the backlog is ours, even if the shares have changed since. */
static struct tw_sock *find_member(struct tw_sock *first, const struct tw_tuple *tuple,
				   const struct tw_frame *frame)
{
	for (uint16_t index = first->index; index;) {
		struct tw_sock *sock = tw_sock_at(tw_stack_of(first), index);

		if (tw_sock_matches(sock, first->protocol, &first->tuple) &&
		    tw_sock_hears(sock, frame) &&
		    tw_share_takes(tw_load(sock->shared.share), tuple))
			return sock;
		index = sock->next;
	}
	return frame->ring ? NULL : first;
}

struct tw_sock *tw_table_find_bound(const struct tw_stack *stack, int protocol,
				    const struct tw_tuple *tuple, const struct tw_frame *frame)
{
	struct tw_tuple key = { .local = tuple->local, .local_port = tuple->local_port };
	struct tw_sock *sock;

	if (!tw_board_port_has(&tw_board(stack)->port[tw_frame_port(frame)], frame->vlan,
			       tuple->local))
		return NULL;
	sock = tw_table_find(stack, protocol, &key, frame);
	if (!sock) {
		key.local = (struct tw_addr){ 0 };
		sock = tw_table_find(stack, protocol, &key, frame);
	}
	return sock && tw_load(sock->shared.share) ? find_member(sock, tuple, frame) : sock;
}
