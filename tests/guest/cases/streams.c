// SPDX-License-Identifier: MIT
/* A connection's bytes and its end. */
#include "kit.h"

/* What _FORTIFY_SOURCE turns these calls into. */
extern ssize_t __read_chk(int, void *, size_t, size_t);
extern ssize_t __recv_chk(int, void *, size_t, size_t, int);
extern int __poll_chk(struct pollfd *, nfds_t, int, size_t);

CASE(peek_waitall_fionread)
{
	static char buf[9000];
	int fd = dial("c");
	EQ(ioctl_int(fd, FIONREAD), 0);
	ERR(recv(fd, buf, 1, MSG_PEEK | MSG_DONTWAIT), EAGAIN);
	peer("send c 0 500; send c 500 200; acked c");
	EQ(ioctl_int(fd, FIONREAD), 700);
	EQ(recv(fd, buf, 100, MSG_PEEK), 100);
	same(buf, 0, 100);
	EQ(recv(fd, buf, sizeof buf, MSG_PEEK), 700);
	same(buf, 0, 700);
	get(fd, 0, 250);
	EQ(ioctl_int(fd, FIONREAD), 450);
	peer("bg pause 80; send c 700 4000; pause 80; send c 4700 4560");
	EQ(recv(fd, buf, sizeof buf, MSG_WAITALL), 9000);
	same(buf, 250, 9000);
	get(fd, 9250, 10);
}

