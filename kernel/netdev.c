// SPDX-License-Identifier: GPL-2.0-only
/* A port as a Linux network interface. */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/net_tstamp.h>
#include <linux/pci.h>
#include <linux/rtnetlink.h>

#include "lease.h"
#include "stack.h"

#define TW_LINK_POLL	    HZ /* no interrupt reports a change of link */
#define TW_OPTICS_SETTLE_MS 100

static void tw_port_write_mac(struct tw_port *port)
{
	const u8 *mac = port->netdev->dev_addr;

	tw_write(port->card, TW_REG_MAC_HEAD(port->number), mac[0] | mac[1] << 8 | mac[2] << 16);
	tw_write(port->card, TW_REG_MAC_TAIL(port->number), mac[3] | mac[4] << 8 | mac[5] << 16);
}

/* The card takes all multicast, and Linux turns promiscuous for a second unicast address. */
static void tw_netdev_set_rx_mode(struct net_device *netdev)
{
	struct tw_port *port = tw_netdev_port(netdev);
	u32 mode = port->line_mode;

	if (netdev->flags & IFF_PROMISC)
		mode |= TW_MODE_PROMISCUOUS;
	if (port->flags & TW_FLAG_LOOPBACK)
		mode |= TW_MODE_LOOPBACK;
	tw_write(port->card, TW_REG_MODE(port->number), mode);
	tw_routes_groups_changed();
}

void tw_port_set_flags(struct tw_port *port, u32 flags)
{
	netif_addr_lock_bh(port->netdev);
	WRITE_ONCE(port->flags, flags);
	tw_netdev_set_rx_mode(port->netdev);
	netif_addr_unlock_bh(port->netdev);
	if (port->running)
		mod_delayed_work(system_wq, &port->link_work, 0);
}

static void tw_port_check_link(struct tw_port *port)
{
	u32 link = tw_read(port->card, TW_REG_LINK_STATE(port->number));
	bool up = (link & TW_LINK_UP) || (READ_ONCE(port->flags) & TW_FLAG_LOOPBACK);

	if (READ_ONCE(port->card->vanished)) {
		up = false;
		schedule_work(&port->card->give_up_work);
	}
	if (up)
		netif_carrier_on(port->netdev);
	else
		netif_carrier_off(port->netdev);
	schedule_delayed_work(&port->link_work, TW_LINK_POLL);
}

static void tw_port_link_work(struct work_struct *work)
{
	tw_port_check_link(container_of(work, struct tw_port, link_work.work));
}

static void tw_port_set_optics(struct tw_port *port, bool on)
{
	u32 others = tw_read(port->card, TW_REG_OPTICS) & ~TW_OPTICS_ON(port->number);

	tw_write(port->card, TW_REG_OPTICS, others | (on ? TW_OPTICS_ON(port->number) : 0));
}

static int tw_netdev_open(struct net_device *netdev)
{
	struct tw_port *port = tw_netdev_port(netdev);

	tw_port_set_optics(port, true);
	if (READ_ONCE(port->card->vanished))
		return -ENODEV;
	msleep(TW_OPTICS_SETTLE_MS);
	tw_transceiver_enable(port, true);
	tw_rx_start(port);
	tw_tx_start(port);
	tw_board_publish(port);
	tw_port_check_link(port);
	return 0;
}

static int tw_netdev_stop(struct net_device *netdev)
{
	struct tw_port *port = tw_netdev_port(netdev);

	cancel_delayed_work_sync(&port->link_work);
	netif_carrier_off(netdev);
	WRITE_ONCE(port->running, false);
	tw_board_publish(port);
	synchronize_net();
	tw_tx_stop(port);
	tw_rx_stop(port);
	tw_transceiver_enable(port, false);
	tw_port_set_optics(port, false);
	return 0;
}

/* Stacks follow a new address. A native context would go deaf, and not know why. */
static int tw_netdev_set_mac(struct net_device *netdev, void *address)
{
	const struct sockaddr *wanted = address;
	int err;

	if (tw_port_is_leased(tw_netdev_port(netdev)) &&
	    !ether_addr_equal_unaligned(wanted->sa_data, netdev->dev_addr)) {
		netdev_warn(netdev, "native contexts use the MAC address: end them first\n");
		return -EBUSY;
	}
	err = eth_mac_addr(netdev, address);
	if (!err)
		tw_port_write_mac(tw_netdev_port(netdev));
	return err;
}

/* Claimed frames are not Linux's traffic: ethtool counts those. */
static void tw_netdev_get_stats(struct net_device *netdev, struct rtnl_link_stats64 *stats)
{
	const struct tw_port *port = tw_netdev_port(netdev);
	const struct tw_rx *rx = &port->rx;

	stats->rx_packets = READ_ONCE(rx->packets);
	stats->rx_bytes = READ_ONCE(rx->bytes);
	stats->multicast = READ_ONCE(rx->multicast);
	stats->rx_dropped = READ_ONCE(rx->no_memory) + READ_ONCE(rx->withheld);
	stats->rx_frame_errors = READ_ONCE(rx->aborted);
	stats->rx_crc_errors = READ_ONCE(rx->bad_fcs);
	stats->rx_fifo_errors = READ_ONCE(rx->overflows);
	stats->rx_length_errors = READ_ONCE(rx->bad_length);
	stats->rx_over_errors = READ_ONCE(rx->lapped);
	stats->rx_errors = stats->rx_frame_errors + stats->rx_crc_errors + stats->rx_fifo_errors +
			   stats->rx_length_errors + stats->rx_over_errors;
	stats->tx_packets = READ_ONCE(port->tx.packets);
	stats->tx_bytes = READ_ONCE(port->tx.bytes);
	stats->tx_dropped = READ_ONCE(port->tx.dropped);
	stats->tx_errors = READ_ONCE(port->tx.timeouts);
}

