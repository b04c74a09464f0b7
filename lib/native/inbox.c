// SPDX-License-Identifier: MIT
#include "native/inbox.h"

#include <stdlib.h>

#include "native/address.h"
#include "native/context.h"
#include "native/endpoint.h"
#include "native/open.h"

#define USUAL_LIMIT TW_KIB(256)

/* In the queue, before each payload. No record spans two chunks, so each can be lent. */
struct record {
	uint32_t length; /* REST_OF_CHUNK if it is only padding */
	uint16_t port;
	uint32_t ip;
} __attribute__((aligned(16)));

#define REST_OF_CHUNK UINT32_MAX

TW_EXPORT int tickwire_open_udp(struct tickwire_context *context,
				const struct tickwire_address *local,
				const struct tickwire_options *options, tickwire_stream *stream)
{
	int error = stream ? tw_enter(context) : tw_fail_null("place for the stream");
	struct tw_endpoint *endpoint;
	struct tw_inbox *inbox;

	if (error)
		return error;
	options = options ?: &tw_usual_options;
	inbox = calloc(1, sizeof(*inbox));
	error = inbox ? tw_bind(context, TW_ENDPOINT_UDP, local, options, &endpoint)
		      : tw_raw_fail(ENOMEM, "there is no memory for a stream. Free some");
	if (error) {
		free(inbox);
		return tw_leave(context, error);
	}
	inbox->first = inbox->end = inbox->fresh;
	inbox->limit = options->receive_buffer ?: USUAL_LIMIT;
	endpoint->inbox = inbox;
	*stream = tw_endpoint_hand_over(context, endpoint);
	return tw_leave(context, 0);
}

void tw_inbox_free(struct tickwire_context *context, struct tw_inbox *inbox)
{
	tw_stream_clear(&context->pool, &inbox->queue);
	free(inbox);
}

static size_t record_bytes(uint32_t length)
{
	return (2 * sizeof(struct record) + length - 1) & ~(sizeof(struct record) - 1);
}

static size_t rest_of_chunk(uint64_t position)
{
	return TW_CHUNK_BYTES - position % TW_CHUNK_BYTES;
}

static struct record *record_at(const struct tickwire_context *context,
				const struct tw_inbox *inbox, uint64_t position)
{
	size_t bytes = sizeof(struct record);

	return (void *)tw_stream_span(&context->pool, &inbox->queue, position, &bytes);
}

/* As on Linux, the datagram that crosses the limit is still taken. */
static void enqueue(struct tickwire_context *context, struct tw_inbox *inbox,
		    const struct tickwire_datagram *datagram)
{
	struct tw_stream *queue = &inbox->queue;
	size_t bytes = record_bytes(datagram->length);
	uint64_t at =
		queue->tail + (bytes > rest_of_chunk(queue->tail) ? rest_of_chunk(queue->tail) : 0);
	struct record *record;

	if (queue->tail - inbox->read >= inbox->limit || bytes > TW_CHUNK_BYTES ||
	    tw_stream_reserve(&context->pool, queue, at + bytes)) {
		context->counters.drop_datagram_no_room++;
		return;
	}
	if (at != queue->tail)
		record_at(context, inbox, queue->tail)->length = REST_OF_CHUNK;
	record = record_at(context, inbox, at);
	*record = (struct record){ datagram->length, datagram->peer.port, datagram->peer.ip };
	memmove(record + 1, datagram->data, datagram->length);
	queue->tail = at + bytes;
	context->counters.datagrams_queued++;
}

static void take_back_lent(struct tickwire_context *context, struct tw_inbox *inbox)
{
	if (inbox->queue.head != inbox->read) {
		inbox->queue.head = inbox->read;
		tw_stream_trim(&context->pool, &inbox->queue, false);
	}
}

void tw_inbox_keep(struct tickwire_context *context, struct tw_inbox *inbox)
{
	if (!context->shared)
		take_back_lent(context, inbox);
	for (; inbox->first < inbox->end; inbox->first++)
		enqueue(context, inbox, inbox->first);
	inbox->first = inbox->end = inbox->fresh;
}

