// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who can hold a stack's lock. A token stands for an address space that can write the arena, and
 * goes with its last such mapping: at munmap, exec or death, none of which a PID would show.
 */
#include "stack.h"

struct tw_token {
	struct list_head link;
	struct mm_struct *mm; /* only compared */
	unsigned int mappings;
	u32 value; /* 0 once they have run out */
};

static struct tw_token *tw_token_find(struct tw_stack *stack, struct mm_struct *mm)
{
	struct tw_token *token;

	list_for_each_entry(token, &stack->tokens, link)
		if (token->mm == mm)
			return token;
	return NULL;
}

/* Fork gives no way to fail here. */
void tw_token_hold(struct tw_stack *stack, struct mm_struct *mm)
{
	struct tw_token *spare = kzalloc(sizeof(*spare), GFP_KERNEL | __GFP_NOFAIL), *token;

	spin_lock(&stack->tokens_lock);
	token = tw_token_find(stack, mm);
	if (!token) {
		swap(token, spare);
		token->mm = mm;
		if (stack->last_token + 1 < TW_LOCK_WAITERS)
			token->value = ++stack->last_token;
		list_add_tail(&token->link, &stack->tokens);
	}
	token->mappings++;
	spin_unlock(&stack->tokens_lock);
	kfree(spare);
}

static u32 tw_lock_holder(struct tw_stack *stack)
{
	return READ_ONCE(stack->arena->lock) & ~TW_LOCK_WAITERS;
}

void tw_token_drop(struct tw_stack *stack, struct mm_struct *mm)
{
	struct tw_token *token;
	bool last;

	spin_lock(&stack->tokens_lock);
	token = tw_token_find(stack, mm);
	last = token && !--token->mappings;
	if (last)
		list_del(&token->link);
	spin_unlock(&stack->tokens_lock);
	if (!last)
		return;
	if (token->value && tw_lock_holder(stack) == token->value) {
		tw_alert(stack, TW_ATTEND_LOCK, NULL);
		wake_up_all(&stack->lock_wait);
	}
	tw_alert_unattended(stack);
	kfree(token);
}

int tw_token_of(struct tw_stack *stack, struct mm_struct *mm)
{
	struct tw_token *token;
	int value = -EPERM;

	spin_lock(&stack->tokens_lock);
	token = tw_token_find(stack, mm);
	if (token)
		value = token->value ? (int)token->value : -EOVERFLOW;
	spin_unlock(&stack->tokens_lock);
	return value;
}

/* The token in the lock word if its address space has gone, or else 0. */
static u32 tw_lock_abandoned(struct tw_stack *stack)
{
	u32 holder = tw_lock_holder(stack);
	struct tw_token *token;

	spin_lock(&stack->tokens_lock);
	list_for_each_entry(token, &stack->tokens, link)
		if (token->value == holder)
			holder = 0;
	spin_unlock(&stack->tokens_lock);
	return holder;
}

int tw_token_await_lock(struct tw_stack *stack)
{
	long left = wait_event_killable_timeout(
		stack->lock_wait,
		!(READ_ONCE(stack->arena->lock) & TW_LOCK_WAITERS) || tw_lock_abandoned(stack),
		HZ / 10);

	return left < 0 ? -EINTR : tw_lock_abandoned(stack);
}
