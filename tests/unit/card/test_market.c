// SPDX-License-Identifier: MIT
/* The market-data engine's registers, queues and hook. The system tests judge what it decodes. */
#include "card/random.h"
#include "initiator.h"

#define CHANNEL(number) (TW_ENGINE_BYTES + TW_MARKET_CHANNEL(number))
#define PAYLOAD_BYTES	9000

static const struct tw_market_setup to_host = { .subscription.to_host = TW_FEED_FOR_BYTES };
static const struct tw_market_setup to_logic = { .subscription.to_logic =
							 TW_FEED_KIND(TW_FEED_BYTES) };
static struct {
	bool ready;
	unsigned int taken;
	uint8_t channel;
	uint64_t offset;
} logic;

static bool on_feed(const struct tw_logic_io *io, const struct tw_feed_event *event)
{
	(void)io;
	logic.taken += logic.ready;
	logic.channel = event->channel;
	logic.offset = event->offset;
	return logic.ready;
}

static bool on_clock(const struct tw_logic_io *io)
{
	(void)io;
	return false;
}

static void on_write(const struct tw_logic_io *io, uint32_t offset, uint32_t value)
{
	(void)io;
	(void)offset;
	logic.ready = value;
}

static int with_logic(void **state)
{
	struct rig_config config = default_config();

	(void)state;
	config.card.logic = (struct tw_logic){
		.ignored_ports = ~0u, .clock = on_clock, .write = on_write, .feed = on_feed
	};
	memset(&logic, 0, sizeof(logic));
	power_up(&config);
	start_ports();
	set_base(TW_REG_EXTRA_RING_HI(0, 0), TW_REG_EXTRA_RING_LO(0, 0),
		 RING_ADDRESS(RING_EXTRA_A));
	return 0;
}

static uint32_t start(unsigned int number, struct tw_market_setup setup, const char *xml)
{
	uint32_t words[256] = { 0 };
	size_t bytes = sizeof(setup) + strlen(xml);

	memcpy(mempcpy(words, &setup, sizeof(setup)), xml, bytes - sizeof(setup));
	engine_set(CHANNEL(number) + TW_MARKET_STOP, 1);
	engine_set(CHANNEL(number) + TW_MARKET_RING, 1);
	for (size_t at = 0; at * sizeof(words[0]) < bytes; at++)
		engine_set(CHANNEL(number) + TW_MARKET_DATA, words[at]);
	engine_set(CHANNEL(number) + TW_MARKET_START, bytes);
	return card_engine_read(card, CHANNEL(number) + TW_MARKET_STATUS);
}

/* For another host's address, as on a mirror port. */
static void mirror(bool inward, uint32_t seq, uint32_t bytes)
{
	struct frame frame = segment(inward, seq, stream.data, bytes);

	frame.data[ETHER_DST + 1] ^= 1;
	arrive(0, &frame);
}

static struct tw_market_record next_record(void)
{
	struct frame frame = take(RING_EXTRA_A);
	struct tw_market_record record;

	memcpy(&record, frame.data, sizeof(record));
	assert_int_equal(frame.bytes, tw_market_record_bytes(&record));
	engine_set(CHANNEL(0) + TW_MARKET_TAKEN, bench.read_position[RING_EXTRA_A]);
	return record;
}

static void expect_record(uint8_t kind, uint64_t offset, uint64_t bytes)
{
	struct tw_market_record record = next_record();

	assert_int_equal(record.kind, kind);
	assert_int_equal(record.offset, offset);
	assert_int_equal(record.bytes, bytes);
}

TEST(a_bad_set_up_is_refused)
{
	assert_int_equal(card_engine_read(card, TW_ENGINE_BYTES + TW_ENGINE_ID),
			 TW_ENGINE_ID_MARKET);
	assert_int_equal(start(0, to_host, "<templates><template"), TW_MARKET_BAD_SETUP);
	assert_int_equal(start(0, to_logic, ""), TW_MARKET_NO_LOGIC);
	assert_int_equal(start(0, to_host, "<template name='T' id='1'/>"), TW_MARKET_RUNNING);
}

TEST(a_hole_is_given_up_on_in_time_with_no_further_frame)
{
	struct tw_market_setup setup = to_host;

	setup.limits.hole_ns = 1000000;
	start(0, setup, "");
	mirror(true, 0, 100);
	mirror(true, 150, 10);
	expect_record(TW_FEED_OPEN, 0, 0);
	expect_record(TW_FEED_BYTES, 0, 100);
	pass_time(999999);
	assert_true(ring_is_empty(RING_EXTRA_A));
	pass_time(2);
	expect_record(TW_FEED_GAP, 100, 50);
	expect_record(TW_FEED_BYTES, 150, 10);
	assert_true(ring_is_empty(0));
}

