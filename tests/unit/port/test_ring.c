// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "port/ring.h"

static struct tw_slot ring[TW_RING_SLOTS + TW_SPILL_SLOTS];
static uint8_t bytes[2000];

static void write_slot(uint64_t position, const uint8_t *data, uint32_t count, bool last)
{
	struct tw_slot slot = { .trailer = tw_trailer(0, 0, last ? count : 0, 0,
						      tw_ring_lap(position)) };

	memcpy(slot.data, data, count);
	ring[position % TW_RING_SLOTS] = slot;
	if (position % TW_RING_SLOTS < TW_SPILL_SLOTS)
		ring[position % TW_RING_SLOTS + TW_RING_SLOTS] = slot;
}

static void write_frame(uint64_t position, uint32_t length)
{
	for (uint32_t at = 0; at < length; at += TW_SLOT_DATA)
		write_slot(position++, bytes + at, tw_min(length - at, (uint32_t)TW_SLOT_DATA),
			   length - at <= TW_SLOT_DATA);
}

/* Fills a whole lap, so that the card is about to write `position`. */
static void start_at(uint64_t position)
{
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)(i * 7 + i / 256);
	for (uint64_t back = TW_RING_SLOTS; back; back--)
		write_frame(position - back, 64);
}

static void a_new_ring_is_empty(void **state)
{
	struct tw_frame frame = { 0 };

	(void)state;
	memset(ring, TW_RING_FILL, sizeof(ring));
	assert_false(tw_ring_stirring(ring, 0));
	assert_int_equal(tw_ring_look(ring, 0, &frame), TW_RING_EMPTY);
	write_frame(0, 64);
	assert_true(tw_ring_stirring(ring, 0));
	assert_int_equal(tw_ring_look(ring, 0, &frame), TW_RING_FRAME);
	assert_true(tw_frame_intact(&frame));
}

/* The ring wraps inside most of these frames, and the lap byte wraps with it. */
static void every_length_is_copied_and_summed_across_the_wrap(void **state)
{
	const uint64_t position = 256 * TW_RING_SLOTS - 2;

	(void)state;
	start_at(position);
	for (uint32_t length = 64; length <= sizeof(bytes); length++) {
		uint8_t copy[sizeof(bytes)];
		struct tw_frame frame = { 0 };

		write_frame(position, length);
		assert_int_equal(tw_ring_look(ring, position, &frame), TW_RING_FRAME);
		assert_int_equal(frame.bytes, length);
		assert_int_equal(tw_sum_fold(tw_frame_copy_sum(0, &frame, 54, copy, length - 58)),
				 tw_sum_fold(tw_sum(bytes + 54, length - 58)));
		assert_memory_equal(copy, bytes + 54, length - 58);
		assert_true(tw_frame_intact(&frame));
	}
}

static void a_frame_that_is_still_arriving_is_not_there(void **state)
{
	struct tw_frame frame = { 0 };

	(void)state;
	start_at(20000);
	write_slot(20000, bytes, TW_SLOT_DATA, false);
	assert_int_equal(tw_ring_look(ring, 20000, &frame), TW_RING_EMPTY);
	write_slot(20001, bytes, 1, true);
	assert_int_equal(tw_ring_look(ring, 20000, &frame), TW_RING_FRAME);
	assert_int_equal(frame.bytes, TW_SLOT_DATA + 1);
}

/* The ring's first slot still has the frame's own lap, from the start of that lap. */
static void nor_is_one_that_has_yet_to_wrap(void **state)
{
	const uint64_t position = 3 * TW_RING_SLOTS - 1;
	struct tw_frame frame = { 0 };

	(void)state;
	start_at(position);
	write_slot(position, bytes, TW_SLOT_DATA, false);
	assert_int_equal(tw_ring_look(ring, position, &frame), TW_RING_EMPTY);
	write_slot(position + 1, bytes, 1, true);
	assert_int_equal(tw_ring_look(ring, position, &frame), TW_RING_FRAME);
}

static void the_short_look_is_only_for_good_frames_from_the_cable(void **state)
{
	const uint64_t odd[] = { tw_trailer(0, TW_RESULT_BAD_FCS, 0, 0, 0),
				 tw_trailer(0, 0, 0, TW_TAG_REFLECTION, 0),
				 tw_trailer(0, 0, 128, 0, 0) };
	struct tw_frame frame = { 0 };

	(void)state;
	start_at(20000);
	for (size_t i = 0; i < TW_COUNT(odd); i++) {
		write_frame(20000, 200);
		assert_true(tw_ring_look_plain(ring, 20000, &frame));
		assert_int_equal(frame.bytes, 200);
		ring[20001 % TW_RING_SLOTS].trailer |= odd[i];
		assert_false(tw_ring_look_plain(ring, 20000, &frame));
	}
}

static void lapping_is_seen_before_it_reaches_the_frame(void **state)
{
	struct tw_frame frame = { 0 };

	(void)state;
	start_at(20000);
	write_frame(20000, 64);
	assert_int_equal(tw_ring_look(ring, 20000, &frame), TW_RING_FRAME);
	write_frame(19999 + TW_RING_SLOTS, 64);
	assert_false(tw_frame_intact(&frame));
	write_frame(20000 + TW_RING_SLOTS, 64);
	assert_int_equal(tw_ring_look(ring, 20000, &frame), TW_RING_LOST);
}

static void an_endless_frame_is_given_up(void **state)
{
	struct tw_frame frame = { 0 };

	(void)state;
	start_at(TW_RING_SLOTS - 1);
	for (uint32_t n = 0; n < 2 * TW_SPILL_SLOTS; n++)
		write_slot(TW_RING_SLOTS - 1 + n, bytes, TW_SLOT_DATA, false);
	assert_int_equal(tw_ring_look(ring, TW_RING_SLOTS - 1, &frame), TW_RING_LOST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_ring_is_empty),
		cmocka_unit_test(every_length_is_copied_and_summed_across_the_wrap),
		cmocka_unit_test(a_frame_that_is_still_arriving_is_not_there),
		cmocka_unit_test(nor_is_one_that_has_yet_to_wrap),
		cmocka_unit_test(the_short_look_is_only_for_good_frames_from_the_cable),
		cmocka_unit_test(lapping_is_seen_before_it_reaches_the_frame),
		cmocka_unit_test(an_endless_frame_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
