// SPDX-License-Identifier: MIT
/*
 * The program's payloads wait in `staged`, each after its 16-bit length. They keep their
 * boundaries, so that logic's payloads can fall between two writes but never inside one that fits a
 * segment. A payload stays there until it is known to have left.
 */
#include <errno.h>

#include "stack/ate_parts.h"
#include "stack/output.h"

#define LENGTH_BYTES sizeof(uint16_t)
/* So that our own reflections can fill only a small part of the ring. */
#define MOST_UNREFLECTED 64
#define RETRY_US	 1000
#define REPORT_LOOKS	 100000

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

	if (!tw_ate_port_runs(sock))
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
	if (!stack->intent.by_module)
		tw_ate_of(sock)->cookie = stack->intent.cookie;
	return rung;
}

void tw_ate_ring_ack(struct tw_sock *sock)
{
	ring(sock, 0, 0);
}

bool tw_ate_in_queue(const struct tw_sock *sock)
{
	const struct tw_tx *tx = &tw_stack_of(sock)->senders[sock->shared.ate_port].tx;

	return tx->bytes && (uint16_t)(tx->cookie - tw_ate_of(sock)->cookie) <
				    tw_tx_outstanding(tx, tw_ate_port(sock));
}

/* The engine checks no window for the host. A payload larger than the whole window goes alone. */
static bool window_takes(const struct tw_sock *sock, uint16_t length)
{
	uint32_t unreflected = tw_ate_of(sock)->unreflected;
	int32_t room = (int32_t)(tw_tcp_send_limit(&sock->tcp) - tw_tcp_next_seq(&sock->tcp) -
				 unreflected);

	return room >= length || (room > 0 && !unreflected && !tw_tcp_queued(&sock->tcp));
}

void tw_ate_feed(struct tw_sock *sock, const struct tw_conn_io *io)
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
	ate->unseen = tw_min(ate->unseen, ate->unreflected);
	ate->host_bytes += payload_bytes;
	ate->progress_at = io->tcp.now;
}

void tw_ate_write_off(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);

	unstage(ate, io, ate->rung_count, ate->unreflected);
}

static bool is_staged_at(const struct tw_ate *ate, const struct tw_pool *pool, uint64_t position,
			 const struct tw_span *payload)
{
	for (size_t done = 0, part; done < payload->length; done += part) {
		const uint8_t *staged;

		part = payload->length - done;
		staged = tw_stream_span(pool, &ate->staged, position + done, &part);
		if (memcmp(staged, payload->data + done, part) != 0)
			return false;
	}
	return true;
}

/*
 * A reflection does not say whose payload it is, so the bytes must tell. The engine keeps the
 * host's payloads in order: those ahead of the match have left too, and must fit in the gaps.
 */
bool tw_ate_recognise(struct tw_sock *sock, const struct tw_conn_io *io,
		      const struct tw_span *payload)
{
	struct tw_ate *ate = tw_ate_of(sock);
	uint64_t position = ate->staged.head;

	for (uint32_t n = 0, passed = 0; n < ate->rung_count && passed <= ate->unseen; n++) {
		uint16_t length = length_at(ate, &io->pool, position);

		if (length == payload->length &&
		    is_staged_at(ate, &io->pool, position + LENGTH_BYTES, payload)) {
			ate->unseen -= passed;
			unstage(ate, io, n + 1, passed + length);
			return true;
		}
		passed += length;
		position += LENGTH_BYTES + length;
	}
	return false;
}

/* A card that is not held up reports a record within microseconds. */
static bool is_reported(const struct tw_sock *sock, uint16_t cookie)
{
	const struct tw_tx *tx = &tw_stack_of(sock)->senders[sock->shared.ate_port].tx;

	for (int look = 0; look < REPORT_LOOKS; look++)
		if (tw_tx_reported(tx, tw_ate_port(sock)) == cookie)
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

	tw_tx_rung(tx, tw_ate_port(sock), sizeof(struct tw_ate_record) + intent->length);
	return ring(sock, 0, 0) && tx->cookie == ack_cookie && is_reported(sock, ack_cookie) &&
	       tw_ate_engine_seq(sock) - tw_tcp_next_seq(&sock->tcp) <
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
	/* The death may have come between a gap and the note of it. */
	ate->unseen =
		sock->tcp.unknown_count ? ate->unreflected : tw_min(ate->unseen, ate->unreflected);
	ate->progress_at = io->tcp.now;
	if (ate->phase != TW_ATE_HANDSHAKE)
		tw_engine_resume(&ate->engine, tw_ate_port(sock));
}
