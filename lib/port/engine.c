// SPDX-License-Identifier: MIT
#include "port/engine.h"

#include <string.h>

#include "card/registers.h"
#include "uapi/layout.h"
#include "wire/checksum.h"

#define FAR_BEHIND (1U << 28)

static volatile uint32_t *reg(const struct tw_engine *engine, uint8_t *port, uint32_t name)
{
	return (volatile uint32_t *)(port + engine->registers + name);
}

static void set_gate(struct tw_engine *engine, uint8_t *port, uint32_t gate)
{
	engine->gate = gate;
	*reg(engine, port, TW_ATE_GATE) = gate;
}

/* A seed is a number, where our sums are of words as they lie in memory. */
static uint32_t seed(uint16_t constant, uint64_t sum)
{
	return tw_be16(tw_sum_fold(sum + tw_be16(constant)));
}

void tw_engine_start(struct tw_engine *engine, uint8_t *port, uint16_t id,
		     const struct tw_tuple *tuple, uint32_t seq)
{
	uint64_t addresses = (uint64_t)tuple->local.v4 + tuple->remote.v4;
	uint32_t ports = tuple->local_port | (uint32_t)tuple->remote_port << 16;

	*engine = (struct tw_engine){ .registers = TW_PORT_ATE + TW_ATE_STRIDE * id, .limit = seq };
	set_gate(engine, port, TW_GATE_LIMIT);
	*reg(engine, port, TW_ATE_SEEDS) =
		seed(TW_ATE_IP_SEED, addresses) | seed(TW_ATE_TCP_SEED, addresses + ports)
							  << TW_ATE_TCP_SEED_SHIFT;
	*reg(engine, port, TW_ATE_IP_LOCAL) = tuple->local.v4;
	*reg(engine, port, TW_ATE_IP_PEER) = tuple->remote.v4;
	*reg(engine, port, TW_ATE_L4_PORTS) = ports;
	*reg(engine, port, TW_ATE_NEXT_SEQ) = tw_be32(seq);
	*reg(engine, port, TW_ATE_SEQ_LIMIT) = tw_be32(seq);
	*reg(engine, port, TW_ATE_ACK_A) = 0;
	*reg(engine, port, TW_ATE_WIN_A) = 0;
}

void tw_engine_address(struct tw_engine *engine, uint8_t *port, const uint8_t *to,
		       const uint8_t *from)
{
	uint32_t words[3], gate = engine->gate;

	memcpy(words, to, 6);
	memcpy((uint8_t *)words + 6, from, 6);
	if (!memcmp(words, engine->macs, sizeof(words)))
		return;
	memcpy(engine->macs, words, sizeof(words));
	/* These have no second set, so keep the logic from sending half of an address. */
	set_gate(engine, port, gate & ~TW_GATE_LOGIC);
	*reg(engine, port, TW_ATE_ETH_0) = words[0];
	*reg(engine, port, TW_ATE_ETH_1) = words[1];
	*reg(engine, port, TW_ATE_ETH_2) = words[2];
	set_gate(engine, port, gate);
}

/* Writes the set that is not in use and flips to it, so no segment mixes an old and a new value. */
void tw_engine_acknowledge(struct tw_engine *engine, uint8_t *port, uint32_t ack, uint16_t window)
{
	bool b_in_use = engine->gate & TW_GATE_SET_B;

	if (ack == engine->ack && window == engine->window)
		return;
	engine->ack = ack;
	engine->window = window;
	*reg(engine, port, b_in_use ? TW_ATE_ACK_A : TW_ATE_ACK_B) = tw_be32(ack);
	*reg(engine, port, b_in_use ? TW_ATE_WIN_A : TW_ATE_WIN_B) = (uint32_t)window
								     << TW_ATE_WIN_SHIFT;
	set_gate(engine, port, engine->gate ^ TW_GATE_SET_B);
}

void tw_engine_limit(struct tw_engine *engine, uint8_t *port, uint32_t limit)
{
	if (limit == engine->limit)
		return;
	engine->limit = limit;
	*reg(engine, port, TW_ATE_SEQ_LIMIT) = tw_be32(limit);
}

void tw_engine_gate(struct tw_engine *engine, uint8_t *port, bool open)
{
	if (open != ((engine->gate & TW_GATE_LOGIC) != 0))
		set_gate(engine, port, engine->gate ^ TW_GATE_LOGIC);
}

void tw_engine_resume(struct tw_engine *engine, uint8_t *port)
{
	/* Values that the next ones cannot equal, so that each register is written again. */
	engine->ack -= FAR_BEHIND;
	engine->limit -= FAR_BEHIND;
	memset(engine->macs, 0, sizeof(engine->macs));
	set_gate(engine, port, engine->gate);
}

uint32_t tw_engine_next_seq(const struct tw_engine *engine, uint8_t *port)
{
	return tw_be32(*reg(engine, port, TW_ATE_NEXT_SEQ));
}
