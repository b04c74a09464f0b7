// SPDX-License-Identifier: MIT
/* What logic is given, when it is clocked, how it is loaded, and its waveform. */
#include "connection.h"

struct recorder {
	uint8_t bytes[CARD_MAX_FRAME + 8];
	size_t count;
	uint64_t sof, eof, gap;
	size_t skip_after; /* bytes, unless 0 */
	bool damaged;
	uint32_t registers[4];
	unsigned int resets;
};

static bool record(const struct tw_logic_io *io)
{
	struct tw_logic_port *rx = io->port[0];
	struct recorder *seen = io->state;

	if (rx->rx_sof_net) {
		seen->count = 0;
		seen->sof = io->cycle;
		seen->gap = seen->sof - seen->eof - 1;
	}
	if (rx->rx_vld_net) {
		memcpy(seen->bytes + seen->count, &rx->rx_data_net, 4);
		seen->count += rx->rx_len_net ?: 4;
	}
	rx->skip_frame = rx->rx_vld_net && seen->count == seen->skip_after;
	if (rx->rx_eof_net) {
		seen->eof = io->cycle;
		seen->damaged = rx->rx_crc_fail_net;
	}
	return false;
}

static uint32_t add_memory(const struct tw_logic_io *io, uint32_t offset)
{
	return ((struct recorder *)io->state)->registers[offset / 4] +
	       io->memory[io->memory_bytes - 1];
}

static void store(const struct tw_logic_io *io, uint32_t offset, uint32_t value)
{
	((struct recorder *)io->state)->registers[offset / 4] = value;
}

static void count_reset(const struct tw_logic_io *io)
{
	((struct recorder *)io->state)->resets++;
}

static const struct tw_logic recorder = {
	.abi = TW_LOGIC_ABI,
	.ignored_ports = 2,
	.state_bytes = sizeof(struct recorder),
	.clock = record,
	.read = add_memory,
	.write = store,
	.reset = count_reset,
};

static void *run(const struct tw_logic *logic, FILE *waveform)
{
	struct rig_config config = default_config();

	config.card.logic = *logic;
	config.card.waveform = waveform;
	power_up(&config);
	start_ports();
	return card->fabric.io.state;
}

TEST(logic_gets_a_word_a_cycle_with_the_fcs_and_its_verdict)
{
	const struct recorder *seen = run(&recorder, NULL);

	for (size_t bytes = 60; bytes < 65; bytes++) {
		struct frame sent = make_frame(0, bytes, bytes), got;

		card->switches.rx_error = bytes % 2 ? TW_RESULT_BAD_FCS : TW_RESULT_GOOD;
		pass_time(1000);
		arrive(0, &sent);
		got = take(0);
		assert_int_equal(seen->count, bytes + TW_FCS_BYTES);
		assert_memory_equal(seen->bytes, got.data, got.bytes);
		assert_int_equal(seen->eof - seen->sof, (seen->count - 1) / 4);
		assert_int_equal(seen->damaged, bytes % 2);
		assert_int_equal(tw_trailer_tick(got.trailer), seen->sof / 2);
	}
}

TEST(burst_comes_with_the_least_gap_and_what_overflows_is_counted)
{
	const struct recorder *seen = run(&recorder, NULL);
	struct frame frame = make_frame(0, 60, 0);

	card->switches.logic_burst = 2 * CARD_QUEUE_FRAMES;
	for (int count = 0; count < CARD_QUEUE_FRAMES + 3; count++)
		arrive(0, &frame);
	pass_time(1000000000);
	assert_int_equal(seen->gap, 5);
	assert_int_equal(card->counters.logic_lost_frames, 3);
}

TEST(cycles_are_simulated_only_while_something_happens)
{
	struct frame frame = make_frame(0, 60, 0);
	uint64_t before;

	run(&recorder, NULL);
	before = card->counters.logic_cycles;
	pass_time(1000000000);
	arrive(1, &frame);
	load_raw(0, &frame);
	ring_doorbell(0);
	assert_int_equal(card->counters.logic_cycles, before);
	arrive(0, &frame);
	assert_int_equal(card->counters.logic_cycles, before + 16 + 5);
	assert_int_equal(card_deadline(card), CARD_NEVER);
}

TEST(skipped_frame_costs_no_cycles_but_keeps_the_next_in_its_place)
{
	struct recorder *seen = run(&recorder, NULL);
	struct frame frame = make_frame(0, 1000, 0);
	uint64_t cycles = card->counters.logic_cycles, first;

	pass_time(1000);
	seen->skip_after = 8;
	arrive(0, &frame);
	assert_int_equal(seen->count, 8);
	assert_int_equal(card->counters.logic_cycles, cycles + 3);
	first = seen->sof;
	seen->skip_after = 0;
	arrive(0, &frame);
	assert_int_equal(seen->sof - first, (1000 + 4 + 20) / 4);
	assert_int_equal(seen->count, 1004);
}

