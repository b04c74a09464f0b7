// SPDX-License-Identifier: MIT
/* The NVMe/TCP engine's receiving side, rule by rule, and then against random misfortune. */
#include "card/random.h"
#include "initiator.h"

static void open_with(uint32_t digests, uint16_t commands)
{
	open_queue(digests, 0);
	for (uint16_t command = 0; command < commands; command++)
		register_buffer(command);
}

static void answer(const struct delivery *delivery, bool yes)
{
	context_set(TW_NVME_ANSWER, delivery->record.request | (yes ? TW_NVME_ANSWER_YES : 0));
}

TEST(crc32c_gives_the_published_values)
{
	const uint8_t zeros[32] = { 0 }, *digits = (const uint8_t *)"123456789";

	assert_int_equal(bitwise_crc32c(digits, 9), 0xe3069283);
	assert_int_equal(packet_crc32c(packet_crc32c(0, digits, 4), digits + 4, 5), 0xe3069283);
	assert_int_equal(packet_crc32c(0, zeros, sizeof(zeros)), 0x8a9136aa);
}

TEST(the_engine_is_found_by_its_id)
{
	assert_int_equal(card_engine_read(card, TW_ENGINE_ID), TW_ENGINE_ID_NVME);
	assert_int_equal(card_engine_read(card, TW_ENGINE_REVISION), TW_NVME_ABI_REV);
	assert_int_equal(card_engine_read(card, TW_NVME_CONTEXTS), TW_NVME_MAX_CONTEXTS);
}

TEST(a_stream_cut_anywhere_is_placed_and_checked)
{
	for (uint32_t kind = 0; kind < 8; kind++) {
		for (uint32_t cut = 1; cut < 150; cut++) {
			struct delivery first, second;

			open_queue(kind & BOTH_DIGESTS, kind & 4);
			register_buffer(1);
			add_data(1, 0, 30);
			add_response(0);
			add_data(1, 30, BUFFER_BYTES - 30);
			first = deliver(0, cut);
			second = deliver(cut, stream.bytes);
			assert_true(first.checked && second.checked);
			assert_int_equal(first.placed + second.placed, BUFFER_BYTES);
			assert_int_equal(filled(1), BUFFER_BYTES);
		}
	}
}

TEST(pieces_beyond_the_limit_stay_in_the_ring)
{
	uint32_t next;

	open_with(BOTH_DIGESTS, 2);
	for (uint32_t pdu = 0; pdu < 20; pdu++)
		add_data(pdu % 2, pdu / 2 * 10, 10);
	assert_int_equal(deliver(0, stream.bytes).placed, TW_NVME_PIECES * 10);
	next = add_data(1, 100, 50);
	assert_int_equal(deliver(next, stream.bytes).placed, 50);
}

TEST(damaged_and_unusual_frames_change_nothing)
{
	const uint8_t flags[] = { FLAG_SYN, FLAG_RST, FLAG_URG, FLAG_ACK };
	const size_t ip = ETHER_BYTES, tcp = ip + IPV4_BYTES;
	const size_t flipped[] = { ip + IPV4_TTL, tcp + TCPH_WINDOW, PAYLOAD_AT + 100 };
	struct frame good, bad;

	open_with(BOTH_DIGESTS, 1);
	add_data(0, 0, 500);
	good = segment(true, FIRST_SEQ, stream.data, stream.bytes);
	for (size_t at = 0; at < 3; at++) {
		bad = good;
		bad.data[flipped[at]] ^= 1;
		assert_false(deliver_frame(&bad).is_record);
	}
	for (size_t at = 0; at <= sizeof(flags); at++) {
		bad = good;
		if (at < sizeof(flags))
			bad.data[tcp + TCPH_FLAGS] ^= flags[at];
		else
			store_be16(bad.data + ip + IPV4_FRAGMENT, 0x2000);
		mend_checksums(&bad);
		assert_false(deliver_frame(&bad).is_record);
	}
	card->switches.rx_error = TW_RESULT_BAD_FCS;
	assert_false(deliver_frame(&good).is_record);
	card->switches.rx_error = TW_RESULT_GOOD;
	assert_int_equal(filled(0), 0);
	assert_int_equal(deliver_frame(&good).placed, 500);
}

