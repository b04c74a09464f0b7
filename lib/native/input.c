// SPDX-License-Identifier: MIT
#include "native/input.h"

#include "native/claim.h"
#include "native/connection.h"
#include "native/icmp.h"
#include "native/inbox.h"
#include "native/listener.h"
#include "native/neighbour.h"
#include "native/plain.h"

/* With fewer streams than this, they stay in the cache by themselves. */
#define MANY_STREAMS 4096

/* On a card, all else is Linux's or another stack's. */
static bool is_ours(const struct tickwire_context *context, const struct tw_device *device,
		    const struct tw_packet *packet, const struct tw_endpoint *hearer)
{
	if (device->card)
		return tw_claims_cover(context, device, packet);
	return hearer || tw_addr_equal(packet->tuple.local, device->address);
}

static TW_APART void input_unconnected(struct tickwire_context *context, struct tw_device *device,
				       const struct tw_packet *packet)
{
	const struct tw_tuple *tuple = &packet->tuple;
	struct tw_endpoint *listener = tw_find_hearer(context, device, TW_ENDPOINT_LISTENER,
						      tuple->local, tuple->local_port);

	if (!is_ours(context, device, packet, listener)) {
		context->counters.drop_not_ours++;
	} else if (!listener || !tw_listener_input(context, listener, device, packet)) {
		context->counters.drop_no_port++;
		tw_segment_refuse(context, device, tuple, &packet->tcp);
	}
}

static void input_tcp(struct tickwire_context *context, struct tw_device *device,
		      struct tw_endpoint *endpoint, const struct tw_packet *packet)
{
	if (endpoint && endpoint->kind == TW_ENDPOINT_REQUEST)
		context->tcp_counters.drop_handshake++;
	else if (!endpoint || !tw_connection_input(context, endpoint, &packet->tcp))
		input_unconnected(context, device, packet);
}

static void input_udp(struct tickwire_context *context, struct tw_device *device,
		      const struct tw_packet *packet, const uint8_t *frame)
{
	const struct tw_tuple *tuple = &packet->tuple;
	struct tw_endpoint *endpoint =
		tw_find_hearer(context, device, TW_ENDPOINT_UDP, tuple->local, tuple->local_port);

	if (!is_ours(context, device, packet, endpoint)) {
		context->counters.drop_not_ours++;
	} else if (endpoint) {
		tw_inbox_add(context, endpoint, packet);
	} else {
		context->counters.drop_no_port++;
		tw_icmp_refuse_port(context, device, frame);
	}
}

static void input_icmp(struct tickwire_context *context, const struct tw_packet *packet)
{
	struct tw_endpoint *endpoint = tw_find_connection(context, &packet->tuple);

	if (endpoint && endpoint->kind == TW_ENDPOINT_CONNECTION)
		tw_connection_input_icmp(context, endpoint, &packet->icmp);
	else
		context->counters.drop_not_ours++;
}

static uint16_t type_of(const uint8_t *frame, uint32_t length)
{
	return length < TW_LINK_BYTES ? 0 : tw_be16(((const struct tw_eth_header *)frame)->type);
}

static TW_APART void input_any(struct tickwire_context *context, struct tw_device *device,
			       const struct tickwire_incoming *frame, bool control)
{
	const uint8_t *data = frame->data;
	uint16_t type = data ? type_of(data, frame->length) : 0;
	struct tw_packet packet;
	enum tw_refusal refusal;

	if (type == TW_ETH_ARP && control) {
		tw_neighbour_input(context, device, data, frame->length);
		return;
	}
	if (type != TW_ETH_IPV4 || !tw_device_is_addressed(device, data)) {
		context->counters.drop_not_ours++;
		return;
	}
	refusal = tw_parse_checked(data + TW_LINK_BYTES, frame->length - TW_LINK_BYTES,
				   frame->flags & TICKWIRE_CHECKED, &packet);
	if (refusal == TW_REFUSED_ICMP_TYPE && tw_icmp_answer_echo(context, device, data, &packet))
		return;
	if (refusal)
		context->refusals[refusal]++;
	else if (packet.protocol == TW_PROTO_TCP)
		input_tcp(context, device, tw_find_connection(context, &packet.tuple), &packet);
	else if (packet.protocol == TW_PROTO_UDP)
		input_udp(context, device, &packet, data);
	else if (control)
		input_icmp(context, &packet);
	else
		context->counters.drop_not_ours++;
}

void tw_input_control(struct tickwire_context *context, struct tw_device *device,
		      const uint8_t *frame, uint32_t length)
{
	const struct tw_plain_frame *plain = (const void *)frame;

	if (length >= TW_PLAIN_LEAST &&
	    (type_of(frame, length) == TW_ETH_ARP || plain->ip.protocol == TW_PROTO_ICMP))
		input_any(context, device, &(struct tickwire_incoming){ frame, length, 0 }, true);
}

