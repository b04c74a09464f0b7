// SPDX-License-Identifier: GPL-2.0-only
/*
 * Socket options with which Linux replaces a socket's table of operations. Our table refuses them,
 * but another thread may be inside Linux's setsockopt() already when the socket is adopted, and can
 * stay there for as long as it likes.
 *
 * TCP_ULP is made to fail. Nothing can do that to IPV6_ADDRFORM on a UDP socket, after which our
 * release is never called. So the module also hears of the socket's end from its dentry.
 */
#include <linux/dcache.h>
#include <linux/module.h>
#include <net/tcp.h>

#include "socket.h"

static void tw_no_ulp_clone(const struct request_sock *request, struct sock *child, const gfp_t how)
{
	inet_csk(child)->icsk_ulp_ops = NULL;
}

/* A sock can have one upper layer, so this keeps out all others. */
static const struct tcp_ulp_ops tw_no_ulp = { .name = KBUILD_MODNAME, .clone = tw_no_ulp_clone };

/* Both are set at the first adoption, since Linux does not export sockfs's. */
static const struct dentry_operations *tw_sockfs_dentry_ops;
static struct dentry_operations tw_watching_dentry_ops;

/* Linux has released the socket by its own table, and is about to free it. */
static void tw_takeover_notice(struct dentry *dentry, struct inode *inode)
{
	WRITE_ONCE(dentry->d_op, tw_sockfs_dentry_ops);
	tw_socket_lost(tw_socket(SOCKET_I(inode)));
	iput(inode);
	module_put(THIS_MODULE);
}

static void tw_takeover_watch(struct dentry *dentry)
{
	static DEFINE_SPINLOCK(lock);

	spin_lock(&lock);
	if (!tw_sockfs_dentry_ops) {
		tw_sockfs_dentry_ops = dentry->d_op;
		tw_watching_dentry_ops = *dentry->d_op;
		tw_watching_dentry_ops.d_iput = tw_takeover_notice;
	}
	spin_unlock(&lock);
	WRITE_ONCE(dentry->d_op, &tw_watching_dentry_ops);
}

/* Under the sock's lock, as a program's socket is adopted. */
void tw_takeover_guard(struct socket *sock)
{
	if (sock->type == SOCK_STREAM)
		WRITE_ONCE(inet_csk(sock->sk)->icsk_ulp_ops, &tw_no_ulp);
	if (sock->sk->sk_family == AF_INET6)
		tw_takeover_watch(sock->file->f_path.dentry);
}

/* At our own release of any socket. Its sock and its dentry can outlast the module. */
void tw_takeover_unguard(struct socket *sock)
{
	if (sock->type == SOCK_STREAM)
		WRITE_ONCE(inet_csk(sock->sk)->icsk_ulp_ops, NULL);
	if (sock->file && sock->file->f_path.dentry->d_op == &tw_watching_dentry_ops)
		WRITE_ONCE(sock->file->f_path.dentry->d_op, tw_sockfs_dentry_ops);
}
