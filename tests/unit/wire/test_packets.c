// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "reference.h"
#include "wire/build.h"
#include "wire/checksum.h"
#include "wire/parse.h"

/* 10.10.0.50:44329 to 10.10.0.100:5001 */
static const struct tw_tuple tuple = { { 0x64000a0a }, { 0x32000a0a }, 0x8913, 0x29ad };
static uint8_t bytes[128];
static size_t size;
static struct tw_packet packet;

static void put16(size_t at, uint16_t value)
{
	bytes[at] = value >> 8;
	bytes[at + 1] = value & 0xff;
}

static size_t ip_bytes(void)
{
	return (size_t)(bytes[0] & 0xf) * 4;
}

static void seal_ip(void)
{
	put16(10, 0);
	put16(10, ~reference_sum(0, bytes, ip_bytes()));
}

/* Makes the total length and both checksums right, without the code under test. */
static void seal(void)
{
	size_t start = ip_bytes(), field = start + (bytes[9] == TW_PROTO_TCP ? 16 : 6);
	uint16_t pseudo = reference_sum(bytes[9] + size - start, bytes + 12, 8);

	put16(2, size);
	seal_ip();
	put16(field, 0);
	put16(field, ~reference_sum(pseudo, bytes + start, size - start));
}

static void insert(size_t at, const void *data, size_t length)
{
	memmove(bytes + at + length, bytes + at, size - at);
	memcpy(bytes + at, data, length);
	size += length;
}

static void make_tcp(struct tw_tcp_options options)
{
	struct tw_segment segment = {
		.seq = 0x01020304,
		.ack = 0xa0b0c0d0,
		.window = 0x1234,
		.flags = TW_TCP_ACK | TW_TCP_PSH,
		.ecn = 2,
		.options = options,
		.length = 5,
		.payload = { { (const uint8_t *)"hel", 3 }, { (const uint8_t *)"lo", 2 } },
	};
	size_t headers = tw_tcp_headers_length(&segment);
	uint64_t sum = tw_segment_copy_sum(bytes + headers, &segment);

	assert_int_equal(tw_build_tcp(bytes, &segment, &tuple, 64, 0x11, sum), headers);
	size = headers + segment.length;
}

static void make_plain_tcp(void)
{
	make_tcp((struct tw_tcp_options){ 0 });
}

static void make_udp(const void *payload, size_t length)
{
	uint64_t sum = tw_copy_sum(bytes + TW_UDP_HEADERS, payload, length);

	size = tw_build_udp(bytes, length, &tuple, 1, 0, sum) + length;
}

/* Parses from an allocation of exactly that size, so that any overrun is caught. */
static enum tw_refusal verdict(size_t length)
{
	uint8_t *copy = malloc(length + !length);
	enum tw_refusal refusal;

	assert_non_null(copy);
	memcpy(copy, bytes, length);
	refusal = tw_parse(copy, length, &packet);
	free(copy);
	return refusal;
}

static void assert_sealed(void)
{
	uint8_t built[sizeof(bytes)];

	memcpy(built, bytes, size);
	seal();
	assert_memory_equal(built, bytes, size);
}

static void tcp_is_built_byte_for_byte(void **state)
{
	(void)state;
	make_tcp((struct tw_tcp_options){ .present = TW_TCP_HAS_MSS | TW_TCP_HAS_WINDOW_SCALE,
					  .window_scale = 7,
					  .mss = 1460 });
	assert_int_equal(size, 53);
	assert_memory_equal(bytes, "\x45\x12\x00\x35\x00\x00\x40\x00\x40\x06", 10);
	assert_memory_equal(bytes + 12, "\x0a\x0a\x00\x32\x0a\x0a\x00\x64\xad\x29\x13\x89", 12);
	assert_memory_equal(bytes + 24, "\x01\x02\x03\x04\xa0\xb0\xc0\xd0\x70\x18\x12\x34", 12);
	assert_memory_equal(bytes + 38, "\0\0\x02\x04\x05\xb4\x01\x03\x03\x07hello", 15);
	assert_sealed();
}

static void tcp_is_parsed_and_padding_is_not_data(void **state)
{
	struct tw_tuple arriving = tw_tuple_reversed(&tuple);

	(void)state;
	make_tcp((struct tw_tcp_options){ .present = TW_TCP_HAS_MSS | TW_TCP_HAS_WINDOW_SCALE,
					  .window_scale = 7,
					  .mss = 1460 });
	assert_int_equal(tw_parse(bytes, size + 11, &packet), TW_PARSED);
	assert_true(tw_tuple_equal(&packet.tuple, &arriving));
	assert_int_equal(packet.protocol, TW_PROTO_TCP);
	assert_int_equal(packet.ttl, 64);
	assert_int_equal(packet.tcp.seq, 0x01020304);
	assert_int_equal(packet.tcp.ack, 0xa0b0c0d0);
	assert_int_equal(packet.tcp.window, 0x1234);
	assert_int_equal(packet.tcp.flags, TW_TCP_ACK | TW_TCP_PSH);
	assert_int_equal(packet.tcp.ecn, 2);
	assert_int_equal(packet.tcp.options.mss, 1460);
	assert_int_equal(packet.tcp.options.window_scale, 7);
	assert_int_equal(packet.tcp.length, 5);
	assert_memory_equal(packet.tcp.payload[0].data, "hello", 5);
}

