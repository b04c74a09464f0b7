// SPDX-License-Identifier: MIT
/*
 * A program and user logic share a connection, over a cable that loses frames and a ring whose
 * reflections come late, out of order or never. Payloads are drawn from a few, so many are equal.
 * The peer must get what the engine sent, or else a part of it and an error.
 */
#include <stdio.h>
#include <stdlib.h>

#include "audit.h"
#include "engine.h"
#include "pair.h"
#include "sim.h"
#include "stack/ate.h"

#define STEPS	   150
#define MOST_BYTES (STEPS * 3000)
#define MOST_HELD  2048
#define TICK_US	   500

struct held {
	uint64_t due;
	struct node *to;
	bool reflection;
	size_t bytes;
	uint8_t frame[1600];
};

static struct {
	double cable_loss, reflection_loss;
	uint32_t reflection_delay;
	uint16_t id;
	size_t sent, received, written, from_host, reflections_dropped;
	size_t held_count;
	const struct tw_tcp *tcp;
	bool crowded;	   /* there have been as many gaps as the core can tell apart */
	bool small_window; /* which the two sources together can overrun */
} run;
static struct held held[MOST_HELD];
static uint8_t sent[MOST_BYTES], written[MOST_BYTES];
static size_t resets, late_reflections;

static void hold(struct held what, const uint8_t *frame)
{
	assert_true(run.held_count < MOST_HELD);
	memcpy(what.frame, frame, what.bytes);
	held[run.held_count++] = what;
}

static void cable(struct node *from, const uint8_t *frame, size_t bytes)
{
	if (!sim_chance(run.cable_loss))
		hold((struct held){ .due = rig_now + TICK_US, .to = from->peer, .bytes = bytes },
		     frame);
}

static void engine_takes(struct tw_span payload)
{
	uint8_t frame[RIG_FRAME_BYTES];
	struct held reflection = { .to = &near, .reflection = true };

	reflection.bytes = engine_build(&near, run.id, payload, frame);
	reflection.due = rig_now + sim_below(run.reflection_delay + 1);
	memcpy(sent + run.sent, payload.data, payload.length);
	run.sent += payload.length;
	if (payload.length && sim_chance(run.reflection_loss))
		run.reflections_dropped++;
	else
		hold(reflection, frame);
	cable(&near, frame, reflection.bytes);
}

/* The program's bytes must reach the engine once each, and in order. */
static void host_rings(struct node *node __attribute__((unused)),
		       const struct tw_ate_record *record)
{
	struct tw_span payload = engine_payload(record);

	assert_memory_equal(payload.data, written + run.from_host, payload.length);
	run.from_host += payload.length;
	engine_takes(payload);
}

static void deliver(const struct held *what)
{
	(what->reflection ? rig_reflect : rig_receive)(what->to, what->frame, what->bytes);
	rig_settle();
	run.crowded |= run.tcp->unknown_count == TW_TCP_UNKNOWN_RANGES;
}

/* What is held meanwhile is looked at too. */
static void tick(uint64_t us)
{
	size_t kept = 0;

	rig_pass(us);
	for (size_t i = 0; i < run.held_count; i++) {
		if (held[i].due > rig_now)
			held[kept++] = held[i];
		else
			deliver(&held[i]);
	}
	run.held_count = kept;
}

/* Returns whether the stream is still open. */
static bool peer_reads(struct tw_handle server)
{
	uint8_t bytes[4096];
	ssize_t count;

	while ((count = rig_recv(server, bytes, sizeof(bytes))) > 0) {
		assert_true(run.received + count <= run.sent);
		assert_memory_equal(bytes, sent + run.received, count);
		run.received += count;
	}
	return count == -EAGAIN;
}

static struct tw_span draw_payload(uint8_t *to)
{
	static const uint16_t lengths[] = { 1, 16, 16, 16, 700, 1460 };
	size_t length = lengths[sim_below(TW_COUNT(lengths))];

	memset(to, (int)sim_below(3), length);
	return (struct tw_span){ to, length };
}

static void step(struct connection connection)
{
	uint8_t bytes[1460];
	struct tw_span order = draw_payload(bytes);

	if (sim_chance(0.5) && engine_window_available(&near, run.id, order.length))
		engine_takes(order);
	if (sim_chance(0.5)) {
		struct tw_span own = draw_payload(written + run.written);

		run.written += tw_max(rig_send(connection.client, own.data, own.length), 0L);
	}
	if (sim_chance(0.1))
		peer_reads(connection.server);
	if (sim_chance(0.5))
		tick(TICK_US);
}

static struct connection begin(uint64_t seed)
{
	struct connection connection;

	sim_random = seed;
	memset(&run, 0, sizeof(run));
	rig_restart(&near, &far, seed);
	run.small_window = sim_chance(0.3);
	rig_options.flags =
		(sim_chance(0.7) ? TW_OPTION_SACK : 0) | (run.small_window ? TW_OPTION_RCVBUF : 0);
	rig_options.rcvbuf = 8192;
	listener = rig_listen(&far, PORT, 1);
	near.engine = engine_send;
	near.no_pages = sim_chance(0.2);
	connection = pair_connect();
	near.driver_first = sim_chance(0.5);
	near.engine = host_rings;
	near.wire = far.wire = cable;
	run.tcp = &connection.client.sock->tcp;
	run.id = connection.client.sock->shared.ate_id;
	run.cable_loss = sim_chance(0.5) ? 0.03 : 0;
	run.reflection_loss = sim_chance(0.4) ? 0.03 * (1 + sim_below(10)) : 0;
	run.reflection_delay = sim_chance(0.5) ? sim_below(20000) : 0;
	return connection;
}

static void play(uint64_t seed)
{
	struct connection connection = begin(seed);
	const struct tw_sock *sock = connection.client.sock;
	uint64_t end;

	for (int i = 0; i < STEPS; i++)
		step(connection);
	rig_shutdown(connection.client);
	for (end = rig_now + 300000000; peer_reads(connection.server) && !sock->flow_over;
	     tick(run.held_count ? TICK_US : 20 * TICK_US))
		assert_true(rig_now < end);
	assert_null(audit(&near));
	assert_int_equal(near.stack->counters.drop_ate_payloads, 0);
	assert_true(near.stack->counters.ate_reflections_lost <= run.reflections_dropped);
	late_reflections += near.stack->counters.ate_reflections_late;
	if (tw_tcp_error(&sock->tcp)) {
		assert_int_equal(tw_tcp_error(&sock->tcp), ECONNABORTED);
		assert_true(run.reflections_dropped || run.crowded);
		assert_true(run.cable_loss || run.small_window);
		resets++;
		return;
	}
	assert_int_equal(run.received, run.sent);
	assert_int_equal(run.from_host, run.written);
	assert_int_equal(tw_ate_of(sock)->host_bytes, run.written);
}

static uint64_t seed_now;

TEST(the_peer_gets_what_the_engine_sent_or_an_error)
{
	uint64_t seeds = getenv("TICKWIRE_SOAK") ? 50000 : 2000;

	for (seed_now = 1; seed_now <= seeds; seed_now++)
		play(seed_now);
	print_message("%lu seeds: %zu late reflections, %zu resets\n", seeds, late_reflections,
		      resets);
	assert_true(late_reflections && resets);
}

int main(void)
{
	const struct CMUnitTest tests[] = { ENTRY(the_peer_gets_what_the_engine_sent_or_an_error) };
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	if (failed)
		fprintf(stderr, "at seed %lu\n", seed_now);
	return failed;
}
