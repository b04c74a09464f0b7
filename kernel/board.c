// SPDX-License-Identifier: GPL-2.0-only
/* The board, and the table of ports behind it. Both change only under RTNL, apart from counters. */
#include <asm/tsc.h>
#include <linux/delay.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>

#include "stack.h"

#define TW_CALIBRATION_MS 50

struct tw_board *tw_board;
static struct tw_port __rcu *tw_ports[TW_MAX_PORTS];

/* Under RCU or RTNL. */
struct tw_port *tw_board_port(unsigned int index)
{
	return rcu_dereference_rtnl(tw_ports[index]);
}

/* From any context. */
void tw_board_hops_changed(void)
{
	u32 version = READ_ONCE(tw_board->hop_version);
	struct tw_stack *stack;

	while (!try_cmpxchg(&tw_board->hop_version, &version, version + 1 ?: 1))
		;
	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link)
		tw_alert(stack, TW_ATTEND_HOPS, NULL);
	rcu_read_unlock();
}

static void tw_board_locate_ports(struct tw_stack *stack)
{
	unsigned long here = 0;
	unsigned int index;

	for_each_set_bit(index, &stack->ports, TW_MAX_PORTS) {
		struct tw_port *port = stack->port[index];

		if (port->running && net_eq(dev_net(port->netdev), stack->net))
			here |= BIT(index);
	}
	WRITE_ONCE(stack->ports_here, here);
	smp_store_release(&stack->arena->ports_here, here);
}

/* Gives a new stack the ports that there are now. */
int tw_board_join(struct tw_stack *stack)
{
	ASSERT_RTNL();
	for (unsigned int index = 0; index < TW_MAX_PORTS; index++) {
		struct tw_port *port = tw_board_port(index);

		if (!port)
			continue;
		kref_get(&port->card->refs);
		stack->port[index] = port;
		stack->ports |= BIT(index);
		stack->arena->cursor[index] = READ_ONCE(port->board->position);
	}
	stack->arena->ports = stack->ports;
	tw_board_locate_ports(stack);
	return stack->ports ? 0 : -ENODEV;
}

/* The port that `device` is, or that it is a VLAN of. */
static struct tw_port *tw_port_under(const struct net_device *device)
{
	return tw_port_of(is_vlan_dev(device) ? vlan_dev_priv(device)->real_dev : device);
}

/* The same, if stacks can stand in for the device: they know one MAC address and one tag. */
struct tw_port *tw_link_of(const struct net_device *device, u16 *vlan)
{
	struct tw_port *port = tw_port_under(device);

	*vlan = 0;
	if (!port || device == port->netdev)
		return port;
	*vlan = vlan_dev_vlan_id(device);
	if (!*vlan || vlan_dev_vlan_proto(device) != htons(ETH_P_8021Q) ||
	    !net_eq(dev_net(device), dev_net(port->netdev)) ||
	    !ether_addr_equal(device->dev_addr, port->netdev->dev_addr))
		return NULL;
	return port;
}

static u32 tw_board_add_addresses(struct tw_port *port, struct net_device *device, u32 count)
{
	struct in_device *in_dev = __in_dev_get_rtnl(device);
	const struct in_ifaddr *ifa = in_dev ? rtnl_dereference(in_dev->ifa_list) : NULL;
	u16 vlan;

	if (tw_link_of(device, &vlan) != port || (vlan && !(device->flags & IFF_UP)))
		return count;
	for (; ifa && count < TW_PORT_ADDRESSES; ifa = rtnl_dereference(ifa->ifa_next))
		port->board->addresses[count++] =
			(struct tw_board_address){ { ifa->ifa_local }, vlan, ifa->ifa_prefixlen };
	return count;
}

static void tw_board_list_addresses(struct tw_port *port)
{
	u32 count = tw_board_add_addresses(port, port->netdev, 0);
	struct net_device *upper;
	struct list_head *at;

	rcu_read_lock();
	netdev_for_each_upper_dev_rcu(port->netdev, upper, at)
		count = tw_board_add_addresses(port, upper, count);
	rcu_read_unlock();
	smp_store_release(&port->board->address_count, count);
}

