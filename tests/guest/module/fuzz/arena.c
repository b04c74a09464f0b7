// SPDX-License-Identifier: MIT
/* Writing the arena: as a stack would, so that calls get somewhere, and as nothing should. */
#include "fuzz.h"

static void append(const struct stack *stack, uint32_t slot, const void *bytes, size_t count)
{
	struct tw_stream *rx = &slot_of(stack, slot)->rx;
	uint64_t tail = rx->tail;

	rx->chunks[tail / TW_CHUNK_BYTES % TW_STREAM_CHUNKS] = slot;
	memcpy(stack->base + TW_ARENA_CHUNKS + slot * TW_CHUNK_BYTES + tail % TW_CHUNK_BYTES, bytes,
	       count);
	rx->tail = tail + count;
}

void deliver(const struct stack *stack, uint32_t slot)
{
	struct tw_arrival arrival = { mostly(1 + below(SLOTS)), some_flow(stack, slot) };
	uint8_t bytes[200] = { 0 }, kind = slot_of(stack, slot)->kind;
	uint32_t count = below(sizeof(bytes));
	struct tw_datagram datagram = { .bytes = mostly(count), .stamped = one_in(8) };

	if (kind == TW_KIND_LISTENER) {
		append(stack, slot, &arrival, sizeof(arrival));
		return;
	}
	if (kind == TW_KIND_DATAGRAM)
		append(stack, slot, &datagram, sizeof(datagram));
	append(stack, slot, bytes, count);
}

static void play(void)
{
	const struct stack *stack = some_stack();
	struct tw_shared_socket *shared;
	uint32_t slot;

	if (!has_access)
		return;
	shared = slot_of(stack, slot = some_slot(stack));
	switch (below(12)) {
	case 0:
		shared->state = below(2 * TW_STATE_CLOSED);
		break;
	case 1:
		shared->error = (int)mostly(ONE_OF(ECONNRESET, EPIPE, EMSGSIZE, EAGAIN, EINTR));
		break;
	case 2:
		shared->set = below(SETS + 1);
		stack->arena->sets[below(SETS + 1)].sleepers = below(2);
		break;
	case 3:
		shared->rx.head = shared->rx.tail = one_in(2) ? 0 : -(uint64_t)below(64);
		break;
	default:
		deliver(stack, slot);
	}
	call(stack, TW_CALL_WAKE, (struct tw_call){ .socket = slot });
}

static void scribble_on(void *start, size_t bytes)
{
	uint64_t *word = (uint64_t *)start + below(bytes / sizeof(*word));

	if (one_in(32))
		fill(start, bytes);
	else if (one_in(2))
		*word = ONE_OF(0, -1, INT64_MAX, INT64_MIN, *word + 1, *word - 1, draw());
	else
		*word ^= 1ULL << below(64);
}

static void scribble(void)
{
	const struct stack *stack = some_stack();
	struct tw_arena *arena = stack->arena;
	uint32_t slot = 1 + below(SLOTS);

	if (!has_access)
		return;
	switch (below(8)) {
	case 0:
		/* All but the id, by which the other moves know the stack. */
		scribble_on(arena, offsetof(struct tw_arena, id));
		break;
	case 1:
		scribble_on(&arena->ports,
			    offsetof(struct tw_arena, marked) - offsetof(struct tw_arena, ports));
		break;
	case 2:
		scribble_on(arena->sets, (SETS + 1) * sizeof(arena->sets[0]));
		break;
	case 3:
		scribble_on(&arena->call, sizeof(arena->call));
		scribble_on(arena->scratch, 64);
		break;
	case 4:
		scribble_on(stack->base + TW_ARENA_CHUNKS + slot * TW_CHUNK_BYTES, 256);
		scribble_on(stack->base + TW_ARENA_STAMPS + slot * TW_STAMPS_BYTES, 256);
		break;
	default:
		scribble_on(slot_of(stack, slot), offsetof(struct tw_shared_socket, rx.chunks[4]));
	}
}

const struct move arena_moves[] = { { play, 60 }, { scribble, 60 }, { 0 } };
