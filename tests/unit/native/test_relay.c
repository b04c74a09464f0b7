// SPDX-License-Identifier: MIT
/* The examples' relay in the middle host, between clients and a server that is behind it. */
#include "rig.h"

/* The rig has a `struct pair` and a `fail` of its own. */
#undef fail
#define pair joint
#include "../../../examples/proxies/relay.h"
#undef pair

#define MOST 100

static struct relay relay;
static tickwire_stream front;
static struct joint joints[MOST];
static uint32_t opened, released;
static struct tickwire_options to_server;
static uint8_t buffer[PATTERN_RUN];

static void release(struct joint *joint)
{
	(void)joint;
	released++;
}

static void build(uint32_t buffer_mib, struct tickwire_options options)
{
	const struct tickwire_address port = at(":80");
	const struct tickwire_device_config plain = { 0 };

	host_create(&client, (struct tickwire_config){ 0 });
	host_create(&server, (struct tickwire_config){ 0 });
	host_create(&middle, (struct tickwire_config){ .buffer_mib = buffer_mib });
	rig_join(host_plug(&client, "10.0.0.1", plain), host_plug(&middle, "10.0.0.254", plain));
	rig_join(host_plug(&server, "10.0.1.2", plain), host_plug(&middle, "10.0.1.254", plain));
	assert_int_equal(tickwire_listen(server.context, &port, NULL, &listener), 0);
	assert_int_equal(tickwire_listen(middle.context, &port, NULL, &front), 0);
	relay = (struct relay){ .context = middle.context, .release = release };
	to_server = options;
	opened = released = 0;
}

static void run(uint64_t step, int steps)
{
	for (; steps; steps--) {
		pass(step);
		news(&middle, front);
		for (int i = 0; i < BATCH && middle.event_count; i++)
			relay_note(&relay, &middle.events[--middle.event_count]);
		relay_run(&relay);
	}
}

static struct pair open_through(const struct tickwire_options *options)
{
	struct joint *joint = &joints[opened++];
	struct tickwire_dial onward = { .remote = at("10.0.1.2:80"), .user = &joint->server };
	tickwire_stream ours = dial("10.0.0.254:80", options);

	settle();
	relay_begin(&relay, joint, accept_one(&middle, front));
	assert_int_equal(tickwire_connect(middle.context, &to_server, &onward, 1), 1);
	joint->server.stream = onward.stream;
	run(0, 1);
	return (struct pair){ ours, accept_one(&server, listener) };
}

/* Reads what there is, and returns the last result. */
static int drain(struct host *host, tickwire_stream stream, uint64_t *position)
{
	int result;

	for (; (result = get(host, stream, buffer, sizeof(buffer))) > 0; *position += result)
		assert_true(pattern_matches(buffer, *position, result));
	return result;
}

/* Every chunk that a sender gives back could go to a receiver, and then none could be emptied. */
static void crowd(double loss)
{
	static struct pair pairs[MOST];
	uint64_t there[MOST] = { 0 }, back[MOST] = { 0 };

	build(1, (struct tickwire_options){ 0 });
	for (int i = 0; i < MOST; i++)
		pairs[i] = open_through(NULL);
	client.plugs[0].loss = server.plugs[0].loss = loss;
	for (int i = 0; i < MOST; i++) {
		put(&client, pairs[i].client, pattern_at(0), 40000, TICKWIRE_END);
		put(&server, pairs[i].server, pattern_at(0), 40000, TICKWIRE_END);
	}
	for (int turns = 0; released < MOST; turns++) {
		assert_in_range(turns, 0, 3000);
		run(MS(10), 10);
	}
	pass(SECONDS(10));
	for (int i = 0; i < MOST; i++) {
		assert_int_equal(drain(&server, pairs[i].server, &there[i]), 0);
		assert_int_equal(drain(&client, pairs[i].client, &back[i]), 0);
		assert_int_equal(there[i] + back[i], 80000);
	}
	assert_true(counter(&middle, "tcp_drop_no_memory") > 0);
	assert_int_equal(counter(&middle, "buffers_used"), 0);
}

