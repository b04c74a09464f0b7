/* SPDX-License-Identifier: MIT */
/*
 * Timers, at a constant cost however many there are. An endpoint is in one list at most: of the
 * near wheel, whose slots are ticks; of the far wheel, whose slots are turns of the near one; or of
 * closed connections in TIME-WAIT, which all last equally long. It may be woken early.
 */
#ifndef TW_NATIVE_WHEEL_H
#define TW_NATIVE_WHEEL_H

#include "native/state.h"

#define TW_TICK_SHIFT 8 /* a tick is 256 microseconds */

void tw_wheel_start(struct tickwire_context *context);
void tw_wheel_move(struct tickwire_context *context, struct tw_endpoint *endpoint, uint64_t when);
void tw_wheel_linger(struct tickwire_context *context, struct tw_endpoint *endpoint, uint64_t when);
void tw_wheel_remove(struct tickwire_context *context, struct tw_endpoint *endpoint);

TW_INLINE void tw_wheel_cancel(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	if (endpoint->timer_at != TW_NEVER_DUE)
		tw_wheel_remove(context, endpoint);
}

/* A timer that has only been put off stays where it is. */
TW_INLINE void tw_wheel_need(struct tickwire_context *context, struct tw_endpoint *endpoint,
			     uint64_t when)
{
	if (when < endpoint->timer_at)
		tw_wheel_move(context, endpoint, when);
	else if (when == TW_NEVER_DUE)
		tw_wheel_cancel(context, endpoint);
}

/* Takes out one whose time has come, or gives NULL. Those that linger are the caller's to free. */
struct tw_endpoint *tw_wheel_next(struct tickwire_context *context);
/* Nothing will be due before this. It looks no further than the near wheel's turn. */
uint64_t tw_wheel_deadline(const struct tickwire_context *context);

#endif
