// SPDX-License-Identifier: MIT
#include "forge.h"

#include "wire/checksum.h"

#define IP_BYTES   sizeof(struct tw_ip_header)
#define ICMP_BYTES 8
#define ETH_TAGGED 0x8100

static void put_number(uint8_t *at, uint32_t value, size_t width)
{
	for (; width; value >>= 8)
		at[--width] = (uint8_t)value;
}

uint32_t forge_number(const uint8_t *at, size_t width)
{
	uint32_t value = 0;

	while (width--)
		value = value << 8 | *at++;
	return value;
}

void forge_option(struct forged *segment, enum forge_kind kind, const uint32_t *values,
		  size_t count, size_t width)
{
	size_t length = 2 + count * width, padding = -length % 4;
	uint8_t *at = segment->options + segment->option_bytes;

	if (segment->option_bytes + padding + length > FORGE_OPTION_BYTES)
		return;
	/* Padding goes first, as in the layout that fast paths expect (RFC 7323 appendix A). */
	memset(at, TW_TCP_KIND_NOP, padding);
	at += padding;
	*at++ = kind;
	*at++ = length;
	for (size_t i = 0; i < count; i++)
		put_number(at + i * width, values[i], width);
	segment->option_bytes += padding + length;
}

const uint8_t *forge_find_option(const uint8_t *frame, enum forge_kind kind)
{
	const uint8_t *tcp = frame + FORGE_LINK + (frame[FORGE_LINK] & 0xf) * 4;
	const uint8_t *at = tcp + sizeof(struct tw_tcp_header), *end = tcp + (tcp[12] >> 4) * 4;

	while (at + 1 < end && at[0] != TW_TCP_KIND_END) {
		if (at[0] == kind)
			return at + 2;
		at += at[0] == TW_TCP_KIND_NOP ? 1 : tw_max((int)at[1], 2);
	}
	return NULL;
}

static void set_checksum(uint8_t *start, size_t bytes, size_t field, uint64_t pseudo)
{
	uint16_t checksum;

	if (bytes < field + sizeof(checksum))
		return;
	memset(start + field, 0, sizeof(checksum));
	/* All ones is the same number as zero, which UDP keeps for "no checksum". */
	checksum = tw_sum_finish(tw_sum_add(tw_sum(start, bytes), pseudo)) ?: 0xffff;
	memcpy(start + field, &checksum, sizeof(checksum));
}

static void repair_transport(const struct tw_ip_header *ip, uint8_t *start, size_t bytes)
{
	const struct tw_tuple tuple = { .remote = ip->source, .local = ip->destination };

	if (ip->protocol == TW_PROTO_TCP) {
		set_checksum(start, bytes, offsetof(struct tw_tcp_header, checksum),
			     tw_sum_pseudo(&tuple, TW_PROTO_TCP, bytes));
	} else if (ip->protocol == TW_PROTO_UDP && bytes >= sizeof(struct tw_udp_header)) {
		bytes = tw_min(bytes, (size_t)forge_number(start + 4, 2));
		set_checksum(start, bytes, offsetof(struct tw_udp_header, checksum),
			     tw_sum_pseudo(&tuple, TW_PROTO_UDP, bytes));
	} else if (ip->protocol == TW_PROTO_ICMP) {
		set_checksum(start, bytes, 2, 0);
	}
}

void forge_repair(uint8_t *ip, size_t bytes)
{
	size_t header_bytes, total;

	if (bytes < IP_BYTES)
		return;
	header_bytes = (size_t)(ip[0] & 0xf) * 4;
	total = forge_number(ip + 2, 2);
	if (header_bytes > bytes)
		return;
	set_checksum(ip, header_bytes, offsetof(struct tw_ip_header, checksum), 0);
	if (header_bytes <= total && total <= bytes)
		repair_transport((const void *)ip, ip + header_bytes, total - header_bytes);
}