TEST(windows_reach_the_logic_and_a_reset_clears_its_state)
{
	const struct recorder *seen = run(&recorder, NULL);

	set(CARD_USER_REG_OFF + 8, 40);
	bench.memory[CARD_MEMORY_BYTES - 1] = 2;
	assert_int_equal(get(CARD_USER_REG_OFF + 8), 42);
	card_reset(card);
	assert_int_equal(get(CARD_USER_REG_OFF + 8), 2);
	assert_int_equal(seen->resets, 1);
}

static struct {
	uint64_t delay, fire_at, last_cycle;
	bool restless, skipped;
} echo;

/* Sends one word, `delay` cycles later than it could, for each frame on port 0. */
static bool answer(const struct tw_logic_io *io)
{
	struct tw_logic_port *tx = io->port[1];

	echo.skipped |= echo.last_cycle && io->cycle > echo.last_cycle + 1;
	echo.last_cycle = io->cycle;
	tx->payload_length = 4;
	tx->payload_csum = tw_logic_csum(payload, 4);
	if (io->port[0]->rx_sof_net)
		echo.fire_at = io->cycle + echo.delay;
	if (tx->tx_ack_net || (echo.fire_at && io->cycle == echo.fire_at))
		tw_logic_drive(tx, payload, 4, tx->tx_ack_net ? 4 : 0);
	return echo.restless || io->cycle < echo.fire_at;
}

static void run_echo(bool restless)
{
	memset(&echo, 0, sizeof(echo));
	echo.restless = restless;
	run(&(struct tw_logic){ .clock = answer }, NULL);
	open_connection();
}

static uint32_t ticks_to_answer(uint64_t delay)
{
	struct frame frame = make_frame(0, 200, 0);

	echo.delay = delay;
	set(TW_REG_MODE(0), TW_MODE_LOOPBACK);
	load_raw(0, &frame);
	ring_doorbell(0);
	return tw_trailer_tick(take(1).trailer) - get(TW_REG_TX_TICK(0));
}

TEST(more_cycles_of_delay_measure_as_many_more_whenever_the_trigger_comes)
{
	for (int restless = 0; restless < 2; restless++) {
		run_echo(restless);
		for (int64_t pause = 100001; pause < 50000000; pause = 3 * pause + 1) {
			pass_time(pause);
			set(TW_REG_TRIM_FINE, pause);
			assert_int_equal(ticks_to_answer(1), 1);
			assert_int_equal(ticks_to_answer(1 + 30), 1 + 15);
			assert_int_equal(ticks_to_answer(1 + 10000), 1 + 5000);
		}
		assert_int_equal(card->counters.logic_faults, 0);
		tear_down(NULL);
	}
}

TEST(logic_that_is_never_idle_yields_skips_no_cycle_and_is_pointed_out_once)
{
	run_echo(true);
	fire(1, 60);
	assert_true(card_deadline(card) > bench.now);
	pass_time(600000000);
	assert_in_range(card->counters.logic_cycles, 2000000, 3000000);
	assert_false(echo.skipped);
	assert_int_equal(bench.lines, 1);
	assert_non_null(strstr(bench.last_line, "return false"));
	send_from_host(0, sizeof(payload), 0x2486);
	assert_true(tcp_sum_is_good(last_sent()));
}

TEST(segment_that_a_rest_has_cut_in_two_leaves_as_the_gate_shuts)
{
	const uint64_t late_in_the_run = 16380;

	run_echo(false);
	echo.delay = late_in_the_run;
	fire(0, 60);
	assert_true(card->fabric.ports[1].signals.tx_sof_net);
	assert_int_equal(__builtin_bswap32(get(REG(NEXT_SEQ))), FIRST_SEQ);
	set(REG(GATE), 0);
	assert_int_equal(__builtin_bswap32(get(REG(NEXT_SEQ))), FIRST_SEQ + 4);
	assert_int_equal(card->counters.logic_faults, 0);
}

TEST(logic_is_found_by_name_or_refused_with_a_reason)
{
	struct tw_logic logic;
	char error[300];

	assert_true(logic_find("stac-t0", &logic, error, sizeof(error)));
	assert_int_equal(logic.app_id, 0x53544143);
	assert_false(logic_find("triger", &logic, error, sizeof(error)));
	assert_non_null(strstr(error, "none trigger stac-t0"));
	assert_false(logic_find("absent.so", &logic, error, sizeof(error)));
	assert_non_null(strstr(error, "./absent.so"));
	assert_false(logic_import("a.so", NULL, &logic, error, sizeof(error)));
	assert_non_null(strstr(error, "does not export tickwire_logic"));
	assert_false(logic_import("a.so", &(struct tw_logic){ 0 }, &logic, error, sizeof(error)));
	assert_non_null(strstr(error, "TW_LOGIC_ABI"));
	logic = recorder;
	logic.abi.revision++;
	assert_false(logic_import("a.so", &logic, &logic, error, sizeof(error)));
	assert_non_null(strstr(error, "a later tickwire"));
}

