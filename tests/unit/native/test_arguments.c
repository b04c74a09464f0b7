// SPDX-License-Identifier: MIT
/* Wrong arguments give a negative errno value, and no order of calls or frames does harm. */
#include "cable.h"
#include "card/random.h"

typedef int item_call(struct tickwire_context *, struct tickwire_io *, unsigned int);

static item_call *const item_calls[] = { tickwire_receive, tickwire_peek,    tickwire_consume,
					 tickwire_send,	   tickwire_reserve, tickwire_commit };

#define ITEM_CALLS (sizeof(item_calls) / sizeof(*item_calls))

#define assert_explains(call, error, words)                       \
	do {                                                      \
		assert_int_equal(call, -(error));                 \
		assert_non_null(strstr(tickwire_error(), words)); \
	} while (0)

/* Either the context is NULL, or each list and each place for a result is. */
static void call_all(struct tickwire_context *context, void *memory)
{
	const struct tickwire_device_config device = { .address = at("10.0.5.1") };
	const struct tickwire_address address = at("10.0.0.2:99");

	assert_int_equal(tickwire_counters(context, memory, 1), -EINVAL);
	assert_int_equal(tickwire_add_device(context, &cable_ops, NULL, memory ? &device : NULL),
			 -EINVAL);
	assert_int_equal(tickwire_add_device(context, memory ? &cable_ops : NULL, NULL, &device),
			 -EINVAL);
	assert_int_equal(tickwire_add_card(context, memory, 0), -EINVAL);
	assert_int_equal(tickwire_add_tap(context, memory, NULL), -EINVAL);
	assert_int_equal(tickwire_add_route(context, 0, memory, 0, NULL), -EINVAL);
	assert_int_equal(tickwire_describe_device(context, 0, memory), -EINVAL);
	assert_int_equal(tickwire_poll(context, memory, 1), -EINVAL);
	assert_int_equal(tickwire_listen(context, &address, NULL, memory), -EINVAL);
	assert_int_equal(tickwire_listen(context, memory, NULL, &(tickwire_stream){ 0 }), -EINVAL);
	assert_int_equal(tickwire_open_udp(context, &address, NULL, memory), -EINVAL);
	assert_int_equal(tickwire_open_udp(context, memory, NULL, &(tickwire_stream){ 0 }),
			 -EINVAL);
	assert_int_equal(tickwire_accept(context, listener, memory, 1), -EINVAL);
	assert_int_equal(tickwire_connect(context, NULL, memory, 1), -EINVAL);
	assert_int_equal(tickwire_describe(context, listener, memory), -EINVAL);
	assert_int_equal(tickwire_close(context, memory, 1), -EINVAL);
	assert_int_equal(tickwire_reject(context, memory, 1), -EINVAL);
	assert_int_equal(tickwire_receive_datagrams(context, listener, memory, 1, 0), -EINVAL);
	assert_int_equal(tickwire_send_datagrams(context, listener, memory, 1), -EINVAL);
	for (size_t i = 0; i < ITEM_CALLS; i++)
		assert_int_equal(item_calls[i](context, memory, 1), -EINVAL);
}

TEST(null_is_refused_everywhere)
{
	static uint64_t memory[64];

	call_all(NULL, memory);
	call_all(server.context, NULL);
	assert_int_equal(tickwire_create(NULL, NULL), -EINVAL);
	assert_int_equal(tickwire_idle_time(NULL), -EINVAL);
	assert_int_equal(tickwire_set_user(NULL, listener, NULL), -EINVAL);
	assert_int_equal(tickwire_parse_address(NULL, (void *)memory), -EINVAL);
	assert_int_equal(tickwire_parse_address(":1", NULL), -EINVAL);
	assert_int_equal(tickwire_format_address(NULL, (char *)memory), -EINVAL);
	assert_int_equal(tickwire_format_address((void *)memory, NULL), -EINVAL);
	assert_int_equal(tickwire_poll(server.context, NULL, 0), 0);
	assert_int_equal(tickwire_poll(server.context, (void *)memory, -1), -EINVAL);
	tickwire_destroy(NULL);
}

