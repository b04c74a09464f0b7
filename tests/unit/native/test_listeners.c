// SPDX-License-Identifier: MIT
/* Ports, backlogs, floods and the limit on streams. */
#include "rig.h"

static int listen_at(const char *text, const struct tickwire_options *options,
		     tickwire_stream *stream)
{
	const struct tickwire_address local = at(text);

	return tickwire_listen(server.context, &local, options, stream);
}

TEST(a_port_is_had_once_for_each_protocol)
{
	const struct tickwire_address same = at(":80");
	tickwire_stream stream, other;

	assert_int_equal(listen_at("10.0.0.2:80", NULL, &stream), -EADDRINUSE);
	assert_non_null(strstr(tickwire_error(), "10.0.0.2:80"));
	assert_int_equal(tickwire_open_udp(server.context, &same, NULL, &stream), 0);
	assert_int_equal(listen_at("10.0.0.2:81", NULL, &stream), 0);
	assert_int_equal(listen_at(":81", NULL, &other), -EADDRINUSE);
	hang_up(&server, stream);
	assert_int_equal(listen_at(":81", NULL, &other), 0);
	assert_int_equal(listen_at("10.0.0.3:82", NULL, &other), -EADDRNOTAVAIL);
	assert_int_equal(listen_at(":82", &(struct tickwire_options){ .shares = 2 }, &other),
			 -EOPNOTSUPP);
	assert_int_equal(listen_at(":0", NULL, &other), 0);
	assert_int_not_equal(info_of(&server, other).local.port, 0);
}

TEST(a_full_backlog_holds_clients_off_until_there_is_room)
{
	struct tickwire_arrival arrivals[8];
	tickwire_stream small;

	listen_at(":81", &(struct tickwire_options){ .backlog = 2 }, &small);
	for (int i = 0; i < 4; i++)
		dial("10.0.0.2:81", NULL);
	settle();
	news(&server, small);
	assert_int_equal(tickwire_accept(server.context, small, arrivals, 1), 1);
	settle();
	assert_int_equal(news(&server, small).flags, TICKWIRE_ACCEPTABLE);
	assert_int_equal(tickwire_accept(server.context, small, arrivals, 8), 1);
	pass(SECONDS(2));
	assert_int_equal(tickwire_accept(server.context, small, arrivals, 8), 2);
}

TEST(closing_a_listener_resets_those_that_wait_and_spares_the_rest)
{
	struct pair pair = open_pair();
	tickwire_stream waiting = dial("10.0.0.2:80", NULL), opening;

	put(&client, waiting, "unread", 6, 0);
	settle();
	opening = dial("10.0.0.2:80", NULL);
	host_poll(&server);
	hang_up(&server, listener);
	settle();
	assert_int_equal(news(&client, waiting).error, -ECONNRESET);
	assert_int_equal(news(&client, opening).error, -ECONNRESET);
	assert_int_equal(counter(&server, "streams"), 1);
	assert_int_equal(counter(&server, "buffers_used"), 0);
	put(&client, pair.client, "still", 5, 0);
	settle();
	assert_reads(&server, pair.server, "still");
}

TEST(one_that_was_reset_while_it_waited_is_accepted_as_failed)
{
	tickwire_stream stream = dial("10.0.0.2:80", NULL);

	settle();
	tickwire_reject(client.context, &stream, 1);
	settle();
	stream = accept_one(&server, listener);
	settle();
	assert_int_equal(news(&server, stream).error, -ECONNRESET);
	hang_up(&server, stream);
	assert_int_equal(counter(&server, "streams"), 1);
}

static uint8_t syn[128];
static uint32_t syn_length;

static bool keep_syn(const uint8_t *frame, uint32_t length)
{
	if (length > 47 && frame[23] == 6 && frame[47] == 0x02)
		memcpy(syn, frame, syn_length = length);
	return true;
}

TEST(a_flood_of_syns_takes_few_streams_and_keeps_nobody_out)
{
	client.plugs[0].watch = keep_syn;
	open_pair();
	for (uint32_t i = 0; i < 20000; i++) {
		put_number(syn + 29, 1, 10 + i % 200);
		put_number(syn + 34, 2, 1000 + i);
		repair(syn, syn_length);
		plug_inject(&server.plugs[0], syn, syn_length);
		if (i % 64 == 63)
			settle();
	}
	settle();
	assert_int_equal(counter(&server, "streams"), 2 + 1024);
	open_pair();
	assert_int_equal(counter(&server, "tcp_cookies_accepted"), 1);
	pass(SECONDS(70));
	assert_int_equal(counter(&server, "streams"), 3);
}

static void cycle(bool client_first, const struct tickwire_options *options)
{
	tickwire_stream ours = dial("10.0.0.2:80", options), theirs;

	settle();
	assert_int_equal(news(&client, ours).flags, TICKWIRE_CONNECTED);
	theirs = accept_one(&server, listener);
	hang_up(client_first ? &client : &server, client_first ? ours : theirs);
	settle();
	hang_up(client_first ? &server : &client, client_first ? theirs : ours);
	pass(20);
	client.event_count = server.event_count = 0;
}

TEST(time_wait_gives_way_when_streams_run_short)
{
	struct tickwire_dial item = { .remote = at("10.0.0.2:80") };

	rig_pair((struct tickwire_config){ .max_streams = 16 },
		 (struct tickwire_device_config){ 0 });
	for (int i = 0; i < 100; i++)
		cycle(true, NULL);
	assert_in_range(counter(&client, "streams_in_time_wait"), 8, 9);
	for (int i = 0; i < 16; i++)
		dial("10.0.0.2:80", NULL);
	assert_int_equal(tickwire_connect(client.context, NULL, &item, 1), 0);
	assert_int_equal(item.result, -EMFILE);
	assert_non_null(strstr(tickwire_error(), "max_streams"));
}

TEST(ports_come_round_while_either_end_is_in_time_wait)
{
	rig_pair((struct tickwire_config){ .max_streams = 200000 },
		 (struct tickwire_device_config){ 0 });
	for (int i = 0; i < 66000; i++)
		cycle(i % 2, NULL);
	assert_int_equal(counter(&client, "streams") + counter(&server, "streams"), 64512 + 1);
	assert_int_equal(counter(&client, "tcp_retransmits"), 0);
}

TEST(every_kind_of_stream_is_found_after_the_table_has_grown)
{
	struct pair first = open_pair();

	cycle(false, NULL);
	for (int i = 0; i < 2100; i++)
		open_pair();
	put(&client, first.client, "early", 5, 0);
	settle();
	assert_reads(&server, first.server, "early");
	assert_int_equal(counter(&server, "streams_in_time_wait"), 1);
	pass(SECONDS(61));
	assert_int_equal(counter(&server, "streams"), 1 + 1 + 2100);
	assert_int_equal(counter(&server, "drop_no_port"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(a_port_is_had_once_for_each_protocol),
		ENTRY(a_full_backlog_holds_clients_off_until_there_is_room),
		ENTRY(closing_a_listener_resets_those_that_wait_and_spares_the_rest),
		ENTRY(one_that_was_reset_while_it_waited_is_accepted_as_failed),
		ENTRY(a_flood_of_syns_takes_few_streams_and_keeps_nobody_out),
		BARE(time_wait_gives_way_when_streams_run_short),
		BARE(ports_come_round_while_either_end_is_in_time_wait),
		ENTRY(every_kind_of_stream_is_found_after_the_table_has_grown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
