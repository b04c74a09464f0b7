// SPDX-License-Identifier: GPL-2.0-only
/* The options at level SOL_IP, by which the library reaches the module from a plain socket. */
#include <linux/file.h>
#include <linux/netfilter.h>
#include <net/inet_common.h>
#include <net/tcp.h>
#include <net/udp.h>

#include "compat.h"
#include "socket.h"

/* Whether it is a program's TCP or UDP socket that can carry IPv4, and nothing has taken over. */
static bool tw_adoptable(struct socket *sock)
{
	struct tw_socket *ts = tw_socket_if_adopted(sock);
	const struct proto_ops *ops = ts ? ts->linux_ops : sock->ops;
	struct sock *sk = sock->sk;

	if (!sock->file || sk->sk_kern_sock)
		return false;
	/* It was ours, and Linux has taken it back: see takeover.c. */
	if (!ts && tw_socket(sock))
		return false;
	if (!ts && sk_is_tcp(sk) && inet_csk(sk)->icsk_ulp_ops)
		return false;
	/* A connection's sock has a protocol of our own. */
	if (ts && rcu_access_pointer(ts->endpoint))
		return true;
	/* Linux does not export IPv6's tables. */
	if (sk->sk_family == AF_INET6)
		return ops->family == PF_INET6 && sk->sk_prot == sk->sk_prot_creator &&
		       (sk_is_tcp(sk) ||
			(sk->sk_type == SOCK_DGRAM && sk->sk_protocol == IPPROTO_UDP));
	return (ops == &inet_stream_ops && sk->sk_prot == &tcp_prot) ||
	       (ops == &inet_dgram_ops && sk->sk_prot == &udp_prot);
}

/* A thread that is already asleep in Linux's recv() or accept() would never see the arena. */
static bool tw_has_blocked_reader(struct socket *sock)
{
	wait_queue_head_t *queue = &sock->wq.wait;
	wait_queue_entry_t *entry;
	bool found = false;

	spin_lock_irq(&queue->lock);
	list_for_each_entry(entry, &queue->head, entry)
		found |= (entry->flags & WQ_FLAG_EXCLUSIVE) && entry->private;
	spin_unlock_irq(&queue->lock);
	return found;
}

/* A stack would silently ignore these, and the connection would not be what was asked for. */
static bool tw_tcp_needs_linux(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);

	return tw_tcp_is_signed(tp) || tp->repair || sk->sk_shutdown ||
	       READ_ONCE(sk->sk_peek_off) >= 0 || rcu_access_pointer(sk->sk_filter) ||
	       rcu_access_pointer(inet_sk(sk)->inet_opt);
}

static bool tw_bound_within(struct tw_endpoint *ep)
{
	struct tw_addr local = tw_sock_tuple(ep->sk).local;
	/* Linux gives a socket that is bound to a group's address none to send from. */
	bool to_group = ep->kind == TW_KIND_DATAGRAM && !inet_sk(ep->sk)->inet_saddr;
	u16 only_vlan;

	return tw_options_ports(ep->stack, ep->sk, &only_vlan) &&
	       (tw_addr_is_any(local) || to_group || tw_stack_has_address(ep->stack, local));
}

static int tw_adopt_listener(struct tw_endpoint *ep, int ate_id)
{
	struct sock *sk = ep->sk;

	if (!((1 << sk->sk_state) & (TCPF_LISTEN | TCPF_CLOSE)) || !inet_sk(sk)->inet_num ||
	    sk->sk_socket->state != SS_UNCONNECTED || ate_id >= 0)
		return -EMEDIUMTYPE;
	/* With SO_REUSEADDR, somebody else may have begun to listen since it was bound. */
	if (sk->sk_state == TCP_CLOSE && sk->sk_prot->get_port(sk, inet_sk(sk)->inet_num))
		return -EMEDIUMTYPE;
	ep->tuple = (struct tw_tuple){ .local = tw_sock_tuple(ep->sk).local,
				       .local_port = inet_sk(ep->sk)->inet_sport };
	return tw_flows_claim(ep);
}

