// SPDX-License-Identifier: MIT
/* Too few chunks, and too few bodies. */
#include "rig.h"

static uint8_t buffer[PATTERN_RUN];

/* The drop empties the stream in mid-chunk, in the one poll that has not rewound it. */
TEST(a_segment_that_found_no_memory_is_stored_rightly_when_it_comes_again)
{
	const struct tickwire_options large = { .send_buffer = 2 << 20 };
	struct tickwire_dial hog = { .remote = at("10.0.0.9:80") };
	const int mss = 9000 - 52;
	tickwire_stream ours, theirs;

	rig_pair((struct tickwire_config){ .buffer_mib = 1 },
		 (struct tickwire_device_config){ .mtu = 9000 });
	open_pair();
	ours = dial("10.0.0.2:80", NULL);
	put(&client, ours, pattern_at(0), mss, 0);
	while (!news(&server, listener).flags) {
		host_poll(&client);
		host_poll(&client);
		host_poll(&server);
	}
	theirs = accept_one(&server, listener);
	assert_int_equal(get(&server, theirs, buffer, sizeof(buffer)), mss);
	assert_int_equal(tickwire_connect(server.context, &large, &hog, 1), 1);
	while (put(&server, hog.stream, buffer, sizeof(buffer), 0) > 0)
		;
	client.plugs[0].duplicate = 1;
	put(&client, ours, pattern_at(mss), mss, 0);
	settle();
	assert_true(counter(&server, "tcp_drop_no_memory") > 0);
	tickwire_reject(server.context, &hog.stream, 1);
	pass(SECONDS(1));
	assert_int_equal(get(&server, theirs, buffer, sizeof(buffer)), mss);
	assert_true(pattern_matches(buffer, mss, mss));
}

#define MANY   2500
#define ROUNDS 3
#define BYTES  3000

static void exchange(struct host *from, tickwire_stream stream, int i, int round)
{
	assert_int_equal(put(from, stream, pattern_at(i + round * BYTES), BYTES,
			     round == ROUNDS - 1 ? TICKWIRE_END : 0),
			 BYTES);
}

static void check(struct host *host, tickwire_stream stream, int i, int round)
{
	assert_int_equal(get(host, stream, buffer, sizeof(buffer)), BYTES);
	assert_true(pattern_matches(buffer, i + round * BYTES, BYTES));
	if (round < ROUNDS - 1)
		return;
	assert_int_equal(get(host, stream, buffer, 1), 0);
	hang_up(host, stream);
}

/* In groups, so that most are parked, with timers running and FINs in flight. */
TEST(parking_loses_nothing_on_a_bad_cable)
{
	static struct pair pairs[MANY];

	for (int i = 0; i < MANY; i++)
		pairs[i] = open_pair();
	rig_random = 1;
	for (int round = 0; round < ROUNDS; round++) {
		for (int first = 0; first < MANY; first += 250) {
			client.plugs[0].loss = server.plugs[0].loss = 0.1;
			client.plugs[0].reorder = server.plugs[0].duplicate = 0.1;
			for (int i = first; i < first + 250; i++) {
				exchange(&client, pairs[i].client, i, round);
				exchange(&server, pairs[i].server, i + 1, round);
			}
			pass(MS(300));
			client.plugs[0].loss = server.plugs[0].loss = 0;
			pass(SECONDS(5));
			for (int i = first; i < first + 250; i++) {
				check(&server, pairs[i].server, i, round);
				check(&client, pairs[i].client, i + 1, round);
			}
			client.event_count = server.event_count = 0;
		}
	}
	assert_true(counter(&server, "streams_parked") > MANY);
	hang_up(&server, listener);
	pass(SECONDS(130));
	assert_int_equal(counter(&client, "streams") + counter(&server, "streams"), 0);
}

/* The pool is large enough to be left unwatched at first. */
TEST(unread_bytes_leave_a_sixteenth_of_the_chunks_for_sending)
{
	const uint32_t chunks = 144 * 64;
	struct pair last;

	rig_pair((struct tickwire_config){ .buffer_mib = 144 },
		 (struct tickwire_device_config){ 0 });
	for (uint32_t i = 0; i < chunks - chunks / 16 + 10; i++) {
		last = open_pair();
		put(&client, last.client, "x", 1, 0);
		server.event_count = 0;
	}
	settle();
	assert_int_equal(counter(&server, "buffers_used"), chunks - chunks / 16 - 1);
	assert_int_equal(get(&server, last.server, buffer, 1), -EAGAIN);
	assert_int_equal(put(&server, last.server, buffer, 100000, 0), 100000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE(a_segment_that_found_no_memory_is_stored_rightly_when_it_comes_again),
		ENTRY(parking_loses_nothing_on_a_bad_cable),
		BARE(unread_bytes_leave_a_sixteenth_of_the_chunks_for_sending),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
