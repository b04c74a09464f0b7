// SPDX-License-Identifier: MIT
#include "connection.h"

TEST(host_payload_gets_these_headers)
{
	static const uint8_t up_to_checksum[] = {
		0x02, 0x00, 0x00, 0x00, 0x00, 0x64, 0x64, 0x3f, 0x5f, 0x01, 0x02, 0x00, 0x08,
		0x00, 0x45, 0x00, 0x00, 0x2f, 0x00, 0x00, 0x40, 0x00, 0x40, 0x06, 0x26, 0x20,
		0x0a, 0x0a, 0x00, 0x32, 0x0a, 0x0a, 0x00, 0x64, 0xad, 0x29, 0x13, 0x89, 0x1a,
		0x1b, 0x0b, 0x5a, 0x01, 0x02, 0x03, 0x04, 0x50, 0x18, 0x10, 0x00,
	};

	open_connection();
	send_from_host(0, sizeof(payload), 0x2486);
	assert_int_equal(last_sent()->bytes, 61);
	assert_memory_equal(last_sent()->data, up_to_checksum, sizeof(up_to_checksum));
	assert_memory_equal(last_sent()->data + PAYLOAD_AT, payload, sizeof(payload));
	assert_true(ip_sum_is_good(last_sent()));
	assert_true(tcp_sum_is_good(last_sent()));
	assert_int_equal(get(REG(NEXT_SEQ)), 0x610b1b1a);
	assert_int_equal(card->counters.ate_host_segments, 1);
}

TEST(empty_payload_is_a_pure_ack_from_the_chosen_set_whatever_the_gate)
{
	open_connection();
	set(REG(GATE), TW_GATE_SET_B | TW_GATE_LIMIT);
	send_from_host(0, 0, 0);
	assert_int_equal(last_sent()->bytes, 60);
	assert_int_equal(sent_field(TCPH_ACK), 0x05060708);
	assert_int_equal(sent_field(TCPH_OFFSET), 0x50102000);
	assert_true(tcp_sum_is_good(last_sent()));
	assert_int_equal(get(REG(NEXT_SEQ)), 0x5a0b1b1a);
}

TEST(mistakes_in_sums_seeds_and_window_reach_the_peer)
{
	open_connection();
	send_from_host(0, sizeof(payload), 0x8624);
	assert_false(tcp_sum_is_good(last_sent()));
	set(REG(WIN_A), 0x10000001);
	send_from_host(0, 0, 0);
	assert_false(tcp_sum_is_good(last_sent()));
	open_connection();
	set(REG(IP_PEER), 0x65000a0a);
	send_from_host(0, 0, 0);
	assert_false(ip_sum_is_good(last_sent()));
	assert_false(tcp_sum_is_good(last_sent()));
}

TEST(unknown_id_is_a_bad_record)
{
	send_from_host(TW_ATE_IDS, 0, 0);
	assert_int_equal(card->counters.bad_records, 1);
	assert_int_equal(bench.sent, 0);
}

TEST(segment_is_reflected_past_the_filter_and_interrupts)
{
	struct frame got;

	open_connection();
	set(TW_REG_WAKE(1), TW_WAKE(0, 0));
	card->switches.rx_error = TW_RESULT_ABORTED;
	send_from_host(0, sizeof(payload), 0x2486);
	got = take(1);
	assert_carries(&got, last_sent());
	assert_int_equal(tw_trailer_tag(got.trailer), 1);
	assert_int_equal(tw_trailer_result(got.trailer), TW_RESULT_GOOD);
	assert_int_equal(bench.interrupts, 1);
	assert_int_equal(get(TW_REG_TAKEN(1)), 0);
}

TEST(dropped_reflections_are_those_with_data)
{
	open_connection();
	card->switches.drop_reflections = 1;
	send_from_host(0, 0, 0);
	send_from_host(0, sizeof(payload), 0x2486);
	send_from_host(0, sizeof(payload), 0x2486);
	assert_int_equal(bench.sent, 3);
	assert_int_equal(take(1).bytes, 64);
	assert_int_equal(load_be32(take(1).data + TCP_AT + TCPH_SEQ), FIRST_SEQ + sizeof(payload));
	assert_true(ring_is_empty(1));
}

static void assert_next_reflection(unsigned int payloads_before)
{
	assert_int_equal(load_be32(take(1).data + TCP_AT + TCPH_SEQ),
			 FIRST_SEQ + payloads_before * sizeof(payload));
}

TEST(delayed_reflections_follow_the_peers_answer_in_order)
{
	struct frame answer = make_frame(1, 60, 0);

	open_connection();
	card->switches.reflection_delay_ns = 5000;
	send_from_host(0, sizeof(payload), 0x2486);
	card->switches.reflection_delay_ns = 0;
	send_from_host(0, sizeof(payload), 0x2486);
	assert_int_equal(bench.sent, 2);
	arrive(1, &answer);
	assert_int_equal(tw_trailer_tag(take(1).trailer), 0);
	pass_time(4999);
	assert_true(ring_is_empty(1));
	pass_time(1);
	assert_next_reflection(0);
	assert_next_reflection(1);
}

