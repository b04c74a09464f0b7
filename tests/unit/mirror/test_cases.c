// SPDX-License-Identifier: MIT
/* Each case sends a few frames, and compares what the listener heard with a line of text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tickwire/mirror.h>

#include "forge.h"

#define SECOND 1000000000ull
#define MB     1000000u

static const char *const causes[] = { "slots", "bytes",	 "timer",   "cut", "fin",
				      "reset", "reused", "evicted", "end" };
static struct tw_mirror *mirror;
static const struct tw_mirror_counters *counters;
static uint8_t frame[FORGE_MOST_BYTES];
static const uint8_t *latest_data;
static struct tw_mirror_stream latest;
static uint64_t now;
static char heard[4096];

/* A word begins with the connection's number, and > from the client or < from the server. */
static void note(const struct tw_mirror_stream *stream, const char *format, ...)
{
	size_t used = strlen(heard);
	va_list values;

	latest = *stream;
	if (used > sizeof(heard) - 100)
		return;
	used += sprintf(heard + used, "%s%" PRIu64 "%c", used ? " " : "", stream->connection,
			stream->flow.source_port == 80 ? '<' : '>');
	va_start(values, format);
	vsprintf(heard + used, format, values);
	va_end(values);
}

static void on_data(void *context, struct tw_mirror_stream *stream, const void *data, size_t bytes)
{
	(void)context;
	latest_data = data;
	note(stream, "%" PRIu64 "=%.*s", stream->offset, bytes < 20 ? (int)bytes : 20, data);
}

static void on_gap(void *context, struct tw_mirror_stream *stream, uint64_t bytes,
		   enum tw_mirror_cause cause)
{
	(void)context;
	note(stream, "%" PRIu64 "+%" PRIu64 ":%s", stream->offset, bytes, causes[cause]);
}

static void on_close(void *context, struct tw_mirror_stream *stream, enum tw_mirror_cause cause)
{
	(void)context;
	note(stream, "%" PRIu64 ".%s", stream->offset, causes[cause]);
}

static void on_datagram(void *context, const struct tw_mirror_flow *flow, const void *data,
			size_t bytes)
{
	on_data(context, &(struct tw_mirror_stream){ .flow = *flow }, data, bytes);
}

static void restart(struct tw_mirror_limits limits)
{
	const struct tw_mirror_listener listener = { NULL,   NULL,     on_data,
						     on_gap, on_close, on_datagram };

	tw_mirror_free(mirror);
	assert_int_equal(tw_mirror_create(&limits, &listener, &mirror), 0);
	counters = tw_mirror_counters(mirror);
	heard[0] = '\0';
	now = 100 * SECOND;
}

static void put_draft(uint32_t sequence, const char *text, struct draft draft)
{
	draft.sequence = sequence;
	draft.data = text;
	draft.bytes = draft.bytes ?: strlen(text);
	tw_mirror_frame(mirror, frame, forge(&draft, frame), now);
}

#define limit(...)		  restart((struct tw_mirror_limits){ __VA_ARGS__ })
#define put(sequence, text, ...)  put_draft(sequence, text, (struct draft){ __VA_ARGS__ })
#define expect(text)		  (assert_string_equal(heard, text), heard[0] = '\0')
#define expect_at_end(text)	  (tw_mirror_flush(mirror), expect(text))
#define expect_after(delay, text) (tw_mirror_advance(mirror, now += (delay)), expect(text))
#define CASE(name)		  static void name(void **state __attribute__((unused)))

/* The client's next byte is then number 102, at offset 2. */
static void begin(void)
{
	put(99, "", .flags = SYN);
	put(100, "ab");
	expect("1>0=ab");
}

static int set_up(void **state)
{
	(void)state;
	limit();
	return 0;
}

CASE(bytes_in_order_are_not_copied_and_waiting_ones_are_aligned)
{
	put(0, "a");
	assert_ptr_equal(latest_data, frame + 54);
	assert_true(latest.joined);
	put(64, "b");
	expect_at_end("1>0=a 1>1+63:end 1>64=b 1>65.end");
	assert_int_equal((uintptr_t)latest_data % 64, 0);
}

