// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family, through which tools find stacks, leases and ports, and capture. */
#include <linux/rtnetlink.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "capture.h"
#include "describe.h"
#include "lease.h"
#include "uapi/netlink.h"

static struct genl_family tw_netlink_family;

/* As the caller's namespace numbers it. */
static u32 tw_netlink_pid(struct pid *pid)
{
	return pid && pid_has_task(pid, PIDTYPE_TGID) ? pid_vnr(pid) : 0;
}

static int tw_netlink_put_stack(struct sk_buff *skb, struct netlink_callback *dump,
				struct tw_stack *stack)
{
	void *header = genlmsg_put(skb, NETLINK_CB(dump->skb).portid, dump->nlh->nlmsg_seq,
				   &tw_netlink_family, NLM_F_MULTI, TW_CMD_GET_STACK);
	struct pid *keeper = READ_ONCE(stack->dead) ? NULL : smp_load_acquire(&stack->keeper);

	if (!header)
		return -EMSGSIZE;
	if (nla_put_u64_64bit(skb, TW_ATTR_STACK_ID, stack->id, TW_ATTR_PAD) ||
	    nla_put_u32(skb, TW_ATTR_UID, from_kuid_munged(current_user_ns(), stack->uid)) ||
	    nla_put_u32(skb, TW_ATTR_PID, tw_netlink_pid(stack->creator)) ||
	    nla_put_string(skb, TW_ATTR_PROGRAM, stack->program) ||
	    nla_put_u32(skb, TW_ATTR_KEEPER_PID, tw_netlink_pid(keeper))) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static int tw_netlink_dump_stacks(struct sk_buff *skb, struct netlink_callback *dump)
{
	long *last_id = &dump->args[0];
	struct tw_stack *stack;

	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link) {
		if (stack->id <= *last_id || !atomic_read(&stack->users) ||
		    !net_eq(stack->net, sock_net(skb->sk)) ||
		    !tw_stack_permits(stack, current_cred()))
			continue;
		if (tw_netlink_put_stack(skb, dump, stack))
			break;
		*last_id = stack->id;
	}
	rcu_read_unlock();
	return skb->len;
}

static int tw_netlink_put_lease(struct sk_buff *skb, const struct tw_lease *lease)
{
	char interface[IFNAMSIZ] = "";

	rcu_read_lock();
	if (tw_board_port(lease->port->index) == lease->port)
		memcpy(interface, lease->port->board->name, sizeof(interface) - 1);
	rcu_read_unlock();
	return nla_put_u32(skb, TW_ATTR_UID, from_kuid_munged(current_user_ns(), lease->uid)) ||
	       nla_put_u32(skb, TW_ATTR_PID, tw_netlink_pid(lease->creator)) ||
	       nla_put_string(skb, TW_ATTR_PROGRAM, lease->program) ||
	       nla_put_string(skb, TW_ATTR_INTERFACE, interface) ||
	       nla_put_u32(skb, TW_ATTR_RING, lease->ring ? lease->ring->number + 1 : 0) ||
	       nla_put_u32(skb, TW_ATTR_FALLBACK, lease->fallback) ||
	       nla_put(skb, TW_ATTR_FIGURES, sizeof(struct tw_raw_figures),
		       lease->shared + TW_RAW_FIGURES_AT);
}

