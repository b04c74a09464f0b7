/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The NVMe/TCP engine. docs/nvme-engine.md describes it. */
#ifndef TW_CARD_NVME_H
#define TW_CARD_NVME_H

#include <linux/types.h>

#include "card/engines.h"
#include "card/formats.h"

#define TW_ENGINE_ID_NVME 0x564e5754 /* "TWNV" */
#define TW_NVME_ABI_REV	  1

/* From the start of the engine's block */
#define TW_NVME_CONTEXTS 0x08
#define TW_NVME_RESET	 0x0c /* 1 forgets everything */
#define TW_NVME_HALT	 0x10 /* 1 ends all placement until a reset; reads 1 once that is so */
#define TW_NVME_PORTS	 0x14 /* a bit for each port whose frames may be placed and reported */

#define TW_NVME_COUNTERS_STRIDE	       0x40
#define TW_NVME_COUNTER(port, counter) (0x100 + TW_NVME_COUNTERS_STRIDE * (port) + 4 * (counter))

enum tw_nvme_counter {
	TW_NVME_CANCELLED,     /* resync requests that the card took back */
	TW_NVME_OUT_OF_BOUNDS, /* PDUs that did not fit their buffer */
	TW_NVME_WRONG_DIGESTS,
	TW_NVME_TX_MADE,
	TW_NVME_TX_REPEATED,
	TW_NVME_TX_WITHHELD, /* frames */
	TW_NVME_COUNTERS
};

/* A context's registers are at TW_NVME_CONTEXT(number) + TW_NVME_name. */
#define TW_NVME_MAX_CONTEXTS	256
#define TW_NVME_CONTEXT_STRIDE	0x80
#define TW_NVME_CONTEXT(number) (0x8000 + TW_NVME_CONTEXT_STRIDE * (number))
#define TW_NVME_IP_LOCAL	0x00 /* wire order */
#define TW_NVME_IP_PEER		0x04 /* wire order */
#define TW_NVME_L4_PORTS	0x08 /* local, then peer; wire order */
#define TW_NVME_LINK		0x0c /* the port, and the VLAN ID << TW_NVME_VLAN_SHIFT */
#define TW_NVME_FORMAT		0x10 /* TW_NVME_FORMAT_ bits, and PDO << TW_NVME_PDO_SHIFT */
#define TW_NVME_RX_SEQ		0x14
#define TW_NVME_FORGET_SPANS	0x18
#define TW_NVME_OPEN		0x1c /* applies those, with a 16-bit cookie for the records */
#define TW_NVME_EXTENT_LO	0x20
#define TW_NVME_EXTENT_HI	0x24
#define TW_NVME_EXTENT_BYTES	0x28 /* adds the extent to the buffer that is being described */
#define TW_NVME_BUFFER		0x2c /* registers it under a handle, whose low half is the command id */
#define TW_NVME_DROP		0x30 /* a command id */
#define TW_NVME_CLOSE		0x34 /* drops every buffer, and stops following what is received */
#define TW_NVME_BUSY		0x38 /* 0 once nothing more can be written to a dropped buffer */
#define TW_NVME_ANSWER		0x3c /* a request's number, with TW_NVME_ANSWER_YES or not */
#define TW_NVME_SPAN_SEQ	0x40
#define TW_NVME_SPAN_BYTES	0x44 /* adds a span: data to be sent, then four bytes to replace */

#define TW_NVME_VLAN_SHIFT	     16
#define TW_NVME_PDO_SHIFT	     8
#define TW_NVME_FORMAT_HEADER_DIGEST 1
#define TW_NVME_FORMAT_DATA_DIGEST   2
#define TW_NVME_ANSWER_YES	     (1u << 16)

/* What a context holds. */
#define TW_NVME_BUFFERS 1024
#define TW_NVME_EXTENTS 1025 /* a buffer */
#define TW_NVME_SPANS	512  /* a new one takes the place of the oldest */

#define TW_TAG_NVME	  2	 /* on the main ring: a record takes the place of a frame */
#define TW_NVME_ETHERTYPE 0x88b5 /* so that the ring's other readers pass it over */
#define TW_NVME_PIECES	  8

#define TW_NVME_RECORD_CHECKED 1 /* no data digest that the frame touches is wrong or unchecked */
#define TW_NVME_RECORD_ASKING  2

/*
 * It stands for a TCP segment whose checksums were good. Its pieces follow it, then the frame
 * without the bytes that they describe and without padding, then four bytes in place of an FCS.
 */
struct tw_nvme_record {
	__u8 addresses[12];
	__be16 ethertype;
	__u8 flags;
	__u8 pieces;
	__u16 cookie;
	__u16 request;	  /* with ASKING: its number */
	__u32 header_seq; /* with ASKING: does a header begin here? */
};

struct tw_nvme_piece {
	__u16 kept; /* bytes of the frame that come between the last piece and this one */
	__u16 placed;
	__u32 offset; /* in the buffer */
	__u32 handle;
};

_Static_assert(sizeof(struct tw_nvme_record) + TW_NVME_PIECES * sizeof(struct tw_nvme_piece) ==
		       TW_SLOT_DATA,
	       "a record and its pieces fill one slot");
_Static_assert(TW_NVME_CONTEXT(TW_NVME_MAX_CONTEXTS) == TW_ENGINE_BYTES, "contexts");

#endif
