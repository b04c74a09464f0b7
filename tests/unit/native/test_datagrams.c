// SPDX-License-Identifier: MIT
/* UDP, and the ARP, routes and ICMP that it is the simplest way to reach. */
#include "rig.h"

static tickwire_stream sender, receiver;
static struct tickwire_datagram got[256];
static uint8_t seen[9100];
static uint32_t seen_length;

static bool keep_frame(const uint8_t *frame, uint32_t length)
{
	memcpy(seen, frame, seen_length = length);
	return true;
}

static tickwire_stream open_udp(struct host *host, const char *text, uint32_t limit)
{
	const struct tickwire_options options = { .receive_buffer = limit };
	const struct tickwire_address local = at(text);
	tickwire_stream stream;

	assert_int_equal(tickwire_open_udp(host->context, &local, &options, &stream), 0);
	return stream;
}

static int send_to(const char *text, uint64_t position, uint32_t length)
{
	const struct tickwire_datagram datagram = { (void *)pattern_at(position), length,
						    at(text) };

	return tickwire_send_datagrams(client.context, sender, &datagram, 1);
}

static int take(unsigned int room)
{
	return tickwire_receive_datagrams(server.context, receiver, got, room, 0);
}

/* With ARP done, and the frame in `seen`. */
static void begin(uint32_t limit)
{
	sender = open_udp(&client, ":5000", 0);
	receiver = open_udp(&server, ":53", limit);
	client.plugs[0].watch = keep_frame;
	assert_int_equal(send_to("10.0.0.2:53", 0, 20), 1);
	settle();
	assert_int_equal(take(8), 1);
	assert_int_equal(take(8), 0);
	client.plugs[0].watch = NULL;
}

TEST(datagrams_are_read_where_the_device_put_them)
{
	struct tickwire_datagram out[50];
	uint32_t bursts;
	uint64_t queued;

	begin(0);
	for (int i = 0; i < 50; i++)
		out[i] = (struct tickwire_datagram){ (void *)pattern_at(i), i / 2 * 61,
						     at("10.0.0.2:53") };
	bursts = client.plugs[0].bursts;
	queued = counter(&server, "datagrams_queued");
	assert_int_equal(tickwire_send_datagrams(client.context, sender, out, 50), 50);
	assert_int_equal(client.plugs[0].bursts, bursts + 1);
	host_poll(&server);
	assert_int_equal(news(&server, receiver).flags, TICKWIRE_READABLE);
	assert_int_equal(take(256), 50);
	assert_ptr_equal(got[49].data, server.plugs[0].lent->data + 42);
	for (int i = 0; i < 50; i++) {
		assert_int_equal(got[i].length, out[i].length);
		assert_true(pattern_matches(got[i].data, i, got[i].length));
		assert_int_equal(got[i].peer.ip, at("10.0.0.1").ip);
		assert_int_equal(got[i].peer.port, at(":5000").port);
	}
	assert_int_equal(tickwire_send_datagrams(server.context, receiver, got, 50), 50);
	settle();
	assert_int_equal(counter(&client, "datagrams_in"), 50);
	assert_int_equal(counter(&server, "datagrams_queued"), queued);
}

TEST(those_left_over_keep_their_order_up_to_the_limit)
{
	int count = 0, result;

	begin(100000);
	for (int i = 0; i < 200; i++) {
		send_to("10.0.0.2:53", i, 1000 + i);
		if (i % 70 == 69)
			settle();
	}
	settle();
	for (; (result = take(7)); count += result) {
		for (int i = 0; i < result; i++) {
			assert_int_equal(got[i].length, 1000 + count + i);
			assert_true(pattern_matches(got[i].data, count + i, got[i].length));
		}
	}
	assert_in_range(count, 85, 100);
	assert_int_equal(counter(&server, "drop_datagram_no_room"), 200 - count);
	assert_int_equal(counter(&server, "buffers_used"), 0);
}

TEST(a_stream_is_announced_again_while_it_has_more)
{
	begin(0);
	send_to("10.0.0.2:53", 0, 1);
	send_to("10.0.0.2:53", 0, 2);
	settle();
	for (int i = 1; i <= 2; i++) {
		assert_int_equal(news(&server, receiver).flags, TICKWIRE_READABLE);
		assert_int_equal(take(1), 1);
		assert_int_equal(got[0].length, i);
		settle();
	}
	assert_int_equal(news(&server, receiver).flags, 0);
}

