/* SPDX-License-Identifier: MIT */
/* Devices, and the batches of frames that wait for them. */
#ifndef TW_NATIVE_DEVICE_H
#define TW_NATIVE_DEVICE_H

#include "native/context.h"

/* tickwire_add_device(), with the descriptor that tickwire_describe_device() gives. */
int tw_device_add(struct tickwire_context *context, const struct tickwire_device_ops *ops,
		  void *self, const struct tickwire_device_config *config, int fd);
/* The same within a call, and with the arguments already checked. */
int tw_device_create(struct tickwire_context *context, const struct tickwire_device_ops *ops,
		     void *self, const struct tickwire_device_config *config);
void tw_devices_free(struct tickwire_context *context);

/* The one that has this address, or NULL. */
struct tw_device *tw_device_with(const struct tickwire_context *context, struct tw_addr address);

/* Gives the device frames at once, and returns how many it took. */
uint32_t tw_device_offer(struct tickwire_context *context, struct tw_device *device,
			 const struct tickwire_outgoing *frames, uint32_t count);
/* Empties the batch. What the device does not take is counted as lost. */
void tw_device_transmit(struct tickwire_context *context, struct tw_device *device);

/* Where to build a frame. It is sent only if tw_frame_add() follows, with no other frame between.
 */
TW_INLINE struct tickwire_outgoing *tw_frame_begin(struct tickwire_context *context,
						   struct tw_device *device)
{
	if (tw_unlikely(device->count == TICKWIRE_BURST))
		tw_device_transmit(context, device);
	return &device->batch[device->count];
}

TW_INLINE void tw_frame_add(struct tickwire_context *context, struct tw_device *device)
{
	device->count++;
	context->unsent |= 1U << device->number;
}

/* Fills in all but the header's bytes, for a frame with no offload. */
TW_INLINE void tw_frame_shape(struct tickwire_outgoing *frame, uint16_t header_length,
			      const void *payload, uint32_t length)
{
	frame->header_length = header_length;
	frame->piece_count = !!length;
	frame->length = header_length + length;
	frame->sum_from = frame->sum_at = 0;
	frame->segment_size = 0;
	frame->pieces[0] = (struct iovec){ (void *)payload, length };
}

/* An Ethernet header with no destination yet. */
static inline struct tw_eth_header tw_link_header(const struct tw_device *device, uint16_t type)
{
	struct tw_eth_header eth = { .type = tw_be16(type) };

	memcpy(eth.source, &device->mac, sizeof(eth.source));
	return eth;
}

TW_INLINE bool tw_device_is_addressed(const struct tw_device *device, const uint8_t *frame)
{
	return !((tw_sum_load(frame, 8) ^ device->mac) << 16);
}

#endif
