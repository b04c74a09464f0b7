// SPDX-License-Identifier: MIT
/*
 * A TCP load balancer. Each thread has a context of its own, with a share of the listening port.
 * A client's bytes stay unread until a backend has answered, so a dead one costs it only time.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"
#include "host.h"
#include "relay.h"

#define MAX_THREADS    64
#define PROBE_EVERY_US 1000000

static const char usage[] =
	"Usage: balancer --listen [ADDR]:PORT --backend ADDR:PORT... [OPTION]...\n"
	"Shares TCP connections among backends, on the ports of the card that they need.\n"
	"  --algorithm NAME          round-robin (the default), ip-hash or least-connected\n"
	"  --threads N               each has its own stack on the card; the default is 1\n"
	"  --timeout MS              how long a backend may leave a SYN or data unanswered;\n"
	"                            the default is 3000\n"
	"  --buffer BYTES            for each direction of each connection; by default it grows\n";

/* A client and its backend. With no client, it is a probe of a dead backend. */
struct session {
	struct pair pair;
	struct backend *backend;
	uint64_t tried;
	uint32_t client_ip;
};

struct worker {
	_Alignas(64) struct host host;
	struct relay relay;
	tickwire_stream listener;
	pthread_t thread;
};

static struct tickwire_address listening;
static struct tickwire_options to_backends = { .timeout_ms = 3000, .keepalive_s = 60 };
static enum algorithm algorithm;
static unsigned int thread_count = 1;
static struct worker workers[MAX_THREADS];

static void release(struct pair *pair)
{
	struct session *session = (struct session *)pair;

	if (!pair->client.stream)
		session->backend->probed = false;
	else if (session->backend)
		session->backend->open--;
	free(session);
}

/* Gives up the session's backend, if it has one. With no other left, it resets the client. */
static bool choose_next(struct relay *relay, struct session *session)
{
	if (session->pair.client.stream) {
		if (session->backend)
			session->backend->open--;
		session->backend = backend_choose(algorithm, session->client_ip, &session->tried);
		if (session->backend)
			return true;
	}
	relay_abandon(relay, &session->pair);
	return false;
}

/* Dials each session's backend, and after a failure the next. */
static void dial(struct relay *relay, struct session **sessions, unsigned int count)
{
	struct tickwire_dial dials[BATCH];

	while (count) {
		unsigned int again = 0;

		for (unsigned int i = 0; i < count; i++)
			dials[i] = (struct tickwire_dial){ .remote = sessions[i]->backend->address,
							   .user = &sessions[i]->pair.server };
		tickwire_connect(relay->context, &to_backends, dials, count);
		for (unsigned int i = 0; i < count; i++) {
			int error = dials[i].result;

			sessions[i]->pair.server.stream = error < 0 ? 0 : dials[i].stream;
			/* Our own want of ports or memory says nothing about the backend. */
			if (error == -ENETUNREACH || error == -EHOSTUNREACH)
				backend_report(sessions[i]->backend, error);
			if (error < 0 && choose_next(relay, sessions[i]))
				sessions[again++] = sessions[i];
		}
		count = again;
	}
}

static void accept_clients(struct relay *relay, tickwire_stream listener)
{
	struct tickwire_arrival arrivals[BATCH];
	struct session *sessions[BATCH];
	int count;

	while ((count = tickwire_accept(relay->context, listener, arrivals, BATCH)) > 0) {
		unsigned int ready = 0;

		for (int i = 0; i < count; i++) {
			struct session *session = calloc(1, sizeof(*session));

			if (!session) {
				tickwire_reject(relay->context, &arrivals[i].stream, 1);
				continue;
			}
			relay_begin(relay, &session->pair, arrivals[i].stream);
			session->client_ip = arrivals[i].remote.ip;
			if (choose_next(relay, session))
				sessions[ready++] = session;
		}
		dial(relay, sessions, ready);
	}
}

static void probe_the_dead(struct relay *relay)
{
	for (struct backend *backend = backends; backend < backends + backend_count; backend++) {
		struct session *probe;

		if (!backend->dead || backend->probed || !(probe = calloc(1, sizeof(*probe))))
			continue;
		relay_begin(relay, &probe->pair, 0);
		probe->backend = backend;
		backend->probed = true;
		dial(relay, &probe, 1);
	}
}

