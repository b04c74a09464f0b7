// SPDX-License-Identifier: MIT
/* A socket's state, as its program may ask for it. */
#include "stack/api.h"
#include "stack/ate.h"

bool tw_describe(struct tw_handle handle, struct tw_description *description)
{
	struct tw_sock *sock = handle.sock;
	struct tw_stack *stack = tw_stack_of(sock);
	bool known;

	*description = (struct tw_description){ 0 };
	tw_lock(stack);
	known = tw_handle_valid(handle) && !tw_is_datagram(handle);
	if (known && sock->role == TW_ROLE_LISTENER) {
		description->arrivals =
			tw_stream_length(&sock->shared.rx) / sizeof(struct tw_arrival);
	} else if (known) {
		tw_tcp_stats(&sock->tcp, &description->tcp);
		if (sock->has_ate)
			description->tcp.unsent += tw_ate_staged(sock);
		description->state = tw_tcp_state(&sock->tcp);
		description->mtu = sock->hop.mtu;
	}
	tw_unlock(stack);
	return known;
}
