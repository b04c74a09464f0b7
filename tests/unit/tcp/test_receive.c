// SPDX-License-Identifier: MIT
/* Receiving, and which segments are believed. A bare section number is one of RFC 9293. */
#include "script.h"

TEST(one_segment_is_acked_late) /* 3.8.6.3 */
{
	establish(0);
	inject(ACK, .seq = 1, .ack = 1, .len = MSS);
	io.now += MS(10);
	read_bytes(MSS);
	assert_int_equal(tw_pool_used(&pool), 0);
	expire_after(MS(30));
	expect(ACK, .seq = 1, .ack = 1001, .win = 65535);
	expect_no_timer();
}

TEST(second_segment_is_acked_at_once) /* 3.8.6.3 */
{
	establish(0);
	inject(ACK, .seq = 1, .ack = 1, .len = MSS);
	inject(ACK, .seq = 1001, .ack = 1, .len = MSS);
	expect(ACK, .seq = 1, .ack = 2001);
	expect_no_timer();
}

TEST(a_batch_gets_one_ack)
{
	establish(0);
	for (uint32_t seq = 1; seq < 8000; seq += MSS)
		feed(ACK, .seq = seq, .ack = 1, .len = MSS);
	assert_true(tw_tcp_wants_flush(&tcp));
	tw_tcp_flush(&tcp, &io);
	expect(ACK, .seq = 1, .ack = 8001);
	assert_false(tw_tcp_wants_flush(&tcp));
	read_bytes(8000);
}

TEST(early_data_is_acked_at_once_and_delivered_in_order) /* RFC 5681 4.2 */
{
	config.receive_limit = 20000;
	establish(0);
	feed(ACK, .seq = 1, .ack = 1, .len = 500);
	feed(ACK, .seq = 2001, .ack = 1, .len = 1000);
	expect(ACK, .seq = 1, .ack = 501, .win = 19500);
	expect(ACK, .seq = 1, .ack = 501, .win = 19500);
	read_bytes(500);
	feed(ACK | FIN, .seq = 4001, .ack = 1, .len = 10);
	expect(ACK, .seq = 1, .ack = 501, .win = 19500); /* or it would be no duplicate */
	inject(ACK, .seq = 501, .ack = 1, .len = 1500);
	expect(ACK, .seq = 1, .ack = 3001);
	assert_false(tw_tcp_rx_ended(&tcp));
	inject(ACK, .seq = 3001, .ack = 1, .len = 1000);
	expect(ACK, .seq = 1, .ack = 4012);
	expect_state("CLOSE-WAIT");
	read_bytes(3510);
	assert_int_equal(stats().bytes_received, 4010);
}

TEST(overlaps_are_delivered_once) /* 3.10.7.4 */
{
	establish(0);
	inject(ACK, .seq = 1, .ack = 1, .len = 100);
	inject(ACK, .seq = 1, .ack = 1, .len = 100);
	expect(ACK, .seq = 1, .ack = 101);
	inject(ACK, .seq = 1, .ack = 1, .len = 50);
	expect(ACK, .seq = 1, .ack = 101);
	for (uint32_t seq = 201; seq < 500; seq += 70) {
		inject(ACK, .seq = seq, .ack = 1, .len = 100);
		expect(ACK, .seq = 1, .ack = 101);
	}
	inject(ACK, .seq = 51, .ack = 1, .len = 200);
	expect(ACK, .seq = 1, .ack = 581);
	expect_unread(580);
	read_bytes(580);
	assert_int_equal(counters.drop_old, 2);
}

TEST(holes_are_bounded_and_the_nearest_are_kept)
{
	establish(0);
	for (uint32_t seq = 2000; seq; seq -= 2) {
		inject(ACK, .seq = seq, .ack = 1, .len = 1);
		expect(ACK, .seq = 1, .ack = 1);
	}
	inject(ACK, .seq = 5000, .ack = 1, .len = 1);
	expect(ACK, .seq = 1, .ack = 1);
	assert_int_equal(counters.drop_too_many_holes, 1001 - TW_TCP_EARLY_RANGES);
	for (uint32_t seq = 1; seq < 2 * TW_TCP_EARLY_RANGES; seq += 2) {
		inject(ACK, .seq = seq, .ack = 1, .len = 1);
		expect(ACK, .seq = 1, .ack = seq + 2);
	}
	read_bytes(2UL * TW_TCP_EARLY_RANGES);
	assert_int_equal(tw_pool_used(&pool), 0);
}

