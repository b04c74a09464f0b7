// SPDX-License-Identifier: MIT
#include "udp/udp.h"

#include <errno.h>

int tw_udp_enqueue(const struct tw_pool *pool, struct tw_stream *queue, size_t limit,
		   const struct tw_datagram *datagram, const void *payload,
		   const struct tw_stamp *stamp)
{
	int error;

	if (tw_udp_is_full(queue, limit))
		return -ENOSPC;
	error = tw_stream_write(pool, queue, 0, datagram, sizeof(*datagram));
	if (!error && datagram->bytes)
		error = tw_stream_write(pool, queue, sizeof(*datagram), payload, datagram->bytes);
	if (!error && datagram->stamped)
		error = tw_stream_write(pool, queue, sizeof(*datagram) + datagram->bytes, stamp,
					sizeof(*stamp));
	if (error)
		tw_stream_trim(pool, queue, false);
	else
		tw_stream_commit(queue, tw_datagram_record_bytes(datagram));
	return error;
}

bool tw_udp_first(const struct tw_pool *pool, const struct tw_stream *queue, uint64_t *position,
		  struct tw_datagram *datagram)
{
	*position = tw_stream_head(queue);
	if (*position == tw_stream_tail(queue))
		return false;
	tw_stream_copy(pool, queue, *position, datagram, sizeof(*datagram));
	return true;
}

struct tw_stamp tw_udp_stamp(const struct tw_pool *pool, const struct tw_stream *queue,
			     uint64_t position, const struct tw_datagram *datagram)
{
	struct tw_stamp stamp = { 0 };

	if (datagram->stamped)
		tw_stream_copy(pool, queue, position + sizeof(*datagram) + datagram->bytes, &stamp,
			       sizeof(stamp));
	return stamp;
}

bool tw_udp_finish(struct tw_stream *queue, uint64_t position, const struct tw_datagram *datagram,
		   bool peek)
{
	return tw_stream_consume(queue, position, peek ? 0 : tw_datagram_record_bytes(datagram));
}
