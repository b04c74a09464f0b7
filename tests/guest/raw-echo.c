// SPDX-License-Identifier: MIT
/* Echoes UDP to port 7 of tw1 with raw frames, for the probe. Linux answers ARP. */
#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <string.h>

#include <tickwire/raw.h>

struct datagram {
	struct ethhdr ether;
	struct iphdr ip;
	struct udphdr udp;
	char payload[1500];
} __attribute__((packed));

/* Swapping the two ends leaves both checksums as they are. */
static void turn_round(struct datagram *frame)
{
	const struct ethhdr ether = frame->ether;
	const uint32_t address = frame->ip.saddr;
	const uint16_t port = frame->udp.source;

	memcpy(frame->ether.h_dest, ether.h_source, ETH_ALEN);
	memcpy(frame->ether.h_source, ether.h_dest, ETH_ALEN);
	frame->ip.saddr = frame->ip.daddr;
	frame->ip.daddr = address;
	frame->udp.source = frame->udp.dest;
	frame->udp.dest = port;
}

int main(void)
{
	const struct tw_raw_ip_rule rule = { .destination_port = htons(7),
					     .protocol = IPPROTO_UDP };
	struct tw_raw_card *card;
	struct datagram frame;
	struct tw_raw_rx *rx;
	struct tw_raw_tx *tx;
	int port = tw_raw_open("tw1", &card);

	if (port < 0 || tw_raw_tx_open(card, port, 0, &tx) < 0 ||
	    tw_raw_rx_open(card, port, TW_RAW_UNUSED_RING, &rx) < 0 ||
	    tw_raw_add_ip_rule(rx, &rule) < 0) {
		fprintf(stderr, "raw-echo: %s\n", tw_raw_error());
		return 1;
	}
	for (;;) {
		ssize_t bytes = tw_raw_receive(rx, &frame, sizeof(frame), NULL);

		if (bytes <= 0)
			continue;
		turn_round(&frame);
		tw_raw_send(tx, &frame, bytes - TW_RAW_FCS_BYTES, 0);
	}
}
