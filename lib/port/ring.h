/* SPDX-License-Identifier: MIT */
/*
 * Reading frames from a receive ring, or from a backlog, which has the same slots. A stack maps
 * both so that a frame's slots are consecutive even where the ring wraps. lib/raw does not.
 */
#ifndef TW_PORT_RING_H
#define TW_PORT_RING_H

#include <string.h>

#include "base/compiler.h"
#include "uapi/arena.h"
#include "wire/sum_short.h"

#define TW_FRAME_MAX (TW_SPILL_SLOTS * TW_SLOT_DATA)

struct tw_frame {
	const struct tw_slot *slots;
	const struct tw_slot *ring;    /* NULL if it lies where nothing can overwrite it */
	const struct tw_slot *witness; /* whose lap changes before the frame is overwritten */
	uint64_t position;
	uint32_t count; /* slots */
	uint32_t bytes; /* with the FCS */
	uint16_t vlan;	/* filled in by whoever reads its headers */
	uint8_t witness_lap;
	uint8_t result;
	uint8_t tag;
	uint8_t lane; /* the reader's name for the ring; a stack's are in uapi/layout.h */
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

static inline const uint8_t *tw_slot_lap(const struct tw_slot *slot)
{
	return (const uint8_t *)&slot->trailer + 7;
}

static inline uint8_t tw_ring_lap_at(const struct tw_slot *ring, uint64_t position)
{
	return tw_load_acquire(*tw_slot_lap(&ring[position % TW_RING_SLOTS]));
}

/* Whether the card has written the slot at `position` since the lap before. */
static inline bool tw_ring_stirring(const struct tw_slot *ring, uint64_t position)
{
	return tw_ring_lap_at(ring, position) != tw_ring_lap(position - TW_RING_SLOTS);
}

/* The same, worked out beforehand for a thread that spins. */
struct tw_lookout {
	const uint8_t *lap;
	uint8_t stale;
	uint8_t lane;
};

static inline struct tw_lookout tw_ring_lookout(const struct tw_slot *ring, uint64_t position,
						uint8_t lane)
{
	return (struct tw_lookout){ tw_slot_lap(&ring[position % TW_RING_SLOTS]),
				    tw_ring_lap(position - TW_RING_SLOTS), lane };
}

static inline bool tw_lookout_stirring(const struct tw_lookout *lookout)
{
	return tw_load(*lookout->lap) != lookout->stale;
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

/* The card writes a slot's data before its trailer, so only the slot before shows that in time. */
static inline struct tw_frame tw_ring_frame(const struct tw_slot *ring, uint64_t position,
					    uint8_t lane)
{
	return (struct tw_frame){ .slots = &ring[position % TW_RING_SLOTS],
				  .ring = ring,
				  .witness = &ring[(position - 1) % TW_RING_SLOTS],
				  .position = position,
				  .witness_lap = tw_ring_lap(position - 1),
				  .lane = lane };
}

/* The half of a trailer that has all but the tick. */
TW_INLINE uint32_t tw_slot_status(const struct tw_slot *slot)
{
	return tw_load_acquire(((const uint32_t __attribute__((may_alias)) *)&slot->trailer)[1]);
}

/* The bits of that which name a rule, on an extra ring. */
#define TW_STATUS_RULE ((uint32_t)(TW_TRAILER_RULE >> 32))

/*
 * A whole, good frame, all in the same lap as the slot before it. The last two are constants.
 * `bounded` is for a ring whose mapping ends with it, and keeps the slot after the frame inside
 * too.
 */
TW_INLINE bool tw_ring_look_whole(const struct tw_slot *ring, uint64_t position,
				  struct tw_frame *frame, uint32_t ignored, bool bounded)
{
	uint32_t index = position % TW_RING_SLOTS, count = 0, odd;
	uint32_t fresh = (uint32_t)tw_ring_lap(position) << 24;
	const struct tw_slot *first = &ring[index];

	if (bounded && tw_unlikely(index - 1 >= TW_RING_SLOTS - 1 - TW_SPILL_SLOTS))
		return false;
	while (!(odd = (tw_slot_status(&first[count]) & ~ignored) ^ fresh))
		if (tw_unlikely(++count == TW_SPILL_SLOTS))
			return false;
	if (!bounded && tw_unlikely(index - 1 >= TW_RING_SLOTS - 1 - count))
		return false;
	odd = odd >> 8 | odd << 24; /* which leaves the count, if that is all that is set */
	*frame = (struct tw_frame){ .slots = first,
				    .ring = ring,
				    .witness = first - 1,
				    .position = position,
				    .count = count + 1,
				    .bytes = count * TW_SLOT_DATA + odd,
				    .witness_lap = tw_ring_lap(position),
				    .lane = frame->lane };
	return odd <= TW_SLOT_DATA;
}

/* The usual case of tw_ring_look(): such a frame from the cable. */
TW_INLINE bool tw_ring_look_plain(const struct tw_slot *ring, uint64_t position,
				  struct tw_frame *frame)
{
	return tw_ring_look_whole(ring, position, frame, 0, false);
}

/* Every case, without that shortcut. */
TW_INLINE enum tw_ring_look tw_ring_look_closely(const struct tw_slot *ring, uint64_t position,
						 struct tw_frame *frame)
{
	*frame = tw_ring_frame(ring, position, frame->lane);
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

TW_INLINE enum tw_ring_look tw_ring_look(const struct tw_slot *ring, uint64_t position,
					 struct tw_frame *frame)
{
	if (tw_likely(tw_ring_look_plain(ring, position, frame)))
		return TW_RING_FRAME;
	return tw_ring_look_closely(ring, position, frame);
}

/* A frame that the driver has copied whole. */
static inline void tw_frame_copied(const struct tw_slot *slots, struct tw_frame *frame)
{
	uint32_t n = 0;

	while (n < TW_SPILL_SLOTS - 1 && !tw_trailer_count(slots[n].trailer))
		n++;
	frame->slots = slots;
	frame->ring = NULL;
	frame->witness = slots;
	frame->witness_lap = tw_trailer_lap(slots->trailer);
	tw_frame_end(frame, n + 1, slots[n].trailer);
}

/* Whether everything read from the frame so far was the frame's. */
TW_INLINE bool tw_frame_intact(const struct tw_frame *frame)
{
	tw_fence_loads();
	return tw_load(*tw_slot_lap(frame->witness)) == frame->witness_lap;
}

/*
 * Copies `bytes` from `offset`, and adds them to `sum`. The offset is even and in the first slot,
 * and best a constant.
 */
TW_INLINE uint64_t tw_frame_copy_sum(uint64_t sum, const struct tw_frame *frame, uint32_t offset,
				     uint8_t *to, uint32_t bytes)
{
	const struct tw_slot *slot = frame->slots;
	const uint8_t *from = slot->data + offset;

	if (bytes > TW_SLOT_DATA - offset) {
		sum = tw_copy_sum_short(sum, to, from, TW_SLOT_DATA - offset);
		to += TW_SLOT_DATA - offset;
		bytes -= TW_SLOT_DATA - offset;
		slot++;
		if (tw_unlikely(bytes > TW_SLOT_DATA)) {
			size_t full = (bytes - 1) / TW_SLOT_DATA;

			sum = tw_sum_add(sum, tw_sum_best->copy_sum_slots(to, slot, full));
			to += full * TW_SLOT_DATA;
			bytes -= full * TW_SLOT_DATA;
			slot += full;
		}
		from = slot->data;
	}
	return tw_copy_sum_short(sum, to, from, bytes % TW_SLOT_BYTES);
}

/* Copies the frame to TW_FRAME_MAX contiguous bytes. */
static inline void tw_frame_gather(const struct tw_frame *frame, uint8_t *to)
{
	for (uint32_t n = 0; n < frame->count; n++, to += TW_SLOT_DATA)
		memcpy(to, frame->slots[n].data, TW_SLOT_DATA);
}

#endif
