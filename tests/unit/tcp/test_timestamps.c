// SPDX-License-Identifier: MIT
/* Timestamps and PAWS. A bare section number is one of RFC 7323. */
#include "numbers.h"
#include "script.h"

#define DAYS(n) (SECONDS(24 * 3600) * (n))

static void open_stamped(void)
{
	config.timestamps = true;
	negotiate();
}

TEST(options_are_used_only_if_both_offer_them) /* 3.2, RFC 2018 2, RFC 3168 6.1.1 */
{
	config.timestamps = config.sack = config.ecn = true;
	tw_tcp_connect(&tcp, &io, &config);
	expect(SYN | ECE | CWR, .mss = MSS, .scale = 6, .permits = true);
	inject(SYN | ACK, .ack = 1, .mss = MSS);
	expect(ACK, .seq = 1, .ack = 1);
	assert_false(stats().timestamps || stats().sack || stats().ecn);
	assert_int_equal(stats().mss, MSS);
}

TEST(an_engine_gets_sack_but_neither_timestamps_nor_ecn)
{
	config.timestamps = config.sack = config.ecn = config.delegated = true;
	tw_tcp_connect(&tcp, &io, &config);
	assert_false(stats().timestamps);
	expect(SYN, .mss = MSS, .scale = 6, .permits = true);
	inject(SYN | ACK | ECE, .ack = 1, .mss = MSS, .ts = 5, .permits = true);
	expect(ACK, .seq = 1, .ack = 1);
	assert_true(stats().sack && !stats().timestamps && !stats().ecn);
}

TEST(the_option_comes_out_of_the_mss) /* RFC 9293 3.7.1 */
{
	config.timestamps = true;
	accept_syn(LINE(SYN, .mss = 1, .ts = 77));
	expect(SYN | ACK, .ack = 1, .mss = MSS, .echo = 77);
	assert_int_equal(stats().mss, 88 - 12);
}

TEST(a_delayed_ack_echoes_the_first_and_a_hole_the_last_before_it) /* 4.3 */
{
	open_stamped();
	inject(ACK, .seq = 1, .ack = 1, .len = MSS, .ts = PEER_TS + 1);
	inject(ACK, .seq = 1001, .ack = 1, .len = MSS, .ts = PEER_TS + 2);
	expect(ACK, .seq = 1, .ack = 2001, .echo = PEER_TS + 1);
	inject(ACK, .seq = 3001, .ack = 1, .len = MSS, .ts = PEER_TS + 3);
	expect(ACK, .seq = 1, .ack = 2001, .echo = PEER_TS + 1);
	inject(ACK, .seq = 2001, .ack = 1, .len = MSS, .ts = PEER_TS + 4);
	expect(ACK, .seq = 1, .ack = 4001, .echo = PEER_TS + 4);
}

TEST(paws_drops_the_old_across_the_wrap) /* 5.3 */
{
	open_stamped();
	inject(ACK, .seq = 1, .ack = 1, .ts = 5);
	inject(ACK, .seq = 1, .ack = 1, .len = 10, .ts = PEER_TS + 9);
	expect(ACK, .seq = 1, .ack = 1, .echo = 5);
	inject(ACK, .seq = 1, .ack = 1, .ts = 4, .win = 65000);
	assert_int_equal(stats().send_window, 60000);
	assert_int_equal(counters.drop_paws, 2);
	expect_unread(0);
	inject(RST, .seq = 1, .ts = 1); /* 5.2: a reset is exempt */
	assert_int_equal(tw_tcp_error(&tcp), ECONNRESET);
}

TEST(an_invalid_segment_never_sets_the_echo) /* 4.3, 5.3 */
{
	open_stamped();
	inject(ACK, .seq = 1, .ack = 500, .ts = 1000);
	expect(ACK, .seq = 1, .ack = 1, .echo = PEER_TS);
	inject(ACK, .seq = -5000, .ack = 1, .len = 10, .ts = 1000);
	expect(ACK, .seq = 1, .ack = 1, .echo = PEER_TS);
	inject(SYN, .seq = 1, .ts = 1000);
	inject(RST, .seq = 2, .ts = 1000);
	assert_int_equal(stats().ts_recent, PEER_TS);
}

TEST(the_echo_expires_after_24_days) /* 5.5 */
{
	open_stamped();
	io.now += DAYS(24);
	inject(ACK, .seq = 1, .ack = 1, .len = 10, .ts = PEER_TS - 1);
	expect(ACK, .seq = 1, .ack = 1, .echo = PEER_TS);
	io.now++;
	inject(ACK, .seq = 1, .ack = 1, .len = 10, .ts = PEER_TS - 1);
	expect(ACK, .seq = 1, .ack = 11, .echo = PEER_TS - 1);
}

TEST(an_echo_times_a_retransmission) /* 4.1, RFC 6298 3 */
{
	uint32_t resent;

	open_stamped();
	send_bytes(10);
	discard_output();
	time_out();
	resent = expect(ACK | PSH, .seq = 1, .ack = 1, .len = 10).options.ts_value;
	io.now += 100 * 1024UL;
	inject(ACK, .seq = 1, .ack = 11, .ts = PEER_TS, .echo = resent);
	assert_int_equal(stats().rtt, RTT + (100 * 1024UL - RTT) / 8);
	assert_int_equal(counters.recoveries_undone, 0);
}

