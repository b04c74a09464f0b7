// SPDX-License-Identifier: MIT
/*
 * An echo server with `settings.peers` connections in one context. Each has had one request before
 * any is measured. A round is the ACKs of the last burst's echoes, and then a burst of requests on
 * connections that are drawn at random from all.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../clients.h"
#include "card/random.h"
#include "subject.h"

struct server {
	struct memory_device device;
	struct cable out;
	struct clients clients;
	struct tickwire_context *context;
	tickwire_stream listener;
	uint32_t accepted;
	uint64_t random;
	double resident_before;
	struct tickwire_event events[BURST];
	struct tickwire_arrival arrivals[BURST];
	struct tickwire_io items[BURST];
};

static double resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[128];

	if (!file || !fgets(line, sizeof(line), file))
		err(1, "/proc/self/statm");
	fclose(file);
	return strtod(line + strcspn(line, " "), NULL) * getpagesize();
}

/* Returns how many requests it has answered. */
static unsigned int serve(struct server *server)
{
	struct tickwire_context *context = server->context;
	int count = must(tickwire_poll(context, server->events, BURST), "tickwire_poll");
	unsigned int ready = 0;

	for (const struct tickwire_event *event = server->events; count--; event++) {
		must(event->error, "a connection");
		if (event->flags & TICKWIRE_ACCEPTABLE)
			server->accepted += must(
				tickwire_accept(context, server->listener, server->arrivals, BURST),
				"tickwire_accept");
		if (event->length)
			server->items[ready++] =
				(struct tickwire_io){ event->stream, (void *)event->data,
						      .length = event->length };
	}
	if (ready) {
		must_all(tickwire_send(context, server->items, ready), ready, "tickwire_send");
		must_all(tickwire_consume(context, server->items, ready), ready,
			 "tickwire_consume");
	}
	return ready;
}

static void settle(struct server *server)
{
	for (unsigned int turns = 0; server->clients.waiting; harness_spin(&turns)) {
		serve(server);
		clients_hear(&server->clients);
	}
}

/* The first client goes alone, since its answer waits for ARP. */
static void for_all(struct server *server, void (*step)(struct clients *, uint32_t))
{
	for (uint32_t number = 0; number < settings.peers; number++) {
		step(&server->clients, number);
		if (number % BURST == 0)
			settle(server);
	}
	settle(server);
}

static void *start(void)
{
	const struct tickwire_address local = address_of(SUBJECT_ADDRESS, CLIENTS_PORT);
	struct server *server = harness_allocate(sizeof(*server));

	if (settings.peers < BURST || settings.threads > 1)
		errx(2, "idle needs one thread, and peers=%d or more", BURST);
	clients_start(&server->clients, settings.peers);
	server->resident_before = resident_bytes();
	server->context = context_behind(&server->clients.gateway, &server->device, &server->out,
					 settings.peers + BURST);
	if (tickwire_listen(server->context, &local, NULL, &server->listener))
		errx(1, "%s", tickwire_error());
	for_all(server, clients_connect);
	for_all(server, clients_ask);
	must_all(server->accepted, settings.peers, "tickwire_accept");
	return server;
}

static void prepare(void *state)
{
	struct server *server = state;

	while (server->clients.waiting < BURST) {
		uint32_t number = seeded_next(&server->random) % settings.peers;

		if (!server->clients.all[number].waiting)
			clients_ask(&server->clients, number);
	}
}

static unsigned int run(void *state)
{
	for (unsigned int done = 0, turns = 0; done < BURST; harness_spin(&turns))
		done += serve(state);
	return BURST;
}

static void check(void *state)
{
	struct server *server = state;

	clients_hear(&server->clients);
	if (server->clients.waiting)
		errx(1, "%u requests have no answer", server->clients.waiting);
}

static void report(void *state, uint64_t units)
{
	const struct server *server = state;

	(void)units;
	harness_figure("bytes", (resident_bytes() - server->resident_before) / settings.peers);
}

const struct work idle_work = { "idle", start, prepare, run, check, report };
