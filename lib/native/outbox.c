// SPDX-License-Identifier: MIT
/* Sending datagrams. They are summed where they lie, and the device is given their addresses. */
#include "native/address.h"
#include "native/endpoint.h"
#include "native/neighbour.h"
#include "native/route.h"
#include "native/segment.h"

#define HEADER_BYTES (TW_PLAIN_TRANSPORT + sizeof(struct tw_udp_header))

/* All that datagrams of one length to one peer have in common. */
struct mould {
	struct tickwire_outgoing frame;
	uint64_t sum; /* of the headers */
	struct tw_device *device;
	struct tw_addr next_hop;
	struct tw_tuple tuple;
};

static uint64_t peer_of(const struct tickwire_datagram *datagram)
{
	return tw_sum_load(&datagram->peer, offsetof(struct tickwire_address, reserved));
}

/* A stream that is bound to an address prefers that address's device. */
static const struct tw_route *route_for(const struct tickwire_context *context,
					const struct tw_endpoint *endpoint, struct tw_addr to)
{
	const struct tw_device *home = tw_device_with(context, endpoint->tuple.local);

	return tw_route_find(context, home, to) ?: tw_route_find(context, NULL, to);
}

/* Returns 0 or -EINPROGRESS, or else why nothing can be sent there. */
static int aim(struct tickwire_context *context, const struct tw_endpoint *endpoint,
	       const struct tickwire_address *peer, struct mould *mould)
{
	struct tw_plain_frame *plain = (void *)mould->frame.header;
	struct tw_addr to = tw_addr_of(peer);
	const struct tw_route *route;

	if (peer->kind || !peer->port || !tw_is_other_host(context, to))
		return -EINVAL;
	route = route_for(context, endpoint, to);
	if (!route)
		return -ENETUNREACH;
	mould->device = route->device;
	mould->next_hop = tw_route_next_hop(route, to);
	mould->tuple = (struct tw_tuple){ to, endpoint->tuple.local, peer->port,
					  endpoint->tuple.local_port };
	if (tw_addr_is_any(mould->tuple.local))
		mould->tuple.local = route->device->address;
	plain->eth = tw_link_header(route->device, TW_ETH_IPV4);
	return tw_neighbour_find(context, route->device, mould->next_hop, plain->eth.destination);
}

static int shape(struct mould *mould, uint32_t length)
{
	struct tw_plain_frame *plain = (void *)mould->frame.header;
	uint16_t bytes = sizeof(plain->udp) + length;
	uint64_t pseudo = tw_sum_pseudo(&mould->tuple, TW_PROTO_UDP, bytes);

	if (length > mould->device->mtu - TW_UDP_HEADERS)
		return -EMSGSIZE;
	plain->ip = (struct tw_ip_header){ .version_length = TW_IP_PLAIN,
					   .total_length = tw_be16(TW_UDP_HEADERS + length),
					   .fragment = tw_be16(TW_IP_DONT_FRAGMENT),
					   .ttl = TW_NATIVE_TTL,
					   .protocol = TW_PROTO_UDP,
					   .source = mould->tuple.local,
					   .destination = mould->tuple.remote };
	plain->ip.checksum =
		tw_sum_finish(tw_sum_words(0, (uint8_t *)&plain->ip, sizeof(plain->ip)));
	plain->udp = (struct tw_udp_header){ mould->tuple.local_port, mould->tuple.remote_port,
					     tw_be16(bytes), tw_sum_fold(pseudo) };
	mould->sum =
		pseudo + plain->udp.source_port + plain->udp.destination_port + plain->udp.length;
	tw_frame_shape(&mould->frame, HEADER_BYTES, NULL, length);
	mould->frame.reserved = 0;
	if (mould->device->offloads) {
		mould->frame.sum_from = TW_PLAIN_TRANSPORT;
		mould->frame.sum_at = offsetof(struct tw_plain_frame, udp.checksum);
	}
	return 0;
}

