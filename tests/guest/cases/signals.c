// SPDX-License-Identifier: MIT
/* Handlers and cancellation, in each call that blocks. */
#include "kit.h"

#define LONG_BYTES (16 << 20)

enum {
	RECV,
	ACCEPT,
	SEND,
	POLL,
	SELECT,
	EPOLL,
	PLAIN_EPOLL,
	WAYS
};

static int connection, listening, full, set, plain_set;
static sigjmp_buf escape;

static void prepare(void)
{
	connection = dial("c");
	listening = listener(0);
	fill(full = dial_narrow("full"));
	set = OK(epoll_create1(0));
	plain_set = OK(epoll_create1(0));
	watch(set, EPOLL_CTL_ADD, connection, EPOLLIN, 1);
}

static long block(int way)
{
	struct pollfd many[200];
	struct epoll_event e;
	fd_set in;

	for (int i = 0; i < COUNT(many); i++)
		many[i] = (struct pollfd){ connection, POLLIN, 0 };
	FD_ZERO(&in);
	FD_SET(connection, &in);
	switch (way) {
	case RECV:
		return recv(connection, &e, 1, 0);
	case ACCEPT:
		return accept(listening, NULL, NULL);
	case SEND:
		return send(full, pat(0), MAX_IO, 0);
	case POLL:
		return poll(many, COUNT(many), -1);
	case SELECT:
		return select(connection + 1, &in, NULL, NULL, NULL);
	default:
		return epoll_wait(way == EPOLL ? set : plain_set, &e, 1, -1);
	}
}

static void all_still_works(void)
{
	peer("bg pause 30; send c 0 10");
	EQ(event(set, 1), EPOLLIN);
	get(connection, 0, 10);
	talk(connection, "c");
	peer("connect d %d", port_of(listening));
	talk(OK(accept(listening, NULL, NULL)), "d");
}

static void jump_out(int number)
{
	siglongjmp(escape, number);
}

static void jump_out_of(int way, int microseconds)
{
	if (sigsetjmp(escape, 1))
		return;
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, microseconds } }, NULL));
	fail("call %d returned %ld", way, block(way));
}

static void *jumps_then_exits(void *unused)
{
	sigset_t none;

	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	for (int way = 0; way < WAYS; way++)
		for (int microseconds = 50; microseconds < 30000; microseconds *= 3)
			jump_out_of(way, microseconds);
	pthread_exit(unused); /* it would run whatever clean-up the jumps had left behind */
}

/* The times catch each call before it waits, while it spins and while it sleeps. */
CASE(handler_jumps_out)
{
	sigset_t alarm;

	prepare();
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	OK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = jump_out }, NULL));
	finish(thread(jumps_then_exits, 0));
	all_still_works();
}

static void *blocks(void *way)
{
	sh->note[0] = 1;
	fail("call %d returned %ld", (int)(intptr_t)way, block((int)(intptr_t)way));
}

CASE(cancelled_while_blocked)
{
	prepare();
	for (int way = 0; way < WAYS; way++)
		for (int ms = 0; ms <= 30; ms += 30) {
			sh->note[0] = 0;
			pthread_t t = thread(blocks, way);
			while (!sh->note[0])
				sched_yield();
			nap(ms);
			EQ(pthread_cancel(t), 0);
			CHECK(finish(t) == (intptr_t)PTHREAD_CANCELED);
		}
	all_still_works();
}

/* With a time-out set, not even SA_RESTART restarts. */
CASE(time_out_defeats_restart)
{
	prepare();
	set_timeout(connection, SO_RCVTIMEO, LONG_MS);
	set_timeout(listening, SO_RCVTIMEO, LONG_MS);
	handle(SIGALRM, SA_RESTART);
	ticks(20);
	for (int way = 0; way < WAYS; way++)
		if (way != SEND)
			ERR(block(way), EINTR);
	ticks(0);
	set_timeout(listening, SO_RCVTIMEO, 30);
	ERR(block(ACCEPT), EAGAIN);
}

/* A signal that is pending and blocked ends the wait whose mask lets it in, and no other. */
CASE(masks_of_waits)
{
	struct timespec long_time = { LONG_MS / 1000, 0 };
	sigset_t none, user, after;
	struct epoll_event e;
	fd_set in;

	prepare();
	struct pollfd one = { connection, POLLIN, 0 };
	FD_ZERO(&in);
	FD_SET(connection, &in);
	sigemptyset(&none);
	sigemptyset(&user);
	sigaddset(&user, SIGUSR1);
	OK(sigprocmask(SIG_BLOCK, &user, NULL));
	handle(SIGUSR1, SA_RESTART);
	for (int way = 0; way < 3; way++) {
		OK(raise(SIGUSR1));
		no_event(set);
		EQ(hits, way);
		ERR(way == 0   ? ppoll(&one, 1, &long_time, &none)
		    : way == 1 ? pselect(connection + 1, &in, NULL, NULL, &long_time, &none)
			       : epoll_pwait(set, &e, 1, LONG_MS, &none),
		    EINTR);
		EQ(hits, way + 1);
		OK(sigprocmask(SIG_BLOCK, NULL, &after));
		CHECK(sigismember(&after, SIGUSR1) && !sigismember(&after, SIGUSR2));
	}
}

static int second;

static void send_from_handler(int number)
{
	int saved = errno;

	(void)number;
	hits += send(second, pat(hits), 1, MSG_DONTWAIT) == 1;
	errno = saved;
}

