/* SPDX-License-Identifier: MIT */
/* Frames that no stack would send. Written and read here without lib/wire's builder or parser. */
#ifndef TESTS_STACK_FORGE_H
#define TESTS_STACK_FORGE_H

#include "rig.h"

#define FORGE_LINK	   14 /* bytes of Ethernet header */
#define FORGE_TAG	   4  /* and of a VLAN tag */
#define FORGE_OPTION_BYTES 40

enum forge_kind {
	FORGE_MSS = 2,
	FORGE_SCALE = 3,
	FORGE_SACK_PERMITTED = 4,
	FORGE_SACK = 5,
	FORGE_TIMESTAMPS = 8,
};

struct forged {
	struct tw_tuple tuple; /* remote is the source */
	uint32_t seq;
	uint32_t ack;
	uint16_t window;
	uint16_t urgent;
	uint8_t flags;
	uint8_t ecn;
	uint8_t option_bytes;
	uint8_t options[FORGE_OPTION_BYTES];
	const uint8_t *payload;
	size_t length;
};

/* Adds an option of `count` numbers, each `width` bytes long, if there is room for it. */
void forge_option(struct forged *segment, enum forge_kind kind, const uint32_t *values,
		  size_t count, size_t width);

/* Each writes a frame for `to` in RIG_FRAME_BYTES, and returns its length. */
size_t forge_tcp(uint8_t *frame, const struct node *to, const struct forged *segment);
size_t forge_udp(uint8_t *frame, const struct node *to, const struct tw_tuple *tuple,
		 const uint8_t *payload, size_t length);
/* An error from the peer that quotes `bytes` of an IP packet. */
size_t forge_icmp(uint8_t *frame, const struct node *to, uint8_t type, uint8_t code, uint16_t mtu,
		  const uint8_t *quoted, size_t bytes);

/* Puts a VLAN tag into a frame, and returns its new length. */
size_t forge_tag(uint8_t *frame, size_t bytes, uint16_t tag);
/* Where a frame's IP header starts. */
size_t forge_link_bytes(const uint8_t *frame);

/* Forges the segment, and has the card receive it. */
void forge_send(struct node *to, const struct forged *segment);

/* Makes the checksums of an IP packet right, as far as its lengths allow. */
void forge_repair(uint8_t *ip, size_t bytes);

/* The value of an option in a sound TCP frame, or NULL. Its length is in the byte before. */
const uint8_t *forge_find_option(const uint8_t *frame, enum forge_kind kind);
/* A number in network order. */
uint32_t forge_number(const uint8_t *at, size_t width);

#endif
