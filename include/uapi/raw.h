/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the module offers the raw-frame library. That library is linked into programs, so unlike
 * the rest of this directory this file outlives a build: add to it, and change nothing.
 *
 * A card, a ring, a loan, a channel and a lease are each a close-on-exec descriptor. Mappings hold
 * their descriptor's file, and what it stands for is given up when the last of both has gone.
 */
#ifndef TW_UAPI_RAW_H
#define TW_UAPI_RAW_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Each lies at file offset TW_RAW_MAP(region). */
enum tw_raw_region {
	/* Host memory, read-only. */
	TW_RAW_REGION_STATE, /* of a card: struct tw_raw_state */
	TW_RAW_REGION_DONE,  /* of a card: its completion page */
	TW_RAW_REGION_RING,  /* of a ring */
	/* The card's own. */
	TW_RAW_REGION_REGISTERS,    /* of a card: BAR 0 */
	TW_RAW_REGION_LOGIC_MEMORY, /* of a card */
	TW_RAW_REGION_EXTRA_MEMORY, /* of a card: BAR 4 */
	TW_RAW_REGION_LOAN,	    /* of a loan */
	TW_RAW_REGIONS
};

#define TW_RAW_REGION_SHIFT 32
#define TW_RAW_MAP(region)  ((1ULL + (region)) << TW_RAW_REGION_SHIFT)

struct tw_raw_state {
	/* Rises as a port goes up or down, and is odd while it is up. Its ring restarts between. */
	__u32 epoch[8];
	/*
	 * Rises while a port is down, if it leaves its network namespace or its card goes. Its
	 * leases, rules and hashing have then ended.
	 */
	__u32 tenancy[8];
};

struct tw_raw_name {
	char interface[16]; /* or empty, to go by `card` */
	__u32 card;
	__u32 port; /* out: the interface's */
};

/*
 * On the device: returns a descriptor of the card. ENODEV: no such card or interface. EMEDIUMTYPE:
 * the interface is no card's port.
 */
#define TW_RAW_IOC_OPEN _IOWR(0xB7, 0xF0, struct tw_raw_name)

/* The rest are made on a card's descriptor. */
struct tw_raw_card_facts {
	__u64 recent_ticks; /* the clock, at most a few seconds ago */
	__u32 number;
	__u32 ports;
	__u32 tick_rate;
	__u32 abilities;
	__u32 register_bytes;
	__u32 logic_registers_at; /* within TW_RAW_REGION_REGISTERS */
	__u32 logic_register_bytes;
	__u32 logic_memory_bytes;
	__u32 extra_memory_bytes;
	__u32 unused;
};

#define TW_RAW_IOC_CARD _IOR(0xB7, 0xF1, struct tw_raw_card_facts)

/*
 * Each request below starts with the port's number. ECHRNG: no such port. ENODEV: the card has
 * gone. EXDEV: the port is in another network namespace.
 */
struct tw_raw_port_facts {
	__u32 port;
	char interface[16];
	__u8 mac[6];
	__u8 up;
	__u8 has_ate;
	__u32 tx_start; /* of the port's memory within BAR 2 */
	__u32 tx_lendable;
	__u32 extra_rings;
	__u32 rules[2]; /* by TW_RULE_ class */
};

#define TW_RAW_IOC_PORT _IOWR(0xB7, 0xF2, struct tw_raw_port_facts)

struct tw_raw_ring_request {
	__u32 port;
	__s32 ring; /* 0 is the main ring, n is extra ring n - 1, and -1 becomes an unused one */
};

/* Returns a descriptor. ENETDOWN. EOPNOTSUPP: no steering. ERANGE: no such ring. ENOSPC. */
#define TW_RAW_IOC_RING _IOWR(0xB7, 0xF3, struct tw_raw_ring_request)

struct tw_raw_loan_request {
	__u32 port;
	__u32 bytes;
	__u32 offset; /* out: from `tx_start` */
	__u32 report; /* out: its completion slot, holding 0 */
};

/* Returns a descriptor. ENETDOWN. ENOSPC, after asking idle stacks for theirs. */
#define TW_RAW_IOC_LOAN _IOWR(0xB7, 0xF4, struct tw_raw_loan_request)

#define TW_RAW_KEY_BYTES 16

/* A frame matches if its key and this one agree in the bits of `mask`. */
struct tw_raw_rule_request {
	__u32 port;
	__u32 class;
	__u32 number; /* to add, that of an extra ring that somebody has; to remove, the rule's */
	__u8 key[TW_RAW_KEY_BYTES];
	__u8 mask[TW_RAW_KEY_BYTES];
};

/* Returns the rule's number. It goes with this card file, or with its ring. EBUSY: hashing. */
#define TW_RAW_IOC_ADD_RULE _IOW(0xB7, 0xF5, struct tw_raw_rule_request)
/* ENOENT: this card file has no such rule. */
#define TW_RAW_IOC_REMOVE_RULE _IOW(0xB7, 0xF6, struct tw_raw_rule_request)

struct tw_raw_hash_request {
	__u32 port;
	__u32 rings;
	__u32 input; /* a TW_HASH_ value */
};

/* Returns the number of rings. It ends with this card file. EBUSY: there are rules, or hashing. */
#define TW_RAW_IOC_START_HASHING _IOW(0xB7, 0xF7, struct tw_raw_hash_request)
/* ENOENT: this card file has not started it. */
#define TW_RAW_IOC_STOP_HASHING _IOW(0xB7, 0xF8, struct tw_raw_hash_request)

