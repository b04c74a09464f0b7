// SPDX-License-Identifier: GPL-2.0-only
/* What ethtool can see and change. */
#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/pci.h>

#include "card.h"
#include "compat.h"
#include "ulp/ulp.h"

#define TW_MOST_HOLD_OFF_US 500 /* well within the 1.1 ms that a lap takes */

/* Offsets from a port's block of counters. */
static const struct tw_counter tw_card_counters[] = {
	{ "card_tx_frames", TW_REG_SENT(0) - TW_REG_COUNTERS(0) },
	{ "card_rx_frames", TW_REG_TAKEN(0) - TW_REG_COUNTERS(0) },
	{ "card_rx_ignored", TW_REG_PASSED_OVER(0) - TW_REG_COUNTERS(0) },
	{ "card_rx_errors", TW_REG_BAD(0) - TW_REG_COUNTERS(0) },
	{ "card_rx_dropped", TW_REG_LOST(0) - TW_REG_COUNTERS(0) },
};

static const struct tw_counter tw_driver_counters[] = {
	{ "rx_to_linux", offsetof(struct tw_port, rx.packets) },
	{ "rx_claimed", offsetof(struct tw_port, rx.claimed) },
	{ "rx_leased", offsetof(struct tw_port, rx.leased) },
	{ "rx_backlogged", offsetof(struct tw_port, rx.backlogged) },
	{ "rx_backlog_full", offsetof(struct tw_port, rx.backlog_full) },
	{ "rx_reflections", offsetof(struct tw_port, rx.reflections) },
	{ "rx_withheld", offsetof(struct tw_port, rx.withheld) },
	{ "rx_partial", offsetof(struct tw_port, rx.partial) },
	{ "rx_aborted", offsetof(struct tw_port, rx.aborted) },
	{ "rx_bad_fcs", offsetof(struct tw_port, rx.bad_fcs) },
	{ "rx_overflows", offsetof(struct tw_port, rx.overflows) },
	{ "rx_bad_length", offsetof(struct tw_port, rx.bad_length) },
	{ "rx_bad_checksum", offsetof(struct tw_port, rx.bad_checksum) },
	{ "rx_lapped", offsetof(struct tw_port, rx.lapped) },
	{ "rx_no_memory", offsetof(struct tw_port, rx.no_memory) },
	{ "tx_from_linux", offsetof(struct tw_port, tx.packets) },
	{ "tx_for_stacks", offsetof(struct tw_port, tx.for_stacks) },
	{ "tx_stalls", offsetof(struct tw_port, tx.stalls) },
	{ "tx_timeouts", offsetof(struct tw_port, tx.timeouts) },
	{ "tx_unstamped", offsetof(struct tw_port, tx.unstamped) },
};

/* In the order of the TW_FLAG_ bits. */
static const char tw_flag_names[][ETH_GSTRING_LEN] = {
	"bypass_only",	   "loopback",		"ate",
	"ulp-ddp-offload", "ulp-ddp-rx-digest", "ulp-ddp-tx-digest",
};

static const struct {
	u32 ability;
	u32 mbps;
	enum ethtool_link_mode_bit_indices mode;
} tw_speeds[] = {
	{ TW_ABILITY_100M, SPEED_100, ETHTOOL_LINK_MODE_100baseFX_Full_BIT },
	{ TW_ABILITY_1G, SPEED_1000, ETHTOOL_LINK_MODE_1000baseX_Full_BIT },
	{ TW_ABILITY_10G, SPEED_10000, ETHTOOL_LINK_MODE_10000baseSR_Full_BIT },
	{ TW_ABILITY_25G, SPEED_25000, ETHTOOL_LINK_MODE_25000baseSR_Full_BIT },
	{ TW_ABILITY_40G, SPEED_40000, ETHTOOL_LINK_MODE_40000baseSR4_Full_BIT },
	{ TW_ABILITY_100G, SPEED_100000, ETHTOOL_LINK_MODE_100000baseSR4_Full_BIT },
};

static void tw_get_drvinfo(struct net_device *netdev, struct ethtool_drvinfo *info)
{
	struct tw_card *card = tw_netdev_port(netdev)->card;
	time64_t built = card->build_time;

	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
	strscpy(info->bus_info, pci_name(card->pdev), sizeof(info->bus_info));
	snprintf(info->fw_version, sizeof(info->fw_version), "%ptTd", &built);
}

