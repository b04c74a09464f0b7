/* SPDX-License-Identifier: MIT */
/*
 * What a connection remembers. Only lib/tcp looks inside. It holds no pointer, and all zero is a
 * closed connection. Names in capitals are those of RFC 9293 3.3.1; times are in microseconds,
 * or where it says so in ticks of 1,024 of them.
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
	TW_TCP_TIMER_LOSS,
	TW_TCP_TIMER_RETRANSMIT,
	TW_TCP_TIMER_PROBE,
	TW_TCP_TIMER_ACK,
	TW_TCP_TIMER_CORK,
	TW_TCP_TIMER_KEEPALIVE,
	TW_TCP_TIMER_LINGER,
	TW_TCP_TIMERS
};

enum tw_tcp_phase {
	TW_TCP_PHASE_OPEN,    /* nothing is thought lost */
	TW_TCP_PHASE_FAST,    /* fast recovery, after duplicate ACKs or by RACK */
	TW_TCP_PHASE_TIMEOUT, /* everything before `recover` is thought lost */
};

/* What the next flush has to do. */
#define TW_TCP_DUE_ACK	  0x01
#define TW_TCP_DUE_OUTPUT 0x02

/* So many fit in the connection itself. More take a chunk, for as long as they are needed. */
#define TW_TCP_FEW_RANGES 4
#define TW_TCP_FEW_BURSTS 4

#define TW_TCP_EARLY_RANGES   255
#define TW_TCP_BURSTS	      1024
#define TW_TCP_RECENT_BLOCKS  3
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
	uint32_t hold_end; /* SND.NXT at the last reduction */
	bool holding;	   /* with ECN: the peer may not have heard of that reduction yet */
	uint8_t algorithm;
};

/* RFC 9438 4.1.2, in bytes. */
struct tw_tcp_cubic {
	uint32_t plateau;    /* W_max */
	uint32_t prior;	     /* cwnd_prior */
	uint32_t estimate;   /* W_est; 0 until an epoch begins */
	uint32_t plateau_at; /* t_epoch + K, in ticks */
};

/* Sequence numbers that last left at one time and have fared alike: see scoreboard.h. */
struct tw_tcp_burst {
	uint32_t end;
	uint32_t stamp;
};

struct tw_tcp_scoreboard {
	uint32_t sacked; /* bytes */
	uint32_t lost;	 /* and not yet resent */
	uint16_t chunk;	 /* which holds the bursts in place of `few`, or 0 */
	uint16_t first;
	uint16_t count;
	struct tw_tcp_burst few[TW_TCP_FEW_BURSTS];
};

/* RFC 8985 5.3 */
struct tw_tcp_rack {
	struct tw_tcp_burst latest; /* the last to be sent, of all that has been delivered */
	uint32_t rtt;		    /* of that */
	uint32_t min_rtt;	    /* 0 before the first sample */
	uint32_t fack;		    /* the highest number delivered */
	uint32_t dsack_round;
	uint32_t probe_end; /* SND.NXT after the tail loss probe */
	uint8_t widenings;  /* of the reordering window: reo_wnd_mult less one */
	uint8_t persist;
	bool reordering : 1;
	bool in_dsack_round : 1;
	bool probing : 1;
	bool probe_resent : 1;
	bool awaiting : 1; /* the LOSS timer is for the reordering window, not for a probe */
};

/* What it takes to find that a recovery was needless, and to go back on it. */
struct tw_tcp_undo {
	uint32_t window; /* before the reduction; 0 if there is nothing to undo */
	uint32_t threshold;
	struct tw_seq_range resent; /* covers all that was */
	uint32_t bytes;		    /* resent, and not reported as duplicates */
	uint32_t stamp;		    /* our timestamp on the first of them */
};

/* The peer's data beyond a hole, stored beyond rx's tail. */
struct tw_tcp_early {
	struct tw_seq_range few[TW_TCP_FEW_RANGES];
	uint32_t recent[TW_TCP_RECENT_BLOCKS]; /* where the last segments fell, newest first */
};

struct tw_tcp_recovery {
	uint32_t recover; /* SND.NXT when the phase began; trails SND.UNA when it is long over */
	union {
		struct {		      /* without SACK */
			uint32_t resend_next; /* how far resending has come, after a time-out */
			uint32_t duplicates;  /* ACKs that each show a segment to have left */
		};
		struct { /* with it: RFC 6937 3 */
			uint32_t prr_delivered;
			uint32_t prr_out;
			uint32_t prr_flight; /* RecoverFS */
		};
	};
	uint8_t phase;
	bool resend_first; /* the segment at SND.UNA is to go again at the next flush */
	bool partial_seen;
	bool judged; /* by tw_undo_acked() */
};

