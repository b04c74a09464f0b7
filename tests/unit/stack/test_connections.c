// SPDX-License-Identifier: MIT
#include "pair.h"

static unsigned int all_calls(const struct node *node)
{
	unsigned int total = 0;

	for (int op = 0; op < TW_CALL_COUNT; op++)
		total += node->calls[op];
	return total;
}

TEST(echoes_go_straight_to_the_caller_without_the_module)
{
	struct connection c = pair_connect();
	unsigned int calls = all_calls(&far);

	for (int i = 0; i < 20000; i++) {
		pair_say(c.client, c.server,
			 "a question that is longer than what fits in the rest of "
			 "a frame's first slot");
		pair_say(c.server, c.client, "odd");
		rig_set_time(rig_now + 100);
	}
	assert_int_equal(far.stack->counters.direct_deliveries, 20000);
	assert_int_equal(far.stack->tcp_counters.segments_out, 1); /* the SYN-ACK */
	assert_int_equal(all_calls(&far), calls);
}

TEST(a_short_buffer_keeps_the_order)
{
	struct connection c;
	char heard[8];

	rig_options.flags = TW_OPTION_NODELAY;
	c = pair_connect();
	rig_send(c.client, "abc", 3);
	rig_send(c.client, "defghijkl", 9);
	rig_send(c.client, "m", 1);
	assert_int_equal(rig_recv(c.server, heard, sizeof(heard)), 3);
	assert_int_equal(rig_recv(c.server, heard, sizeof(heard)), 8);
	assert_memory_equal(heard, "defghijk", 8);
	rig_settle();
	assert_int_equal(rig_recv(c.server, heard, sizeof(heard)), 2);
	assert_memory_equal(heard, "lm", 2);
}

static void damaging(struct node *from, const uint8_t *frame, size_t bytes)
{
	uint8_t copy[RIG_FRAME_BYTES];

	/* Every bit after the Ethernet header, one at a time. */
	for (size_t bit = 14 * 8; bit < bytes * 8; bit++) {
		memcpy(copy, frame, bytes);
		copy[bit / 8] ^= 1 << bit % 8;
		rig_receive(from->peer, copy, bytes);
	}
}

TEST(no_damaged_frame_is_delivered)
{
	struct connection c = pair_connect();
	char text[100] = "x";

	near.wire = damaging;
	rig_send(c.client, text, sizeof(text));
	while (tw_rings_stirring(far.stack))
		assert_int_equal(rig_recv(c.server, text, sizeof(text)), -EAGAIN);
	assert_true(far.stack->refusals[TW_REFUSED_TCP_CHECKSUM] >= 8 * sizeof(text));
	assert_true(far.stack->refusals[TW_REFUSED_IP_CHECKSUM] > 0);
}

TEST(the_backlog_makes_up_for_a_lapped_ring)
{
	struct connection c = pair_connect();
	char heard[16];

	far.driver_first = true;
	rig_send(c.client, "kept", 4);
	for (int i = 0; i < 3 * TW_RING_SLOTS; i++)
		rig_receive_foreign(&far);
	assert_int_equal(rig_recv(c.server, heard, sizeof(heard)), 4);
	rig_settle();
	assert_int_equal(far.stack->counters.frames_from_backlog, 1);
	assert_int_equal(far.stack->arena.cursor[0], far.position);
	assert_int_equal(near.stack->tcp_counters.retransmits, 0);
}

TEST(a_stack_without_pages_sends_through_the_module)
{
	struct connection c;

	near.no_pages = true;
	c = pair_connect();
	pair_say(c.client, c.server, "hello");
	assert_int_equal(near.stack->counters.frames_sent, 0);
	assert_int_equal(near.stack->counters.frames_sent_by_module, 3);
}

TEST(time_wait_goes_to_the_module)
{
	struct connection c = pair_connect();
	uint32_t seq = tw_tcp_next_seq(&c.client.sock->tcp);

	rig_close(c.client);
	rig_settle();
	assert_true(tw_readiness(c.server) & POLLRDHUP);
	rig_close(c.server);
	rig_settle();
	assert_true(near.time_wait.enter);
	assert_int_equal(near.time_wait.snd_nxt, seq + 1);
	assert_false(far.time_wait.enter);
	assert_int_equal(rig_sockets(&near), 0);
	pair_expect_clean();
}

static __be16 source_ports[3];
static size_t frames_noted;

static void noting_ports(struct node *from, const uint8_t *frame, size_t bytes)
{
	assert_true(frames_noted < TW_COUNT(source_ports));
	memcpy(&source_ports[frames_noted++], frame + 14 + 20, sizeof(__be16));
	rig_receive(from->peer, frame, bytes);
}

TEST(handshakes_that_end_together_are_accepted_in_order)
{
	for (size_t i = 0; i < TW_COUNT(source_ports); i++)
		rig_connect(&near, i + 1, PORT);
	rig_hear_doorbell(&near);
	tw_stack_keep(far.stack);
	near.wire = noting_ports;
	rig_settle();
	for (size_t i = 0; i < TW_COUNT(source_ports); i++)
		assert_int_equal(rig_accept(listener).sock->tuple.remote_port, source_ports[i]);
}

