// SPDX-License-Identifier: MIT
/* Puts one direction's bytes in order. Only deliver() and skip_to() move it on, and both report. */
#include "internal.h"

/* Positions start here, so that none is ever negative. */
#define FIRST_LAP (1ll << 33)
/* How long segments that were in flight may follow a reset. */
#define LINGER_NS 1000000000ull
/* How far back a joining stream's origin may move, and how far an ACK vouches. */
#define FAR (16 * NEAR)
/* ACKs from further ahead are more likely those of another connection on the same ports. */
#define LONGEST_LOSS (16 << 20)

static int64_t least(int64_t one, int64_t other)
{
	return one < other ? one : other;
}

static int64_t most(int64_t one, int64_t other)
{
	return one > other ? one : other;
}

static void announce(struct tw_mirror *mirror, struct side *side)
{
	if (side->joining)
		side->origin = side->next;
	side->joining = false;
	side->stream.offset = side->next - side->origin;
	if (!side->announced && mirror->listener.open)
		mirror->listener.open(mirror->listener.context, &side->stream);
	side->announced = true;
}

static void deliver(struct tw_mirror *mirror, struct side *side, const uint8_t *data, size_t bytes)
{
	announce(mirror, side);
	mirror->counters.bytes += bytes;
	if (mirror->listener.data)
		mirror->listener.data(mirror->listener.context, &side->stream, data, bytes);
	side->next += bytes;
}

static void skip_to(struct tw_mirror *mirror, struct side *side, int64_t position,
		    enum tw_mirror_cause cause)
{
	uint64_t bytes = position - side->next;

	if (side->joining) {
		side->origin = position;
		side->joining = false;
	} else if (bytes) {
		announce(mirror, side);
		mirror->counters.gaps++;
		mirror->counters.gap_bytes += bytes;
		if (mirror->listener.gap)
			mirror->listener.gap(mirror->listener.context, &side->stream, bytes, cause);
	}
	side->next = position;
}

static void deliver_first_piece(struct tw_mirror *mirror, struct side *side)
{
	const struct piece *piece = side->store.pieces;

	while (side->next < piece->end) {
		size_t bytes;
		const uint8_t *data =
			tw_mirror_store_bytes(&side->store, side->next, piece->end, &bytes);

		deliver(mirror, side, data, bytes);
	}
	if (piece->sent > side->cut)
		side->cut = piece->sent;
	tw_mirror_store_drop(&mirror->pool, &side->store, 1);
}

static int64_t first_waiting(const struct side *side)
{
	return side->store.count ? side->store.pieces[0].start : INT64_MAX;
}

/* Delivers all that no longer has a hole before it, until it has reached `stop`. */
static void drain(struct tw_mirror *mirror, struct side *side, int64_t stop)
{
	while (side->next < stop) {
		if (first_waiting(side) <= side->next)
			deliver_first_piece(mirror, side);
		else if (side->cut > side->next)
			skip_to(mirror, side, least(least(side->cut, stop), first_waiting(side)),
				TW_MIRROR_CUT_SHORT);
		else
			return;
	}
}

static bool has_end(const struct side *side)
{
	return (side->ending == ENDING_FIN || side->ending == ENDING_RESET) &&
	       side->end >= side->next;
}

/* What waits beyond a FIN is no part of the stream, but it outweighs a reset. */
static bool bytes_wait(const struct side *side)
{
	return side->store.count &&
	       !(side->ending == ENDING_FIN && has_end(side) && first_waiting(side) >= side->end);
}

static void give_up(struct tw_mirror *mirror, struct side *side, int64_t position,
		    enum tw_mirror_cause cause)
{
	skip_to(mirror, side, position, cause);
	drain(mirror, side, INT64_MAX);
}

int64_t tw_mirror_stream_reach(const struct side *side)
{
	return side->store.count ? side->store.pieces[side->store.count - 1].sent : side->next;
}

bool tw_mirror_stream_vouched(const struct side *side, int64_t position)
{
	return side->has_acked && within(side->acked, position + 1, FAR);
}

