// SPDX-License-Identifier: MIT
/* Transmit buffers. */
#include <stdlib.h>

#include "exanic/fifo_tx.h"
#include "exanic/internal.h"

/* What the vendor's MTU leaves of half a buffer. */
#define MTU_OVERHEAD 522

_Static_assert(EXA_FRAME_WARM == TW_RAW_WARM, "flags are passed on as they are");

struct tw_exanic_tx {
	exanic_tx_t public;
	struct tw_raw_tx *raw;
};

static struct tw_raw_tx *raw(exanic_tx_t *tx)
{
	return ((struct tw_exanic_tx *)tx)->raw;
}

exanic_tx_t *exanic_acquire_tx_buffer(exanic_t *exanic, int port, size_t size)
{
	struct tw_exanic_tx *tx = tw_exanic_allocate(sizeof(*tx));
	struct tw_raw_tx_info info;

	if (!tx || tw_raw_tx_open(tw_exanic(exanic)->card, port, size, &tx->raw)) {
		free(tx);
		return NULL;
	}
	exanic_retain_handle(exanic);
	tw_raw_tx_describe(tx->raw, &info);
	tx->public = (exanic_tx_t){
		.exanic = exanic,
		.port_number = port,
		.buffer = info.memory,
		.buffer_offset = info.doorbell_offset,
		.buffer_size = info.bytes,
	};
	return &tx->public;
}

void exanic_release_tx_buffer(exanic_tx_t *tx)
{
	if (!tx)
		return;
	tw_raw_tx_close(raw(tx));
	exanic_release_handle(tx->exanic);
	free(tx);
}

size_t exanic_get_tx_mtu(exanic_tx_t *tx)
{
	return tx->buffer_size / 2 - MTU_OVERHEAD;
}

/* The raw API would take more, but a program may count on the refusal. */
static bool fits(exanic_tx_t *tx, size_t len)
{
	if (tw_likely(len <= exanic_get_tx_mtu(tx)))
		return true;
	tw_raw_explain("%zu bytes are more than this buffer's MTU of %zu. Acquire a larger buffer",
		       len, exanic_get_tx_mtu(tx));
	return false;
}

static bool is_ate(exanic_tx_type_id_t type)
{
	if (tw_likely(type == EXANIC_TX_TYPE_TCP_ACCEL))
		return true;
	tw_raw_explain("a payload cannot be of type %d. Use EXANIC_TX_TYPE_TCP_ACCEL", type);
	return false;
}

int exanic_transmit_frame(exanic_tx_t *tx, const char *frame, size_t len)
{
	return exanic_transmit_frame_ex(tx, frame, len, 0);
}

int exanic_transmit_frame_ex(exanic_tx_t *tx, const char *frame, size_t len, uint32_t flags)
{
	return fits(tx, len) ? tw_exanic_result(tw_raw_send(raw(tx), frame, len, flags)) : -1;
}

char *exanic_begin_transmit_frame(exanic_tx_t *tx, size_t len)
{
	void *frame;

	return fits(tx, len) && !tw_raw_begin(raw(tx), len, &frame) ? frame : NULL;
}

int exanic_end_transmit_frame(exanic_tx_t *tx, size_t len)
{
	return tw_exanic_result(tw_raw_end(raw(tx), len ?: TW_RAW_AS_BEGUN));
}

int exanic_abort_transmit_frame(exanic_tx_t *tx)
{
	tw_raw_cancel(raw(tx));
	return 0;
}

int exanic_transmit_payload(exanic_tx_t *tx, uint16_t connection_id, exanic_tx_type_id_t type,
			    const char *payload, size_t len)
{
	if (!is_ate(type) || !fits(tx, len))
		return -1;
	return tw_exanic_result(tw_raw_send_payload(raw(tx), connection_id, payload, len, 0));
}

char *exanic_begin_transmit_payload(exanic_tx_t *tx, uint16_t connection_id,
				    exanic_tx_type_id_t type, size_t len, uint16_t **csum)
{
	void *payload;

	if (!is_ate(type) || !fits(tx, len))
		return NULL;
	return tw_raw_begin_payload(raw(tx), connection_id, len, &payload, csum) ? NULL : payload;
}

int exanic_end_transmit_payload(exanic_tx_t *tx, exanic_tx_type_id_t type, size_t len)
{
	return is_ate(type) ? exanic_end_transmit_frame(tx, len) : -1;
}

exanic_cycles32_t exanic_get_tx_timestamp(exanic_tx_t *tx)
{
	return tw_raw_tx_tick(raw(tx));
}
