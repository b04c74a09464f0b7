// SPDX-License-Identifier: MIT
#include "preload/adopt.h"

#include <fcntl.h>
#include <time.h>

#include "base/syscall.h"
#include "preload/epoll_control.h"
#include "preload/fd.h"
#include "preload/name.h"
#include "preload/process.h"
#include "preload/say.h"
#include "preload/settings.h"
#include "preload/spread.h"

/* How long connect() waits for an ATE id that a closed socket is still draining. */
#define ID_PAUSE_NS	 1000000
#define ID_WAIT_US	 5000000
#define ID_BRIEF_WAIT_US 100000 /* if it must not block: enough for an engine to stop */

static int option_at(int fd, int level, int name)
{
	socklen_t bytes = sizeof(int);
	int value = -1;

	tw_syscall6(SYS_getsockopt, fd, level, name, (long)&value, (long)&bytes, 0);
	return value;
}

static int int_option(int fd, int name)
{
	return option_at(fd, SOL_SOCKET, name);
}

/* The module would refuse too, but a program that asks for nothing should not cost a stack. */
static bool is_unasked(int fd)
{
	return tw_settings.opt_in && option_at(fd, TW_SOL_EXASOCK, TW_SO_EXA_NO_ACCEL);
}

static bool is_of(int fd, int protocol)
{
	return int_option(fd, SO_PROTOCOL) == protocol && int_option(fd, SO_TYPE) != SOCK_RAW;
}

/* A program that only uses loopback should never cost a stack. */
static bool may_use_card(struct tw_name name)
{
	return name.family && ntohl(name.addr.v4) >> 24 != IN_LOOPBACKNET;
}

