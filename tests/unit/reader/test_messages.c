// SPDX-License-Identifier: MIT
/* Streams and datagrams without STEP. */
#include <stdbool.h>
#include <string.h>

#include "transcript.h"

#define PLAIN	     ((struct tw_fast_framing){ 0 })
#define SKIP(bytes)  ((struct tw_fast_framing){ .skip = (bytes) })
#define RESET(when)  ((struct tw_fast_framing){ .reset = TW_FAST_RESET_##when })
#define BLOB_HEADING 5

static char big[2 * TW_FAST_MAX_MESSAGE_BYTES];

/* Makes a message of so many bytes, which must be between 16 KB and 2 MB. */
static void make_blob(size_t bytes)
{
	size_t length = bytes - BLOB_HEADING;
	const char heading[] = { BLOB[0], BLOB[1], length >> 14, length >> 7 & 127, length | 128 };

	memcpy(big, heading, sizeof(heading));
}

static void test_any_pieces_give_the_same(void **state)
{
	(void)state;
	expect_in_any_pieces(PLAIN, LITERAL(COUNT NEXT BLOB "\x83xyz" COUNT), "1@0 2@2 3@3 3@9 ");
	expect_in_any_pieces(SKIP(3), LITERAL("..." COUNT "..." NEXT), "1@3 2@8 ");
	expect_in_any_pieces(RESET(MESSAGE), LITERAL(COUNT COUNT), "1@0 1@2 ");
}

static void test_an_unfinished_message_is_trouble(void **state)
{
	(void)state;
	expect_in_any_pieces(PLAIN, LITERAL(COUNT BLOB "\x83xy"), "1@0 !2 ");
	assert_string_equal(heard.cause, "the message is cut short by the end of the input");
	expect_in_any_pieces(SKIP(3), LITERAL("..." COUNT ".."), "1@3 !5 ");
	expect_in_any_pieces(SKIP(3), LITERAL("..." COUNT "..."), "1@3 !5 ");
	expect_in_any_pieces(SKIP(UINT32_MAX), LITERAL(COUNT), "!0 ");
}

static void test_a_stream_is_lost_once(void **state)
{
	(void)state;
	expect_in_any_pieces(PLAIN, LITERAL(COUNT "\xc0\x89" COUNT "\xc0\x89"), "1@0 !2 ");

	start(PLAIN);
	tw_fast_read_gap(heard.reader, 0);
	for (int round = 0; round < 3; round++) {
		tw_fast_read(heard.reader, LITERAL(COUNT));
		tw_fast_read_gap(heard.reader, 10);
	}
	tw_fast_read_end(heard.reader);
	assert_string_equal(heard.events, "!0 1@0 !2 ");
	assert_non_null(strstr(heard.cause, "10 bytes are missing"));
}

static void join(struct tw_fast_framing framing, const char *data, size_t bytes)
{
	start(framing);
	tw_fast_read_gap(heard.reader, 0);
	read_in_pieces(data, bytes, 1);
}

static void test_a_join_puts_values_in_doubt(void **state)
{
	(void)state;
	join(PLAIN, LITERAL(COUNT NEXT));
	assert_string_equal(heard.events, "!0 1@0 2@2 ");
	assert_non_null(strstr(heard.cause, "may be wrong; capture the whole stream"));
	join(RESET(MESSAGE), LITERAL(COUNT COUNT));
	assert_string_equal(heard.events, "1@0 1@2 ");
	join(PLAIN, LITERAL(FRESH "\x80" COUNT));
	assert_string_equal(heard.events, "0@0 1@3 ");
}

static void test_lost_frames_put_values_in_doubt(void **state)
{
	char frame[80];
	ssize_t bytes = tw_fast_step_frame("35=UA1\1", LITERAL(COUNT), frame, sizeof(frame));

	(void)state;
	join((struct tw_fast_framing){ .step = 1, .reset = TW_FAST_RESET_NEVER }, frame, bytes);
	assert_string_equal(heard.events, "!0 1@0 ");
	tw_fast_read_gap(heard.reader, bytes);
	tw_fast_read(heard.reader, frame, bytes);
	tw_fast_read(heard.reader, frame, bytes);
	assert_int_equal(heard.messages, 3);
	assert_int_equal(heard.troubles, 2);
	assert_non_null(strstr(heard.cause, "bytes are missing, so values"));
}

/* Whether a reader has to grow a buffer to read the message for a second time. */
static bool grows_again(const char *data, size_t bytes)
{
	start(PLAIN);
	tw_fast_read(heard.reader, data, bytes);
	last_reallocation = 0;
	tw_fast_read(heard.reader, data, bytes);
	assert_int_equal(heard.messages, 2);
	return last_reallocation;
}

