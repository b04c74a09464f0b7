// SPDX-License-Identifier: MIT
/* Making sockets, having them adopted, and the system calls that the module then serves. */
#include <linux/sockios.h>
#include <poll.h>
#include <sys/epoll.h>

#include "fuzz.h"

union name {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* In the family of the socket. */
static union name name_for(int fd, uint32_t address)
{
	union name name = { .v4 = { AF_INET, some_port(), { address }, { 0 } } };
	int family = AF_INET;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(family) });
	if (family == AF_INET6) {
		name.v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = some_port() };
		name.v6.sin6_addr.s6_addr32[2] = htonl(0xffff);
		name.v6.sin6_addr.s6_addr32[3] = address;
	}
	return name;
}

static void bind_fd(int fd)
{
	union name name = name_for(fd, one_in(8) ? some_address() : ONE_OF(0, inet_addr(OURS)));

	tally("bind", bind(fd, &name.any, sizeof(name)));
}

static void adopt_fd(int fd, enum tw_adopt_op op, const struct stack *stack)
{
	static const char *const names[] = { "adopt-options", "adopt-connect", "adopt-listen",
					     "adopt-datagram" };
	struct tw_adopt request = { .arena = (uintptr_t)mostly_at(stack->arena),
				    .op = mostly(op),
				    .socket = mostly(1 + below(SLOTS)),
				    .to = { one_in(8) ? some_address() : inet_addr(PEER) },
				    .to_port = some_port(),
				    .opt_in = one_in(32) };

	if (has_access && request.socket <= SLOTS &&
	    !call(stack, TW_CALL_FINISH, (struct tw_call){ .socket = request.socket }))
		memset(slot_of(stack, request.socket), 0, sizeof(struct tw_shared_socket));
	if (tally(names[op], setsockopt(fd, SOL_IP, TW_SO_ADOPT, mostly_at(&request),
					mostly(sizeof(request)))))
		return;
	if (request.op == TW_ADOPT_CONNECT && request.socket <= SLOTS && !one_in(4))
		slot_of(stack, request.socket)->state = TW_STATE_CONNECTED | TW_STATE_WRITABLE;
}

/* As the library would, more or less. It is in the pool from the start, for others to upset. */
int open_socket(enum kind kind, const struct stack *stack)
{
	int type = (kind == DATAGRAM ? SOCK_DGRAM : SOCK_STREAM) | (one_in(8) ? 0 : SOCK_NONBLOCK);
	int fd = pool(kind, socket(one_in(4) ? AF_INET6 : AF_INET, type, 0));

	setsockopt(fd, SOL_SOCKET, ONE_OF(SO_REUSEADDR, SO_REUSEPORT, SO_REUSEPORT), &(int){ 1 },
		   sizeof(int));
	if (kind == STREAM ? one_in(4) : !one_in(8))
		bind_fd(fd);
	if (one_in(3))
		adopt_fd(fd, TW_ADOPT_OPTIONS, stack);
	if (kind == STREAM && one_in(2))
		tally("ate-id", setsockopt(fd, TW_SOL_EXASOCK, TW_SO_EXA_ATE,
					   &(uint32_t){ mostly(below(8)) }, sizeof(int)));
	adopt_fd(fd,
		 kind == STREAM	    ? TW_ADOPT_CONNECT
		 : kind == LISTENER ? TW_ADOPT_LISTEN
				    : TW_ADOPT_DATAGRAM,
		 stack);
	if (kind == LISTENER && !one_in(8))
		tally("listen", listen(fd, 4));
	return fd;
}

static struct tw_identity identify(int fd)
{
	struct tw_identity identity = { 0 };

	tally("identify", getsockopt(fd, SOL_IP, TW_SO_IDENTIFY, mostly_at(&identity),
				     &(socklen_t){ sizeof(identity) }));
	return identity;
}

uint32_t some_slot(const struct stack *stack)
{
	for (int tries = below(6); tries; tries--) {
		struct tw_identity identity = identify(some_socket());

		if (identity.stack == stack->arena->id && identity.socket <= SLOTS)
			return identity.socket;
	}
	return 1 + below(SLOTS);
}

/* A connection that could have come to that slot. */
struct tw_tuple some_flow(const struct stack *stack, uint32_t slot)
{
	return (struct tw_tuple){
		.remote = { one_in(8) ? some_address() : inet_addr(PEER) },
		.local = { one_in(8) ? some_address() : inet_addr(OURS) },
		.remote_port = some_port(),
		.local_port = one_in(8) ? some_port() : slot_of(stack, slot)->tuple.local_port,
	};
}

