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

#include "../tcp/pattern.h"
#include "audit.h"
#include "engine.h"
#include "forge.h"
#include "pair.h"

#define MTU	   576
#define MODERN	   (TW_OPTION_SACK | TW_OPTION_TIMESTAMPS | TW_OPTION_NODELAY)
#define OWN_PORT   81
#define DEAD_TOKEN 7
#define PATIENCE   20000000 /* microseconds */

/* Where in the pattern each stream starts. That of `mine` starts at 0. */
#define THEIRS	   100000
#define LAST_WORDS 200000
#define ASIDE	   300000
#define WORDS	   700 /* bytes */

#define CHECK(condition) check(condition, #condition)

enum sequel {
	NOBODY_LEFT,  /* the keeper recovers, and finds the sockets closed */
	SURVIVOR,     /* a process that shares them recovers in its next call, and goes on */
	SECOND_DEATH, /* the same, after another has died recovering */
	SEQUELS
};

struct scene {
	const char *name;
	void (*prepare)(void);
	void (*act)(void);
	uint32_t flags;
	bool engine;
	void (*finish)(void); /* if not finish_stream() */
};

static struct {
	jmp_buf grave;
	uint64_t left; /* points until it dies; 0 while it is safe */
	bool at_accesses;
} mortal;

/* A call that never returned may have moved any number of its bytes. */
struct progress {
	size_t sure;
	size_t most;
};

static struct {
	const struct scene *scene;
	uint64_t point;
	enum sequel sequel;
	struct tw_handle mine, theirs, own_listener, inbox, outbox;
	struct connection aside;
	struct progress written, read;
	size_t sent_by_peer;
	bool shut, peer_shut;
	uint64_t to_lose; /* a bit for each of the next frames */
} play;

static struct {
	uint64_t deaths, salvages, resets;
} tally;

static uint8_t heard[PATTERN_RUN];
static bool thorough;

static void pass_point(void)
{
	if (mortal.left && !--mortal.left)
		longjmp(mortal.grave, 1);
}

void __sanitizer_cov_trace_pc(void);

/* The compiler puts a call to this in each basic block of the library. */
void __sanitizer_cov_trace_pc(void)
{
	pass_point();
}

/* And to these before each access, which tests/build.mk diverts. */
#define WATCH(name)                                                           \
	void __real___asan_##name(void *address);                             \
	void __wrap___asan_##name(void *address);                             \
	void __wrap___asan_##name(void *address)                              \
	{                                                                     \
		if (mortal.at_accesses && tw_stack_of(address) == near.stack) \
			pass_point();                                         \
		__real___asan_##name(address);                                \
	}
#define WATCH_BOTH(bytes) WATCH(load##bytes) WATCH(store##bytes)
WATCH_BOTH(1)
WATCH_BOTH(2)
WATCH_BOTH(4)
WATCH_BOTH(8)

/* Returns whether it lived long enough to die. */
static bool dies_in(void (*act)(void), uint64_t point)
{
	if (!setjmp(mortal.grave)) {
		mortal.left = point;
		act();
		mortal.left = 0;
		return false;
	}
	tw_thread.holding = 0;
	rig_hear_doorbell(&near);
	if (near.stack->arena.lock)
		near.stack->arena.lock = near.dead_token = DEAD_TOKEN;
	near.stack->arena.attention |= TW_ATTEND_LOCK;
	return true;
}

static void check(bool holds, const char *what)
{
	if (!holds)
		fail_msg("%s, dying at point %" PRIu64 " with sequel %d: not so: %s",
			 play.scene->name, play.point, play.sequel, what);
}

static void check_stacks(void)
{
	const char *fault = audit(&near) ?: audit(&far);

	check(!fault, fault);
}

static void lossy(struct node *from, const uint8_t *frame, size_t bytes)
{
	if (!(play.to_lose & 1))
		rig_receive(from->peer, frame, bytes);
	play.to_lose >>= 1;
}

static void keep(void)
{
	tw_stack_keep(near.stack);
}

