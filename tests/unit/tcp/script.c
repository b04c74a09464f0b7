// SPDX-License-Identifier: MIT
#include "script.h"

#include <stdio.h>
#include <string.h>

#include "pattern.h"

#define CHUNKS	      300
#define MAX_OUTPUT    256
#define OWN_TS_OFFSET 0x12345678

struct tw_tcp tcp;
struct tw_tcp_io io;
struct tw_tcp_config config;
struct tw_tcp_counters counters;
struct tw_pool pool;
struct tw_stream rx;

static struct tw_segment output[MAX_OUTPUT];
static size_t emitted, taken;
static uint16_t window_now;

static void record(void *context, const struct tw_segment *segment)
{
	uint32_t position = segment->seq - OWN_ISN - 1;

	(void)context;
	assert_int_equal(segment->payload[0].length + segment->payload[1].length, segment->length);
	for (int i = 0; i < 2; i++) {
		assert_true(pattern_matches(segment->payload[i].data, position,
					    segment->payload[i].length));
		position += segment->payload[i].length;
	}
	if (tw_tcp_state(&tcp) != TW_TCP_CLOSED && !(segment->flags & RST)) {
		assert_int_equal(!!(segment->options.present & TW_TCP_HAS_TIMESTAMPS),
				 stats().timestamps);
		assert_int_equal(segment->options.ts_value, stats().timestamps ? own_ts() : 0);
	}
	assert_true(emitted - taken < MAX_OUTPUT);
	output[emitted++ % MAX_OUTPUT] = *segment;
}

int script_begin(void **state)
{
	static uint8_t memory[CHUNKS * TW_CHUNK_BYTES];
	static struct tw_pool_state shared;

	(void)state;
	shared.high_water = shared.free_count = 0;
	pool = (struct tw_pool){ memory, &shared, CHUNKS };
	tcp = (struct tw_tcp){ 0 };
	rx = (struct tw_stream){ 0 };
	counters = (struct tw_tcp_counters){ 0 };
	config = (struct tw_tcp_config){ .isn = OWN_ISN, .ts_offset = OWN_TS_OFFSET, .mss = MSS };
	io = (struct tw_tcp_io){ SECONDS(5000), &pool, &rx, &counters, .emit = record };
	emitted = taken = 0;
	window_now = 60000;
	return 0;
}

int script_end(void **state)
{
	(void)state;
	expect_nothing();
	tw_tcp_abort(&tcp, &io, 0);
	tw_tcp_close(&tcp, &io);
	assert_int_equal(tw_pool_used(&pool), 0);
	expect_no_timer();
	return 0;
}

struct tw_segment peer_segment(struct line line)
{
	struct tw_segment segment;

	if (line.win)
		window_now = line.win == SHUT ? 0 : line.win;
	segment = (struct tw_segment){
		.seq = PEER_ISN + line.seq,
		.ack = OWN_ISN + line.ack,
		.window = window_now,
		.flags = line.flags,
		.ecn = line.ecn,
		.options = { .present = (line.mss ? TW_TCP_HAS_MSS : 0) |
					(line.scale ? TW_TCP_HAS_WINDOW_SCALE : 0) |
					(line.permits ? TW_TCP_HAS_SACK_PERMITTED : 0) |
					(line.ts ? TW_TCP_HAS_TIMESTAMPS : 0),
			     .ts_value = line.ts,
			     .ts_echo = line.echo,
			     .window_scale = line.scale == SHUT ? 0 : line.scale,
			     .mss = line.mss == SHUT ? 0 : line.mss },
		.length = line.len,
		.payload = { { pattern_at(line.seq + PATTERN_PERIOD - 1), line.len } },
	};
	for (size_t i = 0; i < TW_TCP_MAX_BLOCKS && line.sack[2 * i + 1]; i++)
		segment.options.blocks[segment.options.block_count++] =
			(struct tw_seq_range){ OWN_ISN + line.sack[2 * i],
					       OWN_ISN + line.sack[2 * i + 1] };
	return segment;
}

bool feed_line(struct line line, const char *file, int number)
{
	struct tw_segment segment = peer_segment(line);

	expect_no_line(file, number);
	return tw_tcp_input(&tcp, &io, &segment);
}

static struct line line_of(const struct tw_segment *segment)
{
	struct line line = {
		.flags = segment->flags,
		.seq = segment->seq - OWN_ISN,
		.ack = segment->flags & ACK ? segment->ack - PEER_ISN : 0,
		.len = segment->length,
		.win = segment->window ? segment->window : SHUT,
		.mss = segment->options.mss,
		.scale = segment->options.window_scale,
		.permits = segment->options.present & TW_TCP_HAS_SACK_PERMITTED,
		.ecn = segment->ecn,
		.echo = segment->options.ts_echo,
	};

