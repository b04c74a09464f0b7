// SPDX-License-Identifier: MIT
/* Connections whose new data an engine sends. */
#include <string.h>

#include "script.h"

static void delegate(int peer_window)
{
	config.delegated = true;
	establish(peer_window);
}

static void reflect(size_t length)
{
	assert_int_equal(tw_tcp_sent(&tcp, &io, next_bytes(length), length), 0);
}

static void lose_reflection(size_t length)
{
	assert_int_equal(tw_tcp_sent_unknown(&tcp, &io, length), 0);
}

TEST(the_limit_is_the_lesser_window)
{
	delegate(4000);
	assert_false(tw_tcp_may_send(&tcp, 1));
	assert_int_equal(tw_tcp_send_limit(&tcp), OWN_ISN + 4001);
	reflect(100);
	assert_int_equal(tw_tcp_next_seq(&tcp), OWN_ISN + 101);
	inject(ACK, .seq = 1, .ack = 101, .win = 50000);
	assert_int_equal(tw_tcp_send_limit(&tcp), OWN_ISN + 10101);
}

TEST(reflections_are_kept_beyond_every_limit)
{
	config.send_limit = 1024;
	delegate(1000);
	reflect(700);
	reflect(1800);
	expire_after(RTO);
	expect_full(1, 1);
	inject(ACK, .seq = 1, .ack = 1001, .win = 5000);
	expect_full(1001, 1);
	expect(ACK | PSH, .seq = 2001, .ack = 1, .len = 500);
}

TEST(acks_try_both_sides_of_an_overrun_window_while_the_peer_is_not_heard)
{
	delegate(1000);
	reflect(1500);
	inject(ACK, .seq = 1, .ack = 1, .len = 10);
	for (int retry = 1; retry <= 4; retry++) {
		while (counters.timeouts < (uint64_t)retry) {
			expire_after(tw_tcp_deadline(&tcp) - io.now);
			discard_output();
		}
		inject(ACK, .seq = 1, .ack = 1501, .len = 5);
		expect(ACK, .seq = retry % 2 ? 1001 : 1501, .ack = 11);
	}
}

TEST(a_reflection_does_not_stand_for_an_ack)
{
	struct tw_segment ack;

	delegate(0);
	inject(ACK, .seq = 1, .ack = 1, .len = 10);
	assert_int_equal(tw_tcp_advertise(&tcp, &io), 65535);
	assert_int_equal(tw_tcp_ack_number(&tcp), PEER_ISN + 11);
	assert_int_equal(stats().receive_window, 65535);
	reflect(5);
	expire_after(MS(40));
	ack = expect(ACK, .seq = 6, .ack = 11);
	assert_true(tw_tcp_is_plain_ack(&tcp, &ack));
	tw_tcp_shutdown(&tcp, &io);
	expect(ACK | FIN, .seq = 6, .ack = 11);
	inject(ACK | FIN, .seq = 11, .ack = 7);
	ack = expect(ACK, .seq = 7, .ack = 12);
	assert_false(tw_tcp_is_plain_ack(&tcp, &ack)); /* the engine does not count a FIN */
	assert_int_equal(tw_tcp_sent(&tcp, &io, "x", 1), -EINVAL);
}

TEST(a_shut_window_is_probed_with_nothing_queued) /* RFC 9293 3.8.6.1 */
{
	delegate(5000);
	reflect(100);
	inject(ACK, .seq = 1, .ack = 101, .win = SHUT);
	for (int i = 0; i < 3; i++) {
		struct tw_segment probe;

		expire_after(RTO << i);
		probe = expect(ACK, .seq = 100, .ack = 1);
		assert_false(tw_tcp_is_plain_ack(&tcp, &probe));
		inject(ACK, .seq = 1, .ack = 101);
	}
	inject(ACK, .seq = 1, .ack = 101, .win = 10); /* which may be too little for the engine */
	expire_after(RTO);
	expect(ACK, .seq = 100, .ack = 1);
	inject(ACK, .seq = 1, .ack = 101, .win = 5000);
	expect_no_timer();
}

