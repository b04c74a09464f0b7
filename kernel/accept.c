// SPDX-License-Identifier: GPL-2.0-only
/* Listening, and making a kernel socket for a connection that the stack has already set up. */
#include <linux/module.h>
#include <net/inet_sock.h>

#include "compat.h"
#include "socket.h"

int tw_socket_listen(struct socket *sock, int backlog)
{
	struct tw_socket *ts = tw_socket(sock);
	struct tw_endpoint *ep;
	int err;

	if (READ_ONCE(ts->ate_id) >= 0 && sock->state == SS_UNCONNECTED)
		return -EOPNOTSUPP;
	err = ts->linux_ops->listen(sock, backlog);
	ep = err ? tw_socket_endpoint(ts) : NULL;
	if (ep) {
		if (ep->kind == TW_KIND_LISTENER)
			tw_socket_withdraw(ts, ep, 0);
		tw_endpoint_put(ep);
	}
	tw_socket_refresh(ts);
	return err;
}

static int tw_arrival_pop(struct tw_endpoint *listener, struct tw_arrival *arrival)
{
	u64 head, bytes = tw_stream_bytes(listener, &head);
	int err;

	if (!bytes)
		return -EAGAIN;
	err = bytes < sizeof(*arrival) ? -EIO
				       : tw_stream_read(listener, head, arrival, sizeof(*arrival));
	if (!tw_stream_take(listener, head, err ? 0 : sizeof(*arrival)))
		return -EAGAIN;
	return err;
}

/* Whether a connection with that tuple could have come to the listener. */
bool tw_listener_hears(const struct tw_endpoint *listener, const struct tw_tuple *tuple)
{
	if (tuple->local_port != listener->tuple.local_port || tw_addr_is_any(tuple->remote) ||
	    !tuple->remote_port)
		return false;
	if (tw_addr_is_any(listener->tuple.local))
		return tw_stack_has_address(listener->stack, tuple->local);
	return tw_addr_equal(tuple->local, listener->tuple.local);
}

/* Gives `newsock` a fresh sock with the listener's options. */
static int tw_accept_graft(struct sock *listener, struct socket *newsock)
{
	struct socket *donor;
	struct sock *sk;
	int err = __sock_create(sock_net(listener), listener->sk_family, SOCK_STREAM, IPPROTO_TCP,
				&donor, false);

	if (err)
		return err;
	sk = donor->sk;
	donor->sk = NULL;
	sock_graft(sk, newsock);
	sock_release(donor);
	tw_options_inherit(sk, listener);
	return 0;
}

static int tw_accept_seat(struct tw_endpoint *listener, const struct tw_arrival *arrival,
			  struct socket *newsock, struct tw_socket *ts)
{
	struct sock *sk = newsock->sk;
	struct tw_endpoint *ep =
		tw_endpoint_create(listener->stack, arrival->socket, TW_KIND_STREAM, sk);
	int err;

	if (IS_ERR(ep))
		return PTR_ERR(ep);
	ep->tuple = arrival->tuple;
	ep->accepted = true;
	tw_options_read(ep);
	lock_sock(sk);
	err = tw_connection_inherit(sk, listener->sk, &ep->tuple) ?: tw_flows_claim(ep);
	if (err)
		tw_connection_let_go(sk, NULL);
	release_sock(sk);
	if (err) {
		tw_endpoint_discard(ep);
		return err;
	}
	newsock->state = SS_CONNECTED;
	tw_socket_adopt(ts, newsock);
	tw_endpoint_seat(ep, ts);
	return 0;
}

static int tw_accept_arrival(struct tw_endpoint *listener, const struct tw_arrival *arrival,
			     struct socket *newsock)
{
	struct tw_socket *ts;
	int err;

	if (!tw_listener_hears(listener, &arrival->tuple))
		return -ECONNABORTED;
	ts = tw_socket_alloc();
	if (!ts)
		return -ENOMEM;
	err = tw_accept_graft(listener->sk, newsock)
		      ?: tw_accept_seat(listener, arrival, newsock, ts);
	if (!err)
		return 0;
	kfree(ts);
	/* Programs expect only these of a connection that has gone wrong. */
	return err == -ENOMEM ? err : -ECONNABORTED;
}

static int tw_accept_from_stack(struct tw_endpoint *listener, struct socket *newsock)
{
	struct tw_stack *stack = listener->stack;
	struct tw_arrival arrival;
	int err;

	mutex_lock(&stack->mutex);
	err = tw_arrival_pop(listener, &arrival);
	if (!err) {
		err = tw_accept_arrival(listener, &arrival, newsock);
		tw_flows_unreserve(stack, arrival.socket);
		if (err)
			tw_slot_disown(stack, arrival.socket);
		tw_endpoint_raise(listener, TW_EVENT_READ);
	}
	mutex_unlock(&stack->mutex);
	return err;
}

static int tw_accept_either(struct tw_socket *ts, struct tw_endpoint *ep, struct socket *newsock,
			    int flags)
{
	long timeout = sock_rcvtimeo(ep->sk, flags & O_NONBLOCK);
	int err;

	do {
		if (tw_endpoint_notices(ep) & TW_NOTICE_RELEASED)
			return -EINVAL;
		/* Linux's come first: they are few, and a busy card must not starve them. */
		err = tw_ops_accept(ts->linux_ops, ts->sock, newsock, flags | O_NONBLOCK);
		tw_endpoint_review(ep);
		if (err == -EAGAIN)
			err = tw_accept_from_stack(ep, newsock);
		if (err != -EAGAIN)
			return err;
		err = tw_endpoint_wait(ts, ep, EPOLLIN | EPOLLHUP, 0, &timeout);
	} while (!err);
	return err;
}

int tw_socket_accept(struct socket *sock, struct socket *newsock, int flags)
{
	struct tw_socket *ts = tw_socket(sock);
	struct module *owner = newsock->ops->owner;
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	int err;

	/* The new socket starts with the listener's table, and a reference to its owner. */
	__module_get(ts->linux_ops->owner);
	newsock->ops = ts->linux_ops;
	module_put(owner);

	if (ep && ep->kind == TW_KIND_LISTENER)
		err = tw_accept_either(ts, ep, newsock, flags);
	else
		err = tw_ops_accept(ts->linux_ops, sock, newsock, flags);
	if (ep)
		tw_endpoint_put(ep);
	return err;
}
