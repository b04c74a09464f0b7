// SPDX-License-Identifier: MIT
#include "relay.h"

#include <errno.h>

static struct side *opposite(struct side *side)
{
	return side == &side->pair->client ? &side->pair->server : &side->pair->client;
}

void relay_limit_buffers(struct tickwire_options *options, const char *bytes)
{
	options->send_buffer = parse_number("--buffer", bytes, 4096, 3 << 20);
	options->receive_buffer = options->send_buffer;
}

void relay_begin(struct relay *relay, struct pair *pair, tickwire_stream client)
{
	*pair = (struct pair){ .client = { .stream = client, .pair = pair }, .server.pair = pair };
	if (client)
		tickwire_set_user(relay->context, client, &pair->client);
}

void relay_abandon(struct relay *relay, struct pair *pair)
{
	const tickwire_stream streams[] = { pair->client.stream, pair->server.stream };

	tickwire_reject(relay->context, streams, 2);
	relay->release(pair);
}

/* The pair stays until the end of the run, since other events of this poll may point at it. */
static void finish(struct relay *relay, struct pair *pair, bool broken)
{
	if (!pair->over)
		relay->over[relay->over_count++] = pair;
	pair->over = true;
	pair->broken |= broken;
}

static void list(struct relay *relay, struct side *source)
{
	if (source->listed || source->ended || !source->pair->joined)
		return;
	source->listed = true;
	relay->sources[relay->source_count++] = source;
}

void relay_note(struct relay *relay, const struct tickwire_event *event)
{
	struct side *side = event->user;

	if (event->flags & TICKWIRE_CONNECTED && side == &side->pair->server)
		side->pair->joined = true;
	/* What came before a reset is passed on first, as far as there is room. */
	if (event->flags & (TICKWIRE_READABLE | TICKWIRE_ENDED | TICKWIRE_FAILED))
		list(relay, side);
	if (event->flags & (TICKWIRE_CONNECTED | TICKWIRE_WRITABLE | TICKWIRE_FAILED))
		list(relay, opposite(side));
	side->whole |= event->flags & TICKWIRE_ENDED;
	/* A sender that has finished may go, however long the reader takes. */
	if (event->flags & TICKWIRE_FAILED && !(side->whole && side->pair->joined))
		finish(relay, side->pair, true);
}

/* Returns whether the source may have more to pass on now. */
static bool note_sent(struct relay *relay, struct side *source, const struct tickwire_io *sent)
{
	if (sent->result == -EAGAIN)
		return false;
	/* A FIN for one that has gone is no loss. */
	if (sent->flags & TICKWIRE_END) {
		source->ended = true;
		if (opposite(source)->ended)
			finish(relay, source->pair, false);
	} else if (sent->result < 0) {
		finish(relay, source->pair, true);
	}
	return sent->result > 0 && (uint32_t)sent->result == sent->length;
}

/* Moves one run of bytes from each source, in three calls, and keeps those that may have more. */
static void move_once(struct relay *relay)
{
	struct tickwire_io in[2 * BATCH], out[2 * BATCH];
	struct side **sources = relay->sources;
	unsigned int count = relay->source_count, sending = 0, taken = 0;

	for (unsigned int i = 0; i < count; i++)
		in[i] = (struct tickwire_io){ .stream = sources[i]->stream };
	tickwire_peek(relay->context, in, count);
	for (unsigned int i = 0; i < count; i++) {
		sources[i]->listed = false;
		/* A failure has an event of its own. */
		if (in[i].result < 0)
			continue;
		out[sending] = (struct tickwire_io){
			.stream = opposite(sources[i])->stream,
			.data = in[i].data,
			.length = in[i].result,
			.flags = in[i].result ? 0 : TICKWIRE_END,
		};
		sources[sending++] = sources[i];
	}
	tickwire_send(relay->context, out, sending);
	relay->source_count = 0;
	for (unsigned int i = 0; i < sending; i++) {
		if (out[i].result > 0)
			in[taken++] = (struct tickwire_io){ .stream = sources[i]->stream,
							    .length = out[i].result };
		if (note_sent(relay, sources[i], &out[i]))
			list(relay, sources[i]);
	}
	tickwire_consume(relay->context, in, taken);
}

static void end_pairs(struct relay *relay, bool broken)
{
	tickwire_stream streams[2 * BATCH];
	unsigned int count = 0;

	for (unsigned int i = 0; i < relay->over_count; i++) {
		if (relay->over[i]->broken == broken) {
			streams[count++] = relay->over[i]->client.stream;
			streams[count++] = relay->over[i]->server.stream;
		}
	}
	if (count)
		(broken ? tickwire_reject : tickwire_close)(relay->context, streams, count);
}

void relay_run(struct relay *relay)
{
	while (relay->source_count)
		move_once(relay);
	end_pairs(relay, false);
	end_pairs(relay, true);
	while (relay->over_count)
		relay->release(relay->over[--relay->over_count]);
}
