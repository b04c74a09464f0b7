/* SPDX-License-Identifier: MIT */
/* A connection's life: what surrounds each call of the TCP core. */
#ifndef TW_NATIVE_CONNECTION_H
#define TW_NATIVE_CONNECTION_H

#include "native/body.h"
#include "native/endpoint.h"
#include "native/segment.h"

/* For an endpoint that tw_segment_prepare() has seen. */
void tw_connection_config(const struct tickwire_context *context,
			  const struct tw_endpoint *endpoint,
			  const struct tickwire_options *options, struct tw_tcp_config *config);
/* A new one, in the table and in focus, for the core to open. NULL if there is no room. */
struct tw_endpoint *tw_connection_create(struct tickwire_context *context, struct tw_device *device,
					 const struct tw_tuple *tuple);

/*
 * Follows each call of the core on the connection in focus, and draws the consequences: news,
 * timers, and the end. Afterwards the focus may have moved, and the endpoint may be free.
 */
void tw_connection_update(struct tickwire_context *context, struct tw_endpoint *endpoint);

/* False if the segment has ended TIME-WAIT, and should go to the listener. */
bool tw_connection_input(struct tickwire_context *context, struct tw_endpoint *endpoint,
			 const struct tw_segment *segment);
void tw_connection_input_icmp(struct tickwire_context *context, struct tw_endpoint *endpoint,
			      const struct tw_icmp *icmp);
/* ARP has given up on the next hop of a frame of ours. */
void tw_connection_unreachable(struct tickwire_context *context, const struct tw_plain_frame *sent);

/* Does what was left for later. */
void tw_connection_flush(struct tickwire_context *context, struct tw_endpoint *endpoint);
void tw_connection_expire(struct tickwire_context *context, struct tw_endpoint *endpoint);

/* These are for the connection in focus, and need an update afterwards. */

/* Gives back the room that tickwire_reserve() found. */
TW_INLINE void tw_connection_unreserve(struct tickwire_context *context, struct tw_body *body)
{
	if (tw_unlikely(body->reserved))
		tw_tcp_commit(&body->tcp, &context->io, 0);
	body->reserved = 0;
}

/* A shutdown, or a close. Neither gives up a handshake that bytes or a reader wait for. */
void tw_connection_end(struct tickwire_context *context, struct tw_endpoint *endpoint,
		       bool closing);

/* close.c: the program, or a listener, lets go of an endpoint of any kind. */
int tw_close(struct tickwire_context *context, struct tw_endpoint *endpoint, bool reset);
void tw_close_all(struct tickwire_context *context);

#endif
