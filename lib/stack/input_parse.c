// SPDX-License-Identifier: MIT
/* The general receive path: a frame is copied out of the ring, checked in full and dispatched. */
#include "stack/ate.h"
#include "stack/conn.h"
#include "stack/datagram.h"
#include "stack/group.h"
#include "stack/input.h"
#include "stack/listener.h"
#include "stack/stamp.h"

/* It may be for a connection of Linux's or of another stack, so it is not ours to reset. */
static bool pass_to_linux(struct tw_stack *stack, const struct tw_frame *frame)
{
	struct tw_arena *arena = &stack->arena;

	if (frame->ring && tw_lane_is_own(frame->lane))
		return false;
	arena->call.port = tw_frame_port(frame);
	arena->call.bytes = frame->bytes - TW_FCS_BYTES;
	memcpy(arena->scratch, stack->frame, arena->call.bytes);
	tw_call(stack, TW_CALL_STRAY);
	stack->counters.frames_passed_to_linux++;
	return true;
}

static void to_connection(struct tw_sock *sock, const struct tw_frame *frame,
			  const struct tw_packet *packet)
{
	if ((tw_stamps_wanted(sock) & TW_STAMP_RX) && packet->protocol == TW_PROTO_TCP &&
	    packet->tcp.length)
		tw_stamp_segment(sock, frame);
	tw_conn_input(sock, packet);
}

static bool dispatch(struct tw_sock *sock, const struct tw_frame *frame,
		     const struct tw_packet *packet)
{
	struct tw_stack *stack = tw_stack_of(sock);

	if (tw_frame_is_reflection(stack, frame))
		tw_ate_reflection(sock, &packet->tcp, frame);
	else if (sock->role == TW_ROLE_CONNECTION)
		to_connection(sock, frame, packet);
	else if (sock->role == TW_ROLE_DATAGRAM)
		tw_datagram_input(sock, packet, frame);
	else if (!tw_listener_input(sock, packet))
		return pass_to_linux(stack, frame);
	return true;
}

bool tw_input_parse(struct tw_sock *sock, const struct tw_frame *frame, struct tw_poll *poll)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_packet packet;
	enum tw_refusal refusal;
	uint32_t link;

	tw_frame_gather(frame, stack->frame);
	stack->frame_tick = tw_trailer_tick(frame->slots->trailer);
	if (!tw_frame_intact(frame))
		return false;
	if (frame->result != TW_RESULT_GOOD) {
		stack->counters.drop_frame_error++;
		return true;
	}
	link = tw_frame_link_bytes(stack->frame);
	refusal = tw_parse(stack->frame + link, frame->bytes - link - TW_FCS_BYTES, &packet);
	if (refusal) {
		stack->refusals[refusal]++;
		return true;
	}
	do {
		if (!dispatch(sock, frame, &packet))
			return false;
		/* Later bytes must queue behind these. */
		if (sock == poll->reader && tw_sock_has_data(sock))
			poll->reader = NULL;
	} while (packet.protocol == TW_PROTO_UDP && tw_frame_is_for_group(stack->frame) &&
		 (sock = tw_group_next(stack, sock, &packet.tuple, frame)));
	if (packet.protocol == TW_PROTO_UDP)
		poll->delivered = true;
	else
		poll->urgent = true;
	return true;
}
