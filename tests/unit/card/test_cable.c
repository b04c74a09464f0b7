// SPDX-License-Identifier: MIT
#include "bench.h"

#include <stdlib.h>

#include "cable/capture.h"

static void restart(const struct rig_config *config)
{
	tear_down(NULL);
	power_up(config);
	start_ports();
}

static void send_marked(unsigned int port, uint8_t mark)
{
	struct frame frame = make_frame(!port, 60, mark);

	load_raw(port, &frame);
	ring_doorbell(port);
}

static uint8_t mark_of(const struct frame *frame)
{
	return frame->data[ETHER_BYTES] - ETHER_BYTES;
}

/* A bit for each of 64 frames that got through. */
static uint64_t survivors(uint64_t seed)
{
	struct rig_config config = default_config();
	uint64_t pattern = 0;

	config.seed = seed;
	restart(&config);
	bench.rig.rates.loss = 0.5;
	for (uint8_t mark = 0; mark < WIRE_FRAMES; mark++)
		send_marked(0, mark);
	for (unsigned int at = 0; at < bench.sent; at++)
		pattern |= 1ULL << mark_of(&bench.wire[at]);
	return pattern;
}

TEST(loss_has_its_rate_in_both_directions)
{
	struct frame frame = make_frame(0, 60, 0);

	bench.rig.rates.loss = 0.05;
	for (int round = 0; round < 10000; round++) {
		send_marked(0, 0);
		arrive(0, &frame);
	}
	assert_in_range(bench.sent, 9400, 9600);
	assert_in_range(get(TW_REG_TAKEN(0)), 9400, 9600);
	assert_int_equal(bench.observed + bench.rig.faults.lost, 20000);
}

TEST(seed_decides_the_faults)
{
	assert_int_equal(survivors(7), survivors(7));
	assert_int_not_equal(survivors(7), survivors(8));
}

TEST(reordered_frame_is_passed_or_let_go)
{
	bench.rig.rates.reorder = 1;
	for (uint8_t mark = 1; mark <= 3; mark++)
		send_marked(0, mark);
	assert_int_equal(bench.sent, 2);
	assert_int_equal(mark_of(&bench.wire[0]), 2);
	assert_int_equal(mark_of(&bench.wire[1]), 1);
	pass_time(STRAND_HOLD_NS);
	assert_int_equal(mark_of(last_sent()), 3);
}

TEST(duplicate_arrives_twice)
{
	bench.rig.rates.duplicate = 1;
	send_marked(1, 5);
	assert_int_equal(bench.sent, 2);
	assert_memory_equal(bench.wire[0].data, bench.wire[1].data, 60);
}

TEST(corruption_is_one_bit_of_the_packet_under_a_good_fcs)
{
	struct frame sent = make_frame(0, 60, 0);

	store_be16(sent.data + ETHER_TYPE, TYPE_IPV4);
	packet_start_ipv4(sent.data + ETHER_BYTES, PROTOCOL_UDP, 28);
	bench.rig.rates.corrupt = 1;
	for (int round = 0; round < 500; round++) {
		struct frame got;
		int flipped = 0;

		arrive(0, &sent);
		got = take(0);
		for (size_t at = ETHER_BYTES; at < ETHER_BYTES + 28; at++)
			flipped += __builtin_popcount(got.data[at] ^ sent.data[at]);
		assert_int_equal(flipped, 1);
		assert_int_equal(packet_fcs(got.data, got.bytes), 0x2144df1c);
	}
	store_be16(sent.data + ETHER_TYPE, TYPE_ARP);
	arrive(0, &sent);
	assert_true(ring_is_empty(0));
}

TEST(fault_port_spares_the_other_cable)
{
	struct rig_config config = default_config();

	config.fault_port = 1;
	restart(&config);
	bench.rig.rates.loss = 1;
	send_marked(0, 0);
	send_marked(1, 0);
	assert_int_equal(bench.sent, 1);
	assert_int_equal(last_sent()->port, 0);
}

TEST(crossover_is_one_cable_between_the_ports)
{
	struct rig_config config = default_config();
	struct frame got;

	config.crossover = true;
	config.fault_port = 1;
	restart(&config);
	send_marked(0, 9);
	got = take(1);
	assert_int_equal(mark_of(&got), 9);
	assert_int_equal(bench.observed, 1);
	assert_int_equal(bench.sent, 0);
	bench.rig.rates.loss = 1;
	send_marked(0, 0);
	send_marked(1, 0);
	assert_true(ring_is_empty(0) && ring_is_empty(1));
}

TEST(rates_are_fractions)
{
	static const char *const wrong[] = { "", "5%", "1.01", "-0.1", "nan", "0.1 " };
	double rate = 0;

	assert_true(fault_rate_parse("0.25", &rate));
	for (size_t at = 0; at < sizeof(wrong) / sizeof(wrong[0]); at++)
		assert_false(fault_rate_parse(wrong[at], &rate));
	assert_true(rate == 0.25);
}

TEST(capture_is_classic_pcap)
{
	static const uint32_t expected[] = { 0xa1b2c3d4, 0x00040002, 0, 0, 262144,    1,
					     5,		 6,	     4, 4, 0x64636261 };
	size_t bytes;
	char *text;
	FILE *file = open_memstream(&text, &bytes);

	assert_true(capture_begin(file));
	assert_true(capture_frame(file, 5000006000, (const uint8_t *)"abcd", 4));
	assert_int_equal(bytes, sizeof(expected));
	assert_memory_equal(text, expected, sizeof(expected));
	fclose(file);
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(loss_has_its_rate_in_both_directions),
		CARD_TEST(seed_decides_the_faults),
		CARD_TEST(reordered_frame_is_passed_or_let_go),
		CARD_TEST(duplicate_arrives_twice),
		CARD_TEST(corruption_is_one_bit_of_the_packet_under_a_good_fcs),
		CARD_TEST(fault_port_spares_the_other_cable),
		CARD_TEST(crossover_is_one_cable_between_the_ports),
		CARD_TEST(rates_are_fractions),
		CARD_TEST(capture_is_classic_pcap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
