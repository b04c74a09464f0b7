// SPDX-License-Identifier: GPL-2.0-only
/*
 * The start and end of a connection. Its sock is hashed under its tuple like any other, but stays
 * in state CLOSE: so Linux keeps the tuple and port for it, and drops stray segments without a RST.
 */
#include <net/inet_hashtables.h>
#include <net/tcp.h>

#include "socket.h"

static int tw_connection_hash(struct sock *sk)
{
	return inet_hash_connect(&sock_net(sk)->ipv4.tcp_death_row, sk);
}

static void tw_connection_address(struct sock *sk, const struct tw_tuple *tuple)
{
	sk_daddr_set(sk, tuple->remote.v4);
	inet_sk(sk)->inet_dport = tuple->remote_port;
}

static int tw_connection_refuse(struct sock *sk, int flags)
{
	return -EBUSY;
}

/*
 * Another thread may be on its way into Linux's connect() when the socket is adopted. That would
 * disconnect the sock and, since its state is CLOSE, leave it hashed, for the next connect() or
 * listen() to hash again. So while it is hashed it has a copy of its protocol that refuses.
 */
static struct proto tw_guarded_protocols[2]; /* IPv4's and IPv6's */

static struct proto *tw_guarded_protocol(const struct sock *sk)
{
	return &tw_guarded_protocols[sk->sk_family == AF_INET6];
}

static void tw_connection_guard(struct sock *sk)
{
	static DEFINE_SPINLOCK(lock);
	struct proto *guarded = tw_guarded_protocol(sk);

	spin_lock(&lock);
	if (!guarded->disconnect) {
		*guarded = *sk->sk_prot;
		guarded->disconnect = tw_connection_refuse;
	}
	spin_unlock(&lock);
	WRITE_ONCE(sk->sk_prot, guarded);
}

static void tw_connection_unguard(struct sock *sk)
{
	if (sk->sk_prot == tw_guarded_protocol(sk))
		WRITE_ONCE(sk->sk_prot,
			   sk->sk_family == AF_INET6 ? sk->sk_prot_creator : &tcp_prot);
}

/* Under the sock's lock. A port that the program bound stays with the socket. */
void tw_connection_let_go(struct sock *sk, const struct tw_time_wait *time_wait)
{
	struct tcp_sock *tp = tcp_sk(sk);

	tw_connection_unguard(sk);
	if (!time_wait || !time_wait->enter || sk_unhashed(sk) || !inet_csk(sk)->icsk_bind_hash) {
		tcp_set_state(sk, TCP_CLOSE);
		return;
	}
	tp->snd_nxt = time_wait->snd_nxt;
	tp->rcv_nxt = time_wait->rcv_nxt;
	tp->rcv_wup = time_wait->rcv_nxt;
	tp->rcv_wnd = time_wait->rcv_wnd;
	tp->rx_opt.rcv_wscale = min_t(u8, time_wait->rcv_scale, TCP_MAX_WSCALE);
	tp->rx_opt.ts_recent = time_wait->ts_recent;
	tp->rx_opt.ts_recent_stamp = time_wait->timestamps ? ktime_get_seconds() : 0;
	tp->tsoffset = time_wait->ts_now - (u32)div_u64(tcp_clock_ns(), NSEC_PER_MSEC);
	local_bh_disable();
	tcp_time_wait(sk, TCP_TIME_WAIT, 0);
	local_bh_enable();
}

static enum tw_ate_refusal tw_ate_refusal(const struct tw_port *port, u16 vlan)
{
	if (!port)
		return TW_ATE_REFUSED_ROUTE;
	if (!port->has_ate)
		return TW_ATE_REFUSED_FIRMWARE;
	if (vlan)
		return TW_ATE_REFUSED_VLAN;
	return READ_ONCE(port->flags) & TW_FLAG_ATE ? TW_ATE_NOT_REFUSED : TW_ATE_REFUSED_FLAG;
}

/* Finds the route, and takes the ATE id if there is one. */
static int tw_connection_route(struct tw_endpoint *ep, int ate_id)
{
	enum tw_ate_refusal refusal;
	struct tw_port *port;
	u16 vlan;
	int err = tw_route_port(ep->stack, ep->sk, &ep->tuple, &port, &vlan);

	if (err)
		return ate_id < 0 ? -EMEDIUMTYPE : err;
	/* Replies to another interface's address may well arrive on that interface. */
	if (port && (!tw_stack_has_address(ep->stack, ep->tuple.local) ||
		     (vlan && !tw_board_port_on(port->board, vlan & TW_VLAN_MASK))))
		port = NULL;
	if (ate_id < 0)
		return port ? 0 : -EMEDIUMTYPE;
	refusal = tw_ate_refusal(port, vlan);
	WRITE_ONCE(ep->stack->arena->call.refusal, refusal);
	return refusal ? -EOPNOTSUPP : tw_ate_take(ep, port, ate_id);
}

