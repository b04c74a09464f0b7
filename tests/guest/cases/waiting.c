// SPDX-License-Identifier: MIT
/* poll, select and epoll. */
#include "kit.h"

/* Each arrival is one edge, whether or not older data is still unread. */
CASE(epoll_edge_rearm)
{
	char c;
	int fd = dial("c"), ep = OK(epoll_create1(0));
	OK(fcntl(fd, F_SETFL, O_NONBLOCK));
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLET, 1);
	no_event(ep);
	peer("send c 0 100");
	EQ(event(ep, 1), EPOLLIN);
	get(fd, 0, 40);
	no_event(ep);
	peer("send c 100 100");
	EQ(event(ep, 1), EPOLLIN);
	get(fd, 40, 160);
	ERR(read(fd, &c, 1), EAGAIN);
	peer("send c 200 100"); /* no epoll_wait saw the socket empty */
	EQ(event(ep, 1), EPOLLIN);
	no_event(ep);
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLET, 2); /* MOD looks again */
	EQ(event(ep, 2), EPOLLIN);
	get(fd, 200, 100);
}

CASE(epoll_oneshot)
{
	const uint64_t tag = 0x1122334455667788;
	struct epoll_event e = { EPOLLIN, { 0 } };
	int fd = dial("c"), ep = OK(epoll_create1(0));
	ERR(epoll_ctl(ep, EPOLL_CTL_MOD, fd, &e), ENOENT);
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLONESHOT, tag);
	peer("send c 0 10");
	EQ(event(ep, tag), EPOLLIN);
	peer("send c 10 10; acked c");
	no_event(ep);
	ERR(epoll_ctl(ep, EPOLL_CTL_ADD, fd, &e), EEXIST); /* disarmed, not removed */
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLOUT | EPOLLONESHOT, 2);
	EQ(event(ep, 2), EPOLLIN | EPOLLOUT); /* one entry, both bits */
	no_event(ep);
	get(fd, 0, 20);
}

/* An epoll descriptor inside another and inside poll; one socket in two sets. */
CASE(epoll_nested)
{
	int fd = dial("c");
	int inner = OK(epoll_create1(0)), outer = OK(epoll_create1(0)), other = OK(epoll_create(1));
	watch(inner, EPOLL_CTL_ADD, fd, EPOLLIN, 1);
	watch(other, EPOLL_CTL_ADD, fd, EPOLLIN, 2);
	watch(outer, EPOLL_CTL_ADD, inner, EPOLLIN, 3);
	no_event(outer);
	peer("bg pause 100; send c 0 50");
	EQ(event(outer, 3), EPOLLIN);
	EQ(polled(inner, POLLIN, 0), POLLIN);
	EQ(event(inner, 1), EPOLLIN);
	EQ(event(other, 2), EPOLLIN);
	get(fd, 0, 50);
	no_event(outer);
	no_event(other);
}

/* Bit i is set if fds[i] is readable; how: 0 poll, 1 select, 2 epoll. */
static int ready_mask(int how, const int fds[4], int ep, int ms)
{
	struct pollfd p[4];
	struct epoll_event e[8];
	struct timeval t = { ms / 1000, ms % 1000 * 1000 };
	fd_set set;
	int mask = 0, n;
	FD_ZERO(&set);
	for (int i = 0; i < 4; i++) {
		p[i] = (struct pollfd){ fds[i], POLLIN, 0 };
		FD_SET(fds[i], &set);
	}
	n = OK(how == 0	  ? poll(p, 4, ms)
	       : how == 1 ? select(FD_SETSIZE, &set, 0, 0, &t)
			  : epoll_wait(ep, e, 8, ms));
	for (int i = 0; i < 4; i++)
		if (how == 2 ? i < n : how == 1 ? FD_ISSET(fds[i], &set) : p[i].revents)
			mask |= 1 << (how == 2 ? (int)e[i].data.u64 : i);
	EQ(__builtin_popcount(mask), n);
	return mask;
}