static int tw_get_link_ksettings(struct net_device *netdev, struct ethtool_link_ksettings *link)
{
	struct tw_port *port = tw_netdev_port(netdev);

	ethtool_link_ksettings_zero_link_mode(link, supported);
	ethtool_link_ksettings_add_link_mode(link, supported, FIBRE);
	for (size_t i = 0; i < ARRAY_SIZE(tw_speeds); i++)
		if (port->card->abilities & tw_speeds[i].ability)
			__set_bit(tw_speeds[i].mode, link->link_modes.supported);
	link->base.speed = tw_read(port->card, TW_REG_MBPS(port->number));
	link->base.duplex = DUPLEX_FULL;
	link->base.port = PORT_FIBRE;
	link->base.autoneg =
		port->line_mode & TW_MODE_AUTONEGOTIATE ? AUTONEG_ENABLE : AUTONEG_DISABLE;
	return 0;
}

static int tw_set_link_ksettings(struct net_device *netdev,
				 const struct ethtool_link_ksettings *link)
{
	struct tw_port *port = tw_netdev_port(netdev);
	bool negotiates = port->line_mode & TW_MODE_AUTONEGOTIATE;

	if (link->base.duplex != DUPLEX_FULL ||
	    (link->base.autoneg == AUTONEG_ENABLE) != negotiates)
		return -EINVAL;
	for (size_t i = 0; i < ARRAY_SIZE(tw_speeds); i++) {
		if (tw_speeds[i].mbps == link->base.speed &&
		    (port->card->abilities & tw_speeds[i].ability)) {
			tw_write(port->card, TW_REG_MBPS(port->number), link->base.speed);
			return 0;
		}
	}
	return -EINVAL;
}

static int tw_get_sset_count(struct net_device *netdev, int set)
{
	if (set == ETH_SS_STATS)
		return ARRAY_SIZE(tw_card_counters) + ARRAY_SIZE(tw_driver_counters) +
		       tw_ulp_counter_count();
	return set == ETH_SS_PRIV_FLAGS ? ARRAY_SIZE(tw_flag_names) : -EOPNOTSUPP;
}

static void tw_get_strings(struct net_device *netdev, u32 set, u8 *to)
{
	if (set == ETH_SS_PRIV_FLAGS)
		memcpy(to, tw_flag_names, sizeof(tw_flag_names));
	if (set != ETH_SS_STATS)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(tw_card_counters); i++)
		ethtool_sprintf(&to, "%s", tw_card_counters[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(tw_driver_counters); i++)
		ethtool_sprintf(&to, "%s", tw_driver_counters[i].name);
	tw_ulp_counter_names(&to);
}

static void tw_get_ethtool_stats(struct net_device *netdev, struct ethtool_stats *stats, u64 *to)
{
	struct tw_port *port = tw_netdev_port(netdev);

	for (size_t i = 0; i < ARRAY_SIZE(tw_card_counters); i++)
		*to++ = tw_read(port->card,
				TW_REG_COUNTERS(port->number) + tw_card_counters[i].offset);
	for (size_t i = 0; i < ARRAY_SIZE(tw_driver_counters); i++)
		*to++ = READ_ONCE(*(u64 *)((u8 *)port + tw_driver_counters[i].offset));
	tw_ulp_counter_values(port, to);
}

static u32 tw_get_priv_flags(struct net_device *netdev)
{
	return tw_netdev_port(netdev)->flags;
}

static int tw_set_priv_flags(struct net_device *netdev, u32 flags)
{
	struct tw_port *port = tw_netdev_port(netdev);

	if (flags >> ARRAY_SIZE(tw_flag_names))
		return -EINVAL;
	if ((flags & TW_FLAG_ATE) && !port->has_ate) {
		netdev_warn(netdev, "the firmware has no TCP engine on this port\n");
		return -EOPNOTSUPP;
	}
	if ((flags & TW_FLAG_ULP) && !port->card->ulp) {
		netdev_warn(netdev,
			    IS_ENABLED(CONFIG_TICKWIRE_NVME)
				    ? "the firmware has no NVMe/TCP engine\n"
				    : "the module was built without CONFIG_TICKWIRE_NVME\n");
		return -EOPNOTSUPP;
	}
	tw_port_set_flags(port, flags);
	tw_ulp_engine_follow_flags(port->card);
	return 0;
}

