/* SPDX-License-Identifier: MIT */
/* The connection and the payload that are the worked examples of docs/card.md. */
#ifndef TESTS_UNIT_CARD_CONNECTION_H
#define TESTS_UNIT_CARD_CONNECTION_H

#include "bench.h"

#define FIRST_SEQ 0x1a1b0b5a
#define REG(name) (TW_REG_ATE(1, 0) + TW_ATE_##name)

enum {
	IP_AT = ETHER_BYTES,
	TCP_AT = IP_AT + IPV4_BYTES,
	PAYLOAD_AT = TCP_AT + TCPH_BYTES
};

extern const uint8_t payload[7];

void open_connection_on(unsigned int port, unsigned int id);
/* On id 0 of port 1, which is the one that REG() names. */
void open_connection(void);
void send_from_host(uint16_t id, size_t bytes, uint16_t sum);
bool ip_sum_is_good(const struct frame *frame);
bool tcp_sum_is_good(const struct frame *frame);
uint32_t sent_field(unsigned int field);
/* Lets a frame arrive that, on port 0, fires the logic `trigger`. */
struct frame fire(unsigned int port, size_t bytes);

#endif
