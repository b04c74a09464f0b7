// SPDX-License-Identifier: MIT
/* Each timing rule of docs/logic.md: kept in its last legal cycle, and broken by one cycle. */
#include "connection.h"

#define SOF	    10 /* cycles after the write that starts the design */
#define ACK	    13 /* cycles after sof, on a free port */
#define ID	    5
#define NEVER	    100000
#define PAYLOAD_SUM 0x28622

enum signal {
	NO_SIGNAL,
	SIGNAL_SOF,
	SIGNAL_EOF,
	SIGNAL_LEN,
	SIGNAL_ID,
	SIGNAL_LENGTH,
	SIGNAL_CSUM
};

/* What the design does. Cycles count from sof, and until its cycle a value is 0. */
static struct plan {
	unsigned int port;
	uint16_t id, length;
	uint32_t csum;
	size_t bytes;
	int id_from, length_from, csum_from;
	enum signal glitch; /* has its lowest bit flipped for one cycle */
	int glitch_at;
	bool endless;
} plan;

static struct design {
	bool running;
	uint64_t sof;
	size_t at;
	int ack_from;
	bool window[SOF + 1]; /* up to and with the cycle of sof */
} design;

static void glitch(struct tw_logic_port *port)
{
	port->tx_sof_net ^= plan.glitch == SIGNAL_SOF;
	port->tx_eof_net ^= plan.glitch == SIGNAL_EOF;
	port->tx_len_net ^= plan.glitch == SIGNAL_LEN;
	port->payload_conn_id ^= plan.glitch == SIGNAL_ID;
	port->payload_length ^= plan.glitch == SIGNAL_LENGTH;
	port->payload_csum ^= plan.glitch == SIGNAL_CSUM;
}

static bool follow_plan(const struct tw_logic_io *io)
{
	struct tw_logic_port *port = io->port[plan.port];
	int now = (int)(io->cycle - design.sof), next = now + 1;

	if (!design.running)
		return false;
	if (now <= 0)
		design.window[SOF + now] = port->window_available;
	if (port->tx_ack_net && !design.at)
		design.ack_from = now;
	design.at += port->tx_ack_net ? 4 : 0;
	port->payload_conn_id = next >= plan.id_from ? plan.id : 0;
	port->payload_length = next >= plan.length_from ? plan.length : 0;
	port->payload_csum = next >= plan.csum_from ? plan.csum : 0;
	if (next >= 0)
		tw_logic_drive(port, payload, plan.bytes, design.at);
	port->tx_eof_net &= !plan.endless;
	if (next == plan.glitch_at)
		glitch(port);
	design.running = design.at < plan.bytes;
	return design.running;
}

static void start(const struct tw_logic_io *io, uint32_t offset, uint32_t value)
{
	(void)offset;
	(void)value;
	design = (struct design){ .running = true, .sof = io->cycle + SOF };
}

static void power_up_with_ate_on(uint32_t ate_ports)
{
	struct rig_config config = default_config();

	config.card.ate_ports = ate_ports;
	config.card.logic = (struct tw_logic){ .clock = follow_plan, .write = start };
	design = (struct design){ 0 };
	plan = (struct plan){ .port = 1,
			      .id = ID,
			      .length = sizeof(payload),
			      .csum = PAYLOAD_SUM,
			      .bytes = sizeof(payload),
			      .id_from = -1,
			      .length_from = 3,
			      .csum_from = 9,
			      .glitch_at = NEVER };
	power_up(&config);
	start_ports();
	open_connection_on(1, ID);
}

static int set_up_plan(void **state)
{
	(void)state;
	power_up_with_ate_on(3);
	return 0;
}

#define PLAN_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_plan, tear_down)

static void run_plan(void)
{
	pass_time(1000000);
	set(CARD_USER_REG_OFF, 1);
	assert_true(design.running || card_deadline(card) == CARD_NEVER);
}

