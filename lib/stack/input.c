// SPDX-License-Identifier: MIT
/*
 * The stack and the driver both follow each ring. Whatever the driver reaches first, and is ours,
 * it copies to the backlog. A lane's cursor says how far the stack has come by either way, so no
 * frame is taken twice, and a stack that has fallen behind reads only its own frames.
 */
#include "stack/input.h"

#include "stack/group.h"
#include "stack/input_plain.h"
#include "stack/table.h"

enum outcome {
	TAKEN,
	NOT_OURS,
	OVERWRITTEN
};

static TW_COLD struct tw_sock *reflection_owner(struct tw_stack *stack, int protocol,
						struct tw_tuple tuple, const struct tw_frame *frame)
{
	struct tw_tuple ours = tw_tuple_reversed(&tuple);
	struct tw_sock *sock = tw_table_find(stack, protocol, &ours, frame);

	return sock && sock->has_ate ? sock : NULL;
}

TW_APART bool tw_input_across(struct tw_sock *sock, uint32_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_pool pool = tw_pool_of(stack);

	return !tw_stream_write(&pool, &sock->shared.rx, 0, stack->frame, bytes);
}

static struct tw_sock *addressee(struct tw_stack *stack, const struct tw_frame *frame, int protocol,
				 const struct tw_tuple *tuple)
{
	const struct tw_board_port *port = &tw_board(stack)->port[tw_frame_port(frame)];
	struct tw_sock *sock;

	if (memcmp(frame->slots->data, port->mac, sizeof(port->mac)) != 0 ||
	    (frame->vlan && !tw_board_port_on(port, frame->vlan)))
		return NULL;
	if (tw_unlikely(protocol == TW_PROTO_ICMP)) {
		sock = tw_table_find(stack, TW_PROTO_TCP, tuple, frame);
		/* An error may quote anything, even a listener's zeros. */
		return sock && sock->role == TW_ROLE_CONNECTION ? sock : NULL;
	}
	sock = tw_table_find(stack, protocol, tuple, frame)
		       ?: tw_table_find_bound(stack, protocol, tuple, frame);
	/* What is in the backlog was claimed in its time, and Linux has not had it. */
	if (sock && protocol == TW_PROTO_UDP && frame->ring &&
	    (tw_sock_notices(sock) & TW_NOTICE_UNCLAIMED))
		return NULL;
	return sock;
}

/* The first socket that the rules of uapi/flow.h give the frame to, or NULL. */
static TW_APART struct tw_sock *classify(struct tw_stack *stack, struct tw_frame *frame,
					 bool *alone)
{
	const uint8_t *data = frame->slots->data;
	struct tw_tuple tuple;
	int protocol = tw_flow_of(data, tw_min(frame->bytes, (uint32_t)TW_SLOT_DATA), &tuple);
	struct tw_sock *sock;

	if (!protocol)
		return NULL;
	frame->vlan = tw_frame_vlan(data);
	if (tw_frame_is_reflection(stack, frame))
		return reflection_owner(stack, protocol, tuple, frame);
	if (protocol != TW_PROTO_UDP || !tw_frame_is_for_group(data))
		return addressee(stack, frame, protocol, &tuple);
	sock = tw_group_next(stack, NULL, &tuple, frame);
	if (!sock || !tw_is_group_frame(&tw_board(stack)->port[tw_frame_port(frame)], frame->vlan,
					tuple.local))
		return NULL;
	/* Several members get it from one copy, so that it cannot be overwritten between them. */
	*alone = !tw_group_next(stack, sock, &tuple, frame);
	return sock;
}

TW_INLINE enum outcome take(struct tw_stack *stack, struct tw_frame *frame, struct tw_poll *poll)
{
	struct tw_sock *sock = tw_expectant(stack, frame);
	bool expected = tw_frame_is_good(frame) && tw_sock_expects(sock, frame) &&
			!(tw_sock_notices(sock) & TW_NOTICE_UNCLAIMED);

	if (tw_unlikely(!expected)) {
		bool alone = true;

		sock = classify(stack, frame, &alone);
		if (!sock)
			return NOT_OURS;
		expected = alone && tw_sock_expect(sock, frame);
	}
	if (expected && tw_input_expected(sock, frame, poll))
		return TAKEN;
	return tw_input_parse(sock, frame, poll) ? TAKEN : OVERWRITTEN;
}

/* A waiting caller that can take no more should get its answer now. */
static inline bool satisfied(const struct tw_poll *poll)
{
	return poll->seen_enough ||
	       (poll->received >= 0 && (!poll->reader || !poll->message->data.room));
}

static uint64_t driver_position(const struct tw_stack *stack, unsigned int lane)
{
	if (tw_lane_is_own(lane))
		return tw_load_acquire(stack->arena.rings[lane % TW_MAX_PORTS].position);
	return tw_load_acquire(tw_board(stack)->port[lane].position);
}

