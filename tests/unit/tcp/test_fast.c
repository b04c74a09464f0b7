// SPDX-License-Identifier: MIT
/* Header prediction, and segments that leave without the core. */
#include "script.h"

static struct tw_tcp_header header_of(struct line line)
{
	struct tw_segment segment = peer_segment(line);

	return (struct tw_tcp_header){
		.seq = tw_be32(segment.seq),
		.ack = tw_be32(segment.ack),
		.offset_flags = TW_TCP_OFFSET_FLAGS(20, segment.flags),
		.window = tw_be16(segment.window),
	};
}

static bool is_predicted(struct line line)
{
	struct tw_tcp_header header = header_of(line);

	return tw_tcp_predicted(&tcp, &header, line.len, false);
}

static void take(struct line line)
{
	struct tw_tcp_header header = header_of(line);

	assert_true(tw_tcp_predicted(&tcp, &header, line.len, false));
	tw_tcp_took(&tcp, tw_tcp_note_of(&header, false), line.len);
}

static void send_fast(size_t length)
{
	assert_true(tw_tcp_may_send(&tcp, length));
	tw_tcp_sent_fast(&tcp, &io, next_bytes(length), length);
}

TEST(only_the_next_plain_data_is_predicted)
{
	struct tw_tcp_header longer;

	config.receive_limit = 2000;
	establish(0);
	send_fast(10);
	for (int flags = 0; flags < 256; flags++)
		assert_int_equal(is_predicted(LINE(flags, .seq = 1, .ack = 1, .len = 1)),
				 (flags & ~PSH) == ACK);
	assert_true(is_predicted(LINE(ACK, .seq = 1, .ack = 11, .len = 2000)));
	assert_false(is_predicted(LINE(ACK, .seq = 1, .ack = 11, .len = 2001)));
	assert_false(is_predicted(LINE(ACK, .seq = 1, .ack = 11, .len = 0)));
	assert_false(is_predicted(LINE(ACK, .seq = 1, .ack = 11, .len = -4)));
	assert_false(is_predicted(LINE(ACK, .seq = 1, .ack = 12, .len = 1)));
	assert_false(is_predicted(LINE(ACK, .seq = 1, .ack = 0, .len = 1)));
	assert_false(is_predicted(LINE(ACK, .seq = 2, .ack = 1, .len = 1)));
	longer = header_of(LINE(ACK, .seq = 1, .ack = 1));
	longer.offset = 0x60;
	assert_false(tw_tcp_predicted(&tcp, &longer, 10, false));
}

TEST(a_hole_or_a_close_ends_prediction)
{
	establish(0);
	inject(ACK, .seq = 11, .ack = 1, .len = 10);
	assert_false(is_predicted(LINE(ACK, .seq = 1, .ack = 1, .len = 10)));
	discard_output();
	inject(ACK, .seq = 1, .ack = 1, .len = 10);
	read_bytes(20);
	assert_true(is_predicted(LINE(ACK, .seq = 21, .ack = 1, .len = 10)));
	tw_tcp_close(&tcp, &io);
	assert_false(is_predicted(LINE(ACK, .seq = 21, .ack = 1, .len = 10)));
	assert_false(tw_tcp_may_send(&tcp, 1));
	discard_output();
}

TEST(nothing_is_predicted_after_the_peers_fin)
{
	establish(0);
	inject(ACK | FIN, .seq = 1, .ack = 1);
	expect(ACK, .seq = 1, .ack = 2);
	assert_false(is_predicted(LINE(ACK, .seq = 2, .ack = 1, .len = 10)));
	assert_true(tw_tcp_may_send(&tcp, 1));
}

TEST(an_echo_needs_no_segment_from_the_core)
{
	establish(0);
	for (uint32_t seq = 1; seq < 200000; seq += 128) {
		take(LINE(ACK | PSH, .seq = seq, .ack = seq, .len = 128));
		assert_int_equal(tw_be32(tw_tcp_fast_seq(&tcp)), OWN_ISN + seq);
		assert_int_equal(tw_be32(tw_tcp_fast_ack(&tcp)), PEER_ISN + seq + 128);
		assert_int_equal(tw_be16(tw_tcp_fast_window(&tcp)), 65535);
		send_fast(128);
		assert_false(tw_tcp_wants_flush(&tcp));
		assert_int_equal(tw_tcp_deadline(&tcp), io.now + stats().rto);
		io.now += 100;
	}
	assert_int_equal(stats().rtt, 100);
	assert_int_equal(stats().in_flight, 128);
	assert_int_equal(counters.segments_predicted, 1563);
}

