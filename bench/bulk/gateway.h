/* SPDX-License-Identifier: MIT */
/*
 * The far end of a subject's cable, where the harness makes the traffic: a router at the probe's
 * address, with any number of hosts behind it. It shares no code with any subject.
 */
#ifndef BENCH_BULK_GATEWAY_H
#define BENCH_BULK_GATEWAY_H

#include "cable.h"
#include "probe/frames.h"

#define GATEWAY_ADDRESS PROBE_ADDRESS
#define SUBJECT_ADDRESS PROBE_SERVER_ADDRESS
#define FIRST_HOST	0x0b000001
#define GATEWAY_HEADERS (ETHER_BYTES + IPV4_BYTES)

struct gateway {
	struct cable *to_subject, *from_subject;
};

/* A TCP segment or UDP datagram, with its header, between `host` and the subject. */
struct parcel {
	uint32_t host;
	uint8_t protocol;
	const uint8_t *data;
	size_t bytes;
};

extern const uint8_t subject_mac[MAC_BYTES];

/* With the pseudo-header. It is 0xffff if the parcel holds a correct checksum. */
uint16_t parcel_sum(const struct parcel *parcel);
/* Writes GATEWAY_HEADERS and then the parcel, as it is. */
void gateway_wrap(uint8_t *frame, const struct parcel *parcel);
/* Takes the subject's next parcel, if any, and checks the headers around it. Answers ARP. */
bool gateway_take(struct gateway *gateway, struct parcel *parcel);

#endif
