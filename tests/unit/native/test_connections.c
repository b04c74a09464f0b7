// SPDX-License-Identifier: MIT
/* A connection's data and its ends. */
#include "rig.h"

static uint8_t buffer[PATTERN_RUN];

static int call(int (*function)(struct tickwire_context *, struct tickwire_io *, unsigned int),
		struct host *host, struct tickwire_io *item)
{
	assert_in_range(function(host->context, item, 1), 0, 1);
	return item->result;
}

TEST(an_event_carries_the_user_and_the_bytes)
{
	struct pair pair = open_pair();
	struct tickwire_event event;

	assert_int_equal(tickwire_set_user(server.context, pair.server, &pair), 0);
	assert_int_equal(get(&server, pair.server, buffer, 10), -EAGAIN);
	assert_int_equal(put(&client, pair.client, "hello", 5, 0), 5);
	settle();
	event = news(&server, pair.server);
	assert_int_equal(event.flags, TICKWIRE_READABLE);
	assert_ptr_equal(event.user, &pair);
	assert_int_equal(event.length, 5);
	assert_memory_equal(event.data, "hello", 5);
	assert_int_equal(counter(&server, "tcp_segments_predicted"), 1);
	pass(SECONDS(1));
	assert_int_equal(news(&server, pair.server).flags, 0);
}

TEST(an_answer_before_the_next_poll_carries_the_ack)
{
	struct pair pair = open_pair();
	uint32_t sent = server.plugs[0].sent;

	put(&client, pair.client, "ping", 4, 0);
	host_poll(&server);
	assert_reads(&server, pair.server, "ping");
	put(&server, pair.server, "pong", 4, 0);
	settle();
	assert_int_equal(server.plugs[0].sent, sent + 1);
	assert_int_equal(info_of(&client, pair.client).bytes_acked, 4);
}

TEST(a_bulk_call_is_one_burst)
{
	struct tickwire_dial dials[40] = { 0 };
	struct tickwire_arrival arrivals[64];
	struct tickwire_io items[40];
	uint32_t bursts;

	open_pair();
	for (int i = 0; i < 40; i++)
		dials[i].remote = at("10.0.0.2:80");
	bursts = client.plugs[0].bursts;
	assert_int_equal(tickwire_connect(client.context, NULL, dials, 40), 40);
	assert_int_equal(client.plugs[0].bursts, bursts + 1);
	settle();
	assert_int_equal(tickwire_accept(server.context, listener, arrivals, 64), 40);
	for (int i = 0; i < 40; i++) {
		assert_int_equal(arrivals[i].remote.port,
				 info_of(&client, dials[i].stream).local.port);
		items[i] = (struct tickwire_io){ .stream = arrivals[i].stream,
						 .data = "x",
						 .length = 1 };
	}
	items[7].stream = 0;
	bursts = server.plugs[0].bursts;
	assert_int_equal(tickwire_send(server.context, items, 40), 39);
	assert_int_equal(server.plugs[0].bursts, bursts + 1);
	assert_int_equal(items[7].result, -EBADF);
}

TEST(peeked_bytes_stay_until_they_are_consumed)
{
	struct pair pair = open_pair();
	struct tickwire_io item = { .stream = pair.server };
	const void *first;

	put(&client, pair.client, "abcdef", 6, 0);
	settle();
	assert_int_equal(call(tickwire_peek, &server, &item), 6);
	first = item.data;
	put(&client, pair.client, pattern_at(0), 50000, 0);
	settle();
	assert_int_equal(tickwire_reject(client.context, &pair.client, 1), 1);
	settle();
	assert_int_equal(news(&server, pair.server).error, -ECONNRESET);
	assert_memory_equal(first, "abcdef", 6);
	item.length = 50007;
	assert_int_equal(call(tickwire_consume, &server, &item), -EINVAL);
	item.length = 6;
	assert_int_equal(call(tickwire_consume, &server, &item), 6);
	assert_int_equal(get(&server, pair.server, buffer, sizeof(buffer)), 50000);
	assert_true(pattern_matches(buffer, 0, 50000));
	assert_int_equal(call(tickwire_peek, &server, &item), -ECONNRESET);
	assert_int_equal(put(&server, pair.server, "x", 1, 0), -ECONNRESET);
}