TEST(the_last_flush_ends_the_intake)
{
	start(0, to_host, "");
	mirror(true, 0, 100);
	engine_set(CHANNEL(0) + TW_MARKET_FLUSH, TW_MARKET_FLUSH_LAST);
	mirror(true, 100, 100);
	expect_record(TW_FEED_OPEN, 0, 0);
	expect_record(TW_FEED_BYTES, 0, 100);
	expect_record(TW_FEED_CLOSE, 100, 0);
	assert_true(ring_is_empty(RING_EXTRA_A));
}

TEST(only_good_frames_that_meet_the_rule_are_taken)
{
	struct tw_market_setup setup = to_logic;

	set(CARD_USER_REG_OFF, 1);
	setup.subscription.source_port = __builtin_bswap16(4420);
	start(0, setup, "");
	mirror(false, 0, 10);
	card->switches.rx_error = TW_RESULT_BAD_FCS;
	mirror(true, 0, 10);
	card->switches.rx_error = TW_RESULT_GOOD;
	assert_int_equal(logic.taken, 0);
	mirror(true, 0, 10);
	assert_int_equal(logic.taken, 1);
	setup.subscription.flags = TW_FEED_BOTH_WAYS;
	start(0, setup, "");
	mirror(false, 0, 10);
	assert_int_equal(logic.taken, 2);
}

TEST(events_wait_for_the_logic_but_not_beyond_their_channel)
{
	start(2, to_logic, "");
	start(5, to_logic, "");
	for (uint32_t seq = 0; seq < 1000; seq += 10)
		mirror(true, seq, 10);
	assert_int_equal(logic.offset, 0);
	engine_set(CHANNEL(5) + TW_MARKET_STOP, 1);
	set(CARD_USER_REG_OFF, 1);
	assert_int_equal(logic.taken, 100);
	assert_int_equal(logic.channel, 2);
	assert_int_equal(logic.offset, 990);
}

TEST(a_reader_that_is_too_late_is_told_where_events_are_missing)
{
	const uint32_t segments = (68 << 20) / PAYLOAD_BYTES;
	struct frame frame = segment(true, 0, stream.data, PAYLOAD_BYTES);
	struct tw_market_setup setup = to_host;
	struct tw_market_record record;
	uint64_t offset = 0;

	setup.limits.keep_bad = true;
	start(0, setup, "");
	frame.data[ETHER_DST + 1] ^= 1;
	for (uint32_t number = 0; number < segments; number++) {
		store_be32(frame.data + ETHER_BYTES + IPV4_BYTES + TCPH_SEQ,
			   number * PAYLOAD_BYTES);
		arrive(0, &frame);
	}
	expect_record(TW_FEED_OPEN, 0, 0);
	for (; (record = next_record()).kind == TW_FEED_BYTES; offset += record.bytes)
		assert_int_equal(record.offset, offset);
	assert_int_equal(record.kind, TW_MARKET_LOST);
	assert_true(offset > 64 << 20);
	assert_true(ring_is_empty(RING_EXTRA_A));
	mirror(true, segments * PAYLOAD_BYTES, 10);
	expect_record(TW_FEED_BYTES, (uint64_t)segments * PAYLOAD_BYTES, 10);
}

TEST(any_writes_to_the_registers_leave_the_engine_whole)
{
	uint64_t seed = 3;

	for (uint32_t round = 0; round < 2000; round++) {
		uint64_t random = seeded_next(&seed);

		if (round % 8 == 0)
			start(random % 2, round % 16 ? to_host : to_logic, "");
		engine_set(CHANNEL(random / 2 % 3 * 4) + random / 8 % 10 * 4,
			   random >> (32 + random / 128 % 32));
		card_engine_read(card, CHANNEL(0) + random % 0x9000);
		mirror(true, round * 7, 10);
	}
	card_reset(card);
	assert_int_equal(card_engine_read(card, CHANNEL(0) + TW_MARKET_STATUS), TW_MARKET_IDLE);
}

#define MARKET_TEST(test) cmocka_unit_test_setup_teardown(test, with_logic, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(a_bad_set_up_is_refused),
		MARKET_TEST(a_hole_is_given_up_on_in_time_with_no_further_frame),
		MARKET_TEST(the_last_flush_ends_the_intake),
		MARKET_TEST(only_good_frames_that_meet_the_rule_are_taken),
		MARKET_TEST(events_wait_for_the_logic_but_not_beyond_their_channel),
		MARKET_TEST(a_reader_that_is_too_late_is_told_where_events_are_missing),
		MARKET_TEST(any_writes_to_the_registers_leave_the_engine_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
