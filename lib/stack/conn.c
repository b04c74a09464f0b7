// SPDX-License-Identifier: MIT
#include "stack/conn.h"

#include <errno.h>

#include "stack/ate.h"
#include "stack/delegate.h"
#include "stack/listener.h"
#include "stack/stamp.h"
#include "stack/table.h"
#include "stack/timer.h"
#include "wire/build.h"

#define ORPHAN_US 60000000

/* A buffer grows only as it is read, so it must start large enough for a high SO_RCVLOWAT. */
static uint32_t room_for_mark(const struct tw_options *options)
{
	return options->low_water < TW_KIB(32) ? 0 : 4 * (options->low_water + 1);
}

static struct tw_tcp_config config_of(const struct tw_sock *sock)
{
	const struct tw_options *options = &sock->shared.options;
	uint32_t mss = sock->hop.mtu - TW_TCP_HEADERS_MIN;

	/* Linux doubles the size that a program asks for, to allow for its own overhead. */
	return (struct tw_tcp_config){
		.mss = options->max_segment ? tw_min(mss, (uint32_t)options->max_segment) : mss,
		.send_limit = options->flags & TW_OPTION_SNDBUF ? options->sndbuf / 2 : 0,
		.receive_limit = options->flags & TW_OPTION_RCVBUF ? options->rcvbuf / 2
								   : room_for_mark(options),
		.user_timeout = options->user_timeout,
		.keep_idle = options->flags & TW_OPTION_KEEPALIVE ? options->keep_idle : 0,
		.keep_interval = options->keep_interval,
		.keep_count = options->keep_count,
		.cubic = !(options->flags & TW_OPTION_RENO),
		.nodelay = (options->flags & TW_OPTION_NODELAY) || sock->delegating,
		.cork = options->flags & TW_OPTION_CORK,
		.delegated = sock->shared.ate_id >= 0,
	};
}

static struct tw_tcp_config opening_config_of(const struct tw_sock *sock)
{
	const struct tw_stack *stack = tw_stack_of(sock);
	struct tw_tcp_config config = config_of(sock);
	uint32_t flags = sock->shared.options.flags;

	if (stack->plain_headers)
		flags &= ~TW_OPTION_TIMESTAMPS;
	tw_tcp_choose_numbers(&config, &stack->key, &sock->tuple, stack->now);
	config.timestamps = flags & TW_OPTION_TIMESTAMPS;
	config.sack = flags & TW_OPTION_SACK;
	config.unscaled = flags & TW_OPTION_UNSCALED;
	config.ecn = flags & (sock->embryo ? TW_OPTION_ECN_ACCEPT : TW_OPTION_ECN_ASK);
	return config;
}

/* Options take effect through here too, since a change of them forgets the hop. */
void tw_conn_follow_route(struct tw_sock *sock, const struct tw_conn_io *io)
{
	enum tw_tcp_state state = tw_tcp_state(&sock->tcp);
	struct tw_tcp_config config;

	tw_hop_refresh(sock);
	tw_stamps_follow(sock);
	tw_conn_make_template(sock);
	if (sock->hop.state == TW_HOP_READY || sock->hop.state == TW_HOP_RESOLVING)
		tw_stack_use_ports(tw_stack_of(sock), 1U << sock->hop.port);
	config = config_of(sock);
	/* An established connection sits out a lost route, as it would any outage. */
	if (state == TW_TCP_SYN_SENT && sock->hop.state == TW_HOP_FAILED)
		tw_tcp_abort(&sock->tcp, &io->tcp, sock->hop.error);
	else if (state != TW_TCP_CLOSED)
		tw_tcp_reconfigure(&sock->tcp, &io->tcp, &config);
}

static struct tw_tcp_config begin_open(struct tw_sock *sock, struct tw_conn_io *io)
{
	sock->protocol = TW_PROTO_TCP;
	tw_table_add(sock);
	tw_sock_defer(sock);
	tw_conn_begin(sock, io);
	return opening_config_of(sock);
}

void tw_conn_connect(struct tw_sock *sock)
{
	struct tw_conn_io io;
	struct tw_tcp_config config = begin_open(sock, &io);

	if (config.delegated)
		tw_ate_attach(sock);
	tw_tcp_connect(&sock->tcp, &io.tcp, &config);
}

void tw_conn_answer(struct tw_sock *sock, const struct tw_segment *syn)
{
	struct tw_conn_io io;
	struct tw_tcp_config config = begin_open(sock, &io);

	tw_tcp_accept(&sock->tcp, &io.tcp, &config, syn);
}

