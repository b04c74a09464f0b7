// SPDX-License-Identifier: MIT
#include "native/segment.h"

#include "native/neighbour.h"
#include "native/route.h"

#define TCP_CHECKSUM_AT offsetof(struct tw_plain_frame, tcp.checksum)
/* The longest that IP's length allows. */
#define LONGEST_JOINED (TW_LINK_BYTES + UINT16_MAX)

void tw_segment_prepare(struct tw_endpoint *endpoint, struct tw_device *device,
			const struct tw_tuple *tuple)
{
	uint64_t pseudo = tw_sum_pseudo(tuple, TW_PROTO_TCP, 0);

	endpoint->tuple = *tuple;
	endpoint->device = device;
	endpoint->hop_version = 0;
	endpoint->headers = device->headers;
	endpoint->headers.ip.source = tuple->local;
	endpoint->headers.ip.destination = tuple->remote;
	endpoint->headers.source_port = tuple->local_port;
	endpoint->headers.destination_port = tuple->remote_port;
	endpoint->ip_sum = tw_sum_fold(pseudo + TW_NATIVE_IP_SUM);
	endpoint->tcp_sum = tw_sum_fold(pseudo + tuple->local_port + tuple->remote_port);
}

int tw_segment_route(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	struct tw_addr to = endpoint->tuple.remote;
	const struct tw_route *route = tw_route_find(context, endpoint->device, to);
	struct tw_known_hop *hop = &endpoint->device->last_hop;

	if (!route)
		return -ENETUNREACH;
	to = tw_route_next_hop(route, to);
	if (hop->version != context->hop_version || !tw_addr_equal(hop->address, to)) {
		int error = tw_neighbour_find(context, endpoint->device, to, hop->mac);

		if (error)
			return error;
		hop->address = to;
		hop->version = context->hop_version;
	}
	memcpy(endpoint->headers.eth.destination, hop->mac, sizeof(hop->mac));
	endpoint->hop_version = hop->version;
	return 0;
}

static void leave_sum_to_device(struct tickwire_outgoing *frame, const struct tw_endpoint *endpoint)
{
	struct tw_plain_frame *plain = (void *)frame->header;

	frame->sum_from = TW_PLAIN_TRANSPORT;
	frame->sum_at = TCP_CHECKSUM_AT;
	plain->tcp.checksum = tw_sum_fold(
		tw_sum_pseudo(&endpoint->tuple, TW_PROTO_TCP, frame->length - TW_PLAIN_TRANSPORT));
}

/* `sum` is that of the headers. */
TW_INLINE void finish(struct tickwire_outgoing *frame, const struct tw_endpoint *endpoint,
		      uint64_t sum)
{
	struct tw_plain_frame *plain = (void *)frame->header;
	const struct iovec *first = &frame->pieces[0], *second = &frame->pieces[1];

	if (endpoint->device->offloads) {
		leave_sum_to_device(frame, endpoint);
		return;
	}
	if (frame->piece_count)
		sum = tw_sum_add(sum, tw_sum(first->iov_base, first->iov_len));
	if (frame->piece_count > 1)
		sum = tw_sum_add(sum, tw_sum_shift(tw_sum(second->iov_base, second->iov_len),
						   first->iov_len));
	plain->tcp.checksum = tw_sum_finish(sum);
}

TW_INLINE struct tw_plain_frame *copy_headers(struct tickwire_outgoing *frame,
					      const struct tw_endpoint *endpoint)
{
	/* In whole vectors, which reach a little beyond the ports. */
	tw_copy_fixed(frame->header,
		      (const uint8_t *)endpoint + offsetof(struct tw_endpoint, headers.eth),
		      sizeof(endpoint->headers));
	return (void *)frame->header;
}

