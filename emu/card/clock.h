/* SPDX-License-Identifier: MIT */
/* The card's counter, worked out from the host's nanoseconds when somebody asks for it. */
#ifndef EMU_CARD_CLOCK_H
#define EMU_CARD_CLOCK_H

#include <stdint.h>

#define CARD_TICK_RATE	     161132812
#define CARD_CYCLES_PER_TICK 2

struct card_clock {
	int64_t since;	   /* the last load or change of rate */
	uint64_t ticks;	   /* the counter at that time */
	uint64_t fraction; /* and its part below one tick, in units of 2^-40 */
	uint32_t load_hi;
	uint32_t coarse;
	uint32_t fine;
};

uint64_t card_clock_ticks(const struct card_clock *clock, int64_t now);
/* The cycle of the logic that begins the present tick. Loads and trims do not move it. */
uint64_t card_clock_cycle(int64_t now);
void card_clock_load(struct card_clock *clock, int64_t now, uint32_t low_half);
void card_clock_trim(struct card_clock *clock, int64_t now, uint32_t coarse, uint32_t fine);

#endif
