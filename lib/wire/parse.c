// SPDX-License-Identifier: MIT
/* The card can overwrite a frame while it is parsed, so each length is read exactly once. */
#include "wire/parse.h"

#include "wire/sum_short.h"

#define ONCE(field) (*(const volatile __typeof__(field) *)&(field))

static uint16_t length_at(const void *field)
{
	const volatile uint8_t *bytes = field;

	return bytes[0] << 8 | bytes[1];
}

static uint32_t word_at(const uint8_t *at)
{
	return tw_be32(tw_sum_load(at, 4));
}

/* A header has room for TW_TCP_MAX_BLOCKS and no more. */
static void parse_blocks(const uint8_t *at, size_t count, struct tw_tcp_options *options)
{
	options->block_count = count;
	for (size_t i = 0; i < count; i++, at += 8)
		options->blocks[i] = (struct tw_seq_range){ word_at(at), word_at(at + 4) };
}

TW_INLINE void parse_stamps(const uint8_t *at, struct tw_tcp_options *options)
{
	options->present |= TW_TCP_HAS_TIMESTAMPS;
	options->ts_value = word_at(at);
	options->ts_echo = word_at(at + 4);
}

/* An option of the wrong length for its kind is skipped, like one of unknown kind. */
TW_INLINE void parse_option(const uint8_t *option, size_t length, struct tw_tcp_options *options)
{
	if (option[0] == TW_TCP_KIND_MSS && length == 4) {
		options->present |= TW_TCP_HAS_MSS;
		options->mss = option[2] << 8 | option[3];
	} else if (option[0] == TW_TCP_KIND_WINDOW_SCALE && length == 3) {
		options->present |= TW_TCP_HAS_WINDOW_SCALE;
		options->window_scale = option[2];
	} else if (option[0] == TW_TCP_KIND_SACK_PERMITTED && length == 2) {
		options->present |= TW_TCP_HAS_SACK_PERMITTED;
	} else if (option[0] == TW_TCP_KIND_TIMESTAMPS && length == 10) {
		parse_stamps(option + 2, options);
	} else if (option[0] == TW_TCP_KIND_SACK && length % 8 == 2) {
		parse_blocks(option + 2, length / 8, options);
	}
}

#define BYTES(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (uint32_t)(d) << 24)

/* Takes a SYN's options for as long as they lie in whole words, in our own order or Linux's. */
static size_t parse_usual(const uint8_t *start, size_t bytes, struct tw_tcp_options *options)
{
	const uint8_t *at = start, *end = start + bytes;

	if (at < end && tw_sum_load(at, 2) == BYTES(TW_TCP_KIND_MSS, 4, 0, 0)) {
		options->present |= TW_TCP_HAS_MSS;
		options->mss = word_at(at);
		at += 4;
	}
	for (; at < end; at += 4) {
		uint32_t word = tw_sum_load(at, 4);

		if (word << 8 == BYTES(0, TW_TCP_KIND_NOP, TW_TCP_KIND_WINDOW_SCALE, 3)) {
			options->present |= TW_TCP_HAS_WINDOW_SCALE;
			options->window_scale = word >> 24;
		} else if (word ==
			   BYTES(TW_TCP_KIND_NOP, TW_TCP_KIND_NOP, TW_TCP_KIND_SACK_PERMITTED, 2)) {
			options->present |= TW_TCP_HAS_SACK_PERMITTED;
		} else if (end - at >= (ptrdiff_t)sizeof(struct tw_tcp_stamps) &&
			   (word == TW_TCP_STAMPS_PREFIX ||
			    word == BYTES(TW_TCP_KIND_SACK_PERMITTED, 2, TW_TCP_KIND_TIMESTAMPS,
					  10))) {
			options->present |=
				word == TW_TCP_STAMPS_PREFIX ? 0 : TW_TCP_HAS_SACK_PERMITTED;
			parse_stamps(at + 4, options);
			at += 8;
		} else {
			break;
		}
	}
	return at - start;
}

/* RFC 9293 3.1 */
static TW_APART void parse_options(const uint8_t *at, size_t left, struct tw_tcp_options *options)
{
	size_t usual = parse_usual(at, left, options);

	at += usual;
	left -= usual;
	while (left >= 2 && at[0] != TW_TCP_KIND_END) {
		size_t length = 1;

		if (at[0] != TW_TCP_KIND_NOP) {
			length = ONCE(at[1]);
			if (length < 2 || length > left)
				return;
			parse_option(at, length, options);
		}
		at += length;
		left -= length;
	}
}

