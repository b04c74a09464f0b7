// SPDX-License-Identifier: MIT
#include "card/packet.h"

#include <string.h>

#define CRC32_POLYNOMIAL 0xedb88320u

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

#define CRC_STRIDE 16

/* What a byte does to the CRC when so many more follow it, so that a stride takes one step. */
static uint32_t crc_tables[CRC_STRIDE][256];

__attribute__((constructor)) static void fill_crc_tables(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (int following = 0; following < CRC_STRIDE; following++) {
			for (int bit = 0; bit < 8; bit++)
				crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
			crc_tables[following][byte] = crc;
		}
	}
}

uint32_t packet_fcs(const uint8_t *frame, size_t bytes)
{
	uint32_t crc = ~0u;

	for (; bytes >= CRC_STRIDE; bytes -= CRC_STRIDE, frame += CRC_STRIDE) {
		uint64_t before = crc;

		crc = 0;
#pragma GCC unroll 16
		for (int at = 0; at < CRC_STRIDE; at++, before >>= 8)
			crc ^= crc_tables[CRC_STRIDE - 1 - at][(frame[at] ^ before) & 0xff];
	}
	for (size_t at = 0; at < bytes; at++)
		crc = crc >> 8 ^ crc_tables[0][(crc ^ frame[at]) & 0xff];
	return ~crc;
}