TW_INLINE uint32_t put_options(uint8_t *to, const struct tw_tcp_options *options, bool usual,
			       uint64_t *sum)
{
	struct tw_tcp_stamps stamps;
	uint32_t bytes;

	if (!usual && (options->present != TW_TCP_HAS_TIMESTAMPS || options->block_count)) {
		bytes = tw_build_options(to, options);
		/* In words as they were stored, which the processor can forward. */
		*sum = 0;
		for (uint32_t at = 0; at < bytes; at += 4)
			*sum += tw_sum_load(to + at, 4);
		return bytes;
	}
	stamps = (struct tw_tcp_stamps){ TW_TCP_STAMPS_PREFIX, tw_be32(options->ts_value),
					 tw_be32(options->ts_echo) };
	*(struct tw_tcp_stamps *)to = stamps;
	*sum = (uint64_t)stamps.prefix + stamps.value + stamps.echo;
	return sizeof(stamps);
}

/* Returns the headers' sum. A `usual` segment has timestamps alone, and at most one span. */
TW_INLINE uint64_t build(struct tickwire_outgoing *frame, const struct tw_endpoint *endpoint,
			 const struct tw_segment *segment, bool usual)
{
	struct tw_plain_frame *plain = copy_headers(frame, endpoint);
	uint64_t sum;
	uint32_t header_bytes = sizeof(plain->tcp) +
				put_options((uint8_t *)(plain + 1), &segment->options, usual, &sum);
	const struct tw_segment_fields fields = { tw_be32(segment->seq), tw_be32(segment->ack),
						  TW_TCP_OFFSET_FLAGS(header_bytes, segment->flags),
						  tw_be16(segment->window) };

	sum += tw_segment_fill(plain, endpoint, fields, header_bytes + segment->length);
	tw_frame_shape(frame, TW_PLAIN_TRANSPORT + header_bytes, segment->payload[0].data,
		       segment->length);
	if (!usual && segment->payload[1].length) {
		frame->pieces[0].iov_len = segment->payload[0].length;
		frame->pieces[frame->piece_count++] =
			(struct iovec){ (void *)segment->payload[1].data,
					segment->payload[1].length };
	}
	return sum;
}

static uint32_t payload_of(const struct tickwire_outgoing *frame)
{
	return frame->length - frame->header_length;
}

/* Whether a device that cuts `last` with the payload of `next` added would give just those two. */
static bool continues(const struct tickwire_outgoing *last, const struct tickwire_outgoing *next)
{
	const struct tw_plain_frame *a = (const void *)last->header,
				    *b = (const void *)next->header;
	uint32_t size = last->segment_size ?: payload_of(last);

	return last->sum_at == TCP_CHECKSUM_AT && last->header_length == next->header_length &&
	       payload_of(next) - 1 < size && payload_of(last) % size == 0 &&
	       last->length + payload_of(next) <= LONGEST_JOINED &&
	       last->piece_count + next->piece_count <= TICKWIRE_PIECES &&
	       !memcmp(last->header + TW_PLAIN_ADDRESSES, next->header + TW_PLAIN_ADDRESSES,
		       sizeof(struct tw_tuple)) &&
	       tw_be32(a->tcp.seq) + payload_of(last) == tw_be32(b->tcp.seq) &&
	       a->tcp.ack == b->tcp.ack && a->tcp.window == b->tcp.window &&
	       a->tcp.flags == TW_TCP_ACK &&
	       (b->tcp.flags & ~(TW_TCP_PSH | TW_TCP_FIN)) == TW_TCP_ACK &&
	       !memcmp(a + 1, b + 1, last->header_length - sizeof(*a));
}

static TW_APART bool join(struct tickwire_outgoing *last, const struct tickwire_outgoing *next,
			  const struct tw_endpoint *endpoint)
{
	struct tw_plain_frame *plain = (void *)last->header;

	if (!continues(last, next))
		return false;
	for (size_t at = 0; at < next->piece_count; at++) {
		struct iovec *end = &last->pieces[last->piece_count - 1];

		if ((uint8_t *)end->iov_base + end->iov_len == next->pieces[at].iov_base)
			end->iov_len += next->pieces[at].iov_len;
		else
			last->pieces[last->piece_count++] = next->pieces[at];
	}
	last->segment_size = last->segment_size ?: payload_of(last);
	last->length += payload_of(next);
	plain->tcp.flags = ((const struct tw_plain_frame *)next->header)->tcp.flags;
	plain->ip.total_length = tw_be16(last->length - TW_LINK_BYTES);
	plain->ip.checksum =
		tw_sum_finish(endpoint->ip_sum + ((last->length - TW_PLAIN_TRANSPORT) << 8));
	leave_sum_to_device(last, endpoint);
	return true;
}

