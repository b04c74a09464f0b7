/* SPDX-License-Identifier: MIT */
/* The quickest way out for one TCP segment, to be inlined in its callers; see tcp/fast.h. */
#ifndef TW_STACK_SEND_NOW_H
#define TW_STACK_SEND_NOW_H

#include "stack/api.h"
#include "stack/conn.h"
#include "stack/output.h"
#include "stack/timer.h"
#include "tcp/fast.h"
#include "wire/build.h"

/* A whole record up to the payload, as struct tw_template holds it. */
struct tw_segment_record {
	struct tw_tx_record record;
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	struct tw_tcp_header tcp;
} __attribute__((packed, may_alias));

_Static_assert(sizeof(struct tw_segment_record) == sizeof(((struct tw_template *)0)->bytes),
	       "one line");

#define TW_SEGMENT_HEADERS (sizeof(struct tw_segment_record) + sizeof(struct tw_tcp_stamps))

/* The record may be write-combining, so nothing is read back from it. */
TW_INLINE void tw_segment_write(struct tw_segment_record *record, const struct tw_sock *sock,
				const struct tw_tx *tx, const void *data, uint32_t bytes,
				uint32_t option_bytes)
{
	uint32_t length = bytes << 8; /* as a big-endian word counts in a sum */
	uint64_t header_sum = sock->template.tcp_sum + length;
	__be32 seq, ack;
	__be16 window;

	tw_copy_fixed(record, sock->template.bytes, sizeof(*record));
	tw_tx_label(tx, record, sizeof(*record) + option_bytes + bytes);
	record->ip.total_length = tw_be16(TW_TCP_HEADERS_MIN + option_bytes + bytes);
	record->ip.checksum = tw_sum_finish(sock->template.ip_sum + length);
	record->tcp.seq = seq = tw_tcp_fast_seq(&sock->tcp);
	record->tcp.ack = ack = tw_tcp_fast_ack(&sock->tcp);
	record->tcp.window = window = tw_tcp_fast_window(&sock->tcp);
	header_sum += (uint64_t)seq + ack + window;
	if (option_bytes) {
		struct tw_tcp_stamps stamps =
			tw_tcp_fast_stamps(&sock->tcp, tw_stack_of(sock)->now);

		*(struct tw_tcp_stamps *)(record + 1) = stamps;
		header_sum += (uint64_t)stamps.value + stamps.echo;
	}
	record->tcp.checksum = tw_sum_finish(tw_copy_sum_inline(
		header_sum, (uint8_t *)(record + 1) + option_bytes, data, bytes));
}

/*
 * What tw_stack_settle() comes to when an answer has left and nothing else has happened. False,
 * with nothing done, unless that is so.
 */
TW_INLINE bool tw_settle_answer(struct tw_stack *stack, struct tw_sock *sock)
{
	const struct tw_tcp *tcp = &sock->tcp;

	if (sock->deferred != TW_DEFER_SEGMENTS || stack->deferred != sock->index ||
	    sock->next_deferred || tcp->due || !tw_tcp_has_room(tcp) ||
	    !(sock->shared.state & TW_STATE_WRITABLE) || tw_load(stack->arena.attention))
		return false;
	sock->deferred = 0;
	tw_store(stack->deferred, 0);
	tw_store(sock->shared.unacked, tw_tcp_queued(tcp));
	tw_timer_need(sock, tw_tcp_sent_deadline(tcp));
	tw_store(stack->arena.deadline, tw_sock_at(stack, stack->timers[1])->timer_at);
	return true;
}

/* All that follows the doorbell. */
TW_INLINE void tw_send_keep_books(struct tw_sock *sock, struct tw_sender *sender, const void *data,
				  uint32_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint64_t now = tw_stack_clock(stack);
	struct tw_conn_io io;

	tw_sock_touch(sock);
	tw_stack_attend_at(stack, now);
	tw_stack_set_time(stack, now);
	/* Not tw_conn_begin(): no change of route may come between the segment and its entry. */
	tw_conn_io(sock, &io);
	tw_tcp_sent_fast(&sock->tcp, &io.tcp, data, bytes);
	/* Only now, since recovery needs the record until the bytes have been kept. */
	tw_record_rung(stack, sender, tw_port(stack, sock->hop.port),
		       offsetof(struct tw_segment_record, tcp) +
			       tw_tcp_fast_header_length(&sock->tcp) + bytes);
	/* A program that only sends must still hear its acknowledgements. */
	if (tw_unlikely(!tw_settle_answer(stack, sock))) {
		tw_sock_defer(sock);
		tw_stack_run_all(stack);
	}
}

/* The copy for retransmission comes after the doorbell, and may straddle two chunks. */
TW_INLINE bool tw_may_send_now(struct tw_sock *sock, const struct tw_tx *tx, size_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_pool pool = tw_pool_of(stack);

	return sock->template.hop_version == tw_load(tw_board(stack)->hop_version) &&
	       !tw_sock_notices(sock) && tw_tcp_may_send(&sock->tcp, bytes) &&
	       TW_SEGMENT_HEADERS + bytes <= tx->room && tw_pool_has(&pool, 2);
}

/* False, with nothing sent, if tw_send() is needed. */
TW_INLINE bool tw_send_now(struct tw_handle handle, const void *data, size_t bytes)
{
	struct tw_sock *sock = handle.sock;
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_sender *sender;
	const struct tw_tx *tx;
	uint8_t *port;

	if (tw_unlikely(bytes - 1 >= tw_load(sock->tcp.mss)))
		return false;
	tw_lock(stack);
	sender = &stack->senders[sock->hop.port];
	tw_pin(sender);
	tx = &sender->tx;
	port = tw_port(stack, sock->hop.port);
	if (tw_unlikely(!tw_handle_valid(handle) || !tw_may_send_now(sock, tx, bytes))) {
		tw_unlock(stack);
		return false;
	}
	if (tw_tcp_fast_stamped(&sock->tcp))
		tw_segment_write((void *)(port + tx->next), sock, tx, data, bytes,
				 sizeof(struct tw_tcp_stamps));
	else
		tw_segment_write((void *)(port + tx->next), sock, tx, data, bytes, 0);
	tw_tcp_ringing(&sock->tcp, bytes);
	tw_tx_ring(tx, port);
	tw_send_keep_books(sock, sender, data, bytes);
	tw_unlock(stack);
	return true;
}

#endif
