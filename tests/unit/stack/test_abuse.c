// SPDX-License-Identifier: MIT
/*
 * What a hostile peer can make a stack spend. Work is counted in the library's basic blocks, so the
 * figures do not depend on the machine. Each abuse runs at two sizes, and the worst packet of the
 * larger may cost no more than that of the smaller.
 */
#include <inttypes.h>
#include <sys/mman.h>

#include "../tcp/pattern.h"
#include "forge.h"
#include "pair.h"

#define SMALL 2000
#define LARGE (10 * SMALL)

#define FLOOD_SYNS    100000
#define FLOOD_PORT    (PORT + 1)
#define FLOOD_BACKLOG 256
#define FLOOD_GAP_US  1000 /* so that handshakes time out, and are replaced, during the flood */

#define PEER_ISN 0xfffffc00U
#define STEP_US	 10
#define FLAGS	 (TW_OPTION_SACK | TW_OPTION_COOKIES | TW_OPTION_NODELAY)

struct cost {
	uint64_t blocks;
	uint64_t frames;
};

static struct cost spent, worst;

/* The connection under attack, as its peer sees it. */
static struct {
	struct tw_handle victim;
	uint32_t first; /* the sequence number of the victim's first byte */
	uint32_t acked;
	uint32_t heard_end;
	size_t written;
} attack;

void __sanitizer_cov_trace_pc(void);

/* The compiler puts a call to this in each basic block of the library. */
void __sanitizer_cov_trace_pc(void)
{
	spent.blocks++;
}

static void hear(struct node *from, const uint8_t *frame, size_t bytes)
{
	struct tw_packet packet;
	uint32_t end;

	(void)from;
	spent.frames++;
	assert_int_equal(tw_parse(frame + FORGE_LINK, bytes - FORGE_LINK, &packet), TW_PARSED);
	end = packet.tcp.seq + tw_segment_space(&packet.tcp);
	if (packet.tcp.flags & TW_TCP_SYN)
		attack.first = attack.acked = attack.heard_end = end;
	else if (tw_seq_after(end, attack.heard_end))
		attack.heard_end = end;
}

/* Timers run between packets, and are not charged to them. */
static void inflict(const struct forged *segment, uint64_t gap_us)
{
	uint8_t frame[RIG_FRAME_BYTES];
	struct cost before;

	rig_pass(gap_us);
	rig_receive(&far, frame, forge_tcp(frame, &far, segment));
	before = spent;
	tw_stack_keep(far.stack);
	worst.blocks = tw_max(worst.blocks, spent.blocks - before.blocks);
	worst.frames = tw_max(worst.frames, spent.frames - before.frames);
}

static struct forged ack_of(uint32_t ack)
{
	return (struct forged){ .tuple = { near.addr, far.addr, tw_be16(1000), tw_be16(PORT) },
				.seq = PEER_ISN + 1,
				.ack = ack,
				.window = UINT16_MAX,
				.flags = TW_TCP_ACK };
}

static void open_victim(uint32_t mss)
{
	struct forged segment = ack_of(0);

	rig_restart(&near, &far, 1);
	rig_options.flags = FLAGS | TW_OPTION_SNDBUF | TW_OPTION_RCVBUF;
	rig_options.sndbuf = rig_options.rcvbuf = TW_MIB(6);
	listener = rig_listen(&far, PORT, 1);
	far.wire = hear;
	segment.seq = PEER_ISN;
	segment.flags = TW_TCP_SYN;
	forge_option(&segment, FORGE_MSS, &mss, 1, 2);
	forge_option(&segment, FORGE_SCALE, (uint32_t[]){ 7 }, 1, 1);
	forge_option(&segment, FORGE_SACK_PERMITTED, NULL, 0, 0);
	inflict(&segment, 0);
	segment = ack_of(attack.first);
	inflict(&segment, 1000);
	attack.victim = rig_accept(listener);
	assert_non_null(attack.victim.sock);
	attack.written = 0;
	rig_settle();
	worst = (struct cost){ 0 };
}

static void victim_writes(size_t bytes)
{
	for (ssize_t taken; bytes; bytes -= taken, attack.written += taken) {
		taken = rig_send(attack.victim, pattern_at(attack.written),
				 tw_min(bytes, (size_t)PATTERN_RUN));
		assert_true(taken > 0);
	}
}

static void acknowledge(uint32_t bytes)
{
	struct forged segment = ack_of(attack.acked += bytes);

	inflict(&segment, STEP_US);
}

