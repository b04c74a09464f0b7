// SPDX-License-Identifier: MIT
/* The simulation's network: frames in flight, in a heap by their time of arrival. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

#define MOST_IN_FLIGHT 65536
/* No more arrive before the stacks run, or the ring could lap with no driver to make up for it. */
#define MOST_AT_ONCE  128
#define ECN_CONGESTED 3

struct flight {
	uint64_t at;
	uint64_t serial; /* keeps frames with the same time in order */
	struct node *to;
	size_t bytes;
	uint8_t frame[];
};

static struct flight *heap[MOST_IN_FLIGHT + 1];
static size_t count;
static bool tracing;
static uint64_t serials;

static bool sooner(const struct flight *a, const struct flight *b)
{
	return a->at != b->at ? a->at < b->at : a->serial < b->serial;
}

static void push(struct flight *flight)
{
	size_t at = ++count;

	sim_check(count <= MOST_IN_FLIGHT);
	for (; at > 1 && sooner(flight, heap[at / 2]); at /= 2)
		heap[at] = heap[at / 2];
	heap[at] = flight;
}

static struct flight *pop(void)
{
	struct flight *first = heap[1], *last = heap[count--];
	size_t at = 1;

	for (size_t child; (child = 2 * at) <= count; at = child) {
		child += child < count && sooner(heap[child + 1], heap[child]);
		if (!sooner(heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

void sim_cable_start(bool trace)
{
	while (count)
		free(pop());
	tracing = trace;
}

static void trace(const struct tw_packet *packet, const uint8_t *frame, const char *fate)
{
	const uint8_t *sack = forge_find_option(frame, FORGE_SACK);
	const struct tw_segment *segment = &packet->tcp;

	printf("%" PRIu64 " %u > %u ", rig_now, tw_be16(packet->tuple.remote_port),
	       tw_be16(packet->tuple.local_port));
	for (int bit = 0; bit < 8; bit++)
		if (segment->flags >> bit & 1)
			putchar("FSRP.UEW"[bit]);
	printf(" seq %u+%u ack %u win %u", segment->seq, segment->length, segment->ack,
	       segment->window);
	for (int at = 0; sack && at < sack[-1] - 2; at += 8)
		printf(" sack %u-%u", forge_number(sack + at, 4), forge_number(sack + at + 4, 4));
	printf("%s\n", fate);
}

static void damage(struct flight *flight)
{
	struct tw_ip_header *ip = (struct tw_ip_header *)(flight->frame + FORGE_LINK);

	if ((ip->tos & TW_IP_ECN_MASK) && sim_chance(sim_network.mark)) {
		ip->tos |= ECN_CONGESTED;
		forge_repair(flight->frame + FORGE_LINK, flight->bytes - FORGE_LINK);
	}
	/* One bit, since the checksums can miss two. */
	if (sim_chance(sim_network.corrupt))
		flight->frame[FORGE_LINK + sim_below(flight->bytes - FORGE_LINK)] ^=
			1 << sim_below(8);
}

static void launch(struct node *to, const uint8_t *frame, size_t bytes)
{
	struct flight *flight = malloc(sizeof(*flight) + bytes);
	uint64_t at = rig_now + sim_network.delay;

	sim_check(flight);
	if (sim_chance(sim_network.reorder))
		at += sim_scale(sim_network.detour);
	*flight = (struct flight){ at + -at % sim_network.tick, serials++, to, bytes };
	memcpy(flight->frame, frame, bytes);
	damage(flight);
	push(flight);
}

static void count_wraps(const struct tw_segment *segment)
{
	uint32_t end = segment->seq + segment->length;

	sim_totals.past_zero += end < segment->seq;
	sim_totals.past_sign += !(segment->seq >> 31) && end >> 31;
}

void sim_cable_carry(struct node *from, const uint8_t *frame, size_t bytes)
{
	bool lost = sim_chance(sim_network.loss);
	struct tw_packet packet;

	sim_check(tw_parse(frame + FORGE_LINK, bytes - FORGE_LINK, &packet) == TW_PARSED);
	sim_check(bytes - FORGE_LINK <= from->mtu);
	sim_totals.frames++;
	count_wraps(&packet.tcp);
	if (tracing)
		trace(&packet, frame, lost ? " lost" : "");
	if (lost)
		return;
	launch(from->peer, frame, bytes);
	if (sim_chance(sim_network.duplicate))
		launch(from->peer, frame, bytes);
}

uint64_t sim_cable_deadline(void)
{
	return count ? heap[1]->at : TW_NEVER;
}

void sim_cable_deliver(void)
{
	for (int budget = MOST_AT_ONCE; budget && sim_cable_deadline() <= rig_now; budget--) {
		struct flight *flight = pop();

		sim_linux_see(flight->to, flight->frame, flight->bytes);
		rig_receive(flight->to, flight->frame, flight->bytes);
		free(flight);
	}
}
