// SPDX-License-Identifier: GPL-2.0-only
/* While stacks have claims: a look at each frame that goes to Linux, for what concerns them. */
#include <linux/icmp.h>
#include <net/ip.h>

#include "stack.h"

/*
 * A damaged port number makes a stack's segment look like somebody else's. The sum is not wasted on
 * the good ones, since Linux then need not take it.
 */
static bool tw_screen_tcp(struct sk_buff *skb, const struct iphdr *ip, u32 bytes)
{
	if (csum_tcpudp_magic(ip->saddr, ip->daddr, bytes, IPPROTO_TCP,
			      csum_partial((void *)ip + ip->ihl * 4, bytes, 0)))
		return false;
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	return true;
}

/* Linux acts on these by changing a route, and tells nobody. */
static void tw_screen_icmp(const struct icmphdr *icmp)
{
	if (icmp->type == ICMP_REDIRECT ||
	    (icmp->type == ICMP_DEST_UNREACH && icmp->code == ICMP_FRAG_NEEDED))
		tw_routes_doubt();
}

/* For a linear skb that starts with its Ethernet header. False if it is to be dropped. */
bool tw_screen(struct sk_buff *skb)
{
	u32 link = tw_frame_link_bytes(skb->data), header, total;
	const struct iphdr *ip = (void *)skb->data + link;

	header = tw_flow_header_bytes((const u8 *)ip, skb->len - link);
	if (!header || ((const __be16 *)ip)[-1] != htons(ETH_P_IP) || ip_is_fragment(ip))
		return true;
	total = ntohs(ip->tot_len);
	if (total < header || total > skb->len - link)
		return true;
	if (ip->protocol == IPPROTO_ICMP)
		tw_screen_icmp((void *)ip + header);
	return ip->protocol != IPPROTO_TCP || tw_screen_tcp(skb, ip, total - header);
}
