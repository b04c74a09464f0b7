// SPDX-License-Identifier: MIT
/*
 * Things that programs do and a preloaded library can get wrong: `hazards NAME ADDRESS PORT`, with
 * a TCP echo server at that address. Each hangs or fails if the library does get it wrong.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <exasock/socket.h>

#define CHECK(condition) check(condition, #condition)
#define PATIENCE_MS	 20000

static struct sockaddr_in peer = { .sin_family = AF_INET };

static void check(bool holds, const char *what)
{
	if (!holds)
		err(1, "not so: %s", what);
}

static int dial(int type)
{
	int fd = socket(AF_INET, type, 0);

	CHECK(!connect(fd, (struct sockaddr *)&peer, sizeof(peer)));
	return fd;
}

static int watched(int fd, uint32_t events)
{
	int set = epoll_create1(0);

	CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ events, { .fd = fd } }));
	return set;
}

static void echo(int fd)
{
	char back[5];

	CHECK(send(fd, "hello", 5, 0) == 5);
	CHECK(recv(fd, back, 5, MSG_WAITALL) == 5 && !memcmp(back, "hello", 5));
}

static void edge_after_sendfile(void)
{
	const off_t total = 1 << 20;
	int fd = dial(SOCK_STREAM), file = memfd_create("zeros", 0);
	int set = watched(fd, EPOLLOUT | EPOLLET);
	struct epoll_event event;
	off_t sent = 0;

	CHECK(!ftruncate(file, total) && !fcntl(fd, F_SETFL, O_NONBLOCK));
	while (sent < total)
		if (sendfile(fd, file, &sent, total - sent) < 0)
			CHECK(errno == EAGAIN && epoll_wait(set, &event, 1, PATIENCE_MS) == 1);
}

static int forks_prepared;

static void prepare_fork(void)
{
	forks_prepared += !close(socket(AF_INET, SOCK_DGRAM, 0));
}

/* Before any library's constructor, so that the handler runs inside theirs. */
static void register_early(void)
{
	pthread_atfork(prepare_fork, NULL, NULL);
}

__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_early;

static void call_from_fork_handler(void)
{
	int fd = dial(SOCK_STREAM), status;

	if (!fork())
		_exit(0);
	CHECK(wait(&status) > 0 && !status && forks_prepared == 1);
	echo(fd);
}

static void *never_wait(void *fd)
{
	char byte;

	while (recv(*(int *)fd, &byte, 1, MSG_DONTWAIT) < 0)
		;
	return NULL;
}

static void cancel_without_waiting(void)
{
	int fd = dial(SOCK_STREAM);
	pthread_t thread;
	void *result;

	CHECK(!pthread_create(&thread, NULL, never_wait, &fd) && !pthread_cancel(thread));
	CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
	echo(fd);
}

static void warm_sends_nothing(void)
{
	struct msghdr header = { .msg_iov = &(struct iovec){ "dummy", 5 }, .msg_iovlen = 1 };
	int plain[2], fds[] = { dial(SOCK_STREAM), -1 };
	char byte;

	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, plain));
	fds[1] = plain[0];
	for (int i = 0; i < 2; i++) {
		CHECK(send(fds[i], "dummy", 5, MSG_EXA_WARM) == 5);
		CHECK(sendto(fds[i], "dummy", 5, MSG_EXA_WARM, NULL, 0) == 5);
		CHECK(sendmsg(fds[i], &header, MSG_EXA_WARM) == 5);
	}
	CHECK(recv(plain[1], &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
	echo(fds[0]);
}

static void raw_epoll_wait(void)
{
	int fd = dial(SOCK_STREAM), set = watched(fd, EPOLLIN);
	struct epoll_event event;

	CHECK(send(fd, "x", 1, 0) == 1);
	CHECK(syscall(SYS_epoll_wait, set, &event, 1, PATIENCE_MS) == 1 && event.data.fd == fd);
}

static void *wait_on_set(void *set)
{
	struct epoll_event event;

	epoll_wait(*(int *)set, &event, 1, 300);
	return set;
}

static void set_closed_under_waiter(void)
{
	int fd = dial(SOCK_STREAM), set = watched(fd, EPOLLIN);
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, wait_on_set, &set));
	usleep(100000);
	CHECK(!close(set) && epoll_create1(0) >= 0);
	echo(fd);
	CHECK(!pthread_join(thread, NULL));
}

static void low_water_mark(void)
{
	struct pollfd one = { dial(SOCK_STREAM), POLLIN, 0 };
	char back[16];

	CHECK(!setsockopt(one.fd, SOL_SOCKET, SO_RCVLOWAT, &(int){ 6 }, sizeof(int)));
	CHECK(send(one.fd, "abc", 3, 0) == 3 && poll(&one, 1, 300) == 0);
	CHECK(send(one.fd, "def", 3, 0) == 3 && recv(one.fd, back, sizeof(back), 0) == 6);
}

static void ate_disconnect_and_connect(void)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	for (int round = 0; round < 3; round++) {
		CHECK(!exasock_ate_connect(fd, 9, (struct sockaddr *)&peer, sizeof(peer)));
		usleep(20000);
		echo(fd);
		CHECK(!connect(fd, &nowhere, sizeof(nowhere)));
	}
}

static void name_of_loopback_client(void)
{
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_port = peer.sin_port };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t bytes = sizeof(name);

	CHECK(!bind(listener, (struct sockaddr *)&name, bytes) && !listen(listener, 1));
	name.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	CHECK(!connect(client, (struct sockaddr *)&name, bytes));
	name.sin_addr.s_addr = 0;
	CHECK(accept(listener, (struct sockaddr *)&name, &bytes) >= 0);
	CHECK(name.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
}

int main(int argc, char **argv)
{
	/* clang-format off */
#define HAZARD(name) { #name, name }
	static const struct {
		const char *name;
		void (*run)(void);
	} hazards[] = {
		HAZARD(edge_after_sendfile), HAZARD(call_from_fork_handler),
		HAZARD(cancel_without_waiting), HAZARD(warm_sends_nothing), HAZARD(raw_epoll_wait),
		HAZARD(set_closed_under_waiter), HAZARD(low_water_mark),
		HAZARD(ate_disconnect_and_connect), HAZARD(name_of_loopback_client),
	};
	/* clang-format on */

	if (argc != 4 || inet_pton(AF_INET, argv[2], &peer.sin_addr) != 1)
		errx(2, "usage: hazards NAME ADDRESS PORT");
	peer.sin_port = htons(strtol(argv[3], NULL, 10));
	for (size_t i = 0; i < sizeof(hazards) / sizeof(*hazards); i++) {
		if (!strcmp(hazards[i].name, argv[1])) {
			hazards[i].run();
			return 0;
		}
	}
	errx(2, "there is no hazard '%s'", argv[1]);
}
