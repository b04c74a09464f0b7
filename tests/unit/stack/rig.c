// SPDX-License-Identifier: MIT
#include "rig.h"

#include <assert.h>
#include <sys/mman.h>

#include "stack/events.h"
#include "stack/receive_now.h"
#include "stack/send_now.h"

#define LOAN_REPORT 1
#define NOT_RUNG    UINT32_MAX

uint64_t rig_now;
struct tw_options rig_options;

static struct node *nodes[2];

long __wrap_tw_call(const struct tw_stack *stack, enum tw_call_op op);
void __wrap_tw_tx_rung(struct tw_tx *tx, const uint8_t *port, uint32_t bytes);
void __real_tw_tx_rung(struct tw_tx *tx, const uint8_t *port, uint32_t bytes);

static struct node *node_of(const void *address)
{
	return nodes[tw_stack_of(address) == nodes[1]->stack];
}

static struct tw_board *board_of(const struct node *node)
{
	return tw_stack_at(node->stack, TW_MAP_BOARD);
}

static uint16_t *completion(const struct node *node)
{
	return (uint16_t *)(tw_port(node->stack, 0) + TW_PORT_DONE) + LOAN_REPORT;
}

static void transmit(struct node *node, const uint8_t *record)
{
	struct tw_tx_record head;

	memcpy(&head, record, sizeof(head));
	assert(head.kind == TW_RECORD_RAW || (head.kind == TW_RECORD_ATE && node->engine));
	if (head.kind == TW_RECORD_RAW)
		node->wire(node, record + sizeof(head), head.size - TW_RAW_SIZE(0));
	else
		node->engine(node, (const struct tw_ate_record *)record);
}

static uint32_t *doorbell(const struct node *node)
{
	return (uint32_t *)(tw_port(node->stack, 0) + TW_PORT_REGISTERS);
}

void rig_hear_doorbell(struct node *node)
{
	const uint8_t *record;

	if (*doorbell(node) == NOT_RUNG)
		return;
	record = tw_port(node->stack, 0) + TW_PORT_TX + *doorbell(node);
	*doorbell(node) = NOT_RUNG;
	transmit(node, record);
	if (!node->no_reports)
		memcpy(completion(node), record, sizeof(uint16_t));
}

void __wrap_tw_tx_rung(struct tw_tx *tx, const uint8_t *port, uint32_t bytes)
{
	rig_hear_doorbell(node_of(port));
	__real_tw_tx_rung(tx, port, bytes);
}

static void answer_hop(const struct node *node, struct tw_hop *hop)
{
	*hop = (struct tw_hop){ .version = board_of(node)->hop_version,
				.source = node->addr,
				.mtu = node->mtu,
				.state = TW_HOP_READY };
	memcpy(hop->mac, board_of(node->peer)->port[0].mac, sizeof(hop->mac));
}

static void raise_events(struct tw_sock *sock, uint32_t events)
{
	struct tw_arena *arena = &tw_stack_of(sock)->arena;

	sock->shared.events |= events;
	arena->marked[sock->index / 64] |= 1ULL << sock->index % 64;
	arena->marked_words[sock->index / 64 / 64] |= 1ULL << sock->index / 64 % 64;
	arena->attention |= TW_ATTEND_SOCKETS;
}

static long answer_pull(struct node *node)
{
	struct tw_arena *arena = &node->stack->arena;
	struct tw_sock *sock = tw_sock_at(node->stack, arena->call.socket);
	size_t bytes = tw_min((size_t)arena->call.bytes, node->queued.bytes);

	memcpy(arena->scratch, node->queued.data, bytes);
	node->queued.data += bytes;
	node->queued.bytes -= bytes;
	if (!node->queued.bytes) {
		sock->shared.notices &= ~TW_NOTICE_QUEUED;
		raise_events(sock, TW_EVENT_NOTICE);
	}
	return (long)bytes;
}

