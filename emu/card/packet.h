/* SPDX-License-Identifier: MIT */
/*
 * Packet layouts and checksums for the emulator. They share nothing with the library's, so that a
 * mistake there cannot cancel out here.
 */
#ifndef EMU_CARD_PACKET_H
#define EMU_CARD_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Offsets of fields within their own header, and each header's size without options. */
enum {
	ETHER_DST = 0,
	ETHER_SRC = 6,
	ETHER_TYPE = 12,
	ETHER_BYTES = 14,
	MAC_BYTES = 6
};
enum {
	VLAN_TCI = 0,
	VLAN_TYPE = 2,
	VLAN_BYTES = 4
};
enum {
	IPV4_VERSION = 0,
	IPV4_LENGTH = 2,
	IPV4_FRAGMENT = 6,
	IPV4_TTL = 8,
	IPV4_PROTOCOL = 9,
	IPV4_CHECKSUM = 10,
	IPV4_SRC = 12,
	IPV4_DST = 16,
	IPV4_BYTES = 20,
};
enum {
	L4_SRC_PORT = 0,
	L4_DST_PORT = 2,
	L4_PORT_BYTES = 4
};
enum {
	UDPH_LENGTH = 4,
	UDPH_CHECKSUM = 6,
	UDPH_BYTES = 8
};
enum {
	TCPH_SEQ = 4,
	TCPH_ACK = 8,
	TCPH_OFFSET = 12,
	TCPH_FLAGS = 13,
	TCPH_WINDOW = 14,
	TCPH_CHECKSUM = 16,
	TCPH_BYTES = 20,
};

enum {
	TYPE_IPV4 = 0x0800,
	TYPE_ARP = 0x0806,
	TYPE_VLAN = 0x8100
};
enum {
	PROTOCOL_TCP = 6,
	PROTOCOL_UDP = 17
};
enum {
	IPV4_DONT_FRAGMENT = 0x4000,
	IPV4_IS_FRAGMENT = 0x3fff
};
enum {
	FLAG_FIN = 0x01,
	FLAG_SYN = 0x02,
	FLAG_RST = 0x04,
	FLAG_PSH = 0x08,
	FLAG_ACK = 0x10,
	FLAG_URG = 0x20
};

static inline uint16_t load_be16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t load_be32(const uint8_t *at)
{
	return (uint32_t)load_be16(at) << 16 | load_be16(at + 2);
}

static inline void store_be16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value & 0xff;
}

static inline void store_be32(uint8_t *at, uint32_t value)
{
	store_be16(at, value >> 16);
	store_be16(at + 2, value & 0xffff);
}

static inline size_t ipv4_header_bytes(const uint8_t *ip)
{
	return (size_t)(ip[IPV4_VERSION] & 0xf) * 4;
}

/* Writes an IPv4 header with DF, ID 0 and TTL 64, leaving the addresses and checksum alone. */
void packet_start_ipv4(uint8_t *ip, uint8_t protocol, size_t total_bytes);

/* The RFC 1071 sum of big-endian words, folded and not inverted. */
uint16_t packet_sum(const uint8_t *data, size_t bytes);
uint16_t packet_fold(uint64_t sum);

uint32_t packet_fcs(const uint8_t *frame, size_t bytes);
/* Goes on from the CRC32C of the bytes before, which is 0 for none. */
uint32_t packet_crc32c(uint32_t crc, const uint8_t *data, size_t bytes);

/* Where the parts of a frame begin. */
struct packet_tcp {
	size_t ip, tcp, payload;
	size_t bytes; /* of payload */
	uint32_t vlan;
};

/* Fails unless the frame is one whole TCP segment in IPv4, under at most one tag. */
bool packet_find_tcp(struct packet_tcp *segment, const uint8_t *frame, size_t bytes);
/* Whether both checksums hold. */
bool packet_tcp_is_sound(const struct packet_tcp *segment, const uint8_t *frame);

#endif
