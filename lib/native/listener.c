// SPDX-License-Identifier: MIT
#include "native/listener.h"

#include "native/address.h"
#include "native/claim.h"
#include "native/connection.h"
#include "native/open.h"
#include "native/request.h"

#define USUAL_BACKLOG 1024
/* A short backlog still lets this many handshakes overlap before it takes SYN cookies. */
#define LEAST_EMBRYOS 128U

TW_EXPORT int tickwire_listen(struct tickwire_context *context,
			      const struct tickwire_address *local,
			      const struct tickwire_options *options, tickwire_stream *listener)
{
	int error = listener ? tw_enter(context) : tw_fail_null("place for the listener");
	struct tw_endpoint *endpoint;

	if (error)
		return error;
	options = options ?: &tw_usual_options;
	error = tw_bind(context, TW_ENDPOINT_LISTENER, local, options, &endpoint);
	if (error)
		return tw_leave(context, error);
	endpoint->listener = (struct tw_listener){ *options, .last = &endpoint->listener.first };
	endpoint->listener.options.backlog = options->backlog ?: USUAL_BACKLOG;
	*listener = tw_endpoint_hand_over(context, endpoint);
	return tw_leave(context, 0);
}

static bool is_full(struct tickwire_context *context, const struct tw_listener *listener)
{
	bool full = listener->waiting >= listener->options.backlog;

	context->counters.drop_listen_queue_full += full;
	return full;
}

/* Half of the streams are kept from a flood of SYNs. */
static bool is_crowded(const struct tickwire_context *context, const struct tw_listener *listener)
{
	return listener->embryos >=
	       tw_min(tw_max(listener->options.backlog, LEAST_EMBRYOS), context->max_streams / 2);
}

static void enqueue(struct tickwire_context *context, struct tw_endpoint *parent,
		    struct tw_endpoint *child)
{
	struct tw_listener *listener = &parent->listener;

	child->waiting = true;
	child->next_waiting = NULL;
	*listener->last = child;
	listener->last = &child->next_waiting;
	listener->waiting++;
	tw_endpoint_announce(context, parent, TICKWIRE_ACCEPTABLE);
}

static struct tw_endpoint *dequeue(struct tw_listener *listener)
{
	struct tw_endpoint *child = listener->first;

	listener->first = child->next_waiting;
	if (!--listener->waiting)
		listener->last = &listener->first;
	child->waiting = false;
	return child;
}

static struct tw_endpoint *conceive(struct tickwire_context *context, struct tw_endpoint *parent,
				    struct tw_device *device, const struct tw_tuple *tuple)
{
	struct tw_endpoint *child = tw_connection_create(context, device, tuple);

	if (!child)
		return NULL;
	child->embryo = true;
	child->parent = parent->handle;
	child->claim = tw_claim_share(parent->claim);
	parent->listener.embryos++;
	return child;
}

static void send_cookie(struct tickwire_context *context, struct tw_listener *listener,
			struct tw_device *device, const struct tw_packet *packet)
{
	struct tw_tcp_config config;

	listener->cookies_until = context->io.now + 2 * TW_TCP_COOKIE_PERIOD;
	tw_segment_face_stranger(context, device, &packet->tuple);
	tw_connection_config(context, context->current, &listener->options, &config);
	tw_tcp_send_cookie(&context->io, &config, &context->key, &packet->tuple, &packet->tcp);
}

static void answer(struct tickwire_context *context, struct tw_endpoint *parent,
		   struct tw_device *device, const struct tw_packet *packet)
{
	struct tw_listener *listener = &parent->listener;
	struct tw_tcp_config config;
	struct tw_endpoint *child;

	if (is_full(context, listener))
		return;
	if (listener->options.flags & TICKWIRE_TRANSPARENT) {
		child = tw_request_create(context, parent, device, packet);
		if (child)
			enqueue(context, parent, child);
	} else if (is_crowded(context, listener)) {
		send_cookie(context, listener, device, packet);
	} else if ((child = conceive(context, parent, device, &packet->tuple))) {
		tw_connection_config(context, child, &listener->options, &config);
		tw_tcp_accept(&child->body->tcp, &context->io, &config, &packet->tcp);
		tw_connection_update(context, child);
	}
}

/* While no cookie is out, nobody gets to guess at one. */
static bool redeem(struct tickwire_context *context, struct tw_endpoint *parent,
		   struct tw_device *device, const struct tw_packet *packet)
{
	struct tw_listener *listener = &parent->listener;
	struct tw_tcp_config config;
	struct tw_endpoint *child;
	struct tw_segment syn;

	if (context->io.now >= listener->cookies_until ||
	    !tw_tcp_check_cookie(&context->key, &packet->tuple, context->io.now, &packet->tcp,
				 &syn))
		return false;
	child = is_full(context, listener) ? NULL
					   : conceive(context, parent, device, &packet->tuple);
	if (child) {
		tw_connection_config(context, child, &listener->options, &config);
		tw_tcp_accept_cookie(&child->body->tcp, &context->io, &config, &syn);
		tw_connection_input(context, child, &packet->tcp);
	}
	return true;
}

bool tw_listener_input(struct tickwire_context *context, struct tw_endpoint *listener,
		       struct tw_device *device, const struct tw_packet *packet)
{
	if (!tw_tcp_is_request(&packet->tcp))
		return redeem(context, listener, device, packet);
	answer(context, listener, device, packet);
	return true;
}

bool tw_listener_admits(struct tickwire_context *context, struct tw_endpoint *embryo,
			const struct tw_segment *segment)
{
	const struct tw_endpoint *parent = tw_endpoint_of(context, embryo->parent);

	if (parent)
		return (segment->flags & TW_TCP_RST) || !is_full(context, &parent->listener);
	tw_close(context, embryo, true);
	return false;
}

void tw_listener_lose(struct tickwire_context *context, struct tw_endpoint *embryo)
{
	struct tw_endpoint *parent = tw_endpoint_of(context, embryo->parent);

	if (parent)
		parent->listener.embryos--;
	embryo->embryo = false;
	embryo->parent = 0;
}

void tw_listener_welcome(struct tickwire_context *context, struct tw_endpoint *embryo)
{
	enqueue(context, tw_endpoint_of(context, embryo->parent), embryo);
	tw_listener_lose(context, embryo);
}

void tw_listener_empty(struct tickwire_context *context, struct tw_endpoint *listener)
{
	while (listener->listener.waiting)
		tw_close(context, dequeue(&listener->listener), true);
}

TW_EXPORT int tickwire_accept(struct tickwire_context *context, tickwire_stream listener,
			      struct tickwire_arrival *arrivals, unsigned int room)
{
	int error = tw_enter_with(context, arrivals, room);
	struct tw_endpoint *parent;
	unsigned int count = 0;

	if (error)
		return error;
	parent = tw_endpoint_of(context, listener);
	if (!parent || parent->kind != TW_ENDPOINT_LISTENER)
		return tw_leave(context, parent ? -EINVAL : -EBADF);
	for (; count < room && parent->listener.waiting; count++) {
		struct tw_endpoint *child = dequeue(&parent->listener);

		child->in_grace = child->is_pending && child->news;
		arrivals[count] = (struct tickwire_arrival){ tw_endpoint_hand_over(context, child),
							     tw_remote_address(&child->tuple),
							     tw_local_address(&child->tuple) };
	}
	/* So that one call for each event is enough. */
	if (parent->listener.waiting)
		tw_endpoint_announce(context, parent, TICKWIRE_ACCEPTABLE);
	return tw_leave(context, (int)count);
}