/* The lease's own message, or else that of `claim`. */
static int tw_netlink_put_part(struct sk_buff *skb, struct netlink_callback *dump,
			       const struct tw_lease *lease, const struct tw_lease_claim *claim)
{
	void *header = genlmsg_put(skb, NETLINK_CB(dump->skb).portid, dump->nlh->nlmsg_seq,
				   &tw_netlink_family, NLM_F_MULTI, TW_CMD_GET_LEASE);

	if (!header)
		return -EMSGSIZE;
	if (nla_put_u64_64bit(skb, TW_ATTR_LEASE_ID, lease->id, TW_ATTR_PAD) ||
	    (claim ? nla_put(skb, TW_ATTR_CLAIM, sizeof(claim->what), &claim->what)
		   : tw_netlink_put_lease(skb, lease))) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

/* Goes on from where the dump's last buffer ended, if that was within this lease. */
static int tw_netlink_put_parts(struct sk_buff *skb, struct netlink_callback *dump,
				struct tw_lease *lease)
{
	long *last_id = &dump->args[0], *next_claim = &dump->args[1];
	struct tw_lease_claim *claim;
	unsigned long number;

	if (lease->id != *last_id) {
		if (tw_netlink_put_part(skb, dump, lease, NULL))
			return -EMSGSIZE;
		*last_id = lease->id;
		*next_claim = 0;
	}
	xa_for_each_start(&lease->claims, number, claim, *next_claim)
	{
		if (tw_netlink_put_part(skb, dump, lease, claim))
			return -EMSGSIZE;
		*next_claim = number + 1;
	}
	return 0;
}

static int tw_netlink_dump_leases(struct sk_buff *skb, struct netlink_callback *dump)
{
	struct tw_lease *lease;

	mutex_lock(&tw_leases_lock);
	list_for_each_entry(lease, &tw_leases, link)
		if (lease->id >= dump->args[0] && net_eq(lease->net, sock_net(skb->sk)) &&
		    (uid_eq(lease->uid, current_euid()) || capable(CAP_SYS_ADMIN)) &&
		    tw_netlink_put_parts(skb, dump, lease))
			break;
	mutex_unlock(&tw_leases_lock);
	return skb->len;
}

static int tw_netlink_put_port(struct sk_buff *skb, struct netlink_callback *dump,
			       struct tw_port *port)
{
	void *header = genlmsg_put(skb, NETLINK_CB(dump->skb).portid, dump->nlh->nlmsg_seq,
				   &tw_netlink_family, NLM_F_MULTI, TW_CMD_GET_PORT);

	if (!header)
		return -EMSGSIZE;
	if (tw_describe_port(skb, port)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static int tw_netlink_dump_ports(struct sk_buff *skb, struct netlink_callback *dump)
{
	long *index = &dump->args[0];

	rtnl_lock();
	for (; *index < TW_MAX_PORTS; ++*index) {
		struct tw_port *port = tw_board_port(*index);

		if (port && net_eq(dev_net(port->netdev), sock_net(skb->sk)) &&
		    tw_netlink_put_port(skb, dump, port))
			break;
	}
	rtnl_unlock();
	return skb->len;
}

static int tw_netlink_reply(struct genl_info *info,
			    int (*fill)(struct sk_buff *skb, struct genl_info *info))
{
	struct sk_buff *skb = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header;
	int err;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &tw_netlink_family, 0, info->genlhdr->cmd);
	err = header ? fill(skb, info) : -EMSGSIZE;
	if (err) {
		nlmsg_free(skb);
		return err;
	}
	genlmsg_end(skb, header);
	return genlmsg_reply(skb, info);
}

static int tw_netlink_put_module(struct sk_buff *skb, struct genl_info *info)
{
	return nla_put_u32(skb, TW_ATTR_ABI, TW_ABI);
}

static int tw_netlink_get_module(struct sk_buff *request, struct genl_info *info)
{
	return tw_netlink_reply(info, tw_netlink_put_module);
}

static int tw_netlink_put_capture(struct sk_buff *skb, struct genl_info *info)
{
	struct net *net = genl_info_net(info);
	struct net_device *netdev;
	struct tw_port *port;
	int err = -ENODEV;

	rtnl_lock();
	netdev = __dev_get_by_index(net, nla_get_u32(info->attrs[TW_ATTR_IFINDEX]));
	port = netdev ? tw_port_of(netdev) : NULL;
	if (port)
		err = tw_capture_begin(port, net, info->snd_portid);
	/* So that what the card had counted at the last request is not taken for unseen. */
	if (!err)
		tw_rx_catch_up(port, READ_ONCE(port->rx.main.position) + TW_RING_SLOTS);
	err = err ?: nla_put_u32(skb, TW_ATTR_BORROWERS, tw_capture_recall(port));
	err = err ?: tw_describe_capture(skb, port);
	rtnl_unlock();
	return err;
}

static int tw_netlink_capture(struct sk_buff *request, struct genl_info *info)
{
	if (GENL_REQ_ATTR_CHECK(info, TW_ATTR_IFINDEX))
		return -EINVAL;
	return tw_netlink_reply(info, tw_netlink_put_capture);
}

static const struct nla_policy tw_capture_policy[] = {
	[TW_ATTR_IFINDEX] = { .type = NLA_U32 },
};

static const struct genl_ops tw_commands[] = {
	{ .cmd = TW_CMD_GET_STACK, .dumpit = tw_netlink_dump_stacks },
	{ .cmd = TW_CMD_GET_LEASE, .dumpit = tw_netlink_dump_leases },
	{ .cmd = TW_CMD_GET_MODULE, .doit = tw_netlink_get_module },
	{ .cmd = TW_CMD_GET_PORT, .dumpit = tw_netlink_dump_ports },
	{
		.cmd = TW_CMD_CAPTURE,
		.doit = tw_netlink_capture,
		.flags = GENL_UNS_ADMIN_PERM,
		.policy = tw_capture_policy,
		.maxattr = ARRAY_SIZE(tw_capture_policy) - 1,
	},
};

static struct genl_family tw_netlink_family = {
	.name = TW_GENL_NAME,
	.version = TW_GENL_VERSION,
	.netnsok = true,
	.module = THIS_MODULE,
	.ops = tw_commands,
	.n_ops = ARRAY_SIZE(tw_commands),
};

int tw_netlink_init(void)
{
	return genl_register_family(&tw_netlink_family);
}

void tw_netlink_exit(void)
{
	genl_unregister_family(&tw_netlink_family);
}
