// SPDX-License-Identifier: MIT
/*
 * A proxy on a router, which neither end can see. The handshake passes through with its own
 * addresses and sequence numbers. After that the proxy acknowledges each end on the other's behalf
 * and resends from its own buffer, so a loss on one side is never felt on the other.
 */
#include <stdio.h>
#include <stdlib.h>

#include "host.h"
#include "relay.h"

static const char usage[] =
	"Usage: transparent-proxy --server ADDR:PORT [OPTION]...\n"
	"Takes over the TCP connections to a server that pass through the ports of the card.\n"
	"  --buffer BYTES            for each direction of each connection; by default it grows\n";

static struct tickwire_address server;
static struct tickwire_options options = { .keepalive_s = 60 };
static unsigned long requests;

static void release(struct pair *pair)
{
	free(pair);
}

static void pass_requests_on(struct relay *relay, const struct tickwire_arrival *arrivals,
			     int count)
{
	struct tickwire_dial dials[BATCH];
	unsigned int ready = 0;

	for (int i = 0; i < count; i++) {
		struct pair *pair = malloc(sizeof(*pair));

		if (!pair) {
			tickwire_reject(relay->context, &arrivals[i].stream, 1);
			continue;
		}
		relay_begin(relay, pair, arrivals[i].stream);
		dials[ready++] = (struct tickwire_dial){ .on_behalf_of = arrivals[i].stream,
							 .user = &pair->server };
	}
	tickwire_connect(relay->context, &options, dials, ready);
	for (unsigned int i = 0; i < ready; i++) {
		struct side *side = dials[i].user;

		if (dials[i].result < 0)
			relay_abandon(relay, side->pair);
		else
			side->stream = dials[i].stream;
	}
	requests += count;
}

/* A dial that fails ends its pair like any other failure, which refuses the client. */
static void serve(struct host *host, tickwire_stream listener)
{
	struct relay relay = { .context = host->context, .release = release };
	struct tickwire_arrival arrivals[BATCH];
	struct tickwire_event events[BATCH];

	while (running()) {
		int count = host_poll(host, events), arrived;

		for (int i = 0; i < count; i++) {
			if (events[i].stream != listener)
				relay_note(&relay, &events[i]);
			else
				while ((arrived = tickwire_accept(host->context, listener, arrivals,
								  BATCH)) > 0)
					pass_requests_on(&relay, arrivals, arrived);
		}
		relay_run(&relay);
	}
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option known[] = {
		{ "server", required_argument, NULL, 's' },
		{ "buffer", required_argument, NULL, 'b' },
		HOST_OPTIONS,
	};

	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		if (option == 's' && server.port)
			misuse("give one --server, and run another proxy for the next");
		else if (option == 's')
			server = parse_endpoint("--server", optarg, false);
		else if (option == 'b')
			relay_limit_buffers(&options, optarg);
		else
			host_option(option, usage);
	}
	if (optind < argc)
		misuse("\"%s\" belongs to no option", argv[optind]);
	if (!server.port)
		misuse("give --server");
}

int main(int argc, char **argv)
{
	const struct tickwire_address any = { 0 };
	struct tickwire_options transparent;
	tickwire_stream listener;
	struct host host;

	parse_arguments(argc, argv);
	host_at(&any);
	host_toward(&server);
	host_open(&host);
	transparent = options;
	transparent.flags |= TICKWIRE_TRANSPARENT;
	checked(tickwire_listen(host.context, &server, &transparent, &listener));
	start_running(&server);
	serve(&host, listener);
	tickwire_destroy(host.context);
	printf("%lu requests passed on\n", requests);
	return 0;
}
