// SPDX-License-Identifier: MIT
#include "forge.h"

#include <string.h>

static void put16(uint8_t *at, uint32_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

static void put32(uint8_t *at, uint32_t value)
{
	put16(at, value >> 16);
	put16(at + 2, value);
}

static uint32_t add(uint32_t sum, const uint8_t *data, size_t bytes)
{
	for (size_t at = 0; at < bytes; at++)
		sum += at % 2 ? data[at] : data[at] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

/* Both return the header's length, and add the addresses to `pseudo`. */

static size_t put_ipv4(const struct draft *draft, uint8_t *ip, size_t payload, uint32_t *pseudo)
{
	size_t header = draft->options ? 28 : 20;

	ip[0] = 0x40 | header / 4;
	put16(ip + 2, draft->no_length ? 0 : header + payload);
	ip[9] = draft->udp ? 17 : 6;
	put32(ip + 12, 0x0a000001 + draft->back);
	put32(ip + 16, 0x0a000002 - draft->back);
	memset(ip + 20, 1, header - 20);
	put16(ip + 10, ~add(0, ip, header) ^ (draft->sum == SUM_WRONG_IP));
	*pseudo = add(*pseudo, ip + 12, 8);
	return header;
}

static size_t put_ipv6(const struct draft *draft, uint8_t *ip, size_t payload, uint32_t *pseudo)
{
	size_t header = draft->options ? 56 : 40;

	ip[0] = 0x60;
	put16(ip + 4, draft->no_length ? 0 : header - 40 + payload);
	ip[draft->options ? 40 : 6] = draft->udp ? 17 : 6;
	if (draft->options)
		ip[41] = 1;
	ip[8] = ip[24] = 0xfd;
	ip[23] = 1 + draft->back;
	ip[39] = 2 - draft->back;
	*pseudo = add(*pseudo, ip + 8, 32);
	return header;
}

static void put_transport(const struct draft *draft, uint8_t *at, size_t bytes, uint32_t pseudo)
{
	put16(at + 2 * draft->back, 1000 + draft->client);
	put16(at + 2 * !draft->back, 80);
	if (draft->udp) {
		put16(at + 4, bytes);
	} else {
		put32(at + 4, draft->sequence);
		put32(at + 8, draft->ack);
		at[12] = 5 << 4;
		at[13] = draft->flags;
	}
	if (draft->bytes)
		memcpy(at + bytes - draft->bytes, draft->data, draft->bytes);
	put16(at + (draft->udp ? 6 : 16),
	      draft->sum == SUM_PSEUDO ? pseudo
				       : ~add(pseudo, at, bytes) ^ (draft->sum == SUM_WRONG));
}

size_t forge(const struct draft *draft, uint8_t *frame)
{
	size_t at = 12, payload = (draft->udp ? 8 : 20) + draft->bytes;
	uint32_t pseudo = (draft->udp ? 17 : 6) + payload;

	memset(frame, 0, 128);
	for (int tag = 0; tag < draft->tags; tag++, at += 4)
		put32(frame + at, (tag + 1 < draft->tags ? 0x88a8e000 : 0x8100e000) + 100 + tag);
	put16(frame + at, draft->six ? 0x86dd : 0x0800);
	at += 2;
	at += (draft->six ? put_ipv6 : put_ipv4)(draft, frame + at, payload, &pseudo);
	put_transport(draft, frame + at, payload, pseudo);
	memset(frame + at + payload, '#', draft->padding);
	return at + payload + draft->padding - draft->cut;
}