static int tw_connection_reserve(struct tw_endpoint *ep)
{
	struct sock *sk = ep->sk;
	int err = 0;

	if (!inet_sk(sk)->inet_saddr)
		err = inet_bhash2_update_saddr(sk, &ep->tuple.local.v4, AF_INET);
	if (err)
		return err;
	tw_connection_address(sk, &ep->tuple);
	err = tw_connection_hash(sk);
	ep->tuple.local_port = inet_sk(sk)->inet_sport;
	err = err ?: tw_flows_claim(ep);
	if (err) {
		tw_connection_let_go(sk, NULL);
		inet_bhash2_reset_saddr(sk);
		inet_sk(sk)->inet_dport = 0;
	}
	return err;
}

/* TW_ADOPT_CONNECT, under the sock's lock. */
int tw_connection_open(struct tw_endpoint *ep, int ate_id, struct tw_addr to, __be16 to_port)
{
	struct sock *sk = ep->sk;
	int err;

	if (sk->sk_socket->state != SS_UNCONNECTED || sk->sk_state != TCP_CLOSE ||
	    !sk_unhashed(sk) || !to_port)
		return -EMEDIUMTYPE;
	ep->tuple = tw_sock_tuple(sk);
	ep->tuple.remote = to;
	ep->tuple.remote_port = to_port;
	err = tw_connection_route(ep, ate_id) ?: tw_connection_reserve(ep);
	if (err) {
		tw_ate_free(ep);
		return err;
	}
	tw_connection_guard(sk);
	WRITE_ONCE(sk->sk_err, 0);
	sk->sk_socket->state = SS_CONNECTING;
	return 0;
}

/* The stack has accepted a SYN for this tuple, so what is left of an earlier connection can go. */
static void tw_connection_end_time_wait(struct sock *sk, const struct tw_tuple *tuple)
{
	struct net *net = sock_net(sk);
	struct sock *old;

	rcu_read_lock();
	old = inet_lookup_established(net, net->ipv4.tcp_death_row.hashinfo, tuple->remote.v4,
				      tuple->remote_port, tuple->local.v4, tuple->local_port,
				      sk->sk_bound_dev_if);
	rcu_read_unlock();
	if (old && old->sk_state == TCP_TIME_WAIT)
		inet_twsk_deschedule_put(inet_twsk(old));
	else if (old)
		sock_gen_put(old);
}

/* Gives a new sock the tuple of a connection that came to `listener`, and a share of its port. */
int tw_connection_inherit(struct sock *sk, struct sock *listener, const struct tw_tuple *tuple)
{
	struct inet_sock *inet = inet_sk(sk);
	int err;

	tw_connection_address(sk, tuple);
	sk_rcv_saddr_set(sk, tuple->local.v4);
	inet->inet_saddr = tuple->local.v4;
	inet->inet_num = ntohs(tuple->local_port);
	local_bh_disable();
	tw_connection_end_time_wait(sk, tuple);
	err = __inet_inherit_port(listener, sk);
	local_bh_enable();
	return err ?: tw_connection_hash(sk);
}

/* Takes the socket from its stack, which aborts whatever it had, and leaves it to Linux. */
void tw_socket_withdraw(struct tw_socket *ts, struct tw_endpoint *ep, int error)
{
	struct sock *sk = ep->sk;

	mutex_lock(&ep->stack->mutex);
	if (!rcu_access_pointer(ep->owner))
		goto unlock;
	tw_endpoint_close(ep, NULL);
	if (ep->kind == TW_KIND_STREAM) {
		WRITE_ONCE(ep->shared->options.flags, ep->options.flags | TW_OPTION_ABORTIVE);
		lock_sock(sk);
		if (error)
			WRITE_ONCE(sk->sk_err, error);
		sk->sk_prot->disconnect(sk, O_NONBLOCK);
		ts->sock->state = SS_UNCONNECTED;
		release_sock(sk);
	}
	tw_endpoint_release(ep);
unlock:
	mutex_unlock(&ep->stack->mutex);
}

