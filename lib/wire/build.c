// SPDX-License-Identifier: MIT
/* Headers are put together and summed on the stack, because `out` must not be read. */
#include "wire/build.h"

#include <string.h>

#include "wire/checksum.h"

#define MAX_OPTION_BYTES (TW_TCP_HEADERS_MAX - TW_TCP_HEADERS_MIN)

static void put_ip(void *out, const struct tw_tuple *tuple, uint8_t protocol, uint8_t ttl,
		   uint8_t tos, size_t transport_bytes)
{
	struct tw_ip_header ip = {
		.version_length = TW_IP_PLAIN,
		.tos = tos,
		.total_length = tw_be16(sizeof(ip) + transport_bytes),
		.fragment = tw_be16(TW_IP_DONT_FRAGMENT),
		.ttl = ttl,
		.protocol = protocol,
		.source = tuple->local,
		.destination = tuple->remote,
	};

	ip.checksum = tw_sum_finish(tw_sum(&ip, sizeof(ip)));
	memcpy(out, &ip, sizeof(ip));
}

static uint8_t *put_word(uint8_t *at, uint32_t value)
{
	__be32 word = tw_be32(value);

	memcpy(at, &word, sizeof(word));
	return at + sizeof(word);
}

/* Two NOPs, then an option's kind and length. */
static uint8_t *put_padded(uint8_t *at, enum tw_tcp_option_kind kind, size_t length)
{
	return put_word(at, TW_TCP_KIND_NOP << 24 | TW_TCP_KIND_NOP << 16 | kind << 8 | length);
}

/* Each option is padded to whole words, and SACK blocks take what is left. */
size_t tw_build_options(uint8_t *out, const struct tw_tcp_options *options)
{
	uint8_t *at = out;
	size_t blocks;

	if (options->present & TW_TCP_HAS_MSS)
		at = put_word(at, TW_TCP_KIND_MSS << 24 | 4 << 16 | options->mss);
	if (options->present & TW_TCP_HAS_WINDOW_SCALE)
		at = put_word(at, TW_TCP_KIND_NOP << 24 | TW_TCP_KIND_WINDOW_SCALE << 16 | 3 << 8 |
					  options->window_scale);
	if (options->present & TW_TCP_HAS_SACK_PERMITTED)
		at = put_padded(at, TW_TCP_KIND_SACK_PERMITTED, 2);
	if (options->present & TW_TCP_HAS_TIMESTAMPS) {
		at = put_padded(at, TW_TCP_KIND_TIMESTAMPS, 10);
		at = put_word(put_word(at, options->ts_value), options->ts_echo);
	}
	if (!options->block_count)
		return at - out;

	blocks = (MAX_OPTION_BYTES - (at - out) - 4) / 8;
	if (blocks > options->block_count)
		blocks = options->block_count;
	at = put_padded(at, TW_TCP_KIND_SACK, 2 + 8 * blocks);
	for (size_t i = 0; i < blocks; i++)
		at = put_word(put_word(at, options->blocks[i].start), options->blocks[i].end);
	return at - out;
}

size_t tw_tcp_headers_length(const struct tw_segment *segment)
{
	uint8_t options[MAX_OPTION_BYTES];

	return TW_TCP_HEADERS_MIN + tw_build_options(options, &segment->options);
}

uint64_t tw_segment_copy_sum(void *to, const struct tw_segment *segment)
{
	const struct tw_span *first = &segment->payload[0], *second = &segment->payload[1];
	uint64_t sum = tw_copy_sum(to, first->data, first->length), more;

	if (!second->length)
		return sum;
	more = tw_copy_sum((uint8_t *)to + first->length, second->data, second->length);
	return tw_sum_add(sum, tw_sum_shift(more, first->length));
}

size_t tw_build_tcp(void *out, const struct tw_segment *segment, const struct tw_tuple *tuple,
		    uint8_t ttl, uint8_t tos, uint64_t payload_sum)
{
	uint8_t options[MAX_OPTION_BYTES];
	size_t option_bytes = tw_build_options(options, &segment->options);
	size_t header_bytes = sizeof(struct tw_tcp_header) + option_bytes;
	size_t bytes = header_bytes + segment->length;
	struct tw_tcp_header tcp = {
		.source_port = tuple->local_port,
		.destination_port = tuple->remote_port,
		.seq = tw_be32(segment->seq),
		.ack = tw_be32(segment->ack),
		.offset_flags = TW_TCP_OFFSET_FLAGS(header_bytes, segment->flags),
		.window = tw_be16(segment->window),
	};
	uint64_t sum = tw_sum_add(payload_sum, tw_sum_pseudo(tuple, TW_PROTO_TCP, bytes));

	if (option_bytes)
		sum = tw_sum_add(sum, tw_copy_sum((uint8_t *)out + TW_TCP_HEADERS_MIN, options,
						  option_bytes));
	tcp.checksum = tw_sum_finish(tw_sum_add(sum, tw_sum(&tcp, sizeof(tcp))));
	put_ip(out, tuple, TW_PROTO_TCP, ttl, (tos & ~TW_IP_ECN_MASK) | segment->ecn, bytes);
	memcpy((uint8_t *)out + sizeof(struct tw_ip_header), &tcp, sizeof(tcp));
	return TW_TCP_HEADERS_MIN + option_bytes;
}

size_t tw_build_udp(void *out, size_t payload_length, const struct tw_tuple *tuple, uint8_t ttl,
		    uint8_t tos, uint64_t payload_sum)
{
	size_t bytes = sizeof(struct tw_udp_header) + payload_length;
	struct tw_udp_header udp = {
		.source_port = tuple->local_port,
		.destination_port = tuple->remote_port,
		.length = tw_be16(bytes),
	};
	uint64_t sum = tw_sum_add(payload_sum, tw_sum_pseudo(tuple, TW_PROTO_UDP, bytes));

	udp.checksum = tw_sum_finish(tw_sum_add(sum, tw_sum(&udp, sizeof(udp))));
	if (!udp.checksum)
		udp.checksum = 0xffff; /* zero would mean "none" (RFC 768) */
	put_ip(out, tuple, TW_PROTO_UDP, ttl, tos, bytes);
	memcpy((uint8_t *)out + sizeof(struct tw_ip_header), &udp, sizeof(udp));
	return TW_UDP_HEADERS;
}
