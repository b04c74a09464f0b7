// SPDX-License-Identifier: MIT
/*
 * Following a ring. A port that restarts refills its ring and begins again at lap 0, which laps
 * alone cannot show, so whatever is read is checked against the port's epoch as well.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "port/ring.h"
#include "raw/internal.h"

/* A slot's name is its position, with the low bits of the epoch above. */
#define NAME_EPOCH_SHIFT 22

_Static_assert(TW_WAKE_POSITION + 1 == 1 << NAME_EPOCH_SHIFT, "a position is a lap and a slot");
_Static_assert(TW_RAW_SLOT_BYTES == TW_SLOT_DATA, "raw.h");
_Static_assert(TW_RAW_FCS_BYTES == TW_FCS_BYTES, "raw.h");

static int fail_to_open(const struct tw_raw_card *card, const struct tw_raw_port_facts *facts,
			int ring, int error)
{
	if (error == ERANGE)
		return tw_raw_fail(EINVAL, "port %u has no ring %d. Choose from 0 to %u",
				   facts->port, ring, facts->extra_rings);
	if (error == ENOSPC)
		return tw_raw_fail(
			error,
			"all %u extra rings of port %u are in use, or all that the module's `quota` allows this user. Release one",
			facts->extra_rings, facts->port);
	return tw_raw_fail_port(card, facts->port, error, "receive");
}

/* Returns the ring's number. The mapping alone holds it. */
static int map_ring(const struct tw_raw_card *card, const struct tw_raw_port_facts *facts, int ring,
		    void **slots)
{
	struct tw_raw_ring_request request = { .port = facts->port, .ring = ring };
	int fd = tw_raw_ask(card, TW_RAW_IOC_RING, &request), error;

	if (fd < 0)
		return fail_to_open(card, facts, ring, -fd);
	error = tw_raw_map(fd, TW_RAW_REGION_RING, TW_RING_BYTES, slots);
	close(fd);
	return error ?: request.ring;
}

int tw_raw_rx_open(struct tw_raw_card *card, unsigned int port, int ring, struct tw_raw_rx **result)
{
	struct tw_raw_port_facts facts;
	struct tw_raw_rx *rx;
	void *slots = NULL;
	int error = tw_raw_port_facts(card, port, &facts);

	if (error)
		return error;
	rx = malloc(sizeof(*rx));
	if (!rx)
		return tw_raw_fail_port(card, port, ENOMEM, "receive");
	ring = map_ring(card, &facts, ring, &slots);
	if (!slots) {
		free(rx);
		return ring;
	}
	*rx = (struct tw_raw_rx){
		.slots = slots,
		.port_epoch = tw_raw_epoch(card, port),
		.flag_for_tag = facts.has_ate ? TW_RAW_REFLECTION : 0,
		.port = port,
		.ring = ring,
		.card = tw_raw_hold(card),
		.tenancy = tw_raw_tenancy(card, port),
	};
	tw_raw_skip_all(rx);
	*result = rx;
	return ring;
}

void tw_raw_rx_close(struct tw_raw_rx *rx)
{
	if (!rx)
		return;
	munmap((void *)rx->slots, TW_RING_BYTES);
	tw_raw_close(rx->card);
	free(rx);
}

void tw_raw_skip_all(struct tw_raw_rx *rx)
{
	uint32_t epoch = tw_load_acquire(*rx->port_epoch);

	/* A past epoch while the port is down or not ours, so that each look comes to lose(). */
	rx->epoch = tw_raw_is_up(epoch) && !tw_raw_rx_has_ended(rx) ? epoch : epoch - 1;
	rx->position = tw_ring_present(rx->slots);
	rx->mid_frame = false;
}

static TW_COLD int lose(struct tw_raw_rx *rx)
{
	tw_raw_skip_all(rx);
	if (tw_raw_rx_has_ended(rx))
		return -ENETDOWN;
	return tw_raw_is_up(tw_load(*rx->port_epoch)) ? -EOVERFLOW : -ENETDOWN;
}

static uint32_t name_of(uint32_t epoch, uint32_t position)
{
	return epoch << NAME_EPOCH_SHIFT | (position & TW_WAKE_POSITION);
}

TW_INLINE bool is_intact(const struct tw_raw_rx *rx, uint32_t name)
{
	const struct tw_frame frame = tw_ring_frame(rx->slots, name, 0);

	return tw_frame_intact(&frame) && name_of(tw_load(*rx->port_epoch), name) == name;
}

