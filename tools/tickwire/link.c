// SPDX-License-Identifier: MIT
#include "link.h"

#include <errno.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define VLAN_DRIVER "802.1Q VLAN Support"

int link_ethtool(const char *interface, void *request)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), error;
	struct ifreq which = { .ifr_data = request };

	if (fd < 0)
		return -errno;
	snprintf(which.ifr_name, sizeof(which.ifr_name), "%.*s", IFNAMSIZ - 1, interface);
	error = ioctl(fd, SIOCETHTOOL, &which) < 0 ? -errno : 0;
	close(fd);
	return error;
}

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
	found = has_driver(interface, OUR_DRIVER);
	close(fd);
	return found;
}

static uint32_t number(struct nlattr *attribute)
{
	return attribute ? nla_get_u32(attribute) : 0;
}

static int take_link(struct nl_msg *message, void *argument)
{
	const struct ifinfomsg *header = nlmsg_data(nlmsg_hdr(message));
	struct nlattr *found[IFLA_MAX + 1];
	struct link *link = argument;

	if (nlmsg_parse(nlmsg_hdr(message), sizeof(*header), found, IFLA_MAX, NULL))
		return NL_SKIP;
	link->flags = header->ifi_flags;
	link->promiscuity = number(found[IFLA_PROMISCUITY]);
	link->mtu = number(found[IFLA_MTU]);
	link->min_mtu = number(found[IFLA_MIN_MTU]);
	link->max_mtu = number(found[IFLA_MAX_MTU]);
	link->carrier = found[IFLA_CARRIER] && nla_get_u8(found[IFLA_CARRIER]);
	nla_memcpy(link->mac, found[IFLA_ADDRESS], sizeof(link->mac));
	return NL_OK;
}

/* libnl's own codes lose most errnos. */
static int take_error(struct sockaddr_nl *from, struct nlmsgerr *answer, void *error)
{
	(void)from;
	*(int *)error = answer->error;
	return NL_STOP;
}

static int request(int type, struct ifinfomsg header, uint32_t mtu, struct link *link)
{
	struct nl_msg *message = nlmsg_alloc_simple(type, 0);
	struct nl_sock *netlink = nl_socket_alloc();
	int error = -EIO;

	if (message && netlink && !nl_connect(netlink, NETLINK_ROUTE) &&
	    !nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, take_link, link) &&
	    !nl_socket_modify_err_cb(netlink, NL_CB_CUSTOM, take_error, &error) &&
	    !nlmsg_append(message, &header, sizeof(header), NLMSG_ALIGNTO) &&
	    (!mtu || !nla_put_u32(message, IFLA_MTU, mtu)) && nl_send_auto(netlink, message) >= 0 &&
	    nl_recvmsgs_default(netlink) >= 0)
		error = 0;
	nlmsg_free(message);
	nl_socket_free(netlink);
	return error;
}

static int read_private_flags(const char *interface, struct link *link)
{
	union {
		struct ethtool_gstrings list;
		char room[sizeof(struct ethtool_gstrings) + sizeof(link->private_names)];
	} names = { .room = { 0 } };
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	struct ethtool_value value = { .cmd = ETHTOOL_GPFLAGS };
	int error = link_ethtool(interface, &driver);

	if (error || driver.n_priv_flags > MOST_PRIVATE_FLAGS)
		return error ?: -EPROTO;
	names.list.cmd = ETHTOOL_GSTRINGS;
	names.list.string_set = ETH_SS_PRIV_FLAGS;
	error = link_ethtool(interface, &names) ?: link_ethtool(interface, &value);
	memcpy(link->private_names, names.room + sizeof(names.list), sizeof(link->private_names));
	link->private_flags = value.data;
	return error;
}

int link_read(unsigned int ifindex, const char *interface, struct link *link)
{
	*link = (struct link){ 0 };
	return request(RTM_GETLINK, (struct ifinfomsg){ .ifi_index = (int)ifindex }, 0, link)
		       ?: read_private_flags(interface, link);
}

uint32_t link_private_bit(const struct link *link, const char *name)
{
	for (unsigned int i = 0; i < MOST_PRIVATE_FLAGS; i++)
		if (!strncmp(link->private_names[i], name, ETH_GSTRING_LEN))
			return 1U << i;
	return 0;
}

int link_change(unsigned int ifindex, unsigned int mask, unsigned int flags, uint32_t mtu)
{
	struct ifinfomsg header = {
		.ifi_index = (int)ifindex,
		.ifi_flags = flags & mask,
		.ifi_change = mask,
	};

	return request(RTM_SETLINK, header, mtu, &(struct link){ 0 });
}

int link_set_private_flags(const char *interface, uint32_t flags)
{
	return link_ethtool(interface, &(struct ethtool_value){ ETHTOOL_SPFLAGS, flags });
}