static void assert_sound_segment(void)
{
	assert_int_equal(last_sent()->bytes,
			 PAYLOAD_AT + plan.bytes < 60 ? 60 : PAYLOAD_AT + plan.bytes);
	assert_memory_equal(last_sent()->data + PAYLOAD_AT, payload, plan.bytes);
	assert_true(ip_sum_is_good(last_sent()));
	assert_true(tcp_sum_is_good(last_sent()));
}

static void assert_no_report(void)
{
	assert_string_equal(bench.last_line, "");
	assert_int_equal(card->counters.logic_faults, 0);
}

static void assert_one_report(const char *signal, int cycle)
{
	char wanted[100], begins[100];
	int length = snprintf(wanted, sizeof(wanted), "port %u, cycle %lu (sof + %d): %s ",
			      plan.port, design.sof + cycle, cycle, signal);

	snprintf(begins, sizeof(begins), "%.*s", length, bench.last_line);
	assert_string_equal(begins, wanted);
	assert_string_equal(card->fabric.last_fault, bench.last_line);
	assert_int_equal(card->counters.logic_faults, 1);
	assert_int_equal(bench.lines, 1);
}

static uint32_t bytes_sequenced(unsigned int id)
{
	return __builtin_bswap32(get(TW_REG_ATE(1, id) + TW_ATE_NEXT_SEQ)) - FIRST_SEQ;
}

static void limit_to(uint32_t bytes)
{
	set(TW_REG_ATE(1, ID) + TW_ATE_SEQ_LIMIT, __builtin_bswap32(FIRST_SEQ + bytes));
	set(TW_REG_ATE(1, ID) + TW_ATE_GATE, TW_GATE_LOGIC | TW_GATE_LIMIT);
}

TEST(every_signal_in_its_last_legal_cycle_gives_a_sound_segment_of_any_length)
{
	for (size_t bytes = 1; bytes <= sizeof(payload); bytes++) {
		plan.bytes = plan.length = bytes;
		plan.csum = tw_logic_csum(payload, bytes);
		run_plan();
		assert_int_equal(bench.sent, bytes);
		assert_sound_segment();
		assert_int_equal(design.ack_from, ACK);
		assert_int_equal(get(TW_REG_TX_TICK(1)), design.sof / 2);
		assert_int_equal(tw_trailer_tick(take(1).trailer), design.sof / 2);
	}
	assert_no_report();
}

TEST(late_id_sends_on_the_connection_named_before)
{
	open_connection();
	plan.id_from = 0;
	run_plan();
	assert_one_report("payload_conn_id", 0);
	assert_int_equal(bytes_sequenced(0), sizeof(payload));
	assert_int_equal(bytes_sequenced(ID), 0);
}

TEST(late_length_leaves_the_old_one_in_the_headers)
{
	plan.length_from = 4;
	run_plan();
	assert_one_report("payload_length", 4);
	assert_int_equal(load_be16(last_sent()->data + IP_AT + IPV4_LENGTH), 40);
	assert_int_equal(bytes_sequenced(ID), 0);
}

TEST(late_csum_gives_a_bad_checksum)
{
	plan.csum_from = 10;
	run_plan();
	assert_one_report("payload_csum", 10);
	assert_false(tcp_sum_is_good(last_sent()));
}

static void run_with_glitch(enum signal signal, int cycle)
{
	tear_down(NULL);
	set_up_plan(NULL);
	plan.glitch = signal;
	plan.glitch_at = cycle;
	run_plan();
}