/* A stranger's own sockets are never adopted, so it mostly keeps those that it was handed. */
static void open_any(void)
{
	if (has_access || one_in(4))
		open_socket(ONE_OF(STREAM, LISTENER, DATAGRAM), some_stack());
}

static void adopt_again(void)
{
	adopt_fd(some_socket(), below(TW_ADOPT_DATAGRAM + 1), some_stack());
}

static void change_state(void)
{
	int fd = some_socket();
	union name name = name_for(fd, some_address());

	switch (below(6)) {
	case 0:
		bind_fd(fd);
		break;
	case 1:
		tally("listen", listen(fd, (int)mostly(4)));
		break;
	case 2:
		tally("shutdown", shutdown(fd, (int)mostly(below(3))));
		break;
	case 3:
		name.any.sa_family = AF_UNSPEC;
		/* fall through */
	default:
		tally("connect", connect(fd, mostly_at(&name), mostly(sizeof(name))));
	}
}

static int some_flags(void)
{
	int flags = one_in(16) ? 0 : MSG_DONTWAIT;

	while (one_in(3))
		flags |= ONE_OF(MSG_PEEK, MSG_TRUNC, MSG_WAITALL, MSG_OOB, MSG_ERRQUEUE, MSG_MORE,
				MSG_FASTOPEN, MSG_ZEROCOPY);
	return flags;
}

static void transfer(void)
{
	static _Thread_local uint8_t bytes[5 * PAGE];
	int fd = some_socket();
	union name name = name_for(fd, some_address());
	struct iovec parts[] = { { bytes, below(64) },
				 { mostly_at(bytes),
				   one_in(8) ? below(sizeof(bytes)) : below(64) } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 1 + below(2) };
	uint8_t control[256];

	if (!one_in(4)) {
		message.msg_name = &name;
		message.msg_namelen = sizeof(name);
	}
	if (one_in(2)) {
		tally("send", sendmsg(fd, &message, some_flags() | MSG_NOSIGNAL));
		return;
	}
	message.msg_control = mostly_at(control);
	message.msg_controllen = below(sizeof(control));
	tally("receive", recvmsg(fd, &message, some_flags()));
}

static void accept_one(void)
{
	int fd = some_fd(LISTENER);
	struct tw_identity identity = identify(fd);
	union name name;

	for (int i = 0; has_access && i < STACKS; i++)
		if (identity.stack == stacks[i].arena->id && identity.socket <= SLOTS)
			deliver(&stacks[i], identity.socket);
	fd = accept4(fd, mostly_at(&name), &(socklen_t){ sizeof(name) }, SOCK_NONBLOCK);
	pool(STREAM, (int)tally("accept", fd));
}

static void ask(void)
{
	uint8_t answer[256];

	tally("socket-ioctl",
	      ioctl(some_socket(), ONE_OF(SIOCINQ, SIOCOUTQ, SIOCOUTQNSD, SIOCGSTAMP_OLD),
		    mostly_at(answer)));
	tally("peer-name",
	      getpeername(some_socket(), mostly_at(answer), &(socklen_t){ below(32) }));
}

static void wait_briefly(void)
{
	uint32_t events = draw() & (EPOLLIN | EPOLLOUT | EPOLLET | EPOLLONESHOT | TW_POLL_SLEEPER |
				    TW_EPOLL_SHADOWED);
	struct epoll_event event = { .events = events };
	int set = one_in(16) ? pool(EPOLL, epoll_create1(0)) : some_fd(EPOLL);

	tally("poll", poll(&(struct pollfd){ some_socket(), (short)events, 0 }, 1, one_in(8)));
	tally("epoll-change",
	      epoll_ctl(set, ONE_OF(EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL),
			one_in(4) ? some_fd(WATCH) : some_socket(), &event));
	tally("epoll-wait", epoll_wait(set, &event, 1, one_in(8)));
}

static void sleep_briefly(void)
{
	static const uint32_t signals;
	int fd = some_socket(), result;
	struct tw_sleep_request request = { .timeout = one_in(16) ? draw() : below(500),
					    .signals = (uintptr_t)mostly_at((void *)&signals),
					    .events = mostly(POLLIN | POLLOUT),
					    .fd = (int)mostly(fd),
					    .identity = identify(fd) };

	fcntl(fd, F_SETFL, 0);
	result = (int)tally("sleep", ioctl(fd, TW_IOC_SLEEP, mostly_at(&request)));
	fcntl(fd, F_SETFL, O_NONBLOCK);
	pool(STREAM, result - 1);
}

const struct move socket_moves[] = {
	{ open_any, 40 },     { adopt_again, 15 },  { change_state, 25 },
	{ transfer, 50 },     { accept_one, 20 },   { ask, 8 },
	{ wait_briefly, 15 }, { sleep_briefly, 8 }, { 0 },
};
