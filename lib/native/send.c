// SPDX-License-Identifier: MIT
/* Writing a connection's bytes. */
#include "native/card_send.h"
#include "native/items.h"
#include "native/wheel.h"

/* From the core's answer to a writer. A limit and an empty pool are all the same to the program. */
static int32_t result_of(struct tw_endpoint *endpoint, ssize_t taken)
{
	if (taken == -EPIPE)
		return -(tw_tcp_error(&endpoint->body->tcp) ?: EPIPE);
	if (taken < 0)
		endpoint->starved = true;
	return taken < 0 ? -EAGAIN : (int32_t)taken;
}

static int32_t conclude(struct tickwire_context *context, struct tw_endpoint *endpoint,
			const struct tickwire_io *item, int32_t result)
{
	if (result == (int64_t)item->length && (item->flags & TICKWIRE_END))
		tw_connection_end(context, endpoint, false);
	else if (endpoint->state == TW_TCP_SYN_SENT && !endpoint->starved)
		return result; /* nothing can leave, and no timer has changed */
	else if (result > 0)
		tw_tcp_flush(&endpoint->body->tcp, &context->io);
	tw_connection_update(context, endpoint);
	return result;
}

/* The copy for retransmission may straddle two chunks. */
TW_INLINE bool may_send_fast(const struct tickwire_context *context,
			     const struct tw_endpoint *endpoint, const struct tickwire_io *item)
{
	return !item->flags && item->data && tw_tcp_may_send(&endpoint->body->tcp, item->length) &&
	       endpoint->hop_version == context->hop_version && tw_pool_has(&context->pool, 2);
}

/* All that follows the frame of such a segment. The connection is in focus. */
static void sent_fast(struct tickwire_context *context, struct tw_endpoint *endpoint,
		      const struct tickwire_io *item)
{
	struct tw_tcp *tcp = &endpoint->body->tcp;

	/* The bytes may be those of the reserved room itself. */
	tw_tcp_sent_fast(tcp, &context->io, item->data, item->length);
	tw_connection_unreserve(context, endpoint->body);
	tw_connection_update(context, endpoint);
}

static int32_t send_item(struct tickwire_context *context, struct tw_endpoint *endpoint,
			 struct tickwire_io *item)
{
	struct tw_body *body = endpoint->body;
	int32_t result;

	/* The frame would point into reserved room, whose bytes the copy can move. */
	if (may_send_fast(context, endpoint, item) && !body->reserved) {
		tw_segment_emit_fast(context, endpoint, item->data, item->length);
		sent_fast(context, endpoint, item);
		return (int32_t)item->length;
	}
	if (!item->data && item->length)
		return -EINVAL;
	result = result_of(endpoint,
			   tw_tcp_write(&body->tcp, &context->io, item->data, item->length));
	tw_connection_unreserve(context, body);
	if (result >= 0 && (uint32_t)result < item->length)
		endpoint->starved = true;
	return conclude(context, endpoint, item, result);
}

static TW_APART int send_items(struct tickwire_context *context, struct tickwire_io *items,
			       unsigned int count)
{
	return tw_do_items(context, items, count,
			   (struct tw_item_call){ send_item, TICKWIRE_END, true });
}

static TW_APART int rung(struct tickwire_context *context, struct tw_endpoint *endpoint,
			 struct tickwire_io *item)
{
	tw_card_rung(endpoint, item->length);
	tw_read_clock(context);
	tw_focus(context, endpoint);
	sent_fast(context, endpoint, item);
	item->result = (int32_t)item->length;
	return 1;
}

/* One segment for a card goes straight to its memory, and all the books wait for the doorbell. */
TW_EXPORT int tickwire_send(struct tickwire_context *context, struct tickwire_io *items,
			    unsigned int count)
{
	struct tw_endpoint *endpoint;

	if (count != 1 || tw_unlikely(!context || !items) || !tw_is_direct(context))
		return send_items(context, items, count);
	endpoint = tw_endpoint_of(context, items->stream);
	if (tw_unlikely(!endpoint || !endpoint->body || items->reserved) ||
	    tw_unlikely(!may_send_fast(context, endpoint, items)) ||
	    tw_unlikely(!tw_card_send(context, endpoint, items->data, items->length)))
		return send_items(context, items, count);
	return rung(context, endpoint, items);
}

static int32_t reserve(struct tickwire_context *context, struct tw_endpoint *endpoint,
		       struct tickwire_io *item)
{
	struct tw_body *body = endpoint->body;
	int32_t result;

	if (!item->length)
		return -EINVAL;
	tw_connection_unreserve(context, body);
	result = result_of(endpoint,
			   tw_tcp_reserve(&body->tcp, &context->io, item->length, &item->data));
	if (result > 0)
		body->reserved = item->length = result;
	tw_connection_update(context, endpoint);
	return result;
}

static int32_t commit(struct tickwire_context *context, struct tw_endpoint *endpoint,
		      struct tickwire_io *item)
{
	struct tw_body *body = endpoint->body;

	if (item->length > body->reserved)
		return -EINVAL;
	body->reserved = 0;
	tw_tcp_commit(&body->tcp, &context->io, item->length);
	return conclude(context, endpoint, item,
			result_of(endpoint, tw_tcp_state(&body->tcp) == TW_TCP_CLOSED
						    ? -EPIPE
						    : (ssize_t)item->length));
}

TW_EXPORT int tickwire_reserve(struct tickwire_context *context, struct tickwire_io *items,
			       unsigned int count)
{
	return tw_do_items(context, items, count,
			   (struct tw_item_call){ reserve, TICKWIRE_END, true });
}

TW_EXPORT int tickwire_commit(struct tickwire_context *context, struct tickwire_io *items,
			      unsigned int count)
{
	return tw_do_items(context, items, count,
			   (struct tw_item_call){ commit, TICKWIRE_END, true });
}
