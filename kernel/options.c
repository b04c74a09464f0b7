// SPDX-License-Identifier: GPL-2.0-only
/* Socket options. Linux keeps them all but the vendor's, and the stack gets a copy of some. */
#include <linux/jhash.h>
#include <linux/net_tstamp.h>
#include <net/tcp.h>
#include <net/udp.h>

#include "compat.h"
#include "socket.h"

/* Ports that are down count too, since they may come up. `ports_here` is tested for each frame. */
u32 tw_options_ports(const struct tw_stack *stack, const struct sock *sk, u16 *only_vlan)
{
	int index = READ_ONCE(sk->sk_bound_dev_if);
	struct net_device *device;
	struct tw_port *port;
	u32 ports = 0;
	u16 vlan = 0;

	*only_vlan = 0;
	if (!index)
		return stack->ports;
	rcu_read_lock();
	device = dev_get_by_index_rcu(sock_net(sk), index);
	port = device ? tw_link_of(device, &vlan) : NULL;
	if (port && stack->port[port->index] == port)
		ports = BIT(port->index);
	rcu_read_unlock();
	*only_vlan = vlan + 1;
	return ports;
}

static u32 tw_options_routing(const struct sock *sk)
{
	const struct inet_sock *inet = inet_sk(sk);
	const u32 words[] = {
		READ_ONCE(sk->sk_mark),	      READ_ONCE(sk->sk_priority),
		READ_ONCE(inet->mc_index),    (__force u32)READ_ONCE(inet->mc_addr),
		!!inet_test_bit(MC_LOOP, sk), sock_flag(sk, SOCK_LOCALROUTE),
	};

	return jhash2(words, ARRAY_SIZE(words), 0);
}

static u64 tw_timeout_us(long timeout)
{
	return timeout == MAX_SCHEDULE_TIMEOUT ? 0
					       : max_t(u64, (u64)timeout * (USEC_PER_SEC / HZ), 1);
}

static bool tw_udp_needs_linux_tx(const struct sock *sk)
{
	const struct inet_sock *inet = inet_sk(sk);
	u8 discovery = READ_ONCE(inet->pmtudisc);
	u32 stamps = READ_ONCE(sk->sk_tsflags);

	return tw_sock_is_ipv6(sk) || udp_test_bit(CORK, sk) || READ_ONCE(udp_sk(sk)->pending) ||
	       READ_ONCE(udp_sk(sk)->gso_size) || sk->sk_no_check_tx ||
	       sock_flag(sk, SOCK_TXTIME) ||
	       ((stamps & SOF_TIMESTAMPING_TX_RECORD_MASK) &&
		!(stamps & SOF_TIMESTAMPING_OPT_TSONLY)) ||
	       rcu_access_pointer(inet->inet_opt) || READ_ONCE(inet->uc_index) ||
	       (discovery != IP_PMTUDISC_WANT && discovery != IP_PMTUDISC_DO);
}

static bool tw_udp6_needs_linux_rx(const struct sock *sk)
{
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6)
		return tw_sock_is_ipv6(sk) || inet6_sk(sk)->rxopt.all || tw_inet6_recverr(sk);
#endif
	return false;
}

/* Control messages, filters and the like. */
static bool tw_udp_needs_linux_rx(const struct sock *sk)
{
	return tw_udp6_needs_linux_rx(sk) || inet_cmsg_flags(inet_sk(sk)) ||
	       sock_flag(sk, SOCK_RXQ_OVFL) || sock_flag(sk, SOCK_RCVMARK) ||
	       (READ_ONCE(sk->sk_tsflags) &
		(SOF_TIMESTAMPING_OPT_PKTINFO | SOF_TIMESTAMPING_BIND_PHC)) ||
	       rcu_access_pointer(sk->sk_filter) || tw_groups_hook_taken(sk) ||
	       READ_ONCE(sk->sk_peek_off) >= 0;
}

