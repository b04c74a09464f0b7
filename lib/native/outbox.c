// SPDX-License-Identifier: MIT
/* Sending datagrams. They are summed where they lie, and the device is given their addresses. */
#include <emmintrin.h>

#include "native/address.h"
#include "native/card.h"
#include "native/endpoint.h"
#include "native/neighbour.h"
#include "native/route.h"
#include "native/segment.h"

#define HEADER_BYTES (TW_PLAIN_TRANSPORT + sizeof(struct tw_udp_header))

/* All that datagrams of one length to one peer have in common. */
struct mould {
	struct tickwire_outgoing frame;
	uint64_t pseudo; /* the pseudo-header's sum */
	uint64_t sum;	 /* that and UDP's */
	const struct tw_routes *routes;
	const struct tw_device *home; /* of the stream's address, which it prefers */
	struct tw_device *device;
	struct tw_addr next_hop;
	int hop;  /* what tw_neighbour_find() said of that */
	bool far; /* it is the gateway to every far host */
};

static uint64_t peer_of(const struct tickwire_datagram *datagram)
{
	return tw_sum_load(&datagram->peer, offsetof(struct tickwire_address, reserved));
}

/* What does not depend on the peer or the length. */
static void begin(struct mould *mould, const struct tw_endpoint *endpoint, struct tw_device *device)
{
	struct tw_plain_frame *plain = (void *)mould->frame.header;

	mould->device = device;
	memset(plain, 0, sizeof(*plain));
	plain->eth = device->headers.eth;
	plain->ip = device->headers.ip;
	plain->ip.protocol = TW_PROTO_UDP;
	plain->ip.source = mould->home ? endpoint->tuple.local : device->address;
	plain->udp.source_port = endpoint->tuple.local_port;
	tw_frame_shape(&mould->frame, HEADER_BYTES, NULL, 0);
	mould->frame.reserved = 0;
	if (device->offloads) {
		mould->frame.sum_from = TW_PLAIN_TRANSPORT;
		mould->frame.sum_at = offsetof(struct tw_plain_frame, udp.checksum);
	}
}

TW_INLINE const struct tw_route *route_to(const struct tickwire_context *context,
					  const struct tw_device *home, struct tw_addr to)
{
	return tw_route_find(context, home, to) ?: tw_route_find(context, NULL, to);
}

/* Returns 0, or why nothing can be sent there. */
static int aim(struct tickwire_context *context, const struct tw_endpoint *endpoint,
	       const struct tickwire_address *peer, struct mould *mould)
{
	struct tw_plain_frame *plain = (void *)mould->frame.header;
	struct tw_addr to = tw_addr_of(peer);
	const struct tw_route *route;

	if (peer->kind || !peer->port || !tw_is_other_host(context, to))
		return -EINVAL;
	route = route_to(context, mould->home, to);
	if (!route)
		return -ENETUNREACH;
	if (route->device != mould->device ||
	    !tw_addr_equal(tw_route_next_hop(route, to), mould->next_hop)) {
		if (route->device != mould->device)
			begin(mould, endpoint, route->device);
		mould->next_hop = tw_route_next_hop(route, to);
		mould->hop = tw_neighbour_find(context, route->device, mould->next_hop,
					       plain->eth.destination);
	}
	mould->far = !tw_addr_is_any(route->gateway) &&
		     tw_route_is_far(mould->routes->near, mould->routes->near_mask, to);
	plain->ip.destination = to;
	plain->udp.destination_port = peer->port;
	return mould->hop == -EINPROGRESS ? 0 : mould->hop;
}

static int shape(struct mould *mould, uint32_t length)
{
	struct tw_plain_frame *plain = (void *)mould->frame.header;
	uint64_t counted = (sizeof(plain->udp) + length)
			   << 8; /* as a big-endian word counts in a sum */
	uint64_t pseudo =
		counted + plain->ip.source.v4 + plain->ip.destination.v4 + (TW_PROTO_UDP << 8);

	if (length > mould->device->mtu - TW_UDP_HEADERS)
		return -EMSGSIZE;
	plain->ip.total_length = tw_be16(TW_UDP_HEADERS + length);
	plain->ip.checksum = tw_sum_finish(pseudo + TW_NATIVE_IP_SUM);
	plain->udp.length = tw_be16(sizeof(plain->udp) + length);
	if (mould->device->offloads)
		plain->udp.checksum = tw_sum_fold(pseudo);
	mould->pseudo = pseudo;
	mould->sum = pseudo + counted + plain->udp.source_port + plain->udp.destination_port;
	mould->frame.length = HEADER_BYTES + length;
	mould->frame.piece_count = !!length;
	return 0;
}