void tw_conn_send_cookie(struct tw_sock *sock, const struct tw_segment *syn)
{
	struct tw_tcp_config config;
	struct tw_conn_io io;

	sock->protocol = TW_PROTO_TCP;
	tw_conn_begin(sock, &io);
	config = opening_config_of(sock);
	tw_tcp_send_cookie(&io.tcp, &config, &tw_stack_of(sock)->key, &sock->tuple, syn);
}

void tw_conn_redeem(struct tw_sock *sock, const struct tw_segment *syn,
		    const struct tw_packet *packet)
{
	struct tw_conn_io io;
	struct tw_tcp_config config = begin_open(sock, &io);

	tw_tcp_accept_cookie(&sock->tcp, &io.tcp, &config, syn);
	tw_conn_input(sock, packet);
}

static void input_segment(struct tw_sock *sock, const struct tw_conn_io *io,
			  const struct tw_segment *segment)
{
	bool opening = !tw_tcp_was_established(&sock->tcp);
	uint64_t tail = sock->shared.rx.tail;

	if (sock->has_ate)
		tw_ate_check_ack(sock, io, segment);
	/* A SYN that ends TIME-WAIT is dropped: the next one finds the listener. */
	if (sock->delegating)
		tw_delegate_input(sock, io, segment);
	else
		tw_tcp_input(&sock->tcp, &io->tcp, segment);
	if (opening)
		tw_conn_make_template(sock); /* for the options that were agreed */
	if (sock->shared.rx.tail != tail)
		sock->news |= TW_NEWS_DATA;
}

static void offer_to_listener(struct tw_sock *sock);

void tw_conn_input(struct tw_sock *sock, const struct tw_packet *packet)
{
	struct tw_conn_io io;

	tw_conn_begin(sock, &io);
	if (packet->protocol == TW_PROTO_ICMP)
		tw_tcp_input_icmp(&sock->tcp, &io.tcp, &packet->icmp);
	else
		input_segment(sock, &io, &packet->tcp);
	tw_sock_defer(sock);
	/* At once, since updates run newest first, and accept() must keep the handshakes' order. */
	offer_to_listener(sock);
}

void tw_conn_set_quickack(struct tw_sock *sock, bool quick)
{
	struct tw_conn_io io;

	tw_conn_begin(sock, &io);
	tw_tcp_set_quickack(&sock->tcp, &io.tcp, quick);
	tw_sock_defer(sock);
}

void tw_conn_push(struct tw_sock *sock)
{
	struct tw_conn_io io;

	tw_conn_begin(sock, &io);
	tw_tcp_push_held(&sock->tcp, &io.tcp);
	tw_sock_defer(sock);
}

void tw_conn_abort(struct tw_sock *sock, int error)
{
	struct tw_conn_io io;

	tw_conn_begin(sock, &io);
	tw_tcp_abort(&sock->tcp, &io.tcp, error);
	tw_sock_defer(sock);
}

static size_t send_room(const struct tw_sock *sock)
{
	return sock->has_ate ? tw_ate_room(sock) : tw_tcp_send_room(&sock->tcp);
}

static ssize_t queue_span(struct tw_sock *sock, const struct tw_conn_io *io, struct tw_cursor *data)
{
	size_t span = tw_cursor_span(data, data->left);
	ssize_t taken = tw_tcp_write(&sock->tcp, &io->tcp, data->at, span);

	if (taken > 0)
		tw_cursor_advance(data, taken);
	return taken;
}

static size_t queue_bytes(struct tw_sock *sock, const struct tw_conn_io *io, struct tw_cursor *data)
{
	size_t before = data->left, room = send_room(sock);
	ssize_t taken = 1;

	/* An engine's last payload may overfill the room: cutting it short would split a message.
	 */
	while (taken > 0 && data->left && before - data->left < room)
		taken = sock->has_ate ? tw_ate_stage(sock, io, data) : queue_span(sock, io, data);
	if (taken == -ENOBUFS) {
		sock->starved = true;
		tw_sock_wake_by(sock, io->tcp.now + TW_STARVED_US);
	}
	return before - data->left;
}

/*
 * For an engine the module hands over one write at a time. It is staged whole, whatever the room,
 * so that logic's payloads cannot land inside it.
 */
void tw_conn_take_pulled(struct tw_sock *sock, const struct tw_conn_io *io, size_t from, size_t to)
{
	char *scratch = (char *)tw_stack_of(sock)->arena.scratch;
	struct tw_cursor data = { scratch + from, to - from, to - from, NULL };

	while (sock->has_ate && data.left && tw_ate_stage(sock, io, &data) > 0)
		;
	queue_bytes(sock, io, &data);
}

