// SPDX-License-Identifier: MIT
#include <sys/random.h>

#include "cable.h"
#include "card/random.h"

uint64_t rig_now, rig_random;
struct host client, server, middle;
tickwire_stream listener;

static struct host *const hosts[] = { &client, &server, &middle, NULL };

static _Atomic uint64_t secrets_drawn;

/* In place of libc's, so that the seed decides ports and sequence numbers too. */
ssize_t getrandom(void *buffer, size_t length, unsigned int flags)
{
	uint64_t state = rig_random + (++secrets_drawn << 32);

	(void)flags;
	for (size_t i = 0; i < length; i++)
		((uint8_t *)buffer)[i] = seeded_next(&state);
	return (ssize_t)length;
}

static uint64_t simulated_clock(void *data)
{
	return *(uint64_t *)data;
}

void host_create(struct host *host, struct tickwire_config config)
{
	rig_now = rig_now ?: SECONDS(1000);
	config.clock = simulated_clock;
	config.clock_data = &rig_now;
	assert_int_equal(tickwire_create(&config, &host->context), 0);
}

struct plug *host_plug(struct host *host, const char *address, struct tickwire_device_config config)
{
	struct plug *plug = &host->plugs[host->plug_count];

	*plug = (struct plug){ .offloads = config.offloads, .mtu = config.mtu ?: 1500 };
	config.address = at(address);
	assert_int_equal(tickwire_add_device(host->context, &cable_ops, plug, &config),
			 host->plug_count++);
	return plug;
}

void rig_join(struct plug *a, struct plug *b)
{
	a->other = b;
	b->other = a;
}

void rig_pair(struct tickwire_config config, struct tickwire_device_config device)
{
	const struct tickwire_address port = at(":80");

	host_create(&client, config);
	host_create(&server, config);
	rig_join(host_plug(&client, "10.0.0.1", device), host_plug(&server, "10.0.0.2", device));
	assert_int_equal(tickwire_listen(server.context, &port, NULL, &listener), 0);
}

int rig_start(void **state)
{
	(void)state;
	rig_pair((struct tickwire_config){ 0 }, (struct tickwire_device_config){ 0 });
	return 0;
}

int rig_stop(void **state)
{
	(void)state;
	for (struct host *const *host = hosts; *host; host++) {
		if ((*host)->context && counter(*host, "streams") == 0)
			assert_int_equal(counter(*host, "buffers_used"), 0);
		tickwire_destroy((*host)->context);
		(*host)->context = NULL;
		(*host)->plug_count = (*host)->event_count = 0;
	}
	rig_now = 0;
	secrets_drawn = 0;
	return 0;
}

static struct tickwire_event *event_for(struct host *host, tickwire_stream stream)
{
	for (uint32_t i = host->event_count; i--;)
		if (host->events[i].stream == stream)
			return &host->events[i];
	return NULL;
}

void host_poll(struct host *host)
{
	struct tickwire_event events[16];
	int count = tickwire_poll(host->context, events, 16);

	assert_in_range(count, 0, 16);
	for (int i = 0; i < count; i++) {
		struct tickwire_event *kept = event_for(host, events[i].stream);

		assert_int_not_equal(events[i].flags, 0);
		assert_int_equal(events[i].error < 0, !!(events[i].flags & TICKWIRE_FAILED));
		if (kept)
			events[i].flags |= kept->flags;
		else if (host->event_count < RIG_EVENTS)
			kept = &host->events[host->event_count++];
		if (kept)
			*kept = events[i];
	}
}

/* When it next needs a poll. */
static uint64_t due(const struct host *host)
{
	uint64_t when = rig_now + tickwire_idle_time(host->context);

	for (uint32_t i = 0; i < host->plug_count; i++)
		if (host->plugs[i].queue && host->plugs[i].queue->due < when)
			when = host->plugs[i].queue->due;
	return when;
}

/* Hosts are polled only when tickwire_idle_time() or a frame says so, which tests that too. */
void pass(uint64_t microseconds)
{
	uint64_t end = rig_now + microseconds;

	for (int turns = 0;; turns++) {
		uint64_t next = UINT64_MAX;

		assert_true(turns < 100000);
		for (struct host *const *host = hosts; *host; host++)
			if ((*host)->context && due(*host) <= rig_now)
				host_poll(*host);
		for (struct host *const *host = hosts; *host; host++)
			if ((*host)->context && due(*host) < next)
				next = due(*host);
		if (next > end)
			break;
		if (next > rig_now) {
			rig_now = next;
			turns = 0;
		}
	}
	rig_now = end;
}

void settle(void)
{
	pass(0);
}

struct tickwire_event news(struct host *host, tickwire_stream stream)
{
	struct tickwire_event *kept = event_for(host, stream), event = { 0 };

	if (kept) {
		event = *kept;
		*kept = host->events[--host->event_count];
	}
	return event;
}

uint64_t counter(const struct host *host, const char *name)
{
	struct tickwire_counter counters[128];
	int count = tickwire_counters(host->context, counters, 128);

	assert_in_range(count, 1, 128);
	while (count--)
		if (!strcmp(counters[count].name, name))
			return counters[count].value;
	fail_msg("there is no counter %s", name);
	return 0;
}

struct tickwire_address at(const char *text)
{
	struct tickwire_address address;

	assert_int_equal(tickwire_parse_address(text, &address), 0);
	return address;
}

struct tickwire_stream_info info_of(const struct host *host, tickwire_stream stream)
{
	struct tickwire_stream_info info;

	assert_int_equal(tickwire_describe(host->context, stream, &info), 0);
	return info;
}

tickwire_stream dial(const char *address, const struct tickwire_options *options)
{
	struct tickwire_dial item = { .remote = at(address) };

	assert_int_equal(tickwire_connect(client.context, options, &item, 1), 1);
	return item.stream;
}

tickwire_stream accept_one(struct host *host, tickwire_stream from)
{
	struct tickwire_arrival arrival;

	assert_int_equal(tickwire_accept(host->context, from, &arrival, 1), 1);
	return arrival.stream;
}

struct pair open_pair(void)
{
	struct pair pair = { dial("10.0.0.2:80", NULL), 0 };

	settle();
	assert_int_equal(news(&client, pair.client).flags, TICKWIRE_CONNECTED);
	assert_int_equal(news(&server, listener).flags, TICKWIRE_ACCEPTABLE);
	pair.server = accept_one(&server, listener);
	return pair;
}

int put(struct host *host, tickwire_stream stream, const void *data, uint32_t length,
	uint32_t flags)
{
	struct tickwire_io item = { stream, (void *)data, length, flags, 0, 0 };
	int done = tickwire_send(host->context, &item, 1);

	assert_int_equal(done, item.result >= 0);
	return item.result;
}

int get(struct host *host, tickwire_stream stream, void *data, uint32_t length)
{
	struct tickwire_io item = { stream, data, length, 0, 0, 0 };
	int done = tickwire_receive(host->context, &item, 1);

	assert_int_equal(done, item.result >= 0);
	return item.result;
}

void hang_up(struct host *host, tickwire_stream stream)
{
	assert_int_equal(tickwire_close(host->context, &stream, 1), 1);
}
