// SPDX-License-Identifier: MIT
/*
 * A device on a cable in memory. It claims no offload unless the settings ask for that. Then, as on
 * Linux's loopback, nobody makes or verifies a TCP or UDP checksum.
 */
#include "subject.h"

uint32_t memory_device_flags(void)
{
	return settings.offload ? TICKWIRE_CHECKED : 0;
}

static int receive(void *state, struct tickwire_incoming *frames, unsigned int room)
{
	struct memory_device *device = state;
	const struct tickwire_incoming *waiting;
	unsigned int count = cable_take(&device->in, &waiting, room);

	memcpy(frames, waiting, count * sizeof(*frames));
	return count;
}

#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
#define INLINE		   static inline __attribute__((always_inline))

typedef uint8_t block __attribute__((vector_size(32), aligned(1), may_alias));

INLINE void copy_block(uint8_t *to, const void *from, size_t at)
{
	*(block *)(to + at) = *(const block *)((const uint8_t *)from + at);
}

/* For a short piece, a call would cost more than the copy. */
INLINE void copy_piece(uint8_t *to, const struct iovec *piece)
{
	const void *from = piece->iov_base;
	size_t last = piece->iov_len - sizeof(block);

	if (last > sizeof(block)) {
		memcpy(to, from, piece->iov_len);
		return;
	}
	copy_block(to, from, 0);
	copy_block(to, from, last);
}

/* The header goes in whole blocks, and the payload overwrites what they bring after it. */
INLINE void gather(uint8_t *to, const struct tickwire_outgoing *frame)
{
	size_t header = frame->header_length;

	copy_block(to, frame->header, 0);
	copy_block(to, frame->header, sizeof(block));
	if (header > 2 * sizeof(block))
		copy_block(to, frame->header, 2 * sizeof(block));
	to += header;
	if (__builtin_expect(frame->piece_count == 1, true)) {
		copy_piece(to, frame->pieces);
		return;
	}
	for (size_t i = 0; i < frame->piece_count; i++)
		to = mempcpy(to, frame->pieces[i].iov_base, frame->pieces[i].iov_len);
}

/* The MTU keeps a frame within its slot. */
FOR_EACH_PROCESSOR static int transmit(void *state, const struct tickwire_outgoing *frames,
				       unsigned int count)
{
	struct cable_batch *batch = ((struct memory_device *)state)->out->filling;
	struct tickwire_incoming *next = batch->frames + batch->count;

	if (count > CABLE_FRAMES - batch->count)
		count = CABLE_FRAMES - batch->count;
	batch->count += count;
	for (const struct tickwire_outgoing *end = frames + count; frames < end; frames++, next++) {
		next->length = frames->length;
		gather((uint8_t *)next->data, frames);
	}
	return count;
}

const struct tickwire_device_ops memory_device_ops = { .receive = receive, .transmit = transmit };
