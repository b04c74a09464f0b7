// SPDX-License-Identifier: MIT
#include "stack/set.h"

#include "base/syscall.h"
#include "stack/api.h"
#include "stack/input_plain.h"

#define ALWAYS_REPORTED (EPOLLERR | EPOLLHUP)
#define MODE_BITS	(EPOLLET | EPOLLONESHOT | EPOLLWAKEUP)

static void enqueue(struct tw_stack *stack, struct tw_sock *sock)
{
	struct tw_set *set = &stack->sets[sock->shared.set];

	sock->member.queued = true;
	sock->member.next = 0;
	sock->member.previous = set->last;
	*(set->last ? &tw_sock_at(stack, set->last)->member.next : &set->first) = sock->index;
	set->last = sock->index;
	tw_store(stack->arena.sets[sock->shared.set].ready, 1);
}

static void dequeue(struct tw_stack *stack, struct tw_sock *sock)
{
	struct tw_set *set = &stack->sets[sock->shared.set];
	uint16_t next = sock->member.next, previous = sock->member.previous;

	sock->member.queued = false;
	*(previous ? &tw_sock_at(stack, previous)->member.next : &set->first) = next;
	*(next ? &tw_sock_at(stack, next)->member.previous : &set->last) = previous;
	tw_store(stack->arena.sets[sock->shared.set].ready, set->first != 0);
}

void tw_set_notify(struct tw_sock *sock, uint32_t news)
{
	struct tw_stack *stack = tw_stack_of(sock);

	if (sock->member.queued || !(news & sock->member.events & ~MODE_BITS))
		return;
	enqueue(stack, sock);
	tw_fence();
	if (tw_load(stack->arena.sets[sock->shared.set].sleepers)) {
		stack->arena.call.set = sock->shared.set;
		tw_call(stack, TW_CALL_WAKE_SET);
	}
}

void tw_set_forget(struct tw_sock *sock)
{
	if (sock->member.queued)
		dequeue(tw_stack_of(sock), sock);
	tw_store(sock->shared.set, 0);
}

/* Wakes the members' dormant registrations, so that the kernel reports them from now on. */
static void hand_back(struct tw_stack *stack, uint16_t set)
{
	if (!stack->sets[set].live)
		return;
	for (uint32_t index = 1; index <= stack->high_water; index++) {
		struct tw_sock *sock = tw_sock_at(stack, index);

		if (sock->role == TW_ROLE_FREE || sock->shared.set != set)
			continue;
		sock->shared.retired = true;
		tw_set_forget(sock);
		tw_call_about(sock, TW_CALL_WAKE);
	}
	tw_store(stack->sets[set].live, false);
	tw_store(stack->arena.sets[set].kernel_ready, 1);
}

void tw_set_hand_back_all(struct tw_stack *stack)
{
	for (uint16_t set = 1; set < TW_MAX_SETS; set++)
		hand_back(stack, set);
}

void tw_set_attend(struct tw_stack *stack)
{
	for (uint16_t set = 1; set < TW_MAX_SETS; set++) {
		if (tw_load(stack->arena.sets[set].recalled)) {
			hand_back(stack, set);
			tw_store(stack->arena.sets[set].recalled, 0);
		}
		if (!tw_load(stack->arena.sets[set].released))
			continue;
		hand_back(stack, set);
		tw_store(stack->arena.sets[set].released, 0);
		stack->sets[set] = (struct tw_set){ .generation = stack->sets[set].generation + 1 };
	}
}

void tw_set_empty_all(struct tw_stack *stack)
{
	for (uint16_t set = 1; set < TW_MAX_SETS; set++) {
		stack->sets[set].first = stack->sets[set].last = 0;
		tw_store(stack->arena.sets[set].ready, 0);
	}
}

