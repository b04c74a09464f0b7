/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the card and the host exchange through memory: receive slots, transmit records and
 * completions, and the keys of steering rules. docs/card.md describes their use.
 */
#ifndef TW_CARD_FORMATS_H
#define TW_CARD_FORMATS_H

#include <linux/types.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The card is little-endian, and these formats are written for a host that is too"
#endif

#define TW_RING_SLOTS 16384
#define TW_SLOT_BYTES 128
#define TW_SLOT_DATA  120
#define TW_RING_BYTES 0x200000
#define TW_RING_FILL  0xff /* makes a new ring look like lap 255, all last slots */
#define TW_FCS_BYTES  4	   /* delivered, and counted in a frame's length */
#define TW_MIN_FRAME  60   /* without the FCS */
#define TW_MAX_MTU    9000

#define TW_RESULT_GOOD	   0
#define TW_RESULT_ABORTED  1
#define TW_RESULT_BAD_FCS  2
#define TW_RESULT_OVERFLOW 3

#define TW_TAG_REFLECTION 1 /* on the main ring of a port that has ATE */

/* The card writes the data, then the trailer as one unit. Load it once and use the accessors. */
struct tw_slot {
	__u8 data[TW_SLOT_DATA];
	__u64 trailer;
};

/* TICK_LO at the start of the frame. */
static inline __u32 tw_trailer_tick(__u64 trailer)
{
	return (__u32)trailer;
}

/* A TW_RESULT_ value, valid in a frame's last slot. */
static inline __u8 tw_trailer_result(__u64 trailer)
{
	return (trailer >> 32) & 0xf;
}

/* On an extra ring, the TW_RULE_ class of the rule that matched. */
static inline __u8 tw_trailer_class(__u64 trailer)
{
	return (trailer >> 36) & 0xf;
}

/* The bytes in a frame's last slot; 0 in a full slot that more will follow. */
static inline __u8 tw_trailer_count(__u64 trailer)
{
	return (__u8)(trailer >> 40);
}

/* TW_TAG_REFLECTION or 0 on the main ring; the rule's number on an extra ring. */
static inline __u8 tw_trailer_tag(__u64 trailer)
{
	return (__u8)(trailer >> 48);
}

/* The bits that name the steering rule: its class and the tag. */
#define TW_TRAILER_RULE 0x00ff00f000000000ULL

static inline __u8 tw_trailer_lap(__u64 trailer)
{
	return (__u8)(trailer >> 56);
}

/* `status` is the rule's class << 4 | the result. */
static inline __u64 tw_trailer(__u32 tick, __u8 status, __u8 count, __u8 tag, __u8 lap)
{
	return tick | (__u64)status << 32 | (__u64)count << 40 | (__u64)tag << 48 |
	       (__u64)lap << 56;
}

#define TW_RECORD_ALIGN		 8
#define TW_RECORD_RAW		 1
#define TW_RECORD_ATE		 2
#define TW_REPORT_NONE		 0x8000
#define TW_DONE_SLOTS		 256 /* 16-bit cookies, at the start of the completion page */
#define TW_TX_BYTES_PER_DOORBELL 512 /* the doorbell queue has an entry for each so many bytes */

/* A transmit record. The frame of a TW_RECORD_RAW follows it directly. */
struct tw_tx_record {
	__u16 cookie;
	__u16 report; /* the completion slot that gets the cookie, or TW_REPORT_NONE */
	__u16 size;   /* TW_RAW_SIZE() or TW_ATE_SIZE() */
	__u8 kind;
	__u8 flags;
	__u8 padding[2];
};

/* A TW_RECORD_ATE. The payload follows it directly; an empty one sends a pure ACK. */
struct tw_ate_record {
	struct tw_tx_record tx;
	__u16 sum; /* of the payload's big-endian words, as a number; not inverted */
	__u16 id;
	__u8 reserved[14];
};

/* A record's size field counts all but its first TW_RECORD_HEAD bytes. */
#define TW_RECORD_HEAD		   8
#define TW_RAW_SIZE(frame_bytes)   (2 + (frame_bytes))
#define TW_ATE_SIZE(payload_bytes) (20 + (payload_bytes))

struct tw_ip_key {
	__be16 dst_port;
	__be16 src_port;
	__be32 dst_addr;
	__be32 src_addr;
	__u8 protocol;
} __attribute__((packed));

#define TW_MAC_KEY_TAGGED 0x10

struct tw_mac_key {
	__u8 dst[6];
	__be16 ethertype;
	__u8 vlan_low;	/* bits 7:0 of the VLAN ID */
	__u8 vlan_high; /* TW_MAC_KEY_TAGGED, and bits 11:8 */
};

_Static_assert(sizeof(struct tw_slot) == TW_SLOT_BYTES, "slot");
_Static_assert(TW_RING_BYTES == TW_RING_SLOTS * TW_SLOT_BYTES, "ring");
_Static_assert(sizeof(struct tw_tx_record) == TW_RECORD_HEAD + TW_RAW_SIZE(0), "raw record");
_Static_assert(sizeof(struct tw_ate_record) == TW_RECORD_HEAD + TW_ATE_SIZE(0), "ATE record");
_Static_assert(sizeof(struct tw_ip_key) == 13, "IP key");
_Static_assert(sizeof(struct tw_mac_key) == 10, "MAC key");

#endif
