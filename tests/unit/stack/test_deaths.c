// SPDX-License-Identifier: MIT
/*
 * A process dies while it holds the lock of `near`. Each scene is played once for every basic block
 * that its act runs in the library, and is abandoned at that block. The stack is then recovered and
 * audited, and every stream is followed to its end.
 *
 * With TICKWIRE_SOAK the act is also abandoned before every access to the arena, and each death has
 * all the sequels, where otherwise they take turns.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "deaths/play.h"
#include "engine.h"

static struct {
	uint64_t deaths, salvages, resets;
} tally;

static bool thorough;

/* Another connection has bytes unread and bytes unacknowledged, which must come to no harm. */
static void begin_aside(void)
{
	play.aside = pair_connect();
	CHECK(rig_send(play.aside.server, pattern_at(ASIDE), 100) == 100);
	CHECK(rig_send(play.aside.client, pattern_at(ASIDE), 100) == 100);
	rig_settle();
}

static void finish_aside(void)
{
	const struct tw_handle ends[] = { play.aside.client, play.aside.server };

	for (size_t i = 0; i < TW_COUNT(ends); i++) {
		CHECK(rig_send(ends[i], pattern_at(ASIDE + 100), 100) == 100);
		rig_shutdown(ends[i]);
	}
	for (size_t i = 0; i < TW_COUNT(ends); i++) {
		CHECK(drain(ends[i]) == 200 && pattern_matches(heard, ASIDE, 200));
		CHECK(!tw_tcp_error(&ends[i].sock->tcp));
		rig_close(ends[i]);
	}
}

static void check_nothing_is_left(void)
{
	rig_pass(200000000);
	check_stacks();
	CHECK(!rig_sockets(&near) && rig_sockets(&far) == 1);
	CHECK(near.stack->pool.free_count == near.stack->pool.high_water);
	CHECK(near.stack->arena.deadline == TW_NEVER);
	CHECK(!memchr(near.seated, true, near.stack->high_water + 1));
}

static void set_stage(const struct scene *scene, uint64_t point, enum sequel sequel)
{
	play = (struct play){ .scene = scene, .point = point, .sequel = sequel };
	rig_restart(&near, &far, 1);
	near.mtu = far.mtu = MTU;
	near.wire = far.wire = lossy;
	rig_options.flags = scene->flags;
	listener = rig_listen(&far, PORT, 8);
	begin_aside();
	near.engine = scene->engine ? engine_send : NULL;
	scene->prepare();
}

/* False if the act was over before `point`. */
static bool perform(const struct scene *scene, uint64_t point, enum sequel sequel)
{
	const uint64_t recovery_points = 3000, scatter = 2654435761;
	bool died;

	set_stage(scene, point, sequel);
	died = dies_in(scene->act, point);
	if (sequel == SECOND_DEATH)
		dies_in(run, 1 + point * scatter % recovery_points);
	(scene->finish ?: finish_stream)();
	finish_aside();
	check_nothing_is_left();
	tally.deaths += near.stack->counters.lock_recoveries != 0;
	tally.salvages += near.stack->counters.lock_salvages != 0;
	tally.resets +=
		near.stack->counters.lock_resets + near.stack->tcp_counters.abort_unknown_bytes;
	return died;
}

static void die_everywhere(void **state)
{
	const struct scene *scene = *state;
	typeof(tally) before = tally;
	bool died = true;

	/* A fast send notes its bytes and rings within one block. */
	dying_at_accesses = thorough || scene->act == write_one_segment;
	for (uint64_t point = 1; died; point++)
		for (int turn = 0; turn < (thorough ? SEQUELS : 1); turn++)
			died = perform(scene, point, (point + turn) % SEQUELS);
	print_message("%" PRIu64 " deaths in the lock, %" PRIu64 " resets\n",
		      tally.deaths - before.deaths, tally.resets - before.resets);
	assert_true(tally.deaths > before.deaths);
	if (scene->prepare == cut_off || scene->prepare == card_silent)
		assert_true(tally.resets > before.resets);
	else if (!scene->engine)
		assert_int_equal(tally.resets, before.resets);
}

