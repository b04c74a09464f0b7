// SPDX-License-Identifier: MIT
#include "native/card.h"

#include <stdlib.h>

#include "native/card_receive.h"
#include "native/input.h"
#include "native/route.h"

/* The card has no offload, but making the checksum here lets one pass copy and sum. */
static void write_frame(uint8_t *to, const struct tickwire_outgoing *frame)
{
	size_t at = frame->header_length;
	uint64_t sum = tw_sum(frame->header + frame->sum_from, at - frame->sum_from);
	uint16_t checksum;

	memcpy(to, frame->header, at);
	for (const struct iovec *piece = frame->pieces; at < frame->length; at += piece++->iov_len)
		sum = tw_sum_add(
			sum,
			tw_sum_shift(tw_copy_sum(to + at, piece->iov_base, piece->iov_len), at));
	/* For UDP, 0 would mean "none" (RFC 768). */
	checksum = tw_sum_finish(sum);
	if (!checksum && frame->sum_at == offsetof(struct tw_plain_frame, udp.checksum))
		checksum = 0xffff;
	if (frame->sum_at)
		memcpy(to + frame->sum_at, &checksum, sizeof(checksum));
}

static int transmit(void *self, const struct tickwire_outgoing *frames, unsigned int count)
{
	struct tw_raw_tx *tx = ((struct tw_card *)self)->lease.tx;

	for (unsigned int done = 0; done < count; done++) {
		void *to = NULL;
		int error = tw_raw_begin(tx, frames[done].length, &to);

		if (error)
			return done ? (int)done : error;
		write_frame(to, &frames[done]);
		tw_raw_end(tx, TW_RAW_AS_BEGUN);
	}
	return (int)count;
}

static void close_card(void *self)
{
	tw_lease_close(&((struct tw_card *)self)->lease);
	free(self);
}

void tw_cards_follow(struct tickwire_context *context)
{
	struct tw_followed_ring *ring = context->rings;

	tw_cards_count(context);
	for (uint32_t number = 0; number < context->device_count; number++) {
		struct tw_device *device = context->devices[number];

		if (device->card && device->card->lease.own)
			*ring++ = (struct tw_followed_ring){ .rx = device->card->lease.own,
							     .device = device };
		if (device->card && device->card->lease.on_main)
			*ring++ = (struct tw_followed_ring){ .rx = device->card->lease.main,
							     .device = device };
	}
	*ring = (struct tw_followed_ring){ 0 };
	tw_cards_watch(context);
}

void tw_cards_watch(struct tickwire_context *context)
{
	for (struct tw_followed_ring *ring = context->rings; ring->rx; ring++)
		ring->lookout = tw_ring_lookout(ring->rx->slots, ring->rx->position, 0);
}

void tw_cards_count(struct tickwire_context *context)
{
	for (struct tw_followed_ring *ring = context->rings; ring->rx; ring++) {
		struct tw_card *card = ring->device->card;

		ring->device->frames_in += ring->frames;
		if (ring->rx == card->lease.main)
			card->frames_from_main_ring += ring->frames;
		ring->frames = 0;
	}
}

/* Returns false when the ring has no more. */
static bool copy_next(struct tickwire_context *context, struct tw_followed_ring *ring,
		      struct tickwire_incoming *frame)
{
	struct tw_card *card = ring->device->card;
	uint8_t *buffer = card->buffers + (size_t)card->buffers_used * card->buffer_bytes;
	ssize_t length = tw_raw_receive(ring->rx, buffer, card->buffer_bytes, NULL);

	*frame = (struct tickwire_incoming){ buffer, 0, 0 };
	if (length > TW_FCS_BYTES) {
		frame->length = length - TW_FCS_BYTES;
		card->buffers_used++;
		ring->frames++;
	} else if (length == -EOVERFLOW) {
		card->ring_laps++;
		context->counters.ring_laps++;
	} else if (length && length != -ENETDOWN) {
		context->counters.device_errors++;
	}
	return length && length != -ENETDOWN;
}

/* A claim can end meanwhile, and with it this entry of `rings`, so it works on a copy. */
static void poll_ring(struct tickwire_context *context, struct tw_followed_ring ring)
{
	struct tw_card *card = ring.device->card;
	uint64_t foreign = context->counters.drop_not_ours;

	ring.frames = 0;
	for (int count = 0; count < TICKWIRE_BURST; count++) {
		struct tickwire_incoming frame;
		struct tw_taken taken;

		if (tw_card_take(context, &ring, &taken))
			tw_endpoint_announce(context, taken.endpoint, TICKWIRE_READABLE);
		else if (!copy_next(context, &ring, &frame))
			break;
		else if (frame.length)
			tw_input(context, ring.device, &frame, 1);
	}
	ring.device->frames_in += ring.frames;
	if (ring.rx == card->lease.main)
		card->frames_from_main_ring += ring.frames;
	card->frames_foreign += context->counters.drop_not_ours - foreign;
}

