/* SPDX-License-Identifier: MIT */
/*
 * The receive fast paths, for plain frames. Each gives up, having changed nothing that anybody can
 * see, unless all is as expected; input.c then finds out what is wrong.
 */
#ifndef TW_NATIVE_PLAIN_H
#define TW_NATIVE_PLAIN_H

#include "native/body.h"
#include "native/device.h"
#include "native/endpoint.h"
#include "tcp/fast.h"

#define TW_PLAIN_LEAST (TW_PLAIN_TRANSPORT + sizeof(struct tw_udp_header))

typedef __be16 tw_loose_be16 __attribute__((aligned(1), may_alias));

/*
 * The bytes after the sound IP header of a whole packet of `protocol` for this device, or 0. The
 * frame has at least TW_PLAIN_LEAST bytes.
 */
TW_INLINE uint32_t tw_plain_transport_bytes(const struct tw_device *device, const uint8_t *frame,
					    uint32_t length, uint8_t protocol)
{
	const uint32_t kind = tw_be16(TW_ETH_IPV4) | TW_IP_PLAIN << 16;
	const uint32_t whole = tw_be16(TW_IP_MORE_FRAGMENTS | TW_IP_OFFSET_MASK) | 0xffU << 24;
	uint32_t total = tw_be16(*(const volatile tw_loose_be16 *)(frame + 16));

	if ((tw_sum_load(frame + 20, 4) & whole) != (uint32_t)protocol << 24 ||
	    tw_unlikely((tw_sum_load(frame + 12, 4) & 0xffffff) != kind) ||
	    tw_unlikely(!tw_device_is_addressed(device, frame)) ||
	    tw_unlikely(total - sizeof(struct tw_ip_header) > length - TW_PLAIN_TRANSPORT) ||
	    tw_unlikely(!tw_sum_balances(
		    tw_sum_words(0, frame + TW_LINK_BYTES, sizeof(struct tw_ip_header)))))
		return 0;
	return total - sizeof(struct tw_ip_header);
}

/* The pseudo-header and TCP's own. `stamped` is a constant, here and below. */
TW_INLINE uint64_t tw_plain_tcp_sum(const uint8_t *frame, uint32_t length, bool stamped)
{
	return tw_sum_words((TW_PROTO_TCP + length) << 8, frame + TW_PLAIN_ADDRESSES,
			    TW_PLAIN_TRANSPORT - TW_PLAIN_ADDRESSES +
				    tw_tcp_header_length(stamped));
}

/* Where the payload goes, if the segment of `length` bytes is predicted and it fits one chunk. */
TW_INLINE uint8_t *tw_plain_room(struct tickwire_context *context, struct tw_body *body,
				 const uint8_t *frame, uint32_t length, bool stamped)
{
	uint32_t bytes = length - tw_tcp_header_length(stamped);

	if (tw_unlikely(length <= tw_tcp_header_length(stamped)) ||
	    !tw_tcp_predicted(&body->tcp, (const void *)(frame + TW_PLAIN_TRANSPORT), bytes,
			      stamped))
		return NULL;
	return tw_body_room(context, body, bytes);
}

/* The payload there has proved sound. */
TW_INLINE void tw_plain_took(struct tickwire_context *context, struct tw_endpoint *endpoint,
			     struct tw_body *body, struct tw_tcp_note note, uint32_t bytes)
{
	tw_tcp_took(&body->tcp, note, bytes);
	body->rx.tail += bytes;
	tw_endpoint_defer(context, endpoint);
}

/* It has not, and a chunk may have been taken for nothing. */
static inline void tw_plain_forsake(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	endpoint->consumed = true;
	tw_endpoint_defer(context, endpoint);
}

#endif
