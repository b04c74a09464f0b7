// SPDX-License-Identifier: MIT
/* The handshake. A bare section number is one of RFC 9293. */
#include "numbers.h"
#include "script.h"

static void send_syn(void)
{
	tw_tcp_connect(&tcp, &io, &config);
	expect(SYN, .win = 65535, .mss = MSS, .scale = 6);
	expect_state("SYN-SENT");
}

static void receive_syn(void)
{
	accept_syn(LINE(SYN, .mss = MSS));
	expect(SYN | ACK, .ack = 1, .win = 65535, .mss = MSS);
	expect_state("SYN-RECEIVED");
}

TEST(all_zero_is_closed) /* 3.10.7.1 */
{
	expect_state("CLOSED");
	expect_no_timer();
	assert_false(tw_tcp_may_send(&tcp, 1));
	assert_false(tw_tcp_predicted(&tcp, &(struct tw_tcp_stamped_header){ 0 }.tcp, 1, false));
	assert_int_equal(tw_tcp_write(&tcp, &io, "x", 1), -EPIPE);
	inject(ACK, .seq = 5, .ack = 77);
	expect(RST, .seq = 77);
	inject(SYN, .seq = 5, .len = 10);
	expect(RST | ACK, .seq = 0 - OWN_ISN, .ack = 16);
	inject(RST | ACK, .seq = 5, .ack = 77);
	assert_int_equal(counters.drop_closed, 3);
}

TEST(active_open_with_scaling) /* 3.5, RFC 7323 2.2 */
{
	send_syn();
	io.now += MS(10);
	inject(SYN | ACK, .ack = 1, .win = 5000, .mss = 1400, .scale = 3);
	expect(ACK, .seq = 1, .ack = 1, .win = TW_TCP_FIRST_LIMIT >> 6);
	assert_true(tw_tcp_was_established(&tcp));
	assert_int_equal(stats().send_window, 5000);
	assert_int_equal(stats().mss, MSS);
	assert_int_equal(stats().rtt, MS(10));
	expect_no_timer();
	inject(ACK, .seq = 1, .ack = 1, .scale = 9, .mss = 100); /* they count only on a SYN */
	assert_int_equal(stats().send_window, 40000);
	assert_int_equal(stats().mss, MSS);
}

TEST(passive_open_with_data_on_the_last_ack) /* 3.5 */
{
	accept_syn(LINE(SYN, .mss = 800, .scale = 200));
	expect(SYN | ACK, .ack = 1, .win = 65535, .mss = MSS, .scale = 6);
	assert_false(tw_tcp_was_established(&tcp));
	inject(ACK, .seq = 1, .ack = 1, .len = 10, .win = 2);
	expect(ACK, .seq = 1, .ack = 11);
	expect_state("ESTABLISHED");
	assert_int_equal(stats().send_window, 2 << 14); /* RFC 7323 2.3 */
	assert_int_equal(stats().mss, 800);
	read_bytes(10);
}

TEST(absent_mss_is_536) /* 3.7.1 */
{
	accept_syn(LINE(SYN));
	expect(SYN | ACK, .ack = 1, .mss = MSS);
	assert_int_equal(stats().mss, 536);
	assert_int_equal(stats().receive_scale, 0);
}

TEST(tiny_mss_is_raised)
{
	accept_syn(LINE(SYN, .mss = SHUT));
	expect(SYN | ACK, .ack = 1, .mss = MSS);
	assert_int_equal(stats().mss, 88);
}

TEST(data_on_a_syn_is_left_for_later) /* 3.10.7.2 */
{
	accept_syn(LINE(SYN, .len = 10));
	expect(SYN | ACK, .ack = 1, .mss = MSS);
	expect_unread(0);
	assert_int_equal(counters.drop_syn_data, 1);
}

TEST(syn_backs_off_and_times_out) /* RFC 6298 2.1, 5.5 */
{
	send_syn();
	for (int retry = 0; retry < 6; retry++) {
		expire_after(SECONDS(1) << retry);
		expect(SYN, .mss = MSS, .scale = 6);
		assert_true(tw_tcp_timing_out(&tcp));
	}
	expire_after(SECONDS(64));
	expect_state("CLOSED");
	assert_int_equal(tw_tcp_error(&tcp), ETIMEDOUT);
}

TEST(syn_ack_backs_off_and_times_out)
{
	receive_syn();
	for (int retry = 0; retry < 5; retry++) {
		expire_after(SECONDS(1) << retry);
		expect(SYN | ACK, .ack = 1, .mss = MSS);
	}
	expire_after(SECONDS(32));
	expect_state("CLOSED");
}

TEST(lost_syns_make_a_cautious_start) /* RFC 6298 5.7, RFC 6928 2 */
{
	send_syn();
	expire_after(SECONDS(1));
	discard_output();
	expire_after(SECONDS(2));
	discard_output();
	inject(SYN | ACK, .ack = 1, .mss = MSS);
	expect(ACK, .seq = 1, .ack = 1);
	assert_int_equal(stats().rto, SECONDS(3));
	assert_int_equal(stats().cwnd, MSS);
}