TEST(each_signal_must_hold_in_every_cycle_up_to_that_of_ack)
{
	static const struct {
		enum signal signal;
		const char *name;
		int from;
	} rules[] = {
		{ SIGNAL_SOF, "tx_sof_net", 1 },     { SIGNAL_LEN, "tx_len_net", 1 },
		{ SIGNAL_ID, "payload_conn_id", 0 }, { SIGNAL_LENGTH, "payload_length", 4 },
		{ SIGNAL_CSUM, "payload_csum", 10 },
	};

	for (size_t at = 0; at < sizeof(rules) / sizeof(rules[0]); at++) {
		for (int cycle = rules[at].from; cycle <= ACK; cycle++) {
			run_with_glitch(rules[at].signal, cycle);
			assert_one_report(rules[at].name, cycle);
		}
	}
	for (int cycle = 1; cycle < ACK; cycle++) {
		run_with_glitch(SIGNAL_EOF, cycle);
		assert_one_report("tx_eof_net", cycle);
	}
}

TEST(eof_that_rises_with_ack_ends_the_payload_early)
{
	run_with_glitch(SIGNAL_EOF, ACK);
	assert_int_equal(card->fabric.broken[RULE_EOF], 1);
	assert_int_equal(last_sent()->data[PAYLOAD_AT + 4], 0);
}

TEST(id_length_and_csum_are_free_once_ack_has_risen)
{
	for (enum signal signal = SIGNAL_ID; signal <= SIGNAL_CSUM; signal++) {
		run_with_glitch(signal, ACK + 1);
		assert_sound_segment();
		assert_no_report();
	}
}

TEST(sof_must_fall_after_the_first_word)
{
	run_with_glitch(SIGNAL_SOF, ACK + 1);
	assert_one_report("tx_sof_net", ACK + 1);
}

TEST(csum_is_of_little_endian_words_folded_or_not)
{
	assert_int_equal(tw_logic_csum(payload, sizeof(payload)), PAYLOAD_SUM);
	plan.csum = 0x8624;
	run_plan();
	assert_sound_segment();
	assert_no_report();
	plan.csum = 0x8633; /* as the vendor's guide has it */
	run_plan();
	assert_one_report("payload_csum", ACK + 1);
	assert_non_null(strstr(bench.last_line, "0x28622, or 0x8624 folded"));
	assert_false(tcp_sum_is_good(last_sent()));
}

TEST(length_that_disagrees_with_the_words_is_in_headers_and_sequence)
{
	plan.length = 9;
	run_plan();
	assert_one_report("payload_length", ACK + 1);
	assert_int_equal(last_sent()->bytes, PAYLOAD_AT + sizeof(payload));
	assert_int_equal(load_be16(last_sent()->data + IP_AT + IPV4_LENGTH), 49);
	assert_int_equal(bytes_sequenced(ID), 9);
}

TEST(payload_without_eof_is_cut_off_and_the_port_goes_on)
{
	plan.endless = true;
	run_plan();
	assert_one_report("tx_eof_net", ACK + ATE_MAX_PAYLOAD / 4);
	assert_int_equal(bench.sent, 0);
	assert_int_equal(bytes_sequenced(ID), sizeof(payload));
	plan.endless = false;
	run_plan();
	assert_sound_segment();
}

TEST(last_id_sends_and_the_next_does_not)
{
	plan.id = TW_ATE_IDS - 1;
	open_connection_on(1, plan.id);
	run_plan();
	assert_sound_segment();
	assert_no_report();
	plan.id++;
	run_plan();
	assert_one_report("payload_conn_id", 0);
	assert_int_equal(bench.sent, 1);
}

TEST(port_without_ate_or_absent_sends_nothing)
{
	for (unsigned int port = 1; port <= 2; port++) {
		tear_down(NULL);
		power_up_with_ate_on(1);
		plan.port = port;
		run_plan();
		assert_one_report("tx_sof_net", 0);
		assert_int_equal(bench.sent, 0);
		assert_false(design.running);
	}
}

TEST(window_follows_the_id_and_the_length_two_cycles_later)
{
	const bool wanted[SOF + 1] = { [4] = true, [5] = true, [6] = true };

	limit_to(sizeof(payload) - 1);
	plan.id_from = 2 - SOF;
	plan.length_from = 5 - SOF;
	run_plan();
	assert_memory_equal(design.window, wanted, sizeof(wanted));
}

