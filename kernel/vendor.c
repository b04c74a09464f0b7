// SPDX-License-Identifier: GPL-2.0-only
/* The options at level SOL_EXASOCK. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/inet_sock.h>

#include "socket.h"

/* SO_EXA_MCAST_LISTEN's groups, of which Linux knows nothing. Index 0 stands for every port. */
struct tw_silent_groups {
	unsigned int count;
	struct ip_mreqn list[TW_MAX_GROUPS];
};

static DEFINE_SPINLOCK(tw_silent_lock);

static int tw_vendor_set_ate(struct tw_socket *ts, int id)
{
	struct socket *sock = ts->sock;

	if (sock->type != SOCK_STREAM || ts->accel == TW_ACCEL_OFF || sock->state != SS_UNCONNECTED)
		return -EPERM;
	if (sock->sk->sk_state == TCP_LISTEN)
		return -EOPNOTSUPP;
	if (id < -1)
		return -EINVAL;
	if (id >= 0)
		WRITE_ONCE(ts->accel, TW_ACCEL_ON);
	WRITE_ONCE(ts->ate_id, id);
	return 0;
}

static int tw_vendor_set_no_accel(struct tw_socket *ts, bool off)
{
	if (off ? rcu_access_pointer(ts->endpoint) || ts->silent : ts->accel == TW_ACCEL_OFF)
		return -EPERM;
	WRITE_ONCE(ts->accel, off ? TW_ACCEL_OFF : TW_ACCEL_ON);
	return 0;
}

/* Under RCU. False unless the interface is a port or a VLAN of one. */
static bool tw_group_on_card(struct net *net, const struct ip_mreqn *request,
			     struct tw_group *group)
{
	struct net_device *device = dev_get_by_index_rcu(net, request->imr_ifindex);
	struct tw_port *port;

	*group = (struct tw_group){ { request->imr_multiaddr.s_addr }, 0, TW_ANY_PORT };
	port = device ? tw_link_of(device, &group->vlan) : NULL;
	if (port)
		group->port = port->index;
	return port || !request->imr_ifindex;
}

/* Takes either form, and names the interface by its index. */
static int tw_membership_read(struct sock *sk, sockptr_t from, unsigned int bytes,
			      struct ip_mreqn *request)
{
	struct net_device *device;

	*request = (struct ip_mreqn){};
	if (bytes < sizeof(struct ip_mreq))
		return -EINVAL;
	if (copy_from_sockptr(request, from,
			      bytes < sizeof(*request) ? sizeof(struct ip_mreq) : sizeof(*request)))
		return -EFAULT;
	if (request->imr_ifindex || !request->imr_address.s_addr)
		return 0;
	device = ip_dev_find(sock_net(sk), request->imr_address.s_addr);
	if (!device)
		return -EINVAL;
	request->imr_ifindex = device->ifindex;
	dev_put(device);
	return 0;
}

static bool tw_membership_equal(const struct ip_mreqn *a, const struct ip_mreqn *b)
{
	return a->imr_multiaddr.s_addr == b->imr_multiaddr.s_addr &&
	       a->imr_ifindex == b->imr_ifindex;
}

static struct ip_mreqn *tw_silent_find(struct tw_silent_groups *silent,
				       const struct ip_mreqn *request)
{
	for (unsigned int i = 0; silent && i < silent->count; i++)
		if (tw_membership_equal(&silent->list[i], request))
			return &silent->list[i];
	return NULL;
}

/* Under RCU. */
static int tw_silent_check(struct sock *sk, const struct ip_mreqn *request)
{
	const struct ip_mc_socklist *joined;
	struct tw_group group;

	if (!ipv4_is_multicast(request->imr_multiaddr.s_addr) ||
	    !tw_group_on_card(sock_net(sk), request, &group))
		return -EINVAL;
	for (joined = rcu_dereference(inet_sk(sk)->mc_list); joined;
	     joined = rcu_dereference(joined->next_rcu)) {
		if (!tw_group_on_card(sock_net(sk), &joined->multi, &group))
			return -EOPNOTSUPP;
		if (tw_membership_equal(&joined->multi, request))
			return -EINVAL;
	}
	return 0;
}

