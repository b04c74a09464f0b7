/* SPDX-License-Identifier: MIT */
/* Which interface Linux would use. All give an interface's index, or 0 for none. */
#ifndef TW_TOOLS_ROUTES_H
#define TW_TOOLS_ROUTES_H

#include <netinet/in.h>

/* The same in every namespace. Routes to this host's own addresses lead there. */
#define LOOPBACK_INDEX 1

/* `from` and `mark` may be 0. */
unsigned int route_interface(in_addr_t from, in_addr_t to, uint32_t mark);
unsigned int address_interface(in_addr_t address);

#endif
