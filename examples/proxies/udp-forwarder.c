// SPDX-License-Identifier: MIT
/*
 * Forwards datagrams to one target, from where they lie. Each client gets a port of its own toward
 * the target, so the port that a reply comes to says whose it is.
 */
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "host.h"

#define FULL_DEVICE_US 1000 /* how long datagrams wait for room before they are dropped */

static const char usage[] =
	"Usage: udp-forwarder --listen [ADDR]:PORT --target ADDR:PORT [OPTION]...\n"
	"Forwards datagrams to the target, and its replies to each client.\n"
	"  --idle SECONDS            when a silent client is forgotten; the default is 60\n"
	"  --clients N               the most at once, by default 1024. A new one then takes\n"
	"                            the place of the longest silent\n";

struct client {
	struct tickwire_address address; /* first, so that a client is its own key */
	tickwire_stream stream;
	uint64_t last_used;
	TAILQ_ENTRY(client) by_age;
};

static struct tickwire_address listening, outward, target;
static unsigned int idle_s = 60, most_clients = 1024;

static struct host host;
static tickwire_stream front;
static void *by_address;
static TAILQ_HEAD(, client) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static unsigned int client_count;
static unsigned long forwarded, returned, dropped;
static uint64_t now;

static int compare(const void *left, const void *right)
{
	const struct tickwire_address *a = left, *b = right;

	return a->ip != b->ip ? (a->ip < b->ip ? -1 : 1) : a->port - b->port;
}

static void forget(struct client *client)
{
	tickwire_close(host.context, &client->stream, 1);
	tdelete(client, &by_address, compare);
	TAILQ_REMOVE(&by_age, client, by_age);
	client_count--;
	free(client);
}

static struct client *admit(const struct tickwire_address *address)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client)
		return NULL;
	if (client_count == most_clients)
		forget(TAILQ_FIRST(&by_age));
	client->address = *address;
	TAILQ_INSERT_TAIL(&by_age, client, by_age);
	client_count++;
	if (!tsearch(client, &by_address, compare) ||
	    tickwire_open_udp(host.context, &outward, NULL, &client->stream)) {
		forget(client);
		return NULL;
	}
	tickwire_set_user(host.context, client->stream, client);
	return client;
}

/* Sends them all to one peer, and returns how many have left. */
static int send_on(struct client *client, tickwire_stream stream, const struct tickwire_address *to,
		   struct tickwire_datagram *datagrams, int count)
{
	uint64_t give_up = 0;
	int sent = 0;

	client->last_used = now;
	TAILQ_REMOVE(&by_age, client, by_age);
	TAILQ_INSERT_TAIL(&by_age, client, by_age);
	for (int i = 0; i < count; i++)
		datagrams[i].peer = *to;
	for (int done = 0; done < count;) {
		int result = tickwire_send_datagrams(host.context, stream, datagrams + done,
						     count - done);

		if (result == -EAGAIN && !give_up)
			give_up = now_us() + FULL_DEVICE_US;
		if (result > 0) {
			sent += result;
			done += result;
		} else if (result != -EAGAIN || now_us() > give_up) {
			done++;
		}
	}
	dropped += count - sent;
	return sent;
}

/* `client` is the one whose port they came to, or NULL for the listening port. */
static void pass_on(struct client *client, struct tickwire_datagram *datagrams, int count)
{
	if (client && same_endpoint(&datagrams->peer, &target)) {
		returned += send_on(client, front, &client->address, datagrams, count);
	} else if (client) {
		dropped += count;
	} else {
		struct client **known = tfind(&datagrams->peer, &by_address, compare);

		client = known ? *known : admit(&datagrams->peer);
		if (client)
			forwarded += send_on(client, client->stream, &target, datagrams, count);
		else
			dropped += count;
	}
}

/* Passes on all that a stream has, in runs from the same sender. */
static void drain(tickwire_stream stream, struct client *client)
{
	struct tickwire_datagram batch[BATCH];
	int count;

	while ((count = tickwire_receive_datagrams(host.context, stream, batch, BATCH, 0)) > 0) {
		for (int first = 0, next = 0; first < count; first = next) {
			while (next < count && same_endpoint(&batch[next].peer, &batch[first].peer))
				next++;
			pass_on(client, batch + first, next - first);
		}
	}
}

static void serve(void)
{
	struct tickwire_event events[BATCH];

	while (running()) {
		int count = host_poll(&host, events);
		struct client *oldest;
		bool requests = false;

		now = now_us();
		for (int i = 0; i < count; i++) {
			if (events[i].stream == front)
				requests = true;
			else
				drain(events[i].stream, events[i].user);
		}
		/* Last, since a new client may push out one that an event points at. */
		if (requests)
			drain(front, NULL);
		while ((oldest = TAILQ_FIRST(&by_age)) &&
		       now - oldest->last_used > idle_s * 1000000ULL)
			forget(oldest);
	}
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", required_argument, NULL, 'l' },
		{ "target", required_argument, NULL, 't' },
		{ "idle", required_argument, NULL, 'i' },
		{ "clients", required_argument, NULL, 'c' },
		HOST_OPTIONS,
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'l')
			listening = parse_endpoint("--listen", optarg, true);
		else if (option == 't')
			target = parse_endpoint("--target", optarg, false);
		else if (option == 'i')
			idle_s = parse_number("--idle", optarg, 1, 86400);
		else if (option == 'c')
			most_clients = parse_number("--clients", optarg, 1, 16384);
		else
			host_option(option, usage);
	}
	if (optind < argc)
		misuse("\"%s\" belongs to no option", argv[optind]);
	if (!listening.port || !target.port)
		misuse("give --listen and --target");
}

int main(int argc, char **argv)
{
	parse_arguments(argc, argv);
	host_at(&listening);
	outward = host_toward(&target);
	host_open(&host);
	checked(tickwire_open_udp(host.context, &listening, NULL, &front));
	start_running(&listening);
	serve();
	tickwire_destroy(host.context);
	printf("%lu forwarded, %lu returned, %lu dropped\n", forwarded, returned, dropped);
	return 0;
}
