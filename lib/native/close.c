// SPDX-License-Identifier: MIT
/* Closing and rejecting streams of every kind. */
#include "native/connection.h"
#include "native/inbox.h"
#include "native/listener.h"
#include "native/request.h"

static int close_connection(struct tickwire_context *context, struct tw_endpoint *endpoint,
			    bool reset)
{
	struct tw_body *body = tw_use(context, endpoint);

	if (!body)
		return -ENOMEM;
	tw_connection_unreserve(context, body);
	endpoint->handle = 0;
	if (!endpoint->embryo)
		endpoint->parent = 0;
	if (reset)
		tw_tcp_abort(&body->tcp, &context->io, ECONNABORTED);
	else
		tw_connection_end(context, endpoint, true);
	tw_connection_update(context, endpoint);
	return 0;
}

TW_APART int tw_close(struct tickwire_context *context, struct tw_endpoint *endpoint, bool reset)
{
	if (endpoint->kind == TW_ENDPOINT_CONNECTION)
		return close_connection(context, endpoint, reset);
	if (endpoint->kind == TW_ENDPOINT_REQUEST)
		tw_request_refuse(context, endpoint);
	else if (endpoint->kind == TW_ENDPOINT_LISTENER)
		tw_listener_empty(context, endpoint);
	else
		tw_inbox_free(context, endpoint->inbox);
	tw_endpoint_free(context, endpoint);
	return 0;
}

void tw_close_all(struct tickwire_context *context)
{
	for (uint32_t index = 1; index <= context->high_water; index++) {
		struct tw_endpoint *endpoint = &context->endpoints[index];

		if (endpoint->kind != TW_ENDPOINT_FREE && !endpoint->waiting &&
		    !endpoint->lingering)
			tw_close(context, endpoint, true);
	}
}

static int close_each(struct tickwire_context *context, const tickwire_stream *streams,
		      unsigned int count, bool reset)
{
	int error = tw_enter_with(context, streams, count);

	if (error)
		return error;
	tw_read_clock(context);
	for (unsigned int at = 0; at < count; at++) {
		struct tw_endpoint *endpoint = tw_endpoint_of(context, streams[at]);

		error = (endpoint ? tw_close(context, endpoint, reset) : -EBADF) ?: error;
	}
	return tw_leave(context, error ?: (int)count);
}

TW_EXPORT int tickwire_close(struct tickwire_context *context, const tickwire_stream *streams,
			     unsigned int count)
{
	return close_each(context, streams, count, false);
}

TW_EXPORT int tickwire_reject(struct tickwire_context *context, const tickwire_stream *streams,
			      unsigned int count)
{
	return close_each(context, streams, count, true);
}
