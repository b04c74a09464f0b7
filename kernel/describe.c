// SPDX-License-Identifier: GPL-2.0-only
/* What the tools want to know of a port and its card, and Linux has no interface for. */
#include "describe.h"

#include <linux/pci.h>
#include <net/netlink.h>

#include "steering.h"
#include "uapi/netlink.h"

struct tw_fact {
	enum tw_genl_attribute attribute;
	u32 value;
};

static int tw_describe_facts(struct sk_buff *skb, const struct tw_fact *facts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (nla_put_u32(skb, facts[i].attribute, facts[i].value))
			return -EMSGSIZE;
	return 0;
}

static int tw_describe_card(struct sk_buff *skb, struct tw_card *card)
{
	const struct tw_fact facts[] = {
		{ TW_ATTR_CARD, card->number },
		{ TW_ATTR_BUILD_TIME, card->build_time },
		{ TW_ATTR_IMAGE_KIND, tw_read(card, TW_REG_IMAGE_KIND) },
		{ TW_ATTR_USER_APP_ID, tw_read(card, TW_REG_USER_APP_ID) },
		{ TW_ATTR_USER_VERSION, tw_read(card, TW_REG_USER_VERSION) },
		{ TW_ATTR_DIE_TEMP, tw_read(card, TW_REG_DIE_TEMP) },
		{ TW_ATTR_V_CORE, tw_read(card, TW_REG_V_CORE) },
		{ TW_ATTR_V_AUX, tw_read(card, TW_REG_V_AUX) },
		{ TW_ATTR_FAN, tw_read(card, TW_REG_FAN) },
		{ TW_ATTR_AUX_POWER, tw_read(card, TW_REG_AUX_POWER) },
		{ TW_ATTR_TICK_RATE, card->clock.rate },
		{ TW_ATTR_PTP_INDEX, READ_ONCE(card->clock.index) },
		{ TW_ATTR_HAS_IRQ, card->irq != 0 },
		{ TW_ATTR_HAS_IOMMU, card->translated },
		{ TW_ATTR_HAS_NVME, card->ulp != NULL },
		{ TW_ATTR_FEED_CHANNELS, card->market.channels },
	};

	if (tw_describe_facts(skb, facts, ARRAY_SIZE(facts)) ||
	    nla_put_string(skb, TW_ATTR_BUS, pci_name(card->pdev)) ||
	    nla_put_string(skb, TW_ATTR_SERIAL, card->serial))
		return -EMSGSIZE;
	return 0;
}

int tw_describe_port(struct sk_buff *skb, struct tw_port *port)
{
	const struct tw_fact facts[] = {
		{ TW_ATTR_IFINDEX, port->netdev->ifindex },
		{ TW_ATTR_PORT, port->number },
		{ TW_ATTR_LINK_STATE, tw_read(port->card, TW_REG_LINK_STATE(port->number)) },
		{ TW_ATTR_MBPS, tw_read(port->card, TW_REG_MBPS(port->number)) },
		{ TW_ATTR_HAS_ATE, port->has_ate },
		{ TW_ATTR_TX_BYTES, port->tx.port_bytes },
		{ TW_ATTR_EXTRA_RINGS, port->steering->ring_count },
		{ TW_ATTR_IP_RULES, port->steering->rule_count[TW_RULE_IP] },
		{ TW_ATTR_MAC_RULES, port->steering->rule_count[TW_RULE_MAC] },
		{ TW_ATTR_CAPTURES, READ_ONCE(port->capture.users) },
	};

	if (tw_describe_facts(skb, facts, ARRAY_SIZE(facts)) || tw_describe_card(skb, port->card) ||
	    nla_put_string(skb, TW_ATTR_INTERFACE, port->netdev->name) ||
	    nla_put_u32(skb, TW_ATTR_VANISHED, READ_ONCE(port->card->vanished)))
		return -EMSGSIZE;
	return 0;
}

int tw_describe_capture(struct sk_buff *skb, struct tw_port *port)
{
	const struct tw_fact facts[] = {
		{ TW_ATTR_CARD_RECEIVED, tw_read(port->card, TW_REG_TAKEN(port->number)) },
		{ TW_ATTR_CARD_SENT, tw_read(port->card, TW_REG_SENT(port->number)) },
		{ TW_ATTR_SEEN_RECEIVED, READ_ONCE(port->capture.received) },
		{ TW_ATTR_SEEN_SENT, READ_ONCE(port->capture.sent) + READ_ONCE(port->tx.packets) +
					     READ_ONCE(port->rx.reflections) },
		{ TW_ATTR_NO_MEMORY,
		  atomic64_read(&port->capture.no_memory) + READ_ONCE(port->rx.no_memory) },
		{ TW_ATTR_LAPS, READ_ONCE(port->rx.lapped) },
	};

	return tw_describe_facts(skb, facts, ARRAY_SIZE(facts))
		       ?: nla_put_u32(skb, TW_ATTR_VANISHED, READ_ONCE(port->card->vanished));
}
