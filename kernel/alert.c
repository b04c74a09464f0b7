// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting somebody to run a stack, by the rules in uapi/arena.h. All of it works in any context.
 *
 * `next_look` is when the timer will fire, or TW_NEVER if it is not set. Only the timer itself
 * ever puts that off: a look too early costs less than programming the timer for every frame.
 */
#include "socket.h"

/* The deadline is not trusted, and the TSC and the timer's clock drift apart. */
#define TW_LOOK_SOONEST_US 20
#define TW_LOOK_LATEST_US  (3600 * USEC_PER_SEC)

static void tw_alert_call_keeper(struct tw_stack *stack)
{
	WRITE_ONCE(stack->keeper_called, true);
	if (wq_has_sleeper(&stack->keeper_wait))
		wake_up(&stack->keeper_wait);
}

/* While a live process holds the lock, however long its call takes, the keeper could only wait. */
static bool tw_alert_attended(const struct tw_stack *stack, u64 now)
{
	const struct tw_arena *arena = stack->arena;

	if (READ_ONCE(arena->attention) & TW_ATTEND_LOCK)
		return false;
	return READ_ONCE(arena->attended_until) > now || READ_ONCE(arena->lock);
}

static void tw_alert_look_by(struct tw_stack *stack, u64 when, u64 now)
{
	lockdep_assert_held(&stack->look_lock);
	if (when >= stack->next_look || READ_ONCE(stack->dead))
		return;
	WRITE_ONCE(stack->next_look, when);
	WRITE_ONCE(stack->arena->next_look, when);
	hrtimer_start(&stack->look_timer,
		      clamp_t(u64, when - now, TW_LOOK_SOONEST_US, TW_LOOK_LATEST_US) *
			      NSEC_PER_USEC,
		      HRTIMER_MODE_REL);
}

static void tw_alert_look_locked(struct tw_stack *stack)
{
	struct tw_arena *arena = stack->arena;
	u64 now = tw_board_now(tw_board), deadline;

	if (tw_alert_attended(stack, now)) {
		tw_alert_look_by(stack, now + TW_TICK_US, now);
		return;
	}
	/* Either we see the stack's new deadline, or it sees that we will look too late. */
	smp_store_mb(arena->next_look, stack->next_look);
	deadline = READ_ONCE(arena->deadline);
	if (deadline <= now || READ_ONCE(arena->attention))
		tw_alert_call_keeper(stack);
	if (deadline > now)
		tw_alert_look_by(stack, deadline, now);
}

void tw_alert_look(struct tw_stack *stack)
{
	unsigned long flags;

	spin_lock_irqsave(&stack->look_lock, flags);
	tw_alert_look_locked(stack);
	spin_unlock_irqrestore(&stack->look_lock, flags);
}

static enum hrtimer_restart tw_alert_timer(struct hrtimer *timer)
{
	struct tw_stack *stack = container_of(timer, struct tw_stack, look_timer);
	unsigned long flags;

	spin_lock_irqsave(&stack->look_lock, flags);
	/* Either the look sees an alert's attention, or the alert sees that no look is due. */
	smp_store_mb(stack->next_look, TW_NEVER);
	tw_alert_look_locked(stack);
	spin_unlock_irqrestore(&stack->look_lock, flags);
	return HRTIMER_NORESTART;
}

/* The program can no longer be counted on to run the stack. */
void tw_alert_unattended(struct tw_stack *stack)
{
	WRITE_ONCE(stack->arena->attended_until, 0);
	tw_alert_look(stack);
}

static void tw_alert_ask(struct tw_stack *stack, u32 reason)
{
	smp_mb__before_atomic();
	atomic_or(reason, (atomic_t *)&stack->arena->attention);
	smp_mb__after_atomic();
}

/* Shows that a slot has events, without alerting anybody. */
void tw_alert_mark(struct tw_stack *stack, u32 slot)
{
	set_bit(slot, (unsigned long *)stack->arena->marked);
	smp_mb__after_atomic();
	set_bit(slot / BITS_PER_LONG, (unsigned long *)stack->arena->marked_words);
	tw_alert_ask(stack, TW_ATTEND_SOCKETS);
}

/* `about` may be NULL, and `reason` 0 if attention has been asked for already. */
void tw_alert(struct tw_stack *stack, u32 reason, struct tw_endpoint *about)
{
	unsigned long flags;
	bool woken;
	u64 now;

	if (reason)
		tw_alert_ask(stack, reason);
	woken = about && (tw_endpoint_wake_sleepers(about) ||
			  tw_watch_wake(stack, READ_ONCE(about->shared->set)));
	now = tw_board_now(tw_board);
	/*
	 * So that the next frame does not wake the keeper while that thread is on its way back.
	 * Only once for each sleep: a set goes on counting a sleeper that has been stopped or
	 * killed.
	 */
	if (woken && !READ_ONCE(stack->arena->attended_until))
		WRITE_ONCE(stack->arena->attended_until, now + TW_ATTEND_US);
	if (!woken && !tw_alert_attended(stack, now)) {
		tw_alert_call_keeper(stack);
		return;
	}
	if (READ_ONCE(stack->next_look) <= now + TW_TICK_US)
		return;
	spin_lock_irqsave(&stack->look_lock, flags);
	tw_alert_look_by(stack, now + TW_TICK_US, now);
	spin_unlock_irqrestore(&stack->look_lock, flags);
}

void tw_alert_init(struct tw_stack *stack)
{
	spin_lock_init(&stack->look_lock);
	init_waitqueue_head(&stack->keeper_wait);
	stack->next_look = TW_NEVER;
	hrtimer_init(&stack->look_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	stack->look_timer.function = tw_alert_timer;
}
