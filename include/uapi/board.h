/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the module tells all stacks about ports, routes and time. Only the module writes it. */
#ifndef TW_UAPI_BOARD_H
#define TW_UAPI_BOARD_H

#include <asm/byteorder.h>

#include "uapi/clock.h"
#include "uapi/flow.h"
#include "uapi/layout.h"

#define TW_PORT_ADDRESSES 32 /* with its VLANs'; frames for further ones go through Linux */

struct tw_board_address {
	struct tw_addr addr;
	__u16 vlan;
	__u16 prefix; /* its subnet's length in bits */
} __attribute__((aligned(8)));

/*
 * A position counts a ring's slots in 64 bits: bits 13:0 are the slot and bits 21:14 its lap. A
 * port that restarts goes on from the next multiple of 2^22, so positions only ever grow.
 */
struct tw_board_port {
	/* The driver has dealt with every frame before this; the claimed ones are in backlogs. */
	__u64 position;
	__u8 apart[56];

	__u8 mac[6];
	__u8 running;
	__u8 has_ate;
	__u32 doorbell; /* offset of DOORBELL within TW_PORT_REGISTERS */
	__u32 tx_start; /* what to ring for a record at the start of TW_PORT_TX */
	__u32 tx_bytes;
	__u32 ifindex;
	char name[16];
	__u8 card;   /* the lowest number that no other card had */
	__u8 number; /* on that card */
	struct tw_port_clock clock;
	__u32 address_count;
	struct tw_board_address addresses[TW_PORT_ADDRESSES];
} __attribute__((aligned(64)));

struct tw_board {
	__u64 clock_scale; /* microseconds for each TSC tick, times 2^64 */
	__u64 clock_base;  /* added to that; with a scale of 0, time is whatever this says */
	__u32 hop_version; /* never 0; changes when any struct tw_hop may be out of date */
	struct tw_board_port port[TW_MAX_PORTS];
};

_Static_assert(sizeof(struct tw_board) <= TW_BOARD_BYTES, "the board fits its mapping");

/* Stack time, in microseconds. Module and library read the same clock, with no system call. */
static inline __u64 tw_board_now(const struct tw_board *board)
{
	return board->clock_base +
	       (__u64)(((unsigned __int128)__builtin_ia32_rdtsc() * board->clock_scale) >> 64);
}

#define TW_ANY_VLAN 0xffff

static inline int tw_board_port_has(const struct tw_board_port *port, __u16 vlan,
				    struct tw_addr addr)
{
	for (__u32 i = 0; i < port->address_count && i < TW_PORT_ADDRESSES; i++)
		if (tw_addr_equal(port->addresses[i].addr, addr) &&
		    (vlan == TW_ANY_VLAN || port->addresses[i].vlan == vlan))
			return 1;
	return 0;
}

/* Whether the port has an interface with an address on this VLAN. */
static inline int tw_board_port_on(const struct tw_board_port *port, __u16 vlan)
{
	for (__u32 i = 0; i < port->address_count && i < TW_PORT_ADDRESSES; i++)
		if (port->addresses[i].vlan == vlan)
			return 1;
	return 0;
}

/* The limited broadcast, or the subnet's (RFC 1122 3.3.6, RFC 3021). */
static inline int tw_is_broadcast_of(const struct tw_board_address *own, struct tw_addr to)
{
	__u32 wanted = __be32_to_cpu(to.v4), host = own->prefix < 31 ? ~0U >> own->prefix : ~0U;

	return wanted == ~0U || wanted == (__be32_to_cpu(own->addr.v4) | host);
}

#endif
