// SPDX-License-Identifier: GPL-2.0-only
/*
 * What becomes of a port's users when it leaves their namespace, or its card goes. None of this
 * waits for a program: it takes no lock that one can hold while its memory is being touched.
 */
#include <linux/rtnetlink.h>
#include <linux/sched/signal.h>

#include "capture.h"
#include "lease.h"
#include "socket.h"
#include "steering.h"

/* Stacks need nothing here: they follow `ports_here`, and go on if the port returns. */
void tw_port_evict(struct tw_port *port)
{
	u32 *tenancy = &port->card->raw_state->tenancy[port->number];

	ASSERT_RTNL();
	smp_store_release(tenancy, *tenancy + 1);
	tw_leases_end(port);
	tw_steering_clear(port);
	tw_captures_end(port);
}

static unsigned long tw_ports_of_card(const struct tw_stack *stack, const struct tw_card *card)
{
	unsigned long ports = 0;
	unsigned int index;

	for_each_set_bit(index, &stack->ports, TW_MAX_PORTS)
		if (stack->port[index]->card == card)
			ports |= BIT(index);
	return ports;
}

static void tw_stack_warn_datagrams(struct tw_stack *stack, const struct tw_port *port)
{
	struct tw_endpoint *ep;
	unsigned long slot;

	xa_for_each(&stack->endpoints, slot, ep) {
		ep = tw_endpoint_find(stack, slot);
		if (!ep)
			continue;
		if (ep->kind == TW_KIND_DATAGRAM &&
		    tw_board_port_has(port->board, TW_ANY_VLAN, tw_sock_tuple(ep->sk).local)) {
			WRITE_ONCE(ep->sk->sk_err, ENETDOWN);
			sk_error_report(ep->sk);
		}
		tw_endpoint_put(ep);
		cond_resched();
	}
}

/* While the port still has its addresses: wakes whoever waits for a datagram to one of them. */
void tw_port_warn_datagrams(struct tw_port *port)
{
	struct tw_stack *stack = NULL;

	ASSERT_RTNL();
	while ((stack = tw_stack_next(stack)))
		if (stack->port[port->index] == port && net_eq(stack->net, dev_net(port->netdev)) &&
		    !(READ_ONCE(stack->ports_gone) & BIT(port->index)))
			tw_stack_warn_datagrams(stack, port);
}

/*
 * Once the card's ports have stopped. A stack that has no other card ends as when its keeper dies,
 * so that its programs make a new one for their next socket.
 */
void tw_card_leave_stacks(struct tw_card *card)
{
	struct tw_stack *stack = NULL;

	while ((stack = tw_stack_next(stack))) {
		unsigned long lost = tw_ports_of_card(stack, card);

		if (!(lost & ~READ_ONCE(stack->ports_gone)))
			continue;
		rtnl_lock();
		WRITE_ONCE(stack->ports_gone, stack->ports_gone | lost);
		smp_store_release(&stack->arena->ports_gone, stack->ports_gone);
		rtnl_unlock();
		/* Either we see the keeper, or tw_keeper_start() sees that the ports have gone. */
		smp_mb();
		if (READ_ONCE(stack->ports_gone) == stack->ports)
			kill_pid(smp_load_acquire(&stack->keeper), SIGKILL, 1);
		else
			tw_alert(stack, TW_ATTEND_GONE, NULL);
	}
}

/* The card has stopped answering, and Linux may never remove it. Its interfaces stay, down. */
void tw_card_give_up(struct work_struct *work)
{
	struct tw_card *card = container_of(work, struct tw_card, give_up_work);

	rtnl_lock();
	for (unsigned int i = 0; i < card->port_count; i++) {
		struct tw_port *port = &card->ports[i];

		if (tw_board_port(port->index) != port)
			continue;
		dev_close(port->netdev);
		tw_port_evict(port);
		tw_port_warn_datagrams(port);
	}
	rtnl_unlock();
	tw_card_leave_stacks(card);
}
