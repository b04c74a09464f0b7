// SPDX-License-Identifier: MIT
#define TARGET "sse2"
#define WIDTH  16UL
#include "wire/sum_vectors.h"

const struct tw_sum_code tw_sum_sse2 = { "SSE2", sum, copy_sum, copy_sum_slots };