TEST(a_handle_is_good_only_while_it_is_open_and_at_home)
{
	struct pair old = open_pair(), pair;
	tickwire_stream wrong[5];

	tickwire_reject(server.context, &old.server, 1);
	pair = open_pair();
	memcpy(wrong, (tickwire_stream[]){ 0, 1, UINT64_MAX, old.server, pair.client },
	       sizeof(wrong));
	for (size_t i = 0; i < 5 * ITEM_CALLS; i++) {
		struct tickwire_io item = { .stream = wrong[i % 5], .data = &old, .length = 1 };

		assert_int_equal(item_calls[i / 5](server.context, &item, 1), 0);
		assert_int_equal(item.result, -EBADF);
		assert_int_equal(tickwire_set_user(server.context, item.stream, NULL), -EBADF);
		assert_int_equal(tickwire_accept(server.context, item.stream, NULL, 0), -EBADF);
	}
	assert_int_equal(put(&server, listener, "x", 1, 0), -EINVAL);
	assert_int_equal(put(&server, pair.server, NULL, 1, 0), -EINVAL);
	assert_int_equal(put(&server, pair.server, "x", 1, 2), -EINVAL);
	assert_int_equal(tickwire_accept(server.context, pair.server, NULL, 0), -EINVAL);
	assert_int_equal(tickwire_send_datagrams(server.context, pair.server, NULL, 0), -EINVAL);
	wrong[2] = pair.server;
	assert_int_equal(tickwire_close(server.context, wrong, 5), -EBADF);
	assert_int_equal(put(&server, pair.server, "x", 1, 0), -EBADF);
}

TEST(addresses_are_read_strictly)
{
	static const char *const wrong[] = { "",
					     "host:80",
					     "10.0.0:80",
					     "10.0.0.1:",
					     ":65536",
					     ":-1",
					     ": 80",
					     "10.0.0.1:80x",
					     "[::1]:80",
					     "10.0.0.1:80:80",
					     "10.0.0.256:1",
					     ":18446744073709551696" };
	struct tickwire_address address = at("192.168.100.200:65535");
	char text[TICKWIRE_ADDRESS_TEXT];

	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		assert_explains(tickwire_parse_address(wrong[i], &address), EINVAL, wrong[i]);
	assert_int_equal(tickwire_format_address(&address, text), 21);
	assert_string_equal(text, "192.168.100.200:65535");
	address.kind = 6;
	assert_int_equal(tickwire_format_address(&address, text), -EAFNOSUPPORT);
}

static int add(struct tickwire_device_config config)
{
	static struct plug plugs[TICKWIRE_MAX_DEVICES];

	config.address.ip = config.address.ip ?: at("10.0.5.1").ip;
	return tickwire_add_device(server.context, &cable_ops, plugs, &config);
}

TEST(limits_are_named)
{
	const struct tickwire_address port = at(":81");
	struct tickwire_context *context;
	tickwire_stream stream;

#define CONFIG(...) &(struct tickwire_config){ __VA_ARGS__ }
#define OPTIONS(...)               \
	&(struct tickwire_options) \
	{                          \
		__VA_ARGS__        \
	}
#define DEVICE(...)                     \
	(struct tickwire_device_config) \
	{                               \
		__VA_ARGS__             \
	}
	assert_explains(tickwire_create(CONFIG(.max_streams = 1 << 24), &context), EINVAL,
			"16777215");
	assert_explains(tickwire_create(CONFIG(.buffer_mib = 1025), &context), EINVAL, "1024");
	assert_explains(tickwire_create(CONFIG(.reserved[8] = 1), &context), EINVAL, "reserved");
	assert_explains(tickwire_listen(server.context, &port, OPTIONS(.flags = 64), &stream),
			EINVAL, "flag");
	assert_explains(
		tickwire_listen(server.context, &port, OPTIONS(.send_buffer = 4 << 20), &stream),
		EINVAL, "3145728");
	assert_explains(
		tickwire_listen(server.context, &port, OPTIONS(.share = 2, .shares = 2), &stream),
		EINVAL, "from 0");
	assert_explains(add(DEVICE(.mtu = 9001)), EINVAL, "9000");
	assert_explains(add(DEVICE(.prefix = 33)), EINVAL, "32");
	assert_explains(add(DEVICE(.mac = { 1 })), EINVAL, "group");
	assert_explains(add(DEVICE(.offloads = TICKWIRE_TX_SEGMENTS)), EINVAL,
			"TICKWIRE_TX_CHECKSUM");
	assert_explains(add(DEVICE(.address = at("127.0.0.1"))), EINVAL, "127.0.0.1");
	assert_explains(add(DEVICE(.address = at("10.0.0.2"))), EEXIST, "10.0.0.2");
	for (uint32_t i = 1; i < TICKWIRE_MAX_DEVICES; i++)
		assert_int_equal(add(DEVICE(.address.ip = 11 + i)), i);
	assert_explains(add(DEVICE(0)), ENOSPC, "8 devices");
	assert_explains(tickwire_add_route(server.context, -1, &port, 0, NULL), ENODEV, "-1");
	assert_explains(tickwire_add_card(server.context, "tw0", 0), EBUSY, "Add cards first");
}

static int inner_result;

static bool call_back_in(const uint8_t *frame, uint32_t length)
{
	(void)frame;
	(void)length;
	inner_result = tickwire_poll(client.context, NULL, 0);
	tickwire_destroy(client.context);
	return true;
}