static void fill_window(void)
{
	config.receive_limit = 4000;
	establish(0);
	inject(ACK, .seq = 1, .ack = 1, .len = 3000);
	expect(ACK, .seq = 1, .ack = 3001, .win = 1000);
	inject(ACK | FIN, .seq = 3001, .ack = 1, .len = 1500);
	expect(ACK, .seq = 1, .ack = 4001, .win = SHUT);
	expect_state("ESTABLISHED");
}

TEST(window_reopens_in_useful_steps) /* 3.8.6.2.2 */
{
	fill_window();
	read_bytes(999);
	inject(ACK, .seq = 4001, .ack = 1, .len = 1);
	expect(ACK, .seq = 1, .ack = 4001, .win = SHUT);
	read_bytes(1);
	expect(ACK, .seq = 1, .ack = 4001, .win = 1000);
	read_bytes(500);
	expect_nothing();
	read_bytes(2500);
	expect(ACK, .seq = 1, .ack = 4001, .win = 4000);
}

TEST(shut_window_still_takes_ack_fin_and_rst) /* 3.10.7.4 */
{
	fill_window();
	send_bytes(10);
	expect(ACK | PSH, .seq = 1, .ack = 4001, .len = 10, .win = SHUT);
	inject(ACK, .seq = 4001, .ack = 11, .len = 5);
	expect(ACK, .seq = 11, .ack = 4001, .win = SHUT);
	assert_int_equal(tw_tcp_queued(&tcp), 0);
	inject(ACK | FIN, .seq = 4001, .ack = 11);
	expect(ACK, .seq = 11, .ack = 4002, .win = SHUT);
	inject(RST, .seq = 4002);
	assert_int_equal(tw_tcp_error(&tcp), EPIPE);
	read_bytes(4000);
}

TEST(right_edge_stays_when_the_limit_falls) /* 3.8.6 */
{
	config.receive_limit = 8000;
	establish(0);
	config.receive_limit = 2000;
	tw_tcp_reconfigure(&tcp, &io, &config);
	inject(ACK, .seq = 1, .ack = 1, .len = 3000);
	expect(ACK, .seq = 1, .ack = 3001, .win = 5000);
}

TEST(rounding_cannot_keep_a_scaled_window_open) /* RFC 7323 2.4 */
{
	config.receive_limit = 2048;
	accept_syn(LINE(SYN, .mss = MSS, .scale = 1));
	for (uint32_t seq = 1; seq < 5000; seq++) {
		discard_output();
		inject(ACK, .seq = seq, .ack = 1, .len = 1);
		io.now += MS(40);
		tw_tcp_run_timers(&tcp, &io);
	}
	discard_output();
	assert_in_range(tw_stream_length(&rx), 2048, 2048 + 512 + 64);
}

TEST(early_data_gives_way_when_the_pool_is_empty)
{
	pool.chunks = 2;
	establish(0);
	inject(ACK, .seq = 20001, .ack = 1, .len = 10);
	expect(ACK, .seq = 1, .ack = 1);
	inject(ACK, .seq = 40001, .ack = 1, .len = 10);
	expect(ACK, .seq = 1, .ack = 1);
	inject(ACK, .seq = 1, .ack = 1, .len = 16000);
	expect(ACK, .seq = 1, .ack = 16001);
	inject(ACK | FIN, .seq = 16001, .ack = 1, .len = 1000);
	expect_state("ESTABLISHED");
	assert_int_equal(counters.drop_no_memory, 3);
	read_bytes(16000);
}

TEST(only_an_exact_reset_resets) /* RFC 5961 3.2 */
{
	establish(0);
	inject(RST, .seq = 0);
	inject(RST, .seq = 70000);
	inject(RST, .seq = 2);
	expect(ACK, .seq = 1, .ack = 1);
	expect_state("ESTABLISHED");
	inject(RST, .seq = 1);
	assert_int_equal(tw_tcp_error(&tcp), ECONNRESET);
	assert_true(tw_tcp_rx_ended(&tcp));
	assert_int_equal(counters.drop_reset, 3);
}

TEST(syn_is_challenged_but_not_too_often) /* RFC 5961 4.2, 7 */
{
	establish(0);
	inject(SYN, .seq = 1);
	expect(ACK, .seq = 1, .ack = 1);
	io.now += MS(499);
	inject(SYN, .seq = 999999);
	io.now += MS(1);
	inject(SYN, .seq = 999999);
	expect(ACK, .seq = 1, .ack = 1);
	expect_state("ESTABLISHED");
	assert_int_equal(counters.challenge_acks_limited, 1);
}

