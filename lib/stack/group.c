// SPDX-License-Identifier: MIT
#include "stack/group.h"

#include "stack/input.h"

static uint16_t *bucket_of(const struct tw_sock *sock)
{
	return &tw_stack_of(sock)->groups[tw_be16(sock->tuple.local_port) % TW_GROUP_BUCKETS];
}

void tw_group_remove(struct tw_sock *sock)
{
	uint16_t *link = bucket_of(sock);

	if (!tw_udp_of(sock)->in_groups)
		return;
	while (*link && *link != sock->index)
		link = &tw_udp_of(tw_sock_at(tw_stack_of(sock), *link))->next_in_groups;
	if (*link)
		*link = tw_udp_of(sock)->next_in_groups;
	tw_udp_of(sock)->in_groups = false;
}

void tw_group_follow(struct tw_sock *sock)
{
	uint32_t changes = tw_load_acquire(tw_groups_of(sock)->changes);
	struct tw_udp *udp = tw_udp_of(sock);

	/* Only the driver knows which frames came before the change, and went to Linux. */
	if (changes != udp->group_changes)
		tw_input_want_backlog(tw_stack_of(sock));
	udp->group_changes = changes;
	if (!tw_groups_of(sock)->listening) {
		tw_group_remove(sock);
	} else if (!udp->in_groups) {
		udp->next_in_groups = *bucket_of(sock);
		*bucket_of(sock) = sock->index;
		udp->in_groups = true;
	}
}
