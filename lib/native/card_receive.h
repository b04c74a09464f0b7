/* SPDX-License-Identifier: MIT */
/* TCP data in order, copied and summed in one pass from the ring to its connection. */
#ifndef TW_NATIVE_CARD_RECEIVE_H
#define TW_NATIVE_CARD_RECEIVE_H

#include "native/card.h"
#include "native/plain.h"
#include "port/ring.h"

/* A segment that has been taken, and is still to be announced. */
struct tw_taken {
	struct tw_endpoint *endpoint;
	uint8_t *data;
	uint32_t bytes;
	bool more; /* the card has begun to write another frame */
};

TW_INLINE bool tw_card_take_segment(struct tickwire_context *context, struct tw_taken *taken,
				    const struct tw_frame *frame, uint32_t length, bool stamped)
{
	const uint8_t *data = frame->slots->data;
	uint32_t header_bytes = tw_tcp_header_length(stamped);
	struct tw_body *body = taken->endpoint->body;
	struct tw_tcp_note note;
	uint64_t sum;

	taken->bytes = length - header_bytes;
	taken->data = tw_plain_room(context, body, data, length, stamped);
	if (tw_unlikely(!taken->data))
		return false;
	sum = tw_frame_copy_sum(tw_plain_tcp_sum(data, length, stamped), frame,
				TW_PLAIN_TRANSPORT + header_bytes, taken->data, taken->bytes);
	note = tw_tcp_note_of((const void *)(data + TW_PLAIN_TRANSPORT), stamped);
	if (tw_unlikely(!tw_sum_balances(sum) || !tw_frame_intact(frame))) {
		tw_plain_forsake(context, taken->endpoint);
		return false;
	}
	tw_plain_took(context, taken->endpoint, body, note, taken->bytes);
	return true;
}

/* Takes the ring's next frame, if it is such a segment. */
TW_INLINE bool tw_card_take(struct tickwire_context *context, struct tw_followed_ring *ring,
			    struct tw_taken *taken)
{
	struct tw_raw_rx *rx = ring->rx;
	struct tw_frame frame = { 0 };
	uint32_t length;

	/* A frame with a tag on the main ring is not for us, and will not be found so. */
	if (tw_unlikely(
		    !tw_ring_look_whole(rx->slots, rx->position, &frame, TW_STATUS_RULE, true)) ||
	    tw_unlikely(frame.bytes < TW_PLAIN_LEAST + TW_FCS_BYTES) ||
	    tw_unlikely(tw_load(*rx->port_epoch) != rx->epoch))
		return false;
	length = tw_plain_transport_bytes(ring->device, frame.slots->data,
					  frame.bytes - TW_FCS_BYTES, TW_PROTO_TCP);
	if (tw_unlikely(!length))
		return false;
	taken->endpoint = tw_find_connection(context, frame.slots->data + TW_PLAIN_ADDRESSES);
	if (tw_unlikely(!taken->endpoint || !taken->endpoint->body) ||
	    tw_unlikely(!(tw_tcp_fast_stamped(&taken->endpoint->body->tcp)
				  ? tw_card_take_segment(context, taken, &frame, length, true)
				  : tw_card_take_segment(context, taken, &frame, length, false))))
		return false;
	taken->more = tw_load(*tw_slot_lap(frame.slots + frame.count)) == frame.witness_lap;
	rx->position += frame.count;
	ring->frames++;
	return true;
}

#endif
