// SPDX-License-Identifier: MIT
#include "cable.h"

#include <err.h>

void cable_start(struct cable *cable, uint32_t flags)
{
	cable->filling = &cable->batches[0];
	cable->draining = &cable->batches[1];
	for (struct cable_batch *batch = cable->batches; batch < cable->batches + 2; batch++)
		for (size_t i = 0; i < CABLE_FRAMES; i++)
			batch->frames[i] = (struct tickwire_incoming){ batch->slots[i], 0, flags };
}

uint8_t *cable_add(struct cable *cable, size_t bytes)
{
	struct cable_batch *batch = cable->filling;

	if (batch->count == CABLE_FRAMES || bytes > CABLE_SLOT)
		errx(1, "the cable has no room for a frame of %zu bytes", bytes);
	batch->frames[batch->count].length = bytes;
	return batch->slots[batch->count++];
}

unsigned int cable_take(struct cable *cable, const struct tickwire_incoming **frames,
			unsigned int room)
{
	struct cable_batch *batch = cable->draining;
	unsigned int count;

	if (cable->drained == batch->count) {
		batch->count = cable->drained = 0;
		cable->draining = cable->filling;
		cable->filling = batch;
		batch = cable->draining;
	}
	count = batch->count - cable->drained;
	count = count < room ? count : room;
	*frames = batch->frames + cable->drained;
	cable->drained += count;
	cable->carried += count;
	return count;
}
