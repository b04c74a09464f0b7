/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The start of each socket's slot in the arena: the part that the module sees, and never trusts. */
#ifndef TW_UAPI_SOCKET_H
#define TW_UAPI_SOCKET_H

#include "uapi/stream.h"

enum tw_kind {
	TW_KIND_NONE, /* a free slot; in the module, an adopted socket that Linux still runs */
	TW_KIND_STREAM,
	TW_KIND_LISTENER,
	TW_KIND_DATAGRAM,
};

/* state: written by the stack. */
#define TW_STATE_CONNECTING 0x01
#define TW_STATE_CONNECTED  0x02 /* the handshake finished; stays set for good */
#define TW_STATE_WRITABLE   0x04
#define TW_STATE_RX_ENDED   0x08 /* nothing will be added to rx; set after its last tail */
#define TW_STATE_CLOSED	    0x10 /* the connection is over; set after `error` */

/* notices: written by the module, each standing for as long as it is true. */
#define TW_NOTICE_UNDERNEATH 0x01 /* the kernel's own socket has data or a connection waiting */
#define TW_NOTICE_ERROR	     0x02 /* it may have an error to report */
#define TW_NOTICE_RX_SHUT    0x04 /* shutdown() */
#define TW_NOTICE_TX_SHUT    0x08
#define TW_NOTICE_QUEUED     0x10  /* the module holds bytes for TW_CALL_PULL; UDP: Linux is full */
#define TW_NOTICE_RELEASED   0x20  /* no descriptor is left; the stack owes TW_CALL_FINISH */
#define TW_NOTICE_DEAD	     0x40  /* the stack is dead, and the module answers every call itself */
#define TW_NOTICE_UNCLAIMED  0x80  /* its port is shared, so Linux picks who gets each datagram */
#define TW_NOTICE_REPORTS    0x100 /* its error queue is not empty */
#define TW_NOTICE_POLLERR    (TW_NOTICE_ERROR | TW_NOTICE_REPORTS)

/* events: set by the module, which then marks the socket in struct tw_arena; taken by the stack. */
#define TW_EVENT_ADOPTED   0x01 /* kind, tuple, options, ports and ate_* are filled in */
#define TW_EVENT_REBOUND   0x02 /* a UDP socket's tuple has changed */
#define TW_EVENT_OPTIONS   0x04 /* options or ports have changed */
#define TW_EVENT_READ	   0x08 /* the module moved rx.head */
#define TW_EVENT_NOTICE	   0x10 /* notices have changed */
#define TW_EVENT_QUICKACK  0x20 /* the program has turned TCP_QUICKACK on */
#define TW_EVENT_SLOWACK   0x40 /* or off */
#define TW_EVENT_PUSH	   0x80 /* it has set TCP_NODELAY, which sends whatever is being held back */
#define TW_EVENT_LOW_WATER 0x100 /* so what was not readable may be now */
#define TW_EVENT_ROOM	   0x200 /* TW_NOTICE_QUEUED has ended for a UDP socket */

/*
 * Bits that the library adds to what it asks of poll() and epoll_ctl() on an adopted socket.
 *
 * TW_POLL_SLEEPER: the caller can run the stack. The driver wakes it, in place of the keeper, and
 * the bit comes back set while the stack's attention word is not zero.
 *
 * TW_EPOLL_SHADOWED: the library reports this registration from the arena. While the socket's `set`
 * is not zero the module answers "not ready" for it, and does not count it as a waiter. Once the
 * stack has zeroed `set` and called TW_CALL_WAKE, it is an ordinary registration.
 */
#define TW_POLL_SLEEPER	  0x400 /* POLLMSG, which Linux never reports for a socket */
#define TW_EPOLL_SHADOWED 0x10000

