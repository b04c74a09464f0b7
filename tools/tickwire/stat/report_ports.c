// SPDX-License-Identifier: MIT
/* The driver's interfaces. Their counters include frames dropped before any stack sees them. */
#include <linux/ethtool.h>
#include <net/if.h>
#include <string.h>

#include "../link.h"
#include "report.h"

#define MOST_COUNTERS 256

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

	if (link_ethtool(interface, &driver) || strcmp(driver.driver, OUR_DRIVER) != 0 ||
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
