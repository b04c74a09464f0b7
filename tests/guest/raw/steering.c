// SPDX-License-Identifier: MIT
/* The raw API: extra rings, rules and hashing. */
#include <arpa/inet.h>

#include "kit.h"

#define HASH_RINGS 4

/* The frame must go to `taker` and not to `other`, as a later frame to `other` shows. */
static struct tw_raw_arrival steered(const struct frame *frame, struct tw_raw_rx *taker,
				     struct tw_raw_rx *other)
{
	struct tw_raw_arrival arrival;
	struct frame got;

	far_end_sends(frame);
	arrival = arrives(taker, frame);
	while (tw_raw_receive(other, got.data, sizeof(got.data), NULL))
		CHECK(is_stray(got.data));
	return arrival;
}

CASE(ip_rules)
{
	const struct tw_raw_ip_rule exact = { inet_addr("10.10.1.101"),
					      inet_addr("10.10.1.51"),
					      htons(300),
					      htons(400),
					      IPPROTO_UDP,
					      { 0 } };
	struct frame frame = udp_frame(300, 400), other = udp_frame(301, 400);
	struct tw_raw_rx *main_rx = open_rx(TW_RAW_MAIN_RING), *rx = open_rx(2);
	struct tw_raw_arrival arrival;
	struct tw_raw_card *stranger;

	EQUAL(tw_raw_add_ip_rule(rx, &exact), 0);
	steered(&frame, rx, main_rx);
	/* Bytes of the source port, destination port, source, destination and protocol. */
	for (const char *at = "\x22\x25\x1d\x1e\x17"; *at; at++) {
		struct frame unlike = frame;

		unlike.data[(int)*at] ^= 0x40;
		steered(&unlike, main_rx, rx);
	}
	EQUAL(tw_raw_add_ip_rule(rx, &(struct tw_raw_ip_rule){ .destination_port = htons(400) }),
	      1);
	arrival = steered(&other, rx, main_rx);
	EQUAL(arrival.rule, 1);
	EQUAL(arrival.flags, TW_RAW_BY_IP_RULE);

	EQUAL(tw_raw_open("tw1", &stranger), PORT);
	REFUSED(tw_raw_remove_ip_rule(stranger, PORT, 1), -ENOENT, "no IP rule 1");
	EQUAL(tw_raw_remove_ip_rule(card, PORT, 1), 0);
	REFUSED(tw_raw_remove_ip_rule(card, PORT, 1), -ENOENT, "no IP rule 1");
	/* A number that is used again keeps nothing of its last rule. */
	EQUAL(tw_raw_add_ip_rule(rx, &(struct tw_raw_ip_rule){ .destination_port = htons(401) }),
	      1);
	steered(&other, main_rx, rx);
	steered(&frame, rx, main_rx);

	tw_raw_rx_close(rx);
	rx = open_rx(2);
	steered(&frame, main_rx, rx);
	REFUSED(tw_raw_add_ip_rule(main_rx, &exact), -EINVAL, "Use an extra ring");
	REFUSED(tw_raw_add_ip_rule(rx, &(struct tw_raw_ip_rule){ .reserved[3] = 1 }), -EINVAL,
		"reserved");
	REFUSED(tw_raw_remove_ip_rule(card, PORT, -1), -ENOENT, "no IP rule -1");
}

CASE(mac_rules)
{
	const struct frame frames[] = { plain_frame(60, 0), tagged_frame(0x123),
					tagged_frame(0x23) };
	static const char *const taken[] = {
		[TW_RAW_ANY_FRAME] = "yyy",
		[TW_RAW_THIS_VLAN] = "-y-",
		[TW_RAW_UNTAGGED] = "y--",
		[TW_RAW_ANY_VLAN] = "-yy",
	};
	struct tw_raw_mac_rule rule = { .ethertype = htons(ETHERTYPE), .vlan = 0x123 };
	struct tw_raw_rx *main_rx = open_rx(TW_RAW_MAIN_RING), *rx = open_rx(1);

	memcpy(rule.destination, port_info.mac, sizeof(rule.destination));
	for (; rule.vlan_match <= TW_RAW_ANY_VLAN; rule.vlan_match++) {
		EQUAL(tw_raw_add_mac_rule(rx, &rule), 0);
		for (int i = 0; i < 3; i++) {
			bool takes = taken[rule.vlan_match][i] == 'y';

			EQUAL(steered(&frames[i], takes ? rx : main_rx, takes ? main_rx : rx).flags,
			      0);
		}
		EQUAL(tw_raw_remove_mac_rule(card, PORT, 0), 0);
	}
	REFUSED(tw_raw_add_mac_rule(rx, &rule), -EINVAL, "from 0 to 3");
	rule.vlan_match = TW_RAW_ANY_FRAME;
	rule.destination[5] ^= 1;
	EQUAL(tw_raw_add_mac_rule(rx, &rule), 0);
	steered(&frames[0], main_rx, rx);
	rule.vlan_match = TW_RAW_THIS_VLAN;
	rule.vlan = 4096;
	REFUSED(tw_raw_add_mac_rule(rx, &rule), -EINVAL, "no VLAN 4096");
}

