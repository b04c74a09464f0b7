// SPDX-License-Identifier: GPL-2.0-only
/* Loading and unloading. */
#include <linux/module.h>

#include "socket.h"

/* Started in this order and stopped in reverse, so the ways in from outside come last. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} tw_parts[] = {
	{ tw_mmap_init, tw_mmap_exit },
	{ tw_stacks_init, tw_stacks_exit },
	{ tw_flows_init, tw_flows_exit },
	{ tw_board_init, tw_board_exit },
	{ tw_neighbours_init, tw_neighbours_exit },
	{ tw_routes_init, tw_routes_exit },
	{ tw_pci_init, tw_pci_exit },
	{ tw_netlink_init, tw_netlink_exit },
	{ tw_adopt_init, tw_adopt_exit },
	{ tw_device_init, tw_device_exit },
};

static void tw_stop_parts(size_t count)
{
	while (count--)
		tw_parts[count].exit();
}

static int __init tw_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(tw_parts); i++) {
		int err = tw_parts[i].init();

		if (err) {
			tw_stop_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit tw_exit(void)
{
	tw_stop_parts(ARRAY_SIZE(tw_parts));
}

module_init(tw_init);
module_exit(tw_exit);

MODULE_DESCRIPTION("Cisco Nexus SmartNIC+ V5P driver, with kernel bypass");
MODULE_LICENSE("GPL");
