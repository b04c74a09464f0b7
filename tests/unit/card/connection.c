// SPDX-License-Identifier: MIT
#include "connection.h"

const uint8_t payload[7] = { 0xab, 0xcd, 0xef, 0xca, 0xdb, 0xec, 0xad };

void open_connection_on(unsigned int port, unsigned int id)
{
	static const uint32_t registers[] = {
		0x00000002, 0x3f646400, 0x0002015f, 0x2577d9b0, 0x32000a0a, 0x64000a0a, 0x891329ad,
		0x5a0b1b1a, 0x04030201, 0x10000000, 0x08070605, 0x20000000, 1,
	};

	for (size_t at = 0; at < sizeof(registers) / sizeof(registers[0]); at++)
		set(TW_REG_ATE(port, id) + 4 * at, registers[at]);
}

void open_connection(void)
{
	assert_int_equal(TW_REG_ATE(1, 0), 0x48000);
	open_connection_on(1, 0);
}

void send_from_host(uint16_t id, size_t bytes, uint16_t sum)
{
	uint8_t *record = bench.memory + CARD_TX_BYTES;
	const uint8_t head[] = { 0, 0, 0, 0x80,	      20 + bytes, 0,	     2,
				 0, 0, 0, sum & 0xff, sum >> 8,	  id & 0xff, id >> 8 };

	memset(record, 0xee, 64);
	memcpy(record, head, sizeof(head));
	memcpy(record + 28, payload, bytes);
	ring_doorbell(1);
}

bool ip_sum_is_good(const struct frame *frame)
{
	return packet_sum(frame->data + IP_AT, IPV4_BYTES) == 0xffff;
}

bool tcp_sum_is_good(const struct frame *frame)
{
	size_t bytes = load_be16(frame->data + IP_AT + IPV4_LENGTH) - IPV4_BYTES;

	return packet_fold(packet_sum(frame->data + IP_AT + IPV4_SRC, 8 + bytes) + PROTOCOL_TCP +
			   bytes) == 0xffff;
}

uint32_t sent_field(unsigned int field)
{
	return load_be32(last_sent()->data + TCP_AT + field);
}

struct frame fire(unsigned int port, size_t bytes)
{
	struct frame trigger = make_frame(0, bytes, 0x40);

	memset(trigger.data, 0xff, 4);
	arrive(port, &trigger);
	return trigger;
}
