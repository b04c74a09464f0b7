/* SPDX-License-Identifier: MIT */
/* Listeners. A connection is its listener's embryo until the handshake ends, and then waits. */
#ifndef TW_NATIVE_LISTENER_H
#define TW_NATIVE_LISTENER_H

#include "native/state.h"

/* A segment that belongs to no connection. False if the listener has no use for it either. */
bool tw_listener_input(struct tickwire_context *context, struct tw_endpoint *listener,
		       struct tw_device *device, const struct tw_packet *packet);

/* Whether the embryo in focus may have this segment. If its listener has gone, so does it. */
bool tw_listener_admits(struct tickwire_context *context, struct tw_endpoint *embryo,
			const struct tw_segment *segment);
void tw_listener_welcome(struct tickwire_context *context, struct tw_endpoint *embryo);
void tw_listener_lose(struct tickwire_context *context, struct tw_endpoint *embryo);

/* Resets those that wait. */
void tw_listener_empty(struct tickwire_context *context, struct tw_endpoint *listener);

#endif
