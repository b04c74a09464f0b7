// SPDX-License-Identifier: MIT
/* A heap of the sides that wait for something. Room is made beforehand, so setting cannot fail. */
#include <stdlib.h>

#include "internal.h"

bool tw_mirror_timers_reserve(struct timers *timers, size_t sides)
{
	struct timer *heap;

	if (sides <= timers->room)
		return true;
	heap = reallocarray(timers->heap, 2 * sides, sizeof(*heap));
	if (!heap)
		return false;
	timers->heap = heap;
	timers->room = 2 * sides;
	return true;
}

static void put(struct timers *timers, size_t index, struct timer timer)
{
	timers->heap[index] = timer;
	timer.side->timer = index + 1;
}

static void sift(struct timers *timers, size_t index, struct timer timer)
{
	const struct timer *heap = timers->heap;

	for (; index && heap[(index - 1) / 2].due > timer.due; index = (index - 1) / 2)
		put(timers, index, heap[(index - 1) / 2]);
	for (size_t child; (child = 2 * index + 1) < timers->count; index = child) {
		if (child + 1 < timers->count && heap[child + 1].due < heap[child].due)
			child++;
		if (heap[child].due >= timer.due)
			break;
		put(timers, index, heap[child]);
	}
	put(timers, index, timer);
}

void tw_mirror_timers_set(struct timers *timers, struct side *side, uint64_t due)
{
	size_t place = side->timer;

	if (due != NEVER) {
		sift(timers, place ? place - 1 : timers->count++, (struct timer){ due, side });
	} else if (place) {
		side->timer = 0;
		if (place - 1 < --timers->count)
			sift(timers, place - 1, timers->heap[timers->count]);
	}
}