static u32 tw_options_flags(const struct sock *sk)
{
	u32 flags = 0;

	if (sk->sk_family == AF_INET6)
		flags |= TW_OPTION_INET6;
	if (sk->sk_reuseport)
		flags |= TW_OPTION_REUSEPORT;
	if (sock_flag(sk, SOCK_KEEPOPEN))
		flags |= TW_OPTION_KEEPALIVE;
	if (sock_flag(sk, SOCK_LINGER) && !READ_ONCE(sk->sk_lingertime))
		flags |= TW_OPTION_ABORTIVE;
	if (sk->sk_userlocks & SOCK_SNDBUF_LOCK)
		flags |= TW_OPTION_SNDBUF;
	if (sk->sk_userlocks & SOCK_RCVBUF_LOCK)
		flags |= TW_OPTION_RCVBUF;
	if (sk->sk_protocol == IPPROTO_UDP)
		return flags | (tw_udp_needs_linux_tx(sk) ? TW_OPTION_LINUX_TX : 0);
	if (tcp_sk(sk)->nonagle & TCP_NAGLE_OFF)
		flags |= TW_OPTION_NODELAY;
	if (tcp_sk(sk)->nonagle & TCP_NAGLE_CORK)
		flags |= TW_OPTION_CORK;
	return flags;
}

static void tw_options_read_tcp(struct tw_options *options, const struct sock *sk)
{
	const struct netns_ipv4 *sysctls = &sock_net(sk)->ipv4;
	const struct tcp_congestion_ops *congestion = READ_ONCE(inet_csk(sk)->icsk_ca_ops);
	const struct tcp_sock *tp = tcp_sk(sk);
	u8 ecn = READ_ONCE(sysctls->sysctl_tcp_ecn);
	u8 deferrals = READ_ONCE(inet_csk(sk)->icsk_accept_queue.rskq_defer_accept);

	options->flags |= (congestion && !strcmp(congestion->name, "reno") ? TW_OPTION_RENO : 0) |
			  (READ_ONCE(sysctls->sysctl_tcp_timestamps) ? TW_OPTION_TIMESTAMPS : 0) |
			  (READ_ONCE(sysctls->sysctl_tcp_sack) ? TW_OPTION_SACK : 0) |
			  (ecn == 1 ? TW_OPTION_ECN_ASK : 0) | (ecn ? TW_OPTION_ECN_ACCEPT : 0) |
			  (READ_ONCE(sysctls->sysctl_tcp_syncookies) ? TW_OPTION_COOKIES : 0) |
			  (READ_ONCE(sysctls->sysctl_tcp_window_scaling) ? 0 : TW_OPTION_UNSCALED);
	/* Linux counts in SYN-ACKs, which it repeats after 1, 2, 4 ... seconds. */
	options->defer_accept = BIT(min_t(u8, deferrals, 8)) - 1;
	options->max_segment = tp->rx_opt.user_mss;
	options->user_timeout = READ_ONCE(inet_csk(sk)->icsk_user_timeout);
	options->keep_idle = keepalive_time_when(tp) / HZ;
	options->keep_interval = keepalive_intvl_when(tp) / HZ;
	options->keep_count = keepalive_probes(tp);
}

/* A mark that the buffer could not reach would never make the socket readable. */
static int tw_low_water(const struct sock *sk)
{
	int most = TW_KIB(256);

	if (sk->sk_userlocks & SOCK_RCVBUF_LOCK)
		most = min(most, READ_ONCE(sk->sk_rcvbuf) / 4);
	return clamp(READ_ONCE(sk->sk_rcvlowat), 1, most);
}

