// SPDX-License-Identifier: MIT
/* Epoll sets that several threads or processes use, and sockets that several sets hold. */
#include "kit.h"

static void *waits_for_tag_7(void *ep)
{
	sh->note[0] = 1;
	return (void *)(intptr_t)event((int)(intptr_t)ep, 7);
}

/* The waiter began on an empty set, on one with a quiet socket, and on one that MOD then arms. */
CASE(epoll_changed_under_a_waiter)
{
	int quiet = dial("quiet"), fd = dial("c");

	peer("send c 0 10");
	readable(fd);
	for (int way = 0; way < 3; way++) {
		int ep = way ? set_with(way == 1 ? quiet : fd, 0, 1) : OK(epoll_create1(0));

		sh->note[0] = 0;
		pthread_t t = thread(waits_for_tag_7, ep);
		await_note(0);
		nap(50);
		watch(ep, way == 2 ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, EPOLLIN, 7);
		EQ(finish(t), EPOLLIN);
		watch(ep, EPOLL_CTL_DEL, fd, 0, 0);
		no_event(ep);
		OK(close(ep));
	}
}

/* One set, not two copies: what either process changes or takes, the other sees. */
CASE(epoll_shared_by_fork)
{
	int a = dial("a"), b = dial("b"), ep = set_with(a, EPOLLIN | EPOLLONESHOT, 1);
	pid_t pid;

	peer("send a 0 10; send b 0 10");
	readable(b);
	if (!(pid = OK(fork()))) {
		EQ(event(ep, 1), EPOLLIN);
		watch(ep, EPOLL_CTL_ADD, b, EPOLLIN, 2);
		exit(0);
	}
	reap(pid);
	EQ(event(ep, 2), EPOLLIN);
	get(b, 0, 10);
	no_event(ep);
}

/* Its input is a set. It says so each time that it has had an event. */
ROLE(waits_on_input)
{
	struct epoll_event e;

	(void)arguments;
	EQ(epoll_wait(0, &e, 1, 0), 1);
	EQ(e.data.u64, 7);
	OK(kill(getppid(), SIGUSR1));
	EQ(event(0, 7), EPOLLIN);
	return 0;
}

/* A set goes to another program while its maker lives. */
CASE(epoll_set_through_exec)
{
	int fd = dial("c"), ep = set_with(fd, EPOLLIN | EPOLLET, 7);

	handle(SIGUSR1, SA_RESTART);
	no_event(ep);
	peer("send c 0 10; acked c");
	pid_t pid = spawn_role("waits_on_input", ep);
	for (long end = now_ms() + LONG_MS; !hits; nap(5))
		CHECK(now_ms() < end);
	peer("send c 10 10");
	reap(pid);
	no_event(ep);
}

/* The receiver waits by number, as a program without the preload would. */
CASE(epoll_set_through_a_unix_socket)
{
	int pair[2];
	pid_t pid;

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	if (!(pid = OK(fork()))) {
		register long timeout __asm__("r10");
		struct epoll_event e;
		long ep = pass_fd(pair[1], -1), result;

		timeout = LONG_MS;
		__asm__ volatile("syscall"
				 : "=a"(result)
				 : "0"(SYS_epoll_wait), "D"(ep), "S"(&e), "d"(1), "r"(timeout)
				 : "rcx", "r11", "memory");
		exit(result != 1 || e.data.u64 != 7); /* NOLINT(*core.Undefined*): it is written */
	}
	int fd = dial("c");
	pass_fd(pair[0], set_with(fd, EPOLLIN, 7));
	peer("pause 100; send c 0 10");
	reap(pid);
}

