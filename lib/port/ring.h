/* SPDX-License-Identifier: MIT */
/*
 * Reading frames from a receive ring, or from a backlog, which has the same slots. Both are mapped
 * so that a frame's slots are consecutive even where the ring wraps.
 */
#ifndef TW_PORT_RING_H
#define TW_PORT_RING_H

#include <string.h>

#include "uapi/arena.h"
#include "port/compiler.h"
#include "wire/checksum.h"

#define TW_FRAME_MAX (TW_SPILL_SLOTS * TW_SLOT_DATA)

struct tw_frame {
	const struct tw_slot *slots;
	const struct tw_slot *ring; /* NULL if it lies where nothing can overwrite it */
	uint64_t position;
	uint32_t count; /* slots */
	uint32_t bytes; /* with the FCS */
	uint16_t vlan;	/* filled in by whoever reads its headers */
	uint8_t result;
	uint8_t tag;
	uint8_t port;
};

enum tw_ring_look {
	TW_RING_FRAME,
	TW_RING_EMPTY, /* or a frame is still arriving */
	TW_RING_LOST,  /* lapped, or inside a frame that is too long to follow */
};

static inline uint8_t tw_ring_lap(uint64_t position)
{
	return (uint8_t)(position / TW_RING_SLOTS);
}

static inline uint8_t tw_ring_lap_at(const struct tw_slot *ring, uint64_t position)
{
	return tw_trailer_lap(tw_load_acquire(ring[position % TW_RING_SLOTS].trailer));
}

/* Whether the card has written the slot at `position` since the lap before. */
static inline bool tw_ring_stirring(const struct tw_slot *ring, uint64_t position)
{
	return tw_ring_lap_at(ring, position) != tw_ring_lap(position - TW_RING_SLOTS);
}

/* Of the slot at `position`: 0 if it is new, 1 if it is still to be written, and else lapped. */
TW_INLINE uint8_t tw_slot_behind(uint64_t position, uint64_t trailer)
{
	return tw_ring_lap(position) - tw_trailer_lap(trailer);
}

/* Where the frame that the card is writing now, or will write next, begins. Below 2^22. */
static inline uint32_t tw_ring_present(const struct tw_slot *ring)
{
	uint32_t start = (uint32_t)tw_ring_lap_at(ring, 0) * TW_RING_SLOTS;
	uint32_t written = 1, unwritten = TW_RING_SLOTS, position;

	while (written < unwritten) {
		uint32_t middle = (written + unwritten) / 2;

		if (tw_ring_stirring(ring, start + middle))
			written = middle + 1;
		else
			unwritten = middle;
	}
	position = start + written;
	for (uint32_t back = 0; back < TW_SPILL_SLOTS; back++, position--)
		if (tw_trailer_count(tw_load_acquire(ring[(position - 1) % TW_RING_SLOTS].trailer)))
			break;
	return position % (TW_RING_SLOTS << 8);
}

static inline void tw_frame_end(struct tw_frame *frame, uint32_t count, uint64_t trailer)
{
	frame->count = count;
	frame->bytes =
		(count - 1) * TW_SLOT_DATA + tw_min((int)tw_trailer_count(trailer), TW_SLOT_DATA);
	frame->result = tw_trailer_result(trailer);
	frame->tag = tw_trailer_tag(trailer);
}

TW_INLINE enum tw_ring_look tw_ring_look(const struct tw_slot *ring, uint64_t position,
					 struct tw_frame *frame)
{
	frame->slots = &ring[position % TW_RING_SLOTS];
	frame->ring = ring;
	frame->position = position;
	for (uint32_t n = 0; n < TW_SPILL_SLOTS; n++) {
		uint64_t trailer = tw_load_acquire(frame->slots[n].trailer);
		uint8_t behind = tw_slot_behind(position + n, trailer);

		if (behind)
			return behind == 1 ? TW_RING_EMPTY : TW_RING_LOST;
		if (tw_trailer_count(trailer)) {
			tw_frame_end(frame, n + 1, trailer);
			return TW_RING_FRAME;
		}
	}
	return TW_RING_LOST;
}

/* A frame that the driver has copied whole. */
static inline void tw_frame_copied(const struct tw_slot *slots, struct tw_frame *frame)
{
	uint32_t n = 0;

	while (n < TW_SPILL_SLOTS - 1 && !tw_trailer_count(slots[n].trailer))
		n++;
	frame->slots = slots;
	frame->ring = NULL;
	tw_frame_end(frame, n + 1, slots[n].trailer);
}

/*
 * Whether everything read from the frame so far was the frame's. The card writes a slot's data
 * before its trailer, so only the slot before the frame shows an overwrite in time.
 */
static inline bool tw_frame_intact(const struct tw_frame *frame)
{
	tw_fence_loads();
	return !frame->ring ||
	       tw_ring_lap_at(frame->ring, frame->position - 1) == tw_ring_lap(frame->position - 1);
}

/* Copies and sums `bytes` from `offset`, which is even and in the first slot. */
TW_INLINE uint64_t tw_frame_copy_sum(const struct tw_frame *frame, uint32_t offset, void *to,
				     uint32_t bytes)
{
	const struct tw_slot *slot = frame->slots;
	uint32_t part = tw_min(bytes, TW_SLOT_DATA - offset);
	uint64_t sum = tw_copy_sum(to, slot->data + offset, part);

	while ((bytes -= part)) {
		to = (uint8_t *)to + part;
		part = tw_min(bytes, (uint32_t)TW_SLOT_DATA);
		sum = tw_sum_add(sum, tw_copy_sum(to, (++slot)->data, part));
	}
	return sum;
}

/* Copies the frame to TW_FRAME_MAX contiguous bytes. */
static inline void tw_frame_gather(const struct tw_frame *frame, uint8_t *to)
{
	for (uint32_t n = 0; n < frame->count; n++, to += TW_SLOT_DATA)
		memcpy(to, frame->slots[n].data, TW_SLOT_DATA);
}

#endif