/*
 * To give up the hole before a stray would make duplicates of all the real bytes in it. So the
 * timer leaves a lone segment waiting until something bears it out.
 */
static bool doubtful(const struct side *side)
{
	const struct piece *first = side->store.pieces;

	if (!first->lone || tw_mirror_stream_vouched(side, first->start))
		return false;
	if (side->store.count > 1 && first[1].start - first->sent <= NEAR)
		return false;
	return side->ending != ENDING_FIN || !within(side->end, first->sent, NEAR);
}

static uint64_t deadline(const struct tw_mirror *mirror, const struct side *side)
{
	uint64_t wait = side->joining ? mirror->limits.join_ns : mirror->limits.hole_ns;

	if (bytes_wait(side) && !doubtful(side))
		return later(side->store.pieces[0].since, wait);
	if (side->ending == ENDING_FIN &&
	    (side->end - side->next <= NEAR || tw_mirror_stream_vouched(side, side->end - 1)))
		return later(side->ending_since, wait);
	/* A reset before a hole, or beyond one, may be a stray too. */
	if (side->store.count)
		return NEVER;
	if (side->ending == ENDING_PEER_RESET ||
	    (side->ending == ENDING_RESET && side->end == side->next))
		return later(side->ending_since, wait < LINGER_NS ? wait : LINGER_NS);
	return NEVER;
}

static void set_timer(struct tw_mirror *mirror, struct side *side)
{
	uint64_t due = deadline(mirror, side);

	tw_mirror_timers_set(&mirror->timers, side, due);
	if (due < mirror->due)
		mirror->due = due;
}

static void peer_has_reset(struct tw_mirror *mirror, struct side *side)
{
	if (side->state != SIDE_OPEN || side->ending)
		return;
	side->ending = ENDING_PEER_RESET;
	side->ending_since = mirror->now;
	set_timer(mirror, side);
}

static void finish(struct tw_mirror *mirror, struct side *side, enum tw_mirror_cause cause)
{
	mirror->counters.strays += side->store.count;
	tw_mirror_store_drop(&mirror->pool, &side->store, side->store.count);
	tw_mirror_timers_set(&mirror->timers, side, NEVER);
	side->state = SIDE_CLOSED;
	side->ending_since = mirror->now;
	side->stream.offset = side->next - side->origin;
	if (side->announced && mirror->listener.close)
		mirror->listener.close(mirror->listener.context, &side->stream, cause);
	if (side->ending == ENDING_RESET)
		peer_has_reset(mirror, peer_of(side));
	tw_mirror_connection_file(mirror, connection_of(side));
}

/* Follows every change. */
static void settle(struct tw_mirror *mirror, struct side *side)
{
	/* Bytes that run on past an end prove it false. */
	if (side->ending != ENDING_PEER_RESET && !has_end(side))
		side->ending = ENDING_NONE;
	if (side->ending == ENDING_FIN && side->end == side->next)
		finish(mirror, side, TW_MIRROR_FIN);
	else if (side->ending || side->store.count || side->timer)
		set_timer(mirror, side);
}

/* Where no FIN was seen, the last number that was sent may have been one. */
static int64_t known_end(const struct side *side)
{
	int64_t end = has_end(side) ? side->end : side->next;

	return has_end(side) && side->ending == ENDING_FIN ? end : most(end, side->sent - 1);
}

void tw_mirror_stream_close(struct tw_mirror *mirror, struct side *side, enum tw_mirror_cause cause)
{
	if (side->state != SIDE_OPEN)
		return;
	if (side->ending)
		cause = side->ending == ENDING_FIN ? TW_MIRROR_FIN : TW_MIRROR_RESET;
	while (bytes_wait(side))
		give_up(mirror, side, first_waiting(side), cause);
	skip_to(mirror, side, known_end(side), cause);
	finish(mirror, side, cause);
}

void tw_mirror_stream_expire(struct tw_mirror *mirror, struct side *side)
{
	if (deadline(mirror, side) > mirror->now) {
		set_timer(mirror, side);
	} else if (bytes_wait(side)) {
		give_up(mirror, side, first_waiting(side), TW_MIRROR_TIMER);
		settle(mirror, side);
	} else {
		tw_mirror_stream_close(mirror, side, TW_MIRROR_TIMER);
	}
}

