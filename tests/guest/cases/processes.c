// SPDX-License-Identifier: MIT
/* Sockets that outlive descriptors and processes. */
#include <pty.h>

#include "kit.h"

/* The writer is gone before the peer opens its window. */
CASE(data_survives_exit)
{
	int port = peer("listen l 4096");
	for (int abrupt = 0; abrupt < 2; abrupt++) {
		pid_t pid = OK(fork());
		if (!pid) {
			sh->note[abrupt] = fill(tcp_to(port));
			abrupt ? _exit(0) : exit(0);
		}
		reap(pid);
		expect(text("%d eof", sh->note[abrupt]), "accept c l; sink c 0");
	}
}

/* Pre-forked workers share a listener as in nginx; their exit leaves the parent's connection alone.
 */
CASE(fork_workers_accept, InSegs OutSegs)
{
	int kept = dial("kept"), l = listener(SOCK_NONBLOCK), port = port_of(l);
	pid_t workers[2];
	for (int w = 0; w < 2; w++)
		if (!(workers[w] = OK(fork()))) {
			struct epoll_event e;
			int ep = OK(epoll_create(1));
			watch(ep, EPOLL_CTL_ADD, l, EPOLLIN | EPOLLEXCLUSIVE, 1);
			for (int served = 0; served < 2;) {
				OK(epoll_wait(ep, &e, 1, -1));
				int fd = accept(l, NULL, NULL);
				if (fd < 0 && errno == EAGAIN)
					continue;
				OK(fd);
				EQ(echo(fd, fd), 0); /* blocking: O_NONBLOCK is not inherited */
				OK(close(fd));
				served++;
			}
			exit(0);
		}
	OK(close(l));
	for (int i = 0; i < 4; i++) {
		peer("connect c %d", port);
		expect("2000 eof", "send c %d 2000; shut c; sink c %d", i, i);
	}
	reap(workers[0]);
	reap(workers[1]);
	talk(kept, "kept");
	expect("refused", "connect c %d", port);
}

ROLE(after_exec)
{
	const char *fd = arguments[0];

	return echo(number(fd), number(fd));
}

/* A socket and its unread data outlive exec; a close-on-exec one does not. */
CASE(exec_inherits_socket)
{
	int fd = dial("c"), gone = dial("gone");
	OK(fcntl(gone, F_SETFD, FD_CLOEXEC));
	peer("send c 0 1000");
	get(fd, 0, 100);
	pid_t pid = OK(fork());
	if (!pid)
		OK(execl(self, self, "--role", "after_exec", text("%d", fd), (char *)NULL));
	OK(close(fd));
	OK(close(gone));
	expect("900 full", "sink c 100 900");
	expect("0 eof", "sink gone 0");
	expect("5000 eof", "send c 1000 5000; shut c; sink c 1000");
	reap(pid);
}

CASE(dup2_shares_and_replaces)
{
	char c;
	int pipes[2], a = dial("a"), b = dial("b"), copy = OK(dup(a));
	peer("send a 0 30");
	get(a, 0, 10);
	get(copy, 10, 10);
	OK(fcntl(copy, F_SETFL, O_NONBLOCK)); /* belongs to the socket, not to the number */
	get(a, 20, 10);
	ERR(read(a, &c, 1), EAGAIN);
	OK(fcntl(a, F_SETFL, 0));
	EQ(dup2(a, b), b);
	expect("0 eof", "sink b 0");
	OK(close(a));
	OK(close(copy));
	talk(b, "a");
	OK(pipe(pipes));
	EQ(dup2(pipes[1], b), b);
	put(b, 0, 25);
	get(pipes[0], 0, 25);
	expect("0 eof", "sink a 0");
}

/* A daemon closes every number but one and puts its own files on them. */
CASE(close_all_descriptors)
{
	int keep = dial("keep"), drop = dial("drop"), port = peer("listen l"), files[24];
	pid_t pid = OK(fork());
	if (!pid) {
		put(keep, 0, 10);
		for (int fd = 3; fd < 1024; fd++)
			if (fd != keep)
				close(fd);
		for (int i = 0; i < COUNT(files); i++)
			files[i] = scratch_file(i, 16);
		int fresh = tcp_to(port);
		EQ(echo(keep, fresh), 0);
		for (int i = 0; i < COUNT(files); i++) { /* nothing read, wrote or closed them */
			get(files[i], i, 16);
			EQ(lseek(files[i], 0, SEEK_END), 16);
		}
		exit(0);
	}
	OK(close(keep));
	OK(close(drop));
	expect("10 full", "sink keep 0 10");
	expect("0 eof", "sink drop 0");
	expect("4000 eof", "accept fresh l; send keep 0 4000; shut keep; sink fresh 0");
	reap(pid);
}

/* A connection goes over SCM_RIGHTS to a process that never had it and is no longer root. */
CASE(pass_socket_drop_root)
{
	int pair[2];
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	pid_t pid = OK(fork());
	if (!pid) {
		drop_root();
		int fd = pass_fd(pair[1], -1);
		exit(echo(fd, fd));
	}
	int fd = dial("c");
	peer("send c 0 500");
	readable(fd);
	pass_fd(pair[0], fd);
	OK(close(fd));
	expect("1500 eof", "send c 500 1000; shut c; sink c 0");
	reap(pid);
}

