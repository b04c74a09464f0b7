// SPDX-License-Identifier: MIT
/*
 * Checksums on the host's processor, beside plain C and memcpy, with everything in the cache.
 *
 *	sums BYTES...      prints the nanoseconds for one call of each routine, as JSON
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "timing.h"
#include "wire/sum_long.h"

#define CALLS	200
#define BATCHES 1001
/* Where a TCP payload starts in a frame, so that neither side is aligned. */
#define OFFSET 54

static uint8_t source[OFFSET + TW_MAX_MTU] __attribute__((aligned(4096)));
static uint8_t target[2048 + OFFSET + TW_MAX_MTU] __attribute__((aligned(4096)));

struct routine {
	const char *name;
	uint64_t (*sum)(const void *data, size_t length);
	uint64_t (*copy_sum)(void *to, const void *from, size_t length);
	void *(*copy)(void *to, const void *from, size_t length);
	double times[BATCHES];
};

static double time_batch(const struct routine *routine, size_t bytes)
{
	uint8_t *to = target + 2048 + OFFSET, *from = source + OFFSET;
	double start = timing_now();

	for (int call = 0; call < CALLS; call++) {
		if (routine->sum)
			routine->sum(from, bytes);
		else if (routine->copy_sum)
			routine->copy_sum(to, from, bytes);
		else
			routine->copy(to, from, bytes);
	}
	return (timing_now() - start) / CALLS;
}

static void measure(size_t bytes)
{
	struct routine routines[] = {
		{ "sum", .sum = tw_sum },
		{ "plain_sum", .sum = tw_sum_portable.sum },
		{ "copy_sum", .copy_sum = tw_copy_sum },
		{ "plain_copy_sum", .copy_sum = tw_sum_portable.copy_sum },
		{ "memcpy", .copy = memcpy },
	};
	const size_t count = sizeof(routines) / sizeof(*routines);

	for (size_t batch = 0; batch < BATCHES; batch++)
		for (size_t i = 0; i < count; i++)
			routines[i].times[batch] = time_batch(&routines[i], bytes);
	for (size_t i = 0; i < count; i++)
		printf("%s\"%s\": %.2f", i ? ", " : "", routines[i].name,
		       timing_median(routines[i].times, BATCHES));
}

int main(int argc, char **argv)
{
	for (size_t at = 0; at < sizeof(source); at++)
		source[at] = at * 167 + 13;
	printf("{\"code\": \"%s\", \"nanoseconds\": {", tw_sum_best->name);
	for (int i = 1; i < argc; i++) {
		size_t bytes = strtoul(argv[i], NULL, 10);

		if (bytes - 1 >= TW_MAX_MTU)
			errx(2, "'%s' is no size: give one from 1 to %d", argv[i], TW_MAX_MTU);
		printf("%s\"%zu\": {", i > 1 ? ", " : "", bytes);
		measure(bytes);
		putchar('}');
	}
	puts("}}");
	return 0;
}