void tw_mirror_stream_start(struct tw_mirror *mirror, struct side *side, uint32_t sequence,
			    bool may_move)
{
	side->state = SIDE_OPEN;
	side->joining = may_move && mirror->limits.join_ns;
	side->next = FIRST_LAP + sequence;
	if (side->joining)
		side->next -= least(mirror->limits.stream_bytes / 2, FAR);
	side->origin = side->next;
}

void tw_mirror_stream_fix_origin(struct tw_mirror *mirror, struct side *side, uint32_t sequence)
{
	int64_t position = position_of(side, sequence);

	side->stream.joined = position > first_waiting(side);
	give_up(mirror, side, least(position, first_waiting(side)), TW_MIRROR_TIMER);
}

void tw_mirror_stream_acked(struct tw_mirror *mirror, struct side *side, uint32_t ack)
{
	side->acked = ack;
	side->has_acked = true;
	/* It may bear out what was in doubt. */
	if (side->state == SIDE_OPEN && !side->timer)
		settle(mirror, side);
}

static bool bears_out_claim(const struct side *side, uint32_t sequence, enum witness witness)
{
	return side->claimant && (witness != side->claimant || sequence != side->claim) &&
	       within(sequence, side->claim - NEAR, 2 * NEAR);
}

void tw_mirror_stream_witness(struct side *side, uint32_t sequence, enum witness witness)
{
	int64_t position = position_of(side, sequence), ahead;

	if (side->state != SIDE_OPEN || position <= side->next)
		return;
	ahead = position - most(side->sent, tw_mirror_stream_reach(side));
	if (ahead <= NEAR || (ahead <= LONGEST_LOSS && bears_out_claim(side, sequence, witness))) {
		side->sent = most(side->sent, position);
	} else {
		side->claim = sequence;
		side->claimant = witness;
	}
}

/* Straight from the frame, but for the bytes of which an earlier copy waits. */
static void take_in_order(struct tw_mirror *mirror, struct side *side, const struct piece *piece,
			  const uint8_t *data)
{
	while (side->next < piece->end) {
		if (first_waiting(side) <= side->next)
			deliver_first_piece(mirror, side);
		else
			deliver(mirror, side, data + (side->next - piece->start),
				least(piece->end, first_waiting(side)) - side->next);
	}
	if (piece->sent > side->cut)
		side->cut = piece->sent;
	drain(mirror, side, INT64_MAX);
}

static bool already_waits(const struct store *store, struct place place, const struct piece *piece)
{
	const struct piece *old = place.first < place.last ? &store->pieces[place.first] : NULL;

	return old && old->start <= piece->start && old->end >= piece->end &&
	       old->sent >= piece->sent;
}

static void consider_neighbours(const struct side *side, struct place place, struct piece *piece)
{
	const struct store *store = &side->store;
	int64_t before = place.first ? store->pieces[place.first - 1].sent : side->next;

	piece->lone = place.first == place.last && piece->start - before > NEAR && !side->joining;
	/* It splits a hole, which is no younger for that. */
	if (place.last < store->count && !store->pieces[place.last].lone)
		piece->since = store->pieces[place.last].since;
}

/* Takes memory from the other streams, starting with the one that has held some for longest. */
static bool find_memory(struct tw_mirror *mirror, struct side *side, const struct piece *piece)
{
	uint64_t cost = tw_mirror_store_cost(&side->store, piece->start, piece->end);
	struct pool *pool = &mirror->pool;

	while (pool->used + cost > mirror->limits.total_bytes) {
		struct side *oldest;

		if (list_empty(&pool->stores) || pool->stores.next == &side->store.link)
			return false;
		oldest = OWNER(pool->stores.next, struct side, store.link);
		give_up(mirror, oldest, first_waiting(oldest), TW_MIRROR_BYTES);
		settle(mirror, oldest);
	}
	return true;
}