/* Behaves well, until slow start has put this much in flight. */
static void fill_flight(uint32_t bytes, uint32_t step)
{
	victim_writes(bytes + 16 * step);
	while (attack.heard_end - attack.acked < bytes) {
		assert_true(attack.heard_end != attack.acked);
		victim_writes(step);
		acknowledge(tw_min(step, attack.heard_end - attack.acked));
	}
	worst = (struct cost){ 0 };
}

/* When the abuse stops, the connection still works. */
static void expect_recovery(void)
{
	const struct cost abuse = worst;

	for (int round = 0; attack.acked - attack.first < attack.written; round++) {
		assert_in_range(round, 0, 10000);
		acknowledge(attack.heard_end - attack.acked);
	}
	assert_int_equal(attack.victim.sock->shared.unacked, 0);
	assert_int_equal(attack.victim.sock->shared.error, 0);
	worst = abuse;
}

static void sack(uint32_t start, uint32_t length, uint32_t stride)
{
	struct forged segment = ack_of(attack.acked);
	uint32_t edges[8];

	for (size_t i = 0; i < TW_COUNT(edges); i += 2, start += stride) {
		edges[i] = start;
		edges[i + 1] = start + length;
	}
	forge_option(&segment, FORGE_SACK, edges, TW_COUNT(edges), 4);
	inflict(&segment, STEP_US);
}

/* Visits each of `count` places once, in no order. The prime divides neither size. */
static uint32_t scattered(uint32_t i, uint32_t count)
{
	return i * 7919 % count;
}

static void sack_holes(uint32_t count)
{
	open_victim(1460);
	fill_flight(32 * count + 1, 1460);
	for (uint32_t i = 0; i < count; i++)
		sack(attack.acked + 1 + 32 * scattered(i, count), 1, 2);
	expect_recovery();
}

static void early_bytes(uint32_t count)
{
	static uint8_t got[2 * LARGE];
	struct forged segment;
	struct cost abuse;

	open_victim(1460);
	segment = ack_of(attack.acked);
	segment.length = 1;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t at = 1 + 2 * scattered(i, count);

		segment.seq = PEER_ISN + 1 + at;
		segment.payload = pattern_at(at);
		inflict(&segment, STEP_US);
	}
	abuse = worst;
	assert_in_range(far.stack->pool.high_water, 1, 2 * count / TW_CHUNK_BYTES + 2);
	segment.length = 1000;
	for (uint32_t at = 0; at < 2 * count; at += segment.length) {
		segment.seq = PEER_ISN + 1 + at;
		segment.payload = pattern_at(at);
		inflict(&segment, STEP_US);
	}
	assert_int_equal(rig_recv(attack.victim, got, sizeof(got)), 2 * count);
	assert_true(pattern_matches(got, 0, 2 * (size_t)count));
	worst = abuse;
}

/* RFC 5681 3.1: a byte acknowledged lets two go at most, however many ACKs it took. */
static void split_acks(uint32_t count)
{
	uint32_t flight_end;

	open_victim(1460);
	count *= 10; /* so that both sizes pass the end of a chunk */
	victim_writes(4 * (size_t)count);
	flight_end = attack.heard_end;
	for (uint32_t i = 0; i < count; i++)
		acknowledge(1);
	assert_in_range(attack.heard_end - flight_end, count, 2 * count + 1460);
	expect_recovery();
}

/* The peer asks for segments of one byte, and then reports every other one missing. */
static void tiny_mss(uint32_t count)
{
	const uint32_t least = 48; /* Linux's floor */
	uint64_t frames = spent.frames;

	open_victim(1);
	count *= 3; /* so that both sizes have more holes than the scoreboard holds */
	fill_flight(count * least, least);
	assert_in_range(spent.frames - frames, 1, (attack.heard_end - attack.first) / least);
	for (uint32_t i = 0; i < count / 8; i++)
		sack(attack.acked + least + 8 * least * i, least, 2 * least);
	expect_recovery();
}

/* The two runs need not meet quite the same coincidences, hence the tenth and the frame. */
static void expect_no_growth(const char *name, struct cost small, struct cost large)
{
	print_message("%s: the worst packet costs %" PRIu64 " blocks and %" PRIu64
		      " frames, and %" PRIu64 " and %" PRIu64 " at ten times the size\n",
		      name, small.blocks, small.frames, large.blocks, large.frames);
	assert_in_range(large.blocks, 1, small.blocks + small.blocks / 10);
	assert_in_range(large.frames, 0, small.frames + 1);
}

