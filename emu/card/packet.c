// SPDX-License-Identifier: MIT
#include "card/packet.h"

#include <string.h>

#define CRC32_POLYNOMIAL  0xedb88320u
#define CRC32C_POLYNOMIAL 0x82f63b78u
#define VLAN_ID_MASK	  0xfff

void packet_start_ipv4(uint8_t *ip, uint8_t protocol, size_t total_bytes)
{
	memset(ip, 0, IPV4_CHECKSUM);
	ip[IPV4_VERSION] = 0x45;
	store_be16(ip + IPV4_LENGTH, total_bytes);
	store_be16(ip + IPV4_FRAGMENT, IPV4_DONT_FRAGMENT);
	ip[IPV4_TTL] = 64;
	ip[IPV4_PROTOCOL] = protocol;
}

uint16_t packet_fold(uint64_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

uint16_t packet_sum(const uint8_t *data, size_t bytes)
{
	uint64_t sum = 0;

	for (size_t at = 0; at + 1 < bytes; at += 2)
		sum += load_be16(data + at);
	if (bytes % 2)
		sum += (uint32_t)data[bytes - 1] << 8;
	return packet_fold(sum);
}

bool packet_find_tcp(struct packet_tcp *segment, const uint8_t *frame, size_t bytes)
{
	const uint8_t *ip;
	size_t end;

	if (bytes < ETHER_BYTES + IPV4_BYTES + TCPH_BYTES)
		return false;
	*segment = (struct packet_tcp){ .ip = ETHER_BYTES };
	if (load_be16(frame + ETHER_TYPE) == TYPE_VLAN) {
		segment->vlan = load_be16(frame + ETHER_BYTES + VLAN_TCI) & VLAN_ID_MASK;
		segment->ip += VLAN_BYTES;
	}
	ip = frame + segment->ip;
	segment->tcp = segment->ip + ipv4_header_bytes(ip);
	end = segment->ip + load_be16(ip + IPV4_LENGTH);
	if (load_be16(ip - sizeof(uint16_t)) != TYPE_IPV4 || ip[IPV4_VERSION] >> 4 != 4 ||
	    ip[IPV4_PROTOCOL] != PROTOCOL_TCP || load_be16(ip + IPV4_FRAGMENT) & IPV4_IS_FRAGMENT ||
	    ipv4_header_bytes(ip) < IPV4_BYTES || segment->tcp + TCPH_BYTES > end || end > bytes)
		return false;
	segment->payload = segment->tcp + (size_t)(frame[segment->tcp + TCPH_OFFSET] >> 4) * 4;
	segment->bytes = end - segment->payload;
	return segment->payload >= segment->tcp + TCPH_BYTES && segment->payload <= end;
}

bool packet_tcp_is_sound(const struct packet_tcp *segment, const uint8_t *frame)
{
	size_t bytes = segment->payload + segment->bytes - segment->tcp;
	const uint8_t *ip = frame + segment->ip;

	return packet_sum(ip, ipv4_header_bytes(ip)) == UINT16_MAX &&
	       packet_fold(packet_sum(ip + IPV4_SRC, IPV4_BYTES - IPV4_SRC) + PROTOCOL_TCP + bytes +
			   packet_sum(frame + segment->tcp, bytes)) == UINT16_MAX;
}

#define CRC_STRIDE 16

/* What a byte does to the CRC when so many more follow it, so that a stride takes one step. */
struct crc_tables {
	uint32_t effect[CRC_STRIDE][256];
};

static struct crc_tables fcs_tables, castagnoli_tables;

static void fill(struct crc_tables *tables, uint32_t polynomial)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (int following = 0; following < CRC_STRIDE; following++) {
			for (int bit = 0; bit < 8; bit++)
				crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
			tables->effect[following][byte] = crc;
		}
	}
}

__attribute__((constructor)) static void fill_crc_tables(void)
{
	fill(&fcs_tables, CRC32_POLYNOMIAL);
	fill(&castagnoli_tables, CRC32C_POLYNOMIAL);
}

static uint32_t extend(const struct crc_tables *tables, uint32_t crc, const uint8_t *data,
		       size_t bytes)
{
	crc = ~crc;
	for (; bytes >= CRC_STRIDE; bytes -= CRC_STRIDE, data += CRC_STRIDE) {
		uint64_t before = crc;

		crc = 0;
#pragma GCC unroll 16
		for (int at = 0; at < CRC_STRIDE; at++, before >>= 8)
			crc ^= tables->effect[CRC_STRIDE - 1 - at][(data[at] ^ before) & 0xff];
	}
	for (size_t at = 0; at < bytes; at++)
		crc = crc >> 8 ^ tables->effect[0][(crc ^ data[at]) & 0xff];
	return ~crc;
}

uint32_t packet_fcs(const uint8_t *frame, size_t bytes)
{
	return extend(&fcs_tables, 0, frame, bytes);
}

uint32_t packet_crc32c(uint32_t crc, const uint8_t *data, size_t bytes)
{
	return extend(&castagnoli_tables, crc, data, bytes);
}
