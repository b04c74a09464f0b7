// SPDX-License-Identifier: MIT
#include "bench.h"

TEST(record_is_padded_sent_and_reported)
{
	static const uint8_t head[] = { 0x34, 0x12, 0xff, 0x00, 44, 0, 1, 0xee, 0xee, 0xee };
	struct frame frame = make_frame(0, 42, 0);

	memset(bench.memory + 0x10040, 0xee, 128);
	memcpy(bench.memory + 0x10040, head, sizeof(head));
	memcpy(bench.memory + 0x1004a, frame.data, frame.bytes);
	set(TW_REG_TICK_LOAD_LO, 777);
	set(0x260, 0x10040);
	assert_int_equal(last_sent()->port, 1);
	assert_int_equal(last_sent()->bytes, 60);
	assert_memory_equal(last_sent()->data, frame.data, 60);
	assert_int_equal(bench.ram.done[255], 0x1234);
	assert_int_equal(get(0x444), 1);
	assert_int_equal(get(0x26c), 777);
}

TEST(record_can_be_rung_again_and_need_not_report)
{
	struct frame frame = make_frame(0, CARD_MAX_FRAME, 0);

	load_raw(0, &frame);
	ring_doorbell(0);
	ring_doorbell(0);
	assert_int_equal(bench.sent, 2);
	assert_memory_equal(last_sent()->data, frame.data, frame.bytes);
	assert_int_equal(bench.last_dma, 0);
}

TEST(bad_records_are_dropped_and_counted)
{
	static const struct {
		uint32_t offset;
		uint16_t report, size;
		uint8_t kind;
	} records[] = {
		{ 4, 0, 62, TW_RECORD_RAW },
		{ CARD_TX_BYTES, 0, 62, TW_RECORD_RAW },
		{ CARD_TX_BYTES - 64, 0, 62, TW_RECORD_RAW },
		{ 0, TW_DONE_SLOTS, 62, TW_RECORD_RAW },
		{ 0, 0, 0, TW_RECORD_RAW },
		{ 0, 0, TW_RAW_SIZE(CARD_MAX_FRAME + 1), TW_RECORD_RAW },
		{ 0, 0, 62, 3 },
		{ 0, 0, TW_ATE_SIZE(0) - 1, TW_RECORD_ATE },
		{ 0, 0, TW_ATE_SIZE(CARD_MAX_FRAME), TW_RECORD_ATE },
	};
	const size_t count = sizeof(records) / sizeof(records[0]);

	for (size_t at = 0; at < count; at++) {
		struct tw_tx_record head = { .report = records[at].report,
					     .size = records[at].size,
					     .kind = records[at].kind };

		memset(bench.memory, 0, sizeof(struct tw_ate_record));
		memcpy(bench.memory + records[at].offset, &head, sizeof(head));
		set(TW_REG_DOORBELL(0), records[at].offset);
	}
	set(TW_REG_DOORBELL(0), 0xfffffff8);
	assert_int_equal(card->counters.bad_records, count + 1);
	assert_int_equal(bench.sent, 0);
	assert_int_equal(bench.last_dma, 0);
}

TEST(stopped_port_drops_and_dark_port_completes)
{
	struct frame frame = make_frame(0, 60, 0);
	struct tw_tx_record *record = load_raw(0, &frame);

	record->report = 0;
	record->cookie = 9;
	set(TW_REG_RUN(0), 0);
	ring_doorbell(0);
	assert_int_equal(card->counters.bad_records, 1);
	set(TW_REG_RUN(0), 1);
	set(TW_REG_OPTICS, 0);
	ring_doorbell(0);
	assert_int_equal(card->counters.dark_frames, 1);
	assert_int_equal(bench.ram.done[0], 9);
	assert_int_equal(bench.sent, 0);
}

TEST(late_completion_reads_the_record_late)
{
	struct frame early = make_frame(0, 60, 1), late = make_frame(0, 60, 2);
	struct tw_tx_record *record;

	card->switches.late_completion = true;
	load_raw(0, &early);
	ring_doorbell(0);
	pass_time(card->switches.completion_delay_ns - 1);
	assert_int_equal(bench.sent, 0);
	record = load_raw(0, &late);
	record->report = 3;
	record->cookie = 5;
	pass_time(1);
	assert_memory_equal(last_sent()->data, late.data, late.bytes);
	assert_int_equal(bench.ram.done[3], 5);
}

TEST(doorbell_queue_fills_and_keeps_its_order)
{
	struct frame frame = make_frame(0, 60, 0);

	card->switches.late_completion = true;
	load_raw(0, &frame);
	ring_doorbell(0);
	card->switches.late_completion = false;
	for (int rung = 0; rung < CARD_DOORBELLS; rung++)
		ring_doorbell(0);
	assert_int_equal(bench.sent, 0);
	assert_int_equal(card->counters.bad_records, 1);
	pass_time(card->switches.completion_delay_ns);
	assert_int_equal(bench.sent, 128);
}

TEST(loopback_is_filtered_and_cut_off_from_the_wire)
{
	struct frame own = make_frame(0, 100, 0), other = make_frame(1, 100, 0);
	struct frame got;

	set(TW_REG_MODE(0), TW_MODE_LOOPBACK);
	arrive(0, &own);
	load_raw(0, &other);
	ring_doorbell(0);
	assert_true(ring_is_empty(0));
	load_raw(0, &own);
	ring_doorbell(0);
	got = take(0);
	assert_carries(&got, &own);
	assert_int_equal(bench.sent, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(record_is_padded_sent_and_reported),
		CARD_TEST(record_can_be_rung_again_and_need_not_report),
		CARD_TEST(bad_records_are_dropped_and_counted),
		CARD_TEST(stopped_port_drops_and_dark_port_completes),
		CARD_TEST(late_completion_reads_the_record_late),
		CARD_TEST(doorbell_queue_fills_and_keeps_its_order),
		CARD_TEST(loopback_is_filtered_and_cut_off_from_the_wire),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