TEST(a_closed_listener_resets_what_it_had_not_handed_over)
{
	struct connection kept = pair_connect();
	struct tw_handle queued = rig_connect(&near, 1, PORT), early;

	rig_settle();
	early = rig_connect(&near, 2, PORT);
	tw_stack_keep(far.stack);
	rig_close(listener);
	tw_stack_keep(far.stack);
	rig_settle();
	assert_int_equal(queued.sock->shared.error, ECONNRESET);
	assert_int_equal(early.sock->shared.error, ECONNRESET);
	pair_say(kept.client, kept.server, "still here");
	rig_close(queued);
	rig_close(early);
	rig_close(kept.client);
	rig_close(kept.server);
	pair_expect_clean();
}

TEST(a_full_queue_makes_clients_wait)
{
	struct tw_handle narrow = rig_listen(&far, PORT + 1, 1), clients[3];

	for (int i = 0; i < 3; i++) {
		clients[i] = rig_connect(&near, 1 + i, PORT + 1);
		rig_settle();
	}
	assert_int_equal(clients[2].sock->shared.state, TW_STATE_CONNECTING);
	assert_int_equal(far.stack->counters.drop_listen_queue_full, 1);
	assert_non_null(rig_accept(narrow).sock);
	rig_pass(1100000);
	assert_true(clients[2].sock->shared.state & TW_STATE_CONNECTED);
}

/* Returns the pool as it was. */
static uint32_t exhaust_pool(struct tw_stack *stack)
{
	uint32_t high_water = stack->pool.high_water;

	assert_int_equal(stack->pool.free_count, high_water);
	stack->pool.free_count = 0;
	stack->pool.high_water = TW_MAX_CHUNKS - 1;
	return high_water;
}

TEST(a_handshake_outlasts_an_empty_pool)
{
	uint32_t chunks = exhaust_pool(far.stack);
	struct tw_handle client = rig_connect(&near, 1, PORT);

	rig_pass(100000);
	assert_null(rig_accept(listener).sock);
	far.stack->pool.high_water = far.stack->pool.free_count = chunks;
	rig_pass(100000);
	pair_say(client, rig_accept(listener), "worth the wait");
}

TEST(nothing_is_sent_that_cannot_be_kept)
{
	struct connection c = pair_connect();
	uint32_t chunks = exhaust_pool(near.stack);

	assert_int_equal(rig_send(c.client, "early", 5), -EAGAIN);
	near.stack->pool.high_water = near.stack->pool.free_count = chunks;
	pair_say(c.client, c.server, "later");
}

TEST(many_connections_leave_nothing_behind)
{
	static struct connection all[5000];

	for (size_t i = 0; i < TW_COUNT(all); i++) {
		all[i] = pair_connect();
		pair_say(all[i].client, all[i].server, "hello");
		rig_pass(37);
	}
	rig_pass(1000000);
	assert_int_equal(far.stack->pool.free_count, far.stack->pool.high_water);
	for (size_t i = 0; i < TW_COUNT(all); i++) {
		rig_close(all[i * 7 % TW_COUNT(all)].client);
		rig_close(all[i * 11 % TW_COUNT(all)].server);
		rig_pass(53);
	}
	assert_int_equal(near.stack->tcp_counters.retransmits, 0);
	pair_expect_clean();
}

TEST(a_death_in_the_lock_may_tear_every_list)
{
	struct connection hurt = pair_connect(), other = pair_connect();
	struct tw_stack *stack = far.stack;
	char heard[16];

	rig_send(hurt.client, "safe", 4);
	rig_send(other.client, "kept", 4);
	rig_settle();
	/* The holder was changing one socket, and had torn every list. */
	stack->arena.lock = far.dead_token = 7;
	stack->changing = hurt.server.sock->index;
	hurt.server.sock->shared.rx.chunks[1] = other.server.sock->shared.rx.chunks[0];
	stack->pool.free_count = stack->timer_count = 0;
	stack->first_free = stack->deferred = other.server.sock->index;
	memset(stack->table, 0, sizeof(stack->table));

	assert_int_equal(rig_recv(other.server, heard, sizeof(heard)), 4);
	assert_memory_equal(heard, "kept", 4);
	rig_settle();
	assert_int_equal(stack->counters.lock_recoveries, 1);
	assert_int_equal(stack->counters.lock_salvages, 1);
	assert_int_equal(rig_recv(hurt.server, heard, sizeof(heard)), 4);
	assert_memory_equal(heard, "safe", 4);
	pair_say(hurt.server, hurt.client, "and sound");
	pair_say(other.server, other.client, "and going on");
	rig_close(hurt.client);
	rig_close(hurt.server);
	rig_close(other.client);
	rig_close(other.server);
	pair_expect_clean();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(echoes_go_straight_to_the_caller_without_the_module),
		ENTRY(a_short_buffer_keeps_the_order),
		ENTRY(no_damaged_frame_is_delivered),
		ENTRY(the_backlog_makes_up_for_a_lapped_ring),
		ENTRY(a_stack_without_pages_sends_through_the_module),
		ENTRY(time_wait_goes_to_the_module),
		ENTRY(handshakes_that_end_together_are_accepted_in_order),
		ENTRY(a_closed_listener_resets_what_it_had_not_handed_over),
		ENTRY(a_full_queue_makes_clients_wait),
		ENTRY(a_handshake_outlasts_an_empty_pool),
		ENTRY(nothing_is_sent_that_cannot_be_kept),
		ENTRY(many_connections_leave_nothing_behind),
		ENTRY(a_death_in_the_lock_may_tear_every_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
