// SPDX-License-Identifier: MIT
/* The ways a connection ends. A bare section number is one of RFC 9293. */
#include "script.h"

static void reach_fin_wait_2(void)
{
	establish(0);
	tw_tcp_shutdown(&tcp, &io);
	expect(ACK | FIN, .seq = 1, .ack = 1);
	expect_state("FIN-WAIT-1");
	inject(ACK, .seq = 1, .ack = 2);
	expect_state("FIN-WAIT-2");
}

static void reach_time_wait(void)
{
	reach_fin_wait_2();
	inject(ACK | FIN, .seq = 1, .ack = 2);
	expect(ACK, .seq = 2, .ack = 2);
	expect_state("TIME-WAIT");
}

TEST(time_wait_acks_a_repeated_fin_and_ignores_rst) /* 3.10.7.4, RFC 1337 3 */
{
	reach_time_wait();
	tw_tcp_close(&tcp, &io);
	io.now += SECONDS(30);
	inject(ACK | FIN, .seq = 1, .ack = 2);
	expect(ACK, .seq = 2, .ack = 2);
	inject(RST, .seq = 2);
	expire_after(SECONDS(60));
	expect_state("CLOSED");
	assert_int_equal(tw_tcp_error(&tcp), 0);
}

TEST(time_wait_yields_to_a_newer_syn) /* 3.6.1 */
{
	reach_time_wait();
	assert_true(feed(SYN, .seq = 0));
	tw_tcp_flush(&tcp, &io);
	expect(ACK, .seq = 2, .ack = 2);
	assert_false(feed(SYN, .seq = 100000));
	expect_state("CLOSED");
}

TEST(half_closed_by_us_still_receives) /* 3.6.1 */
{
	reach_fin_wait_2();
	expect_no_timer();
	assert_int_equal(tw_tcp_write(&tcp, &io, "x", 1), -EPIPE);
	inject(ACK, .seq = 1, .ack = 2, .len = 2000);
	expect(ACK, .seq = 2, .ack = 2001);
	read_bytes(2000);
}

TEST(half_closed_by_the_peer_still_sends) /* 3.6 */
{
	establish(0);
	inject(ACK | FIN, .seq = 1, .ack = 1, .len = 5);
	expect(ACK, .seq = 1, .ack = 7);
	assert_true(tw_tcp_rx_ended(&tcp));
	inject(ACK, .seq = 7, .ack = 1, .len = 5);
	assert_int_equal(counters.drop_after_fin, 1);
	read_bytes(5);
	send_bytes(10);
	expect(ACK | PSH, .seq = 1, .ack = 7, .len = 10);
	tw_tcp_close(&tcp, &io);
	expect(ACK | FIN, .seq = 11, .ack = 7);
	inject(ACK, .seq = 7, .ack = 11);
	expect_state("LAST-ACK");
	expire_after(RTO);
	expect(ACK | FIN, .seq = 11, .ack = 7);
	inject(ACK, .seq = 7, .ack = 12);
	expect_state("CLOSED");
	assert_int_equal(tw_tcp_error(&tcp), 0);
	assert_int_equal(stats().bytes_acked, 10);
}

TEST(simultaneous_close_starts_no_ack_war) /* 3.6, A.2 */
{
	establish(0);
	tw_tcp_shutdown(&tcp, &io);
	expect(ACK | FIN, .seq = 1, .ack = 1);
	inject(ACK | FIN, .seq = 1, .ack = 1);
	expect(ACK, .seq = 2, .ack = 2);
	expect_state("CLOSING");
	inject(ACK | FIN, .seq = 1, .ack = 2);
	expect(ACK, .seq = 2, .ack = 2);
	expect_state("TIME-WAIT");
	inject(ACK, .seq = 2, .ack = 2);
}

TEST(fin_follows_the_queued_data) /* 3.10.4 */
{
	establish(1000);
	send_bytes(1500);
	expect_full(1, 1);
	tw_tcp_close(&tcp, &io);
	inject(ACK | FIN, .seq = 1, .ack = 1);
	expect(ACK, .seq = 1001, .ack = 2);
	inject(ACK, .seq = 2, .ack = 1001);
	expect(ACK | PSH | FIN, .seq = 1001, .ack = 2, .len = 500);
	expire_after(RTO);
	expect(ACK | PSH | FIN, .seq = 1001, .ack = 2, .len = 500);
	inject(ACK, .seq = 2, .ack = 1502);
	expect_state("TIME-WAIT");
}