/* Takes the outcome of a dial. Returns whether the session must go on to another backend. */
static bool settle(struct relay *relay, struct session *session, const struct tickwire_event *event)
{
	bool failed = event->flags & TICKWIRE_FAILED;

	backend_report(session->backend, event->flags & TICKWIRE_CONNECTED ? 0 : event->error);
	if (failed || !session->pair.client.stream) {
		tickwire_close(relay->context, &event->stream, 1);
		session->pair.server.stream = 0;
		return true;
	}
	session->backend->served++;
	relay_note(relay, event);
	return false;
}

static void handle(struct worker *worker, const struct tickwire_event *events, int count)
{
	struct relay *relay = &worker->relay;
	struct session *unserved[BATCH];
	unsigned int unserved_count = 0, ready = 0;

	for (const struct tickwire_event *event = events; event < events + count; event++) {
		struct side *side = event->user;

		if (event->stream == worker->listener)
			accept_clients(relay, worker->listener);
		else if (side->pair->joined || side == &side->pair->client)
			relay_note(relay, event);
		else if (settle(relay, (struct session *)side->pair, event))
			unserved[unserved_count++] = (struct session *)side->pair;
	}
	/* A session that is over has lost its client too, and the relay will release it. */
	for (unsigned int i = 0; i < unserved_count; i++)
		if (!unserved[i]->pair.over && choose_next(relay, unserved[i]))
			unserved[ready++] = unserved[i];
	relay_run(relay);
	dial(relay, unserved, ready);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct tickwire_event events[BATCH];
	uint64_t next_probe = 0;

	while (running()) {
		handle(worker, events, host_poll(&worker->host, events));
		if (worker == workers && now_us() >= next_probe) {
			probe_the_dead(&worker->relay);
			next_probe = now_us() + PROBE_EVERY_US;
		}
	}
	tickwire_destroy(worker->host.context);
	return NULL;
}

static void open_worker(struct worker *worker)
{
	struct tickwire_options options = to_backends;

	options.timeout_ms = 0;
	options.share = worker - workers;
	options.shares = thread_count;
	host_open(&worker->host);
	worker->relay = (struct relay){ .context = worker->host.context, .release = release };
	checked(tickwire_listen(worker->host.context, &listening, &options, &worker->listener));
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", required_argument, NULL, 'l' },
		{ "backend", required_argument, NULL, 'b' },
		{ "algorithm", required_argument, NULL, 'a' },
		{ "threads", required_argument, NULL, 'n' },
		{ "timeout", required_argument, NULL, 't' },
		{ "buffer", required_argument, NULL, 's' },
		HOST_OPTIONS,
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'l')
			listening = parse_endpoint("--listen", optarg, true);
		else if (option == 'b')
			backend_add(parse_endpoint("--backend", optarg, false));
		else if (option == 'a')
			algorithm = parse_choice("--algorithm", optarg, ALGORITHMS);
		else if (option == 'n')
			thread_count = parse_number("--threads", optarg, 1, MAX_THREADS);
		else if (option == 't')
			to_backends.timeout_ms = parse_number("--timeout", optarg, 1, 3600000);
		else if (option == 's')
			relay_limit_buffers(&to_backends, optarg);
		else
			host_option(option, usage);
	}
	if (optind < argc)
		misuse("\"%s\" belongs to no option: each backend needs its --backend",
		       argv[optind]);
	if (!listening.port || !backend_count)
		misuse("give --listen and at least one --backend");
	if (thread_count > 1 && host_has_taps())
		misuse("only the card can share a port among threads: drop --threads or --tap");
}

int main(int argc, char **argv)
{
	parse_arguments(argc, argv);
	host_at(&listening);
	for (unsigned int i = 0; i < backend_count; i++)
		host_toward(&backends[i].address);
	for (unsigned int i = 0; i < thread_count; i++)
		open_worker(&workers[i]);
	start_running(&listening);
	for (unsigned int i = 1; i < thread_count; i++)
		if ((errno = pthread_create(&workers[i].thread, NULL, work, &workers[i])))
			fail("cannot start a thread: %s. Ask for fewer", strerror(errno));
	work(&workers[0]);
	for (unsigned int i = 1; i < thread_count; i++)
		pthread_join(workers[i].thread, NULL);
	for (const struct backend *backend = backends; backend < backends + backend_count;
	     backend++)
		printf("%s served %lu\n", show(&backend->address).text, backend->served);
	return 0;
}