TEST(reserved_room_outlasts_acks_and_other_writers)
{
	struct pair pair = open_pair(), other = open_pair();
	struct tickwire_io item = { .stream = pair.client, .length = 100 };

	put(&client, pair.client, "a", 1, 0);
	assert_int_equal(call(tickwire_reserve, &client, &item), 100);
	memcpy(item.data, "bcd", 4);
	pass(SECONDS(1));
	put(&client, other.client, pattern_at(0), 1000, 0);
	item.length = 101;
	assert_int_equal(call(tickwire_commit, &client, &item), -EINVAL);
	item.length = 3;
	item.flags = TICKWIRE_END;
	assert_int_equal(call(tickwire_commit, &client, &item), 3);
	settle();
	assert_reads(&server, pair.server, "abcd");
	assert_int_equal(get(&server, pair.server, buffer, 1), 0);
}

TEST(reserved_room_outlasts_a_reset_and_goes_with_the_close)
{
	struct pair pair = open_pair();
	struct tickwire_io item = { .stream = pair.client, .length = 100000 };

	assert_int_equal(call(tickwire_reserve, &client, &item), 16384);
	tickwire_reject(server.context, &pair.server, 1);
	settle();
	assert_int_equal(counter(&client, "buffers_used"), 1);
	assert_int_equal(call(tickwire_commit, &client, &item), -ECONNRESET);
	assert_int_equal(counter(&client, "buffers_used"), 0);
	pair = open_pair();
	item.stream = pair.client;
	assert_true(call(tickwire_reserve, &client, &item) > 0);
	hang_up(&client, pair.client);
	assert_int_equal(counter(&client, "buffers_used"), 0);
}

TEST(a_stalled_reader_stalls_the_sender_until_it_reads)
{
	struct pair pair = open_pair();
	uint64_t sent = 0, read = 0;
	int result;

	while ((result = put(&client, pair.client, pattern_at(sent), 100000, 0)) > 0) {
		sent += result;
		pass(MS(100));
	}
	assert_int_equal(result, -EAGAIN);
	assert_in_range(sent, 200000, 4000000);
	news(&client, pair.client);
	pass(SECONDS(10));
	assert_int_equal(news(&client, pair.client).flags, 0);
	for (; (result = get(&server, pair.server, buffer, sizeof(buffer))) > 0; read += result) {
		assert_true(pattern_matches(buffer, read, result));
		pass(MS(100));
	}
	assert_int_equal(read, sent);
	assert_int_equal(news(&client, pair.client).flags, TICKWIRE_WRITABLE);
}

TEST(a_writer_that_found_no_memory_hears_when_there_is_some)
{
	struct pair hog, pair;

	rig_pair((struct tickwire_config){ .buffer_mib = 1 }, (struct tickwire_device_config){ 0 });
	pair = open_pair();
	hog.client = dial("10.0.0.2:80", &(struct tickwire_options){ .send_buffer = 2 << 20 });
	while (put(&client, hog.client, buffer, sizeof(buffer), 0) > 0)
		;
	assert_int_equal(put(&client, pair.client, "x", 1, 0), -EAGAIN);
	client.plugs[0].loss = 1;
	pass(MS(5));
	assert_int_equal(news(&client, pair.client).flags, 0);
	tickwire_reject(client.context, &hog.client, 1);
	pass(MS(5));
	assert_int_equal(news(&client, pair.client).flags, TICKWIRE_WRITABLE);
}

