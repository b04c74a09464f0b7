// SPDX-License-Identifier: MIT
/*
 * A TCP echo server on the native API that never sleeps, for the probe.
 *
 *	native-spin INTERFACE PORT
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>

#include "tickwire/tickwire.h"

#define BATCH 32

static int checked(int result)
{
	if (result < 0)
		errx(1, "%s", tickwire_error());
	return result;
}

/* What is left after the event's own bytes: more runs, a full buffer, or the end. */
static void drain(struct tickwire_context *context, struct tickwire_io *io)
{
	while (io->result >= 0) {
		io->length = io->result;
		tickwire_consume(context, io, 1);
		if (!tickwire_peek(context, io, 1) || !io->result)
			break;
		tickwire_send(context, io, 1);
	}
	if (io->result != -EAGAIN)
		tickwire_close(context, &io->stream, 1);
}

static _Noreturn void serve(struct tickwire_context *context, tickwire_stream listener)
{
	struct tickwire_arrival arrivals[BATCH];
	struct tickwire_event events[BATCH];
	struct tickwire_io io = { 0 };

	for (;;) {
		int count = tickwire_poll(context, events, BATCH);

		for (const struct tickwire_event *event = events; count > 0; count--, event++) {
			if (event->stream == listener) {
				tickwire_accept(context, listener, arrivals, BATCH);
				continue;
			}
			io.stream = event->stream;
			io.data = (void *)event->data;
			io.length = event->length;
			tickwire_send(context, &io, 1);
			drain(context, &io);
		}
	}
}

int main(int argc, char **argv)
{
	struct tickwire_context *context;
	struct tickwire_address local;
	tickwire_stream listener;
	char text[TICKWIRE_ADDRESS_TEXT];

	if (argc != 3)
		errx(2, "give an interface and a port");
	snprintf(text, sizeof(text), ":%s", argv[2]);
	checked(tickwire_parse_address(text, &local));
	checked(tickwire_create(NULL, &context));
	checked(tickwire_add_card(context, argv[1], 0));
	checked(tickwire_listen(context, &local, NULL, &listener));
	serve(context, listener);
}
