/* SPDX-License-Identifier: GPL-2.0-only */
/* Everything that differs between the supported kernels. The rest is written for the newest. */
#ifndef TW_COMPAT_H
#define TW_COMPAT_H

#include <linux/mm.h>
#include <linux/net.h>
#include <linux/tcp.h>
#include <linux/version.h>
#include <net/inet_sock.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 6, 0)
static inline unsigned long inet_cmsg_flags(const struct inet_sock *inet)
{
	return READ_ONCE(inet->cmsg_flags);
}

#define tw_inet_RECVERR		recverr
#define tw_inet_MC_LOOP		mc_loop
#define inet_test_bit(name, sk) (inet_sk(sk)->tw_inet_##name)

static inline void tw_inet_copy_flags(struct inet_sock *to, const struct inet_sock *from)
{
	to->cmsg_flags = from->cmsg_flags;
	to->recverr = from->recverr;
	to->freebind = from->freebind;
}
#else
static inline void tw_inet_copy_flags(struct inet_sock *to, const struct inet_sock *from)
{
	to->inet_flags |= READ_ONCE(from->inet_flags) &
			  (IP_CMSG_ALL | BIT(INET_FLAGS_RECVERR) | BIT(INET_FLAGS_FREEBIND));
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
#define tw_inet6_recverr(sk) (inet6_sk(sk)->recverr)
#else
#define tw_inet6_recverr(sk) inet6_test_bit(RECVERR6, sk)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 11, 0)
#define kernel_ethtool_ts_info ethtool_ts_info
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define TW_SOF_ID_TCP 0
#else
#define TW_SOF_ID_TCP SOF_TIMESTAMPING_OPT_ID_TCP
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#define TW_SOF_RX_FILTER 0
#else
#define TW_SOF_RX_FILTER SOF_TIMESTAMPING_OPT_RX_FILTER
#endif

static inline bool tw_tcp_is_signed(const struct tcp_sock *tp)
{
#ifdef CONFIG_TCP_AO
	if (rcu_access_pointer(tp->ao_info))
		return true;
#endif
#ifdef CONFIG_TCP_MD5SIG
	if (rcu_access_pointer(tp->md5sig_info))
		return true;
#endif
	return false;
}

/* The stable series gained proto_ops.splice_eof. */
#define TW_HAS_SPLICE_EOF (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 1, 72))

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define tw_udp_table(net) (&udp_table)
#else
#define tw_udp_table(net) ((net)->ipv4.udp_table)
#endif

/* TW_DEFINE_ACCEPT makes a proto_ops.accept of a function(sock, newsock, flags). */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 10, 0)
#define TW_DEFINE_ACCEPT(name, function)                                                   \
	static int name(struct socket *sock, struct socket *newsock, int flags, bool kern) \
	{                                                                                  \
		return function(sock, newsock, flags);                                     \
	}

static inline int tw_ops_accept(const struct proto_ops *ops, struct socket *sock,
				struct socket *newsock, int flags)
{
	return ops->accept(sock, newsock, flags, false);
}
#else
#define TW_DEFINE_ACCEPT(name, function)                                                           \
	static int name(struct socket *sock, struct socket *newsock, struct proto_accept_arg *arg) \
	{                                                                                          \
		return function(sock, newsock, arg->flags);                                        \
	}

static inline int tw_ops_accept(const struct proto_ops *ops, struct socket *sock,
				struct socket *newsock, int flags)
{
	struct proto_accept_arg arg = { .flags = flags };

	return ops->accept(sock, newsock, &arg);
}
#endif

#endif
