// SPDX-License-Identifier: MIT
#include "native/neighbour.h"

#include <stdlib.h>

#include "native/connection.h"
#include "native/device.h"
#include "native/route.h"

/* Linux's defaults. */
#define RETRY_US 1000000
#define TRIES	 3
#define FRESH_US 30000000

#define SET_BITS  10
#define WAYS	  4
#define MOST_HELD 1024

#define ARP_REQUEST 1
#define ARP_REPLY   2

struct arp_frame {
	struct tw_eth_header eth;
	uint8_t form[6];
	__be16 operation;
	uint8_t sender_mac[6];
	struct tw_addr sender;
	uint8_t target_mac[6];
	struct tw_addr target;
} __attribute__((packed, may_alias));

/* Ethernet and IPv4, and the lengths of their addresses. */
static const uint8_t arp_form[6] = { 0, 1, 8, 0, 6, 4 };

struct held {
	struct held *next;
	struct tickwire_outgoing frame;
	uint8_t payload[];
};

struct neighbour {
	struct tw_device *device; /* NULL if the entry is unused */
	struct tw_addr addr;
	uint8_t mac[6];
	bool known;
	uint8_t tries; /* unanswered requests */
	uint64_t heard_at;
	uint64_t asked_at;
	struct held *held; /* the newest first */
};

struct tw_neighbours {
	uint64_t retry_at;
	uint64_t refresh_at;
	uint32_t held_count;
	struct neighbour sets[1 << SET_BITS][WAYS];
};

bool tw_neighbours_create(struct tickwire_context *context)
{
	context->neighbours = calloc(1, sizeof(*context->neighbours));
	return context->neighbours;
}

static void free_held(struct tw_neighbours *neighbours, struct held *held)
{
	while (held) {
		struct held *next = held->next;

		neighbours->held_count--;
		free(held);
		held = next;
	}
}

void tw_neighbours_free(struct tickwire_context *context)
{
	struct tw_neighbours *neighbours = context->neighbours;

	for (size_t at = 0; neighbours && neighbours->held_count; at++)
		free_held(neighbours, neighbours->sets[at / WAYS][at % WAYS].held);
	free(neighbours);
}

static struct neighbour *set_of(const struct tickwire_context *context, struct tw_addr addr)
{
	return context->neighbours->sets[tw_be32(addr.v4) * 0x9e3779b1U >> (32 - SET_BITS)];
}

static struct neighbour *find(const struct tickwire_context *context,
			      const struct tw_device *device, struct tw_addr addr)
{
	struct neighbour *set = set_of(context, addr);

	for (int way = 0; way < WAYS; way++)
		if (set[way].device == device && tw_addr_equal(set[way].addr, addr))
			return &set[way];
	return NULL;
}

static void drop_held(struct tickwire_context *context, struct neighbour *neighbour)
{
	for (const struct held *held = neighbour->held; held; held = held->next)
		context->counters.drop_unresolved++;
	free_held(context->neighbours, neighbour->held);
	neighbour->held = NULL;
}

/* In place of the one that has been silent for longest, which is first of all a forged sender. */
static struct neighbour *create(struct tickwire_context *context, struct tw_device *device,
				struct tw_addr addr)
{
	struct neighbour *set = set_of(context, addr), *oldest = set;

	for (int way = 1; way < WAYS && oldest->device; way++)
		if (!set[way].device || set[way].heard_at < oldest->heard_at)
			oldest = &set[way];
	drop_held(context, oldest);
	*oldest = (struct neighbour){ .device = device, .addr = addr };
	return oldest;
}

/* A request if there is no `mac` to send it to. */
static void send_arp(struct tickwire_context *context, struct tw_device *device,
		     struct tw_addr target, const uint8_t *mac)
{
	struct tickwire_outgoing frame = { 0 };
	struct arp_frame *arp = (void *)frame.header;

	*arp = (struct arp_frame){ .eth = tw_link_header(device, TW_ETH_ARP),
				   .operation = tw_be16(mac ? ARP_REPLY : ARP_REQUEST),
				   .sender = device->address,
				   .target = target };
	memcpy(arp->form, arp_form, sizeof(arp_form));
	memcpy(arp->sender_mac, arp->eth.source, sizeof(arp->sender_mac));
	memset(arp->eth.destination, 0xff, sizeof(arp->eth.destination));
	if (mac) {
		memcpy(arp->eth.destination, mac, sizeof(arp->eth.destination));
		memcpy(arp->target_mac, mac, sizeof(arp->target_mac));
	}
	tw_frame_shape(&frame, sizeof(*arp), NULL, 0);
	/* Not in the batch, which the caller may be filling. */
	context->counters.drop_device_full += !tw_device_offer(context, device, &frame, 1);
}

static void ask(struct tickwire_context *context, struct neighbour *neighbour)
{
	struct tw_neighbours *neighbours = context->neighbours;

	neighbour->tries++;
	neighbour->asked_at = context->io.now;
	neighbours->retry_at = tw_min(neighbours->retry_at, context->io.now + RETRY_US);
	context->counters.arp_requests_out++;
	send_arp(context, neighbour->device, neighbour->addr, NULL);
}

static bool may_ask(const struct tickwire_context *context, const struct neighbour *neighbour)
{
	return !neighbour->tries &&
	       (!neighbour->asked_at || context->io.now - neighbour->asked_at >= RETRY_US);
}

int tw_neighbour_find(struct tickwire_context *context, struct tw_device *device,
		      struct tw_addr addr, uint8_t mac[6])
{
	struct neighbour *neighbour = find(context, device, addr) ?: create(context, device, addr);

