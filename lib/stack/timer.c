// SPDX-License-Identifier: MIT
#include "stack/timer.h"

static struct tw_sock *entry(const struct tw_stack *stack, uint32_t at)
{
	return tw_sock_at(stack, stack->timers[at]);
}

static void place(struct tw_stack *stack, struct tw_sock *sock, uint32_t at)
{
	stack->timers[at] = sock->index;
	sock->heap_at = at;
}

/* Puts `sock` where it belongs, starting from the vacant entry `at`. */
static void sift(struct tw_stack *stack, struct tw_sock *sock, uint32_t at)
{
	for (; at > 1 && entry(stack, at / 2)->timer_at > sock->timer_at; at /= 2)
		place(stack, entry(stack, at / 2), at);
	for (uint32_t child = 2 * at; child <= stack->timer_count; at = child, child *= 2) {
		if (child < stack->timer_count &&
		    entry(stack, child + 1)->timer_at < entry(stack, child)->timer_at)
			child++;
		if (entry(stack, child)->timer_at >= sock->timer_at)
			break;
		place(stack, entry(stack, child), at);
	}
	place(stack, sock, at);
}

TW_APART void tw_timer_advance(struct tw_sock *sock, uint64_t when)
{
	struct tw_stack *stack = tw_stack_of(sock);

	sock->timer_at = when;
	sift(stack, sock, sock->heap_at ?: ++stack->timer_count);
}

void tw_timer_cancel(struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);
	uint32_t at = sock->heap_at;
	struct tw_sock *last;

	if (!at)
		return;
	sock->heap_at = 0;
	last = entry(stack, stack->timer_count--);
	if (last != sock)
		sift(stack, last, at);
}
