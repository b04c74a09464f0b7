// SPDX-License-Identifier: MIT
/* From ticks to units of time. */
#include "exanic/internal.h"

#define PS_PER_SECOND 1000000000000
#define PS_PER_NS     1000

exanic_cycles_t exanic_expand_timestamp(exanic_t *exanic, exanic_cycles32_t timestamp)
{
	return (exanic_cycles_t)tw_raw_widen(tw_exanic(exanic)->card, timestamp);
}

int64_t exanic_cycles_to_ns(exanic_t *exanic, exanic_cycles_t cycles)
{
	return tw_raw_nanoseconds(tw_exanic(exanic)->card, cycles);
}

static __int128 picoseconds(const exanic_t *exanic, exanic_cycles_t cycles)
{
	return (__int128)cycles * PS_PER_SECOND / exanic->tick_hz;
}

int64_t exanic_cycles_to_ps(exanic_t *exanic, exanic_cycles_t cycles, bool *overflow)
{
	__int128 exact = picoseconds(exanic, cycles);
	int64_t result = (int64_t)tw_max(tw_min(exact, INT64_MAX), INT64_MIN);

	if (overflow)
		*overflow = result != exact;
	return result;
}

/* As in any timespec, the fraction of a negative time counts upwards from the second before. */
void exanic_cycles_to_timespecps(exanic_t *exanic, exanic_cycles_t cycles,
				 struct exanic_timespecps *tsps)
{
	int64_t rate = exanic->tick_hz, rest = cycles % rate;

	tsps->tv_sec = cycles / rate - (rest < 0);
	tsps->tv_psec = (int64_t)picoseconds(exanic, rest < 0 ? rest + rate : rest);
}

void exanic_cycles_to_timespec(exanic_t *exanic, exanic_cycles_t cycles, struct timespec *ts)
{
	struct exanic_timespecps fine;

	exanic_cycles_to_timespecps(exanic, cycles, &fine);
	*ts = (struct timespec){ .tv_sec = fine.tv_sec, .tv_nsec = fine.tv_psec / PS_PER_NS };
}
