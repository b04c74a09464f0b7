// SPDX-License-Identifier: MIT
#include "bench.h"

static uint64_t trailer_at(unsigned int slot)
{
	return bench.ram.rings[0][slot].trailer;
}

static void arrive_sized(size_t bytes)
{
	struct frame frame = make_frame(0, bytes, 0);

	arrive(0, &frame);
}

TEST(fcs_is_crc_32)
{
	assert_int_equal(packet_fcs((const uint8_t *)"123456789", 9), 0xcbf43926);
}

TEST(every_length_arrives_padded_and_with_its_fcs)
{
	for (size_t bytes = ETHER_BYTES; bytes <= CARD_MAX_FRAME; bytes += bytes < 400 ? 1 : 551) {
		struct frame sent = make_frame(0, bytes, bytes);
		struct frame got;

		arrive(0, &sent);
		got = take(0);
		assert_carries(&got, &sent);
		assert_int_equal(packet_fcs(got.data, got.bytes), 0x2144df1c); /* the residue */
	}
	assert_true(ring_is_empty(1));
}

TEST(fcs_can_straddle_slots_and_each_slot_has_the_tick)
{
	set(TW_REG_TICK_LOAD_LO, 0x11223344);
	arrive_sized(116);
	pass_time(1000000000);
	arrive_sized(117);
	assert_int_equal(trailer_at(0), 0x0000780011223344);
	assert_int_equal(trailer_at(1), 0x0000000011223344 + CARD_TICK_RATE);
	assert_int_equal(trailer_at(2), 0x0000010011223344 + CARD_TICK_RATE);
	assert_int_equal(bench.last_dma, RING_ADDRESS(0) + 2ULL * TW_SLOT_BYTES + TW_SLOT_DATA);
}

TEST(ring_wraps_in_mid_frame_and_run_restarts_it)
{
	for (int slot = 0; slot < TW_RING_SLOTS - 1; slot++)
		arrive_sized(60);
	arrive_sized(200);
	assert_int_equal(tw_trailer_count(trailer_at(TW_RING_SLOTS - 1)), 0);
	assert_int_equal(tw_trailer_lap(trailer_at(TW_RING_SLOTS - 1)), 0);
	assert_int_equal(tw_trailer_lap(trailer_at(0)), 1);
	set(TW_REG_RUN(0), 0);
	arrive_sized(70);
	set(TW_REG_RUN(0), 1);
	arrive_sized(60);
	assert_int_equal(take(0).bytes, 64);
}

TEST(low_address_flag_is_not_part_of_the_address)
{
	set_base(TW_REG_RING_HI(0), TW_REG_RING_LO(0), 0x40000000);
	arrive_sized(60);
	assert_int_equal(bench.last_dma, 0x40000000 + TW_SLOT_DATA);
}

TEST(filter_takes_own_and_multicast_or_all)
{
	struct frame other = make_frame(1, 60, 0);
	struct frame multicast = other;

	multicast.data[0] = 0x01;
	arrive(0, &other);
	assert_true(ring_is_empty(0));
	arrive(0, &multicast);
	set(TW_REG_MODE(0), TW_MODE_PROMISCUOUS);
	arrive(0, &other);
	assert_int_equal(take(0).data[0], 0x01);
	assert_int_equal(take(0).data[0], 0x64);
	assert_int_equal(get(0x408), 2);
	assert_int_equal(get(0x40c), 1);
	set(0x400, 1);
	assert_int_equal(get(0x408), 0);
}

TEST(wake_fires_once_when_its_slot_is_written)
{
	set(TW_REG_WAKE(0), TW_WAKE(0, 1));
	arrive_sized(60);
	assert_int_equal(bench.interrupts, 0);
	arrive_sized(60);
	arrive_sized(60);
	assert_int_equal(bench.interrupts, 1);
	set(TW_REG_WAKE(0), TW_WAKE(0, 3));
	set(TW_REG_WAKE(0), 0);
	arrive_sized(60);
	assert_int_equal(bench.interrupts, 1);
}