static void ip_options_are_skipped(void **state)
{
	(void)state;
	make_plain_tcp();
	insert(20, "\x94\x04\0\0", 4);
	bytes[0] = 0x46;
	seal();
	assert_int_equal(tw_parse(bytes, size, &packet), TW_PARSED);
	assert_int_equal(packet.tcp.length, 5);
	assert_memory_equal(packet.tcp.payload[0].data, "hello", 5);
}

static void odd_tcp_options_stay_in_bounds(void **state) /* RFC 9293 3.1 */
{
	static const struct {
		uint8_t options[8];
		uint8_t present;
	} cases[] = {
		{ { 99, 4, 0, 0, 2, 4, 1, 0 }, TW_TCP_HAS_MSS },	 /* an unknown kind */
		{ { 2, 5, 1, 0, 0, 3, 3, 1 }, TW_TCP_HAS_WINDOW_SCALE }, /* the wrong length */
		{ { 3, 4, 1, 0, 1, 1, 1, 1 }, 0 },
		{ { 4, 3, 0, 5, 5, 0, 0, 0 }, 0 },
		{ { 8, 8, 0, 0, 0, 0, 0, 0 }, 0 },
		{ { 4, 2, 5, 2, 8, 10, 0, 0 }, TW_TCP_HAS_SACK_PERMITTED },
		{ { 99, 0, 1, 1, 2, 4, 1, 0 }, 0 },
		{ { 99, 1, 1, 1, 2, 4, 1, 0 }, 0 },
		{ { 0, 2, 1, 1, 2, 4, 1, 0 }, 0 }, /* after the end of the list */
		{ { 1, 1, 1, 1, 1, 2, 4, 1 }, 0 }, /* past the header */
		{ { 2, 4, 1, 0, 1, 1, 1, 3 }, TW_TCP_HAS_MSS },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		make_plain_tcp();
		size = 40;
		insert(40, cases[i].options, 8);
		bytes[32] = 0x70;
		seal();
		assert_int_equal(verdict(size), TW_PARSED);
		assert_int_equal(packet.tcp.options.present, cases[i].present);
		assert_int_equal(packet.tcp.options.block_count, 0);
	}
}

static void timestamps_and_blocks_go_there_and_back(void **state) /* RFC 7323 3.2, RFC 2018 3 */
{
	static const uint8_t wanted[] = { 1, 1, 8, 10, 1, 2, 3, 4, 5, 6, 7, 8,
					  1, 1, 5, 26, 0, 0, 0, 9, 0, 0, 1, 0 };
	struct tw_tcp_options options = {
		.present = TW_TCP_HAS_TIMESTAMPS,
		.ts_value = 0x01020304,
		.ts_echo = 0x05060708,
		.block_count = 4,
		.blocks = { { 9, 256 }, { 3, 4 }, { 5, 6 }, { 7, 8 } },
	};

	(void)state;
	make_tcp(options);
	assert_memory_equal(bytes + 40, wanted, sizeof(wanted));
	assert_sealed();
	assert_int_equal(verdict(size), TW_PARSED);
	assert_int_equal(packet.tcp.options.ts_value, options.ts_value);
	assert_int_equal(packet.tcp.options.ts_echo, options.ts_echo);
	assert_int_equal(packet.tcp.options.block_count, 3);

	options.present = TW_TCP_HAS_SACK_PERMITTED;
	make_tcp(options);
	assert_int_equal(verdict(size), TW_PARSED);
	assert_int_equal(packet.tcp.options.present, TW_TCP_HAS_SACK_PERMITTED);
	assert_memory_equal(packet.tcp.options.blocks, options.blocks, sizeof(options.blocks));
}

static void seal_icmp(void)
{
	put16(2, size);
	seal_ip();
	put16(22, 0);
	put16(22, ~reference_sum(0, bytes + 20, size - 20));
}

/* A router's "fragmentation needed", which quotes no more than it must. */
static void make_icmp(void)
{
	static const uint8_t outer[] = { 0x45, 0, 0,  0,  0, 0,	 0, 0, 64, 1, 0, 0, 10, 10,
					 0,    1, 10, 10, 0, 50, 3, 4, 0,  0, 0, 0, 5,	0 };

	make_plain_tcp();
	size = 28;
	insert(0, outer, sizeof(outer));
	seal_icmp();
}

