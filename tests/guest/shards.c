// SPDX-License-Identifier: MIT
/*
 * An echo server with SO_REUSEPORT listeners, in each of the shapes that real servers have.
 *
 * Usage: shards SHAPE PORT NAMES [ADDRESS]. There is a listener for each letter of NAMES, and it
 * greets its clients with that letter. Those with capitals are bound to ADDRESS, and the others to
 * the wildcard. It prints "ready" once for each listener that is being waited on.
 *
 *   threads   each thread binds its own
 *   children  each forked child binds its own
 *   master    one process makes all, and forks a worker for each
 *   mixed     the same, after a plain listener on another port, which all workers wait on
 *   dual      the same as `master`, with an IPv6-only listener after each
 *   epoll     one thread makes all and waits on all; and likewise `poll`
 *
 * A client that sends just "!" has its worker connect back to it at PORT, and serve that too. One
 * that sends just "#" has its worker close its listeners. Both are echoed. A "?" is not: the
 * worker damages its stack, as a stray write might, and stops.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "uapi/arena.h"
#include "uapi/control.h"

#define MOST_NAMES 8
#define MOST_FDS   256

struct worker {
	int epoll; /* -1 to use poll() */
	struct pollfd fds[MOST_FDS];
	char names[MOST_FDS]; /* by descriptor; 0 unless it is a listener */
};

static uint16_t port;
static struct in_addr address;

static int ok(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return (int)result;
}

/* With no letter, a plain one on any port. */
static int make_listener(char letter)
{
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_port = letter ? htons(port) : 0 };
	int fd = ok(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket"), shared = !!letter;

	if (isupper(letter))
		name.sin_addr = address;
	ok(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &shared, sizeof(shared)), "SO_REUSEPORT");
	ok(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)), "TCP_NODELAY");
	ok(bind(fd, (struct sockaddr *)&name, sizeof(name)), "bind");
	ok(listen(fd, 64), "listen");
	return fd;
}

static void make_ipv6_listener(void)
{
	struct sockaddr_in6 name = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	int fd = ok(socket(AF_INET6, SOCK_STREAM, 0), "socket"), on = 1;

	ok(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)), "SO_REUSEPORT");
	ok(setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on)), "IPV6_V6ONLY");
	ok(bind(fd, (struct sockaddr *)&name, sizeof(name)), "bind");
	ok(listen(fd, 64), "listen");
}

static void begin(struct worker *worker, bool by_poll)
{
	*worker = (struct worker){ .epoll = by_poll ? -1 : ok(epoll_create1(0), "epoll_create1") };
	for (int fd = 0; fd < MOST_FDS; fd++)
		worker->fds[fd] = (struct pollfd){ -1, POLLIN, 0 };
}

