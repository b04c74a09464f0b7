/* SPDX-License-Identifier: MIT */
/* A connection's segments on their way to its device. */
#ifndef TW_NATIVE_SEGMENT_H
#define TW_NATIVE_SEGMENT_H

#include "native/device.h"
#include "tcp/fast.h"
#include "wire/build.h"

#define TW_NATIVE_TTL 64
/* What the sum of an IP header of ours has, beyond that of its pseudo-header. */
#define TW_NATIVE_IP_SUM                                                                     \
	(TW_IP_PLAIN + tw_be16(sizeof(struct tw_ip_header)) + tw_be16(TW_IP_DONT_FRAGMENT) + \
	 TW_NATIVE_TTL)

/* Ties the endpoint to a device and a tuple, and makes its headers. */
void tw_segment_prepare(struct tw_endpoint *endpoint, struct tw_device *device,
			const struct tw_tuple *tuple);
/* Finds the next hop's MAC address. Fails as tw_neighbour_find() does, or with -ENETUNREACH. */
int tw_segment_route(struct tickwire_context *context, struct tw_endpoint *endpoint);

/* The core's `emit`, for the context's current endpoint. */
void tw_segment_emit(void *context, const struct tw_segment *segment);
/* Makes the context's `io` fit to answer a segment that has no connection. */
void tw_segment_face_stranger(struct tickwire_context *context, struct tw_device *device,
			      const struct tw_tuple *tuple);
/* Resets the sender of such a segment, if that is due. */
void tw_segment_refuse(struct tickwire_context *context, struct tw_device *device,
		       const struct tw_tuple *tuple, const struct tw_segment *segment);

/* What follows the ports in a TCP header, in network order. */
struct tw_segment_fields {
	__be32 seq;
	__be32 ack;
	uint16_t offset_flags;
	__be16 window;
};

/*
 * Completes headers that start as a copy of the endpoint's, but for TCP's options and checksum, and
 * returns the sum so far. `length` is of TCP's header and payload. It reads nothing back, as the
 * card's memory is write-combining.
 */
TW_INLINE uint64_t tw_segment_fill(struct tw_plain_frame *to, const struct tw_endpoint *endpoint,
				   struct tw_segment_fields fields, uint32_t length)
{
	uint32_t counted = length << 8; /* as a big-endian word counts in a sum */

	to->ip.total_length = tw_be16(sizeof(to->ip) + length);
	to->ip.checksum = tw_sum_finish(endpoint->ip_sum + counted);
	to->tcp.seq = fields.seq;
	to->tcp.ack = fields.ack;
	to->tcp.offset_flags = fields.offset_flags;
	to->tcp.window = fields.window;
	to->tcp.urgent = 0;
	return (uint64_t)fields.seq + fields.ack + fields.window +
	       (fields.offset_flags + endpoint->tcp_sum + counted);
}

/* The same with the options, for a segment that tw_tcp_may_send() allows. `stamped` is a constant.
 */
TW_INLINE uint64_t tw_segment_fill_fast(struct tw_plain_frame *to,
					const struct tw_endpoint *endpoint,
					const struct tw_tcp *tcp, uint32_t bytes, uint64_t now,
					bool stamped)
{
	uint32_t header_bytes = tw_tcp_header_length(stamped);
	const struct tw_segment_fields fields = {
		tw_tcp_fast_seq(tcp), tw_tcp_fast_ack(tcp),
		TW_TCP_OFFSET_FLAGS(header_bytes, TW_TCP_ACK | TW_TCP_PSH), tw_tcp_fast_window(tcp)
	};
	uint64_t sum = tw_segment_fill(to, endpoint, fields, header_bytes + bytes);
	struct tw_tcp_stamps stamps;

	if (!stamped)
		return sum;
	stamps = tw_tcp_fast_stamps(tcp, now);
	*(struct tw_tcp_stamps *)(to + 1) = stamps;
	return sum + stamps.prefix + stamps.value + stamps.echo;
}

/* Adds such a segment to the batch. The endpoint's next hop must be good. */
void tw_segment_emit_fast(struct tickwire_context *context, const struct tw_endpoint *endpoint,
			  const void *data, uint32_t bytes);

#endif
