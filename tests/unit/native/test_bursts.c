// SPDX-License-Identifier: MIT
/* Bursts of datagrams whose lengths, peers and ports change at random, in runs. */
#include "card/random.h"
#include "rig.h"

#define COUNT 200
#define PORTS 3

static struct tickwire_datagram out[COUNT];
static uint32_t watched;

static uint32_t draw(uint32_t below)
{
	return seeded_next(&rig_random) % below;
}

static uint32_t next_length(uint32_t last)
{
	return draw(3) ? last : draw(draw(4) ? 270 : 1473);
}

static tickwire_stream open_udp(struct host *host, uint16_t port)
{
	const struct tickwire_address local = { .port = __builtin_bswap16(port) };
	tickwire_stream stream;

	assert_int_equal(tickwire_open_udp(host->context, &local, NULL, &stream), 0);
	return stream;
}

static void route(int device, const char *network, unsigned int prefix, const char *gateway)
{
	const struct tickwire_address to = at(network), via = at(gateway);

	assert_int_equal(tickwire_add_route(client.context, device, &to, prefix, &via), 0);
}

/* The client's second cable leads to 10.1.0.0/16, and its first to everywhere else. */
static void begin(uint32_t flags, uint32_t offloads)
{
	const struct tickwire_device_config device = { .offloads = offloads };

	rig_pair((struct tickwire_config){ .flags = flags }, device);
	host_create(&middle, (struct tickwire_config){ 0 });
	rig_join(host_plug(&client, "10.0.1.1", device), host_plug(&middle, "10.0.1.2", device));
	route(0, "0.0.0.0", 0, "10.0.0.2");
	route(1, "10.1.0.0", 16, "10.0.1.2");
	hang_up(&client, dial("10.0.0.2:1", NULL));
	hang_up(&client, dial("10.0.1.2:1", NULL));
	settle();
}

/* The cable has checked its checksums. */
static bool is_next(const uint8_t *frame, uint32_t length)
{
	const struct tickwire_datagram *wanted = &out[watched];

	assert_in_range(watched++, 0, COUNT - 1);
	assert_int_equal(length, 42 + wanted->length);
	assert_memory_equal(frame + 30, &wanted->peer.ip, 4);
	assert_memory_equal(frame + 36, &wanted->peer.port, 2);
	assert_int_equal(number_at(frame + 38, 2), 8 + wanted->length);
	assert_int_not_equal(number_at(frame + 40, 2), 0);
	assert_memory_equal(frame + 42, wanted->data, wanted->length);
	return false;
}

static bool on_first_cable(const uint8_t *frame, uint32_t length)
{
	assert_int_not_equal(number_at(frame + 30, 2), 0x0a01);
	return is_next(frame, length);
}

static bool on_second_cable(const uint8_t *frame, uint32_t length)
{
	assert_int_equal(number_at(frame + 30, 2), 0x0a01);
	return is_next(frame, length);
}

static uint32_t draw_host(void)
{
	if (draw(4))
		return 0x0b000000 + draw(0x70000000);
	return draw(4) ? 0x0a010000 + draw(0x20000) : 0x0a000002;
}

static void send_a_burst(tickwire_stream stream)
{
	struct tickwire_address peer = at("10.0.0.2:1");
	uint32_t length = 64;

	for (int i = 0; i < COUNT; i++) {
		if (draw(2))
			put_number((uint8_t *)&peer.ip, 4, draw_host());
		if (!draw(4))
			peer.port = 1 + draw(65535);
		length = next_length(length);
		out[i] = (struct tickwire_datagram){ (void *)pattern_at(draw(9999)), length, peer };
	}
	watched = 0;
	assert_int_equal(tickwire_send_datagrams(client.context, stream, out, COUNT), COUNT);
	settle();
	assert_int_equal(watched, COUNT);
}

TEST(each_leaves_in_order_for_its_own_peer)
{
	for (uint32_t offloads = 0; offloads <= TICKWIRE_TX_CHECKSUM; offloads++) {
		tickwire_stream stream;

		begin(0, offloads);
		stream = open_udp(&client, 5000);
		client.plugs[0].watch = on_first_cable;
		client.plugs[1].watch = on_second_cable;
		for (int round = 0; round < 50; round++)
			send_a_burst(stream);
		rig_stop(NULL);
	}
}

TEST(a_sum_of_zero_is_sent_as_all_ones) /* RFC 768 */
{
	static uint16_t payloads[COUNT][32];
	tickwire_stream stream;

	begin(0, 0);
	stream = open_udp(&client, 5000);
	client.plugs[0].watch = is_next;
	for (uint32_t word = 0; word < 65536;) {
		for (int i = 0; i < COUNT; i++) {
			payloads[i][0] = word++;
			out[i] = (struct tickwire_datagram){ payloads[i], 64, at("10.0.0.2:1") };
		}
		watched = 0;
		tickwire_send_datagrams(client.context, stream, out, COUNT);
		settle();
		assert_int_equal(watched, COUNT);
	}
}

