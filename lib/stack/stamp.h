/* SPDX-License-Identifier: MIT */
/*
 * Timestamps; see uapi/stamp.h. A socket that wants them takes the general paths, so that the fast
 * ones pay only a test. Those of sends go to the kernel socket's error queue, after the doorbell.
 */
#ifndef TW_STACK_STAMP_H
#define TW_STACK_STAMP_H

#include "stack/sock.h"

static inline uint32_t tw_stamps_wanted(const struct tw_sock *sock)
{
	return tw_load(sock->shared.options.stamps);
}

/* CLOCK_REALTIME */
uint64_t tw_stamp_now(void);

/* Receiving: stamp_input.c. */

/* The hardware's part is there whatever SIOCSHWTSTAMP has said. */
struct tw_stamp tw_stamp_frame(const struct tw_stack *stack, const struct tw_frame *frame);
/* What a reader is to be told of it. */
struct tw_stamp tw_stamp_arrival(const struct tw_stack *stack, const struct tw_frame *frame);
/* Before a connection is given the frame's segment. */
void tw_stamp_segment(struct tw_sock *sock, const struct tw_frame *frame);
/* The bytes that come from now on have none. */
void tw_stamp_no_more(struct tw_sock *sock);

static inline struct tw_stamp_run *tw_stamp_runs(const struct tw_sock *sock)
{
	return tw_stack_at(tw_stack_of(sock), TW_ARENA_STAMPS + sock->index * TW_STAMPS_BYTES);
}

/* Sending: stamp_output.c. All but the first need TW_STAMP_TX. */

/* After a change of a connection's options. */
void tw_stamps_follow(struct tw_sock *sock);

/* A frame on its way out by the socket's hop. */
struct tw_departure {
	struct tw_stamp stamp;
	uint32_t sent;
	bool by_card; /* the card is to stamp it */
};

struct tw_departure tw_stamp_leaving(struct tw_sock *sock);
void tw_stamp_datagram_left(struct tw_sock *sock, struct tw_departure departure);

/* The program has finished a write. */
void tw_stamp_write(struct tw_sock *sock);
/* The same, when its last byte may have left already. */
void tw_stamp_write_late(struct tw_sock *sock);
/* Whether sending the bytes before `seq` completes one. */
bool tw_stamp_due(const struct tw_sock *sock, uint32_t seq);
void tw_stamp_segment_left(struct tw_sock *sock, uint32_t seq, struct tw_departure departure);
/* The engine has sent more of the program's bytes, before `seq`. `frame` may be NULL. */
void tw_stamp_reflected(struct tw_sock *sock, uint32_t seq, const struct tw_frame *frame);
void tw_stamp_acknowledged(struct tw_sock *sock);

#endif
