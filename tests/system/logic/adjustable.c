// SPDX-License-Identifier: MIT
/*
 * Answers each broadcast on port 2 with "order" on ATE id 0 of port 3. A frame on port 0 sets how
 * late and how wrongly: its words from the 4th on are those of enum setting.
 */
#include <tickwire/logic.h>

#define ORDER	    "order"
#define ORDER_BYTES (sizeof(ORDER) - 1)
#define SETTINGS_AT 4

enum setting {
	DELAY,
	CSUM_ERROR,
	CSUM_CYCLE,
	SETTINGS
};

struct design {
	uint32_t settings[SETTINGS];
	unsigned int word;
	bool sending;
	uint64_t sof;
	size_t at;
};

static void read_settings(struct design *my, const struct tw_logic_port *rx)
{
	my->word = rx->rx_sof_net ? 0 : my->word + 1;
	if (my->word - SETTINGS_AT < SETTINGS)
		my->settings[my->word - SETTINGS_AT] = rx->rx_data_net;
}

static bool on_clock(const struct tw_logic_io *io)
{
	struct tw_logic_port *rx = io->port[2], *tx = io->port[3];
	uint32_t csum = tw_logic_csum(ORDER, ORDER_BYTES);
	struct design *my = io->state;
	uint64_t next = io->cycle + 1;

	if (io->port[0]->rx_vld_net)
		read_settings(my, io->port[0]);
	if (rx->rx_sof_net && rx->rx_data_net == UINT32_MAX) {
		my->sending = true;
		my->sof = next + 1 + my->settings[DELAY];
		my->at = 0;
	}
	if (!my->sending || next < my->sof)
		return my->sending;
	tx->payload_length = ORDER_BYTES;
	tx->payload_csum =
		next < my->sof + my->settings[CSUM_CYCLE] ? 0 : csum + my->settings[CSUM_ERROR];
	my->at += tx->tx_ack_net ? 4 : 0;
	tw_logic_drive(tx, ORDER, ORDER_BYTES, my->at);
	my->sending = my->at < ORDER_BYTES;
	return my->sending;
}

const struct tw_logic tickwire_logic = {
	.abi = TW_LOGIC_ABI,
	.state_bytes = sizeof(struct design),
	.clock = on_clock,
};
