// SPDX-License-Identifier: GPL-2.0-only
/* An adopted socket's table of operations, its release, and the smaller operations. */
#include <asm/ioctls.h>
#include <linux/module.h>
#include <linux/sockios.h>
#include <net/ipv6.h>
#include <net/transp_v6.h>

#include "compat.h"
#include "socket.h"

/* With a reference; or NULL while Linux runs the socket. */
struct tw_endpoint *tw_socket_endpoint(struct tw_socket *ts)
{
	struct tw_endpoint *ep;

	rcu_read_lock();
	ep = rcu_dereference(ts->endpoint);
	if (ep && !refcount_inc_not_zero(&ep->refs))
		ep = NULL;
	rcu_read_unlock();
	return ep;
}

struct tw_tuple tw_sock_tuple(const struct sock *sk)
{
	const struct inet_sock *inet = inet_sk(sk);

	return (struct tw_tuple){
		.remote = { READ_ONCE(inet->inet_daddr) },
		.local = { READ_ONCE(inet->inet_rcv_saddr) },
		.remote_port = READ_ONCE(inet->inet_dport),
		.local_port = READ_ONCE(inet->inet_sport),
	};
}

/* Whether it has a true IPv6 name, at either end. Otherwise it can carry IPv4. */
bool tw_sock_is_ipv6(const struct sock *sk)
{
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6)
		return ipv6_only_sock(sk) ||
		       READ_ONCE(inet_sk(sk)->inet_rcv_saddr) == LOOPBACK4_IPV6 ||
		       (READ_ONCE(inet_sk(sk)->inet_dport) &&
			!ipv6_addr_v4mapped(&sk->sk_v6_daddr));
#endif
	return false;
}

/* The socket is about to be freed, but its sock must keep the port until the stack has finished. */
static struct socket *tw_socket_hand_over(struct tw_socket *ts)
{
	struct socket *sock = ts->sock, *holder;
	struct sock *sk = sock->sk;

	if (sock_create_lite(sk->sk_family, sock->type, sk->sk_protocol, &holder))
		return NULL;
	__module_get(ts->linux_ops->owner);
	holder->ops = ts->linux_ops;
	/* Routing rules can depend on the owner. */
	SOCK_INODE(holder)->i_uid = sk->sk_uid;
	lock_sock(sk);
	sock->sk = NULL;
	sock_graft(sk, holder);
	release_sock(sk);
	return holder;
}

static void tw_socket_part(struct tw_socket *ts, struct tw_endpoint *ep)
{
	mutex_lock(&ep->stack->mutex);
	if (ep->kind == TW_KIND_STREAM && !ep->closed && ts->sock->sk) {
		tw_options_refresh(ep);
		ep->holder = tw_socket_hand_over(ts);
	}
	if (!ep->holder)
		tw_endpoint_close(ep, NULL);
	tw_endpoint_release(ep);
	mutex_unlock(&ep->stack->mutex);
}

/* Once the stack has finished with the slot, what it holds is somebody else's. */
static bool tw_endpoint_owes_peer(struct tw_endpoint *ep)
{
	return READ_ONCE(ep->seated) && !READ_ONCE(ep->closed) &&
	       (READ_ONCE(ep->queued_bytes) || READ_ONCE(ep->shared->unacked));
}

/* SO_LINGER: close() waits until the peer has everything. The stack tells nobody when that is. */
static void tw_endpoint_linger(struct tw_endpoint *ep)
{
	struct sock *sk = ep->sk;
	unsigned long start = jiffies, limit = READ_ONCE(sk->sk_lingertime);

	if (ep->kind != TW_KIND_STREAM || !sock_flag(sk, SOCK_LINGER) || !limit ||
	    (current->flags & (PF_EXITING | PF_KTHREAD)))
		return;
	tw_alert_unattended(ep->stack);
	while (tw_endpoint_owes_peer(ep) && jiffies - start < limit && !signal_pending(current))
		schedule_timeout_interruptible(1);
}

static void tw_socket_leave_stack(struct tw_socket *ts)
{
	struct tw_endpoint *ep = tw_socket_endpoint(ts);

	remove_wait_queue(&ts->sock->wq.wait, &ts->observer);
	if (!ep)
		return;
	tw_socket_part(ts, ep);
	tw_endpoint_linger(ep);
	tw_endpoint_put(ep);
}

static void tw_socket_free(struct tw_socket *ts)
{
	kfree(ts->silent);
	kfree_rcu(ts, rcu);
}

static int tw_socket_release(struct socket *sock)
{
	struct tw_socket *ts;

	/* A failed accept() leaves a socket with its listener's table and nothing else. */
	if (!sock->sk)
		return 0;
	ts = tw_socket(sock);
	tw_takeover_unguard(sock);
	tw_socket_leave_stack(ts);
	ts->linux_ops->release(sock);
	module_put(ts->linux_ops->owner);
	tw_socket_free(ts);
	return 0;
}

/* In place of our release; see takeover.c. Linux has let go of `linux_ops` itself. */
void tw_socket_lost(struct tw_socket *ts)
{
	tw_socket_leave_stack(ts);
	tw_socket_free(ts);
}

static int tw_socket_bind(struct socket *sock, struct sockaddr *address, int bytes)
{
	struct tw_socket *ts = tw_socket(sock);
	int err = ts->linux_ops->bind(sock, address, bytes);

	tw_socket_refresh(ts);
	return err;
}