void tw_board_publish(struct tw_port *port)
{
	struct tw_board_port *board = port->board;
	struct tw_stack *stack;

	ASSERT_RTNL();
	memcpy(board->mac, port->netdev->dev_addr, ETH_ALEN);
	strscpy_pad(board->name, port->netdev->name, sizeof(board->name));
	board->ifindex = port->netdev->ifindex;
	tw_board_list_addresses(port);
	smp_store_release(&board->running, port->running);
	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link)
		tw_board_locate_ports(stack);
	rcu_read_unlock();
	tw_board_hops_changed();
	tw_lanes_changed();
}

int tw_board_add(struct tw_port *port)
{
	for (unsigned int index = 0; index < TW_MAX_PORTS; index++) {
		struct tw_board_port *board = &tw_board->port[index];

		if (tw_board_port(index))
			continue;
		port->index = index;
		port->board = board;
		board->card = port->card->number;
		board->number = port->number;
		board->clock.rate = port->card->clock.rate;
		board->clock.stamps_rx = board->clock.stamps_tx = 0;
		board->has_ate = port->has_ate;
		board->doorbell = offset_in_page(TW_REG_DOORBELL(port->number));
		board->tx_start = port->tx.start;
		board->tx_bytes = port->tx.port_bytes;
		rcu_assign_pointer(tw_ports[index], port);
		return 0;
	}
	pr_err("no room for more than %d ports\n", TW_MAX_PORTS);
	return -ENOSPC;
}

void tw_board_remove(struct tw_port *port)
{
	WRITE_ONCE(port->board->address_count, 0);
	WRITE_ONCE(port->board->ifindex, 0);
	RCU_INIT_POINTER(tw_ports[port->index], NULL);
}

static int tw_board_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *device = netdev_notifier_info_to_dev(info);
	struct tw_port *port = tw_port_under(device);

	switch (event) {
	case NETDEV_REGISTER: /* also on arrival in another namespace */
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEADDR:
	case NETDEV_CHANGEMTU:
	case NETDEV_CHANGENAME:
		if (port)
			tw_board_publish(port);
		break;
	case NETDEV_UNREGISTER: /* also on leaving for another namespace */
		if (port && device == port->netdev)
			tw_port_evict(port);
	}
	return NOTIFY_DONE;
}

static int tw_board_address_event(struct notifier_block *block, unsigned long event, void *ifa)
{
	struct tw_port *port = tw_port_under(((struct in_ifaddr *)ifa)->ifa_dev->dev);

	if (port)
		tw_board_publish(port);
	return NOTIFY_DONE;
}

static struct notifier_block tw_netdev_notifier = { .notifier_call = tw_board_netdev_event };
static struct notifier_block tw_address_notifier = { .notifier_call = tw_board_address_event };

/* Linux gives up on calibrating the TSC in a guest whose host is busy. */
static u64 tw_tsc_khz(void)
{
	u64 ticks = rdtsc(), ns = ktime_get_ns();

	if (tsc_khz)
		return tsc_khz;
	msleep(TW_CALIBRATION_MS);
	return mul_u64_u64_div_u64(rdtsc() - ticks, NSEC_PER_MSEC, ktime_get_ns() - ns);
}

int tw_board_init(void)
{
	u64 khz = tw_tsc_khz();
	int err;

	if (khz <= USEC_PER_MSEC)
		return -ENODEV;
	tw_board = alloc_pages_exact(TW_BOARD_BYTES, GFP_KERNEL | __GFP_ZERO);
	if (!tw_board)
		return -ENOMEM;
	tw_board->clock_scale = mul_u64_u64_div_u64(BIT_ULL(63), 2 * USEC_PER_MSEC, khz);
	tw_board->hop_version = 1;
	err = register_netdevice_notifier(&tw_netdev_notifier);
	if (err)
		goto free;
	err = register_inetaddr_notifier(&tw_address_notifier);
	if (err)
		goto unregister;
	return 0;

unregister:
	unregister_netdevice_notifier(&tw_netdev_notifier);
free:
	free_pages_exact(tw_board, TW_BOARD_BYTES);
	return err;
}

void tw_board_exit(void)
{
	unregister_inetaddr_notifier(&tw_address_notifier);
	unregister_netdevice_notifier(&tw_netdev_notifier);
	free_pages_exact(tw_board, TW_BOARD_BYTES);
}