/* Puts the outer headers before the `bytes` that follow them. */
static size_t wrap(uint8_t *frame, const struct node *to, const struct tw_tuple *tuple,
		   uint8_t protocol, uint8_t tos, size_t bytes)
{
	struct tw_eth_header *eth = (struct tw_eth_header *)frame;

	memcpy(eth->destination, tw_board(to->stack)->port[0].mac, sizeof(eth->destination));
	memcpy(eth->source, tw_board(to->peer->stack)->port[0].mac, sizeof(eth->source));
	eth->type = tw_be16(TW_ETH_IPV4);
	*(struct tw_ip_header *)(eth + 1) = (struct tw_ip_header){
		.version_length = TW_IP_PLAIN,
		.tos = tos,
		.total_length = tw_be16(IP_BYTES + bytes),
		.fragment = tw_be16(TW_IP_DONT_FRAGMENT),
		.ttl = 64,
		.protocol = protocol,
		.source = tuple->remote,
		.destination = tuple->local,
	};
	forge_repair(frame + FORGE_LINK, IP_BYTES + bytes);
	return FORGE_LINK + IP_BYTES + bytes;
}

size_t forge_tcp(uint8_t *frame, const struct node *to, const struct forged *segment)
{
	struct tw_tcp_header *tcp = (struct tw_tcp_header *)(frame + FORGE_LINK + IP_BYTES);
	size_t header_bytes = sizeof(*tcp) + (segment->option_bytes + 3UL) / 4 * 4;

	*tcp = (struct tw_tcp_header){
		.source_port = segment->tuple.remote_port,
		.destination_port = segment->tuple.local_port,
		.seq = tw_be32(segment->seq),
		.ack = tw_be32(segment->ack),
		.offset_flags = TW_TCP_OFFSET_FLAGS(header_bytes, segment->flags),
		.window = tw_be16(segment->window),
		.urgent = tw_be16(segment->urgent),
	};
	memcpy(tcp + 1, segment->options, header_bytes - sizeof(*tcp));
	if (segment->length)
		memcpy((uint8_t *)tcp + header_bytes, segment->payload, segment->length);
	return wrap(frame, to, &segment->tuple, TW_PROTO_TCP, segment->ecn,
		    header_bytes + segment->length);
}

size_t forge_udp(uint8_t *frame, const struct node *to, const struct tw_tuple *tuple,
		 const uint8_t *payload, size_t length)
{
	struct tw_udp_header *udp = (struct tw_udp_header *)(frame + FORGE_LINK + IP_BYTES);

	*udp = (struct tw_udp_header){ .source_port = tuple->remote_port,
				       .destination_port = tuple->local_port,
				       .length = tw_be16(sizeof(*udp) + length) };
	memcpy(udp + 1, payload, length);
	return wrap(frame, to, tuple, TW_PROTO_UDP, 0, sizeof(*udp) + length);
}

size_t forge_icmp(uint8_t *frame, const struct node *to, uint8_t type, uint8_t code, uint16_t mtu,
		  const uint8_t *quoted, size_t bytes)
{
	const struct tw_tuple tuple = { .remote = to->peer->addr, .local = to->addr };
	uint8_t *icmp = frame + FORGE_LINK + IP_BYTES;

	icmp[0] = type;
	icmp[1] = code;
	put_number(icmp + 4, mtu, 4);
	memcpy(icmp + ICMP_BYTES, quoted, bytes);
	return wrap(frame, to, &tuple, TW_PROTO_ICMP, 0, ICMP_BYTES + bytes);
}

size_t forge_tag(uint8_t *frame, size_t bytes, uint16_t tag)
{
	uint8_t *type = frame + offsetof(struct tw_eth_header, type);

	memmove(type + FORGE_TAG, type, frame + bytes - type);
	put_number(type, (uint32_t)ETH_TAGGED << 16 | tag, FORGE_TAG);
	return bytes + FORGE_TAG;
}

size_t forge_link_bytes(const uint8_t *frame)
{
	return FORGE_LINK + (forge_number(frame + FORGE_LINK - 2, 2) == ETH_TAGGED ? FORGE_TAG : 0);
}

void forge_send(struct node *to, const struct forged *segment)
{
	uint8_t frame[RIG_FRAME_BYTES];

	rig_receive(to, frame, forge_tcp(frame, to, segment));
}
