// SPDX-License-Identifier: MIT
/*
 * Usage: test_simulation               the usual seeds, or many more if TICKWIRE_SOAK is set
 *        test_simulation SEED          one seed, with every frame printed
 *        test_simulation FIRST COUNT
 */
#include <inttypes.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <stdlib.h>

#include "../tcp/numbers.h"
#include "audit.h"
#include "pair.h"
#include "sim.h"

#define USUAL_SEEDS 5000
#define SOAK_SEEDS  200000
/* With less loss and corruption than this, seven tries in a row fail less than once in 10^6. */
#define HEAVY_LOSS 0.07
#define MOST_STEPS 3000000

/* Absent when the test is built for coverage. */
#pragma weak __sanitizer_set_death_callback

struct link {
	struct sim_program client, server;
	uint64_t connect_at;
};

static const char *command;
static uint64_t seed, first_seed = 1, seed_count = USUAL_SEEDS;
static bool running;
static struct link links[SIM_CONNECTIONS];
static size_t link_count;
static uint64_t reroute_at;

static void print_seed(void)
{
	fflush(stdout);
	if (running)
		fprintf(stderr, "Seed %" PRIu64 " failed. To see its frames: %s %" PRIu64 "\n",
			seed, command, seed);
}

static double draw_rate(double chance, double most)
{
	return sim_chance(chance) ? seeded_fraction(&sim_random) * most : 0;
}

static void draw_network(void)
{
	sim_network.loss = draw_rate(0.8, sim_chance(0.5) ? 0.3 : 0.05);
	sim_network.reorder = draw_rate(0.5, 0.3);
	sim_network.duplicate = draw_rate(0.4, 0.1);
	sim_network.corrupt = draw_rate(0.3, 0.03);
	sim_network.mark = draw_rate(0.4, 0.2);
	sim_network.delay = sim_scale(100000);
	sim_network.detour = sim_chance(0.1) ? 1000000 : 4 * sim_network.delay;
	sim_network.tick = sim_scale(1000);
}

static uint16_t draw_mtu(void)
{
	return sim_chance(0.5) ? 1500 : sim_chance(0.2) ? 9000 : 256 + sim_scale(4000);
}

static void draw_node(struct node *node)
{
	node->wire = sim_cable_carry;
	node->overhear = sim_linux_overhear;
	node->mtu = draw_mtu();
	node->driver_first = sim_chance(0.3);
	node->no_pages = sim_chance(0.1);
}

static void draw_link(struct link *link)
{
	*link = (struct link){ .client = { .node = &near, .other = &link->server },
			       .server = { .node = &far, .other = &link->client } };
	sim_program_draw(&link->client, tw_min(near.mtu, far.mtu));
	sim_program_draw(&link->server, tw_min(near.mtu, far.mtu));
	link->server.answers = sim_chance(0.2);
	link->connect_at = rig_now + (link == links ? 0 : sim_scale(1000000));
}

/*
 * An initial sequence number is a hash plus the clock, so there is a time at which one end of the
 * first connection starts just below 2^31 or 2^32.
 */
static void aim_at_wrap(void)
{
	struct tw_tuple tuple = { far.addr, near.addr, tw_be16(SIM_PORT), tw_be16(SIM_FIRST_PORT) };
	bool server = sim_chance(0.5);
	const struct sim_program *program = server ? &links->server : &links->client;
	const struct tw_siphash_key *key = &program->node->stack->key;
	uint64_t at = rig_now + (server ? sim_network.delay + sim_network.tick : 0), wait;
	uint32_t target = sim_chance(0.5) ? 1U << 31 : 0, per_second;

	if (server)
		tuple = tw_tuple_reversed(&tuple);
	target -= sim_below(program->to_send + 2);
	per_second = numbers_for(key, &tuple, at + 1000000).isn - numbers_for(key, &tuple, at).isn;
	wait = (uint64_t)(target - numbers_for(key, &tuple, at).isn) * 1000000 / per_second;
	for (size_t i = 0; i < link_count; i++)
		links[i].connect_at += wait;
}

static void draw_world(void)
{
	sim_random = seed;
	rig_restart(&near, &far, seed);
	sim_cable_start(seed_count == 1);
	sim_linux_start();
	/* Up to a year of uptime, so that clocks kept in 32 bits wrap too. */
	rig_set_time(rig_now + sim_scale(1ULL << 45));
	draw_network();
	draw_node(&near);
	draw_node(&far);
	rig_options = sim_draw_options();
	listener = rig_listen(&far, SIM_PORT, SIM_CONNECTIONS);
	link_count = sim_chance(0.7) ? 1 : 1 + sim_below(SIM_CONNECTIONS);
	for (size_t i = 0; i < link_count; i++)
		draw_link(&links[i]);
	if (sim_chance(0.6))
		aim_at_wrap();
	reroute_at =
		sim_chance(0.15) ? links->connect_at + sim_scale(30 * sim_network.delay) : TW_NEVER;
}

static void accept_all(void)
{
	for (struct tw_handle handle; (handle = rig_accept(listener)).sock;) {
		size_t number = tw_be16(handle.sock->shared.tuple.remote_port) - SIM_FIRST_PORT;

		sim_check(number < link_count && !links[number].server.handle.sock);
		links[number].server.handle = handle;
	}
}

