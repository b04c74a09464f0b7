/* SPDX-License-Identifier: MIT */
/* A connection in TIME-WAIT that the program has closed, in half a cache line. */
#ifndef TW_TCP_TIME_WAIT_H
#define TW_TCP_TIME_WAIT_H

#include "tcp/tcp.h"

struct tw_tcp_remains {
	uint64_t quiet_until;
	uint32_t snd_nxt;
	uint32_t rcv_nxt;
	uint32_t ts_offset;
	uint32_t ts_recent;
	__be16 window_field;
	uint8_t rcv_scale;
	bool timestamps;
};

/* The connection must want no flush. Its deadline is the caller's to keep. */
struct tw_tcp_remains tw_tcp_remains_of(const struct tw_tcp *tcp);
/* Overwrites *tcp with a connection that answers as that one would have. It emits nothing. */
void tw_tcp_revive(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		   const struct tw_tcp_remains *remains, uint64_t deadline);

/* RFC 9293 3.6.1. Timestamps decide, where there are two that differ (RFC 6191 2). */
static inline bool tw_tcp_reopens(const struct tw_tcp_remains *remains,
				  const struct tw_segment *segment)
{
	const struct tw_tcp_options *options = &segment->options;

	if (!tw_tcp_is_request(segment))
		return false;
	if (remains->timestamps && (options->present & TW_TCP_HAS_TIMESTAMPS) &&
	    options->ts_value != remains->ts_recent)
		return tw_seq_after(options->ts_value, remains->ts_recent);
	return tw_seq_after(segment->seq, remains->rcv_nxt);
}

#endif