/* Updates the endpoint's own copy. Its padding stays zero, so copies can be compared and shown. */
void tw_options_read(struct tw_endpoint *ep)
{
	struct tw_options *options = &ep->options;
	const struct sock *sk = ep->sk;
	int ttl = READ_ONCE(inet_sk(sk)->uc_ttl);

	options->flags = tw_options_flags(sk);
	options->sndbuf = READ_ONCE(sk->sk_sndbuf);
	options->rcvbuf = READ_ONCE(sk->sk_rcvbuf);
	options->backlog = READ_ONCE(sk->sk_max_ack_backlog);
	if (ep->kind == TW_KIND_STREAM)
		options->low_water = tw_low_water(sk) - 1;
	options->send_timeout = tw_timeout_us(READ_ONCE(sk->sk_sndtimeo));
	options->receive_timeout = tw_timeout_us(READ_ONCE(sk->sk_rcvtimeo));
	options->ttl = ttl < 0 ? READ_ONCE(sock_net(sk)->ipv4.sysctl_ip_default_ttl) : ttl;
	options->multicast_ttl = READ_ONCE(inet_sk(sk)->mc_ttl);
	options->routing = tw_options_routing(sk);
	options->tos = READ_ONCE(inet_sk(sk)->tos);
	options->stamps = tw_stamps_wanted(sk);
	if (options->stamps)
		WRITE_ONCE(ep->stack->backlog->stamping, true);
	if (ep->kind == TW_KIND_DATAGRAM)
		WRITE_ONCE(ep->linux_rx,
			   READ_ONCE(ep->asks_last_stamp) || tw_udp_needs_linux_rx(sk));
	else
		tw_options_read_tcp(options, sk);
	WRITE_ONCE(ep->ports, tw_options_ports(ep->stack, sk, &options->only_vlan));
}

/* Passes on whatever has changed in the sock: options, and a UDP socket's tuple. */
void tw_options_refresh(struct tw_endpoint *ep)
{
	struct tw_tuple tuple = tw_sock_tuple(ep->sk);
	bool datagram = ep->kind == TW_KIND_DATAGRAM, linux_rx = ep->linux_rx;
	u32 ports = ep->ports, events = 0;
	struct tw_options options;

	lockdep_assert_held(&ep->stack->mutex);
	memcpy(&options, &ep->options, sizeof(options));
	tw_options_read(ep);
	if (memcmp(&options, &ep->options, sizeof(options)) || ports != ep->ports) {
		ep->shared->options = ep->options;
		WRITE_ONCE(ep->shared->ports, ep->ports);
		events |= TW_EVENT_OPTIONS;
	}
	if (ep->options.low_water < options.low_water)
		events |= TW_EVENT_LOW_WATER;
	if (datagram && !tw_tuple_equal(&tuple, &ep->tuple)) {
		ep->tuple = tuple;
		ep->shared->tuple = tuple;
		events |= TW_EVENT_REBOUND;
	}
	if (datagram && !ep->closed &&
	    ((events & TW_EVENT_REBOUND) || ports != ep->ports || linux_rx != ep->linux_rx ||
	     tw_flows_groups_changed(ep))) {
		tw_backlog_catch_up(ep->stack);
		tw_flows_reclaim(ep);
		events |= TW_EVENT_OPTIONS;
	}
	if (events)
		tw_endpoint_raise(ep, events);
}

static void tw_socket_reread(struct tw_socket *ts, bool for_library)
{
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	struct file *file = ts->sock->file;
	unsigned int flags = file ? READ_ONCE(file->f_flags) : 0;

	if (!ep)
		return;
	mutex_lock(&ep->stack->mutex);
	if (rcu_access_pointer(ep->owner)) {
		tw_options_refresh(ep);
		/* If a program without the library has set it, nobody would see it cleared. */
		if (for_library || !(flags & O_NONBLOCK))
			WRITE_ONCE(ep->shared->nonblocking, !!(flags & O_NONBLOCK));
		if (flags & FASYNC)
			WRITE_ONCE(ep->shared->wanted, 1);
		if (for_library && !wq_has_sleeper(&ts->shadowed))
			WRITE_ONCE(ep->shared->retired, 0);
	}
	mutex_unlock(&ep->stack->mutex);
	tw_endpoint_review(ep);
	tw_endpoint_put(ep);
}

