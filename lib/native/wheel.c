// SPDX-License-Identifier: MIT
#include "native/wheel.h"

void tw_wheel_start(struct tickwire_context *context)
{
	context->wheel.tick = context->io.now >> TW_TICK_SHIFT;
	context->wheel.last_lingering = &context->wheel.lingering;
}

static void link_at(struct tw_endpoint **link, struct tw_endpoint *endpoint, uint64_t when)
{
	endpoint->timer_at = when;
	endpoint->timer_link = link;
	endpoint->timer_next = *link;
	if (*link)
		(*link)->timer_link = &endpoint->timer_next;
	*link = endpoint;
}

void tw_wheel_remove(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	*endpoint->timer_link = endpoint->timer_next;
	if (endpoint->timer_next)
		endpoint->timer_next->timer_link = endpoint->timer_link;
	endpoint->timer_at = TW_NEVER_DUE;
	if (!endpoint->lingering)
		return;
	endpoint->lingering = false;
	context->counters.streams_in_time_wait--;
	if (!endpoint->timer_next)
		context->wheel.last_lingering = endpoint->timer_link;
}

void tw_wheel_move(struct tickwire_context *context, struct tw_endpoint *endpoint, uint64_t when)
{
	struct tw_wheel *wheel = &context->wheel;
	uint64_t tick = tw_max(when >> TW_TICK_SHIFT, wheel->tick);
	uint64_t last_turn = wheel->tick / TW_WHEEL_SLOTS + TW_WHEEL_SLOTS - 1;

	tw_wheel_cancel(context, endpoint);
	if (tick - wheel->tick < TW_WHEEL_SLOTS)
		link_at(&wheel->near[tick % TW_WHEEL_SLOTS], endpoint, when);
	else
		link_at(&wheel->far[tw_min(tick / TW_WHEEL_SLOTS, last_turn) % TW_WHEEL_SLOTS],
			endpoint, when);
}

void tw_wheel_linger(struct tickwire_context *context, struct tw_endpoint *endpoint, uint64_t when)
{
	tw_wheel_cancel(context, endpoint);
	link_at(context->wheel.last_lingering, endpoint, when);
	context->wheel.last_lingering = &endpoint->timer_next;
	endpoint->lingering = true;
	context->counters.streams_in_time_wait++;
}

/* At the start of a turn, what is due in it moves to the near wheel. */
static void step(struct tickwire_context *context)
{
	struct tw_wheel *wheel = &context->wheel;
	struct tw_endpoint **list;

	if (++wheel->tick % TW_WHEEL_SLOTS)
		return;
	list = &wheel->far[wheel->tick / TW_WHEEL_SLOTS % TW_WHEEL_SLOTS];
	while (*list)
		tw_wheel_move(context, *list, (*list)->timer_at);
}

struct tw_endpoint *tw_wheel_next(struct tickwire_context *context)
{
	struct tw_wheel *wheel = &context->wheel;

	for (; wheel->tick < context->io.now >> TW_TICK_SHIFT; step(context)) {
		struct tw_endpoint *due = wheel->near[wheel->tick % TW_WHEEL_SLOTS];

		if (due) {
			tw_wheel_remove(context, due);
			return due;
		}
	}
	return NULL;
}

uint64_t tw_wheel_deadline(const struct tickwire_context *context)
{
	const struct tw_wheel *wheel = &context->wheel;
	uint64_t tick = wheel->tick;

	while (!wheel->near[tick % TW_WHEEL_SLOTS] && (tick + 1) % TW_WHEEL_SLOTS)
		tick++;
	return tw_min((tick + 1) << TW_TICK_SHIFT,
		      wheel->lingering ? wheel->lingering->timer_at : TW_NEVER_DUE);
}
