// SPDX-License-Identifier: MIT
#include "gateway.h"

#include <err.h>
#include <string.h>

const uint8_t subject_mac[MAC_BYTES] = { 2, 0, 0, 0, 1, 0x33 };

uint16_t parcel_sum(const struct parcel *parcel)
{
	return packet_fold((uint64_t)parcel->host + SUBJECT_ADDRESS + parcel->protocol +
			   parcel->bytes + packet_sum(parcel->data, parcel->bytes));
}

void gateway_wrap(uint8_t *frame, const struct parcel *parcel)
{
	uint8_t *ip = frame + ETHER_BYTES;

	memcpy(frame + ETHER_DST, subject_mac, MAC_BYTES);
	memcpy(frame + ETHER_SRC, probe_mac, MAC_BYTES);
	store_be16(frame + ETHER_TYPE, TYPE_IPV4);
	packet_start_ipv4(ip, parcel->protocol, IPV4_BYTES + parcel->bytes);
	store_be32(ip + IPV4_SRC, parcel->host);
	store_be32(ip + IPV4_DST, SUBJECT_ADDRESS);
	store_be16(ip + IPV4_CHECKSUM, 0);
	store_be16(ip + IPV4_CHECKSUM, ~packet_sum(ip, IPV4_BYTES));
	memcpy(ip + IPV4_BYTES, parcel->data, parcel->bytes);
}

static void answer_arp(struct gateway *gateway, const struct tickwire_incoming *frame)
{
	uint8_t reply[PROBE_FRAME_BYTES];
	struct probe_flow flow = { 0 };
	struct probe_segment unused;
	size_t bytes;

	if (probe_parse(&flow, frame->data, frame->length, &unused) != FRAME_ARP_REQUEST)
		return;
	bytes = probe_build_arp(reply, &flow, false);
	memcpy(cable_add(gateway->to_subject, bytes), reply, bytes);
}

static struct parcel unwrap(const uint8_t *frame, size_t bytes)
{
	const uint8_t *ip = frame + ETHER_BYTES;

	if (bytes < GATEWAY_HEADERS + UDPH_BYTES || load_be16(frame + ETHER_TYPE) != TYPE_IPV4 ||
	    memcmp(frame + ETHER_DST, probe_mac, MAC_BYTES) != 0 ||
	    load_be16(ip + IPV4_LENGTH) != bytes - ETHER_BYTES ||
	    load_be32(ip + IPV4_SRC) != SUBJECT_ADDRESS || packet_sum(ip, IPV4_BYTES) != 0xffff)
		errx(1, "the subject sent a frame with a wrong Ethernet or IP header");
	return (struct parcel){ load_be32(ip + IPV4_DST), ip[IPV4_PROTOCOL], ip + IPV4_BYTES,
				bytes - GATEWAY_HEADERS };
}

bool gateway_take(struct gateway *gateway, struct parcel *parcel)
{
	const struct tickwire_incoming *frame;

	while (cable_take(gateway->from_subject, &frame, 1)) {
		if (load_be16((const uint8_t *)frame->data + ETHER_TYPE) != TYPE_ARP) {
			*parcel = unwrap(frame->data, frame->length);
			return true;
		}
		answer_arp(gateway, frame);
	}
	return false;
}
