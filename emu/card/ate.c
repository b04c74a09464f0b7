// SPDX-License-Identifier: MIT
/*
 * The Accelerated TCP Engine. Its checksums come from the seeds and the supplied sum alone, never
 * from the bytes it sends, so that a driver's mistake reaches the peer as it would on the card.
 */
#include <string.h>

#include "card/packet.h"
#include "card/parts.h"

#define WORD(name) ((name) / sizeof(uint32_t))

/* A register in wire order already holds the packet's bytes. */
static uint8_t *wire(uint32_t *connection, unsigned int name)
{
	return (uint8_t *)&connection[WORD(name)];
}

bool card_has_ate(const struct card *card, unsigned int port)
{
	return port < card->config.ports && (card->config.ate_ports >> port & 1);
}

static void put_ip(uint8_t *ip, uint32_t *connection, size_t payload_bytes)
{
	size_t total = IPV4_BYTES + TCPH_BYTES + payload_bytes;
	uint16_t seed = connection[WORD(TW_ATE_SEEDS)] & 0xffff;

	packet_start_ipv4(ip, PROTOCOL_TCP, total);
	store_be16(ip + IPV4_CHECKSUM, ~packet_fold(seed + total));
	memcpy(ip + IPV4_SRC, wire(connection, TW_ATE_IP_LOCAL), sizeof(uint32_t));
	memcpy(ip + IPV4_DST, wire(connection, TW_ATE_IP_PEER), sizeof(uint32_t));
}

static void put_tcp(uint8_t *tcp, uint32_t *connection, size_t payload_bytes, uint16_t payload_sum)
{
	bool set_b = connection[WORD(TW_ATE_GATE)] & TW_GATE_SET_B;
	uint32_t seq = load_be32(wire(connection, TW_ATE_NEXT_SEQ));
	uint32_t ack = load_be32(wire(connection, set_b ? TW_ATE_ACK_B : TW_ATE_ACK_A));
	uint32_t window = connection[WORD(set_b ? TW_ATE_WIN_B : TW_ATE_WIN_A)];
	uint8_t flags = FLAG_ACK | (payload_bytes ? FLAG_PSH : 0);
	uint64_t sum = connection[WORD(TW_ATE_SEEDS)] >> TW_ATE_TCP_SEED_SHIFT;

	memset(tcp, 0, TCPH_BYTES);
	memcpy(tcp, wire(connection, TW_ATE_L4_PORTS), L4_PORT_BYTES);
	store_be32(tcp + TCPH_SEQ, seq);
	store_be32(tcp + TCPH_ACK, ack);
	tcp[TCPH_OFFSET] = TCPH_BYTES / 4 << 4;
	tcp[TCPH_FLAGS] = flags;
	store_be16(tcp + TCPH_WINDOW, window >> TW_ATE_WIN_SHIFT);
	/* The whole of WIN enters the sum, which is why its low half must be 0. */
	sum += (uint64_t)payload_bytes + flags + seq + ack + window + payload_sum;
	store_be16(tcp + TCPH_CHECKSUM, ~packet_fold(sum));
}

/* Returns NULL unless the port can send on that id. */
static uint32_t *connection_of(const struct card *card, struct card_port *port, unsigned int id)
{
	return port->running && card_has_ate(card, port->number) && id < TW_ATE_IDS ? port->ate[id]
										    : NULL;
}

void card_ate_skip(struct card *card, struct card_port *port, const struct ate_payload *payload)
{
	uint32_t *connection = connection_of(card, port, payload->id);
	uint8_t *next_seq;

	if (!connection)
		return;
	next_seq = wire(connection, TW_ATE_NEXT_SEQ);
	store_be32(next_seq, load_be32(next_seq) + payload->length);
}

bool card_ate_send(struct card *card, struct card_port *port, const struct ate_payload *payload)
{
	uint32_t *connection = connection_of(card, port, payload->id);
	size_t bytes = ATE_HEADER_BYTES + payload->bytes;
	uint8_t frame[CARD_MAX_FRAME];

	if (!connection || payload->bytes > ATE_MAX_PAYLOAD)
		return false;
	memcpy(frame, wire(connection, TW_ATE_ETH_0), ETHER_TYPE);
	store_be16(frame + ETHER_TYPE, TYPE_IPV4);
	put_ip(frame + ETHER_BYTES, connection, payload->length);
	put_tcp(frame + ETHER_BYTES + IPV4_BYTES, connection, payload->length, payload->sum);
	memcpy(frame + ATE_HEADER_BYTES, payload->data, payload->bytes);
	card_ate_skip(card, port, payload);

	/* The reflection is queued first, so that it precedes the peer's answer. */
	card_reflect(card, port, frame, bytes, payload->start);
	card_tx_frame(card, port, frame, bytes, payload->start);
	return true;
}

bool card_ate_logic_may_send(struct card *card, unsigned int port, unsigned int id, size_t length)
{
	uint32_t *connection = connection_of(card, &card->ports[port], id);
	uint32_t gate, end;

	if (!connection)
		return false;
	gate = connection[WORD(TW_ATE_GATE)];
	end = load_be32(wire(connection, TW_ATE_NEXT_SEQ)) + length;
	if (!(gate & TW_GATE_LOGIC))
		return false;
	return !(gate & TW_GATE_LIMIT) ||
	       (int32_t)(load_be32(wire(connection, TW_ATE_SEQ_LIMIT)) - end) >= 0;
}
