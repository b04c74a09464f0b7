/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Calls from a stack to the module. The library keeps no descriptor, and often has no socket to
 * hand, so it calls through its mapping: msync(base + TW_MAP_CALLS + op * TW_PAGE_BYTES,
 * TW_PAGE_BYTES, MS_SYNC) reaches the module's fsync with an offset that names the operation. The
 * result is the system call's: zero or more, or an errno.
 *
 * Arguments, and the bytes they refer to, are in struct tw_arena's `call` and `scratch`, which the
 * stack's lock guards. Calls that take none need no lock.
 */
#ifndef TW_UAPI_CALL_H
#define TW_UAPI_CALL_H

#include "uapi/flow.h"
#include "uapi/stamp.h"

enum tw_call_op {
	/* Returns this address space's token for the lock: above 0, below 2^31, never reused. */
	TW_CALL_TOKEN,
	/*
	 * Sleeps, killably and for 100 ms at most, while the lock word has TW_LOCK_WAITERS. Returns
	 * 0, or the token in the word if its address space no longer maps the arena.
	 */
	TW_CALL_LOCK_WAIT,
	TW_CALL_LOCK_WAKE,
	/* The deadline has moved forward: look at the stack now. */
	TW_CALL_LOOK,

	/*
	 * `socket` has changed: moves its `error` to sk_err, wakes its waiters of every kind, and
	 * clears `wanted` if there are none. ENOENT if no kernel socket has the slot.
	 */
	TW_CALL_WAKE,
	/* Moves up to `bytes` of what the module queued for `socket` to scratch; returns how many.
	 */
	TW_CALL_PULL,
	/*
	 * The stack has no more use for `socket`'s flow. Once the driver has caught up with the
	 * stack's cursors, the claim goes and the port is let go of, in TIME-WAIT if
	 * `time_wait.enter`. Names and errors can still be read from a socket that is not released.
	 */
	TW_CALL_CLOSED,
	/* After TW_NOTICE_RELEASED: does TW_CALL_ATE_FREE and TW_CALL_CLOSED if need be, and
	 * forgets the slot. */
	TW_CALL_FINISH,
	/* The engine has stopped sending for `socket`: shuts the gate and frees its ATE id. */
	TW_CALL_ATE_FREE,
	/*
	 * Claims `tuple` for the listener `socket`, until its child in slot `child` is accepted or
	 * finished with. EEXIST if it is claimed already. So a connection stays with the listener
	 * that answered it, whoever joins or leaves its SO_REUSEPORT group. EEXIST too for a
	 * wildcard, if another stack listens on the tuple's own address.
	 */
	TW_CALL_RESERVE,
	/* Puts `report` on the error queue of `socket`. */
	TW_CALL_STAMP,

	/* Fills in `hop` for packets of `socket` from hop.source (or any) to `to` and `to_port`. */
	TW_CALL_HOP,
	/* Sends the IP packet of `bytes` in scratch by `socket`'s route, waiting for ARP if need
	 * be. */
	TW_CALL_SEND,
	/*
	 * Rings the transmit record of `bytes` in scratch on `port`, from the driver's own memory;
	 * the module fills in cookie and report. ENOBUFS if there is no room at once.
	 */
	TW_CALL_TRANSMIT,
	/*
	 * The TCP frame of `bytes` in scratch, without FCS, came to a listener on `port` and
	 * belongs to none of its connections. Linux gets it, unless some stack has claimed the
	 * whole tuple, or it is for another stack's listener.
	 */
	TW_CALL_STRAY,
	/*
	 * The next frame in the stack's own ring on `port` is not for it. Waits, but not for long,
	 * until the driver has dealt with that frame.
	 */
	TW_CALL_FOLLOW,

	/*
	 * Lends the stack `bytes` of `port`'s transmit memory, filling in `loan`. ENOSPC if there
	 * is none, in which case the holders get TW_ATTEND_PAGES; EEXIST if it has a loan there;
	 * EBUSY while the port is captured.
	 * Loans end with TW_CALL_REPAY, once the card has finished with them, or with the stack.
	 */
	TW_CALL_BORROW,
	TW_CALL_REPAY,

	/* Wakes the sleepers of `set`. */
	TW_CALL_WAKE_SET,
	/*
	 * Returns a close-on-exec descriptor of a watch, which ties `set` to the epoll set `fd` and
	 * keeps kernel_ready. The library adds the watch to that epoll set, maps a page of it
	 * (PROT_NONE) and closes it. It polls as readable while the set has sleepers and either has
	 * ready members or the stack wants attention.
	 */
	TW_CALL_WATCH,
	TW_CALL_COUNT
};

enum tw_hop_state {
	TW_HOP_READY,	  /* write frames to `port`, addressed to `mac` */
	TW_HOP_RESOLVING, /* through the card, but ARP has not answered yet: use TW_CALL_SEND */
	TW_HOP_ELSEWHERE, /* a route that only Linux can take */
	TW_HOP_FAILED,	  /* no route, or ARP gave up: see `error`; ARP is tried again */
};

/* The module keeps the neighbour entries behind the hops that it hands out fresh. */
struct tw_hop {
	__u32 version; /* good while it equals the board's hop_version */
	struct tw_addr source;
	__u16 mtu;
	__u16 error;
	__be16 only_to; /* the one destination port that it is good for, or 0 for all */
	__u16 vlan;	/* the priority and id to tag frames with, or 0 */
	__u8 mac[6];
	__u8 port;
	__u8 state;
};

struct tw_loan {
	__u32 offset; /* within TW_PORT_TX */
	__u32 bytes;
	__u32 report; /* the completion slot that goes with it, holding 0 */
};

struct tw_time_wait {
	__u32 enter;
	__u32 snd_nxt;
	__u32 rcv_nxt;
	__u32 rcv_wnd;
	__u8 rcv_scale;
	__u8 timestamps; /* whether the next two count */
	__u32 ts_now;	 /* what our millisecond timestamp clock reads */
	__u32 ts_recent;
};

/* Why connect() gives EOPNOTSUPP for a socket with an ATE id. */
enum tw_ate_refusal {
	TW_ATE_NOT_REFUSED,
	TW_ATE_REFUSED_ROUTE,
	TW_ATE_REFUSED_VLAN,
	TW_ATE_REFUSED_FIRMWARE,
	TW_ATE_REFUSED_FLAG,
};

struct tw_call {
	__u32 socket;
	__u32 child;
	struct tw_tuple tuple;
	__u32 set;
	__u32 port;
	__u32 bytes;
	__s32 fd;
	struct tw_addr to;
	__be16 to_port;
	struct tw_hop hop;
	struct tw_loan loan;
	struct tw_time_wait time_wait;
	struct tw_stamp_report report;
	__u32 refusal; /* enum tw_ate_refusal, from TW_ADOPT_CONNECT */
	__s32 result;  /* the module's copy, for recovery: the caller may not live to see it */
};

#endif
