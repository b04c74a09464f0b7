/* SPDX-License-Identifier: MIT */
/* What the TCP core counts. Whatever it discards moves a counter whose name begins with drop_. */
#ifndef TW_TCP_COUNTERS_H
#define TW_TCP_COUNTERS_H

#include <stdint.h>

#define TW_TCP_COUNTERS(X)                                                                     \
	X(active_opens)                                                                        \
	X(passive_opens)                                                                       \
	X(established)                                                                         \
	X(segments_in) /* predicted ones included */                                           \
	X(segments_predicted)                                                                  \
	X(segments_out) /* through emit */                                                     \
	X(segments_out_of_order)                                                               \
	X(retransmits) /* segments */                                                          \
	X(fast_recoveries)                                                                     \
	X(resends_lost) /* found by RACK */                                                    \
	X(tail_probes)                                                                         \
	X(recoveries_undone)                                                                   \
	X(dsacks_in)                                                                           \
	X(dsacks_out)                                                                          \
	X(sack_renegings)                                                                      \
	X(ecn_marks) /* segments that came with CE */                                          \
	X(ecn_reductions)                                                                      \
	X(cookies_sent)                                                                        \
	X(cookies_accepted)                                                                    \
	X(icmp_errors)                                                                         \
	X(path_mtu_reductions)                                                                 \
	X(black_holes) /* suspected */                                                         \
	X(keepalive_probes)                                                                    \
	X(timeouts)                                                                            \
	X(window_probes)                                                                       \
	X(delayed_acks)                                                                        \
	X(challenge_acks)                                                                      \
	X(challenge_acks_limited) /* left unsent by the rate limit */                          \
	X(resets_in)                                                                           \
	X(resets_out)                                                                          \
	X(unknown_bytes) /* sent by somebody else, with no copy kept */                        \
	X(writes_no_memory)                                                                    \
	X(abort_timeout)                                                                       \
	X(abort_keepalive)                                                                     \
	X(abort_orphan)	       /* closed, and the peer took too long */                        \
	X(abort_unread)	       /* closed with data unread, or data came afterwards */          \
	X(abort_unknown_bytes) /* the peer needs bytes of which there is no copy */            \
	X(drop_closed)                                                                         \
	X(drop_handshake)     /* not what the handshake is waiting for */                      \
	X(drop_old)	      /* received before */                                            \
	X(drop_beyond_window) /* wholly, or its end */                                         \
	X(drop_reset)	      /* not at exactly the next sequence number, or in TIME-WAIT */   \
	X(drop_syn)	      /* on a synchronized connection */                               \
	X(drop_paws)	      /* its timestamp is old */                                       \
	X(drop_sack_block)    /* reversed, or of what is not in flight */                      \
	X(drop_sack_no_room)  /* a block, or a part of one, that the scoreboard cannot hold */ \
	X(drop_icmp)	      /* about nothing in flight, or of no consequence */              \
	X(drop_no_ack)                                                                         \
	X(drop_bad_ack)	 /* of what was never sent, or far too old */                          \
	X(drop_syn_data) /* the payload of a SYN, which the peer will send again */            \
	X(drop_after_fin)                                                                      \
	X(drop_too_many_holes)                                                                 \
	X(drop_no_memory)

#define TW_TCP_COUNTER_FIELD(name) uint64_t name;
struct tw_tcp_counters {
	TW_TCP_COUNTERS(TW_TCP_COUNTER_FIELD)
};
#undef TW_TCP_COUNTER_FIELD

#endif
