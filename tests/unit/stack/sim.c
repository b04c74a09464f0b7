// SPDX-License-Identifier: MIT
#include "sim.h"

#include <stdlib.h>

#include "pair.h"

struct sim_network sim_network;
struct sim_totals sim_totals;
uint64_t sim_random;

void sim_fail(const char *what, const char *file, int line)
{
	_assert_true(false, what, file, line);
	abort();
}