int tw_set_open(struct tw_stack *stack, int fd, struct tw_set_handle *handle)
{
	uint16_t set = 1;
	int watch = -ENOSPC;

	tw_lock(stack);
	while (set < TW_MAX_SETS && stack->sets[set].used)
		set++;
	if (set < TW_MAX_SETS) {
		stack->arena.sets[set] = (struct tw_shared_set){ .kernel_ready = 1 };
		stack->arena.call.set = set;
		stack->arena.call.fd = fd;
		watch = (int)tw_call(stack, TW_CALL_WATCH);
	}
	if (watch >= 0) {
		stack->sets[set].used = stack->sets[set].live = true;
		*handle = (struct tw_set_handle){ stack, stack->sets[set].generation, set };
	}
	tw_unlock(stack);
	return watch;
}

void tw_set_hand_back(struct tw_set_handle set)
{
	tw_lock(set.stack);
	if (tw_set_live(set))
		hand_back(set.stack, set.index);
	tw_unlock(set.stack);
}

static bool is_member(struct tw_set_handle set, struct tw_handle handle)
{
	return set.stack == tw_stack_of(handle.sock) && tw_handle_valid(handle) &&
	       tw_set_live(set) && tw_load(handle.sock->shared.set) == set.index;
}

bool tw_set_has(struct tw_set_handle set, struct tw_handle handle, int fd)
{
	return is_member(set, handle) && handle.sock->member.fd == fd;
}

bool tw_set_add(struct tw_set_handle set, struct tw_handle handle, int fd)
{
	struct tw_sock *sock = handle.sock;
	bool added;

	tw_lock(set.stack);
	added = tw_handle_valid(handle) && tw_set_live(set) && !sock->shared.set &&
		!sock->shared.retired;
	if (added) {
		sock->member = (struct tw_member){ .fd = fd };
		tw_store(sock->shared.set, set.index);
	}
	tw_unlock(set.stack);
	return added;
}

void tw_set_change(struct tw_set_handle set, struct tw_handle handle,
		   const struct epoll_event *event)
{
	struct tw_sock *sock = handle.sock;

	tw_lock(set.stack);
	if (is_member(set, handle)) {
		sock->member.events = event->events | ALWAYS_REPORTED;
		sock->member.data = event->data.u64;
		tw_store(sock->shared.spent, false);
		if (tw_readiness(handle) & (sock->member.events | TW_READY_UNSURE)) {
			tw_set_notify(sock, ALWAYS_REPORTED);
			tw_store_release(set.stack->changes, set.stack->changes + 1);
		}
	}
	tw_unlock(set.stack);
}

void tw_set_remove(struct tw_set_handle set, struct tw_handle handle)
{
	tw_lock(set.stack);
	if (is_member(set, handle))
		tw_set_forget(handle.sock);
	tw_unlock(set.stack);
}

/* The number that it was registered under may mean something else here, or by now. */
static TW_COLD uint32_t ask_kernel(struct tw_sock *sock, uint32_t readiness)
{
	struct pollfd one = { sock->member.fd, (short)(sock->member.events & ~TW_POLL_SLEEPER), 0 };
	uint32_t notices = tw_sock_notices(sock);
	struct tw_identity identity;

	if (!tw_identify(one.fd, &identity) && identity.stack == tw_stack_of(sock)->arena.id &&
	    identity.socket == sock->index && tw_syscall(SYS_poll, (long)&one, 1, 0) >= 0)
		return (uint16_t)one.revents;
	return readiness | (notices & TW_NOTICE_UNDERNEATH ? TW_NEWS_DATA : 0) |
	       (notices & TW_NOTICE_POLLERR ? EPOLLERR : 0);
}

static uint32_t reportable(struct tw_sock *sock)
{
	uint32_t readiness = tw_sock_readiness(sock);

	if (tw_unlikely(tw_sock_notices(sock) & TW_NOTICE_RELEASED))
		return 0;
	if (tw_unlikely(readiness & TW_READY_UNSURE))
		readiness = ask_kernel(sock, readiness);
	return (uint16_t)readiness & sock->member.events;
}

