// SPDX-License-Identifier: MIT
#include "engine.h"

#include "forge.h"

void engine_send(struct node *node, const struct tw_ate_record *record)
{
	uint32_t *registers = (uint32_t *)(tw_port(node->stack, 0) + TW_PORT_ATE) +
			      (size_t)record->id * TW_ATE_STRIDE / sizeof(uint32_t);
#define REGISTER(name) registers[TW_ATE_##name / sizeof(uint32_t)]
	bool set_b = REGISTER(GATE) & TW_GATE_SET_B;
	size_t length = record->tx.size - TW_ATE_SIZE(0);
	const struct forged segment = {
		.tuple = { { REGISTER(IP_LOCAL) },
			   { REGISTER(IP_PEER) },
			   REGISTER(L4_PORTS),
			   REGISTER(L4_PORTS) >> 16 },
		.seq = tw_be32(REGISTER(NEXT_SEQ)),
		.ack = tw_be32(set_b ? REGISTER(ACK_B) : REGISTER(ACK_A)),
		.window = (set_b ? REGISTER(WIN_B) : REGISTER(WIN_A)) >> TW_ATE_WIN_SHIFT,
		.flags = TW_TCP_ACK | (length ? TW_TCP_PSH : 0),
		.payload = (const uint8_t *)(record + 1),
		.length = length,
	};
	uint8_t frame[RIG_FRAME_BYTES];
	size_t bytes = forge_tcp(frame, node->peer, &segment);

	REGISTER(NEXT_SEQ) = tw_be32(segment.seq + length);
	rig_reflect(node, frame, bytes);
	node->wire(node, frame, bytes);
}
