/* SPDX-License-Identifier: MIT */
/*
 * Operations on struct tw_stream; uapi/stream.h has the rules. All zero is an empty stream.
 *
 * A position counts bytes from the stream's beginning and never wraps. `freed` and `held` are
 * multiples of the chunk size. An entry of the table is 0 unless the stream owns that chunk, and
 * only chunks that bytes were put in or reserved in are owned.
 *
 * Whatever changes bytes, chunks or the tail needs the stack's lock. The head of a receive stream
 * can move forward at any time, so a length is only an upper bound.
 */
#ifndef TW_BUF_STREAM_H
#define TW_BUF_STREAM_H

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"
#include "buf/pool.h"
#include "uapi/stream.h"

static inline uint64_t tw_stream_head(const struct tw_stream *stream)
{
	return __atomic_load_n(&stream->head, __ATOMIC_ACQUIRE);
}

static inline uint64_t tw_stream_tail(const struct tw_stream *stream)
{
	return __atomic_load_n(&stream->tail, __ATOMIC_ACQUIRE);
}

static inline size_t tw_stream_length(const struct tw_stream *stream)
{
	uint64_t head = tw_stream_head(stream);

	return tw_stream_tail(stream) - head;
}

static inline size_t tw_stream_entry(uint64_t position)
{
	return (position >> TW_CHUNK_SHIFT) % TW_STREAM_CHUNKS;
}

/*
 * The address of the byte at `position`, which must be stored or reserved. Cuts *length down to
 * what is contiguous from there.
 */
static inline uint8_t *tw_stream_span(const struct tw_pool *pool, const struct tw_stream *stream,
				      uint64_t position, size_t *length)
{
	size_t offset = position % TW_CHUNK_BYTES;

	if (*length > TW_CHUNK_BYTES - offset)
		*length = TW_CHUNK_BYTES - offset;
	return tw_pool_bytes(pool, stream->chunks[tw_stream_entry(position)]) + offset;
}

/* The chunk for `position`, taken from the pool if need be. 0 if there is none to take. */
static inline uint16_t tw_stream_own(const struct tw_pool *pool, struct tw_stream *stream,
				     uint64_t position)
{
	__u16 *entry = &stream->chunks[tw_stream_entry(position)];

	if (!*entry) {
		if (stream->held <= position)
			stream->held = (position | (TW_CHUNK_BYTES - 1)) + 1;
		*entry = tw_pool_take(pool);
	}
	return *entry;
}

/*
 * Where `length` bytes can be written at `position`. NULL if they are none, or would not lie in one
 * chunk, or if room is hard to find.
 */
static inline uint8_t *tw_stream_room(const struct tw_pool *pool, struct tw_stream *stream,
				      uint64_t position, size_t length)
{
	size_t offset = position % TW_CHUNK_BYTES;
	uint16_t chunk;

	if (length - 1 >= TW_CHUNK_BYTES - offset || position - stream->freed >= TW_STREAM_BYTES)
		return NULL;
	chunk = tw_stream_own(pool, stream, position);
	return chunk ? tw_pool_bytes(pool, chunk) + offset : NULL;
}

/*
 * Makes room from the tail up to position `end`. Returns 0, -ENOBUFS if the pool runs out, or
 * -ENOSPC if the stream would exceed TW_STREAM_BYTES. Room that is not committed lasts until the
 * next trim.
 */
int tw_stream_reserve(const struct tw_pool *pool, struct tw_stream *stream, uint64_t end);

/* Stores bytes `offset` beyond the tail, which stays. All or nothing; fails as reserve does. */
int tw_stream_write(const struct tw_pool *pool, struct tw_stream *stream, size_t offset,
		    const void *data, size_t length);

/* The same at any position from the head on, for bytes that were committed unwritten. */
int tw_stream_write_at(const struct tw_pool *pool, struct tw_stream *stream, uint64_t position,
		       const void *data, size_t length);

/* Shows readers the next `length` bytes beyond the tail. */
static inline void tw_stream_commit(struct tw_stream *stream, size_t length)
{
	__atomic_store_n(&stream->tail, stream->tail + length, __ATOMIC_RELEASE);
	tw_in_order();
}

/* Writes at the tail and commits. All or nothing; fails as reserve does. */
int tw_stream_append(const struct tw_pool *pool, struct tw_stream *stream, const void *data,
		     size_t length);

/* Copies out `length` bytes from `position`, which the caller has seen to be before the tail. */
void tw_stream_copy(const struct tw_pool *pool, const struct tw_stream *stream, uint64_t position,
		    void *to, size_t length);

/* Copies up to `length` bytes from `offset` beyond the head, and returns how many. */
size_t tw_stream_peek(const struct tw_pool *pool, const struct tw_stream *stream, size_t offset,
		      void *to, size_t length);

/* Moves the head on from `head`. False if another reader was first: forget the copy, and retry. */
static inline bool tw_stream_consume(struct tw_stream *stream, uint64_t head, size_t length)
{
	__u64 expected = head;

	return __atomic_compare_exchange_n(&stream->head, &expected, head + length, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* Copies and consumes up to `length` bytes, retrying as needed, and returns how many. */
size_t tw_stream_read(const struct tw_pool *pool, struct tw_stream *stream, void *to,
		      size_t length);

/*
 * Gives back the chunks behind the head. Unless `stored_beyond` says that bytes beyond the tail
 * matter, gives back every other chunk that has no unread byte, so an empty stream holds none.
 * A TCP connection's receive stream is trimmed by tw_tcp_consumed(), which knows.
 */
void tw_stream_trim(const struct tw_pool *pool, struct tw_stream *stream, bool stored_beyond);

/* Discards everything. The head moves to the tail, so a racing reader loses. */
void tw_stream_clear(const struct tw_pool *pool, struct tw_stream *stream);

/* While the pool is being rebuilt: this stream survives, with its chunks. */
void tw_stream_keep(const struct tw_pool *pool, const struct tw_stream *stream);

/*
 * Before the pool is rebuilt, for a stream that may be half changed: keeps the bytes from the head
 * to the tail, and disowns every other chunk without giving it back.
 */
void tw_stream_mend(struct tw_stream *stream);

#endif
