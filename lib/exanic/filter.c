// SPDX-License-Identifier: MIT
/* Filters and flow hashing. */
#include <string.h>

#include "exanic/filter.h"
#include "exanic/internal.h"

static bool belongs(const exanic_t *exanic, const exanic_rx_t *buffer)
{
	if (buffer && buffer->exanic == exanic)
		return true;
	tw_raw_explain("that is not a buffer of this handle. Acquire one from it");
	return false;
}

int exanic_filter_add_ip(exanic_t *exanic, const exanic_rx_t *buffer,
			 const exanic_ip_filter_t *filter)
{
	struct tw_raw_ip_rule rule = {
		.source = filter->src_addr,
		.destination = filter->dst_addr,
		.source_port = filter->src_port,
		.destination_port = filter->dst_port,
		.protocol = filter->protocol,
	};

	if (!belongs(exanic, buffer))
		return -1;
	return tw_exanic_result(tw_raw_add_ip_rule(tw_exanic_rx(buffer), &rule));
}

int exanic_filter_add_mac(exanic_t *exanic, const exanic_rx_t *buffer,
			  const exanic_mac_filter_t *filter)
{
	struct tw_raw_mac_rule rule = {
		.ethertype = filter->ethertype,
		.vlan = filter->vlan,
		/* The methods have the same numbers. A wild one must stay wild. */
		.vlan_match =
			tw_min((unsigned int)filter->vlan_match_method, (unsigned int)UINT8_MAX),
	};

	if (!belongs(exanic, buffer))
		return -1;
	memcpy(rule.destination, filter->dst_mac, sizeof(rule.destination));
	return tw_exanic_result(tw_raw_add_mac_rule(tw_exanic_rx(buffer), &rule));
}

int exanic_filter_remove_ip(exanic_t *exanic, int port, int id)
{
	return tw_exanic_result(tw_raw_remove_ip_rule(tw_exanic(exanic)->card, port, id));
}

int exanic_filter_remove_mac(exanic_t *exanic, int port, int id)
{
	return tw_exanic_result(tw_raw_remove_mac_rule(tw_exanic(exanic)->card, port, id));
}

int exanic_enable_flow_hashing(exanic_t *exanic, int port, int max_buffers, int function)
{
	return tw_exanic_result(tw_raw_start_hashing(tw_exanic(exanic)->card, port,
						     tw_max(max_buffers, 0), function));
}

void exanic_disable_flow_hashing(exanic_t *exanic, int port)
{
	tw_raw_stop_hashing(tw_exanic(exanic)->card, port);
}