/* Returns false, with the cause, if a limit forbids it. */
static bool keep(struct tw_mirror *mirror, struct side *side, struct piece piece,
		 const uint8_t *data, enum tw_mirror_cause *cause)
{
	struct store *store = &side->store;
	struct place place = tw_mirror_store_place(store, piece.start, piece.end);

	*cause = TW_MIRROR_SLOTS;
	if (place.first == place.last && store->count >= mirror->limits.slots)
		return false;
	*cause = TW_MIRROR_BYTES;
	if (piece.end - side->next > mirror->limits.stream_bytes ||
	    !find_memory(mirror, side, &piece))
		return false;
	consider_neighbours(side, place, &piece);
	return tw_mirror_store_add(&mirror->pool, store, place, piece, data);
}

static void take_piece(struct tw_mirror *mirror, struct side *side, const struct piece *piece,
		       const uint8_t *data)
{
	enum tw_mirror_cause cause;

	if (piece->start > side->next) {
		struct place place = tw_mirror_store_place(&side->store, piece->start, piece->end);

		if (already_waits(&side->store, place, piece)) {
			mirror->counters.duplicates++;
			return;
		}
		mirror->counters.early += !side->joining;
	} else if (piece->sent <= side->next) {
		mirror->counters.duplicates++;
		return;
	}
	while (piece->start > side->next) {
		if (keep(mirror, side, *piece, data, &cause))
			return;
		skip_to(mirror, side, least(piece->start, first_waiting(side)), cause);
		drain(mirror, side, piece->start);
	}
	take_in_order(mirror, side, piece, data);
}

/*
 * Its byte stands in for one that the peer already has, and may be anything, but is usually 0. So
 * another byte, just where the stream goes on, is data whose ACK has overtaken it in the capture.
 */
static bool is_keep_alive(const struct side *side, const struct segment *segment)
{
	return segment->length == 1 && segment->flags == SEGMENT_ACK && side->has_acked &&
	       side->acked == segment->sequence + 1 &&
	       !(segment->bytes && segment->data[0] &&
		 segment->sequence == (uint32_t)tw_mirror_stream_reach(side));
}

static void note_end(struct tw_mirror *mirror, struct side *side, int64_t end, enum ending ending)
{
	if (side->ending == ending && side->end == end)
		return;
	side->ending = ending;
	side->end = end;
	side->ending_since = mirror->now;
}

void tw_mirror_stream_take(struct tw_mirror *mirror, struct side *side,
			   const struct segment *segment)
{
	int64_t start = position_of(side, segment->sequence);
	struct piece piece = { start, start + segment->bytes, start + segment->length, mirror->now,
			       false };

	if (is_keep_alive(side, segment))
		piece.start = piece.end = piece.sent;
	if (side->stream.joined && piece.start < side->origin)
		mirror->counters.before_start += least(piece.sent, side->origin) - piece.start;
	if (side->state == SIDE_CLOSED) {
		mirror->counters.duplicates += segment->length != 0;
		return;
	}
	if (segment->length)
		take_piece(mirror, side, &piece, segment->data);
	if (segment->flags & SEGMENT_FIN && piece.sent >= side->next)
		note_end(mirror, side, piece.sent, ENDING_FIN);
	else if (segment->length && side->ending != ENDING_FIN)
		side->ending_since = mirror->now;
	settle(mirror, side);
}

void tw_mirror_stream_reset(struct tw_mirror *mirror, struct side *side, uint32_t sequence)
{
	int64_t position = position_of(side, sequence);

	if (side->state == SIDE_UNSEEN) {
		if (!side->has_acked || within(sequence, side->acked - NEAR, 2 * NEAR))
			peer_has_reset(mirror, peer_of(side));
		else
			mirror->counters.strays++;
	} else if (position < side->next || position > tw_mirror_stream_reach(side) + NEAR) {
		mirror->counters.strays++;
	} else if (side->state == SIDE_CLOSED || side->ending == ENDING_FIN) {
		peer_has_reset(mirror, peer_of(side));
	} else {
		note_end(mirror, side, position, ENDING_RESET);
		if (position == side->next && !side->store.count && known_end(side) == position)
			finish(mirror, side, TW_MIRROR_RESET);
		else
			settle(mirror, side);
	}
}
