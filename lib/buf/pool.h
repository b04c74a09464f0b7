/* SPDX-License-Identifier: MIT */
/*
 * Chunks of TW_CHUNK_BYTES, known by number; 0 is "none". The last one given back is the next one
 * taken, so a quiet stack keeps to a few warm pages. The free list lies apart from the chunks,
 * whose bytes a reader that is about to lose its race may still be copying.
 *
 * Every function here needs the stack's lock.
 */
#ifndef TW_BUF_POOL_H
#define TW_BUF_POOL_H

#include <stdbool.h>
#include <stdint.h>

#include "uapi/layout.h"

/* Shared. All zero is a pool of which nothing has been taken. */
struct tw_pool_state {
	uint32_t high_water; /* chunks 1 to this have been taken at some time */
	uint32_t free_count;
	uint16_t free[TW_MAX_CHUNKS];
	uint64_t kept[TW_MAX_CHUNKS / 64]; /* used only while rebuilding */
};

/* One process's view. */
struct tw_pool {
	uint8_t *base; /* the address of chunk 0 */
	struct tw_pool_state *state;
	uint32_t chunks; /* how many there are, counting chunk 0: at most TW_MAX_CHUNKS */
};

static inline uint8_t *tw_pool_bytes(const struct tw_pool *pool, uint16_t chunk)
{
	return pool->base + ((unsigned long)chunk << TW_CHUNK_SHIFT);
}

/* Returns 0 if the pool is empty. */
static inline uint16_t tw_pool_take(const struct tw_pool *pool)
{
	struct tw_pool_state *state = pool->state;

	if (state->free_count)
		return state->free[--state->free_count];
	return state->high_water + 1 < pool->chunks ? ++state->high_water : 0;
}

static inline void tw_pool_give(const struct tw_pool *pool, uint16_t chunk)
{
	pool->state->free[pool->state->free_count++] = chunk;
}

static inline uint32_t tw_pool_used(const struct tw_pool *pool)
{
	return pool->state->high_water - pool->state->free_count;
}

/* Whether so many can be taken. */
static inline bool tw_pool_has(const struct tw_pool *pool, uint32_t count)
{
	return pool->state->high_water < pool->chunks - count ||
	       tw_pool_used(pool) < pool->chunks - count;
}

/*
 * Makes the free list anew after a process died in mid-change: begin, name every chunk that still
 * has an owner (see tw_stream_keep and tw_tcp_keep), end. If interrupted, it can be begun again.
 */
void tw_pool_rebuild_begin(const struct tw_pool *pool);
void tw_pool_keep(const struct tw_pool *pool, uint16_t chunk);
void tw_pool_rebuild_end(const struct tw_pool *pool);

#endif
