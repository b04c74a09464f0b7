// SPDX-License-Identifier: MIT
#include "buf/stream.h"

#include <errno.h>
#include <string.h>

/* Copies use memmove(): a memcpy() of a length known to be small may become a slow `rep movs`. */

static uint64_t chunk_start(uint64_t position)
{
	return position & ~(TW_CHUNK_BYTES - 1);
}

static inline void release(const struct tw_pool *pool, struct tw_stream *stream, uint64_t from,
			   uint64_t to)
{
	for (; from < to; from += TW_CHUNK_BYTES) {
		__u16 *entry = &stream->chunks[tw_stream_entry(from)];
		uint16_t chunk = *entry;

		if (chunk) {
			*entry = 0;
			tw_pool_give(pool, chunk);
		}
	}
}

/* `start` is that of a chunk. */
static TW_APART void release_before(const struct tw_pool *pool, struct tw_stream *stream,
				    uint64_t start)
{
	release(pool, stream, stream->freed, start < stream->held ? start : stream->held);
	stream->freed = start;
	if (stream->held < start)
		stream->held = start;
}

/* Gives the stream a chunk for every position from `from` up to `end`. */
static int cover(const struct tw_pool *pool, struct tw_stream *stream, uint64_t from, uint64_t end)
{
	if (end <= from)
		return 0;
	/* `freed` is never beyond the head, so within this distance no two chunks share an entry.
	 */
	if (end - stream->freed > TW_STREAM_BYTES) {
		uint64_t head = tw_stream_head(stream);

		if (end - head > TW_STREAM_BYTES)
			return -ENOSPC;
		release_before(pool, stream, chunk_start(head));
	}
	for (from = chunk_start(from); from < end; from += TW_CHUNK_BYTES)
		if (!tw_stream_own(pool, stream, from))
			return -ENOBUFS;
	return 0;
}

int tw_stream_reserve(const struct tw_pool *pool, struct tw_stream *stream, uint64_t end)
{
	return cover(pool, stream, stream->tail, end);
}

static TW_APART int write_across(const struct tw_pool *pool, struct tw_stream *stream,
				 uint64_t position, const void *data, size_t length)
{
	int error = cover(pool, stream, position, position + length);
	const uint8_t *from = data;

	if (error)
		return error;
	while (length) {
		size_t piece = length;
		uint8_t *to = tw_stream_span(pool, stream, position, &piece);

		memmove(to, from, piece);
		position += piece;
		from += piece;
		length -= piece;
	}
	return 0;
}

/* Most writes are short and stay within one chunk. */
static inline int write_at(const struct tw_pool *pool, struct tw_stream *stream, uint64_t position,
			   const void *data, size_t length)
{
	uint8_t *to = tw_stream_room(pool, stream, position, length);

	if (!to)
		return write_across(pool, stream, position, data, length);
	memmove(to, data, length);
	return 0;
}

int tw_stream_write(const struct tw_pool *pool, struct tw_stream *stream, size_t offset,
		    const void *data, size_t length)
{
	return write_at(pool, stream, stream->tail + offset, data, length);
}

int tw_stream_write_at(const struct tw_pool *pool, struct tw_stream *stream, uint64_t position,
		       const void *data, size_t length)
{
	return write_across(pool, stream, position, data, length);
}

int tw_stream_append(const struct tw_pool *pool, struct tw_stream *stream, const void *data,
		     size_t length)
{
	int error = write_at(pool, stream, stream->tail, data, length);

	if (!error)
		tw_stream_commit(stream, length);
	return error;
}

void tw_stream_copy(const struct tw_pool *pool, const struct tw_stream *stream, uint64_t position,
		    void *to, size_t length)
{
	uint8_t *at = to;

	while (length) {
		size_t piece = length;
		const uint8_t *from = tw_stream_span(pool, stream, position, &piece);

		memmove(at, from, piece);
		position += piece;
		at += piece;
		length -= piece;
	}
}

static size_t copy_available(const struct tw_pool *pool, const struct tw_stream *stream,
			     uint64_t position, void *to, size_t length)
{
	uint64_t tail = tw_stream_tail(stream);

	if (position >= tail)
		return 0;
	if (length > tail - position)
		length = tail - position;
	tw_stream_copy(pool, stream, position, to, length);
	return length;
}

size_t tw_stream_peek(const struct tw_pool *pool, const struct tw_stream *stream, size_t offset,
		      void *to, size_t length)
{
	return copy_available(pool, stream, tw_stream_head(stream) + offset, to, length);
}

size_t tw_stream_read(const struct tw_pool *pool, struct tw_stream *stream, void *to, size_t length)
{
	for (;;) {
		uint64_t head = tw_stream_head(stream);
		size_t copied = copy_available(pool, stream, head, to, length);

		if (!copied || tw_stream_consume(stream, head, copied))
			return copied;
	}
}

void tw_stream_trim(const struct tw_pool *pool, struct tw_stream *stream, bool stored_beyond)
{
	uint64_t head = tw_stream_head(stream), start = chunk_start(head), end;

	if (stream->freed != start)
		release_before(pool, stream, start);
	end = head == stream->tail ? start : chunk_start(stream->tail + TW_CHUNK_BYTES - 1);
	if (!stored_beyond && stream->held > end) {
		release(pool, stream, end, stream->held);
		stream->held = end;
	}
}

void tw_stream_clear(const struct tw_pool *pool, struct tw_stream *stream)
{
	if (tw_stream_head(stream) != stream->tail)
		__atomic_store_n(&stream->head, stream->tail, __ATOMIC_SEQ_CST);
	tw_stream_trim(pool, stream, false);
}

void tw_stream_keep(const struct tw_pool *pool, const struct tw_stream *stream)
{
	for (uint64_t at = stream->freed; at < stream->held; at += TW_CHUNK_BYTES)
		tw_pool_keep(pool, stream->chunks[tw_stream_entry(at)]);
}

void tw_stream_mend(struct tw_stream *stream)
{
	uint64_t head = tw_stream_head(stream), start = chunk_start(head);
	uint64_t end =
		head == stream->tail ? start : chunk_start(stream->tail + TW_CHUNK_BYTES - 1);

	stream->freed = start;
	stream->held = end;
	for (; end < start + TW_STREAM_CHUNKS * TW_CHUNK_BYTES; end += TW_CHUNK_BYTES)
		stream->chunks[tw_stream_entry(end)] = 0;
}