	if ((!neighbour->known || context->io.now - neighbour->heard_at >= FRESH_US) &&
	    may_ask(context, neighbour))
		ask(context, neighbour);
	if (!neighbour->known)
		return neighbour->tries ? -EINPROGRESS : -EHOSTUNREACH;
	memcpy(mac, neighbour->mac, sizeof(neighbour->mac));
	return 0;
}

void tw_neighbour_doubt(struct tickwire_context *context, struct tw_device *device,
			struct tw_addr addr)
{
	struct neighbour *neighbour = find(context, device, addr);

	if (neighbour && may_ask(context, neighbour))
		ask(context, neighbour);
}

bool tw_neighbour_hold(struct tickwire_context *context, struct tw_device *device,
		       struct tw_addr addr, const struct tickwire_outgoing *frame)
{
	struct neighbour *neighbour = find(context, device, addr);
	size_t length = frame->length - frame->header_length, at = 0;
	struct held *held;

	if (context->neighbours->held_count == MOST_HELD)
		return false;
	held = malloc(sizeof(*held) + length);
	if (!held)
		return false;
	for (size_t piece = 0; piece < frame->piece_count; at += frame->pieces[piece++].iov_len)
		memcpy(held->payload + at, frame->pieces[piece].iov_base,
		       frame->pieces[piece].iov_len);
	held->frame = *frame;
	held->frame.piece_count = !!length;
	held->frame.pieces[0] = (struct iovec){ held->payload, length };
	held->next = neighbour->held;
	neighbour->held = held;
	context->neighbours->held_count++;
	return true;
}

/* Returns them oldest first. */
static struct held *take_held(struct neighbour *neighbour)
{
	struct held *oldest = NULL;

	while (neighbour->held) {
		struct held *held = neighbour->held;

		neighbour->held = held->next;
		held->next = oldest;
		oldest = held;
	}
	return oldest;
}

static void learn(struct tickwire_context *context, struct neighbour *neighbour, const uint8_t *mac)
{
	struct held *waiting = take_held(neighbour);

	if (memcmp(neighbour->mac, mac, sizeof(neighbour->mac)) != 0 && neighbour->heard_at)
		tw_hops_changed(context);
	memcpy(neighbour->mac, mac, sizeof(neighbour->mac));
	neighbour->known = true;
	neighbour->tries = 0;
	neighbour->heard_at = context->io.now;
	if (!waiting)
		return;
	for (struct held *held = waiting; held; held = held->next) {
		memcpy(held->frame.header, mac, sizeof(neighbour->mac));
		*tw_frame_begin(context, neighbour->device) = held->frame;
		tw_frame_add(context, neighbour->device);
	}
	tw_device_transmit(context, neighbour->device);
	free_held(context->neighbours, waiting);
}

void tw_neighbour_input(struct tickwire_context *context, struct tw_device *device,
			const uint8_t *frame, uint32_t length)
{
	const struct arp_frame *arp = (const void *)frame;
	struct neighbour *neighbour;
	bool for_us;

	if (length < sizeof(*arp) || memcmp(arp->form, arp_form, sizeof(arp_form)) != 0 ||
	    (arp->sender_mac[0] & 1) || tw_addr_equal(arp->sender, device->address)) {
		context->counters.drop_not_ours++;
		return;
	}
	for_us = tw_addr_equal(arp->target, device->address);
	if (for_us && arp->operation == tw_be16(ARP_REQUEST) && !device->card)
		send_arp(context, device, arp->sender, arp->sender_mac);
	neighbour = find(context, device, arp->sender);
	if (!neighbour && for_us && tw_is_other_host(context, arp->sender))
		neighbour = create(context, device, arp->sender);
	if (neighbour)
		learn(context, neighbour, arp->sender_mac);
}

static void give_up(struct tickwire_context *context, struct neighbour *neighbour)
{
	struct held *lost = take_held(neighbour);

	context->counters.neighbours_lost++;
	if (neighbour->known)
		tw_hops_changed(context);
	neighbour->known = false;
	neighbour->tries = 0;
	neighbour->asked_at = context->io.now;
	for (const struct held *held = lost; held; held = held->next) {
		context->counters.drop_unresolved++;
		tw_connection_unreachable(context, (const void *)held->frame.header);
	}
	free_held(context->neighbours, lost);
}

static void retry(struct tickwire_context *context, struct neighbour *neighbour)
{
	struct tw_neighbours *neighbours = context->neighbours;

	if (context->io.now - neighbour->asked_at < RETRY_US)
		neighbours->retry_at = tw_min(neighbours->retry_at, neighbour->asked_at + RETRY_US);
	else if (neighbour->tries < TRIES)
		ask(context, neighbour);
	else
		give_up(context, neighbour);
}

uint64_t tw_neighbours_deadline(const struct tickwire_context *context)
{
	return context->neighbours->retry_at;
}

void tw_neighbours_run(struct tickwire_context *context)
{
	struct tw_neighbours *neighbours = context->neighbours;

	/* Streams keep their own copies, so this is how an entry is found to be in use. */
	if (context->io.now >= neighbours->refresh_at) {
		neighbours->refresh_at = context->io.now + FRESH_US;
		tw_hops_changed(context);
	}
	if (context->io.now < neighbours->retry_at)
		return;
	neighbours->retry_at = TW_NEVER_DUE;
	for (size_t at = 0; at < WAYS << SET_BITS; at++)
		if (neighbours->sets[at / WAYS][at % WAYS].tries)
			retry(context, &neighbours->sets[at / WAYS][at % WAYS]);
	/* A flood of forged senders must not have the whole table searched at every tick. */
	neighbours->retry_at = tw_max(neighbours->retry_at, context->io.now + RETRY_US / 16);
}