/* A level-triggered member goes to the back of the list, and is looked at again next time. */
static TW_APART int report(struct tw_stack *stack, struct tw_set *set, struct epoll_event *events,
			   int room)
{
	uint16_t last = set->last;
	int count = 0;

	for (uint16_t index = 0; index != last && count < room;) {
		struct tw_sock *sock = tw_sock_at(stack, index = set->first);
		uint32_t ready = reportable(sock);

		dequeue(stack, sock);
		if (!ready)
			continue;
		events[count++] = (struct epoll_event){ ready, { .u64 = sock->member.data } };
		if (sock->member.events & EPOLLONESHOT) {
			sock->member.events &= MODE_BITS;
			tw_store(sock->shared.spent, true);
		} else if (!(sock->member.events & EPOLLET)) {
			enqueue(stack, sock);
		}
	}
	return count;
}

TW_APART int tw_set_collect(struct tw_set_handle set, struct epoll_event *events, int room)
{
	struct tw_stack *stack = set.stack;
	uint64_t now = tw_stack_clock(stack);
	bool work = tw_stack_has_work(stack, now);
	int count = 0;

	if (!work && !tw_load(tw_set_shared(set)->ready)) {
		tw_stack_attend_at(stack, now);
		return 0;
	}
	tw_enter(stack, now);
	if (work)
		tw_stack_run(stack, &(struct tw_poll){ .received = -EAGAIN, .glancing = true });
	if (tw_set_live(set))
		count = report(stack, &stack->sets[set.index], events, room);
	tw_unlock(stack);
	return count;
}

/*
 * What report() comes to for a list that holds only a socket that has just been given data, and is
 * otherwise as usual. Returns 0, with nothing done, unless that is so.
 */
TW_INLINE int report_sole(struct tw_stack *stack, const struct tw_set *set, struct tw_sock *sock,
			  struct epoll_event *event)
{
	uint32_t wanted = sock->member.events;

	if (tw_unlikely(set->first != sock->index || sock->member.next || tw_sock_notices(sock) ||
			sock->shared.options.low_water || (wanted & EPOLLONESHOT) ||
			!(wanted & TW_NEWS_DATA)))
		return 0;
	if (wanted & EPOLLET)
		dequeue(stack, sock);
	*event = (struct epoll_event){ (sock->readiness | TW_NEWS_DATA) & wanted,
				       { .u64 = sock->member.data } };
	return 1;
}

/* Takes a frame that a socket expects from the stack's own ring, or else runs the stack. */
static TW_APART TW_WHOLE void run_sighted(struct tw_stack *stack, uint8_t lane)
{
	struct tw_message none = { .flags = 0 };
	struct tw_poll poll = { .message = &none, .received = -EAGAIN };
	struct tw_frame frame;
	struct tw_sock *sock =
		tw_input_look_own(stack, lane, &frame) ? tw_expectant(stack, &frame) : NULL;

	if (sock && tw_input_next(sock, &frame, &poll))
		tw_sock_announce(sock);
	else
		tw_stack_run(stack, &(struct tw_poll){ .received = -EAGAIN, .glancing = true });
}

int tw_set_collect_sighted(struct tw_set_handle set, struct epoll_event *events, int room,
			   const struct tw_sighting *seen)
{
	struct tw_message none = { .flags = 0 };
	struct tw_poll poll = { .message = &none, .received = -EAGAIN };
	struct tw_stack *stack = set.stack;
	struct tw_frame frame;
	struct tw_sock *sock;
	int count = 0;

	tw_lock(stack);
	tw_stack_set_time(stack, seen->now);
	sock = tw_likely(tw_input_look(stack, seen->lane, &frame)) ? tw_expectant(stack, &frame)
								   : NULL;
	if (tw_likely(sock) && tw_input_next(sock, &frame, &poll)) {
		tw_sock_announce(sock);
		if (tw_likely(tw_set_live(set)))
			count = report_sole(stack, &stack->sets[set.index], sock, events);
	} else {
		run_sighted(stack, seen->lane);
	}
	if (tw_unlikely(!count) && tw_set_live(set))
		count = report(stack, &stack->sets[set.index], events, room);
	tw_unlock(stack);
	return count;
}