static int tw_adopt_datagram(struct tw_endpoint *ep, const struct tw_adopt *request)
{
	struct inet_sock *inet = inet_sk(ep->sk);

	if (!inet->inet_num) {
		struct tw_tuple tuple = tw_sock_tuple(ep->sk);
		struct tw_port *port;
		u16 vlan;

		tuple.remote = request->to;
		tuple.remote_port = request->to_port;
		if (tw_route_port(ep->stack, ep->sk, &tuple, &port, &vlan) || !port ||
		    ep->sk->sk_prot->get_port(ep->sk, 0))
			return -EMEDIUMTYPE;
		inet->inet_sport = htons(inet->inet_num);
	}
	ep->tuple = tw_sock_tuple(ep->sk);
	ep->underneath_first = true;
	tw_endpoint_notice(ep, TW_NOTICE_RX_SHUT, ep->sk->sk_shutdown & RCV_SHUTDOWN);
	tw_endpoint_notice(ep, TW_NOTICE_TX_SHUT, ep->sk->sk_shutdown & SEND_SHUTDOWN);
	return tw_flows_claim(ep);
}

static int tw_adopt_flow(struct tw_endpoint *ep, const struct tw_adopt *request, int ate_id)
{
	if (ep->sk->sk_protocol != tw_endpoint_protocol(ep) || tw_sock_is_ipv6(ep->sk) ||
	    !net_eq(sock_net(ep->sk), ep->stack->net) || !tw_bound_within(ep) ||
	    tw_has_blocked_reader(ep->sk->sk_socket))
		return -EMEDIUMTYPE;
	tw_options_read(ep);
	if (ep->kind == TW_KIND_DATAGRAM)
		return tw_adopt_datagram(ep, request);
	if (tw_tcp_needs_linux(ep->sk))
		return -EMEDIUMTYPE;
	if (ep->kind == TW_KIND_LISTENER)
		return tw_adopt_listener(ep, ate_id);
	return tw_connection_open(ep, ate_id, request->to, request->to_port);
}

/* Takes `*spare` if the socket has not been adopted before. Nothing changes unless it succeeds. */
static int tw_adopt_locked(struct tw_stack *stack, struct socket *sock,
			   const struct tw_adopt *request, struct tw_socket **spare)
{
	static const enum tw_kind kinds[] = {
		[TW_ADOPT_CONNECT] = TW_KIND_STREAM,
		[TW_ADOPT_LISTEN] = TW_KIND_LISTENER,
		[TW_ADOPT_DATAGRAM] = TW_KIND_DATAGRAM,
	};
	struct tw_socket *ts = tw_socket_if_adopted(sock) ?: *spare;
	struct tw_endpoint *ep = NULL;

	if (!tw_adoptable(sock))
		return -EMEDIUMTYPE;
	if (request->op != TW_ADOPT_OPTIONS) {
		int err;

		if (ts->accel != TW_ACCEL_ON || rcu_access_pointer(ts->endpoint) || stack->dead)
			return -EMEDIUMTYPE;
		ep = tw_endpoint_create(stack, request->socket, kinds[request->op], sock->sk);
		if (IS_ERR(ep))
			return PTR_ERR(ep);
		err = tw_adopt_flow(ep, request, ts->ate_id);
		if (err) {
			tw_endpoint_discard(ep);
			return err;
		}
	}
	if (ts == *spare) {
		ts->accel = request->opt_in ? TW_ACCEL_UNASKED : TW_ACCEL_ON;
		tw_takeover_guard(sock);
		tw_socket_adopt(ts, sock);
		*spare = NULL;
	}
	if (ep)
		tw_endpoint_seat(ep, ts);
	return 0;
}

static int tw_adopt_withdraw(struct tw_socket *ts)
{
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	int err = -EINVAL;

	if (!ep)
		return err;
	if (ep->kind == TW_KIND_LISTENER) {
		tw_socket_withdraw(ts, ep, 0);
		err = 0;
	}
	tw_endpoint_put(ep);
	return err;
}

/*
 * With SO_REUSEADDR, only listening keeps a port from others, so a claim must not wait for that.
 * The program's own listen() then sets the backlog, or meets the error again.
 */
static void tw_adopt_start_listening(struct sock *sk)
{
	struct tw_socket *ts = tw_socket(sk->sk_socket);

	if (inet_sk_state_load(sk) != TCP_LISTEN &&
	    ts->linux_ops->listen(ts->sock, READ_ONCE(sock_net(sk)->core.sysctl_somaxconn)))
		tw_adopt_withdraw(ts);
}

