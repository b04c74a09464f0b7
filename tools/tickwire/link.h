/* SPDX-License-Identifier: MIT */
/* An interface's settings, through Linux's own interfaces. Calls return 0 or a negative errno. */
#ifndef TW_TOOLS_LINK_H
#define TW_TOOLS_LINK_H

#include <linux/ethtool.h>
#include <stdbool.h>
#include <stdint.h>

#define OUR_DRIVER	   "tickwire"
#define MOST_PRIVATE_FLAGS 32

struct link {
	unsigned int flags;   /* IFF_; promiscuous only if an administrator has said so */
	uint32_t promiscuity; /* how many want it so, for whatever reason */
	uint32_t mtu, min_mtu, max_mtu;
	bool carrier;
	uint8_t mac[6];
	uint32_t private_flags; /* ethtool's */
	char private_names[MOST_PRIVATE_FLAGS][ETH_GSTRING_LEN];
};

int link_read(unsigned int ifindex, const char *interface, struct link *link);
/* The bit of the private flag with that name, or 0 if the module has none. */
uint32_t link_private_bit(const struct link *link, const char *name);

/* Sets the IFF_ flags of `mask`, and the MTU unless it is 0. */
int link_change(unsigned int ifindex, unsigned int mask, unsigned int flags, uint32_t mtu);
int link_set_private_flags(const char *interface, uint32_t flags);

/* SIOCETHTOOL. */
int link_ethtool(const char *interface, void *request);
/* Whether the interface is a port of the card, or a VLAN directly on one. */
bool is_on_card(const char *interface);

static inline bool link_has(const struct link *link, const char *private_flag)
{
	return link->private_flags & link_private_bit(link, private_flag);
}

#endif