enum summing {
	NO_SUM,
	SHORT_SUM,
	ANY_SUM,
};

#define SHAPE_AT offsetof(struct tickwire_outgoing, header_length)

/* The parts of the mould's frame that are in use, for registers. */
struct stamp {
	__m128i header[3];
	__m128i shape;
};

TW_INLINE struct stamp stamp_of(const struct mould *mould)
{
	const __m128i *parts = (const void *)&mould->frame;

	return (struct stamp){ { _mm_loadu_si128(parts), _mm_loadu_si128(parts + 1),
				 _mm_loadu_si128(parts + 2) },
			       _mm_loadu_si128(parts + SHAPE_AT / 16) };
}

TW_INLINE void press(struct tickwire_outgoing *frame, const struct stamp *stamp, void *data,
		     size_t length)
{
	__m128i *to = (void *)frame;

	_mm_storeu_si128(to, stamp->header[0]);
	_mm_storeu_si128(to + 1, stamp->header[1]);
	_mm_storeu_si128(to + 2, stamp->header[2]);
	_mm_storeu_si128(to + SHAPE_AT / 16, stamp->shape);
	frame->pieces[0] = (struct iovec){ data, length };
}

/* `summing` is a constant, here and below. */
TW_INLINE uint16_t checksum(uint64_t sum_and_one, const void *data, size_t length,
			    struct tw_sum_jump jump, enum summing summing)
{
	return tw_sum_finish_udp(summing == SHORT_SUM
					 ? tw_sum_jump(sum_and_one, data, jump)
					 : tw_sum_add(sum_and_one, tw_sum(data, length)));
}

/* Fills frames for as long as the datagrams fit the mould, and returns how many. */
TW_INLINE uint32_t cast_alike(struct tickwire_outgoing *frame, const struct mould *mould,
			      const struct tickwire_datagram *first, uint32_t count,
			      enum summing summing)
{
	const struct stamp stamp = stamp_of(mould);
	const struct tickwire_datagram *next = first, *end = first + count;
	const uint64_t peer = peer_of(first), sum = mould->sum + 1;
	const size_t length = first->length;
	const struct tw_sum_jump jump = tw_sum_plan(0, length);
	void *data = first->data;

	do {
		press(frame, &stamp, data, length);
		if (summing)
			((struct tw_plain_frame *)frame->header)->udp.checksum =
				checksum(sum, data, length, jump, summing);
		frame++;
	} while (++next < end && peer_of(next) == peer && next->length == (uint32_t)length &&
		 (data = next->data));
	return next - first;
}

/* The same for datagrams to any far hosts, which all leave by one gateway. The first is such. */
TW_INLINE uint32_t cast_far(struct tickwire_outgoing *frame, const struct mould *mould,
			    const struct tickwire_datagram *first, uint32_t count,
			    enum summing summing)
{
	const struct tw_plain_frame *model = (const void *)mould->frame.header;
	const struct tickwire_datagram *next = first, *end = first + count;
	const struct stamp stamp = stamp_of(mould);
	const struct tw_addr near = mould->routes->near;
	const __be32 near_mask = mould->routes->near_mask;
	const uint64_t pseudo = mould->pseudo - model->ip.destination.v4;
	const uint64_t sum =
		mould->sum + 1 - model->ip.destination.v4 - model->udp.destination_port;
	const size_t length = first->length;
	const struct tw_sum_jump jump = tw_sum_plan(0, length);

	do {
		struct tw_plain_frame *plain = (void *)frame->header;
		const struct tw_addr to = tw_addr_of(&next->peer);
		const __be16 port = next->peer.port;
		void *data = next->data;

		press(frame++, &stamp, data, length);
		plain->ip.destination = to;
		plain->udp.destination_port = port;
		plain->ip.checksum = tw_sum_finish(pseudo + to.v4 + TW_NATIVE_IP_SUM);
		plain->udp.checksum =
			summing ? checksum(sum + to.v4 + port, data, length, jump, summing)
				: tw_sum_fold(pseudo + to.v4);
	} while (++next < end && next->length == (uint32_t)length && next->data &&
		 !next->peer.kind && next->peer.port &&
		 tw_route_is_far(near, near_mask, tw_addr_of(&next->peer)));
	return next - first;
}

