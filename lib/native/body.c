// SPDX-License-Identifier: MIT
#include "native/body.h"

#include <stdlib.h>

#include "native/wheel.h"

/* Nobody is parked until there are this many bodies. */
#define WARM_BODIES 1024
/* So many are looked at before another is made. */
#define PARKING_TRIES 8

void tw_body_give(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	struct tw_body *body = endpoint->body;

	endpoint->body = NULL;
	body->owner = NULL;
	body->next_spare = context->spare_bodies;
	context->spare_bodies = body;
}

/* A length that the compiler cannot see gets libc's copy, which is quicker than `rep movs`. */
static void copy_state(void *to, const void *from)
{
	size_t bytes = sizeof(((struct tw_endpoint *)0)->parked);

	tw_pin(bytes);
	memcpy(to, from, bytes);
}

static void park(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	copy_state(endpoint->parked, &endpoint->body->tcp);
	context->counters.streams_parked++;
	tw_body_give(context, endpoint);
}

/* By its turn a slot has mostly left the cache, so the next is fetched meanwhile. */
static void expect_parking(const struct tw_endpoint *endpoint)
{
#pragma GCC unroll 12
	for (size_t offset = 0; offset < sizeof(*endpoint); offset += 64)
		__builtin_prefetch((const uint8_t *)endpoint + offset, 1);
}

/* In turn, however lately used: a busy connection comes back at the cost of one copy a round. */
static void park_one(struct tickwire_context *context)
{
	for (int tries = 0; tries < PARKING_TRIES; tries++) {
		struct tw_body *body = context->next_to_park->next;

		context->next_to_park = body;
		if (tw_stream_is_bare(&body->rx) && tw_stream_is_bare(&body->tcp.tx)) {
			expect_parking(body->next->owner);
			park(context, body->owner);
			return;
		}
	}
}

static void make_one(struct tickwire_context *context)
{
	struct tw_body *body = aligned_alloc(_Alignof(struct tw_body), sizeof(*body));
	struct tw_body *last = context->next_to_park ?: body;

	if (!body)
		return;
	memset(body, 0, sizeof(*body));
	body->next = last->next;
	last->next = body;
	context->next_to_park = context->spare_bodies = body;
	context->body_count++;
}

struct tw_body *tw_body_take(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	struct tw_body *body;

	if (!context->spare_bodies && context->body_count >= WARM_BODIES)
		park_one(context);
	if (!context->spare_bodies)
		make_one(context);
	body = context->spare_bodies;
	if (!body)
		return NULL;
	context->spare_bodies = body->next_spare;
	body->owner = endpoint;
	endpoint->body = body;
	tw_body_rewind(body);
	return body;
}

TW_APART struct tw_body *tw_body_unpark(struct tickwire_context *context,
					struct tw_endpoint *endpoint)
{
	struct tw_body *body = tw_body_take(context, endpoint);
	uint64_t deadline = endpoint->timer_at;

	if (body && endpoint->lingering) {
		tw_wheel_remove(context, endpoint);
		tw_focus(context, endpoint);
		tw_tcp_revive(&body->tcp, &context->io, &endpoint->remains, deadline);
	} else if (body) {
		copy_state(&body->tcp, endpoint->parked);
	}
	return body;
}

void tw_bodies_free(struct tickwire_context *context)
{
	struct tw_body *body = context->next_to_park;

	for (; context->body_count; context->body_count--) {
		struct tw_body *next = body->next;

		free(body);
		body = next;
	}
}