TEST(data_with_an_impossible_ack_is_dropped) /* RFC 5961 5.2 */
{
	establish(5000);
	inject(ACK, .seq = 1, .ack = 2, .len = 10);
	expect(ACK, .seq = 1, .ack = 1);
	io.now += SECONDS(1);
	inject(ACK, .seq = 1, .ack = -5000, .len = 10);
	expect(ACK, .seq = 1, .ack = 1);
	inject(PSH, .seq = 1, .len = 10);
	expect_unread(0);
	inject(ACK | TW_TCP_URG, .seq = 1, .ack = -4999, .len = 10);
	read_bytes(10);
}

TEST(segments_outside_the_window_are_answered) /* 3.10.7.4, 3.8.4 */
{
	establish(0);
	inject(ACK, .seq = 0, .ack = 1);
	expect(ACK, .seq = 1, .ack = 1);
	inject(ACK, .seq = 65537, .ack = 1, .len = 10);
	expect(ACK, .seq = 1, .ack = 1);
	assert_int_equal(counters.drop_beyond_window, 1);
	assert_int_equal(tw_pool_used(&pool), 0);
}

static uint32_t expect_quick_acks(uint32_t seq, uint32_t ack)
{
	for (int i = 0; i < 16; i++, seq++) {
		inject(ACK, .seq = seq, .ack = ack, .len = 1);
		expect(ACK, .seq = ack, .ack = seq + 1);
	}
	inject(ACK, .seq = seq, .ack = ack, .len = 1);
	expire_after(MS(40));
	expect(ACK, .seq = ack, .ack = seq + 1);
	return seq + 1;
}

TEST(acks_are_quick_after_a_start_a_pause_and_a_loss)
{
	uint32_t seq;

	accept_syn(LINE(SYN));
	discard_output();
	seq = expect_quick_acks(1, 1);
	io.now += SECONDS(1);
	seq = expect_quick_acks(seq, 1);
	inject(ACK, .seq = 1, .ack = 1, .len = 1);
	expect(ACK, .seq = 1, .ack = seq);
	expect_quick_acks(seq, 1);
}

TEST(prompt_answers_end_quick_acks_and_the_option_restores_them)
{
	accept_syn(LINE(SYN));
	discard_output();
	inject(ACK, .seq = 1, .ack = 1, .len = 1);
	expect(ACK, .seq = 1, .ack = 2);
	send_bytes(1);
	discard_output();
	inject(ACK, .seq = 2, .ack = 2, .len = 1);
	expect_nothing();
	tw_tcp_set_quickack(&tcp, &io, true);
	tw_tcp_flush(&tcp, &io);
	expect(ACK, .seq = 2, .ack = 3);
	expect_quick_acks(3, 2);
}

TEST(a_thrifty_receiver_leaves_chunks_for_sending)
{
	io.thrifty = true;
	establish(0);
	pool.chunks = 32;
	pool.state->high_water = 28;
	inject(ACK, .seq = 1, .ack = 1, .len = 1000);
	inject(ACK, .seq = 1001, .ack = 1, .len = TW_CHUNK_BYTES - 1000);
	discard_output();
	inject(ACK, .seq = TW_CHUNK_BYTES + 1, .ack = 1, .len = 1);
	expect_unread(TW_CHUNK_BYTES);
	assert_int_equal(counters.drop_no_memory, 1);
	assert_int_equal(tw_tcp_write(&tcp, &io, next_bytes(40000), 40000), 2 * TW_CHUNK_BYTES);
	while (pool.state->free_count < 28)
		tw_pool_give(&pool, pool.state->free_count + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(one_segment_is_acked_late),
		SCRIPT(second_segment_is_acked_at_once),
		SCRIPT(a_batch_gets_one_ack),
		SCRIPT(early_data_is_acked_at_once_and_delivered_in_order),
		SCRIPT(overlaps_are_delivered_once),
		SCRIPT(holes_are_bounded_and_the_nearest_are_kept),
		SCRIPT(window_reopens_in_useful_steps),
		SCRIPT(shut_window_still_takes_ack_fin_and_rst),
		SCRIPT(right_edge_stays_when_the_limit_falls),
		SCRIPT(rounding_cannot_keep_a_scaled_window_open),
		SCRIPT(early_data_gives_way_when_the_pool_is_empty),
		SCRIPT(only_an_exact_reset_resets),
		SCRIPT(syn_is_challenged_but_not_too_often),
		SCRIPT(data_with_an_impossible_ack_is_dropped),
		SCRIPT(segments_outside_the_window_are_answered),
		SCRIPT(acks_are_quick_after_a_start_a_pause_and_a_loss),
		SCRIPT(prompt_answers_end_quick_acks_and_the_option_restores_them),
		SCRIPT(a_thrifty_receiver_leaves_chunks_for_sending),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