TEST(a_copy_that_does_not_fit_loses_nothing)
{
	uint8_t small[10], large[100];
	struct tickwire_datagram into = { .data = small, .length = sizeof(small) };

	begin(0);
	send_to("10.0.0.2:53", 3, 11);
	host_poll(&server);
	assert_int_equal(
		tickwire_receive_datagrams(server.context, receiver, &into, 1, TICKWIRE_COPY),
		-EMSGSIZE);
	into = (struct tickwire_datagram){ .data = large, .length = sizeof(large) };
	assert_int_equal(
		tickwire_receive_datagrams(server.context, receiver, &into, 1, TICKWIRE_COPY), 1);
	assert_int_equal(into.length, 11);
	assert_true(pattern_matches(large, 3, 11));
}

TEST(no_damaged_bit_is_delivered)
{
	begin(0);
	/* The source's MAC address is under no checksum. */
	for (uint32_t bit = 0; bit < 8 * seen_length; bit += bit == 47 ? 49 : 1) {
		plug_inject(&server.plugs[0], seen, seen_length);
		seen[bit / 8] ^= 1 << bit % 8;
		plug_inject(&server.plugs[0], seen, seen_length);
		seen[bit / 8] ^= 1 << bit % 8;
		plug_inject(&server.plugs[0], seen, seen_length - 1);
		host_poll(&server);
		assert_int_equal(take(8), 1);
	}
	put_number(seen + 40, 2, 0);
	plug_inject(&server.plugs[0], seen, seen_length + 10);
	host_poll(&server);
	assert_int_equal(take(8), 1);
	assert_int_equal(got[0].length, 20);
}

TEST(a_send_stops_at_the_first_that_cannot_go)
{
	struct tickwire_datagram out[200];

	begin(0);
	for (int i = 0; i < 200; i++)
		out[i] = (struct tickwire_datagram){ (void *)pattern_at(i), 10, at("10.0.0.2:53") };
	out[150].length = 1473;
	assert_int_equal(tickwire_send_datagrams(client.context, sender, out, 200), 150);
	assert_int_equal(tickwire_send_datagrams(client.context, sender, out + 150, 50), -EMSGSIZE);
	client.plugs[0].takes = 1 + 70;
	assert_int_equal(tickwire_send_datagrams(client.context, sender, out, 100), 70);
	assert_int_equal(tickwire_send_datagrams(client.context, sender, out, 100), -EAGAIN);
	client.plugs[0].takes = 0;
	assert_int_equal(send_to("10.0.0.2:53", 0, 1472), 1);
	assert_int_equal(send_to("10.9.0.2:53", 0, 1), -ENETUNREACH);
	assert_int_equal(send_to("10.0.0.255:53", 0, 1), -EINVAL);
	assert_int_equal(send_to("224.0.0.9:53", 0, 1), -EINVAL);
	assert_int_equal(send_to("10.0.0.2:0", 0, 1), -EINVAL);
	settle();
	assert_int_equal(take(256), 221);
}

TEST(frames_wait_for_arp_and_leave_in_order)
{
	sender = open_udp(&client, ":0", 0);
	receiver = open_udp(&server, "10.0.0.2:53", 0);
	client.plugs[0].loss = 1;
	for (int i = 0; i < 3; i++)
		assert_int_equal(send_to("10.0.0.2:53", i, 10 + i), 1);
	client.plugs[0].loss = 0;
	pass(MS(1100));
	assert_int_equal(counter(&client, "arp_requests_out"), 2);
	assert_int_equal(take(8), 3);
	for (int i = 0; i < 3; i++)
		assert_true(got[i].length == 10U + i && pattern_matches(got[i].data, i, 10 + i));
}

TEST(a_neighbour_that_never_answers_is_unreachable)
{
	tickwire_stream stream = dial("10.0.0.9:80", NULL);

	begin(0);
	pass(MS(2900));
	assert_int_equal(news(&client, stream).flags, 0);
	pass(MS(300));
	assert_int_equal(news(&client, stream).error, -EHOSTUNREACH);
	assert_int_equal(send_to("10.0.0.9:53", 0, 1), -EHOSTUNREACH);
	pass(SECONDS(1));
	assert_int_equal(send_to("10.0.0.9:53", 0, 1), 1);
}

TEST(a_neighbour_s_new_mac_is_found)
{
	begin(0);
	tickwire_destroy(server.context);
	server.plug_count = 0;
	host_create(&server, (struct tickwire_config){ 0 });
	rig_join(&client.plugs[0],
		 host_plug(&server, "10.0.0.2", (struct tickwire_device_config){ 0 }));
	receiver = open_udp(&server, ":53", 0);
	pass(SECONDS(31));
	send_to("10.0.0.2:53", 0, 1);
	settle();
	send_to("10.0.0.2:53", 0, 2);
	settle();
	assert_int_equal(take(8), 1);
	assert_int_equal(got[0].length, 2);
}

