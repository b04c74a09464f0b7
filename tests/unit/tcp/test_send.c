// SPDX-License-Identifier: MIT
/* Sending, on a path that loses nothing. A bare section number is one of RFC 9293. */
#include "script.h"

TEST(initial_window_is_ten_and_grows_by_bytes) /* RFC 6928 2, RFC 5681 3.1 */
{
	establish(0);
	send_bytes(30000);
	expect_full(1, 10);
	for (uint32_t ack = 2; ack <= 500; ack++)
		inject(ACK, .seq = 1, .ack = ack);
	inject(ACK, .seq = 1, .ack = 2001);
	expect_full(10001, 4);
	assert_int_equal(stats().cwnd, 12000);
}

TEST(an_unused_window_does_not_grow)
{
	establish(0);
	for (uint32_t seq = 1; seq < 50000; seq += MSS) {
		send_bytes(MSS);
		expect(ACK | PSH, .seq = seq, .ack = 1, .len = MSS);
		inject(ACK, .seq = 1, .ack = seq + MSS);
	}
	assert_int_equal(stats().cwnd, 10000);
	assert_int_equal(tw_pool_used(&pool), 0);
	expect_no_timer();
}

TEST(an_idle_sender_starts_over) /* RFC 5681 4.1 */
{
	establish(0);
	send_bytes(10000);
	assert_int_equal(discard_output(), 10);
	inject(ACK, .seq = 1, .ack = 10001);
	assert_int_equal(stats().cwnd, 20000);
	io.now += SECONDS(1);
	send_bytes(20000);
	expect_full(10001, 10);
}

TEST(nagle_allows_one_short_segment) /* 3.7.4 */
{
	establish(0);
	send_bytes(1010);
	expect_full(1, 1);
	expect(ACK | PSH, .seq = 1001, .ack = 1, .len = 10);
	send_bytes(20);
	send_bytes(30);
	inject(ACK, .seq = 1, .ack = 1001);
	inject(ACK, .seq = 1, .ack = 1011);
	expect(ACK | PSH, .seq = 1011, .ack = 1, .len = 50);
	send_bytes(5);
	expect_nothing();
	config.nodelay = true;
	tw_tcp_reconfigure(&tcp, &io, &config);
	expect(ACK | PSH, .seq = 1061, .ack = 1, .len = 5);
	send_bytes(6);
	expect(ACK | PSH, .seq = 1066, .ack = 1, .len = 6);
}

TEST(cork_holds_a_short_segment_for_200_ms)
{
	config.cork = config.nodelay = true;
	establish(0);
	send_bytes(600);
	send_bytes(600);
	expect_full(1, 1);
	inject(ACK, .seq = 1, .ack = 1001);
	expire_after(MS(200));
	expect(ACK | PSH, .seq = 1001, .ack = 1, .len = 200);
	send_bytes(7);
	expect_nothing();
	config.cork = false;
	tw_tcp_reconfigure(&tcp, &io, &config);
	expect(ACK | PSH, .seq = 1201, .ack = 1, .len = 7);
}

TEST(a_push_passes_the_cork_once)
{
	config.cork = config.nodelay = true;
	establish(0);
	tw_tcp_push_held(&tcp, &io);
	send_bytes(600);
	expect_nothing();
	tw_tcp_push_held(&tcp, &io);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 600);
	send_bytes(7);
	expect_nothing();
}

TEST(data_carries_the_ack)
{
	establish(0);
	feed(ACK, .seq = 1, .ack = 1, .len = 3000);
	send_bytes(10);
	expect(ACK | PSH, .seq = 1, .ack = 3001, .len = 10);
}

TEST(a_silly_window_waits_for_the_override) /* 3.8.6.2.1 */
{
	establish(2300);
	send_bytes(5000);
	expect_full(1, 2);
	inject(ACK, .seq = 1, .ack = 2001, .win = 300);
	expire_after(RTO);
	expect(ACK, .seq = 2001, .ack = 1, .len = 300);
}