ROLE(echo_input)
{
	(void)arguments;
	return echo(0, 0);
}

/* Parent and child take turns on one stream, and the child's closes do not touch the parent's. */
CASE(posix_spawn_shares_a_socket)
{
	int other = dial("other"), fd = dial("c");

	peer("send c 0 300");
	get(fd, 0, 100);
	pid_t pid = spawn_role("echo_input", fd);
	expect("700 full", "send c 300 500; shut c; sink c 100 700");
	reap(pid);
	put(fd, 800, 50);
	OK(close(fd));
	expect("50 eof", "sink c 800");
	talk(other, "other");
}

/* As Python's subprocess does it. */
CASE(vfork_child_leaves_the_tables_alone)
{
	int other = dial("other"), fd = dial("c"), ep = OK(epoll_create1(0));

	watch(ep, EPOLL_CTL_ADD, other, EPOLLIN, 1);
	/* NOLINTBEGIN(*vfork*,*Vfork*) */
	pid_t pid = vfork();
	if (!pid) {
		dup2(fd, 0);
		dup2(fd, other);
		close(ep);
		close_range(3, ~0U, 0);
		execl(self, self, "--role", "echo_input", (char *)NULL);
		_exit(1);
	}
	/* NOLINTEND(*vfork*,*Vfork*) */
	peer("send other 0 10");
	EQ(event(ep, 1), EPOLLIN);
	get(other, 0, 10);
	talk(other, "other");
	expect("500 full", "send c 0 500; shut c; sink c 0 500");
	reap(pid);
}

static void close_by(int way, int fd)
{
	if (way == 0)
		OK(close_range(fd, fd, 0));
	else if (way == 1)
		closefrom(fd);
	else if (way == 2)
		OK(syscall(SYS_close_range, fd, ~0U, 0));
	else
		OK(fclose(fdopen(fd, "r")));
}

/* The socket lives on in a duplicate, so only the call itself shows that the number is free. */
CASE(a_closed_number_means_what_comes_next)
{
	int fd = dial("c");

	for (int way = 0; way < 4; way++) {
		int copy = OK(dup(fd));

		talk(copy, "c");
		close_by(way, copy);
		EQ(scratch_file(5, 16), copy);
		get(copy, 5, 16);
		OK(close(copy));
	}
	OK(close_range(fd, fd, CLOSE_RANGE_CLOEXEC));
	talk(fd, "c");
}

/* The maker of a listener is gone before anybody connects. */
CASE(listener_outlives_its_maker)
{
	if (!OK(fork())) {
		int l = listener(0);

		if (OK(fork()))
			exit(0);
		sh->note[0] = port_of(l);
		int fd = OK(accept(l, NULL, NULL));
		exit(echo(fd, fd));
	}
	OK(wait(NULL));
	peer("connect c %d", await_note(0));
	expect("3000 eof", "send c 0 3000; shut c; sink c 0");
}

/* As when inetd has started it. Its standard output is /dev/null afterwards. */
CASE(daemon_replaces_its_streams)
{
	int fd = dial("c");

	if (!OK(fork())) {
		OK(dup2(fd, STDOUT_FILENO));
		put(STDOUT_FILENO, 0, 10);
		OK(daemon(1, 0));
		put(STDOUT_FILENO, 500, 10);
		put(fd, 10, 10);
		exit(0);
	}
	OK(close(fd));
	expect("20 eof", "sink c 0");
}

/* As memcached does it: the first socket is made with no privilege, and here with no /dev. */
CASE(privilege_goes_before_the_first_socket)
{
	if (!geteuid())
		OK(chroot("/proc"));
	drop_root();
	talk(dial("c"), "c");
}

CASE(user_changes_before_the_first_socket)
{
	drop_root();
	talk(dial("c"), "c");
}

/* libc puts the terminal on the first three. */
CASE(forkpty_replaces_its_streams)
{
	int fd = dial("c"), master;
	pid_t pid;

	OK(dup2(fd, 1));
	put(1, 0, 10);
	if (!(pid = OK(forkpty(&master, NULL, NULL, NULL)))) {
		put(1, 10, 10);
		_exit(0);
	}
	reap(pid);
	expect("10 timeout", "within 300; sink c 0");
}

/* What the child writes goes where its own descriptor leads. */
CASE(vfork_child_writes_to_its_own_descriptor)
{
	int fd = dial("c"), ends[2];
	pid_t pid;

	OK(pipe(ends));
	/* NOLINTBEGIN(*vfork*,*Vfork*) */
	if (!(pid = vfork())) {
		dup2(ends[1], fd);
		_exit(write(fd, stream, 10) != 10);
	}
	/* NOLINTEND(*vfork*,*Vfork*) */
	reap(pid);
	expect("0 timeout", "within 300; sink c 0");
	EQ(ioctl_int(ends[0], FIONREAD), 10);
}