#define SCENE(prepare, act, ...)                              \
	{                                                     \
#prepare ", " #act, prepare, act, __VA_ARGS__ \
	}
#define PLAIN(prepare, act)                                                                 \
	{                                                                                   \
#prepare ", " #act ", no options", prepare, act, .flags = TW_OPTION_NODELAY \
	}
#define ENGINE(prepare, act)                                                             \
	{                                                                                \
#prepare ", " #act ", engine", prepare, act, MODERN, true, finish_engine \
	}

static const struct scene scenes[] = {
	SCENE(near_a_chunks_end, write_one_segment, .flags = MODERN),
	PLAIN(writing, write_one_segment),
	SCENE(cut_off, write_one_segment, MODERN, .finish = finish_cut_off),
	SCENE(near_a_chunks_end, write_three_segments, .flags = MODERN),
	SCENE(without_pages, write_one_segment, .flags = MODERN),
	SCENE(written_through_kernel, run, .flags = MODERN),
	SCENE(acks_waiting, run, .flags = MODERN),
	SCENE(asked, echo, .flags = MODERN),
	PLAIN(asked_by_backlog, echo),
	SCENE(unread_across_chunks, read_across_chunks, .flags = MODERN),
	SCENE(holes_in_input, run, .flags = MODERN),
	SCENE(holes_being_filled, run, .flags = MODERN),
	SCENE(holes_in_output, run, .flags = MODERN),
	PLAIN(holes_in_output, run),
	SCENE(timed_out, run, .flags = MODERN),
	SCENE(window_shut, run, .flags = MODERN),
	SCENE(shutting, run, .flags = MODERN),
	SCENE(fin_acknowledged, run, .flags = MODERN),
	SCENE(fin_waiting, run, .flags = MODERN),
	SCENE(last_fin_waiting, run, .flags = MODERN),
	SCENE(closed, run, .flags = MODERN),
	SCENE(closed_at_both_ends, run, .flags = MODERN),
	SCENE(nothing, dial, MODERN, .finish = finish_dialling),
	SCENE(syn_answered, run, MODERN, .finish = finish_dialling),
	SCENE(nothing, begin_listening, MODERN, .finish = finish_listening),
	SCENE(syn_waiting, run, MODERN, .finish = finish_accepting),
	SCENE(handshake_ending, run, MODERN, .finish = finish_accepting),
	SCENE(just_accepted, run, MODERN, .finish = finish_accepting),
	SCENE(listener_closed, run, MODERN, .finish = finish_unaccepted),
	SCENE(datagrams_waiting, run, MODERN, .finish = finish_datagrams),
	ENGINE(writing, write_three_segments),
	ENGINE(without_pages, write_one_segment),
	ENGINE(written_through_kernel, run),
	ENGINE(card_silent, write_one_segment),
	ENGINE(asked, echo),
	ENGINE(shutting, run),
	ENGINE(reflections_swapped, run),
	{ "syn_answered, run, engine", syn_answered, run, MODERN, true, finish_dialling },
};

/* An argument is a pattern for the names of the scenes to play. */
int main(int argc, char **argv)
{
	struct CMUnitTest tests[TW_COUNT(scenes)];
	int failed;

	thorough = getenv("TICKWIRE_SOAK");
	for (size_t i = 0; i < TW_COUNT(scenes); i++)
		tests[i] = (struct CMUnitTest){ scenes[i].name, die_everywhere,
						.initial_state = (void *)&scenes[i] };
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	failed = cmocka_run_group_tests(tests, pair_start, pair_stop);
	printf("%" PRIu64 " deaths in the lock: %" PRIu64 " salvages and %" PRIu64 " resets\n",
	       tally.deaths, tally.salvages, tally.resets);
	return failed;
}
