/* SPDX-License-Identifier: MIT */
/* Builds frames for the mirror, with no help from it. */
#ifndef TESTS_MIRROR_FORGE_H
#define TESTS_MIRROR_FORGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	FIN = 1,
	SYN = 2,
	RST = 4,
	PSH = 8,
	ACK = 16
};

#define FORGE_MOST_BYTES (9000 + 128)

enum sum {
	SUM_GOOD,
	SUM_WRONG,
	SUM_PSEUDO,
	SUM_WRONG_IP
};

/* All zeros is an empty TCP segment from 10.0.0.1:1000 to 10.0.0.2:80. */
struct draft {
	const void *data;
	size_t bytes;
	uint32_t sequence, ack;
	uint8_t flags;
	uint16_t client; /* added to its port */
	bool back;	 /* from the server */
	bool udp, six;
	bool options; /* of IPv4, or an extension header of IPv6 */
	bool no_length;
	uint8_t tags; /* with the IDs 100, 101 and so on */
	uint8_t padding;
	uint16_t cut; /* bytes that the capture leaves out */
	enum sum sum;
};

size_t forge(const struct draft *draft, uint8_t *frame);

#endif