TEST(an_echo_from_the_future_is_no_sample) /* 4.1 */
{
	open_stamped();
	send_bytes(10);
	discard_output();
	time_out();
	discard_output();
	inject(ACK, .seq = 1, .ack = 11, .ts = PEER_TS, .echo = own_ts() + 1);
	assert_int_equal(stats().rto, 2 * (RTT + MS(200)));
}

TEST(an_echo_of_the_original_undoes_a_time_out) /* RFC 3522 3.2 */
{
	uint32_t original;

	open_stamped();
	original = own_ts();
	send_bytes(12000);
	expect_full(1, 10);
	time_out();
	expect_full(1, 1);
	inject(ACK, .seq = 1, .ack = 1001, .ts = PEER_TS, .echo = original);
	expect_full(10001, 1);
	expect(ACK | PSH, .seq = 11001, .ack = 1, .len = MSS);
	assert_int_equal(counters.recoveries_undone, 1);
}

TEST(time_wait_yields_to_a_newer_timestamp) /* RFC 6191 2 */
{
	open_stamped();
	tw_tcp_shutdown(&tcp, &io);
	discard_output();
	inject(ACK | FIN, .seq = 1, .ack = 2, .ts = 100);
	expect(ACK, .seq = 2, .ack = 2, .echo = 100);
	assert_true(feed(SYN, .seq = 5000, .ts = 99));
	assert_true(feed(SYN, .seq = 1, .ts = 100));
	assert_false(feed(SYN, .seq = -5000, .ts = 101));
}

TEST(the_offset_follows_key_and_tuple) /* 7.1 */
{
	struct tw_siphash_key key = { { 1, 2 } }, other_key = { { 1, 3 } };
	struct tw_tuple tuple = { .local_port = 1 }, other_tuple = { .local_port = 2 };
	uint32_t offset = numbers_for(&key, &tuple, 0).ts_offset;

	assert_int_not_equal(offset, numbers_for(&other_key, &tuple, 0).ts_offset);
	assert_int_not_equal(offset, numbers_for(&key, &other_tuple, 0).ts_offset);
	assert_int_not_equal(offset, numbers_for(&key, &tuple, 0).isn);
}

static bool take(uint32_t seq, __be32 prefix, uint32_t ts)
{
	struct tw_tcp_stamped_header header = {
		{ .seq = tw_be32(PEER_ISN + seq),
		  .ack = tw_be32(OWN_ISN + 1),
		  .offset_flags = TW_TCP_OFFSET_FLAGS(32, ACK),
		  .window = tw_be16(60000) },
		{ prefix, tw_be32(ts), 0 },
	};

	if (!tw_tcp_predicted(&tcp, &header.tcp, 10, true))
		return false;
	tw_tcp_took(&tcp, tw_tcp_note_of(&header.tcp, true), 10);
	return true;
}

TEST(the_fast_path_keeps_the_same_rules) /* 4.3, 5.3 */
{
	open_stamped();
	assert_int_equal(tw_tcp_fast_header_length(&tcp), 32);
	assert_false(take(1, TW_TCP_STAMPS_PREFIX, PEER_TS - 1));
	assert_false(take(1, tw_be32(0x0101050a), PEER_TS));
	assert_true(take(1, TW_TCP_STAMPS_PREFIX, 7));
	assert_true(take(11, TW_TCP_STAMPS_PREFIX, 8));
	assert_int_equal(tw_be32(tw_tcp_fast_stamps(&tcp, io.now).value), own_ts());
	assert_int_equal(tw_be32(tw_tcp_fast_stamps(&tcp, io.now).echo), 7);
	tw_tcp_sent_fast(&tcp, &io, next_bytes(5), 5);
	assert_true(take(21, TW_TCP_STAMPS_PREFIX, 9));
	assert_int_equal(tw_be32(tw_tcp_fast_stamps(&tcp, io.now).echo), 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(options_are_used_only_if_both_offer_them),
		SCRIPT(an_engine_gets_sack_but_neither_timestamps_nor_ecn),
		SCRIPT(the_option_comes_out_of_the_mss),
		SCRIPT(a_delayed_ack_echoes_the_first_and_a_hole_the_last_before_it),
		SCRIPT(paws_drops_the_old_across_the_wrap),
		SCRIPT(an_invalid_segment_never_sets_the_echo),
		SCRIPT(the_echo_expires_after_24_days),
		SCRIPT(an_echo_times_a_retransmission),
		SCRIPT(an_echo_from_the_future_is_no_sample),
		SCRIPT(an_echo_of_the_original_undoes_a_time_out),
		SCRIPT(time_wait_yields_to_a_newer_timestamp),
		SCRIPT(the_offset_follows_key_and_tuple),
		SCRIPT(the_fast_path_keeps_the_same_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
