// SPDX-License-Identifier: GPL-2.0-only
/* Lending stacks and raw senders the transmit memory that the driver does not use itself. */
#include <linux/delay.h>

#include "stack.h"

/* A stack counts as idle 100 ms after its last send. */
#define TW_RECALL_MS	25
#define TW_RECALL_TRIES 12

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

static void tw_loan_end(struct tw_port *port, struct tw_loan *loan)
{
	spin_lock_bh(&port->card->lock);
	if (loan->bytes) {
		bitmap_clear(port->lent_pages, loan->offset / PAGE_SIZE, loan->bytes / PAGE_SIZE);
		__clear_bit(loan->report - port->tx.report, port->lent_reports);
		WRITE_ONCE(loan->bytes, 0);
	}
	spin_unlock_bh(&port->card->lock);
}

/* Returns whether there was any stack to ask. */
static bool tw_loans_recall(struct tw_port *port)
{
	struct tw_stack *stack;
	bool asked = false;

	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link) {
		if (stack->port[port->index] != port || !READ_ONCE(stack->loans[port->index].bytes))
			continue;
		tw_alert(stack, TW_ATTEND_PAGES, NULL);
		asked = true;
	}
	rcu_read_unlock();
	return asked;
}

/* Makes the loan `held`, and copies it to `loan`. -EAGAIN: stacks have been asked for pages. */
static int tw_loan_try(struct tw_port *port, u32 bytes, struct tw_loan *held, struct tw_loan *loan)
{
	int err;

	if (!bytes)
		return -EINVAL;
	/* Nobody need be asked to give up pages for a loan that could never be made. */
	if (bytes > port->tx.port_bytes - port->tx.own_bytes)
		return -ENOSPC;
	spin_lock_bh(&port->card->lock);
	err = tw_loan_make(port, DIV_ROUND_UP(bytes, PAGE_SIZE), held);
	*loan = *held;
	spin_unlock_bh(&port->card->lock);
	return err == -ENOSPC && tw_loans_recall(port) ? -EAGAIN : err;
}

int tw_loan_borrow(struct tw_stack *stack, struct tw_port *port, u32 bytes, struct tw_loan *loan)
{
	int err = tw_loan_try(port, bytes, &stack->loans[port->index], loan);

	return err == -EAGAIN ? -ENOSPC : err;
}

void tw_loan_repay(struct tw_stack *stack, struct tw_port *port)
{
	tw_loan_end(port, &stack->loans[port->index]);
}

/* For a borrower that has no other way to send, and so waits for idle stacks to repay. */
int tw_loan_await(struct tw_port *port, u32 bytes, struct tw_loan *loan)
{
	for (int tries = 0; tries < TW_RECALL_TRIES && !fatal_signal_pending(current); tries++) {
		int err = tw_loan_try(port, bytes, loan, loan);

		if (err != -EAGAIN)
			return err;
		msleep(TW_RECALL_MS);
	}
	return -ENOSPC;
}

/*
 * Ends such a loan. Its holder may have died with records outstanding, and only it knew how many.
 * The card sends a full share in microseconds.
 */
void tw_loan_return(struct tw_port *port, struct tw_loan *loan)
{
	usleep_range(1000, 2000);
	tw_loan_end(port, loan);
}
