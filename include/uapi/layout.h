/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What a stack's descriptor maps. A process reserves TW_MAP_BYTES of address space and maps each
 * region at its own offset within it, so one number is both file offset and distance from the base.
 *
 * The headers in this directory are private to one build: module, library and keeper must agree
 * on TW_ABI, and nothing else may rely on them. uapi/raw.h is the exception.
 */
#ifndef TW_UAPI_LAYOUT_H
#define TW_UAPI_LAYOUT_H

#include <linux/types.h>

/* Raise with any change to this directory or to what the library keeps in the arena. */
#define TW_ABI 11

#define TW_KIB(n)     ((unsigned long)(n) << 10)
#define TW_MIB(n)     ((unsigned long)(n) << 20)
#define TW_PAGE_BYTES TW_KIB(4)

#define TW_MAX_PORTS   16 /* over all cards; a port's index is its place in struct tw_board */
#define TW_MAX_SOCKETS 65536
#define TW_MAX_CHUNKS  65536
#define TW_MAX_SETS    256

/*
 * A lane is a way by which a port's frames reach a stack. Lane p is port p's main ring. The next
 * kind is an extra ring that is the stack's own. The last stands for all other stacks' rings, and
 * leads only through the backlog.
 */
#define TW_OWN_LANE(p)	   (TW_MAX_PORTS + (p))
#define TW_FOREIGN_LANE(p) (2 * TW_MAX_PORTS + (p))
#define TW_RING_LANES	   TW_FOREIGN_LANE(0) /* those that a stack can read itself */
#define TW_LANES	   (4 * TW_MAX_PORTS) /* rounded up to a power of two */

#define TW_SOCKET_BYTES TW_KIB(2)
#define TW_STAMPS_BYTES TW_KIB(2)
#define TW_CHUNK_SHIFT	14
#define TW_CHUNK_BYTES	(1UL << TW_CHUNK_SHIFT)

/* The arena: one writable mapping. A page costs memory from when it is first touched. */
#define TW_MAP_ARENA 0UL
#define TW_ARENA_PRIVATE                                                                         \
	TW_KIB(64)		    /* struct tw_arena lies below; the library's own state above \
				     */
#define TW_ARENA_SOCKETS TW_MIB(16) /* socket n is TW_SOCKET_BYTES * n further on; 0 is "none" */
#define TW_ARENA_CHUNKS	 (TW_ARENA_SOCKETS + TW_MAX_SOCKETS * TW_SOCKET_BYTES) /* likewise */
#define TW_ARENA_STAMPS	 (TW_ARENA_CHUNKS + TW_MAX_CHUNKS * TW_CHUNK_BYTES) /* see uapi/stamp.h */
#define TW_ARENA_BYTES	 (TW_ARENA_STAMPS + TW_MAX_SOCKETS * TW_STAMPS_BYTES)

/* struct tw_board: read-only, the same for every stack. */
#define TW_MAP_BOARD   TW_ARENA_BYTES
#define TW_BOARD_BYTES (2 * TW_PAGE_BYTES)

/* A page for each enum tw_call_op. Mapped PROT_NONE and shared; only ever named to msync(). */
#define TW_MAP_CALLS   (TW_ARENA_BYTES + TW_MIB(1))
#define TW_CALLS_BYTES (32 * TW_PAGE_BYTES)

/* struct tw_backlog: read-only. */
#define TW_MAP_BACKLOG (TW_ARENA_BYTES + TW_MIB(2))

/*
 * Port p's regions lie at TW_MAP_PORT(p) plus the offsets below. TW_MAP_PORT(TW_OWN_LANE(p)) has
 * only the two of a ring, and reads as all ones while the stack has no ring there.
 */
#define TW_MAP_PORT(p) (TW_ARENA_BYTES + TW_MIB(8) * (1 + (p)))
#define TW_MAP_BYTES   TW_MAP_PORT(TW_RING_LANES)

#define TW_PORT_RING	   0UL	     /* the main ring, read-only */
#define TW_PORT_RING_AGAIN TW_MIB(2) /* its first TW_SPILL_BYTES again, so no frame is split */
#define TW_PORT_DONE	   TW_MIB(3) /* the card's completion page, read-only */
#define TW_PORT_REGISTERS  (TW_MIB(3) + TW_KIB(64))  /* the BAR 0 page that has its doorbell */
#define TW_PORT_ATE	   (TW_MIB(3) + TW_KIB(128)) /* its ATE registers, if it has ATE */
#define TW_PORT_TX	   TW_MIB(4) /* its transmit memory (tx_bytes), write-combining */

#define TW_SPILL_BYTES	  TW_KIB(12) /* no frame that takes more slots than fit here is claimed */
#define TW_PORT_ATE_BYTES TW_KIB(32)
#define TW_PORT_TX_MAX	  TW_MIB(4)

#endif
