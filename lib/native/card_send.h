/* SPDX-License-Identifier: MIT */
/* The quickest way out for one TCP segment: written straight into the card; see tcp/fast.h. */
#ifndef TW_NATIVE_CARD_SEND_H
#define TW_NATIVE_CARD_SEND_H

#include "native/card.h"
#include "native/segment.h"

TW_INLINE uint32_t tw_card_record_bytes(uint32_t bytes, bool stamped)
{
	return sizeof(struct tw_tx_record) + TW_PLAIN_TRANSPORT + tw_tcp_header_length(stamped) +
	       bytes;
}

/* `stamped` is a constant. */
TW_INLINE void tw_card_write(const struct tickwire_context *context,
			     const struct tw_endpoint *endpoint, const struct tw_raw_tx *tx,
			     const void *data, uint32_t bytes, bool stamped)
{
	uint8_t *record = tx->base + tx->records.next;
	struct tw_plain_frame *plain = (void *)(record + sizeof(struct tw_tx_record));
	uint64_t sum;

	tw_copy_fixed(record, &endpoint->headers, sizeof(endpoint->headers));
	tw_tx_label(&tx->records, record, tw_card_record_bytes(bytes, stamped));
	sum = tw_segment_fill_fast(plain, endpoint, &endpoint->body->tcp, bytes, context->io.now,
				   stamped);
	plain->tcp.checksum = tw_sum_finish(
		tw_copy_sum_inline(sum, record + tw_card_record_bytes(0, stamped), data, bytes));
}

/* False, with nothing sent, if the card has no room at once. Otherwise tw_card_rung() must follow.
 */
TW_INLINE bool tw_card_send(const struct tickwire_context *context,
			    const struct tw_endpoint *endpoint, const void *data, uint32_t bytes)
{
	const struct tw_raw_tx *tx = endpoint->device->tx;

	if (tw_unlikely(tw_card_record_bytes(bytes, true) > tx->records.room) ||
	    tw_unlikely(tw_load(*tx->port_epoch) != tx->epoch))
		return false;
	if (tw_tcp_fast_stamped(&endpoint->body->tcp))
		tw_card_write(context, endpoint, tx, data, bytes, true);
	else
		tw_card_write(context, endpoint, tx, data, bytes, false);
	tw_tx_ring(&tx->records, tx->base);
	return true;
}

static inline void tw_card_rung(const struct tw_endpoint *endpoint, uint32_t bytes)
{
	struct tw_raw_tx *tx = endpoint->device->tx;

	tw_tx_rung(&tx->records, tx->base,
		   tw_card_record_bytes(bytes, tw_tcp_fast_stamped(&endpoint->body->tcp)));
	endpoint->device->frames_out++;
}

#endif
