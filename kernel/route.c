// SPDX-License-Identifier: GPL-2.0-only
/* Asking Linux where a socket's packets go, and noticing when the answer may have changed. */
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <net/fib_notifier.h>
#include <net/ip.h>
#include <net/ip_fib.h>
#include <net/netns/generic.h>
#include <net/route.h>

#include "compat.h"
#include "socket.h"

#define TW_DOUBT_DELAY (HZ / 100 + 1)

struct tw_route_observer {
	struct notifier_block notifier;
	struct net *net;
};

static unsigned int tw_net_id;
/* Whether any has been handed out since the last join or leave. */
static atomic_t tw_multicast_hops;

/* Fills in the local address if it is "any". */
static struct rtable *tw_route_find(struct sock *sk, struct tw_tuple *tuple)
{
	int device = READ_ONCE(sk->sk_bound_dev_if);
	struct rtable *route;
	struct flowi4 flow;

	if (tw_addr_is_multicast(tuple->remote)) {
		device = device ?: READ_ONCE(inet_sk(sk)->mc_index);
		tuple->local.v4 = tuple->local.v4 ?: READ_ONCE(inet_sk(sk)->mc_addr);
	}
	route = ip_route_connect(&flow, tuple->remote.v4, tuple->local.v4, device, sk->sk_protocol,
				 tuple->local_port, tuple->remote_port, sk);
	if (!IS_ERR(route))
		tuple->local.v4 = flow.saddr;
	return route;
}

/* A datagram that members on this host must get too is Linux's to send. */
static bool tw_route_only_leaves(const struct sock *sk, const struct rtable *route)
{
	if (route->rt_type != RTN_MULTICAST)
		return route->rt_type == RTN_UNICAST;
	return sk->sk_protocol == IPPROTO_UDP && READ_ONCE(inet_sk(sk)->mc_ttl) &&
	       !((route->rt_flags & RTCF_LOCAL) && inet_test_bit(MC_LOOP, sk));
}

/* The port that the route leaves by, if an Ethernet header and a tag is all it takes. */
static struct tw_port *tw_route_exit(struct tw_stack *stack, const struct sock *sk,
				     struct rtable *route, u16 *tag)
{
	struct net_device *device;
	struct tw_port *port;

	if (!tw_route_only_leaves(sk, route) || route->rt_gw_family == AF_INET6 ||
	    dst_xfrm(&route->dst) || route->dst.lwtstate)
		return NULL;
	rcu_read_lock();
	device = READ_ONCE(route->dst.dev);
	port = tw_link_of(device, tag);
	if (port && !tw_stack_reaches(stack, port))
		port = NULL;
	if (port && *tag)
		*tag |= vlan_dev_get_egress_qos_mask(device, READ_ONCE(sk->sk_priority));
	rcu_read_unlock();
	return port;
}

/* Sets `port` to NULL for a route that only Linux can take. */
int tw_route_port(struct tw_stack *stack, struct sock *sk, struct tw_tuple *tuple,
		  struct tw_port **port, u16 *vlan)
{
	struct rtable *route = tw_route_find(sk, tuple);

	if (IS_ERR(route))
		return PTR_ERR(route);
	*port = tw_route_exit(stack, sk, route, vlan);
	ip_rt_put(route);
	return 0;
}

static void tw_route_follow(struct tw_endpoint *ep, struct rtable *route, struct tw_addr to,
			    struct tw_hop *hop)
{
	struct tw_port *port = tw_route_exit(ep->stack, ep->sk, route, &hop->vlan);
	struct neighbour *neigh;

	hop->mtu = min_t(u32, dst_mtu(&route->dst), U16_MAX);
	hop->state = TW_HOP_ELSEWHERE;
	if (!port)
		return;
	hop->port = port->index;
	if (route->rt_type == RTN_MULTICAST) {
		ip_eth_mc_map(to.v4, hop->mac);
		hop->state = TW_HOP_READY;
		return;
	}
	neigh = dst_neigh_lookup(&route->dst, &to.v4);
	if (neigh) {
		tw_neighbour_resolve(neigh, ep->born, hop);
		neigh_release(neigh);
	} else {
		/* The table is full. Version 0 is never current, so the stack asks again. */
		hop->state = TW_HOP_RESOLVING;
		hop->version = 0;
	}
}

/* From any context: an interface has joined or left a group, so datagrams may need looping back. */
void tw_routes_groups_changed(void)
{
	if (atomic_xchg(&tw_multicast_hops, false))
		tw_board_hops_changed();
}

/* Rules and IPsec policies can choose by port. Without them, one hop serves a whole host. */
static bool tw_route_heeds_ports(const struct sock *sk)
{
	const struct net *net = sock_net(sk);

#ifdef CONFIG_XFRM
	if (READ_ONCE(net->xfrm.policy_count[XFRM_POLICY_OUT]) ||
	    rcu_access_pointer(sk->sk_policy[XFRM_POLICY_OUT]))
		return true;
#endif
	return fib4_has_custom_rules(net);
}

