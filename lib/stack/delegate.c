// SPDX-License-Identifier: MIT
/*
 * Delegated sends: the program takes a header, sends the frame by other means, and then says what
 * it sent. The peer's answer can come before it has said so. The core would refuse that whole
 * segment for acknowledging too much, so it gets the data now and the acknowledgement later.
 */
#include "stack/delegate.h"

#include "stack/api.h"
#include "stack/output.h"
#include "wire/build.h"

static bool peer_is_ahead(const struct tw_sock *sock)
{
	return sock->acked_early && tw_tcp_can_send(&sock->tcp) &&
	       tw_seq_after(sock->early_ack, tw_tcp_next_seq(&sock->tcp));
}

/* Only a segment that the core would otherwise believe may count (RFC 5961 5.2). */
static bool is_early_ack(const struct tw_tcp *tcp, const struct tw_segment *segment)
{
	uint32_t next = tw_tcp_next_seq(tcp);

	return (segment->flags & (TW_TCP_ACK | TW_TCP_SYN | TW_TCP_RST)) == TW_TCP_ACK &&
	       tw_seq_within(segment->ack, next + 1, next + tcp->snd_max_wnd) &&
	       tw_seq_within(segment->seq, tcp->rcv_nxt - segment->length, tcp->rcv_edge);
}

void tw_delegate_input(struct tw_sock *sock, const struct tw_conn_io *io,
		       const struct tw_segment *segment)
{
	struct tw_segment changed = *segment;

	if (!is_early_ack(&sock->tcp, segment)) {
		tw_tcp_input(&sock->tcp, &io->tcp, segment);
	} else if (tw_tcp_can_send(&sock->tcp)) {
		if (!peer_is_ahead(sock) || tw_seq_after(segment->ack, sock->early_ack))
			sock->early_ack = segment->ack;
		sock->acked_early = true;
		changed.ack = tw_tcp_next_seq(&sock->tcp);
		tw_tcp_input(&sock->tcp, &io->tcp, &changed);
	} else if (tw_tcp_reset_for(segment, &changed)) {
		/* Bytes that were never reported have taken our FIN's number. */
		tw_conn_send_raw(sock, &changed);
		tw_tcp_abort(&sock->tcp, &io->tcp, ECONNABORTED);
	}
}

bool tw_delegate_divert(struct tw_sock *sock, const struct tw_segment *segment)
{
	struct tw_segment renumbered = *segment;

	if (!peer_is_ahead(sock) || !tw_tcp_is_plain_ack(&sock->tcp, segment))
		return false;
	renumbered.seq = sock->early_ack;
	tw_conn_send_raw(sock, &renumbered);
	return true;
}

static void release_ack(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_tcp *tcp = &sock->tcp;
	const struct tw_segment ack = {
		.seq = tw_tcp_ack_number(tcp),
		.ack = tw_seq_earlier(sock->early_ack, tw_tcp_next_seq(tcp)),
		.window = tcp->snd_wnd >> tcp->snd_scale,
		.flags = TW_TCP_ACK,
	};

	tw_tcp_input(tcp, &io->tcp, &ack);
}

void tw_delegate_end(struct tw_sock *sock, const struct tw_conn_io *io)
{
	if (peer_is_ahead(sock) &&
	    !tw_tcp_sent_unknown(&sock->tcp, &io->tcp,
				 sock->early_ack - tw_tcp_next_seq(&sock->tcp)))
		release_ack(sock, io);
	sock->acked_early = false;
}

/* Takes the lock, and brings the connection up to date. On success the caller must leave(). */
static int enter(struct tw_handle handle, struct tw_conn_io *io)
{
	struct tw_sock *sock = handle.sock;
	struct tw_stack *stack = tw_stack_of(sock);
	int error = 0;

	tw_enter(stack, tw_stack_clock(stack));
	if (tw_stack_has_work(stack, stack->now))
		tw_stack_run_all(stack);
	if (!tw_handle_valid(handle))
		error = -EBADF;
	else if (tw_is_datagram(handle))
		error = -EOPNOTSUPP;
	else if (sock->role != TW_ROLE_CONNECTION || sock->flow_over || tw_stack_dead(stack))
		error = -ENOTCONN;
	if (error)
		tw_unlock(stack);
	else
		tw_conn_begin(sock, io);
	return error;
}

