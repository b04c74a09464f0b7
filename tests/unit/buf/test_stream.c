// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "buf/stream.h"

#define CHUNK  TW_CHUNK_BYTES
#define CHUNKS 300

static uint8_t memory[CHUNKS * CHUNK], scratch[TW_STREAM_BYTES];
static struct tw_pool_state shared;
static struct tw_pool pool;
static struct tw_stream stream, other;

static void start(uint32_t usable)
{
	memset(&shared, 0, sizeof(shared));
	stream = other = (struct tw_stream){ 0 };
	pool = (struct tw_pool){ memory, &shared, usable + 1 };
}

static uint8_t byte_at(uint64_t position)
{
	return position * 0x9e3779b97f4a7c15 >> 56;
}

static int write_at(struct tw_stream *to, size_t offset, size_t length)
{
	for (size_t i = 0; i < length; i++)
		scratch[i] = byte_at(to->tail + offset + i);
	return tw_stream_write(&pool, to, offset, scratch, length);
}

static void add(struct tw_stream *to, size_t length)
{
	assert_int_equal(write_at(to, 0, length), 0);
	tw_stream_commit(to, length);
}

static void take(struct tw_stream *from, size_t length)
{
	uint64_t head = from->head;

	assert_int_equal(tw_stream_read(&pool, from, scratch, length), length);
	for (size_t i = 0; i < length; i++)
		if (scratch[i] != byte_at(head + i))
			fail_msg("wrong byte at %llu", (unsigned long long)(head + i));
}

static void the_pool_is_last_in_first_out(void **state)
{
	(void)state;
	start(3);
	for (int chunk = 1; chunk <= 3; chunk++)
		assert_int_equal(tw_pool_take(&pool), chunk);
	assert_int_equal(tw_pool_take(&pool), 0);
	tw_pool_give(&pool, 1);
	tw_pool_give(&pool, 3);
	assert_int_equal(tw_pool_used(&pool), 1);
	assert_int_equal(tw_pool_take(&pool), 3);
	assert_int_equal(tw_pool_take(&pool), 1);
}

static void the_largest_pool_ends_at_the_last_number(void **state)
{
	(void)state;
	start(TW_MAX_CHUNKS - 1);
	for (int chunk = 1; chunk < TW_MAX_CHUNKS; chunk++)
		assert_int_equal(tw_pool_take(&pool), chunk);
	assert_int_equal(tw_pool_take(&pool), 0);
}

static void an_idle_stream_holds_no_chunk(void **state)
{
	(void)state;
	start(1);
	for (int round = 0; round < 100; round++) {
		add(&stream, 1024);
		tw_stream_trim(&pool, &stream, false);
		assert_int_equal(tw_pool_used(&pool), 1);
		take(&stream, 1024);
		tw_stream_trim(&pool, &stream, false);
		assert_int_equal(tw_pool_used(&pool), 0);
	}
}

static void bytes_beyond_the_tail_cost_only_their_own_chunk(void **state)
{
	(void)state;
	start(10);
	assert_int_equal(write_at(&stream, 5 * CHUNK, 10), 0);
	tw_stream_trim(&pool, &stream, true);
	assert_int_equal(tw_pool_used(&pool), 1);
	assert_int_equal(tw_stream_length(&stream), 0);
	add(&stream, 5 * CHUNK);
	tw_stream_commit(&stream, 10);
	take(&stream, 5 * CHUNK + 10);
}

static void a_failed_append_adds_nothing(void **state)
{
	(void)state;
	start(2);
	add(&stream, 100);
	assert_int_equal(tw_stream_append(&pool, &stream, scratch, 2 * CHUNK), -ENOBUFS);
	assert_int_equal(tw_stream_reserve(&pool, &stream, 2 * CHUNK + 1), -ENOBUFS);
	assert_int_equal(tw_stream_reserve(&pool, &stream, 2 * CHUNK), 0);
	assert_int_equal(tw_stream_length(&stream), 100);
	tw_stream_trim(&pool, &stream, false);
	assert_int_equal(tw_pool_used(&pool), 1);
	take(&stream, 100);
}

static void a_full_stream_goes_round_without_trimming(void **state)
{
	(void)state;
	start(CHUNKS - 1);
	add(&stream, TW_STREAM_BYTES);
	for (int round = 0; round < 8; round++) {
		assert_int_equal(write_at(&stream, 0, 1), -ENOSPC);
		take(&stream, 40 * CHUNK + 777);
		add(&stream, 40 * CHUNK + 777);
	}
	take(&stream, TW_STREAM_BYTES);
	tw_stream_trim(&pool, &stream, false);
	assert_int_equal(tw_pool_used(&pool), 0);
}

static void peeking_and_a_lost_race_move_nothing(void **state)
{
	uint8_t two[2];

	(void)state;
	start(2);
	add(&stream, CHUNK + 1);
	assert_int_equal(tw_stream_peek(&pool, &stream, CHUNK - 1, two, 100), 2);
	assert_int_equal(two[0], byte_at(CHUNK - 1));
	assert_int_equal(two[1], byte_at(CHUNK));
	assert_int_equal(tw_stream_peek(&pool, &stream, CHUNK + 2, two, 1), 0);
	assert_true(tw_stream_consume(&stream, 0, 5));
	assert_false(tw_stream_consume(&stream, 0, 7));
	assert_int_equal(tw_stream_head(&stream), 5);
	tw_stream_clear(&pool, &stream);
	assert_false(tw_stream_consume(&stream, 5, 1));
	assert_int_equal(tw_pool_used(&pool), 0);
}

