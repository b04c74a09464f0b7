/* SPDX-License-Identifier: MIT */
/* Which interface Linux would use. An answer is an interface's index, or 0 for none. */
#ifndef TW_TOOLS_ROUTES_H
#define TW_TOOLS_ROUTES_H

#include <netinet/in.h>

/* The same in every namespace. Routes to this host's own addresses lead there. */
#define LOOPBACK_INDEX 1

/* `from` and `mark` may be 0. */
unsigned int route_interface(in_addr_t from, in_addr_t to, uint32_t mark);
unsigned int address_interface(in_addr_t address);

struct own_address {
	unsigned int ifindex;
	in_addr_t address;
	unsigned int bits; /* of its subnet */
};

/* Visits each IPv4 address of this network namespace. */
void visit_addresses(void (*visit)(const struct own_address *own, void *context), void *context);

#endif
