/* SPDX-License-Identifier: MIT */
/* Frames from the rings and the backlog, to their sockets. */
#ifndef TW_STACK_INPUT_H
#define TW_STACK_INPUT_H

#include "stack/message.h"
#include "stack/sock.h"

/* One poll handles no more frames than this, so that answers and timers are not held up. */
#define TW_BATCH 64

/*
 * A glance ends at a segment that has more behind it, so that the rest can go straight into the
 * reader's buffer. That holds up other sockets' frames, so it happens only this often, until the
 * reader has caught up or has taken TW_GULP bytes at once.
 */
#define TW_GLANCES 4
#define TW_GULP	   (32 * 1024L)

/* What a poll is for, and what it found. */
struct tw_poll {
	struct tw_sock *reader; /* a socket with nothing queued, whose caller is waiting, or NULL */
	struct tw_message *message;
	ssize_t received; /* into the message; -EAGAIN if nothing was */
	bool delivered;	  /* data was handed over, and its bookkeeping can wait */
	bool urgent;	  /* something came whose bookkeeping cannot */
	bool direct_only; /* take only a whole message for the reader: a datagram, or PSH */
	bool glancing;	  /* the caller only wants to know what is readable: see TW_GLANCES */
	bool seen_enough;
};

/* Reads the backlog, and moves the cursors on to where the driver is. */
void tw_input_backlog(struct tw_stack *stack, struct tw_poll *poll);
void tw_input_rings(struct tw_stack *stack, struct tw_poll *poll);

/*
 * The general case: any frame that tw_flow_of() has led to `sock`. False if it is left to the
 * driver: it was overwritten, or lies in the stack's own ring and turns out to be somebody else's.
 */
bool tw_input_parse(struct tw_sock *sock, const struct tw_frame *frame, struct tw_poll *poll);

static inline bool tw_frame_is_reflection(const struct tw_stack *stack,
					  const struct tw_frame *frame)
{
	return frame->tag == TW_TAG_REFLECTION &&
	       tw_board(stack)->port[tw_frame_port(frame)].has_ate;
}

static inline bool tw_frame_is_for_group(const uint8_t *frame)
{
	return frame[0] & 1;
}

static inline void tw_input_want_backlog(struct tw_stack *stack)
{
	__atomic_fetch_or(&stack->arena.attention, TW_ATTEND_BACKLOG, __ATOMIC_RELAXED);
}

#endif