static long answer(struct node *node, enum tw_call_op op)
{
	struct tw_arena *arena = &node->stack->arena;

	switch (op) {
	case TW_CALL_TOKEN:
		return 1;
	case TW_CALL_LOCK_WAIT:
		assert((arena->lock & ~TW_LOCK_WAITERS) == node->dead_token);
		return node->dead_token;
	case TW_CALL_WAKE:
		return node->seated[arena->call.socket] ? 0 : -ENOENT;
	case TW_CALL_PULL:
		return answer_pull(node);
	case TW_CALL_CLOSED:
		node->time_wait = arena->call.time_wait;
		return 0;
	case TW_CALL_FINISH:
		node->seated[arena->call.socket] = false;
		return 0;
	case TW_CALL_HOP:
		answer_hop(node, &arena->call.hop);
		return 0;
	case TW_CALL_TRANSMIT:
		transmit(node, arena->scratch);
		return 0;
	case TW_CALL_BORROW:
		arena->call.loan = (struct tw_loan){ 0, arena->call.bytes, LOAN_REPORT };
		*completion(node) = 0;
		return node->no_pages ? -ENOSPC : 0;
	default:
		return 0;
	}
}

long __wrap_tw_call(const struct tw_stack *stack, enum tw_call_op op)
{
	struct node *node = node_of(stack);
	long result;

	rig_hear_doorbell(node);
	node->calls[op]++;
	if (node->overhear)
		node->overhear(node, op);
	result = answer(node, op);
	if (op > TW_CALL_LOOK)
		node->stack->arena.call.result = (int32_t)result;
	return result;
}

static void straight(struct node *from, const uint8_t *frame, size_t bytes)
{
	rig_receive(from->peer, frame, bytes);
}

static struct tw_stack *map_stack(void)
{
	struct tw_stack *stack = tw_stack_reserve();
	int failed = !stack || mprotect(stack, TW_MAP_BYTES, PROT_READ | PROT_WRITE);

	assert(!failed);
	return stack;
}

/* Zeroes what a run can have changed. Chunks keep their bytes, as they do between owners. */
static struct tw_stack *wipe_stack(const struct node *node)
{
	const size_t ates = offsetof(struct tw_stack, ates);
	struct tw_stack *stack = node->stack;
	const size_t after_ates = ates + sizeof(stack->ates);
	uint64_t slots = node->position - TW_RING_SLOTS;
	struct tw_slot *ring = (struct tw_slot *)tw_ring(stack, 0);

	memset(ring, 0, tw_min(slots, (uint64_t)TW_RING_SLOTS) * sizeof(*ring));
	memset(ring + TW_RING_SLOTS, 0, TW_SPILL_BYTES);
	memset(tw_stack_at(stack, TW_MAP_BACKLOG), 0, offsetof(struct tw_backlog, apart));
	memset(board_of(node), 0, sizeof(struct tw_board));
	memset(tw_sock_at(stack, 1), 0, stack->high_water * sizeof(struct tw_sock));
	memset(stack, 0, ates);
	memset(tw_stack_at(stack, after_ates), 0, sizeof(*stack) - after_ates);
	return stack;
}

static void start_node(struct node *node, struct tw_stack *stack, struct node *peer, uint8_t number,
		       uint64_t seed)
{
	struct tw_board_port *port;

	*node = (struct node){ .stack = stack,
			       .addr = { tw_be32(0x0a000000 + number) },
			       .mtu = 1500,
			       /* A ring of zeros has seen a whole first lap. */
			       .position = TW_RING_SLOTS,
			       .wire = straight,
			       .peer = peer };
	stack->arena.ports = stack->arena.ports_here = 1;
	stack->arena.deadline = TW_NEVER;
	stack->arena.cursor[0] = node->position;
	stack->key = (struct tw_siphash_key){ { seed, number } };
	stack->table_key = tw_siphash(&stack->key, "table", 5) | 1;
	stack->keyed = true;
	*doorbell(node) = NOT_RUNG;
	board_of(node)->hop_version = 1;
	port = &board_of(node)->port[0];
	*port = (struct tw_board_port){ .mac = { 2, 0, 0, 0, 0, number },
					.running = true,
					.address_count = 1,
					.addresses = { { node->addr, 0, 24 } } };
}

void rig_start(struct node *a, struct node *b, uint64_t seed)
{
	a->stack = b->stack = NULL;
	rig_restart(a, b, seed);
}