static void *write_soon(void *fd)
{
	nap(40);
	EQ(write((intptr_t)fd, &(uint64_t){ 1 }, 8), 8);
	return NULL;
}

/* A pipe, an eventfd, TCP and UDP in one wait: each wakes it alone, and all show together. */
CASE(mixed_descriptors)
{
	char buf[8];
	int pipes[2], ep = OK(epoll_create1(0));
	OK(pipe(pipes));
	int fds[4] = { pipes[0], OK(eventfd(0, 0)), dial("c"), udp() };
	peer("udp u");
	for (int i = 0; i < 4; i++)
		watch(ep, EPOLL_CTL_ADD, fds[i], EPOLLIN, i);
	for (int how = 0; how < 3; how++) {
		for (int i = 0; i < 4; i++) {
			pthread_t t = 0;
			EQ(ready_mask(how, fds, ep, 0), 0);
			if (i < 2)
				t = thread(write_soon, i ? fds[1] : pipes[1]);
			else if (i == 2)
				peer("bg pause 40; send c 0 8");
			else
				peer("bg pause 40; sendto u %d 0 8", port_of(fds[3]));
			long start = now_ms();
			EQ(ready_mask(how, fds, ep, LONG_MS), 1 << i);
			CHECK(now_ms() - start <
			      LONG_MS / 2); /* woken, not found at the time-out */
			EQ(read(fds[i], buf, 8), 8);
			if (i < 2)
				finish(t);
		}
	}
	put(pipes[1], 0, 8);
	OK(eventfd_write(fds[1], 1));
	peer("send c 0 8; sendto u %d 0 8", port_of(fds[3]));
	readable(fds[2]);
	readable(fds[3]);
	for (int how = 0; how < 3; how++)
		EQ(ready_mask(how, fds, ep, 0), 15);
}

/* Registered with epoll before connect, as event libraries do; then a refusal. */
CASE(connect_nonblocking)
{
	int port = peer("listen l"), dead = peer("deadport tcp");
	int fd = sock(SOCK_STREAM | SOCK_NONBLOCK), ep = OK(epoll_create1(0));
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLET, 1);
	ERR(connect_to(fd, peer_ip, port), EINPROGRESS);
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLOUT | EPOLLET, 2);
	EQ(event(ep, 2), EPOLLOUT);
	EQ(getopt_int(fd, SOL_SOCKET, SO_ERROR), 0);
	EQ(peer("accept c l"), port_of(fd));
	put(fd, 0, 10);
	expect("10 full", "sink c 0 10");

	fd = sock(SOCK_STREAM | SOCK_NONBLOCK);
	ERR(connect_to(fd, peer_ip, dead), EINPROGRESS);
	EQ(polled(fd, POLLOUT, LONG_MS), POLLOUT | POLLERR | POLLHUP);
	EQ(getopt_int(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	EQ(getopt_int(fd, SOL_SOCKET, SO_ERROR), 0);
}

/* Writable at first, not while the peer's window is shut, and an EPOLLOUT edge when it opens. */
CASE(zero_window_send)
{
	int fd = dial_narrow("c"), ep = OK(epoll_create1(0));
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLOUT, 1);
	EQ(event(ep, 1), EPOLLOUT);
	EQ(event(ep, 1), EPOLLOUT); /* level-triggered: again */
	EQ(polled(fd, POLLWRNORM | POLLRDNORM | POLLPRI, 0), POLLWRNORM);
	int n = fill(fd);
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLOUT | EPOLLET, 1);
	nap(400); /* long enough for a window probe */
	no_event(ep);
	peer("bg sink c 0");
	EQ(event(ep, 1), EPOLLOUT);
	put(fd, n, 20000);
	OK(shutdown(fd, SHUT_WR));
	expect(text("%d eof", n + 20000), "wait");
}
