// SPDX-License-Identifier: MIT
#include "packet.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <string.h>

#define IPV4_BYTES  20
#define IPV6_BYTES  40
#define TCP_BYTES   20
#define UDP_BYTES   8
#define BLOCK_BYTES 32
/* Only a packet that states no length exceeds 64 KB. Up to here no lane of a sum overflows. */
#define MOST_BYTES (1u << 20)

/* What follows the IP headers. */
struct transport {
	const uint8_t *start;
	size_t bytes;  /* that were captured */
	size_t length; /* that were sent */
	bool rerouted; /* its checksum covers another destination than the header's */
};

static uint16_t get16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static uint32_t get32(const uint8_t *at)
{
	return (uint32_t)get16(at) << 16 | get16(at + 2);
}

static uint16_t fold(uint64_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

/* Each lane adds up its upper halves and its whole words, which leaves the lower halves. */
static uint64_t sum_of_blocks(const uint8_t *data, size_t blocks)
{
	typedef uint32_t lanes __attribute__((vector_size(BLOCK_BYTES / 2)));
	lanes whole = { 0 }, upper = { 0 }, first, second;
	uint64_t sum = 0;

	for (; blocks; blocks--, data += BLOCK_BYTES) {
		memcpy(&first, data, sizeof(first));
		memcpy(&second, data + sizeof(first), sizeof(second));
		whole += first + second;
		upper += (first >> 16) + (second >> 16);
	}
	whole -= upper << 16;
	for (size_t lane = 0; lane < sizeof(whole) / sizeof(whole[0]); lane++)
		sum += (uint64_t)whole[lane] + upper[lane];
	return sum;
}

/* The ones' complement sum, in the order of memory and not yet folded. */
static inline uint64_t sum_of(const uint8_t *data, size_t bytes)
{
	uint64_t sum = bytes >= BLOCK_BYTES ? sum_of_blocks(data, bytes / BLOCK_BYTES) : 0;
	size_t at = bytes - bytes % BLOCK_BYTES;
	uint32_t word;

	for (; at + sizeof(word) <= bytes; at += sizeof(word)) {
		memcpy(&word, data + at, sizeof(word));
		sum += word;
	}
	for (; at < bytes; at++)
		sum += htons(at % 2 ? data[at] : data[at] << 8);
	return sum;
}

static enum checksum judge(const struct tw_mirror_flow *flow, const struct transport *transport,
			   size_t field)
{
	/* The ffff of a mapped address adds nothing to a ones' complement sum. */
	uint64_t addresses =
		sum_of(flow->source, 16) + sum_of(flow->destination, 16) + htons(flow->protocol);
	uint64_t pseudo = addresses + htonl(transport->length);
	uint16_t stated;

	if (fold(pseudo + sum_of(transport->start, transport->length)) == 0xffff)
		return CHECKSUM_GOOD;
	/* Some drivers leave the length out when the card is to cut the segment up. */
	memcpy(&stated, transport->start + field, sizeof(stated));
	return stated == fold(pseudo) || stated == fold(addresses) ? CHECKSUM_UNFINISHED
								   : CHECKSUM_BAD;
}

static void verify(struct packet *packet, const struct transport *transport, size_t field)
{
	enum checksum verdict;

	if (transport->bytes < transport->length || transport->rerouted)
		return;
	verdict = judge(&packet->flow, transport, field);
	if (verdict > packet->checksum)
		packet->checksum = verdict;
}

static void take_payload(struct packet *packet, const struct transport *transport, size_t header)
{
	size_t kept = header < transport->bytes ? header : transport->bytes;

	packet->flow.source_port = get16(transport->start);
	packet->flow.destination_port = get16(transport->start + 2);
	packet->segment.data = transport->start + kept;
	packet->segment.bytes = transport->bytes - kept;
	packet->segment.length = transport->length - header;
}

static enum parsed parse_tcp(const struct transport *transport, struct packet *packet)
{
	const uint8_t *tcp = transport->start;
	size_t header;

	if (transport->bytes < TCP_BYTES)
		return PARSED_MALFORMED;
	header = (tcp[12] >> 4) * 4;
	if (header < TCP_BYTES || header > transport->length)
		return PARSED_MALFORMED;
	take_payload(packet, transport, header);
	packet->segment.sequence = get32(tcp + 4);
	packet->segment.ack = get32(tcp + 8);
	packet->segment.flags = tcp[13];
	verify(packet, transport, 16);
	return PARSED_WELL;
}

static enum parsed parse_udp(struct transport *transport, struct packet *packet)
{
	size_t length;

	if (transport->bytes < UDP_BYTES)
		return PARSED_MALFORMED;
	length = get16(transport->start + 4);
	if (length < UDP_BYTES || length > transport->length)
		return PARSED_MALFORMED;
	transport->length = length;
	if (transport->bytes > length)
		transport->bytes = length;
	take_payload(packet, transport, UDP_BYTES);
	if (get16(transport->start + 6))
		verify(packet, transport, 6);
	return PARSED_WELL;
}

static enum parsed parse_transport(struct transport *transport, struct packet *packet)
{
	if (packet->flow.protocol == IPPROTO_TCP)
		return parse_tcp(transport, packet);
	if (packet->flow.protocol == IPPROTO_UDP)
		return parse_udp(transport, packet);
	return PARSED_OTHER;
}

/* Leaves out Ethernet's padding. Segmentation offload states a length of 0. */
static struct transport whole_packet(const uint8_t *ip, size_t bytes, size_t stated)
{
	size_t length = stated ? stated : bytes;

	return (struct transport){ ip, bytes < length ? bytes : length, length, false };
}

static bool pass_header(struct transport *transport, size_t header)
{
	if (header > transport->bytes)
		return false;
	transport->start += header;
	transport->bytes -= header;
	transport->length -= header;
	return true;
}

static void map_address(uint8_t *mapped, const uint8_t *address)
{
	mapped[10] = mapped[11] = 0xff;
	memcpy(mapped + 12, address, 4);
}

static enum parsed parse_ipv4(const uint8_t *ip, size_t bytes, struct packet *packet)
{
	struct transport transport = whole_packet(ip, bytes, get16(ip + 2));
	size_t header = (ip[0] & 15) * 4;

	if (header < IPV4_BYTES || !pass_header(&transport, header))
		return PARSED_MALFORMED;
	if (get16(ip + 6) & 0x3fff)
		return PARSED_FRAGMENT;
	if (fold(sum_of(ip, header)) != 0xffff)
		packet->checksum = get16(ip + 10) ? CHECKSUM_BAD : CHECKSUM_UNFINISHED;
	packet->flow.version = 4;
	packet->flow.protocol = ip[9];
	map_address(packet->flow.source, ip + 12);
	map_address(packet->flow.destination, ip + 16);
	return parse_transport(&transport, packet);
}

static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS ||
	       protocol == IPPROTO_AH;
}

