/* SPDX-License-Identifier: MIT */
/* Slots for streams, their handles, the tables that find them and the lists that they wait in. */
#ifndef TW_NATIVE_ENDPOINT_H
#define TW_NATIVE_ENDPOINT_H

#include "native/state.h"

/* A handle is a slot's index, below a number that the context does not use again. */
#define TW_INDEX_BITS 24

/* The table has so few buckets, which stay in the cache, until half as many slots have been used.
 */
#define TW_FEW_BUCKET_BITS 12

static inline size_t tw_bucket_count(const struct tickwire_context *context)
{
	return tw_max(2 * ((size_t)context->index_mask + 1), 1UL << TW_FEW_BUCKET_BITS);
}

/* NULL, and counted, if all are in use. It may end the oldest TIME-WAIT. */
struct tw_endpoint *tw_endpoint_alloc(struct tickwire_context *context, enum tw_endpoint_kind kind);
/* Takes it out of its table and the wheel, and lets go of its port. May be repeated. */
void tw_endpoint_retire(struct tickwire_context *context, struct tw_endpoint *endpoint);
/* That, and gives back its slot and its body, which must hold no chunk. */
void tw_endpoint_free(struct tickwire_context *context, struct tw_endpoint *endpoint);

TW_INLINE struct tw_endpoint *tw_endpoint_of(const struct tickwire_context *context,
					     tickwire_stream handle)
{
	struct tw_endpoint *endpoint = &context->endpoints[handle & context->index_mask];

	return tw_likely(endpoint->handle == handle) ? endpoint : NULL;
}

/* Has the next poll report its news, if the program has it. */
TW_INLINE void tw_endpoint_announce(struct tickwire_context *context, struct tw_endpoint *endpoint,
				    uint8_t news)
{
	endpoint->news |= news;
	if (endpoint->is_ready || !endpoint->handle)
		return;
	endpoint->is_ready = true;
	endpoint->next_ready = NULL;
	*context->last_ready = endpoint;
	context->last_ready = &endpoint->next_ready;
}

/* Gives it to the program. */
static inline tickwire_stream tw_endpoint_hand_over(struct tickwire_context *context,
						    struct tw_endpoint *endpoint)
{
	endpoint->handle = ++context->serial << TW_INDEX_BITS | endpoint->index;
	if (endpoint->news)
		tw_endpoint_announce(context, endpoint, 0);
	return endpoint->handle;
}

/* Leaves its work for the next poll, so that an answer can carry the ACK. */
TW_INLINE void tw_endpoint_defer(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	if (endpoint->is_pending)
		return;
	endpoint->is_pending = true;
	endpoint->next_pending = context->pending;
	context->pending = endpoint;
}

/*
 * Multiplying by a secret keeps outsiders from choosing tuples that share a bucket. `addresses` and
 * `ports` are a struct tw_tuple as two words.
 */
TW_INLINE uint32_t *tw_bucket(const struct tickwire_context *context, uint64_t addresses,
			      uint32_t ports)
{
	uint64_t mixed = addresses * context->table_key;

	mixed = ((mixed << 32 | mixed >> 32) + ports) * context->table_key;
	return &context->buckets[mixed >> context->bucket_shift];
}

TW_INLINE uint32_t *tw_bucket_of(const struct tickwire_context *context, const void *tuple)
{
	return tw_bucket(context, tw_sum_load(tuple, 8),
			 tw_sum_load((const uint8_t *)tuple + 8, 4));
}

/* A connection or request. The tuple may lie in a frame. */
TW_INLINE struct tw_endpoint *tw_find_connection(const struct tickwire_context *context,
						 const void *tuple)
{
	uint64_t addresses = tw_sum_load(tuple, 8);
	uint32_t ports = tw_sum_load((const uint8_t *)tuple + 8, 4);

	for (uint32_t index = *tw_bucket(context, addresses, ports); tw_likely(index);) {
		struct tw_endpoint *endpoint = &context->endpoints[index];

		if (tw_likely(tw_sum_load(&endpoint->tuple, 8) == addresses) &&
		    tw_likely(tw_sum_load(&endpoint->tuple.remote_port, 4) == ports))
			return endpoint;
		index = endpoint->next;
	}
	return NULL;
}

/* The listener or UDP stream that is bound to just this address, which may be "any". */
static inline struct tw_endpoint *tw_find_bound(const struct tickwire_context *context,
						enum tw_endpoint_kind kind, struct tw_addr local,
						__be16 port)
{
	for (uint32_t index = context->bound[tw_be16(port)]; index;) {
		struct tw_endpoint *endpoint = &context->endpoints[index];

		if (endpoint->kind == kind && tw_addr_equal(endpoint->tuple.local, local))
			return endpoint;
		index = endpoint->next;
	}
	return NULL;
}

/* The one that hears what comes to that address on the device. */
static inline struct tw_endpoint *tw_find_hearer(const struct tickwire_context *context,
						 const struct tw_device *device,
						 enum tw_endpoint_kind kind, struct tw_addr local,
						 __be16 port)
{
	struct tw_endpoint *endpoint =
		tw_addr_is_any(local) ? NULL : tw_find_bound(context, kind, local, port);

	if (endpoint || !tw_addr_equal(local, device->address))
		return endpoint;
	return tw_find_bound(context, kind, (struct tw_addr){ 0 }, port);
}

/* Enters it in the table for its kind, under its tuple. */
void tw_endpoint_enter(struct tickwire_context *context, struct tw_endpoint *endpoint);

#endif