static bool driver_is_ahead(const struct tw_stack *stack, unsigned int lane)
{
	return driver_position(stack, lane) > stack->arena.cursor[lane];
}

/* The driver skips whatever the cursor of an own ring has passed, so it must go first here. */
static TW_COLD void leave_to_driver(struct tw_stack *stack, unsigned int lane)
{
	if (!driver_is_ahead(stack, lane)) {
		stack->arena.call.port = lane % TW_MAX_PORTS;
		tw_call(stack, TW_CALL_FOLLOW);
	}
	tw_input_want_backlog(stack);
}

TW_INLINE enum tw_ring_look look_at(const struct tw_slot *ring, uint64_t position,
				    struct tw_frame *frame)
{
	enum tw_ring_look look;

	if (tw_likely(tw_ring_look_plain(ring, position, frame)))
		return TW_RING_FRAME;
	look = tw_ring_look_closely(ring, position, frame);
	if (look == TW_RING_FRAME && tw_lane_is_own(frame->lane))
		frame->tag = 0; /* the rule's number, which could pass for a reflection's tag */
	return look;
}

TW_INLINE void read_ring(struct tw_stack *stack, unsigned int lane, struct tw_poll *poll)
{
	__u64 *cursor = &stack->arena.cursor[lane];
	struct tw_frame frame = { .lane = lane };

	for (int budget = TW_BATCH; budget && !satisfied(poll); budget--) {
		enum tw_ring_look look = look_at(tw_ring(stack, lane), *cursor, &frame);
		enum outcome outcome = OVERWRITTEN;

		if (look == TW_RING_EMPTY)
			return;
		if (tw_likely(look == TW_RING_FRAME))
			outcome = take(stack, &frame, poll);
		if (tw_likely(outcome == TAKEN)) {
			stack->counters.frames_from_ring++;
		} else if (tw_lane_is_own(lane)) {
			leave_to_driver(stack, lane);
			return;
		} else if (outcome == OVERWRITTEN || !tw_frame_intact(&frame)) {
			stack->counters.ring_overruns += driver_is_ahead(stack, lane);
			tw_input_want_backlog(stack);
			return;
		} else {
			stack->counters.frames_of_others++;
			if (driver_is_ahead(stack, lane)) {
				tw_input_want_backlog(stack);
				return;
			}
		}
		tw_store_release(*cursor, *cursor + frame.count);
	}
}

void tw_input_rings(struct tw_stack *stack, struct tw_poll *poll)
{
	for (uint32_t lanes = stack->polled; lanes; lanes &= lanes - 1)
		read_ring(stack, __builtin_ctz(lanes), poll);
}

/* Returns whether it came to the end. */
static bool read_backlog(struct tw_stack *stack, struct tw_poll *poll)
{
	const struct tw_backlog *backlog = tw_stack_at(stack, TW_MAP_BACKLOG);
	struct tw_arena *arena = &stack->arena;
	uint64_t tail = tw_load_acquire(backlog->tail);

	for (int budget = TW_BATCH; arena->backlog_head < tail;) {
		uint64_t origin = backlog->origin[arena->backlog_head % TW_RING_SLOTS];
		unsigned int lane = origin % TW_LANES;
		/* Where another stack's ring is, a socket cannot expect its next frame. */
		struct tw_frame frame = { .position = origin / TW_LANES,
					  .lane = lane % TW_RING_LANES };

		tw_frame_copied(&backlog->slots[arena->backlog_head % TW_RING_SLOTS], &frame);
		if (frame.position >= arena->cursor[lane]) {
			if (!budget-- || satisfied(poll))
				return false;
			if (take(stack, &frame, poll) == TAKEN)
				stack->counters.frames_from_backlog++;
			else
				stack->counters.drop_no_socket++;
			stack->counters.frames_by_detour += !((uint64_t)stack->polled >> lane & 1);
			tw_store_release(arena->cursor[lane], frame.position + frame.count);
		}
		tw_store_release(arena->backlog_head, arena->backlog_head + frame.count);
	}
	return true;
}

void tw_input_backlog(struct tw_stack *stack, struct tw_poll *poll)
{
	uint32_t all = stack->arena.ports | stack->polled;
	uint64_t driver[TW_RING_LANES];

	/* Read first: every frame of ours before these positions is then in the backlog. */
	for (uint32_t lanes = all; lanes; lanes &= lanes - 1)
		driver[__builtin_ctz(lanes)] = driver_position(stack, __builtin_ctz(lanes));
	if (!read_backlog(stack, poll)) {
		tw_input_want_backlog(stack);
		return;
	}
	for (uint32_t lanes = all; lanes; lanes &= lanes - 1) {
		int lane = __builtin_ctz(lanes);

		if (driver[lane] > stack->arena.cursor[lane])
			tw_store_release(stack->arena.cursor[lane], driver[lane]);
	}
}
