// SPDX-License-Identifier: MIT
#include "engine.h"

#include "forge.h"

#define REGISTER(name) registers_of(node, id)[TW_ATE_##name / sizeof(uint32_t)]

static uint32_t *registers_of(const struct node *node, uint16_t id)
{
	return (uint32_t *)(tw_port(node->stack, 0) + TW_PORT_ATE + (size_t)id * TW_ATE_STRIDE);
}

bool engine_window_available(const struct node *node, uint16_t id, size_t length)
{
	return (REGISTER(GATE) & TW_GATE_LOGIC) &&
	       !tw_seq_after(tw_be32(REGISTER(NEXT_SEQ)) + length, tw_be32(REGISTER(SEQ_LIMIT)));
}

size_t engine_build(struct node *node, uint16_t id, struct tw_span payload,
		    uint8_t frame[RIG_FRAME_BYTES])
{
	bool set_b = REGISTER(GATE) & TW_GATE_SET_B;
	const struct forged segment = {
		.tuple = { { REGISTER(IP_LOCAL) },
			   { REGISTER(IP_PEER) },
			   REGISTER(L4_PORTS),
			   REGISTER(L4_PORTS) >> 16 },
		.seq = tw_be32(REGISTER(NEXT_SEQ)),
		.ack = tw_be32(set_b ? REGISTER(ACK_B) : REGISTER(ACK_A)),
		.window = (set_b ? REGISTER(WIN_B) : REGISTER(WIN_A)) >> TW_ATE_WIN_SHIFT,
		.flags = TW_TCP_ACK | (payload.length ? TW_TCP_PSH : 0),
		.payload = payload.data,
		.length = payload.length,
	};
	/* First, since it calls the library, in which test_deaths may stop. */
	size_t bytes = forge_tcp(frame, node->peer, &segment);

	REGISTER(NEXT_SEQ) = tw_be32(segment.seq + payload.length);
	return bytes;
}

struct tw_span engine_payload(const struct tw_ate_record *record)
{
	return (struct tw_span){ (const uint8_t *)(record + 1), record->tx.size - TW_ATE_SIZE(0) };
}

void engine_send(struct node *node, const struct tw_ate_record *record)
{
	uint8_t frame[RIG_FRAME_BYTES];
	size_t bytes = engine_build(node, record->id, engine_payload(record), frame);

	rig_reflect(node, frame, bytes);
	node->wire(node, frame, bytes);
}
