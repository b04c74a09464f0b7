// SPDX-License-Identifier: MIT
/*
 * Asks by ARP who has an address, with raw frames and no stack, and times the answer by the card's
 * clock.
 *
 *	raw-frames tw1 10.10.1.101
 */
#include <arpa/inet.h>
#include <netinet/ether.h>
#include <netinet/if_ether.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tickwire/raw.h>

#define PATIENCE_SECONDS 5

struct arp_frame {
	struct ether_header ether;
	struct ether_arp arp;
};

static int must(int result)
{
	if (result < 0) {
		fprintf(stderr, "raw-frames: %s\n", tw_raw_error());
		exit(1);
	}
	return result;
}

/* A probe (RFC 5227) has no source address, so it changes nobody's tables. */
static void ask(struct tw_raw_tx *tx, const uint8_t *mac, struct in_addr wanted)
{
	struct arp_frame frame = {
		.ether.ether_type = htons(ETHERTYPE_ARP),
		.arp.ea_hdr = { htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), ETH_ALEN, sizeof(wanted),
				htons(ARPOP_REQUEST) },
	};

	memset(frame.ether.ether_dhost, 0xff, ETH_ALEN);
	memcpy(frame.ether.ether_shost, mac, ETH_ALEN);
	memcpy(frame.arp.arp_sha, mac, ETH_ALEN);
	memcpy(frame.arp.arp_tpa, &wanted, sizeof(wanted));
	must(tw_raw_send(tx, &frame, sizeof(frame), 0));
	must(tw_raw_flush(tx));
}

/* Returns whether the next frame, if there is one, is the answer. */
static int hear(struct tw_raw_rx *rx, struct in_addr wanted, struct ether_addr *mac, uint32_t *tick)
{
	union {
		struct arp_frame frame;
		char room[128];
	} in;
	struct tw_raw_arrival arrival;

	/* Damaged frames, and those too long for the buffer, have a negative length. */
	if (tw_raw_receive(rx, &in, sizeof(in), &arrival) < (ssize_t)sizeof(in.frame) ||
	    in.frame.ether.ether_type != htons(ETHERTYPE_ARP) ||
	    in.frame.arp.arp_op != htons(ARPOP_REPLY) ||
	    memcmp(in.frame.arp.arp_spa, &wanted, sizeof(wanted)) != 0)
		return 0;
	memcpy(mac, in.frame.arp.arp_sha, ETH_ALEN);
	*tick = arrival.tick;
	return 1;
}

int main(int argc, char **argv)
{
	struct tw_raw_port_info info;
	struct tw_raw_card *card;
	struct tw_raw_rx *rx;
	struct tw_raw_tx *tx;
	struct ether_addr mac;
	struct in_addr wanted;
	uint32_t asked, answered;
	int port;

	if (argc != 3 || !inet_aton(argv[2], &wanted)) {
		fputs("Usage: raw-frames INTERFACE ADDRESS\n", stderr);
		return 2;
	}
	port = must(tw_raw_open(argv[1], &card));
	must(tw_raw_describe_port(card, port, &info));
	must(tw_raw_rx_open(card, port, TW_RAW_MAIN_RING, &rx));
	must(tw_raw_tx_open(card, port, 0, &tx));

	ask(tx, info.mac, wanted);
	asked = tw_raw_tx_tick(tx);
	while (!hear(rx, wanted, &mac, &answered)) {
		uint32_t waited = (uint32_t)tw_raw_clock(card) - asked;

		if (tw_raw_nanoseconds(card, waited) > PATIENCE_SECONDS * 1000000000LL) {
			fprintf(stderr, "raw-frames: nobody on %s has %s\n", argv[1], argv[2]);
			return 1;
		}
	}
	printf("%s is at %s, and answered in %lld ns\n", argv[2], ether_ntoa(&mac),
	       (long long)tw_raw_nanoseconds(card, (int32_t)(answered - asked)));

	tw_raw_tx_close(tx);
	tw_raw_rx_close(rx);
	tw_raw_close(card);
	return 0;
}
