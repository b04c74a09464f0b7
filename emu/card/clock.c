// SPDX-License-Identifier: MIT
#include "card/clock.h"

#include "card/registers.h"

#define ONE_TICK      ((int64_t)1 << TW_TRIM_FINE_SHIFT)
#define NS_PER_SECOND 1000000000

/* How far the counter moves for one untrimmed tick, in units of 2^-40. */
static uint64_t step(const struct card_clock *clock)
{
	uint32_t period = clock->coarse & TW_TRIM_COARSE_PERIOD;
	int64_t size = ONE_TICK + (int32_t)clock->fine;

	if (period)
		size += (clock->coarse & TW_TRIM_COARSE_ADD ? ONE_TICK : -ONE_TICK) / period;
	return size > 0 ? size : 0;
}

/* The distance from clock->ticks, in units of 2^-40. */
static __uint128_t progress(const struct card_clock *clock, int64_t now)
{
	__uint128_t elapsed = (uint64_t)(now - clock->since);

	return clock->fraction + elapsed * CARD_TICK_RATE * step(clock) / NS_PER_SECOND;
}

uint64_t card_clock_ticks(const struct card_clock *clock, int64_t now)
{
	return clock->ticks + (uint64_t)(progress(clock, now) >> TW_TRIM_FINE_SHIFT);
}

uint64_t card_clock_cycle(int64_t now)
{
	uint64_t ticks = now / NS_PER_SECOND * CARD_TICK_RATE +
			 now % NS_PER_SECOND * CARD_TICK_RATE / NS_PER_SECOND;

	return ticks * CARD_CYCLES_PER_TICK;
}

void card_clock_load(struct card_clock *clock, int64_t now, uint32_t low_half)
{
	clock->since = now;
	clock->ticks = (uint64_t)clock->load_hi << 32 | low_half;
	clock->fraction = 0;
}

void card_clock_trim(struct card_clock *clock, int64_t now, uint32_t coarse, uint32_t fine)
{
	__uint128_t moved = progress(clock, now);

	clock->since = now;
	clock->ticks += (uint64_t)(moved >> TW_TRIM_FINE_SHIFT);
	clock->fraction = (uint64_t)moved & (ONE_TICK - 1);
	clock->coarse = coarse & (TW_TRIM_COARSE_ADD | TW_TRIM_COARSE_PERIOD);
	clock->fine = fine;
}
