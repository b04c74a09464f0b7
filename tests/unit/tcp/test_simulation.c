// SPDX-License-Identifier: MIT
/*
 * Two connections on simulated time, joined by a bad cable that carries real packets. The seed
 * decides everything; `test_simulation FIRST [COUNT]` runs other seeds than the usual ones.
 */
#include <stdlib.h>
#include <string.h>

#include "pattern.h"
#include "script.h"
#include "wire/build.h"
#include "wire/checksum.h"
#include "wire/parse.h"

#define CHUNKS	   128
#define MAX_FRAMES 512 /* on the cable in one direction; more are dropped, as by a full queue */
#define MAX_MSS	   1460
#define MAX_STEPS  2000000

#define require(condition)                                          \
	do {                                                        \
		if (!(condition))                                   \
			fail_msg("seed %lu: %s", seed, #condition); \
	} while (0)

struct frame {
	uint64_t arrival;
	size_t length; /* 0 for an ICMP error */
	struct tw_icmp icmp;
	uint8_t bytes[TW_TCP_HEADERS_MAX + MAX_MSS];
};

struct end {
	struct tw_tcp tcp;
	struct tw_tcp_io io;
	struct tw_tcp_config config;
	struct tw_stream rx;
	struct tw_pool pool;
	struct end *peer;
	uint64_t salt; /* where its bytes start in the pattern */
	uint64_t total, written, read;
	uint64_t last_read;
	uint64_t next_turn; /* of its program */
	uint32_t longest_write, longest_pause;
	bool listening, fast, shut;
	size_t frame_count; /* on their way here, the first to arrive last */
	struct frame *frames[MAX_FRAMES];
};

static struct end ends[2];
static struct {
	uint32_t loss, reorder, duplicate, corrupt, mark; /* percent */
	uint32_t mtu;
	bool silent; /* about packets that are too big */
	uint32_t delay;
} cable;
static unsigned long seed, first_seed = 1, seed_count = 600;
static uint64_t now, random_word;
static struct tw_tcp_counters totals;

static uint32_t below(uint64_t limit)
{
	random_word = random_word * 6364136223846793005 + 1442695040888963407;
	return (random_word >> 32) % limit;
}

static bool chance(uint32_t percent)
{
	return below(100) < percent;
}

#define ONE_OF(...)          \
	((const uint32_t[]){ \
		__VA_ARGS__ }[below(sizeof((uint32_t[]){ __VA_ARGS__ }) / sizeof(uint32_t))])

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static struct tw_tcp_stats stats_of(const struct end *end)
{
	struct tw_tcp_stats result;

	tw_tcp_stats(&end->tcp, &result);
	return result;
}

/* A frame on its way to `to`, for the caller to fill in. NULL if it is lost. */
static struct frame *launch(struct end *to)
{
	size_t at = to->frame_count;
	struct frame *frame;

	if (chance(cable.loss) || at == MAX_FRAMES)
		return NULL;
	frame = calloc(1, sizeof(*frame));
	if (!frame)
		abort();
	frame->arrival = now + cable.delay + (chance(cable.reorder) ? below(3UL * cable.delay) : 0);
	for (; at && to->frames[at - 1]->arrival <= frame->arrival; at--)
		to->frames[at] = to->frames[at - 1];
	to->frames[at] = frame;
	to->frame_count++;
	return frame;
}

static void report_too_big(struct end *to, const struct tw_segment *segment)
{
	struct frame *frame = launch(to);

	if (frame)
		frame->icmp = (struct tw_icmp){ TW_ICMP_UNREACHABLE, TW_ICMP_TOO_BIG, cable.mtu,
						segment->seq };
}

static void put_on_cable(struct end *to, const struct tw_segment *segment)
{
	static const struct tw_tuple tuple = { { 0x0100000a }, { 0x0200000a }, 1, 2 };
	size_t headers = tw_tcp_headers_length(segment);
	struct frame *frame = launch(to);

	if (!frame)
		return;
	tw_build_tcp(frame->bytes, segment, &tuple, 64, 0,
		     tw_segment_copy_sum(frame->bytes + headers, segment));
	frame->length = headers + segment->length;
	if (chance(cable.corrupt))
		frame->bytes[below(frame->length)] ^= 1 << below(8);
}

static void emit(void *context, const struct tw_segment *segment)
{
	struct end *end = context;
	struct tw_segment copy = *segment;
	size_t bytes = tw_tcp_headers_length(segment) + segment->length;

	require(bytes - TW_TCP_HEADERS_MIN <= least(end->config.mss, end->peer->config.mss));
	if (bytes > cable.mtu) {
		if (!cable.silent)
			report_too_big(end, segment);
		return;
	}
	if (copy.ecn && chance(cable.mark))
		copy.ecn = TW_IP_CE;
	put_on_cable(end->peer, &copy);
	if (chance(cable.duplicate))
		put_on_cable(end->peer, &copy);
}

static void deliver(struct end *end, const uint8_t *data, size_t length)
{
	require(pattern_matches(data, end->peer->salt + end->read, length));
	end->read += length;
	if (length)
		end->last_read = now;
}

static bool receive_fast(struct end *end, const struct frame *frame, const struct tw_span *payload)
{
	const struct tw_tcp_header *header = (const void *)(frame->bytes + 20);
	bool stamped = tw_tcp_fast_stamped(&end->tcp);

	if (!end->fast || (frame->bytes[1] & TW_IP_ECN_MASK) == TW_IP_CE ||
	    !tw_tcp_predicted(&end->tcp, header,
			      frame->length - 20 - tw_tcp_fast_header_length(&end->tcp), stamped))
		return false;
	if (!tw_stream_length(&end->rx) && chance(70))
		deliver(end, payload->data, payload->length);
	else if (tw_stream_append(&end->pool, &end->rx, payload->data, payload->length))
		return false;
	tw_tcp_took(&end->tcp, tw_tcp_note_of(header, stamped), payload->length);
	return true;
}

static void receive(struct end *end, const struct frame *frame)
{
	struct tw_packet packet;

	if (!frame->length) {
		tw_tcp_input_icmp(&end->tcp, &end->io, &frame->icmp);
		return;
	}
	if (tw_parse(frame->bytes, frame->length, &packet) != TW_PARSED)
		return;
	if (end->listening) {
		end->listening = !tw_tcp_is_request(&packet.tcp);
		if (!end->listening)
			tw_tcp_accept(&end->tcp, &end->io, &end->config, &packet.tcp);
	} else if (!receive_fast(end, frame, &packet.tcp.payload[0])) {
		require(tw_tcp_input(&end->tcp, &end->io, &packet.tcp));
	}
}

/* Puts a segment on the cable behind the core's back, and then tells it. */
static void send_around(struct end *end, uint32_t length, uint32_t ack, uint16_t window)
{
	const uint8_t *data = pattern_at(end->salt + end->written);
	struct tw_tcp_stamps stamps = tw_tcp_fast_stamps(&end->tcp, now);
	struct tw_tcp_options options = {
		.present = tw_tcp_fast_stamped(&end->tcp) ? TW_TCP_HAS_TIMESTAMPS : 0,
		.ts_value = tw_be32(stamps.value),
		.ts_echo = tw_be32(stamps.echo),
	};
	uint32_t first = 1 + below(length);

	emit(end, &(struct tw_segment){ .seq = tw_be32(tw_tcp_fast_seq(&end->tcp)),
					.ack = ack,
					.window = window,
					.flags = ACK | PSH,
					.ecn = tw_tcp_fast_ecn(&end->tcp),
					.options = options,
					.length = length,
					.payload = { { data, length } } });
	if (!end->config.delegated) {
		tw_tcp_sent_fast(&end->tcp, &end->io, data, length);
	} else {
		require(!tw_tcp_sent(&end->tcp, &end->io, data, first));
		require(!tw_tcp_sent(&end->tcp, &end->io, data + first, length - first));
	}
	end->written += length;
}

/* Now and then it ignores the limit, as user logic may. */
static void run_engine(struct end *end, uint64_t wanted)
{
	uint32_t mss = stats_of(end).mss;
	uint16_t window = tw_tcp_advertise(&end->tcp, &end->io);

	while (wanted && tw_tcp_can_send(&end->tcp)) {
		int32_t room = (int32_t)(tw_tcp_send_limit(&end->tcp) - tw_tcp_next_seq(&end->tcp));
		uint32_t length = least(wanted, mss);

		if (room > 0)
			length = least(length, room);
		else if (room < 0 || !chance(2))
			break;
		send_around(end, length, tw_tcp_ack_number(&end->tcp), window);
		wanted -= length;
	}
}

static void write_some(struct end *end)
{
	uint64_t length = least(1 + below(end->longest_write), end->total - end->written);
	ssize_t done;

	if (end->config.delegated) {
		run_engine(end, length);
	} else if (end->fast && tw_tcp_may_send(&end->tcp, length)) {
		send_around(end, length, tw_be32(tw_tcp_fast_ack(&end->tcp)),
			    tw_be16(tw_tcp_fast_window(&end->tcp)));
	} else {
		tw_tcp_set_more(&end->tcp, chance(5));
		done = tw_tcp_write(&end->tcp, &end->io, pattern_at(end->salt + end->written),
				    length);
		require(done > 0 || done == -EAGAIN);
		end->written += done > 0 ? done : 0;
	}
}

static void run_program(struct end *end)
{
	static uint8_t buffer[PATTERN_RUN];
	size_t length;

	if (end->written < end->total) {
		write_some(end);
	} else if (!end->shut) {
		end->shut = true;
		tw_tcp_shutdown(&end->tcp, &end->io);
	}
	length = tw_stream_read(&end->pool, &end->rx, buffer,
				1 + below(ONE_OF(100, 5000, PATTERN_RUN)));
	deliver(end, buffer, length);
	if (length)
		tw_tcp_consumed(&end->tcp, &end->io);
}

/* Whether its program can do anything. If not, only a frame or a timer can save the run. */
static bool has_work(const struct end *end)
{
	if (!tw_tcp_was_established(&end->tcp))
		return false;
	if (tw_stream_length(&end->rx))
		return true;
	if (end->written == end->total)
		return !end->shut;
	if (end->config.delegated)
		return tw_seq_after(tw_tcp_send_limit(&end->tcp), tw_tcp_next_seq(&end->tcp));
	return tw_tcp_writable(&end->tcp);
}

static void step(struct end *end)
{
	end->io.now = now;
	while (end->frame_count && end->frames[end->frame_count - 1]->arrival <= now) {
		struct frame *frame = end->frames[--end->frame_count];

		receive(end, frame);
		free(frame);
		if (chance(30))
			tw_tcp_flush(&end->tcp, &end->io);
	}
	if (end->next_turn <= now && has_work(end)) {
		run_program(end);
		end->next_turn = now + below(end->longest_pause);
	}
	if (tw_tcp_deadline(&end->tcp) <= now)
		tw_tcp_run_timers(&end->tcp, &end->io);
	if (tw_tcp_wants_flush(&end->tcp))
		tw_tcp_flush(&end->tcp, &end->io);
	require(!tw_tcp_wants_flush(&end->tcp) && tw_tcp_deadline(&end->tcp) > now);
	if (tw_tcp_state(&end->tcp) != TW_TCP_CLOSED) /* a FIN may be among them */
		require(stats_of(end).sacked + (uint64_t)stats_of(end).lost <=
			stats_of(end).in_flight + 1);
}

static uint64_t next_event(const struct end *end)
{
	uint64_t next = tw_tcp_deadline(&end->tcp);

	if (end->frame_count)
		next = least(next, end->frames[end->frame_count - 1]->arrival);
	return has_work(end) ? least(next, end->next_turn > now ? end->next_turn : now) : next;
}

static void prepare(struct end *end, struct end *peer)
{
	static uint8_t memory[2][CHUNKS * TW_CHUNK_BYTES];
	static struct tw_pool_state shared[2];
	size_t side = end - ends;

	memset(end, 0, sizeof(*end));
	shared[side].high_water = shared[side].free_count = 0;
	end->pool = (struct tw_pool){ memory[side], &shared[side], CHUNKS };
	end->io = (struct tw_tcp_io){ now, &end->pool, &end->rx, &totals, emit, .context = end };
	end->peer = peer;
	end->salt = below(1000000);
	end->longest_write = ONE_OF(200, 3000, 100000);
	end->longest_pause = ONE_OF(10, 1000, 300000);
	end->total = below(ONE_OF(2, 5000, 100000, 400000));
	end->fast = chance(60);
	end->config.isn = ONE_OF(0, 1U << 31) - below(end->total + 2);
	end->config.mss = ONE_OF(200, 536, MAX_MSS, MAX_MSS);
	end->config.send_limit = ONE_OF(1024, 5000, 70000, 0);
	end->config.receive_limit = ONE_OF(1024, 5000, 70000, 0);
	end->config.nodelay = chance(50);
	end->config.cork = chance(10);
	end->config.delegated = chance(25);
	end->config.timestamps = chance(70);
	end->config.ts_offset = ONE_OF(0, 1U << 31) - below(1000);
	end->config.sack = chance(85);
	end->config.ecn = chance(60);
	end->config.cubic = chance(60);
}

static void draw(void)
{
	random_word = seed * 0x9e3779b97f4a7c15;
	now = 0;
	cable.loss = ONE_OF(0, 0, 1, 3, 10, 30);
	cable.reorder = ONE_OF(0, 3, 30);
	cable.duplicate = ONE_OF(0, 1, 10);
	cable.corrupt = ONE_OF(0, 1);
	cable.delay = ONE_OF(5, 500, 150000);
	cable.mark = ONE_OF(0, 5);
	cable.mtu = ONE_OF(1500, 1500, 1500, 1100, 576);
	cable.silent = chance(30);
	prepare(&ends[0], &ends[1]);
	prepare(&ends[1], &ends[0]);
}

static void simulate(void)
{
	tw_tcp_connect(&ends[0].tcp, &ends[0].io, &ends[0].config);
	ends[1].listening = chance(85);
	if (!ends[1].listening)
		tw_tcp_connect(&ends[1].tcp, &ends[1].io, &ends[1].config);

	for (int steps = 0;; steps++) {
		now = least(next_event(&ends[0]), next_event(&ends[1]));
		if (now == TW_TCP_NEVER || tw_tcp_error(&ends[0].tcp) || tw_tcp_error(&ends[1].tcp))
			break;
		require(steps < MAX_STEPS);
		step(&ends[0]);
		step(&ends[1]);
	}
}

/* Returns whether the whole of the peer's data arrived. Only heavy loss is an excuse. */
static bool conclude(struct end *end, bool failed)
{
	static uint8_t buffer[PATTERN_RUN];
	size_t length;

	if (failed)
		require(cable.loss >= 10);
	else
		require(tw_tcp_state(&end->tcp) == TW_TCP_CLOSED && end->read == end->peer->total);
	while ((length = tw_stream_read(&end->pool, &end->rx, buffer, sizeof(buffer))))
		deliver(end, buffer, length);
	tw_tcp_consumed(&end->tcp, &end->io);
	tw_tcp_abort(&end->tcp, &end->io, 0);
	require(!tw_pool_used(&end->pool));
	return end->read == end->peer->total;
}

static void clear_cable(void)
{
	for (struct end *end = ends; end < ends + 2; end++)
		while (end->frame_count)
			free(end->frames[--end->frame_count]);
}

TEST(every_byte_arrives_and_every_chunk_returns)
{
	unsigned long incomplete = 0;

	for (seed = first_seed; seed < first_seed + seed_count; seed++) {
		bool failed, complete = true;

		draw();
		simulate();
		failed = tw_tcp_error(&ends[0].tcp) || tw_tcp_error(&ends[1].tcp);
		now = 0;
		for (struct end *end = ends; end < ends + 2; end++)
			complete &= conclude(end, failed);
		incomplete += !complete;
		clear_cable();
	}
	assert_in_range(incomplete, 0, 1 + seed_count / 50);
	assert_int_equal(totals.unknown_bytes, 0);
	if (seed_count >= 100) /* or the seeds are too tame to prove much */
		assert_true(totals.segments_predicted && totals.fast_recoveries &&
			    totals.timeouts && totals.window_probes && totals.drop_beyond_window &&
			    totals.tail_probes && totals.resends_lost && totals.recoveries_undone &&
			    totals.drop_paws && totals.ecn_reductions &&
			    totals.path_mtu_reductions && totals.black_holes);
}

/* Sends 8 MB one way with 1 ms round trips, and returns the segments that each of them carried. */
static double goodput(uint32_t loss, uint32_t reorder, bool timestamps)
{
	const uint64_t total = 8000000;

	seed = 1;
	draw();
	cable = (__typeof__(cable)){ .loss = loss, .reorder = reorder, .mtu = 1500, .delay = 500 };
	totals = (struct tw_tcp_counters){ 0 };
	for (struct end *end = ends; end < ends + 2; end++) {
		end->config = (struct tw_tcp_config){
			.mss = MAX_MSS, .timestamps = timestamps, .sack = true, .cubic = true
		};
		end->total = end == ends ? total : 0;
		end->longest_write = 100000;
		end->longest_pause = 10;
	}
	simulate();
	require(conclude(&ends[0], false) && conclude(&ends[1], false));
	clear_cable();
	return (double)total / MAX_MSS / ((double)ends[1].last_read / (2 * cable.delay));
}

/* The floors are a little under what it does, so that slower recovery fails. */
TEST(goodput_holds_up_with_timestamps_and_without)
{
	for (int timestamps = 0; timestamps < 2; timestamps++) {
		assert_true(goodput(1, 0, timestamps) > 9);
		assert_int_equal(totals.timeouts + totals.dsacks_in + totals.recoveries_undone, 0);
		assert_true(goodput(3, 3, timestamps) > 4.5);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_arrives_and_every_chunk_returns),
		cmocka_unit_test(goodput_holds_up_with_timestamps_and_without),
	};

	if (argc > 1) {
		first_seed = strtoul(argv[1], NULL, 0);
		seed_count = argc > 2 ? strtoul(argv[2], NULL, 0) : 1;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