TEST(half_a_close_leaves_the_other_way_open)
{
	struct pair pair = open_pair();

	assert_int_equal(put(&client, pair.client, "ask", 3, TICKWIRE_END), 3);
	assert_int_equal(put(&client, pair.client, "x", 1, 0), -EPIPE);
	settle();
	assert_int_equal(news(&server, pair.server).flags, TICKWIRE_READABLE | TICKWIRE_ENDED);
	assert_reads(&server, pair.server, "ask");
	assert_int_equal(get(&server, pair.server, buffer, 1), 0);
	put(&server, pair.server, "answer", 6, 0);
	hang_up(&server, pair.server);
	settle();
	assert_int_equal(news(&client, pair.client).flags, TICKWIRE_READABLE | TICKWIRE_ENDED);
	assert_string_equal(info_of(&client, pair.client).state, "TIME-WAIT");
	assert_reads(&client, pair.client, "answer");
	hang_up(&client, pair.client);
	pass(SECONDS(59));
	assert_int_equal(counter(&client, "streams_in_time_wait"), 1);
	pass(SECONDS(2));
	assert_int_equal(counter(&client, "streams"), 0);
	assert_int_equal(counter(&server, "streams"), 1);
}

static bool lose_one(const uint8_t *frame, uint32_t length)
{
	(void)frame;
	(void)length;
	client.plugs[0].watch = NULL;
	return false;
}

TEST(time_wait_answers_a_repeated_fin)
{
	struct pair pair = open_pair();

	hang_up(&client, pair.client);
	pass(MS(100));
	client.plugs[0].watch = lose_one;
	hang_up(&server, pair.server);
	settle();
	assert_int_equal(counter(&client, "streams_in_time_wait"), 1);
	assert_int_equal(counter(&server, "streams"), 2);
	pass(SECONDS(2));
	assert_int_equal(counter(&server, "streams"), 1);
	assert_int_equal(counter(&server, "tcp_resets_in"), 0);
	assert_int_equal(counter(&client, "streams_in_time_wait"), 1);
	pass(SECONDS(60));
	assert_int_equal(counter(&client, "streams"), 0);
}

TEST(bytes_and_the_end_can_be_given_before_the_handshake)
{
	tickwire_stream ended = dial("10.0.0.2:80", NULL), closed = dial("10.0.0.2:80", NULL);

	assert_int_equal(put(&client, ended, "one", 3, TICKWIRE_END), 3);
	assert_int_equal(put(&client, ended, "x", 1, 0), -EPIPE);
	assert_int_equal(put(&client, closed, "one", 3, 0), 3);
	hang_up(&client, closed);
	settle();
	for (int i = 0; i < 2; i++) {
		tickwire_stream stream = accept_one(&server, listener);

		settle();
		assert_int_equal(news(&server, stream).flags, TICKWIRE_READABLE | TICKWIRE_ENDED);
		assert_reads(&server, stream, "one");
	}
}

TEST(closing_with_bytes_unread_resets)
{
	struct pair pair = open_pair();

	put(&client, pair.client, "lost", 4, 0);
	settle();
	hang_up(&server, pair.server);
	settle();
	assert_int_equal(news(&client, pair.client).error, -ECONNRESET);
	assert_int_equal(counter(&server, "buffers_used"), 0);
}

TEST(a_closed_port_refuses)
{
	tickwire_stream stream = dial("10.0.0.2:81", NULL);

	settle();
	assert_int_equal(news(&client, stream).error, -ECONNREFUSED);
	assert_int_equal(info_of(&client, stream).error, -ECONNREFUSED);
}

TEST(silence_ends_in_a_time_out)
{
	tickwire_stream sender =
		dial("10.0.0.2:80", &(struct tickwire_options){ .timeout_ms = 2000 });
	tickwire_stream idler =
		dial("10.0.0.2:80", &(struct tickwire_options){ .keepalive_s = 7200 });

	settle();
	news(&client, sender);
	news(&client, idler);
	server.plugs[0].loss = 1;
	put(&client, sender, "x", 1, 0);
	pass(MS(1900));
	assert_int_equal(news(&client, sender).flags, 0);
	pass(MS(200));
	assert_int_equal(news(&client, sender).error, -ETIMEDOUT);
	pass(SECONDS(7190));
	assert_int_equal(counter(&client, "tcp_keepalive_probes"), 0);
	pass(SECONDS(10));
	assert_int_equal(counter(&client, "tcp_keepalive_probes"), 1);
	pass(SECONDS(9 * 75));
	assert_int_equal(news(&client, idler).flags, TICKWIRE_FAILED);
}

