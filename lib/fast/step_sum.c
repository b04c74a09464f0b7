// SPDX-License-Identifier: MIT
/* STEP's checksum, at a cost that stays linear however many false frames overlap. */
#include <stdlib.h>
#include <string.h>

#include "step.h"

#define BLOCK 256
#define MARKS (TW_FAST_MAX_FRAME_BYTES / BLOCK + 2)

typedef uint8_t lanes __attribute__((vector_size(16)));

uint8_t tw_step_sum(const uint8_t *data, size_t bytes)
{
	lanes sums = { 0 }, next;
	uint8_t sum = 0;
	size_t at = 0;

	for (; at + sizeof(next) <= bytes; at += sizeof(next)) {
		memcpy(&next, data + at, sizeof(next));
		sums += next;
	}
	for (size_t lane = 0; lane < sizeof(sums); lane++)
		sum += sums[lane];
	for (; at < bytes; at++)
		sum += data[at];
	return sum;
}

/* The range must hold a block's start, and that block must have a mark. */
static uint8_t sum_by_marks(struct step_sums *sums, const uint8_t *data, size_t bytes,
			    uint64_t offset)
{
	uint64_t first = (offset + BLOCK - 1) / BLOCK, last = (offset + bytes) / BLOCK;
	size_t head = first * BLOCK - offset, tail = last * BLOCK - offset;

	for (; sums->last < last; sums->last++)
		sums->marks[(sums->last + 1) % MARKS] =
			sums->marks[sums->last % MARKS] +
			tw_step_sum(data + (sums->last * BLOCK - offset), BLOCK);
	return tw_step_sum(data, head) + sums->marks[last % MARKS] - sums->marks[first % MARKS] +
	       tw_step_sum(data + tail, bytes - tail);
}

bool tw_step_sum_is(struct step_sums *sums, const uint8_t *data, size_t bytes, uint64_t offset,
		    unsigned int expected)
{
	uint64_t first = (offset + BLOCK - 1) / BLOCK;

	if (sums->marks && first > sums->last)
		tw_step_sums_clear(sums);
	if (bytes < 2 * BLOCK)
		return tw_step_sum(data, bytes) == expected;
	if (sums->marks)
		return sum_by_marks(sums, data, bytes, offset) == expected;
	if (tw_step_sum(data, bytes) == expected)
		return true;
	*sums = (struct step_sums){ calloc(MARKS, 1), first };
	if (sums->marks)
		sum_by_marks(sums, data, bytes, offset);
	return false;
}

void tw_step_sums_clear(struct step_sums *sums)
{
	free(sums->marks);
	sums->marks = NULL;
}
