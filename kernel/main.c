// SPDX-License-Identifier: GPL-2.0-only
/* Loading and unloading. */
#include <linux/module.h>

#include "capture.h"
#include "socket.h"
#include "ulp/ulp.h"

/* Started in this order and stopped in reverse, so the ways in from outside come last. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} tw_parts[] = {
	{ .init = tw_mmap_init, .exit = tw_mmap_exit },
	{ .init = tw_board_init, .exit = tw_board_exit },
	{ .init = tw_stacks_init, .exit = tw_stacks_exit },
	{ .init = tw_flows_init, .exit = tw_flows_exit },
	{ .init = tw_lanes_init, .exit = tw_lanes_exit },
	{ .init = tw_groups_init, .exit = tw_groups_exit },
	{ .init = tw_neighbours_init, .exit = tw_neighbours_exit },
	{ .init = tw_routes_init, .exit = tw_routes_exit },
	{ .init = tw_raw_init, .exit = tw_raw_exit },
	{ .init = tw_pci_init, .exit = tw_pci_exit },
	{ .init = tw_ulp_init, .exit = tw_ulp_exit },
	{ .init = tw_capture_init, .exit = tw_capture_exit },
	{ .init = tw_netlink_init, .exit = tw_netlink_exit },
	{ .init = tw_adopt_init, .exit = tw_adopt_exit },
	{ .init = tw_device_init, .exit = tw_device_exit },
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
