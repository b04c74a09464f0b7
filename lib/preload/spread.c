// SPDX-License-Identifier: MIT
#include "preload/spread.h"

#include "preload/fd.h"
#include "preload/process.h"
#include "preload/settings.h"

/* What this thread has had adopted. A forked child goes on from its parent's. */
static __thread bool made_member, made_other;

void tw_spread_note_other(void)
{
	made_other = true;
}

static bool is_member(const struct tw_sock *sock)
{
	return sock->shared.kind == TW_KIND_LISTENER &&
	       (tw_load(sock->shared.options.flags) & TW_OPTION_REUSEPORT);
}

static bool holds_other(void)
{
	for (int fd = 0; fd < tw_fd_known_limit(); fd++) {
		struct tw_handle handle = tw_fd_cached(fd);

		if (handle.sock && tw_handle_valid(handle) && !is_member(handle.sock))
			return true;
	}
	return false;
}

/* A thread's other sockets cannot move, and its workers may well wait on them too. */
static bool may_spread(void)
{
	return !tw_settings.one_stack && !(made_other && holds_other());
}

/* In the same order for every group, so that worker n finds all its listeners in one stack. */
static bool adopt_apart(struct tw_stack *first, int fd, const struct tw_tuple *name,
			struct tw_handle *handle)
{
	struct tw_stack *stack = first;
	unsigned int next = 0;
	int error;

	while ((error = tw_adopt_member(stack, fd, name, handle)) == -EADDRINUSE) {
		stack = tw_process_spare_stack(next++);
		if (!stack)
			break;
	}
	return !error;
}

struct tw_handle tw_spread_adopt(int fd, const struct tw_tuple *name)
{
	struct tw_stack *first = tw_process_stack();
	struct tw_handle handle = { 0 };

	if (!first)
		return handle;
	if (!(may_spread() && adopt_apart(first, fd, name, &handle)) &&
	    tw_adopt_member(first, fd, NULL, &handle))
		return handle;
	/* A thread that makes several is making them for others. */
	if (!made_member)
		tw_thread_stack = tw_stack_of(handle.sock);
	made_member = true;
	return handle;
}

static bool should_move(struct tw_handle handle, const struct tw_stack *to)
{
	const struct tw_stack *from = tw_stack_of(handle.sock);

	return to && to != from && is_member(handle.sock) && !tw_stack_dead(to) &&
	       (tw_load(from->for_groups) || tw_load(to->for_groups)) && !tw_process_borrowed();
}

struct tw_handle tw_spread_first_wait(int fd, struct tw_handle handle, struct tw_stack *beside)
{
	struct tw_stack *from = tw_stack_of(handle.sock);

	if (__atomic_exchange_n(&handle.sock->placed, true, __ATOMIC_RELAXED))
		return handle;
	if (!should_move(handle, beside) || !tw_withdraw_member(handle, fd))
		return handle;
	if (tw_adopt_member(beside, fd, NULL, &handle) && tw_adopt_member(from, fd, NULL, &handle))
		return tw_fd_identify(fd);
	tw_store(handle.sock->placed, true);
	tw_fd_set_socket(fd, handle);
	return handle;
}
