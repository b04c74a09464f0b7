// SPDX-License-Identifier: MIT
/*
 * The engine owns the send sequence number, and user logic may use it at any moment. So the core
 * never sends new data here. It learns of every payload, the program's too, from its reflection,
 * and keeps it for retransmission.
 *
 * The program's payloads wait in `staged`, each after its 16-bit length. They keep their
 * boundaries, so that logic's payloads can fall between two writes but never inside one that fits a
 * segment. A payload stays there until its reflection shows that it has left.
 */
#include "stack/ate.h"

#include <errno.h>

#include "stack/output.h"

#define LENGTH_BYTES sizeof(uint16_t)
/* So that our own reflections can fill only a small part of the ring. */
#define MOST_UNREFLECTED 64
/* The engine is taken to have stopped when two readings this far apart agree. */
#define STILL_US 1000
#define RETRY_US 1000
/* A reflection that is this late is lost. */
#define REFLECTION_US 1000000
#define REPORT_LOOKS  100000

static uint8_t *port_of(const struct tw_sock *sock)
{
	return tw_port(tw_stack_of(sock), sock->shared.ate_port);
}

static bool port_runs(const struct tw_sock *sock)
{
	return tw_load(tw_stack_of(sock)->arena.ports_here) >> sock->shared.ate_port & 1;
}

void tw_ate_attach(struct tw_sock *sock)
{
	*tw_ate_of(sock) = (struct tw_ate){ .phase = TW_ATE_HANDSHAKE };
	tw_in_order();
	sock->has_ate = true;
}

void tw_ate_detach(struct tw_sock *sock, const struct tw_conn_io *io)
{
	tw_stream_clear(&io->pool, &tw_ate_of(sock)->staged);
	sock->has_ate = false;
	tw_call_about(sock, TW_CALL_ATE_FREE);
}

size_t tw_ate_staged(const struct tw_sock *sock)
{
	return tw_stream_length(&tw_ate_of(sock)->staged);
}

size_t tw_ate_room(const struct tw_sock *sock)
{
	size_t room = tw_tcp_send_room(&sock->tcp);

	/* Payloads have been discarded, and later ones would follow a gap. */
	if (tw_ate_of(sock)->phase == TW_ATE_STOPPING)
		return 0;
	return room - tw_min(room, tw_ate_staged(sock));
}

bool tw_ate_writable(const struct tw_sock *sock)
{
	return tw_tcp_can_send(&sock->tcp) && 3 * tw_ate_room(sock) >= sock->tcp.send_limit;
}

ssize_t tw_ate_stage(struct tw_sock *sock, const struct tw_conn_io *io, struct tw_cursor *data)
{
	struct tw_stream *staged = &tw_ate_of(sock)->staged;
	uint16_t length = tw_min(data->left, (size_t)sock->tcp.mss);

	if (tw_stream_reserve(&io->pool, staged, staged->tail + LENGTH_BYTES + length))
		return -ENOBUFS;
	tw_stream_write(&io->pool, staged, 0, &length, LENGTH_BYTES);
	for (size_t done = 0, part; done < length; done += part) {
		part = tw_cursor_span(data, length - done);
		tw_stream_write(&io->pool, staged, LENGTH_BYTES + done, data->at, part);
		tw_cursor_advance(data, part);
	}
	tw_stream_commit(staged, LENGTH_BYTES + length);
	return length;
}

static uint16_t length_at(const struct tw_ate *ate, const struct tw_pool *pool, uint64_t position)
{
	uint16_t length;

	tw_stream_copy(pool, &ate->staged, position, &length, LENGTH_BYTES);
	return length;
}