static void watch(struct worker *worker, int fd, char name)
{
	struct epoll_event event = { EPOLLIN, { .fd = fd } };

	if (fd >= MOST_FDS)
		errx(1, "too many descriptors");
	worker->fds[fd].fd = fd;
	worker->names[fd] = name;
	if (worker->epoll >= 0)
		ok(epoll_ctl(worker->epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static void drop(struct worker *worker, int fd)
{
	if (worker->epoll >= 0)
		ok(epoll_ctl(worker->epoll, EPOLL_CTL_DEL, fd, NULL), "epoll_ctl");
	worker->fds[fd].fd = -1;
	worker->names[fd] = 0;
	close(fd);
}

static void call_back(struct worker *worker, int client)
{
	int fd = ok(socket(AF_INET, SOCK_STREAM, 0), "socket");
	struct sockaddr_in name;

	ok(getpeername(client, (struct sockaddr *)&name, &(socklen_t){ sizeof(name) }), "peer");
	name.sin_port = htons(port);
	ok(connect(fd, (struct sockaddr *)&name, sizeof(name)), "connect");
	watch(worker, fd, 0);
}

static _Noreturn void damage_cursors(int fd)
{
	struct tw_arena *arena;
	int device = -1;

	ok(getsockopt(fd, SOL_IP, TW_SO_STACK, &device, &(socklen_t){ sizeof(device) }), "stack");
	arena = mmap(NULL, sizeof(*arena), PROT_READ | PROT_WRITE, MAP_SHARED, device,
		     TW_MAP_ARENA);
	if (arena == MAP_FAILED)
		err(1, "mmap");
	memset(&arena->cursor[TW_OWN_LANE(0)], 0xff, TW_MAX_PORTS * sizeof(arena->cursor[0]));
	ok(write(STDOUT_FILENO, "damaged\n", 8), "write");
	for (;;)
		pause();
}

static void echo(struct worker *worker, int fd)
{
	char bytes[16384];
	ssize_t count = read(fd, bytes, sizeof(bytes));

	if (count == 1 && bytes[0] == '!')
		call_back(worker, fd);
	if (count == 1 && bytes[0] == '?')
		damage_cursors(fd);
	for (int other = 0; count == 1 && bytes[0] == '#' && other < MOST_FDS; other++)
		if (worker->names[other])
			drop(worker, other);
	if (count <= 0 || send(fd, bytes, count, MSG_NOSIGNAL) != count)
		drop(worker, fd);
}

static void greet(struct worker *worker, int listener)
{
	int fd = accept(listener, NULL, NULL);

	if (fd < 0)
		return;
	watch(worker, fd, 0);
	send(fd, &worker->names[listener], 1, MSG_NOSIGNAL);
}

/* Returns a descriptor that is ready, or -1. */
static int await(struct worker *worker, int timeout)
{
	struct epoll_event event;

	if (worker->epoll >= 0)
		return epoll_wait(worker->epoll, &event, 1, timeout) == 1 ? event.data.fd : -1;
	if (poll(worker->fds, MOST_FDS, timeout) <= 0)
		return -1;
	for (int fd = 0; fd < MOST_FDS; fd++)
		if (worker->fds[fd].revents)
			return fd;
	return -1;
}

static _Noreturn void serve(struct worker *worker, int listeners)
{
	await(worker, 0);
	while (listeners--)
		ok(write(STDOUT_FILENO, "ready\n", 6), "write");
	for (;;) {
		int fd = await(worker, -1);

		if (fd >= 0)
			(worker->names[fd] ? greet : echo)(worker, fd);
	}
}

static _Noreturn void serve_one(int listener, char name, int plain)
{
	struct worker worker;

	begin(&worker, false);
	watch(&worker, listener, name);
	if (plain >= 0)
		watch(&worker, plain, name);
	serve(&worker, 1);
}

static void *bind_and_serve(void *name)
{
	serve_one(make_listener(*(char *)name), *(char *)name, -1);
}

static bool in_child(void)
{
	return !ok(fork(), "fork") && !prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void start_binders(char *names, bool threads)
{
	for (char *name = names; *name; name++) {
		pthread_t thread;

		if (threads && pthread_create(&thread, NULL, bind_and_serve, name))
			errx(1, "pthread_create");
		if (!threads && in_child())
			bind_and_serve(name);
	}
}

static void start_workers(const char *names, int plain, bool dual)
{
	int listeners[MOST_NAMES], count = (int)strlen(names);

	for (int i = 0; i < count; i++) {
		listeners[i] = make_listener(names[i]);
		if (dual)
			make_ipv6_listener();
	}
	for (int i = 0; i < count; i++)
		if (in_child())
			serve_one(listeners[i], names[i], plain);
}

static void serve_all(const char *names, bool by_poll)
{
	int listeners[MOST_NAMES], count = (int)strlen(names);
	struct worker worker;

	for (int i = 0; i < count; i++)
		listeners[i] = make_listener(names[i]);
	begin(&worker, by_poll);
	for (int i = 0; i < count; i++)
		watch(&worker, listeners[i], names[i]);
	serve(&worker, count);
}

int main(int argc, char **argv)
{
	const char *shape = argv[1];

	if (argc < 4 || strlen(argv[3]) > MOST_NAMES || (argc > 4 && !inet_aton(argv[4], &address)))
		errx(2, "usage: shards SHAPE PORT NAMES [ADDRESS]");
	port = (uint16_t)strtoul(argv[2], NULL, 10);
	if (!strcmp(shape, "threads") || !strcmp(shape, "children")) {
		/* A stack for the children to inherit. */
		close(make_listener(0));
		start_binders(argv[3], !strcmp(shape, "threads"));
	} else if (!strcmp(shape, "master") || !strcmp(shape, "dual")) {
		start_workers(argv[3], -1, !strcmp(shape, "dual"));
	} else if (!strcmp(shape, "mixed")) {
		start_workers(argv[3], make_listener(0), false);
	} else if (!strcmp(shape, "epoll") || !strcmp(shape, "poll")) {
		serve_all(argv[3], !strcmp(shape, "poll"));
	} else {
		errx(2, "no shape '%s'", shape);
	}
	for (;;)
		pause();
}
