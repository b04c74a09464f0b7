// SPDX-License-Identifier: MIT
/* CUBIC, ECN, and the buffers that follow the windows. */
#include "script.h"

#define ECT TW_IP_ECT0
#define CE  TW_IP_CE

static uint32_t acked;

/* Keeps the window full for a round trip, acknowledging a segment at a time. */
static void run_round(uint64_t rtt)
{
	uint32_t end = 1 + stats().bytes_sent;

	for (io.now += rtt; acked < end; acked += MSS) {
		while (stats().unsent < 10 * MSS)
			assert_int_equal(tw_tcp_write(&tcp, &io, next_bytes(MSS), MSS), MSS);
		inject(ACK, .seq = 1, .ack = acked + MSS, .win = 60000);
		discard_output();
	}
}

/* Slow start to 160 segments, where a router marks one. */
static void climb_and_fall(uint64_t rtt)
{
	config.cubic = config.ecn = true;
	accept_syn(LINE(SYN | ECE | CWR, .mss = MSS, .scale = 7));
	discard_output();
	inject(ACK, .seq = 1, .ack = 1);
	send_bytes(20000);
	discard_output();
	acked = 1;
	for (int round = 0; round < 4; round++)
		run_round(rtt);
	assert_int_equal(stats().cwnd, 160000);
	inject(ACK | ECE, .seq = 1, .ack = acked);
	assert_int_equal(stats().cwnd, 112000); /* RFC 9438 4.6 */
}

TEST(cubic_follows_its_curve) /* RFC 9438 4.2, 4.4, 4.5 */
{
	const double k = 4.932; /* the cube root of 48 / 0.4 */

	climb_and_fall(MS(200));
	run_round(MS(200));
	for (int round = 0; round < 50; round++) {
		double t = round * 0.2 - k, segments = 160 + 0.4 * t * t * t;

		run_round(MS(200));
		assert_in_range(stats().cwnd, (segments - 3) * MSS, (segments + 5) * MSS);
	}
}

TEST(cubic_keeps_up_with_reno_on_a_short_path) /* RFC 9438 4.3 */
{
	climb_and_fall(100);
	for (int round = 0; round < 1 + 34; round++)
		run_round(100);
	assert_in_range(stats().cwnd, 129000, 131000);
}

TEST(cubic_gives_way_to_a_newcomer) /* RFC 9438 4.7 */
{
	climb_and_fall(MS(200));
	run_round(MS(200));
	inject(ACK, .seq = 1, .ack = acked += MSS);
	discard_output();
	inject(ACK | ECE, .seq = 1, .ack = acked);
	for (int round = 0; round < 18; round++)
		run_round(MS(200));
	assert_in_range(stats().cwnd, 94000, 97000); /* a plateau at 0.85 of 112 */
}

TEST(the_algorithm_can_change_at_any_time)
{
	climb_and_fall(100);
	config.cubic = false;
	tw_tcp_reconfigure(&tcp, &io, &config);
	assert_false(stats().cubic);
	for (int round = 0; round < 1 + 10; round++)
		run_round(100);
	assert_in_range(stats().cwnd, 121000, 122000);
}

TEST(the_send_buffer_grows_with_the_window_unless_it_is_set)
{
	climb_and_fall(100);
	assert_int_equal(stats().send_buffer, 3 * 160000);
	config.send_limit = 200000;
	tw_tcp_reconfigure(&tcp, &io, &config);
	for (int round = 0; round < 5; round++)
		run_round(100);
	assert_int_equal(stats().send_buffer, 200000);
}

static void receive_megabytes(uint32_t count, uint64_t pause)
{
	accept_syn(LINE(SYN, .mss = MSS, .scale = 7));
	for (uint32_t seq = 1; seq < count * 1000000; seq += 10000, io.now += pause) {
		discard_output();
		inject(ACK, .seq = seq, .ack = 1, .len = 10000);
		read_bytes(10000);
	}
	discard_output();
}

TEST(the_receive_buffer_grows_for_a_fast_stream)
{
	receive_megabytes(8, 10);
	assert_int_equal(stats().receive_buffer, TW_TCP_MAX_LIMIT);
}

TEST(the_receive_buffer_stays_for_a_slow_stream)
{
	receive_megabytes(1, MS(10));
	assert_int_equal(stats().receive_buffer, TW_TCP_FIRST_LIMIT);
}