TEST(half_the_largest_window_is_not_silly) /* 3.8.6.2.1 */
{
	establish(600);
	send_bytes(5000);
	expect(ACK, .seq = 1, .ack = 1, .len = 600);
	inject(ACK, .seq = 1, .ack = 601, .win = 300);
	expect(ACK, .seq = 601, .ack = 1, .len = 300);
}

TEST(a_shut_window_is_probed_while_the_peer_answers) /* 3.8.6.1 */
{
	establish(SHUT);
	expect_no_timer();
	send_bytes(10);
	for (int probe = 0; probe < 30; probe++) {
		expire_after(probe < 10 ? RTO << probe : SECONDS(120));
		expect(ACK, .seq = 0, .ack = 1);
		assert_false(tw_tcp_timing_out(&tcp));
		inject(ACK, .seq = 1, .ack = 1);
	}
	inject(ACK, .seq = 1, .ack = 1, .win = 5000);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 10);
	assert_int_equal(tw_tcp_deadline(&tcp), io.now + RTO);
}

TEST(unanswered_probes_time_out) /* 3.8.3 */
{
	establish(SHUT);
	send_bytes(10);
	while (tw_tcp_state(&tcp) != TW_TCP_CLOSED) {
		io.now = tw_tcp_deadline(&tcp);
		tw_tcp_run_timers(&tcp, &io);
	}
	assert_int_equal(discard_output(), 15);
	assert_int_equal(tw_tcp_error(&tcp), ETIMEDOUT);
}

TEST(a_shrunken_window_stops_new_data) /* 3.8.6 */
{
	establish(3000);
	send_bytes(5000);
	expect_full(1, 3);
	inject(ACK, .seq = 1, .ack = 1001, .win = SHUT);
	for (int probe = 0; probe < 20; probe++) {
		expire_after(probe < 10 ? RTO << probe : SECONDS(120));
		expect(ACK, .seq = 1001, .ack = 1, .len = 1);
		inject(ACK, .seq = 1, .ack = 1001);
	}
	inject(ACK, .seq = 1, .ack = 1001, .len = 2000);
	expect(ACK, .seq = 1001, .ack = 2001); /* not 3001, which the peer would discard */
	inject(ACK, .seq = 2001, .ack = 1001, .win = 9000);
	expect(ACK, .seq = 1001, .ack = 2001, .len = MSS);
	assert_int_equal(tw_tcp_deadline(&tcp), io.now + RTO);
}

TEST(an_overtaken_segment_does_not_set_the_window) /* 3.10.7.4 */
{
	establish(3000);
	inject(ACK, .seq = 11, .ack = 1, .win = 5000);
	inject(ACK, .seq = 1, .ack = 1, .len = 10, .win = 9000);
	inject(ACK, .seq = 11, .ack = 1, .win = 4000);
	assert_int_equal(stats().send_window, 5000);
}

TEST(the_buffer_is_writable_when_a_third_is_free)
{
	config.send_limit = 3000;
	establish(0);
	assert_int_equal(tw_tcp_write(&tcp, &io, next_bytes(5000), 5000), 3000);
	assert_int_equal(tw_tcp_write(&tcp, &io, "x", 1), -EAGAIN);
	tw_tcp_push(&tcp, &io);
	assert_int_equal(discard_output(), 3);
	inject(ACK, .seq = 1, .ack = 1000);
	assert_int_equal(tw_tcp_send_room(&tcp), 999);
	assert_false(tw_tcp_writable(&tcp));
	inject(ACK, .seq = 1, .ack = 1001);
	assert_true(tw_tcp_writable(&tcp));
}

TEST(a_write_takes_what_the_pool_has)
{
	pool.chunks = 2;
	establish(0);
	assert_int_equal(tw_tcp_write(&tcp, &io, next_bytes(20000), 20000), TW_CHUNK_BYTES);
	assert_int_equal(tw_tcp_write(&tcp, &io, "x", 1), -ENOBUFS);
}