static int tw_adopt(struct sock *sk, const struct tw_adopt *request)
{
	struct tw_stack *stack = tw_mmap_stack_at(request->arena);
	struct tw_socket *spare;
	int err = -ENOMEM;

	if (!stack)
		return -EPERM;
	spare = tw_socket_alloc();
	if (spare) {
		if (request->op == TW_ADOPT_LISTEN || request->op == TW_ADOPT_DATAGRAM)
			tw_backlog_catch_up(stack);
		mutex_lock(&stack->mutex);
		lock_sock(sk);
		err = sk->sk_socket && sk->sk_socket->sk == sk
			      ? tw_adopt_locked(stack, sk->sk_socket, request, &spare)
			      : -EMEDIUMTYPE;
		release_sock(sk);
		mutex_unlock(&stack->mutex);
	}
	if (!err && request->op == TW_ADOPT_LISTEN)
		tw_adopt_start_listening(sk);
	kfree(spare);
	tw_stack_put(stack);
	return err;
}

static int tw_adopt_set(struct sock *sk, int name, sockptr_t value, unsigned int bytes)
{
	struct tw_socket *ts = tw_socket_if_adopted(sk->sk_socket);
	struct tw_adopt request;
	int number;

	if (name == TW_SO_REFRESH && ts) {
		tw_socket_refresh_all(ts);
		return 0;
	}
	if (name == TW_SO_CONNECTED && ts)
		return tw_socket_confirm(ts);
	if (name == TW_SO_WITHDRAW && ts)
		return tw_adopt_withdraw(ts);
	if (name == TW_SO_RECALL || (name == TW_SO_STAMP_IDS && ts)) {
		if (bytes != sizeof(number))
			return -EINVAL;
		if (copy_from_sockptr(&number, value, sizeof(number)))
			return -EFAULT;
		return name == TW_SO_RECALL ? tw_watch_recall(number)
					    : tw_stamps_set_ids(ts, number);
	}
	if (name != TW_SO_ADOPT)
		return -ENOPROTOOPT;
	if (bytes != sizeof(request))
		return -EINVAL;
	if (copy_from_sockptr(&request, value, sizeof(request)))
		return -EFAULT;
	return request.op > TW_ADOPT_DATAGRAM ? -EINVAL : tw_adopt(sk, &request);
}

static int tw_adopt_identify(struct tw_endpoint *ep, void __user *value, int *bytes)
{
	struct tw_identity identity = { ep->stack->id, ep->slot,
					READ_ONCE(ep->shared->generation) };

	if (*bytes < (int)sizeof(identity))
		return -EINVAL;
	*bytes = sizeof(identity);
	return copy_to_user(value, &identity, sizeof(identity)) ? -EFAULT : 0;
}

static int tw_adopt_open_stack(struct tw_stack *stack, int __user *value, int *bytes)
{
	struct file *file;
	int fd;

	if (*bytes < (int)sizeof(fd))
		return -EINVAL;
	if (!tw_stack_permits(stack, current_cred()))
		return -EPERM;
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	file = put_user(fd, value) ? ERR_PTR(-EFAULT) : tw_device_file(stack, TW_ROLE_USER);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	*bytes = sizeof(fd);
	return 0;
}

static int tw_adopt_get(struct sock *sk, int name, void __user *value, int *bytes)
{
	struct tw_socket *ts = tw_socket_if_adopted(sk->sk_socket);
	struct tw_endpoint *ep = ts ? tw_socket_endpoint(ts) : NULL;
	int err;

	if (!ep)
		return -ENOPROTOOPT;
	if (name == TW_SO_IDENTIFY)
		err = tw_adopt_identify(ep, value, bytes);
	else
		err = tw_adopt_open_stack(ep->stack, value, bytes);
	tw_endpoint_put(ep);
	return err;
}

/* Linux offers netfilter the IP options that it does not know itself. */
static struct nf_sockopt_ops tw_adopt_options = {
	.pf = PF_INET,
	.set_optmin = TW_SO_ADOPT,
	.set_optmax = TW_SO_WITHDRAW + 1,
	.set = tw_adopt_set,
	.get_optmin = TW_SO_IDENTIFY,
	.get_optmax = TW_SO_STACK + 1,
	.get = tw_adopt_get,
	.owner = THIS_MODULE,
};

int tw_adopt_init(void)
{
	return nf_register_sockopt(&tw_adopt_options);
}

void tw_adopt_exit(void)
{
	nf_unregister_sockopt(&tw_adopt_options);
}
