// SPDX-License-Identifier: MIT
/* A TCP echo server on the native API. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tickwire/tickwire.h>

#define BATCH 64

static struct tickwire_context *context;
static volatile sig_atomic_t stopped;

static void stop(int number)
{
	stopped = number;
}

static int checked(int result)
{
	if (result < 0) {
		fprintf(stderr, "native-echo: %s\n", tickwire_error());
		exit(1);
	}
	return result;
}

/* Sends the bytes from where they lie. Those that find no room wait there for the next event. */
static void echo(tickwire_stream stream)
{
	struct tickwire_io io = { .stream = stream };

	while (tickwire_peek(context, &io, 1) == 1 && io.result &&
	       tickwire_send(context, &io, 1) == 1) {
		io.length = io.result;
		tickwire_consume(context, &io, 1);
	}
	if (io.result != -EAGAIN)
		tickwire_close(context, &stream, 1);
}

static void serve(tickwire_stream listener, int tap_fd)
{
	struct pollfd tap = { .fd = tap_fd, .events = POLLIN };
	struct tickwire_arrival arrivals[BATCH];
	struct tickwire_event events[BATCH];

	for (unsigned int quiet = 0; !stopped && !(tap.revents & POLLERR); quiet++) {
		int count = tickwire_poll(context, events, BATCH);

		for (int i = 0; i < count; i++, quiet = 0) {
			if (events[i].stream != listener)
				echo(events[i].stream);
			else
				while (tickwire_accept(context, listener, arrivals, BATCH) > 0)
					continue; /* their bytes come as events */
		}
		if (quiet > 1000) /* The card wakes nobody, so there it only naps. */
			poll(&tap, 1, tap_fd < 0 ? 1 : (tickwire_idle_time(context) + 999) / 1000);
	}
}

int main(int argc, char **argv)
{
	struct tickwire_device_config config = { 0 };
	struct tickwire_device_info device;
	tickwire_stream listener;

	if (argc != 4 || (strcmp(argv[1], "--tap") != 0 && strcmp(argv[1], "--card") != 0)) {
		int asked = argc == 2 && strcmp(argv[1], "--help") == 0;

		fputs("Usage: native-echo --tap|--card INTERFACE ADDR:PORT\n",
		      asked ? stdout : stderr);
		return asked ? 0 : 2;
	}
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	checked(tickwire_parse_address(argv[3], &config.address));
	checked(tickwire_create(NULL, &context));
	checked(strcmp(argv[1], "--tap") == 0 ? tickwire_add_tap(context, argv[2], &config)
					      : tickwire_add_card(context, argv[2], 0));
	checked(tickwire_listen(context, &config.address, NULL, &listener));
	tickwire_describe_device(context, 0, &device);
	fprintf(stderr, "listening on %s\n", argv[3]);
	serve(listener, device.fd);
	tickwire_destroy(context);
	return !stopped;
}
