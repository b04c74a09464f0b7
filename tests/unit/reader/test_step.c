// SPDX-License-Identifier: MIT
/* STEP frames. In the texts here, | stands for the separator. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "card/random.h"
#include "fast/step.h"
#include "transcript.h"

#define STEP ((struct tw_fast_framing){ .step = 1 })
#define KEEP ((struct tw_fast_framing){ .step = 1, .reset = TW_FAST_RESET_NEVER })
#define GOOD "35=UA1|95=2|96=" COUNT "|"
#define SIZE 43 /* of the frame around it */

static char stream[3 << 20];
static size_t length;

static void add(const char *text)
{
	for (; *text; text++)
		stream[length++] = *text == '|' ? 1 : *text;
}

static unsigned int plain_sum(size_t from, size_t to)
{
	unsigned int sum = 0;

	while (from < to)
		sum += (uint8_t)stream[from++];
	return sum % 256;
}

static void add_versioned(const char *version, const char *body)
{
	size_t first = length;
	char text[64];

	sprintf(text, "8=%s|9=%zu|", version, strlen(body));
	add(text);
	add(body);
	sprintf(text, "10=%03u|", plain_sum(first, length));
	add(text);
}

static void add_frame(const char *body)
{
	add_versioned("STEP.1.0.0", body);
}

static void add_good(int frames)
{
	while (frames--)
		add_frame(GOOD);
}

static int clear(void **state)
{
	(void)state;
	length = 0;
	return 0;
}

static void test_frames_are_written_as_they_are_read(void **state)
{
	char frame[SIZE];

	(void)state;
	add_good(1);
	assert_int_equal(tw_fast_step_frame("35=UA1\1", LITERAL(COUNT), frame, SIZE), length);
	assert_memory_equal(frame, stream, SIZE);
	assert_int_equal(tw_fast_step_frame("35=UA1\1", LITERAL(COUNT), frame, SIZE - 1), -ENOBUFS);
	assert_int_equal(tw_fast_step_frame("", stream, 2 << 20, frame, SIZE), -EMSGSIZE);
}

static void test_dictionaries_are_cleared_as_asked(void **state)
{
	(void)state;
	add_good(1);
	add_frame("35=UA1|95=4|96=" COUNT COUNT "|");
	expect_in_any_pieces(STEP, stream, length, "1@0 1@43 2@43 ");
	expect_in_any_pieces(KEEP, stream, length, "1@0 2@43 3@43 ");
	expect_in_any_pieces((struct tw_fast_framing){ .step = 1, .reset = TW_FAST_RESET_MESSAGE },
			     stream, length, "1@0 1@43 1@43 ");
}

static void test_versions_and_skips(void **state)
{
	(void)state;
	add_versioned("STEP.1.20", "35=W|95=5|96=." COUNT "." NEXT "|58=later|");
	add_versioned("FIXT.1.1", "35=W|95=3|96=." COUNT "|");
	expect_in_any_pieces((struct tw_fast_framing){ .step = 1, .skip = 1 }, stream, length,
			     "1@0 2@0 1@52 ");
}

static void test_a_frame_within_tag_96_is_data(void **state)
{
	char inner[SIZE + 1] = "", body[100];

	(void)state;
	tw_fast_step_frame("35=UA1\1", LITERAL(COUNT), inner, SIZE);
	sprintf(body, "35=UA2|95=46|96=" BLOB "\xab%s|", inner);
	add_frame(body);
	expect_in_any_pieces(STEP, stream, length, "43@0 ");
}

static void test_other_types_are_passed_over(void **state)
{
	(void)state;
	add_good(1);
	add_frame("35=A|95=6|96=secret|");
	add_frame("35=UA1202|58=heartbeat|");
	add_frame("35=UA9|95=2|96=\xc0\x89|");
	add_good(1);
	expect_in_any_pieces(KEEP, stream, length, "1@0 2@179 ");
	assert_int_equal(tw_fast_reader_passed(heard.reader), 1);
}

static void test_faults_within_a_good_frame(void **state)
{
	static const char *const faults[][3] = {
		{ "35=UA1|95=3|96=" COUNT "|", "!0 1@43 ", "where tag 95 says" },
		{ "35=UA1|95=1|96=" COUNT "|", "!0 1@43 ", "where tag 95 says" },
		{ "35=UA1|94=2|96=" COUNT "|", "!0 1@43 ", "no length" },
		{ "35=UA1|95=x|96=" COUNT "|", "!0 1@43 ", "no length" },
		{ "35=UA1|95:2|96=" COUNT "|", "!0 1@43 ", "TAG=VALUE" },
		{ "35=UA1|95=2|96=" BLOB "|", "!33 1@43 ", "end of tag 96" },
		{ "35=UA1|95=2|96=\xc0\x89|", "!33 1@43 ", "template" },
	};

	for (size_t at = 0; at < sizeof(faults) / sizeof(*faults); at++) {
		clear(state);
		add_frame(faults[at][0]);
		add_good(1);
		expect_in_any_pieces(STEP, stream, length, faults[at][1]);
		assert_non_null(strstr(heard.cause, faults[at][2]));
	}
}

