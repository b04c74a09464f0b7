// SPDX-License-Identifier: MIT
/* Writing in place. */
#include <string.h>

#include "script.h"

static void *room;

static ssize_t reserve(size_t length)
{
	return tw_tcp_reserve(&tcp, &io, length, &room);
}

static void commit(size_t length)
{
	memcpy(room, next_bytes(length), length);
	tw_tcp_commit(&tcp, &io, length);
	tw_tcp_flush(&tcp, &io);
}

TEST(only_what_is_committed_leaves)
{
	establish(0);
	assert_int_equal(reserve(500), 500);
	tw_tcp_push(&tcp, &io);
	expect_nothing();
	commit(300);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 300);
	expire_after(RTO);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 300);
	inject(ACK, .seq = 1, .ack = 301);
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(committing_nothing_gives_the_chunk_back)
{
	establish(0);
	assert_int_equal(reserve(1), 1);
	assert_int_equal(tw_pool_used(&pool), 1);
	commit(0);
	assert_int_equal(tw_pool_used(&pool), 0);
}

TEST(room_ends_with_the_chunk_and_with_the_limit)
{
	config.send_limit = TW_CHUNK_BYTES + 100;
	establish(SHUT);
	send_bytes(TW_CHUNK_BYTES - 10);
	assert_int_equal(reserve(1000), 10);
	commit(10);
	assert_int_equal(reserve(1000), 100);
	commit(100);
	assert_int_equal(reserve(1), -EAGAIN);
}

TEST(room_outlasts_the_ack_of_all_before_it)
{
	establish(0);
	send_bytes(10);
	expect(ACK | PSH, .seq = 1, .ack = 1, .len = 10);
	assert_int_equal(reserve(20), 20);
	inject(ACK, .seq = 1, .ack = 11);
	assert_int_equal(tw_pool_used(&pool), 1);
	commit(20);
	expect(ACK | PSH, .seq = 11, .ack = 1, .len = 20);
}

TEST(room_outlasts_a_reset)
{
	establish(0);
	assert_int_equal(reserve(20), 20);
	inject(RST, .seq = 1);
	assert_int_equal(tw_pool_used(&pool), 1);
	commit(20);
	assert_int_equal(tw_pool_used(&pool), 0);
	assert_int_equal(reserve(1), -EPIPE);
}

TEST(there_is_none_in_an_empty_pool_or_after_a_shutdown)
{
	uint32_t chunks = pool.chunks;

	establish(0);
	pool.chunks = 1;
	assert_int_equal(reserve(1), -ENOBUFS);
	assert_int_equal(counters.writes_no_memory, 1);
	pool.chunks = chunks;
	tw_tcp_shutdown(&tcp, &io);
	expect(ACK | FIN, .seq = 1, .ack = 1);
	assert_int_equal(reserve(1), -EPIPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(only_what_is_committed_leaves),
		SCRIPT(committing_nothing_gives_the_chunk_back),
		SCRIPT(room_ends_with_the_chunk_and_with_the_limit),
		SCRIPT(room_outlasts_the_ack_of_all_before_it),
		SCRIPT(room_outlasts_a_reset),
		SCRIPT(there_is_none_in_an_empty_pool_or_after_a_shutdown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
