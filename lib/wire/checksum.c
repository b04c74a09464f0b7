// SPDX-License-Identifier: MIT
/* Choosing a routine: by the length at each call, and by the processor once. */
#include "wire/sum_short.h"

/* Another library's constructor may send before ours has run. */
const struct tw_sum_code *tw_sum_best = &tw_sum_portable;

__attribute__((constructor)) static void choose(void)
{
	__builtin_cpu_init();
	tw_sum_best = __builtin_cpu_supports("avx2") ? &tw_sum_avx2 : &tw_sum_sse2;
}

uint64_t tw_sum(const void *data, size_t length)
{
	return length < TW_SUM_LONG ? tw_sum_short(0, data, length)
				    : tw_sum_best->sum(data, length);
}

uint64_t tw_copy_sum(void *to, const void *from, size_t length)
{
	return tw_copy_sum_inline(0, to, from, length);
}
