/* SPDX-License-Identifier: MIT */
/* A TCP connection: the pure core, joined to the card, the module and the socket's slot. */
#ifndef TW_STACK_CONN_H
#define TW_STACK_CONN_H

#include "stack/hop.h"
#include "stack/message.h"
#include "stack/sock.h"

/* What the core needs for one or more calls. It points into itself, so it cannot be copied. */
struct tw_conn_io {
	struct tw_tcp_io tcp;
	struct tw_pool pool;
};

void tw_conn_emit(void *sock, const struct tw_segment *segment);
/* The same, but never by way of the engine. */
void tw_conn_send_raw(struct tw_sock *sock, const struct tw_segment *segment);
void tw_conn_follow_route(struct tw_sock *sock, const struct tw_conn_io *io);

static inline void tw_conn_io(struct tw_sock *sock, struct tw_conn_io *io)
{
	struct tw_stack *stack = tw_stack_of(sock);

	io->pool = tw_pool_of(stack);
	io->tcp = (struct tw_tcp_io){ stack->now,	    &io->pool,	  &sock->shared.rx,
				      &stack->tcp_counters, tw_conn_emit, .context = sock };
}

/* Also touches the socket, and makes sure of its next hop. */
static inline void tw_conn_begin(struct tw_sock *sock, struct tw_conn_io *io)
{
	tw_sock_touch(sock);
	tw_conn_io(sock, io);
	if (tw_unlikely(!tw_hop_current(tw_stack_of(sock), &sock->hop)) && !sock->flow_over)
		tw_conn_follow_route(sock, io);
}

/* These leave the socket deferred, so that tw_conn_update() follows. */
void tw_conn_connect(struct tw_sock *sock);
void tw_conn_answer(struct tw_sock *sock, const struct tw_segment *syn);
/* `syn` is what tw_tcp_check_cookie() made of `packet`. */
void tw_conn_redeem(struct tw_sock *sock, const struct tw_segment *syn,
		    const struct tw_packet *packet);
/* A TCP segment, or an ICMP error that quotes one. */
void tw_conn_input(struct tw_sock *sock, const struct tw_packet *packet);
void tw_conn_abort(struct tw_sock *sock, int error);
void tw_conn_push(struct tw_sock *sock);
void tw_conn_set_quickack(struct tw_sock *sock, bool quick);
/* Returns the bytes taken, or -EAGAIN. `more` is MSG_MORE. */
ssize_t tw_conn_write(struct tw_sock *sock, struct tw_cursor *data, bool more);

/* Queues this part of what TW_CALL_PULL has left in scratch. */
void tw_conn_take_pulled(struct tw_sock *sock, const struct tw_conn_io *io, size_t from, size_t to);

/* Answers with a SYN cookie. The socket only lends its tuple and options: free it next. */
void tw_conn_send_cookie(struct tw_sock *sock, const struct tw_segment *syn);

/* Bounds the life of a closed socket whose last bytes have not yet reached the core. */
void tw_conn_limit_orphan(struct tw_sock *sock, const struct tw_conn_io *io, uint64_t progress_at);

/* Does whatever is due: timers, output, closing and publishing. It may free the socket. */
void tw_conn_update(struct tw_sock *sock);

/* For stack/send_now.h. */
void tw_conn_make_template(struct tw_sock *sock);

#endif
