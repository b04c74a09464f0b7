// SPDX-License-Identifier: MIT
/* Client and server are a context each, at the ends of a cable, and one thread drives both. */
#include <errno.h>

#include "../exchange.h"
#include "subject.h"

/*
 * The server keeps a TIME-WAIT for each of the client's ports, until that port comes again. Only
 * half of a context's streams can be in that state.
 */
#define MAX_STREAMS  (2 * 65536)
#define MAX_COUNTERS 256

struct call {
	uint8_t kind;
	bool answered;
};

struct pair {
	struct memory_device client_device, server_device;
	struct tickwire_context *client, *server;
	tickwire_stream listener;
	uint8_t first_kind;
	unsigned int taken; /* requests, in this turn of the server */
	struct call calls[MAX_OPEN];
	struct tickwire_dial dials[MAX_OPEN];
	struct tickwire_arrival arrivals[MAX_OPEN];
	struct tickwire_event events[MAX_OPEN];
	struct tickwire_io peeks[MAX_OPEN], reads[MAX_OPEN], writes[MAX_OPEN];
	tickwire_stream closing[MAX_OPEN];
};

static void fill(struct tickwire_io *item, tickwire_stream stream, const void *data, uint32_t flags)
{
	*item = (struct tickwire_io){ stream, (void *)data, EXCHANGE_BYTES, .flags = flags };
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
		pair->dials[i].user = &pair->calls[i];
	}
	if (tickwire_connect(pair->client, NULL, pair->dials, settings.open) != (int)settings.open)
		errx(1, "%s", tickwire_error());
	for (unsigned int i = 0; i < settings.open; i++)
		fill(&pair->writes[i], pair->dials[i].stream, exchange_request(pair->calls[i].kind),
		     0);
	send_all(pair->client, pair->writes, settings.open);
}

static void take_request(struct pair *pair, tickwire_stream stream, const void *data, size_t bytes)
{
	fill(&pair->reads[pair->taken], stream, NULL, 0);
	fill(&pair->writes[pair->taken], stream, exchange_answer(data, bytes), TICKWIRE_END);
	pair->closing[pair->taken++] = stream;
}

/* A request that came with the handshake is answered at once, which saves it an ACK of its own. */
static void accept_all(struct pair *pair)
{
	int count = must(tickwire_accept(pair->server, pair->listener, pair->arrivals, MAX_OPEN),
			 "tickwire_accept");

	for (int i = 0; i < count; i++)
		fill(&pair->peeks[i], pair->arrivals[i].stream, NULL, 0);
	if (tickwire_peek(pair->server, pair->peeks, count) <= 0)
		return;
	for (const struct tickwire_io *peek = pair->peeks; count--; peek++)
		if (peek->result != -EAGAIN)
			take_request(pair, peek->stream, peek->data,
				     must(peek->result, "tickwire_peek"));
}

static void serve(struct pair *pair)
{
	int count = must(tickwire_poll(pair->server, pair->events, MAX_OPEN), "tickwire_poll");

	pair->taken = 0;
	for (const struct tickwire_event *event = pair->events; count--; event++) {
		must(event->error, "the server's connection");
		if (event->flags & TICKWIRE_ACCEPTABLE)
			accept_all(pair);
		if (event->flags & TICKWIRE_READABLE)
			take_request(pair, event->stream, event->data, event->length);
	}
	if (!pair->taken)
		return;
	must_all(tickwire_consume(pair->server, pair->reads, pair->taken), pair->taken,
		 "tickwire_consume");
	send_all(pair->server, pair->writes, pair->taken);
	must(tickwire_close(pair->server, pair->closing, pair->taken), "tickwire_close");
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
			fill(&pair->reads[read++], event->stream, NULL, 0);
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

	for (size_t i = 0; i < MAX_OPEN; i++)
		pair->dials[i].remote = local;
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

static uint64_t counter_of(struct tickwire_context *context, const char *name)
{
	struct tickwire_counter counters[MAX_COUNTERS];
	int count = must(tickwire_counters(context, counters, MAX_COUNTERS), "tickwire_counters");

	for (int i = 0; i < count && i < MAX_COUNTERS; i++)
		if (!strcmp(counters[i].name, name))
			return counters[i].value;
	errx(1, "there is no counter %s", name);
}

static uint64_t total_of(const struct pair *pair, const char *name)
{
	return counter_of(pair->client, name) + counter_of(pair->server, name);
}

static void report(void *state, uint64_t units)
{
	const struct pair *pair = state;
	uint64_t frames = pair->client_device.in.carried + pair->server_device.in.carried;

	/* After a long wait for its core, one end resends, and the other may have closed by then.
	 */
	if (total_of(pair, "tcp_resets_out") > total_of(pair, "tcp_retransmits"))
		errx(1, "a connection was reset");
	if (total_of(pair, "time_waits_cut_short"))
		errx(1, "TIME-WAIT was cut short for want of streams");
	harness_figure("frames", (double)frames / (double)units);
	harness_figure("time_waits", (double)counter_of(pair->server, "streams_in_time_wait"));
}

const struct work connections_work = { "connections", start, .run = run, .report = report };