static void an_icmp_error_names_the_quoted_connection(void **state) /* RFC 792, RFC 1191 4 */
{
	(void)state;
	make_icmp();
	assert_int_equal(verdict(size), TW_PARSED);
	assert_int_equal(packet.protocol, TW_PROTO_ICMP);
	assert_true(tw_tuple_equal(&packet.tuple, &tuple));
	assert_int_equal(packet.icmp.type, TW_ICMP_UNREACHABLE);
	assert_int_equal(packet.icmp.code, TW_ICMP_TOO_BIG);
	assert_int_equal(packet.icmp.mtu, 1280);
	assert_int_equal(packet.icmp.seq, 0x01020304);
	bytes[size - 1] ^= 1;
	assert_int_equal(verdict(size), TW_REFUSED_ICMP_CHECKSUM);
	while (--size >= 20) {
		seal_icmp();
		assert_int_equal(verdict(size), TW_REFUSED_ICMP_QUOTE);
	}
}

static void only_errors_about_our_segments_are_taken(void **state) /* RFC 9293 3.9.2.2 */
{
	static const struct {
		size_t at;
		uint8_t value;
		const char *reason;
	} cases[] = {
		{ 20, 11, "parsed" },
		{ 20, 12, "parsed" },
		{ 20, 4, "icmp_unknown_type" }, /* Source Quench */
		{ 28, 0x65, "icmp_bad_quote" },
		{ 28, 0x44, "icmp_bad_quote" },
		{ 28, 0x46, "icmp_bad_quote" },
		{ 35, 1, "icmp_bad_quote" }, /* a later fragment */
		{ 37, TW_PROTO_UDP, "icmp_bad_quote" },
		{ 43, 51, "icmp_bad_quote" }, /* from another host */
	};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		make_icmp();
		bytes[cases[i].at] = cases[i].value;
		seal_icmp();
		assert_string_equal(tw_refusal_name(verdict(size)), cases[i].reason);
	}
}

static void each_refusal_has_its_reason(void **state)
{
	static const struct {
		size_t at;
		uint8_t value;
		const char *reason;
	} cases[] = {
		{ 0, 0x65, "ip_bad_version" },
		{ 0, 0x44, "ip_bad_header_length" },
		{ 6, 0x20, "ip_fragment" },
		{ 7, 0x01, "ip_fragment" },
		{ 9, 2, "ip_unknown_protocol" },
		{ 12, 224, "ip_bad_address" },
		{ 12, 127, "ip_bad_address" },
		{ 16, 239, "ip_bad_address" },
		{ 32, 0x40, "tcp_bad_header_length" },
		{ 32, 0x70, "tcp_bad_header_length" },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		make_plain_tcp();
		bytes[cases[i].at] = cases[i].value;
		seal();
		assert_string_equal(tw_refusal_name(verdict(size)), cases[i].reason);
	}
}

static void every_flipped_bit_is_refused(void **state)
{
	(void)state;
	for (int udp = 0; udp < 2; udp++) {
		if (udp)
			make_udp("hello", 5);
		else
			make_plain_tcp();
		for (size_t bit = 0; bit < size * 8; bit++) {
			bytes[bit / 8] ^= 1 << bit % 8;
			assert_int_not_equal(verdict(size), TW_PARSED);
			bytes[bit / 8] ^= 1 << bit % 8;
		}
		bytes[size - 1]++;
		assert_int_equal(verdict(size),
				 udp ? TW_REFUSED_UDP_CHECKSUM : TW_REFUSED_TCP_CHECKSUM);
		bytes[8]++;
		assert_int_equal(verdict(size), TW_REFUSED_IP_CHECKSUM);
	}
}

static void every_truncation_is_refused(void **state)
{
	(void)state;
	make_plain_tcp();
	for (size_t length = 0; length < size; length++)
		assert_int_equal(verdict(length), TW_REFUSED_IP_TRUNCATED);
	for (size_t total = 0; total < 40; total++) {
		put16(2, total);
		seal_ip();
		assert_int_equal(verdict(total < 20 ? 20 : total),
				 total < 20 ? TW_REFUSED_IP_HEADER_LENGTH
					    : TW_REFUSED_TCP_HEADER_LENGTH);
	}
}

static void udp_goes_there_and_back(void **state)
{
	(void)state;
	make_udp("hello", 5);
	assert_memory_equal(bytes + 20, "\xad\x29\x13\x89\x00\x0d", 6);
	assert_sealed();
	bytes[16] = 239; /* unlike TCP, it may go to a group */
	seal();
	assert_int_equal(tw_parse(bytes, size + 13, &packet), TW_PARSED);
	assert_int_equal(packet.protocol, TW_PROTO_UDP);
	assert_int_equal(packet.tuple.local_port, tuple.remote_port);
	assert_int_equal(packet.udp.length, 5);
	assert_memory_equal(packet.udp.data, "hello", 5);
}

