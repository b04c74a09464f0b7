/* SPDX-License-Identifier: MIT */
/* A port's receive rings, and the rules and hash that choose among them. */
#ifndef EMU_CARD_STEERING_H
#define EMU_CARD_STEERING_H

#include <stddef.h>
#include <stdint.h>

#include "card/formats.h"
#include "card/registers.h"

#define CARD_EXTRA_RINGS  32
#define CARD_IP_RULES	  128
#define CARD_MAC_RULES	  64
#define CARD_HASH_KINDS	  3
#define CARD_RULE_CLASSES 2
#define CARD_RULE_BANKS	  (CARD_IP_RULES / TW_RULES_PER_BANK)

/* A HI/LO pair of registers. */
struct dma_base {
	uint32_t hi;
	uint32_t lo;
};

struct card_ring {
	struct dma_base base;
	uint32_t position; /* the lap and slot to be written next, laid out as in WAKE */
};

struct rule_table {
	uint32_t ring[CARD_IP_RULES];
	uint32_t match[sizeof(struct tw_ip_key)][256][CARD_RULE_BANKS];
};

struct card_steering {
	uint32_t hashing;
	struct card_ring rings[CARD_EXTRA_RINGS];
	struct rule_table tables[CARD_RULE_CLASSES];
};

struct steering_choice {
	struct card_ring *ring; /* NULL for the main ring */
	uint8_t class;
	uint8_t rule;
};

/* Offsets here count from TW_REG_STEERING(port). Returns NULL if it is no ring's address. */
struct card_ring *card_steering_ring_at(struct card_steering *steering, uint32_t offset);
void card_steering_write(struct card_steering *steering, uint32_t offset, uint32_t value);
/* These two take a frame of at least TW_MIN_FRAME bytes. What is not IPv4 has a key of zeros. */
struct tw_ip_key card_ip_key(const uint8_t *frame, size_t bytes);
struct steering_choice card_steer(struct card_steering *steering, const uint8_t *frame,
				  size_t bytes);

#endif
