// SPDX-License-Identifier: MIT
/* SYN cookies (RFC 4987 3.6). */
#include "script.h"

static const struct tw_siphash_key key = { { 3, 4 } };
static const struct tw_tuple tuple = { .remote_port = 5, .local_port = 6 };
static struct tw_segment answer, ack, request;

static void capture(void *context __attribute__((unused)), const struct tw_segment *segment)
{
	answer = *segment;
}

/* Leaves the peer's next segment in `ack`. */
static void bake(struct line line)
{
	struct tw_segment syn = peer_segment(line);

	config.timestamps = config.sack = config.ecn = true;
	io.emit = capture;
	tw_tcp_send_cookie(&io, &config, &key, &tuple, &syn);
	expect_state("CLOSED");
	assert_int_equal(answer.ack, PEER_ISN + 1);
	ack = peer_segment(LINE(ACK, .seq = 1, .len = 10, .win = 100, .ts = line.ts,
				.echo = answer.options.ts_value));
	ack.ack = answer.seq + 1;
}

static bool is_good(struct tw_segment segment)
{
	return tw_tcp_check_cookie(&key, &tuple, io.now, &segment, &request);
}

static void redeem(void)
{
	assert_true(is_good(ack));
	tw_tcp_accept_cookie(&tcp, &io, &config, &request);
	assert_true(tw_tcp_input(&tcp, &io, &ack));
	expect_state("ESTABLISHED");
	assert_int_equal(tw_tcp_next_seq(&tcp), ack.ack);
	read_bytes(10);
}

TEST(options_survive_in_the_timestamp)
{
	config.mss = 1460;
	bake(LINE(SYN | ECE | CWR, .mss = 1460, .scale = 7, .permits = true, .ts = 9));
	assert_int_equal(answer.flags, SYN | ACK | ECE);
	assert_int_equal(answer.options.ts_echo, 9);
	assert_in_range(own_ts() - answer.options.ts_value, 0, 63);
	redeem();
	assert_true(stats().sack && stats().ecn && stats().timestamps);
	assert_int_equal(stats().send_window, 100 << 7);
	assert_int_equal(stats().receive_scale, 6);
	assert_int_equal(stats().mss, 1448);
	assert_int_equal(stats().rtt, 0);
}

TEST(options_that_were_not_offered_stay_off)
{
	bake(LINE(SYN, .mss = 100, .ts = 9));
	redeem();
	assert_false(stats().sack || stats().ecn || stats().receive_scale);
	assert_int_equal(stats().mss, 88 - 12);
}

TEST(without_timestamps_only_the_mss_survives)
{
	bake(LINE(SYN | ECE | CWR, .mss = 900, .scale = 7, .permits = true));
	assert_int_equal(answer.flags, SYN | ACK);
	assert_int_equal(answer.options.present, TW_TCP_HAS_MSS);
	redeem();
	assert_int_equal(stats().send_window, 100);
	assert_int_equal(stats().mss, 536);
}

TEST(any_change_spoils_a_cookie)
{
	struct tw_tuple other = { .remote_port = 7, .local_port = 6 };

	bake(LINE(SYN, .mss = MSS, .ts = 9));
	for (int bit = 0; bit < 32; bit++) {
		struct tw_segment forged[] = { ack, ack, ack };

		forged[0].ack ^= 1U << bit;
		forged[1].seq ^= 1U << bit;
		forged[2].options.ts_echo ^= 1U << bit % 6;
		assert_false(is_good(forged[0]) || is_good(forged[1]) || is_good(forged[2]));
	}
	assert_false(tw_tcp_check_cookie(&key, &other, io.now, &ack, &request));
	for (int flags = 0; flags < 2 * ACK; flags++) {
		ack.flags = flags;
		assert_int_equal(is_good(ack), (flags & (SYN | RST | ACK)) == ACK);
	}
}

TEST(a_cookie_goes_stale)
{
	bake(LINE(SYN));
	io.now += TW_TCP_COOKIE_PERIOD;
	assert_true(is_good(ack));
	io.now += TW_TCP_COOKIE_PERIOD;
	assert_false(is_good(ack));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(options_survive_in_the_timestamp),
		SCRIPT(options_that_were_not_offered_stay_off),
		SCRIPT(without_timestamps_only_the_mss_survives),
		SCRIPT(any_change_spoils_a_cookie),
		SCRIPT(a_cookie_goes_stale),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