TW_INLINE uint32_t cast_some(struct tickwire_outgoing *frames, const struct mould *mould,
			     const struct tickwire_datagram *first, uint32_t count,
			     enum summing summing)
{
	if (mould->far && count > 1 && peer_of(first + 1) != peer_of(first))
		return cast_far(frames, mould, first, count, summing);
	return cast_alike(frames, mould, first, count, summing);
}

static TW_AVX2 uint32_t cast_short(struct tickwire_outgoing *frames, const struct mould *mould,
				   const struct tickwire_datagram *first, uint32_t count)
{
	return cast_some(frames, mould, first, count, SHORT_SUM);
}

static uint32_t cast(struct tickwire_outgoing *frames, const struct mould *mould,
		     const struct tickwire_datagram *first, uint32_t count)
{
	if (mould->device->offloads)
		return cast_some(frames, mould, first, count, NO_SUM);
	if (tw_sum_can_jump(first->length) && tw_has_avx2())
		return cast_short(frames, mould, first, count);
	return cast_some(frames, mould, first, count, ANY_SUM);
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
	uint32_t taken =
		wanted ? tw_device_offer(context, progress->device, progress->device->batch, wanted)
		       : 0;

	progress->sent += taken;
	progress->batched = 0;
	return taken == wanted;
}

static TW_COLD int hold(struct tickwire_context *context, const struct mould *mould,
			const struct tickwire_datagram *datagram)
{
	struct tickwire_outgoing frame = { 0 };

	cast_alike(&frame, mould, datagram, 1, mould->device->offloads ? NO_SUM : ANY_SUM);
	return tw_neighbour_hold(context, mould->device, mould->next_hop, &frame) ? 0 : -EAGAIN;
}

/* Sends at least the next one, or says why not. */
static int send_some(struct tickwire_context *context, struct progress *progress,
		     struct mould *mould, const struct tickwire_datagram *next, uint32_t left)
{
	int error = !next->data && next->length ? -EINVAL : shape(mould, next->length);

	if (error)
		return error;
	if ((mould->hop || mould->device != progress->device ||
	     progress->batched == TICKWIRE_BURST) &&
	    !offer(context, progress))
		return -EAGAIN;
	if (mould->hop) {
		error = hold(context, mould, next);
		progress->sent += !error;
		return error;
	}
	progress->device = mould->device;
	progress->batched += cast(&mould->device->batch[progress->batched], mould, next,
				  tw_min(left, TICKWIRE_BURST - progress->batched));
	return 0;
}

/* None will come on a port that has left. */
static TW_APART int why_no_room(const struct tickwire_context *context,
				const struct tw_endpoint *endpoint,
				const struct tickwire_address *peer)
{
	const struct tw_device *home = tw_device_with(context, endpoint->tuple.local);

	return tw_device_is_lost(route_to(context, home, tw_addr_of(peer))->device) ? -ENODEV
										    : -EAGAIN;
}

static int send_all(struct tickwire_context *context, const struct tw_endpoint *endpoint,
		    const struct tickwire_datagram *datagrams, uint32_t count)
{
	struct progress progress = { 0 };
	uint64_t aimed_at = 0;
	struct mould mould;
	int error = 0;

	mould.home = tw_device_with(context, endpoint->tuple.local);
	mould.device = NULL;
	mould.next_hop = (struct tw_addr){ 0 };
	mould.hop = 0;
	mould.routes = context->routes;
	for (uint32_t at = 0; !error && at < count; at = progress.sent + progress.batched) {
		if (!at || peer_of(&datagrams[at]) != aimed_at)
			error = aim(context, endpoint, &datagrams[at].peer, &mould);
		aimed_at = peer_of(&datagrams[at]);
		error = error ?: send_some(context, &progress, &mould, &datagrams[at], count - at);
	}
	if (!offer(context, &progress))
		error = -EAGAIN;
	context->counters.datagrams_out += progress.sent;
	if (progress.sent)
		return (int)progress.sent;
	return error == -EAGAIN ? why_no_room(context, endpoint, &datagrams->peer) : error;
}

TW_EXPORT int tickwire_send_datagrams(struct tickwire_context *context, tickwire_stream stream,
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
