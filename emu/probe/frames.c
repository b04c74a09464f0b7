// SPDX-License-Identifier: MIT
#include "probe/frames.h"

#include <string.h>

/* RFC 826, for Ethernet and IPv4 */
enum {
	ARP_OPERATION = 6,
	ARP_SENDER_MAC = 8,
	ARP_SENDER = 14,
	ARP_TARGET_MAC = 18
};
enum {
	ARP_TARGET = 24,
	ARP_BYTES = 28,
	ARP_REQUEST = 1,
	ARP_REPLY = 2
};
enum {
	OPTION_MSS = 2,
	OPTION_MSS_BYTES = 4
};

static const uint8_t arp_prefix[ARP_OPERATION] = { 0, 1, 8, 0, MAC_BYTES, 4 };
const uint8_t probe_mac[MAC_BYTES] = { 0x02, 0x00, 0x00, 0x00, 0x01, 0x65 };
static const uint8_t broadcast[MAC_BYTES] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

static uint8_t *put_ethernet(uint8_t *frame, const uint8_t *destination, uint16_t type)
{
	memset(frame, 0, PROBE_FRAME_BYTES);
	memcpy(frame + ETHER_DST, destination, MAC_BYTES);
	memcpy(frame + ETHER_SRC, probe_mac, MAC_BYTES);
	store_be16(frame + ETHER_TYPE, type);
	return frame + ETHER_BYTES;
}

size_t probe_build_arp(uint8_t *frame, const struct probe_flow *flow, bool request)
{
	uint8_t *arp = put_ethernet(frame, request ? broadcast : flow->server_mac, TYPE_ARP);

	memcpy(arp, arp_prefix, sizeof(arp_prefix));
	store_be16(arp + ARP_OPERATION, request ? ARP_REQUEST : ARP_REPLY);
	memcpy(arp + ARP_SENDER_MAC, probe_mac, MAC_BYTES);
	store_be32(arp + ARP_SENDER, PROBE_ADDRESS);
	if (!request)
		memcpy(arp + ARP_TARGET_MAC, flow->server_mac, MAC_BYTES);
	store_be32(arp + ARP_TARGET, PROBE_SERVER_ADDRESS);
	return ETHER_BYTES + ARP_BYTES;
}

/* With the pseudo-header, which is the same in both directions. */
static uint16_t transport_sum(uint8_t protocol, const uint8_t *l4, size_t bytes)
{
	return packet_fold((uint64_t)PROBE_ADDRESS + PROBE_SERVER_ADDRESS + protocol + bytes +
			   packet_sum(l4, bytes));
}

static size_t put_tcp(uint8_t *tcp, const struct probe_segment *segment)
{
	size_t header = TCPH_BYTES;

	if (segment->flags & FLAG_SYN) {
		tcp[header] = OPTION_MSS;
		tcp[header + 1] = OPTION_MSS_BYTES;
		store_be16(tcp + header + 2, PROBE_MSS);
		header += OPTION_MSS_BYTES;
	}
	store_be32(tcp + TCPH_SEQ, segment->seq);
	store_be32(tcp + TCPH_ACK, segment->ack);
	tcp[TCPH_OFFSET] = header / 4 << 4;
	tcp[TCPH_FLAGS] = segment->flags;
	store_be16(tcp + TCPH_WINDOW, UINT16_MAX);
	return header;
}

size_t probe_build_segment(uint8_t *frame, const struct probe_flow *flow,
			   const struct probe_segment *segment)
{
	bool tcp = flow->protocol == PROTOCOL_TCP;
	uint8_t *ip = put_ethernet(frame, flow->server_mac, TYPE_IPV4);
	uint8_t *l4 = ip + IPV4_BYTES;
	size_t header = tcp ? put_tcp(l4, segment) : UDPH_BYTES;
	size_t bytes = header + segment->bytes;
	uint16_t checksum;

	packet_start_ipv4(ip, flow->protocol, IPV4_BYTES + bytes);
	store_be32(ip + IPV4_SRC, PROBE_ADDRESS);
	store_be32(ip + IPV4_DST, PROBE_SERVER_ADDRESS);
	store_be16(ip + IPV4_CHECKSUM, ~packet_sum(ip, IPV4_BYTES));

	store_be16(l4 + L4_SRC_PORT, flow->own_port);
	store_be16(l4 + L4_DST_PORT, flow->server_port);
	if (!tcp)
		store_be16(l4 + UDPH_LENGTH, bytes);
	if (segment->bytes)
		memcpy(l4 + header, segment->payload, segment->bytes);
	checksum = ~transport_sum(flow->protocol, l4, bytes);
	if (tcp)
		store_be16(l4 + TCPH_CHECKSUM, checksum);
	else
		store_be16(l4 + UDPH_CHECKSUM, checksum ? checksum : 0xffff); /* RFC 768 */
	return ETHER_BYTES + IPV4_BYTES + bytes;
}

