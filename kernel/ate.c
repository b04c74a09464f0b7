// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who owns each connection of the card's TCP engine. The stack programs a connection itself; the
 * module only makes sure that user logic cannot send on one that has no owner.
 */
#include "socket.h"

static void tw_ate_shut_gate(struct tw_port *port, int id)
{
	lockdep_assert_held(&port->card->lock);
	if (!port->card->gone)
		tw_write(port->card, TW_REG_ATE(port->number, id) + TW_ATE_GATE, 0);
}

int tw_ate_take(struct tw_endpoint *ep, struct tw_port *port, int id)
{
	struct tw_endpoint *owner;
	int err = 0;

	if (id >= TW_ATE_IDS)
		return -EINVAL;
	spin_lock_bh(&port->card->lock);
	owner = port->ate_owner[id];
	if (owner) {
		u32 ending = TW_NOTICE_RELEASED | TW_NOTICE_TX_SHUT;

		err = tw_endpoint_notices(owner) & ending ? -EAGAIN : -EBUSY;
	} else {
		port->ate_owner[id] = ep;
		ep->ate_port = port;
		ep->ate_id = id;
		tw_ate_shut_gate(port, id);
	}
	spin_unlock_bh(&port->card->lock);
	return err;
}

void tw_ate_free(struct tw_endpoint *ep)
{
	struct tw_port *port = ep->ate_port;

	lockdep_assert_held(&ep->stack->mutex);
	if (!port)
		return;
	spin_lock_bh(&port->card->lock);
	tw_ate_shut_gate(port, ep->ate_id);
	port->ate_owner[ep->ate_id] = NULL;
	spin_unlock_bh(&port->card->lock);
	ep->ate_port = NULL;
	ep->ate_id = -1;
}
