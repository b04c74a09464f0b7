// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiting on an adopted socket, and waking it.
 *
 * A waiter joins a queue, sets `wanted`, fences and looks at the slot. The stack changes the slot,
 * fences and looks at `wanted`. Only TW_CALL_WAKE clears `wanted`, and the stack holds still then.
 */
#include "socket.h"

#define TW_SLEEPER  ((__force __poll_t)TW_POLL_SLEEPER)
#define TW_SHADOWED ((__force __poll_t)TW_EPOLL_SHADOWED)

static bool tw_endpoint_shadowed(const struct tw_endpoint *ep)
{
	return READ_ONCE(ep->shared->set) && !(tw_endpoint_notices(ep) & TW_NOTICE_DEAD);
}

/* Runs at each wake-up of the socket, Linux's included. */
static int tw_socket_woken(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct tw_socket *ts = container_of(entry, struct tw_socket, observer);
	struct tw_endpoint *ep;

	rcu_read_lock();
	ep = rcu_dereference(ts->endpoint);
	if (ep)
		tw_endpoint_review(ep);
	/* Only Linux's notices of data and errors are like this. Each is an edge. */
	if (ep && ((key_to_poll(key) & EPOLLPRI) || key_to_poll(key) == EPOLLERR) &&
	    tw_endpoint_shadowed(ep))
		tw_endpoint_raise(ep, TW_EVENT_NOTICE);
	/* Linux has just lowered the path's MTU, and the program may send again at once. */
	if (ep && ep->kind == TW_KIND_DATAGRAM && READ_ONCE(ep->sk->sk_err) == EMSGSIZE)
		tw_endpoint_raise(ep, TW_EVENT_OPTIONS);
	if ((!ep || !tw_endpoint_shadowed(ep)) && wq_has_sleeper(&ts->shadowed))
		__wake_up(&ts->shadowed, mode, 0, key);
	rcu_read_unlock();
	return 0;
}

void tw_socket_observe(struct tw_socket *ts)
{
	init_waitqueue_func_entry(&ts->observer, tw_socket_woken);
	add_wait_queue(&ts->sock->wq.wait, &ts->observer);
}

bool tw_socket_has_waiters(struct tw_socket *ts, struct tw_endpoint *ep)
{
	struct socket_wq *wq = &ts->sock->wq;
	unsigned long flags;
	bool others;

	spin_lock_irqsave(&wq->wait.lock, flags);
	others = !list_is_singular(&wq->wait.head);
	spin_unlock_irqrestore(&wq->wait.lock, flags);
	return others || READ_ONCE(wq->fasync_list) ||
	       (!tw_endpoint_shadowed(ep) && wq_has_sleeper(&ts->shadowed));
}

/* The slot's state. Any error that led to it is in sk_err by the time that this returns. */
u32 tw_endpoint_state(struct tw_endpoint *ep)
{
	u32 state = smp_load_acquire(&ep->shared->state);

	if (ep->kind == TW_KIND_STREAM &&
	    (tw_endpoint_notices(ep) & (TW_NOTICE_DEAD | TW_NOTICE_RELEASED)))
		state |= TW_STATE_CLOSED;
	tw_endpoint_review(ep);
	return state;
}

/* What the slot shows, if the first `seen` bytes that it holds do not count. */
static __poll_t tw_slot_events(struct tw_endpoint *ep, u64 seen)
{
	u32 state = tw_endpoint_state(ep), notices = tw_endpoint_notices(ep);
	__poll_t errors = notices & TW_NOTICE_POLLERR ? EPOLLERR : 0;
	u64 head;
	bool has_data = tw_stream_bytes(ep, &head) > seen;

	return (__force __poll_t)tw_socket_readiness(ep->kind, state, notices, has_data) | errors;
}

static __poll_t tw_socket_events(struct tw_socket *ts, struct tw_endpoint *ep, u64 seen)
{
	__poll_t events = tw_slot_events(ep, seen);

	if (ep->kind == TW_KIND_STREAM)
		return events;
	return (events & (EPOLLIN | EPOLLRDNORM)) |
	       ts->linux_ops->poll(ts->sock->file, ts->sock, NULL);
}

static __poll_t tw_endpoint_poll(struct tw_socket *ts, struct tw_endpoint *ep, __poll_t asked,
				 bool joined)
{
	struct tw_stack *stack = ep->stack;
	__poll_t events;

	if ((asked & TW_SHADOWED) && (tw_endpoint_shadowed(ep) || READ_ONCE(ep->shared->spent)))
		return 0;
	if (joined || (asked & TW_SHADOWED))
		smp_store_mb(ep->shared->wanted, 1);
	events = tw_socket_events(ts, ep, READ_ONCE(ep->options.low_water));
	if ((asked & TW_SLEEPER) && READ_ONCE(stack->arena->attention) && !READ_ONCE(stack->dead))
		events |= TW_SLEEPER;
	if (joined && !(events & asked))
		tw_alert_unattended(stack);
	return events;
}

