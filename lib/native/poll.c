// SPDX-License-Identifier: MIT
/*
 * One turn of a context: timers, what the last turn left, new frames, and then the news. Frames
 * that wait in a batch point into chunks, so they leave before any ACK can give those back.
 */
#include "native/card_receive.h"
#include "native/connection.h"
#include "native/inbox.h"
#include "native/input.h"
#include "native/neighbour.h"
#include "native/wheel.h"

#define TICK_US		(1U << TW_TICK_SHIFT)
#define LONGEST_IDLE_US 1000000UL

static TW_APART void do_chores(struct tickwire_context *context)
{
	struct tw_endpoint *due;

	context->chores_at = (context->io.now | (TICK_US - 1)) + 1;
	if (context->only_cards)
		context->chores_at_tsc = __builtin_ia32_rdtsc() + TICK_US * context->tsc_per_us;
	tw_cards_tend(context);
	tw_neighbours_run(context);
	while ((due = tw_wheel_next(context)))
		tw_connection_expire(context, due);
	while ((due = context->wheel.lingering) && due->timer_at <= context->io.now)
		tw_endpoint_free(context, due);
}

/* In the order in which they came, so that ACKs and data leave in the order of their causes. */
static struct tw_endpoint *take_pending(struct tickwire_context *context)
{
	struct tw_endpoint *oldest = NULL;

	while (context->pending) {
		struct tw_endpoint *endpoint = context->pending;

		context->pending = endpoint->next_pending;
		endpoint->next_pending = oldest;
		oldest = endpoint;
	}
	return oldest;
}

static void flush_pending(struct tickwire_context *context)
{
	struct tw_endpoint *next = take_pending(context);

	while (next) {
		struct tw_endpoint *endpoint = next;

		next = endpoint->next_pending;
		endpoint->is_pending = false;
		if (tw_unlikely(endpoint->in_grace)) {
			endpoint->in_grace = false;
			tw_endpoint_defer(context, endpoint);
		} else if (endpoint->kind == TW_ENDPOINT_CONNECTION) {
			tw_connection_flush(context, endpoint);
		} else if (endpoint->kind == TW_ENDPOINT_UDP) {
			tw_inbox_keep(context, endpoint->inbox);
		}
	}
}

/* Only a pool that has ever been nearly full needs a closer look. */
static void judge_memory(struct tickwire_context *context)
{
	if (tw_likely(context->pool_state.high_water < context->plenty))
		return;
	context->io.thrifty = !tw_tcp_may_store(&context->pool, TW_POLL_CHUNKS);
	context->easy_bytes = context->io.thrifty ? 0 : TW_CHUNK_BYTES;
}

static void poll_device(struct tickwire_context *context, struct tw_device *device)
{
	struct tickwire_incoming frames[TICKWIRE_BURST];
	int count;

	tw_callback_begin(context);
	count = device->ops.receive(device->self, frames, TICKWIRE_BURST);
	tw_callback_end(context);
	if (count < 0 || count > TICKWIRE_BURST) {
		context->counters.device_errors++;
	} else if (count) {
		device->frames_in += count;
		tw_input(context, device, frames, count);
	}
}

static void write_event(const struct tickwire_context *context, struct tickwire_event *event,
			const struct tw_endpoint *endpoint)
{
	void *data = NULL;
	uint32_t length = endpoint->body ? tw_body_unread(context, endpoint->body, &data) : 0;

	*event = (struct tickwire_event){ endpoint->handle,
					  endpoint->user,
					  data,
					  length,
					  endpoint->news,
					  endpoint->news & TICKWIRE_FAILED ? -endpoint->error : 0 };
}

static int collect(struct tickwire_context *context, struct tickwire_event *events,
		   unsigned int room)
{
	struct tw_endpoint *endpoint = context->ready;
	unsigned int count = 0;

	for (; endpoint && count < room; endpoint = endpoint->next_ready) {
		endpoint->is_ready = false;
		if (!endpoint->news || !endpoint->handle)
			continue;
		write_event(context, &events[count++], endpoint);
		endpoint->news = 0;
	}
	context->ready = endpoint;
	if (!endpoint)
		context->last_ready = &context->ready;
	return (int)count;
}

static TW_APART int poll_fully(struct tickwire_context *context, struct tickwire_event *events,
			       unsigned int room)
{
	int error = tw_enter_with(context, events, room);

	if (error)
		return error;
	tw_read_clock(context);
	flush_pending(context);
	if (context->io.now >= context->chores_at)
		do_chores(context);
	tw_transmit_all(context);
	judge_memory(context);
	for (uint32_t number = 0; number < context->device_count; number++) {
		struct tw_device *device = context->devices[number];

		if (device->card)
			tw_card_poll(context, device);
		else
			poll_device(context, device);
	}
	tw_cards_watch(context);
	return tw_leave(context, collect(context, events, room));
}

/* A lone segment of data is reported at once. Its books wait for the next poll, as always. */
static TW_APART int poll_stirring(struct tickwire_context *context, struct tickwire_event *events,
				  unsigned int room, struct tw_followed_ring *ring)
{
	const struct tw_stream *rx;
	struct tw_taken taken;

	if (tw_unlikely(!tw_card_take(context, ring, &taken)))
		return poll_fully(context, events, room);
	rx = &taken.endpoint->body->rx;
	if (tw_unlikely(taken.more || !taken.endpoint->handle ||
			rx->tail - rx->head != taken.bytes)) {
		tw_endpoint_announce(context, taken.endpoint, TICKWIRE_READABLE);
		return poll_fully(context, events, room);
	}
	*events = (struct tickwire_event){ taken.endpoint->handle,
					   taken.endpoint->user,
					   taken.data,
					   taken.bytes,
					   TICKWIRE_READABLE,
					   0 };
	return 1;
}

/* A program that spins is mostly here, so half of this function lies on every frame's path. */
TW_EXPORT int tickwire_poll(struct tickwire_context *context, struct tickwire_event *events,
			    unsigned int room)
{
	struct tw_followed_ring *ring;

	if (tw_unlikely(!context) || !tw_is_direct(context) ||
	    tw_unlikely(!events || (int)room <= 0) ||
	    ((uintptr_t)context->pending | (uintptr_t)context->ready) ||
	    tw_unlikely(__builtin_ia32_rdtsc() >= context->chores_at_tsc))
		return poll_fully(context, events, room);
	/* A card always has a ring that is followed. */
	ring = context->rings;
	do
		if (tw_lookout_stirring(&ring->lookout))
			return poll_stirring(context, events, room, ring);
	while ((++ring)->rx);
	return 0;
}

TW_EXPORT int tickwire_idle_time(struct tickwire_context *context)
{
	int error = tw_enter(context);
	uint64_t deadline;

	if (error)
		return error;
	if (context->pending || context->ready)
		return tw_leave(context, 0);
	tw_read_clock(context);
	deadline = tw_min(tw_wheel_deadline(context), tw_neighbours_deadline(context));
	deadline = tw_max(deadline, context->chores_at);
	return tw_leave(context,
			(int)tw_min(deadline - tw_min(deadline, context->io.now), LONGEST_IDLE_US));
}
