// SPDX-License-Identifier: MIT
/* The digests that the NVMe/TCP engine puts in place of placeholders. */
#include "card/random.h"
#include "initiator.h"

static uint8_t placeholders[sizeof(stream.data)];

static void add_write(uint32_t bytes)
{
	uint32_t start = add_data(1, 0, bytes);

	memcpy(placeholders + start, stream.data + start, stream.bytes - start);
	memset(placeholders + stream.bytes - 4, 0x55, 4);
	context_set(TW_NVME_SPAN_SEQ, FIRST_SEQ + start + stream.data_start);
	context_set(TW_NVME_SPAN_BYTES, bytes);
}

static bool leaves(const struct frame *frame)
{
	unsigned int before = bench.sent;

	load_raw(0, frame);
	ring_doorbell(0);
	return bench.sent > before;
}

/* Fails if it leaves as anything but the frame that software would have made. */
static bool sends(uint32_t from, uint32_t to)
{
	struct frame given = segment(false, FIRST_SEQ + from, placeholders + from, to - from);
	struct frame right = segment(false, FIRST_SEQ + from, stream.data + from, to - from);

	if (!leaves(&given))
		return false;
	assert_memory_equal(last_sent()->data, right.data, right.bytes);
	return true;
}

TEST(a_digest_is_made_however_the_stream_is_cut)
{
	for (uint32_t cut = 1; cut < 135; cut++) {
		open_queue(BOTH_DIGESTS, 0);
		add_write(33);
		add_write(38);
		assert_true(sends(0, cut) && sends(cut, stream.bytes));
		assert_int_equal(counter(TW_NVME_TX_MADE), 2 * cut);
	}
	assert_int_equal(counter(TW_NVME_TX_REPEATED), 0);
}

TEST(a_retransmission_of_any_part_has_the_digest)
{
	open_queue(BOTH_DIGESTS, 0);
	add_write(3000);
	assert_true(sends(0, 1500) && sends(1500, stream.bytes));
	for (uint32_t from = stream.bytes - 8; from < stream.bytes; from++)
		for (uint32_t to = from + 1; to <= stream.bytes; to++)
			assert_true(sends(from, to));
	assert_int_equal(counter(TW_NVME_TX_MADE), 1);
	assert_int_equal(counter(TW_NVME_TX_REPEATED), 8);
}

TEST(a_span_leaves_only_in_order_the_first_time)
{
	uint32_t second;

	open_queue(BOTH_DIGESTS, 0);
	add_write(3000);
	second = stream.bytes;
	add_write(100);
	assert_true(sends(0, 1000));
	assert_false(sends(2000, second - 2) || sends(second - 2, stream.bytes));
	assert_int_equal(counter(TW_NVME_TX_WITHHELD), 2);
	assert_true(sends(second, stream.bytes));
	assert_true(sends(500, 2000) && sends(2000, second));
}

TEST(a_copy_from_before_the_oldest_span_is_dropped)
{
	open_queue(BOTH_DIGESTS, 0);
	for (uint32_t span = 0; span <= TW_NVME_SPANS; span++) {
		add_write(8);
		assert_true(sends(span * 40, stream.bytes));
	}
	assert_false(sends(39, 80));
	assert_true(sends(40, 80));
}

TEST(a_closed_context_serves_until_its_ports_are_used_again)
{
	struct frame frame;

	open_queue(BOTH_DIGESTS, 0);
	add_write(100);
	context_set(TW_NVME_CLOSE, 1);
	engine_set(TW_NVME_PORTS, 0);
	engine_set(TW_NVME_HALT, 1);
	assert_true(sends(0, stream.bytes));
	frame = segment(false, 0, placeholders, 0);
	frame.data[ETHER_BYTES + IPV4_BYTES + TCPH_FLAGS] = FLAG_SYN;
	assert_true(leaves(&frame));
	frame = segment(false, FIRST_SEQ, placeholders, stream.bytes);
	assert_true(leaves(&frame));
	assert_memory_equal(last_sent()->data, frame.data, frame.bytes);
}

TEST(a_span_is_not_met_again_when_the_numbers_wrap)
{
	struct frame frame;

	open_queue(BOTH_DIGESTS, 0);
	add_write(100);
	assert_true(sends(0, stream.bytes));
	for (uint32_t quarter = 1; quarter <= 4; quarter++) {
		frame = segment(false, FIRST_SEQ + (quarter << 30), placeholders, stream.bytes);
		assert_true(leaves(&frame));
		assert_memory_equal(last_sent()->data, frame.data, frame.bytes);
	}
}

TEST(forgotten_spans_leave_no_trace_after_a_detour)
{
	struct frame frame;

	open_queue(BOTH_DIGESTS, 0);
	for (uint32_t span = 0; span <= TW_NVME_SPANS; span++)
		add_write(8);
	context_set(TW_NVME_FORGET_SPANS, 1);
	for (uint32_t quarter = 4; quarter > 0; quarter--) {
		frame = segment(false, FIRST_SEQ + (quarter << 30), placeholders, 1000);
		assert_true(leaves(&frame));
		assert_memory_equal(last_sent()->data, frame.data, frame.bytes);
	}
	add_write(8);
	assert_true(sends(stream.bytes - 40, stream.bytes));
}

TEST(no_placeholder_leaves_in_any_order_of_sending)
{
	for (uint64_t round = 0; round < 40; round++) {
		uint64_t seed = round;

		open_queue(BOTH_DIGESTS, 0);
		for (int span = 0; span < 30; span++)
			add_write(1 + seeded_next(&seed) % 1000);
		for (uint32_t done = 0; done < stream.bytes;) {
			uint32_t from = done + seeded_next(&seed) % 3 * (seeded_next(&seed) % 900);
			uint32_t to = from + 1 + seeded_next(&seed) % 600;

			to = to < stream.bytes ? to : stream.bytes;
			if (from == done) {
				assert_true(sends(from - seeded_next(&seed) % (from % 50 + 1), to));
				done = to;
			} else if (from < to) {
				sends(from, to);
			}
		}
	}
	assert_int_equal(counter(TW_NVME_TX_MADE), 40 * 30);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(a_digest_is_made_however_the_stream_is_cut),
		CARD_TEST(a_retransmission_of_any_part_has_the_digest),
		CARD_TEST(a_span_leaves_only_in_order_the_first_time),
		CARD_TEST(a_copy_from_before_the_oldest_span_is_dropped),
		CARD_TEST(a_closed_context_serves_until_its_ports_are_used_again),
		CARD_TEST(a_span_is_not_met_again_when_the_numbers_wrap),
		CARD_TEST(forgotten_spans_leave_no_trace_after_a_detour),
		CARD_TEST(no_placeholder_leaves_in_any_order_of_sending),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
