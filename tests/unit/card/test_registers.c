// SPDX-License-Identifier: MIT
/* Offsets are written out here, so that these tests check card/registers.h too. */
#include "bench.h"

#define SECOND 1000000000LL

TEST(identifies_as_a_v5p)
{
	static const uint32_t expected[][2] = {
		{ 0x00, 1 },	    { 0x04, 8 },      { 0x08, 0 },	   { 0x10, 64 },
		{ 0x1c, 0x5f3f64 }, { 0x20, 3 },      { 0x34, 161132812 }, { 0x38, 0x04000711 },
		{ 0x4c, 3 },	    { 0x84, 32 },     { 0x88, 0x4000 },	   { 0x8c, 0x80000 },
		{ 0x10c, 2580 },    { 0x114, 1161 },  { 0x118, 2458 },	   { 0x12c, 0xff00 },
		{ 0x168, 1 },	    { 0x244, 10000 }, { 0x25c, 3 },	   { 0x264, 0x10000 },
		{ 0x268, 0x10000 }, { 0x900, 128 },   { 0x904, 64 },	   { 0x908, 3 },
	};

	set(0x00, 0xdeadbeef);
	for (size_t at = 0; at < sizeof(expected) / sizeof(expected[0]); at++)
		assert_int_equal(get(expected[at][0]), expected[at][1]);
	assert_int_equal(card_register_bytes(card), 8 << 20);
}

TEST(link_state_follows_run_and_the_cable)
{
	assert_int_equal(get(0x208), 0xf);
	card->switches.link_down = 1;
	assert_int_equal(get(0x208), 0x3);
	assert_int_equal(get(0x248), 0xf);
	set(0x240, 0);
	assert_int_equal(get(0x248), 0x2);
	assert_int_equal(get(0x288), 0x80000000);
}

TEST(eight_ports_with_ate_on_some)
{
	struct rig_config config = default_config();

	config.card.ports = 8;
	config.card.ate_ports = 0x80;
	power_up(&config);
	assert_int_equal(card_register_bytes(card), 16 << 20);
	assert_int_equal(get(TW_REG_LINK_STATE(7)), TW_LINK_MODULE);
	assert_int_equal(get(TW_REG_TX_KINDS(6)), TW_TX_KINDS_RAW);
	set(0x7fff0, 3);
	set(0x77ff0, 3);
	assert_int_equal(get(TW_REG_ATE(7, 511) + TW_ATE_GATE), 3);
	assert_int_equal(get(TW_REG_ATE(6, 511) + TW_ATE_GATE), 0);
}

TEST(accesses_are_counted)
{
	struct card_counters before = card->counters;

	assert_int_equal(get(0x7ffffc), 0);
	assert_int_equal(get(0x01), 0);
	set(0x00, 0);
	assert_int_equal(card->counters.register_reads, before.register_reads + 2);
	assert_int_equal(card->counters.register_writes, before.register_writes + 1);
}

TEST(reset_stops_the_card_and_keeps_the_switches)
{
	card->switches.slot_by_slot = true;
	set(TW_REG_ATE(1, 0) + TW_ATE_GATE, 3);
	card_reset(card);
	assert_int_equal(get(TW_REG_RUN(0)), 0);
	assert_int_equal(get(TW_REG_ATE(1, 0) + TW_ATE_GATE), 0);
	assert_true(card->switches.slot_by_slot);
}

static uint64_t ticks(void)
{
	return (uint64_t)get(0x3c) << 32 | get(0x24);
}

static uint64_t ticks_in(int64_t ns)
{
	uint64_t before = ticks();

	pass_time(ns);
	return ticks() - before;
}

TEST(clock_loads_on_the_low_half_and_carries)
{
	set(0x40, 7);
	assert_int_equal(ticks(), 0);
	set(0x28, 0xffffffff);
	pass_time(SECOND);
	assert_int_equal(ticks(), 0x7ffffffff + CARD_TICK_RATE);
	assert_int_equal(ticks_in(SECOND * 86400 * 365), CARD_TICK_RATE * 86400LL * 365);
}

TEST(clock_trims_change_the_rate_without_a_step)
{
	const int32_t ppm_1000 = 1099511628;

	pass_time(SECOND);
	set(0x44, ppm_1000);
	assert_int_equal(ticks(), CARD_TICK_RATE);
	assert_in_range(ticks_in(SECOND) - CARD_TICK_RATE, 161132, 161133);
	set(0x44, -ppm_1000);
	assert_in_range(CARD_TICK_RATE - ticks_in(SECOND), 161132, 161133);
	set(0x44, 0);
	set(0x2c, 1 << 24 | 4);
	assert_int_equal(ticks_in(SECOND), CARD_TICK_RATE + CARD_TICK_RATE / 4);
	set(0x2c, 4);
	assert_int_equal(ticks_in(SECOND), CARD_TICK_RATE - CARD_TICK_RATE / 4);
}

TEST(frequent_trims_lose_no_time)
{
	for (int step = 0; step < 100000; step++) {
		pass_time(10);
		set(TW_REG_TRIM_FINE, 0);
	}
	assert_int_equal(ticks(), CARD_TICK_RATE / 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(identifies_as_a_v5p),
		CARD_TEST(link_state_follows_run_and_the_cable),
		BARE_TEST(eight_ports_with_ate_on_some),
		CARD_TEST(accesses_are_counted),
		CARD_TEST(reset_stops_the_card_and_keeps_the_switches),
		CARD_TEST(clock_loads_on_the_low_half_and_carries),
		CARD_TEST(clock_trims_change_the_rate_without_a_step),
		CARD_TEST(frequent_trims_lose_no_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