static void udp_checksum_zero_means_none(void **state) /* RFC 768 */
{
	uint8_t payload[2] = { 0 };

	(void)state;
	make_udp(payload, 2);
	memcpy(payload, bytes + 26, 2); /* which brings the checksum to zero */
	make_udp(payload, 2);
	assert_memory_equal(bytes + 26, "\xff\xff", 2);
	assert_int_equal(verdict(size), TW_PARSED);
	put16(26, 0);
	bytes[28]++;
	assert_int_equal(verdict(size), TW_PARSED);
}

static void udp_length_must_fit(void **state)
{
	(void)state;
	make_udp("hello", 5);
	put16(26, 0);
	for (size_t length = 0; length < 20; length++) {
		put16(24, length);
		assert_int_equal(verdict(size),
				 length >= 8 && length <= 13 ? TW_PARSED : TW_REFUSED_UDP_LENGTH);
	}
	put16(2, 27);
	seal_ip();
	assert_int_equal(verdict(27), TW_REFUSED_UDP_LENGTH);
}

/* RFC 9293 3.1, a byte at a time. */
static struct tw_tcp_options reference_options(const uint8_t *at, size_t left)
{
	struct tw_tcp_options found = { 0 };

	for (size_t length; left >= 2 && at[0]; at += length, left -= length) {
		length = at[0] == 1 ? 1 : at[1];
		if (at[0] != 1 && (length < 2 || length > left))
			break;
		if (at[0] == 2 && length == 4) {
			found.present |= TW_TCP_HAS_MSS;
			found.mss = at[2] << 8 | at[3];
		} else if (at[0] == 3 && length == 3) {
			found.present |= TW_TCP_HAS_WINDOW_SCALE;
			found.window_scale = at[2];
		} else if (at[0] == 4 && length == 2) {
			found.present |= TW_TCP_HAS_SACK_PERMITTED;
		} else if (at[0] == 8 && length == 10) {
			found.present |= TW_TCP_HAS_TIMESTAMPS;
			for (int i = 0; i < 4; i++) {
				found.ts_value = found.ts_value << 8 | at[2 + i];
				found.ts_echo = found.ts_echo << 8 | at[6 + i];
			}
		}
	}
	return found;
}

static void options_in_any_order_and_cut_anywhere(void **state)
{
	/* Each starts with its length. The first five are the words that have a shorter way. */
	static const uint8_t pieces[][13] = {
		{ 4, 2, 4, 5, 180 },
		{ 4, 1, 3, 3, 7 },
		{ 4, 1, 1, 4, 2 },
		{ 12, 1, 1, 8, 10, 2, 4, 3, 9, 1, 1, 4, 2 },
		{ 12, 4, 2, 8, 10, 1, 3, 3, 9, 200, 6, 7, 8 },
		{ 1, 1 },
		{ 4, 99, 8, 1, 1 },
		{ 4, 3, 3, 2, 0 },
	};

	(void)state;
	for (uint32_t choice = 0; choice < 8 * 8 * 8 * 8; choice++) {
		uint8_t options[48] = { 0 };
		size_t filled = 0;

		for (uint32_t rest = choice, i = 0; i < 4; i++, rest /= 8) {
			memcpy(options + filled, pieces[rest % 8] + 1, pieces[rest % 8][0]);
			filled += pieces[rest % 8][0];
		}
		for (size_t length = 0; length <= 40; length += 4) {
			const struct tw_tcp_options wanted = reference_options(options, length);

			make_plain_tcp();
			size = 40;
			insert(40, options, length);
			bytes[32] = (20 + length) << 2;
			seal();
			assert_int_equal(verdict(size), TW_PARSED);
			assert_memory_equal(&packet.tcp.options, &wanted,
					    offsetof(struct tw_tcp_options, block_count) + 1);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tcp_is_built_byte_for_byte),
		cmocka_unit_test(tcp_is_parsed_and_padding_is_not_data),
		cmocka_unit_test(ip_options_are_skipped),
		cmocka_unit_test(odd_tcp_options_stay_in_bounds),
		cmocka_unit_test(timestamps_and_blocks_go_there_and_back),
		cmocka_unit_test(an_icmp_error_names_the_quoted_connection),
		cmocka_unit_test(only_errors_about_our_segments_are_taken),
		cmocka_unit_test(each_refusal_has_its_reason),
		cmocka_unit_test(every_flipped_bit_is_refused),
		cmocka_unit_test(every_truncation_is_refused),
		cmocka_unit_test(udp_goes_there_and_back),
		cmocka_unit_test(udp_checksum_zero_means_none),
		cmocka_unit_test(udp_length_must_fit),
		cmocka_unit_test(options_in_any_order_and_cut_anywhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