/*
 * Takes over what was written through the kernel. Once pulled, bytes have nowhere else to wait, so
 * no more are pulled than the buffer and the pool are sure to take.
 */
static void pull(struct tw_sock *sock, const struct tw_conn_io *io)
{
	const uint32_t chunks_needed = TW_SCRATCH_BYTES / TW_CHUNK_BYTES + 2;
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_arena *arena = &stack->arena;

	while ((tw_sock_notices(sock) & TW_NOTICE_QUEUED) && tw_tcp_can_send(&sock->tcp) &&
	       send_room(sock)) {
		long bytes;

		if (!tw_pool_has(&io->pool, chunks_needed)) {
			tw_sock_wake_by(sock, io->tcp.now + TW_STARVED_US);
			return;
		}
		arena->call.bytes = sock->has_ate ? TW_SCRATCH_BYTES
						  : tw_min(send_room(sock), TW_SCRATCH_BYTES);
		tw_step_begin(stack, TW_STEP_PULL,
			      sock->has_ate ? tw_ate_of(sock)->staged.tail : sock->tcp.tx.tail);
		bytes = tw_call_about(sock, TW_CALL_PULL);
		if (bytes > 0)
			tw_conn_take_pulled(sock, io, 0, bytes);
		tw_step_end(stack);
		if (bytes <= 0)
			return;
		if ((sock->stamping & TW_STAMP_TX) && !(tw_sock_notices(sock) & TW_NOTICE_QUEUED))
			tw_stamp_write(sock);
		/* Its writer may have met a full queue, and be waiting for an edge. */
		sock->readiness &= ~(POLLOUT | POLLWRNORM);
		sock->pulled_at = io->tcp.now;
		tw_tcp_set_more(&sock->tcp, false);
	}
}

ssize_t tw_conn_write(struct tw_sock *sock, struct tw_cursor *data, bool more)
{
	struct tw_conn_io io;
	size_t taken = 0;

	tw_conn_begin(sock, &io);
	tw_tcp_settle(&sock->tcp, &io.tcp);
	pull(sock, &io);
	tw_tcp_set_more(&sock->tcp, more);
	if (tw_tcp_can_send(&sock->tcp) && !(tw_sock_notices(sock) & TW_NOTICE_QUEUED))
		taken = queue_bytes(sock, &io, data);
	tw_sock_defer(sock);
	return taken ? (ssize_t)taken : -EAGAIN;
}

void tw_conn_limit_orphan(struct tw_sock *sock, const struct tw_conn_io *io, uint64_t progress_at)
{
	uint64_t limit = tw_max(progress_at, sock->released_at) + ORPHAN_US;

	if (io->tcp.now >= limit)
		tw_tcp_abort(&sock->tcp, &io->tcp, ETIMEDOUT);
	tw_sock_wake_by(sock, limit);
}

/* Acts on shutdown() and close(), once everything written before them has reached the core. */
static void follow_program(struct tw_sock *sock, const struct tw_conn_io *io)
{
	uint32_t notices = tw_sock_notices(sock);
	bool released = notices & TW_NOTICE_RELEASED;
	bool abortive = released && ((sock->shared.options.flags & TW_OPTION_ABORTIVE) ||
				     tw_sock_has_data(sock));

	if (tw_likely(!(notices & (TW_NOTICE_RELEASED | TW_NOTICE_TX_SHUT))) || sock->orphaned)
		return;
	if (sock->has_ate)
		tw_ate_shut_gate(sock);
	if (!abortive && (notices & TW_NOTICE_QUEUED) && tw_tcp_can_send(&sock->tcp)) {
		if (released)
			tw_conn_limit_orphan(sock, io, sock->pulled_at);
		return;
	}
	if (sock->has_ate && !tw_ate_stop(sock, io, abortive))
		return;
	if (sock->delegating)
		tw_delegate_end(sock, io);
	if (abortive)
		tw_tcp_abort(&sock->tcp, &io->tcp, 0);
	else if (released)
		tw_tcp_close(&sock->tcp, &io->tcp);
	else if (!sock->ending)
		tw_tcp_shutdown(&sock->tcp, &io->tcp);
	if (notices & TW_NOTICE_RX_SHUT)
		tw_tcp_refuse_data(&sock->tcp);
	sock->ending = true;
	sock->orphaned = released;
}

static bool is_over(const struct tw_sock *sock)
{
	enum tw_tcp_state state = tw_tcp_state(&sock->tcp);

	return state == TW_TCP_CLOSED || state == TW_TCP_TIME_WAIT;
}

