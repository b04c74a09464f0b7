// SPDX-License-Identifier: GPL-2.0-only
/*
 * An endpoint's life, and what it tells the stack. Each step is taken under the stack's mutex:
 *
 *   create    its slot is reserved, and its flow can be claimed; discard undoes this
 *   seat      the slot is filled in, and the socket's operations start to use it
 *   close     its claim and port are let go of            \ in either order
 *   release   the socket has parted from it               /
 *   finish    the slot is the stack's again
 *
 * An ATE id is kept until the stack says that it has stopped using the registers, finishes or dies.
 */
#include <net/udp.h>

#include "socket.h"

/* The slot's memory, if it is one that no endpoint has. */
struct tw_shared_socket *tw_slot_vacant(struct tw_stack *stack, u32 slot)
{
	unsigned long offset = TW_ARENA_SOCKETS + slot * TW_SOCKET_BYTES;
	struct page *page;

	if (!slot || slot >= TW_MAX_SOCKETS)
		return ERR_PTR(-EINVAL);
	if (xa_load(&stack->endpoints, slot))
		return ERR_PTR(-EEXIST);
	page = tw_stack_page(stack, offset);
	return page ? page_address(page) + offset_in_page(offset) : ERR_PTR(-ENOMEM);
}

static void tw_slot_raise(struct tw_stack *stack, u32 slot, struct tw_shared_socket *shared,
			  u32 events)
{
	smp_mb__before_atomic();
	atomic_or(events, (atomic_t *)&shared->events);
	smp_mb__after_atomic();
	tw_alert_mark(stack, slot);
}

/* Hands back a connection that was taken from a listener and could not be given a socket. */
void tw_slot_disown(struct tw_stack *stack, u32 slot)
{
	struct tw_shared_socket *shared = tw_slot_vacant(stack, slot);

	if (IS_ERR(shared))
		return;
	WRITE_ONCE(shared->generation, READ_ONCE(shared->generation) + 1);
	smp_store_release(&shared->notices, TW_NOTICE_RELEASED);
	tw_slot_raise(stack, slot, shared, TW_EVENT_NOTICE);
	tw_alert(stack, 0, NULL);
}

struct tw_endpoint *tw_endpoint_create(struct tw_stack *stack, u32 slot, enum tw_kind kind,
				       struct sock *sk)
{
	struct tw_shared_socket *shared = tw_slot_vacant(stack, slot);
	struct tw_endpoint *ep;

	if (IS_ERR(shared))
		return ERR_CAST(shared);
	ep = kzalloc(sizeof(*ep), GFP_KERNEL_ACCOUNT);
	if (!ep || xa_reserve(&stack->endpoints, slot, GFP_KERNEL_ACCOUNT) ||
	    !tw_stack_use(stack)) {
		xa_release(&stack->endpoints, slot);
		kfree(ep);
		return ERR_PTR(-ENOMEM);
	}
	sock_hold(sk);
	ep->stack = tw_stack_get(stack);
	ep->shared = shared;
	ep->sk = sk;
	ep->slot = slot;
	ep->kind = kind;
	ep->born = jiffies;
	ep->ate_id = -1;
	spin_lock_init(&ep->lock);
	mutex_init(&ep->queue_lock);
	INIT_LIST_HEAD(&ep->queue);
	refcount_set(&ep->refs, 1);
	return ep;
}

/* With a reference; or NULL. */
struct tw_endpoint *tw_endpoint_find(struct tw_stack *stack, u32 slot)
{
	struct tw_endpoint *ep;

	rcu_read_lock();
	ep = xa_load(&stack->endpoints, slot);
	if (ep && !refcount_inc_not_zero(&ep->refs))
		ep = NULL;
	rcu_read_unlock();
	return ep;
}

void tw_endpoint_put(struct tw_endpoint *ep)
{
	struct tw_stack *stack = ep->stack;

	if (!refcount_dec_and_test(&ep->refs))
		return;
	tw_queue_purge(ep);
	sock_put(ep->sk);
	kfree_rcu(ep, rcu);
	tw_stack_put(stack);
}

