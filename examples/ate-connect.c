// SPDX-License-Identifier: MIT
/*
 * Opens a TCP connection on which logic in the card can send. From then on the card needs no help
 * from this program, which only forwards its standard input and shows what the peer sends.
 *
 *	tickwire run ate-connect 10.10.1.101 7000
 */
#include <arpa/inet.h>
#include <getopt.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <exasock/socket.h>

static _Noreturn void usage(void)
{
	fputs("Usage: tickwire run ate-connect [--id N] [--close] ADDRESS PORT\n"
	      "  --id N   the engine's connection to use, 0 to 511 (default 0)\n"
	      "  --close  close at the end of standard input, instead of waiting for the peer to\n",
	      stderr);
	exit(2);
}

static _Noreturn void fail(const char *what)
{
	const char *cure = "";

	if (errno == ENOPROTOOPT)
		cure = ". Start this program with `tickwire run`";
	else if (errno == EOPNOTSUPP)
		cure = ". The peer must be reached through a port that has ATE";
	else if (errno == EBUSY)
		cure = ". Another socket has this id: choose a free one with --id";
	fprintf(stderr, "ate-connect: %s: %s%s\n", what, strerror(errno), cure);
	exit(1);
}

static int number(const char *text, long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0 || value > most)
		usage();
	return (int)value;
}

static void dump(const unsigned char *bytes, ssize_t count)
{
	for (ssize_t i = 0; i < count; i++)
		fprintf(stderr, "%02x%c", bytes[i], i % 16 == 15 || i == count - 1 ? '\n' : ' ');
}

static void converse(int fd, bool close_with_input)
{
	struct pollfd fds[] = { { fd, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	unsigned char bytes[1024];

	while (poll(fds, 2, -1) > 0) {
		ssize_t count;

		if (fds[0].revents) {
			count = recv(fd, bytes, sizeof(bytes), 0);
			if (count < 0)
				fail("recv");
			if (!count)
				return;
			dump(bytes, count);
		}
		if (fds[1].revents) {
			count = read(STDIN_FILENO, bytes, sizeof(bytes));
			if (count > 0 && send(fd, bytes, count, MSG_NOSIGNAL) < 0)
				fail("send");
			if (count <= 0 && close_with_input)
				return;
			if (count <= 0)
				fds[1].fd = -1;
		}
	}
	fail("poll");
}

int main(int argc, char **argv)
{
	static const struct option options[] = { { "id", required_argument, NULL, 'i' },
						 { "close", no_argument, NULL, 'c' },
						 { 0 } };
	struct sockaddr_in peer = { .sin_family = AF_INET };
	bool close_with_input = false;
	int id = 0, fd, option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'i')
			id = number(optarg, 511);
		else if (option == 'c')
			close_with_input = true;
		else
			usage();
	}
	if (argc - optind != 2 || inet_pton(AF_INET, argv[optind], &peer.sin_addr) != 1)
		usage();
	peer.sin_port = htons(number(argv[optind + 1], 65535));

	fd = socket(AF_INET, SOCK_STREAM, 0);
	if (fd < 0)
		fail("socket");
	if (setsockopt(fd, SOL_EXASOCK, SO_EXA_ATE, &id, sizeof(id)))
		fail("SO_EXA_ATE");
	if (connect(fd, (struct sockaddr *)&peer, sizeof(peer)))
		fail("connect");
	fprintf(stderr, "connected to %s:%s with ATE id %d\n", argv[optind], argv[optind + 1], id);

	converse(fd, close_with_input);
	return close(fd) ? 1 : 0;
}
