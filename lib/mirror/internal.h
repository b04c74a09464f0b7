/* SPDX-License-Identifier: MIT */
#ifndef TW_MIRROR_INTERNAL_H
#define TW_MIRROR_INTERNAL_H

#include "packet.h"
#include "store.h"

#define NEVER UINT64_MAX
/* Within an unscaled window of what is known, one segment is taken at its word. */
#define NEAR 65536

enum side_state {
	SIDE_UNSEEN,
	SIDE_OPEN,
	SIDE_CLOSED
};

enum ending {
	ENDING_NONE,
	ENDING_FIN,
	ENDING_RESET,
	ENDING_PEER_RESET, /* what was in flight may still come, so there is no `end` */
};

/* Who says how far a stream has got. */
enum witness {
	WITNESS_NONE,
	WITNESS_SENDER,
	WITNESS_PEER
};

/* A segment that fits nowhere, kept until the next shows whether the stream has moved. */
struct stray {
	struct segment segment;
	_Alignas(STORE_ALIGNMENT) uint8_t data[];
};

/* One direction. A position is a sequence number that does not wrap. */
struct side {
	int64_t origin; /* the position of offset 0 */
	int64_t next;
	int64_t cut;	       /* up to here, what is missing was cut off by the capture */
	int64_t end;	       /* where a FIN or RST stands */
	int64_t sent;	       /* how far segments without its bytes show it to have got */
	uint64_t ending_since; /* or, once it is closed, when that was */
	uint32_t claim;	       /* like `sent`, but too far ahead for one segment's word */
	uint8_t claimant;      /* enum witness */
	bool has_acked, has_hint;
	uint32_t acked;			     /* by the peer, most recently */
	uint32_t hint;			     /* the start, according to the peer's SYN-ACK */
	uint32_t former_start, former_bytes; /* what the ports' previous connection used */
	uint32_t timer;			     /* 1 + its index in the heap, or 0 */
	uint8_t state;
	uint8_t ending;
	uint8_t index;	/* in its connection */
	bool announced; /* to the listener */
	bool joining;	/* the origin may still move back */
	struct stray *stray;
	struct store store;
	struct tw_mirror_stream stream;
};

enum queue {
	QUEUE_QUIET /* no data yet */,
	QUEUE_ACTIVE,
	QUEUE_CLOSED,
	QUEUES
};

struct connection {
	struct connection *chain;
	uint64_t hash;
	struct link link;
	uint64_t heard;
	enum queue queue;
	struct side sides[2];
};

struct table {
	uint64_t key[2];
	struct connection **buckets;
	size_t size, count;
};

struct timer {
	uint64_t due;
	struct side *side;
};

struct timers {
	struct timer *heap;
	size_t count, room;
};

struct tw_mirror {
	struct tw_mirror_limits limits;
	struct tw_mirror_listener listener;
	struct tw_mirror_counters counters;
	uint64_t now; /* the latest time yet */
	uint64_t due; /* no timer is earlier */
	struct table table;
	struct link queues[QUEUES]; /* the longest silent first */
	size_t queued[QUEUES];
	struct timers timers;
	struct pool pool;
};

static inline uint64_t later(uint64_t time, uint64_t delay)
{
	return delay > NEVER - time ? NEVER : time + delay;
}

static inline struct connection *connection_of(struct side *side)
{
	return OWNER(side - side->index, struct connection, sides);
}

static inline struct side *peer_of(struct side *side)
{
	return side->index ? side - 1 : side + 1;
}

static inline int64_t position_of(const struct side *side, uint32_t sequence)
{
	return side->next + (int32_t)(sequence - (uint32_t)side->next);
}

/* Whether `sequence` is one of the `span` + 1 from `start` on. */
static inline bool within(uint32_t sequence, uint32_t start, uint32_t span)
{
	return sequence - start <= span;
}

/* table.c */
bool tw_mirror_table_init(struct table *table);
/* The same for both directions. */
uint64_t tw_mirror_table_hash(const struct table *table, const struct tw_mirror_flow *flow);
struct side *tw_mirror_table_find(const struct table *table, const struct tw_mirror_flow *flow,
				  uint64_t hash);
void tw_mirror_table_add(struct table *table, struct connection *connection);
void tw_mirror_table_remove(struct table *table, struct connection *connection);

/* timers.c */
bool tw_mirror_timers_reserve(struct timers *timers, size_t sides);
void tw_mirror_timers_set(struct timers *timers, struct side *side, uint64_t due);

/* stream.c: puts one direction in order */
void tw_mirror_stream_start(struct tw_mirror *mirror, struct side *side, uint32_t sequence,
			    bool may_move);
/* For a joining stream whose SYN has come after all. */
void tw_mirror_stream_fix_origin(struct tw_mirror *mirror, struct side *side, uint32_t sequence);
void tw_mirror_stream_acked(struct tw_mirror *mirror, struct side *side, uint32_t ack);
/* All before `sequence` was sent, whether or not the mirror has seen it. */
void tw_mirror_stream_witness(struct side *side, uint32_t sequence, enum witness witness);
void tw_mirror_stream_take(struct tw_mirror *mirror, struct side *side,
			   const struct segment *segment);
void tw_mirror_stream_reset(struct tw_mirror *mirror, struct side *side, uint32_t sequence);
void tw_mirror_stream_expire(struct tw_mirror *mirror, struct side *side);
void tw_mirror_stream_close(struct tw_mirror *mirror, struct side *side,
			    enum tw_mirror_cause cause);
/* The end of what has been delivered or waits. */
int64_t tw_mirror_stream_reach(const struct side *side);
/* Whether the peer has lately acknowledged bytes from there. */
bool tw_mirror_stream_vouched(const struct side *side, int64_t position);

/* segment.c: decides to which connection a segment belongs, and whether to believe it */
void tw_mirror_segment(struct tw_mirror *mirror, const struct packet *packet);
/* Closes both directions. */
void tw_mirror_segments_end(struct tw_mirror *mirror, struct connection *connection,
			    enum tw_mirror_cause cause);

/* connection.c. Each returns the side from which `flow` comes. */
struct side *tw_mirror_connection_create(struct tw_mirror *mirror,
					 const struct tw_mirror_flow *flow, uint64_t hash);
struct side *tw_mirror_connection_reuse(struct tw_mirror *mirror, struct side *side,
					const struct tw_mirror_flow *flow);
/* Moves it to the end of the queue that its state calls for. */
void tw_mirror_connection_file(struct tw_mirror *mirror, struct connection *connection);
/* Forgets those that have been silent too long. Returns when the next will have been. */
uint64_t tw_mirror_connections_expire(struct tw_mirror *mirror);
/* Forgets those that are too many. No side may be in use. */
void tw_mirror_connections_trim(struct tw_mirror *mirror);
void tw_mirror_connections_flush(struct tw_mirror *mirror);

#endif
