// SPDX-License-Identifier: MIT
/* How the members of a group divide a port's clients. */
#include <arpa/inet.h>

#include "reference.h"
#include "uapi/flow.h"

static unsigned int taker(unsigned int members, uint16_t port)
{
	struct tw_tuple tuple = { .remote = { port * 77777u }, .remote_port = htons(port) };
	unsigned int takers = 0, last = 0;

	for (unsigned int place = 0; place < members; place++) {
		uint32_t share = TW_SHARE(place, members - 1);

		assert_int_equal(tw_share_takes(share, &tuple), tw_share_takes_byte(share, port));
		if (tw_share_takes(share, &tuple)) {
			takers++;
			last = place;
		}
	}
	assert_int_equal(takers, 1);
	return last;
}

/* Each member's count is within `slack` of an equal part, rounded either way. */
static void expect_even(unsigned int members, uint16_t first, unsigned int step, unsigned int ports,
			unsigned int slack)
{
	unsigned int counts[256] = { 0 };

	for (unsigned int i = 0; i < ports; i++)
		counts[taker(members, first + i * step)]++;
	for (unsigned int place = 0; place < members; place++)
		assert_in_range(counts[place] + slack, ports / members,
				(ports + members - 1) / members + 2 * slack);
}

static void test_all_even_and_odd_ports_are_spread_evenly(void **state)
{
	(void)state;
	for (unsigned int members = 1; members <= 256; members++) {
		expect_even(members, 40000, 1, 256, 0);
		expect_even(members, 40000, 2, 128, 0);
		expect_even(members, 40001, 2, 128, 0);
	}
}

static void test_short_runs_are_spread_too(void **state)
{
	(void)state;
	for (unsigned int members = 2; members <= 8; members++)
		for (uint16_t first = 0; first < 256; first++)
			for (unsigned int step = 1; step <= 2; step++)
				expect_even(members, first, step, 8 * members, 2);
}

/* A program that was linked long ago must agree with today's module. */
static void test_the_formula_never_changes(void **state)
{
	(void)state;
	for (unsigned int low = 0; low < 256; low++)
		assert_int_equal(taker(256, 0x9c00 | low), low * 49 % 256);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_all_even_and_odd_ports_are_spread_evenly),
		cmocka_unit_test(test_short_runs_are_spread_too),
		cmocka_unit_test(test_the_formula_never_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
