// SPDX-License-Identifier: MIT
/* A stack's calls by msync(). Nobody takes the lock, so threads overwrite each other's arguments.
 */
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "card/formats.h"
#include "fuzz.h"

static const char *const names[] = {
	[TW_CALL_TOKEN] = "call-token",		[TW_CALL_LOCK_WAIT] = "call-lock-wait",
	[TW_CALL_LOCK_WAKE] = "call-lock-wake", [TW_CALL_LOOK] = "call-look",
	[TW_CALL_WAKE] = "call-wake",		[TW_CALL_PULL] = "call-pull",
	[TW_CALL_CLOSED] = "call-closed",	[TW_CALL_FINISH] = "call-finish",
	[TW_CALL_ATE_FREE] = "call-ate-free",	[TW_CALL_RESERVE] = "call-reserve",
	[TW_CALL_STAMP] = "call-stamp",		[TW_CALL_HOP] = "call-hop",
	[TW_CALL_SEND] = "call-send",		[TW_CALL_TRANSMIT] = "call-transmit",
	[TW_CALL_STRAY] = "call-stray",		[TW_CALL_FOLLOW] = "call-follow",
	[TW_CALL_BORROW] = "call-borrow",	[TW_CALL_REPAY] = "call-repay",
	[TW_CALL_WAKE_SET] = "call-wake-set",	[TW_CALL_WATCH] = "call-watch",
};

/* Returns its length. */
static uint32_t write_packet(uint8_t *to, int protocol, bool outgoing, struct tw_tuple flow)
{
	uint32_t bytes =
		sizeof(struct iphdr) + sizeof(struct tcphdr) + below(one_in(8) ? 4000 : 40);
	struct iphdr ip = {
		.version = 4, .ihl = mostly(5), .tot_len = htons(mostly(bytes)), .ttl = 1
	};
	struct tcphdr tcp;

	if (outgoing)
		flow = tw_tuple_reversed(&flow);
	ip.protocol = protocol;
	ip.saddr = flow.remote.v4;
	ip.daddr = flow.local.v4;
	fill(&tcp, sizeof(tcp));
	tcp.source = flow.remote_port;
	tcp.dest = flow.local_port;
	memcpy(mempcpy(to, &ip, sizeof(ip)), &tcp, sizeof(tcp));
	return bytes;
}

static uint32_t write_frame(const struct stack *stack, uint8_t *to, bool outgoing,
			    struct tw_tuple flow)
{
	const struct tw_board *board = (struct tw_board *)(stack->base + TW_MAP_BOARD);
	struct ethhdr link = { .h_proto = htons(ETH_P_IP) };

	memcpy(outgoing ? link.h_source : link.h_dest, board->port[PORT].mac, ETH_ALEN);
	return ETH_HLEN + write_packet(mempcpy(to, &link, ETH_HLEN), IPPROTO_TCP, outgoing, flow);
}

static uint32_t write_record(const struct stack *stack, struct tw_tuple flow)
{
	struct tw_tx_record record = { .kind = mostly(one_in(8) ? TW_RECORD_ATE : TW_RECORD_RAW) };
	uint8_t *scratch = stack->arena->scratch;

	record.size = mostly(TW_RAW_SIZE(write_frame(stack, scratch + sizeof(record), true, flow)));
	memcpy(scratch, &record, sizeof(record));
	return TW_RECORD_HEAD + record.size;
}

/* Returns the value for `bytes`. */
static uint32_t write_scratch(const struct stack *stack, unsigned int op, uint32_t slot)
{
	bool datagram = slot_of(stack, slot)->kind == TW_KIND_DATAGRAM;
	struct tw_tuple flow = some_flow(stack, slot);

	switch (op) {
	case TW_CALL_SEND:
		return write_packet(stack->arena->scratch, datagram ? IPPROTO_UDP : IPPROTO_TCP,
				    true, flow);
	case TW_CALL_TRANSMIT:
		return write_record(stack, flow);
	case TW_CALL_STRAY:
		return write_frame(stack, stack->arena->scratch, false, flow);
	default:
		return 1 + below(2 * PAGE);
	}
}

static void make_call(void)
{
	const struct stack *stack = some_stack();
	unsigned int op = below(TW_CALL_COUNT + 1);
	struct tw_call arguments;
	uint32_t slot;
	int result;

	if (!has_access)
		return;
	slot = some_slot(stack);
	for (int i = 0;
	     op == TW_CALL_RESERVE && slot_of(stack, slot)->kind != TW_KIND_LISTENER && i < 4; i++)
		slot = some_slot(stack);
	fill(&arguments, sizeof(arguments));
	arguments.socket = mostly(slot);
	arguments.child = mostly(1 + below(SLOTS));
	arguments.tuple = some_flow(stack, slot);
	arguments.set = mostly(1 + below(SETS));
	arguments.port = mostly(PORT);
	arguments.bytes = mostly(write_scratch(stack, op, slot));
	arguments.fd = some_fd(EPOLL);
	arguments.to.v4 = some_address();
	arguments.to_port = some_port();
	arguments.hop.source.v4 = one_in(4) ? some_address() : 0;
	arguments.time_wait.enter = below(2);
	result = call(stack, op, arguments);
	tally(op < COUNT(names) ? names[op] : "call-other", result);
	if (op == TW_CALL_TRANSMIT && is_captured())
		tally("transmit-captured", result);
	if (op == TW_CALL_WATCH)
		pool(WATCH, result);
}

const struct move call_moves[] = { { make_call, 150 }, { 0 } };