TEST(more_than_memory_holds_still_gets_through)
{
	crowd(0);
}

TEST(and_so_it_does_with_holes)
{
	rig_random = 1;
	crowd(0.02);
}

TEST(a_server_may_stall_for_longer_than_the_time_out)
{
	uint64_t sent = 0, read = 0;
	struct pair pair;
	int result;

	build(0, (struct tickwire_options){ .timeout_ms = 3000 });
	pair = open_through(NULL);
	for (; (result = put(&client, pair.client, pattern_at(sent), 100000, 0)) > 0;
	     sent += result)
		run(MS(10), 10);
	run(SECONDS(1), 300);
	assert_int_equal(released, 0);
	for (int turns = 0; turns < 100; turns++) {
		assert_int_equal(drain(&server, pair.server, &read), -EAGAIN);
		run(MS(10), 10);
	}
	assert_int_equal(read, sent);
}

/* The server closes, and has forgotten the connection by the time that keep-alive asks. */
static void answer_a_slow_client(uint32_t length)
{
	uint64_t sent = 0, read = 0;
	struct pair pair;
	int result, turns = 0;

	build(0, (struct tickwire_options){ .keepalive_s = 60, .receive_buffer = 1 << 20 });
	pair = open_through(&(struct tickwire_options){ .receive_buffer = 4096 });
	for (; sent < length; sent += 10000) {
		assert_int_equal(put(&server, pair.server, pattern_at(sent), 10000, 0), 10000);
		run(MS(10), 5);
	}
	hang_up(&server, pair.server);
	run(SECONDS(1), 130);
	assert_true(counter(&middle, "tcp_resets_in") > 0);
	while ((result = drain(&client, pair.client, &read)) == -EAGAIN && turns++ < 1000)
		run(MS(50), 1);
	assert_int_equal(result, 0);
	assert_int_equal(read, length);
	hang_up(&client, pair.client);
	run(MS(1), 1);
	assert_int_equal(released, 1);
}

TEST(an_answer_that_has_ended_outlives_its_server_in_the_send_buffer)
{
	answer_a_slow_client(50000);
}

TEST(and_in_the_receive_buffer)
{
	answer_a_slow_client(500000);
}

TEST(a_reset_before_the_end_is_passed_on)
{
	struct pair pair;

	build(0, (struct tickwire_options){ 0 });
	pair = open_through(NULL);
	put(&server, pair.server, "half", 4, 0);
	tickwire_reject(server.context, &pair.server, 1);
	run(MS(1), 2);
	assert_reads(&client, pair.client, "half");
	assert_int_equal(get(&client, pair.client, buffer, 1), -ECONNRESET);
	assert_int_equal(released, 1);
}

TEST(a_client_that_ends_and_goes_frees_a_server_that_only_writes)
{
	struct pair pair;

	build(0, (struct tickwire_options){ .send_buffer = 4096, .receive_buffer = 4096 });
	pair = open_through(NULL);
	assert_int_equal(put(&client, pair.client, buffer, 100000, 0), 100000);
	run(MS(10), 10);
	assert_int_equal(put(&client, pair.client, buffer, 100000, TICKWIRE_END), 100000);
	while (put(&server, pair.server, buffer, 100000, 0) > 0)
		run(MS(10), 50);
	assert_true(joints[0].client.whole && !joints[0].client.ended);
	tickwire_reject(client.context, &pair.client, 1);
	run(MS(1), 2);
	assert_int_equal(news(&server, pair.server).error, -ECONNRESET);
	assert_int_equal(released, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE(more_than_memory_holds_still_gets_through),
		BARE(and_so_it_does_with_holes),
		BARE(a_server_may_stall_for_longer_than_the_time_out),
		BARE(an_answer_that_has_ended_outlives_its_server_in_the_send_buffer),
		BARE(and_in_the_receive_buffer),
		BARE(a_reset_before_the_end_is_passed_on),
		BARE(a_client_that_ends_and_goes_frees_a_server_that_only_writes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
