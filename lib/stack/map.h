/* SPDX-License-Identifier: MIT */
/*
 * Where things are. A stack is mapped at a multiple of TW_MAP_ALIGN, and each region at a fixed
 * distance from there, so any address in it leads to all the others without a load.
 */
#ifndef TW_STACK_MAP_H
#define TW_STACK_MAP_H

#include "stack/state.h"
#include "uapi/control.h"

#define TW_MAP_ALIGN TW_MIB(2048)
/* A private page, which a forked child finds zeroed. */
#define TW_MAP_LOCAL (TW_MAP_CALLS + TW_KIB(512))

_Static_assert(TW_MAP_BYTES <= TW_MAP_ALIGN, "offsets fit 31 bits");

struct tw_local {
	uint32_t token; /* for the lock; 0 until the module has been asked */
};

/* All return 0 or a negative errno. None keeps a descriptor. */
int tw_stack_create(struct tw_stack **stack);
/* The stack of the adopted socket `fd`. */
int tw_stack_join(int fd, struct tw_stack **stack);
/* The stack that `device` is tied to. */
int tw_stack_map(int device, struct tw_stack **stack);
/* Read-only, and without the card. */
int tw_stack_inspect(uint64_t id, const struct tw_stack **stack);
/* Only the address space, with nothing mapped; NULL if there is none. */
struct tw_stack *tw_stack_reserve(void);
void tw_stack_unmap(const struct tw_stack *stack);

struct tw_diagnosis {
	const char *cause;
	const char *cure;
};

/* Words for an error from tw_stack_create(), each a sentence without its full stop. */
struct tw_diagnosis tw_stack_diagnose(int error);

static inline void *tw_stack_at(const struct tw_stack *stack, size_t offset)
{
	return (uint8_t *)stack + offset;
}

static inline struct tw_stack *tw_stack_of(const struct tw_sock *sock)
{
	return (struct tw_stack *)((uint8_t *)sock - (uintptr_t)sock % TW_MAP_ALIGN);
}

static inline struct tw_sock *tw_sock_at(const struct tw_stack *stack, uint16_t index)
{
	return (struct tw_sock *)tw_stack_at(stack, TW_ARENA_SOCKETS) + index;
}

static inline const struct tw_board *tw_board(const struct tw_stack *stack)
{
	return tw_stack_at(stack, TW_MAP_BOARD);
}

static inline uint8_t *tw_port(const struct tw_stack *stack, unsigned int port)
{
	return tw_stack_at(stack, TW_MAP_PORT(port));
}

static inline const struct tw_slot *tw_ring(const struct tw_stack *stack, unsigned int lane)
{
	return (const struct tw_slot *)(tw_port(stack, lane) + TW_PORT_RING);
}

static inline bool tw_lane_is_own(unsigned int lane)
{
	return lane >= TW_OWN_LANE(0);
}

static inline uint8_t tw_frame_port(const struct tw_frame *frame)
{
	return frame->lane % TW_MAX_PORTS;
}

static inline struct tw_pool tw_pool_of(struct tw_stack *stack)
{
	return (struct tw_pool){ tw_stack_at(stack, TW_ARENA_CHUNKS), &stack->pool, TW_MAX_CHUNKS };
}

static inline uint64_t tw_stack_clock(const struct tw_stack *stack)
{
	return tw_board_now(tw_board(stack));
}

static inline bool tw_stack_dead(const struct tw_stack *stack)
{
	return tw_load(stack->arena.dead);
}

/* Makes one of the calls of uapi/call.h. */
long tw_call(const struct tw_stack *stack, enum tw_call_op op);

static inline long tw_call_about(struct tw_sock *sock, enum tw_call_op op)
{
	struct tw_stack *stack = tw_stack_of(sock);

	stack->arena.call.socket = sock->index;
	return tw_call(stack, op);
}

#endif
