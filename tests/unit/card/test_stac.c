// SPDX-License-Identifier: MIT
/* The logic `stac-t0`. */
#include "connection.h"

#define ID 300

static const uint8_t firing[] = { 1, 2, 3, 4, 5, 6, 0xfc, 0 };

static struct frame message(char type, uint16_t id, const uint8_t *index)
{
	struct frame frame = { .bytes = type == 'A' ? 503 : 64 };

	memset(frame.data, 0xff, frame.bytes);
	store_be16(frame.data + ETHER_TYPE, 0xcccc);
	frame.data[42] = type;
	memcpy(frame.data + 44, &id, sizeof(id));
	memcpy(frame.data + (type == 'A' ? 275 : 47), index, sizeof(firing));
	return frame;
}

static int set_up_stac(void **state)
{
	struct rig_config config = default_config();

	(void)state;
	config.card = (struct card_config){ .ports = 6, .ate_ports = 5, .logic = logic_stac_t0 };
	power_up(&config);
	start_ports();
	for (unsigned int port = 2; port < 6; port++) {
		set(TW_REG_OPTICS, get(TW_REG_OPTICS) | TW_OPTICS_ON(port));
		set(TW_REG_RUN(port), 1);
	}
	open_connection_on(0, ID);
	open_connection_on(2, ID);
	return 0;
}

#define STAC_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_stac, tear_down)

static void deliver(unsigned int port, struct frame frame)
{
	pass_time(10000);
	arrive(port, &frame);
}

TEST(both_types_are_answered_on_the_port_below_before_they_have_ended)
{
	for (unsigned int turn = 0; turn < 4; turn++) {
		char type = turn % 2 ? 'B' : 'A';
		unsigned int port = turn / 2 * 2;

		deliver(port + 1, message(type, ID, firing));
		assert_int_equal(bench.sent, turn + 1);
		assert_int_equal(last_sent()->port, port);
		assert_int_equal(last_sent()->bytes, PAYLOAD_AT + 12);
		assert_memory_equal(last_sent()->data + PAYLOAD_AT + 4, firing, sizeof(firing));
		assert_true(tcp_sum_is_good(last_sent()));
		assert_int_equal(get(TW_REG_TX_TICK(port)) - get(TW_REG_TICK_LO),
				 type == 'A' ? 35 : 7);
	}
	assert_int_equal(card->counters.logic_faults, 0);
}

TEST(any_of_the_low_ten_bits_keeps_an_index_from_firing)
{
	for (unsigned int bit = 0; bit < 10; bit++) {
		uint8_t index[sizeof(firing)];

		memcpy(index, firing, sizeof(index));
		index[7 - bit / 8] |= 1 << bit % 8;
		deliver(1, message('A', ID, index));
		deliver(1, message('B', ID, index));
	}
	assert_int_equal(bench.sent + card->counters.logic.refused, 0);
}

TEST(udp_can_carry_a_message_but_tcp_other_types_short_frames_and_even_ports_cannot)
{
	struct frame frame = message('A', ID, firing);

	deliver(0, frame);
	deliver(1, message('C', ID, firing));
	frame.bytes = 270;
	deliver(1, frame);
	frame = message('B', ID, firing);
	store_be16(frame.data + ETHER_TYPE, TYPE_IPV4);
	frame.data[IP_AT + IPV4_PROTOCOL] = PROTOCOL_TCP;
	deliver(1, frame);
	assert_int_equal(bench.sent + card->counters.logic.refused, 0);
	frame.data[IP_AT + IPV4_PROTOCOL] = PROTOCOL_UDP;
	deliver(1, frame);
	assert_int_equal(bench.sent, 1);
}

TEST(closed_or_impossible_ids_and_ports_without_ate_are_refused)
{
	deliver(1, message('B', ID, firing));
	deliver(1, message('B', ID + 1, firing));
	deliver(1, message('B', ID + TW_ATE_IDS, firing));
	deliver(5, message('B', ID, firing));
	assert_int_equal(bench.sent, 1);
	assert_int_equal(get(CARD_USER_REG_OFF), 1);
	assert_int_equal(get(CARD_USER_REG_OFF + 4), 3);
	assert_int_equal(card->counters.logic_faults, 0);
}

TEST(messages_back_to_back_each_get_their_own_ids_window)
{
	const unsigned int messages = 100;

	card->switches.logic_burst = messages;
	for (unsigned int count = 0; count < messages; count++)
		deliver(1, message('B', ID + count % 2, firing));
	assert_int_equal(bench.sent, messages / 2);
	assert_int_equal(card->counters.logic.refused, messages / 2);
	assert_int_equal(card->counters.logic_faults + card->counters.logic_past_window, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAC_TEST(both_types_are_answered_on_the_port_below_before_they_have_ended),
		STAC_TEST(any_of_the_low_ten_bits_keeps_an_index_from_firing),
		STAC_TEST(
			udp_can_carry_a_message_but_tcp_other_types_short_frames_and_even_ports_cannot),
		STAC_TEST(closed_or_impossible_ids_and_ports_without_ate_are_refused),
		STAC_TEST(messages_back_to_back_each_get_their_own_ids_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