#define TW_OPTION_NODELAY   0x01
#define TW_OPTION_CORK	    0x02
#define TW_OPTION_KEEPALIVE 0x04
#define TW_OPTION_ABORTIVE  0x08 /* SO_LINGER on, with no time */
#define TW_OPTION_SNDBUF    0x10 /* the program chose sndbuf */
#define TW_OPTION_RCVBUF    0x20
#define TW_OPTION_LINUX_TX  0x40 /* UDP options that only Linux honours are set: send through it */
#define TW_OPTION_RENO	    0x80 /* TCP_CONGESTION; any other algorithm gets CUBIC */
/* From the namespace's tcp_timestamps, tcp_sack, tcp_ecn, tcp_syncookies and tcp_window_scaling. */
#define TW_OPTION_TIMESTAMPS 0x100
#define TW_OPTION_SACK	     0x200
#define TW_OPTION_ECN_ASK    0x400
#define TW_OPTION_ECN_ACCEPT 0x800
#define TW_OPTION_COOKIES    0x1000
#define TW_OPTION_UNSCALED   0x2000
#define TW_OPTION_INET6	     0x4000 /* its names are IPv4-mapped IPv6 addresses */
#define TW_OPTION_REUSEPORT  0x8000

/* A copy of the kernel socket's options, which stay the authority. */
struct tw_options {
	__u32 flags;
	__u32 sndbuf; /* as getsockopt reports them */
	__u32 rcvbuf;
	__u32 backlog;
	__u32 low_water; /* a TCP socket's SO_RCVLOWAT less one: so many bytes are not yet readable
			  */
	__u64 send_timeout; /* microseconds; 0 for none */
	__u64 receive_timeout;
	__u32 user_timeout; /* TCP_USER_TIMEOUT, in milliseconds; 0 for none */
	__u32 keep_idle;    /* seconds; this and the next two are the sysctls' unless set */
	__u32 keep_interval;
	__u32 keep_count;
	__u16 max_segment; /* TCP_MAXSEG, or 0 */
	__u8 ttl;
	__u8 tos;
	__u8 multicast_ttl;
	__u8 defer_accept; /* TCP_DEFER_ACCEPT, in seconds */
	__u16 only_vlan;   /* see tw_vlan_allowed() */
	__u16 stamps;	   /* TW_STAMP_ bits */
	__u32 routing;	   /* a hash of the other options that decide a next hop */
};

struct tw_shared_socket {
	__u32 generation; /* the module adds one when it sets TW_NOTICE_RELEASED */
	__u32 state;
	__u32 notices;
	__u32 events;
	/*
	 * Somebody waits in the kernel. The module sets this, fences and looks; the stack changes
	 * state or rx, fences, and makes TW_CALL_WAKE if it is set.
	 */
	__u8 wanted;
	__u8 nonblocking; /* O_NONBLOCK, written by whichever side last saw it */
	__u8 kind;
	__u8 ate_port;
	__s16 ate_id;  /* -1 for none */
	__u16 set;     /* the stack's: the struct tw_shared_set that shadows it, or 0 */
	__s32 error;   /* an errno from the stack; the module swaps it into sk_err */
	__u32 unacked; /* the stack's: bytes written and not acknowledged, for SIOCOUTQ */
	__u32 ports;   /* mask of the ports that it receives from */
	__u32 share;   /* of a listener: see tw_share_takes() */
	__u8 retired;  /* a dormant registration has woken, so it can never be shadowed again */
	__u8 spent;    /* the stack's: that registration is a one-shot, and has been reported */
	struct tw_tuple tuple;
	struct tw_options options;
	__u64 stamp_runs; /* the stack's: see tw_stamp_at() */
	struct tw_stream rx;
};

/*
 * What poll() reports, apart from errors and what lies underneath. `has_data` is whether rx is not
 * empty, read after `state`.
 */
static inline __u32 tw_socket_readiness(int kind, __u32 state, __u32 notices, int has_data)
{
	const __u32 in = 0x001 | 0x040, out = 0x004 | 0x100; /* with RDNORM and WRNORM */
	const __u32 hup = 0x010, rdhup = 0x2000;
	int rx_over =
		(state & (TW_STATE_RX_ENDED | TW_STATE_CLOSED)) || (notices & TW_NOTICE_RX_SHUT);
	int tx_over = (state & TW_STATE_CLOSED) || (notices & TW_NOTICE_TX_SHUT);
	__u32 ready = has_data ? in : 0;

	if (kind == TW_KIND_LISTENER)
		return ready;
	if (rx_over)
		ready |= in | rdhup | (tx_over ? hup : 0);
	if (tx_over || ((state & TW_STATE_WRITABLE) && !(notices & TW_NOTICE_QUEUED)))
		ready |= out;
	return ready;
}

#endif
