// SPDX-License-Identifier: MIT
/* The probe's result as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "probe/probe.h"

static int compare(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left;
	int64_t b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

/* By nearest rank, so that it is always one of the samples. */
static int64_t percentile(const int64_t *sorted, unsigned int count, int percent)
{
	return sorted[(count * percent + 99) / 100 - 1];
}

void probe_report(const struct probe *probe, FILE *file)
{
	const struct probe_result *result = &probe->result;
	unsigned int count = probe->config.samples;
	int64_t sorted[PROBE_MOST_SAMPLES];

	if (result->error) {
		fprintf(file, "{\"error\": \"%s\", \"echoes\": %u}\n", result->error,
			probe->echoes);
		return;
	}
	memcpy(sorted, result->samples, sizeof(sorted));
	qsort(sorted, count, sizeof(sorted[0]), compare);
	fprintf(file, "{\"p50\": %" PRId64 ", \"p99\": %" PRId64, percentile(sorted, count, 50),
		percentile(sorted, count, 99));
	fprintf(file, ", \"min\": %" PRId64 ", \"max\": %" PRId64, sorted[0], sorted[count - 1]);
	fprintf(file, ", \"register_reads\": %" PRIu64, result->register_reads);
	fprintf(file, ", \"timed_register_reads\": %" PRIu64, result->timed_register_reads);
	fprintf(file, ", \"hold_timeouts\": %u", result->hold_timeouts);
	fprintf(file, ", \"retransmissions\": %u, \"samples\": [", result->retransmissions);
	for (unsigned int at = 0; at < count; at++)
		fprintf(file, "%s%" PRId64, at ? ", " : "", result->samples[at]);
	fputs("]}\n", file);
}
