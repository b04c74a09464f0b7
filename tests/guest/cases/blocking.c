// SPDX-License-Identifier: MIT
/* What ends a blocked call. */
#include "kit.h"

/* recv fails with EINTR, or goes on under SA_RESTART; poll and epoll_wait never go on. */
CASE(signal_restart)
{
	char buf[64];
	struct epoll_event e;
	int fd = dial("c"), ep = OK(epoll_create1(0));
	struct pollfd p = { fd, POLLIN, 0 };
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN, 1);
	handle(SIGALRM, 0);
	ticks(40);
	ERR(recv(fd, buf, sizeof buf, 0), EINTR);
	CHECK(hits > 0);
	handle(SIGALRM, SA_RESTART);
	ERR(poll(&p, 1, LONG_MS), EINTR);
	ERR(epoll_wait(ep, &e, 1, LONG_MS), EINTR);
	hits = 0;
	pthread_t t = thread(after_signals, (intptr_t) "send c 0 20");
	EQ(recv(fd, buf, sizeof buf, 0), 20);
	ticks(0);
	finish(t);
	same(buf, 0, 20);
}

CASE(receive_timeout)
{
	char buf[100];
	int fd = dial("c");
	set_timeout(fd, SO_RCVTIMEO, 200);
	long start = now_ms();
	ERR(read(fd, buf, sizeof buf), EAGAIN);
	long took = now_ms() - start;
	CHECK(took >= 180 && took < 5000);
	peer("send c 0 30");
	readable(fd);
	start = now_ms();
	EQ(recv(fd, buf, sizeof buf, MSG_WAITALL), 30); /* the time-out keeps what came */
	CHECK(now_ms() - start >= 180);
	same(buf, 0, 30);
	set_timeout(fd, SO_RCVTIMEO, 0);
	peer("bg pause 400; send c 30 5");
	get(fd, 30, 5);
}

static void *blocked_reader(void *fd)
{
	char buf[64];
	sh->note[0] = 1;
	ssize_t n = OK(recv((intptr_t)fd, buf, sizeof buf, 0));
	same(buf, 0, n);
	return (void *)n;
}

/* shutdown wakes a blocked reader. close does not: the reader stays with the old
 * connection even after the number has gone to a new one. */
CASE(close_from_another_thread)
{
	int fd = dial("a");
	pthread_t t = thread(blocked_reader, fd);
	await_note(0);
	nap(100);
	OK(shutdown(fd, SHUT_RDWR));
	EQ(finish(t), 0);

	int old = dial("old"), fresh = dial("fresh");
	sh->note[0] = 0;
	t = thread(blocked_reader, old);
	await_note(0);
	nap(500);
	OK(close(old));
	EQ(fcntl(fresh, F_DUPFD, old), old);
	talk(old, "fresh");
	peer("send old 0 33");
	EQ(finish(t), 33);
	expect("0 eof", "sink old 0");
}

static void *blocked_writer(void *fd)
{
	sh->note[0] = 1;
	return (void *)write((int)(intptr_t)fd, pat(0), MAX_IO);
}

/* A write that is half done goes on to its end, and only then does the connection close. */
CASE(close_under_a_blocked_writer)
{
	int fd = dial_narrow("a");

	setopt(fd, SOL_SOCKET, SO_SNDBUF, 16384);
	pthread_t t = thread(blocked_writer, fd);
	await_note(0);
	nap(500);
	OK(close(fd));
	int file = scratch_file(0, 16);
	EQ(file, fd);
	expect(text("%d eof", MAX_IO), "sink a 0");
	EQ(finish(t), MAX_IO);
	EQ(lseek(file, 0, SEEK_END), 16);
}

static void *reads_to_the_end(void *fd)
{
	char buf[100];

	sh->note[0] = 1;
	ssize_t r = recv((int)(intptr_t)fd, buf, sizeof buf, MSG_WAITALL);
	return (void *)(intptr_t)(r < 0 ? -errno : r);
}

/* The end of the stream, an error and the rest of MSG_WAITALL all find the reader too. */
CASE(close_under_a_reader_then_the_end)
{
	static const struct {
		const char *before, *after;
		int result;
	} ways[] = {
		{ "pause 0", "shut a", 0 },
		{ "pause 0", "reset a", -ECONNRESET },
		{ "send a 0 30", "send a 30 30; pause 50; send a 60 40", 100 },
	};

	for (int i = 0; i < COUNT(ways); i++) {
		int fd = dial("a");

		sh->note[0] = 0;
		pthread_t t = thread(reads_to_the_end, fd);
		await_note(0);
		peer("%s", ways[i].before);
		nap(300);
		OK(close(fd));
		peer("%s", ways[i].after);
		EQ(finish(t), ways[i].result);
		EQ(sock(SOCK_DGRAM), fd);
	}
}

static void *reads_with_signals(void *fd)
{
	sigset_t none;

	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	return reads_to_the_end(fd);
}

/* How Java closes: a dead socket takes the number, and a signal fetches the reader out. */
CASE(close_by_dup2_and_signal)
{
	int fd = dial("a"), dead[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, dead));
	OK(close(dead[1]));
	handle(SIGRTMAX - 2, 0);
	pthread_t t = thread(reads_with_signals, fd);
	await_note(0);
	nap(300);
	OK(dup2(dead[0], fd));
	EQ(pthread_kill(t, SIGRTMAX - 2), 0);
	EQ(finish(t), -EINTR);
	expect("0 eof", "sink a 0");
}

CASE(shut_reading_then_disconnect)
{
	int fd = dial("a");
	pthread_t t = thread(reads_to_the_end, fd);

	await_note(0);
	nap(300);
	OK(shutdown(fd, SHUT_RD));
	EQ(finish(t), 0);
	OK(connect(fd, &(struct sockaddr){ .sa_family = AF_UNSPEC }, sizeof(struct sockaddr)));
	expect("0 reset", "sink a 0");
}

static void *connects(void *fd)
{
	return (void *)(intptr_t)(connect_to((int)(intptr_t)fd, peer_ip, sh->note[0]) ? errno : 0);
}

/* How one thread gets another out of connect(). */
CASE(shutdown_ends_a_blocked_connect)
{
	sh->note[0] = peer("deafport");
	for (int round = 0; round < 30; round++) {
		int fd = sock(SOCK_STREAM);
		struct sockaddr_in name = { 0 };

		set_timeout(fd, SO_SNDTIMEO, 3000);
		pthread_t t = thread(connects, fd);
		while (!name.sin_port)
			OK(getsockname(fd, (struct sockaddr *)&name, &(socklen_t){ sizeof(name) }));
		nap(round ? 20 : 200);
		OK(shutdown(fd, SHUT_RDWR));
		intptr_t error = finish(t);
		CHECK(error == ECONNRESET || error == EPIPE);
		OK(close(fd));
	}
}

static void *reads_for_an_error(void *fd)
{
	char byte;

	return (void *)(intptr_t)(read((int)(intptr_t)fd, &byte, 1) < 0 ? errno : 0);
}

/* The descriptor is still open, so the error is not EBADF. */
CASE(disconnect_under_a_reader)
{
	int fd = dial("c");
	pthread_t t = thread(reads_for_an_error, fd);

	nap(100);
	OK(connect(fd, &(struct sockaddr){ .sa_family = AF_UNSPEC }, sizeof(struct sockaddr)));
	CHECK(finish(t) != EBADF);
}