TEST(a_pure_ack_gets_a_record_and_makes_no_hole)
{
	open_with(BOTH_DIGESTS, 1);
	add_data(0, 0, 500);
	assert_true(deliver(300, 300).is_record);
	assert_int_equal(deliver(0, stream.bytes).placed, 500);
}

TEST(a_wrong_digest_marks_the_frame_that_ends_it)
{
	uint32_t next;

	open_with(BOTH_DIGESTS, 2);
	add_data(0, 0, 500);
	stream.data[stream.bytes - 4] ^= 1;
	next = add_data(1, 0, 500);
	assert_true(deliver(0, next - 1).checked);
	assert_false(deliver(next - 1, next + 10).checked);
	assert_true(deliver(next + 10, stream.bytes).checked);
	assert_int_equal(counter(TW_NVME_WRONG_DIGESTS), 1);
}

TEST(only_a_whole_id_and_a_fitting_offset_are_placed)
{
	open_with(BOTH_DIGESTS, 5);
	add_data(0x1000, 0, 100); /* another generation of command 0 */
	add_data(1, BUFFER_BYTES - 99, 100);
	add_data(2, 0xffffffc0, 100);
	add_data(3, 100, 100);
	add_data(3, 0, 100); /* the host has appended the last, so this does not belong at 0 */
	add_data(4, 0, BUFFER_BYTES + 1);
	assert_int_equal(deliver(0, stream.bytes).placed, 0);
	assert_int_equal(counter(TW_NVME_OUT_OF_BOUNDS), 3);
	for (uint16_t command = 0; command < 5; command++)
		assert_int_equal(filled(command), 0);
}

TEST(old_bytes_never_touch_a_buffer)
{
	struct delivery overlap;

	open_with(BOTH_DIGESTS, 1);
	add_data(0, 0, 1000);
	deliver(0, 500);
	*buffer_byte(0, 200) = UNTOUCHED;
	assert_false(deliver(0, 500).checked);
	overlap = deliver(100, 600);
	assert_false(overlap.checked);
	assert_int_equal(overlap.placed, 0);
	assert_int_equal(deliver(600, stream.bytes).placed, 1000 - 572);
	assert_int_equal(filled(0), 1000 - 100 - 1);
}

TEST(placing_goes_on_across_a_hole_in_data)
{
	struct delivery after;
	uint32_t next;

	open_with(BOTH_DIGESTS, 2);
	add_data(0, 0, 3000);
	next = add_data(1, 0, 100);
	deliver(0, 1000);
	after = deliver(2000, next);
	assert_false(after.checked || after.asking);
	assert_int_equal(deliver(1000, 2000).placed, 0);
	assert_int_equal(filled(0), 2000);
	assert_true(deliver(next, stream.bytes).checked);
	assert_int_equal(filled(1), 100);
}

/* Six reads, with a hole over the header of the second. Returns the request about the third. */
static struct delivery lose_a_header(uint32_t *starts)
{
	struct delivery delivery;

	open_with(BOTH_DIGESTS, 6);
	for (uint16_t command = 0; command < 6; command++)
		starts[command] = add_data(command, 0, 1000);
	deliver(0, starts[1] + 27);
	assert_false(deliver(starts[1] + 28, starts[2] + 10).asking);
	delivery = deliver(starts[2] + 10, starts[2] + 100);
	assert_true(delivery.asking);
	assert_int_equal(delivery.record.header_seq, FIRST_SEQ + starts[2]);
	return delivery;
}

TEST(tracking_goes_on_while_the_host_is_asked)
{
	uint32_t starts[6];
	struct delivery request = lose_a_header(starts);
	struct delivery waiting = deliver(starts[2] + 300, starts[3] + 500);

	assert_true(waiting.asking && !waiting.checked && !waiting.placed);
	assert_int_equal(waiting.record.request, request.record.request);
	answer(&request, true);
	assert_false(deliver(starts[3] + 500, starts[4]).checked);
	assert_true(deliver(starts[4], stream.bytes).checked);
	assert_int_equal(filled(3), 0);
	assert_int_equal(filled(4) + filled(5), 2000);
}

