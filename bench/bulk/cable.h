/* SPDX-License-Identifier: MIT */
/*
 * One direction of a cable in memory, for one thread. The sender copies each frame in, and the
 * receiver reads it where it lies. One batch fills while the other drains, and each starts again
 * from its first slot, so a light load stays in the cache.
 */
#ifndef BENCH_BULK_CABLE_H
#define BENCH_BULK_CABLE_H

#include <tickwire/tickwire.h>

#define CABLE_FRAMES 1024
#define CABLE_SLOT   1600 /* an odd number of cache lines, which spreads slots over the sets */

struct cable_batch {
	uint8_t slots[CABLE_FRAMES][CABLE_SLOT] __attribute__((aligned(64)));
	struct tickwire_incoming frames[CABLE_FRAMES];
	unsigned int count;
};

struct cable {
	struct cable_batch *filling, *draining;
	unsigned int drained;
	uint64_t carried;
	struct cable_batch batches[2];
};

/* `cable` is all 0. Each frame will arrive with `flags`. */
void cable_start(struct cable *cable, uint32_t flags);
/* Adds a frame, and returns where to write it. */
uint8_t *cable_add(struct cable *cable, size_t bytes);
/* Returns how many. They last until the next call. */
unsigned int cable_take(struct cable *cable, const struct tickwire_incoming **frames,
			unsigned int room);

#endif