/* Steps over the next slot, and returns how many bytes it has; or 0, or a status. */
TW_INLINE int take_slot(struct tw_raw_rx *rx, const struct tw_slot **slot, uint64_t *trailer)
{
	uint8_t behind;

	*slot = &rx->slots[rx->position % TW_RING_SLOTS];
	*trailer = tw_load_acquire((*slot)->trailer);
	behind = tw_slot_behind(rx->position, *trailer);
	if (tw_unlikely(behind > 1 || tw_load(*rx->port_epoch) != rx->epoch))
		return lose(rx);
	if (behind)
		return 0;
	rx->position++;
	rx->mid_frame = !tw_trailer_count(*trailer);
	return rx->mid_frame ? TW_SLOT_DATA : tw_min((int)tw_trailer_count(*trailer), TW_SLOT_DATA);
}

/* Of a frame whose last slot has this trailer. */
static int status_of(uint64_t trailer)
{
	switch (tw_trailer_result(trailer)) {
	case TW_RESULT_GOOD:
		return 0;
	case TW_RESULT_BAD_FCS:
		return -EBADMSG;
	case TW_RESULT_OVERFLOW:
		return -ENOBUFS;
	default:
		return -ECONNABORTED;
	}
}

TW_INLINE void describe(const struct tw_raw_rx *rx, uint32_t name, uint64_t trailer,
			struct tw_raw_arrival *arrival)
{
	if (!arrival)
		return;
	*arrival = (struct tw_raw_arrival){
		.tick = tw_trailer_tick(trailer),
		.slot = name,
		.flags = rx->mid_frame ? TW_RAW_MORE : 0,
	};
	if (rx->ring != TW_RAW_MAIN_RING) {
		arrival->rule = tw_trailer_tag(trailer);
		arrival->flags |= tw_trailer_class(trailer) == TW_RULE_IP ? TW_RAW_BY_IP_RULE : 0;
	} else if (tw_trailer_tag(trailer) == TW_TAG_REFLECTION) {
		arrival->flags |= rx->flag_for_tag;
	}
}

/* Copies slots, for as long as they fit, up to the end of a frame. Returns its length. */
TW_INLINE ssize_t gather(struct tw_raw_rx *rx, uint8_t *to, size_t size, uint64_t *trailer)
{
	size_t length = 0;

	do {
		const struct tw_slot *slot;
		int bytes = take_slot(rx, &slot, trailer);

		if (bytes < 0)
			return bytes;
		if (bytes && size >= length + bytes) {
			/* A copy of constant size is inlined. */
			if (rx->mid_frame)
				memcpy(to + length, slot->data, TW_SLOT_DATA);
			else
				memcpy(to + length, slot->data, bytes);
		}
		length += bytes;
	} while (rx->mid_frame);
	return (ssize_t)length;
}

int tw_raw_skip_frame(struct tw_raw_rx *rx)
{
	while (rx->mid_frame) {
		const struct tw_slot *slot;
		uint64_t trailer;
		int bytes = take_slot(rx, &slot, &trailer);

		if (bytes < 0)
			return bytes;
		if (!rx->mid_frame)
			return status_of(trailer);
	}
	return 0;
}

ssize_t tw_raw_receive(struct tw_raw_rx *rx, void *buffer, size_t size,
		       struct tw_raw_arrival *arrival)
{
	int status = tw_unlikely(rx->mid_frame) ? tw_raw_skip_frame(rx) : 0;
	uint32_t name = name_of(rx->epoch, rx->position);
	uint64_t trailer;
	ssize_t length;

	if (status)
		return status;
	length = gather(rx, buffer, size, &trailer);
	if (length <= 0)
		return length;
	if (tw_unlikely(!is_intact(rx, name)))
		return lose(rx);
	describe(rx, name, trailer, arrival);
	status = status_of(trailer);
	if (status)
		return status;
	return (size_t)length > size ? -EMSGSIZE : length;
}

ssize_t tw_raw_receive_slot(struct tw_raw_rx *rx, const void **data, struct tw_raw_arrival *arrival)
{
	uint32_t name = name_of(rx->epoch, rx->position);
	const struct tw_slot *slot;
	uint64_t trailer;
	int bytes = take_slot(rx, &slot, &trailer), status;

	if (bytes <= 0)
		return bytes;
	*data = slot->data;
	describe(rx, name, trailer, arrival);
	status = rx->mid_frame ? 0 : status_of(trailer);
	return status ?: bytes;
}

int tw_raw_slot_intact(const struct tw_raw_rx *rx, uint32_t slot)
{
	return is_intact(rx, slot);
}

uint32_t tw_raw_slot_tick(const struct tw_raw_rx *rx, uint32_t slot)
{
	return tw_trailer_tick(tw_load(rx->slots[slot % TW_RING_SLOTS].trailer));
}