static void compare_sizes(const char *name, void (*abuse)(uint32_t count))
{
	struct cost small;

	abuse(SMALL);
	small = worst;
	abuse(LARGE);
	expect_no_growth(name, small, worst);
}

TEST(one_byte_sack_holes_cost_no_more_as_they_multiply)
{
	compare_sizes("SACK holes", sack_holes);
}

TEST(one_byte_early_segments_cost_no_more_as_they_multiply)
{
	compare_sizes("early bytes", early_bytes);
}

TEST(split_acks_gain_nothing)
{
	compare_sizes("split ACKs", split_acks);
}

TEST(a_tiny_mss_makes_neither_tiny_segments_nor_costly_acks)
{
	compare_sizes("tiny MSS", tiny_mss);
}

/* Answers to forged addresses reach nobody. */
static void route(struct node *from, const uint8_t *frame, size_t bytes)
{
	const struct tw_ip_header *ip = (const void *)(frame + FORGE_LINK);

	spent.frames++;
	if (tw_addr_equal(ip->destination, near.addr))
		rig_receive(from->peer, frame, bytes);
}

static size_t touched_bytes(const struct node *node)
{
	static unsigned char resident[TW_ARENA_BYTES / TW_PAGE_BYTES];
	size_t pages = 0;

	assert_int_equal(mincore(node->stack, TW_ARENA_BYTES, resident), 0);
	for (size_t page = 0; page < sizeof(resident); page++)
		pages += resident[page] & 1;
	return pages * TW_PAGE_BYTES;
}

static void forged_syn(uint32_t number)
{
	struct forged syn = { .tuple = { { tw_be32(0xc6120000 + number) }, /* RFC 2544's block */
					 far.addr,
					 tw_be16(1024 + number % 60000),
					 tw_be16(FLOOD_PORT) },
			      .seq = number * 2654435761U,
			      .window = UINT16_MAX,
			      .flags = TW_TCP_SYN };

	forge_option(&syn, FORGE_MSS, (uint32_t[]){ 1460 }, 1, 2);
	inflict(&syn, FLOOD_GAP_US);
}

/* No time passes, so it gets in with its first SYN. */
static void real_client(struct tw_handle flooded, uint16_t port)
{
	struct connection c = { .client = rig_connect(&near, port, FLOOD_PORT) };

	rig_settle();
	c.server = rig_accept(flooded);
	assert_non_null(c.server.sock);
	rig_settle();
	pair_say(c.client, c.server, "let me in");
	pair_say(c.server, c.client, "come in");
	rig_close(c.client);
	rig_close(c.server);
	rig_settle();
}

TEST(a_syn_flood_takes_bounded_memory_and_keeps_nobody_out)
{
	struct tw_handle flooded;
	struct cost small = { 0 };

	/* Huge pages would hide how much is touched. A kernel that has none refuses. */
	(void)madvise(far.stack, TW_ARENA_BYTES, MADV_NOHUGEPAGE);
	rig_options.flags = FLAGS | TW_OPTION_TIMESTAMPS;
	flooded = rig_listen(&far, FLOOD_PORT, FLOOD_BACKLOG);
	far.wire = route;
	worst = (struct cost){ 0 };
	for (uint32_t number = 1; number <= FLOOD_SYNS; number++) {
		forged_syn(number);
		if (number % 1000 == 0)
			real_client(flooded, number / 1000);
		if (number == FLOOD_SYNS / 10)
			small = worst;
	}
	print_message("SYN flood: %u slots, %u chunks and %zu KiB touched\n", far.stack->high_water,
		      far.stack->pool.high_water, touched_bytes(&far) / 1024);
	expect_no_growth("SYN flood", small, worst);
	assert_in_range(far.stack->high_water, 1, FLOOD_BACKLOG + 4);
	assert_in_range(far.stack->pool.high_water, 1, 4);
	assert_in_range(touched_bytes(&far), 1, TW_MIB(1));
	rig_close(flooded);
	pair_expect_clean();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(one_byte_sack_holes_cost_no_more_as_they_multiply),
		ENTRY(one_byte_early_segments_cost_no_more_as_they_multiply),
		ENTRY(split_acks_gain_nothing),
		ENTRY(a_tiny_mss_makes_neither_tiny_segments_nor_costly_acks),
		ENTRY(a_syn_flood_takes_bounded_memory_and_keeps_nobody_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
