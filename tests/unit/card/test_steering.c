// SPDX-License-Identifier: MIT
#include "bench.h"

#define ANY    (-1)
#define TABLES 0x400000

/* UDP from 10.10.0.100:5001 to 10.10.0.50:7. */
static const int udp_key[] = { 0, 7, 0x13, 0x89, 10, 10, 0, 50, 10, 10, 0, 100, 17 };
static const int any_key[] = { ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY };

static void add_rings(void)
{
	set_base(TABLES, TABLES + 4, RING_ADDRESS(RING_EXTRA_A));
	set_base(TABLES + 8, TABLES + 12, RING_ADDRESS(RING_EXTRA_B));
}

/* A test's rules of one class are each in a bank of their own. */
static void add_rule(unsigned int class, unsigned int rule, const int *key, unsigned int ring)
{
	unsigned int key_bytes = class == TW_RULE_IP ? 13 : 10;
	uint32_t words = TABLES + (class == TW_RULE_IP ? 0x60000 : 0x40000) + 4 * (rule / 32);

	set(TABLES + 0x20000 + 4 * (256 * class + rule), ring - RING_EXTRA_A);
	for (unsigned int at = 0; at < key_bytes; at++)
		for (int value = 0; value < 256; value++)
			if (key[at] == ANY || key[at] == value)
				set(words + 0x2000 * at + 0x20 * value, 1u << rule % 32);
}

static struct frame datagram(uint16_t from, uint16_t to)
{
	struct frame frame = make_frame(0, 200, 0);
	uint8_t *ip = frame.data + ETHER_BYTES;

	store_be16(frame.data + ETHER_TYPE, TYPE_IPV4);
	packet_start_ipv4(ip, PROTOCOL_UDP, frame.bytes - ETHER_BYTES);
	store_be32(ip + IPV4_SRC, 0x0a0a0064);
	store_be32(ip + IPV4_DST, 0x0a0a0032);
	store_be16(ip + IPV4_BYTES + L4_SRC_PORT, from);
	store_be16(ip + IPV4_BYTES + L4_DST_PORT, to);
	return frame;
}

static struct frame tagged(struct frame frame, uint16_t tci)
{
	memmove(frame.data + ETHER_TYPE + VLAN_BYTES, frame.data + ETHER_TYPE,
		frame.bytes - ETHER_TYPE);
	store_be32(frame.data + ETHER_TYPE, (uint32_t)TYPE_VLAN << 16 | tci);
	frame.bytes += VLAN_BYTES;
	return frame;
}

static uint64_t last_trailer;

/* Checks that exactly one ring gets the frame. */
static unsigned int ring_for(struct frame frame)
{
	unsigned int found = RINGS;
	struct frame got;

	arrive(0, &frame);
	for (unsigned int ring = 0; ring < RINGS; ring++) {
		if (!try_take(ring, &got))
			continue;
		assert_int_equal(found, RINGS);
		assert_carries(&got, &frame);
		last_trailer = got.trailer;
		found = ring;
	}
	assert_int_not_equal(found, RINGS);
	return found;
}

TEST(exact_rule_steers_its_flow_alone_and_raises_no_interrupt)
{
	add_rings();
	add_rule(TW_RULE_IP, 127, udp_key, RING_EXTRA_B);
	set(TW_REG_WAKE(0), TW_WAKE(0, 0));
	assert_int_equal(ring_for(datagram(5001, 7)), RING_EXTRA_B);
	assert_int_equal(tw_trailer_tag(last_trailer), 127);
	assert_int_equal(tw_trailer_class(last_trailer), TW_RULE_IP);
	assert_int_equal(bench.interrupts, 0);
	assert_int_equal(ring_for(datagram(5002, 7)), 0);
	assert_int_equal(tw_trailer_tag(last_trailer), 0);
	assert_int_equal(ring_for(tagged(datagram(5001, 7), 5)), RING_EXTRA_B);
}

TEST(ip_beats_mac_and_the_lowest_rule_wins)
{
	add_rings();
	add_rule(TW_RULE_MAC, 2, any_key, RING_EXTRA_A);
	add_rule(TW_RULE_IP, 70, any_key, RING_EXTRA_B);
	add_rule(TW_RULE_IP, 33, udp_key, RING_EXTRA_B);
	ring_for(datagram(5001, 7));
	assert_int_equal(tw_trailer_tag(last_trailer), 33);
	ring_for(datagram(1, 1));
	assert_int_equal(tw_trailer_tag(last_trailer), 70);
	assert_int_equal(ring_for(make_frame(0, 60, 0)), RING_EXTRA_A);
	assert_int_equal(tw_trailer_class(last_trailer), TW_RULE_MAC);
}

TEST(mac_key_has_the_vlan)
{
	static const int key[13] = { 0x64, 0x3f, 0x5f, 1, 2, 0, 0x08, 0x00, 0x23, 0x11 };

	add_rings();
	add_rule(TW_RULE_MAC, 63, key, RING_EXTRA_A);
	assert_int_equal(ring_for(tagged(datagram(1, 1), 0xe123)), RING_EXTRA_A);
	assert_int_equal(ring_for(tagged(datagram(1, 1), 0x0223)), 0);
	assert_int_equal(ring_for(datagram(1, 1)), 0);
}

TEST(fragments_and_unused_rings_fall_to_the_main_ring)
{
	struct frame fragment = datagram(5001, 7);

	add_rule(TW_RULE_IP, 0, udp_key, RING_EXTRA_A);
	assert_int_equal(ring_for(fragment), 0);
	add_rings();
	store_be16(fragment.data + ETHER_BYTES + IPV4_FRAGMENT, 0x2000);
	assert_int_equal(ring_for(fragment), 0);
}

TEST(writing_an_address_restarts_the_ring)
{
	add_rings();
	add_rule(TW_RULE_IP, 0, any_key, RING_EXTRA_A);
	ring_for(datagram(1, 1));
	memset(bench.ram.rings[RING_EXTRA_A], TW_RING_FILL, TW_RING_BYTES);
	bench.read_position[RING_EXTRA_A] = 0;
	add_rings();
	assert_int_equal(ring_for(datagram(2, 2)), RING_EXTRA_A);
}

TEST(hashing_spreads_flows_symmetrically_and_overrides_rules)
{
	unsigned int on_a = 0;

	add_rings();
	add_rule(TW_RULE_MAC, 0, any_key, RING_EXTRA_A);
	set(TW_REG_HASHING(0), 0x80000201);
	for (uint16_t port = 1000; port < 1200; port++) {
		unsigned int ring = ring_for(datagram(port, 7));

		assert_int_not_equal(ring, 0);
		assert_int_equal(ring_for(datagram(7, port)), ring);
		on_a += ring == RING_EXTRA_A;
	}
	assert_in_range(on_a, 70, 130);
	assert_int_equal(ring_for(make_frame(0, 60, 0)), 0);

	set(TW_REG_HASHING(0), 0x80000101);
	for (uint16_t port = 1000; port < 1020; port++)
		assert_int_equal(ring_for(datagram(port, 7)), ring_for(datagram(1, 1)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(exact_rule_steers_its_flow_alone_and_raises_no_interrupt),
		CARD_TEST(ip_beats_mac_and_the_lowest_rule_wins),
		CARD_TEST(mac_key_has_the_vlan),
		CARD_TEST(fragments_and_unused_rings_fall_to_the_main_ring),
		CARD_TEST(writing_an_address_restarts_the_ring),
		CARD_TEST(hashing_spreads_flows_symmetrically_and_overrides_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