void tw_route_hop(struct tw_endpoint *ep, struct tw_addr to, __be16 to_port, struct tw_hop *hop)
{
	struct tw_tuple tuple = ep->tuple;
	struct rtable *route;

	tuple.remote = to;
	tuple.remote_port = to_port;
	/* A UDP socket that is bound to a group's address sends from its interface's. */
	if (ep->kind == TW_KIND_DATAGRAM)
		tuple.local.v4 = READ_ONCE(inet_sk(ep->sk)->inet_saddr);
	else if (!tw_addr_is_any(hop->source))
		tuple.local = hop->source;
	if (tw_addr_is_multicast(to))
		atomic_xchg(&tw_multicast_hops, true);
	/* Read first, so that a change during the lookup leaves the answer out of date. */
	*hop = (struct tw_hop){ .version = smp_load_acquire(&tw_board->hop_version) };
	route = tw_route_find(ep->sk, &tuple);
	hop->source = tuple.local;
	hop->only_to = tw_route_heeds_ports(ep->sk) ? to_port : 0;
	if (IS_ERR(route)) {
		hop->state = TW_HOP_FAILED;
		hop->error = -PTR_ERR(route);
		return;
	}
	tw_route_follow(ep, route, to, hop);
	ip_rt_put(route);
}

static int tw_route_packet(struct tw_endpoint *ep, struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	struct tw_tuple tuple = ep->tuple;
	struct rtable *route;

	if (ip->version != 4 || ip_hdrlen(skb) != sizeof(*ip) ||
	    ip->protocol != tw_endpoint_protocol(ep))
		return -EINVAL;
	tuple.remote.v4 = ip->daddr;
	tuple.local.v4 = ip->saddr;
	tuple.remote_port = udp_hdr(skb)->dest; /* where TCP has it too */
	route = tw_route_find(ep->sk, &tuple);
	if (IS_ERR(route))
		return PTR_ERR(route);
	skb_dst_set(skb, &route->dst);
	if ((route->rt_flags & RTCF_BROADCAST) && !sock_flag(ep->sk, SOCK_BROADCAST))
		return -EACCES;
	skb->mark = READ_ONCE(ep->sk->sk_mark);
	skb->priority = READ_ONCE(ep->sk->sk_priority);
	return 0;
}

/* The packet belongs to no sock, since the endpoint's may have been closed. */
int tw_route_send(struct tw_endpoint *ep, const void *packet, u32 bytes)
{
	struct sk_buff *skb;
	int err;

	if (bytes < sizeof(struct iphdr) + sizeof(struct udphdr))
		return -EINVAL;
	skb = alloc_skb(LL_MAX_HEADER + bytes, GFP_KERNEL);
	if (!skb)
		return -ENOBUFS;
	skb_reserve(skb, LL_MAX_HEADER);
	skb_reset_network_header(skb);
	skb_put_data(skb, packet, bytes);
	skb_set_transport_header(skb, sizeof(struct iphdr));
	err = tw_route_packet(ep, skb);
	if (err) {
		kfree_skb(skb);
		return err;
	}
	err = ip_local_out(ep->stack->net, NULL, skb);
	return err > 0 ? net_xmit_errno(err) : err;
}

/* Linux announces a route's removal before making it, and holds RTNL until it has. */
static void tw_routes_settled(struct work_struct *work)
{
	rtnl_lock();
	tw_board_hops_changed();
	rtnl_unlock();
}

static DECLARE_DELAYED_WORK(tw_routes_work, tw_routes_settled);

/* Linux is about to get a frame that may change a route. */
void tw_routes_doubt(void)
{
	/* The delay lets it act first, and limits how often a stranger can cause this. */
	schedule_delayed_work(&tw_routes_work, TW_DOUBT_DELAY);
}

static int tw_routes_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net *net = container_of(block, struct tw_route_observer, notifier)->net;
	struct tw_stack *stack;

	if (((struct fib_notifier_info *)info)->family != AF_INET)
		return NOTIFY_DONE;
	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link)
		if (net_eq(stack->net, net))
			mod_delayed_work(system_wq, &tw_routes_work, 0);
	rcu_read_unlock();
	return NOTIFY_DONE;
}

static int tw_routes_enter_net(struct net *net)
{
	struct tw_route_observer *observer = net_generic(net, tw_net_id);

	observer->net = net;
	observer->notifier.notifier_call = tw_routes_event;
	return register_fib_notifier(net, &observer->notifier, NULL, NULL);
}

static void tw_routes_leave_net(struct net *net)
{
	struct tw_route_observer *observer = net_generic(net, tw_net_id);

	unregister_fib_notifier(net, &observer->notifier);
}

static struct pernet_operations tw_routes_pernet = {
	.init = tw_routes_enter_net,
	.exit = tw_routes_leave_net,
	.id = &tw_net_id,
	.size = sizeof(struct tw_route_observer),
};

int tw_routes_init(void)
{
	return register_pernet_subsys(&tw_routes_pernet);
}

void tw_routes_exit(void)
{
	unregister_pernet_subsys(&tw_routes_pernet);
	cancel_delayed_work_sync(&tw_routes_work);
}
