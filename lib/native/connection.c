// SPDX-License-Identifier: MIT
#include "native/connection.h"

#include "native/listener.h"
#include "native/neighbour.h"
#include "native/request.h"
#include "native/route.h"
#include "native/wheel.h"

/* Nothing tells a connection when memory has come free, so it looks again after this. */
#define STARVED_US    1000
#define FIRST_WAKE_US 200000 /* the least time-out */

/* Linux's defaults. */
#define KEEP_INTERVAL 75U
#define KEEP_COUNT    9

void tw_connection_config(const struct tickwire_context *context,
			  const struct tw_endpoint *endpoint,
			  const struct tickwire_options *options, struct tw_tcp_config *config)
{
	*config = (struct tw_tcp_config){
		.mss = endpoint->device->mtu - TW_TCP_HEADERS_MIN,
		.send_limit = options->send_buffer,
		.receive_limit = options->receive_buffer,
		.user_timeout = options->timeout_ms,
		.keep_idle = options->keepalive_s,
		.keep_interval = tw_min((uint32_t)options->keepalive_s, KEEP_INTERVAL),
		.keep_count = KEEP_COUNT,
		.nodelay = !(options->flags & TICKWIRE_NAGLE),
		.cubic = !(options->flags & TICKWIRE_RENO),
		.timestamps = !(options->flags & TICKWIRE_NO_TIMESTAMPS),
		.sack = !(options->flags & TICKWIRE_NO_SACK),
		.recycled = true,
	};
	tw_tcp_choose_numbers(config, &context->key, &endpoint->tuple, context->io.now);
}

struct tw_endpoint *tw_connection_create(struct tickwire_context *context, struct tw_device *device,
					 const struct tw_tuple *tuple)
{
	struct tw_endpoint *endpoint = tw_endpoint_alloc(context, TW_ENDPOINT_CONNECTION);

	if (!endpoint)
		return NULL;
	if (!tw_body_take(context, endpoint)) {
		tw_endpoint_free(context, endpoint);
		return NULL;
	}
	tw_segment_prepare(endpoint, device, tuple);
	tw_endpoint_enter(context, endpoint);
	tw_focus(context, endpoint);
	/* Sooner than the handshake needs, so that the first data need not move it. */
	tw_wheel_move(context, endpoint, context->io.now + FIRST_WAKE_US);
	return endpoint;
}

/* The events that happen only once, of those that have. */
static uint8_t milestones(const struct tw_tcp *tcp)
{
	return (tw_tcp_was_established(tcp) ? TICKWIRE_CONNECTED : 0) |
	       (tw_tcp_fin_received(tcp) ? TICKWIRE_ENDED : 0) |
	       (tw_tcp_error(tcp) ? TICKWIRE_FAILED : 0);
}

TW_INLINE void reach(struct tickwire_context *context, struct tw_endpoint *endpoint, uint8_t news)
{
	endpoint->told |= news;
	endpoint->error = tw_tcp_error(&endpoint->body->tcp);
	if (endpoint->embryo) {
		if (news & TICKWIRE_CONNECTED)
			tw_listener_welcome(context, endpoint);
		news &= ~TICKWIRE_CONNECTED;
	}
	tw_endpoint_announce(context, endpoint, news);
}

static TW_APART uint64_t feed_starved(struct tickwire_context *context,
				      struct tw_endpoint *endpoint, uint64_t deadline)
{
	if (!tw_tcp_writable(&endpoint->body->tcp))
		return deadline;
	if (!tw_pool_has(&context->pool, 1))
		return tw_min(deadline, context->io.now + STARVED_US);
	endpoint->starved = false;
	tw_endpoint_announce(context, endpoint, TICKWIRE_WRITABLE);
	return deadline;
}

static bool is_abandoned(const struct tw_endpoint *endpoint)
{
	return !endpoint->handle && !endpoint->waiting;
}

static TW_APART void bury(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	/* Frames that wait may point into the chunks that it has just given back. */
	if (tw_tcp_error(&endpoint->body->tcp))
		tw_transmit_all(context);
	if (endpoint->embryo)
		tw_listener_lose(context, endpoint);
	if (!is_abandoned(endpoint)) {
		tw_endpoint_retire(context, endpoint);
		return;
	}
	if (!tw_stream_is_bare(&endpoint->body->rx))
		tw_stream_clear(&context->pool, &endpoint->body->rx);
	tw_endpoint_free(context, endpoint);
}

static TW_APART void plan(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	const struct tw_tcp *tcp = &endpoint->body->tcp;
	uint64_t deadline = tw_tcp_deadline(tcp);

	if (tw_unlikely(endpoint->starved))
		deadline = feed_starved(context, endpoint, deadline);
	if (tw_tcp_state(tcp) != TW_TCP_TIME_WAIT || !is_abandoned(endpoint)) {
		tw_wheel_need(context, endpoint, deadline);
		return;
	}
	endpoint->remains = tw_tcp_remains_of(tcp);
	tw_wheel_linger(context, endpoint, deadline);
	tw_body_give(context, endpoint);
}

/* One that is pending has its timers planned when it has been flushed. */
TW_INLINE void go_on(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	if (endpoint->is_pending)
		return;
	if (tw_tcp_wants_flush(&endpoint->body->tcp))
		tw_endpoint_defer(context, endpoint);
	else
		plan(context, endpoint);
}