/* After anything that Linux has done to the socket. */
void tw_socket_refresh(struct tw_socket *ts)
{
	tw_socket_reread(ts, false);
}

/* TW_SO_REFRESH */
void tw_socket_refresh_all(struct tw_socket *ts)
{
	tw_socket_reread(ts, true);
}

/* Linux clones the listener's sock, in a way that modules cannot. */
void tw_options_inherit(struct sock *child, const struct sock *listener)
{
	static const enum sock_flags flags[] = { SOCK_KEEPOPEN,	   SOCK_LINGER,	   SOCK_URGINLINE,
						 SOCK_LOCALROUTE,  SOCK_ZEROCOPY,  SOCK_RCVTSTAMP,
						 SOCK_RCVTSTAMPNS, SOCK_TSTAMP_NEW };
	const struct tcp_sock *from = tcp_sk(listener);
	struct tcp_sock *to = tcp_sk(child);
	char congestion[TCP_CA_NAME_MAX];

	strscpy(congestion, READ_ONCE(inet_csk(listener)->icsk_ca_ops)->name, sizeof(congestion));
	if (strcmp(congestion, inet_csk(child)->icsk_ca_ops->name))
		child->sk_prot->setsockopt(child, SOL_TCP, TCP_CONGESTION,
					   KERNEL_SOCKPTR(congestion), strlen(congestion));
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		sock_valbool_flag(child, flags[i], sock_flag(listener, flags[i]));
	child->sk_ipv6only = listener->sk_ipv6only;
	child->sk_reuse = listener->sk_reuse;
	child->sk_reuseport = listener->sk_reuseport;
	child->sk_bound_dev_if = listener->sk_bound_dev_if;
	child->sk_tsflags = listener->sk_tsflags;
	child->sk_mark = listener->sk_mark;
	child->sk_priority = listener->sk_priority;
	child->sk_userlocks = listener->sk_userlocks & SOCK_BUF_LOCK_MASK;
	child->sk_sndbuf = listener->sk_sndbuf;
	child->sk_rcvbuf = listener->sk_rcvbuf;
	child->sk_sndtimeo = listener->sk_sndtimeo;
	child->sk_rcvtimeo = listener->sk_rcvtimeo;
	child->sk_rcvlowat = listener->sk_rcvlowat;
	child->sk_lingertime = listener->sk_lingertime;
	child->sk_max_pacing_rate = listener->sk_max_pacing_rate;
	tw_inet_copy_flags(inet_sk(child), inet_sk(listener));
	inet_sk(child)->min_ttl = inet_sk(listener)->min_ttl;
	inet_sk(child)->tos = inet_sk(listener)->tos;
	inet_sk(child)->uc_ttl = inet_sk(listener)->uc_ttl;
	inet_sk(child)->pmtudisc = inet_sk(listener)->pmtudisc;
	inet_csk(child)->icsk_user_timeout = inet_csk(listener)->icsk_user_timeout;
	to->recvmsg_inq = from->recvmsg_inq;
	to->nonagle = from->nonagle;
	to->rx_opt.user_mss = from->rx_opt.user_mss;
	to->keepalive_time = from->keepalive_time;
	to->keepalive_intvl = from->keepalive_intvl;
	to->keepalive_probes = from->keepalive_probes;
	to->notsent_lowat = from->notsent_lowat;
	to->window_clamp = from->window_clamp;
	to->linger2 = from->linger2;
}

static bool tw_tcp_option_refused(struct tw_socket *ts, int name)
{
	/* An upper layer would copy this socket's table, for every socket that it has. */
	if (name == TCP_ULP)
		return true;
	return rcu_access_pointer(ts->endpoint) &&
	       (name == TCP_REPAIR || name == TCP_MD5SIG || name == TCP_MD5SIG_EXT);
}

