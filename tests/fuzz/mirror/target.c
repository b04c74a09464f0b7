// SPDX-License-Identifier: MIT
/*
 * The input sets the limits, and is then either raw frames or a script of segments. In a script
 * each byte is its own sequence number's lowest, so a splice shows as a step in the bytes.
 */
#include <string.h>
#include <tickwire/mirror.h>

#include "../../unit/mirror/forge.h"
#include "../fuzz.h"

#define STEP_BYTES 6

struct heard {
	uint64_t offset;
	int first; /* the byte at offset 0, or -1 */
};

static struct {
	bool scripted;
	int open;
	uint64_t bytes, gap_bytes;
} run;

static void on_open(void *context, struct tw_mirror_stream *stream)
{
	struct heard *heard = malloc(sizeof(*heard));

	(void)context;
	require(heard && !stream->user && !stream->offset);
	*heard = (struct heard){ 0, -1 };
	stream->user = heard;
	run.open++;
}

static struct heard *move_on(const struct tw_mirror_stream *stream, uint64_t bytes)
{
	struct heard *heard = stream->user;

	require(heard && heard->offset == stream->offset && bytes < 1ull << 32);
	heard->offset += bytes;
	return heard;
}

static void on_data(void *context, struct tw_mirror_stream *stream, const void *data, size_t bytes)
{
	struct heard *heard = move_on(stream, bytes);
	const uint8_t *byte = data;

	(void)context;
	require(bytes);
	if (heard->first < 0)
		heard->first = (uint8_t)(*byte - stream->offset);
	for (size_t at = 0; at < bytes; at++)
		require(byte[at] == (uint8_t)(heard->first + stream->offset + at) || !run.scripted);
	run.bytes += bytes;
}

static void on_gap(void *context, struct tw_mirror_stream *stream, uint64_t bytes,
		   enum tw_mirror_cause cause)
{
	(void)context;
	require(bytes && cause <= TW_MIRROR_END);
	move_on(stream, bytes);
	run.gap_bytes += bytes;
}

static void on_close(void *context, struct tw_mirror_stream *stream, enum tw_mirror_cause cause)
{
	(void)context;
	require(cause <= TW_MIRROR_END);
	free(move_on(stream, 0));
	stream->user = NULL;
	run.open--;
}

static void on_datagram(void *context, const struct tw_mirror_flow *flow, const void *data,
			size_t bytes)
{
	static uint8_t copy[256];

	(void)context;
	require(flow->protocol == 17 && bytes <= sizeof(copy));
	memcpy(copy, data, bytes);
}

/* Each has an allocation of its own, so that a read beyond it is caught. */
static void play_frames(struct tw_mirror *mirror, const uint8_t *data, size_t size)
{
	for (size_t bytes; size > 1; data += 1 + bytes, size -= 1 + bytes) {
		void *frame;

		bytes = *data < size - 1 ? *data : size - 1;
		frame = malloc(bytes ?: 1);
		require(frame);
		tw_mirror_frame(mirror, memcpy(frame, data + 1, bytes), bytes, 0);
		free(frame);
	}
}

/* Near to 0, where the numbers wrap, but also very far from it. */
static uint32_t sequence_of(uint8_t number, int scale)
{
	static const int shifts[] = { 0, 6, 12, 24 };

	return (uint32_t)(int8_t)number << shifts[scale & 3];
}

static void play_step(struct tw_mirror *mirror, const uint8_t *step, uint64_t *now)
{
	static uint8_t frame[FORGE_MOST_BYTES], data[255 * 32];
	struct draft draft = {
		.data = data,
		.flags = step[0] & 31,
		.back = step[0] & 32,
		.client = step[0] >> 6,
		.sequence = sequence_of(step[2], step[1]),
		.ack = sequence_of(step[3], step[1] >> 2),
		.bytes = step[1] & 16 ? step[4] * 32 : step[4],
	};

	if (step[1] & 32)
		draft.cut = step[1] & 64 ? draft.bytes : draft.bytes / 2;
	for (size_t at = 0; at < draft.bytes; at++)
		data[at] = draft.sequence + !!(draft.flags & SYN) + at;
	*now += (int8_t)step[5];
	tw_mirror_frame(mirror, frame, forge(&draft, frame), *now);
	if (step[1] & 128)
		require(tw_mirror_advance(mirror, *now) > *now);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct tw_mirror_listener listener = { NULL,   on_open,  on_data,
						     on_gap, on_close, on_datagram };
	struct tw_mirror_limits limits = { 0 };
	struct tw_mirror *mirror;
	uint64_t now = 1u << 20;

	if (size < 3)
		return 0;
	memset(&run, 0, sizeof(run));
	run.scripted = data[0] & 1;
	limits.keep_bad = !(data[0] & 2);
	limits.accept_unfinished = data[0] >> 2 & 1;
	limits.connections = data[0] >> 3 & 3;
	limits.slots = data[0] >> 5;
	limits.stream_bytes = data[1] & 15 ? 1u << (data[1] & 15) : 0;
	limits.total_bytes = (data[1] >> 4) * 2000;
	limits.hole_ns = (data[2] & 7) * 20;
	limits.idle_ns = (data[2] >> 3 & 7) * 100;
	limits.join_ns = (data[2] >> 6) * 30;
	require(!tw_mirror_create(&limits, &listener, &mirror));
	if (!run.scripted)
		play_frames(mirror, data + 3, size - 3);
	for (size_t at = 3; run.scripted && at + STEP_BYTES <= size; at += STEP_BYTES)
		play_step(mirror, data + at, &now);
	tw_mirror_flush(mirror);
	require(!run.open && tw_mirror_advance(mirror, now) == UINT64_MAX);
	require(run.bytes == tw_mirror_counters(mirror)->bytes);
	require(run.gap_bytes == tw_mirror_counters(mirror)->gap_bytes);
	tw_mirror_free(mirror);
	return 0;
}