	for (size_t i = 0; i < segment->options.block_count; i++) {
		line.sack[2 * i] = segment->options.blocks[i].start - PEER_ISN;
		line.sack[2 * i + 1] = segment->options.blocks[i].end - PEER_ISN;
	}
	return line;
}

static void describe(char *text, size_t size, const struct line *line)
{
	int at = snprintf(
		text, size,
		"flags %#x seq %u ack %u len %u win %d mss %d scale %d permits %d ecn %d echo %u",
		line->flags, line->seq, line->ack, line->len, line->win, line->mss, line->scale,
		line->permits, line->ecn, line->echo);

	for (size_t i = 0; i < TW_TCP_MAX_BLOCKS && line->sack[2 * i + 1]; i++)
		at += snprintf(text + at, size - at, " %u-%u", line->sack[2 * i],
			       line->sack[2 * i + 1]);
}

static void compare(const struct line *got, const struct line *wanted, const char *file, int number)
{
	char text[2][256] = { "nothing", "nothing" };

	if (got)
		describe(text[0], sizeof(text[0]), got);
	if (wanted)
		describe(text[1], sizeof(text[1]), wanted);
	_assert_string_equal(text[0], text[1], file, number);
}

struct tw_segment expect_line(struct line line, const char *file, int number)
{
	struct tw_segment segment;
	struct line got;

	if (taken == emitted)
		compare(NULL, &line, file, number);
	segment = output[taken++ % MAX_OUTPUT];
	got = line_of(&segment);
	if (!line.win)
		line.win = got.win;
	if (!line.echo)
		line.echo = got.echo;
	compare(&got, &line, file, number);
	return segment;
}

void expect_no_line(const char *file, int number)
{
	if (taken != emitted) {
		struct line got = line_of(&output[taken % MAX_OUTPUT]);

		discard_output();
		compare(&got, NULL, file, number);
	}
}

void expire_line(uint64_t delay, const char *file, int number)
{
	expect_no_line(file, number);
	_assert_int_equal(tw_tcp_deadline(&tcp) - io.now, delay, file, number);
	io.now += delay - 1;
	tw_tcp_run_timers(&tcp, &io);
	expect_no_line(file, number);
	io.now++;
	tw_tcp_run_timers(&tcp, &io);
}

void expect_full(uint32_t seq, int count)
{
	for (; count; count--, seq += MSS)
		expect(ACK, .seq = seq, .ack = 1, .len = MSS);
}

size_t discard_output(void)
{
	size_t count = emitted - taken;

	taken = emitted;
	return count;
}

void establish(int peer_window)
{
	tw_tcp_connect(&tcp, &io, &config);
	expect(SYN, .mss = (int)config.mss, .scale = 6);
	inject(SYN | ACK, .ack = 1, .win = peer_window, .mss = (int)config.mss);
	expect(ACK, .seq = 1, .ack = 1);
	expect_state("ESTABLISHED");
	tw_tcp_set_quickack(&tcp, &io, false);
}

void negotiate(void)
{
	struct line syn_ack = LINE(SYN | ACK, .ack = 1, .permits = config.sack);

	if (config.timestamps && !config.delegated) {
		config.mss += sizeof(struct tw_tcp_stamps);
		syn_ack.ts = PEER_TS;
	}
	syn_ack.mss = (int)config.mss;
	syn_ack.flags |= config.ecn ? ECE : 0;
	tw_tcp_connect(&tcp, &io, &config);
	assert_int_equal(discard_output(), 1);
	io.now += RTT;
	feed_line(syn_ack, __FILE__, __LINE__);
	tw_tcp_flush(&tcp, &io);
	expect(ACK, .seq = 1, .ack = 1);
	tw_tcp_set_quickack(&tcp, &io, false);
}

uint32_t own_ts(void)
{
	return (uint32_t)(io.now / 1024) + OWN_TS_OFFSET;
}

void accept_syn(struct line syn)
{
	struct tw_segment segment = peer_segment(syn);

	assert_true(tw_tcp_is_request(&segment));
	tw_tcp_accept(&tcp, &io, &config, &segment);
}

const uint8_t *next_bytes(size_t length)
{
	assert_true(length <= PATTERN_RUN);
	return pattern_at(stats().bytes_sent + stats().unsent);
}

void send_bytes(size_t length)
{
	assert_int_equal(tw_tcp_write(&tcp, &io, next_bytes(length), length), length);
	tw_tcp_push(&tcp, &io);
}

void read_bytes(size_t length)
{
	static uint8_t bytes[PATTERN_RUN];
	uint64_t position = rx.head;

	assert_int_equal(tw_stream_read(&pool, &rx, bytes, length), length);
	assert_true(pattern_matches(bytes, position, length));
	tw_tcp_consumed(&tcp, &io);
}

struct tw_tcp_stats stats(void)
{
	struct tw_tcp_stats result;

	tw_tcp_stats(&tcp, &result);
	return result;
}