/* Setting these options is an action too, even if it changes nothing. */
static void tw_socket_pass_action(struct tw_socket *ts, int name)
{
	struct tw_endpoint *ep = tw_socket_endpoint(ts);

	if (!ep)
		return;
	if (ep->kind == TW_KIND_STREAM && name == TCP_QUICKACK)
		tw_endpoint_raise(ep, inet_csk_in_pingpong_mode(ep->sk) ? TW_EVENT_SLOWACK
									: TW_EVENT_QUICKACK);
	if (ep->kind == TW_KIND_STREAM && name == TCP_NODELAY &&
	    (tcp_sk(ep->sk)->nonagle & TCP_NAGLE_OFF))
		tw_endpoint_raise(ep, TW_EVENT_PUSH);
	tw_endpoint_put(ep);
}

int tw_socket_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			 unsigned int bytes)
{
	struct tw_socket *ts = tw_socket(sock);
	int err;

	if (level == TW_SOL_EXASOCK)
		return tw_vendor_set(ts, name, value, bytes);
	if (level == SOL_TCP && sock->type == SOCK_STREAM && tw_tcp_option_refused(ts, name))
		return -EOPNOTSUPP;
	/* It would put another table of operations in place of ours. */
	if (level == SOL_IPV6 && name == IPV6_ADDRFORM)
		return -EOPNOTSUPP;
	if (level == SOL_IP && name == IP_DROP_MEMBERSHIP && tw_vendor_drop_group(ts, value, bytes))
		err = 0;
	else
		err = ts->linux_ops->setsockopt(sock, level, name, value, bytes);
	if (err)
		return err;
	tw_socket_refresh(ts);
	if (level == SOL_TCP)
		tw_socket_pass_action(ts, name);
	return 0;
}

/* As near as the slot can tell. */
static u8 tw_tcp_state(struct tw_endpoint *ep)
{
	u32 state = tw_endpoint_state(ep);
	bool shut = tw_endpoint_notices(ep) & TW_NOTICE_TX_SHUT;

	if (state & TW_STATE_CLOSED)
		return TCP_CLOSE;
	if (!(state & TW_STATE_CONNECTED))
		return TCP_SYN_SENT;
	if (state & TW_STATE_RX_ENDED)
		return shut ? TCP_LAST_ACK : TCP_CLOSE_WAIT;
	if (shut)
		return READ_ONCE(ep->shared->unacked) ? TCP_FIN_WAIT1 : TCP_FIN_WAIT2;
	return TCP_ESTABLISHED;
}

/* Programs look at TCP_INFO to learn whether they are connected, and the sock always says no. */
static int tw_tcp_info_correct(struct tw_socket *ts, struct tcp_info __user *info,
			       int __user *bytes)
{
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	int written, err;

	if (!ep)
		return 0;
	err = get_user(written, bytes);
	if (!err && written > 0 && ep->kind == TW_KIND_STREAM)
		err = put_user(tw_tcp_state(ep), &info->tcpi_state);
	tw_endpoint_put(ep);
	return err;
}

int tw_socket_getsockopt(struct socket *sock, int level, int name, char __user *value,
			 int __user *bytes)
{
	struct tw_socket *ts = tw_socket(sock);
	int err;

	if (level == TW_SOL_EXASOCK)
		return tw_vendor_get(ts, name, value, bytes);
	/* Linux would name the stand-in of takeover.c. */
	if (level == SOL_TCP && sock->type == SOCK_STREAM && name == TCP_ULP)
		return put_user(0, bytes);
	err = ts->linux_ops->getsockopt(sock, level, name, value, bytes);
	if (!err && level == SOL_TCP && name == TCP_INFO)
		err = tw_tcp_info_correct(ts, (void __user *)value, bytes);
	return err;
}
