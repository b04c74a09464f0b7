// SPDX-License-Identifier: MIT
/*
 * Ends busy processes that share a stack. tests/system/test_kills.py is the other half.
 *
 * Each line of input is a round: "KIND ENDING MICROSECONDS SEED". A victim says "ready", gets a
 * connection of its own, and writes to it until it is ended. It also talks to the echo server on a
 * connection that this process shares, and carries on with afterwards. The answer is how many bytes
 * the victim's own peer must get, at least and at most. A bystander makes connections throughout.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stream.h"

#include <exasock/socket.h>

#define CHECK(condition) check(condition, #condition)
#define MOST_BYTES	 8192
#define LAST_WORDS	 100

/* A call that never returned may have moved any number of its bytes. */
struct progress {
	size_t sure;
	size_t most;
};

static volatile struct {
	struct progress own, asked, answered;
	bool at_work;
	unsigned long bystander_rounds;
} * board;

static unsigned char stream[PERIOD + MOST_BYTES];
static struct sockaddr_in echo_server = { .sin_family = AF_INET }, sink;
static int port, own, shared;
static unsigned int seed;

static void check(bool holds, const char *what)
{
	if (!holds)
		err(1, "not so: %s", what);
}

/* As harness/traffic.py does. */
static const void *pattern(size_t offset)
{
	return stream + offset % PERIOD;
}

/* Mostly what one segment can take. */
static size_t draw_size(void)
{
	return 1 + rand_r(&seed) % (rand_r(&seed) % 8 ? 200 : MOST_BYTES);
}

static void enable(int fd, int level, int name)
{
	CHECK(!setsockopt(fd, level, name, &(int){ 1 }, sizeof(int)));
}

static int dial(const struct sockaddr_in *to, bool by_engine)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	enable(fd, IPPROTO_TCP, TCP_NODELAY);
	if (by_engine)
		CHECK(!exasock_ate_connect(fd, 0, (struct sockaddr *)to, sizeof(*to)));
	else
		CHECK(!connect(fd, (const struct sockaddr *)to, sizeof(*to)));
	return fd;
}

/* Linux too needs SO_REUSEADDR for a port that has connections still closing. */
static int bound(int type, int number)
{
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_port = htons(number) };
	int fd = socket(AF_INET, type, 0);

	if (type == SOCK_STREAM) {
		enable(fd, SOL_SOCKET, SO_REUSEADDR);
		enable(fd, IPPROTO_TCP, TCP_NODELAY);
	}
	CHECK(!bind(fd, (struct sockaddr *)&name, sizeof(name)));
	CHECK(type != SOCK_STREAM || !listen(fd, 8));
	return fd;
}

/* Now and then through the kernel, as stdio would. */
static void put(int fd, volatile struct progress *progress, size_t bytes)
{
	const void *data = pattern(progress->sure);

	progress->most += bytes;
	if (rand_r(&seed) % 8)
		CHECK(send(fd, data, bytes, 0) == (ssize_t)bytes);
	else
		CHECK(syscall(SYS_write, fd, data, bytes) == (ssize_t)bytes);
	progress->sure += bytes;
}

static void get(int fd, volatile struct progress *progress, size_t bytes)
{
	unsigned char back[MOST_BYTES];

	progress->most += bytes;
	CHECK(recv(fd, back, bytes, MSG_WAITALL) == (ssize_t)bytes);
	CHECK(!memcmp(back, pattern(progress->sure), bytes));
	progress->sure += bytes;
}

static void stand_by(void)
{
	for (;;) {
		struct progress asked = { 0 }, answered = { 0 };
		int fd = dial(&echo_server, false);
		char byte;

		for (int turn = 0; turn < 10; turn++) {
			size_t bytes = draw_size();

			put(fd, &asked, bytes);
			get(fd, &answered, bytes);
			board->bystander_rounds++;
			usleep(1000);
		}
		CHECK(!shutdown(fd, SHUT_WR) && !recv(fd, &byte, 1, 0) && !close(fd));
	}
}

static void *work(void *unused)
{
	/* The first turn is mostly page faults. */
	for (;; board->at_work = true) {
		size_t bytes = draw_size();

		put(shared, &board->asked, bytes);
		for (int turn = rand_r(&seed) % 32; turn; turn--)
			put(own, &board->own, draw_size());
		get(shared, &board->answered, bytes);
	}
	return unused;
}

