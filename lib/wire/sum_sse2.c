// SPDX-License-Identifier: MIT
#include <emmintrin.h>

#define HIGH_TWICE(words) _mm_shuffle_epi32((__m128i)(words), _MM_SHUFFLE(3, 3, 1, 1))
#define TARGET		  "sse2"
#define WIDTH		  16UL
#include "wire/sum_vectors.h"

const struct tw_sum_code tw_sum_sse2 = { "SSE2", sum, copy_sum, copy_sum_slots };