TEST(a_lower_mtu_resends_at_once) /* RFC 1191 6.4 */
{
	establish(0);
	send_bytes(MSS);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = MSS);
	config.mss = 600;
	tw_tcp_reconfigure(&tcp, &io, &config);
	expect(ACK, .seq = 1, .ack = 1, .len = 600);
	expect(ACK | PSH, .seq = 601, .ack = 1, .len = 400);
	assert_int_equal(stats().cwnd, 10000);
	config.mss = 9000;
	tw_tcp_reconfigure(&tcp, &io, &config);
	assert_int_equal(stats().mss, MSS);
}

TEST(msg_more_holds_a_short_segment_until_a_write_without_it)
{
	config.nodelay = true;
	establish(0);
	tw_tcp_set_more(&tcp, true);
	send_bytes(1200);
	expect_full(1, 1);
	assert_false(tw_tcp_may_send(&tcp, 1));
	tw_tcp_set_more(&tcp, false);
	send_bytes(5);
	expect(ACK | PSH, .seq = 1001, .ack = 1, .len = 205);
	inject(ACK, .seq = 1, .ack = 1206);
	tw_tcp_set_more(&tcp, true);
	send_bytes(5);
	expire_after(MS(200));
	expect(ACK | PSH, .seq = 1206, .ack = 1, .len = 5);
}

static void time_silence(int peer_window)
{
	io.times_silence = true;
	config.user_timeout = 1000;
	establish(peer_window);
}

static void next_probe(void)
{
	expire_after(tw_tcp_deadline(&tcp) - io.now);
	assert_int_equal(discard_output(), 1);
}

static void probe_until_silence(void)
{
	for (int i = 0; i < 20; i++) {
		next_probe();
		if (i % 2)
			inject(ACK, .seq = 1, .ack = 1, .win = SHUT);
	}
	expect_state("ESTABLISHED");
	for (int i = 0; i < 4; i++)
		next_probe();
	expire_after(SECONDS(1) - 3 * RTO);
	assert_int_equal(tw_tcp_error(&tcp), ETIMEDOUT);
}

TEST(a_time_out_on_silence_spares_a_shut_window_and_a_lost_probe)
{
	time_silence(SHUT);
	send_bytes(10);
	probe_until_silence();
}

TEST(and_a_window_that_shut_on_bytes_in_flight)
{
	time_silence(0);
	send_bytes(10);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 10);
	inject(ACK, .seq = 1, .ack = 1, .win = SHUT);
	probe_until_silence();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(initial_window_is_ten_and_grows_by_bytes),
		SCRIPT(an_unused_window_does_not_grow),
		SCRIPT(an_idle_sender_starts_over),
		SCRIPT(nagle_allows_one_short_segment),
		SCRIPT(cork_holds_a_short_segment_for_200_ms),
		SCRIPT(a_push_passes_the_cork_once),
		SCRIPT(data_carries_the_ack),
		SCRIPT(a_silly_window_waits_for_the_override),
		SCRIPT(half_the_largest_window_is_not_silly),
		SCRIPT(a_shut_window_is_probed_while_the_peer_answers),
		SCRIPT(unanswered_probes_time_out),
		SCRIPT(a_shrunken_window_stops_new_data),
		SCRIPT(an_overtaken_segment_does_not_set_the_window),
		SCRIPT(the_buffer_is_writable_when_a_third_is_free),
		SCRIPT(a_write_takes_what_the_pool_has),
		SCRIPT(a_lower_mtu_resends_at_once),
		SCRIPT(msg_more_holds_a_short_segment_until_a_write_without_it),
		SCRIPT(a_time_out_on_silence_spares_a_shut_window_and_a_lost_probe),
		SCRIPT(and_a_window_that_shut_on_bytes_in_flight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
