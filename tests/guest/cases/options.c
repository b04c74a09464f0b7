// SPDX-License-Identifier: MIT
/* Options and flags take effect, however and whenever they are set. */
#include "kit.h"

/* The stack learns of a setting whichever descriptor it is made through. */
CASE(time_out_through_an_early_duplicate)
{
	int port = peer("listen l"), fd = sock(SOCK_STREAM), copy = OK(dup(fd));
	char byte;

	setopt(copy, IPPROTO_TCP, TCP_NODELAY, 1);
	OK(connect_to(fd, peer_ip, port));
	set_timeout(copy, SO_RCVTIMEO, 50);
	handle(SIGALRM, 0);
	alarm(2);
	ERR(read(fd, &byte, 1), EAGAIN);
}

CASE(blocking_through_an_early_duplicate)
{
	int port = peer("listen l"), fd = sock(SOCK_STREAM), copy = OK(dup(fd));

	OK(fcntl(copy, F_SETFL, O_NONBLOCK));
	ERR(connect_to(fd, peer_ip, port), EINPROGRESS);
	peer("accept c l");
	OK(fcntl(copy, F_SETFL, 0));
	peer("bg pause 100; send c 0 10");
	get(fd, 0, 10);
}

ROLE(borrows_input)
{
	(void)arguments;
	OK(fcntl(0, F_SETFL, O_NONBLOCK));
	setopt(0, IPPROTO_TCP, TCP_NODELAY, 1);
	OK(fcntl(0, F_SETFL, 0));
	return 0;
}

/* A program without the preload sets O_NONBLOCK, and clears it before it ends. */
CASE(blocking_restored_by_another_program)
{
	int fd = dial("c");

	OK(unsetenv("LD_PRELOAD"));
	reap(spawn_role("borrows_input", fd));
	peer("bg pause 100; send c 0 10");
	get(fd, 0, 10);
}

CASE(low_water_lowered)
{
	int fd = dial("c"), ep = set_with(fd, EPOLLIN, 1);
	struct epoll_event e;

	setopt(fd, SOL_SOCKET, SO_RCVLOWAT, 100);
	peer("send c 0 10; acked c");
	no_event(ep);
	setopt(fd, SOL_SOCKET, SO_RCVLOWAT, 1);
	EQ(epoll_wait(ep, &e, 1, 2000), 1);
}

CASE(low_water_above_the_first_window)
{
	int fd = dial("c");

	setopt(fd, SOL_SOCKET, SO_RCVLOWAT, 250000);
	peer("bg send c 0 400000");
	EQ(polled(fd, POLLIN, 4000), POLLIN);
}

/* Linux has had the option for TCP since 6.9. */
CASE(tcp_peek_offset)
{
	int fd = dial("c");
	char data[10];

	if (setsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &(int){ 0 }, sizeof(int)))
		return;
	peer("send c 0 20; acked c");
	for (int off = 0; off < 20; off += 10) {
		EQ(recv(fd, data, 10, MSG_PEEK), 10);
		same(data, off, 10);
	}
}

/* Setting TCP_NODELAY sends what is held back, even if it was set already. */
CASE(nodelay_pushes)
{
	int fd = dial("c");

	setopt(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	EQ(send(fd, pat(0), 10, MSG_MORE), 10);
	setopt(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	expect("10 full", "within 100; sink c 0 10");
}

CASE(nodelay_pushes_a_cork)
{
	int fd = dial("c");

	setopt(fd, IPPROTO_TCP, TCP_CORK, 1);
	put(fd, 0, 10);
	setopt(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	expect("10 full", "within 100; sink c 0 10");
}

CASE(accepted_inherit_more)
{
	static const int options[][2] = {
		{ SOL_SOCKET, SO_TIMESTAMP }, { SOL_SOCKET, SO_ZEROCOPY },
		{ IPPROTO_IP, IP_RECVERR },   { IPPROTO_IP, IP_FREEBIND },
		{ IPPROTO_IP, IP_PKTINFO },   { IPPROTO_IP, IP_MINTTL },
		{ IPPROTO_TCP, TCP_INQ },     { SOL_SOCKET, SO_MAX_PACING_RATE },
	};
	int l = listener(0), fd, wrong = 0;

	for (int i = 0; i < COUNT(options); i++)
		setopt(l, options[i][0], options[i][1], 1);
	peer("connect c %d", port_of(l));
	fd = OK(accept(l, NULL, NULL));
	for (int i = 0; i < COUNT(options); i++)
		wrong |= (getopt_int(fd, options[i][0], options[i][1]) != 1) << i;
	EQ(wrong, 0);
}