static TW_COLD void set_aside(struct tickwire_context *context, const struct tw_endpoint *endpoint,
			      const struct tickwire_outgoing *frame, int why)
{
	struct tw_addr to = endpoint->tuple.remote;
	const struct tw_route *route = tw_route_find(context, endpoint->device, to);

	if (!route)
		context->counters.drop_no_route++;
	else if (why != -EINPROGRESS ||
		 !tw_neighbour_hold(context, endpoint->device, tw_route_next_hop(route, to), frame))
		context->counters.drop_unresolved++;
}

static TW_APART void emit_any(struct tickwire_context *context, const struct tw_segment *segment)
{
	struct tw_endpoint *endpoint = context->current;
	struct tw_device *device = endpoint->device;
	int error = endpoint->hop_version == context->hop_version
			    ? 0
			    : tw_segment_route(context, endpoint);
	struct tickwire_outgoing *frame = tw_frame_begin(context, device);

	finish(frame, endpoint, build(frame, endpoint, segment, false));
	if (tw_unlikely(error))
		set_aside(context, endpoint, frame, error);
	else if (!(device->offloads & TICKWIRE_TX_SEGMENTS) || !device->count ||
		 !join(frame - 1, frame, endpoint))
		tw_frame_add(context, device);
}

static TW_APART void finish_apart(struct tickwire_outgoing *frame,
				  const struct tw_endpoint *endpoint, uint64_t sum)
{
	finish(frame, endpoint, sum);
}

/* The usual segment needs no call until its payload is summed. */
void tw_segment_emit(void *data, const struct tw_segment *segment)
{
	struct tickwire_context *context = data;
	const struct tw_endpoint *endpoint = context->current;
	struct tw_device *device = endpoint->device;
	struct tickwire_outgoing *frame = &device->batch[device->count];
	uint64_t sum;

	if (segment->options.present != TW_TCP_HAS_TIMESTAMPS || segment->options.block_count ||
	    segment->payload[1].length || endpoint->hop_version != context->hop_version ||
	    device->count == TICKWIRE_BURST || (device->offloads & TICKWIRE_TX_SEGMENTS)) {
		emit_any(context, segment);
		return;
	}
	tw_frame_add(context, device);
	sum = build(frame, endpoint, segment, true);
	if (segment->length || device->offloads)
		finish_apart(frame, endpoint, sum);
	else
		((struct tw_plain_frame *)frame->header)->tcp.checksum = tw_sum_finish(sum);
}

void tw_segment_emit_fast(struct tickwire_context *context, const struct tw_endpoint *endpoint,
			  const void *data, uint32_t bytes)
{
	struct tickwire_outgoing *frame = tw_frame_begin(context, endpoint->device);
	struct tw_plain_frame *plain = copy_headers(frame, endpoint);
	const struct tw_tcp *tcp = &endpoint->body->tcp;
	uint64_t sum =
		tw_tcp_fast_stamped(tcp)
			? tw_segment_fill_fast(plain, endpoint, tcp, bytes, context->io.now, true)
			: tw_segment_fill_fast(plain, endpoint, tcp, bytes, 0, false);

	tw_frame_shape(frame, TW_PLAIN_TRANSPORT + tw_tcp_fast_header_length(tcp), data, bytes);
	finish(frame, endpoint, sum);
	tw_frame_add(context, endpoint->device);
}

void tw_segment_face_stranger(struct tickwire_context *context, struct tw_device *device,
			      const struct tw_tuple *tuple)
{
	tw_segment_prepare(&context->stranger, device, tuple);
	context->current = &context->stranger;
}

void tw_segment_refuse(struct tickwire_context *context, struct tw_device *device,
		       const struct tw_tuple *tuple, const struct tw_segment *segment)
{
	struct tw_segment reset;

	if (!tw_tcp_reset_for(segment, &reset))
		return;
	context->tcp_counters.resets_out++;
	tw_segment_face_stranger(context, device, tuple);
	tw_segment_emit(context, &reset);
}