/* The program's turn, which unlike the keeper's is not marked in the arena. */
static void run(void)
{
	tw_stack_catch_up(near.stack);
}

static void write_bytes(size_t bytes)
{
	play.written.most += bytes;
	CHECK(rig_send(play.mine, pattern_at(play.written.sure), bytes) == (ssize_t)bytes);
	play.written.sure += bytes;
}

static void read_bytes(size_t bytes)
{
	play.read.most += bytes;
	CHECK(rig_recv(play.mine, heard, bytes) == (ssize_t)bytes);
	CHECK(pattern_matches(heard, THEIRS + play.read.sure, bytes));
	play.read.sure += bytes;
}

static void peer_writes(size_t bytes)
{
	CHECK(rig_send(play.theirs, pattern_at(THEIRS + play.sent_by_peer), bytes) ==
	      (ssize_t)bytes);
	play.sent_by_peer += bytes;
}

/* Reads to the end of the stream, into `heard`. */
static size_t drain(struct tw_handle handle)
{
	uint64_t until = rig_now + PATIENCE;
	size_t total = 0;

	for (uint64_t pause = 100;;) {
		ssize_t bytes = rig_recv(handle, heard + total, sizeof(heard) - total);

		if (bytes == TW_ASK_KERNEL)
			return total;
		if (bytes > 0) {
			total += bytes;
			continue;
		}
		CHECK(bytes == -EAGAIN && rig_now < until);
		rig_pass(pause *= 2);
		check_stacks();
	}
}

static struct tw_handle await_arrival(struct tw_handle at)
{
	uint64_t until = rig_now + PATIENCE;
	struct tw_handle made;

	for (uint64_t pause = 100; !(made = rig_accept(at)).sock; rig_pass(pause *= 2))
		CHECK(rig_now < until);
	return made;
}

/* Scenes: how things stand. */

static void connected(void)
{
	struct connection made = pair_connect();

	play.mine = made.client;
	play.theirs = made.server;
}

static void nothing(void)
{
}

static void talking(void)
{
	connected();
	write_bytes(100);
	peer_writes(100);
	read_bytes(100);
	rig_settle();
}

static void writing(void)
{
	connected();
	write_bytes(300);
}

static void near_a_chunks_end(void)
{
	connected();
	write_bytes(TW_CHUNK_BYTES - 600);
	rig_settle();
	write_bytes(300);
}

static void acks_waiting(void)
{
	near_a_chunks_end();
	write_bytes(900);
	tw_stack_keep(far.stack);
}

static void without_pages(void)
{
	near.no_pages = true;
	near.stack->senders[0].tx = (struct tw_tx){ 0 };
	writing();
}

static void asked(void)
{
	talking();
	peer_writes(60);
	peer_writes(40);
}

static void asked_by_backlog(void)
{
	near.driver_first = true;
	asked();
}

static void unread_across_chunks(void)
{
	connected();
	peer_writes(TW_CHUNK_BYTES - 100);
	rig_settle();
	read_bytes(TW_CHUNK_BYTES - 200);
	rig_settle();
	peer_writes(300);
}

/* Enough holes that their list takes a chunk. */
static void holes_in_input(void)
{
	connected();
	play.to_lose = 0x155;
	for (int segment = 0; segment < 10; segment++)
		peer_writes(20);
}

static void holes_being_filled(void)
{
	holes_in_input();
	keep();
	rig_set_time(rig_now + 10000);
	tw_stack_keep(far.stack);
}

static void holes_in_output(void)
{
	talking();
	play.to_lose = 0x5;
	for (int segment = 0; segment < 7; segment++) {
		write_bytes(30);
		rig_set_time(rig_now + 10);
	}
	tw_stack_keep(far.stack);
}

static void timed_out(void)
{
	connected();
	play.to_lose = 0x3;
	write_bytes(800);
	rig_set_time(rig_now + 1000000);
}

static void window_shut(void)
{
	struct tw_options small = rig_options;

	connected();
	small.flags |= TW_OPTION_RCVBUF;
	small.rcvbuf = 4096;
	rig_change_options(play.theirs, &small);
	rig_settle();
	write_bytes(70000);
	rig_pass(1000);
	rig_set_time(near.stack->arena.deadline);
}

