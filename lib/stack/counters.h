/* SPDX-License-Identifier: MIT */
/* What a stack counts, beside tcp/counters.h and the refusals of wire/parse.h. */
#ifndef TW_STACK_COUNTERS_H
#define TW_STACK_COUNTERS_H

#include <stdint.h>

#define TW_STACK_COUNTERS(X)                                                                     \
	X(frames_from_ring) /* for this stack, and read before the driver had copied them */     \
	X(frames_from_backlog)                                                                   \
	X(frames_by_detour) /* of those: they came on a ring that this stack does not read */    \
	X(frames_of_others) /* read from a main ring, and not for this stack */                  \
	X(frames_sent)                                                                           \
	X(frames_sent_by_module)  /* for want of transmit memory or of a next hop */             \
	X(frames_passed_to_linux) /* came to a listener, and were for none of its connections */ \
	X(direct_deliveries)	  /* straight into a waiting caller's buffer */                  \
	X(ring_overruns)	  /* the backlog makes up for these */                           \
	X(datagrams_in)                                                                          \
	X(datagrams_out)                                                                         \
	X(ate_reflections)                                                                       \
	X(ate_reflections_lost) /* gaps that stayed */                                           \
	X(ate_reflections_late) /* behind a later one, or behind their ACK */                    \
	X(delegated_sends)                                                                       \
	X(stamps_missed) /* of sends */                                                          \
	X(lock_sleeps)                                                                           \
	X(lock_recoveries) /* its holder died */                                                 \
	X(lock_salvages)   /* of the connection that it was changing */                          \
	X(lock_resets)	   /* in place of that */                                                \
	X(tx_stalls)                                                                             \
	X(drop_frame_error) /* marked bad by the card */                                         \
	X(drop_no_socket)                                                                        \
	X(drop_listen_queue_full)                                                                \
	X(drop_tuple_taken) /* by another listener of the same SO_REUSEPORT group */             \
	X(drop_no_slot)                                                                          \
	X(drop_udp_queue_full)                                                                   \
	X(drop_udp_no_memory)                                                                    \
	X(drop_ate_payloads) /* by the card; the connection is reset */                          \
	X(drop_tx)

#define TW_STACK_COUNTER_FIELD(name) uint64_t name;
struct tw_stack_counters {
	TW_STACK_COUNTERS(TW_STACK_COUNTER_FIELD)
};
#undef TW_STACK_COUNTER_FIELD

#endif
