// SPDX-License-Identifier: MIT
/* The SACK and D-SACK blocks that we send. */
#include "script.h"

#define arrive(from, to)	 feed(ACK, .seq = (from), .ack = 1, .len = (to) - (from))
#define expect_blocks(next, ...) expect(ACK, .seq = 1, .ack = (next), .sack = { __VA_ARGS__ })

static void open_selective(void)
{
	config.sack = true;
	negotiate();
}

TEST(the_newest_block_comes_first) /* RFC 2018 4 */
{
	open_selective();
	arrive(3001, 4001);
	expect_blocks(1, 3001, 4001);
	arrive(1001, 2001); /* across 2^31 */
	expect_blocks(1, 1001, 2001, 3001, 4001);
	arrive(5001, 6001);
	expect_blocks(1, 5001, 6001, 1001, 2001, 3001, 4001);
	arrive(2001, 3001);
	expect_blocks(1, 1001, 4001, 5001, 6001);
	arrive(1, 1001);
	expect_blocks(4001, 5001, 6001);
	arrive(4001, 5001);
	expect(ACK, .seq = 1, .ack = 6001);
	read_bytes(6000);
}

TEST(four_blocks_fit_or_three_beside_timestamps) /* RFC 2018 3 */
{
	for (int stamped = 0; stamped < 2; stamped++) {
		config.timestamps = stamped;
		open_selective();
		for (uint32_t seq = 10; seq <= 50; seq += 10) {
			discard_output();
			arrive(seq, seq + 1);
		}
		expect_blocks(1, 50, 51, 40, 41, 30, 31, 20, stamped ? 0 : 21);
		tw_tcp_abort(&tcp, &io, 0);
		discard_output();
	}
}

TEST(duplicates_are_reported_once) /* RFC 2883 4.1 */
{
	open_selective();
	arrive(1, 501);
	arrive(1, 501);
	expect_blocks(501, 1, 501);
	arrive(1, 101);
	expect_blocks(501, 1, 101);
	arrive(1001, 2001);
	expect_blocks(501, 1001, 2001);
	arrive(1001, 1501);
	expect_blocks(501, 1001, 1501, 1001, 2001);
	assert_int_equal(counters.dsacks_out, 3);
}

TEST(only_the_repeated_part_is_reported) /* RFC 2883 4.2 */
{
	open_selective();
	arrive(1, 501);
	arrive(401, 601);
	expect_blocks(601, 401, 501);
	arrive(1001, 2001);
	discard_output();
	arrive(901, 1101);
	expect_blocks(601, 1001, 1101, 901, 2001);
	arrive(601, 1001);
	expect_blocks(2001, 901, 1001);
	read_bytes(2000);
}

TEST(data_carries_the_blocks_that_fit) /* RFC 2018 4, RFC 9293 3.7.1 */
{
	open_selective();
	arrive(101, 201);
	discard_output();
	arrive(301, 401);
	discard_output();
	send_bytes(2 * MSS - 19);
	expect_full(1, 1);
	expect(ACK | PSH, .seq = 1001, .ack = 1, .len = MSS - 19, .sack = { 301, 401 });
}

TEST(a_block_that_cannot_be_kept_is_not_reported) /* RFC 2018 8 */
{
	pool.chunks = 2;
	open_selective();
	for (uint32_t seq = 10; seq <= 50; seq += 10) {
		discard_output();
		arrive(seq, seq + 1);
	}
	expect_blocks(1, 40, 41, 30, 31, 20, 21, 10, 11);
	arrive(5, 6);
	expect_blocks(1, 5, 6, 30, 31, 20, 21, 10, 11);
	assert_int_equal(counters.drop_too_many_holes, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(the_newest_block_comes_first),
		SCRIPT(four_blocks_fit_or_three_beside_timestamps),
		SCRIPT(duplicates_are_reported_once),
		SCRIPT(only_the_repeated_part_is_reported),
		SCRIPT(data_carries_the_blocks_that_fit),
		SCRIPT(a_block_that_cannot_be_kept_is_not_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
