/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The start of the arena, and the backlog: how the module and a stack get each other's attention.
 * The module never takes the stack's lock, and reads each word here once and checks it.
 *
 * When the module has something for the stack it sets a bit of `attention` and alerts, in this
 * order of preference: threads asleep on that socket with TW_POLL_SLEEPER; threads asleep on its
 * set; nobody, if the stack is attended; the keeper. Unless it woke the keeper, it looks again
 * within TW_TICK_US. At each look it wakes the keeper if the stack is not attended and either wants
 * attention or has passed its deadline. It looks every TW_TICK_US while the stack is attended, and
 * otherwise at the deadline. A stack also counts as attended while a live process holds its lock.
 */
#ifndef TW_UAPI_ARENA_H
#define TW_UAPI_ARENA_H

#include "card/formats.h"
#include "uapi/call.h"

#define TW_TICK_US 2000
/* How long after its last call, or its waking, a program is counted on to run the stack. */
#define TW_ATTEND_US 1000
#define TW_NEVER     (~0ULL)

/* lock: 0, or the holder's token (TW_CALL_TOKEN), with this bit if anybody may be asleep on it. */
#define TW_LOCK_WAITERS 0x80000000U

#define TW_ATTEND_BACKLOG 0x01 /* frames were added to the backlog */
#define TW_ATTEND_SOCKETS 0x02 /* see `marked` */
#define TW_ATTEND_SETS	  0x04 /* a set's `recalled` or `released` is set */
#define TW_ATTEND_HOPS	  0x08 /* hop_version, `ports_here`, `own_rings` or `steered` has changed */
#define TW_ATTEND_PAGES	  0x10 /* another stack wants transmit memory that this one holds */
#define TW_ATTEND_LOCK	  0x20 /* a process has gone while it held the lock */
#define TW_ATTEND_GONE	  0x40 /* `ports_gone` has grown */
#define TW_ATTEND_CAPTURE 0x80 /* a port is being captured: repay every loan, idle or not */

/* An epoll set whose accelerated members the library reports itself. See TW_CALL_WATCH. */
struct tw_shared_set {
	__u32 kernel_ready; /* the module sets it whenever the kernel's set gains an event */
	__u32 ready;	    /* the stack's: not zero while members may be ready */
	__u32 sleepers;	    /* the library's: threads in the kernel's epoll_wait */
	__u32 recalled;	    /* the module sets it for TW_SO_RECALL; the stack clears it when done */
	__u32 released;	    /* the module sets it when the watch has gone */
};

/*
 * A stack's own ring on a port, which rules feed with its shares of SO_REUSEPORT groups. The rules
 * only save work: the driver follows this ring too, and gives each frame to whoever has claimed it.
 * The stack passes no frame here that is not its own, so the driver skips all before its cursor.
 */
struct tw_own_ring {
	__u64 position;		/* the driver's, as in struct tw_board_port */
	__u64 frames_of_others; /* which the driver has passed on */
	__u32 number;		/* on the card */
	__u32 fallback;		/* enum tw_fallback: why a member of a group has no rule */
};

#define TW_SCRATCH_BYTES TW_KIB(32)

struct tw_arena {
	__u32 lock;
	__u32 attention;
	/*
	 * The program is running the stack, and can be left to do so until this stack time. The
	 * module zeroes it when a thread is about to wait in the kernel or queues bytes there, and
	 * when a process unmaps the arena; it then wakes the keeper if anything is waiting.
	 */
	__u64 attended_until;
	/*
	 * The stack's earliest timer, and when the module will next look. Each side writes its own,
	 * fences and reads the other's. A stack that needs an earlier look makes TW_CALL_LOOK.
	 * Both start as TW_NEVER.
	 */
	__u64 deadline;
	__u64 next_look;

	/* Written by the module. */
	__u64 id;	   /* never reused while the module is loaded */
	__u32 ports;	   /* mask of the ports that can be mapped: those present at its creation */
	__u32 ports_here;  /* those of them that run, in the stack's network namespace */
	__u32 dead;	   /* its keeper has gone: the stack must touch the card no more */
	__u32 own_rings;   /* mask of the ports on which it has a ring */
	__u32 steered;	   /* those of them where each of its listeners has a rule */
	__u32 unsteerable; /* how many of its claims are of UDP sockets and outgoing connections */

	__u64 backlog_head __attribute__((aligned(64))); /* slots; all before it is finished with */
	/* The stack has dealt with every frame before this position; at first, the driver's. */
	__u64 cursor[TW_LANES];
	__u32 ports_gone; /* the module's: those of `ports` whose card has gone for good */

	struct tw_own_ring rings[TW_MAX_PORTS] __attribute__((aligned(64))); /* the module's */

	/*
	 * Sockets with events. The module sets bit n of `marked`, then bit n / 64 of
	 * `marked_words`, then TW_ATTEND_SOCKETS; the stack takes them in the opposite order.
	 */
	__u64 marked_words[TW_MAX_SOCKETS / 64 / 64] __attribute__((aligned(64)));
	__u64 marked[TW_MAX_SOCKETS / 64];

	struct tw_shared_set sets[TW_MAX_SETS]; /* 0 is "none" */

	/* Arguments of the calls that are made under the lock. */
	struct tw_call call;
	__u8 scratch[TW_SCRATCH_BYTES] __attribute__((aligned(64)));
};

_Static_assert(sizeof(struct tw_arena) <= TW_ARENA_PRIVATE, "the library's state follows");

#define TW_SPILL_SLOTS (TW_SPILL_BYTES / sizeof(struct tw_slot))

/*
 * Claimed frames that the stack's cursor had not passed when the driver came to them: whole, good
 * and copied slot for slot. Head and tail count slots. A frame starts at slots[n % TW_RING_SLOTS]
 * and runs on into the spill rather than wrap, but n goes up by its length all the same.
 * Reflections of pure ACKs are left out, and so is the rule's tag in a frame's last slot.
 */
struct tw_backlog {
	__u64 tail;
	__u64 overflows; /* frames lost for want of room */
	__u64 stamping;	 /* some socket has wanted stamps, so `stamps` is kept */
	__u8 apart[TW_PAGE_BYTES - 24];
	__u64 origin[TW_RING_SLOTS]; /* for a frame's first slot: position * TW_LANES + lane */
	struct tw_stamp
		stamps[TW_RING_SLOTS]; /* likewise: when the driver came to it, and its tick */
	struct tw_slot slots[TW_RING_SLOTS + TW_SPILL_SLOTS];
};

_Static_assert(sizeof(struct tw_backlog) % TW_PAGE_BYTES == 0, "it is mapped whole");

#endif