__poll_t tw_socket_poll(struct file *file, struct socket *sock, poll_table *table)
{
	struct tw_socket *ts = tw_socket(sock);
	__poll_t asked = poll_requested_events(table), events;
	bool joined = table && table->_qproc;
	struct tw_endpoint *ep;

	/* That is how callers inside the kernel ask for everything. */
	if (asked == ~(__poll_t)0)
		asked &= ~(TW_SLEEPER | TW_SHADOWED);
	poll_wait(file, asked & TW_SHADOWED ? &ts->shadowed : &sock->wq.wait, table);
	if (asked & TW_SLEEPER)
		poll_wait(file, &ts->sleepers, table);
	/* Pairs with wq_has_sleeper(). */
	smp_mb();
	ep = tw_socket_endpoint(ts);
	if (!ep && (asked & TW_SHADOWED) && READ_ONCE(ts->spent))
		return 0;
	if (!ep)
		return ts->linux_ops->poll(file, sock, NULL);
	events = tw_endpoint_poll(ts, ep, asked, joined);
	tw_endpoint_put(ep);
	return events;
}

/* EPOLLERR stands for sk_err alone here, since nobody who waits would empty the error queue. */
static bool tw_endpoint_ready(struct tw_socket *ts, struct tw_endpoint *ep, __poll_t events,
			      u64 seen)
{
	return (tw_socket_events(ts, ep, seen) & events & ~EPOLLERR) ||
	       ((events & EPOLLERR) && READ_ONCE(ep->sk->sk_err)) ||
	       (tw_endpoint_notices(ep) & TW_NOTICE_RELEASED);
}

/* Returns 0 when it is worth trying again, or the error with which Linux ends a wait. */
int tw_endpoint_wait(struct tw_socket *ts, struct tw_endpoint *ep, __poll_t events, u64 seen,
		     long *timeout)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);

	if (!*timeout)
		return -EAGAIN;
	if (signal_pending(current))
		return sock_intr_errno(*timeout);
	add_wait_queue(&ts->sock->wq.wait, &wait);
	smp_store_mb(ep->shared->wanted, 1);
	if (!tw_endpoint_ready(ts, ep, events, seen)) {
		tw_alert_unattended(ep->stack);
		*timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, *timeout);
	}
	remove_wait_queue(&ts->sock->wq.wait, &wait);
	cond_resched();
	return 0;
}

static void tw_socket_signal(struct socket_wq *wq, __poll_t events)
{
	if (events & EPOLLERR)
		sock_wake_async(wq, SOCK_WAKE_IO, POLL_ERR);
	else if (events & EPOLLIN)
		sock_wake_async(wq, SOCK_WAKE_WAITD, events & EPOLLHUP ? POLL_HUP : POLL_IN);
	else if (events & EPOLLOUT)
		sock_wake_async(wq, SOCK_WAKE_SPACE, POLL_OUT);
}

/* How many exclusive waiters to wake: one for each waiting connection, or 0 for all. */
static int tw_endpoint_takers(struct tw_endpoint *ep)
{
	u64 head;

	return ep->kind == TW_KIND_LISTENER ? tw_stream_bytes(ep, &head) / sizeof(struct tw_arrival)
					    : 0;
}

void tw_endpoint_wake(struct tw_endpoint *ep)
{
	__poll_t events = tw_slot_events(ep, 0);
	struct tw_socket *ts;

	rcu_read_lock();
	ts = rcu_dereference(ep->owner);
	if (ts) {
		__wake_up(&ts->sock->wq.wait, TASK_INTERRUPTIBLE, tw_endpoint_takers(ep),
			  poll_to_key(events));
		tw_socket_signal(&ts->sock->wq, events);
	}
	rcu_read_unlock();
}

/* TW_CALL_WAKE */
int tw_endpoint_changed(struct tw_endpoint *ep)
{
	struct tw_socket *ts;

	tw_endpoint_wake(ep);
	smp_store_mb(ep->shared->wanted, 0);
	rcu_read_lock();
	ts = rcu_dereference(ep->owner);
	if (ts && tw_socket_has_waiters(ts, ep))
		WRITE_ONCE(ep->shared->wanted, 1);
	rcu_read_unlock();
	return 0;
}

/* Returns whether there were any. */
bool tw_endpoint_wake_sleepers(struct tw_endpoint *ep)
{
	struct tw_socket *ts;
	bool asleep;

	rcu_read_lock();
	ts = rcu_dereference(ep->owner);
	asleep = ts && wq_has_sleeper(&ts->sleepers);
	if (asleep)
		wake_up_interruptible_poll(&ts->sleepers, TW_SLEEPER);
	rcu_read_unlock();
	return asleep;
}
