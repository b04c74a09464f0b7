// SPDX-License-Identifier: MIT
/* A UDP socket's datagrams on their way to the card. */
#include "stack/datagram.h"
#include "stack/hop.h"
#include "stack/output.h"
#include "stack/stamp.h"
#include "wire/build.h"

/* A whole untagged record up to the payload, as struct tw_udp holds it. */
struct plain_record {
	struct tw_tx_record record;
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	struct tw_udp_header udp;
} __attribute__((packed, may_alias));

_Static_assert(sizeof(struct plain_record) == sizeof(((struct tw_udp *)0)->headers), "it fits");

static void build_headers(void *to, const struct tw_sock *sock, __be16 port, size_t bytes,
			  uint64_t sum)
{
	const struct tw_options *options = &sock->shared.options;
	const struct tw_tuple tuple = { sock->hop_to, sock->hop.source, port,
					sock->tuple.local_port };

	tw_build_udp(to, bytes, &tuple,
		     tw_addr_is_multicast(tuple.remote) ? options->multicast_ttl : options->ttl,
		     options->tos, sum);
}

/* The checksums of an empty datagram are the sums of all that stays the same, inverted. */
static void make_template(struct tw_sock *sock, __be16 port)
{
	struct tw_udp *udp = tw_udp_of(sock);
	struct plain_record *plain = (struct plain_record *)udp->headers;

	plain->record = (struct tw_tx_record){ .kind = TW_RECORD_RAW };
	tw_output_link_header(tw_stack_of(sock), &sock->hop, (uint8_t *)&plain->eth);
	build_headers(&plain->ip, sock, port, 0, 0);
	udp->ip_sum = ~plain->ip.checksum;
	udp->udp_sum = ~plain->udp.checksum;
	udp->to_port = port;
}

/* The record may be write-combining, so nothing is read back from it. */
TW_INLINE void write_record(struct plain_record *record, const struct tw_sock *sock,
			    const struct tw_tx *tx, const void *data, uint32_t bytes)
{
	const struct tw_udp *udp = tw_udp_of(sock);
	uint32_t length = bytes << 8; /* as a big-endian word counts in a sum */
	uint64_t sum;

	tw_copy_fixed(record, udp->headers, sizeof(*record));
	tw_tx_label(tx, record, sizeof(*record) + bytes);
	record->ip.total_length = tw_be16(TW_UDP_HEADERS + bytes);
	record->ip.checksum = tw_sum_finish(udp->ip_sum + length);
	record->udp.length = tw_be16(sizeof(record->udp) + bytes);
	/* The length counts twice, for the pseudo-header. */
	sum = tw_copy_sum_inline(udp->udp_sum + 2 * length, record + 1, data, bytes);
	record->udp.checksum = tw_sum_finish(sum) ?: 0xffff; /* 0 would mean "none" (RFC 768) */
}

static void send_plain(struct tw_sock *sock, const void *data, uint32_t bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint32_t record_bytes = sizeof(struct plain_record) + bytes;
	uint8_t *record = tw_record_begin(stack, sock->hop.port, record_bytes, TW_RECORD_RAW);

	write_record((void *)record, sock, &stack->senders[sock->hop.port].tx, data, bytes);
	tw_record_end(stack, sock->hop.port, record, record_bytes);
}

static TW_APART void send_general(struct tw_sock *sock, __be16 port, struct tw_cursor *data)
{
	size_t bytes = data->left;
	uint8_t *packet = tw_packet_begin(sock, TW_UDP_HEADERS + bytes);
	uint64_t sum = 0;

	for (size_t done = 0, part; data->left; done += part) {
		uint8_t *to = packet + TW_UDP_HEADERS + done;

		part = tw_cursor_span(data, data->left);
		sum = tw_sum_add(sum, tw_sum_shift(tw_copy_sum(to, data->at, part), done));
		tw_cursor_advance(data, part);
	}
	build_headers(packet, sock, port, bytes, sum);
	tw_packet_end(sock, packet, TW_UDP_HEADERS + bytes);
}

static TW_COLD void send_stamped(struct tw_sock *sock, __be16 port, struct tw_cursor *data)
{
	struct tw_departure departure = tw_stamp_leaving(sock);

	send_general(sock, port, data);
	tw_stamp_datagram_left(sock, departure);
}

TW_INLINE bool is_for_kernel(const struct tw_sock *sock)
{
	return (tw_sock_notices(sock) & (TW_NOTICE_ERROR | TW_NOTICE_TX_SHUT | TW_NOTICE_DEAD)) ||
	       (tw_load(sock->shared.options.flags) & TW_OPTION_LINUX_TX);
}

static TW_APART void keep_books(struct tw_sock *sock, uint32_t record_bytes)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint64_t now = tw_stack_clock(stack);

	tw_stack_attend_at(stack, now);
	tw_stack_set_time(stack, now);
	tw_record_rung(stack, &stack->senders[sock->hop.port], tw_port(stack, sock->hop.port),
		       record_bytes);
	stack->counters.datagrams_out++;
}

/* There is a template only while the hop that it was made for is ready and has no VLAN. */
bool tw_datagram_send_now(struct tw_sock *sock, const void *data, size_t bytes, struct tw_addr to,
			  __be16 port)
{
	struct tw_stack *stack = tw_stack_of(sock);
	const struct tw_tx *tx = &stack->senders[sock->hop.port].tx;
	uint8_t *regions = tw_port(stack, sock->hop.port);

	if (!port) {
		to = sock->tuple.remote;
		port = sock->tuple.remote_port;
	}
	if (tw_unlikely(!port || tw_udp_of(sock)->to_port != port ||
			!tw_addr_equal(to, sock->hop_to) || !tw_hop_current(stack, &sock->hop) ||
			is_for_kernel(sock) || (tw_stamps_wanted(sock) & TW_STAMP_TX) ||
			bytes > (size_t)sock->hop.mtu - TW_UDP_HEADERS ||
			sizeof(struct plain_record) + bytes > tx->room))
		return false;
	write_record((void *)(regions + tx->next), sock, tx, data, bytes);
	tw_tx_ring(tx, regions);
	keep_books(sock, sizeof(struct plain_record) + bytes);
	return true;
}

bool tw_datagram_send(struct tw_sock *sock, struct tw_message *message)
{
	struct tw_addr to = message->port ? message->addr : sock->tuple.remote;
	__be16 port = message->port ?: sock->tuple.remote_port;
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_cursor *data = &message->data;

	if (!port || !sock->tuple.local_port || is_for_kernel(sock) || (message->flags & MSG_MORE))
		return false;
	tw_datagram_aim(sock, to, port);
	if (sock->hop.state != TW_HOP_READY || TW_UDP_HEADERS + data->left > sock->hop.mtu)
		return false;

	if (tw_unlikely(tw_stamps_wanted(sock) & TW_STAMP_TX)) {
		send_stamped(sock, port, data);
	} else if (tw_unlikely(sock->hop.vlan || data->room != data->left)) {
		send_general(sock, port, data);
	} else {
		if (tw_unlikely(tw_udp_of(sock)->to_port != port))
			make_template(sock, port);
		send_plain(sock, data->at, data->left);
		tw_cursor_advance(data, data->left);
	}
	stack->counters.datagrams_out++;
	return true;
}
