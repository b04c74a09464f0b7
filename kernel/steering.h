/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A port's extra rings, and the rules or hashing that feed them. An `owner` is any address that
 * stays unique until tw_steering_disown(). Callers hold a reference to the card, and may sleep.
 */
#ifndef TW_STEERING_H
#define TW_STEERING_H

#include "card.h"
#include "uapi/raw.h"

#define TW_ANY_RING	U32_MAX
#define TW_RULE_CLASSES 2
#define TW_KEY_BYTES	sizeof(struct tw_ip_key) /* the longer */

/* A frame in progress is still written out: the longest takes 720 us at 100 Mbit/s. */
#define TW_DRAIN_US 1000

struct tw_extra_ring {
	struct tw_dma dma;
	unsigned int number;
	unsigned int users; /* 0 if it has no memory */
	kuid_t taker;	    /* the first of them, whose quota it counts against */
};

/*
 * A frame matches if its key and `key` agree in the bits of `mask`, and `share` takes byte
 * `share_at` of its key. A share of 0 takes every value. A byte whose bit is set in `unlike` must
 * differ instead.
 */
struct tw_match {
	u8 key[TW_KEY_BYTES];
	u8 mask[TW_KEY_BYTES];
	u8 share_at;
	u16 unlike;
	u32 share;
};

/* Why frames come on the main ring although a ring of their own was wanted. */
static inline enum tw_fallback tw_fallback_of(int err, enum tw_fallback if_used_up)
{
	switch (err) {
	case -EOPNOTSUPP:
		return TW_FALLBACK_NO_STEERING;
	case -EBUSY:
		return TW_FALLBACK_HASHING;
	case -ENOSPC:
		return if_used_up;
	default:
		return TW_FALLBACK_NO_MEMORY;
	}
}

struct tw_rule {
	const void *owner; /* NULL if the rule is free */
	kuid_t user;
	struct tw_match match;
	u8 ring;
};

struct tw_steering {
	/* What the card offers; all 0 if it does not steer. */
	unsigned int ring_count;
	unsigned int rule_count[TW_RULE_CLASSES];
	unsigned int hash_kinds;

	struct mutex mutex; /* guards the rest, and the card's tables. It nests inside RTNL. */
	bool stopped;	    /* the registers are no longer ours */
	const void *hash_owner;
	unsigned int hash_rings;
	struct tw_rule rules[TW_RULE_CLASSES][TW_MAX_RULES];
	struct tw_extra_ring rings[TW_HASHING_MASK + 1];
};

struct tw_match tw_match_of_tuple(u8 protocol, const struct tw_tuple *tuple, u32 share);

int tw_steering_create(struct tw_port *port);
void tw_steering_silence(struct tw_port *port);
void tw_steering_stop(struct tw_port *port);

struct tw_extra_ring *tw_ring_get(struct tw_port *port, kuid_t user, unsigned int number);
void tw_ring_put(struct tw_port *port, struct tw_extra_ring *ring);

int tw_rule_add(struct tw_port *port, const void *owner, kuid_t user, unsigned int class,
		const struct tw_match *match, unsigned int ring);
int tw_rule_remove(struct tw_port *port, const void *owner, unsigned int class,
		   unsigned int number);
int tw_hashing_start(struct tw_port *port, const void *owner, unsigned int rings,
		     unsigned int input);
int tw_hashing_stop(struct tw_port *port, const void *owner);
void tw_steering_disown(struct tw_port *port, const void *owner);
void tw_steering_clear(struct tw_port *port);

#endif
