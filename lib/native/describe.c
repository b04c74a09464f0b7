// SPDX-License-Identifier: MIT
/* What a program can ask about a context and its streams. */
#include "native/address.h"
#include "native/body.h"
#include "native/context.h"
#include "native/endpoint.h"

struct listing {
	struct tickwire_counter *counters;
	unsigned int room;
	unsigned int count;
};

static void list(struct listing *listing, const char *name, uint64_t value)
{
	if (listing->count < listing->room)
		listing->counters[listing->count] = (struct tickwire_counter){ name, value };
	listing->count++;
}

#define LIST_OWN(name) list(&listing, #name, context->counters.name);
#define LIST_TCP(name) list(&listing, "tcp_" #name, context->tcp_counters.name);
#define LIST_REFUSAL(constant, name) \
	list(&listing, "drop_" #name, context->refusals[TW_REFUSED_##constant]);

TW_EXPORT int tickwire_counters(struct tickwire_context *context, struct tickwire_counter *counters,
				unsigned int room)
{
	struct listing listing = { counters, room, 0 };
	int error = tw_enter_with(context, counters, room);

	if (error)
		return error;
	list(&listing, "buffers_used", tw_pool_used(&context->pool));
	TW_NATIVE_COUNTERS(LIST_OWN)
	TW_TCP_COUNTERS(LIST_TCP)
	TW_REFUSALS(LIST_REFUSAL)
	return tw_leave(context, (int)listing.count);
}

static int describe_connection(struct tickwire_context *context, struct tw_endpoint *endpoint,
			       struct tickwire_stream_info *info)
{
	struct tw_body *body = tw_use(context, endpoint);
	struct tw_tcp_stats stats;

	if (!body)
		return -ENOMEM;
	/* Whatever was not settled has left it pending, so its timers will follow. */
	tw_tcp_settle(&body->tcp, &context->io);
	tw_tcp_stats(&body->tcp, &stats);
	info->state = tw_tcp_state_name(tw_tcp_state(&body->tcp));
	info->bytes_acked = stats.bytes_acked;
	info->bytes_received = stats.bytes_received;
	info->unread = tw_stream_length(&body->rx);
	info->unacked = tw_tcp_queued(&body->tcp);
	info->retransmits = stats.retransmits;
	info->rtt_us = stats.rtt;
	info->mss = stats.mss;
	info->error = -tw_tcp_error(&body->tcp);
	return 0;
}

static int describe(struct tickwire_context *context, struct tw_endpoint *endpoint,
		    struct tickwire_stream_info *info)
{
	*info = (struct tickwire_stream_info){
		.local = tw_local_address(&endpoint->tuple),
		.remote = tw_remote_address(&endpoint->tuple),
		.error = -endpoint->error,
	};
	switch (endpoint->kind) {
	case TW_ENDPOINT_CONNECTION:
		return describe_connection(context, endpoint, info);
	case TW_ENDPOINT_REQUEST:
		info->state = "REQUEST";
		return 0;
	default:
		info->state = endpoint->kind == TW_ENDPOINT_LISTENER ? "LISTEN" : "UDP";
		return 0;
	}
}

TW_EXPORT int tickwire_describe(struct tickwire_context *context, tickwire_stream stream,
				struct tickwire_stream_info *info)
{
	int error = tw_enter_with(context, info, 1);
	struct tw_endpoint *endpoint;

	if (error)
		return error;
	endpoint = tw_endpoint_of(context, stream);
	return tw_leave(context, endpoint ? describe(context, endpoint, info) : -EBADF);
}

TW_EXPORT int tickwire_set_user(struct tickwire_context *context, tickwire_stream stream,
				void *user)
{
	int error = tw_enter(context);
	struct tw_endpoint *endpoint;

	if (error)
		return error;
	endpoint = tw_endpoint_of(context, stream);
	if (endpoint)
		endpoint->user = user;
	return tw_leave(context, endpoint ? 0 : -EBADF);
}
