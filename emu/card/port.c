// SPDX-License-Identifier: MIT
/* A port's registers, counters and limits; its link and its address filter. */
#include <string.h>

#include "card/parts.h"

#define MAC_HALF_BYTES 3
#define MAC_HALF_MASK  0xffffffu
#define LANES	       4

bool card_port_has_link(const struct card *card, const struct card_port *port)
{
	return port->running && !(card->switches.link_down >> port->number & 1);
}

/* Whether the transmitter is on, both in OPTICS and in the module. */
bool card_port_is_lit(const struct card *card, const struct card_port *port)
{
	bool whole_cage = card->config.ports <= TW_CAGES;
	unsigned int cage = whole_cage ? port->number : port->number / LANES;
	unsigned int lane = whole_cage ? 0 : port->number % LANES;

	return (card->board.optics & TW_OPTICS_ON(port->number)) &&
	       !(card->i2c.modules[cage].memory[TW_MODULE_TX_DISABLE] >> lane & 1);
}

bool card_port_accepts(const struct card_port *port, const uint8_t *frame)
{
	bool multicast = frame[0] & 1;

	return multicast || (port->mode & TW_MODE_PROMISCUOUS) ||
	       (memcmp(frame, &port->mac_head, MAC_HALF_BYTES) == 0 &&
		memcmp(frame + MAC_HALF_BYTES, &port->mac_tail, MAC_HALF_BYTES) == 0);
}

static uint32_t link_state(const struct card *card, const struct card_port *port)
{
	return TW_LINK_MODULE | (port->running ? TW_LINK_ENABLED : 0) |
	       (card_port_has_link(card, port) ? TW_LINK_SIGNAL | TW_LINK_UP : 0);
}

static uint32_t read_count(const struct card_port *port, uint32_t offset)
{
	switch (offset) {
	case TW_REG_SENT(0):
		return port->frames.sent;
	case TW_REG_TAKEN(0):
		return port->frames.taken;
	case TW_REG_PASSED_OVER(0):
		return port->frames.passed_over;
	case TW_REG_BAD(0):
		return port->frames.bad;
	case TW_REG_LOST(0):
		return port->frames.lost;
	case TW_REG_IP_RULES(0):
		return CARD_IP_RULES;
	case TW_REG_MAC_RULES(0):
		return CARD_MAC_RULES;
	case TW_REG_HASH_KINDS(0):
		return CARD_HASH_KINDS;
	default:
		return 0;
	}
}

uint32_t card_port_read(const struct card *card, const struct card_port *port, uint32_t offset)
{
	switch (offset) {
	case TW_REG_RUN(0):
		return port->running;
	case TW_REG_MBPS(0):
		return port->mbps;
	case TW_REG_LINK_STATE(0):
		return link_state(card, port);
	case TW_REG_MAC_TAIL(0):
		return port->mac_tail;
	case TW_REG_MAC_HEAD(0):
		return port->mac_head;
	case TW_REG_MODE(0):
		return port->mode;
	case TW_REG_RING_HI(0):
		return port->rx.main.base.hi;
	case TW_REG_RING_LO(0):
		return port->rx.main.base.lo;
	case TW_REG_TX_KINDS(0):
		return TW_TX_KINDS_RAW | (card_has_ate(card, port->number) ? TW_TX_KINDS_ATE : 0);
	case TW_REG_TX_START(0):
		return CARD_TX_BYTES * port->number;
	case TW_REG_TX_BYTES(0):
		return CARD_TX_BYTES;
	case TW_REG_TX_TICK(0):
		return port->tx.tick;
	case TW_REG_WAKE(0):
		return port->rx.wake;
	case TW_REG_HASHING(0):
		return port->steering.hashing;
	default:
		return read_count(port, offset);
	}
}

static void set_running(struct card *card, struct card_port *port, bool running)
{
	if (running == port->running)
		return;
	if (running) {
		port->rx.main.position = 0;
	} else {
		card_rx_finish_frame(card, port);
		card_rx_discard(port);
		port->tx.queued = 0;
	}
	port->running = running;
}

void card_port_write(struct card *card, struct card_port *port, uint32_t offset, uint32_t value)
{
	switch (offset) {
	case TW_REG_RUN(0):
		set_running(card, port, value & 1);
		break;
	case TW_REG_MBPS(0):
		port->mbps = value;
		break;
	case TW_REG_MAC_TAIL(0):
		port->mac_tail = value & MAC_HALF_MASK;
		break;
	case TW_REG_MAC_HEAD(0):
		port->mac_head = value & MAC_HALF_MASK;
		break;
	case TW_REG_MODE(0):
		port->mode = value;
		break;
	case TW_REG_RING_HI(0):
		port->rx.main.base.hi = value;
		break;
	case TW_REG_RING_LO(0):
		port->rx.main.base.lo = value;
		break;
	case TW_REG_DOORBELL(0):
		card_tx_ring(card, port, value);
		break;
	case TW_REG_WAKE(0):
		port->rx.wake = value & (TW_WAKE_ARM | TW_WAKE_POSITION);
		card_rx_check_wake(card, port);
		break;
	case TW_REG_HASHING(0):
		port->steering.hashing = value;
		break;
	case TW_REG_CLEAR(0):
		if (value & 1)
			port->frames = (struct card_frame_counts){ 0 };
		break;
	default:
		break;
	}
}