/* TW_SO_CONNECTED */
int tw_socket_confirm(struct tw_socket *ts)
{
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	bool connected;

	if (!ep)
		return -ENOTCONN;
	connected = ep->kind == TW_KIND_STREAM && (tw_endpoint_state(ep) & TW_STATE_CONNECTED);
	if (connected)
		ts->sock->state = SS_CONNECTED;
	/* A withdrawal wakes the caller half-way through. It must find that finished. */
	if (!connected) {
		mutex_lock(&ep->stack->mutex);
		mutex_unlock(&ep->stack->mutex);
	}
	tw_endpoint_put(ep);
	return connected ? 0 : -ENOTCONN;
}

/* A connect() after the one that the library made. */
static int tw_connection_outcome(struct tw_socket *ts, struct tw_endpoint *ep, int flags)
{
	long timeout = sock_sndtimeo(ep->sk, flags & O_NONBLOCK);
	u32 state;
	int err;

	if (ts->sock->state != SS_CONNECTING)
		return ts->sock->state == SS_CONNECTED ? -EISCONN : -EINVAL;
	while (!((state = tw_endpoint_state(ep)) & (TW_STATE_CONNECTED | TW_STATE_CLOSED))) {
		err = tw_endpoint_wait(ts, ep, EPOLLOUT, 0, &timeout);
		if (err)
			return err == -EAGAIN ? -EALREADY : err;
	}
	if (!(state & TW_STATE_CLOSED)) {
		ts->sock->state = SS_CONNECTED;
		return 0;
	}
	err = sock_error(ep->sk) ?: -ECONNABORTED;
	tw_socket_withdraw(ts, ep, 0);
	return err;
}

int tw_socket_connect(struct socket *sock, struct sockaddr *address, int bytes, int flags)
{
	struct tw_socket *ts = tw_socket(sock);
	struct tw_endpoint *ep;
	bool disconnect;
	int err;

	if (bytes < (int)sizeof(address->sa_family))
		return -EINVAL;
	disconnect = address->sa_family == AF_UNSPEC;
	ep = sock->type == SOCK_STREAM ? tw_socket_endpoint(ts) : NULL;
	if (!ep && !disconnect && READ_ONCE(ts->ate_id) >= 0)
		return -EOPNOTSUPP;
	if (ep && disconnect)
		tw_socket_withdraw(ts, ep,
				   tw_endpoint_state(ep) & TW_STATE_CLOSED ? 0 : ECONNRESET);
	if (ep && !disconnect && ep->kind == TW_KIND_STREAM) {
		err = tw_connection_outcome(ts, ep, flags);
	} else {
		err = ts->linux_ops->connect(sock, address, bytes, flags);
		tw_socket_refresh(ts);
	}
	if (ep)
		tw_endpoint_put(ep);
	return err;
}

static void tw_endpoint_shut(struct tw_endpoint *ep, int how)
{
	tw_endpoint_notice(ep,
			   (how != SHUT_WR ? TW_NOTICE_RX_SHUT : 0) |
				   (how != SHUT_RD ? TW_NOTICE_TX_SHUT : 0),
			   true);
	tw_endpoint_wake(ep);
}

static int tw_endpoint_shutdown(struct tw_socket *ts, struct tw_endpoint *ep, int how)
{
	u32 state = tw_endpoint_state(ep);

	if (ep->kind != TW_KIND_STREAM) {
		if (ep->kind == TW_KIND_DATAGRAM)
			tw_endpoint_shut(ep, how);
		else if (how != SHUT_WR)
			tw_socket_withdraw(ts, ep, 0);
		return ts->linux_ops->shutdown(ts->sock, how);
	}
	if (state & TW_STATE_CLOSED) {
		if (ts->sock->state == SS_CONNECTING)
			ts->sock->state = SS_DISCONNECTING;
		return -ENOTCONN;
	}
	if (state & TW_STATE_CONNECTED) {
		ts->sock->state = SS_CONNECTED;
		tw_endpoint_shut(ep, how);
	} else {
		tw_socket_withdraw(ts, ep, ECONNRESET);
	}
	return 0;
}

int tw_socket_shutdown(struct socket *sock, int how)
{
	struct tw_socket *ts = tw_socket(sock);
	struct tw_endpoint *ep;
	int err;

	if (how < SHUT_RD || how > SHUT_RDWR)
		return -EINVAL;
	ep = tw_socket_endpoint(ts);
	if (!ep)
		return ts->linux_ops->shutdown(sock, how);
	err = tw_endpoint_shutdown(ts, ep, how);
	tw_endpoint_put(ep);
	return err;
}
