// SPDX-License-Identifier: MIT
/* An input is a frame, after one byte that says whether to repair its checksums. */
#include "../../unit/stack/forge.h"
#include "../fuzz.h"
#include "wire/build.h"
#include "wire/checksum.h"

/* Exactly as large as asked, so that the sanitizer sees a read of one byte too many. */
static uint8_t *copy_of(const uint8_t *data, size_t bytes)
{
	uint8_t *copy = malloc(bytes);

	require(copy);
	return memcpy(copy, data, bytes);
}

/* RFC 1071 as it is written, with none of lib/wire's short cuts. */
__attribute__((no_sanitize("coverage"))) static uint32_t
plain_sum(uint32_t sum, const uint8_t *data, size_t bytes)
{
	for (size_t at = 0; at < bytes; at++)
		sum += data[at] << (at % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static struct tw_span payload_of(const struct tw_packet *packet)
{
	return packet->protocol == TW_PROTO_TCP ? packet->tcp.payload[0] : packet->udp;
}

static void check_accepted(const uint8_t *ip, size_t bytes, const struct tw_packet *packet)
{
	size_t header_bytes = (size_t)(ip[0] & 0xf) * 4, total = forge_number(ip + 2, 2), length;
	const uint8_t *start = ip + header_bytes;
	struct tw_span payload = payload_of(packet);

	require(total <= bytes && plain_sum(0, ip, header_bytes) == 0xffff);
	if (packet->protocol == TW_PROTO_ICMP) {
		require(plain_sum(0, start, total - header_bytes) == 0xffff);
		return;
	}
	if (packet->protocol == TW_PROTO_TCP) {
		length = total - header_bytes;
		require(payload.data == start + (start[12] >> 4) * 4);
		require(payload.length == packet->tcp.length);
	} else {
		length = forge_number(start + 4, 2);
		require(payload.data == start + 8 && header_bytes + length <= total);
	}
	require(payload.data + payload.length == start + length);
	if (packet->protocol == TW_PROTO_TCP || forge_number(start + 6, 2))
		require(plain_sum(plain_sum(ip[9] + length, ip + 12, 8), start, length) == 0xffff);
}

/* The driver and the stack both steer by the first slot, and must agree with the full parse. */
static void check_flow(const uint8_t *frame, size_t bytes, size_t link,
		       const struct tw_packet *packet)
{
	size_t in_slot = tw_min(bytes, (size_t)TW_SLOT_DATA);
	uint8_t *slot = copy_of(frame, in_slot);
	struct tw_tuple tuple = { 0 };
	int protocol = tw_flow_of(slot, in_slot, &tuple);

	free(slot);
	if (forge_number(frame + link - 2, 2) != TW_ETH_IPV4)
		require(!protocol);
	else if (packet && (protocol || packet->protocol != TW_PROTO_ICMP))
		require(protocol == packet->protocol && tw_tuple_equal(&tuple, &packet->tuple));
}

/* `a` was built from `b`. */
static void check_same_segment(const struct tw_segment *a, const struct tw_segment *b)
{
	require(a->seq == b->seq && a->ack == b->ack && a->window == b->window);
	require(a->flags == b->flags && a->ecn == b->ecn);
	require(a->options.present == b->options.present && a->options.mss == b->options.mss);
	require(a->options.window_scale == b->options.window_scale);
	require(a->options.ts_value == b->options.ts_value);
	require(a->options.ts_echo == b->options.ts_echo);
	/* SACK blocks that came packed tight need not all fit once the options are aligned. */
	require(a->options.block_count == b->options.block_count ||
		(a->options.block_count < b->options.block_count &&
		 tw_tcp_headers_length(a) + sizeof(*a->options.blocks) > TW_TCP_HEADERS_MAX));
	require(!memcmp(a->options.blocks, b->options.blocks,
			a->options.block_count * sizeof(*a->options.blocks)));
}

static void check_round_trip(const struct tw_packet *packet)
{
	const struct tw_tuple tuple = tw_tuple_reversed(&packet->tuple);
	const struct tw_span payload = payload_of(packet);
	bool tcp = packet->protocol == TW_PROTO_TCP;
	size_t headers = tcp ? tw_tcp_headers_length(&packet->tcp) : TW_UDP_HEADERS, written;
	struct tw_packet again;
	uint64_t sum;
	uint8_t *out;

	require(headers <= TW_TCP_HEADERS_MAX);
	out = malloc(headers + payload.length);
	require(out);
	sum = tw_copy_sum(out + headers, payload.data, payload.length);
	written = tcp ? tw_build_tcp(out, &packet->tcp, &tuple, packet->ttl, packet->tos, sum)
		      : tw_build_udp(out, payload.length, &tuple, packet->ttl, packet->tos, sum);
	require(written == headers);
	require(tw_parse(out, headers + payload.length, &again) == TW_PARSED);
	check_accepted(out, headers + payload.length, &again);
	require(again.protocol == packet->protocol && tw_tuple_equal(&again.tuple, &packet->tuple));
	require(again.ttl == packet->ttl && again.tos == packet->tos);
	require(payload_of(&again).length == payload.length);
	require(!memcmp(payload_of(&again).data, payload.data, payload.length));
	if (tcp)
		check_same_segment(&again.tcp, &packet->tcp);
	free(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t bytes = size - 1, link;
	struct tw_packet packet;
	enum tw_refusal refusal;
	uint8_t *frame;

	if (size < 1 + FORGE_LINK + FORGE_TAG)
		return 0;
	frame = copy_of(data + 1, bytes);
	link = forge_link_bytes(frame);
	if (data[0] & 1)
		forge_repair(frame + link, bytes - link);
	refusal = tw_parse(frame + link, bytes - link, &packet);
	require(refusal < TW_REFUSAL_LIMIT && tw_refusal_name(refusal));
	check_flow(frame, bytes, link, refusal ? NULL : &packet);
	if (!refusal)
		check_accepted(frame + link, bytes - link, &packet);
	if (!refusal && packet.protocol != TW_PROTO_ICMP)
		check_round_trip(&packet);
	free(frame);
	return 0;
}
