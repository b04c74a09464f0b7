// SPDX-License-Identifier: MIT
#include "card/steering.h"

#include <stdbool.h>
#include <string.h>

#include "card/packet.h"

/* The layout of the tables, taken from the registers of port 0. */
#define RING_STRIDE  (TW_REG_EXTRA_RING_HI(0, 1) - TW_REG_EXTRA_RING_HI(0, 0))
#define MAP_START    (TW_REG_RULE_RING(0, 0, 0) - TW_REG_STEERING(0))
#define MATCH_START  (TW_REG_MATCH(0, 0, 0, 0, 0) - TW_REG_STEERING(0))
#define CLASS_STRIDE (TW_REG_MATCH(0, 1, 0, 0, 0) - TW_REG_MATCH(0, 0, 0, 0, 0))
#define KEY_STRIDE   (TW_REG_MATCH(0, 0, 1, 0, 0) - TW_REG_MATCH(0, 0, 0, 0, 0))
#define VALUE_STRIDE (TW_REG_MATCH(0, 0, 0, 1, 0) - TW_REG_MATCH(0, 0, 0, 0, 0))

static const struct {
	size_t key_bytes;
	unsigned int rules;
} classes[CARD_RULE_CLASSES] = {
	[TW_RULE_MAC] = { sizeof(struct tw_mac_key), CARD_MAC_RULES },
	[TW_RULE_IP] = { sizeof(struct tw_ip_key), CARD_IP_RULES },
};

struct keys {
	struct tw_mac_key mac;
	struct tw_ip_key ip;
	bool has_ip;
};

struct card_ring *card_steering_ring_at(struct card_steering *steering, uint32_t offset)
{
	uint32_t index = offset / RING_STRIDE;

	return index < CARD_EXTRA_RINGS ? &steering->rings[index] : NULL;
}

static void write_map(struct card_steering *steering, uint32_t entry, uint32_t value)
{
	uint32_t class = entry / TW_MAX_RULES;
	uint32_t rule = entry % TW_MAX_RULES;

	if (class < CARD_RULE_CLASSES && rule < classes[class].rules)
		steering->tables[class].ring[rule] = value;
}

static void write_match(struct card_steering *steering, uint32_t offset, uint32_t value)
{
	uint32_t class = offset / CLASS_STRIDE;
	uint32_t key_byte = offset % CLASS_STRIDE / KEY_STRIDE;
	uint32_t bank = offset % VALUE_STRIDE / sizeof(value);

	if (class < CARD_RULE_CLASSES && key_byte < classes[class].key_bytes &&
	    bank < CARD_RULE_BANKS)
		steering->tables[class].match[key_byte][offset % KEY_STRIDE / VALUE_STRIDE][bank] =
			value;
}

void card_steering_write(struct card_steering *steering, uint32_t offset, uint32_t value)
{
	if (offset / RING_STRIDE < CARD_EXTRA_RINGS) {
		struct card_ring *ring = &steering->rings[offset / RING_STRIDE];

		*(offset % RING_STRIDE ? &ring->base.lo : &ring->base.hi) = value;
		ring->position = 0;
	} else if (offset >= MATCH_START) {
		write_match(steering, offset - MATCH_START, value);
	} else if (offset >= MAP_START) {
		write_map(steering, (offset - MAP_START) / sizeof(value), value);
	}
}

static bool has_ports(uint8_t protocol)
{
	return protocol == PROTOCOL_TCP || protocol == PROTOCOL_UDP;
}

/* Every fragment has ports of 0, the first too, so that a datagram's parts stay together. */
static bool read_ip_key(struct tw_ip_key *key, const uint8_t *ip, size_t bytes)
{
	size_t header = ipv4_header_bytes(ip);

	if (ip[IPV4_VERSION] >> 4 != 4 || header < IPV4_BYTES || header + L4_PORT_BYTES > bytes)
		return false;
	memcpy(&key->dst_addr, ip + IPV4_DST, sizeof(key->dst_addr));
	memcpy(&key->src_addr, ip + IPV4_SRC, sizeof(key->src_addr));
	key->protocol = ip[IPV4_PROTOCOL];
	if (has_ports(key->protocol) && !(load_be16(ip + IPV4_FRAGMENT) & IPV4_IS_FRAGMENT)) {
		memcpy(&key->dst_port, ip + header + L4_DST_PORT, sizeof(key->dst_port));
		memcpy(&key->src_port, ip + header + L4_SRC_PORT, sizeof(key->src_port));
	}
	return true;
}