/* A registration belongs to a number and a socket together, and lasts as long as the socket. */
CASE(epoll_duplicates)
{
	struct epoll_event e[4] = { { EPOLLIN, { 0 } } };
	int fd = dial("c"), copy = OK(dup(fd)), last = OK(dup(fd)), ep = set_with(fd, EPOLLIN, 1);

	ERR(epoll_ctl(ep, EPOLL_CTL_ADD, fd, e), EEXIST);
	ERR(epoll_ctl(ep, EPOLL_CTL_DEL, copy, e), ENOENT);
	watch(ep, EPOLL_CTL_ADD, copy, EPOLLIN, 2);
	OK(close(fd));
	peer("send c 0 10");
	readable(copy);
	EQ(epoll_wait(OK(dup(ep)), e, 4, 0), 2);
	EQ(e[0].data.u64 ^ e[1].data.u64, 3);
	watch(ep, EPOLL_CTL_DEL, copy, 0, 0);
	OK(close(copy));
	EQ(event(ep, 1), EPOLLIN);
	OK(close(last));
	no_event(ep);
}

CASE(epoll_hang_ups)
{
	int fd = dial("c"), ep = set_with(fd, EPOLLRDHUP | EPOLLET, 1);

	peer("send c 0 10");
	no_event(ep);
	peer("shut c");
	EQ(event(ep, 1), EPOLLRDHUP);
	OK(shutdown(fd, SHUT_WR));
	EQ(event(ep, 1), EPOLLRDHUP | EPOLLHUP);

	fd = dial("c");
	ep = set_with(fd, 0, 2);
	peer("reset c");
	EQ(event(ep, 2), EPOLLERR | EPOLLHUP);
}

static void *takes_an_exclusive_turn(void *fd)
{
	int ep = set_with((int)(intptr_t)fd, EPOLLIN | EPOLLET | EPOLLEXCLUSIVE, 1);
	struct epoll_event e = { EPOLLIN, { 0 } };

	ERR(epoll_ctl(ep, EPOLL_CTL_MOD, (int)(intptr_t)fd, &e), EINVAL);
	sh->note[0]++;
	EQ(event(ep, 1), EPOLLIN);
	OK(close(ep));
	sh->note[1]++;
	return NULL;
}

/* Each connection wakes one sleeper. */
CASE(epoll_exclusive)
{
	int l = listener(0);
	pthread_t threads[3];

	for (int i = 0; i < COUNT(threads); i++)
		threads[i] = thread(takes_an_exclusive_turn, l);
	while (sh->note[0] < COUNT(threads))
		nap(5);
	nap(200);
	peer("connect c %d", port_of(l));
	await_note(1);
	nap(200);
	EQ(sh->note[1], 1);
	OK(accept(l, NULL, NULL));
	while (sh->note[1] < COUNT(threads)) {
		peer("connect c %d; pause 100", port_of(l));
		OK(accept(l, NULL, NULL));
	}
	for (int i = 0; i < COUNT(threads); i++)
		finish(threads[i]);
}

/* With room for one event at a time, and all always ready, each still gets its turn. */
CASE(epoll_starves_nobody)
{
	int ep = set_with(OK(eventfd(1, 0)), EPOLLIN, 0), turns[6] = { 0 };

	watch(ep, EPOLL_CTL_ADD, OK(eventfd(1, 0)), EPOLLIN, 1);
	for (int i = 2; i < COUNT(turns); i++)
		watch(ep, EPOLL_CTL_ADD, dial("c"), EPOLLOUT, i);
	for (int i = 0; i < 60; i++) {
		struct epoll_event e;

		EQ(epoll_wait(ep, &e, 1, 0), 1);
		turns[e.data.u64]++;
	}
	for (int i = 0; i < COUNT(turns); i++)
		CHECK(turns[i] >= 5);
}

/* More sets than a stack can shadow. */
CASE(epoll_many_sets)
{
	int sets[300], fds[COUNT(sets)];

	allow_files(1024);
	peer("udp u");
	for (int i = 0; i < COUNT(sets); i++)
		sets[i] = set_with(fds[i] = udp(), EPOLLIN, i);
	for (int i = 0; i < COUNT(sets); i += 23) {
		peer("sendto u %d %d 8", port_of(fds[i]), i);
		EQ(event(sets[i], i), EPOLLIN);
		get_datagram(fds[i], i, 8);
	}
}

