// SPDX-License-Identifier: MIT
/* The sender with SACK, and no timestamps. A bare section number is one of RFC 8985. */
#include "script.h"

#define sack(next, ...) inject(ACK, .seq = 1, .ack = (next), .sack = { __VA_ARGS__ })
#define SLACK		MS(2)

/* The initial window leaves, and a round trip passes. */
static void send_ten_of(size_t length)
{
	config.sack = true;
	negotiate();
	send_bytes(length);
	assert_int_equal(discard_output(), 10);
	io.now += RTT;
}

TEST(three_sacked_segments_resend_every_hole) /* 6.2, RFC 6675 5 */
{
	send_ten_of(10000);
	sack(1, 1001, 2001);
	sack(1, 3001, 4001, 1001, 2001); /* the hole at 2^32 */
	sack(1, 5001, 10001, 3001, 4001, 1001, 2001);
	expect_full(1, 1);
	expect_full(2001, 1);
	expect_full(4001, 1);
	assert_int_equal(stats().ssthresh, 5000);
	io.now += RTT;
	inject(ACK, .seq = 1, .ack = 10001);
	assert_int_equal(stats().cwnd, 5000);
	assert_int_equal(counters.fast_recoveries, 1);
	assert_int_equal(tw_pool_used(&pool), 0);
	expect_no_timer();
}

TEST(fewer_wait_for_the_reordering_window) /* 6.2, RFC 3042 2 */
{
	send_ten_of(20000);
	sack(1, 1001, 2001);
	expect_full(10001, 1);
	expire_after(RTT / 4 + SLACK);
	expect_full(1, 1);
}

TEST(once_reordering_is_seen_a_count_is_not_enough) /* 6.2 */
{
	send_ten_of(10000);
	sack(1, 1001, 2001);
	inject(ACK, .seq = 1, .ack = 2001);
	sack(2001, 3001, 10001);
	io.now += RTT / 4 - 1;
	inject(ACK, .seq = 1, .ack = 10001);
	assert_int_equal(counters.fast_recoveries, 0);
}

TEST(the_rate_falls_in_proportion) /* RFC 6937 3 */
{
	static const size_t sent[] = { 1, 1, 1, 0, 1, 0, 1, 0, 0, 1, 1 };

	send_ten_of(40000);
	for (uint32_t i = 0; i < sizeof(sent) / sizeof(*sent); i++) {
		sack(1, 1001, 2001 + i * MSS);
		assert_int_equal(discard_output(), sent[i]);
	}
	assert_int_equal(counters.retransmits, 1);
	assert_int_equal(stats().in_flight - stats().sacked, stats().ssthresh);
}

TEST(a_lost_retransmission_is_found) /* 3.3 */
{
	send_ten_of(11000);
	sack(1, 1001, 10001);
	expect_full(1, 1);
	expect(ACK | PSH, .seq = 10001, .ack = 1, .len = MSS);
	io.now += RTT;
	sack(1, 1001, 11001);
	expect_full(1, 1);
	assert_int_equal(counters.resends_lost, 1);
	assert_int_equal(counters.timeouts, 0);
	assert_int_equal(stats().ssthresh, 5000);
}

TEST(a_lost_tail_is_probed) /* 7.2, 7.3, 3.4 */
{
	send_ten_of(10000);
	inject(ACK, .seq = 1, .ack = 7001);
	expire_after(2 * RTT + SLACK);
	expect(ACK | PSH, .seq = 9001, .ack = 1, .len = MSS);
	io.now += RTT;
	sack(7001, 9001, 10001);
	expect_full(7001, 1);
	io.now += RTT;
	sack(8001, 9001, 10001);
	expect_full(8001, 1);
	assert_int_equal(counters.timeouts, 0);
}

TEST(a_probe_is_new_data_if_there_is_any_and_comes_once) /* 7.3 */
{
	send_ten_of(20000);
	expire_after(RTT + SLACK);
	expect_full(10001, 1);
	time_out();
	expect_full(1, 1);
	assert_int_equal(counters.tail_probes, 1);
}