/* Under the sock's lock. */
static int tw_silent_add(struct tw_socket *ts, const struct ip_mreqn *request)
{
	struct tw_silent_groups *silent = ts->silent;
	int err;

	if (ts->sock->type != SOCK_DGRAM || ts->accel != TW_ACCEL_ON)
		return -EPERM;
	rcu_read_lock();
	err = tw_silent_find(silent, request) ? -EINVAL : tw_silent_check(ts->sock->sk, request);
	rcu_read_unlock();
	if (err)
		return err;
	silent = silent ?: kzalloc(sizeof(*silent), GFP_KERNEL_ACCOUNT);
	if (!silent || silent->count == TW_MAX_GROUPS)
		return -ENOBUFS;
	spin_lock(&tw_silent_lock);
	silent->list[silent->count++] = *request;
	ts->silent = silent;
	spin_unlock(&tw_silent_lock);
	return 0;
}

static int tw_vendor_listen(struct tw_socket *ts, sockptr_t from, unsigned int bytes)
{
	struct ip_mreqn request;
	int err = tw_membership_read(ts->sock->sk, from, bytes, &request);

	if (err)
		return err;
	lock_sock(ts->sock->sk);
	err = tw_silent_add(ts, &request);
	release_sock(ts->sock->sk);
	tw_socket_refresh(ts);
	return err;
}

/* IP_DROP_MEMBERSHIP. False if the group is a matter for Linux. */
bool tw_vendor_drop_group(struct tw_socket *ts, sockptr_t from, unsigned int bytes)
{
	struct ip_mreqn request, *found;

	if (!READ_ONCE(ts->silent) || tw_membership_read(ts->sock->sk, from, bytes, &request))
		return false;
	lock_sock(ts->sock->sk);
	spin_lock(&tw_silent_lock);
	found = tw_silent_find(ts->silent, &request);
	if (found)
		*found = ts->silent->list[--ts->silent->count];
	spin_unlock(&tw_silent_lock);
	release_sock(ts->sock->sk);
	return found;
}

/* Under RCU. Starts an empty list with the socket's silent groups. */
void tw_vendor_list_groups(struct sock *sk, struct tw_groups *groups)
{
	struct tw_socket *ts = tw_socket_if_adopted(sk->sk_socket);

	if (!ts || !READ_ONCE(ts->silent))
		return;
	spin_lock(&tw_silent_lock);
	for (unsigned int i = 0; i < ts->silent->count; i++) {
		struct tw_group group;

		if (tw_group_on_card(sock_net(sk), &ts->silent->list[i], &group))
			groups->list[groups->count++] = group;
	}
	spin_unlock(&tw_silent_lock);
}

/* The vendor takes one byte in place of an int. */
int tw_vendor_set(struct tw_socket *ts, int name, sockptr_t from, unsigned int bytes)
{
	int value = 0, err;

	if (name == TW_SO_EXA_MCAST_LISTEN)
		return tw_vendor_listen(ts, from, bytes);
	if (name != TW_SO_EXA_ATE && name != TW_SO_EXA_NO_ACCEL)
		return -ENOPROTOOPT;
	if (!bytes)
		return -EINVAL;
	if (copy_from_sockptr(&value, from, bytes < sizeof(value) ? 1 : sizeof(value)))
		return -EFAULT;
	lock_sock(ts->sock->sk);
	err = name == TW_SO_EXA_ATE ? tw_vendor_set_ate(ts, value)
				    : tw_vendor_set_no_accel(ts, value);
	release_sock(ts->sock->sk);
	return err;
}

int tw_vendor_get(struct tw_socket *ts, int name, char __user *to, int __user *bytes)
{
	int value =
		name == TW_SO_EXA_ATE ? READ_ONCE(ts->ate_id) : READ_ONCE(ts->accel) != TW_ACCEL_ON;
	int room;

	if (name != TW_SO_EXA_ATE && name != TW_SO_EXA_NO_ACCEL)
		return -ENOPROTOOPT;
	if (get_user(room, bytes))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;
	room = room < (int)sizeof(value) ? min(room, 1) : (int)sizeof(value);
	return copy_to_user(to, &value, room) ? -EFAULT : put_user(room, bytes);
}
