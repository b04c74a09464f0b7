// SPDX-License-Identifier: MIT
/* Decides whether a segment belongs to the connection that has its ports, to a new one, or to none.
 */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* No sender retransmits from further back. */
#define OLDEST ((int64_t)TW_MIRROR_MAX_STREAM_BYTES)
/* How far before the start of a joined stream its own bytes may plausibly lie. */
#define BEFORE_JOIN (16 << 20)
/* How long after the close a SYN with the same number is a copy. */
#define LATE_SYN_NS 10000000000ull

enum fit {
	FITS,
	FAR_AHEAD,
	FOREIGN
};

static enum fit fit_of(const struct tw_mirror *mirror, const struct side *side,
		       const struct segment *segment)
{
	int64_t start = position_of(side, segment->sequence), end = start + segment->length;
	int64_t window = mirror->limits.stream_bytes;

	if (start < side->origin - (side->stream.joined ? BEFORE_JOIN : 1) ||
	    start < side->next - OLDEST)
		return FOREIGN;
	/* A FIN takes a sequence number, and a keep-alive may repeat it. */
	if (side->state == SIDE_CLOSED)
		return end <= side->next + (segment->length <= 1) ? FITS : FOREIGN;
	if (end - side->next <= window ||
	    start - tw_mirror_stream_reach(side) <= (window < NEAR ? window : NEAR))
		return FITS;
	return tw_mirror_stream_vouched(side, start) ? FITS : FAR_AHEAD;
}

static bool is_over(const struct side *side)
{
	return side->state != SIDE_OPEN || side->ending >= ENDING_RESET;
}

static bool both_over(struct side *side)
{
	return is_over(side) && is_over(peer_of(side));
}

static size_t stray_size(const struct segment *segment)
{
	return sizeof(struct stray) + ((segment->bytes + STORE_ALIGNMENT - 1) & -STORE_ALIGNMENT);
}

static struct stray *remove_stray(struct tw_mirror *mirror, struct side *side)
{
	struct stray *stray = side->stray;

	if (stray)
		mirror->pool.used -= stray_size(&stray->segment);
	side->stray = NULL;
	return stray;
}

static void drop_stray(struct tw_mirror *mirror, struct side *side)
{
	mirror->counters.strays += side->stray != NULL;
	free(remove_stray(mirror, side));
}

static void keep_stray(struct tw_mirror *mirror, struct side *side, struct segment segment)
{
	drop_stray(mirror, side);
	/* With no room for its bytes, it still shows where the stream may have moved or ended. */
	if (segment.bytes &&
	    mirror->pool.used + stray_size(&segment) > mirror->limits.total_bytes) {
		mirror->counters.strays++;
		if (segment.flags & SEGMENT_FIN)
			segment.sequence += segment.length;
		segment.bytes = segment.length = 0;
	}
	side->stray = aligned_alloc(STORE_ALIGNMENT, stray_size(&segment));
	if (!side->stray) {
		mirror->counters.strays++;
		return;
	}
	mirror->pool.used += stray_size(&segment);
	segment.data = memcpy(side->stray->data, segment.data, segment.bytes);
	side->stray->segment = segment;
}

/* Two different segments close together are no accident. */
static bool bears_out(const struct stray *stray, const struct segment *segment)
{
	return stray && segment->sequence != stray->segment.sequence &&
	       within(segment->sequence, stray->segment.sequence - 4 * NEAR, 8 * NEAR);
}

/* Without PSH, a single zero is far more likely a keep-alive than data. */
static bool looks_like_keep_alive(const struct segment *segment)
{
	return segment->length == 1 && segment->bytes == 1 && segment->flags == SEGMENT_ACK &&
	       !segment->data[0];
}

static void join(struct tw_mirror *mirror, struct side *side, const struct segment *segment)
{
	bool hinted = side->has_hint && within(segment->sequence, side->hint, NEAR);

	/* A bare FIN may have overtaken the bytes, so it is no place to start. */
	if (!hinted && (!segment->length || looks_like_keep_alive(segment))) {
		mirror->counters.duplicates += segment->length;
		return;
	}
	side->stream.joined = true;
	tw_mirror_stream_start(mirror, side, hinted ? side->hint : segment->sequence, !hinted);
	tw_mirror_stream_take(mirror, side, segment);
}

/* The stream has moved to where its stray and this segment are, or another has taken its ports. */
static struct side *follow(struct tw_mirror *mirror, struct side *side, const struct packet *packet,
			   enum fit fit)
{
	struct stray *stray = remove_stray(mirror, side);
	const struct segment *first = &stray->segment, *second = &packet->segment;

	if ((int32_t)(second->sequence - first->sequence) < 0) {
		first = &packet->segment;
		second = &stray->segment;
	}
	if (fit == FOREIGN) {
		side = tw_mirror_connection_reuse(mirror, side, &packet->flow);
		side->stream.joined = true;
		tw_mirror_stream_start(mirror, side, first->sequence, false);
	}
	tw_mirror_stream_take(mirror, side, first);
	tw_mirror_stream_take(mirror, side, second);
	free(stray);
	return side;
}

static bool is_former(const struct side *side, const struct segment *segment)
{
	return side->former_bytes &&
	       within(segment->sequence, side->former_start, side->former_bytes - 1);
}

