/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Adopted sockets. A struct tw_socket lasts from adoption to the socket's release. While a stack
 * runs the socket it also has an endpoint, which stands for its slot in the arena. The two part at
 * release, or when a connection attempt is given up; the endpoint then stays until the stack has
 * finished with it.
 */
#ifndef TW_SOCKET_H
#define TW_SOCKET_H

#include <linux/net.h>
#include <linux/poll.h>
#include <net/sock.h>

#include "stack.h"
#include "uapi/group.h"
#include "uapi/socket.h"

struct tw_claim;
struct tw_silent_groups;

enum tw_accel {
	TW_ACCEL_ON,
	TW_ACCEL_UNASKED, /* off, until the program asks for it */
	TW_ACCEL_OFF,
};

struct tw_socket {
	const struct proto_ops *linux_ops;
	struct socket *sock;
	struct tw_endpoint __rcu *endpoint;
	wait_queue_entry_t observer; /* on the socket's own queue, to see what Linux does to it */
	wait_queue_head_t sleepers;  /* TW_POLL_SLEEPER */
	wait_queue_head_t shadowed;  /* TW_EPOLL_SHADOWED */
	bool spent;		     /* as the last slot left it */
	int ate_id;		     /* this and the next two change under the sock's lock */
	enum tw_accel accel;
	struct tw_silent_groups *silent;
	struct rcu_head rcu;
};

/* The module acts only on its own copies of what it publishes in the slot. */
struct tw_endpoint {
	struct tw_stack *stack;
	struct tw_shared_socket *shared;
	struct tw_socket __rcu *owner;
	struct sock *sk; /* held to the end, though it may have been closed or used again */
	u32 slot;
	enum tw_kind kind;
	bool accepted;
	unsigned long born; /* jiffies */

	/* Guarded by the stack's mutex. */
	u32 ports;
	struct tw_tuple tuple;
	struct tw_options options;
	bool linux_rx; /* UDP options are set that only Linux's receive path honours */
	bool closed;   /* its claim and port have been let go of */
	struct tw_claim *claim;
	struct tw_port *ate_port;
	int ate_id;
	struct socket *holder; /* keeps a released connection's sock, and so its port */

	spinlock_t lock;
	u32 notices;
	bool seated; /* the slot is this endpoint's to write */

	struct mutex queue_lock;
	struct list_head queue; /* bytes sent through the kernel, for the stack to pull */
	u32 queued_bytes;
	u32 queued_pieces;

	/* Whose turn it is among a UDP socket's two queues, and how many datagrams it has had. */
	bool underneath_first;
	u8 streak;
	bool asks_last_stamp; /* by SIOCGSTAMP, which only Linux can answer */

	refcount_t refs;
	struct rcu_head rcu;
};

static inline u32 tw_endpoint_notices(const struct tw_endpoint *ep)
{
	return smp_load_acquire(&ep->notices);
}

static inline u8 tw_endpoint_protocol(const struct tw_endpoint *ep)
{
	return ep->kind == TW_KIND_DATAGRAM ? TW_PROTO_UDP : TW_PROTO_TCP;
}

/* Of an adopted socket. Every socket has an inode, and sockfs has no use for its private word. */
static inline struct tw_socket *tw_socket(struct socket *sock)
{
	return SOCK_INODE(sock)->i_private;
}

/* adopt.c */
int tw_adopt_init(void);
void tw_adopt_exit(void);

/* socket.c */
struct tw_socket *tw_socket_alloc(void);
void tw_socket_adopt(struct tw_socket *ts, struct socket *sock);
void tw_socket_lost(struct tw_socket *ts);
struct tw_socket *tw_socket_if_adopted(struct socket *sock);
struct tw_endpoint *tw_socket_endpoint(struct tw_socket *ts);
struct tw_tuple tw_sock_tuple(const struct sock *sk);
bool tw_sock_is_ipv6(const struct sock *sk);

/* takeover.c */
void tw_takeover_guard(struct socket *sock);
void tw_takeover_unguard(struct socket *sock);

/* endpoint.c */
struct tw_shared_socket *tw_slot_vacant(struct tw_stack *stack, u32 slot);
void tw_slot_disown(struct tw_stack *stack, u32 slot);
struct tw_endpoint *tw_endpoint_create(struct tw_stack *stack, u32 slot, enum tw_kind kind,
				       struct sock *sk);
void tw_endpoint_seat(struct tw_endpoint *ep, struct tw_socket *ts);
void tw_endpoint_discard(struct tw_endpoint *ep);
struct tw_endpoint *tw_endpoint_find(struct tw_stack *stack, u32 slot);
void tw_endpoint_put(struct tw_endpoint *ep);
void tw_endpoint_raise(struct tw_endpoint *ep, u32 events);
void tw_endpoint_notice(struct tw_endpoint *ep, u32 notices, bool on);
void tw_endpoint_review(struct tw_endpoint *ep);
void tw_endpoint_close(struct tw_endpoint *ep, const struct tw_time_wait *time_wait);
void tw_endpoint_release(struct tw_endpoint *ep);
int tw_endpoint_finish(struct tw_endpoint *ep, const struct tw_time_wait *time_wait);
void tw_endpoint_orphan(struct tw_endpoint *ep);