/* Multicast, the reserved block above it, and the limited broadcast. */
static bool is_group(struct tw_addr addr)
{
	return tw_be32(addr.v4) >> 24 >= 224;
}

static bool is_loopback(struct tw_addr addr)
{
	return tw_be32(addr.v4) >> 24 == 127;
}

TW_INLINE bool sums_up(const struct tw_packet *packet, const uint8_t *start, size_t bytes)
{
	return tw_sum_balances(tw_sum_inline(tw_sum_pseudo(&packet->tuple, packet->protocol, bytes),
					     start, bytes));
}

enum tw_refusal tw_parse_tcp(const uint8_t *start, size_t bytes, bool checked,
			     struct tw_packet *packet)
{
	const struct tw_tcp_header *tcp = (const void *)start;
	const struct tw_tcp_stamps *stamps = (const void *)(tcp + 1);
	struct tw_segment *segment = &packet->tcp;
	size_t header_bytes;

	if (bytes < sizeof(*tcp))
		return TW_REFUSED_TCP_HEADER_LENGTH;
	header_bytes = (size_t)(ONCE(tcp->offset) >> 4) * 4;
	if (header_bytes < sizeof(*tcp) || header_bytes > bytes)
		return TW_REFUSED_TCP_HEADER_LENGTH;
	if (!checked && !sums_up(packet, start, bytes))
		return TW_REFUSED_TCP_CHECKSUM;
	/* A segment from the wire that bears our own address would have us talk to ourselves. */
	if (is_group(packet->tuple.local) || tw_addr_is_any(packet->tuple.remote) ||
	    tw_addr_equal(packet->tuple.remote, packet->tuple.local))
		return TW_REFUSED_IP_ADDRESS; /* RFC 9293 3.9.2.3 */

	memcpy((uint8_t *)&packet->tuple + offsetof(struct tw_tuple, remote_port), tcp, 4);
	tw_segment_clear(segment);
	segment->seq = tw_be32(tcp->seq);
	segment->ack = tw_be32(tcp->ack);
	segment->window = tw_be16(tcp->window);
	segment->flags = tcp->flags;
	segment->ecn = packet->tos & TW_IP_ECN_MASK;
	segment->length = bytes - header_bytes;
	segment->payload[0] = (struct tw_span){ start + header_bytes, bytes - header_bytes };
	if (header_bytes == sizeof(*tcp) + sizeof(*stamps) &&
	    stamps->prefix == TW_TCP_STAMPS_PREFIX)
		parse_stamps((const uint8_t *)&stamps->value, &segment->options);
	else if (header_bytes > sizeof(*tcp))
		parse_options(start + sizeof(*tcp), header_bytes - sizeof(*tcp), &segment->options);
	return TW_PARSED;
}

static enum tw_refusal parse_udp(const uint8_t *start, size_t bytes, bool checked,
				 struct tw_packet *packet)
{
	const struct tw_udp_header *udp = (const void *)start;
	size_t length;

	if (bytes < sizeof(*udp))
		return TW_REFUSED_UDP_LENGTH;
	length = length_at(start + offsetof(struct tw_udp_header, length));
	if (length < sizeof(*udp) || length > bytes)
		return TW_REFUSED_UDP_LENGTH;
	/* Zero means that the sender made no checksum (RFC 768). */
	if (udp->checksum && !checked && !sums_up(packet, start, length))
		return TW_REFUSED_UDP_CHECKSUM;

	packet->tuple.remote_port = udp->source_port;
	packet->tuple.local_port = udp->destination_port;
	packet->udp = (struct tw_span){ start + sizeof(*udp), length - sizeof(*udp) };
	return TW_PARSED;
}

/* An error need quote no more of TCP's header than the ports and the number (RFC 792). */
static enum tw_refusal parse_quote(const uint8_t *start, size_t bytes, struct tw_packet *packet)
{
	const struct tw_ip_header *ip = (const void *)start;
	const struct tw_tcp_header *tcp;
	size_t header_bytes;

