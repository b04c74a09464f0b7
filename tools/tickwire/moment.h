/* SPDX-License-Identifier: MIT */
/* Times, in nanoseconds. */
#ifndef TW_TOOLS_MOMENT_H
#define TW_TOOLS_MOMENT_H

#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define MILLISECOND 1000000ULL
#define SECOND	    (1000 * MILLISECOND)

struct time_words {
	char chars[48];
};

static inline uint64_t nanoseconds_of(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* By CLOCK_MONOTONIC. A signal's handler ends it early. */
static inline void sleep_until(uint64_t moment)
{
	struct timespec time = { (time_t)(moment / SECOND), (long)(moment % SECOND) };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* A time of CLOCK_REALTIME, as RFC 3339 writes it. */
static inline struct time_words time_in_words(uint64_t moment)
{
	time_t seconds = (time_t)(moment / SECOND);
	struct time_words words;
	size_t length = strftime(words.chars, sizeof(words.chars), "%FT%T", gmtime(&seconds));

	snprintf(words.chars + length, sizeof(words.chars) - length, ".%03lluZ",
		 moment % SECOND / MILLISECOND);
	return words;
}

#endif