static void rebuilding_finds_every_lost_chunk(void **state)
{
	(void)state;
	start(10);
	add(&other, 2 * CHUNK);
	add(&stream, 2 * CHUNK + 5);
	assert_int_equal(write_at(&stream, 3 * CHUNK, 1), 0);
	tw_pool_take(&pool); /* and died before noting it anywhere */

	assert_true(tw_stream_consume(&other, 0, 2 * CHUNK)); /* and before trimming */
	tw_stream_mend(&other);
	tw_pool_rebuild_begin(&pool);
	tw_stream_keep(&pool, &stream);
	tw_stream_keep(&pool, &other);
	tw_pool_rebuild_end(&pool);
	assert_int_equal(tw_pool_used(&pool), 4);
	add(&other, 6 * CHUNK);
	assert_int_equal(write_at(&other, 0, 1), -ENOBUFS);
	take(&stream, 2 * CHUNK + 5);
	take(&other, 6 * CHUNK);
}

static size_t below(size_t limit)
{
	static uint64_t word = 1;

	word = word * 6364136223846793005 + 1442695040888963407;
	return (word >> 33) % limit;
}

/* All that a stream should know, with at most one piece stored beyond its tail. */
struct model {
	uint64_t head, tail, early, early_end;
};

static uint32_t chunks_needed(const struct model *model)
{
	uint32_t count = 0;

	for (uint64_t at = model->head / CHUNK * CHUNK; at < model->tail + 8 * CHUNK; at += CHUNK)
		count += (model->head < model->tail && at < model->tail) ||
			 (at < model->early_end && at + CHUNK > model->early);
	return count;
}

static void random_step(struct tw_stream *subject, struct model *model)
{
	size_t length = 1 + below(below(4) ? 300 : 2 * CHUNK), gap = 1 + below(3 * CHUNK);

	if (below(2) || model->tail - model->head > 50 * CHUNK) {
		length =
			below(4) ? below(model->tail - model->head + 1) : model->tail - model->head;
		take(subject, length);
		model->head += length;
	} else if (model->early_end) {
		add(subject, model->early - model->tail);
		tw_stream_commit(subject, model->early_end - model->early);
		*model = (struct model){ .head = model->head, .tail = model->early_end };
	} else if (below(4)) {
		add(subject, length);
		model->tail += length;
	} else {
		assert_int_equal(write_at(subject, gap, length), 0);
		model->early = model->tail + gap;
		model->early_end = model->early + length;
	}
	tw_stream_trim(&pool, subject, model->early_end);
	assert_int_equal(tw_stream_length(subject), model->tail - model->head);
}

static void two_streams_follow_their_models(void **state)
{
	struct model models[2] = { 0 };

	(void)state;
	start(CHUNKS - 1);
	for (int step = 0; step < 8000; step++) {
		uint32_t needed;

		random_step(step % 2 ? &stream : &other, &models[step % 2]);
		needed = chunks_needed(&models[0]) + chunks_needed(&models[1]);
		/* While bytes lie beyond it, the tail's own chunk may stay too. */
		assert_in_range(tw_pool_used(&pool), needed,
				needed + !!models[0].early_end + !!models[1].early_end);
	}
	assert_true(stream.head > TW_STREAM_BYTES);
}

#define WORDS 200000

static uint8_t seen[WORDS];

static void read_word(void)
{
	uint32_t word;

	if (!tw_stream_read(&pool, &stream, &word, sizeof(word)))
		sched_yield();
	else if (word < WORDS)
		__atomic_add_fetch(&seen[word], 1, __ATOMIC_RELAXED);
}

static void *read_to_the_end(void *unused)
{
	while (tw_stream_head(&stream) < WORDS * sizeof(uint32_t))
		read_word();
	return unused;
}

static void a_reader_without_the_lock_gets_each_word_once(void **state)
{
	pthread_t reader;

	(void)state;
	start(CHUNKS - 1);
	assert_int_equal(pthread_create(&reader, NULL, read_to_the_end, NULL), 0);
	for (uint32_t word = 0; word < WORDS; word++) {
		assert_int_equal(tw_stream_append(&pool, &stream, &word, sizeof(word)), 0);
		if (word % 2)
			read_word();
		tw_stream_trim(&pool, &stream, false);
	}
	assert_int_equal(pthread_join(reader, NULL), 0);
	for (size_t word = 0; word < WORDS; word++)
		assert_int_equal(seen[word], 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_pool_is_last_in_first_out),
		cmocka_unit_test(the_largest_pool_ends_at_the_last_number),
		cmocka_unit_test(an_idle_stream_holds_no_chunk),
		cmocka_unit_test(bytes_beyond_the_tail_cost_only_their_own_chunk),
		cmocka_unit_test(a_failed_append_adds_nothing),
		cmocka_unit_test(a_full_stream_goes_round_without_trimming),
		cmocka_unit_test(peeking_and_a_lost_race_move_nothing),
		cmocka_unit_test(rebuilding_finds_every_lost_chunk),
		cmocka_unit_test(two_streams_follow_their_models),
		cmocka_unit_test(a_reader_without_the_lock_gets_each_word_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