/* Gives the engine the `length` staged bytes at `position`; none makes a pure ACK. */
static bool ring(struct tw_sock *sock, uint64_t position, uint16_t length)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_pool pool = tw_pool_of(stack);
	unsigned int port = sock->shared.ate_port;
	struct tw_ate_record *record;
	uint64_t sum = 0;
	bool rung;

	if (!port_runs(sock))
		return false;
	record = (void *)tw_record_begin(stack, port, sizeof(*record) + length, TW_RECORD_ATE);
	for (size_t done = 0, part; done < length; done += part) {
		const uint8_t *from;

		part = length - done;
		from = tw_stream_span(&pool, &tw_ate_of(sock)->staged, position + done, &part);
		sum = tw_sum_add(
			sum, tw_sum_shift(tw_copy_sum((uint8_t *)(record + 1) + done, from, part),
					  done));
	}
	record->sum = tw_be16(tw_sum_fold(sum));
	record->id = sock->shared.ate_id;
	memset(record->reserved, 0, sizeof(record->reserved));
	if (!length)
		return tw_record_end(stack, port, (uint8_t *)record, sizeof(*record));

	stack->intent.cookie = stack->senders[port].tx.cookie + 1;
	stack->intent.length = length;
	stack->intent.in_doubt = false;
	stack->intent.by_module = (uint8_t *)record == stack->arena.scratch;
	tw_step_begin(stack, TW_STEP_RING, position + length);
	rung = tw_record_end(stack, port, (uint8_t *)record, sizeof(*record) + length);
	if (rung)
		tw_ate_of(sock)->rung_to = position + length;
	tw_step_end(stack);
	return rung;
}

/* The engine checks no window for the host. A payload larger than the whole window goes alone. */
static bool window_takes(const struct tw_sock *sock, uint16_t length)
{
	uint32_t unreflected = tw_ate_of(sock)->unreflected;
	int32_t room = (int32_t)(tw_tcp_send_limit(&sock->tcp) - tw_tcp_next_seq(&sock->tcp) -
				 unreflected);

	return room >= length || (room > 0 && !unreflected && !tw_tcp_queued(&sock->tcp));
}

static void feed(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);

	while (ate->rung_bytes < tw_ate_staged(sock) && ate->rung_count < MOST_UNREFLECTED) {
		uint64_t position = ate->staged.head + ate->rung_bytes;
		uint16_t length = length_at(ate, &io->pool, position);

		if (!window_takes(sock, length))
			return;
		if (!ring(sock, position + LENGTH_BYTES, length)) {
			tw_sock_wake_by(sock, io->tcp.now + RETRY_US);
			return;
		}
		if (!ate->rung_count++)
			ate->progress_at = io->tcp.now;
		ate->rung_bytes += LENGTH_BYTES + length;
		ate->unreflected += length;
	}
}

static void unstage(struct tw_ate *ate, const struct tw_conn_io *io, uint32_t records,
		    uint32_t payload_bytes)
{
	uint32_t bytes = records * LENGTH_BYTES + payload_bytes;

	tw_stream_consume(&ate->staged, ate->staged.head, bytes);
	tw_stream_trim(&io->pool, &ate->staged, false);
	ate->rung_bytes -= bytes;
	ate->rung_count -= records;
	ate->unreflected -= payload_bytes;
	ate->progress_at = io->tcp.now;
}

/*
 * The engine has got as far as `seq` without our seeing it all. There is no telling which payloads
 * those were, so none that was rung is waited for any longer.
 */
static void skip_to(struct tw_sock *sock, const struct tw_conn_io *io, uint32_t seq)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (tw_seq_after(seq, tw_tcp_next_seq(&sock->tcp))) {
		tw_stack_of(sock)->counters.ate_reflections_lost++;
		tw_tcp_sent_unknown(&sock->tcp, &io->tcp, seq - tw_tcp_next_seq(&sock->tcp));
	}
	unstage(ate, io, ate->rung_count, ate->unreflected);
}

static bool is_oldest_rung(const struct tw_ate *ate, const struct tw_pool *pool,
			   const struct tw_span *payload)
{
	uint64_t position = ate->staged.head + LENGTH_BYTES;

	if (!ate->rung_count || length_at(ate, pool, ate->staged.head) != payload->length)
		return false;
	for (size_t done = 0, part; done < payload->length; done += part) {
		const uint8_t *staged;

		part = payload->length - done;
		staged = tw_stream_span(pool, &ate->staged, position + done, &part);
		if (memcmp(staged, payload->data + done, part) != 0)
			return false;
	}
	return true;
}