CASE(the_first_copy_wins_across_the_wrap)
{
	put(-3, "a", .flags = SYN);
	put(1, "de");
	put(0, "cXXf");
	put(-2, "XbXXXXg");
	put(-1, "XXXXXX");
	expect("1>0=a 1>1=b 1>2=cdef 1>6=g");
	assert_int_equal(counters->early, 2);
	assert_int_equal(counters->duplicates, 1);
	assert_false(latest.joined);
}

CASE(offsets_go_beyond_four_gigabytes)
{
	put(0, "a");
	for (uint32_t lap = 1; lap <= 5; lap++) {
		heard[0] = '\0';
		put(lap * 1000 * MB, "b");
		put(lap * 1000 * MB + 1, "c");
	}
	expect("1>4000000002+999999998:bytes 1>5000000000=b 1>5000000001=c");
}

CASE(bytes_before_a_join_are_counted)
{
	put(104, "ef");
	put(100, "ab");
	put(102, "cdXXg");
	put(99, "", .flags = SYN);
	expect_at_end("1>0=ef 1>2=g 1>3.end");
	assert_int_equal(counters->before_start, 4);
}

CASE(a_join_can_wait_for_earlier_bytes)
{
	limit(.join_ns = SECOND);
	put(104, "ef");
	put(100, "ab");
	put(102, "cd");
	expect_after(SECOND - 1, "");
	expect_after(1, "1>0=abcdef");
	put(102, "cd", .client = 1);
	put(99, "", .client = 1, .flags = SYN);
	put(100, "ab", .client = 1);
	expect("2>0=ab 2>2=cd");
	assert_false(latest.joined);
	assert_int_equal(counters->before_start + counters->gaps, 0);
}

CASE(a_syn_ack_gives_the_start_of_the_other_side)
{
	put(500, "", .back = true, .flags = SYN | ACK, .ack = 100);
	put(102, "cd");
	put(100, "ab");
	expect("1>0=ab 1>2=cd");
}

CASE(a_fin_waits_for_the_bytes_before_it)
{
	begin();
	put(104, "", .flags = FIN);
	put(102, "cd");
	expect("1>2=cd 1>4.fin");
	put(102, "cd", .flags = FIN);
	put(104, "X");
	put(105, "", .flags = RST);
	expect_at_end("");
	assert_int_equal(counters->connections, 1);
}

CASE(a_fin_reveals_missing_bytes)
{
	begin();
	put(110, "", .flags = FIN);
	assert_int_equal(tw_mirror_advance(mirror, now), now + TW_MIRROR_DEFAULT_HOLE_NS);
	expect_after(TW_MIRROR_DEFAULT_HOLE_NS, "1>2+8:fin 1>10.fin");
	restart((struct tw_mirror_limits)TW_MIRROR_PAPER_LIMITS);
	begin();
	put(102 + MB, "", .flags = FIN);
	expect_at_end("1>2+1000000:fin 1>1000002.fin");
}

CASE(bytes_that_run_past_a_fin_disprove_it)
{
	begin();
	put(103, "", .flags = FIN);
	put(102, "cd");
	expect_after(60 * SECOND, "1>2=cd");
}

CASE(a_reset_lets_the_peers_last_bytes_through)
{
	begin();
	put(500, "x", .back = true);
	put(102, "why", .flags = RST);
	put(501, "y", .back = true);
	expect("1<0=x 1>2.reset 1<1=y");
	expect_after(SECOND, "1<2.reset");
}

CASE(a_reset_may_come_early)
{
	begin();
	put(104, "", .flags = RST);
	put(102, "cd");
	expect_after(SECOND, "1>2=cd 1>4.reset");
	limit();
	begin();
	put(104, "", .flags = RST);
	expect_at_end("1>2+2:reset 1>4.reset");
}

CASE(stray_resets_are_ignored)
{
	begin();
	put(102 + MB, "", .flags = RST);
	put(101, "", .flags = RST);
	put(104, "", .flags = RST);
	expect_after(60 * SECOND, "");
	put(102, "cd");
	put(104, "ef");
	expect_after(60 * SECOND, "1>2=cd 1>4=ef");
	expect_at_end("1>6.end");
	assert_int_equal(counters->strays, 2);
}

CASE(a_new_syn_reuses_the_ports)
{
	begin();
	put(99, "", .flags = SYN);
	put(104, "ef");
	put(8999, "x", .flags = SYN);
	expect("1>2+2:reused 1>4=ef 1>6.reused 2>0=x");
	put(100, "ab");
	put(104, "ef");
	put(9001, "y", .flags = FIN);
	now += 10 * SECOND;
	put(8999, "z", .flags = SYN);
	expect("2>1=y 2>2.fin 3>0=z");
}

