/* SPDX-License-Identifier: MIT */
/* Timing on the host. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdlib.h>
#include <time.h>

/* Nanoseconds. */
static inline double timing_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int timing_compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static inline double timing_median(double *times, size_t count)
{
	qsort(times, count, sizeof(*times), timing_compare);
	return times[count / 2];
}

#endif
