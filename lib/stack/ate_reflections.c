// SPDX-License-Identifier: MIT
/*
 * Learning what the engine has sent. Reflections can be late, out of order or lost. A later one,
 * the peer's ACK or the engine's own number then shows a gap, which the core holds as bytes that it
 * does not know. Nothing is ever guessed into a gap: either its reflection turns up, or the peer
 * acknowledges it, or the core resets the connection.
 */
#include <errno.h>

#include "stack/ate_parts.h"
#include "stack/stamp.h"

/* How long payloads that may have left in a gap hold up those behind them. */
#define LATE_US 10000
/* A reflection that is this late counts as lost. */
#define LOST_US 100000
/* Only the engine's number shows that logic's last payload was lost both ways. */
#define WATCH_US 1000000
/* So that many idle connections share a few wake-ups. */
#define WATCH_GRAIN_US 65536

static void watch_by(struct tw_ate *ate, uint64_t when)
{
	ate->watch_at = tw_min(ate->watch_at, when);
}

void tw_ate_skip_to(struct tw_sock *sock, const struct tw_conn_io *io, uint32_t seq)
{
	struct tw_ate *ate = tw_ate_of(sock);
	uint32_t gap = seq - tw_tcp_next_seq(&sock->tcp);

	if ((int32_t)gap <= 0 || tw_tcp_sent_unknown(&sock->tcp, &io->tcp, gap))
		return;
	ate->unseen = tw_min(ate->unseen + gap, ate->unreflected);
	ate->missing += gap;
	ate->gap_at = io->tcp.now;
	watch_by(ate, io->tcp.now + LOST_US);
}

void tw_ate_count_lost(struct tw_sock *sock)
{
	struct tw_ate *ate = tw_ate_of(sock);

	tw_stack_of(sock)->counters.ate_reflections_lost += ate->missing != 0;
	ate->missing = 0;
}

/* Returns how many of its bytes lie before the core's next number. */
static uint32_t take_late(struct tw_sock *sock, const struct tw_conn_io *io,
			  const struct tw_segment *segment)
{
	const struct tw_span *payload = &segment->payload[0];
	struct tw_ate *ate = tw_ate_of(sock);
	uint32_t late =
		tw_min(tw_tcp_next_seq(&sock->tcp) - segment->seq, (uint32_t)payload->length);

	tw_stack_of(sock)->counters.ate_reflections_late++;
	ate->missing -= tw_min(late, ate->missing);
	tw_tcp_learn(&sock->tcp, &io->tcp, segment->seq, payload->data, late);
	return late;
}

void tw_ate_reflection(struct tw_sock *sock, const struct tw_segment *segment,
		       const struct tw_frame *frame)
{
	const struct tw_span *payload = &segment->payload[0];
	struct tw_ate *ate = tw_ate_of(sock);
	struct tw_conn_io io;
	uint32_t late = 0;

	tw_conn_begin(sock, &io);
	tw_sock_defer(sock);
	if (ate->phase == TW_ATE_HANDSHAKE || !payload->length)
		return;
	tw_stack_of(sock)->counters.ate_reflections++;
	if (tw_seq_before(segment->seq, tw_tcp_next_seq(&sock->tcp)))
		late = take_late(sock, &io, segment);
	else
		tw_ate_skip_to(sock, &io, segment->seq);
	/* What is late can only be a payload that a gap has made room for. */
	if (late <= ate->unseen && tw_ate_recognise(sock, &io, payload) &&
	    (sock->stamping & TW_STAMP_TX))
		tw_stamp_reflected(sock, segment->seq + payload->length, frame);
	/* Last, so that it can have a chunk that the staged copy has given back. */
	if (segment->seq + late == tw_tcp_next_seq(&sock->tcp))
		tw_tcp_sent(&sock->tcp, &io.tcp, payload->data + late, payload->length - late);
}

/* The engine's number is the authority on an ACK that seems to come from the future. */
void tw_ate_check_ack(struct tw_sock *sock, const struct tw_conn_io *io,
		      const struct tw_segment *segment)
{
	if (tw_ate_of(sock)->phase != TW_ATE_HANDSHAKE && (segment->flags & TW_TCP_ACK) &&
	    tw_seq_after(segment->ack, tw_tcp_next_seq(&sock->tcp)) &&
	    !tw_seq_after(segment->ack, tw_ate_engine_seq(sock)))
		tw_ate_skip_to(sock, io, segment->ack);
}

/* Lets go of the rung payloads if the engine's number has room for them all. */
static bool have_all_left(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);

	tw_ate_skip_to(sock, io, tw_ate_engine_seq(sock));
	if (ate->unseen < ate->unreflected)
		return false;
	tw_ate_write_off(sock, io);
	if (sock->stamping & TW_STAMP_TX)
		tw_stamp_reflected(sock, tw_tcp_next_seq(&sock->tcp), NULL);
	return true;
}

/*
 * Payloads that have not come back were either sent unseen or dropped by a port that stopped. After
 * a drop the stream cannot go on: ringing them again might send them twice.
 */
static bool audit_rung(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);
	uint64_t waited = io->tcp.now - ate->progress_at;
	bool overdue = waited >= TW_ATE_PATIENCE_US || !tw_ate_port_runs(sock);
	bool likely_gone = ate->unseen && waited >= LATE_US && !tw_ate_in_queue(sock);

	if ((overdue || likely_gone) && have_all_left(sock, io))
		return true;
	if (overdue) {
		tw_stack_of(sock)->counters.drop_ate_payloads++;
		tw_ate_write_off(sock, io);
		tw_tcp_abort(&sock->tcp, &io->tcp, ECONNABORTED);
	} else if (ate->unseen) {
		tw_sock_wake_by(sock, io->tcp.now + LATE_US);
	}
	return !overdue;
}

/* What the engine had sent at one look should have been reflected by the next. */
static void watch(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (io->tcp.now - ate->gap_at >= LOST_US)
		tw_ate_count_lost(sock);
	ate->watch_at = (io->tcp.now + WATCH_US) | (WATCH_GRAIN_US - 1);
	if (ate->watched_ahead)
		tw_ate_skip_to(sock, io, ate->watched_seq);
	ate->watched_seq = tw_ate_engine_seq(sock);
	ate->watched_ahead = tw_ate_port_runs(sock) &&
			     tw_seq_after(ate->watched_seq, tw_tcp_next_seq(&sock->tcp));
	if (ate->watched_ahead || ate->missing)
		watch_by(ate, io->tcp.now + LOST_US);
}

bool tw_ate_audit(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_ate *ate = tw_ate_of(sock);

	if (ate->rung_count && !audit_rung(sock, io))
		return false;
	if (io->tcp.now >= ate->watch_at)
		watch(sock, io);
	tw_sock_wake_by(sock, ate->watch_at);
	return true;
}
