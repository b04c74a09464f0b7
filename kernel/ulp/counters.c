// SPDX-License-Identifier: GPL-2.0-only
/* The offload's part of ethtool -S. */
#include <linux/ethtool.h>

#include "ulp.h"

#define TW_ULP_RX(name)                                                    \
	{                                                                  \
		"rx_nvme_tcp_" #name, offsetof(struct tw_ulp_counts, name) \
	}

static const struct tw_counter tw_ulp_host_counters[] = {
	TW_ULP_RX(sk_add),
	TW_ULP_RX(sk_add_fail),
	TW_ULP_RX(sk_del),
	TW_ULP_RX(setup),
	TW_ULP_RX(setup_fail),
	TW_ULP_RX(teardown),
	TW_ULP_RX(drop),
	TW_ULP_RX(resync),
	TW_ULP_RX(packets),
	TW_ULP_RX(bytes),
	TW_ULP_RX(skipped_bytes),
	TW_ULP_RX(copied_bytes),
	TW_ULP_RX(hashed_bytes),
	TW_ULP_RX(digests_card),
	TW_ULP_RX(digests_software),
	TW_ULP_RX(digests_bad),
	TW_ULP_RX(resync_confirmed),
	TW_ULP_RX(resync_refused),
	TW_ULP_RX(halts),
	{ "tx_nvme_tcp_digests_software", offsetof(struct tw_ulp_counts, tx_refused) },
};

static const char *const tw_ulp_card_counters[TW_NVME_COUNTERS] = {
	[TW_NVME_CANCELLED] = "rx_nvme_tcp_resync_cancelled",
	[TW_NVME_OUT_OF_BOUNDS] = "rx_nvme_tcp_out_of_bounds",
	[TW_NVME_WRONG_DIGESTS] = "rx_nvme_tcp_digests_wrong",
	[TW_NVME_TX_MADE] = "tx_nvme_tcp_digests",
	[TW_NVME_TX_REPEATED] = "tx_nvme_tcp_digests_repeated",
	[TW_NVME_TX_WITHHELD] = "tx_nvme_tcp_withheld",
};

int tw_ulp_counter_count(void)
{
	return ARRAY_SIZE(tw_ulp_host_counters) + ARRAY_SIZE(tw_ulp_card_counters);
}

void tw_ulp_counter_names(u8 **to)
{
	for (size_t i = 0; i < ARRAY_SIZE(tw_ulp_host_counters); i++)
		ethtool_sprintf(to, "%s", tw_ulp_host_counters[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(tw_ulp_card_counters); i++)
		ethtool_sprintf(to, "%s", tw_ulp_card_counters[i]);
}

static u64 tw_ulp_sum(const struct tw_port *port, u32 offset)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*(u64 *)((u8 *)per_cpu_ptr(port->ulp_counts, cpu) + offset));
	return sum;
}

void tw_ulp_counter_values(struct tw_port *port, u64 *to)
{
	const struct tw_ulp_engine *engine = port->card->ulp;

	for (size_t i = 0; i < ARRAY_SIZE(tw_ulp_host_counters); i++)
		*to++ = tw_ulp_sum(port, tw_ulp_host_counters[i].offset);
	for (size_t i = 0; i < ARRAY_SIZE(tw_ulp_card_counters); i++)
		*to++ = engine ? readl(engine->registers + TW_NVME_COUNTER(port->number, i)) : 0;
}
