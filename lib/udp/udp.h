/* SPDX-License-Identifier: MIT */
/* A UDP socket's receive queue: datagrams as records in a stream. Pure, like the TCP core. */
#ifndef TW_UDP_UDP_H
#define TW_UDP_UDP_H

#include "buf/stream.h"
#include "wire/segment.h"

/* As on Linux, the datagram that crosses the limit is still taken. */
static inline bool tw_udp_is_full(const struct tw_stream *queue, size_t limit)
{
	return tw_stream_length(queue) >= limit;
}

/*
 * Returns 0, -ENOSPC if the queue already holds `limit` bytes, or -ENOBUFS if the pool is empty.
 * `stamp` counts only for a datagram that is stamped.
 */
int tw_udp_enqueue(const struct tw_pool *pool, struct tw_stream *queue, size_t limit,
		   const struct tw_datagram *datagram, const void *payload,
		   const struct tw_stamp *stamp);

/*
 * Reads the header of the first datagram and returns its position, or returns false if there is
 * none. The payload follows the header. Another reader may take it meanwhile, so what was read
 * counts only if tw_udp_finish() then returns true. The caller trims the stream in its own time.
 */
bool tw_udp_first(const struct tw_pool *pool, const struct tw_stream *queue, uint64_t *position,
		  struct tw_datagram *datagram);
struct tw_stamp tw_udp_stamp(const struct tw_pool *pool, const struct tw_stream *queue,
			     uint64_t position, const struct tw_datagram *datagram);
bool tw_udp_finish(struct tw_stream *queue, uint64_t position, const struct tw_datagram *datagram,
		   bool peek);

#endif