static void written_through_kernel(void)
{
	near_a_chunks_end();
	rig_queue(play.mine, pattern_at(play.written.sure), 800);
	play.written.sure = play.written.most += 800;
}

static void shutting(void)
{
	writing();
	rig_shutdown(play.mine);
	play.shut = true;
}

static void fin_acknowledged(void)
{
	shutting();
	keep();
	tw_stack_keep(far.stack);
}

static void peer_shutting(void)
{
	peer_writes(50);
	rig_shutdown(play.theirs);
	play.peer_shut = true;
	tw_stack_keep(far.stack);
}

static void fin_waiting(void)
{
	talking();
	peer_shutting();
}

static void last_fin_waiting(void)
{
	fin_acknowledged();
	peer_shutting();
}

static void closed(void)
{
	writing();
	rig_close(play.mine);
}

static void closed_at_both_ends(void)
{
	closed();
	rig_settle();
	rig_shutdown(play.theirs);
	play.peer_shut = true;
	tw_stack_keep(far.stack);
}

static void syn_answered(void)
{
	play.mine = rig_connect(&near, 999, PORT);
	tw_stack_keep(far.stack);
}

static void syn_waiting(void)
{
	play.own_listener = rig_listen(&near, OWN_PORT, 8);
	play.theirs = rig_connect(&far, 999, OWN_PORT);
}

static void handshake_ending(void)
{
	syn_waiting();
	keep();
	tw_stack_keep(far.stack);
	peer_writes(50);
}

static void just_accepted(void)
{
	handshake_ending();
	rig_settle();
	play.mine = rig_accept(play.own_listener);
}

static void listener_closed(void)
{
	handshake_ending();
	rig_settle();
	rig_close(play.own_listener);
}

static void send_datagram(size_t number)
{
	char *data = (char *)pattern_at(number * 100);
	struct tw_message message = { { data, 100, 100, NULL },
				      .addr = near.addr,
				      .port = tw_be16(OWN_PORT) };

	CHECK(tw_send(play.outbox, &message) == 100);
}

static void datagrams_waiting(void)
{
	play.inbox = rig_bind(&near, OWN_PORT);
	play.outbox = rig_bind(&far, OWN_PORT);
	rig_settle();
	send_datagram(0);
	rig_settle();
	send_datagram(1);
}

/* Scenes: what the process dies in. */

static void write_one_segment(void)
{
	write_bytes(400);
}

static void write_three_segments(void)
{
	write_bytes(1200);
}

static void echo(void)
{
	read_bytes(60);
	write_bytes(60);
}

static void read_across_chunks(void)
{
	run();
	read_bytes(300);
	run();
}

static void dial(void)
{
	play.mine = rig_connect(&near, 999, PORT);
}

static void begin_listening(void)
{
	play.own_listener = rig_listen(&near, OWN_PORT, 8);
}

/* Scenes: what must be true afterwards. */

static void check_what_peer_got(size_t last_words)
{
	size_t total = drain(play.theirs), before = total - last_words;

	CHECK(!tw_tcp_error(&play.theirs.sock->tcp));
	CHECK(total >= play.written.sure + last_words && before <= play.written.most);
	CHECK(pattern_matches(heard, 0, before));
	CHECK(pattern_matches(heard + before, LAST_WORDS, last_words));
}

static void go_on_alone(void)
{
	size_t last_words = play.shut ? 0 : WORDS, total, missed;

	/* In two calls, so that the first can be a fast one. */
	for (size_t done = 0; done < last_words; done += WORDS / 2)
		CHECK(rig_send(play.mine, pattern_at(LAST_WORDS + done), WORDS / 2) == WORDS / 2);
	if (!play.peer_shut) {
		peer_writes(WORDS);
		rig_shutdown(play.theirs);
	}
	total = drain(play.mine);
	missed = play.sent_by_peer - total;
	CHECK(!tw_tcp_error(&play.mine.sock->tcp));
	CHECK(missed >= play.read.sure && missed <= play.read.most);
	CHECK(pattern_matches(heard, THEIRS + missed, total));
	rig_close(play.mine);
	check_what_peer_got(last_words);
}