TEST(the_longest_prefix_picks_the_gateway)
{
	const struct tickwire_address any = at("0.0.0.0"), far = at("192.0.2.0");
	const struct tickwire_address absent = at("10.0.0.9"), present = at("10.0.0.2");
	uint8_t mac[6];

	begin(0);
	memcpy(mac, seen, sizeof(mac));
	assert_int_equal(tickwire_add_route(client.context, 0, &any, 0, &far), -ENETUNREACH);
	assert_int_equal(tickwire_add_route(client.context, 0, &any, 0, &absent), 0);
	assert_int_equal(tickwire_add_route(client.context, 0, &far, 24, &present), 0);
	client.plugs[0].watch = keep_frame;
	send_to("192.0.2.7:53", 0, 1);
	assert_memory_equal(seen, mac, sizeof(mac));
	assert_int_equal(number_at(seen + 30, 4), 0xc0000207);
	send_to("192.0.3.7:53", 0, 1);
	assert_int_equal(number_at(seen + 12, 2), 0x0806);
	assert_int_equal(number_at(seen + 38, 4), 0x0a000009);
	settle();
	assert_int_equal(take(8), 0);
}

TEST(a_host_answers_ping_and_refuses_closed_ports)
{
	uint8_t ping[62];

	begin(0);
	memcpy(ping, seen, sizeof(ping));
	server.plugs[0].watch = keep_frame;
	send_to("10.0.0.2:54", 0, 5);
	send_to("10.0.0.2:55", 0, 5);
	settle();
	assert_int_equal(number_at(seen + 34, 2), 0x0303);
	assert_int_equal(number_at(seen + 42 + 22, 2), 54);
	ping[23] = 1;
	put_number(ping + 34, 2, 0x0800);
	repair(ping, sizeof(ping));
	plug_inject(&server.plugs[0], ping, sizeof(ping));
	settle();
	assert_int_equal(seen_length, sizeof(ping));
	assert_int_equal(number_at(seen + 34, 2), 0);
	assert_memory_equal(seen + 38, ping + 38, sizeof(ping) - 38);
}

TEST(a_router_can_lower_a_connection_s_mss)
{
	struct pair pair = open_pair();
	uint8_t error[70];

	client.plugs[0].watch = keep_frame;
	client.plugs[0].loss = 1;
	put(&client, pair.client, pattern_at(0), 1448, 0);
	memcpy(error, seen, 34);
	memcpy(error, seen + 6, 6);
	put_number(error + 16, 2, sizeof(error) - 14);
	error[23] = 1;
	put_number(error + 26, 4, 0x0a0000fe);
	put_number(error + 30, 4, 0x0a000001);
	put_number(error + 34, 4, 0x03040000);
	put_number(error + 38, 4, 1000);
	memcpy(error + 42, seen + 14, 28);
	repair(error, sizeof(error));
	client.plugs[0].loss = 0;
	plug_inject(&client.plugs[0], error, sizeof(error));
	settle();
	assert_int_equal(info_of(&client, pair.client).mss, 948);
	assert_int_equal(info_of(&server, pair.server).unread, 1448);
}

TEST(the_next_poll_takes_back_the_chunks_that_were_lent)
{
	begin(0);
	for (int i = 0; i < 50; i++)
		send_to("10.0.0.2:53", i, 1000);
	settle();
	assert_int_equal(take(256), 50);
	assert_int_equal(counter(&server, "buffers_used"), 4);
	settle();
	assert_int_equal(counter(&server, "buffers_used"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(datagrams_are_read_where_the_device_put_them),
		ENTRY(those_left_over_keep_their_order_up_to_the_limit),
		ENTRY(a_stream_is_announced_again_while_it_has_more),
		ENTRY(a_copy_that_does_not_fit_loses_nothing),
		ENTRY(no_damaged_bit_is_delivered),
		ENTRY(a_send_stops_at_the_first_that_cannot_go),
		ENTRY(frames_wait_for_arp_and_leave_in_order),
		ENTRY(a_neighbour_that_never_answers_is_unreachable),
		ENTRY(a_neighbour_s_new_mac_is_found),
		ENTRY(the_longest_prefix_picks_the_gateway),
		ENTRY(a_host_answers_ping_and_refuses_closed_ports),
		ENTRY(a_router_can_lower_a_connection_s_mss),
		ENTRY(the_next_poll_takes_back_the_chunks_that_were_lent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
