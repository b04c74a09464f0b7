// SPDX-License-Identifier: MIT
/* ICMP errors, the path's MTU, keep-alive and the user time-out. */
#include "script.h"

static void icmp(uint8_t type, uint8_t code, uint16_t mtu, uint32_t seq)
{
	expect_nothing();
	tw_tcp_input_icmp(&tcp, &io, &(struct tw_icmp){ type, code, mtu, OWN_ISN + seq });
	tw_tcp_flush(&tcp, &io);
}

static void too_big(uint16_t mtu, uint32_t seq)
{
	icmp(TW_ICMP_UNREACHABLE, TW_ICMP_TOO_BIG, mtu, seq);
}

static void send_one(void)
{
	establish(0);
	send_bytes(config.mss);
	assert_int_equal(discard_output(), 1);
}

/* Returns how long that took. */
static uint64_t run_until_closed(void)
{
	uint64_t start = io.now;

	while (tw_tcp_state(&tcp) != TW_TCP_CLOSED) {
		io.now = tw_tcp_deadline(&tcp);
		tw_tcp_run_timers(&tcp, &io);
	}
	return io.now - start;
}

TEST(an_error_must_quote_what_is_in_flight) /* RFC 5927 4.1 */
{
	too_big(700, 0);
	send_one();
	too_big(700, 0);
	too_big(700, 1001);
	assert_int_equal(stats().mss, MSS);
	assert_int_equal(counters.drop_icmp, 3);
}

TEST(too_big_resends_at_once_and_never_raises) /* RFC 1191 3, 6.4 */
{
	config.sack = true;
	negotiate();
	send_bytes(MSS);
	discard_output();
	too_big(740, 1);
	expect(ACK, .seq = 1, .ack = 1, .len = 700);
	expect(ACK | PSH, .seq = 701, .ack = 1, .len = 300);
	assert_int_equal(stats().cwnd, 10000);
	too_big(900, 1);
	too_big(68, 1);
	expect(ACK, .seq = 1, .ack = 1, .len = 512);
	expect(ACK | PSH, .seq = 513, .ack = 1, .len = 488);
	too_big(0, 1);
	assert_int_equal(counters.path_mtu_reductions, 2);
}

TEST(a_lower_mtu_is_forgotten_after_ten_minutes) /* RFC 1191 6.3 */
{
	send_one();
	too_big(740, 1);
	discard_output();
	inject(ACK, .seq = 1, .ack = 1001);
	io.now += SECONDS(599);
	tw_tcp_push(&tcp, &io);
	assert_int_equal(stats().mss, 700);
	io.now += SECONDS(2);
	send_bytes(MSS);
	expect(ACK | PSH, .seq = 1001, .ack = 1, .len = MSS);
}

TEST(a_black_hole_is_survived) /* RFC 4821 7.7 */
{
	static const uint32_t lengths[] = { 1460, 1460, 1460, 1024, 1024, 512 };

	config.mss = 1460;
	send_one();
	for (int retry = 0; retry < 6; retry++) {
		time_out();
		expect(retry < 3 ? ACK | PSH : ACK, .seq = 1, .ack = 1, .len = lengths[retry]);
	}
	inject(ACK, .seq = 1, .ack = 513);
	expect(ACK, .seq = 513, .ack = 1, .len = 512);
	expect(ACK | PSH, .seq = 1025, .ack = 1, .len = 436);
	assert_int_equal(counters.black_holes, 2);
}

TEST(errors_never_abort_but_explain_a_time_out) /* RFC 9293 3.9.2.2, RFC 5927 5.2 */
{
	send_one();
	for (int code = 0; code < 16; code++)
		if (code != TW_ICMP_TOO_BIG)
			icmp(TW_ICMP_UNREACHABLE, code, 0, 1);
	icmp(TW_ICMP_PARAMETER_PROBLEM, 0, 0, 1);
	icmp(TW_ICMP_TIME_EXCEEDED, 0, 0, 1);
	expect_state("ESTABLISHED");
	run_until_closed();
	assert_int_equal(discard_output(), 15);
	assert_int_equal(tw_tcp_error(&tcp), EHOSTUNREACH);
}

TEST(progress_forgets_an_error)
{
	send_one();
	icmp(TW_ICMP_UNREACHABLE, 0, 0, 1);
	inject(ACK, .seq = 1, .ack = 2);
	run_until_closed();
	discard_output();
	assert_int_equal(tw_tcp_error(&tcp), ETIMEDOUT);
}