static void probe_lone_segment(void)
{
	config.sack = true;
	negotiate();
	send_bytes(10);
	discard_output();
	time_out(); /* 7.2: its ACK may be delayed */
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 10);
	assert_int_equal(counters.timeouts, 0);
	inject(ACK, .seq = 1, .ack = 11);
	send_bytes(10);
	discard_output();
}

TEST(a_probe_that_repaired_a_loss_lowers_the_window) /* 7.4.2 */
{
	probe_lone_segment();
	inject(ACK, .seq = 1, .ack = 21);
	assert_int_equal(stats().cwnd, 2 * MSS);
}

TEST(a_needless_probe_costs_nothing) /* 7.4.2 */
{
	probe_lone_segment();
	sack(11, 1, 11);
	inject(ACK, .seq = 1, .ack = 21);
	assert_int_equal(stats().cwnd, 10 * MSS);
}

TEST(a_lost_fin_is_probed) /* 7.3 */
{
	config.sack = true;
	negotiate();
	send_bytes(10);
	tw_tcp_shutdown(&tcp, &io);
	discard_output();
	time_out();
	expect(ACK | PSH | FIN, .seq = 1, .ack = 1, .len = 10);
}

TEST(dsack_undoes_a_recovery_and_widens_the_window) /* 6.2, RFC 3708 3 */
{
	send_ten_of(10000);
	sack(1, 1001, 10001);
	expect_full(1, 1);
	inject(ACK, .seq = 1, .ack = 10001);
	assert_int_equal(stats().cwnd, 5000);
	sack(10001, 2001, 3001); /* the network's own copy */
	assert_int_equal(stats().cwnd, 5000);
	sack(10001, 1, 1001);
	assert_int_equal(stats().cwnd, 10000);
	assert_int_equal(counters.recoveries_undone, 1);

	send_bytes(10000);
	discard_output();
	io.now += RTT;
	sack(10001, 11001, 20001);
	expire_after(RTT / 2 + SLACK);
	expect_full(10001, 1);
}

TEST(invalid_blocks_are_ignored) /* RFC 2018 3 */
{
	send_ten_of(10000);
	sack(1, 5001, 2001, 2001, 10002, 3001, 3001, 1, 9001);
	sack(1, 0x80000000, 0x80001000, -100, 5001);
	assert_int_equal(counters.drop_sack_block, 6);
	assert_int_equal(stats().sacked, 0);
}

/* Stamps wrap in 537 s, and a peer that answers without acknowledging can stall for longer. */
TEST(a_long_stall_does_not_make_each_ack_cause_a_copy)
{
	uint64_t end;

	send_ten_of(10000);
	sack(1, 9001, 10001);
	for (end = io.now + SECONDS(800); io.now < end;) {
		expire_after(tw_tcp_deadline(&tcp) - io.now);
		assert_in_range(discard_output(), 1, 10);
		io.now += 2 * RTT;
		inject(ACK, .seq = 1, .ack = 1);
		expect_nothing();
	}
	assert_int_equal(counters.resends_lost, 0);
}

TEST(a_time_out_distrusts_the_blocks) /* RFC 2018 8 */
{
	send_ten_of(10000);
	sack(1, 1001, 10001);
	expect_full(1, 1);
	inject(ACK, .seq = 1, .ack = 1001);
	time_out();
	expect_full(1001, 1);
	assert_int_equal(counters.sack_renegings, 1);
	io.now += RTT;
	sack(2001, 3001, 4001);
	expect_full(2001, 1);
	expect_full(4001, 2);
}

