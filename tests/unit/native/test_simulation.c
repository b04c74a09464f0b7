// SPDX-License-Identifier: MIT
/*
 * Seeded programs on a bad cable, acting only on events. Every byte must arrive in its place, and
 * every stream and chunk come back. An argument runs that seed alone.
 */
#include <stdio.h>

#include "card/random.h"
#include "rig.h"

#define CONNECTIONS 6

struct end {
	struct host *host;
	tickwire_stream stream;
	uint64_t to_send, sent, received;
	bool sent_end, heard_end, closed;
};

static struct end ends[2 * CONNECTIONS];
static uint64_t only_seed, lengths[2];
static int end_count;

static uint64_t draw(uint64_t below)
{
	return seeded_next(&rig_random) % below;
}

static void write_some(struct end *end)
{
	while (!end->sent_end) {
		uint64_t left = end->to_send - end->sent, most = 1 + draw(draw(2) ? 1500 : 60000);
		struct tickwire_io item = { .stream = end->stream,
					    .length = left < most ? left : most };
		bool in_place = item.length && draw(3) == 0;

		if (in_place && !tickwire_reserve(end->host->context, &item, 1))
			break;
		item.flags = item.length == left ? TICKWIRE_END : 0;
		if (in_place)
			memcpy(item.data, pattern_at(end->sent), item.length);
		else
			item.data = (void *)pattern_at(end->sent);
		if (!(in_place ? tickwire_commit : tickwire_send)(end->host->context, &item, 1)) {
			assert_int_equal(item.result, -EAGAIN);
			break;
		}
		end->sent += item.result;
		end->sent_end = item.flags && end->sent == end->to_send;
		if ((uint32_t)item.result < item.length)
			break;
	}
}

static void read_all(struct end *end)
{
	static uint8_t buffer[5000];

	for (;;) {
		struct tickwire_io item = {
			end->stream, buffer, 1 + draw(sizeof(buffer)), 0, 0, 0
		};
		bool in_place = draw(2);

		(in_place ? tickwire_peek : tickwire_receive)(end->host->context, &item, 1);
		if (item.result <= 0) {
			assert_true(!item.result || item.result == -EAGAIN);
			end->heard_end = !item.result;
			return;
		}
		assert_true(pattern_matches(item.data, end->received, item.result));
		end->received += item.result;
		if (in_place)
			assert_int_equal(tickwire_consume(end->host->context, &item, 1), 1);
	}
}

static void begin(struct host *host, tickwire_stream stream)
{
	ends[end_count] =
		(struct end){ .host = host, .stream = stream, .to_send = lengths[host == &server] };
	write_some(&ends[end_count++]);
}

static bool act(struct end *end)
{
	struct tickwire_event event = news(end->host, end->stream);

	if (end->closed)
		return false;
	assert_int_equal(event.error, 0);
	if (event.flags & (TICKWIRE_READABLE | TICKWIRE_ENDED))
		read_all(end);
	if (event.flags & TICKWIRE_WRITABLE)
		write_some(end);
	end->closed = end->sent_end && end->heard_end;
	if (end->closed) {
		assert_int_equal(end->received, lengths[end->host != &server]);
		hang_up(end->host, end->stream);
	}
	return !end->closed;
}

static void spoil(struct plug *plug)
{
	plug->loss = draw(2) ? 0 : (double)draw(50) / 1000;
	plug->reorder = draw(2) ? 0 : (double)draw(200) / 1000;
	plug->duplicate = draw(2) ? 0 : (double)draw(50) / 1000;
	plug->corrupt = draw(2) ? 0 : (double)draw(10) / 1000;
	plug->delay = draw(2) ? draw(100) : draw(30000);
}

static struct tickwire_options draw_options(void)
{
	return (struct tickwire_options){ .flags = draw(16),
					  .send_buffer = draw(3) ? 0 : 1 + draw(30000),
					  .receive_buffer = draw(3) ? 0 : 1 + draw(30000) };
}

static void set_up(int connections)
{
	static const uint32_t offloads[] = { 0, TICKWIRE_TX_CHECKSUM,
					     TICKWIRE_TX_CHECKSUM | TICKWIRE_TX_SEGMENTS };
	const struct tickwire_address port = at(":81");
	struct tickwire_options options = draw_options();

	rig_now = 1 + draw(SECONDS(40000000));
	rig_pair((struct tickwire_config){ .flags = draw(2), .max_streams = 32, .buffer_mib = 32 },
		 (struct tickwire_device_config){ .mtu = draw(2) ? 0 : 576 + draw(8425),
						  .offloads = offloads[draw(3)] });
	/* Three lost requests in a row would rightly fail a connection, so ARP is done first. */
	hang_up(&client, dial("10.0.0.2:82", NULL));
	settle();
	hang_up(&server, listener);
	assert_int_equal(tickwire_listen(server.context, &port, &options, &listener), 0);
	spoil(&client.plugs[0]);
	spoil(&server.plugs[0]);
	for (int i = 0; i < 2; i++)
		lengths[i] = draw(draw(4) ? 5000 : 300000);
	for (end_count = 0; end_count < connections;) {
		options = draw_options();
		begin(&client, dial("10.0.0.2:81", &options));
	}
}

static void run(uint64_t seed)
{
	uint64_t give_up, nap = 0;
	int connections, open = 1;

	rig_random = seed;
	connections = 1 + (int)draw(CONNECTIONS);
	set_up(connections);
	for (give_up = rig_now + SECONDS(3000); open;) {
		assert_true(rig_now < give_up);
		nap = client.event_count + server.event_count ? draw(2000)
							      : 2 * nap % SECONDS(1) + 1;
		pass(nap);
		if (news(&server, listener).flags)
			begin(&server, accept_one(&server, listener));
		open = 2 * connections - end_count;
		for (int i = 0; i < end_count; i++)
			open += act(&ends[i]);
	}
	hang_up(&server, listener);
	pass(SECONDS(400));
	assert_int_equal(counter(&client, "streams") + counter(&server, "streams"), 0);
	rig_stop(NULL);
}

static uint64_t seed_at_hand;

TEST(every_byte_arrives)
{
	uint64_t last = only_seed ?: getenv("TICKWIRE_SOAK") ? 20000 : 300;

	for (seed_at_hand = only_seed ?: 1; seed_at_hand <= last; seed_at_hand++)
		run(seed_at_hand);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_byte_arrives) };

	only_seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
	if (!cmocka_run_group_tests(tests, NULL, NULL))
		return 0;
	printf("The seed was %llu\n", (unsigned long long)seed_at_hand);
	return 1;
}
