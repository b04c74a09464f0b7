// SPDX-License-Identifier: MIT
/*
 * An ordinary echo server, with nothing of tickwire's in it.
 *
 *	tickwire run echo-server 7
 */
#include <errno.h>
#include <getopt.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static char buffer[65536];
static int receive_flags;
static int busy_poll_us;

static _Noreturn void usage(void)
{
	fputs("Usage: echo-server [--udp] [--epoll | --spin | --busy-poll] PORT\n"
	      "  --udp        echo datagrams\n"
	      "  --epoll      wait with epoll, and serve many connections at once\n"
	      "  --spin       never block in recv\n"
	      "  --busy-poll  have Linux poll the driver for 1 ms before it blocks\n",
	      stderr);
	exit(2);
}

static int checked(int result, const char *what)
{
	if (result < 0) {
		perror(what);
		exit(1);
	}
	return result;
}

/* Returns false at the end of the connection. */
static bool echo_stream(int fd)
{
	ssize_t count = recv(fd, buffer, sizeof(buffer), receive_flags);

	if (count <= 0)
		return count < 0 && errno == EAGAIN;
	return send(fd, buffer, count, MSG_NOSIGNAL) == count;
}

static void echo_datagram(int fd)
{
	struct sockaddr_in from;
	socklen_t bytes = sizeof(from);
	ssize_t count = recvfrom(fd, buffer, sizeof(buffer), receive_flags,
				 (struct sockaddr *)&from, &bytes);

	if (count >= 0)
		sendto(fd, buffer, count, 0, (struct sockaddr *)&from, bytes);
}

static _Noreturn void serve_in_turn(int server, bool udp)
{
	for (;;) {
		int fd;

		if (udp) {
			echo_datagram(server);
			continue;
		}
		fd = checked(accept(server, NULL, NULL), "accept");
		while (echo_stream(fd))
			;
		close(fd);
	}
}

static void watch(int set, int fd)
{
	struct epoll_event event = { EPOLLIN, { .fd = fd } };

	checked(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static _Noreturn void serve_by_epoll(int server, bool udp)
{
	int set = checked(epoll_create1(0), "epoll_create1");
	struct epoll_event events[64];

	watch(set, server);
	for (;;) {
		int count = epoll_wait(set, events, sizeof(events) / sizeof(*events), -1);

		for (int i = 0; i < count; i++) {
			int fd = events[i].data.fd;

			if (udp)
				echo_datagram(fd);
			else if (fd == server)
				watch(set, checked(accept(server, NULL, NULL), "accept"));
			else if (!echo_stream(fd))
				close(fd);
		}
	}
}

static int open_server(const char *port_text, bool udp)
{
	char *end;
	long port = strtol(port_text, &end, 10);
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_port = htons(port) };
	const int on = 1;
	int fd;

	if (*end || port < 1 || port > 65535)
		usage();
	fd = checked(socket(AF_INET, udp ? SOCK_DGRAM : SOCK_STREAM, 0), "socket");
	if (!udp) {
		checked(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "SO_REUSEADDR");
		checked(setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on)), "TCP_NODELAY");
	}
	if (busy_poll_us)
		checked(setsockopt(fd, SOL_SOCKET, SO_BUSY_POLL, &busy_poll_us, sizeof(int)),
			"SO_BUSY_POLL");
	checked(bind(fd, (struct sockaddr *)&name, sizeof(name)), "bind");
	if (!udp)
		checked(listen(fd, SOMAXCONN), "listen");
	fprintf(stderr, "echoing on %s port %ld\n", udp ? "UDP" : "TCP", port);
	return fd;
}

int main(int argc, char **argv)
{
	static const struct option options[] = { { "udp", no_argument, NULL, 'u' },
						 { "epoll", no_argument, NULL, 'e' },
						 { "spin", no_argument, NULL, 's' },
						 { "busy-poll", no_argument, NULL, 'b' },
						 { 0 } };
	bool udp = false, epoll = false;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'u')
			udp = true;
		else if (option == 'e')
			epoll = true;
		else if (option == 's')
			receive_flags = MSG_DONTWAIT;
		else if (option == 'b')
			busy_poll_us = 1000;
		else
			usage();
	}
	if (argc - optind != 1)
		usage();
	if (epoll)
		serve_by_epoll(open_server(argv[optind], udp), udp);
	serve_in_turn(open_server(argv[optind], udp), udp);
}
