/* SPDX-License-Identifier: MIT */
/*
 * Rebuilds the TCP streams that pass a mirror port, without taking part in them. It does no I/O and
 * reads no clock. Link with -ltickwire-feed. docs/mirror.md is the manual.
 *
 * A call that fails returns a negative errno value. A mirror serves one thread at a time.
 * Structures grow only into their `reserved` members: clear those in what you pass in.
 */
#ifndef TICKWIRE_MIRROR_H
#define TICKWIRE_MIRROR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tw_mirror;

/* One direction. Addresses are in network order, and IPv4's are mapped: ::ffff:a.b.c.d. */
struct tw_mirror_flow {
	uint8_t source[16];
	uint8_t destination[16];
	uint16_t source_port; /* in host order */
	uint16_t destination_port;
	uint16_t vlan;	  /* the outermost tag's ID in its first frame, or 0 */
	uint8_t protocol; /* 6 or 17 */
	uint8_t version;  /* of IP: 4 or 6 */
};

/* One direction of one connection. */
struct tw_mirror_stream {
	struct tw_mirror_flow flow;
	uint64_t connection; /* counts from 1. The two directions share it */
	uint64_t offset; /* of the bytes or the gap being reported, or at the close its length */
	void *user;	 /* the listener's own */
	uint8_t joined;	 /* its SYN was not seen, so offset 0 need not be its start */
	uint8_t reserved[15];
};

enum tw_mirror_cause {
	TW_MIRROR_SLOTS,     /* too many separate pieces were waiting */
	TW_MIRROR_BYTES,     /* or too many bytes */
	TW_MIRROR_TIMER,     /* a hole, or an idle connection, had lasted too long */
	TW_MIRROR_CUT_SHORT, /* the capture kept only a frame's start */
	TW_MIRROR_FIN,
	TW_MIRROR_RESET,
	TW_MIRROR_REUSED,  /* a new connection has the same addresses and ports */
	TW_MIRROR_EVICTED, /* too many connections */
	TW_MIRROR_END,	   /* tw_mirror_flush() */
};

/* Any may be NULL. They must not call their own mirror. Bytes last only for the call. */
struct tw_mirror_listener {
	void *context;
	/* Before a stream's first bytes or gap. A direction that has neither is never reported. */
	void (*open)(void *context, struct tw_mirror_stream *stream);
	void (*data)(void *context, struct tw_mirror_stream *stream, const void *data,
		     size_t bytes);
	void (*gap)(void *context, struct tw_mirror_stream *stream, uint64_t bytes,
		    enum tw_mirror_cause cause);
	void (*close)(void *context, struct tw_mirror_stream *stream, enum tw_mirror_cause cause);
	void (*datagram)(void *context, const struct tw_mirror_flow *flow, const void *data,
			 size_t bytes);
};

/* 0 stands for the default. */
struct tw_mirror_limits {
	uint32_t connections;
	uint32_t slots;	       /* separate pieces that wait in a direction */
	uint32_t stream_bytes; /* how far beyond a hole a direction keeps bytes */
	uint8_t keep_bad;      /* use packets whose checksums are wrong. They are counted anyway */
	/* Accept the pseudo-header's sum, which Linux leaves after GRO and for checksum offload. */
	uint8_t accept_unfinished;
	uint8_t unused[2];
	uint64_t total_bytes; /* of memory for what waits, over all connections */
	uint64_t hole_ns;     /* how long a hole may last */
	uint64_t idle_ns;     /* how long a silent connection is remembered */
	uint64_t join_ns;     /* how long a stream without a SYN waits for earlier bytes */
	uint64_t reserved[2];
};

#define TW_MIRROR_DEFAULT_CONNECTIONS  262144u
#define TW_MIRROR_DEFAULT_SLOTS	       16384u
#define TW_MIRROR_DEFAULT_STREAM_BYTES (64u << 20)
#define TW_MIRROR_DEFAULT_TOTAL_BYTES  (256u << 20)
#define TW_MIRROR_DEFAULT_HOLE_NS      5000000000ull
#define TW_MIRROR_DEFAULT_IDLE_NS      (3 * 3600000000000ull)
#define TW_MIRROR_MAX_STREAM_BYTES     (1u << 30) /* TCP's largest window */

/* The mirror engine of Feng, Ding, Ye and Chai, Computer Engineering 48(9), 2022. */
#define TW_MIRROR_PAPER_LIMITS                                       \
	{                                                            \
		.connections = 64, .slots = 5, .stream_bytes = 32768 \
	}

struct tw_mirror_counters {
	uint64_t frames;
	uint64_t ignored; /* neither TCP nor UDP */
	uint64_t malformed;
	uint64_t fragments; /* of IP, which are not put together */
	uint64_t bad_checksums;
	uint64_t connections;
	uint64_t datagrams;
	uint64_t bytes;	     /* delivered from streams */
	uint64_t early;	     /* segments that came beyond a hole */
	uint64_t duplicates; /* segments with nothing new */
	uint64_t gaps;
	uint64_t gap_bytes;
	uint64_t evicted;
	uint64_t unfinished_checksums; /* accepted as such, and so not among the bad */
	uint64_t cut_short;	       /* packets. TCP's leave a gap, and UDP's are dropped */
	uint64_t strays;	       /* segments that fit nowhere in their stream */
	uint64_t before_start; /* bytes that came too late to precede a joined stream's offset 0 */
	uint64_t no_memory;    /* segments dropped for want of memory for their connection */
	uint64_t reserved[6];
};

/* `limits` may be NULL. -EINVAL: stream_bytes is too large, or a reserved member is set. */
int tw_mirror_create(const struct tw_mirror_limits *limits,
		     const struct tw_mirror_listener *listener, struct tw_mirror **mirror);
/* Flushes first. */
void tw_mirror_free(struct tw_mirror *mirror);

/* An Ethernet frame, of which a capture may have kept only the start. `now` is in nanoseconds. */
void tw_mirror_frame(struct tw_mirror *mirror, const void *frame, size_t bytes, uint64_t now);
/* The same from the IP header on. */
void tw_mirror_packet(struct tw_mirror *mirror, const void *packet, size_t bytes, uint64_t now);
/* Runs the timers, as each frame does. Returns when they next need it, or UINT64_MAX. */
uint64_t tw_mirror_advance(struct tw_mirror *mirror, uint64_t now);
/* Gives up on every hole, delivers what waited behind them, and closes every stream. */
void tw_mirror_flush(struct tw_mirror *mirror);

const struct tw_mirror_counters *tw_mirror_counters(const struct tw_mirror *mirror);
/* Such as "too many pieces were waiting". */
const char *tw_mirror_cause_text(enum tw_mirror_cause cause);

#ifdef __cplusplus
}
#endif

#endif
