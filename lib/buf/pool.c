// SPDX-License-Identifier: MIT
#include "buf/pool.h"

#include <string.h>

void tw_pool_rebuild_begin(const struct tw_pool *pool)
{
	memset(pool->state->kept, 0, sizeof(pool->state->kept));
}

void tw_pool_keep(const struct tw_pool *pool, uint16_t chunk)
{
	pool->state->kept[chunk / 64] |= 1ULL << chunk % 64;
}

void tw_pool_rebuild_end(const struct tw_pool *pool)
{
	struct tw_pool_state *state = pool->state;

	state->free_count = 0;
	for (uint32_t chunk = state->high_water; chunk; chunk--)
		if (!(state->kept[chunk / 64] >> chunk % 64 & 1))
			tw_pool_give(pool, chunk);
}
