// SPDX-License-Identifier: MIT
#include "routes.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

static int take_route(struct nl_msg *message, void *index)
{
	struct nlattr *found = nlmsg_find_attr(nlmsg_hdr(message), sizeof(struct rtmsg), RTA_OIF);

	if (found)
		*(unsigned int *)index = nla_get_u32(found);
	return NL_OK;
}

unsigned int route_interface(in_addr_t from, in_addr_t to, uint32_t mark)
{
	struct rtmsg header = { .rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_src_len = 32 };
	struct nl_msg *request = nlmsg_alloc_simple(RTM_GETROUTE, 0);
	struct nl_sock *netlink = nl_socket_alloc();
	unsigned int index = 0;

	if (request && netlink && !nl_connect(netlink, NETLINK_ROUTE) &&
	    !nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, take_route, &index) &&
	    !nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO) &&
	    !nla_put_u32(request, RTA_DST, to) && !nla_put_u32(request, RTA_SRC, from) &&
	    !nla_put_u32(request, RTA_MARK, mark) && nl_send_auto(netlink, request) >= 0)
		nl_recvmsgs_default(netlink);
	nlmsg_free(request);
	nl_socket_free(netlink);
	return index;
}

unsigned int address_interface(in_addr_t address)
{
	unsigned int index = 0;
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return 0;
	for (const struct ifaddrs *one = all; one && !index; one = one->ifa_next)
		if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
		    ((struct sockaddr_in *)one->ifa_addr)->sin_addr.s_addr == address)
			index = if_nametoindex(one->ifa_name);
	freeifaddrs(all);
	return index;
}