static int leave(struct tw_sock *sock, int result)
{
	tw_sock_defer(sock);
	tw_stack_settle(tw_stack_of(sock));
	tw_unlock(tw_stack_of(sock));
	return result;
}

static int hop_error(const struct tw_sock *sock)
{
	if (sock->hop.state == TW_HOP_READY)
		return 0;
	return sock->hop.state == TW_HOP_RESOLVING ? -EAGAIN : -ENETUNREACH;
}

int tw_delegate_port(struct tw_handle handle, const struct tw_board_port **port)
{
	struct tw_sock *sock = handle.sock;
	struct tw_conn_io io;
	int error = enter(handle, &io);

	if (error)
		return error;
	*port = &tw_board(tw_stack_of(sock))->port[sock->hop.port];
	return leave(sock, sock->hop.state == TW_HOP_RESOLVING ? 0 : hop_error(sock));
}

/* Bytes that wait here would have to go first, so the next number is not the program's to use. */
static bool has_unsent(const struct tw_sock *sock)
{
	return sock->tcp.snd_end != tw_tcp_next_seq(&sock->tcp) ||
	       (tw_sock_notices(sock) & TW_NOTICE_QUEUED);
}

static int may_delegate(const struct tw_sock *sock)
{
	/* The engine owns the sequence number. */
	if (sock->shared.ate_id >= 0)
		return -EOPNOTSUPP;
	if (!tw_tcp_was_established(&sock->tcp))
		return -EAGAIN;
	return tw_tcp_can_send(&sock->tcp) ? 0 : -EPIPE;
}

static int write_header(struct tw_sock *sock, const struct tw_conn_io *io, uint8_t *to)
{
	const struct tw_options *options = &sock->shared.options;
	uint32_t link = TW_LINK_BYTES + (sock->hop.vlan ? TW_TAG_BYTES : 0);
	struct tw_segment segment = { .flags = TW_TCP_ACK | TW_TCP_PSH };

	segment.window = tw_tcp_advertise(&sock->tcp, &io->tcp);
	segment.seq = tw_tcp_next_seq(&sock->tcp);
	segment.ack = tw_tcp_ack_number(&sock->tcp);
	tw_output_link_header(tw_stack_of(sock), &sock->hop, to);
	tw_build_tcp(to + link, &segment, &sock->tuple, options->ttl, options->tos, 0);
	return (int)(link + TW_TCP_HEADERS_MIN);
}

int tw_delegate_header(struct tw_handle handle, uint8_t to[TW_DELEGATE_HEADER_MAX])
{
	struct tw_sock *sock = handle.sock;
	struct tw_conn_io io;
	int error = enter(handle, &io);

	if (error)
		return error;
	error = tw_sock_notices(sock) & TW_NOTICE_TX_SHUT ? -EPIPE : may_delegate(sock);
	/* From now on Nagle's algorithm holds nothing back, which would be in the next header's
	 * way. */
	if (!error && !sock->delegating) {
		sock->delegating = true;
		tw_conn_follow_route(sock, &io);
	}
	if (!error && has_unsent(sock))
		tw_tcp_push_held(&sock->tcp, &io.tcp);
	if (!error)
		error = has_unsent(sock) ? -EAGAIN : hop_error(sock);
	return leave(sock, error ?: write_header(sock, &io, to));
}

int tw_delegate_advance(struct tw_handle handle, const void *data, size_t bytes)
{
	struct tw_sock *sock = handle.sock;
	struct tw_conn_io io;
	bool answered;
	int error = enter(handle, &io);

	if (error)
		return error;
	error = may_delegate(sock);
	if (error || has_unsent(sock))
		return leave(sock, error == -EAGAIN ? -ENOTCONN : error ?: -EINVAL);
	answered = peer_is_ahead(sock);
	if (tw_tcp_sent(&sock->tcp, &io.tcp, data, bytes))
		return leave(sock, -ENOBUFS);
	tw_stack_of(sock)->counters.delegated_sends++;
	if (answered && bytes)
		release_ack(sock, &io);
	sock->acked_early = peer_is_ahead(sock);
	return leave(sock, 0);
}