/* options.c */
void tw_options_read(struct tw_endpoint *ep);
void tw_options_refresh(struct tw_endpoint *ep);
void tw_options_inherit(struct sock *child, const struct sock *listener);
u32 tw_options_ports(const struct tw_stack *stack, const struct sock *sk, u16 *only_vlan);
void tw_socket_refresh(struct tw_socket *ts);
void tw_socket_refresh_all(struct tw_socket *ts);
int tw_socket_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			 unsigned int bytes);
int tw_socket_getsockopt(struct socket *sock, int level, int name, char __user *value,
			 int __user *bytes);

/* vendor.c */
int tw_vendor_set(struct tw_socket *ts, int name, sockptr_t from, unsigned int bytes);
int tw_vendor_get(struct tw_socket *ts, int name, char __user *to, int __user *bytes);
bool tw_vendor_drop_group(struct tw_socket *ts, sockptr_t from, unsigned int bytes);
void tw_vendor_list_groups(struct sock *sk, struct tw_groups *groups);

/* stamp.c */
int tw_socket_gettstamp(struct socket *sock, void __user *to, bool timeval, bool time32);
u16 tw_stamps_wanted(const struct sock *sk);
int tw_stamps_set_ids(struct tw_socket *ts, bool on);
struct tw_stamp tw_stamp_of_byte(struct tw_endpoint *ep, u64 position);
void tw_stamp_put(struct tw_endpoint *ep, struct msghdr *msg, struct tw_stamp stamp);
void tw_stamp_report(struct tw_endpoint *ep, const struct tw_stamp_report *report);

/* groups.c */
int tw_groups_init(void);
void tw_groups_exit(void);
bool tw_groups_hook_taken(const struct sock *sk);
void tw_groups_hook(struct sock *sk, bool on);
void tw_groups_read(const struct tw_endpoint *ep, struct tw_groups *groups);
void tw_groups_publish(struct tw_endpoint *ep, const struct tw_groups *groups);
bool tw_groups_have_others(const struct tw_port *port, u16 vlan, const struct tw_tuple *tuple,
			   unsigned int covering);

/* poll.c */
void tw_socket_observe(struct tw_socket *ts);
bool tw_socket_has_waiters(struct tw_socket *ts, struct tw_endpoint *ep);
__poll_t tw_socket_poll(struct file *file, struct socket *sock, poll_table *table);
u32 tw_endpoint_state(struct tw_endpoint *ep);
int tw_endpoint_wait(struct tw_socket *ts, struct tw_endpoint *ep, __poll_t events, u64 seen,
		     long *timeout);
void tw_endpoint_wake(struct tw_endpoint *ep);
int tw_endpoint_changed(struct tw_endpoint *ep);
bool tw_endpoint_wake_sleepers(struct tw_endpoint *ep);

/* connect.c */
int tw_connection_open(struct tw_endpoint *ep, int ate_id, struct tw_addr to, __be16 to_port);
int tw_connection_inherit(struct sock *sk, struct sock *listener, const struct tw_tuple *tuple);
void tw_connection_let_go(struct sock *sk, const struct tw_time_wait *time_wait);
void tw_socket_withdraw(struct tw_socket *ts, struct tw_endpoint *ep, int error);
int tw_socket_confirm(struct tw_socket *ts);
int tw_socket_connect(struct socket *sock, struct sockaddr *address, int bytes, int flags);
int tw_socket_shutdown(struct socket *sock, int how);

/* sleep.c */
int tw_socket_sleep(struct tw_socket *ts, const struct tw_sleep_request __user *argument);

/* accept.c */
bool tw_listener_hears(const struct tw_endpoint *listener, const struct tw_tuple *tuple);
int tw_socket_listen(struct socket *sock, int backlog);
int tw_socket_accept(struct socket *sock, struct socket *newsock, int flags);

/* receive.c */
u64 tw_stream_bytes(struct tw_endpoint *ep, u64 *head);
int tw_stream_read(struct tw_endpoint *ep, u64 position, void *to, size_t bytes);
bool tw_stream_take(struct tw_endpoint *ep, u64 head, u64 bytes);
int tw_receive_pending(struct tw_endpoint *ep);
int tw_socket_recvmsg(struct socket *sock, struct msghdr *msg, size_t bytes, int flags);

/* send.c */
int tw_socket_sendmsg(struct socket *sock, struct msghdr *msg, size_t bytes);
u32 tw_queue_pull(struct tw_endpoint *ep, u8 *to, u32 bytes);
void tw_queue_purge(struct tw_endpoint *ep);

#endif
