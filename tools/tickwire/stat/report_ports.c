// SPDX-License-Identifier: MIT
/* The driver's interfaces. Their counters include frames dropped before any stack sees them. */
#include <linux/ethtool.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../link.h"
#include "report.h"

#define MOST_COUNTERS 256
#define DRIVER	      "tickwire"
#define VLAN_DRIVER   "802.1Q VLAN Support"

static bool has_driver(const char *interface, const char *name)
{
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };

	return !link_ethtool(interface, &driver) && !strcmp(driver.driver, name);
}

bool is_on_card(const char *interface)
{
	struct vlan_ioctl_args vlan = { .cmd = GET_VLAN_REALDEV_NAME_CMD };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool found;

	snprintf(vlan.device1, sizeof(vlan.device1), "%s", interface);
	if (has_driver(interface, VLAN_DRIVER) && !ioctl(fd, SIOCGIFVLAN, &vlan))
		interface = vlan.u.device2;
	found = has_driver(interface, DRIVER);
	close(fd);
	return found;
}

/* NULL for another driver's interface. */
static json_object *report_port(const char *interface)
{
	union {
		struct ethtool_gstrings list;
		char room[sizeof(struct ethtool_gstrings) + MOST_COUNTERS * ETH_GSTRING_LEN];
	} names = { .list = { .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS } };
	union {
		struct ethtool_stats list;
		char room[sizeof(struct ethtool_stats) + MOST_COUNTERS * sizeof(uint64_t)];
	} values = { .list = { .cmd = ETHTOOL_GSTATS } };
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	json_object *port, *counters;

	if (link_ethtool(interface, &driver) || strcmp(driver.driver, DRIVER) != 0 ||
	    driver.n_stats > MOST_COUNTERS || link_ethtool(interface, &names) ||
	    link_ethtool(interface, &values))
		return NULL;
	counters = json_object_new_object();
	for (uint32_t i = 0; i < values.list.n_stats; i++)
		json_object_object_add(counters, (char *)names.list.data + i * ETH_GSTRING_LEN,
				       json_object_new_uint64(values.list.data[i]));
	port = json_object_new_object();
	put_name(port, "interface", interface, IFNAMSIZ);
	json_object_object_add(port, "counters", counters);
	return port;
}

json_object *report_ports(void)
{
	struct if_nameindex *interfaces = if_nameindex();
	json_object *ports = json_object_new_array();

	for (struct if_nameindex *one = interfaces; one && one->if_index; one++) {
		json_object *port = report_port(one->if_name);

		if (port)
			json_object_array_add(ports, port);
	}
	if (interfaces)
		if_freenameindex(interfaces);
	return ports;
}