/* To close with bytes unread is to reset, as in Linux, so somebody has to be left to read them. */
static void finish_stream(void)
{
	if (!tw_handle_valid(play.mine)) {
		check_what_peer_got(0);
	} else if (play.sequel == NOBODY_LEFT && play.sent_by_peer == play.read.sure) {
		rig_close(play.mine);
		check_what_peer_got(0);
	} else {
		go_on_alone();
	}
	rig_close(play.theirs);
}

/* The socket that the module adopted for a call that never returned, if it came to that. */
static struct tw_handle find_adopted(void)
{
	for (uint32_t index = 1; index <= near.stack->high_water; index++) {
		struct tw_sock *sock = tw_sock_at(near.stack, index);

		if (near.seated[index] && sock != play.aside.client.sock)
			return (struct tw_handle){ sock, sock->shared.generation };
	}
	return (struct tw_handle){ 0 };
}

static void finish_dialling(void)
{
	play.mine = find_adopted();
	if (!play.mine.sock)
		return;
	play.theirs = await_arrival(listener);
	finish_stream();
}

static void finish_accepting(void)
{
	if (!play.mine.sock)
		play.mine = await_arrival(play.own_listener);
	finish_stream();
	CHECK(!rig_accept(play.own_listener).sock);
	rig_close(play.own_listener);
}

static void finish_listening(void)
{
	play.own_listener = find_adopted();
	if (!play.own_listener.sock)
		return;
	play.theirs = rig_connect(&far, 999, OWN_PORT);
	finish_accepting();
}

static void finish_unaccepted(void)
{
	CHECK(!drain(play.theirs) && tw_tcp_error(&play.theirs.sock->tcp) == ECONNRESET);
	rig_close(play.theirs);
}

/* The datagram that was being queued can come twice. */
static void finish_datagrams(void)
{
	size_t next = 0, count = 0;

	send_datagram(2);
	rig_settle();
	for (; rig_recv(play.inbox, heard, sizeof(heard)) == 100; count++)
		if (next != 2 || !pattern_matches(heard, 100, 100))
			CHECK(pattern_matches(heard, next++ * 100, 100));
	CHECK(next == 3 && count <= 4);
	rig_close(play.inbox);
	rig_close(play.outbox);
}

/* The bytes that the peer needs may be only those of a call that never returned. */
static void finish_cut_off(void)
{
	size_t total;

	rig_close(play.mine);
	keep();
	play.to_lose = 0;
	total = drain(play.theirs);
	CHECK(total >= play.written.sure && total <= play.written.most);
	CHECK(pattern_matches(heard, 0, total));
	CHECK(!tw_tcp_error(&play.theirs.sock->tcp) ==
	      !near.stack->tcp_counters.abort_unknown_bytes);
	rig_close(play.theirs);
}

static void cut_off(void)
{
	connected();
	play.to_lose = UINT64_MAX;
	write_bytes(300);
}

static void card_silent(void)
{
	writing();
	rig_settle();
	near.no_reports = true;
}

/* Only a failure to find out whether a payload has been rung is cause for a reset. */
static void finish_engine(void)
{
	size_t total;

	keep();
	near.no_reports = false;
	if (!near.stack->counters.lock_resets) {
		finish_stream();
		return;
	}
	CHECK(play.sequel == SECOND_DEATH || play.scene->prepare == card_silent);
	total = drain(play.theirs);
	CHECK(total <= play.written.most && pattern_matches(heard, 0, total));
	CHECK(tw_tcp_error(&play.mine.sock->tcp) == ECONNABORTED);
	CHECK(tw_tcp_error(&play.theirs.sock->tcp) == ECONNRESET);
	rig_close(play.mine);
	rig_close(play.theirs);
}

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
	play = (typeof(play)){ .scene = scene, .point = point, .sequel = sequel };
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
	mortal.at_accesses = thorough || scene->act == write_one_segment;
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