static void test_damage_to_any_byte_loses_one_frame(void **state)
{
	(void)state;
	add_good(4);
	for (size_t at = SIZE; at < 2 * SIZE; at++) {
		stream[at] ^= 8;
		expect_in_any_pieces(KEEP, stream, length, "1@0 !43 1@86 2@129 ");
		stream[at] ^= 8;
	}
}

static void test_a_false_length_hides_no_frame(void **state)
{
	(void)state;
	add("8=STEP.1.0.0|9=99999|");
	add_good(2);
	add("8=STEP.1.0.0|9=999999999999|");
	expect_in_any_pieces(STEP, stream, length, "!0 1@21 1@64 !107 ");
	assert_non_null(strstr(heard.cause, "limit"));
}

static void test_every_gap_loses_only_the_frames_that_it_touches(void **state)
{
	(void)state;
	add_good(4);
	for (size_t from = SIZE; from < 2 * SIZE; from++) {
		for (size_t to = from + 1; to < 3 * SIZE; to++) {
			char events[64];

			start(KEEP);
			read_in_pieces(stream, from, 7);
			tw_fast_read_gap(heard.reader, to - from);
			read_in_pieces(stream + to, length - to, 7);
			sprintf(events, "1@0 !%zu %s", from == SIZE ? to : SIZE,
				to > 2 * SIZE ? "1@129 " : "1@86 2@129 ");
			assert_string_equal(heard.events, events);
			assert_non_null(strstr(heard.cause, "may be wrong"));
		}
	}
}

static void test_joining_late_is_no_trouble(void **state)
{
	(void)state;
	add_good(2);
	for (size_t missed = 1; missed < SIZE; missed++) {
		start(STEP);
		tw_fast_read_gap(heard.reader, 0);
		read_in_pieces(stream + missed, length - missed, 5);
		assert_int_equal(heard.messages, 1);
		assert_int_equal(heard.troubles, 0);
	}
}

static void test_no_frame_spans_datagrams(void **state)
{
	(void)state;
	add_good(3);
	start(STEP);
	tw_fast_read_datagram(heard.reader, stream, SIZE + 9);
	tw_fast_read_datagram(heard.reader, stream + SIZE + 9, 2 * SIZE - 9);
	assert_string_equal(heard.events, "1@0 !43 !52 1@86 ");
}

/* Each false start leads to a true trailer a megabyte on. To sum them all would be 80 GB. */
static void test_many_false_starts(void **state)
{
	char events[32];

	(void)state;
	while (length < sizeof(stream) - 100)
		add("8=STEP|9=1000008|10=999|");
	sprintf(events, "!0 1@%zu ", length);
	add_good(1);
	for (size_t piece = 23; piece < 4 * sizeof(stream); piece *= 64) {
		start(STEP);
		read_in_pieces(stream, length, piece);
		tw_fast_read_end(heard.reader);
		assert_string_equal(heard.events, events);
		assert_non_null(strstr(heard.cause, "checksum"));
	}
}

static void test_running_sums_agree_with_plain_ones(void **state)
{
	struct step_sums sums = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (size_t at = 0; at < sizeof(stream); at++)
		stream[at] = seeded_next(&seed);
	for (size_t at = 0; at < sizeof(stream) - 8000; at += seeded_next(&seed) % 3000) {
		size_t bytes = seeded_next(&seed) % 8000;
		const uint8_t *data = (uint8_t *)stream + at;
		unsigned int sum = plain_sum(at, at + bytes);

		assert_false(tw_step_sum_is(&sums, data, bytes, at, sum ^ 1));
		assert_true(tw_step_sum_is(&sums, data, bytes, at, sum));
	}
	tw_step_sums_clear(&sums);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_frames_are_written_as_they_are_read, clear),
		cmocka_unit_test_setup(test_dictionaries_are_cleared_as_asked, clear),
		cmocka_unit_test_setup(test_versions_and_skips, clear),
		cmocka_unit_test_setup(test_a_frame_within_tag_96_is_data, clear),
		cmocka_unit_test_setup(test_other_types_are_passed_over, clear),
		cmocka_unit_test_setup(test_faults_within_a_good_frame, clear),
		cmocka_unit_test_setup(test_damage_to_any_byte_loses_one_frame, clear),
		cmocka_unit_test_setup(test_a_false_length_hides_no_frame, clear),
		cmocka_unit_test_setup(test_every_gap_loses_only_the_frames_that_it_touches, clear),
		cmocka_unit_test_setup(test_joining_late_is_no_trouble, clear),
		cmocka_unit_test_setup(test_no_frame_spans_datagrams, clear),
		cmocka_unit_test_setup(test_many_false_starts, clear),
		cmocka_unit_test_setup(test_running_sums_agree_with_plain_ones, clear),
	};

	return cmocka_run_group_tests(tests, NULL, finish);
}