TEST(the_receive_buffer_stays_if_it_is_set)
{
	config.receive_limit = 64000;
	receive_megabytes(1, 10);
	assert_int_equal(stats().receive_buffer, 64000);
}

TEST(ecn_needs_exactly_the_right_flags) /* RFC 3168 6.1.1 */
{
	config.ecn = true;
	accept_syn(LINE(SYN | ECE | CWR));
	expect(SYN | ACK | ECE, .ack = 1, .mss = MSS);
	accept_syn(LINE(SYN | ECE));
	expect(SYN | ACK, .ack = 1, .mss = MSS);

	tw_tcp_connect(&tcp, &io, &config);
	expect(SYN | ECE | CWR, .mss = MSS, .scale = 6);
	time_out();
	expect(SYN, .mss = MSS, .scale = 6);	 /* 6.1.1.1 */
	inject(SYN | ACK | ECE | CWR, .ack = 1); /* a peer that merely reflects them */
	expect(ACK, .seq = 1, .ack = 1);
	assert_false(stats().ecn);
}

TEST(a_mark_is_echoed_until_cwr) /* RFC 3168 6.1.3 */
{
	config.ecn = true;
	negotiate();
	inject(ACK, .seq = 1, .ack = 1, .len = 10, .ecn = CE);
	expect(ACK | ECE, .seq = 1, .ack = 11);
	assert_false(tw_tcp_may_send(&tcp, 1));
	send_bytes(5);
	expect(ACK | PSH | ECE, .seq = 1, .ack = 11, .len = 5, .ecn = ECT);
	inject(ACK | CWR, .seq = 11, .ack = 6, .len = 10, .ecn = ECT);
	expect(ACK, .seq = 6, .ack = 21);
	assert_true(tw_tcp_may_send(&tcp, 1));
	assert_int_equal(tw_tcp_fast_ecn(&tcp), ECT);
}

TEST(an_echo_lowers_the_window_once_a_round) /* RFC 3168 6.1.2, 6.1.5 */
{
	config.ecn = true;
	negotiate();
	send_bytes(10000);
	discard_output();
	inject(ACK | ECE, .seq = 1, .ack = 1);
	inject(ACK | ECE, .seq = 1, .ack = 10001);
	assert_int_equal(stats().cwnd, 5000);
	assert_false(tw_tcp_may_send(&tcp, 1));
	send_bytes(2000);
	expect(ACK | CWR, .seq = 10001, .ack = 1, .len = MSS, .ecn = ECT);
	expect(ACK | PSH, .seq = 11001, .ack = 1, .len = MSS, .ecn = ECT);
	time_out();
	expect_full(10001, 1);
	assert_int_equal(counters.ecn_reductions, 1);
}

TEST(a_loss_in_a_marked_window_costs_no_more) /* RFC 3168 6.1.2 */
{
	config.ecn = config.sack = true;
	negotiate();
	send_bytes(10000);
	discard_output();
	io.now += RTT;
	inject(ACK | ECE, .seq = 1, .ack = 1, .sack = { 1001, 2001 });
	inject(ACK | ECE, .seq = 1, .ack = 1, .sack = { 1001, 10001 });
	expect_full(1, 1);
	assert_int_equal(stats().ssthresh, 5000);
}

TEST(without_ecn_its_signs_mean_nothing)
{
	establish(0);
	inject(ACK | ECE, .seq = 1, .ack = 1, .len = 2000, .ecn = CE);
	expect(ACK, .seq = 1, .ack = 2001);
	assert_int_equal(stats().cwnd, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(cubic_follows_its_curve),
		SCRIPT(cubic_keeps_up_with_reno_on_a_short_path),
		SCRIPT(cubic_gives_way_to_a_newcomer),
		SCRIPT(the_algorithm_can_change_at_any_time),
		SCRIPT(the_send_buffer_grows_with_the_window_unless_it_is_set),
		SCRIPT(the_receive_buffer_grows_for_a_fast_stream),
		SCRIPT(the_receive_buffer_stays_for_a_slow_stream),
		SCRIPT(the_receive_buffer_stays_if_it_is_set),
		SCRIPT(ecn_needs_exactly_the_right_flags),
		SCRIPT(a_mark_is_echoed_until_cwr),
		SCRIPT(an_echo_lowers_the_window_once_a_round),
		SCRIPT(a_loss_in_a_marked_window_costs_no_more),
		SCRIPT(without_ecn_its_signs_mean_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
