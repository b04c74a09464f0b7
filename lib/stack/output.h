/* SPDX-License-Identifier: MIT */
/*
 * Getting packets and records to the card: from the stack's own loan of transmit memory when it
 * can, and through the module when it cannot. Begin returns where to write, which may be
 * write-combining; end sends it. Nothing else may use the module in between.
 */
#ifndef TW_STACK_OUTPUT_H
#define TW_STACK_OUTPUT_H

#include "stack/map.h"

/* A transmit record of `bytes` in all. End returns false if it could not be sent. */
uint8_t *tw_record_begin(struct tw_stack *stack, unsigned int port, uint32_t bytes, uint8_t kind);
bool tw_record_end(struct tw_stack *stack, unsigned int port, const uint8_t *record,
		   uint32_t bytes);

/* An IP packet of `bytes` by the socket's `hop`, in whatever state that is. */
uint8_t *tw_packet_begin(struct tw_sock *sock, uint32_t bytes);
void tw_packet_end(struct tw_sock *sock, const uint8_t *packet, uint32_t bytes);

/* Writes a record for a hop that is ready, and does not ring it. */
void tw_output_rehearse(struct tw_sock *sock, uint32_t payload_bytes);

/* Writes the Ethernet header, and any tag, for a hop that is ready. */
void tw_output_link_header(const struct tw_stack *stack, const struct tw_hop *hop, uint8_t *to);

/* Gives back the loans that have not been used lately. */
void tw_output_repay_idle(struct tw_stack *stack);
/* Gives back all that the card has finished with. The next send asks for a new one. */
void tw_output_repay_all(struct tw_stack *stack);

/* The books for a record that has been rung from the stack's loan. */
static inline void tw_record_rung(struct tw_stack *stack, struct tw_sender *sender,
				  const uint8_t *port, uint32_t bytes)
{
	tw_tx_rung(&sender->tx, port, bytes);
	sender->used_at = stack->now;
	stack->counters.frames_sent++;
}

#endif
