/* SPDX-License-Identifier: MIT */
/* Timestamps, in ticks of the card's clock. */
#ifndef EXANIC_TIME_H
#define EXANIC_TIME_H

#include <time.h>

#include "exanic.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef uint32_t exanic_cycles32_t;
typedef int64_t exanic_cycles_t;

struct timespec;
struct exanic_timespecps {
	int64_t tv_sec;
	int64_t tv_psec;
};

/* The count nearest to the present that has these low bits. */
exanic_cycles_t exanic_expand_timestamp(exanic_t *exanic, exanic_cycles32_t timestamp);
int64_t exanic_cycles_to_ns(exanic_t *exanic, exanic_cycles_t cycles);
/* The result saturates beyond 106 days, and `overflow`, unless it is NULL, says whether it has. */
int64_t exanic_cycles_to_ps(exanic_t *exanic, exanic_cycles_t cycles, bool *overflow);
void exanic_cycles_to_timespec(exanic_t *exanic, exanic_cycles_t cycles, struct timespec *ts);
void exanic_cycles_to_timespecps(exanic_t *exanic, exanic_cycles_t cycles,
				 struct exanic_timespecps *tsps);

#ifdef __cplusplus
}
#endif

#endif