#define ASSERT_AT(type, member, offset) assert_int_equal(offsetof(struct type, member), offset)

/* Plug-ins that have been built depend on these. */
TEST(layout_of_revision_1_stands)
{
	ASSERT_AT(tw_logic, app_id, 12);
	ASSERT_AT(tw_logic, state_bytes, 24);
	ASSERT_AT(tw_logic, reset, 56);
	ASSERT_AT(tw_logic_io, cycle, 16);
	ASSERT_AT(tw_logic_io, port, 56);
	ASSERT_AT(tw_logic_port, tx_ack_net, 9);
	ASSERT_AT(tw_logic_port, tx_data_net, 16);
	ASSERT_AT(tw_logic_port, payload_csum, 24);
	ASSERT_AT(tw_logic_port, skip_frame, 28);
}

/* The value of `cycle` when the variable that is so declared first has that value. */
static uint64_t cycle_of(const char *dump, const char *scope, const char *name, const char *value)
{
	const char *at = strstr(strstr(dump, scope), name);
	char code[8], change[64];

	while (*at != '$')
		at--;
	assert_int_equal(sscanf(at, "$var wire %*s %7s", code), 1);
	snprintf(change, sizeof(change), "\n%s%s\n", value, code);
	at = strstr(dump, change);
	assert_non_null(at);
	while (strncmp(at, " v1\n", 4) != 0)
		at--;
	while (*at != 'b')
		at--;
	return strtoull(at + 1, NULL, 2);
}

TEST(waveform_shows_each_signal_in_its_cycle)
{
	char *dump;
	size_t bytes;
	FILE *file = open_memstream(&dump, &bytes);
	uint64_t sof;

	run(&logic_trigger, file);
	open_connection();
	pass_time(1000000000);
	fire(0, 60);
	sof = cycle_of(dump, "port0", "rx_sof_net", "1");
	assert_int_equal(sof, 2 * CARD_TICK_RATE);
	assert_int_equal(cycle_of(dump, "port0", "rx_eof_net", "1"), sof + 15);
	assert_int_equal(cycle_of(dump, "port1", "payload_length", "b10000 "), sof + 1);
	assert_int_equal(cycle_of(dump, "port1", "tx_sof_net", "1"), sof + 16);
	assert_int_equal(cycle_of(dump, "port1", "tx_ack_net", "1"), sof + 16 + 13);
	assert_int_equal(cycle_of(dump, "port1", "tx_eof_net", "1"), sof + 16 + 16);
	fclose(file);
	free(dump);
}

TEST(waveform_of_restless_logic_stays_small_and_a_full_disk_ends_it)
{
	FILE *file = tmpfile();

	memset(&echo, 0, sizeof(echo));
	echo.restless = true;
	run(&(struct tw_logic){ .clock = answer }, file);
	pass_time(20000000);
	assert_in_range(ftell(file), 1000, 10000);
	assert_non_null(freopen("/dev/full", "w", file));
	fire(0, 60);
	fire(0, 60);
	assert_int_equal(bench.lines, 1);
	assert_non_null(strstr(bench.last_line, "No space left"));
	fclose(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE_TEST(logic_gets_a_word_a_cycle_with_the_fcs_and_its_verdict),
		BARE_TEST(burst_comes_with_the_least_gap_and_what_overflows_is_counted),
		BARE_TEST(cycles_are_simulated_only_while_something_happens),
		BARE_TEST(skipped_frame_costs_no_cycles_but_keeps_the_next_in_its_place),
		BARE_TEST(windows_reach_the_logic_and_a_reset_clears_its_state),
		cmocka_unit_test(
			more_cycles_of_delay_measure_as_many_more_whenever_the_trigger_comes),
		BARE_TEST(logic_that_is_never_idle_yields_skips_no_cycle_and_is_pointed_out_once),
		BARE_TEST(segment_that_a_rest_has_cut_in_two_leaves_as_the_gate_shuts),
		cmocka_unit_test(logic_is_found_by_name_or_refused_with_a_reason),
		cmocka_unit_test(layout_of_revision_1_stands),
		BARE_TEST(waveform_shows_each_signal_in_its_cycle),
		BARE_TEST(waveform_of_restless_logic_stays_small_and_a_full_disk_ends_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
