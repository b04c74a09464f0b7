// SPDX-License-Identifier: MIT
/*
 * A connection's life in the engine. The engine owns the send sequence number, and user logic may
 * use it at any moment. So the core never sends new data here. It learns of every payload, the
 * program's too, from its reflection, and keeps it for retransmission.
 */
#include <errno.h>

#include "stack/ate_parts.h"

/* The engine is taken to have stopped when two readings this far apart agree. */
#define STILL_US 1000

void tw_ate_attach(struct tw_sock *sock)
{
	*tw_ate_of(sock) = (struct tw_ate){ .phase = TW_ATE_HANDSHAKE };
	tw_in_order();
	sock->has_ate = true;
}

/*
 * After a reset, records may still be queued for the id. They cannot leave with the next owner's
 * headers: the port serves doorbells in order, and those are written only after its SYN has left.
 */
void tw_ate_detach(struct tw_sock *sock, const struct tw_conn_io *io)
{
	tw_ate_count_lost(sock);
	tw_stream_clear(&io->pool, &tw_ate_of(sock)->staged);
	sock->has_ate = false;
	tw_call_about(sock, TW_CALL_ATE_FREE);
}

/*
 * The engine cannot send options, so SACK blocks leave raw, numbered after the payloads that are
 * ahead of them. If logic has sent meanwhile the number is old and the peer ignores the segment,
 * which costs only a hint.
 */
static void send_blocks(struct tw_sock *sock, struct tw_segment segment)
{
	segment.seq += tw_ate_of(sock)->unreflected;
	tw_conn_send_raw(sock, &segment);
}

bool tw_ate_divert(struct tw_sock *sock, const struct tw_segment *segment)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (ate->phase == TW_ATE_HANDSHAKE || !tw_tcp_is_plain_ack(&sock->tcp, segment))
		return false;
	tw_engine_acknowledge(&ate->engine, tw_ate_port(sock), segment->ack, segment->window);
	if (segment->options.block_count)
		send_blocks(sock, *segment);
	/* A new acknowledgement is more than a hint, so the engine sends that in any case. */
	if (!segment->options.block_count || segment->ack != ate->last_ack)
		tw_ate_ring_ack(sock);
	ate->last_ack = segment->ack;
	return true;
}

static bool leads_through_engine(const struct tw_sock *sock)
{
	return sock->hop.state == TW_HOP_READY && sock->hop.port == sock->shared.ate_port;
}

static void write_registers(struct tw_sock *sock, const struct tw_conn_io *io)
{
	const struct tw_board *board = tw_board(tw_stack_of(sock));
	struct tw_ate *ate = tw_ate_of(sock);
	uint16_t window = tw_tcp_advertise(&sock->tcp, &io->tcp);
	uint8_t *port = tw_ate_port(sock);

	if (leads_through_engine(sock))
		tw_engine_address(&ate->engine, port, sock->hop.mac,
				  board->port[sock->hop.port].mac);
	tw_engine_acknowledge(&ate->engine, port, tw_tcp_ack_number(&sock->tcp), window);
	tw_engine_limit(&ate->engine, port, tw_tcp_send_limit(&sock->tcp));
	tw_engine_gate(&ate->engine, port, ate->phase == TW_ATE_LIVE);
}

void tw_ate_update(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (!tw_tcp_can_send(&sock->tcp))
		return;
	if (ate->phase == TW_ATE_HANDSHAKE) {
		/* The SYN-ACK can overtake the news that ARP has answered. */
		if (!leads_through_engine(sock))
			tw_hop_refresh(sock);
		if (!leads_through_engine(sock)) {
			tw_tcp_abort(&sock->tcp, &io->tcp, ECANCELED);
			return;
		}
		tw_engine_start(&ate->engine, tw_ate_port(sock), sock->shared.ate_id, &sock->tuple,
				tw_tcp_next_seq(&sock->tcp));
		ate->watch_at = io->tcp.now + TW_ATE_PATIENCE_US;
		tw_in_order();
		ate->phase = TW_ATE_LIVE;
	}
	if (!tw_ate_audit(sock, io))
		return;
	write_registers(sock, io);
	tw_ate_feed(sock, io);
	if (ate->rung_count)
		tw_sock_wake_by(sock, ate->progress_at + TW_ATE_PATIENCE_US);
}

/* True once the program's payloads have all left, or have been given up. */
static bool drained(struct tw_sock *sock, const struct tw_conn_io *io, bool discard)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (discard)
		return !ate->rung_count;
	if (tw_ate_staged(sock) && (tw_sock_notices(sock) & TW_NOTICE_RELEASED))
		tw_conn_limit_orphan(sock, io, ate->progress_at);
	return !tw_ate_staged(sock);
}

/* True once the engine holds still and its reflections have caught up, or never will. */
static bool stopped(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);
	uint32_t before = ate->last_seq;

	if (io->tcp.now - ate->read_at >= STILL_US) {
		ate->last_seq = tw_ate_engine_seq(sock);
		ate->read_at = io->tcp.now;
		if (ate->last_seq == before && tw_tcp_next_seq(&sock->tcp) == before &&
		    !ate->missing && !tw_ate_in_queue(sock))
			return true;
		/* A port that has restarted or gone reads as any number at all. */
		if (io->tcp.now - ate->progress_at >= TW_ATE_PATIENCE_US) {
			if (tw_ate_port_runs(sock))
				tw_ate_skip_to(sock, io, ate->last_seq);
			return true;
		}
	}
	tw_sock_wake_by(sock, ate->read_at + STILL_US);
	return false;
}

void tw_ate_shut_gate(struct tw_sock *sock)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (ate->phase != TW_ATE_LIVE)
		return;
	tw_engine_gate(&ate->engine, tw_ate_port(sock), false);
	ate->phase = TW_ATE_DRAINING;
}

bool tw_ate_stop(struct tw_sock *sock, const struct tw_conn_io *io, bool discard)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (ate->phase != TW_ATE_HANDSHAKE && tw_tcp_can_send(&sock->tcp)) {
		if (ate->phase == TW_ATE_DRAINING) {
			if (!drained(sock, io, discard))
				return false;
			tw_stream_clear(&io->pool, &ate->staged);
			ate->last_seq = tw_ate_engine_seq(sock);
			ate->read_at = ate->progress_at = io->tcp.now;
			tw_in_order();
			ate->phase = TW_ATE_STOPPING;
		}
		if (!stopped(sock, io))
			return false;
	}
	tw_ate_detach(sock, io);
	return true;
}

void tw_ate_abort(struct tw_sock *sock, const struct tw_conn_io *io, int error)
{
	tw_ate_shut_gate(sock);
	tw_ate_skip_to(sock, io, tw_ate_engine_seq(sock));
	tw_ate_write_off(sock, io);
	tw_tcp_abort(&sock->tcp, &io->tcp, error);
}
