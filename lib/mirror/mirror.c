// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "base/zero.h"
#include "internal.h"

static void fill_in_defaults(struct tw_mirror_limits *limits)
{
	limits->connections = limits->connections ?: TW_MIRROR_DEFAULT_CONNECTIONS;
	limits->slots = limits->slots ?: TW_MIRROR_DEFAULT_SLOTS;
	limits->stream_bytes = limits->stream_bytes ?: TW_MIRROR_DEFAULT_STREAM_BYTES;
	limits->total_bytes = limits->total_bytes ?: TW_MIRROR_DEFAULT_TOTAL_BYTES;
	limits->hole_ns = limits->hole_ns ?: TW_MIRROR_DEFAULT_HOLE_NS;
	limits->idle_ns = limits->idle_ns ?: TW_MIRROR_DEFAULT_IDLE_NS;
}

static bool acceptable(const struct tw_mirror_limits *limits)
{
	return limits->stream_bytes <= TW_MIRROR_MAX_STREAM_BYTES && tw_is_zero(limits->unused) &&
	       tw_is_zero(limits->reserved);
}

int tw_mirror_create(const struct tw_mirror_limits *limits,
		     const struct tw_mirror_listener *listener, struct tw_mirror **result)
{
	struct tw_mirror *mirror;

	if (limits && !acceptable(limits))
		return -EINVAL;
	mirror = calloc(1, sizeof(*mirror));
	if (!mirror || !tw_mirror_table_init(&mirror->table)) {
		free(mirror);
		return -ENOMEM;
	}
	if (limits)
		mirror->limits = *limits;
	if (listener)
		mirror->listener = *listener;
	fill_in_defaults(&mirror->limits);
	mirror->due = NEVER;
	for (enum queue queue = 0; queue < QUEUES; queue++)
		list_clear(&mirror->queues[queue]);
	list_clear(&mirror->pool.stores);
	*result = mirror;
	return 0;
}

void tw_mirror_free(struct tw_mirror *mirror)
{
	if (!mirror)
		return;
	tw_mirror_flush(mirror);
	tw_mirror_pool_free(&mirror->pool);
	free(mirror->timers.heap);
	free(mirror->table.buckets);
	free(mirror);
}

static void set_time(struct tw_mirror *mirror, uint64_t now)
{
	if (now > mirror->now)
		mirror->now = now < NEVER ? now : NEVER - 1;
}

uint64_t tw_mirror_advance(struct tw_mirror *mirror, uint64_t now)
{
	const struct timers *timers = &mirror->timers;

	set_time(mirror, now);
	while (timers->count && timers->heap[0].due <= mirror->now)
		tw_mirror_stream_expire(mirror, timers->heap[0].side);
	tw_mirror_connections_trim(mirror);
	mirror->due = tw_mirror_connections_expire(mirror);
	if (timers->count && timers->heap[0].due < mirror->due)
		mirror->due = timers->heap[0].due;
	return mirror->due;
}

static bool passes_checksum(struct tw_mirror *mirror, enum checksum checksum)
{
	if (checksum == CHECKSUM_GOOD)
		return true;
	if (checksum == CHECKSUM_UNFINISHED && mirror->limits.accept_unfinished) {
		mirror->counters.unfinished_checksums++;
		return true;
	}
	mirror->counters.bad_checksums++;
	return mirror->limits.keep_bad;
}

static void take_packet(struct tw_mirror *mirror, const struct packet *packet)
{
	const struct segment *segment = &packet->segment;

	if (!passes_checksum(mirror, packet->checksum))
		return;
	mirror->counters.cut_short += segment->bytes < segment->length;
	if (packet->flow.protocol == IPPROTO_TCP) {
		tw_mirror_segment(mirror, packet);
		tw_mirror_connections_trim(mirror);
	} else if (segment->bytes == segment->length) {
		mirror->counters.datagrams++;
		if (mirror->listener.datagram)
			mirror->listener.datagram(mirror->listener.context, &packet->flow,
						  segment->data, segment->bytes);
	}
}

static void take(struct tw_mirror *mirror, const struct packet *packet, enum parsed parsed,
		 uint64_t now)
{
	set_time(mirror, now);
	if (mirror->due <= mirror->now)
		tw_mirror_advance(mirror, now);
	mirror->counters.frames++;
	mirror->counters.ignored += parsed == PARSED_OTHER;
	mirror->counters.malformed += parsed == PARSED_MALFORMED;
	mirror->counters.fragments += parsed == PARSED_FRAGMENT;
	if (parsed == PARSED_WELL)
		take_packet(mirror, packet);
}

void tw_mirror_frame(struct tw_mirror *mirror, const void *frame, size_t bytes, uint64_t now)
{
	struct packet packet = { 0 };

	take(mirror, &packet, tw_mirror_parse_frame(frame, bytes, &packet), now);
}

void tw_mirror_packet(struct tw_mirror *mirror, const void *ip, size_t bytes, uint64_t now)
{
	struct packet packet = { 0 };

	take(mirror, &packet, tw_mirror_parse_ip(ip, bytes, &packet), now);
}

void tw_mirror_flush(struct tw_mirror *mirror)
{
	tw_mirror_connections_flush(mirror);
}

const struct tw_mirror_counters *tw_mirror_counters(const struct tw_mirror *mirror)
{
	return &mirror->counters;
}

const char *tw_mirror_cause_text(enum tw_mirror_cause cause)
{
	static const char *const texts[] = {
		[TW_MIRROR_SLOTS] = "too many pieces were waiting",
		[TW_MIRROR_BYTES] = "too many bytes were waiting",
		[TW_MIRROR_TIMER] = "nothing came in time",
		[TW_MIRROR_CUT_SHORT] = "the capture cut a frame short",
		[TW_MIRROR_FIN] = "the sender closed the stream",
		[TW_MIRROR_RESET] = "the connection was reset",
		[TW_MIRROR_REUSED] = "a new connection took its ports",
		[TW_MIRROR_EVICTED] = "there were too many connections",
		[TW_MIRROR_END] = "the input ended",
	};

	return (size_t)cause < sizeof(texts) / sizeof(texts[0]) ? texts[cause] : "unknown cause";
}