static TW_APART void follow_state(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	const struct tw_tcp *tcp = &endpoint->body->tcp;
	uint8_t news = milestones(tcp) & ~endpoint->told;

	if (news)
		reach(context, endpoint, news);
	endpoint->state = tw_tcp_state(tcp);
	if (endpoint->state == TW_TCP_CLOSED)
		bury(context, endpoint);
	else
		go_on(context, endpoint);
}

/* A connection on behalf of a request decides that request's fate at its first milestone. */
static TW_APART void follow_for_request(struct tickwire_context *context,
					struct tw_endpoint *endpoint)
{
	const struct tw_outcome outcome = tw_request_outcome(&endpoint->body->tcp);
	tickwire_stream request = milestones(&endpoint->body->tcp) ? endpoint->parent : 0;

	if (request)
		endpoint->parent = 0;
	follow_state(context, endpoint);
	if (request)
		tw_request_settle(context, request, &outcome);
}

void tw_connection_update(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	enum tw_tcp_state state = tw_tcp_state(&endpoint->body->tcp);

	if (state == endpoint->state && state != TW_TCP_CLOSED)
		go_on(context, endpoint);
	else if (tw_unlikely(endpoint->parent && !endpoint->embryo))
		follow_for_request(context, endpoint);
	else
		follow_state(context, endpoint);
}

bool tw_connection_input(struct tickwire_context *context, struct tw_endpoint *endpoint,
			 const struct tw_segment *segment)
{
	struct tw_body *body;
	uint64_t tail;
	bool taken;

	if (endpoint->lingering && tw_tcp_reopens(&endpoint->remains, segment)) {
		tw_endpoint_free(context, endpoint);
		return false;
	}
	body = tw_use(context, endpoint);
	/* As in Linux, the peer is left to repeat itself until the program has caught up. */
	if (!body || (endpoint->embryo && !tw_listener_admits(context, endpoint, segment)))
		return true;
	tail = body->rx.tail;
	taken = tw_tcp_input(&body->tcp, &context->io, segment);
	if (body->rx.tail != tail)
		tw_endpoint_announce(context, endpoint, TICKWIRE_READABLE);
	tw_connection_update(context, endpoint);
	return taken;
}

void tw_connection_input_icmp(struct tickwire_context *context, struct tw_endpoint *endpoint,
			      const struct tw_icmp *icmp)
{
	struct tw_body *body = tw_use(context, endpoint);

	if (!body)
		return;
	tw_tcp_input_icmp(&body->tcp, &context->io, icmp);
	tw_connection_update(context, endpoint);
}

/* Just as if a router had said so. */
void tw_connection_unreachable(struct tickwire_context *context, const struct tw_plain_frame *sent)
{
	const struct tw_tuple tuple = { sent->ip.destination, sent->ip.source,
					sent->tcp.destination_port, sent->tcp.source_port };
	const struct tw_icmp icmp = { TW_ICMP_UNREACHABLE, TW_ICMP_NO_HOST, 0,
				      tw_be32(sent->tcp.seq) };
	struct tw_endpoint *endpoint = tw_find_connection(context, &tuple);

	if (sent->ip.protocol == TW_PROTO_TCP && endpoint &&
	    endpoint->kind == TW_ENDPOINT_CONNECTION)
		tw_connection_input_icmp(context, endpoint, &icmp);
}

void tw_connection_end(struct tickwire_context *context, struct tw_endpoint *endpoint, bool closing)
{
	struct tw_tcp *tcp = &endpoint->body->tcp;

	endpoint->starved = false;
	if (tw_tcp_state(tcp) == TW_TCP_SYN_SENT && (!closing || tw_tcp_queued(tcp)))
		tw_tcp_end_later(tcp, closing);
	else if (closing)
		tw_tcp_close(tcp, &context->io);
	else
		tw_tcp_shutdown(tcp, &context->io);
}

void tw_connection_flush(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	struct tw_body *body;

	if (endpoint->lingering)
		return;
	body = tw_use(context, endpoint);
	if (tw_unlikely(!body)) {
		tw_wheel_need(context, endpoint, context->io.now + STARVED_US);
		return;
	}
	if (endpoint->consumed) {
		endpoint->consumed = false;
		tw_tcp_consumed(&body->tcp, &context->io);
		if (tw_stream_is_bare(&body->rx))
			tw_body_rewind(body);
	} else if (tw_tcp_wants_flush(&body->tcp)) {
		tw_tcp_flush(&body->tcp, &context->io);
	}
	tw_connection_update(context, endpoint);
}

void tw_connection_expire(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	struct tw_body *body = tw_use(context, endpoint);
	struct tw_addr to = endpoint->tuple.remote;
	const struct tw_route *route;

	if (body) {
		tw_tcp_run_timers(&body->tcp, &context->io);
		route = tw_tcp_timing_out(&body->tcp) ? tw_route_find(context, endpoint->device, to)
						      : NULL;
		if (route) /* RFC 1122 3.3.1.4 */
			tw_neighbour_doubt(context, endpoint->device, tw_route_next_hop(route, to));
	}
	tw_connection_flush(context, endpoint);
}
