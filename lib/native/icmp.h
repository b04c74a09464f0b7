/* SPDX-License-Identifier: MIT */
/* The ICMP that a host owes (RFC 1122 3.2.2). On a card, Linux is the host. */
#ifndef TW_NATIVE_ICMP_H
#define TW_NATIVE_ICMP_H

#include "native/state.h"

/* For a frame that the parser has refused by its ICMP type. False unless it is a ping of ours. */
bool tw_icmp_answer_echo(struct tickwire_context *context, struct tw_device *device,
			 const uint8_t *frame, const struct tw_packet *packet);
/* For a sound datagram that nobody hears. */
void tw_icmp_refuse_port(struct tickwire_context *context, struct tw_device *device,
			 const uint8_t *frame);

#endif