/* ECONNRESET once; then EPIPE, with SIGPIPE unless MSG_NOSIGNAL. */
CASE(reset_and_sigpipe)
{
	char c;
	int fd = dial("c");
	handle(SIGPIPE, 0);
	peer("bg pause 80; reset c");
	ERR(read(fd, &c, 1), ECONNRESET);
	EQ(read(fd, &c, 1), 0);
	EQ(polled(fd, 0, 0), POLLHUP);
	ERR(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
	EQ(hits, 0);
	ERR(write(fd, "x", 1), EPIPE);
	EQ(hits, 1);
}

CASE(half_close)
{
	char c;
	int fd = dial("c");
	put(fd, 0, 5000);
	OK(shutdown(fd, SHUT_WR));
	expect("5000 eof", "sink c 0");
	ERR(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
	EQ(polled(fd, POLLIN | POLLRDHUP, 0), 0);
	peer("bg send c 0 150000; close c");
	get(fd, 0, 150000);
	EQ(read(fd, &c, 1), 0);
}

/* A plain close sends FIN; unread data or SO_LINGER 0 makes it a reset. */
CASE(close_fin_or_reset)
{
	int plain = dial("plain"), unread = dial("unread"), aborted = dial("aborted");
	put(plain, 0, 3000);
	OK(close(plain));
	expect("3000 eof", "sink plain 0");
	peer("send unread 0 10");
	readable(unread);
	OK(close(unread));
	expect("0 reset", "sink unread 0");
	OK(setsockopt(aborted, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
		      sizeof(struct linger)));
	OK(close(aborted));
	expect("0 reset", "sink aborted 0");
}

/* Blocking writev of 1024 pieces, sendfile from an offset under TCP_CORK, and readv. */
CASE(writev_and_sendfile)
{
	static struct iovec v[1024];
	char x[3], y[997];
	int fd = dial("c"), total = 0;
	for (int i = 0; i < COUNT(v); i++) {
		v[i] = (struct iovec){ pat(total), i % 9 ? i * 37 % 701 : 0 };
		total += v[i].iov_len;
	}
	peer("bg sink c 0 %d", total + 200000);
	EQ(writev(fd, v, COUNT(v)), total);
	int file = scratch_file(total - 1234, 220000);
	off_t off = 1234;
	setopt(fd, IPPROTO_TCP, TCP_CORK, 1);
	while (off < 201234)
		CHECK(OK(sendfile(fd, file, &off, 201234 - off)) > 0);
	setopt(fd, IPPROTO_TCP, TCP_CORK, 0);
	EQ(lseek(file, 0, SEEK_CUR), 0);
	expect(text("%d full", total + 200000), "wait");
	peer("send c 0 1000; acked c");
	EQ(readv(fd, (struct iovec[]){ { x, 3 }, { NULL, 0 }, { y, 997 } }, 3), 1000);
	same(x, 0, 3);
	same(y, 3, 997);
}

/* Ways into a socket that do not go through the symbols read, write and close. */
CASE(stdio_fortify_syscall)
{
	char buf[64];
	int fd = dial("c");
	struct pollfd p = { fd, POLLIN, 0 };
	peer("send c 0 30");
	EQ(__poll_chk(&p, 1, LONG_MS, sizeof p), 1);
	EQ(__read_chk(fd, buf, 10, sizeof buf), 10);
	EQ(__recv_chk(fd, buf + 10, 10, 10, 0), 10);
	EQ(syscall(SYS_read, fd, buf + 20, 10), 10);
	same(buf, 0, 30);
	EQ(syscall(SYS_write, fd, "raw\n", 4), 4);
	expect("raw", "hear c");
	EQ(dprintf(fd, "n=%d\n", 42), 5);
	expect("n=42", "hear c");
	FILE *in = fdopen(OK(dup(fd)), "r"), *out = fdopen(fd, "w");
	CHECK(in && out);
	peer("say c one two");
	CHECK(fgets(buf, sizeof buf, in) && !strcmp(buf, "one\n"));
	CHECK(fgets(buf, sizeof buf, in) && !strcmp(buf, "two\n"));
	EQ(fprintf(out, "bye %d\n", 7), 6);
	EQ(fclose(in), 0);
	EQ(fclose(out), 0);
	expect("bye 7", "hear c");
	expect("0 eof", "sink c 0");
}

/* Handshakes and acknowledgements go on while the program makes no socket call. */
CASE(sleeping_receiver)
{
	int fd = dial("c"), l = listener(0);
	peer("bg within 2500; pause 300; send c 0 20000; connect late %d; send late 0 3000; acked c; acked late",
	     port_of(l));
	nap(3000);
	expect("ok", "wait");
	get(fd, 0, 20000);
	get(OK(accept(l, NULL, NULL)), 0, 3000);
}

enum {
	MANY = 1000,
	DIALLERS = 4
};
static int many[MANY], many_port;

static void *dial_share(void *first)
{
	for (int i = (intptr_t)first; i < MANY; i += DIALLERS)
		put(many[i] = tcp_to(many_port), i * 8, 8);
	return NULL;
}

/*
 * Opened by four threads at once and all open together. On a slow machine the peer repeats some of
 * its FINs, which find their connections in Linux's TIME-WAIT.
 */
CASE(thousand_connections, InSegs OutSegs)
{
	pthread_t t[DIALLERS];
	struct epoll_event e[64];
	allow_files(MANY + 100);
	many_port = peer("listen l");
	peer("bg serve l %d", MANY);
	int ep = OK(epoll_create1(0));
	for (int i = 0; i < DIALLERS; i++)
		t[i] = thread(dial_share, i);
	for (int i = 0; i < DIALLERS; i++)
		finish(t[i]);
	for (int i = 0; i < MANY; i++)
		watch(ep, EPOLL_CTL_ADD, many[i], EPOLLIN, i);
	for (int left = MANY; left;) {
		int n = OK(epoll_wait(ep, e, COUNT(e), LONG_MS));
		CHECK(n > 0);
		for (left -= n; n--;) {
			int i = e[n].data.u64;
			get(many[i], i * 8, 8);
			OK(close(many[i])); /* which also takes it out of the set */
		}
	}
	EQ(peer("wait"), MANY);
}

/* From the file's own position, past its end, and to a socket that fills. */
CASE(sendfile_counts)
{
	int fd = dial("a"), file = scratch_file(0, 100000), narrow = dial_narrow("n");
	off_t offset = 0;
	ssize_t r;

	EQ(sendfile(fd, file, NULL, 16384), 16384);
	EQ(lseek(file, 0, SEEK_CUR), 16384);
	peer("bg sink a 0 100000");
	EQ(sendfile(fd, file, NULL, 1 << 30), 100000 - 16384);
	EQ(sendfile(fd, file, NULL, 10), 0);
	expect("100000 full", "wait");
	ERR(sendfile(fd, -1, &offset, 10), EBADF);

	setopt(narrow, SOL_SOCKET, SO_SNDBUF, 8192);
	OK(fcntl(narrow, F_SETFL, O_NONBLOCK));
	file = scratch_file(0, MAX_IO);
	while ((r = sendfile(narrow, file, &offset, MAX_IO)) > 0)
		CHECK(offset < MAX_IO);
	ERR(r, EAGAIN);
	EQ(lseek(file, 0, SEEK_CUR), 0);
	OK(close(narrow));
	expect(text("%ld eof", (long)offset), "sink n 0");
}

/* A proxy's way: socket to pipe to socket, in order with ordinary writes. */
CASE(splice_both_ways)
{
	int from = dial("from"), to = dial("to"), ends[2];

	OK(pipe(ends));
	OK(fcntl(from, F_SETFL, O_NONBLOCK));
	ERR(splice(from, NULL, ends[1], NULL, 100, SPLICE_F_NONBLOCK), EAGAIN);
	OK(fcntl(from, F_SETFL, 0));
	put(to, 0, 10);
	peer("bg send from 10 200000; shut from");
	peer("bg sink to 0");
	for (ssize_t got; (got = OK(splice(from, NULL, ends[1], NULL, 30000, 0)));)
		while (got)
			got -= OK(splice(ends[0], NULL, to, NULL, got, 0));
	put(to, 200010, 10);
	OK(close(to));
	peer("wait");
	expect("200020 eof", "wait");
}

/* close() waits for the peer to take the data, or for its time, and the data goes either way. */
CASE(linger_waits)
{
	struct linger second = { 1, 1 }, long_time = { 1, 30 };
	int slow = dial_narrow("slow"), quick = dial_narrow("quick");
	int n = fill(slow), m = fill(quick);
	long start = now_ms();

	OK(setsockopt(slow, SOL_SOCKET, SO_LINGER, &second, sizeof second));
	OK(close(slow));
	CHECK(now_ms() - start >= 950);
	expect(text("%d eof", n), "sink slow 0");

	OK(setsockopt(quick, SOL_SOCKET, SO_LINGER, &long_time, sizeof long_time));
	start = now_ms();
	peer("bg pause 300; sink quick 0");
	OK(close(quick));
	CHECK(now_ms() - start >= 250 && now_ms() - start < 25000);
	expect(text("%d eof", m), "wait");
}

static void *sends_a_file(void *fd)
{
	return (void *)sendfile((int)(intptr_t)fd, sh->note[0], NULL, 100);
}

CASE(sendfile_on_the_least_stack)
{
	int fd = dial("c");
	pthread_attr_t small;
	pthread_t t;

	sh->note[0] = scratch_file(0, 100);
	pthread_attr_init(&small);
	EQ(pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN), 0);
	EQ(pthread_create(&t, &small, sends_a_file, (void *)(intptr_t)fd), 0);
	EQ(finish(t), 100);
}
