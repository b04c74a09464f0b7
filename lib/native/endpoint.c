// SPDX-License-Identifier: MIT
#include "native/endpoint.h"

#include "native/body.h"
#include "native/claim.h"
#include "native/wheel.h"

/* As Linux does, it limits TIME-WAIT by number as well as by time. */
static bool has_too_many_lingering(const struct tickwire_context *context)
{
	return context->counters.streams_in_time_wait > context->max_streams / 2 ||
	       (context->counters.streams == context->max_streams && context->wheel.lingering);
}

static bool is_bound(const struct tw_endpoint *endpoint)
{
	return endpoint->kind == TW_ENDPOINT_LISTENER || endpoint->kind == TW_ENDPOINT_UDP;
}

static TW_COLD void use_all_buckets(struct tickwire_context *context)
{
	memset(context->buckets, 0, sizeof(*context->buckets) << TW_FEW_BUCKET_BITS);
	context->bucket_shift = 64 - __builtin_ctzl(tw_bucket_count(context));
	for (uint32_t index = 1; index <= context->high_water; index++)
		if (context->endpoints[index].in_table && !is_bound(&context->endpoints[index]))
			tw_endpoint_enter(context, &context->endpoints[index]);
}

struct tw_endpoint *tw_endpoint_alloc(struct tickwire_context *context, enum tw_endpoint_kind kind)
{
	struct tw_endpoint *endpoint;

	if (has_too_many_lingering(context)) {
		context->counters.time_waits_cut_short++;
		tw_endpoint_free(context, context->wheel.lingering);
	}
	if (context->first_free) {
		endpoint = &context->endpoints[context->first_free];
		context->first_free = endpoint->next;
	} else if (context->high_water < context->max_streams) {
		if (context->high_water == 1U << (TW_FEW_BUCKET_BITS - 1))
			use_all_buckets(context);
		endpoint = &context->endpoints[++context->high_water];
		endpoint->index = context->high_water;
		endpoint->timer_at = TW_NEVER_DUE;
	} else {
		context->counters.drop_no_stream++;
		return NULL;
	}
	context->counters.streams++;
	endpoint->kind = kind;
	endpoint->user = NULL;
	endpoint->told = endpoint->error = endpoint->state = 0;
	endpoint->consumed = endpoint->starved = endpoint->in_grace = false;
	endpoint->parent = 0;
	return endpoint;
}

static uint32_t *chain_of(struct tickwire_context *context, const struct tw_endpoint *endpoint)
{
	if (is_bound(endpoint))
		return &context->bound[tw_be16(endpoint->tuple.local_port)];
	return tw_bucket_of(context, &endpoint->tuple);
}

void tw_endpoint_enter(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	uint32_t *chain = chain_of(context, endpoint);

	endpoint->next = *chain;
	*chain = endpoint->index;
	endpoint->in_table = true;
}

void tw_endpoint_retire(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	uint32_t *link;

	tw_wheel_cancel(context, endpoint);
	if (!endpoint->in_table)
		return;
	endpoint->in_table = false;
	for (link = chain_of(context, endpoint); *link != endpoint->index;)
		link = &context->endpoints[*link].next;
	*link = endpoint->next;
	if (endpoint->claim)
		tw_claim_put(context, endpoint->claim);
	endpoint->claim = NULL;
}

void tw_endpoint_free(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	tw_endpoint_retire(context, endpoint);
	if (endpoint->body)
		tw_body_give(context, endpoint);
	endpoint->kind = TW_ENDPOINT_FREE;
	endpoint->handle = 0;
	endpoint->news = 0;
	endpoint->next = context->first_free;
	context->first_free = endpoint->index;
	context->counters.streams--;
}
