// SPDX-License-Identifier: MIT
/* A connection's segments on their way to the card. */
#include "stack/ate.h"
#include "stack/conn.h"
#include "stack/delegate.h"
#include "stack/output.h"
#include "stack/send_now.h"
#include "stack/stamp.h"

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
	struct tw_segment_record *plain = (struct tw_segment_record *)template->bytes;

	template->hop_version = 0;
	if (sock->hop.state != TW_HOP_READY || sock->hop.vlan || sock->shared.ate_id >= 0 ||
	    (sock->stamping & TW_STAMP_TX))
		return;
	plain->record = (struct tw_tx_record){ .kind = TW_RECORD_RAW };
	tw_output_link_header(tw_stack_of(sock), &sock->hop, (uint8_t *)&plain->eth);
	tw_build_tcp(headers, &empty, &sock->tuple, options->ttl, options->tos, 0);
	memcpy(template->bytes + offsetof(struct tw_segment_record, ip), headers,
	       TW_TCP_HEADERS_MIN);
	/* The checksums of an empty segment are the sums of all that stays the same, inverted. */
	template->ip_sum = (uint16_t)~plain->ip.checksum;
	template->tcp_sum = (uint16_t)~plain->tcp.checksum;
	template->hop_version = sock->hop.version;
}