/* Registered before bind, listen or connect, in each mode. */
CASE(epoll_before_the_route_is_known)
{
	int l = sock(SOCK_STREAM), u = sock(SOCK_DGRAM), fd = sock(SOCK_STREAM);
	int ep = set_with(l, EPOLLIN, 1), once = set_with(fd, EPOLLOUT | EPOLLONESHOT, 3);

	watch(ep, EPOLL_CTL_ADD, u, EPOLLIN, 9);
	watch(ep, EPOLL_CTL_MOD, u, EPOLLIN, 2);
	OK(bind_to(u, local_ip, 0));
	OK(bind_to(l, local_ip, 0));
	OK(listen(l, 5));
	no_event(ep);
	peer("connect c %d", port_of(l));
	EQ(event(ep, 1), EPOLLIN);
	OK(accept(l, NULL, NULL));
	peer("udp u; sendto u %d 0 8", port_of(u));
	EQ(event(ep, 2), EPOLLIN);

	EQ(event(once, 3), EPOLLOUT | EPOLLHUP);
	OK(connect_to(fd, peer_ip, peer("listen l")));
	no_event(once);
}

/* A one-shot that has fired stays disarmed, whatever then becomes of the set or the socket. */
CASE(epoll_oneshot_stays_spent)
{
	int fd = dial("c"), ep = set_with(fd, EPOLLOUT | EPOLLONESHOT, 1);

	EQ(event(ep, 1), EPOLLOUT);
	EQ(polled(ep, POLLIN, 0), 0);
	no_event(ep);
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLOUT | EPOLLONESHOT, 2);
	EQ(event(ep, 2), EPOLLOUT);

	fd = dial("c");
	ep = set_with(fd, EPOLLOUT | EPOLLONESHOT, 3);
	int level = set_with(fd, EPOLLIN, 4);
	EQ(event(ep, 3), EPOLLOUT);
	OK(connect(fd, &(struct sockaddr){ .sa_family = AF_UNSPEC }, sizeof(struct sockaddr)));
	no_event(ep);
	OK(connect_to(fd, peer_ip, peer("listen l")));
	int later = set_with(fd, EPOLLIN, 5);
	peer("accept c l; send c 0 10");
	EQ(event(level, 4), EPOLLIN);
	EQ(event(later, 5), EPOLLIN);
	no_event(ep);
}

/* The child connects and registers a socket that both have. The parent takes it out. */
CASE(epoll_deleted_by_the_other_process)
{
	int quiet = dial("quiet"), ep = set_with(quiet, EPOLLIN, 1);
	int port = peer("listen l"), fd = sock(SOCK_STREAM);
	pid_t pid;

	if (!(pid = OK(fork()))) {
		OK(connect_to(fd, peer_ip, port));
		watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN, 2);
		exit(0);
	}
	reap(pid);
	watch(ep, EPOLL_CTL_DEL, fd, 0, 0);
	peer("accept c l; send c 0 10; acked c");
	no_event(ep);
}

CASE(epoll_shared_by_a_bare_fork)
{
	int fd = dial("c"), ep = OK(epoll_create1(0));
	pid_t pid;

	if (!(pid = OK(_Fork()))) {
		struct epoll_event e;

		EQ(epoll_wait(ep, &e, 1, 2000), 1);
		_exit(0);
	}
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN, 1);
	peer("send c 0 10");
	reap(pid);
}

/* The registration outlives its number. An error that has been taken is not reported again. */
CASE(epoll_error_taken_through_a_duplicate)
{
	int fd = udp(), ep = set_with(fd, EPOLLIN, 1), copy = OK(dup(fd));

	OK(connect_to(fd, peer_ip, peer("deadport udp")));
	OK(close(fd));
	put(copy, 0, 10);
	EQ(event(ep, 1), EPOLLERR);
	EQ(getopt_int(copy, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	no_event(ep);
}