void rig_restart(struct node *a, struct node *b, uint64_t seed)
{
	start_node(nodes[0] = a, a->stack ? wipe_stack(a) : map_stack(), b, 1, seed);
	start_node(nodes[1] = b, b->stack ? wipe_stack(b) : map_stack(), a, 2, seed);
	rig_options = (struct tw_options){ .rcvbuf = 212992, .ttl = 64 };
	rig_set_time(1000000);
}

void rig_stop(struct node *a, struct node *b)
{
	tw_stack_unmap(a->stack);
	tw_stack_unmap(b->stack);
	a->stack = b->stack = NULL;
}

void rig_set_time(uint64_t now)
{
	rig_now = board_of(nodes[0])->clock_base = board_of(nodes[1])->clock_base = now;
}

static void write_slot(struct node *node, const struct tw_slot *slot)
{
	struct tw_slot *ring = (struct tw_slot *)tw_ring(node->stack, 0);
	uint32_t index = node->position++ % TW_RING_SLOTS;

	ring[index] = *slot;
	if (index < TW_SPILL_SLOTS)
		ring[TW_RING_SLOTS + index] = *slot;
}

static void write_frame(struct node *node, const uint8_t *frame, size_t bytes, uint8_t tag)
{
	size_t total = tw_max(bytes, (size_t)TW_MIN_FRAME) + TW_FCS_BYTES;

	for (size_t at = 0; at < total; at += TW_SLOT_DATA) {
		struct tw_slot slot = { .trailer = tw_trailer(
						0, 0, total - at > TW_SLOT_DATA ? 0 : total - at,
						tag, tw_ring_lap(node->position)) };

		if (at < bytes)
			memcpy(slot.data, frame + at, tw_min(bytes - at, sizeof(slot.data)));
		write_slot(node, &slot);
	}
}

static void receive(struct node *node, const uint8_t *frame, size_t bytes, uint8_t tag)
{
	struct tw_backlog *backlog = tw_stack_at(node->stack, TW_MAP_BACKLOG);
	uint64_t start = node->position;

	write_frame(node, frame, bytes, tag);
	if (!node->driver_first)
		return;
	backlog->origin[backlog->tail % TW_RING_SLOTS] = start * TW_LANES;
	memcpy(&backlog->slots[backlog->tail % TW_RING_SLOTS],
	       &tw_ring(node->stack, 0)[start % TW_RING_SLOTS],
	       (node->position - start) * sizeof(struct tw_slot));
	backlog->tail += node->position - start;
	board_of(node)->port[0].position = node->position;
	node->stack->arena.attention |= TW_ATTEND_BACKLOG;
}

void rig_receive(struct node *node, const uint8_t *frame, size_t bytes)
{
	receive(node, frame, bytes, 0);
}

void rig_reflect(struct node *node, const uint8_t *frame, size_t bytes)
{
	board_of(node)->port[0].has_ate = true;
	receive(node, frame, bytes, TW_TAG_REFLECTION);
}

void rig_receive_foreign(struct node *node)
{
	static const uint8_t frame[TW_MIN_FRAME] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

	write_frame(node, frame, sizeof(frame), 0);
	if (node->driver_first)
		board_of(node)->port[0].position = node->position;
}

void rig_settle(void)
{
	while (tw_stack_has_work(nodes[0]->stack, rig_now) ||
	       tw_stack_has_work(nodes[1]->stack, rig_now)) {
		tw_stack_keep(nodes[0]->stack);
		tw_stack_keep(nodes[1]->stack);
	}
}

void rig_pass(uint64_t us)
{
	uint64_t end = rig_now + us;

	for (rig_settle(); rig_now < end; rig_settle())
		rig_set_time(tw_min(end, tw_min(nodes[0]->stack->arena.deadline,
						nodes[1]->stack->arena.deadline)));
}

static struct tw_handle adopt(struct node *node, enum tw_kind kind, struct tw_tuple tuple,
			      uint32_t backlog)
{
	struct tw_sock *sock;

	tw_enter(node->stack, rig_now);
	sock = tw_sock_alloc(node->stack, TW_ROLE_OFFERED);
	sock->shared.kind = kind;
	sock->shared.tuple = tuple;
	sock->shared.ports = 1;
	sock->shared.options = rig_options;
	sock->shared.options.backlog = backlog;
	if (node->engine && kind == TW_KIND_STREAM)
		sock->shared.ate_id = (int16_t)sock->index;
	node->seated[sock->index] = true;
	tw_events_apply(sock, TW_EVENT_ADOPTED);
	tw_stack_settle(node->stack);
	tw_unlock(node->stack);
	return (struct tw_handle){ sock, sock->shared.generation };
}