TEST(destroying_a_context_resets_its_peers)
{
	struct pair pair = open_pair();

	tickwire_destroy(server.context);
	server.context = NULL;
	settle();
	assert_int_equal(news(&client, pair.client).error, -ECONNRESET);
}

TEST(offloads_are_used_where_a_device_has_them)
{
	struct pair pair;

	rig_pair((struct tickwire_config){ 0 },
		 (struct tickwire_device_config){ .offloads = TICKWIRE_TX_CHECKSUM |
							      TICKWIRE_TX_SEGMENTS });
	pair = open_pair();
	assert_int_equal(put(&client, pair.client, pattern_at(0), 100000, TICKWIRE_END), 100000);
	pass(SECONDS(1));
	assert_int_equal(get(&server, pair.server, buffer, sizeof(buffer)), 100000);
	assert_true(pattern_matches(buffer, 0, 100000));
	assert_int_equal(get(&server, pair.server, buffer, 1), 0);
	assert_true(client.plugs[0].sent > 69);
	assert_in_range(client.plugs[0].joined, 1, 10);
	assert_in_range(client.plugs[0].summed, 3, 20);
	assert_int_equal(counter(&client, "tcp_retransmits"), 0);
}

TEST(what_a_full_device_refuses_is_sent_again)
{
	struct pair pair = open_pair();

	client.plugs[0].takes = 3;
	put(&client, pair.client, pattern_at(0), 10000, 0);
	assert_int_equal(counter(&client, "drop_device_full"), 5);
	client.plugs[0].takes = 0;
	pass(SECONDS(2));
	assert_int_equal(get(&server, pair.server, buffer, sizeof(buffer)), 10000);
}

TEST(parked_connections_carry_on_where_they_were)
{
	static struct pair pairs[3000];

	for (int i = 0; i < 3000; i++)
		pairs[i] = open_pair();
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 3000; i++) {
			assert_int_equal(
				put(&client, pairs[i].client, pattern_at(i + round), 50, 0), 50);
			settle();
			assert_int_equal(news(&server, pairs[i].server).length, 50);
			assert_int_equal(get(&server, pairs[i].server, buffer, 100), 50);
			assert_true(pattern_matches(buffer, i + round, 50));
		}
		pass(SECONDS(1));
	}
	assert_true(counter(&server, "streams_parked") > 9000);
	assert_int_equal(counter(&client, "tcp_retransmits"), 0);
	assert_int_equal(info_of(&client, pairs[0].client).bytes_acked, 150);
	assert_int_equal(counter(&client, "buffers_used") + counter(&server, "buffers_used"), 0);
}

TEST(an_end_given_before_the_handshake_holds_just_after_it)
{
	tickwire_stream stream;

	open_pair();
	stream = dial("10.0.0.2:80", NULL);
	assert_int_equal(put(&client, stream, NULL, 0, TICKWIRE_END), 0);
	host_poll(&server);
	host_poll(&client);
	assert_int_equal(news(&client, stream).flags, TICKWIRE_CONNECTED);
	assert_int_equal(put(&client, stream, "x", 1, 0), -EPIPE);
}

TEST(a_send_may_take_its_bytes_from_anywhere_in_the_reserved_room)
{
	struct pair pair = open_pair();
	struct tickwire_io item = { .stream = pair.client, .length = 100 };

	assert_int_equal(call(tickwire_reserve, &client, &item), 100);
	memcpy(item.data, "..payload", 10);
	assert_int_equal(put(&client, pair.client, (char *)item.data + 2, 7, 0), 7);
	settle();
	assert_reads(&server, pair.server, "payload");
}