/* The card stamps every frame, so any filter becomes "all". Linux has checked the values. */
static int tw_netdev_ioctl(struct net_device *netdev, struct ifreq *request, int command)
{
	struct tw_port_clock *clock = &tw_netdev_port(netdev)->board->clock;
	struct hwtstamp_config config;

	if (command != SIOCSHWTSTAMP && command != SIOCGHWTSTAMP)
		return -EOPNOTSUPP;
	if (command == SIOCSHWTSTAMP) {
		if (copy_from_user(&config, request->ifr_data, sizeof(config)))
			return -EFAULT;
		if (config.tx_type != HWTSTAMP_TX_OFF && config.tx_type != HWTSTAMP_TX_ON)
			return -ERANGE;
		WRITE_ONCE(clock->stamps_tx, config.tx_type == HWTSTAMP_TX_ON);
		WRITE_ONCE(clock->stamps_rx, config.rx_filter != HWTSTAMP_FILTER_NONE);
	}
	config = (struct hwtstamp_config){
		.tx_type = clock->stamps_tx ? HWTSTAMP_TX_ON : HWTSTAMP_TX_OFF,
		.rx_filter = clock->stamps_rx ? HWTSTAMP_FILTER_ALL : HWTSTAMP_FILTER_NONE,
	};
	return copy_to_user(request->ifr_data, &config, sizeof(config)) ? -EFAULT : 0;
}

static const struct net_device_ops tw_netdev_ops = {
	.ndo_open = tw_netdev_open,
	.ndo_stop = tw_netdev_stop,
	.ndo_start_xmit = tw_tx_frame,
	.ndo_tx_timeout = tw_tx_timeout,
	.ndo_set_rx_mode = tw_netdev_set_rx_mode,
	.ndo_set_mac_address = tw_netdev_set_mac,
	.ndo_validate_addr = eth_validate_addr,
	.ndo_eth_ioctl = tw_netdev_ioctl,
	.ndo_get_stats64 = tw_netdev_get_stats,
};

/* NULL for another driver's interface. */
struct tw_port *tw_port_of(const struct net_device *netdev)
{
	return netdev->netdev_ops == &tw_netdev_ops ? tw_netdev_port(netdev) : NULL;
}

static int tw_netdev_register(struct tw_port *port)
{
	int err;

	rtnl_lock();
	err = tw_board_add(port);
	if (!err) {
		err = register_netdevice(port->netdev);
		if (err)
			tw_board_remove(port);
	}
	rtnl_unlock();
	return err;
}

int tw_netdev_add(struct tw_port *port, const u8 *mac)
{
	struct net_device *netdev = alloc_etherdev(sizeof(port));
	int err;

	if (!netdev)
		return -ENOMEM;
	*(struct tw_port **)netdev_priv(netdev) = port;
	port->netdev = netdev;
	port->flags =
		(port->has_ate ? TW_FLAG_ATE : 0) | TW_FLAG_ULP_RX_DIGEST | TW_FLAG_ULP_TX_DIGEST;
	INIT_DELAYED_WORK(&port->link_work, tw_port_link_work);
	tw_rx_init(port);
	tw_tx_init(port);

	SET_NETDEV_DEV(netdev, &port->card->pdev->dev);
	netdev->netdev_ops = &tw_netdev_ops;
	netdev->ethtool_ops = &tw_ethtool_ops;
	netdev->dev_port = port->number;
	netdev->max_mtu = tw_tx_max_mtu(port);
	netdev->priv_flags |= IFF_LIVE_ADDR_CHANGE;
	/* The CPU copies every frame to the card, and can gather as it goes. */
	netdev->hw_features = NETIF_F_SG;
	netdev->features = NETIF_F_SG | NETIF_F_HIGHDMA;
	netdev->vlan_features = netdev->features;
	eth_hw_addr_set(netdev, mac);
	netif_carrier_off(netdev);

	tw_port_write_mac(port);
	tw_netdev_set_rx_mode(netdev);
	tw_write(port->card, TW_REG_CLEAR(port->number), 1);
	err = tw_netdev_register(port);
	if (err) {
		/* It may have been on the board for a moment. */
		synchronize_net();
		free_netdev(netdev);
	}
	return err;
}

void tw_netdev_remove(struct tw_port *port)
{
	rtnl_lock();
	tw_port_warn_datagrams(port);
	unregister_netdevice(port->netdev);
	tw_board_remove(port);
	rtnl_unlock();
	synchronize_net();
	/* `ethtool -p` makes its last call after it has let go of the interface, but under RTNL. */
	rtnl_lock();
	free_netdev(port->netdev);
	rtnl_unlock();
}