void tw_ate_reflection(struct tw_sock *sock, const struct tw_segment *segment)
{
	const struct tw_span *payload = &segment->payload[0];
	struct tw_ate *ate = tw_ate_of(sock);
	struct tw_conn_io io;

	tw_conn_begin(sock, &io);
	tw_sock_defer(sock);
	if (ate->phase == TW_ATE_HANDSHAKE || !payload->length ||
	    tw_seq_before(segment->seq, tw_tcp_next_seq(&sock->tcp)))
		return;
	tw_stack_of(sock)->counters.ate_reflections++;
	if (segment->seq != tw_tcp_next_seq(&sock->tcp))
		skip_to(sock, &io, segment->seq);
	if (is_oldest_rung(ate, &io.pool, payload)) {
		ate->host_bytes += payload->length;
		unstage(ate, &io, 1, payload->length);
	} else {
		ate->logic_bytes += payload->length;
	}
	/* Last, so that it can have a chunk that the staged copy has given back. */
	tw_tcp_sent(&sock->tcp, &io.tcp, payload->data, payload->length, false);
}

/* A reflection precedes its ACK in the ring, so an ACK from the future means that one was lost. */
void tw_ate_check_ack(struct tw_sock *sock, const struct tw_conn_io *io,
		      const struct tw_segment *segment)
{
	const struct tw_ate *ate = tw_ate_of(sock);

	if (ate->phase != TW_ATE_HANDSHAKE && (segment->flags & TW_TCP_ACK) &&
	    tw_seq_after(segment->ack, tw_tcp_next_seq(&sock->tcp)) &&
	    !tw_seq_after(segment->ack, tw_engine_next_seq(&ate->engine, port_of(sock))))
		skip_to(sock, io, segment->ack);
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
	tw_engine_acknowledge(&ate->engine, port_of(sock), segment->ack, segment->window);
	if (segment->options.block_count)
		send_blocks(sock, *segment);
	/* A new acknowledgement is more than a hint, so the engine sends that in any case. */
	if (!segment->options.block_count || segment->ack != ate->last_ack)
		ring(sock, 0, 0);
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
	uint8_t *port = port_of(sock);

	if (leads_through_engine(sock))
		tw_engine_address(&ate->engine, port, sock->hop.mac,
				  board->port[sock->hop.port].mac);
	tw_engine_acknowledge(&ate->engine, port, tw_tcp_ack_number(&sock->tcp), window);
	tw_engine_limit(&ate->engine, port, tw_tcp_send_limit(&sock->tcp));
	tw_engine_gate(&ate->engine, port, ate->phase == TW_ATE_LIVE);
}

/*
 * Payloads that have not come back were either sent unseen or dropped by a port that stopped. After
 * a drop the stream cannot go on: ringing them again might send them twice.
 */
