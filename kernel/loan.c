// SPDX-License-Identifier: GPL-2.0-only
/* Lending stacks the transmit memory that the driver does not use itself. */
#include "stack.h"

static int tw_loan_make(struct tw_port *port, unsigned int pages, struct tw_loan *loan)
{
	unsigned int total = port->tx.port_bytes / PAGE_SIZE;
	unsigned long first = bitmap_find_next_zero_area(port->lent_pages, total, 0, pages, 0);
	unsigned long report = find_first_zero_bit(port->lent_reports, TW_PORT_REPORTS);

	if (loan->bytes)
		return -EEXIST;
	if (first + pages > total || report == TW_PORT_REPORTS)
		return -ENOSPC;
	bitmap_set(port->lent_pages, first, pages);
	__set_bit(report, port->lent_reports);
	loan->offset = first * PAGE_SIZE;
	loan->report = port->tx.report + report;
	WRITE_ONCE(loan->bytes, pages * PAGE_SIZE);
	WRITE_ONCE(*tw_done_slot(port->card, loan->report), 0);
	return 0;
}

static void tw_loans_recall(struct tw_port *port)
{
	struct tw_stack *stack;

	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link)
		if (stack->port[port->index] == port && READ_ONCE(stack->loans[port->index].bytes))
			tw_alert(stack, TW_ATTEND_PAGES, NULL);
	rcu_read_unlock();
}

int tw_loan_borrow(struct tw_stack *stack, struct tw_port *port, u32 bytes, struct tw_loan *loan)
{
	int err;

	if (!bytes)
		return -EINVAL;
	/* Nobody need be asked to give up pages for a loan that could never be made. */
	if (bytes > port->tx.port_bytes - port->tx.own_bytes)
		return -ENOSPC;
	spin_lock_bh(&port->card->lock);
	err = tw_loan_make(port, DIV_ROUND_UP(bytes, PAGE_SIZE), &stack->loans[port->index]);
	*loan = stack->loans[port->index];
	spin_unlock_bh(&port->card->lock);
	if (err == -ENOSPC)
		tw_loans_recall(port);
	return err;
}

void tw_loan_repay(struct tw_stack *stack, struct tw_port *port)
{
	struct tw_loan *loan = &stack->loans[port->index];

	spin_lock_bh(&port->card->lock);
	if (loan->bytes) {
		bitmap_clear(port->lent_pages, loan->offset / PAGE_SIZE, loan->bytes / PAGE_SIZE);
		__clear_bit(loan->report - port->tx.report, port->lent_reports);
		WRITE_ONCE(loan->bytes, 0);
	}
	spin_unlock_bh(&port->card->lock);
}