TW_INLINE bool take_predicted(struct tickwire_context *context, struct tw_endpoint *endpoint,
			      const struct tickwire_incoming *frame, uint32_t length, bool stamped)
{
	const uint8_t *data = frame->data, *header = data + TW_PLAIN_TRANSPORT;
	uint32_t bytes = length - tw_tcp_header_length(stamped);
	uint8_t *to = tw_plain_room(context, endpoint->body, data, length, stamped);

	if (!to)
		return false;
	if (frame->flags & TICKWIRE_CHECKED) {
		memmove(to, header + tw_tcp_header_length(stamped), bytes);
	} else if (!tw_sum_balances(tw_copy_sum_inline(tw_plain_tcp_sum(data, length, stamped), to,
						       header + tw_tcp_header_length(stamped),
						       bytes))) {
		tw_plain_forsake(context, endpoint);
		return false;
	}
	tw_plain_took(context, endpoint, endpoint->body,
		      tw_tcp_note_of((const void *)header, stamped), bytes);
	tw_endpoint_announce(context, endpoint, TICKWIRE_READABLE);
	return true;
}

/* `length` is what a sound IP header leaves. */
static TW_APART TW_WHOLE void input_plain_tcp(struct tickwire_context *context,
					      struct tw_device *device,
					      const struct tickwire_incoming *frame,
					      uint32_t length)
{
	const struct tw_plain_frame *plain = frame->data;
	const uint8_t *data = frame->data;
	struct tw_endpoint *endpoint = tw_find_connection(context, data + TW_PLAIN_ADDRESSES);
	struct tw_packet packet;
	enum tw_refusal refusal;

	if (endpoint && endpoint->kind == TW_ENDPOINT_CONNECTION &&
	    (endpoint->body || (!endpoint->lingering && tw_body_unpark(context, endpoint))) &&
	    (tw_tcp_fast_stamped(&endpoint->body->tcp)
		     ? take_predicted(context, endpoint, frame, length, true)
		     : take_predicted(context, endpoint, frame, length, false)))
		return;
	memcpy(&packet.tuple, data + TW_PLAIN_ADDRESSES, sizeof(packet.tuple));
	packet.protocol = TW_PROTO_TCP;
	packet.tos = plain->ip.tos;
	refusal = tw_is_odd_source(packet.tuple.remote)
			  ? TW_REFUSED_IP_ADDRESS
			  : tw_parse_tcp(data + TW_PLAIN_TRANSPORT, length,
					 frame->flags & TICKWIRE_CHECKED, &packet);
	if (refusal)
		context->refusals[refusal]++;
	else
		input_tcp(context, device, endpoint, &packet);
}

static bool has_headers(const struct tickwire_incoming *frame)
{
	return frame->length >= TW_PLAIN_LEAST && frame->data;
}

/*
 * The cache misses of a whole burst then overlap: first its buckets', and then its connections'. If
 * the many are only in TIME-WAIT, only a SYN is likely to lead to one.
 */
TW_INLINE void prefetch(const struct tickwire_context *context,
			const struct tickwire_incoming *frames, uint32_t count, bool only_syns)
{
	const size_t bytes =
		only_syns ? offsetof(struct tw_endpoint, remains) + 64 : sizeof(struct tw_endpoint);
	const uint32_t *buckets[TICKWIRE_BURST];
	uint32_t found = 0;

	for (; count; count--, frames++) {
		const struct tw_plain_frame *plain = frames->data;

		if (frames->length < sizeof(*plain) || !plain ||
		    (only_syns && plain->tcp.flags != TW_TCP_SYN) ||
		    plain->ip.protocol != TW_PROTO_TCP)
			continue;
		buckets[found] = tw_bucket_of(context, (const uint8_t *)plain + TW_PLAIN_ADDRESSES);
		__builtin_prefetch(buckets[found++]);
	}
	for (uint32_t at = 0; at < found; at++) {
		const uint8_t *endpoint = (const uint8_t *)&context->endpoints[*buckets[at]];

#pragma GCC unroll 12
		for (size_t offset = 0; offset < bytes; offset += 64)
			__builtin_prefetch(endpoint + offset);
	}
}

void tw_input(struct tickwire_context *context, struct tw_device *device,
	      const struct tickwire_incoming *frames, uint32_t count)
{
	const struct tickwire_incoming *end = frames + count;

	if (context->counters.streams - context->counters.streams_in_time_wait > MANY_STREAMS)
		prefetch(context, frames, count, false);
	else if (context->counters.streams > MANY_STREAMS)
		prefetch(context, frames, count, true);
	while (frames < end) {
		uint32_t length = 0, taken = 0;

		if (has_headers(frames)) {
			length = tw_plain_transport_bytes(device, frames->data, frames->length,
							  TW_PROTO_TCP);
			taken = length ? 0
				       : tw_input_datagrams(context, device, frames, end - frames);
		}
		if (length)
			input_plain_tcp(context, device, frames, length);
		else if (!taken) /* A card's ARP and ICMP come by the driver, whichever the ring. */
			input_any(context, device, frames, !device->card);
		frames += taken ?: 1;
	}
}
