// SPDX-License-Identifier: MIT
/* A connection's segments on their way to the card. */
#include "stack/ate.h"
#include "stack/conn.h"
#include "stack/delegate.h"
#include "stack/output.h"
#include "stack/stamp.h"
#include "tcp/fast.h"
#include "wire/build.h"

/* A whole record up to the payload, as struct tw_template holds it. */
struct plain_record {
	struct tw_tx_record record;
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	struct tw_tcp_header tcp;
} __attribute__((packed, may_alias));

_Static_assert(sizeof(struct plain_record) == sizeof(((struct tw_template *)0)->bytes), "one line");

#define LONGEST_HEADERS (sizeof(struct plain_record) + sizeof(struct tw_tcp_stamps))

void tw_conn_send_raw(struct tw_sock *sock, const struct tw_segment *segment)
{
	const struct tw_options *options = &sock->shared.options;
	uint32_t headers = tw_tcp_headers_length(segment);
	uint8_t *packet;

	packet = tw_packet_begin(sock, headers + segment->length);
	tw_build_tcp(packet, segment, &sock->tuple, options->ttl, options->tos,
		     tw_segment_copy_sum(packet + headers, segment));
	tw_packet_end(sock, packet, headers + segment->length);
}

static TW_COLD void send_stamped(struct tw_sock *sock, const struct tw_segment *segment)
{
	struct tw_departure departure = tw_stamp_leaving(sock);

	tw_conn_send_raw(sock, segment);
	tw_stamp_segment_left(sock, segment->seq + segment->length, departure);
}

void tw_conn_emit(void *context, const struct tw_segment *segment)
{
	struct tw_sock *sock = context;

	if (sock->has_ate && tw_ate_divert(sock, segment))
		return;
	if (tw_unlikely(sock->delegating) && tw_delegate_divert(sock, segment))
		return;
	if (tw_unlikely(sock->stamping & TW_STAMP_TX) && segment->length &&
	    tw_stamp_due(sock, segment->seq + segment->length))
		send_stamped(sock, segment);
	else
		tw_conn_send_raw(sock, segment);
}

void tw_conn_make_template(struct tw_sock *sock)
{
	const struct tw_segment empty = {
		.flags = TW_TCP_ACK | TW_TCP_PSH,
		.ecn = tw_tcp_fast_ecn(&sock->tcp),
		.options.present = tw_tcp_fast_stamped(&sock->tcp) ? TW_TCP_HAS_TIMESTAMPS : 0,
	};
	uint8_t headers[TW_TCP_HEADERS_MAX];
	const struct tw_options *options = &sock->shared.options;
	struct tw_template *template = &sock->template;
	struct plain_record *plain = (struct plain_record *)template->bytes;

	template->hop_version = 0;
	if (sock->hop.state != TW_HOP_READY || sock->hop.vlan || sock->shared.ate_id >= 0 ||
	    (sock->stamping & TW_STAMP_TX))
		return;
	tw_output_link_header(tw_stack_of(sock), &sock->hop, (uint8_t *)&plain->eth);
	tw_build_tcp(headers, &empty, &sock->tuple, options->ttl, options->tos, 0);
	memcpy(template->bytes + offsetof(struct plain_record, ip), headers, TW_TCP_HEADERS_MIN);
	/* The checksums of an empty segment are the sums of all that stays the same, inverted. */
	template->ip_sum = (uint16_t)~plain->ip.checksum;
	template->tcp_sum = (uint16_t)~plain->tcp.checksum;
	template->hop_version = sock->hop.version;
}

/* The record may be write-combining, so nothing is read back from it. */
TW_INLINE void write_record(struct plain_record *record, const struct tw_sock *sock,
			    const struct tw_tx *tx, const void *data, uint32_t bytes,
			    uint32_t option_bytes)
{
	uint64_t sum = tw_copy_sum((uint8_t *)(record + 1) + option_bytes, data, bytes);
	uint64_t head = tw_tx_head(tx, sizeof(*record) + option_bytes + bytes, TW_RECORD_RAW);
	__be32 seq = tw_tcp_fast_seq(&sock->tcp), ack = tw_tcp_fast_ack(&sock->tcp);
	__be16 window = tw_tcp_fast_window(&sock->tcp);
	uint32_t length = bytes << 8; /* as a big-endian word counts in a sum */
	uint64_t header_sum = sock->template.tcp_sum + seq + ack + window + length;

	memcpy(record, sock->template.bytes, sizeof(*record));
	memcpy(record, &head, sizeof(head));
	record->ip.total_length = tw_be16(TW_TCP_HEADERS_MIN + option_bytes + bytes);
	record->ip.checksum = tw_sum_finish(sock->template.ip_sum + length);
	record->tcp.seq = seq;
	record->tcp.ack = ack;
	record->tcp.window = window;
	if (option_bytes) {
		struct tw_tcp_stamps stamps =
			tw_tcp_fast_stamps(&sock->tcp, tw_stack_of(sock)->now);

		*(struct tw_tcp_stamps *)(record + 1) = stamps;
		header_sum += (uint64_t)stamps.value + stamps.echo;
	}
	record->tcp.checksum = tw_sum_finish(tw_sum_add(sum, header_sum));
}

TW_INLINE uint32_t record_bytes(const struct tw_sock *sock, uint32_t payload_bytes)
{
	return offsetof(struct plain_record, tcp) + tw_tcp_fast_header_length(&sock->tcp) +
	       payload_bytes;
}

static __attribute__((noinline)) void keep_books(struct tw_sock *sock, const void *data,
						 uint32_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_sender *sender = &stack->senders[sock->hop.port];
	uint64_t now = tw_stack_clock(stack);
	struct tw_conn_io io;

	tw_sock_touch(sock);
	tw_stack_attend_at(stack, now);
	tw_stack_set_time(stack, now);
	sender->used_at = stack->now;
	stack->counters.frames_sent++;
	/* Not tw_conn_begin(): a change of route must not come between the segment and its entry.
	 */
	tw_conn_io(sock, &io);
	tw_tcp_sent(&sock->tcp, &io.tcp, data, bytes, true);
	/* Only now, since recovery needs the record until the bytes have been kept. */
	tw_tx_rung(&sender->tx, tw_port(stack, sock->hop.port), record_bytes(sock, bytes));
	tw_sock_defer(sock);
}

bool tw_conn_send_now(struct tw_sock *sock, const void *data, size_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_tx *tx = &stack->senders[sock->hop.port].tx;
	uint8_t *port = tw_port(stack, sock->hop.port);
	struct tw_pool pool = tw_pool_of(stack);

	/* The copy for retransmission comes after the doorbell, and may straddle two chunks. */
	if (sock->template.hop_version != tw_load(tw_board(stack)->hop_version) ||
	    tw_sock_notices(sock) || !tw_tcp_may_send(&sock->tcp, bytes) ||
	    LONGEST_HEADERS + bytes > tx->room || !tw_pool_has(&pool, 2))
		return false;
	tw_in_order(); /* here only because loading values again is cheaper than saving them */
	if (tw_tcp_fast_stamped(&sock->tcp))
		write_record((void *)(port + tx->next), sock, tx, data, bytes,
			     sizeof(struct tw_tcp_stamps));
	else
		write_record((void *)(port + tx->next), sock, tx, data, bytes, 0);
	tw_tcp_ringing(&sock->tcp, bytes);
	tw_tx_ring(tx, port);
	keep_books(sock, data, bytes);
	return true;
}