TEST(a_time_out_can_be_shorter_than_the_first_wait_for_a_syn)
{
	tickwire_stream stream;

	open_pair();
	server.plugs[0].loss = 1;
	stream = dial("10.0.0.2:80", &(struct tickwire_options){ .timeout_ms = 50 });
	pass(MS(49));
	assert_int_equal(news(&client, stream).flags, 0);
	pass(MS(2));
	assert_int_equal(news(&client, stream).error, -ETIMEDOUT);
}

TEST(a_shut_window_times_out_only_when_its_probes_go_unanswered)
{
	tickwire_stream stream =
		dial("10.0.0.2:80", &(struct tickwire_options){ .timeout_ms = 2000 });

	while (put(&client, stream, buffer, sizeof(buffer), 0) > 0)
		pass(MS(100));
	pass(SECONDS(600));
	assert_int_equal(news(&client, stream).error, 0);
	server.plugs[0].loss = 1;
	pass(SECONDS(2 * 120 + 3));
	assert_int_equal(news(&client, stream).error, -ETIMEDOUT);
}

/* Returns the frames that the server has sent since the request came. */
static uint32_t frames_after_accepting(bool answer)
{
	tickwire_stream ours, theirs;
	uint32_t sent;

	open_pair();
	ours = dial("10.0.0.2:80", NULL);
	put(&client, ours, "ping", 4, 0);
	host_poll(&server);
	host_poll(&client);
	host_poll(&client);
	sent = server.plugs[0].sent;
	host_poll(&server);
	theirs = accept_one(&server, listener);
	host_poll(&server);
	assert_int_equal(news(&server, theirs).length, 4);
	assert_int_equal(server.plugs[0].sent, sent);
	if (answer)
		put(&server, theirs, "pong", 4, 0);
	settle();
	assert_int_equal(info_of(&client, ours).bytes_acked, 4);
	return server.plugs[0].sent - sent;
}

TEST(the_ack_of_a_first_request_waits_one_poll_for_its_answer)
{
	assert_int_equal(frames_after_accepting(true), 1);
	assert_int_equal(frames_after_accepting(false), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(an_event_carries_the_user_and_the_bytes),
		ENTRY(an_answer_before_the_next_poll_carries_the_ack),
		ENTRY(a_bulk_call_is_one_burst),
		ENTRY(peeked_bytes_stay_until_they_are_consumed),
		ENTRY(reserved_room_outlasts_acks_and_other_writers),
		ENTRY(reserved_room_outlasts_a_reset_and_goes_with_the_close),
		ENTRY(a_stalled_reader_stalls_the_sender_until_it_reads),
		BARE(a_writer_that_found_no_memory_hears_when_there_is_some),
		ENTRY(half_a_close_leaves_the_other_way_open),
		ENTRY(time_wait_answers_a_repeated_fin),
		ENTRY(bytes_and_the_end_can_be_given_before_the_handshake),
		ENTRY(closing_with_bytes_unread_resets),
		ENTRY(a_closed_port_refuses),
		ENTRY(silence_ends_in_a_time_out),
		ENTRY(destroying_a_context_resets_its_peers),
		BARE(offloads_are_used_where_a_device_has_them),
		ENTRY(what_a_full_device_refuses_is_sent_again),
		ENTRY(parked_connections_carry_on_where_they_were),
		ENTRY(an_end_given_before_the_handshake_holds_just_after_it),
		ENTRY(a_send_may_take_its_bytes_from_anywhere_in_the_reserved_room),
		ENTRY(a_time_out_can_be_shorter_than_the_first_wait_for_a_syn),
		ENTRY(a_shut_window_times_out_only_when_its_probes_go_unanswered),
		ENTRY(the_ack_of_a_first_request_waits_one_poll_for_its_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