TEST(thousands_of_one_byte_holes_fill_one_chunk)
{
	send_ten_of(10000);
	for (uint32_t seq = 2; seq < 10000; seq += 2) {
		sack(1, seq, seq + 1);
		assert_in_range(discard_output(), 0, TW_TCP_BURSTS);
	}
	assert_true(counters.drop_sack_no_room);
	assert_in_range(stats().sacked, 1, TW_TCP_BURSTS);
	assert_int_equal(tw_pool_used(&pool), 2);
	inject(ACK, .seq = 1, .ack = 10001);
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(short_segments_are_resent_as_one)
{
	config.sack = config.nodelay = true;
	negotiate();
	for (int i = 0; i < 2000; i++, io.now++) {
		send_bytes(1);
		discard_output();
	}
	io.now += RTT;
	sack(1, 501, 2001);
	expire_after(RTT / 4 - 1500 +
		     SLACK); /* the last of the lost left 1,500 us before the rest */
	expect(ACK, .seq = 1, .ack = 1, .len = 500);
}

TEST(recovery_needs_no_chunk)
{
	pool.chunks = 2;
	send_ten_of(10000);
	sack(1, 1001, 2001, 3001, 4001, 5001, 6001, 9001, 10001);
	assert_true(counters.drop_sack_no_room);
	expire_after(RTT / 4 + SLACK);
	expect_full(1, 1);
	discard_output();
	time_out();
	expect_full(1, 1);
	for (uint32_t ack = 1001; ack <= 10001; ack += MSS) {
		io.now += MS(1);
		inject(ACK, .seq = 1, .ack = ack);
		discard_output();
		assert_true(ack == 10001 ||
			    stats().lost < stats().in_flight); /* something is out */
	}
	assert_int_equal(counters.timeouts, 1);
}

TEST(an_engine_gets_the_room_that_blocks_make) /* RFC 6675 5 */
{
	config.sack = config.delegated = true;
	negotiate();
	assert_int_equal(tw_tcp_sent(&tcp, &io, next_bytes(10000), 10000), 0);
	io.now += RTT;
	sack(1, 1001, 2001);
	assert_int_equal(tw_tcp_send_limit(&tcp), OWN_ISN + 11001);
	sack(1, 1001, 10001);
	expect_full(1, 1);
	assert_int_equal(tw_tcp_send_limit(&tcp), OWN_ISN + 14001);
}

TEST(unknown_bytes_are_no_probe)
{
	config.sack = config.delegated = true;
	negotiate();
	assert_int_equal(tw_tcp_sent_unknown(&tcp, &io, 5000), 0);
	expire_after(2 * RTT + SLACK);
	expect_nothing();
	assert_int_equal(counters.tail_probes, 0);
}

TEST(both_tables_survive_a_rebuild_of_the_pool)
{
	send_ten_of(10000);
	sack(1, 1001, 1002, 2001, 2002, 3001, 3002);
	for (uint32_t seq = 10; seq <= 50; seq += 10) {
		inject(ACK, .seq = seq, .ack = 1, .len = 1);
		discard_output();
	}
	tw_pool_rebuild_begin(&pool);
	tw_tcp_keep(&tcp, &pool);
	tw_stream_keep(&pool, &rx);
	tw_pool_rebuild_end(&pool);
	assert_int_equal(tw_pool_used(&pool), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(three_sacked_segments_resend_every_hole),
		SCRIPT(fewer_wait_for_the_reordering_window),
		SCRIPT(once_reordering_is_seen_a_count_is_not_enough),
		SCRIPT(the_rate_falls_in_proportion),
		SCRIPT(a_lost_retransmission_is_found),
		SCRIPT(a_lost_tail_is_probed),
		SCRIPT(a_probe_is_new_data_if_there_is_any_and_comes_once),
		SCRIPT(a_probe_that_repaired_a_loss_lowers_the_window),
		SCRIPT(a_needless_probe_costs_nothing),
		SCRIPT(a_lost_fin_is_probed),
		SCRIPT(dsack_undoes_a_recovery_and_widens_the_window),
		SCRIPT(invalid_blocks_are_ignored),
		SCRIPT(a_long_stall_does_not_make_each_ack_cause_a_copy),
		SCRIPT(a_time_out_distrusts_the_blocks),
		SCRIPT(thousands_of_one_byte_holes_fill_one_chunk),
		SCRIPT(short_segments_are_resent_as_one),
		SCRIPT(recovery_needs_no_chunk),
		SCRIPT(an_engine_gets_the_room_that_blocks_make),
		SCRIPT(unknown_bytes_are_no_probe),
		SCRIPT(both_tables_survive_a_rebuild_of_the_pool),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
