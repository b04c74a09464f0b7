// SPDX-License-Identifier: MIT
/* Time-outs and fast recovery. */
#include "script.h"

static void duplicates(uint32_t ack, int count)
{
	while (count--)
		inject(ACK, .seq = 1, .ack = ack);
}

static void send_ten_of(size_t length)
{
	establish(0);
	send_bytes(length);
	assert_int_equal(discard_output(), 10);
}

TEST(rto_follows_the_samples) /* RFC 6298 2.2, 2.3 */
{
	tw_tcp_connect(&tcp, &io, &config);
	discard_output();
	io.now += MS(400);
	inject(SYN | ACK, .ack = 1, .mss = MSS);
	assert_int_equal(stats().rto, MS(400 + 4 * 200));
	send_bytes(10);
	discard_output();
	io.now += MS(800);
	inject(ACK, .seq = 1, .ack = 11);
	assert_int_equal(stats().rtt, MS(450));
	assert_int_equal(stats().rtt_variation, MS(250));
	assert_int_equal(stats().rto, MS(450 + 4 * 250));
}

TEST(a_silent_peer_times_out) /* RFC 6298 5.5, RFC 9293 3.8.3 */
{
	send_ten_of(20000);
	for (int retry = 0; retry < 15; retry++) {
		expire_after(retry < 10 ? RTO << retry : SECONDS(120));
		expect(ACK, .seq = 1, .ack = 1, .len = retry < 5 ? MSS : 512); /* RFC 4821 7.7 */
		assert_true(tw_tcp_timing_out(&tcp));
		assert_int_equal(stats().ssthresh, 5000); /* RFC 5681 3.1: lowered once */
	}
	expire_after(SECONDS(120));
	assert_int_equal(tw_tcp_error(&tcp), ETIMEDOUT);
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(a_resent_segment_gives_no_sample) /* RFC 6298 3 */
{
	establish(0);
	send_bytes(10);
	discard_output();
	expire_after(RTO);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 10);
	inject(ACK, .seq = 1, .ack = 11);
	assert_false(tw_tcp_timing_out(&tcp));
	assert_int_equal(stats().rto, 2 * RTO);
	send_bytes(10);
	discard_output();
	inject(ACK, .seq = 1, .ack = 21);
	assert_int_equal(stats().rto, RTO);
}

TEST(only_progress_restarts_the_timer) /* RFC 6298 5.1, 5.3 */
{
	config.nodelay = true;
	establish(0);
	send_bytes(10);
	io.now += MS(100);
	send_bytes(10);
	discard_output();
	assert_int_equal(tw_tcp_deadline(&tcp), io.now + RTO - MS(100));
	inject(ACK, .seq = 1, .ack = 6);
	expire_after(RTO);
	expect(ACK | PSH, .seq = 6, .ack = 1, .len = 15);
}

TEST(slow_start_follows_a_time_out) /* RFC 5681 3.1 */
{
	send_ten_of(20000);
	expire_after(RTO);
	expect_full(1, 1);
	inject(ACK, .seq = 1, .ack = 1001);
	expect_full(1001, 2);
	inject(ACK, .seq = 1, .ack = 8001);
	expect_full(8001, 3);
	inject(ACK, .seq = 1, .ack = 10001);
	expect_full(11001, 3);
	duplicates(10001, 5); /* RFC 6582 3.2: our own copies can cause these */
	assert_int_equal(counters.fast_recoveries, 0);
}

TEST(third_duplicate_resends) /* RFC 3042 2, RFC 5681 3.2 */
{
	send_ten_of(30000);
	duplicates(1, 1);
	expect_full(10001, 1);
	duplicates(1, 1);
	expect_full(11001, 1);
	duplicates(1, 1);
	expect_full(1, 1);
	assert_int_equal(stats().ssthresh, 5000);
	duplicates(1, 5);
	expect_full(12001, 1);
	inject(ACK, .seq = 1, .ack = 12001); /* RFC 6582 3.2: a full ACK, and no burst */
	expect_full(13001, 1);
	assert_int_equal(stats().cwnd, 2000);
}

TEST(partial_acks_repair_several_holes) /* RFC 6582 3.2 */
{
	send_ten_of(10000);
	duplicates(1, 3);
	expect_full(1, 1);
	io.now += MS(10);
	inject(ACK, .seq = 1, .ack = 3001);
	expect_full(3001, 1);
	io.now += MS(10);
	inject(ACK, .seq = 1, .ack = 6001);
	expect_full(6001, 1);
	assert_int_equal(tw_tcp_deadline(&tcp), io.now + RTO - MS(10));
	inject(ACK, .seq = 1, .ack = 10001);
	assert_int_equal(counters.fast_recoveries, 1);
	assert_int_equal(stats().retransmits, 3);
	expect_no_timer();
}

TEST(congestion_avoidance_adds_a_segment_a_round) /* RFC 5681 3.1 */
{
	uint32_t ack = 12001;

	send_ten_of(100000);
	for (int i = 0; i < 3; i++) {
		duplicates(1, 1);
		discard_output();
	}
	for (; ack == 12001 || stats().cwnd < 5000; ack += MSS) { /* the rest of slow start */
		inject(ACK, .seq = 1, .ack = ack);
		discard_output();
	}
	for (int i = 0; i < 5 + 6; i++, ack += MSS) {
		assert_int_equal(stats().cwnd, i < 5 ? 5000 : 6000);
		inject(ACK, .seq = 1, .ack = ack);
		discard_output();
	}
	assert_int_equal(stats().cwnd, 7000);
}

TEST(data_and_window_updates_are_no_duplicates) /* RFC 5681 2 */
{
	send_ten_of(10000);
	for (int i = 1; i <= 4; i++)
		inject(ACK, .seq = 1, .ack = 1, .win = 60000 + i);
	for (uint32_t seq = 1; seq <= 4; seq++)
		inject(ACK, .seq = seq, .ack = 1, .len = 1);
	assert_int_equal(counters.fast_recoveries, 0);
}

TEST(a_hole_filled_within_the_batch_is_not_resent)
{
	send_ten_of(10000);
	for (int i = 0; i < 3; i++)
		feed(ACK, .seq = 1, .ack = 1);
	inject(ACK, .seq = 1, .ack = 10001);
	assert_int_equal(counters.retransmits, 0);
}

TEST(endless_duplicates_do_not_outrun_the_peer) /* RFC 5681 5 */
{
	establish(20000);
	send_bytes(100000);
	for (int i = 0; i < 1000; i++) {
		discard_output();
		duplicates(1, 1);
	}
	assert_int_equal(stats().in_flight, 20000);
	assert_int_equal(counters.retransmits, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(rto_follows_the_samples),
		SCRIPT(a_silent_peer_times_out),
		SCRIPT(a_resent_segment_gives_no_sample),
		SCRIPT(only_progress_restarts_the_timer),
		SCRIPT(slow_start_follows_a_time_out),
		SCRIPT(third_duplicate_resends),
		SCRIPT(partial_acks_repair_several_holes),
		SCRIPT(congestion_avoidance_adds_a_segment_a_round),
		SCRIPT(data_and_window_updates_are_no_duplicates),
		SCRIPT(a_hole_filled_within_the_batch_is_not_resent),
		SCRIPT(endless_duplicates_do_not_outrun_the_peer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