static int tw_socket_getname(struct socket *sock, struct sockaddr *address, int peer)
{
	/* Asks Linux for the peer's name whatever the sock's state, which is always CLOSE. */
	const int peer_regardless = 2;
	struct tw_socket *ts = tw_socket_if_adopted(sock);
	struct tw_endpoint *ep;

	/* accept() asks the listener's table about its child, which may be Linux's. */
	if (!ts)
		return sock->ops->getname(sock, address, peer);
	ep = peer ? tw_socket_endpoint(ts) : NULL;
	if (ep) {
		u32 state = tw_endpoint_state(ep) & (TW_STATE_CONNECTED | TW_STATE_CLOSED);

		if (ep->kind == TW_KIND_STREAM && state == TW_STATE_CONNECTED)
			peer = peer_regardless;
		tw_endpoint_put(ep);
	}
	return ts->linux_ops->getname(sock, address, peer);
}

/* Negative if Linux has the answer. */
static int tw_endpoint_queue_length(struct tw_endpoint *ep, unsigned int command)
{
	u64 unsent = READ_ONCE(ep->queued_bytes);

	if (command == SIOCINQ)
		return tw_receive_pending(ep);
	if (ep->kind != TW_KIND_STREAM)
		return -ENOIOCTLCMD;
	if (command == SIOCOUTQ)
		return min_t(u64, unsent + READ_ONCE(ep->shared->unacked), INT_MAX);
	return command == SIOCOUTQNSD ? (int)unsent : -ENOIOCTLCMD;
}

static int tw_socket_ioctl(struct socket *sock, unsigned int command, unsigned long argument)
{
	struct tw_socket *ts = tw_socket(sock);
	int length = -ENOIOCTLCMD;
	struct tw_endpoint *ep;

	if (command == TW_IOC_SLEEP)
		return tw_socket_sleep(ts, (const void __user *)argument);
	ep = tw_socket_endpoint(ts);
	if (ep) {
		length = tw_endpoint_queue_length(ep, command);
		tw_endpoint_put(ep);
	}
	if (length < 0)
		return ts->linux_ops->ioctl(sock, command, argument);
	return put_user(length, (int __user *)argument);
}

static int tw_socket_set_peek_off(struct sock *sk, int offset)
{
	struct tw_socket *ts = tw_socket(sk->sk_socket);
	const struct proto_ops *ops = ts->linux_ops;

	/* As before Linux 6.9. */
	if (sk->sk_type == SOCK_STREAM && rcu_access_pointer(ts->endpoint))
		return -EOPNOTSUPP;
	return ops->set_peek_off ? ops->set_peek_off(sk, offset) : -EOPNOTSUPP;
}

static int tw_socket_set_rcvlowat(struct sock *sk, int bytes)
{
	const struct proto_ops *ops = tw_socket(sk->sk_socket)->linux_ops;

	if (ops->set_rcvlowat)
		return ops->set_rcvlowat(sk, bytes);
	WRITE_ONCE(sk->sk_rcvlowat, bytes ?: 1);
	return 0;
}

#if TW_HAS_SPLICE_EOF
/* A file ended sooner than sendfile() expected, so Linux must send what it was holding back. */
static void tw_socket_splice_eof(struct socket *sock)
{
	struct tw_socket *ts = tw_socket(sock);

	if (!ts->linux_ops->splice_eof ||
	    (sock->type == SOCK_STREAM && rcu_access_pointer(ts->endpoint)))
		return;
	ts->linux_ops->splice_eof(sock);
	tw_socket_refresh(ts);
}
#endif

TW_DEFINE_ACCEPT(tw_socket_accept_op, tw_socket_accept)

/*
 * Whatever is left out, such as splicing, Linux does by way of sendmsg and recvmsg. It is one table
 * for all, since a failed accept() can leave a socket that points to it after its listener has
 * gone.
 */
static const struct proto_ops tw_socket_ops = {
	.family = PF_INET,
	.owner = THIS_MODULE,
	.release = tw_socket_release,
	.bind = tw_socket_bind,
	.connect = tw_socket_connect,
	.socketpair = sock_no_socketpair,
	.accept = tw_socket_accept_op,
	.getname = tw_socket_getname,
	.poll = tw_socket_poll,
	.ioctl = tw_socket_ioctl,
	.gettstamp = tw_socket_gettstamp,
	.listen = tw_socket_listen,
	.shutdown = tw_socket_shutdown,
	.setsockopt = tw_socket_setsockopt,
	.getsockopt = tw_socket_getsockopt,
	.sendmsg = tw_socket_sendmsg,
	.recvmsg = tw_socket_recvmsg,
	.mmap = sock_no_mmap,
	.set_peek_off = tw_socket_set_peek_off,
	.set_rcvlowat = tw_socket_set_rcvlowat,
#if TW_HAS_SPLICE_EOF
	.splice_eof = tw_socket_splice_eof,
#endif
};

struct tw_socket *tw_socket_if_adopted(struct socket *sock)
{
	return sock && smp_load_acquire(&sock->ops) == &tw_socket_ops ? tw_socket(sock) : NULL;
}

/* The caller frees it with kfree() unless it goes on to tw_socket_adopt(). */
struct tw_socket *tw_socket_alloc(void)
{
	struct tw_socket *ts = kzalloc(sizeof(*ts), GFP_KERNEL_ACCOUNT);

	if (!ts)
		return NULL;
	ts->ate_id = -1;
	init_waitqueue_head(&ts->sleepers);
	init_waitqueue_head(&ts->shadowed);
	return ts;
}

/* There is no way back: other threads may be inside the table at any time. */
void tw_socket_adopt(struct tw_socket *ts, struct socket *sock)
{
	ts->sock = sock;
	ts->linux_ops = sock->ops;
	SOCK_INODE(sock)->i_private = ts;
	tw_socket_observe(ts);
	/* Linux drops this after release. */
	__module_get(THIS_MODULE);
	smp_store_release(&sock->ops, &tw_socket_ops);
}
