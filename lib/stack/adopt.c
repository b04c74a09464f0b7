// SPDX-License-Identifier: MIT
/* The stack's half of adoption: a slot for the module to fill in. */
#include <netinet/in.h>

#include "base/syscall.h"
#include "stack/api.h"
#include "stack/events.h"
#include "stack/table.h"

static int set_option(int fd, int name, const void *value, size_t bytes)
{
	return (int)tw_syscall6(SYS_setsockopt, fd, SOL_IP, name, (long)value, (long)bytes, 0);
}

int tw_identify(int fd, struct tw_identity *identity)
{
	socklen_t bytes = sizeof(*identity);

	*identity = (struct tw_identity){ 0 };
	return (int)tw_syscall6(SYS_getsockopt, fd, SOL_IP, TW_SO_IDENTIFY, (long)identity,
				(long)&bytes, 0);
}

void tw_refresh_options(int fd)
{
	set_option(fd, TW_SO_REFRESH, NULL, 0);
}

bool tw_confirm_connected(int fd)
{
	return !set_option(fd, TW_SO_CONNECTED, NULL, 0);
}

bool tw_set_stamp_ids(int fd, int on)
{
	return !set_option(fd, TW_SO_STAMP_IDS, &on, sizeof(on));
}

void tw_set_recall(int any_socket, int fd)
{
	set_option(any_socket, TW_SO_RECALL, &fd, sizeof(fd));
}

static int offer_slot(struct tw_stack *stack, int fd, struct tw_adopt *request,
		      struct tw_handle *handle)
{
	struct tw_sock *sock = tw_sock_alloc(stack, TW_ROLE_OFFERED);
	int error;

	if (!sock)
		return TW_ASK_KERNEL;
	request->socket = sock->index;
	*handle = (struct tw_handle){ sock, sock->shared.generation };
	error = set_option(fd, TW_SO_ADOPT, request, sizeof(*request));
	if (error) {
		tw_sock_free(sock);
		handle->sock = NULL;
		return error;
	}
	tw_stack_set_time(stack, tw_stack_clock(stack));
	tw_events_apply(sock, tw_take(sock->shared.events));
	tw_stack_settle(stack);
	return 0;
}

int tw_adopt(struct tw_stack *stack, int fd, struct tw_adopt *request, struct tw_handle *handle,
	     enum tw_ate_refusal *refusal)
{
	int error;

	request->arena = (uintptr_t)stack;
	handle->sock = NULL;
	*refusal = TW_ATE_NOT_REFUSED;
	if (request->op == TW_ADOPT_OPTIONS)
		return set_option(fd, TW_SO_ADOPT, request, sizeof(*request));
	tw_enter(stack, tw_stack_clock(stack));
	tw_stack_run_all(stack); /* so that sockets just closed have let go of their ports */
	stack->arena.call.refusal = TW_ATE_NOT_REFUSED;
	error = offer_slot(stack, fd, request, handle);
	*refusal = stack->arena.call.refusal;
	tw_unlock(stack);
	return error;
}

int tw_adopt_member(struct tw_stack *stack, int fd, const struct tw_tuple *unless,
		    struct tw_handle *handle)
{
	struct tw_adopt request = { .arena = (uintptr_t)stack, .op = TW_ADOPT_LISTEN };
	int error = -EADDRINUSE;

	handle->sock = NULL;
	tw_enter(stack, tw_stack_clock(stack));
	tw_stack_run_all(stack);
	if (!unless || !tw_table_has_listener(stack, unless))
		error = offer_slot(stack, fd, &request, handle);
	tw_unlock(stack);
	return error;
}

static bool is_untouched(const struct tw_sock *listener)
{
	return !listener->embryos && !tw_sock_has_data(listener) && !listener->shared.set &&
	       !tw_load(listener->shared.wanted) && !tw_load(listener->shared.retired);
}

bool tw_withdraw_member(struct tw_handle handle, int fd)
{
	struct tw_stack *stack = tw_stack_of(handle.sock);
	bool withdrawn;

	tw_enter(stack, tw_stack_clock(stack));
	tw_stack_run_all(stack);
	withdrawn = tw_handle_valid(handle) && is_untouched(handle.sock) &&
		    !set_option(fd, TW_SO_WITHDRAW, NULL, 0);
	tw_stack_run_all(stack);
	tw_unlock(stack);
	return withdrawn;
}
