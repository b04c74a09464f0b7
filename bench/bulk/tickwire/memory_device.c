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

/* Copies of a fixed size need no call. What they write past the header is then overwritten. */
static void gather(uint8_t *to, const struct tickwire_outgoing *frame)
{
	const struct iovec *piece = frame->pieces;
	const size_t half = sizeof(frame->header) / 2;
	size_t header = frame->header_length;

	memcpy(to, frame->header, half);
	if (header > half)
		memcpy(to + half, frame->header + half, half);
	to += header;
	if (frame->piece_count == 1) {
		memcpy(to, piece->iov_base, piece->iov_len);
		return;
	}
	for (; piece < frame->pieces + frame->piece_count; piece++)
		to = mempcpy(to, piece->iov_base, piece->iov_len);
}

/* The MTU keeps a frame within its slot. */
static int transmit(void *state, const struct tickwire_outgoing *frames, unsigned int count)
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