TEST(a_device_cannot_call_its_own_context)
{
	for (uint32_t flags = 0; flags <= TICKWIRE_SHARED; flags++) {
		rig_pair((struct tickwire_config){ .flags = flags },
			 (struct tickwire_device_config){ 0 });
		client.plugs[0].watch = call_back_in;
		inner_result = 0;
		open_pair();
		assert_int_equal(inner_result, -EDEADLK);
		rig_stop(NULL);
	}
}

#define HANDLES 16

static tickwire_stream handles[2][HANDLES];

static uint32_t draw(uint32_t below)
{
	return seeded_next(&rig_random) % below;
}

/* Beside a frame goes one that is nearly the same, mostly with good checksums. */
static bool mutate(const uint8_t *frame, uint32_t length)
{
	uint8_t copy[1514];

	if (draw(4))
		return true;
	memcpy(copy, frame, length);
	for (uint32_t changes = draw(3); changes--;)
		copy[12 + draw(length < 74 ? length - 12 : 62)] ^=
			draw(2) ? 1U << draw(8) : draw(256);
	length = draw(8) ? length : draw(length);
	if (draw(8))
		repair(copy, length);
	plug_inject(draw(2) ? &client.plugs[0] : &server.plugs[0], copy, length);
	return true;
}

static void open_something(struct host *host, tickwire_stream *slot, tickwire_stream other)
{
	static const char *const places[] = { ":80", "10.0.0.1:80", "10.0.0.2:80", "10.0.0.3:80" };
	const struct tickwire_options options = { .flags = draw(2) ? 0 : draw(32),
						  .backlog = draw(3) };
	struct tickwire_dial item = { .remote = at(places[draw(4)]),
				      .on_behalf_of = draw(4) ? 0 : other };
	struct tickwire_arrival arrival = { 0 };

	(draw(2) ? tickwire_close : tickwire_reject)(host->context, slot, 1);
	if (tickwire_accept(host->context, other, &arrival, 1) == 1)
		*slot = arrival.stream;
	else if (draw(2) && tickwire_connect(host->context, &options, &item, 1) == 1)
		*slot = item.stream;
	else
		(draw(4) ? tickwire_listen : tickwire_open_udp)(host->context, &item.remote,
								&options, slot);
}

static void step(struct host *host, tickwire_stream *own)
{
	static uint8_t buffer[40000];
	struct tickwire_io item = { own[draw(HANDLES)], buffer, draw(draw(2) ? 10 : sizeof(buffer)),
				    !draw(20),		0,	0 };
	struct tickwire_datagram datagram = { buffer, draw(1600),
					      at(draw(2) ? "10.0.0.1:80" : "10.0.0.2:80") };
	uint32_t choice = draw(ITEM_CALLS + 5);

	if (choice < ITEM_CALLS)
		assert_in_range(item_calls[choice](host->context, &item, 1), 0, 1);
	else if (choice == ITEM_CALLS)
		open_something(host, &own[draw(HANDLES)], item.stream);
	else if (choice == ITEM_CALLS + 1 && draw(2))
		tickwire_send_datagrams(host->context, item.stream, &datagram, 1);
	else if (choice == ITEM_CALLS + 1)
		tickwire_receive_datagrams(host->context, item.stream, &datagram, 1, draw(2));
	else
		host_poll(host);
	host->event_count = 0;
	rig_now += draw(100) ? draw(300) : draw(SECONDS(1));
}

TEST(random_calls_and_damaged_frames_leave_nothing_behind)
{
	uint64_t seeds = getenv("TICKWIRE_SOAK") ? 5000 : 60, established = 0;

	for (uint64_t seed = 1; seed <= seeds; seed++) {
		rig_random = seed;
		rig_pair((struct tickwire_config){ .flags = draw(2),
						   .max_streams = 8 + draw(30),
						   .buffer_mib = 1 },
			 (struct tickwire_device_config){ 0 });
		client.plugs[0].watch = server.plugs[0].watch = mutate;
		memset(handles, 0, sizeof(handles));
		handles[1][0] = listener;
		for (int i = 0; i < 10000; i++)
			step(i % 2 ? &server : &client, handles[i % 2]);
		established += counter(&server, "tcp_established");
		client.plugs[0].watch = server.plugs[0].watch = NULL;
		tickwire_close(client.context, handles[0], HANDLES);
		tickwire_close(server.context, handles[1], HANDLES);
		pass(SECONDS(1500));
		assert_int_equal(counter(&client, "streams") + counter(&server, "streams"), 0);
		rig_stop(NULL);
	}
	assert_true(established > 10 * seeds);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(null_is_refused_everywhere),
		ENTRY(a_handle_is_good_only_while_it_is_open_and_at_home),
		ENTRY(addresses_are_read_strictly),
		ENTRY(limits_are_named),
		BARE(a_device_cannot_call_its_own_context),
		BARE(random_calls_and_damaged_frames_leave_nothing_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