void tw_card_poll(struct tickwire_context *context, struct tw_device *device)
{
	const struct tw_lease *lease = &device->card->lease;

	device->card->buffers_used = 0;
	if (lease->own)
		poll_ring(context, (struct tw_followed_ring){ .rx = lease->own, .device = device });
	if (lease->on_main)
		poll_ring(context,
			  (struct tw_followed_ring){ .rx = lease->main, .device = device });
}

static void tend(struct tickwire_context *context, struct tw_device *device)
{
	struct tw_card *card = device->card;
	const struct tw_lease_figures figures = {
		.streams = context->counters.streams,
		.connections_opened = context->tcp_counters.established,
		.frames_own_ring = device->frames_in - card->frames_from_main_ring,
		.frames_main_ring = card->frames_from_main_ring,
		.frames_foreign = card->frames_foreign,
		.frames_out = device->frames_out,
		.ring_laps = card->ring_laps,
	};
	uint8_t frame[TW_LEASE_MAIL_BYTES];
	uint32_t length;

	tw_lease_publish(&card->lease, &figures);
	if (tw_unlikely(tw_raw_rx_has_ended(card->lease.main)) && !card->lost)
		tw_card_lose(context, device);
	for (int count = 0; count < TICKWIRE_BURST && (length = tw_lease_mail(&card->lease, frame));
	     count++)
		tw_input_control(context, device, frame, tw_min(length, (uint32_t)sizeof(frame)));
}

void tw_cards_tend(struct tickwire_context *context)
{
	tw_cards_count(context);
	for (uint32_t number = 0; number < context->device_count; number++)
		if (context->devices[number]->card)
			tend(context, context->devices[number]);
}

void tw_card_describe(const struct tw_card *card, struct tickwire_device_info *info)
{
	info->config.offloads = 0;
	info->frames_from_main_ring = card->frames_from_main_ring;
	info->ring = card->lease.own ? card->lease.own->ring : 0;
	info->on_main_ring = card->lease.on_main || !card->lease.own;
}

static struct tw_card *create(const struct tw_lease *lease)
{
	uint32_t bytes = (TW_LINK_BYTES + TW_TAG_BYTES + lease->mtu + TW_FCS_BYTES + 63) & ~63U;
	struct tw_card *card = aligned_alloc(64, sizeof(*card) + 2UL * TICKWIRE_BURST * bytes);

	if (card)
		*card = (struct tw_card){ .lease = *lease, .buffer_bytes = bytes };
	return card;
}

static int attach(struct tickwire_context *context, struct tw_card *card)
{
	static const struct tickwire_device_ops ops = { .transmit = transmit, .close = close_card };
	const struct tw_lease *lease = &card->lease;
	struct tickwire_device_config config = { .address.ip = lease->address.v4,
						 .prefix = lease->prefix,
						 .mtu = lease->mtu,
						 .offloads = TICKWIRE_TX_CHECKSUM };
	bool only_cards = !context->device_count || context->only_cards;
	struct tw_device *device;
	int number;

	if (context->routes->count + lease->route_count >= TW_MAX_ROUTES)
		return tw_raw_fail(
			ENOSPC, "the port's routes do not fit a context's %d. Use another context",
			TW_MAX_ROUTES);
	memcpy(config.mac, lease->mac, sizeof(config.mac));
	number = tw_device_create(context, &ops, card, &config);
	if (number < 0)
		return number;
	device = context->devices[number];
	device->card = card;
	device->tx = lease->tx;
	device->block_count = 0;
	/* Of two routes to one network, Linux lists the better first. */
	for (uint32_t at = lease->route_count; at--;)
		tw_route_add(context, device, lease->routes[at].network, lease->routes[at].prefix,
			     lease->routes[at].gateway);
	tw_use_tsc(context, lease->clock_scale);
	tw_store(context->only_cards, only_cards && context->tsc_scale && !context->shared);
	tw_cards_follow(context);
	return number;
}

static int add(struct tickwire_context *context, const char *interface, unsigned int flags)
{
	struct tw_lease lease;
	struct tw_card *card;
	int result;

	if (context->counters.streams)
		return tw_raw_fail(EBUSY, "the context has streams, whose ports the card would not "
					  "have. Add cards first");
	result = tw_lease_open(interface, flags & TICKWIRE_MAIN_RING, &lease);
	if (result)
		return result;
	card = create(&lease);
	result = card ? attach(context, card)
		      : tw_raw_fail(ENOMEM, "there is no memory for a device. Free some");
	if (result < 0) {
		tw_lease_close(&lease);
		free(card);
	}
	return result;
}

TW_EXPORT int tickwire_add_card(struct tickwire_context *context, const char *interface,
				unsigned int flags)
{
	int error = interface ? 0 : tw_fail_null("interface's name");

	if (flags & ~TICKWIRE_MAIN_RING)
		return tw_raw_fail(EINVAL, "unknown flags %#x. The only one is TICKWIRE_MAIN_RING",
				   flags);
	error = error ?: tw_enter(context);
	return error ?: tw_leave(context, add(context, interface, flags));
}