static bool run_programs(void)
{
	bool moved = false;

	accept_all();
	for (struct link *link = links; link < links + link_count; link++) {
		if (link->connect_at <= rig_now) {
			rig_options = sim_draw_options();
			link->client.handle =
				rig_connect(&near, SIM_FIRST_PORT + (link - links), SIM_PORT);
			link->connect_at = TW_NEVER;
		}
		moved |= sim_program_run(&link->client);
		moved |= sim_program_run(&link->server);
	}
	return moved;
}

static uint64_t next_event(void)
{
	uint64_t next = tw_min(near.stack->arena.deadline, far.stack->arena.deadline);

	next = tw_min(next, tw_min(sim_cable_deadline(), reroute_at));
	for (const struct link *link = links; link < links + link_count; link++) {
		next = tw_min(next, link->connect_at);
		next = tw_min(next, sim_program_deadline(&link->client));
		next = tw_min(next, sim_program_deadline(&link->server));
	}
	return next;
}

static bool stacks_have_work(void)
{
	return tw_stack_has_work(near.stack, rig_now) || tw_stack_has_work(far.stack, rig_now);
}

/* Programs go first, so that those that spin take frames straight from the ring. */
static void run_until_still(void)
{
	for (uint64_t next = rig_now, steps = 0; next != TW_NEVER; next = next_event()) {
		const char *fault;
		bool moved;

		rig_set_time(tw_max(next, rig_now));
		if (reroute_at <= rig_now) {
			struct node *node = sim_chance(0.5) ? &near : &far;

			rig_change_mtu(node, draw_mtu());
			reroute_at = TW_NEVER;
		}
		sim_cable_deliver();
		do {
			sim_check(++steps < MOST_STEPS);
			moved = run_programs() || stacks_have_work();
			rig_settle();
		} while (moved);
		fault = audit(&near) ?: audit(&far);
		if (fault)
			sim_fail(fault, __FILE__, __LINE__);
	}
}

/* Connections that a stack itself gave up, for whatever reason. */
static uint64_t aborts(const struct node *node)
{
	uint64_t total = 0;

#define ADD(name) total += strncmp(#name, "abort_", 6) ? 0 : node->stack->tcp_counters.name;
	TW_TCP_COUNTERS(ADD)
#undef ADD
	return total;
}

/* One whose peer has timed out hears nothing more, unless it sends. */
static void close_stranded(void)
{
	for (struct link *link = links; link < links + link_count; link++) {
		if (!link->client.closed)
			sim_program_give_up(&link->client);
		if (link->server.handle.sock && !link->server.closed)
			sim_program_give_up(&link->server);
	}
}

static void check_node(struct node *node)
{
	const struct sim_network *network = &sim_network;
	struct tw_pool pool = tw_pool_of(node->stack);

	sim_check(rig_sockets(node) == 0);
	sim_check(tw_pool_used(&pool) == 0);
	sim_check(node->stack->timer_count == 0);
	if (!network->loss && !network->corrupt && !network->reorder && !network->duplicate) {
		sim_check(node->stack->tcp_counters.resets_out == 0);
		sim_check(node->stack->tcp_counters.timeouts == 0);
	}
}

static void check_endings(uint64_t orderly)
{
	/* A stale copy of a SYN starts a handshake of its own, which no program hears of. */
	uint64_t stale = far.stack->tcp_counters.passive_opens - link_count;

	if (sim_network.loss + sim_network.corrupt >= HEAVY_LOSS) {
		sim_check(orderly == 2 * link_count || aborts(&near) || aborts(&far));
		return;
	}
	sim_check(orderly == 2 * link_count);
	sim_check(aborts(&near) == 0 && aborts(&far) <= stale);
}

static void run_seed(void)
{
	uint64_t orderly_before = sim_totals.orderly;

	draw_world();
	run_until_still();
	check_endings(sim_totals.orderly - orderly_before);
	close_stranded();
	run_until_still();
	rig_close(listener);
	rig_settle();
	check_node(&near);
	check_node(&far);
}

TEST(every_byte_arrives_and_nothing_is_left)
{
	const struct sim_totals *totals = &sim_totals;

	running = true;
	for (seed = first_seed; seed < first_seed + seed_count; seed++)
		run_seed();
	running = false;
	print_message("%" PRIu64 " seeds, %" PRIu64 " frames, %" PRIu64 " bytes; %" PRIu64
		      " ends closed in order and %" PRIu64 " failed; %" PRIu64
		      " segments crossed 2^31 and %" PRIu64 " 2^32\n",
		      seed_count, totals->frames, totals->bytes, totals->orderly, totals->failed,
		      totals->past_sign, totals->past_zero);
	if (seed_count < USUAL_SEEDS)
		return;
	assert_true(totals->failed < totals->orderly / 50);
	assert_true(totals->past_sign > seed_count / 10);
	assert_true(totals->past_zero > seed_count / 10);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_arrives_and_nothing_is_left),
	};
	int failures;

	command = argv[0];
	if (argc > 1) {
		first_seed = strtoull(argv[1], NULL, 0);
		seed_count = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
	} else if (getenv("TICKWIRE_SOAK")) {
		seed_count = SOAK_SEEDS;
	}
	if (__sanitizer_set_death_callback)
		__sanitizer_set_death_callback(print_seed);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	print_seed();
	return failures;
}