static struct keys read_keys(const uint8_t *frame, size_t bytes)
{
	const uint8_t *type = frame + ETHER_TYPE;
	size_t header = ETHER_BYTES;
	struct keys keys = { 0 };

	if (load_be16(type) == TYPE_VLAN) {
		uint16_t tci = load_be16(frame + header + VLAN_TCI);

		keys.mac.vlan_low = tci & 0xff;
		keys.mac.vlan_high = TW_MAC_KEY_TAGGED | (tci >> 8 & 0xf);
		type = frame + header + VLAN_TYPE;
		header += VLAN_BYTES;
	}
	memcpy(keys.mac.dst, frame + ETHER_DST, MAC_BYTES);
	memcpy(&keys.mac.ethertype, type, sizeof(keys.mac.ethertype));
	if (load_be16(type) == TYPE_IPV4)
		keys.has_ip = read_ip_key(&keys.ip, frame + header, bytes - header);
	return keys;
}

struct tw_ip_key card_ip_key(const uint8_t *frame, size_t bytes)
{
	return read_keys(frame, bytes).ip;
}

static struct steering_choice choose(struct card_steering *steering, uint32_t index, uint8_t class,
				     uint8_t rule)
{
	struct card_ring *ring = index < CARD_EXTRA_RINGS ? &steering->rings[index] : NULL;

	if (!ring || !(ring->base.hi | ring->base.lo))
		return (struct steering_choice){ 0 };
	return (struct steering_choice){ ring, class, rule };
}

/* Finds the lowest rule whose bit survives the AND of the key's match words. */
static bool match(struct card_steering *steering, uint8_t class, const void *key,
		  struct steering_choice *choice)
{
	const struct rule_table *table = &steering->tables[class];

	for (unsigned int bank = 0; bank < classes[class].rules / TW_RULES_PER_BANK; bank++) {
		uint32_t alive = ~0u;

		for (size_t at = 0; alive && at < classes[class].key_bytes; at++)
			alive &= table->match[at][((const uint8_t *)key)[at]][bank];
		if (alive) {
			unsigned int rule = bank * TW_RULES_PER_BANK + __builtin_ctz(alive);

			*choice = choose(steering, table->ring[rule], class, rule);
			return true;
		}
	}
	return false;
}

/* Sums make the hash the same in both directions; the rest spreads them over the low byte. */
static uint32_t hash(const struct tw_ip_key *key, uint32_t input)
{
	uint32_t value = 0;

	if (input != TW_HASH_ADDRESSES)
		value += key->dst_port + key->src_port;
	if (input != TW_HASH_PORTS)
		value += key->dst_addr + key->src_addr;
	value = (value ^ value >> 16) * 0x85ebca6bu;
	value = (value ^ value >> 13) * 0xc2b2ae35u;
	return value >> 24;
}

struct steering_choice card_steer(struct card_steering *steering, const uint8_t *frame,
				  size_t bytes)
{
	uint32_t input = (steering->hashing & TW_HASHING_INPUT) >> TW_HASHING_INPUT_SHIFT;
	struct keys keys = read_keys(frame, bytes);
	struct steering_choice choice = { 0 };

	if (steering->hashing & TW_HASHING_ON) {
		uint32_t ring = hash(&keys.ip, input) & steering->hashing & TW_HASHING_MASK;

		if (keys.has_ip && has_ports(keys.ip.protocol))
			choice = choose(steering, ring, TW_RULE_IP, 0);
	} else if (!keys.has_ip || !match(steering, TW_RULE_IP, &keys.ip, &choice)) {
		match(steering, TW_RULE_MAC, &keys.mac, &choice);
	}
	return choice;
}