/* The handler uses a socket while the interrupted code is in the middle of doing so. */
CASE(handler_uses_sockets)
{
	int fd = dial("c"), sent = 0;

	second = dial("second");
	peer("bg sink c 0");
	OK(sigaction(SIGALRM,
		     &(struct sigaction){ .sa_handler = send_from_handler, .sa_flags = SA_RESTART },
		     NULL));
	ticks(1);
	while (hits < 200)
		sent += (int)OK(write(fd, pat(sent), 100));
	ticks(0);
	OK(close(fd));
	OK(close(second));
	expect(text("%d eof", sent), "wait");
	expect(text("%d eof", hits), "sink second 0");
}

static void await_hit(void)
{
	for (long end = now_ms() + LONG_MS; !hits; nap(5))
		CHECK(now_ms() < end);
}

/* The program makes no socket call while it waits. */
CASE(signal_driven)
{
	int fd = dial("c"), u = udp();

	handle(SIGIO, SA_RESTART);
	OK(fcntl(fd, F_SETOWN, getpid()));
	OK(fcntl(fd, F_SETFL, O_ASYNC));
	for (int i = 0; i < 2; i++) {
		hits = 0;
		peer("bg pause 30; send c %d 10", i);
		await_hit();
		get(fd, i, 10);
	}
	OK(fcntl(u, F_SETOWN, getpid()));
	OK(ioctl(u, FIOASYNC, &(int){ 1 }));
	hits = 0;
	peer("bg udp u; pause 30; sendto u %d 0 8", port_of(u));
	await_hit();
	get_datagram(u, 0, 8);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* However a handler was installed, the program reads back what it set, and the call ends. */
CASE(older_ways_to_install_a_handler)
{
	struct sigaction found;
	int fd = dial("c");

	CHECK(sigset(SIGALRM, count_signal) == SIG_DFL);
	ticks(20);
	ERR(recv(fd, &found, 1, 0), EINTR);
	ticks(0);
	CHECK(sigset(SIGALRM, SIG_HOLD) == count_signal);
	CHECK(sigset(SIGALRM, SIG_IGN) == SIG_HOLD);
	CHECK(ssignal(SIGALRM, count_signal) == SIG_IGN);
	OK(sigaction(SIGALRM, NULL, &found));
	CHECK(found.sa_handler == count_signal);
	EQ(found.sa_flags & (SA_SIGINFO | SA_RESTART), SA_RESTART);
	CHECK(sysv_signal(SIGALRM, count_signal) == count_signal);
	OK(raise(SIGALRM));
	CHECK(signal(SIGALRM, SIG_IGN) == SIG_DFL);
}

/* SIGALRM after `first_us`, and again each second. */
static void alarm_in(int first_us)
{
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ { 1, 0 }, { 0, first_us } }, NULL));
}

/* Counts the signals that find bytes queued, and so have come during the call. */
static void counts_if_begun(int number)
{
	int queued = 0;

	(void)number;
	ioctl(sh->note[0], TIOCOUTQ, &queued);
	hits += queued > 0;
}

/* A signal that comes while the first bytes are copied ends the call: write(), if `file` is -1. */
static void signal_early(int file)
{
	static char data[LONG_BYTES];

	OK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = counts_if_begun }, NULL));
	for (int us = 100; us <= 3200; us *= 2) {
		int fd = dial_narrow("c");

		setopt(fd, SOL_SOCKET, SO_SNDBUF, 4 << 20);
		sh->note[0] = fd;
		hits = 0;
		alarm_in(us);
		if ((file < 0 ? write(fd, data, LONG_BYTES)
			      : sendfile(fd, file, &(off_t){ 0 }, LONG_BYTES)) > 0)
			CHECK(hits < 2);
		ticks(0);
	}
}

CASE(signal_early_in_a_long_write)
{
	signal_early(-1);
}

CASE(signal_early_in_a_long_sendfile)
{
	int file = scratch_file(0, 1);

	OK(ftruncate(file, LONG_BYTES));
	signal_early(file);
}

/* Once it has a message, a handler ends it even under SA_RESTART. */
CASE(recvmmsg_does_not_restart)
{
	char byte;
	struct iovec part = { &byte, 1 };
	struct mmsghdr messages[2] = { { .msg_hdr = { .msg_iov = &part, .msg_iovlen = 1 } } };
	int fd = udp();

	messages[1] = messages[0];
	peer("udp u; sendto u %d 0 1", port_of(fd));
	peer("bg pause 1500; sendto u %d 0 1", port_of(fd));
	handle(SIGALRM, SA_RESTART);
	ticks(200);
	EQ(recvmmsg(fd, messages, 2, 0, NULL), 1);
}

/* The call's mask holds back a signal that the thread allows. */
CASE(mask_of_a_wait_blocks)
{
	int fd = dial("c"), ep = set_with(fd, EPOLLIN, 1);
	struct pollfd one = { fd, POLLIN, 0 };
	struct epoll_event e;
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGALRM);
	handle(SIGALRM, 0);
	for (int i = 0; i < 20; i++) {
		talk(fd, "c");
		alarm_in(300);
		if (i & 1)
			EQ(epoll_pwait(ep, &e, 1, 20, &mask), 0);
		else
			EQ(ppoll(&one, 1, &(struct timespec){ 0, 20000000 }, &mask), 0);
		ticks(0);
	}
}

CASE(bare_handler_ends_a_sleeping_call)
{
	struct {
		void (*handler)(int);
		unsigned long flags, restorer, mask;
	} action;
	int fd = dial("c");
	char byte;

	handle(SIGALRM, 0);
	OK(syscall(SYS_rt_sigaction, SIGALRM, NULL, &action, sizeof action.mask));
	action.handler = count_signal;
	OK(syscall(SYS_rt_sigaction, SIGALRM, &action, NULL, sizeof action.mask));
	peer("bg pause 1500; send c 0 1");
	ticks(200);
	ERR(read(fd, &byte, 1), EINTR);
}
