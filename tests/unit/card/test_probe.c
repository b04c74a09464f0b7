// SPDX-License-Identifier: MIT
/* The probe against a scripted echo server, which polls the ring of port 1. */
#include "bench.h"

#include <stdlib.h>

enum {
	IP_AT = ETHER_BYTES,
	L4_AT = IP_AT + IPV4_BYTES,
	ARP_AT = ETHER_BYTES
};
enum {
	TURNAROUND = 700,
	SERVER_ISN = 0x7ffffff0,
	EXCHANGES = PROBE_WARM_UPS + PROBE_SAMPLES
};

enum quirk {
	NONE,
	SLEEPS,
	SPLITS,
	REPEATS,
	READS_REGISTER,
	WRONG_BYTE,
	WRONG_SUM,
	RESETS,
	GOES_SILENT
};

static struct {
	enum quirk quirk;
	unsigned int refusals; /* of knocks, before it listens */
	unsigned int echoes;
	unsigned int handshakes;
	uint32_t seq;
	int64_t doorbell_at;
} server;

static const struct probe_result *const result = &bench.rig.probe.result;

static void swap(uint8_t *left, uint8_t *right, size_t bytes)
{
	for (size_t at = 0; at < bytes; at++) {
		uint8_t byte = left[at];

		left[at] = right[at];
		right[at] = byte;
	}
}

static bool has_quirk(enum quirk quirk)
{
	return server.quirk == quirk && server.echoes >= 5;
}

static void send_back(struct frame *frame)
{
	memcpy(frame->data, frame->data + ETHER_SRC, MAC_BYTES);
	memcpy(frame->data + ETHER_SRC, port_mac[1], MAC_BYTES);
	load_raw(1, frame);
	ring_doorbell(1);
	server.doorbell_at = bench.now;
}

static void answer_arp(struct frame frame)
{
	uint8_t *arp = frame.data + ARP_AT;

	assert_int_equal(load_be32(arp + 24), PROBE_SERVER_ADDRESS);
	store_be16(arp + 6, 2);
	swap(arp + 8, arp + 18, 10);
	memcpy(arp + 8, port_mac[1], MAC_BYTES);
	send_back(&frame);
}

static size_t l4_bytes(const struct frame *frame)
{
	return load_be16(frame->data + IP_AT + IPV4_LENGTH) - IPV4_BYTES;
}

static uint16_t l4_sum(const struct frame *frame)
{
	const uint8_t *ip = frame->data + IP_AT;

	return packet_fold(packet_sum(ip + IPV4_SRC, 8 + l4_bytes(frame)) + ip[IPV4_PROTOCOL] +
			   l4_bytes(frame));
}

static void answer_ip(struct frame *frame, size_t bytes, unsigned int checksum_at)
{
	uint8_t *ip = frame->data + IP_AT, *l4 = frame->data + L4_AT;

	frame->bytes = L4_AT + bytes;
	swap(ip + IPV4_SRC, ip + IPV4_DST, 4);
	swap(l4 + L4_SRC_PORT, l4 + L4_DST_PORT, 2);
	store_be16(ip + IPV4_LENGTH, IPV4_BYTES + bytes);
	store_be16(ip + IPV4_CHECKSUM, 0);
	store_be16(ip + IPV4_CHECKSUM, ~packet_sum(ip, IPV4_BYTES));
	l4[bytes - 1] ^= has_quirk(WRONG_BYTE);
	store_be16(l4 + checksum_at, 0);
	store_be16(l4 + checksum_at, ~l4_sum(frame) ^ has_quirk(WRONG_SUM));
	send_back(frame);
	if (has_quirk(REPEATS))
		ring_doorbell(1);
}

/* Answers with `bytes` of the payload, starting at `from`. */
static void answer_tcp(struct frame frame, uint8_t flags, size_t from, size_t bytes)
{
	uint8_t *tcp = frame.data + L4_AT;
	size_t taken = tcp[TCPH_FLAGS] & FLAG_SYN ? 1 : l4_bytes(&frame) - TCPH_BYTES;

	store_be32(tcp + TCPH_ACK, load_be32(tcp + TCPH_SEQ) + taken);
	store_be32(tcp + TCPH_SEQ, server.seq);
	tcp[TCPH_OFFSET] = 0x50;
	tcp[TCPH_FLAGS] = flags | FLAG_ACK;
	memmove(tcp + TCPH_BYTES, tcp + TCPH_BYTES + from, bytes);
	server.seq += bytes + !!(flags & FLAG_SYN);
	answer_ip(&frame, TCPH_BYTES + bytes, TCPH_CHECKSUM);
}