CASE(a_late_copy_of_the_syn_begins_nothing)
{
	begin();
	put(102, "cd", .flags = FIN);
	now += 9 * SECOND;
	put(99, "", .flags = SYN);
	put(102, "cd");
	expect_at_end("1>2=cd 1>4.fin");
	assert_int_equal(counters->connections, 1);
}

CASE(a_refused_syn_may_be_tried_again)
{
	put(99, "", .flags = SYN);
	put(0, "", .back = true, .flags = RST | ACK, .ack = 100);
	now += 2 * SECOND;
	put(99, "", .flags = SYN);
	put(102, "cd");
	put(100, "ab");
	expect("2>0=ab 2>2=cd");
}

static void acknowledge(uint32_t ack)
{
	put(500, "", .back = true, .flags = ACK, .ack = ack);
}

CASE(empty_segments_reveal_a_lost_tail)
{
	begin();
	acknowledge(110);
	acknowledge(105);
	expect_at_end("1>2+7:end 1>9.end");
	limit();
	begin();
	put(110, "", .flags = ACK);
	expect_at_end("1>2+7:end 1>9.end");
	limit();
	begin();
	put(500, "", .back = true, .flags = RST | ACK, .ack = 110);
	expect_after(SECOND, "1>2+7:reset 1>9.reset");
	limit();
	begin();
	acknowledge(110);
	put(102, "", .flags = RST);
	expect_after(SECOND, "1>2+7:reset 1>9.reset");
}

CASE(an_ack_of_an_unseen_fin_or_from_afar_is_no_loss)
{
	begin();
	acknowledge(103);
	acknowledge(100 + MB);
	acknowledge(100 + MB);
	acknowledge(500 * MB);
	acknowledge(500 * MB + 1);
	expect_at_end("1>2.end");
}

CASE(a_long_lost_tail_needs_two_witnesses)
{
	begin();
	acknowledge(101 + MB);
	put(101 + MB, "", .flags = ACK);
	expect_at_end("1>2+999998:end 1>1000000.end");
}

CASE(one_byte_may_follow_its_own_ack)
{
	begin();
	acknowledge(103);
	put(102, "c", .flags = ACK);
	acknowledge(104);
	put(103, "", .bytes = 1, .flags = ACK);
	expect_at_end("1>2=c 1>3+1:end 1>4.end");
}

CASE(ports_are_reused_with_no_syn_seen)
{
	begin();
	put(102, "", .flags = FIN);
	put(5000, "x");
	expect("1>2.fin 2>0=x");
	put(-500 * MB + 1, "q");
	put(-500 * MB, "p");
	expect("2>1.reused 3>0=p 3>1=q");
}

CASE(keep_alive_bytes_are_no_data)
{
	put(99, "", .bytes = 1, .flags = ACK);
	put(100, "ab");
	put(101, "X", .flags = ACK);
	expect("1>0=ab");
	put(500, "", .back = true, .flags = ACK, .ack = 105);
	put(104, "X", .flags = ACK);
	expect_at_end("1>2+3:end 1>5.end");
}

CASE(a_stray_far_ahead_does_no_harm)
{
	for (uint32_t ahead = MB; ahead <= 1000 * MB; ahead *= 10) {
		limit();
		begin();
		put(ahead, "X");
		put(ahead, "X");
		expect_after(60 * SECOND, "");
		put(104, "ef");
		expect_after(60 * SECOND, "1>2+2:timer 1>4=ef");
		put(106, "g", .flags = FIN);
		expect("1>6=g 1>7.fin");
		tw_mirror_flush(mirror);
		assert_true(counters->strays);
	}
}

CASE(a_long_loss_is_believed_once_something_bears_it_out)
{
	begin();
	put(100 + MB, "x");
	expect_after(60 * SECOND, "");
	put(500, "", .back = true, .flags = ACK, .ack = 101 + MB);
	expect_after(0, "1>2+999998:timer 1>1000000=x");
	put(100 + 500 * MB, "y");
	expect_at_end("1>1000001+498999999:bytes 1>500000000=y 1>500000001.end");
}