struct tw_tcp {
	/* All that fast.h touches. */
	uint32_t rcv_nxt;
	uint32_t rcv_shift;    /* from a position in rx to its sequence number */
	uint32_t rcv_edge;     /* RCV.NXT + RCV.WND: the furthest that was ever offered */
	uint32_t snd_nxt;      /* never moves back, not even after a time-out */
	uint32_t snd_rung;     /* snd_nxt, but it moves before a fast send's doorbell */
	uint32_t noted_ack;    /* SND.UNA, once settled */
	uint32_t noted_window; /* SND.WND, likewise */
	uint32_t fast_flight;  /* the most that may be in flight after a fast send; 0 forbids it */
	uint32_t snd_small;    /* Nagle: the end of the last short segment, or else SND.UNA */
	uint32_t mss;	       /* of payload: timestamps are already taken off */
	uint32_t ts_offset;
	uint32_t ts_recent;
	uint32_t noted_echo;
	uint32_t rcv_acked;  /* the acknowledgement number that last left */
	uint16_t noted;	     /* segments taken and not settled */
	uint16_t prediction; /* the expected offset_flags, with PSH; 0 matches nothing */
	__be16 window_field; /* for the next segment */
	uint8_t snd_scale;
	bool timestamps; /* offered, or agreed; so are `sack`, `ecn` and `scaling` */

	/* What every segment touches. */
	uint8_t rcv_scale;
	uint8_t state;
	uint8_t due;
	uint32_t snd_una;
	uint32_t snd_wnd; /* counted from snd_una */
	uint32_t snd_wl1;
	uint32_t snd_end;     /* follows the send stream's last byte: the FIN's number */
	uint32_t snd_max_wnd; /* MAX.SND.WND of RFC 5961 5.2 */
	uint32_t rcv_told;    /* the window's edge that went with rcv_acked */
	uint32_t rcv_counted; /* rcv_nxt, as far as bytes_received knows */
	uint32_t send_limit;
	uint32_t receive_limit;
	uint32_t data_at; /* in ticks: when data last came */
	uint16_t rcv_mss; /* the peer's longest segment so far */
	uint8_t early_count;
	uint8_t unknown_count;
	uint8_t retries;     /* time-outs or probes in a row with no sign of life */
	uint8_t quick_acks;  /* to send without delay, unless `interactive` */
	uint8_t keep_probes; /* unanswered */
	bool interactive;    /* answers follow soon enough to carry the ACKs */
	bool sack;
	bool nodelay : 1;
	bool cork : 1;
	bool more : 1; /* the last write had MSG_MORE */
	bool delegated : 1;
	bool ecn : 1;
	bool ece_due : 1;   /* on every segment, until the peer sends CWR */
	bool cwr_due : 1;   /* on the next new data */
	bool orphan : 1;    /* closed by the program */
	bool deaf : 1;	    /* that, or shut down both ways: new data is answered by RST */
	bool fin_early : 1; /* the peer's FIN, at rcv_fin, waits for a hole to fill */
	bool scaling : 1;
	bool passive : 1;
	bool lending : 1; /* a writer has been given room beyond the tail of `tx` */
	bool fin_queued;  /* nothing more will be written */
	bool fin_received;
	bool was_established;
	bool send_grows; /* the program has not chosen send_limit */
	bool receive_grows;
	uint8_t probes;			/* since the peer's window shut */
	__be16 wide_field;		/* window_field, with nothing stored */
	uint64_t timers[TW_TCP_TIMERS]; /* when each expires; 0 if it is not running */
	uint64_t last_sent;		/* when new data last left */
	uint64_t last_heard;		/* when an acceptable segment last came */
	uint64_t waiting_since;		/* for progress, once a timer has found none; or 0 */
	uint64_t bytes_received;
	struct tw_tcp_rtt rtt;
	struct tw_tcp_congestion congestion;
	struct tw_tcp_cubic cubic;
	struct tw_tcp_recovery recovery;
	struct tw_tcp_scoreboard scoreboard;
	struct tw_tcp_rack rack;
	uint32_t lap_end; /* the RCV.NXT at which another receive_limit of bytes will have come */
	uint32_t lap_at;  /* in ticks: when that lap began */

	struct tw_tcp_undo undo;
	uint64_t quiet_until; /* no challenge ACK before this */
	uint32_t snd_shift;   /* from a position in tx to its sequence number */
	uint32_t rcv_fin;
	uint32_t retransmits;
	uint32_t user_timeout; /* milliseconds */
	uint32_t path_at;      /* in ticks: when path_mss was set */
	uint16_t own_mss;
	uint16_t peer_mss;
	uint16_t path_mss;    /* 0 unless the path has proved narrower than both */
	uint16_t early_chunk; /* which holds the ranges in place of early.few, or 0 */
	uint16_t keep_idle;   /* seconds; 0 without keep-alive */
	uint16_t keep_interval;
	uint8_t keep_count;
	uint8_t error;
	uint8_t soft_error; /* from ICMP: to report in place of ETIMEDOUT */
	struct tw_tcp_early early;
	struct tw_seq_range unknown[TW_TCP_UNKNOWN_RANGES]; /* in `tx` by number only */

	struct tw_stream tx; /* from the first unacknowledged byte to snd_end */
};

_Static_assert(offsetof(struct tw_tcp, timestamps) < 64, "the fast path keeps to one cache line");
_Static_assert(offsetof(struct tw_tcp, timers) <= 128, "the sequence state keeps to two");
_Static_assert(sizeof(struct tw_tcp) <= 1088, "a connection shares its socket's slot");

#endif
