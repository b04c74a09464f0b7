// SPDX-License-Identifier: MIT
#include <immintrin.h>

#define HIGH_TWICE(words) _mm256_movehdup_ps((__m256)(words)) /* which a load can do alone */
#define TARGET		  "avx2"
#define WIDTH		  32UL
#include "wire/sum_vectors.h"

const struct tw_sum_code tw_sum_avx2 = { "AVX2", sum, copy_sum, copy_sum_slots };