struct tw_raw_feed_request {
	__u32 port;
	__u32 ring;  /* as in struct tw_raw_ring_request, or 0 for none */
	__u64 setup; /* the address of a struct tw_market_setup, and what follows it */
	__u32 bytes;
	__u32 channel; /* out */
};

/*
 * Returns a descriptor of a channel of the market-data engine. EOPNOTSUPP: there is no engine.
 * EBUSY: no free channel. E2BIG. EINVAL: the card refused it. ENXIO: the logic takes no events.
 */
#define TW_RAW_IOC_FEED _IOWR(0xB7, 0xF9, struct tw_raw_feed_request)

/* On a channel's descriptor. ENODEV: the card has gone. */
#define TW_RAW_FEED_COUNTER_BYTES 256
#define TW_RAW_IOC_FEED_TAKEN	  _IO(0xB7, 0xFA) /* the argument is the reader's lap and slot */
#define TW_RAW_IOC_FEED_FLUSH	  _IO(0xB7, 0xFB) /* not 0: and take no more frames */
#define TW_RAW_IOC_FEED_COUNTERS  _IOR(0xB7, 0xFC, __u8[TW_RAW_FEED_COUNTER_BYTES])

/* Why frames come on a port's main ring, and not on a ring of their reader's own. */
enum tw_fallback {
	TW_FALLBACK_NONE,
	TW_FALLBACK_ASKED_FOR,
	TW_FALLBACK_NO_STEERING,
	TW_FALLBACK_NO_RING,
	TW_FALLBACK_NO_RULE,
	TW_FALLBACK_HASHING,
	TW_FALLBACK_NO_MEMORY,
	TW_FALLBACK_NO_GROUP,	   /* of a stack: none of its listeners shares a port */
	TW_FALLBACK_ONE_STACK,	   /* they share it only with each other */
	TW_FALLBACK_OTHER_SOCKETS, /* it has a ring, and also sockets that get no rule */
};

/*
 * A lease is a native context's hold on a port: an extra ring if there is one, claims, and mail.
 * Through its claims, TW_SHARE() and tw_share_takes_byte() of uapi/flow.h are part of this
 * contract.
 */
struct tw_raw_lease_request {
	__u32 port;
	__u32 main_only; /* 0 or 1 */
	/* The rest is out. */
	__u64 clock_scale; /* microseconds for each TSC tick, times 2^64 */
	__u32 ring;	   /* as in struct tw_raw_ring_request; 0 if it has none of its own */
	__u32 ifindex;
	__u32 mtu;
	__u32 tx_free; /* bytes that are not on loan */
	__be32 address;
	__u8 prefix;
	__u8 unused[3];
};

/* On a card's descriptor; returns the lease's. ENETDOWN. EADDRNOTAVAIL: no IPv4 address. */
#define TW_RAW_IOC_LEASE _IOWR(0xB7, 0xD0, struct tw_raw_lease_request)

#define TW_RAW_BLOCK_PORTS 1024
#define TW_RAW_MAX_CLAIMS  4096 /* of one lease */

enum tw_raw_claim_kind {
	TW_RAW_CLAIM_PORT,	/* to an address of the port's; a `port` of 0 becomes a free one */
	TW_RAW_CLAIM_BLOCK,	/* the same, for an aligned block: `port` becomes its first */
	TW_RAW_CLAIM_TO_HOST,	/* to another host */
	TW_RAW_CLAIM_FROM_HOST, /* from another host, and not to the lease's address */
};

struct tw_raw_claim {
	__be32 address;
	__be16 port;
	__u8 kind;
	__u8 protocol;
	__u32 share;	/* goes by the port that is not `port`; 0 for a block */
	__u32 fallback; /* out: enum tw_fallback */
};

/*
 * On a lease's descriptor: returns the claim's number. EADDRINUSE. EACCES: a privileged port.
 * EADDRNOTAVAIL: the address is not the port's, or another host's is this one's. ENOSPC: too many.
 * ENODEV or EXDEV: the lease has ended with the port's `tenancy`.
 */
#define TW_RAW_IOC_CLAIM _IOWR(0xB7, 0xD1, struct tw_raw_claim)
/* The argument is the number. Returns how many of the lease's claims are left on the main ring. */
#define TW_RAW_IOC_UNCLAIM _IO(0xB7, 0xD2)

/* What the holder writes for `tickwire stat`, at this offset of the lease's descriptor. */
#define TW_RAW_FIGURES_AT 0

struct tw_raw_figures {
	__u64 streams;
	__u64 connections_opened;
	__u64 frames_own_ring;
	__u64 frames_main_ring;
	__u64 frames_foreign;
	__u64 frames_out;
	__u64 ring_laps;
};

/* Read-only. The port's untagged ARP frames, and ICMP errors about the lease's TCP claims. */
#define TW_RAW_MAILBOX_AT   4096
#define TW_RAW_LETTERS	    64
#define TW_RAW_LETTER_BYTES 1536

/* Letter n is at n % TW_RAW_LETTERS, and is whole while `posted` - n is below TW_RAW_LETTERS. */
struct tw_raw_mailbox {
	__u64 posted;
	struct tw_raw_letter {
		__u32 bytes; /* without the FCS, or what was cut off */
		__u8 frame[TW_RAW_LETTER_BYTES];
	} letters[TW_RAW_LETTERS];
};

#endif
