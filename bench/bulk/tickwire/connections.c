// SPDX-License-Identifier: MIT
/* Client and server are a context each, at the ends of a cable, and one thread drives both. */
#include "../exchange.h"
#include "subject.h"

/* The server keeps a TIME-WAIT for each of the client's ports, until that port comes again. */
#define MAX_STREAMS (65536 + 4 * MAX_OPEN)

struct call {
	uint8_t kind;
	bool answered;
};

struct pair {
	struct memory_device client_device, server_device;
	struct tickwire_context *client, *server;
	tickwire_stream listener;
	uint8_t first_kind;
	struct call calls[MAX_OPEN];
	struct tickwire_dial dials[MAX_OPEN];
	struct tickwire_arrival arrivals[MAX_OPEN];
	struct tickwire_event events[MAX_OPEN];
	struct tickwire_io reads[MAX_OPEN], writes[MAX_OPEN];
	tickwire_stream closing[MAX_OPEN];
};

static struct tickwire_io io_of(tickwire_stream stream, const void *data, uint32_t flags)
{
	return (struct tickwire_io){ stream, (void *)data, EXCHANGE_BYTES, .flags = flags };
}

static void send_all(struct tickwire_context *context, struct tickwire_io *items,
		     unsigned int count)
{
	must(tickwire_send(context, items, count), "tickwire_send");
	for (unsigned int i = 0; i < count; i++)
		must_all(items[i].result, EXCHANGE_BYTES, "tickwire_send");
}

static void dial(struct pair *pair)
{
	pair->first_kind++;
	for (unsigned int i = 0; i < settings.open; i++) {
		pair->calls[i] = (struct call){ .kind = pair->first_kind + i };
		pair->dials[i] = (struct tickwire_dial){ address_of(SUBJECT_ADDRESS, EXCHANGE_PORT),
							 .user = &pair->calls[i] };
	}
	if (tickwire_connect(pair->client, NULL, pair->dials, settings.open) != (int)settings.open)
		errx(1, "%s", tickwire_error());
	for (unsigned int i = 0; i < settings.open; i++)
		pair->writes[i] =
			io_of(pair->dials[i].stream, exchange_request(pair->calls[i].kind), 0);
	send_all(pair->client, pair->writes, settings.open);
}

static void serve(struct pair *pair)
{
	int count = must(tickwire_poll(pair->server, pair->events, MAX_OPEN), "tickwire_poll");
	unsigned int ready = 0;

	for (const struct tickwire_event *event = pair->events; count--; event++) {
		must(event->error, "the server's connection");
		if (event->flags & TICKWIRE_ACCEPTABLE)
			must(tickwire_accept(pair->server, pair->listener, pair->arrivals,
					     MAX_OPEN),
			     "tickwire_accept");
		if (!(event->flags & TICKWIRE_READABLE))
			continue;
		pair->reads[ready] = io_of(event->stream, NULL, 0);
		pair->writes[ready] = io_of(
			event->stream, exchange_answer(event->data, event->length), TICKWIRE_END);
		pair->closing[ready++] = event->stream;
	}
	if (!ready)
		return;
	must_all(tickwire_consume(pair->server, pair->reads, ready), ready, "tickwire_consume");
	send_all(pair->server, pair->writes, ready);
	must(tickwire_close(pair->server, pair->closing, ready), "tickwire_close");
}

/* Returns how many connections have ended. */
static unsigned int hear(struct pair *pair)
{
	int count = must(tickwire_poll(pair->client, pair->events, MAX_OPEN), "tickwire_poll");
	unsigned int read = 0, ended = 0;

	for (const struct tickwire_event *event = pair->events; count--; event++) {
		struct call *call = event->user;

		must(event->error, "the client's connection");
		if (event->flags & TICKWIRE_READABLE) {
			exchange_check(call->kind, event->data, event->length);
			call->answered = true;
			pair->reads[read++] = io_of(event->stream, NULL, 0);
		}
		if (!(event->flags & TICKWIRE_ENDED))
			continue;
		if (!call->answered)
			errx(1, "a connection ended before its answer");
		pair->closing[ended++] = event->stream;
	}
	if (read)
		must_all(tickwire_consume(pair->client, pair->reads, read), read,
			 "tickwire_consume");
	if (ended)
		must(tickwire_close(pair->client, pair->closing, ended), "tickwire_close");
	return ended;
}

static void wave(void *state)
{
	dial(state);
	for (unsigned int ended = 0, turns = 0; ended < settings.open; harness_spin(&turns)) {
		serve(state);
		ended += hear(state);
	}
}

static void *start(void)
{
	const struct tickwire_address local = address_of(SUBJECT_ADDRESS, EXCHANGE_PORT);
	struct pair *pair = harness_allocate(sizeof(*pair));

	cable_start(&pair->client_device.in, memory_device_flags());
	cable_start(&pair->server_device.in, memory_device_flags());
	pair->client_device.out = &pair->server_device.in;
	pair->server_device.out = &pair->client_device.in;
	pair->client = context_on(&pair->client_device, GATEWAY_ADDRESS, probe_mac, 0);
	pair->server = context_on(&pair->server_device, SUBJECT_ADDRESS, subject_mac, MAX_STREAMS);
	if (tickwire_listen(pair->server, &local, NULL, &pair->listener))
		errx(1, "%s", tickwire_error());
	return pair;
}

static unsigned int run(void *state)
{
	return exchange_round(wave, state);
}

static void report(void *state, uint64_t units)
{
	const struct pair *pair = state;
	uint64_t frames = pair->client_device.in.carried + pair->server_device.in.carried;

	harness_figure("frames", (double)frames / (double)units);
}

const struct work connections_work = { "connections", start, .run = run, .report = report };