CASE(rules_run_out)
{
	struct tw_raw_rx *main_rx = open_rx(TW_RAW_MAIN_RING), *rx = open_rx(1);
	struct tw_raw_mac_rule rule = { .vlan_match = TW_RAW_THIS_VLAN };
	struct frame first = tagged_frame(100), last = tagged_frame(99 + port_info.mac_rules);

	for (unsigned int i = 0; i < port_info.mac_rules; i++) {
		rule.vlan = 100 + i;
		EQUAL(tw_raw_add_mac_rule(rx, &rule), i);
	}
	REFUSED(tw_raw_add_mac_rule(rx, &rule), -ENOSPC, "Remove one");
	EQUAL(steered(&first, rx, main_rx).rule, 0);
	EQUAL(steered(&last, rx, main_rx).rule, port_info.mac_rules - 1);
}

/* Which ring the next frame comes to, counted from 1; 0 if it has not come yet. */
static int ring_of(struct tw_raw_rx **rings, const struct frame *frame)
{
	struct frame got;

	for (int i = 0; i < HASH_RINGS; i++)
		if (tw_raw_receive(rings[i], got.data, sizeof(got.data), NULL) > 0 &&
		    !is_stray(got.data)) {
			EQUAL(memcmp(got.data, frame->data, frame->bytes), 0);
			return i + 1;
		}
	return 0;
}

/* The set of rings that flows with different ports go to. */
static unsigned int spread(struct tw_raw_rx **rings, int flows)
{
	unsigned int used = 0;

	for (int i = 0; i < flows; i++) {
		struct frame frame = udp_frame(1000 + i, 2000);

		far_end_sends(&frame);
		used |= 1U << AWAIT(ring_of(rings, &frame));
	}
	return used;
}

CASE(hashing)
{
	struct tw_raw_rx *main_rx = open_rx(TW_RAW_MAIN_RING), *rings[HASH_RINGS];
	struct frame plain = plain_frame(60, 0), udp = udp_frame(1, 2);
	const struct tw_raw_ip_rule rule = { .protocol = IPPROTO_UDP };

	REFUSED(tw_raw_start_hashing(card, PORT, 3, TW_RAW_HASH_PORTS), -EINVAL, "power of two");
	REFUSED(tw_raw_start_hashing(card, PORT, 4, 3), -EINVAL, "function 3");
	EQUAL(tw_raw_start_hashing(card, PORT, HASH_RINGS, TW_RAW_HASH_PORTS), HASH_RINGS);
	REFUSED(tw_raw_start_hashing(card, PORT, 2, TW_RAW_HASH_BOTH), -EBUSY, "hashing already");
	for (int i = 0; i < HASH_RINGS; i++)
		rings[i] = open_rx(i + 1);
	REFUSED(tw_raw_add_ip_rule(rings[0], &rule), -EBUSY, "turns rules off");
	EQUAL(__builtin_popcount(spread(rings, 48)), HASH_RINGS);
	steered(&plain, main_rx, rings[0]);
	EQUAL(tw_raw_stop_hashing(card, PORT), 0);
	REFUSED(tw_raw_stop_hashing(card, PORT), -ENOENT, "not hashing");
	steered(&udp, main_rx, rings[0]);

	EQUAL(tw_raw_start_hashing(card, PORT, HASH_RINGS, TW_RAW_HASH_ADDRESSES), HASH_RINGS);
	EQUAL(__builtin_popcount(spread(rings, 4)), 1);
	EQUAL(tw_raw_stop_hashing(card, PORT), 0);
	EQUAL(tw_raw_add_ip_rule(rings[0], &rule), 0);
	REFUSED(tw_raw_start_hashing(card, PORT, 2, TW_RAW_HASH_BOTH), -EBUSY, "has rules");
}