struct tw_handle rig_listen(struct node *node, uint16_t port, uint32_t backlog)
{
	return adopt(node, TW_KIND_LISTENER, (struct tw_tuple){ .local_port = tw_be16(port) },
		     backlog);
}

struct tw_handle rig_connect(struct node *node, uint16_t from_port, uint16_t port)
{
	struct tw_tuple tuple = { node->peer->addr, node->addr, tw_be16(port), tw_be16(from_port) };

	return adopt(node, TW_KIND_STREAM, tuple, 0);
}

struct tw_handle rig_bind(struct node *node, uint16_t port)
{
	return adopt(node, TW_KIND_DATAGRAM, (struct tw_tuple){ .local_port = tw_be16(port) }, 0);
}

struct tw_handle rig_accept(struct tw_handle listener)
{
	struct tw_stack *stack = tw_stack_of(listener.sock);
	struct tw_pool pool = tw_pool_of(stack);
	struct tw_arrival arrival;
	struct tw_sock *sock;

	if (!tw_stream_read(&pool, &listener.sock->shared.rx, &arrival, sizeof(arrival)))
		return (struct tw_handle){ 0 };
	sock = tw_sock_at(stack, arrival.socket);
	node_of(sock)->seated[sock->index] = true;
	raise_events(sock, TW_EVENT_ADOPTED);
	raise_events(listener.sock, TW_EVENT_READ);
	return (struct tw_handle){ sock, sock->shared.generation };
}

void rig_shutdown(struct tw_handle handle)
{
	handle.sock->shared.notices |= TW_NOTICE_TX_SHUT;
	raise_events(handle.sock, TW_EVENT_NOTICE);
}

void rig_close(struct tw_handle handle)
{
	handle.sock->shared.generation++;
	handle.sock->shared.notices |= TW_NOTICE_RELEASED;
	raise_events(handle.sock, TW_EVENT_NOTICE);
}

void rig_queue(struct tw_handle handle, const void *data, size_t bytes)
{
	struct node *node = node_of(handle.sock);

	assert(!node->queued.bytes);
	node->queued.data = data;
	node->queued.bytes = bytes;
	handle.sock->shared.notices |= TW_NOTICE_QUEUED;
	raise_events(handle.sock, TW_EVENT_NOTICE);
}

void rig_change_options(struct tw_handle handle, const struct tw_options *options)
{
	handle.sock->shared.options = *options;
	raise_events(handle.sock, TW_EVENT_OPTIONS);
}

void rig_change_quickack(struct tw_handle handle, bool on)
{
	raise_events(handle.sock, on ? TW_EVENT_QUICKACK : TW_EVENT_SLOWACK);
}

void rig_change_mtu(struct node *node, uint16_t mtu)
{
	node->mtu = mtu;
	board_of(node)->hop_version++;
	node->stack->arena.attention |= TW_ATTEND_HOPS;
}

ssize_t rig_send(struct tw_handle handle, const void *data, size_t bytes)
{
	if (tw_is_datagram(handle)
		    ? tw_send_datagram_now(handle, data, bytes, (struct tw_addr){ 0 }, 0)
		    : tw_send_now(handle, data, bytes))
		return (ssize_t)bytes;
	return tw_send(handle,
		       &(struct tw_message){ .data = { (char *)data, bytes, bytes, NULL } });
}

ssize_t rig_recv(struct tw_handle handle, void *data, size_t bytes)
{
	struct tw_message message = { .data = { data, bytes, bytes, NULL } };
	ssize_t result = tw_receive_now(handle, &message);

	return result >= 0 ? result : tw_receive(handle, &message);
}

unsigned int rig_sockets(const struct node *node)
{
	unsigned int count = 0;

	for (uint32_t index = 1; index <= node->stack->high_water; index++)
		count += tw_sock_at(node->stack, index)->role != TW_ROLE_FREE;
	return count;
}