static void test_only_large_buffers_are_given_back(void **state)
{
	(void)state;
	assert_false(grows_again(LITERAL(LIST "\x03\xf4")));
	assert_true(grows_again(LITERAL(LIST "\x04\x71\x80")));
	assert_string_equal(heard.events, "80000@0 80000@5 ");
	make_blob(30000);
	assert_false(grows_again(big, 30000));
	make_blob(100000);
	assert_true(grows_again(big, 100000));
}

static void read_datagrams(struct tw_fast_framing framing)
{
	start(framing);
	tw_fast_read_datagram(heard.reader, LITERAL(COUNT NEXT));
	tw_fast_read_datagram(heard.reader, NULL, 0);
	tw_fast_read_datagram(heard.reader, LITERAL(COUNT BLOB));
	tw_fast_read_datagram(heard.reader, LITERAL(COUNT));
}

static void test_each_datagram_is_a_fresh_start(void **state)
{
	(void)state;
	read_datagrams(PLAIN);
	assert_string_equal(heard.events, "1@0 2@2 1@3 !5 1@7 ");
	assert_null(strstr(heard.cause, "may be wrong"));
	read_datagrams(RESET(NEVER));
	assert_string_equal(heard.events, "1@0 2@2 3@3 !5 1@7 ");
	assert_non_null(strstr(heard.cause, "datagram; later values may be wrong"));
}

static void test_whole_messages_are_not_copied(void **state)
{
	(void)state;
	start(PLAIN);
	memset(big, NEXT[0], 100000);
	tw_fast_read(heard.reader, LITERAL(COUNT "\xc0"));
	big[0] = COUNT[1];
	last_reallocation = 0;
	tw_fast_read(heard.reader, big, 100000);
	assert_int_equal(heard.messages, 100001);
	assert_int_equal(last_reallocation, 0);
}

static void test_ordinary_messages_are_never_held_back(void **state)
{
	(void)state;
	start(PLAIN);
	tw_fast_read(heard.reader, LITERAL(BLOB "\x07\xe4"));
	read_in_pieces(big, 996, 1);
	assert_string_equal(heard.events, "996@0 ");
	make_blob(180000);
	read_in_pieces(big, 180000, 1460);
	assert_int_equal(heard.messages, 2);
}

static void test_a_trickle_costs_linear_time(void **state)
{
	(void)state;
	start(PLAIN);
	make_blob(200000);
	read_in_pieces(big, 199999, 1);
	for (int idle = 0; idle < 1000; idle++)
		tw_fast_read(heard.reader, NULL, 0);
	read_in_pieces(big + 199999, 1, 1);
	assert_in_range(decoded_in_vain, 1, 70 * 200000);
	tw_fast_read(heard.reader, NULL, 0);
	assert_string_equal(heard.events, "199995@0 ");

	read_in_pieces(big, 200000, 3);
	tw_fast_read_end(heard.reader);
	assert_string_equal(heard.events, "199995@0 199995@200000 ");
}

static void test_the_limit_does_not_depend_on_the_pieces(void **state)
{
	(void)state;
	for (size_t piece = 1000; piece < 4 * sizeof(big); piece *= 8) {
		for (size_t excess = 0; excess < 2; excess++) {
			start(PLAIN);
			make_blob(TW_FAST_MAX_MESSAGE_BYTES + excess);
			read_in_pieces(big, TW_FAST_MAX_MESSAGE_BYTES + excess, piece);
			tw_fast_read_end(heard.reader);
			assert_string_equal(heard.events, excess ? "!0 " : "1048571@0 ");
		}
	}
}

static void test_a_failed_allocation_is_trouble(void **state)
{
	(void)state;
	make_blob(20000);
	for (unsigned int nth = 1;; nth++) {
		start(PLAIN);
		failing_allocation = nth;
		read_in_pieces(big, 20000, 100);
		tw_fast_read_end(heard.reader);
		if (failing_allocation) {
			assert_true(nth > 2);
			break;
		}
		assert_string_equal(heard.events, "!0 ");
		assert_non_null(strstr(heard.cause, "memory"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_pieces_give_the_same),
		cmocka_unit_test(test_an_unfinished_message_is_trouble),
		cmocka_unit_test(test_a_stream_is_lost_once),
		cmocka_unit_test(test_a_join_puts_values_in_doubt),
		cmocka_unit_test(test_lost_frames_put_values_in_doubt),
		cmocka_unit_test(test_only_large_buffers_are_given_back),
		cmocka_unit_test(test_each_datagram_is_a_fresh_start),
		cmocka_unit_test(test_whole_messages_are_not_copied),
		cmocka_unit_test(test_ordinary_messages_are_never_held_back),
		cmocka_unit_test(test_a_trickle_costs_linear_time),
		cmocka_unit_test(test_the_limit_does_not_depend_on_the_pieces),
		cmocka_unit_test(test_a_failed_allocation_is_trouble),
	};

	return cmocka_run_group_tests(tests, NULL, finish);
}
