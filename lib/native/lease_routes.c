// SPDX-License-Identifier: MIT
/* Reading Linux's routes through rtnetlink. */
#include "native/lease_routes.h"

#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The most that Linux puts in one datagram of a dump. */
#define DUMP_BYTES 32768

/* A run of netlink attributes, or of next hops, which also start with a 16-bit length. */
struct items {
	const uint8_t *at;
	size_t bytes;
};

/* NULL at the end. */
static const void *next_item(struct items *items, size_t header_bytes, struct items *payload)
{
	const uint8_t *item = items->at;
	uint16_t length;
	size_t step;

	if (items->bytes < header_bytes)
		return NULL;
	memcpy(&length, item, sizeof(length));
	if (length < header_bytes || length > items->bytes)
		return NULL;
	*payload = (struct items){ item + header_bytes, length - header_bytes };
	step = tw_min((size_t)RTA_ALIGN(length), items->bytes);
	*items = (struct items){ item + step, items->bytes - step };
	return item;
}

static struct items attribute(struct items all, unsigned int type)
{
	const struct rtattr *header;
	struct items payload;

	while ((header = next_item(&all, sizeof(*header), &payload)))
		if (header->rta_type == type)
			return payload;
	return (struct items){ 0 };
}

/* 0 if there is none. */
static uint32_t word(struct items all, unsigned int type)
{
	struct items payload = attribute(all, type);
	uint32_t value = 0;

	if (payload.bytes == sizeof(value))
		memcpy(&value, payload.at, sizeof(value));
	return value;
}

/* Finds the attributes of the route's first next hop through the interface. */
static bool find_hop(struct items route, uint32_t ifindex, struct items *hop)
{
	struct items hops = attribute(route, RTA_MULTIPATH);
	const struct rtnexthop *header;

	while ((header = next_item(&hops, sizeof(*header), hop)))
		if ((uint32_t)header->rtnh_ifindex == ifindex)
			return true;
	*hop = route;
	return word(route, RTA_OIF) == ifindex;
}

static void keep(struct tw_lease *lease, const struct tw_lease_route *route)
{
	struct tw_lease_route *longest = &lease->routes[0];

	for (uint32_t i = 0; i < lease->route_count; i++) {
		struct tw_lease_route *kept = &lease->routes[i];

		/* Linux lists the lowest metric first. */
		if (kept->prefix == route->prefix && tw_addr_equal(kept->network, route->network))
			return;
		if (kept->prefix > longest->prefix)
			longest = kept;
	}
	if (lease->route_count < TW_LEASE_ROUTES)
		lease->routes[lease->route_count++] = *route;
	else if (route->prefix < longest->prefix)
		*longest = *route;
}

static void read_route(struct tw_lease *lease, uint32_t ifindex, const struct nlmsghdr *message)
{
	const struct rtmsg *header = NLMSG_DATA(message);
	struct items all = { (const uint8_t *)RTM_RTA(header), RTM_PAYLOAD(message) }, hop;

	/* A cloned route is a remembered redirect or MTU, and RTA_VIA is an IPv6 gateway. */
	if (header->rtm_table != RT_TABLE_MAIN || header->rtm_type != RTN_UNICAST ||
	    header->rtm_tos || (header->rtm_flags & RTM_F_CLONED) ||
	    !find_hop(all, ifindex, &hop) || attribute(hop, RTA_VIA).bytes)
		return;
	keep(lease, &(struct tw_lease_route){ .network = { word(all, RTA_DST) },
					      .gateway = { word(hop, RTA_GATEWAY) },
					      .prefix = header->rtm_dst_len });
}

/* Returns 1 while there is more to come, then 0; or -errno. */
static int read_datagram(struct tw_lease *lease, uint32_t ifindex, int fd, void *buffer)
{
	ssize_t bytes = recv(fd, buffer, DUMP_BYTES, 0);

	if (bytes < 0)
		return errno == EINTR ? 1 : -errno;
	for (struct nlmsghdr *message = buffer; NLMSG_OK(message, bytes);
	     message = NLMSG_NEXT(message, bytes)) {
		/* Each of the two starts with its error, or 0. */
		if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
			return tw_min(*(const int *)NLMSG_DATA(message), 0);
		if (message->nlmsg_type == RTM_NEWROUTE)
			read_route(lease, ifindex, message);
	}
	return 1;
}

static int dump(struct tw_lease *lease, uint32_t ifindex, int fd)
{
	const struct {
		struct nlmsghdr header;
		struct rtmsg route;
	} request = {
		{ sizeof(request), RTM_GETROUTE, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 },
		{ .rtm_family = AF_INET },
	};
	void *buffer = malloc(DUMP_BYTES);
	int result;

	if (!buffer)
		return -ENOMEM;
	result = send(fd, &request, sizeof(request), 0) < 0 ? -errno : 1;
	while (result > 0)
		result = read_datagram(lease, ifindex, fd, buffer);
	free(buffer);
	return result;
}

int tw_lease_read_routes(struct tw_lease *lease, uint32_t ifindex)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	int error = fd < 0 ? -errno : dump(lease, ifindex, fd);

	if (fd >= 0)
		close(fd);
	if (!error)
		return 0;
	return tw_raw_fail(-error,
			   "cannot read Linux's routes: %s. The program must be able to open an "
			   "AF_NETLINK socket",
			   strerror(-error));
}