/* The caller holds a reference to the stack. */
void tw_endpoint_discard(struct tw_endpoint *ep)
{
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	ep->seated = false;
	spin_unlock_irqrestore(&ep->lock, flags);
	xa_erase(&ep->stack->endpoints, ep->slot);
	tw_stack_unuse(ep->stack);
	tw_endpoint_put(ep);
}

/* Under ep->lock. Returns whether the stack has been given news. */
static bool tw_endpoint_publish(struct tw_endpoint *ep, u32 notices)
{
	if (notices == ep->notices)
		return false;
	smp_store_release(&ep->notices, notices);
	if (!ep->seated)
		return false;
	smp_store_release(&ep->shared->notices, notices);
	tw_slot_raise(ep->stack, ep->slot, ep->shared, TW_EVENT_NOTICE);
	return true;
}

void tw_endpoint_notice(struct tw_endpoint *ep, u32 notices, bool on)
{
	unsigned long flags;
	bool news;

	spin_lock_irqsave(&ep->lock, flags);
	news = tw_endpoint_publish(ep, on ? ep->notices | notices : ep->notices & ~notices);
	spin_unlock_irqrestore(&ep->lock, flags);
	if (news)
		tw_alert(ep->stack, 0, ep);
}

void tw_endpoint_raise(struct tw_endpoint *ep, u32 events)
{
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	if (ep->seated)
		tw_slot_raise(ep->stack, ep->slot, ep->shared, events);
	spin_unlock_irqrestore(&ep->lock, flags);
	tw_alert(ep->stack, 0, ep);
}

static bool tw_endpoint_has_underneath(struct tw_endpoint *ep)
{
	struct sock *sk = ep->sk;

	if (ep->kind == TW_KIND_LISTENER)
		return !reqsk_queue_empty(&inet_csk(sk)->icsk_accept_queue);
	return ep->kind == TW_KIND_DATAGRAM &&
	       (!skb_queue_empty_lockless(&sk->sk_receive_queue) ||
		!skb_queue_empty_lockless(&udp_sk(sk)->reader_queue));
}

/* Under ep->lock, which orders this after whatever made Linux wake the socket. */
static bool tw_endpoint_review_locked(struct tw_endpoint *ep)
{
	struct sock *sk = ep->sk;
	bool news = false;
	u32 notices;

	if (ep->notices & TW_NOTICE_RELEASED)
		return false;
	if (READ_ONCE(ep->shared->error)) {
		int error;

		/* The library must find a sign of the error in one place or the other. */
		news = tw_endpoint_publish(ep, ep->notices | TW_NOTICE_ERROR);
		error = xchg(&ep->shared->error, 0);
		WRITE_ONCE(sk->sk_err, error > 0 && error < ERESTARTSYS ? error : EIO);
	}
	notices = ep->notices & ~(TW_NOTICE_ERROR | TW_NOTICE_REPORTS | TW_NOTICE_UNDERNEATH);
	if (READ_ONCE(sk->sk_err))
		notices |= TW_NOTICE_ERROR;
	if (!skb_queue_empty_lockless(&sk->sk_error_queue))
		notices |= TW_NOTICE_REPORTS;
	if (tw_endpoint_has_underneath(ep))
		notices |= TW_NOTICE_UNDERNEATH;
	else
		WRITE_ONCE(ep->underneath_first, false);
	if (ep->kind == TW_KIND_DATAGRAM && !sock_writeable(sk)) {
		notices |= TW_NOTICE_QUEUED;
	} else if (ep->kind == TW_KIND_DATAGRAM && (notices & TW_NOTICE_QUEUED)) {
		notices &= ~TW_NOTICE_QUEUED;
		news = tw_endpoint_publish(ep, notices) || news;
		if (ep->seated)
			tw_slot_raise(ep->stack, ep->slot, ep->shared, TW_EVENT_ROOM);
	}
	return tw_endpoint_publish(ep, notices) || news;
}

/* Moves the stack's error to the sock, and brings the notices about the sock up to date. */
void tw_endpoint_review(struct tw_endpoint *ep)
{
	unsigned long flags;
	bool news;

	spin_lock_irqsave(&ep->lock, flags);
	news = tw_endpoint_review_locked(ep);
	spin_unlock_irqrestore(&ep->lock, flags);
	if (news)
		tw_alert(ep->stack, 0, ep);
}

