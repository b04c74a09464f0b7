// SPDX-License-Identifier: MIT
/* Reading a connection's bytes. The core hears of it at the next poll, after any answer. */
#include "native/items.h"

/* The result when nothing is unread. */
static int32_t nothing(const struct tw_tcp *tcp)
{
	if (tw_tcp_fin_received(tcp))
		return 0;
	return tw_tcp_rx_ended(tcp) ? -tw_tcp_error(tcp) : -EAGAIN;
}

static int32_t advance(struct tickwire_context *context, struct tw_endpoint *endpoint,
		       uint32_t bytes)
{
	endpoint->body->rx.head += bytes;
	endpoint->consumed = true;
	tw_endpoint_defer(context, endpoint);
	return (int32_t)bytes;
}

static int32_t receive(struct tickwire_context *context, struct tw_endpoint *endpoint,
		       struct tickwire_io *item)
{
	struct tw_body *body = endpoint->body;
	size_t bytes;

	if (!item->data || !item->length)
		return -EINVAL;
	bytes = tw_stream_peek(&context->pool, &body->rx, 0, item->data, item->length);
	return bytes ? advance(context, endpoint, bytes) : nothing(&body->tcp);
}

static int32_t peek(struct tickwire_context *context, struct tw_endpoint *endpoint,
		    struct tickwire_io *item)
{
	item->length = tw_body_unread(context, endpoint->body, &item->data);
	return (int32_t)item->length ?: nothing(&endpoint->body->tcp);
}

static int32_t consume(struct tickwire_context *context, struct tw_endpoint *endpoint,
		       struct tickwire_io *item)
{
	if (item->length > tw_stream_length(&endpoint->body->rx))
		return -EINVAL;
	return advance(context, endpoint, item->length);
}

TW_EXPORT int tickwire_receive(struct tickwire_context *context, struct tickwire_io *items,
			       unsigned int count)
{
	return tw_do_items(context, items, count, (struct tw_item_call){ .step = receive });
}

TW_EXPORT int tickwire_peek(struct tickwire_context *context, struct tickwire_io *items,
			    unsigned int count)
{
	return tw_do_items(context, items, count, (struct tw_item_call){ .step = peek });
}

/* It takes the flag of a send, so that one item can serve for both. */
TW_EXPORT int tickwire_consume(struct tickwire_context *context, struct tickwire_io *items,
			       unsigned int count)
{
	return tw_do_items(context, items, count,
			   (struct tw_item_call){ .step = consume, .flags = TICKWIRE_END });
}
