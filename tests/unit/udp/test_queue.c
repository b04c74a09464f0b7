// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "udp/udp.h"

#define CHUNKS 4

static uint8_t memory[CHUNKS * TW_CHUNK_BYTES], payload[9000];
static struct tw_pool_state shared;
static const struct tw_pool pool = { memory, &shared, CHUNKS };
static struct tw_stream queue;

static int start(void **state)
{
	(void)state;
	memset(&shared, 0, sizeof(shared));
	memset(&queue, 0, sizeof(queue));
	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = (uint8_t)(i * 13 + i / 256);
	return 0;
}

static int enqueue(uint32_t bytes, size_t limit)
{
	return tw_udp_enqueue(&pool, &queue, limit, &(struct tw_datagram){ .bytes = bytes },
			      payload, NULL);
}

static void expect(uint32_t bytes, bool peek)
{
	uint8_t copy[sizeof(payload)];
	struct tw_datagram datagram;
	uint64_t position;

	assert_true(tw_udp_first(&pool, &queue, &position, &datagram));
	assert_int_equal(datagram.bytes, bytes);
	tw_stream_copy(&pool, &queue, position + sizeof(datagram), copy, bytes);
	assert_memory_equal(copy, payload, bytes);
	assert_true(tw_udp_finish(&queue, position, &datagram, peek));
	tw_stream_trim(&pool, &queue, false);
}

static void datagrams_keep_their_bounds_wherever_chunks_end(void **state)
{
	(void)state;
	for (uint32_t bytes = 0; bytes < sizeof(payload); bytes += 7) {
		assert_int_equal(enqueue(bytes, SIZE_MAX), 0);
		assert_int_equal(enqueue(bytes / 2, SIZE_MAX), 0);
		expect(bytes, true);
		expect(bytes, false);
		expect(bytes / 2, false);
		assert_int_equal(tw_pool_used(&pool), 0);
	}
}

static void the_datagram_that_crosses_the_limit_is_the_last(void **state)
{
	(void)state;
	assert_int_equal(enqueue(900, 1000), 0);
	assert_int_equal(enqueue(900, 1000), 0);
	assert_int_equal(enqueue(1, 1000), -ENOSPC);
}

static void an_empty_pool_loses_the_whole_datagram_and_no_other(void **state)
{
	(void)state;
	for (int i = 0; i < 5; i++)
		assert_int_equal(enqueue(9000, SIZE_MAX), 0);
	assert_int_equal(enqueue(9000, SIZE_MAX), -ENOBUFS);
	for (int i = 0; i < 5; i++)
		expect(9000, false);
	assert_int_equal(tw_stream_length(&queue), 0);
}

static void a_reader_that_was_overtaken_is_told(void **state)
{
	struct tw_datagram datagram;
	uint64_t position;

	(void)state;
	assert_int_equal(enqueue(10, SIZE_MAX), 0);
	assert_true(tw_udp_first(&pool, &queue, &position, &datagram));
	expect(10, false);
	assert_false(tw_udp_finish(&queue, position, &datagram, true));
	assert_false(tw_udp_finish(&queue, position, &datagram, false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(datagrams_keep_their_bounds_wherever_chunks_end, start),
		cmocka_unit_test_setup(the_datagram_that_crosses_the_limit_is_the_last, start),
		cmocka_unit_test_setup(an_empty_pool_loses_the_whole_datagram_and_no_other, start),
		cmocka_unit_test_setup(a_reader_that_was_overtaken_is_told, start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