CASE(a_long_loss_is_followed_with_no_memory_to_spare)
{
	limit(.stream_bytes = 100, .total_bytes = 1);
	begin();
	put(1100, "x");
	put(1101, "y");
	put(2100, "", .flags = FIN);
	expect_at_end("1>2+999:bytes 1>1001=y 1>1002+998:fin 1>2000.fin");
}

CASE(each_limit_ends_in_a_gap)
{
	limit(.slots = 2, .stream_bytes = 20);
	begin();
	put(104, "e");
	put(105, "f");
	put(108, "i");
	expect("");
	put(110, "k");
	expect("1>2+2:slots 1>4=ef");
	put(111, "lmnopqrstuvwxyz");
	expect("");
	put(126, "!");
	expect("1>6+2:bytes 1>8=i");
}

CASE(memory_is_taken_from_the_stream_that_has_held_it_longest)
{
	limit(.total_bytes = 10000);
	for (int client = 0; client < 3; client++) {
		put(99, "", .client = client, .flags = SYN);
		put(101, "b", .client = client);
	}
	expect("1>0+1:bytes 1>1=b");
}

CASE(holes_age_separately_and_time_never_runs_back)
{
	limit(.hole_ns = 10 * SECOND, .idle_ns = 50 * SECOND);
	begin();
	put(106, "g");
	now += 4 * SECOND;
	put(104, "e");
	now -= 50 * SECOND;
	put(108, "i");
	expect_after(56 * SECOND - 1, "");
	expect_after(1, "1>2+2:timer 1>4=e 1>5+1:timer 1>6=g");
	expect_after(4 * SECOND, "1>7+1:timer 1>8=i");
	expect_after(40 * SECOND, "1>9.timer");
	assert_true(tw_mirror_advance(mirror, UINT64_MAX) == UINT64_MAX);
}

CASE(the_longest_silent_stream_is_evicted_but_never_for_a_syn)
{
	limit(.connections = 2);
	put(0, "a");
	put(0, "b", .client = 1);
	put(1, "c");
	for (int client = 2; client < 100; client++)
		put(0, "", .client = client, .flags = SYN);
	expect("1>0=a 2>0=b 1>1=c");
	put(1, "d", .client = 99);
	expect("100>0=d 2>1.evicted");
	assert_int_equal(counters->evicted, 1);
}

CASE(the_papers_preset_holds_all_that_it_promises)
{
	static const char data[8192];

	restart((struct tw_mirror_limits)TW_MIRROR_PAPER_LIMITS);
	for (int side = 0; side < 128; side++) {
		struct draft draft = { .client = side / 2, .back = side % 2, .flags = SYN };

		put_draft(999, "", draft);
		draft.flags = 0;
		for (int piece = 0; piece < 5; piece++) {
			draft.bytes = piece < 4 ? 8000 : 32768 - 4 * 8001 - 1;
			put_draft(1001 + piece * 8001, data, draft);
		}
	}
	expect("");
	for (int side = 0; side < 128; side++)
		for (int piece = 0; piece < 5; piece++)
			put(1000 + piece * 8001, "x", .client = side / 2, .back = side % 2);
	assert_int_equal(counters->bytes, 128 * 32768);
	assert_int_equal(counters->gaps + counters->evicted, 0);
}

CASE(a_snap_length_leaves_gaps)
{
	begin();
	put(110, "klmn", .cut = 4);
	put(106, "ghij", .cut = 3);
	put(108, "i");
	put(102, "cdef", .cut = 2);
	expect("1>2=cd 1>4+2:cut 1>6=g 1>7+1:cut 1>8=i 1>9+1:cut 1>10+4:cut");
	put(0, "datagram", .udp = true, .cut = 1);
	expect("");
	assert_int_equal(counters->cut_short, 4);
}

CASE(every_wrapping_gives_the_same_bytes)
{
	for (int bits = 0; bits < 64; bits++) {
		struct draft draft = { .udp = bits & 1,
				       .six = bits & 2,
				       .options = bits & 4,
				       .no_length = bits & 8,
				       .padding = bits & 8 ? 0 : 7,
				       .tags = bits / 16 };

		limit();
		put_draft(0, "abc", draft);
		expect(draft.udp ? "0>0=abc" : "1>0=abc");
		assert_int_equal(latest.flow.vlan, draft.tags ? 100 : 0);
		assert_int_equal(latest.flow.version, draft.six ? 6 : 4);
		assert_int_equal(latest.flow.source[11], draft.six ? 0 : 0xff);
		assert_int_equal(latest.flow.destination[15], 2);
	}
}

