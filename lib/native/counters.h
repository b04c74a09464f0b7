/* SPDX-License-Identifier: MIT */
/* What a context counts, beside the TCP core and the parser. Discards begin with drop_. */
#ifndef TW_NATIVE_COUNTERS_H
#define TW_NATIVE_COUNTERS_H

#include <stdint.h>

#define TW_NATIVE_COUNTERS(X)                                                                   \
	X(streams)		/* now, with those that are opening, closing or in TIME-WAIT */ \
	X(streams_in_time_wait) /* now, of those that the program has closed */                 \
	X(time_waits_cut_short) /* for want of streams */                                       \
	X(streams_parked)	/* times */                                                     \
	X(datagrams_in)                                                                         \
	X(datagrams_queued) /* copied, as they could not be read where they lay */              \
	X(datagrams_out)                                                                        \
	X(arp_requests_out)                                                                     \
	X(neighbours_lost)                                                                      \
	X(ring_laps)                                                                            \
	X(device_errors)                                                                        \
	X(drop_not_ours) /* for another address or protocol, or somebody else's port */         \
	X(drop_no_port)                                                                         \
	X(drop_no_stream) /* all max_streams are in use */                                      \
	X(drop_listen_queue_full)                                                               \
	X(drop_datagram_no_room)                                                                \
	X(drop_no_route)                                                                        \
	X(drop_unresolved) /* waiting for ARP */                                                \
	X(drop_device_full)

#define TW_NATIVE_COUNTER_FIELD(name) uint64_t name;
struct tw_native_counters {
	TW_NATIVE_COUNTERS(TW_NATIVE_COUNTER_FIELD)
};
#undef TW_NATIVE_COUNTER_FIELD

#endif