TEST(an_error_ends_a_handshake_but_source_quench_does_not) /* RFC 5461 4.1, RFC 9293 3.9.2.2 */
{
	tw_tcp_connect(&tcp, &io, &config);
	discard_output();
	icmp(4, 0, 0, 0);
	icmp(TW_ICMP_UNREACHABLE, 16, 0, 0);
	icmp(TW_ICMP_TIME_EXCEEDED, 1, 0, 0);
	assert_int_equal(counters.drop_icmp, 3);
	icmp(TW_ICMP_UNREACHABLE, 3, 0, 0);
	assert_int_equal(tw_tcp_error(&tcp), ECONNREFUSED);
}

static void keep_alive(void)
{
	config.keep_idle = 7200;
	config.keep_interval = 75;
	config.keep_count = 3;
	establish(0);
}

TEST(keepalive_probes_a_silent_peer_and_gives_up) /* RFC 9293 3.8.4 */
{
	keep_alive();
	for (int probe = 0; probe < 3; probe++) {
		expire_after(SECONDS(probe ? 75 : 7200));
		expect(ACK, .seq = 0, .ack = 1);
	}
	expire_after(SECONDS(75));
	expect(RST | ACK, .seq = 1, .ack = 1);
	assert_int_equal(tw_tcp_error(&tcp), ETIMEDOUT);
	assert_int_equal(counters.abort_keepalive, 1);
}

TEST(keepalive_counts_from_the_last_sign_of_life) /* RFC 9293 3.8.4 */
{
	keep_alive();
	expire_after(SECONDS(7200));
	for (int round = 0; round < 5; round++) {
		expect(ACK, .seq = 0, .ack = 1);
		inject(ACK, .seq = 1, .ack = 1);
		expire_after(SECONDS(75));
		expire_after(SECONDS(7200 - 75));
	}
	discard_output();
	config.keep_idle = 0;
	tw_tcp_reconfigure(&tcp, &io, &config);
	expect_no_timer();
}

TEST(keepalive_leaves_data_in_flight_to_the_time_out)
{
	send_one();
	config.keep_idle = 1;
	tw_tcp_reconfigure(&tcp, &io, &config);
	run_until_closed();
	assert_int_equal(discard_output(), 15);
	assert_int_equal(counters.keepalive_probes, 0);
}

TEST(a_user_time_out_ends_retransmission) /* RFC 9293 3.8.3 */
{
	config.user_timeout = 5000;
	config.sack = true;
	negotiate();
	send_bytes(10);
	assert_int_equal(run_until_closed(), SECONDS(5));
	assert_int_equal(tw_tcp_error(&tcp), ETIMEDOUT);
	discard_output();
}

TEST(a_user_time_out_can_outlast_the_retries)
{
	config.user_timeout = 3600 * 1000;
	send_one();
	assert_int_equal(run_until_closed(), SECONDS(3600));
	discard_output();
}

TEST(a_user_time_out_ends_a_handshake)
{
	config.user_timeout = 2500;
	tw_tcp_connect(&tcp, &io, &config);
	assert_int_equal(run_until_closed(), MS(2500));
	assert_int_equal(discard_output(), 2);
}

TEST(a_user_time_out_ends_a_wait_for_the_window)
{
	config.user_timeout = 500;
	establish(SHUT);
	send_bytes(10);
	expire_after(RTO);
	expect(ACK, .seq = 0, .ack = 1);
	inject(ACK, .seq = 1, .ack = 1);
	assert_int_equal(run_until_closed(), MS(500));
	discard_output();
}

TEST(a_user_time_out_replaces_the_keepalive_count)
{
	config.user_timeout = 8000 * 1000;
	keep_alive();
	assert_int_equal(run_until_closed(), SECONDS(7200 + 11 * 75));
	assert_int_equal(discard_output(), 11 + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(an_error_must_quote_what_is_in_flight),
		SCRIPT(too_big_resends_at_once_and_never_raises),
		SCRIPT(a_lower_mtu_is_forgotten_after_ten_minutes),
		SCRIPT(a_black_hole_is_survived),
		SCRIPT(errors_never_abort_but_explain_a_time_out),
		SCRIPT(progress_forgets_an_error),
		SCRIPT(an_error_ends_a_handshake_but_source_quench_does_not),
		SCRIPT(keepalive_probes_a_silent_peer_and_gives_up),
		SCRIPT(keepalive_counts_from_the_last_sign_of_life),
		SCRIPT(keepalive_leaves_data_in_flight_to_the_time_out),
		SCRIPT(a_user_time_out_ends_retransmission),
		SCRIPT(a_user_time_out_can_outlast_the_retries),
		SCRIPT(a_user_time_out_ends_a_handshake),
		SCRIPT(a_user_time_out_ends_a_wait_for_the_window),
		SCRIPT(a_user_time_out_replaces_the_keepalive_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