/* `summing` is a constant. */
TW_INLINE void cast(struct tickwire_outgoing *frame, const struct mould *mould, void *data,
		    size_t length, bool summing)
{
	const size_t rest = offsetof(struct tickwire_outgoing, header_length);

	tw_copy_fixed(frame->header, mould->frame.header, 48);
	tw_copy_fixed((uint8_t *)frame + rest, (const uint8_t *)&mould->frame + rest, 16);
	frame->pieces[0].iov_base = data;
	frame->pieces[0].iov_len = length;
	/* Zero would mean "none" (RFC 768). */
	if (summing)
		((struct tw_plain_frame *)frame->header)->udp.checksum =
			tw_sum_finish(tw_sum_inline(mould->sum, data, length)) ?: 0xffff;
}

/* Adds datagrams to the batch for as long as they fit the mould, and returns how many. */
TW_INLINE uint32_t cast_run(const struct mould *mould, const struct tickwire_datagram *datagrams,
			    uint32_t count, bool summing)
{
	struct tw_device *device = mould->device;
	struct tickwire_outgoing *frame = &device->batch[device->count];
	const struct tickwire_datagram *next = datagrams;
	const struct tickwire_datagram *end = next + tw_min(count, TICKWIRE_BURST - device->count);
	uint64_t peer = peer_of(next);
	uint32_t length = next->length;

	do
		cast(frame++, mould, next->data, length, summing);
	while (++next < end && peer_of(next) == peer && next->length == length && next->data);
	device->count += next - datagrams;
	return next - datagrams;
}

struct progress {
	uint32_t sent;	  /* gone for certain */
	uint32_t batched; /* the next so many are the batch of `device` */
	struct tw_device *device;
};

/* False if the device did not take them all. */
static bool offer(struct tickwire_context *context, struct progress *progress)
{
	uint32_t wanted = progress->batched;
	uint32_t taken = wanted ? tw_device_offer(context, progress->device) : 0;

	progress->sent += taken;
	progress->batched = 0;
	return taken == wanted;
}

static int hold(struct tickwire_context *context, const struct mould *mould,
		const struct tickwire_datagram *datagram)
{
	struct tickwire_outgoing frame = { 0 };

	cast(&frame, mould, datagram->data, datagram->length, !mould->device->offloads);
	return tw_neighbour_hold(context, mould->device, mould->next_hop, &frame) ? 0 : -EAGAIN;
}

/* Sends at least the next one, or says why not. */
static int send_some(struct tickwire_context *context, struct progress *progress,
		     struct mould *mould, int hop, const struct tickwire_datagram *next,
		     uint32_t left)
{
	int error = !next->data && next->length ? -EINVAL : shape(mould, next->length);

	if (error)
		return error;
	if ((hop || mould->device != progress->device || progress->batched == TICKWIRE_BURST) &&
	    !offer(context, progress))
		return -EAGAIN;
	if (hop) {
		error = hold(context, mould, next);
		progress->sent += !error;
		return error;
	}
	progress->device = mould->device;
	progress->batched += mould->device->offloads ? cast_run(mould, next, left, false)
						     : cast_run(mould, next, left, true);
	return 0;
}

static int send_all(struct tickwire_context *context, const struct tw_endpoint *endpoint,
		    const struct tickwire_datagram *datagrams, uint32_t count)
{
	struct progress progress = { 0 };
	struct mould mould;
	int error = 0, hop = 0;

	for (uint32_t at = 0; !error && at < count; at = progress.sent + progress.batched) {
		if (!at || peer_of(&datagrams[at]) != peer_of(&datagrams[at - 1]))
			hop = aim(context, endpoint, &datagrams[at].peer, &mould);
		error = hop && hop != -EINPROGRESS ? hop
						   : send_some(context, &progress, &mould, hop,
							       &datagrams[at], count - at);
	}
	if (!offer(context, &progress))
		error = -EAGAIN;
	context->counters.datagrams_out += progress.sent;
	return progress.sent ? (int)progress.sent : error;
}

TW_PUBLIC int tickwire_send_datagrams(struct tickwire_context *context, tickwire_stream stream,
				      const struct tickwire_datagram *datagrams, unsigned int count)
{
	int error = tw_enter_with(context, datagrams, count);
	const struct tw_endpoint *endpoint;

	if (error)
		return error;
	endpoint = tw_endpoint_of(context, stream);
	if (!endpoint || endpoint->kind != TW_ENDPOINT_UDP)
		return tw_leave(context, endpoint ? -EINVAL : -EBADF);
	tw_read_clock(context);
	return tw_leave(context, send_all(context, endpoint, datagrams, count));
}
