// SPDX-License-Identifier: MIT
/* Threads on real time. It is also built with ThreadSanitizer. Only the main thread may assert. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "rig.h"

#define THREADS	    3
#define CONNECTIONS 12 /* for each thread */
#define BYTES	    40000
#define DATAGRAMS   300
#define SLOTS	    4096

/* One way of a cable that loses nothing while it has room. */
struct lane {
	atomic_uint written, freed;
	unsigned int lent;
	struct {
		uint32_t length;
		uint8_t data[1514];
	} slots[SLOTS];
};

struct side {
	struct lane in, *out;
	struct tickwire_context *context;
	tickwire_stream listener, udp;
};

struct world {
	struct side near, far;
	atomic_int clients, faults, datagrams;
};

static int receive(void *device, struct tickwire_incoming *frames, unsigned int room)
{
	struct lane *lane = &((struct side *)device)->in;
	unsigned int count = 0;

	lane->freed = lane->lent;
	for (; count < room && lane->lent != lane->written; lane->lent++)
		frames[count++] =
			(struct tickwire_incoming){ lane->slots[lane->lent % SLOTS].data,
						    lane->slots[lane->lent % SLOTS].length, 0 };
	return (int)count;
}

static int transmit(void *device, const struct tickwire_outgoing *frame, unsigned int count)
{
	struct lane *lane = ((struct side *)device)->out;
	uint8_t *to = lane->slots[lane->written % SLOTS].data;

	if (!count || lane->written - lane->freed == SLOTS)
		return 0;
	to = mempcpy(to, frame->header, frame->header_length);
	for (size_t i = 0; i < frame->piece_count; i++)
		to = mempcpy(to, frame->pieces[i].iov_base, frame->pieces[i].iov_len);
	lane->slots[lane->written % SLOTS].length = frame->length;
	lane->written++;
	return 1;
}

static void start_side(struct side *side, struct side *other, const char *address, uint32_t flags)
{
	static const struct tickwire_device_ops ops = { .receive = receive, .transmit = transmit };
	const struct tickwire_device_config device = { .address = at(address) };
	const struct tickwire_address port = at(":7");

	side->out = &other->in;
	assert_int_equal(
		tickwire_create(&(struct tickwire_config){ .flags = flags }, &side->context), 0);
	assert_int_equal(tickwire_add_device(side->context, &ops, side, &device), 0);
	assert_int_equal(tickwire_listen(side->context, &port, NULL, &side->listener), 0);
	assert_int_equal(tickwire_open_udp(side->context, &port, NULL, &side->udp), 0);
}

static void count_datagrams(struct world *world)
{
	uint8_t payload[100];
	struct tickwire_datagram datagram = { .data = payload, .length = sizeof(payload) };

	if (tickwire_receive_datagrams(world->far.context, world->far.udp, &datagram, 1,
				       TICKWIRE_COPY) != 1)
		return;
	world->faults += !pattern_matches(payload, 0, sizeof(payload));
	world->datagrams++;
}

/* A connection is served by the thread that accepted it, whichever thread's poll brings its bytes.
 */
static bool echo(struct world *world, tickwire_stream stream)
{
	struct tickwire_context *context = world->far.context;
	struct tickwire_io item = { .stream = stream };

	if (tickwire_peek(context, &item, 1) && item.result && tickwire_send(context, &item, 1)) {
		item.length = item.result;
		world->faults += tickwire_consume(context, &item, 1) != 1;
	}
	if (item.result > 0 || item.result == -EAGAIN)
		return true;
	world->faults += item.result || tickwire_close(context, &stream, 1) != 1;
	return false;
}

static void *serve(void *data)
{
	struct world *world = data;
	struct tickwire_arrival arrival = { 0 };
	struct tickwire_event events[4];

	while (world->clients) {
		world->faults += tickwire_poll(world->far.context, events, 4) < 0;
		if (!arrival.stream)
			tickwire_accept(world->far.context, world->far.listener, &arrival, 1);
		else if (!echo(world, arrival.stream))
			arrival.stream = 0;
		count_datagrams(world);
		sched_yield();
	}
	return NULL;
}

static bool converse(struct tickwire_context *context, tickwire_stream stream)
{
	uint32_t sent = 0, received = 0;

	for (;; sched_yield()) {
		struct tickwire_io out = { stream, NULL, BYTES - sent, 0, 0, 0 },
				   in = { .stream = stream };

		if (sent < BYTES && tickwire_reserve(context, &out, 1)) {
			memcpy(out.data, pattern_at(sent), out.length);
			sent += out.length;
			out.flags = sent == BYTES ? TICKWIRE_END : 0;
			tickwire_commit(context, &out, 1);
		}
		tickwire_poll(context, NULL, 0);
		tickwire_peek(context, &in, 1);
		if (in.result == -EAGAIN)
			continue;
		if (in.result <= 0 || !pattern_matches(in.data, received, in.length))
			return !in.result && received == BYTES;
		received += in.length;
		tickwire_consume(context, &in, 1);
	}
}

static void *ask(void *data)
{
	struct world *world = data;
	struct tickwire_context *context = world->near.context;
	struct tickwire_datagram datagram = { .data = (void *)pattern_at(0), .length = 100 };
	struct tickwire_counter counters[8];

	tickwire_parse_address("10.0.0.2:7", &datagram.peer);
	for (int i = 0; i < CONNECTIONS; i++) {
		struct tickwire_dial item = { .remote = datagram.peer };

		world->faults += tickwire_connect(context, NULL, &item, 1) != 1 ||
				 !converse(context, item.stream) ||
				 tickwire_close(context, &item.stream, 1) != 1 ||
				 tickwire_counters(context, counters, 8) < 8 ||
				 tickwire_idle_time(context) < 0;
		for (int k = 0; k < DATAGRAMS / CONNECTIONS; k++)
			world->faults += tickwire_send_datagrams(context, world->near.udp,
								 &datagram, 1) != 1;
	}
	world->clients--;
	return NULL;
}

static void run(int worlds, int threads, uint32_t flags)
{
	struct world *all = calloc(worlds, sizeof(*all));
	pthread_t ids[2 * THREADS];

	pattern_at(0);
	for (int i = 0; i < worlds; i++) {
		start_side(&all[i].near, &all[i].far, "10.0.0.1", flags);
		start_side(&all[i].far, &all[i].near, "10.0.0.2", flags);
		all[i].clients = threads;
	}
	for (int i = 0; i < 2 * worlds * threads; i++)
		assert_int_equal(
			pthread_create(&ids[i], NULL, i % 2 ? ask : serve, &all[i / 2 % worlds]),
			0);
	for (int i = 0; i < 2 * worlds * threads; i++)
		pthread_join(ids[i], NULL);
	for (struct world *world = all; world < all + worlds; world++) {
		for (int i = 0; i < threads * DATAGRAMS; i++) {
			tickwire_poll(world->far.context, NULL, 0);
			count_datagrams(world);
		}
		assert_int_equal(world->faults, 0);
		assert_int_equal(world->datagrams, threads * DATAGRAMS);
		tickwire_destroy(world->near.context);
		tickwire_destroy(world->far.context);
	}
	free(all);
}

TEST(threads_can_share_a_context)
{
	run(1, THREADS, TICKWIRE_SHARED);
}

TEST(contexts_on_their_own_threads_share_nothing)
{
	run(THREADS, 1, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_can_share_a_context),
		cmocka_unit_test(contexts_on_their_own_threads_share_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
