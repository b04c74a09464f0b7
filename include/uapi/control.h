/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ways into the module that start from a descriptor: the device, and any IP socket. */
#ifndef TW_UAPI_CONTROL_H
#define TW_UAPI_CONTROL_H

#include <linux/ioctl.h>

#include "uapi/flow.h"
#include "uapi/layout.h"

#define TW_DEVICE "/dev/tickwire"

struct tw_open {
	__u32 abi; /* EPROTO unless it is TW_ABI */
	__u32 unused;
	__u64 id;
};

/*
 * Makes a stack, starts its keeper and ties this descriptor to it, for mmap. ENODEV: no card.
 * ECHILD: the keeper did not start. ENOEXEC: it is of another version. EUSERS: too many stacks. The
 * stack lasts while any socket has a slot in it, or any process but the keeper can write its arena.
 */
#define TW_IOC_CREATE _IOWR(0xB7, 0xE0, struct tw_open)
/* Ties this descriptor to stack `id`, whose arena, board and backlog it may then map read-only. */
#define TW_IOC_INSPECT _IOW(0xB7, 0xE1, struct tw_open)

/* The keeper starts as root, with its stack as descriptor 0 and no other. */
struct tw_hello {
	__u32 abi;
	__u32 uid; /* out: the stack's creator */
	__u32 gid;
};

/* Lets TW_IOC_CREATE return. */
#define TW_IOC_KEEPER_HELLO _IOWR(0xB7, 0xE2, struct tw_hello)
/* Sleeps until there is work and returns 1, or returns 0 when the stack has ended. */
#define TW_IOC_KEEPER_WAIT _IO(0xB7, 0xE3)

/* Options at level SOL_IP. Without the module they fail with ENOPROTOOPT. */
#define TW_SO_ADOPT    0x7477 /* set: struct tw_adopt */
#define TW_SO_IDENTIFY 0x7478 /* get: struct tw_identity; ENOPROTOOPT unless it has a slot */
#define TW_SO_STACK    0x7479 /* get: a close-on-exec descriptor of its stack, for the same user */
/* Set, with no value: copies its options again, after a change that Linux does not pass on. */
#define TW_SO_REFRESH 0x747a
/*
 * Set, on any socket, to the descriptor of an epoll set that the caller did not make. If a stack
 * shadows its members, it gives them back to the kernel before this returns.
 */
#define TW_SO_RECALL 0x747b
/*
 * Set, with no value: ends a blocking connect() whose handshake succeeded, even if the connection
 * has ended since. What it received can still be read, and then its error.
 */
#define TW_SO_CONNECTED 0x747c
/*
 * Set, on a connection, to an int: turns SOF_TIMESTAMPING_OPT_ID on or off. Linux refuses that for
 * a sock in state CLOSE, but lets it stay once it is on.
 */
#define TW_SO_STAMP_IDS 0x747d
/* Set, with no value, on a listener: it gives up its slot, and can be adopted by another stack. */
#define TW_SO_WITHDRAW 0x747e

/*
 * EMEDIUMTYPE from any of these means "leave this socket to Linux", and that nothing has changed.
 * The caller holds the stack's lock, so its cursors stand still, and the driver catches up with
 * them before a listener's or a UDP socket's claim starts. All but the first end with
 * TW_EVENT_ADOPTED on `socket`, without alerting anybody.
 */
enum tw_adopt_op {
	/* Adopts with no slot, so that SOL_EXASOCK's options work. Linux runs everything else. */
	TW_ADOPT_OPTIONS,
	/*
	 * A TCP socket that is not connected: finds the route, picks the local address and port,
	 * and takes the ATE id if one is set, with the errors of connect(). EAGAIN: a closed socket
	 * is about to free that id. A later connect() reports the outcome as Linux does, and after
	 * a failure gives up the slot, so that the socket can connect again.
	 */
	TW_ADOPT_CONNECT,
	/*
	 * A TCP socket that is listening, or has a port and is about to: a connection that reached
	 * Linux in between would stay there for good. If listen() then fails, it gives up the slot.
	 */
	TW_ADOPT_LISTEN,
	/* A UDP socket. One without a port gets one, if the card leads to `to`. */
	TW_ADOPT_DATAGRAM,
};

struct tw_adopt {
	__u64 arena; /* an address in the caller's writable mapping: its permission */
	__u32 op;
	__u32 socket; /* a slot that the stack has set aside */
	struct tw_addr to;
	__be16 to_port;
	__u16 opt_in; /* TW_ADOPT_OPTIONS: Linux keeps the socket unless the program says otherwise
		       */
};

struct tw_identity {
	__u64 stack;
	__u32 socket;
	__u32 generation;
};

struct tw_sleep_request {
	__u64 timeout; /* microseconds, or TW_NEVER */
	__u64 signals; /* the address of the thread's count of signal handlers */
	__u32 signals_before;
	__u32 events; /* as for poll() */
	__s32 fd;
	struct tw_identity identity;
};

/*
 * On an adopted socket: sleeps as a TW_POLL_SLEEPER, and returns 0 when it is worth trying again.
 * EINTR: as for recv(), or the count has moved. ETIME. EAGAIN: O_NONBLOCK is set. ESTALE:
 * it is not that socket.
 *
 * A blocked call stays with its socket, even if `fd` is closed meanwhile. It then sleeps until the
 * events come, and returns one more than a new close-on-exec descriptor, on which to finish.
 */
#define TW_IOC_SLEEP _IOW(0xB7, 0xE4, struct tw_sleep_request)

/* The vendor's options, which the module answers on an adopted socket. */
#define TW_SOL_EXASOCK	       0x200
#define TW_SO_EXA_NO_ACCEL     1
#define TW_SO_EXA_MCAST_LISTEN 2
#define TW_SO_EXA_ATE	       3

#endif
