// SPDX-License-Identifier: MIT
#include "stack/output.h"

#include <errno.h>
#include <linux/if_ether.h>

#define USUAL_LOAN	TW_KIB(8)
#define BORROW_AGAIN_US 10000
#define IDLE_US		100000
/* A full-sized frame takes 1.2 us at 10 Gbit/s and 120 us at 100 Mbit/s. */
#define WAIT_US 2000
/* No completion for this long means that the port dropped the records. */
#define WRITE_OFF_US 1000000

static void repay(struct tw_stack *stack, unsigned int port)
{
	stack->senders[port].tx = (struct tw_tx){ 0 };
	stack->arena.call.port = port;
	tw_call(stack, TW_CALL_REPAY);
}

/* A port that is stuck costs one wait, not one for each frame. */
static bool await_room(struct tw_stack *stack, unsigned int port, uint32_t bytes)
{
	struct tw_sender *sender = &stack->senders[port];
	uint64_t now = tw_stack_clock(stack), until = sender->stalled_since ? now : now + WAIT_US;

	while (!tw_tx_find_room(&sender->tx, tw_port(stack, port), bytes)) {
		if (sender->stalled_since && now - sender->stalled_since > WRITE_OFF_US) {
			tw_tx_write_off(&sender->tx, tw_port(stack, port));
		} else if (now >= until) {
			stack->counters.tx_stalls += !sender->stalled_since;
			sender->stalled_since = sender->stalled_since ?: now;
			return false;
		}
		now = tw_stack_clock(stack);
	}
	sender->stalled_since = 0;
	return true;
}

/* Room for two records, so that one can be written while the other leaves. */
static void borrow(struct tw_stack *stack, unsigned int port, uint32_t record_bytes)
{
	struct tw_sender *sender = &stack->senders[port];
	struct tw_call *call = &stack->arena.call;
	size_t pages = (2UL * record_bytes + TW_PAGE_BYTES - 1) / TW_PAGE_BYTES;
	long error;

	if (stack->now < sender->borrow_at)
		return;
	if (sender->tx.bytes) {
		/* The next loan may be of the same pages. */
		if (!await_room(stack, port, sender->tx.bytes))
			return;
		repay(stack, port);
	}
	call->port = port;
	call->bytes = tw_max(pages * TW_PAGE_BYTES, USUAL_LOAN);
	error = tw_call(stack, TW_CALL_BORROW);
	if (!error) {
		tw_tx_init(&sender->tx, &tw_board(stack)->port[port], &call->loan);
		return;
	}
	if (error == -EEXIST)
		repay(stack, port); /* a holder of the lock died before it could note the loan */
	sender->borrow_at = stack->now + BORROW_AGAIN_US;
}

static TW_COLD bool make_room(struct tw_stack *stack, unsigned int port, uint32_t bytes)
{
	struct tw_tx *tx = &stack->senders[port].tx;

	if (bytes > tx->bytes)
		borrow(stack, port, bytes);
	return bytes <= tx->bytes && await_room(stack, port, bytes);
}

uint8_t *tw_record_begin(struct tw_stack *stack, unsigned int port, uint32_t bytes, uint8_t kind)
{
	struct tw_tx *tx = &stack->senders[port].tx;
	uint8_t *record = stack->arena.scratch;
	uint64_t head;

	if (tw_likely(bytes <= tx->room) || make_room(stack, port, bytes))
		record = tw_port(stack, port) + tx->next;
	head = tw_tx_head(tx, bytes, kind);
	memcpy(record, &head, sizeof(head));
	memset(record + sizeof(head), 0, sizeof(struct tw_tx_record) - sizeof(head));
	return record;
}

static bool sent_by_module(struct tw_stack *stack, enum tw_call_op op, uint32_t bytes)
{
	stack->arena.call.bytes = bytes;
	if (tw_call(stack, op) < 0) {
		stack->counters.drop_tx++;
		return false;
	}
	stack->counters.frames_sent_by_module++;
	return true;
}

bool tw_record_end(struct tw_stack *stack, unsigned int port, const uint8_t *record, uint32_t bytes)
{
	struct tw_sender *sender = &stack->senders[port];

	if (tw_unlikely(record == stack->arena.scratch)) {
		stack->arena.call.port = port;
		return sent_by_module(stack, TW_CALL_TRANSMIT, bytes);
	}
	tw_tx_ring(&sender->tx, tw_port(stack, port));
	tw_record_rung(stack, sender, tw_port(stack, port), bytes);
	return true;
}

void tw_output_link_header(const struct tw_stack *stack, const struct tw_hop *hop, uint8_t *to)
{
	const __be16 tagged[] = { tw_be16(ETH_P_8021Q), tw_be16(hop->vlan), tw_be16(TW_ETH_IPV4) };
	struct tw_eth_header *header = (struct tw_eth_header *)to;

	memcpy(header->destination, hop->mac, sizeof(hop->mac));
	memcpy(header->source, tw_board(stack)->port[hop->port].mac, sizeof(hop->mac));
	if (hop->vlan)
		memcpy(to + offsetof(struct tw_eth_header, type), tagged, sizeof(tagged));
	else
		header->type = tw_be16(TW_ETH_IPV4);
}

/* What precedes the IP header in a raw record. */
static uint32_t raw_headers(const struct tw_hop *hop)
{
	return sizeof(struct tw_tx_record) + TW_LINK_BYTES + (hop->vlan ? TW_TAG_BYTES : 0);
}

uint8_t *tw_packet_begin(struct tw_sock *sock, uint32_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint32_t headers = raw_headers(&sock->hop);
	uint8_t *record;

	if (tw_unlikely(sock->hop.state != TW_HOP_READY))
		return stack->arena.scratch;
	record = tw_record_begin(stack, sock->hop.port, headers + bytes, TW_RECORD_RAW);
	tw_output_link_header(stack, &sock->hop, record + sizeof(struct tw_tx_record));
	return record + headers;
}

void tw_packet_end(struct tw_sock *sock, const uint8_t *packet, uint32_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint32_t headers = raw_headers(&sock->hop);

	if (tw_likely(sock->hop.state == TW_HOP_READY)) {
		tw_record_end(stack, sock->hop.port, packet - headers, headers + bytes);
		return;
	}
	stack->arena.call.socket = sock->listener ?: sock->index;
	sent_by_module(stack, TW_CALL_SEND, bytes);
}

void tw_output_rehearse(struct tw_sock *sock, uint32_t payload_bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint8_t *packet = tw_packet_begin(sock, sizeof(sock->template.bytes) + payload_bytes);

	tw_copy_sum(packet, sock->template.bytes, sizeof(sock->template.bytes));
	tw_copy_sum(packet + sizeof(sock->template.bytes), stack->frame, payload_bytes);
	stack->senders[sock->hop.port].used_at = stack->now;
}

void tw_output_repay_idle(struct tw_stack *stack)
{
	for (unsigned int port = 0; port < TW_MAX_PORTS; port++) {
		const struct tw_sender *sender = &stack->senders[port];

		if (sender->tx.bytes && stack->now - sender->used_at > IDLE_US)
			repay(stack, port);
	}
}

void tw_output_repay_all(struct tw_stack *stack)
{
	for (unsigned int port = 0; port < TW_MAX_PORTS; port++) {
		uint32_t bytes = stack->senders[port].tx.bytes;

		if (bytes && await_room(stack, port, bytes))
			repay(stack, port);
	}
}