TEST(a_refusal_starts_the_search_again)
{
	uint32_t starts[6];
	struct delivery first = lose_a_header(starts), second;

	answer(&first, false);
	second = deliver(starts[2] + 100, starts[3] + 100);
	assert_int_equal(second.record.header_seq, FIRST_SEQ + starts[3]);
	answer(&first, true);
	assert_int_equal(deliver(starts[3] + 100, starts[5]).placed, 0);
	answer(&second, true);
	assert_int_equal(deliver(starts[5], stream.bytes).placed, 1000);
}

TEST(a_second_hole_over_a_header_cancels_the_request)
{
	uint32_t starts[6];
	struct delivery request = lose_a_header(starts);

	assert_false(deliver(starts[3] + 1, starts[4]).asking);
	assert_int_equal(counter(TW_NVME_CANCELLED), 1);
	answer(&request, true);
	assert_int_equal(deliver(starts[4], stream.bytes).placed, 0);
}

TEST(data_that_looks_like_a_header_is_never_believed_alone)
{
	struct delivery request;
	uint32_t fake;

	open_with(BOTH_DIGESTS, 2);
	add_data(0, 0, 1000);
	fake = add_data(1, 0, 100);
	add_data(1, 100, 100);
	memcpy(stream.data + 200, stream.data + fake, stream.bytes - fake);
	request = deliver(100, 464);
	assert_int_equal(request.record.header_seq, FIRST_SEQ + 200);
	assert_false(deliver(464, fake).asking);
	assert_int_equal(counter(TW_NVME_CANCELLED), 1);
	assert_int_equal(filled(1), 0);
}

TEST(a_bad_header_digest_ends_the_tracking)
{
	open_with(BOTH_DIGESTS, 1);
	add_data(0, 0, 100);
	stream.data[25] ^= 1;
	assert_false(deliver(0, stream.bytes).checked);
	assert_int_equal(filled(0), 0);
}

TEST(nothing_is_written_after_a_drop_a_close_a_halt_or_a_reset)
{
	const uint32_t ways[] = { TW_NVME_CONTEXT(CONTEXT) + TW_NVME_DROP,
				  TW_NVME_CONTEXT(CONTEXT) + TW_NVME_CLOSE, TW_NVME_RESET,
				  TW_NVME_HALT };

	for (size_t way = 0; way < 4; way++) {
		open_with(BOTH_DIGESTS, 2);
		add_data(1, 0, 1000);
		deliver(0, 128);
		engine_set(ways[way], 1);
		assert_int_equal(card_engine_read(card, TW_NVME_CONTEXT(CONTEXT) + TW_NVME_BUSY),
				 0);
		deliver(128, stream.bytes);
		assert_int_equal(filled(1), 100);
	}
}

TEST(a_port_that_is_off_is_followed_but_left_alone)
{
	open_with(BOTH_DIGESTS, 1);
	add_data(0, 0, 1000);
	engine_set(TW_NVME_PORTS, 2);
	assert_false(deliver(0, 128).is_record);
	assert_int_equal(filled(0), 0);
	engine_set(TW_NVME_PORTS, 1);
	assert_true(deliver(128, stream.bytes).checked);
	assert_int_equal(filled(0), 900);
}

struct pdus {
	unsigned int count;
	uint32_t start[COMMANDS * 16];
	bool wrong[COMMANDS * 16], doubted[COMMANDS * 16];
};

static void add_random_reads(struct pdus *pdus, uint64_t *seed)
{
	uint32_t sent[COMMANDS] = { 0 };

	while (pdus->count < COMMANDS * 8) {
		uint16_t command = seeded_next(seed) % COMMANDS;
		uint32_t bytes = 1 + seeded_next(seed) % 900;
		bool fits = sent[command] + bytes <= BUFFER_BYTES;

		pdus->start[pdus->count] =
			fits ? add_data(command, sent[command], bytes) : add_response(command);
		sent[command] += fits ? bytes : 0;
		pdus->wrong[pdus->count] = fits && seeded_next(seed) % 10 == 0;
		stream.data[stream.bytes - 1] ^= pdus->wrong[pdus->count++];
	}
	pdus->start[pdus->count] = stream.bytes;
}

/* Notes what a host would: which PDUs have a byte that came unchecked, or not at all. */
static void doubt(struct pdus *pdus, uint32_t from, uint32_t to)
{
	for (unsigned int pdu = 0; pdu < pdus->count; pdu++)
		pdus->doubted[pdu] |=
			from < pdus->start[pdu + 1] && to > pdus->start[pdu] + stream.header_bytes;
}