TEST(close_with_unread_data_resets) /* 3.6.1 */
{
	establish(0);
	inject(ACK, .seq = 1, .ack = 1, .len = 5);
	tw_tcp_close(&tcp, &io);
	expect(RST | ACK, .seq = 1, .ack = 6);
	expect_state("CLOSED");
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(data_after_close_resets) /* 3.6.1 */
{
	reach_fin_wait_2();
	tw_tcp_close(&tcp, &io);
	inject(ACK, .seq = 1, .ack = 2, .len = 5);
	expect(RST | ACK, .seq = 2, .ack = 1);
	assert_int_equal(counters.abort_unread, 1);
}

TEST(data_after_a_shutdown_both_ways_resets) /* 3.6.1 */
{
	reach_fin_wait_2();
	tw_tcp_refuse_data(&tcp);
	inject(ACK, .seq = 1, .ack = 2, .len = 5);
	expect(RST | ACK, .seq = 2, .ack = 1);
	assert_int_equal(tw_tcp_error(&tcp), ECONNRESET);
}

TEST(an_orphan_in_fin_wait_2_expires)
{
	reach_fin_wait_2();
	tw_tcp_close(&tcp, &io);
	expire_after(SECONDS(60));
	expect(RST | ACK, .seq = 2, .ack = 1);
	expect_state("CLOSED");
}

TEST(an_orphan_gives_up_sooner)
{
	establish(0);
	tw_tcp_close(&tcp, &io);
	for (int retry = 0; retry <= 8; retry++) {
		expect(ACK | FIN, .seq = 1, .ack = 1);
		expire_after(RTO << retry);
	}
	expect_state("CLOSED");
}

TEST(a_shut_window_cannot_keep_an_orphan) /* RFC 6429 4 */
{
	establish(SHUT);
	send_bytes(10);
	tw_tcp_close(&tcp, &io);
	for (int probe = 0; probe < 8; probe++) {
		expire_after(RTO << probe);
		expect(ACK, .seq = 0, .ack = 1);
		inject(ACK, .seq = 1, .ack = 1);
	}
	expire_after(RTO << 8);
	expect(RST | ACK, .seq = 1, .ack = 1);
	assert_int_equal(counters.abort_orphan, 1);
}

TEST(abort_resets_and_keeps_what_arrived) /* 3.10.5 */
{
	establish(0);
	send_bytes(10);
	discard_output();
	inject(ACK, .seq = 1, .ack = 1, .len = 5);
	tw_tcp_abort(&tcp, &io, ENETDOWN);
	expect(RST | ACK, .seq = 11, .ack = 6);
	tw_tcp_abort(&tcp, &io, EIO);
	assert_int_equal(tw_tcp_error(&tcp), ENETDOWN);
	read_bytes(5);
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(a_mended_connection_resends_what_is_in_flight)
{
	establish(0);
	send_bytes(10);
	discard_output();
	tw_tcp_mend(&tcp);
	tw_pool_rebuild_begin(&pool);
	tw_tcp_keep(&tcp, &pool);
	tw_pool_rebuild_end(&pool);
	assert_int_equal(tw_pool_used(&pool), 1);

	tw_tcp_resume(&tcp, &io);
	tw_tcp_flush(&tcp, &io);
	expect(PSH | ACK, .seq = 1, .ack = 1, .len = 10);
}

TEST(an_end_can_wait_for_the_handshake)
{
	tw_tcp_connect(&tcp, &io, &config);
	expect(SYN, .mss = MSS, .scale = 6);
	send_bytes(10);
	tw_tcp_end_later(&tcp, true);
	assert_int_equal(tw_tcp_write(&tcp, &io, "x", 1), -EPIPE);
	inject(SYN | ACK, .ack = 1, .mss = MSS);
	expect(ACK | PSH | FIN, .seq = 1, .ack = 1, .len = 10);
	inject(ACK, .seq = 1, .ack = 12);
	expire_after(SECONDS(60));
	expect(ACK | RST, .seq = 12, .ack = 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(time_wait_acks_a_repeated_fin_and_ignores_rst),
		SCRIPT(time_wait_yields_to_a_newer_syn),
		SCRIPT(half_closed_by_us_still_receives),
		SCRIPT(half_closed_by_the_peer_still_sends),
		SCRIPT(simultaneous_close_starts_no_ack_war),
		SCRIPT(fin_follows_the_queued_data),
		SCRIPT(close_with_unread_data_resets),
		SCRIPT(data_after_close_resets),
		SCRIPT(data_after_a_shutdown_both_ways_resets),
		SCRIPT(an_orphan_in_fin_wait_2_expires),
		SCRIPT(an_orphan_gives_up_sooner),
		SCRIPT(a_shut_window_cannot_keep_an_orphan),
		SCRIPT(abort_resets_and_keeps_what_arrived),
		SCRIPT(a_mended_connection_resends_what_is_in_flight),
		SCRIPT(an_end_can_wait_for_the_handshake),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