static void work(void)
{
	unsigned int interrupts = bench.interrupts;

	if (server.echoes > 1 && !bench.rig.config.probe.prompt_interrupts &&
	    server.quirk == NONE) {
		assert_int_equal(bench.interrupted_at, server.doorbell_at + 5000);
		assert_in_range(bench.now - server.doorbell_at, 100000, 120000);
	}
	while (has_quirk(SLEEPS) && bench.interrupts == interrupts)
		pass_time(rig_deadline(&bench.rig) - bench.now);
	if (has_quirk(READS_REGISTER))
		get(TW_REG_TICK_LO);
	pass_time(TURNAROUND);
	server.echoes++;
}

static void serve_tcp(const struct frame *frame)
{
	const uint8_t *tcp = frame->data + L4_AT;
	size_t bytes = l4_bytes(frame) - TCPH_BYTES;
	size_t first = has_quirk(SPLITS) ? bytes / 2 : bytes;

	if (tcp[TCPH_FLAGS] & FLAG_SYN) {
		assert_int_equal(bytes, 4);
		assert_memory_equal(tcp + TCPH_BYTES, "\x02\x04\x05\xb4", 4);
		server.seq = SERVER_ISN;
		answer_tcp(*frame, server.refusals ? FLAG_RST : FLAG_SYN, 0, 0);
		server.refusals -= !!server.refusals;
	} else if (!bytes && !server.echoes) {
		server.handshakes++;
	} else if (bytes && has_quirk(RESETS)) {
		answer_tcp(*frame, FLAG_RST, 0, 0);
	} else if (bytes) {
		assert_int_equal(load_be32(tcp + TCPH_ACK), server.seq);
		work();
		answer_tcp(*frame, FLAG_PSH, 0, first);
		if (first < bytes) {
			pass_time(TURNAROUND);
			answer_tcp(*frame, FLAG_PSH, first, bytes - first);
		}
	}
}

static void serve(struct frame *frame)
{
	if (load_be16(frame->data + ETHER_TYPE) == TYPE_ARP) {
		answer_arp(*frame);
		return;
	}
	assert_int_equal(packet_sum(frame->data + IP_AT, IPV4_BYTES), 0xffff);
	assert_int_equal(l4_sum(frame), 0xffff);
	if (has_quirk(GOES_SILENT)) {
		bench.real_now += 100000000;
	} else if (frame->data[IP_AT + IPV4_PROTOCOL] == PROTOCOL_TCP) {
		serve_tcp(frame);
	} else if (server.refusals) {
		server.refusals--;
	} else {
		work();
		answer_ip(frame, l4_bytes(frame), UDPH_CHECKSUM);
	}
}

static void boot(const char *target, size_t bytes, bool prompt_interrupts)
{
	struct rig_config config = default_config();

	config.probing = true;
	config.probe = (struct probe_config){ .bytes = bytes,
					      .samples = PROBE_SAMPLES,
					      .prompt_interrupts = prompt_interrupts };
	assert_true(probe_parse_target(target, &config.probe));
	power_up(&config);
	pass_time(100000000000);
	start_ports();
}

static void run(enum quirk quirk)
{
	struct frame frame;

	memset(&server, 0, sizeof(server));
	server.quirk = quirk;
	server.refusals = 3;
	while (!bench.probe_finished) {
		assert_true(bench.now < 1000000000000);
		if (try_take(1, &frame)) {
			serve(&frame);
			continue;
		}
		set(TW_REG_WAKE(1), TW_WAKE_ARM | bench.read_position[1]);
		pass_time(rig_deadline(&bench.rig) - bench.now);
	}
}

static void assert_every_sample(int64_t expected)
{
	assert_null(result->error);
	assert_int_equal(server.echoes, EXCHANGES);
	for (int at = 0; at < PROBE_SAMPLES; at++)
		assert_int_equal(result->samples[at], expected);
}

static void assert_report_has(const char *expected)
{
	size_t bytes;
	char *text;
	FILE *file = open_memstream(&text, &bytes);

	probe_report(&bench.rig.probe, file);
	fclose(file);
	assert_non_null(strstr(text, expected));
	free(text);
}

TEST(tcp_samples_run_from_ring_to_doorbell)
{
	boot("tcp:7", 128, false);
	run(NONE);
	assert_every_sample(TURNAROUND);
	assert_int_equal(result->hold_timeouts, 0);
	assert_int_equal(result->register_reads, 0);
}

TEST(udp_samples_do_too_at_the_least_size)
{
	boot("udp:7", 1, false);
	run(NONE);
	assert_every_sample(TURNAROUND);
}

