// SPDX-License-Identifier: MIT
/* TIME-WAIT, kept as remains and revived. A bare section number is one of RFC 9293. */
#include <string.h>

#include "script.h"
#include "tcp/time_wait.h"

static struct tw_tcp_remains remains;
static uint64_t deadline;

static void bury(void)
{
	remains = tw_tcp_remains_of(&tcp);
	deadline = tw_tcp_deadline(&tcp);
	memset(&tcp, 0x5a, sizeof(tcp));
}

static void revive_after(uint64_t delay)
{
	io.now += delay;
	tw_tcp_revive(&tcp, &io, &remains, deadline);
	expect_state("TIME-WAIT");
	assert_false(tw_tcp_wants_flush(&tcp));
	assert_int_equal(tw_tcp_deadline(&tcp), deadline);
}

/* After 10 bytes out and 20 in. Returns the window of the last ACK. */
static int reach_time_wait(bool stamped)
{
	uint32_t ts = stamped ? PEER_TS + 5 : 0;
	int window;

	config.timestamps = config.sack = stamped;
	negotiate();
	send_bytes(10);
	tw_tcp_shutdown(&tcp, &io);
	assert_int_equal(discard_output(), 2);
	feed(ACK | FIN, .seq = 1, .ack = 12, .len = 20, .ts = ts);
	read_bytes(20);
	window = expect(ACK, .seq = 12, .ack = 22).window;
	tw_tcp_close(&tcp, &io);
	assert_int_equal(tw_pool_used(&pool), 0);
	bury();
	return window;
}

TEST(a_repeated_fin_is_answered_as_before_and_starts_the_wait_again) /* 3.10.7.4 */
{
	int window = reach_time_wait(true);

	revive_after(SECONDS(30));
	inject(ACK | FIN, .seq = 1, .ack = 12, .len = 20, .ts = PEER_TS + 9);
	expect(ACK, .seq = 12, .ack = 22, .win = window, .echo = PEER_TS + 9);
	bury();
	revive_after(SECONDS(1));
	expire_after(SECONDS(59));
	expect_state("CLOSED");
	assert_int_equal(tw_tcp_error(&tcp), 0);
}

TEST(nothing_else_changes_the_wait) /* RFC 1337 3 */
{
	reach_time_wait(false);
	revive_after(SECONDS(30));
	inject(RST, .seq = 22);
	inject(ACK, .seq = 22, .ack = 12);
	inject(ACK, .seq = 22, .ack = 12, .len = 100);
	assert_int_equal(tw_pool_used(&pool), 0);
	expire_after(SECONDS(30));
	expect_state("CLOSED");
}

TEST(the_ration_of_challenges_is_remembered) /* RFC 5961 7 */
{
	reach_time_wait(false);
	revive_after(0);
	inject(SYN, .seq = 0);
	expect(ACK, .seq = 12, .ack = 22);
	bury();
	revive_after(MS(499));
	inject(SYN, .seq = 0);
	bury();
	revive_after(MS(1));
	inject(SYN, .seq = 0);
	expect(ACK, .seq = 12, .ack = 22);
}

static bool reopens(struct line line)
{
	struct tw_segment segment = peer_segment(line);
	bool verdict = tw_tcp_reopens(&remains, &segment);

	revive_after(0);
	assert_int_equal(tw_tcp_input(&tcp, &io, &segment), !verdict);
	return verdict;
}

TEST(a_later_number_reopens) /* 3.6.1 */
{
	reach_time_wait(false);
	assert_false(reopens(LINE(SYN, .seq = 22)));
	assert_false(reopens(LINE(SYN, .seq = 0, .ts = PEER_TS + 100)));
	assert_false(reopens(LINE(SYN | ACK, .seq = 23)));
	assert_false(reopens(LINE(SYN | RST, .seq = 23)));
	assert_true(reopens(LINE(SYN, .seq = 23)));
	assert_true(reopens(LINE(SYN, .seq = 100000)));
}

TEST(timestamps_that_differ_decide) /* RFC 6191 2 */
{
	reach_time_wait(true);
	assert_false(reopens(LINE(SYN, .seq = 1000, .ts = PEER_TS + 4)));
	assert_false(reopens(LINE(SYN, .seq = 0, .ts = PEER_TS + 5)));
	assert_true(reopens(LINE(SYN, .seq = 1000, .ts = PEER_TS + 5)));
	assert_true(reopens(LINE(SYN, .seq = 1000)));
	assert_true(reopens(LINE(SYN, .seq = 0, .ts = PEER_TS + 1000)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(a_repeated_fin_is_answered_as_before_and_starts_the_wait_again),
		SCRIPT(nothing_else_changes_the_wait),
		SCRIPT(the_ration_of_challenges_is_remembered),
		SCRIPT(a_later_number_reopens),
		SCRIPT(timestamps_that_differ_decide),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