static void put_each_sum(bool udp, bool six)
{
	put(0, "a", .udp = udp, .six = six, .sum = SUM_WRONG);
	put(1, "b", .udp = udp, .six = six, .sum = SUM_PSEUDO);
}

CASE(checksums_are_always_counted)
{
	for (int bits = 0; bits < 4; bits++) {
		limit();
		put_each_sum(bits & 1, bits & 2);
		put(2, "c", .sum = SUM_WRONG_IP);
		expect("");
		assert_int_equal(counters->bad_checksums, 3);
		limit(.accept_unfinished = true);
		put_each_sum(bits & 1, bits & 2);
		expect(bits & 1 ? "0>0=b" : "1>0=b");
		assert_int_equal(counters->bad_checksums, 1);
		assert_int_equal(counters->unfinished_checksums, 1);
		limit(.keep_bad = true);
		put_each_sum(bits & 1, bits & 2);
		expect(bits & 1 ? "0>0=a 0>0=b" : "1>0=a 1>1=b");
		assert_int_equal(counters->bad_checksums, 2);
	}
}

CASE(other_frames_are_counted)
{
	size_t bytes = forge(&(struct draft){ .data = "a", .bytes = 1 }, frame);

	for (size_t kept = 0; kept < bytes - 1; kept++)
		tw_mirror_frame(mirror, frame, kept, now);
	frame[20] = 0x20;
	tw_mirror_packet(mirror, frame + 14, bytes - 14, now);
	frame[13] = 6;
	tw_mirror_frame(mirror, frame, bytes, now);
	expect("");
	assert_int_equal(counters->malformed, bytes - 1);
	assert_int_equal(counters->fragments, 1);
	assert_int_equal(counters->ignored, 1);
}

CASE(bad_limits_are_refused)
{
	struct tw_mirror_limits large = { .stream_bytes = TW_MIRROR_MAX_STREAM_BYTES + 1 };
	struct tw_mirror_limits unknown = { .reserved[1] = 1 };
	struct tw_mirror *other;

	assert_int_equal(tw_mirror_create(&large, NULL, &other), -EINVAL);
	assert_int_equal(tw_mirror_create(&unknown, NULL, &other), -EINVAL);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bytes_in_order_are_not_copied_and_waiting_ones_are_aligned),
		TEST(the_first_copy_wins_across_the_wrap),
		TEST(offsets_go_beyond_four_gigabytes),
		TEST(bytes_before_a_join_are_counted),
		TEST(a_join_can_wait_for_earlier_bytes),
		TEST(a_syn_ack_gives_the_start_of_the_other_side),
		TEST(a_fin_waits_for_the_bytes_before_it),
		TEST(a_fin_reveals_missing_bytes),
		TEST(bytes_that_run_past_a_fin_disprove_it),
		TEST(a_reset_lets_the_peers_last_bytes_through),
		TEST(a_reset_may_come_early),
		TEST(stray_resets_are_ignored),
		TEST(a_new_syn_reuses_the_ports),
		TEST(a_late_copy_of_the_syn_begins_nothing),
		TEST(a_refused_syn_may_be_tried_again),
		TEST(empty_segments_reveal_a_lost_tail),
		TEST(an_ack_of_an_unseen_fin_or_from_afar_is_no_loss),
		TEST(a_long_lost_tail_needs_two_witnesses),
		TEST(one_byte_may_follow_its_own_ack),
		TEST(ports_are_reused_with_no_syn_seen),
		TEST(keep_alive_bytes_are_no_data),
		TEST(a_stray_far_ahead_does_no_harm),
		TEST(a_long_loss_is_believed_once_something_bears_it_out),
		TEST(a_long_loss_is_followed_with_no_memory_to_spare),
		TEST(each_limit_ends_in_a_gap),
		TEST(memory_is_taken_from_the_stream_that_has_held_it_longest),
		TEST(holes_age_separately_and_time_never_runs_back),
		TEST(the_longest_silent_stream_is_evicted_but_never_for_a_syn),
		TEST(the_papers_preset_holds_all_that_it_promises),
		TEST(a_snap_length_leaves_gaps),
		TEST(every_wrapping_gives_the_same_bytes),
		TEST(checksums_are_always_counted),
		TEST(other_frames_are_counted),
		TEST(bad_limits_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
