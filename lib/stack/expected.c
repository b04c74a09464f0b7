// SPDX-License-Identifier: MIT
#include "stack/expected.h"

bool tw_sock_expect(struct tw_sock *sock, const struct tw_frame *frame)
{
	const struct tw_plain_frame *plain = (const void *)frame->slots->data;
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_expected *expected = &sock->expected;
	const uint8_t *data = frame->slots->data;

	if (!tw_frame_is_good(frame) || tw_frame_tagged(data) ||
	    plain->ip.version_length != TW_IP_PLAIN ||
	    (plain->ip.tos & TW_IP_ECN_MASK) == TW_IP_CE || plain->ip.protocol != sock->protocol ||
	    sock->role == TW_ROLE_LISTENER || tw_is_odd_source(plain->ip.source) ||
	    (sock->protocol == TW_PROTO_UDP && tw_lane_is_own(frame->lane)) ||
	    (sock->shared.options.stamps & TW_STAMP_RX) ||
	    (tw_sock_notices(sock) & TW_NOTICE_UNCLAIMED))
		return false;
	expected->version = 0;
	tw_in_order();
	memcpy(expected->link, data, sizeof(expected->link));
	memcpy(&expected->tuple, data + TW_PLAIN_ADDRESSES, sizeof(expected->tuple));
	expected->kind = tw_sum_load(data + TW_PLAIN_KIND, 4);
	expected->lane = frame->lane;
	*tw_expecting(stack, data) = sock->index;
	/* These must be the bytes that the rules read. */
	if (!tw_frame_intact(frame))
		return false;
	tw_in_order();
	expected->version = stack->flow_version;
	return true;
}