TEST(syn_sent_believes_only_its_own_number) /* 3.10.7.3 */
{
	send_syn();
	inject(SYN | ACK, .ack = 2);
	expect(RST, .seq = 2);
	inject(ACK, .ack = 0);
	expect(RST, .seq = 0);
	inject(RST | ACK, .ack = 2);
	inject(RST);
	inject(ACK, .ack = 1);
	expect_state("SYN-SENT");
	inject(RST | ACK, .ack = 1);
	expect_state("CLOSED");
	assert_int_equal(tw_tcp_error(&tcp), ECONNREFUSED);
	assert_false(tw_tcp_was_established(&tcp));
}

TEST(repeated_syn_gets_the_syn_ack_again)
{
	receive_syn();
	inject(SYN, .mss = MSS);
	expect(SYN | ACK, .ack = 1, .mss = MSS);
	inject(ACK, .seq = 1, .ack = 1);
	expect_state("ESTABLISHED");
}

TEST(repeated_syn_ack_gets_the_ack_again)
{
	establish(0);
	inject(SYN | ACK, .ack = 1, .mss = MSS);
	expect(ACK, .seq = 1, .ack = 1);
}

TEST(syn_received_refuses_a_wrong_ack) /* 3.10.7.4 */
{
	receive_syn();
	inject(ACK, .seq = 1, .ack = 2);
	expect(RST, .seq = 2);
	inject(SYN | ACK, .ack = 0);
	expect(RST, .seq = 0);
	expect_state("SYN-RECEIVED");
}

TEST(simultaneous_open) /* 3.5 */
{
	send_syn();
	inject(SYN, .mss = MSS, .scale = 2);
	expect(SYN | ACK, .ack = 1, .win = 65535, .mss = MSS, .scale = 6);
	inject(SYN | ACK, .ack = 1, .win = 3000, .mss = MSS, .scale = 2);
	expect(ACK, .seq = 1, .ack = 1);
	expect_state("ESTABLISHED");
	assert_int_equal(stats().send_window, 3000);
	inject(ACK, .seq = 1, .ack = 1);
}

TEST(simultaneous_open_refused) /* 3.10.7.4 */
{
	send_syn();
	inject(SYN);
	expect(SYN | ACK, .ack = 1, .mss = MSS);
	inject(RST, .seq = 1);
	assert_int_equal(tw_tcp_error(&tcp), ECONNREFUSED);
}

TEST(data_and_fin_wait_for_the_handshake) /* 3.10.2, 3.10.4 */
{
	receive_syn();
	send_bytes(10);
	tw_tcp_shutdown(&tcp, &io);
	inject(ACK, .seq = 1, .ack = 1);
	expect(ACK | PSH | FIN, .seq = 1, .ack = 1, .len = 10);
	expect_state("FIN-WAIT-1");
}

TEST(closing_in_syn_sent_is_silent) /* 3.10.4 */
{
	send_syn();
	tw_tcp_close(&tcp, &io);
	expect_state("CLOSED");
	assert_int_equal(tw_tcp_error(&tcp), 0);
}

TEST(isn_follows_clock_key_and_tuple) /* RFC 6528 3 */
{
	struct tw_siphash_key key = { { 1, 2 } }, other_key = { { 1, 3 } };
	struct tw_tuple tuple = { { 1 }, { 2 }, 3, 4 }, other_tuple = { { 1 }, { 2 }, 3, 5 };
	uint32_t isn = numbers_for(&key, &tuple, 0).isn;

	assert_int_equal(numbers_for(&key, &tuple, 64).isn - isn, 1000);
	assert_int_not_equal(numbers_for(&other_key, &tuple, 0).isn, isn);
	assert_int_not_equal(numbers_for(&key, &other_tuple, 0).isn, isn);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(all_zero_is_closed),
		SCRIPT(active_open_with_scaling),
		SCRIPT(passive_open_with_data_on_the_last_ack),
		SCRIPT(absent_mss_is_536),
		SCRIPT(tiny_mss_is_raised),
		SCRIPT(data_on_a_syn_is_left_for_later),
		SCRIPT(syn_backs_off_and_times_out),
		SCRIPT(syn_ack_backs_off_and_times_out),
		SCRIPT(lost_syns_make_a_cautious_start),
		SCRIPT(syn_sent_believes_only_its_own_number),
		SCRIPT(repeated_syn_gets_the_syn_ack_again),
		SCRIPT(repeated_syn_ack_gets_the_ack_again),
		SCRIPT(syn_received_refuses_a_wrong_ack),
		SCRIPT(simultaneous_open),
		SCRIPT(simultaneous_open_refused),
		SCRIPT(data_and_fin_wait_for_the_handshake),
		SCRIPT(closing_in_syn_sent_is_silent),
		SCRIPT(isn_follows_clock_key_and_tuple),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