/* Alerts nobody. */
void tw_endpoint_seat(struct tw_endpoint *ep, struct tw_socket *ts)
{
	struct tw_shared_socket *shared = ep->shared;
	struct file *file = ts->sock->file;
	unsigned long flags;

	shared->kind = ep->kind;
	shared->tuple = ep->tuple;
	shared->options = ep->options;
	shared->ports = ep->ports;
	shared->nonblocking = file && (file->f_flags & O_NONBLOCK);
	shared->ate_id = ep->ate_id;
	shared->ate_port = ep->ate_port ? ep->ate_port->index : 0;
	shared->retired = wq_has_sleeper(&ts->shadowed);
	shared->spent = shared->retired && ts->spent;
	refcount_inc(&ep->refs);
	rcu_assign_pointer(ep->owner, ts);
	rcu_assign_pointer(ts->endpoint, ep);
	xa_store(&ep->stack->endpoints, ep->slot, ep, GFP_KERNEL_ACCOUNT);
	/* Whoever starts to wait from now on finds the endpoint, and sets `wanted` itself. */
	if (tw_socket_has_waiters(ts, ep))
		WRITE_ONCE(shared->wanted, 1);

	spin_lock_irqsave(&ep->lock, flags);
	tw_endpoint_review_locked(ep);
	ep->seated = true;
	smp_store_release(&shared->notices, ep->notices);
	tw_slot_raise(ep->stack, ep->slot, shared,
		      TW_EVENT_ADOPTED | (ep->notices ? TW_EVENT_NOTICE : 0));
	spin_unlock_irqrestore(&ep->lock, flags);
}

/* `time_wait` may be NULL. */
void tw_endpoint_close(struct tw_endpoint *ep, const struct tw_time_wait *time_wait)
{
	lockdep_assert_held(&ep->stack->mutex);
	if (ep->closed)
		return;
	ep->closed = true;
	tw_backlog_catch_up(ep->stack);
	if (ep->kind == TW_KIND_STREAM) {
		lock_sock(ep->sk);
		tw_connection_let_go(ep->sk, time_wait);
		release_sock(ep->sk);
	}
	tw_flows_unclaim(ep);
	if (ep->holder)
		sock_release(ep->holder);
	ep->holder = NULL;
}

int tw_endpoint_finish(struct tw_endpoint *ep, const struct tw_time_wait *time_wait)
{
	if (rcu_access_pointer(ep->owner))
		return -EBUSY;
	tw_ate_free(ep);
	tw_endpoint_close(ep, time_wait);
	tw_endpoint_discard(ep);
	return 0;
}

/* The caller holds a reference to the endpoint. */
void tw_endpoint_release(struct tw_endpoint *ep)
{
	struct tw_socket *ts =
		rcu_dereference_protected(ep->owner, lockdep_is_held(&ep->stack->mutex));

	WRITE_ONCE(ts->spent, !!READ_ONCE(ep->shared->spent));
	RCU_INIT_POINTER(ts->endpoint, NULL);
	WRITE_ONCE(ep->shared->generation, READ_ONCE(ep->shared->generation) + 1);
	tw_endpoint_notice(ep, TW_NOTICE_RELEASED, true);
	RCU_INIT_POINTER(ep->owner, NULL);
	wake_up_interruptible_all(&ts->sock->wq.wait);
	tw_endpoint_put(ep);
	if (ep->stack->dead)
		tw_endpoint_finish(ep, NULL);
}

/* Its stack has died. */
void tw_endpoint_orphan(struct tw_endpoint *ep)
{
	if (!tw_endpoint_finish(ep, NULL))
		return;
	if (ep->kind == TW_KIND_STREAM && !(tw_endpoint_state(ep) & TW_STATE_CLOSED))
		WRITE_ONCE(ep->sk->sk_err, ECONNABORTED);
	tw_endpoint_notice(ep, TW_NOTICE_DEAD, true);
	tw_ate_free(ep);
	tw_endpoint_close(ep, NULL);
	tw_endpoint_wake(ep);
}
