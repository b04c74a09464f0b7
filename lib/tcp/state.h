/* SPDX-License-Identifier: MIT */
/*
 * What a connection remembers. Only lib/tcp looks inside. It holds no pointer, and all zero is a
 * closed connection. Names in capitals are those of RFC 9293 3.3.1; times are in microseconds.
 */
#ifndef TW_TCP_STATE_H
#define TW_TCP_STATE_H

#include <stddef.h>

#include "tcp/seq.h"
#include "uapi/stream.h"

/* RFC 9293 3.3.2. A listener has no state here: see tw_tcp_accept(). */
enum tw_tcp_state {
	TW_TCP_CLOSED,
	TW_TCP_SYN_SENT,
	TW_TCP_SYN_RECEIVED,
	TW_TCP_ESTABLISHED,
	TW_TCP_CLOSE_WAIT,
	TW_TCP_FIN_WAIT_1,
	TW_TCP_FIN_WAIT_2,
	TW_TCP_CLOSING,
	TW_TCP_LAST_ACK,
	TW_TCP_TIME_WAIT,
};

/* timers.c says what each is for. */
enum tw_tcp_timer {
	TW_TCP_TIMER_RETRANSMIT,
	TW_TCP_TIMER_PROBE,
	TW_TCP_TIMER_ACK,
	TW_TCP_TIMER_CORK,
	TW_TCP_TIMER_LINGER,
	TW_TCP_TIMERS
};

enum tw_tcp_phase {
	TW_TCP_PHASE_OPEN,    /* nothing is thought lost */
	TW_TCP_PHASE_FAST,    /* fast recovery, after duplicate ACKs */
	TW_TCP_PHASE_TIMEOUT, /* everything before `recover` is thought lost */
};

/* What the next flush has to do. */
#define TW_TCP_DUE_ACK	  0x01
#define TW_TCP_DUE_OUTPUT 0x02

#define TW_TCP_EARLY_RANGES   16
#define TW_TCP_UNKNOWN_RANGES 4

struct tw_tcp_rtt {
	uint64_t timed_at; /* when the byte before timed_seq left */
	uint32_t timed_seq;
	uint32_t smoothed;  /* SRTT, times 8; 0 before the first sample */
	uint32_t variation; /* RTTVAR, times 4 */
	uint32_t timeout;   /* RTO, before backing off */
	uint8_t backoff;    /* doublings */
	bool timing;
};

/* In bytes. */
struct tw_tcp_congestion {
	uint32_t window;    /* cwnd */
	uint32_t threshold; /* ssthresh */
	uint32_t credit;    /* acknowledged towards the next increase */
	uint32_t peak;	    /* the most in flight in the round that ends at peak_end */
	uint32_t peak_end;
	uint8_t algorithm;
};

struct tw_tcp_recovery {
	uint32_t recover; /* SND.NXT when the phase began; trails SND.UNA when it is long over */
	uint32_t resend_next; /* how far resending has come, after a time-out */
	uint32_t duplicates;  /* ACKs that each show a segment to have left the network */
	uint8_t phase;
	bool resend_first; /* the segment at SND.UNA is to go again at the next flush */
	bool partial_seen;
};

struct tw_tcp {
	/* All that fast.h touches. */
	uint32_t rcv_nxt;
	uint32_t rcv_edge;     /* RCV.NXT + RCV.WND: the furthest that was ever offered */
	uint32_t snd_nxt;      /* never moves back, not even after a time-out */
	uint32_t noted_ack;    /* SND.UNA, once settled */
	uint32_t noted_window; /* SND.WND, likewise */
	uint32_t noted;	       /* segments taken and not settled */
	uint32_t fast_flight;  /* the most that may be in flight after a fast send; 0 forbids it */
	uint32_t snd_small;    /* Nagle: the end of the last short segment, or else SND.UNA */
	uint32_t mss;
	uint16_t prediction; /* the expected offset_flags, with PSH; 0 matches nothing */
	__be16 window_field; /* for the next segment */
	uint8_t snd_scale;

	/* What every segment touches. */
	uint8_t rcv_scale;
	uint8_t state;
	uint8_t due;
	uint32_t snd_una;
	uint32_t snd_wnd; /* counted from snd_una */
	uint32_t snd_wl1;
	uint32_t snd_end;     /* follows the send stream's last byte: the FIN's number */
	uint32_t snd_max_wnd; /* MAX.SND.WND of RFC 5961 5.2 */
	uint32_t rcv_acked;   /* the acknowledgement number that last left */
	uint32_t rcv_told;    /* and the window's edge that went with it */
	uint32_t rcv_counted; /* rcv_nxt, as far as bytes_received knows */
	uint32_t rcv_mss;     /* the peer's longest segment so far */
	uint32_t send_limit;
	uint32_t receive_limit;
	uint8_t early_count;
	uint8_t unknown_count;
	uint8_t retries; /* time-outs or probes in a row with no sign of life */
	bool nodelay;
	bool cork;
	bool delegated;
	bool orphan;			/* closed by the program */
	bool fin_queued;		/* nothing more will be written */
	bool fin_early;			/* the peer's FIN, at rcv_fin, waits for a hole to fill */
	uint64_t timers[TW_TCP_TIMERS]; /* when each expires; 0 if it is not running */
	uint64_t last_sent;		/* when new data last left */
	uint64_t bytes_received;
	struct tw_tcp_rtt rtt;
	struct tw_tcp_congestion congestion;
	struct tw_tcp_recovery recovery;

	uint64_t quiet_until; /* no challenge ACK before this */
	uint32_t rcv_fin;
	uint32_t retransmits;
	uint16_t own_mss;
	uint16_t peer_mss;
	uint16_t error;
	uint8_t probes; /* since the peer's window shut */
	bool scaling;	/* window scaling is offered, or agreed */
	bool passive;
	bool was_established;
	bool fin_received;
	struct tw_seq_range early[TW_TCP_EARLY_RANGES];	    /* stored beyond rx's tail */
	struct tw_seq_range unknown[TW_TCP_UNKNOWN_RANGES]; /* in `tx` by number only */

	struct tw_stream tx; /* from the first unacknowledged byte to snd_end */
};

_Static_assert(offsetof(struct tw_tcp, snd_scale) < 64, "the fast path keeps to one cache line");
_Static_assert(offsetof(struct tw_tcp, timers) <= 128, "the sequence state keeps to two");
_Static_assert(sizeof(struct tw_tcp) <= 1100, "a connection shares its socket's slot");

#endif
