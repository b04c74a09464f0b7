/* SPDX-License-Identifier: MIT */
/* Connections whose new data the card's engine sends. All but attach need sock->has_ate. */
#ifndef TW_STACK_ATE_H
#define TW_STACK_ATE_H

#include "stack/conn.h"

static inline struct tw_ate *tw_ate_of(const struct tw_sock *sock)
{
	return &tw_stack_of(sock)->ates[sock->shared.ate_port % TW_MAX_PORTS]
				       [(uint16_t)sock->shared.ate_id % TW_ATE_IDS];
}

/* Before the handshake. */
void tw_ate_attach(struct tw_sock *sock);
/* Shuts the gate and frees the id, whatever is under way. */
void tw_ate_detach(struct tw_sock *sock, const struct tw_conn_io *io);

/* Starts the engine after the handshake, keeps its registers current and feeds it payloads. */
void tw_ate_update(struct tw_sock *sock, const struct tw_conn_io *io);

/* Stops the logic for good. The program's payloads still go. */
void tw_ate_shut_gate(struct tw_sock *sock);

/*
 * With the gate shut, works towards the point where nothing more can be sent and the core knows of
 * all that was, so that FIN or RST can have the right number. Returns true, having detached, once
 * it is there.
 */
bool tw_ate_stop(struct tw_sock *sock, const struct tw_conn_io *io, bool discard);

/* Queues one payload from the program, whatever the room. Returns its length or -ENOBUFS. */
ssize_t tw_ate_stage(struct tw_sock *sock, const struct tw_conn_io *io, struct tw_cursor *data);
size_t tw_ate_staged(const struct tw_sock *sock);
size_t tw_ate_room(const struct tw_sock *sock);
bool tw_ate_writable(const struct tw_sock *sock);

/* A segment that the engine sent, as the ring reflects it. */
void tw_ate_reflection(struct tw_sock *sock, const struct tw_segment *segment,
		       const struct tw_frame *frame);
/* Before the core sees a segment from the peer, which may acknowledge bytes that we never saw. */
void tw_ate_check_ack(struct tw_sock *sock, const struct tw_conn_io *io,
		      const struct tw_segment *segment);
/* Has the engine send a segment of the core's, if it is one that needs the engine's number. */
bool tw_ate_divert(struct tw_sock *sock, const struct tw_segment *segment);

/* For recovery: counts again what has been rung, from `rung_to`. */
void tw_ate_resume(struct tw_sock *sock, const struct tw_conn_io *io);
/*
 * Then, for TW_STEP_RING. The engine gives a payload new numbers each time, so it must be rung
 * exactly once. False if there is no telling whether it has been.
 */
bool tw_ate_finish_ring(struct tw_sock *sock, const struct tw_conn_io *io);
/* Resets a live connection at the engine's number, without waiting for reflections. */
void tw_ate_abort(struct tw_sock *sock, const struct tw_conn_io *io, int error);
/* The bytes of the payloads from `position` of `staged` on. */
size_t tw_ate_staged_since(const struct tw_sock *sock, uint64_t position);

#endif
