/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A queue of bytes in the arena. Byte p, for head <= p < tail, is at offset p % TW_CHUNK_BYTES of
 * the chunk numbered chunks[p / TW_CHUNK_BYTES % TW_STREAM_CHUNKS].
 *
 * Only the holder of the stack's lock writes bytes, chunks and tail (with release order). A receive
 * stream has two kinds of reader, and the module is one that takes no lock. So every reader copies
 * first and then moves the head by compare-and-swap; one that loses forgets its copy and starts
 * again. A chunk is given back only once the head has passed its bytes.
 */
#ifndef TW_UAPI_STREAM_H
#define TW_UAPI_STREAM_H

#include "uapi/flow.h"
#include "uapi/stamp.h"

#define TW_STREAM_CHUNKS 256
/* The most that a stream holds: one chunk short, so that head and tail never share an entry. */
#define TW_STREAM_BYTES ((TW_STREAM_CHUNKS - 1) * TW_CHUNK_BYTES)

struct tw_stream {
	__u64 head;
	__u64 tail;
	__u64 freed; /* the library's: no chunk is held for bytes before this */
	__u64 held;  /* the library's: nor for bytes from this on */
	__u16 chunks[TW_STREAM_CHUNKS];
};

/* A UDP socket's stream holds these, each followed at once by its payload and any stamp. */
struct tw_datagram {
	__u32 bytes;
	struct tw_addr from;
	struct tw_addr to;
	__be16 from_port;
	__u8 port;    /* index of the card's port that it came in on */
	__u8 stamped; /* a struct tw_stamp ends the record */
};

static inline __u64 tw_datagram_record_bytes(const struct tw_datagram *datagram)
{
	return sizeof(*datagram) + datagram->bytes +
	       (datagram->stamped ? sizeof(struct tw_stamp) : 0);
}

/* A listener's stream holds these: connections that have finished their handshake. */
struct tw_arrival {
	__u32 socket;
	struct tw_tuple tuple;
};

#endif
