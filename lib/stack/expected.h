/* SPDX-License-Identifier: MIT */
/*
 * Classifying a frame by comparison. The rules of uapi/flow.h read only a few fields. Once they
 * have led a plain frame to one socket, that socket expects more with the same bytes there, until
 * anything changes that the rules depend on.
 */
#ifndef TW_STACK_EXPECTED_H
#define TW_STACK_EXPECTED_H

#include "stack/input_fast.h"

#define TW_PLAIN_KIND ((uint32_t)offsetof(struct tw_plain_frame, ip.fragment))

/* Only a hint: tuples that collide take the longer way. */
TW_INLINE uint16_t *tw_expecting(struct tw_stack *stack, const uint8_t *data)
{
	uint64_t words = tw_sum_load(data + TW_PLAIN_ADDRESSES, 8) +
			 (tw_sum_load(data + TW_PLAIN_TRANSPORT, 4) << 16);

	return &stack->expecting[words * stack->table_key >> (64 - TW_TABLE_BITS)];
}

/* Socket 0 is all zero, and expects nothing. */
TW_INLINE struct tw_sock *tw_expectant(struct tw_stack *stack, const struct tw_frame *frame)
{
	return tw_sock_at(stack, *tw_expecting(stack, frame->slots->data));
}

TW_INLINE bool tw_sock_expects(const struct tw_sock *sock, const struct tw_frame *frame)
{
	const struct tw_expected *expected = &sock->expected;
	const uint8_t *data = frame->slots->data;

	return tw_likely(expected->version == tw_stack_of(sock)->flow_version) &&
	       tw_likely(expected->lane == frame->lane) &&
	       tw_likely(tw_sum_load(&expected->tuple.remote_port, 4) ==
			 tw_sum_load(data + TW_PLAIN_TRANSPORT, 4)) &&
	       tw_likely(tw_sum_load(&expected->tuple, 8) ==
			 tw_sum_load(data + TW_PLAIN_ADDRESSES, 8)) &&
	       tw_likely(expected->kind == tw_sum_load(data + TW_PLAIN_KIND, 4)) &&
	       tw_likely(expected->link[0] == tw_sum_load(data, 8)) &&
	       tw_likely(expected->link[1] == tw_sum_load(data + 8, 8));
}

/*
 * The rules have led this frame to `sock` alone. False unless it is plain: good, from the cable,
 * with no VLAN tag, IP option or congestion mark, and not to be stamped.
 */
bool tw_sock_expect(struct tw_sock *sock, const struct tw_frame *frame);

#endif