TEST(wake_fires_at_once_for_a_written_slot_of_any_earlier_lap)
{
	arrive_sized(60);
	set(TW_REG_WAKE(0), 0x80000000);
	assert_int_equal(bench.interrupts, 1);
	set(TW_REG_WAKE(0), TW_WAKE(255, 9));
	set(TW_REG_WAKE(0), TW_WAKE(60, 9));
	assert_int_equal(bench.interrupts, 3);
}

TEST(slot_by_slot_leaves_a_reader_in_mid_frame_and_never_interleaves)
{
	struct frame first = make_frame(0, 300, 1), second = make_frame(0, 60, 2);
	struct frame got;

	card->switches.slot_by_slot = true;
	set(TW_REG_WAKE(0), TW_WAKE(0, 0));
	arrive(0, &first);
	arrive(0, &second);
	assert_int_equal(bench.interrupts, 1);
	pass_time(card->switches.slot_delay_ns);
	assert_int_equal(tw_trailer_lap(trailer_at(1)), 0);
	assert_true(ring_is_empty(0));
	pass_time(card->switches.slot_delay_ns);
	got = take(0);
	assert_carries(&got, &first);
	got = take(0);
	assert_carries(&got, &second);
}

TEST(stopping_finishes_the_frame_in_progress_and_no_other)
{
	card->switches.slot_by_slot = true;
	arrive_sized(1000);
	arrive_sized(60);
	set(TW_REG_RUN(0), 0);
	assert_int_equal(take(0).bytes, 1004);
	pass_time(1000000);
	assert_true(ring_is_empty(0));
}

TEST(errors_are_delivered_with_their_results)
{
	struct frame got;

	card->switches.rx_error = TW_RESULT_ABORTED;
	arrive_sized(300);
	got = take(0);
	assert_int_equal(tw_trailer_result(got.trailer), 1);
	assert_true(got.bytes < TW_FCS_BYTES);

	card->switches.rx_error = TW_RESULT_BAD_FCS;
	arrive_sized(300);
	got = take(0);
	assert_int_equal(tw_trailer_result(got.trailer), 2);
	assert_int_equal(got.bytes, 304);
	assert_int_not_equal(packet_fcs(got.data, got.bytes), 0x2144df1c);

	card->switches.rx_error = TW_RESULT_OVERFLOW;
	arrive_sized(300);
	assert_int_equal(tw_trailer_result(take(0).trailer), 3);
	assert_int_equal(get(TW_REG_BAD(0)), 2);
	assert_int_equal(get(TW_REG_LOST(0)), 1);
	assert_int_equal(get(TW_REG_TAKEN(0)), 0);
}

TEST(unplugged_port_and_giant_frame_deliver_nothing)
{
	arrive_sized(CARD_MAX_FRAME + 1);
	assert_int_equal(get(TW_REG_LOST(0)), 1);
	card->switches.link_down = 1;
	arrive_sized(60);
	assert_true(ring_is_empty(0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(fcs_is_crc_32),
		CARD_TEST(every_length_arrives_padded_and_with_its_fcs),
		CARD_TEST(fcs_can_straddle_slots_and_each_slot_has_the_tick),
		CARD_TEST(ring_wraps_in_mid_frame_and_run_restarts_it),
		CARD_TEST(low_address_flag_is_not_part_of_the_address),
		CARD_TEST(filter_takes_own_and_multicast_or_all),
		CARD_TEST(wake_fires_once_when_its_slot_is_written),
		CARD_TEST(wake_fires_at_once_for_a_written_slot_of_any_earlier_lap),
		CARD_TEST(slot_by_slot_leaves_a_reader_in_mid_frame_and_never_interleaves),
		CARD_TEST(stopping_finishes_the_frame_in_progress_and_no_other),
		CARD_TEST(errors_are_delivered_with_their_results),
		CARD_TEST(unplugged_port_and_giant_frame_deliver_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
