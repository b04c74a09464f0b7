// SPDX-License-Identifier: MIT
/* Sums in plain C, a 64-bit word at a time. These take any length. */
#include "wire/sum_short.h"

TW_INLINE uint64_t run(struct tw_sum_walk walk, size_t length)
{
#pragma GCC unroll 4
	for (; length >= 8; length -= 8) {
		walk.sum = tw_sum_add(walk.sum, tw_sum_load(walk.from, 8));
		tw_sum_advance(&walk, 8);
	}
	return tw_sum_few(&walk, length);
}

static uint64_t sum(const void *data, size_t length)
{
	return run((struct tw_sum_walk){ .from = data }, length);
}

static uint64_t copy_sum(void *to, const void *from, size_t length)
{
	return run((struct tw_sum_walk){ .to = to, .from = from, .copying = true }, length);
}

static uint64_t copy_sum_slots(void *to, const struct tw_slot *slots, size_t count)
{
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++)
		total = tw_sum_add(total, copy_sum((uint8_t *)to + i * TW_SLOT_DATA, slots[i].data,
						   TW_SLOT_DATA));
	return total;
}

const struct tw_sum_code tw_sum_portable = { "plain C", sum, copy_sum, copy_sum_slots };
