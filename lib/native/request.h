/* SPDX-License-Identifier: MIT */
/*
 * A transparent listener's SYNs. Each waits while a connection is made on its behalf, and then gets
 * the answer that that got, so both hosts see each other's addresses and sequence numbers.
 */
#ifndef TW_NATIVE_REQUEST_H
#define TW_NATIVE_REQUEST_H

#include "native/state.h"

/* In the table, where it swallows repeats of the SYN. NULL if there is no room. */
struct tw_endpoint *tw_request_create(struct tickwire_context *context,
				      const struct tw_endpoint *listener, struct tw_device *device,
				      const struct tw_packet *packet);
/* Makes the SYN of a connection on its behalf say no more than its own did. */
void tw_request_imitate(const struct tw_endpoint *request, struct tw_tcp_config *config);

/* Of such a connection's handshake. */
struct tw_outcome {
	int error;
	uint32_t isn;
	struct tw_tcp_stats agreed;
};

/* To be asked as soon as the handshake has ended. */
struct tw_outcome tw_request_outcome(const struct tw_tcp *tcp);
/* The request, if it is still there, becomes a connection or fails. */
void tw_request_settle(struct tickwire_context *context, tickwire_stream request,
		       const struct tw_outcome *outcome);

/* Tells the program, which still has to close it. */
void tw_request_fail(struct tickwire_context *context, struct tw_endpoint *request, int error);
/* Resets its sender, unless it has failed already. */
void tw_request_refuse(struct tickwire_context *context, struct tw_endpoint *request);

#endif