static struct side *take_misfit(struct tw_mirror *mirror, struct side *side,
				const struct packet *packet, enum fit fit)
{
	const struct segment *segment = &packet->segment;

	if (is_former(side, segment)) {
		mirror->counters.duplicates += segment->length != 0;
	} else if (bears_out(side->stray, segment)) {
		side = follow(mirror, side, packet, fit);
	} else if (side->state == SIDE_CLOSED && both_over(side) && segment->length) {
		side = tw_mirror_connection_reuse(mirror, side, &packet->flow);
		join(mirror, side, segment);
	} else {
		keep_stray(mirror, side, *segment);
	}
	return side;
}

static struct side *take_data(struct tw_mirror *mirror, struct side *side,
			      const struct packet *packet)
{
	const struct segment *segment = &packet->segment;
	int64_t before = side->next;
	enum fit fit;

	if (side->state == SIDE_UNSEEN) {
		if (is_former(side, segment) &&
		    !(side->has_hint && side->hint == segment->sequence))
			mirror->counters.duplicates += segment->length != 0;
		else
			join(mirror, side, segment);
		return side;
	}
	fit = fit_of(mirror, side, segment);
	if (fit != FITS)
		return take_misfit(mirror, side, packet, fit);
	tw_mirror_stream_take(mirror, side, segment);
	if (side->stray && side->next != before)
		drop_stray(mirror, side);
	return side;
}

/* A SYN that was refused may be tried again with the same number, and then it is no copy. */
static bool closed_lately(const struct tw_mirror *mirror, struct side *side)
{
	return (side->announced || peer_of(side)->announced) &&
	       mirror->now < later(side->ending_since, LATE_SYN_NS);
}

/* Whether a SYN, whose data would start at `start`, is from another connection than the side's. */
static bool begins_anew(const struct tw_mirror *mirror, struct side *side,
			const struct segment *syn, uint32_t start)
{
	const struct side *peer = peer_of(side);

	if (side->state == SIDE_UNSEEN && syn->flags & SEGMENT_ACK)
		return peer->state == SIDE_CLOSED &&
		       !within(syn->ack, peer->origin, peer->next - peer->origin + 1);
	if (side->state == SIDE_UNSEEN)
		return peer->state == SIDE_CLOSED ||
		       (side->has_acked && !within(side->acked, start, NEAR));
	if (both_over(side))
		return start != (uint32_t)side->origin ||
		       !(syn->flags & SEGMENT_FIN || closed_lately(mirror, side));
	if (side->joining)
		return !within(start, side->next - NEAR,
			       tw_mirror_stream_reach(side) - side->next + NEAR);
	/* The SYN of a joined stream may merely have been overtaken. */
	return !within(side->origin, start, side->stream.joined ? NEAR : 0);
}

static struct side *take_syn(struct tw_mirror *mirror, struct side *side,
			     const struct packet *packet)
{
	struct segment segment = packet->segment;

	segment.sequence++;
	if (begins_anew(mirror, side, &segment, segment.sequence))
		side = tw_mirror_connection_reuse(mirror, side, &packet->flow);
	if (side->state == SIDE_UNSEEN)
		tw_mirror_stream_start(mirror, side, segment.sequence, false);
	else if (side->joining)
		tw_mirror_stream_fix_origin(mirror, side, segment.sequence);
	if (segment.flags & SEGMENT_ACK) {
		peer_of(side)->hint = segment.ack;
		peer_of(side)->has_hint = true;
	}
	tw_mirror_stream_take(mirror, side, &segment);
	return side;
}

void tw_mirror_segment(struct tw_mirror *mirror, const struct packet *packet)
{
	const struct segment *segment = &packet->segment;
	uint64_t hash = tw_mirror_table_hash(&mirror->table, &packet->flow);
	struct side *side = tw_mirror_table_find(&mirror->table, &packet->flow, hash);

	if (!side) {
		if (segment->flags & SEGMENT_RST ||
		    !(segment->length || segment->flags & SEGMENT_SYN))
			return;
		side = tw_mirror_connection_create(mirror, &packet->flow, hash);
	}
	if (!side) {
		mirror->counters.no_memory++;
		return;
	}
	/* A reset's payload is an explanation, and no part of the stream. */
	if (segment->flags & SEGMENT_RST)
		tw_mirror_stream_reset(mirror, side, segment->sequence);
	else if (segment->flags & SEGMENT_SYN)
		side = take_syn(mirror, side, packet);
	else if (segment->length || segment->flags & SEGMENT_FIN)
		side = take_data(mirror, side, packet);
	else
		tw_mirror_stream_witness(side, segment->sequence, WITNESS_SENDER);
	if (segment->flags & SEGMENT_ACK)
		tw_mirror_stream_witness(peer_of(side), segment->ack, WITNESS_PEER);
	if ((segment->flags & (SEGMENT_ACK | SEGMENT_RST)) == SEGMENT_ACK)
		tw_mirror_stream_acked(mirror, peer_of(side), segment->ack);
	tw_mirror_connection_file(mirror, connection_of(side));
}

void tw_mirror_segments_end(struct tw_mirror *mirror, struct connection *connection,
			    enum tw_mirror_cause cause)
{
	for (struct side *side = connection->sides; side < connection->sides + 2; side++) {
		/* Nothing has spoken against it, so it may well be the end of a long loss. */
		if (side->stray && side->state == SIDE_OPEN && !side->ending &&
		    fit_of(mirror, side, &side->stray->segment) != FOREIGN) {
			struct stray *stray = remove_stray(mirror, side);

			tw_mirror_stream_take(mirror, side, &stray->segment);
			free(stray);
		}
		drop_stray(mirror, side);
		tw_mirror_stream_close(mirror, side, cause);
	}
}