TEST(idle_connections_come_first_and_the_count_is_a_setting)
{
	boot("tcp:7", 128, false);
	bench.rig.probe.config.idle = 1500;
	bench.rig.probe.config.samples = 3;
	run(NONE);
	assert_int_equal(server.handshakes, 1501);
	assert_int_equal(server.echoes, PROBE_WARM_UPS + 3);
	assert_null(result->error);
}

TEST(probe_irq_interrupts_before_the_echo)
{
	boot("tcp:7", PROBE_MSS, true);
	run(NONE);
	assert_int_equal(bench.interrupted_at, server.doorbell_at - TURNAROUND);
}

TEST(sleeping_server_is_woken_and_counted)
{
	boot("tcp:7", 128, false);
	run(SLEEPS);
	assert_every_sample(PROBE_HOLD_LIMIT_NS + TURNAROUND);
	assert_int_equal(result->hold_timeouts, PROBE_SAMPLES);
}

TEST(split_echo_is_timed_to_its_last_part)
{
	boot("tcp:7", 127, false);
	run(SPLITS);
	assert_every_sample(2LL * TURNAROUND);
}

TEST(repeated_segments_are_no_error)
{
	boot("tcp:7", 128, false);
	run(REPEATS);
	assert_every_sample(TURNAROUND);
}

TEST(repeated_datagrams_are_no_error)
{
	boot("udp:7", 128, false);
	run(REPEATS);
	assert_every_sample(TURNAROUND);
}

TEST(register_reads_leave_out_the_warm_ups)
{
	boot("udp:7", 128, false);
	run(READS_REGISTER);
	assert_report_has("\"register_reads\": 2000, \"timed_register_reads\": 2000");
}

TEST(failures_name_their_cause)
{
	static const struct {
		const char *target;
		enum quirk quirk;
		const char *cause;
	} cases[] = {
		{ "tcp:7", WRONG_BYTE, "differs" }, { "udp:7", WRONG_BYTE, "differs" },
		{ "tcp:7", WRONG_SUM, "checksum" }, { "udp:7", WRONG_SUM, "checksum" },
		{ "tcp:7", RESETS, "reset" },	    { "tcp:7", GOES_SILENT, "does not echo" },
	};

	for (size_t at = 0; at < sizeof(cases) / sizeof(cases[0]); at++) {
		tear_down(NULL);
		boot(cases[at].target, 128, false);
		run(cases[at].quirk);
		assert_report_has("{\"error\": ");
		assert_report_has(cases[at].cause);
	}
	/* In the last case virtual time alone, which had long run out, was not enough. */
	assert_true(bench.real_now > 20000000000);
}

TEST(report_has_nearest_rank_percentiles_and_samples_in_order)
{
	bench.rig.probe.config.samples = PROBE_SAMPLES;
	for (int at = 0; at < PROBE_SAMPLES; at++)
		bench.rig.probe.result.samples[at] = PROBE_SAMPLES - at;
	assert_report_has("{\"p50\": 1000, \"p99\": 1980, \"min\": 1, \"max\": 2000, ");
	assert_report_has("\"samples\": [2000, 1999, ");
	assert_report_has(", 2, 1]}\n");
}

TEST(target_is_a_protocol_and_a_port)
{
	static const char *const wrong[] = { "",	  "tcp",    "tcp:",   "tcp:0",
					     "udp:65536", "tcp:-7", "tcp:7x", "sctp:7" };
	struct probe_config config;

	for (size_t at = 0; at < sizeof(wrong) / sizeof(wrong[0]); at++)
		assert_false(probe_parse_target(wrong[at], &config));
	assert_true(probe_parse_target("udp:65535", &config));
	assert_int_equal(config.port, 65535);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE_TEST(tcp_samples_run_from_ring_to_doorbell),
		BARE_TEST(udp_samples_do_too_at_the_least_size),
		BARE_TEST(idle_connections_come_first_and_the_count_is_a_setting),
		BARE_TEST(probe_irq_interrupts_before_the_echo),
		BARE_TEST(sleeping_server_is_woken_and_counted),
		BARE_TEST(split_echo_is_timed_to_its_last_part),
		BARE_TEST(repeated_segments_are_no_error),
		BARE_TEST(repeated_datagrams_are_no_error),
		BARE_TEST(register_reads_leave_out_the_warm_ups),
		CARD_TEST(failures_name_their_cause),
		CARD_TEST(report_has_nearest_rank_percentiles_and_samples_in_order),
		CARD_TEST(target_is_a_protocol_and_a_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