static size_t extension_bytes(uint8_t protocol, const uint8_t *header)
{
	if (protocol == IPPROTO_FRAGMENT)
		return 8;
	return protocol == IPPROTO_AH ? (header[1] + 2) * 4 : (header[1] + 1) * 8;
}

static enum parsed parse_ipv6(const uint8_t *ip, size_t bytes, struct packet *packet)
{
	size_t stated = get16(ip + 4);
	struct transport transport = whole_packet(ip, bytes, stated ? stated + IPV6_BYTES : 0);
	uint8_t protocol = ip[6];

	if (!pass_header(&transport, IPV6_BYTES))
		return PARSED_MALFORMED;
	while (is_extension(protocol)) {
		const uint8_t *header = transport.start;

		if (transport.bytes < 8 ||
		    !pass_header(&transport, extension_bytes(protocol, header)))
			return PARSED_MALFORMED;
		if (protocol == IPPROTO_FRAGMENT && get16(header + 2) & 0xfff9)
			return PARSED_FRAGMENT;
		if (protocol == IPPROTO_ROUTING && header[3])
			transport.rerouted = true;
		protocol = header[0];
	}
	packet->flow.version = 6;
	packet->flow.protocol = protocol;
	memcpy(packet->flow.source, ip + 8, 16);
	memcpy(packet->flow.destination, ip + 24, 16);
	return parse_transport(&transport, packet);
}

enum parsed tw_mirror_parse_ip(const uint8_t *ip, size_t bytes, struct packet *packet)
{
	if (bytes < IPV4_BYTES || bytes > MOST_BYTES)
		return PARSED_MALFORMED;
	if (ip[0] >> 4 == 4)
		return parse_ipv4(ip, bytes, packet);
	return ip[0] >> 4 == 6 ? parse_ipv6(ip, bytes, packet) : PARSED_MALFORMED;
}

/* 802.1Q, 802.1ad, and what switches used for stacking before that. */
static bool is_tag(uint16_t type)
{
	return type == ETHERTYPE_VLAN || type == 0x88a8 || type == 0x9100;
}

enum parsed tw_mirror_parse_frame(const uint8_t *frame, size_t bytes, struct packet *packet)
{
	size_t header = ETHER_HDR_LEN;
	uint16_t type;

	if (bytes < header)
		return PARSED_MALFORMED;
	for (; is_tag(type = get16(frame + header - 2)); header += 4) {
		if (bytes < header + 4)
			return PARSED_MALFORMED;
		if (header == ETHER_HDR_LEN)
			packet->flow.vlan = get16(frame + header) & 0xfff;
	}
	if (type != ETHERTYPE_IP && type != ETHERTYPE_IPV6)
		return PARSED_OTHER;
	return tw_mirror_parse_ip(frame + header, bytes - header, packet);
}