TEST(unknown_bytes_that_arrive_do_no_harm)
{
	delegate(0);
	reflect(100);
	lose_reflection(50000);
	reflect(100);
	assert_int_equal(tw_pool_used(&pool), 2);
	expire_after(RTO);
	expect(ACK, .seq = 1, .ack = 1, .len = 100);
	inject(ACK, .seq = 1, .ack = 50101);
	expect(ACK | PSH, .seq = 50101, .ack = 1, .len = 100);
	inject(ACK, .seq = 1, .ack = 50201);
	expect_state("ESTABLISHED");
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(unknown_bytes_that_are_needed_reset)
{
	delegate(0);
	lose_reflection(100);
	reflect(100);
	for (int i = 0; i < 3; i++)
		inject(ACK, .seq = 1, .ack = 1);
	for (int i = 0; i < 3; i++) {
		expire_after(RTO << i);
		expect(ACK, .seq = 0, .ack = 1);
		inject(ACK, .seq = 1, .ack = 1);
	}
	expire_after(RTO << 3);
	expect(RST | ACK, .seq = 1, .ack = 1);
	assert_int_equal(tw_tcp_error(&tcp), ECONNABORTED);
	assert_int_equal(counters.abort_unknown_bytes, 1);
}

TEST(bytes_that_turn_up_late_can_be_resent)
{
	/* The middle of a gap, its start, its end, and then what is left on both sides at once. */
	static const struct tw_seq_range late[] = { { 40, 60 }, { 0, 10 }, { 90, 100 }, { 5, 95 } };
	uint8_t bytes[100];

	delegate(0);
	memcpy(bytes, next_bytes(sizeof(bytes)), sizeof(bytes));
	lose_reflection(sizeof(bytes));
	reflect(100);
	for (size_t i = 0; i < 4; i++) {
		assert_int_not_equal(tcp.unknown_count, 0);
		tw_tcp_learn(&tcp, &io, OWN_ISN + 1 + late[i].start, bytes + late[i].start,
			     late[i].end - late[i].start);
	}
	expire_after(RTO);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 200);
}

TEST(late_bytes_never_replace_known_ones)
{
	static const uint8_t wrong[100];

	delegate(0);
	reflect(100);
	lose_reflection(100);
	tw_tcp_learn(&tcp, &io, OWN_ISN + 1, wrong, sizeof(wrong));
	expire_after(RTO);
	expect(ACK, .seq = 1, .ack = 1, .len = 100);
	inject(ACK, .seq = 1, .ack = 201);
	tw_tcp_learn(&tcp, &io, OWN_ISN + 101, wrong, sizeof(wrong));
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(bytes_with_no_chunk_become_unknown)
{
	pool.chunks = 1;
	delegate(0);
	reflect(100);
	assert_int_equal(counters.unknown_bytes, 100);
	pool.chunks = 2;
	reflect(100);
	inject(ACK, .seq = 1, .ack = 101);
	expire_after(RTO);
	expect(ACK | PSH, .seq = 101, .ack = 1, .len = 100);
}

TEST(too_many_gaps_never_yield_wrong_bytes)
{
	delegate(0);
	for (int gap = 0; gap < 10; gap++) {
		lose_reflection(10);
		reflect(10);
	}
	inject(ACK, .seq = 1, .ack = 161);
	expire_after(RTO);
	expect(ACK, .seq = 160, .ack = 1);
	inject(ACK, .seq = 1, .ack = 191);
	expect(ACK | PSH, .seq = 191, .ack = 1, .len = 10);
}

TEST(a_gap_longer_than_the_stream_is_survived)
{
	delegate(0);
	reflect(100);
	lose_reflection(TW_MIB(4) -
			100); /* so that the next bytes would share an entry with the first */
	reflect(100);
	assert_int_equal(tw_tcp_sent_unknown(&tcp, &io, 1UL << 31), -EINVAL);
	expire_after(RTO);
	expect(ACK, .seq = 1, .ack = 1, .len = 100);
	inject(ACK, .seq = 1, .ack = TW_MIB(4) + 101);
	assert_int_equal(tw_pool_used(&pool), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(the_limit_is_the_lesser_window),
		SCRIPT(reflections_are_kept_beyond_every_limit),
		SCRIPT(acks_try_both_sides_of_an_overrun_window_while_the_peer_is_not_heard),
		SCRIPT(a_reflection_does_not_stand_for_an_ack),
		SCRIPT(a_shut_window_is_probed_with_nothing_queued),
		SCRIPT(unknown_bytes_that_arrive_do_no_harm),
		SCRIPT(unknown_bytes_that_are_needed_reset),
		SCRIPT(bytes_that_turn_up_late_can_be_resent),
		SCRIPT(late_bytes_never_replace_known_ones),
		SCRIPT(bytes_with_no_chunk_become_unknown),
		SCRIPT(too_many_gaps_never_yield_wrong_bytes),
		SCRIPT(a_gap_longer_than_the_stream_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
