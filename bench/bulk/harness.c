// SPDX-License-Identifier: MIT
/*
 * Connections and datagrams in bulk, on the host's processor. docs/performance.md has the method.
 *
 *	bulk-SUBJECT time|count WORK [SETTING=NUMBER]...
 *
 * It prints JSON, with the units a second of the quickest run, or the instructions for one unit.
 */
#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../steps.h"
#include "../timing.h"
#include "card/random.h"

#define MAX_THREADS 64
#define MAX_RUNS    100
#define CACHE_LINES 128 /* processors fetch them in pairs */

struct worker {
	pthread_t thread;
	void *state;
	uint64_t units;
	double rates[MAX_RUNS];
} __attribute__((aligned(CACHE_LINES)));

struct settings settings = {
	.open = BURST, .peers = 1, .threads = 1, .warm = 100000, .runs = 3, .ms = 100
};

static const struct setting {
	const char *name;
	unsigned int *value;
	unsigned int least, most;
} known_settings[] = {
	{ "open", &settings.open, 1, MAX_OPEN },	  { "peers", &settings.peers, 1, 16000000 },
	{ "threads", &settings.threads, 1, MAX_THREADS }, { "warm", &settings.warm, 1, 1000000000 },
	{ "runs", &settings.runs, 1, MAX_RUNS },	  { "ms", &settings.ms, 1, 1000000 },
	{ "offload", &settings.offload, 0, 1 },
};

static const struct work *work;
static struct worker workers[MAX_THREADS];
static pthread_barrier_t together;
static cpu_set_t allowed;
static uint64_t stepped_time;

void harness_figure(const char *name, double value)
{
	printf(", \"%s\": %.2f", name, value);
}

void *harness_allocate(size_t bytes)
{
	void *memory = aligned_alloc(CACHE_LINES, (bytes / CACHE_LINES + 1) * CACHE_LINES);

	if (!memory)
		err(1, "cannot allocate %zu bytes", bytes);
	return memset(memory, 0, bytes);
}

/* The real clock is read in either case, so that its instructions are counted. */
uint64_t harness_clock(void)
{
	uint64_t now = (uint64_t)(timing_now() * 1e-3);

	return stepped_time ? ++stepped_time : now;
}

static void *start_arithmetic(void)
{
	return harness_allocate(sizeof(uint64_t));
}

/* The turns overlap and keep the core busy, so two threads of one core gain little. */
static unsigned int run_arithmetic(void *state)
{
	uint64_t seed = *(uint64_t *)state, sum = 0;
	const unsigned int turns = 10000;

	for (unsigned int i = 0; i < turns; i++)
		sum += seeded_next(&seed);
	*(uint64_t *)state = sum;
	return turns;
}

static const struct work arithmetic = { "arithmetic", start_arithmetic, .run = run_arithmetic };

static void call(void (*step)(void *), struct worker *worker)
{
	if (step)
		step(worker->state);
}

/* Returns the nanoseconds that count. */
static double do_round(struct worker *worker)
{
	double start, spent;

	call(work->prepare, worker);
	start = timing_now();
	worker->units += work->run(worker->state);
	spent = timing_now() - start;
	call(work->check, worker);
	return spent;
}

/* A mean, so that work which comes seldom is not left out. */
static double do_run(struct worker *worker)
{
	double end = timing_now() + settings.ms * 1e6, spent = 0;
	uint64_t before = worker->units;

	do
		spent += do_round(worker);
	while (timing_now() < end);
	return (double)(worker->units - before) / spent * 1e9;
}

static void warm_up(struct worker *worker)
{
	worker->state = work->start();
	while (worker->units < settings.warm)
		do_round(worker);
}

/* Counts down from the last core, since the first tends to get the interrupts. */
static void pin(long number)
{
	cpu_set_t one;
	int cpu = CPU_SETSIZE - 1;

	while (!CPU_ISSET(cpu, &allowed) || number--)
		cpu--;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "cannot move to core %d", cpu);
}

static void *time_worker(void *argument)
{
	struct worker *worker = argument;

	pin(worker - workers);
	warm_up(worker);
	for (unsigned int run = 0; run < settings.runs; run++) {
		pthread_barrier_wait(&together);
		worker->rates[run] = do_run(worker);
	}
	return NULL;
}

/* One thread is the main one, since libc's allocator is quicker until there is a second. */
static double time_work(void)
{
	double best = 0;

	pthread_barrier_init(&together, NULL, settings.threads);
	for (unsigned int i = 1; i < settings.threads; i++)
		if (pthread_create(&workers[i].thread, NULL, time_worker, &workers[i]))
			errx(1, "cannot start a thread");
	time_worker(workers);
	for (unsigned int i = 1; i < settings.threads; i++)
		pthread_join(workers[i].thread, NULL);
	for (unsigned int run = 0; run < settings.runs; run++) {
		double rate = 0;

		for (unsigned int i = 0; i < settings.threads; i++)
			rate += workers[i].rates[run];
		best = rate > best ? rate : best;
	}
	return best;
}

static void run_traced(void *argument)
{
	struct worker *worker = argument;

	stepped_time = harness_clock();
	do_round(worker);
	call(work->prepare, worker);
	steps_mark();
	work->run(worker->state);
	steps_mark();
	call(work->check, worker);
}

static double count_work(void)
{
	uint64_t before;

	/* Steps are quicker when the tracer shares the core. */
	pin(0);
	warm_up(workers);
	before = workers->units;
	do_round(workers);
	return (double)steps_count(run_traced, workers) / (double)(workers->units - before);
}

static const struct work *find_work(const char *name)
{
	if (!strcmp(name, arithmetic.name))
		return &arithmetic;
	for (const struct work *const *known = subject_works; *known; known++)
		if (!strcmp(name, (*known)->name))
			return *known;
	fprintf(stderr, "there is no work '%s': choose from %s", name, arithmetic.name);
	for (const struct work *const *known = subject_works; *known; known++)
		fprintf(stderr, ", %s", (*known)->name);
	fputc('\n', stderr);
	exit(2);
}

static void take_setting(const char *text)
{
	for (size_t i = 0; i < sizeof(known_settings) / sizeof(*known_settings); i++) {
		const struct setting *known = &known_settings[i];
		size_t length = strlen(known->name);
		unsigned long value;
		char *end;

		if (strncmp(text, known->name, length) != 0 || text[length] != '=')
			continue;
		value = strtoul(text + length + 1, &end, 10);
		if (*end || end == text + length + 1 || value < known->least || value > known->most)
			errx(2, "%s: give a number from %u to %u", text, known->least, known->most);
		*known->value = value;
		return;
	}
	errx(2, "%s: the settings are open, peers, threads, warm, runs, ms and offload", text);
}

int main(int argc, char **argv)
{
	settings.counting = argc > 1 && !strcmp(argv[1], "count");
	if (argc < 3 || (!settings.counting && strcmp(argv[1], "time") != 0))
		errx(2, "give time or count, the work's name, and any SETTING=NUMBER");
	work = find_work(argv[2]);
	for (int i = 3; i < argc; i++)
		take_setting(argv[i]);
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		err(1, "sched_getaffinity");
	if ((unsigned int)CPU_COUNT(&allowed) < settings.threads)
		errx(1, "%u threads need a core each, and this process may use %d",
		     settings.threads, CPU_COUNT(&allowed));
	subject_start();
	if (settings.counting)
		printf("{\"instructions\": %.1f", count_work());
	else
		printf("{\"per_second\": %.0f", time_work());
	if (work->report)
		work->report(workers->state, workers->units);
	puts("}");
	return 0;
}