static uint32_t state_of(const struct tw_sock *sock)
{
	const struct tw_tcp *tcp = &sock->tcp;
	uint32_t state = tw_tcp_was_established(tcp) ? TW_STATE_CONNECTED : 0;

	if (is_over(sock))
		return state | TW_STATE_RX_ENDED | TW_STATE_CLOSED;
	if (!state)
		return TW_STATE_CONNECTING;
	if (tw_tcp_rx_ended(tcp))
		state |= TW_STATE_RX_ENDED;
	if (!sock->starved && (sock->has_ate ? tw_ate_writable(sock) : tw_tcp_writable(tcp)))
		state |= TW_STATE_WRITABLE;
	return state;
}

/* Linux keeps TIME-WAIT for us, so that no keeper has to linger for it. */
static void end_flow(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_time_wait *time_wait = &tw_stack_of(sock)->arena.call.time_wait;
	struct tw_tcp_stats stats;

	tw_tcp_stats(&sock->tcp, &stats);
	*time_wait = (struct tw_time_wait){
		.enter = tw_tcp_state(&sock->tcp) == TW_TCP_TIME_WAIT,
		.snd_nxt = tw_tcp_next_seq(&sock->tcp),
		.rcv_nxt = tw_tcp_ack_number(&sock->tcp),
		.rcv_wnd = stats.receive_window,
		.rcv_scale = stats.receive_scale,
		.timestamps = stats.timestamps,
		.ts_now = tw_tcp_timestamp(&sock->tcp, io->tcp.now),
		.ts_recent = stats.ts_recent,
	};
	tw_table_remove(sock);
	if (sock->has_ate)
		tw_ate_detach(sock, io);
	if (sock->adopted)
		tw_call_about(sock, TW_CALL_CLOSED);
	if (tw_tcp_error(&sock->tcp)) {
		tw_store(sock->shared.error, tw_tcp_error(&sock->tcp));
		tw_fence();
		tw_call_about(sock, TW_CALL_WAKE);
		sock->news |= POLLERR;
	}
	tw_in_order();
	sock->flow_over = true;
}

static void update_over(struct tw_sock *sock, const struct tw_conn_io *io)
{
	if (!sock->flow_over)
		end_flow(sock, io);
	tw_timer_cancel(sock);
	if (sock->embryo) {
		tw_sock_free(sock);
		tw_in_order();
		tw_listener_lose(sock);
	} else if (sock->orphaned || (tw_sock_notices(sock) & TW_NOTICE_RELEASED)) {
		tw_sock_finish(sock);
	} else {
		tw_stream_trim(&io->pool, &sock->shared.rx, false);
		tw_store(sock->shared.unacked, 0);
		tw_sock_publish(sock, state_of(sock));
	}
}

static void run_core(struct tw_sock *sock, const struct tw_conn_io *io)
{
	struct tw_tcp *tcp = &sock->tcp;

	if (sock->wake_at && sock->wake_at <= io->tcp.now) {
		sock->wake_at = 0;
		sock->starved = false;
	}
	if (sock->consumed) {
		sock->consumed = false;
		tw_tcp_consumed(tcp, &io->tcp);
	}
	if (tw_tcp_deadline(tcp) <= io->tcp.now)
		tw_tcp_run_timers(tcp, &io->tcp);
	pull(sock, io);
	if (tw_tcp_wants_flush(tcp))
		tw_tcp_flush(tcp, &io->tcp);
	if (sock->has_ate)
		tw_ate_update(sock, io);
	follow_program(sock, io);
}

static void offer_to_listener(struct tw_sock *sock)
{
	if (sock->embryo && tw_tcp_was_established(&sock->tcp) && !is_over(sock)) {
		tw_sock_publish(sock, state_of(sock));
		tw_listener_arrive(sock);
	}
}

void tw_conn_update(struct tw_sock *sock)
{
	struct tw_conn_io io;

	tw_conn_begin(sock, &io);
	if (!sock->flow_over)
		run_core(sock, &io);
	if (tw_unlikely(sock->stamping & TW_STAMP_TX))
		tw_stamp_acknowledged(sock);
	offer_to_listener(sock);
	if (tw_unlikely(is_over(sock))) {
		update_over(sock, &io);
		return;
	}
	tw_store(sock->shared.unacked,
		 tw_tcp_queued(&sock->tcp) + (sock->has_ate ? tw_ate_staged(sock) : 0));
	tw_sock_publish(sock, state_of(sock));
	tw_timer_need(sock,
		      tw_min(tw_tcp_deadline(&sock->tcp), sock->wake_at ?: (uint64_t)TW_NEVER));
}
