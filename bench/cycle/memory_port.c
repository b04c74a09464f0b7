// SPDX-License-Identifier: MIT
#include "memory_port.h"

#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stack/events.h"
#include "subject.h"

#define NOT_RUNG UINT32_MAX
#define MTU	 1500

static struct tw_stack *stack;
static struct tw_board *board;
static uint8_t *regions;
static struct tw_sock *listener;
/* A ring of zeros has seen a whole first lap. */
static uint64_t position = TW_RING_SLOTS;
static uint8_t *waiting[256];
static uint8_t written, shown;

long tw_call(const struct tw_stack *caller, enum tw_call_op op)
{
	struct tw_call *call = &stack->arena.call;

	(void)caller;
	if (op == TW_CALL_HOP) {
		*call = (struct tw_call){ .hop = { .version = board->hop_version,
						   .source = board->port->addresses->addr,
						   .mtu = MTU,
						   .state = TW_HOP_READY } };
		memcpy(call->hop.mac, probe_mac, MAC_BYTES);
	} else if (op == TW_CALL_BORROW) {
		call->loan = (struct tw_loan){ .bytes = call->bytes };
	} else if (op != TW_CALL_TOKEN) {
		errx(1, "the stack made call %d, which on the card is a system call", op);
	}
	return op == TW_CALL_TOKEN;
}

static void adopt(struct tw_sock *sock)
{
	tw_events_apply(sock, TW_EVENT_ADOPTED);
	tw_stack_settle(stack);
}

static void start_listener(void)
{
	tw_enter(stack, tw_stack_clock(stack));
	listener = tw_sock_alloc(stack, TW_ROLE_OFFERED);
	listener->shared.kind = TW_KIND_LISTENER;
	listener->shared.tuple.local_port = tw_be16(SUBJECT_PORT);
	listener->shared.ports = 1;
	listener->shared.options =
		(struct tw_options){ .flags = TW_OPTION_NODELAY, .backlog = 1, .ttl = 64 };
	adopt(listener);
	tw_unlock(stack);
}

/* The start of the ring is mapped twice. */
static void map_ring(void)
{
	int fd = memfd_create("ring", 0), access = PROT_READ | PROT_WRITE;

	if (fd < 0 || ftruncate(fd, TW_RING_BYTES) ||
	    mmap(regions + TW_PORT_RING, TW_RING_BYTES, access, MAP_SHARED | MAP_FIXED, fd, 0) ==
		    MAP_FAILED ||
	    mmap(regions + TW_PORT_RING_AGAIN, TW_SPILL_BYTES, access, MAP_SHARED | MAP_FIXED, fd,
		 0) == MAP_FAILED)
		err(1, "cannot map a ring");
	close(fd);
}

/* With a scale of 0 the stack still reads the TSC, but time is the same however slowly it runs. */
void memory_port_start(void)
{
	stack = tw_stack_reserve();
	if (!stack || mprotect(stack, TW_MAP_BYTES, PROT_READ | PROT_WRITE))
		err(1, "cannot map a stack");
	stack->arena.ports = stack->arena.ports_here = 1;
	stack->arena.deadline = TW_NEVER;
	stack->arena.cursor[0] = position;
	regions = tw_port(stack, 0);
	map_ring();
	*(uint32_t *)(regions + TW_PORT_REGISTERS) = NOT_RUNG;
	board = tw_stack_at(stack, TW_MAP_BOARD);
	board->clock_base = 1000000;
	board->hop_version = 1;
	board->port[0] = (struct tw_board_port){
		.running = true,
		.address_count = 1,
		.addresses = { { { tw_be32(PROBE_SERVER_ADDRESS) }, 0, 24 } },
	};
	memcpy(board->port->mac, subject_mac, MAC_BYTES);
	start_listener();
}

struct tw_handle memory_port_accept(void)
{
	struct tw_pool pool = tw_pool_of(stack);
	struct tw_arrival arrival;
	struct tw_sock *sock;

	tw_stack_catch_up(stack);
	if (!tw_stream_read(&pool, &listener->shared.rx, &arrival, sizeof(arrival)))
		return (struct tw_handle){ 0 };
	sock = tw_sock_at(stack, arrival.socket);
	tw_lock(stack);
	adopt(sock);
	tw_unlock(stack);
	return (struct tw_handle){ sock, sock->shared.generation };
}

void memory_port_write(const uint8_t *frame, size_t bytes)
{
	size_t total = tw_max(bytes, (size_t)TW_MIN_FRAME) + TW_FCS_BYTES;
	struct tw_slot *slot =
		(struct tw_slot *)(regions + TW_PORT_RING) + position % TW_RING_SLOTS;

	waiting[written++] = (uint8_t *)tw_slot_lap(slot);
	for (size_t at = 0; at < total; at += TW_SLOT_DATA, slot++, position++) {
		if (at < bytes)
			memcpy(slot->data, frame + at, tw_min(bytes - at, sizeof(slot->data)));
		slot->trailer = tw_trailer(0, 0, total - at > TW_SLOT_DATA ? 0 : total - at, 0,
					   tw_ring_lap(position) - !at);
	}
}

void memory_port_receive(void)
{
	board->clock_base++;
	++*waiting[shown++];
}

void memory_port_transmit(void)
{
	uint32_t *doorbell = (uint32_t *)(regions + TW_PORT_REGISTERS);
	uint16_t *completion = (uint16_t *)(regions + TW_PORT_DONE);
	const struct tw_tx_record *record;

	if (*doorbell == NOT_RUNG)
		return;
	record = (const struct tw_tx_record *)(regions + TW_PORT_TX + *doorbell);
	*doorbell = NOT_RUNG;
	if (record->cookie != ++*completion)
		errx(1, "the stack answered one frame with several");
	wire_transmit(record + 1, record->size - TW_RAW_SIZE(0));
}
