/* SPDX-License-Identifier: MIT */
/* Two whole stacks, their programs and a bad network between them, all drawn from one seed. */
#ifndef TESTS_STACK_SIM_H
#define TESTS_STACK_SIM_H

#include "card/random.h"
#include "forge.h"

#define SIM_PORT	80
#define SIM_FIRST_PORT	40000 /* the clients' */
#define SIM_CONNECTIONS 4

/* Chances are for each frame, and times in microseconds. */
struct sim_network {
	double loss, reorder, duplicate, corrupt;
	double mark; /* of congestion, on a frame that is ECN-capable */
	uint64_t delay;
	uint64_t detour; /* the most that a reordered frame is late by */
	uint64_t tick;	 /* frames arrive at multiples of this, and so in batches */
};

/* What all the seeds so far came to, as evidence that they reach the hard cases. */
struct sim_totals {
	uint64_t frames, bytes;
	uint64_t orderly, failed;      /* ends of connections */
	uint64_t past_sign, past_zero; /* sequence numbers that reached 2^31 and 2^32 */
};

/* The program at one end of a connection. */
struct sim_program {
	struct node *node;
	struct tw_handle handle; /* its sock is NULL until it has connected or accepted */
	const struct sim_program *other;
	uint64_t origin; /* of its bytes in the pattern */
	size_t to_send, sent, received;
	size_t most_written, most_read;	  /* by one call */
	uint64_t write_pause, read_pause; /* the longest */
	uint64_t write_at, read_at;
	bool spins;	  /* reads without asking whether it can */
	bool general;	  /* never tries the fast send */
	bool half_closes; /* or else it closes as soon as it has all that it expects */
	bool answers;	  /* writes only when it has read everything */
	bool fickle;	  /* changes its options as it goes */
	bool shut, at_end, closed;
};

extern struct sim_network sim_network;
extern struct sim_totals sim_totals;
extern uint64_t sim_random;

static inline uint64_t sim_below(uint64_t limit)
{
	return seeded_next(&sim_random) % limit;
}

static inline bool sim_chance(double chance)
{
	return seeded_fraction(&sim_random) < chance;
}

/* From 1 to `most`, with each order of magnitude about as likely. */
static inline uint64_t sim_scale(uint64_t most)
{
	return 1 + sim_below(tw_max(most >> sim_below(64 - __builtin_clzll(most)), 1UL));
}

/* An assertion that costs no call while it holds. */
#define sim_check(holds) ((holds) ? (void)0 : sim_fail(#holds, __FILE__, __LINE__))
_Noreturn void sim_fail(const char *what, const char *file, int line);

/* sim_cable.c */
void sim_cable_start(bool trace);
void sim_cable_carry(struct node *from, const uint8_t *frame, size_t bytes);
uint64_t sim_cable_deadline(void);
void sim_cable_deliver(void);

/* sim_linux.c: the kernel, which answers the segments that no stack has a connection for. */
void sim_linux_start(void);
void sim_linux_overhear(struct node *node, enum tw_call_op op);
void sim_linux_see(struct node *node, const uint8_t *frame, size_t bytes);

/* sim_program.c */
struct tw_options sim_draw_options(void);
void sim_program_draw(struct sim_program *program, size_t mss);
/* Makes the calls that are due. Returns whether any of them got somewhere. */
bool sim_program_run(struct sim_program *program);
uint64_t sim_program_deadline(const struct sim_program *program);
/* Closes a connection that did not end in order. */
void sim_program_give_up(struct sim_program *program);

#endif