TEST(taken_segments_are_acked_like_any_others)
{
	establish(0);
	take(LINE(ACK, .seq = 1, .ack = 1, .len = 100));
	assert_true(tw_tcp_wants_flush(&tcp));
	tw_tcp_flush(&tcp, &io);
	expire_after(MS(40));
	expect(ACK, .seq = 1, .ack = 101);
	take(LINE(ACK, .seq = 101, .ack = 1, .len = MSS));
	take(LINE(ACK, .seq = 1101, .ack = 1, .len = MSS));
	tw_tcp_settle(&tcp, &io);
	expect_nothing();
	tw_tcp_flush(&tcp, &io);
	expect(ACK, .seq = 1, .ack = 2101);
}

TEST(a_noted_ack_is_settled_before_the_timers)
{
	establish(0);
	send_fast(10);
	take(LINE(ACK, .seq = 1, .ack = 11, .len = 1));
	assert_false(is_predicted(LINE(ACK, .seq = 2, .ack = 10, .len = 1)));
	io.now += SECONDS(1);
	tw_tcp_run_timers(&tcp, &io);
	assert_int_equal(counters.timeouts, 0);
}

TEST(may_send_obeys_nagle_and_the_noted_window)
{
	establish(0);
	assert_false(tw_tcp_may_send(&tcp, 0));
	assert_false(tw_tcp_may_send(&tcp, MSS + 1));
	assert_false(tw_tcp_may_send(&tcp, (1ULL << 32) + 1));
	send_fast(10);
	assert_false(tw_tcp_may_send(&tcp, 10));
	assert_true(tw_tcp_may_send(&tcp, MSS));
	take(LINE(ACK, .seq = 1, .ack = 11, .len = 1, .win = 50));
	assert_true(tw_tcp_may_send(&tcp, 50));
	assert_false(tw_tcp_may_send(&tcp, 51));
}

TEST(may_send_obeys_cwnd_buffer_cork_and_queue)
{
	config.send_limit = 1500;
	establish(0);
	send_fast(MSS);
	assert_false(tw_tcp_may_send(&tcp, 501));
	config.send_limit = 0;
	config.cork = true;
	tw_tcp_reconfigure(&tcp, &io, &config);
	assert_false(tw_tcp_may_send(&tcp, 1));
	config.cork = false;
	tw_tcp_reconfigure(&tcp, &io, &config);
	for (int i = 0; i < 9; i++)
		send_fast(MSS);
	assert_false(tw_tcp_may_send(&tcp, 1));
	send_bytes(1);
	take(LINE(ACK, .seq = 1, .ack = 10001, .len = 1));
	assert_false(tw_tcp_may_send(&tcp, 1));
	assert_int_equal(tw_tcp_sent(&tcp, &io, "x", 1), -EINVAL);
	tw_tcp_flush(&tcp, &io);
	expect(ACK | PSH, .seq = 10001, .ack = 2, .len = 1);
}

TEST(what_went_fast_is_resent)
{
	establish(0);
	send_fast(10);
	expire_after(RTO);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 10);
	assert_false(tw_tcp_may_send(&tcp, MSS));
}

TEST(a_program_that_never_reads_still_shuts_the_window)
{
	struct line line = LINE(ACK, .seq = 1, .ack = 1, .len = 100);

	config.receive_limit = 4000;
	establish(0);
	for (; is_predicted(line); line.seq += 100, line.ack++) {
		assert_int_equal(
			tw_stream_append(&pool, &rx, peer_segment(line).payload[0].data, 100), 0);
		take(line);
		send_fast(1);
		assert_true(tw_stream_length(&rx) < 8000);
	}
	inject(ACK, .seq = line.seq, .ack = line.ack, .len = 8000);
	expect(ACK, .seq = line.ack, .ack = tw_stream_length(&rx) + 1, .win = SHUT);
	assert_in_range(tw_stream_length(&rx), 4000, 5100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(only_the_next_plain_data_is_predicted),
		SCRIPT(a_hole_or_a_close_ends_prediction),
		SCRIPT(nothing_is_predicted_after_the_peers_fin),
		SCRIPT(an_echo_needs_no_segment_from_the_core),
		SCRIPT(taken_segments_are_acked_like_any_others),
		SCRIPT(a_noted_ack_is_settled_before_the_timers),
		SCRIPT(may_send_obeys_nagle_and_the_noted_window),
		SCRIPT(may_send_obeys_cwnd_buffer_cork_and_queue),
		SCRIPT(what_went_fast_is_resent),
		SCRIPT(a_program_that_never_reads_still_shuts_the_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