TEST(swapped_reflection_waits_for_the_next_with_data_or_100_ms)
{
	open_connection();
	card->switches.swap_reflections = 2;
	send_from_host(0, sizeof(payload), 0x2486);
	send_from_host(0, 0, 0);
	assert_int_equal(take(1).bytes, 64);
	assert_true(ring_is_empty(1));
	send_from_host(0, sizeof(payload), 0x2486);
	assert_next_reflection(1);
	assert_next_reflection(0);
	send_from_host(0, sizeof(payload), 0x2486);
	assert_int_equal(card->switches.swap_reflections, 0);
	pass_time(99999999);
	assert_true(ring_is_empty(1));
	pass_time(1);
	assert_next_reflection(2);
}

TEST(held_reflections_end_with_their_port)
{
	open_connection();
	card->switches.swap_reflections = 1;
	send_from_host(0, sizeof(payload), 0x2486);
	card->switches.reflection_delay_ns = 5000;
	send_from_host(0, sizeof(payload), 0x2486);
	set(TW_REG_RUN(1), 0);
	assert_int_equal(card_deadline(card), CARD_NEVER);
}

TEST(trigger_sends_the_frames_bytes_between_host_payloads)
{
	struct frame trigger;

	open_connection();
	send_from_host(0, sizeof(payload), 0x2486);
	trigger = fire(0, 20);
	assert_int_equal(last_sent()->port, 1);
	assert_int_equal(last_sent()->bytes, PAYLOAD_AT + 16);
	assert_memory_equal(last_sent()->data + PAYLOAD_AT, trigger.data + 14, 16);
	assert_int_equal(sent_field(TCPH_SEQ), FIRST_SEQ + 7);
	assert_true(tcp_sum_is_good(last_sent()));
	send_from_host(0, 0, 0);
	assert_int_equal(sent_field(TCPH_SEQ), FIRST_SEQ + 23);
	assert_int_equal(card->counters.ate_logic_segments, 1);
	assert_int_equal(get(CARD_USER_REG_OFF), 1);
	assert_int_equal(take(0).data[0], 0xff);
}

TEST(trigger_ignores_other_ports_addresses_and_damaged_frames)
{
	struct frame near_miss = make_frame(0, 60, 0);

	open_connection();
	fire(1, 60);
	memset(near_miss.data, 0xff, 3);
	arrive(0, &near_miss);
	card->switches.rx_error = TW_RESULT_BAD_FCS;
	fire(0, 60);
	assert_int_equal(bench.sent, 0);
	assert_int_equal(card->counters.logic.refused, 0);
}

TEST(trigger_obeys_the_gate_and_the_limit_across_the_wrap)
{
	fire(0, 60);
	assert_int_equal(card->counters.logic.refused, 1);
	open_connection();
	set(REG(NEXT_SEQ), __builtin_bswap32(0xffffffe8));
	set(REG(SEQ_LIMIT), __builtin_bswap32(8));
	set(REG(GATE), TW_GATE_LOGIC | TW_GATE_LIMIT);
	for (int shot = 0; shot < 3; shot++)
		fire(0, 60);
	assert_int_equal(card->counters.logic.fired, 2);
	assert_int_equal(get(CARD_USER_REG_OFF + 4), 2);
	assert_int_equal(get(REG(NEXT_SEQ)), __builtin_bswap32(8));
}

TEST(trigger_counts_every_frame_of_a_burst_at_line_rate)
{
	const unsigned int frames = 600;

	open_connection();
	card->switches.logic_burst = frames;
	for (unsigned int shot = 0; shot < frames; shot++) {
		assert_int_equal(bench.sent, 0);
		fire(0, 60);
	}
	/* An order is longer than its trigger, so the queue of orders overflows. */
	assert_true(card->counters.logic.refused > 0);
	assert_int_equal(card->counters.logic.fired + card->counters.logic.refused, frames);
	assert_int_equal(bench.sent, card->counters.logic.fired);
	assert_int_equal(card->counters.logic_faults, 0);
}

TEST(trigger_in_a_burst_stops_exactly_at_the_limit)
{
	open_connection();
	set(REG(SEQ_LIMIT), __builtin_bswap32(FIRST_SEQ + 3 * 16 + 15));
	set(REG(GATE), TW_GATE_LOGIC | TW_GATE_LIMIT);
	card->switches.logic_burst = 11;
	for (int shot = 0; shot < 10; shot++)
		fire(0, 60);
	pass_time(100000000);
	assert_int_equal(bench.sent, 3);
	assert_int_equal(card->counters.logic.refused, 7);
	assert_int_equal(card->counters.logic_past_window, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(host_payload_gets_these_headers),
		CARD_TEST(empty_payload_is_a_pure_ack_from_the_chosen_set_whatever_the_gate),
		CARD_TEST(mistakes_in_sums_seeds_and_window_reach_the_peer),
		CARD_TEST(unknown_id_is_a_bad_record),
		CARD_TEST(segment_is_reflected_past_the_filter_and_interrupts),
		CARD_TEST(dropped_reflections_are_those_with_data),
		CARD_TEST(delayed_reflections_follow_the_peers_answer_in_order),
		CARD_TEST(swapped_reflection_waits_for_the_next_with_data_or_100_ms),
		CARD_TEST(held_reflections_end_with_their_port),
		CARD_TEST(trigger_sends_the_frames_bytes_between_host_payloads),
		CARD_TEST(trigger_ignores_other_ports_addresses_and_damaged_frames),
		CARD_TEST(trigger_obeys_the_gate_and_the_limit_across_the_wrap),
		CARD_TEST(trigger_counts_every_frame_of_a_burst_at_line_rate),
		CARD_TEST(trigger_in_a_burst_stops_exactly_at_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
