// SPDX-License-Identifier: MIT
/* The frames of `tickwire measure`, laid out as those of the vendor's benchmarks. */
#include <endian.h>
#include <net/ethernet.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

#define FIRING_BITS UINT64_C(0x3ff) /* of the index, read big-endian */

/* Offsets in a frame, and lengths without the FCS. */
enum {
	ETHER_TYPE_AT = 12,
	COUNTER_AT = 14,
	TYPE_AT = 42,
	ID_AT = 44,
	INDEX_A_AT = 275,
	INDEX_B_AT = 47,
	BYTES_A = 503,
	BYTES_B = 64,
	IP_LENGTH_AT = 16,
	IP_PROTOCOL_AT = 23,
	TCP_OFFSET_AT = 46,
	PAYLOAD_AT = 54,
	ANSWER_INDEX_AT = PAYLOAD_AT + 4
};

static uint64_t draw(unsigned short state[3])
{
	uint64_t high = (uint32_t)jrand48(state);

	return high << 32 | (uint32_t)jrand48(state);
}

static int by_order(const void *one, const void *other)
{
	const struct measure_record *a = one, *b = other;

	return (a->order > b->order) - (a->order < b->order);
}

/* STAC-T0 has one index from each of `count` equal parts of the range, in random order. */
void measure_draw_messages(const struct measure_plan *plan, struct measure_record *messages)
{
	unsigned short state[3] = { plan->seed ^ plan->seed >> 48, plan->seed >> 16,
				    plan->seed >> 32 };
	uint64_t part = UINT64_MAX / plan->count;

	for (size_t at = 0; at < plan->count; at++) {
		uint64_t index = at * part + draw(state) % part;

		index &= plan->fire_all ? ~FIRING_BITS : UINT64_MAX;
		messages[at].order = plan->stac ? draw(state) : at;
		messages[at].index = plan->stac ? htobe64(index) : at;
	}
	qsort(messages, plan->count, sizeof(*messages), by_order);
}

bool measure_fires(const struct measure_plan *plan, uint64_t index)
{
	return !plan->stac || !(be64toh(index) & FIRING_BITS);
}

size_t measure_build(const struct measure_plan *plan, size_t turn, uint64_t index, uint8_t *frame)
{
	uint16_t id = htole16(plan->first_id + turn % (plan->last_id - plan->first_id + 1));

	memset(frame, 0xff, MEASURE_MAX_FRAME);
	memset(frame + ETHER_ADDR_LEN, 0xaa, ETHER_ADDR_LEN);
	memset(frame + ETHER_TYPE_AT, 0xcc, ETHER_TYPE_LEN);
	if (!plan->stac) {
		memcpy(frame + COUNTER_AT, &index, sizeof(index));
		return plan->trigger_bytes - ETHER_CRC_LEN;
	}
	frame[TYPE_AT] = plan->type;
	memcpy(frame + ID_AT, &id, sizeof(id));
	memcpy(frame + (plan->type == 'A' ? INDEX_A_AT : INDEX_B_AT), &index, sizeof(index));
	return plan->type == 'A' ? BYTES_A : BYTES_B;
}

static unsigned int be16_at(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

bool measure_read_answer(const struct measure_plan *plan, const uint8_t *frame, size_t bytes,
			 uint64_t *index)
{
	size_t index_at = plan->stac ? ANSWER_INDEX_AT : PAYLOAD_AT;
	size_t end;

	/* The engine's headers have no options. */
	if (bytes < PAYLOAD_AT || be16_at(frame + ETHER_TYPE_AT) != ETHERTYPE_IP ||
	    frame[IP_PROTOCOL_AT] != IPPROTO_TCP || frame[TCP_OFFSET_AT] >> 4 != 5)
		return false;
	end = ETHER_HDR_LEN + be16_at(frame + IP_LENGTH_AT);
	*index = 0;
	if (index_at + sizeof(*index) <= end && end <= bytes)
		memcpy(index, frame + index_at, sizeof(*index));
	return end > PAYLOAD_AT;
}