static bool begins_pdu(const struct pdus *pdus, uint32_t seq)
{
	for (unsigned int pdu = 0; pdu < pdus->count; pdu++)
		if (FIRST_SEQ + pdus->start[pdu] == seq)
			return true;
	return false;
}

TEST(no_misfortune_misplaces_a_byte_or_passes_a_wrong_digest)
{
	uint64_t placed = 0, requests = 0;

	for (uint64_t round = 0; round < 60; round++) {
		struct pdus pdus = { 0 };
		uint64_t seed = round;

		open_with(TW_NVME_FORMAT_DATA_DIGEST | round % 2, COMMANDS);
		add_random_reads(&pdus, &seed);
		for (uint32_t at = 0, end; at < stream.bytes; at = end) {
			uint32_t fate = seeded_next(&seed) % 40;
			struct delivery delivery = { 0 };

			end = at + 1 + seeded_next(&seed) % 700;
			end = end < stream.bytes ? end : stream.bytes;
			if (fate > 0)
				delivery = deliver(fate == 1 && at > 300 ? at - 300 : at, end);
			if (fate == 2)
				assert_int_equal(deliver(at, end).placed, 0);
			if (!delivery.checked)
				doubt(&pdus, at, end);
			if (delivery.asking && fate % 3 == 0)
				answer(&delivery, begins_pdu(&pdus, delivery.record.header_seq));
			requests += delivery.asking;
		}
		for (unsigned int pdu = 0; pdu < pdus.count; pdu++)
			assert_true(pdus.doubted[pdu] || !pdus.wrong[pdu]);
		for (uint16_t command = 0; command < COMMANDS; command++)
			placed += filled(command);
	}
	assert_true(requests > 100 && placed > 60 * 30000);
}

TEST(any_writes_to_the_registers_leave_the_engine_whole)
{
	uint64_t seed = 7;

	for (int round = 0; round < 300; round++) {
		open_with(BOTH_DIGESTS, 2);
		add_data(round % 2, 0, 1000);
		for (int write = 0; write < 8; write++) {
			uint64_t random = seeded_next(&seed);

			context_set(random % 18 * 4, random >> (32 + random / 18 % 32));
			card_engine_read(card, random % CARD_ENGINE_BYTES);
		}
		for (uint32_t at = 0; at < 1000; at += 250) {
			struct frame frame = segment(true, FIRST_SEQ + at, stream.data + at, 250);

			arrive(0, &frame);
			take(0);
		}
	}
	open_with(BOTH_DIGESTS, 1);
	add_data(0, 0, 100);
	assert_int_equal(deliver(0, stream.bytes).placed, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(crc32c_gives_the_published_values),
		CARD_TEST(the_engine_is_found_by_its_id),
		CARD_TEST(a_stream_cut_anywhere_is_placed_and_checked),
		CARD_TEST(pieces_beyond_the_limit_stay_in_the_ring),
		CARD_TEST(damaged_and_unusual_frames_change_nothing),
		CARD_TEST(a_pure_ack_gets_a_record_and_makes_no_hole),
		CARD_TEST(a_wrong_digest_marks_the_frame_that_ends_it),
		CARD_TEST(only_a_whole_id_and_a_fitting_offset_are_placed),
		CARD_TEST(old_bytes_never_touch_a_buffer),
		CARD_TEST(placing_goes_on_across_a_hole_in_data),
		CARD_TEST(tracking_goes_on_while_the_host_is_asked),
		CARD_TEST(a_refusal_starts_the_search_again),
		CARD_TEST(a_second_hole_over_a_header_cancels_the_request),
		CARD_TEST(data_that_looks_like_a_header_is_never_believed_alone),
		CARD_TEST(a_bad_header_digest_ends_the_tracking),
		CARD_TEST(nothing_is_written_after_a_drop_a_close_a_halt_or_a_reset),
		CARD_TEST(a_port_that_is_off_is_followed_but_left_alone),
		CARD_TEST(no_misfortune_misplaces_a_byte_or_passes_a_wrong_digest),
		CARD_TEST(any_writes_to_the_registers_leave_the_engine_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
