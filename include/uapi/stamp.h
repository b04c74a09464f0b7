/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Timestamps on accelerated sockets. Module and library both serve reads, by these rules. */
#ifndef TW_UAPI_STAMP_H
#define TW_UAPI_STAMP_H

#ifdef __KERNEL__
#include <linux/socket.h>
#else
#include <sys/socket.h>
#endif

#include "uapi/clock.h"
#include "uapi/layout.h"

/* What a socket wants: `stamps` of struct tw_options. */
#define TW_STAMP_TIMEVAL     0x0001 /* SO_TIMESTAMP */
#define TW_STAMP_TIMESPEC    0x0002 /* SO_TIMESTAMPNS */
#define TW_STAMP_RX_SOFTWARE 0x0004 /* this and the rest are SO_TIMESTAMPING's */
#define TW_STAMP_RX_HARDWARE 0x0008
#define TW_STAMP_TX_SCHED    0x0010
#define TW_STAMP_TX_SOFTWARE 0x0020
#define TW_STAMP_TX_HARDWARE 0x0040
#define TW_STAMP_TX_ACK	     0x0080
#define TW_STAMP_TX_BOTH     0x0100 /* a software stamp even if the card makes one */
#define TW_STAMP_ID	     0x0200
#define TW_STAMP_ID_UNSENT   0x0400 /* ids count from the next write, not the next ACK */
#define TW_STAMP_NEW	     0x0800 /* set by the option's _NEW number */

#define TW_STAMP_RX 0x000f
#define TW_STAMP_TX 0x00f0

/* Nanoseconds of CLOCK_REALTIME and of the card's clock; 0 for none. */
struct tw_stamp {
	__u64 software;
	__u64 hardware;
};

/* A connection's bytes from `start` of its receive stream, up to the next run's, came together. */
struct tw_stamp_run {
	__u64 start;
	struct tw_stamp stamp;
};

/* Socket n has a ring of these at TW_ARENA_STAMPS + n * TW_STAMPS_BYTES. */
#define TW_STAMP_RUNS 48

/*
 * The stamp of the byte at `position`. `count` runs have ever been written, each before its bytes
 * were added to the stream.
 */
static inline struct tw_stamp tw_stamp_at(const struct tw_stamp_run *runs, __u64 count,
					  __u64 position)
{
	for (__u64 back = 1; back <= count && back <= TW_STAMP_RUNS; back++) {
		const struct tw_stamp_run *run = &runs[(count - back) % TW_STAMP_RUNS];

		if (run->start <= position)
			return run->stamp;
	}
	return (struct tw_stamp){ 0 };
}

/* A control message at level SOL_SOCKET. On x86-64 the old and new forms have one layout. */
struct tw_stamp_message {
	int type;
	int bytes;
	__u64 words[6];
};

/* Fills in the messages that go with a read, in Linux's order, and returns how many. */
static inline int tw_stamp_messages(__u32 wanted, struct tw_stamp stamp,
				    struct tw_stamp_message to[2])
{
	const __u64 second = TW_NS_PER_SECOND;
	int count = 0, is_new = wanted & TW_STAMP_NEW;

	if (stamp.software && (wanted & TW_STAMP_TIMESPEC))
		to[count++] = (struct tw_stamp_message){
			is_new ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMPNS_OLD,
			2 * sizeof(__u64),
			{ stamp.software / second, stamp.software % second },
		};
	else if (stamp.software && (wanted & TW_STAMP_TIMEVAL))
		to[count++] = (struct tw_stamp_message){
			is_new ? SO_TIMESTAMP_NEW : SO_TIMESTAMP_OLD,
			2 * sizeof(__u64),
			{ stamp.software / second, stamp.software % second / 1000 },
		};
	if (!(wanted & TW_STAMP_RX_SOFTWARE))
		stamp.software = 0;
	if (!(wanted & TW_STAMP_RX_HARDWARE))
		stamp.hardware = 0;
	if (stamp.software || stamp.hardware)
		to[count++] = (struct tw_stamp_message){
			is_new ? SO_TIMESTAMPING_NEW : SO_TIMESTAMPING_OLD,
			sizeof(to->words),
			{ stamp.software / second, stamp.software % second, 0, 0,
			  stamp.hardware / second, stamp.hardware % second },
		};
	return count;
}

/* For the error queue. */
struct tw_stamp_report {
	struct tw_stamp stamp;
	__u32 kinds; /* TW_STAMP_TX_ bits, each of which makes one entry */
	__u32 key;   /* TCP's id. The module numbers datagrams itself. */
};

#endif