	if (bytes < sizeof(*ip))
		return TW_REFUSED_ICMP_QUOTE;
	header_bytes = (size_t)(ONCE(ip->version_length) & 0xf) * 4;
	if (ip->version_length >> 4 != 4 || header_bytes < sizeof(*ip) ||
	    header_bytes + offsetof(struct tw_tcp_header, ack) > bytes ||
	    ip->protocol != TW_PROTO_TCP || (ip->fragment & tw_be16(TW_IP_OFFSET_MASK)) ||
	    !tw_addr_equal(ip->source, packet->tuple.local))
		return TW_REFUSED_ICMP_QUOTE;

	tcp = (const void *)(start + header_bytes);
	packet->tuple.remote = ip->destination;
	packet->tuple.remote_port = tcp->destination_port;
	packet->tuple.local_port = tcp->source_port;
	packet->icmp.seq = tw_be32(tcp->seq);
	return TW_PARSED;
}

static enum tw_refusal parse_icmp(const uint8_t *start, size_t bytes, struct tw_packet *packet)
{
	const struct tw_icmp_header *icmp = (const void *)start;

	if (bytes < sizeof(*icmp))
		return TW_REFUSED_ICMP_QUOTE;
	if (!tw_sum_intact(tw_sum(start, bytes)))
		return TW_REFUSED_ICMP_CHECKSUM;
	packet->icmp = (struct tw_icmp){ icmp->type, icmp->code, tw_be16(icmp->mtu), 0 };
	if (packet->icmp.type != TW_ICMP_UNREACHABLE &&
	    packet->icmp.type != TW_ICMP_TIME_EXCEEDED &&
	    packet->icmp.type != TW_ICMP_PARAMETER_PROBLEM)
		return TW_REFUSED_ICMP_TYPE;
	return parse_quote(start + sizeof(*icmp), bytes - sizeof(*icmp), packet);
}

enum tw_refusal tw_parse_checked(const void *ip, size_t bytes, bool checked,
				 struct tw_packet *packet)
{
	const struct tw_ip_header *header = ip;
	const uint8_t *start = ip;
	size_t header_bytes, total;

	if (bytes < sizeof(*header))
		return TW_REFUSED_IP_TRUNCATED;
	if (header->version_length >> 4 != 4)
		return TW_REFUSED_IP_VERSION;
	header_bytes = (size_t)(ONCE(header->version_length) & 0xf) * 4;
	total = length_at(start + offsetof(struct tw_ip_header, total_length));
	if (header_bytes < sizeof(*header) || header_bytes > total)
		return TW_REFUSED_IP_HEADER_LENGTH;
	if (total > bytes)
		return TW_REFUSED_IP_TRUNCATED;
	if (!tw_sum_intact(tw_sum(ip, header_bytes)))
		return TW_REFUSED_IP_CHECKSUM;
	if (header->fragment & tw_be16(TW_IP_MORE_FRAGMENTS | TW_IP_OFFSET_MASK))
		return TW_REFUSED_IP_FRAGMENT;

	packet->tuple.remote = header->source;
	packet->tuple.local = header->destination;
	packet->protocol = header->protocol;
	packet->ttl = header->ttl;
	packet->tos = header->tos;
	if (is_group(packet->tuple.remote) || is_loopback(packet->tuple.remote) ||
	    is_loopback(packet->tuple.local))
		return TW_REFUSED_IP_ADDRESS; /* RFC 1122 3.2.1.3 */
	if (packet->protocol == TW_PROTO_TCP)
		return tw_parse_tcp(start + header_bytes, total - header_bytes, checked, packet);
	if (packet->protocol == TW_PROTO_UDP)
		return parse_udp(start + header_bytes, total - header_bytes, checked, packet);
	if (packet->protocol == TW_PROTO_ICMP)
		return parse_icmp(start + header_bytes, total - header_bytes, packet);
	return TW_REFUSED_IP_PROTOCOL;
}

enum tw_refusal tw_parse(const void *ip, size_t bytes, struct tw_packet *packet)
{
	return tw_parse_checked(ip, bytes, false, packet);
}

#define NAME(constant, name) [TW_REFUSED_##constant] = #name,

const char *tw_refusal_name(enum tw_refusal refusal)
{
	static const char *const names[] = { [TW_PARSED] = "parsed", TW_REFUSALS(NAME) };

	return names[refusal];
}
