// SPDX-License-Identifier: MIT
/*
 * native-card PORT CONTEXTS [main]: echoes TCP and UDP on tw1 through the native API, with a thread
 * and a share of the port for each context. A datagram can also be an order to its context:
 *
 *   "dial ADDRESS:PORT"  connects there, and echoes on that connection
 *   "seal"               has Linux kill the process at that thread's next system call
 *   "who"                is answered with the context's number
 *
 * If the listener or the UDP stream fails, or a connection is aborted, it prints which and why.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <tickwire/tickwire.h>
#include <unistd.h>

#define MOST_CONTEXTS 9
#define BATCH	      16

struct server {
	struct tickwire_context *context;
	tickwire_stream listener;
	tickwire_stream udp;
	char name;
	bool sealed;
};

static void check(int result)
{
	if (result < 0)
		errx(1, "%s (%s)", tickwire_error(), strerror(-result));
}

static void echo(struct tickwire_context *context, tickwire_stream stream)
{
	struct tickwire_io io = { .stream = stream };

	while (tickwire_peek(context, &io, 1), io.result > 0) {
		tickwire_send(context, &io, 1);
		if (io.result <= 0)
			break;
		io.length = io.result;
		tickwire_consume(context, &io, 1);
	}
	if (io.result != -EAGAIN)
		tickwire_close(context, &stream, 1);
}

static void dial(struct server *server, const char *address)
{
	struct tickwire_dial dial = { 0 };

	check(tickwire_parse_address(address, &dial.remote));
	tickwire_connect(server->context, NULL, &dial, 1);
	check(dial.result);
}

static void seal(struct server *server)
{
	static struct sock_filter kill_always = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &kill_always }))
		err(1, "seccomp");
	server->sealed = true;
}

static void answer_datagrams(struct server *server)
{
	for (;;) {
		char text[2048] = "";
		struct tickwire_datagram datagram = { .data = text, .length = sizeof(text) - 1 };

		if (tickwire_receive_datagrams(server->context, server->udp, &datagram, 1,
					       TICKWIRE_COPY) < 1)
			return;
		if (!strncmp(text, "dial ", strlen("dial ")))
			dial(server, text + strlen("dial "));
		else if (!strcmp(text, "seal"))
			seal(server);
		else if (!strcmp(text, "who"))
			memset(text, server->name, datagram.length);
		while (tickwire_send_datagrams(server->context, server->udp, &datagram, 1) ==
		       -EAGAIN)
			;
	}
}

static void report(const struct server *server, const struct tickwire_event *event)
{
	const char *which = event->stream == server->udp	? "udp"
			    : event->stream == server->listener ? "listener"
								: "connection";

	if (event->error != -ENODEV && event->error != -ECONNABORTED)
		return;
	printf("%s %s\n", which, strerrorname_np(-event->error));
	fflush(stdout);
}

static void *serve(void *argument)
{
	struct server *server = argument;
	struct tickwire_arrival arrivals[BATCH];
	struct tickwire_event events[BATCH];

	for (;;) {
		int count = tickwire_poll(server->context, events, BATCH);

		check(count);
		for (int i = 0; i < count; i++) {
			report(server, &events[i]);
			if (events[i].stream == server->udp)
				answer_datagrams(server);
			else if (events[i].stream != server->listener)
				echo(server->context, events[i].stream);
			else
				while (tickwire_accept(server->context, server->listener, arrivals,
						       BATCH) > 0)
					;
		}
		/* The test's other commands need the guest's processors too. */
		if (!count && !server->sealed)
			usleep(1000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct server servers[MOST_CONTEXTS];
	struct tickwire_address local = { 0 };
	struct tickwire_options options = { 0 };
	pthread_t thread;

	if (argc > 2)
		options.shares = strtol(argv[2], NULL, 10);
	if (!options.shares || options.shares > MOST_CONTEXTS)
		errx(2, "usage: native-card PORT CONTEXTS [main]");
	local.port = htons(strtol(argv[1], NULL, 10));
	for (; options.share < options.shares; options.share++) {
		struct server *server = &servers[options.share];

		server->name = (char)('0' + options.share);
		check(tickwire_create(NULL, &server->context));
		check(tickwire_add_card(server->context, "tw1", argc > 3 ? TICKWIRE_MAIN_RING : 0));
		check(tickwire_listen(server->context, &local, &options, &server->listener));
		check(tickwire_open_udp(server->context, &local, &options, &server->udp));
		if (pthread_create(&thread, NULL, serve, server))
			errx(1, "cannot start a thread");
	}
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
