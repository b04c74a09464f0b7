/* SPDX-License-Identifier: MIT */
/* From frames to the streams that they are for. */
#ifndef TW_NATIVE_INPUT_H
#define TW_NATIVE_INPUT_H

#include "native/state.h"

/* The frames must last until the next poll. */
void tw_input(struct tickwire_context *context, struct tw_device *device,
	      const struct tickwire_incoming *frames, uint32_t count);
/* ARP or an ICMP error that the driver has passed on, which need not last. */
void tw_input_control(struct tickwire_context *context, struct tw_device *device,
		      const uint8_t *frame, uint32_t length);

/*
 * input_udp.c: takes frames for as long as they are plain datagrams for one stream, and returns how
 * many. The first has TW_PLAIN_LEAST bytes.
 */
uint32_t tw_input_datagrams(struct tickwire_context *context, const struct tw_device *device,
			    const struct tickwire_incoming *frames, uint32_t count);

#endif