TEST(logic_that_ignores_a_valid_window_still_sends)
{
	limit_to(sizeof(payload) - 1);
	plan.id_from = -SOF;
	plan.length_from = -3;
	run_plan();
	assert_false(design.window[SOF - 1]);
	assert_sound_segment();
	assert_no_report();
	assert_int_equal(card->counters.logic_past_window, 1);
}

TEST(window_that_was_trusted_a_cycle_early_is_reported)
{
	limit_to(sizeof(payload) - 1);
	plan.id_from = -SOF;
	plan.length_from = -2;
	run_plan();
	assert_true(design.window[SOF - 1]);
	assert_one_report("window_available", ACK + 1);
	assert_sound_segment();
}

TEST(headers_wait_for_a_host_frame_and_signals_must_hold_meanwhile)
{
	const int host_cycles = (1000 + 4 + 20) / 4;
	struct frame frame = make_frame(0, 1000, 0);

	plan.glitch = SIGNAL_ID;
	plan.glitch_at = 100;
	load_raw(1, &frame);
	pass_time(1000000);
	ring_doorbell(1);
	set(CARD_USER_REG_OFF, 1);
	assert_int_equal(design.ack_from, host_cycles - SOF + ACK);
	assert_one_report("payload_conn_id", 100);
	assert_int_equal(bench.sent, 2);
	assert_sound_segment();
}

TEST(host_frame_on_another_port_delays_nothing_and_one_after_waits)
{
	struct frame frame = make_frame(0, 1000, 0);

	load_raw(0, &frame);
	load_raw(1, &frame);
	pass_time(1000000);
	ring_doorbell(0);
	set(CARD_USER_REG_OFF, 1);
	assert_int_equal(design.ack_from, ACK);
	ring_doorbell(1);
	assert_int_equal(get(TW_REG_TX_TICK(1)), (design.sof + 22) / 2);
}

TEST(flood_of_faults_is_counted_but_thinned)
{
	plan.csum = 1;
	for (int segment = 0; segment < 1000; segment++)
		run_plan();
	assert_int_equal(card->counters.logic_faults, 1000);
	assert_int_equal(bench.lines, 5 + 3);
	assert_non_null(strstr(bench.last_line, "fault 1000 "));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PLAN_TEST(every_signal_in_its_last_legal_cycle_gives_a_sound_segment_of_any_length),
		PLAN_TEST(late_id_sends_on_the_connection_named_before),
		PLAN_TEST(late_length_leaves_the_old_one_in_the_headers),
		PLAN_TEST(late_csum_gives_a_bad_checksum),
		PLAN_TEST(each_signal_must_hold_in_every_cycle_up_to_that_of_ack),
		PLAN_TEST(eof_that_rises_with_ack_ends_the_payload_early),
		PLAN_TEST(id_length_and_csum_are_free_once_ack_has_risen),
		PLAN_TEST(sof_must_fall_after_the_first_word),
		PLAN_TEST(csum_is_of_little_endian_words_folded_or_not),
		PLAN_TEST(length_that_disagrees_with_the_words_is_in_headers_and_sequence),
		PLAN_TEST(payload_without_eof_is_cut_off_and_the_port_goes_on),
		PLAN_TEST(last_id_sends_and_the_next_does_not),
		PLAN_TEST(port_without_ate_or_absent_sends_nothing),
		PLAN_TEST(window_follows_the_id_and_the_length_two_cycles_later),
		PLAN_TEST(logic_that_ignores_a_valid_window_still_sends),
		PLAN_TEST(window_that_was_trusted_a_cycle_early_is_reported),
		PLAN_TEST(headers_wait_for_a_host_frame_and_signals_must_hold_meanwhile),
		PLAN_TEST(host_frame_on_another_port_delays_nothing_and_one_after_waits),
		PLAN_TEST(flood_of_faults_is_counted_but_thinned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
