// SPDX-License-Identifier: MIT
#include "routes.h"

#include <linux/if_addr.h>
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

struct visitor {
	void (*visit)(const struct own_address *own, void *context);
	void *context;
};

static int take_address(struct nl_msg *message, void *argument)
{
	const struct ifaddrmsg *header = nlmsg_data(nlmsg_hdr(message));
	struct nlattr *local = nlmsg_find_attr(nlmsg_hdr(message), sizeof(*header), IFA_LOCAL);
	const struct visitor *visitor = argument;

	if (local)
		visitor->visit(&(struct own_address){ header->ifa_index, nla_get_u32(local),
						      header->ifa_prefixlen },
			       visitor->context);
	return NL_OK;
}

/* Not by getifaddrs(), which gives an address's label in place of its interface. */
void visit_addresses(void (*visit)(const struct own_address *own, void *context), void *context)
{
	struct ifaddrmsg header = { .ifa_family = AF_INET };
	struct nl_sock *netlink = nl_socket_alloc();
	struct visitor visitor = { visit, context };

	if (netlink && !nl_connect(netlink, NETLINK_ROUTE) &&
	    !nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, take_address, &visitor) &&
	    nl_send_simple(netlink, RTM_GETADDR, NLM_F_DUMP, &header, sizeof(header)) >= 0)
		nl_recvmsgs_default(netlink);
	nl_socket_free(netlink);
}

static void match_address(const struct own_address *own, void *context)
{
	struct own_address *wanted = context;

	if (!wanted->ifindex && own->address == wanted->address)
		*wanted = *own;
}

unsigned int address_interface(in_addr_t address)
{
	struct own_address wanted = { .address = address };

	visit_addresses(match_address, &wanted);
	return wanted.ifindex;
}
