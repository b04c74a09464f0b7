// SPDX-License-Identifier: MIT
/* A good frame on port 0 whose UDP payload begins "SELL" sends an order on ATE id 0 of port 1. */
#include <tickwire/logic.h>

#define ORDER	    "BUY 100\n"
#define ORDER_BYTES (sizeof(ORDER) - 1)

struct buyer {
	unsigned int word; /* of the frame that is arriving */
	bool matches, sending;
	size_t sent;
};

static bool on_clock(const struct tw_logic_io *io)
{
	struct tw_logic_port *rx = io->port[0], *tx = io->port[1];
	struct buyer *my = io->state;

	/* These never change, so window_available is valid long before a frame has ended. */
	tx->payload_conn_id = 0;
	tx->payload_length = ORDER_BYTES;
	tx->payload_csum = tw_logic_csum(ORDER, ORDER_BYTES);

	/* Bytes 42 to 45 are the high half of word 10 and the low half of word 11. */
	my->word = rx->rx_sof_net ? 0 : my->word + rx->rx_vld_net;
	if (rx->rx_vld_net && my->word == 10)
		my->matches = rx->rx_data_net >> 16 == ('S' | 'E' << 8);
	if (rx->rx_vld_net && my->word == 11)
		my->matches &= (rx->rx_data_net & 0xffff) == ('L' | 'L' << 8);

	if (rx->rx_eof_net && !rx->rx_crc_fail_net && my->matches) {
		if (tx->window_available && !my->sending) {
			my->sending = true;
			my->sent = 0;
			io->counters->fired++;
		} else {
			io->counters->refused++;
		}
	}
	if (my->sending) {
		my->sent += tx->tx_ack_net ? 4 : 0;
		tw_logic_drive(tx, ORDER, ORDER_BYTES, my->sent);
		my->sending = my->sent < ORDER_BYTES;
	}
	return my->sending;
}

const struct tw_logic tickwire_logic = {
	.abi = TW_LOGIC_ABI,
	.state_bytes = sizeof(struct buyer),
	.clock = on_clock,
};
