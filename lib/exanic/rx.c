// SPDX-License-Identifier: MIT
/* Receive buffers. */
#include <stdlib.h>
#include <string.h>

#include "exanic/internal.h"

static exanic_rx_t *acquire(exanic_t *exanic, int port, int ring)
{
	struct tw_exanic_rx *rx = tw_exanic_allocate(sizeof(*rx));

	if (!rx)
		return NULL;
	ring = tw_raw_rx_open(tw_exanic(exanic)->card, port, ring, &rx->raw);
	if (ring < 0) {
		free(rx);
		return NULL;
	}
	exanic_retain_handle(exanic);
	rx->public = (exanic_rx_t){ .exanic = exanic, .port_number = port, .buffer_number = ring };
	return &rx->public;
}

exanic_rx_t *exanic_acquire_rx_buffer(exanic_t *exanic, int port, int buffer_number)
{
	if (buffer_number >= 0)
		return acquire(exanic, port, buffer_number);
	tw_raw_explain("there is no buffer %d. Count from 0, the main ring", buffer_number);
	return NULL;
}

exanic_rx_t *exanic_acquire_unused_filter_buffer(exanic_t *exanic, int port)
{
	return acquire(exanic, port, TW_RAW_UNUSED_RING);
}

void exanic_release_rx_buffer(exanic_rx_t *rx)
{
	if (!rx)
		return;
	tw_raw_rx_close(tw_exanic_rx(rx));
	exanic_release_handle(rx->exanic);
	free(rx);
}

static ssize_t translate(ssize_t result)
{
	if (tw_likely(result >= 0))
		return result;
	switch (-result) {
	case ECONNABORTED:
		return -EXANIC_RX_FRAME_ABORTED;
	case EBADMSG:
		return -EXANIC_RX_FRAME_CORRUPT;
	case ENOBUFS:
		return -EXANIC_RX_FRAME_HWOVFL;
	case EMSGSIZE:
		return -EXANIC_RX_FRAME_TRUNCATED;
	case ENETDOWN:
		return 0; /* there is no status for it; the port's return brings the one below */
	default:
		return -EXANIC_RX_FRAME_SWOVFL;
	}
}

/* Whether a result comes with a frame's data, good or bad. */
static bool arrived(ssize_t result)
{
	return result && result != -EOVERFLOW && result != -ENETDOWN;
}

ssize_t exanic_receive_frame(exanic_rx_t *rx, char *buf, size_t size, exanic_cycles32_t *timestamp)
{
	struct tw_raw_arrival arrival;
	ssize_t result = tw_raw_receive(tw_exanic_rx(rx), buf, size, timestamp ? &arrival : NULL);

	if (timestamp && arrived(result))
		*timestamp = arrival.tick;
	return translate(result);
}

ssize_t exanic_receive_chunk_inplace(exanic_rx_t *rx, char **ptr, uint32_t *chunk_id,
				     int *more_chunks)
{
	struct tw_raw_arrival arrival;
	const void *data;
	ssize_t result = tw_raw_receive_slot(tw_exanic_rx(rx), &data, &arrival);

	if (arrived(result)) {
		*ptr = (char *)data;
		*more_chunks = arrival.flags & TW_RAW_MORE ? 1 : 0;
		if (chunk_id)
			*chunk_id = arrival.slot;
	} else if (result == -EOVERFLOW) {
		*more_chunks = 0;
	}
	return translate(result);
}

ssize_t exanic_receive_chunk(exanic_rx_t *rx, char *buf, int *more_chunks)
{
	uint32_t id = 0;
	char *data = NULL;
	ssize_t result = exanic_receive_chunk_inplace(rx, &data, &id, more_chunks);

	if (result <= 0 || !data)
		return result;
	memcpy(buf, data, result);
	if (tw_likely(exanic_receive_chunk_recheck(rx, id)))
		return result;
	tw_raw_skip_all(tw_exanic_rx(rx));
	*more_chunks = 0;
	return -EXANIC_RX_FRAME_SWOVFL;
}

int exanic_receive_chunk_recheck(exanic_rx_t *rx, uint32_t chunk_id)
{
	return tw_raw_slot_intact(tw_exanic_rx(rx), chunk_id);
}

exanic_cycles32_t exanic_receive_chunk_timestamp(exanic_rx_t *rx, uint32_t chunk_id)
{
	return tw_raw_slot_tick(tw_exanic_rx(rx), chunk_id);
}

int exanic_receive_abort(exanic_rx_t *rx)
{
	return (int)translate(tw_raw_skip_frame(tw_exanic_rx(rx)));
}