/* In a shared context, another thread's poll could take the frames from under the reader. */
void tw_inbox_added(struct tickwire_context *context, struct tw_endpoint *endpoint, uint32_t count)
{
	struct tw_inbox *inbox = endpoint->inbox;

	inbox->end += count;
	context->counters.datagrams_in += count;
	if (context->shared)
		tw_inbox_keep(context, inbox);
	tw_endpoint_defer(context, endpoint);
	tw_endpoint_announce(context, endpoint, TICKWIRE_READABLE);
}

uint32_t tw_inbox_room(struct tickwire_context *context, struct tw_inbox *inbox)
{
	if (inbox->end == inbox->fresh + TICKWIRE_BURST)
		tw_inbox_keep(context, inbox);
	return inbox->fresh + TICKWIRE_BURST - inbox->end;
}

void tw_inbox_add(struct tickwire_context *context, struct tw_endpoint *endpoint,
		  const struct tw_packet *packet)
{
	tw_inbox_room(context, endpoint->inbox);
	*endpoint->inbox->end =
		(struct tickwire_datagram){ (void *)packet->udp.data, packet->udp.length,
					    tw_remote_address(&packet->tuple) };
	tw_inbox_added(context, endpoint, 1);
}

/* Looks at the oldest that has not been read. Returns the position after it if it is queued. */
static uint64_t oldest(const struct tickwire_context *context, const struct tw_inbox *inbox,
		       struct tickwire_datagram *datagram)
{
	uint64_t at = inbox->read;
	struct record *record;

	if (at == inbox->queue.tail) {
		*datagram = *inbox->first;
		return 0;
	}
	if (record_at(context, inbox, at)->length == REST_OF_CHUNK)
		at += rest_of_chunk(at);
	record = record_at(context, inbox, at);
	*datagram = (struct tickwire_datagram){ record + 1,
						record->length,
						{ .port = record->port, .ip = record->ip } };
	return at + record_bytes(record->length);
}

static bool has_more(const struct tw_inbox *inbox)
{
	return inbox->read != inbox->queue.tail || inbox->first != inbox->end;
}

static int read_one(const struct tickwire_context *context, struct tw_inbox *inbox,
		    struct tickwire_datagram *to, bool copy)
{
	struct tickwire_datagram datagram;
	uint64_t next = oldest(context, inbox, &datagram);

	if (copy) {
		if (!to->data || datagram.length > to->length)
			return to->data ? -EMSGSIZE : -EINVAL;
		datagram.data = memmove(to->data, datagram.data, datagram.length);
	}
	*to = datagram;
	if (next)
		inbox->read = next;
	else
		inbox->first++;
	return 0;
}

static int read_some(struct tickwire_context *context, struct tw_inbox *inbox,
		     struct tickwire_datagram *datagrams, uint32_t room, bool copy)
{
	uint32_t count = 0;
	int error = 0;

	take_back_lent(context, inbox);
	if (!copy && room && inbox->read == inbox->queue.tail) {
		count = tw_min(room, (uint32_t)(inbox->end - inbox->first));
		memmove(datagrams, inbox->first, count * sizeof(*datagrams));
		inbox->first += count;
	}
	while (count < room && has_more(inbox) &&
	       !(error = read_one(context, inbox, &datagrams[count], copy)))
		count++;
	return count ? (int)count : error;
}

TW_EXPORT int tickwire_receive_datagrams(struct tickwire_context *context, tickwire_stream stream,
					 struct tickwire_datagram *datagrams, unsigned int room,
					 unsigned int flags)
{
	int result = flags & ~TICKWIRE_COPY ? -EINVAL : tw_enter_with(context, datagrams, room);
	struct tw_endpoint *endpoint;

	if (result)
		return result;
	endpoint = tw_endpoint_of(context, stream);
	if (!endpoint || endpoint->kind != TW_ENDPOINT_UDP)
		return tw_leave(context, endpoint ? -EINVAL : -EBADF);
	result = read_some(context, endpoint->inbox, datagrams, room, flags & TICKWIRE_COPY);
	if (endpoint->inbox->queue.head != endpoint->inbox->read)
		tw_endpoint_defer(context, endpoint);
	/* So that one call for each event is enough. */
	if (has_more(endpoint->inbox))
		tw_endpoint_announce(context, endpoint, TICKWIRE_READABLE);
	return tw_leave(context, result);
}