static void inject(const struct tickwire_datagram *datagram, uint16_t port, bool damaged)
{
	uint8_t frame[1514] = {
		[12] = 0x08, [14] = 0x45, [22] = 64, [23] = 17, [30] = 10, [33] = 2
	};
	struct tickwire_device_info device;

	tickwire_describe_device(server.context, 0, &device);
	memcpy(frame, device.config.mac, 6);
	put_number(frame + 16, 2, 28 + datagram->length);
	put_number(frame + 18, 2, draw(65536));
	memcpy(frame + 26, &datagram->peer.ip, 4);
	memcpy(frame + 34, &datagram->peer.port, 2);
	put_number(frame + 36, 2, port);
	put_number(frame + 38, 2, 8 + datagram->length);
	memcpy(frame + 42, datagram->data, datagram->length);
	repair(frame, 42 + datagram->length);
	if (damaged)
		frame[datagram->length ? 42 + draw(datagram->length) : 34] ^= 1 << draw(8);
	plug_inject(&server.plugs[0], frame, datagram->length < 18 ? 60 : 42 + datagram->length);
}

static void receive_a_burst(const tickwire_stream *streams)
{
	static struct tickwire_datagram wanted[PORTS][COUNT], got[COUNT];
	uint32_t counts[PORTS] = { 0 }, length = 64, port = 0;

	for (uint32_t left = 1 + draw(draw(2) ? TICKWIRE_BURST : COUNT); left--;) {
		struct tickwire_datagram *next;
		bool damaged = !draw(20);

		port = draw(8) ? port : draw(PORTS);
		length = next_length(length);
		next = &wanted[port][counts[port]];
		*next = (struct tickwire_datagram){ (void *)pattern_at(draw(9999)),
						    length,
						    { .port = draw(65536) } };
		put_number((uint8_t *)&next->peer.ip, 4, 0x0b000000 + draw(1 << 24));
		inject(next, 1 + port, damaged);
		counts[port] += !damaged;
	}
	while (server.plugs[0].queue)
		host_poll(&server);
	for (port = 0; port < PORTS; port++) {
		assert_int_equal(
			tickwire_receive_datagrams(server.context, streams[port], got, COUNT, 0),
			counts[port]);
		for (uint32_t i = 0; i < counts[port]; i++) {
			assert_int_equal(got[i].length, wanted[port][i].length);
			assert_memory_equal(&got[i].peer, &wanted[port][i].peer, 8);
			assert_memory_equal(got[i].data, wanted[port][i].data, got[i].length);
		}
	}
}

TEST(each_that_is_sound_comes_in_order_to_its_own_stream)
{
	for (uint32_t flags = 0; flags <= TICKWIRE_SHARED; flags++) {
		tickwire_stream streams[PORTS];

		begin(flags, 0);
		for (int port = 0; port < PORTS; port++)
			streams[port] = open_udp(&server, 1 + port);
		for (int round = 0; round < 200; round++)
			receive_a_burst(streams);
		rig_stop(NULL);
	}
}

TEST(a_burst_to_many_peers_stops_at_one_that_is_no_host)
{
	static const char *const wrong[] = { "0.0.0.0:1",  "127.0.0.1:1",  "224.0.0.1:1",
					     "10.0.0.1:1", "10.0.0.255:1", "11.0.0.1:0" };
	tickwire_stream stream;

	begin(0, 0);
	stream = open_udp(&client, 5000);
	client.plugs[0].watch = is_next;
	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++) {
		out[0] = out[3] = (struct tickwire_datagram){ "datagram", 8, at("11.0.0.1:1") };
		out[1] = (struct tickwire_datagram){ "datagram", 8, at("12.0.0.1:1") };
		out[2] = (struct tickwire_datagram){ "datagram", 8, at(wrong[i]) };
		watched = 0;
		assert_int_equal(tickwire_send_datagrams(client.context, stream, out, 4), 2);
		assert_int_equal(tickwire_send_datagrams(client.context, stream, out + 2, 2),
				 -EINVAL);
		assert_int_equal(watched, 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE(each_leaves_in_order_for_its_own_peer),
		BARE(a_sum_of_zero_is_sent_as_all_ones),
		BARE(each_that_is_sound_comes_in_order_to_its_own_stream),
		BARE(a_burst_to_many_peers_stops_at_one_that_is_no_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
