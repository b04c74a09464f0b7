// SPDX-License-Identifier: MIT
/* Finds the block of BAR 0 that an offset belongs to. What is not listed reads 0. */
#include "card/parts.h"

enum block {
	BLOCK_NONE,
	BLOCK_BOARD,
	BLOCK_PORT,
	BLOCK_USER,
	BLOCK_ATE,
	BLOCK_STEERING
};

struct place {
	enum block block;
	unsigned int port;
	uint32_t offset; /* as if the port were port 0 */
};

static const struct {
	enum block block;
	uint32_t start;
	uint32_t stride;
} port_blocks[] = {
	{ BLOCK_PORT, TW_REG_PORT(0), TW_PORT_STRIDE },
	{ BLOCK_PORT, TW_REG_COUNTERS(0), TW_PORT_STRIDE },
	{ BLOCK_PORT, TW_REG_LIMITS(0), TW_LIMITS_STRIDE },
	{ BLOCK_ATE, TW_REG_ATE(0, 0), TW_ATE_PORT_STRIDE },
	{ BLOCK_STEERING, TW_REG_STEERING(0), TW_STEERING_STRIDE },
};

static struct place locate(uint32_t offset)
{
	if (offset % sizeof(uint32_t))
		return (struct place){ .block = BLOCK_NONE };
	if (offset < TW_REG_PORT(0))
		return (struct place){ .block = BLOCK_BOARD, .offset = offset };
	/* The window is as large as its offset. */
	if (offset / CARD_USER_REG_OFF == 1)
		return (struct place){ .block = BLOCK_USER, .offset = offset - CARD_USER_REG_OFF };
	for (size_t at = 0; at < sizeof(port_blocks) / sizeof(port_blocks[0]); at++) {
		uint32_t stride = port_blocks[at].stride;
		uint32_t port = (offset - port_blocks[at].start) / stride;

		if (port < TW_CARD_PORTS)
			return (struct place){ port_blocks[at].block, port,
					       offset - port * stride };
	}
	return (struct place){ .block = BLOCK_NONE };
}

static uint32_t *ate_register(struct card *card, struct place place)
{
	uint32_t id = (place.offset - TW_REG_ATE(0, 0)) / TW_ATE_STRIDE;
	uint32_t name = place.offset % TW_ATE_STRIDE;

	if (!card_has_ate(card, place.port) || name > TW_ATE_SEQ_LIMIT)
		return NULL;
	return &card->ports[place.port].ate[id][name / sizeof(uint32_t)];
}

uint32_t card_bar0_read(struct card *card, uint32_t offset)
{
	struct place place = locate(offset);
	const uint32_t *stored;

	if (place.port >= card->config.ports)
		return place.offset == TW_REG_LINK_STATE(0) ? TW_LINK_NO_PORT : 0;
	switch (place.block) {
	case BLOCK_BOARD:
		return card_board_read(card, place.offset);
	case BLOCK_PORT:
		return card_port_read(card, &card->ports[place.port], place.offset);
	case BLOCK_USER:
		return card_fabric_read(card, place.offset);
	case BLOCK_ATE:
		stored = ate_register(card, place);
		return stored ? *stored : 0;
	default:
		return 0;
	}
}

static void write_ate(struct card *card, struct place place, uint32_t value)
{
	uint32_t *stored = ate_register(card, place);

	if (!stored)
		return;
	if (place.offset % TW_ATE_STRIDE == TW_ATE_GATE && *stored & ~value & TW_GATE_LOGIC)
		card_fabric_gate_shut(card);
	*stored = value;
}

static void write_steering(struct card *card, struct card_port *port, uint32_t offset,
			   uint32_t value)
{
	const struct card_ring *ring = card_steering_ring_at(&port->steering, offset);

	/* A ring that restarts must not begin with the tail of a frame. */
	if (ring && ring == port->rx.target.ring)
		card_rx_finish_frame(card, port);
	card_steering_write(&port->steering, offset, value);
}

void card_bar0_write(struct card *card, uint32_t offset, uint32_t value)
{
	struct place place = locate(offset);
	struct card_port *port = &card->ports[place.port];

	if (place.port >= card->config.ports)
		return;
	switch (place.block) {
	case BLOCK_BOARD:
		card_board_write(card, place.offset, value);
		break;
	case BLOCK_PORT:
		card_port_write(card, port, place.offset, value);
		break;
	case BLOCK_USER:
		card_fabric_write(card, place.offset, value);
		break;
	case BLOCK_ATE:
		write_ate(card, place, value);
		break;
	case BLOCK_STEERING:
		write_steering(card, port, place.offset - TW_REG_STEERING(0), value);
		break;
	case BLOCK_NONE:
		break;
	}
}
