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
	/* Answers with TW_ATTR_ABI. These two numbers never change, so any build can ask. */
	TW_CMD_GET_MODULE,
	TW_CMD_GET_PORT, /* dump: the ports of the caller's network namespace, each with its card */
	/*
	 * Captures the port TW_ATTR_IFINDEX until this netlink socket is closed, and needs
	 * CAP_NET_ADMIN. Answers with the capture's counts, and can be repeated for newer ones.
	 */
	TW_CMD_CAPTURE,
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
	TW_ATTR_ABI,	    /* u32 */
	TW_ATTR_BUS,	    /* string: the card's PCI address */
	TW_ATTR_SERIAL,	    /* string */

	/* All from here on are u32. One that is named after a register has that register's value.
	 */
	TW_ATTR_CARD, /* its number */
	TW_ATTR_BUILD_TIME,
	TW_ATTR_IMAGE_KIND,
	TW_ATTR_USER_APP_ID,
	TW_ATTR_USER_VERSION,
	TW_ATTR_DIE_TEMP,
	TW_ATTR_V_CORE,
	TW_ATTR_V_AUX,
	TW_ATTR_FAN,
	TW_ATTR_AUX_POWER,
	TW_ATTR_TICK_RATE,
	TW_ATTR_PTP_INDEX, /* all ones for none */
	TW_ATTR_HAS_IRQ,
	TW_ATTR_HAS_IOMMU, /* that translates its DMA */
	TW_ATTR_HAS_NVME,
	TW_ATTR_FEED_CHANNELS,
	TW_ATTR_VANISHED, /* the card has stopped answering, so the registers' values are false */

	TW_ATTR_IFINDEX,
	TW_ATTR_PORT, /* its number on the card */
	TW_ATTR_LINK_STATE,
	TW_ATTR_MBPS,
	TW_ATTR_HAS_ATE,
	TW_ATTR_TX_BYTES,
	TW_ATTR_EXTRA_RINGS,
	TW_ATTR_IP_RULES,
	TW_ATTR_MAC_RULES,
	TW_ATTR_CAPTURES, /* how many are running */

	TW_ATTR_BORROWERS, /* stacks that can still send unseen */
	/* Counts that start anywhere, and wrap. Frames by the card's reckoning, and the driver's:
	 */
	TW_ATTR_CARD_RECEIVED,
	TW_ATTR_CARD_SENT,
	TW_ATTR_SEEN_RECEIVED,
	TW_ATTR_SEEN_SENT,
	TW_ATTR_NO_MEMORY, /* frames that were seen, and could not be copied */
	TW_ATTR_LAPS,	   /* times that the card overtook the driver */
	TW_ATTR_COUNT
};

#endif