static int tw_get_ts_info(struct net_device *netdev, struct kernel_ethtool_ts_info *info)
{
	int err = ethtool_op_get_ts_info(netdev, info);

	info->so_timestamping |= SOF_TIMESTAMPING_TX_HARDWARE | SOF_TIMESTAMPING_RX_HARDWARE |
				 SOF_TIMESTAMPING_RAW_HARDWARE;
	info->phc_index = READ_ONCE(tw_netdev_port(netdev)->card->clock.index);
	info->tx_types = BIT(HWTSTAMP_TX_OFF) | BIT(HWTSTAMP_TX_ON);
	info->rx_filters = BIT(HWTSTAMP_FILTER_NONE) | BIT(HWTSTAMP_FILTER_ALL);
	return err;
}

static int tw_get_coalesce(struct net_device *netdev, struct ethtool_coalesce *coalesce,
			   struct kernel_ethtool_coalesce *more, struct netlink_ext_ack *extack)
{
	coalesce->rx_coalesce_usecs = tw_netdev_port(netdev)->rx.hold_off_us;
	return 0;
}

static int tw_set_coalesce(struct net_device *netdev, struct ethtool_coalesce *coalesce,
			   struct kernel_ethtool_coalesce *more, struct netlink_ext_ack *extack)
{
	if (coalesce->rx_coalesce_usecs > TW_MOST_HOLD_OFF_US) {
		NL_SET_ERR_MSG_MOD(extack, "the ring could lap: keep rx-usecs within " __stringify(
						   TW_MOST_HOLD_OFF_US));
		return -EINVAL;
	}
	WRITE_ONCE(tw_netdev_port(netdev)->rx.hold_off_us, coalesce->rx_coalesce_usecs);
	return 0;
}

static int tw_get_module_page(struct net_device *netdev, const struct ethtool_module_eeprom *part,
			      struct netlink_ext_ack *extack)
{
	int err = -EINVAL;

	/* An SFP module in an adapter has its diagnostics at the next address. */
	if (!part->bank &&
	    (part->i2c_address == TW_I2C_ADDRESS || part->i2c_address == TW_I2C_ADDRESS + 1))
		err = tw_transceiver_read(tw_netdev_port(netdev), part->i2c_address, part->page,
					  part->offset, part->data, part->length);
	if (err == -ENODEV)
		NL_SET_ERR_MSG_MOD(extack, "the port has no transceiver");
	else if (err == -EINVAL)
		NL_SET_ERR_MSG_MOD(extack, "the transceiver has no such page, bank or address");
	else if (err)
		NL_SET_ERR_MSG_MOD(extack, "the transceiver does not answer");
	return err ?: part->length;
}

/*
 * Linux is asked to call twice a second even if the card can blink by itself. Otherwise it would
 * hold the interface until the command ends, and the card's removal would wait for that.
 */
static int tw_set_phys_id(struct net_device *netdev, enum ethtool_phys_id_state state)
{
	struct tw_card *card = tw_netdev_port(netdev)->card;

	if (!(card->abilities & TW_ABILITY_BLINK))
		tw_write(card, TW_REG_LED, state == ETHTOOL_ID_ON ? TW_LED_GREEN : 0);
	else if (state == ETHTOOL_ID_ACTIVE || state == ETHTOOL_ID_INACTIVE)
		tw_write(card, TW_REG_BLINK, state == ETHTOOL_ID_ACTIVE ? U32_MAX : 0);
	if (netdev->reg_state != NETREG_REGISTERED)
		return -ENODEV;
	return state == ETHTOOL_ID_ACTIVE; /* blinks a second */
}

const struct ethtool_ops tw_ethtool_ops = {
	.supported_coalesce_params = ETHTOOL_COALESCE_RX_USECS,
	.get_coalesce = tw_get_coalesce,
	.set_coalesce = tw_set_coalesce,
	.get_module_eeprom_by_page = tw_get_module_page,
	.set_phys_id = tw_set_phys_id,
	.get_drvinfo = tw_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = tw_get_link_ksettings,
	.set_link_ksettings = tw_set_link_ksettings,
	.get_sset_count = tw_get_sset_count,
	.get_strings = tw_get_strings,
	.get_ethtool_stats = tw_get_ethtool_stats,
	.get_priv_flags = tw_get_priv_flags,
	.set_priv_flags = tw_set_priv_flags,
	.get_ts_info = tw_get_ts_info,
};
