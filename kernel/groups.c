// SPDX-License-Identifier: GPL-2.0-only
/* Which multicast and broadcast frames a UDP socket's stack takes, by the rules in uapi/group.h. */
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/ip.h>
#include <net/udp.h>

#include "compat.h"
#include "socket.h"

/* Linux's hook for tunnels is the one place where a module can keep a datagram from one socket. */
static int tw_groups_screen(struct sock *sk, struct sk_buff *skb)
{
	struct tw_tuple tuple = { { ip_hdr(skb)->saddr },
				  { ip_hdr(skb)->daddr },
				  udp_hdr(skb)->source,
				  udp_hdr(skb)->dest };
	struct tw_port *port;
	u16 vlan;

	if (skb->protocol != htons(ETH_P_IP))
		return 1;
	/* Copies that were looped back or reassembled never lay in a ring. */
	if ((skb->pkt_type != PACKET_MULTICAST && skb->pkt_type != PACKET_BROADCAST) ||
	    IPCB(skb)->frag_max_size || !skb->dev)
		return 1;
	port = tw_link_of(skb->dev, &vlan);
	if (!port || !tw_flows_group_covered(sk, port, vlan, &tuple))
		return 1;
	consume_skb(skb);
	return 0;
}

/* Whether the program has made the socket a tunnel's. */
bool tw_groups_hook_taken(const struct sock *sk)
{
	return READ_ONCE(udp_sk(sk)->encap_type) &&
	       READ_ONCE(udp_sk(sk)->encap_rcv) != tw_groups_screen;
}

void tw_groups_hook(struct sock *sk, bool on)
{
	if (tw_groups_hook_taken(sk))
		return;
	WRITE_ONCE(udp_sk(sk)->encap_type, on);
	WRITE_ONCE(udp_sk(sk)->encap_rcv, on ? tw_groups_screen : NULL);
}

/* Under RCU. */
static void tw_groups_list(const struct tw_endpoint *ep, struct tw_groups *groups)
{
	const struct ip_mc_socklist *joined;

	for (joined = rcu_dereference(inet_sk(ep->sk)->mc_list);
	     joined && groups->count < TW_MAX_GROUPS; joined = rcu_dereference(joined->next_rcu)) {
		struct net_device *device =
			dev_get_by_index_rcu(sock_net(ep->sk), joined->multi.imr_ifindex);
		u16 vlan;
		struct tw_port *port = device ? tw_link_of(device, &vlan) : NULL;

		if (port && joined->sfmode == MCAST_EXCLUDE && !rcu_access_pointer(joined->sflist))
			groups->list[groups->count++] = (struct tw_group){
				{ joined->multi.imr_multiaddr.s_addr }, vlan, port->index
			};
	}
}

/*
 * With the hook on, Linux tells a socket of no ICMP errors. So those that want them go without,
 * except for silent groups, which Linux cannot receive for them.
 */
void tw_groups_read(const struct tw_endpoint *ep, struct tw_groups *groups)
{
	memset(groups, 0, sizeof(*groups));
	groups->broadcasts = !READ_ONCE(ep->linux_rx) && tw_addr_is_any(ep->tuple.remote) &&
			     !inet_test_bit(RECVERR, ep->sk);
	rcu_read_lock();
	tw_vendor_list_groups(ep->sk, groups);
	if (groups->broadcasts)
		tw_groups_list(ep, groups);
	rcu_read_unlock();
	groups->listening = groups->broadcasts || groups->count;
}

/* Tells the stack. `groups` is NULL for none. */
void tw_groups_publish(struct tw_endpoint *ep, const struct tw_groups *groups)
{
	struct tw_groups *shown = (void *)ep->shared + TW_SOCKET_GROUPS;

	WRITE_ONCE(shown->count, 0);
	if (groups)
		memcpy(shown->list, groups->list, sizeof(shown->list));
	WRITE_ONCE(shown->listening, groups && groups->listening);
	WRITE_ONCE(shown->broadcasts, groups && groups->broadcasts);
	smp_store_release(&shown->count, groups ? groups->count : 0);
	smp_store_release(&shown->changes, READ_ONCE(shown->changes) + 1);
}

/* How many sockets Linux might give a datagram for `tuple`, adopted or not. */
static unsigned int tw_groups_candidates(struct net *net, const struct tw_tuple *tuple)
{
	u16 number = ntohs(tuple->local_port);
	unsigned int count = 0;
	struct sock *sk;

	sk_for_each_rcu(sk, &udp_hashslot(tw_udp_table(net), net, number)->head)
		count += net_eq(sock_net(sk), net) && inet_sk(sk)->inet_num == number &&
			 !ipv6_only_sock(sk) &&
			 (!inet_sk(sk)->inet_rcv_saddr ||
			  inet_sk(sk)->inet_rcv_saddr == tuple->local.v4);
	return count;
}

/* Bridges, macvlans and multicast routers want a group's frames whatever the sockets. */
static bool tw_groups_passed_on(const struct net_device *device)
{
	struct in_device *in_dev = __in_dev_get_rcu(device);

	return rcu_access_pointer(device->rx_handler) || (in_dev && IN_DEV_MFORWARD(in_dev));
}

/* Under RCU. Whether anybody but the `covering` sockets may want a group's frame. */
bool tw_groups_have_others(const struct tw_port *port, u16 vlan, const struct tw_tuple *tuple,
			   unsigned int covering)
{
	struct net_device *device = port->netdev;

	if (vlan)
		device = __vlan_find_dev_deep_rcu(device, htons(ETH_P_8021Q), vlan);
	return !device || tw_groups_passed_on(device) ||
	       tw_groups_candidates(dev_net(device), tuple) > covering;
}

int tw_groups_init(void)
{
	udp_encap_enable();
	return 0;
}

void tw_groups_exit(void)
{
	udp_encap_disable();
	synchronize_rcu();
}