static bool account_for_rung(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);
	uint32_t seq = tw_engine_next_seq(&ate->engine, port_of(sock));
	bool sent = seq - tw_tcp_next_seq(&sock->tcp) >= ate->unreflected;

	skip_to(sock, io, seq);
	if (!sent) {
		tw_stack_of(sock)->counters.drop_ate_payloads++;
		tw_tcp_abort(&sock->tcp, &io->tcp, ECONNABORTED);
	}
	return sent;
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
		tw_engine_start(&ate->engine, port_of(sock), sock->shared.ate_id, &sock->tuple,
				tw_tcp_next_seq(&sock->tcp));
		tw_in_order();
		ate->phase = TW_ATE_LIVE;
	}
	if (ate->rung_count &&
	    (io->tcp.now - ate->progress_at >= REFLECTION_US || !port_runs(sock)) &&
	    !account_for_rung(sock, io))
		return;
	write_registers(sock, io);
	feed(sock, io);
	if (ate->rung_count)
		tw_sock_wake_by(sock, ate->progress_at + REFLECTION_US);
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
		ate->last_seq = tw_engine_next_seq(&ate->engine, port_of(sock));
		ate->read_at = io->tcp.now;
		if (ate->last_seq == before && tw_tcp_next_seq(&sock->tcp) == before)
			return true;
		/* A port that has restarted or gone reads as any number at all. */
		if (io->tcp.now - ate->progress_at >= REFLECTION_US) {
			if (port_runs(sock))
				skip_to(sock, io, ate->last_seq);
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
	tw_engine_gate(&ate->engine, port_of(sock), false);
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
			ate->last_seq = tw_engine_next_seq(&ate->engine, port_of(sock));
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

/* A card that is not held up reports a record within microseconds. */
static bool is_reported(const struct tw_sock *sock, uint16_t cookie)
{
	const struct tw_tx *tx = &tw_stack_of(sock)->senders[sock->shared.ate_port].tx;

	for (int look = 0; look < REPORT_LOOKS; look++)
		if (tw_tx_reported(tx, port_of(sock)) == cookie)
			return true;
	return false;
}

/*
 * A record without a report may only be waiting its turn. Once a pure ACK that was rung after it
 * has left, the engine's number tells: logic can add to that, but not take from it.
 */
static bool was_never_rung(struct tw_sock *sock, const struct tw_intent *intent)
{
	struct tw_tx *tx = &tw_stack_of(sock)->senders[sock->shared.ate_port].tx;
	const struct tw_ate *ate = tw_ate_of(sock);
	const uint16_t ack_cookie = intent->cookie + 1;

	tw_tx_rung(tx, port_of(sock), sizeof(struct tw_ate_record) + intent->length);
	return ring(sock, 0, 0) && tx->cookie == ack_cookie && is_reported(sock, ack_cookie) &&
	       tw_engine_next_seq(&ate->engine, port_of(sock)) - tw_tcp_next_seq(&sock->tcp) <
		       ate->unreflected + intent->length;
}

bool tw_ate_finish_ring(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_intent *intent = &stack->intent;
	uint16_t booked = stack->senders[sock->shared.ate_port].tx.cookie;

	if (intent->in_doubt)
		return false;
	if (intent->by_module ? stack->arena.call.result >= 0
			      : booked == intent->cookie || is_reported(sock, intent->cookie)) {
		tw_ate_of(sock)->rung_to = intent->position;
		tw_ate_resume(sock, io);
		return true;
	}
	if (intent->by_module)
		return true;
	intent->in_doubt = true;
	tw_in_order();
	return was_never_rung(sock, intent);
}

void tw_ate_abort(struct tw_sock *sock, const struct tw_conn_io *io, int error)
{
	tw_ate_shut_gate(sock);
	skip_to(sock, io, tw_engine_next_seq(&tw_ate_of(sock)->engine, port_of(sock)));
	tw_tcp_abort(&sock->tcp, &io->tcp, error);
}

size_t tw_ate_staged_since(const struct tw_sock *sock, uint64_t position)
{
	const struct tw_ate *ate = tw_ate_of(sock);
	struct tw_pool pool = tw_pool_of(tw_stack_of(sock));
	size_t bytes = 0;

	for (uint16_t length; position < ate->staged.tail; position += LENGTH_BYTES + length)
		bytes += length = length_at(ate, &pool, position);
	return bytes;
}

void tw_ate_resume(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);

	ate->rung_bytes = ate->rung_count = ate->unreflected = 0;
	while (ate->staged.head + ate->rung_bytes < ate->rung_to) {
		uint16_t length = length_at(ate, &io->pool, ate->staged.head + ate->rung_bytes);

		ate->rung_count++;
		ate->rung_bytes += LENGTH_BYTES + length;
		ate->unreflected += length;
	}
	ate->progress_at = io->tcp.now;
	if (ate->phase != TW_ATE_HANDSHAKE)
		tw_engine_resume(&ate->engine, port_of(sock));
}
