// SPDX-License-Identifier: MIT
/* How long connections are remembered. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* Closed connections are remembered beside the others, so that late copies are known for such. */
#define MOST_CLOSED 4096

static struct connection *oldest(struct tw_mirror *mirror, enum queue queue)
{
	return OWNER(mirror->queues[queue].next, struct connection, link);
}

static enum queue queue_for(const struct connection *connection)
{
	const struct side *sides = connection->sides;

	if (sides[0].state != SIDE_OPEN && sides[1].state != SIDE_OPEN)
		return QUEUE_CLOSED;
	if (sides[0].announced || sides[1].announced || sides[0].store.count ||
	    sides[1].store.count)
		return QUEUE_ACTIVE;
	return QUEUE_QUIET;
}

static void enqueue(struct tw_mirror *mirror, struct connection *connection)
{
	connection->heard = mirror->now;
	connection->queue = queue_for(connection);
	list_append(&mirror->queues[connection->queue], &connection->link);
	mirror->queued[connection->queue]++;
}

static void dequeue(struct tw_mirror *mirror, struct connection *connection)
{
	list_remove(&connection->link);
	mirror->queued[connection->queue]--;
}

void tw_mirror_connection_file(struct tw_mirror *mirror, struct connection *connection)
{
	dequeue(mirror, connection);
	enqueue(mirror, connection);
}

static struct tw_mirror_flow reversed(const struct tw_mirror_flow *flow)
{
	struct tw_mirror_flow back = *flow;

	memcpy(back.source, flow->destination, sizeof(back.source));
	memcpy(back.destination, flow->source, sizeof(back.destination));
	back.source_port = flow->destination_port;
	back.destination_port = flow->source_port;
	return back;
}

static void begin(struct tw_mirror *mirror, struct side *side, int index,
		  const struct tw_mirror_flow *flow)
{
	uint64_t number = ++mirror->counters.connections;

	*side = (struct side){ .index = index, .stream = { .flow = *flow, .connection = number } };
	*peer_of(side) = (struct side){
		.index = !index,
		.stream = { .flow = reversed(flow), .connection = number },
	};
}

struct side *tw_mirror_connection_create(struct tw_mirror *mirror,
					 const struct tw_mirror_flow *flow, uint64_t hash)
{
	uint64_t due = later(mirror->now, mirror->limits.idle_ns);
	struct connection *connection;

	if (!tw_mirror_timers_reserve(&mirror->timers, 2 * (mirror->table.count + 1)))
		return NULL;
	connection = malloc(sizeof(*connection));
	if (!connection)
		return NULL;
	connection->hash = hash;
	begin(mirror, connection->sides, 0, flow);
	tw_mirror_table_add(&mirror->table, connection);
	enqueue(mirror, connection);
	if (due < mirror->due)
		mirror->due = due;
	return connection->sides;
}

struct side *tw_mirror_connection_reuse(struct tw_mirror *mirror, struct side *side,
					const struct tw_mirror_flow *flow)
{
	struct connection *connection = connection_of(side);
	uint32_t starts[2], lengths[2];

	tw_mirror_segments_end(mirror, connection, TW_MIRROR_REUSED);
	for (int index = 0; index < 2; index++) {
		const struct side *old = &connection->sides[index];
		int64_t length = old->next - old->origin;

		/* Only the last window of it can come again. */
		if (length > mirror->limits.stream_bytes)
			length = mirror->limits.stream_bytes;
		starts[index] = old->next - length;
		lengths[index] = length;
	}
	begin(mirror, side, side->index, flow);
	for (int index = 0; index < 2; index++) {
		connection->sides[index].former_start = starts[index];
		connection->sides[index].former_bytes = lengths[index];
	}
	return side;
}

static void forget(struct tw_mirror *mirror, struct connection *connection,
		   enum tw_mirror_cause cause)
{
	tw_mirror_segments_end(mirror, connection, cause);
	tw_mirror_table_remove(&mirror->table, connection);
	dequeue(mirror, connection);
	free(connection);
}

void tw_mirror_connections_trim(struct tw_mirror *mirror)
{
	const size_t *queued = mirror->queued;

	/* A flood of SYNs displaces its own kind, and never a stream. */
	while (queued[QUEUE_QUIET] > mirror->limits.connections)
		forget(mirror, oldest(mirror, QUEUE_QUIET), TW_MIRROR_EVICTED);
	while (queued[QUEUE_ACTIVE] > mirror->limits.connections) {
		mirror->counters.evicted++;
		forget(mirror, oldest(mirror, QUEUE_ACTIVE), TW_MIRROR_EVICTED);
	}
	while (queued[QUEUE_CLOSED] > MOST_CLOSED)
		forget(mirror, oldest(mirror, QUEUE_CLOSED), TW_MIRROR_EVICTED);
}

uint64_t tw_mirror_connections_expire(struct tw_mirror *mirror)
{
	uint64_t next = NEVER;

	for (enum queue queue = 0; queue < QUEUES; queue++)
		while (mirror->queued[queue]) {
			uint64_t due = later(oldest(mirror, queue)->heard, mirror->limits.idle_ns);

			if (due > mirror->now) {
				next = due < next ? due : next;
				break;
			}
			forget(mirror, oldest(mirror, queue), TW_MIRROR_TIMER);
		}
	return next;
}

void tw_mirror_connections_flush(struct tw_mirror *mirror)
{
	for (enum queue queue = 0; queue < QUEUES; queue++)
		while (mirror->queued[queue])
			forget(mirror, oldest(mirror, queue), TW_MIRROR_END);
}
