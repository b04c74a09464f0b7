// SPDX-License-Identifier: MIT
/* The records in the layout of the vendor's STAC-T0 tool, and the percentiles of exanic-measure. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <tickwire/logic.h>

#include "measure.h"

#define CYCLES_PER_TICK 2

static void print_records(const char *kind, const struct measure_record *records, size_t count)
{
	printf("Dumping %zu %s Packets\n", count, kind);
	for (size_t at = 0; at < count; at++)
		printf("%s %016" PRIx64 " %016" PRIx64 " %" PRIu64 "\n", kind, records[at].order,
		       records[at].index, records[at].tick);
}

static int ascending(const void *one, const void *other)
{
	const int64_t *a = one, *b = other;

	return (*a > *b) - (*a < *b);
}

static void print_time(const struct measure_plan *plan, const struct measure_results *results,
		       double ticks)
{
	double tick_ns = 1e9 / results->tick_rate;

	ticks -= plan->offset_ns / tick_ns;
	printf("%.2f modelled cycles (%.2f ns)\n", ticks * CYCLES_PER_TICK, ticks * tick_ns);
}

static void print_summary(const struct measure_plan *plan, struct measure_results *results)
{
	static const double percentiles[] = { 99.999, 99, 95, 90, 75, 50, 25, 10, 5, 1, 0 };
	size_t count = results->sample_count;
	double sum = 0;

	qsort(results->samples, count, sizeof(*results->samples), ascending);
	for (size_t at = 0; at < count; at++)
		sum += (double)results->samples[at];
	printf("From first word to first word, in the emulator's model at %d MHz: not a card's latency\n",
	       TW_LOGIC_HZ / 1000000);
	printf("Average: ");
	print_time(plan, results, sum / (double)count);
	for (size_t at = 0; at < sizeof(percentiles) / sizeof(percentiles[0]); at++) {
		printf("Percentile %.2f = ", percentiles[at]);
		print_time(
			plan, results,
			(double)results->samples[(size_t)((double)count * percentiles[at] / 100)]);
	}
}

static bool judge(const struct measure_results *results)
{
	if (!results->came_back && !results->answered)
		return measure_fail(
			"no message came back to the card: loop the sending port with "
			"`ethtool --set-priv-flags DEV loopback on`, or use a crossover");
	if (results->answered < results->firing)
		return measure_fail("%zu firing messages got no answer: the card needs that logic "
				    "(--logic of tickwire-vm or emu/vm), and each id a connection "
				    "with room in its window (--connect)",
				    results->firing - results->answered);
	if (results->answer_count > results->answered)
		return measure_fail("%zu segments answered nothing that was awaited: stop other "
				    "traffic on that port, or raise --timeout",
				    results->answer_count - results->answered);
	if (results->answered && !results->sample_count)
		return measure_fail(
			"other frames overwrote each message's transmit timestamp: keep the port at which messages arrive up, and in this network namespace");
	return true;
}

bool measure_report(const struct measure_plan *plan, struct measure_results *results)
{
	if (!plan->quiet) {
		print_records("TX", results->messages, results->sent);
		print_records("RX", results->answers, results->answer_count);
	}
	printf("Messages: %zu sent, %zu firing, %zu answered, %zu timed\n", results->sent,
	       results->firing, results->answered, results->sample_count);
	if (results->sample_count)
		print_summary(plan, results);
	else if (!results->firing)
		puts("Only 1 index in 1024 fires: raise --count, or add --fire-all");
	if (fflush(stdout) || ferror(stdout))
		return measure_fail("cannot write: %m");
	return judge(results);
}
