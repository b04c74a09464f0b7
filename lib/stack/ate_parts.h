/* SPDX-License-Identifier: MIT */
/* How the files of stack/ate.h call each other. */
#ifndef TW_STACK_ATE_PARTS_H
#define TW_STACK_ATE_PARTS_H

#include "stack/ate.h"

/* After this long the engine's own number counts, whatever has been reflected. */
#define TW_ATE_PATIENCE_US 1000000

static inline uint8_t *tw_ate_port(const struct tw_sock *sock)
{
	return tw_port(tw_stack_of(sock), sock->shared.ate_port);
}

static inline bool tw_ate_port_runs(const struct tw_sock *sock)
{
	return tw_load(tw_stack_of(sock)->arena.ports_here) >> sock->shared.ate_port & 1;
}

/* Reads a register. */
static inline uint32_t tw_ate_engine_seq(const struct tw_sock *sock)
{
	return tw_engine_next_seq(&tw_ate_of(sock)->engine, tw_ate_port(sock));
}

/* ate_payloads.c */

void tw_ate_ring_ack(struct tw_sock *sock);
/* Gives the engine what the window allows. */
void tw_ate_feed(struct tw_sock *sock, const struct tw_conn_io *io);
/* Whether a payload is still in the card's queue of doorbells. */
bool tw_ate_in_queue(const struct tw_sock *sock);
/* If the engine has just been seen to send one of the program's payloads, lets go of it. */
bool tw_ate_recognise(struct tw_sock *sock, const struct tw_conn_io *io,
		      const struct tw_span *payload);
/* Lets go of all that were rung. */
void tw_ate_write_off(struct tw_sock *sock, const struct tw_conn_io *io);

/* ate_reflections.c */

/* The engine has got as far as `seq` without our seeing it all. */
void tw_ate_skip_to(struct tw_sock *sock, const struct tw_conn_io *io, uint32_t seq);
/* Deals with reflections that are overdue. False if that has ended the connection. */
bool tw_ate_audit(struct tw_sock *sock, const struct tw_conn_io *io);
/* Stops waiting for the reflections of a gap. */
void tw_ate_count_lost(struct tw_sock *sock);

#endif
