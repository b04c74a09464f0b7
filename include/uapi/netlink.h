/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The module's generic netlink family. */
#ifndef TW_UAPI_NETLINK_H
#define TW_UAPI_NETLINK_H

#define TW_GENL_NAME	"tickwire"
#define TW_GENL_VERSION 1

enum tw_genl_command {
	TW_CMD_UNSPEC,
	TW_CMD_GET_STACK, /* dump: the stacks of the caller's network namespace that it may inspect
			   */
	/* dump, likewise: a message for each lease, followed by one for each of its claims */
	TW_CMD_GET_LEASE,
};

enum tw_genl_attribute {
	TW_ATTR_UNSPEC,
	TW_ATTR_PAD,
	TW_ATTR_STACK_ID,   /* u64 */
	TW_ATTR_UID,	    /* u32; this and the next two describe the stack's creator */
	TW_ATTR_PID,	    /* u32; 0 if it has gone */
	TW_ATTR_PROGRAM,    /* string */
	TW_ATTR_KEEPER_PID, /* u32; 0 if it has gone */
	TW_ATTR_LEASE_ID,   /* u64; a lease also has the creator's attributes */
	TW_ATTR_INTERFACE,  /* string; empty if the card has gone */
	TW_ATTR_RING,	    /* u32; counted from 1, and 0 for none */
	TW_ATTR_FALLBACK,   /* u32; enum tw_fallback */
	TW_ATTR_FIGURES,    /* struct tw_raw_figures */
	TW_ATTR_CLAIM,	    /* struct tw_raw_claim */
	TW_ATTR_COUNT
};

#endif
