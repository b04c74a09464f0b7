// SPDX-License-Identifier: MIT
/*
 * Both ends of a great many short conversations, for measuring what they cost a server.
 *
 *   crowd serve PORT [TICK_MS]       an epoll server, which wakes every TICK_MS if that is given
 *   crowd churn ADDRESS PORT COUNT   makes connections, and ends them in each way by turns
 *   crowd hold ADDRESS PORT COUNT    makes connections, and keeps them open
 *
 * Each connection carries one message and its echo. The first byte says who is to close.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)
#define MESSAGE_BYTES	 128
#define AT_ONCE		 12
#define MOST_FILES	 16384

enum ending {
	CLIENT_CLOSES,
	SERVER_CLOSES,
	CLIENT_RESETS,
	ENDINGS
};

static struct sockaddr_in server = { .sin_family = AF_INET };

static void check(bool holds, const char *what)
{
	if (!holds)
		err(1, "not so: %s", what);
}

static void watch(int set, int fd)
{
	CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .fd = fd } }));
}

static void answer(int fd)
{
	char message[MESSAGE_BYTES];
	ssize_t bytes = recv(fd, message, sizeof(message), MSG_WAITALL);

	CHECK(bytes == MESSAGE_BYTES || !bytes || errno == ECONNRESET);
	CHECK(bytes <= 0 || send(fd, message, bytes, 0) == bytes);
	if (bytes <= 0 || message[0] == SERVER_CLOSES)
		CHECK(!close(fd));
}

static void serve(int tick_ms)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0), set = epoll_create1(0);
	struct epoll_event events[AT_ONCE];

	CHECK(!bind(listener, (struct sockaddr *)&server, sizeof(server)));
	CHECK(!listen(listener, 128));
	watch(set, listener);
	CHECK(puts("listening") >= 0 && !fflush(stdout));
	for (;;) {
		int count = epoll_wait(set, events, AT_ONCE, tick_ms);

		CHECK(count >= 0);
		for (int i = 0; i < count; i++) {
			if (events[i].data.fd == listener)
				watch(set, accept(listener, NULL, NULL));
			else
				answer(events[i].data.fd);
		}
	}
}

static void compose(char *message, int number, enum ending ending)
{
	memset(message, number, MESSAGE_BYTES);
	message[0] = ending;
	memcpy(message + 1, &number, sizeof(number));
}

static int ask(int number, enum ending ending)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char message[MESSAGE_BYTES];

	compose(message, number, ending);
	CHECK(!connect(fd, (struct sockaddr *)&server, sizeof(server)));
	CHECK(send(fd, message, sizeof(message), 0) == sizeof(message));
	return fd;
}

static void hear(int fd, int number, enum ending ending)
{
	char wanted[MESSAGE_BYTES], message[MESSAGE_BYTES];

	compose(wanted, number, ending);
	CHECK(recv(fd, message, sizeof(message), MSG_WAITALL) == sizeof(message));
	CHECK(!memcmp(message, wanted, sizeof(message)));
}

static void end(int fd, enum ending ending)
{
	const struct linger abortive = { 1, 0 };
	char byte;

	if (ending == SERVER_CLOSES)
		CHECK(!recv(fd, &byte, 1, 0));
	if (ending == CLIENT_RESETS)
		CHECK(!setsockopt(fd, SOL_SOCKET, SO_LINGER, &abortive, sizeof(abortive)));
	CHECK(!close(fd));
}

static void call(int count, bool hold)
{
	int fds[AT_ONCE];

	for (int first = 0; first < count; first += AT_ONCE) {
		int last = first + AT_ONCE < count ? first + AT_ONCE : count;

		for (int n = first; n < last; n++)
			fds[n - first] = ask(n, hold ? CLIENT_CLOSES : n % ENDINGS);
		for (int n = first; n < last; n++) {
			hear(fds[n - first], n, hold ? CLIENT_CLOSES : n % ENDINGS);
			if (!hold)
				end(fds[n - first], n % ENDINGS);
		}
	}
	CHECK(puts("done") >= 0 && !fflush(stdout));
	if (hold)
		pause();
}

static int number(const char *text)
{
	return (int)strtol(text, NULL, 10);
}

/* Only root can raise the hard limit. */
static void allow_files(void)
{
	struct rlimit limit = { MOST_FILES, MOST_FILES };

	if (!setrlimit(RLIMIT_NOFILE, &limit))
		return;
	CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
}

int main(int argc, char **argv)
{
	allow_files();
	if ((argc == 3 || argc == 4) && !strcmp(argv[1], "serve")) {
		server.sin_port = htons(number(argv[2]));
		serve(argc == 4 ? number(argv[3]) : -1);
	}
	if (argc != 5 || (strcmp(argv[1], "churn") != 0 && strcmp(argv[1], "hold") != 0) ||
	    inet_pton(AF_INET, argv[2], &server.sin_addr) != 1)
		errx(2,
		     "usage: crowd serve PORT [TICK_MS], or crowd churn|hold ADDRESS PORT COUNT");
	server.sin_port = htons(number(argv[3]));
	call(number(argv[4]), !strcmp(argv[1], "hold"));
	return 0;
}
