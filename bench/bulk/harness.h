/* SPDX-License-Identifier: MIT */
/* What harness.c asks of a subject, and what it offers. */
#ifndef BENCH_BULK_HARNESS_H
#define BENCH_BULK_HARNESS_H

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BURST	 64
#define MAX_OPEN 256

struct settings {
	unsigned int open;    /* connections that are opened together */
	unsigned int peers;   /* the senders of datagrams, or the idle connections */
	unsigned int threads; /* each has a core, and all that start() makes, to itself */
	unsigned int warm;    /* units of work before any is measured */
	unsigned int runs;
	unsigned int ms;      /* of each run */
	unsigned int offload; /* 1 if tickwire's device claims to do the checksums */
	bool counting;
};

extern struct settings settings;

/*
 * A round is prepare(), run() and check(), of which only run() is measured. Any of them ends the
 * program if something is wrong.
 */
struct work {
	const char *name;
	void *(*start)(void);
	void (*prepare)(void *state); /* may be NULL, as may the last two */
	/* Returns the connections, packets or requests done, which are as many each time. */
	unsigned int (*run)(void *state);
	void (*check)(void *state);
	/* Adds figures of its own through harness_figure(), given all the units so far. */
	void (*report)(void *state, uint64_t units);
};

/* Each subject defines these. The list ends with NULL. */
extern const struct work *const subject_works[];
void subject_start(void);

void harness_figure(const char *name, double value);
/* Cleared, resident, and on cache lines of its own. */
void *harness_allocate(size_t bytes);
/* Microseconds. They all but stop during single steps, or every timer would run out. */
uint64_t harness_clock(void);

/* For each turn of a loop that waits. */
static inline void harness_spin(unsigned int *turns)
{
	if (++*turns == 50000000)
		errx(1, "the subject has stalled");
}

#endif