static void be_victim(const char *kind, const char *ending, unsigned int delay, int listener)
{
	pthread_t worker;

	bound(SOCK_DGRAM, port);
	if (!strcmp(kind, "listen"))
		listener = bound(SOCK_STREAM, port);
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	if (!strcmp(kind, "listen") || !strcmp(kind, "accept"))
		CHECK((own = accept(listener, NULL, NULL)) >= 0);
	else
		own = dial(&sink, !strcmp(kind, "ate"));
	if (!strcmp(ending, "kill"))
		work(NULL);

	/* The worker is as likely to hold the lock as if it were killed. */
	CHECK(!pthread_create(&worker, NULL, work, NULL));
	while (!board->at_work)
		usleep(100);
	usleep(delay);
	if (!strcmp(ending, "exit"))
		exit(0);
	if (!strcmp(ending, "_exit"))
		_exit(0);
	execl("/bin/true", "true", NULL);
	err(1, "/bin/true");
}

/* What comes back runs from where the victim stopped reading to where it stopped writing. */
static void take_over(void)
{
	static unsigned char back[MOST_BYTES + LAST_WORDS + 1];
	bool fits = false;
	ssize_t left;

	CHECK(send(shared, stream, LAST_WORDS, 0) == LAST_WORDS && !shutdown(shared, SHUT_WR));
	left = recv(shared, back, sizeof(back), MSG_WAITALL) - LAST_WORDS;
	if (left < 0 || memcmp(back + left, stream, LAST_WORDS) != 0)
		err(1,
		    "asked %zu to %zu, answered %zu to %zu, then %zd without the last words, then %zd",
		    board->asked.sure, board->asked.most, board->answered.sure,
		    board->answered.most, left + LAST_WORDS, recv(shared, back, sizeof(back), 0));
	for (size_t from = board->answered.sure; from <= board->answered.most && !fits; from++)
		fits = from + left >= board->asked.sure && from + left <= board->asked.most &&
		       !memcmp(back, pattern(from), left);
	CHECK(fits && !recv(shared, back, 1, 0) && !close(shared));
}

static void await_end(pid_t victim, const char *ending, unsigned int delay)
{
	bool killed = !strcmp(ending, "kill");
	int status;

	if (killed) {
		while (!board->at_work)
			usleep(100);
		usleep(delay);
		CHECK(!kill(victim, SIGKILL));
	}
	CHECK(waitpid(victim, &status, 0) == victim && status == (killed ? SIGKILL : 0));
}

static void play_round(const char *kind, const char *ending, unsigned int delay, int listener)
{
	unsigned long before;
	pid_t victim;

	board->own = board->asked = board->answered = (struct progress){ 0 };
	board->at_work = false;
	shared = dial(&echo_server, false);
	CHECK((victim = fork()) >= 0);
	if (!victim)
		be_victim(kind, ending, delay, listener);
	await_end(victim, ending, delay);
	CHECK(!close(bound(SOCK_STREAM, port)) && !close(bound(SOCK_DGRAM, port)));
	take_over();
	for (before = board->bystander_rounds; board->bystander_rounds == before; usleep(500))
		CHECK(!waitpid(-1, NULL, WNOHANG));
	printf("%zu %zu\n", board->own.sure, board->own.most);
	fflush(stdout);
}

static int number(const char *text)
{
	CHECK(text);
	return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
	char line[80];
	pid_t bystander;
	int listener;

	if (argc != 6 || inet_pton(AF_INET, argv[1], &echo_server.sin_addr) != 1)
		errx(2, "usage: kills ADDRESS ECHO_PORT SINK_PORT VICTIMS_PORT SHARED_PORT");
	sink = echo_server;
	echo_server.sin_port = htons(number(argv[2]));
	sink.sin_port = htons(number(argv[3]));
	port = number(argv[4]);
	listener = bound(SOCK_STREAM, number(argv[5]));
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	make_stream(stream, sizeof(stream));
	CHECK(board != MAP_FAILED);
	CHECK((bystander = fork()) >= 0);
	if (!bystander)
		stand_by();

	while (fgets(line, sizeof(line), stdin)) {
		const char *kind = strtok(line, " "), *ending = strtok(NULL, " ");
		unsigned int delay = number(strtok(NULL, " "));

		seed = number(strtok(NULL, " "));
		play_round(kind, ending, delay, listener);
	}
	CHECK(!waitpid(-1, NULL, WNOHANG) && !kill(bystander, SIGKILL));
	return 0;
}