static enum probe_verdict parse_arp(struct probe_flow *flow, const uint8_t *arp)
{
	if (memcmp(arp, arp_prefix, sizeof(arp_prefix)) != 0 ||
	    load_be32(arp + ARP_SENDER) != PROBE_SERVER_ADDRESS ||
	    load_be32(arp + ARP_TARGET) != PROBE_ADDRESS)
		return FRAME_FOREIGN;
	memcpy(flow->server_mac, arp + ARP_SENDER_MAC, MAC_BYTES);
	return load_be16(arp + ARP_OPERATION) == ARP_REQUEST ? FRAME_ARP_REQUEST : FRAME_ARP_REPLY;
}

/* A UDP echo without a checksum is refused too: leaving it out would flatter the count. */
static enum probe_verdict parse_transport(const struct probe_flow *flow, const uint8_t *l4,
					  size_t bytes, struct probe_segment *segment)
{
	size_t header = UDPH_BYTES;

	if (load_be16(l4 + L4_SRC_PORT) != flow->server_port ||
	    load_be16(l4 + L4_DST_PORT) != flow->own_port)
		return FRAME_FOREIGN;
	*segment = (struct probe_segment){ 0 };
	if (flow->protocol == PROTOCOL_TCP) {
		header = bytes < TCPH_BYTES ? 0 : (size_t)(l4[TCPH_OFFSET] >> 4) * 4;
		if (header < TCPH_BYTES || header > bytes)
			return FRAME_BAD_LENGTH;
		segment->seq = load_be32(l4 + TCPH_SEQ);
		segment->ack = load_be32(l4 + TCPH_ACK);
		segment->flags = l4[TCPH_FLAGS];
	} else if (load_be16(l4 + UDPH_LENGTH) != bytes) {
		return FRAME_BAD_LENGTH;
	}
	segment->payload = l4 + header;
	segment->bytes = bytes - header;
	return transport_sum(flow->protocol, l4, bytes) == 0xffff ? FRAME_SEGMENT
								  : FRAME_BAD_CHECKSUM;
}

static enum probe_verdict parse_ip(const struct probe_flow *flow, const uint8_t *ip, size_t bytes,
				   struct probe_segment *segment)
{
	size_t header = ipv4_header_bytes(ip);
	size_t total = load_be16(ip + IPV4_LENGTH);

	if (load_be32(ip + IPV4_SRC) != PROBE_SERVER_ADDRESS ||
	    load_be32(ip + IPV4_DST) != PROBE_ADDRESS || ip[IPV4_PROTOCOL] != flow->protocol)
		return FRAME_FOREIGN;
	if (header < IPV4_BYTES || total < header + UDPH_BYTES || total > bytes)
		return FRAME_BAD_LENGTH;
	if (packet_sum(ip, header) != 0xffff)
		return FRAME_BAD_IP_CHECKSUM;
	return parse_transport(flow, ip + header, total - header, segment);
}

enum probe_verdict probe_parse(struct probe_flow *flow, const uint8_t *frame, size_t bytes,
			       struct probe_segment *segment)
{
	if (bytes < ETHER_BYTES + ARP_BYTES)
		return FRAME_FOREIGN;
	if (load_be16(frame + ETHER_TYPE) == TYPE_ARP)
		return parse_arp(flow, frame + ETHER_BYTES);
	if (load_be16(frame + ETHER_TYPE) != TYPE_IPV4 || memcmp(frame, probe_mac, MAC_BYTES) != 0)
		return FRAME_FOREIGN;
	return parse_ip(flow, frame + ETHER_BYTES, bytes - ETHER_BYTES, segment);
}