/* Nor should one that only uses IPv6, whose wildcard has the same name as IPv4's. */
static bool is_ipv6_only(int fd, struct tw_name name)
{
	return name.family == AF_INET6 && option_at(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 1;
}

static void enter(int fd, struct tw_handle handle, bool was_new)
{
	tw_fd_set_socket(fd, handle);
	tw_say_accelerated(fd, handle);
	if (was_new)
		tw_epoll_adopted(fd, handle);
}

static int adopt(int fd, enum tw_adopt_op op, struct tw_name to, struct tw_handle *handle)
{
	bool for_options = op == TW_ADOPT_OPTIONS, was_new = tw_fd_is_new(fd);
	struct tw_stack *stack = !for_options && is_unasked(fd) ? NULL : tw_process_stack();
	struct tw_adopt request = { .op = op,
				    .to = to.addr,
				    .to_port = to.port,
				    .opt_in = for_options && tw_settings.opt_in };
	enum tw_ate_refusal refusal;
	int error;

	if (!stack)
		return TW_ASK_KERNEL;
	error = tw_adopt(stack, fd, &request, handle, &refusal);
	tw_warn_of_refusal(refusal);
	if (error || !handle->sock)
		return error;
	tw_spread_note_other();
	enter(fd, *handle, was_new);
	return 0;
}

static void adopt_member(int fd, struct tw_name name)
{
	struct tw_tuple tuple = { .local = name.addr, .local_port = name.port };
	bool was_new = tw_fd_is_new(fd);
	struct tw_handle handle = tw_spread_adopt(fd, &tuple);

	if (handle.sock)
		enter(fd, handle, was_new);
}

static bool bound_for_card(int fd, int protocol, struct tw_name *name)
{
	struct sockaddr_in6 local = { 0 };
	socklen_t bytes = sizeof(local);

	if (tw_syscall(SYS_getsockname, fd, (long)&local, (long)&bytes))
		return false;
	*name = tw_name_read(&local, tw_min(bytes, (socklen_t)sizeof(local)), true);
	return may_use_card(*name) && name->port && is_of(fd, protocol) &&
	       !is_ipv6_only(fd, *name) && !tw_fd_identify(fd).sock;
}

static void adopt_by_local_name(int fd, int protocol, enum tw_adopt_op op)
{
	struct tw_handle handle;
	struct tw_name name;

	if (!bound_for_card(fd, protocol, &name))
		return;
	if (op == TW_ADOPT_LISTEN && int_option(fd, SO_REUSEPORT) == 1 && !is_unasked(fd))
		adopt_member(fd, name);
	else
		adopt(fd, op, (struct tw_name){ 0 }, &handle);
}

void tw_adopt_bound(int fd)
{
	adopt_by_local_name(fd, IPPROTO_UDP, TW_ADOPT_DATAGRAM);
	if (tw_fd_kind(fd) == TW_FD_NEW_UDP)
		tw_fd_set_kind(fd, TW_FD_PLAIN);
}

void tw_adopt_before_bind(int fd, const struct sockaddr *local, socklen_t bytes)
{
	if (tw_fd_kind(fd) == TW_FD_NEW_UDP && may_use_card(tw_name_read(local, bytes, true)) &&
	    !is_unasked(fd))
		tw_process_stack();
}

void tw_adopt_listener(int fd)
{
	adopt_by_local_name(fd, IPPROTO_TCP, TW_ADOPT_LISTEN);
}

struct tw_handle tw_adopt_sender(int fd, const struct sockaddr *to, socklen_t bytes)
{
	struct tw_name name = tw_name_read(to, bytes, false);
	struct tw_handle handle = { 0 };

	if (!may_use_card(name))
		return handle;
	handle = tw_fd_identify(fd);
	if (!handle.sock)
		adopt(fd, TW_ADOPT_DATAGRAM, name, &handle);
	/* Trying again at each datagram would cost more than it could gain. */
	if (!handle.sock)
		tw_fd_set_kind(fd, TW_FD_PLAIN);
	return handle;
}

static int await_id(int fd, struct tw_name to, struct tw_handle *handle)
{
	const struct tw_stack *stack = tw_process_stack();
	bool brief = tw_syscall(SYS_fcntl, fd, F_GETFL, 0) & O_NONBLOCK;
	uint64_t until =
		stack ? tw_stack_clock(stack) + (brief ? ID_BRIEF_WAIT_US : ID_WAIT_US) : 0;
	uint32_t interruptions = tw_load(tw_thread.interruptions);
	int error = -EAGAIN;

	while (error == -EAGAIN && stack && tw_stack_clock(stack) < until) {
		tw_syscall(SYS_nanosleep, (long)&(struct timespec){ .tv_nsec = ID_PAUSE_NS }, 0, 0);
		if (!brief && tw_load(tw_thread.interruptions) != interruptions)
			return -EINTR;
		error = adopt(fd, TW_ADOPT_CONNECT, to, handle);
	}
	return error == -EAGAIN ? -EBUSY : error;
}

int tw_adopt_connecting(int fd, const struct sockaddr *to, socklen_t bytes,
			struct tw_handle *handle)
{
	struct tw_name name = tw_name_read(to, bytes, false);
	int error;

	if (!may_use_card(name) || !is_of(fd, IPPROTO_TCP) ||
	    int_option(fd, SO_DOMAIN) != name.family || tw_fd_identify(fd).sock)
		return TW_ASK_KERNEL;
	error = adopt(fd, TW_ADOPT_CONNECT, name, handle);
	return error == -EAGAIN ? await_id(fd, name, handle) : error;
}

bool tw_adopt_for_options(int fd)
{
	int domain = int_option(fd, SO_DOMAIN);
	struct tw_handle handle;

	if ((domain != AF_INET && domain != AF_INET6) ||
	    !(is_of(fd, IPPROTO_TCP) || is_of(fd, IPPROTO_UDP)))
		return domain < 0;
	adopt(fd, TW_ADOPT_OPTIONS, (struct tw_name){ 0 }, &handle);
	return true;
}

void tw_adopt_asked(int fd)
{
	if (int_option(fd, SO_ACCEPTCONN) == 1)
		tw_adopt_listener(fd);
	else
		adopt_by_local_name(fd, IPPROTO_UDP, TW_ADOPT_DATAGRAM);
}
