/* SPDX-License-Identifier: MIT */
/*
 * Most of the core's state for a connection is its two tables of chunks, which are empty while it
 * has no bytes queued. So only busy connections have a body with all of that. An idle one is
 * parked in its slot, without the tables, when its body is wanted for another.
 */
#ifndef TW_NATIVE_BODY_H
#define TW_NATIVE_BODY_H

#include "native/state.h"

/* Each may park any other connection, and gives NULL if there is no memory. */
struct tw_body *tw_body_take(struct tickwire_context *context, struct tw_endpoint *endpoint);
struct tw_body *tw_body_unpark(struct tickwire_context *context, struct tw_endpoint *endpoint);

/* Makes the context's `io` that of a connection which has a body. */
TW_INLINE void tw_focus(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	context->current = endpoint;
	context->io.rx = &endpoint->body->rx;
}

/* The same for any connection. The body lasts until this is done for another. */
TW_INLINE struct tw_body *tw_use(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	if (tw_unlikely(!endpoint->body) && !tw_body_unpark(context, endpoint))
		return NULL;
	tw_focus(context, endpoint);
	return endpoint->body;
}

static inline bool tw_stream_is_bare(const struct tw_stream *stream)
{
	return stream->held == stream->freed && stream->head == stream->tail;
}

/*
 * Starts an empty receive stream near the beginning of a chunk, so that the next message is in one
 * run. Bodies start at different places, or all would compete for the same lines of the cache.
 */
static inline void tw_body_rewind(struct tw_body *body)
{
	body->rx.freed = body->rx.held = 0;
	body->rx.head = body->rx.tail = (uintptr_t)body % TW_PAGE_BYTES;
}

/* As tw_stream_room(), at the tail. A stream that has been rewound needs no arithmetic. */
TW_INLINE uint8_t *tw_body_room(const struct tickwire_context *context, struct tw_body *body,
				uint32_t bytes)
{
	struct tw_stream *rx = &body->rx;

	if (tw_unlikely(rx->held || rx->tail + bytes > context->easy_bytes))
		return context->easy_bytes || tw_tcp_may_store(&context->pool, 1)
			       ? tw_stream_room(&context->pool, rx, rx->tail, bytes)
			       : NULL;
	rx->chunks[0] = tw_pool_take(&context->pool);
	rx->held = TW_CHUNK_BYTES;
	return tw_likely(rx->chunks[0]) ? tw_pool_bytes(&context->pool, rx->chunks[0]) + rx->tail
					: NULL;
}

/* Returns the length of the first run of unread bytes, and if there are any, where it is. */
TW_INLINE uint32_t tw_body_unread(const struct tickwire_context *context,
				  const struct tw_body *body, void **data)
{
	size_t length = body->rx.tail - body->rx.head;

	if (length)
		*data = tw_stream_span(&context->pool, &body->rx, body->rx.head, &length);
	return length;
}

/* The connection must hold no chunk. */
void tw_body_give(struct tickwire_context *context, struct tw_endpoint *endpoint);
void tw_bodies_free(struct tickwire_context *context);

#endif
