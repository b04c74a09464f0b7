/* SPDX-License-Identifier: MIT */
/*
 * Socket-behaviour cases. Every one passes on the Linux kernel's own stack.
 *
 *   socket-cases LOCAL_IP PEER_IP [NAME...]     (socket_cases_peer.py PEER_IP runs on the other
 * host) socket-cases --list
 *
 * Environment: CASES_TIMEOUT (seconds a case, default 40), CASES_PORT (as for
 * socket_cases_peer.py). All payload is cut from one pseudo-random stream, so "off, n" names both
 * the bytes to send and the bytes that must arrive.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LONG_MS	 15000 /* wait for something that must happen */
#define QUIET_MS 60    /* wait for something that must not */
#define PERIOD	 65521
#define MAX_IO	 (1 << 20)
#define COUNT(a) ((int)(sizeof(a) / sizeof((a)[0])))
#define SA(p)	 ((struct sockaddr *)(p))

/* Shared by the runner and every process of a case; needs no descriptor. */
static struct {
	atomic_int failed, done, line, note[4];
	char why[400];
} * sh;
static __thread int line;
static struct in_addr local_ip, peer_ip, any_ip;
static char self[PATH_MAX];
static unsigned char stream[PERIOD + MAX_IO];

static __attribute__((noreturn, format(printf, 1, 2))) void fail(const char *fmt, ...)
{
	if (!atomic_exchange(&sh->failed, 1)) {
		va_list ap;
		int n = snprintf(sh->why, sizeof sh->why, "line %d: ", line);
		va_start(ap, fmt);
		vsnprintf(sh->why + n, sizeof sh->why - n, fmt, ap);
		va_end(ap);
	}
	_exit(1);
}

static long need_ok(long r, const char *what)
{
	if (r < 0)
		fail("%s: %s", what, strerror(errno));
	return r;
}

static void need_eq(long r, long want, const char *what)
{
	if (r != want)
		fail("%s is %ld, want %ld%s%s", what, r, want, r == -1 ? ": " : "",
		     r == -1 ? strerror(errno) : "");
}

static void need_err(long r, int want, const char *what)
{
	if (r != -1 || errno != want)
		fail("%s is %ld (%s), want -1 (%s)", what, r,
		     r == -1 ? strerror(errno) : "no error", strerror(want));
}

#define STEP	     ((void)0) /* further down, this records the line of the case */
#define OK(x)	     (STEP, need_ok((x), #x))
#define EQ(x, want)  (STEP, need_eq((x), (want), #x))
#define ERR(x, want) (STEP, need_err((x), (want), #x))
#define CHECK(x)     (STEP, (x) ? (void)0 : fail("not so: %s", #x))

static int number(const char *digits)
{
	return (int)strtol(digits, NULL, 10);
}

static long now_ms(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000L + t.tv_nsec / 1000000;
}

static void nap(int ms)
{
	struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
	while (nanosleep(&t, &t) && errno == EINTR)
		;
}

static unsigned char *pat(long off)
{
	return stream + off % PERIOD;
}

static struct sockaddr_in addr(struct in_addr ip, int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr = ip };
}

static struct in_addr ip_of(const char *text)
{
	return (struct in_addr){ inet_addr(text) };
}

static struct sockaddr_in6 mapped(struct in_addr ip, int port)
{
	struct sockaddr_in6 a = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	a.sin6_addr.s6_addr[10] = a.sin6_addr.s6_addr[11] = 0xff;
	memcpy(a.sin6_addr.s6_addr + 12, &ip, 4);
	return a;
}

static int is_mapped(const struct sockaddr_in6 *a, struct in_addr ip, int port)
{
	struct sockaddr_in6 b = mapped(ip, port);
	return a->sin6_family == AF_INET6 && a->sin6_port == b.sin6_port &&
	       !memcmp(&a->sin6_addr, &b.sin6_addr, 16);
}

static int bind_to(int fd, struct in_addr ip, int port)
{
	struct sockaddr_in a = addr(ip, port);
	return bind(fd, SA(&a), sizeof a);
}

static int connect_to(int fd, struct in_addr ip, int port)
{
	struct sockaddr_in a = addr(ip, port);
	return connect(fd, SA(&a), sizeof a);
}

static ssize_t send_to(int fd, long off, size_t n, struct in_addr ip, int port)
{
	struct sockaddr_in a = addr(ip, port);
	return sendto(fd, pat(off), n, 0, SA(&a), sizeof a);
}

static int sock(int type)
{
	return OK(socket(AF_INET, type, 0));
}

static void setopt(int fd, int level, int name, int v)
{
	OK(setsockopt(fd, level, name, &v, sizeof v));
}

static int getopt_int(int fd, int level, int name)
{
	int v = -1;
	socklen_t n = sizeof v;
	OK(getsockopt(fd, level, name, &v, &n));
	return v;
}

static void set_timeout(int fd, int name, int ms)
{
	struct timeval t = { ms / 1000, ms % 1000 * 1000 };
	OK(setsockopt(fd, SOL_SOCKET, name, &t, sizeof t));
}

static int ioctl_int(int fd, unsigned long request)
{
	int v = -1;
	OK(ioctl(fd, request, &v));
	return v;
}

static int port_of(int fd)
{
	struct sockaddr_in6 a = { 0 }; /* the port lies at the same place in both families */
	socklen_t n = sizeof a;
	OK(getsockname(fd, SA(&a), &n));
	return ntohs(a.sin6_port);
}

/* One line of commands to socket_cases_peer.py, and its answer. Not for forked children. */
static const char *vpeer(const char *fmt, va_list ap)
{
	static int ctl = -1;
	static char answer[256];
	char text[256];
	int n = vsnprintf(text, sizeof text - 1, fmt, ap), got = 0;
	if (ctl < 0) {
		const char *port = getenv("CASES_PORT");
		ctl = sock(SOCK_STREAM | SOCK_CLOEXEC);
		OK(bind_to(ctl, local_ip, 0));
		if (connect_to(ctl, peer_ip, port ? number(port) : 17400))
			fail("cannot reach socket_cases_peer.py: %s", strerror(errno));
	}
	text[n++] = '\n';
	EQ(send(ctl, text, n, MSG_NOSIGNAL), n);
	while (!got || answer[got - 1] != '\n') {
		ssize_t r = recv(ctl, answer + got, sizeof answer - got, 0);
		if (r < 0 && errno == EINTR)
			continue;
		if (r <= 0)
			fail("control connection: %s", r ? strerror(errno) : "closed");
		got += r;
	}
	answer[got - 1] = 0;
	if (!strncmp(answer, "error", 5))
		fail("peer %s", answer);
	return answer;
}

/* Returns the number that the answer starts with. */
static __attribute__((format(printf, 1, 2))) int peer(const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	const char *answer = vpeer(fmt, ap);
	va_end(ap);
	if (!strcmp(answer, "refused"))
		fail("the peer's connection was refused");
	return number(answer);
}

static __attribute__((format(printf, 2, 3))) void expect(const char *want, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	const char *answer = vpeer(fmt, ap);
	va_end(ap);
	if (strcmp(answer, want))
		fail("peer saw \"%s\", want \"%s\"", answer, want);
}

static __attribute__((format(printf, 1, 2))) const char *text(const char *fmt, ...)
{
	static char out[64];
	va_list ap;
	va_start(ap, fmt);
	vsnprintf(out, sizeof out, fmt, ap);
	va_end(ap);
	return out;
}

static int tcp_to(int port)
{
	int fd = sock(SOCK_STREAM);
	OK(connect_to(fd, peer_ip, port));
	return fd;
}

/* A connection whose far end the peer knows as `name`. */
static int dial(const char *name)
{
	int fd = tcp_to(peer("listen dial"));
	peer("accept %s dial", name);
	return fd;
}

/* The same, but the peer takes in only a few kilobytes until it is told to read. */
static int dial_narrow(const char *name)
{
	int fd = tcp_to(peer("listen dial 4096"));
	peer("accept %s dial", name);
	return fd;
}

static int listener(int flags)
{
	int fd = sock(SOCK_STREAM | flags);
	OK(bind_to(fd, local_ip, 0));
	OK(listen(fd, 1024));
	return fd;
}

static int udp(void)
{
	int fd = sock(SOCK_DGRAM);
	OK(bind_to(fd, local_ip, 0));
	return fd;
}

static void join(int fd, int how, const char *group)
{
	struct ip_mreq m = { ip_of(group), local_ip };
	OK(setsockopt(fd, IPPROTO_IP, how, &m, sizeof m));
}

static int polled(int fd, int events, int ms)
{
	struct pollfd p = { fd, events, 0 };
	OK(poll(&p, 1, ms));
	return p.revents;
}

static void readable(int fd)
{
	if (!(polled(fd, POLLIN, LONG_MS) & POLLIN))
		fail("poll never showed the descriptor readable");
}

static void same(const void *p, long off, size_t n)
{
	if (memcmp(p, pat(off), n))
		fail("wrong bytes in the %zu at stream offset %ld", n, off);
}

static void put(int fd, long off, size_t n)
{
	EQ(write(fd, pat(off), n), n);
}

static void get(int fd, long off, size_t n)
{
	char buf[16384];
	while (n) {
		ssize_t r = OK(read(fd, buf, n < sizeof buf ? n : sizeof buf));
		if (!r)
			fail("end of stream with %zu bytes missing", n);
		same(buf, off, r);
		off += r;
		n -= r;
	}
}

static void get_datagram(int fd, long off, size_t n)
{
	static char buf[65536];
	readable(fd);
	EQ(recv(fd, buf, sizeof buf, MSG_DONTWAIT), n);
	same(buf, off, n);
}

/* Data passes both ways between fd and the peer's socket `name`. */
static void talk(int fd, const char *name)
{
	put(fd, 7, 300);
	expect("300 full", "send %s 900 200; sink %s 7 300", name, name);
	get(fd, 900, 200);
}

/* Send to a narrow peer until the socket stays full; most of it is then still queued here. */
static int fill(int fd)
{
	int n = 0;
	setopt(fd, SOL_SOCKET, SO_SNDBUF, 24576);
	do {
		ssize_t r;
		while ((r = send(fd, pat(n), 3000, MSG_DONTWAIT)) > 0)
			if ((n += r) > 8 << 20)
				fail("8 MiB accepted for a peer that does not read");
		ERR(r, EAGAIN);
	} while (polled(fd, POLLOUT, 150) & POLLOUT);
	if (n < 12000)
		fail("the socket took only %d bytes, with SO_SNDBUF 24576", n);
	return n;
}

static void watch(int ep, int op, int fd, uint32_t events, uint64_t tag)
{
	struct epoll_event e = { events, { .u64 = tag } };
	OK(epoll_ctl(ep, op, fd, &e));
}

/* Exactly one event, with this tag; returns its bits. */
static int event(int ep, uint64_t tag)
{
	struct epoll_event e[4];
	EQ(epoll_wait(ep, e, 4, LONG_MS), 1);
	EQ(e[0].data.u64, tag);
	return e[0].events;
}

static void no_event(int ep)
{
	struct epoll_event e;
	EQ(epoll_wait(ep, &e, 1, QUIET_MS), 0);
}

static void reap(pid_t pid)
{
	int status;
	EQ(waitpid(pid, &status, 0), pid);
	if (status)
		fail("child ended with %s %d", WIFEXITED(status) ? "status" : "signal",
		     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static int await_note(int i)
{
	for (long end = now_ms() + LONG_MS; !sh->note[i]; nap(5))
		if (sh->failed || now_ms() > end)
			fail("the other process or thread never got there");
	return sh->note[i];
}

/* The new thread has all signals blocked. */
static pthread_t thread(void *(*fn)(void *), intptr_t arg)
{
	pthread_t t;
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	EQ(pthread_create(&t, NULL, fn, (void *)arg), 0);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return t;
}

static intptr_t finish(pthread_t t)
{
	void *r;
	EQ(pthread_join(t, &r), 0);
	return (intptr_t)r;
}

static atomic_int hits;
static void count_signal(int sig)
{
	(void)sig, hits++;
}

static void handle(int sig, int flags)
{
	struct sigaction a = { .sa_handler = count_signal, .sa_flags = flags };
	hits = 0;
	OK(sigaction(sig, &a, NULL));
}

/* SIGALRM every ms milliseconds; 0 stops it. */
static void ticks(int ms)
{
	struct itimerval t = { { 0, ms * 1000 }, { 0, ms * 1000 } };
	OK(setitimer(ITIMER_REAL, &t, NULL));
}

/* Thread: give the peer a command once the handler has run four times. */
static void *after_signals(void *command)
{
	while (hits < 4)
		nap(10);
	peer("%s", (const char *)command);
	return NULL;
}

static int scratch_file(long off, size_t n)
{
	int fd = memfd_create("cases", 0);
	if (fd < 0) {
		FILE *f = tmpfile();
		CHECK(f);
		fd = fileno(f);
	}
	put(fd, off, n);
	EQ(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}

static void allow_files(rlim_t n)
{
	struct rlimit r;
	OK(getrlimit(RLIMIT_NOFILE, &r));
	if (r.rlim_cur < n) {
		r.rlim_cur = n;
		r.rlim_max = r.rlim_max < n ? n : r.rlim_max;
		OK(setrlimit(RLIMIT_NOFILE, &r));
	}
}

static void drop_root(void)
{
	/* EINVAL: a user namespace that has no such user */
	if (!geteuid() && (setgid(65534) || setuid(65534)) && errno != EINVAL)
		fail("dropping root: %s", strerror(errno));
}

/* Send fd over a Unix socket, or (fd < 0) receive one. */
static int pass_fd(int channel, int fd)
{
	union {
		struct cmsghdr h;
		char space[CMSG_SPACE(sizeof(int))];
	} c;
	char byte = 0;
	struct iovec v = { &byte, 1 };
	struct msghdr m = {
		.msg_iov = &v, .msg_iovlen = 1, .msg_control = &c, .msg_controllen = sizeof c
	};
	memset(&c, 0, sizeof c);
	if (fd >= 0) {
		c.h.cmsg_len = CMSG_LEN(sizeof fd);
		c.h.cmsg_level = SOL_SOCKET;
		c.h.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&c.h), &fd, sizeof fd);
		EQ(sendmsg(channel, &m, 0), 1);
	} else {
		EQ(recvmsg(channel, &m, 0), 1);
		EQ(c.h.cmsg_type, SCM_RIGHTS);
		memcpy(&fd, CMSG_DATA(&c.h), sizeof fd);
	}
	return fd;
}

/* Copy until end of stream; 0 if all went well. Also used after exec, so no checks. */
static int echo(int in, int out)
{
	char buf[4096];
	ssize_t n;
	while ((n = read(in, buf, sizeof buf)) > 0)
		if (write(out, buf, n) != n)
			return 3;
	return n ? 4 : 0;
}

#ifdef __GLIBC__ /* what _FORTIFY_SOURCE turns these calls into */
extern ssize_t __read_chk(int, void *, size_t, size_t);
extern ssize_t __recv_chk(int, void *, size_t, size_t, int);
extern int __poll_chk(struct pollfd *, nfds_t, int, size_t);
#else
#define __read_chk(fd, p, n, size)	  read(fd, p, n)
#define __recv_chk(fd, p, n, size, flags) recv(fd, p, n, flags)
#define __poll_chk(p, n, ms, size)	  poll(p, n, ms)
#endif

/* From here on, a failure inside one of the above names the line of the case that called it. */
static void step(int at)
{
	sh->line = line = at;
}
#undef STEP
#define STEP		  step(__LINE__)
#define sock(...)	  (STEP, sock(__VA_ARGS__))
#define setopt(...)	  (STEP, setopt(__VA_ARGS__))
#define getopt_int(...)	  (STEP, getopt_int(__VA_ARGS__))
#define set_timeout(...)  (STEP, set_timeout(__VA_ARGS__))
#define ioctl_int(...)	  (STEP, ioctl_int(__VA_ARGS__))
#define port_of(...)	  (STEP, port_of(__VA_ARGS__))
#define peer(...)	  (STEP, peer(__VA_ARGS__))
#define expect(...)	  (STEP, expect(__VA_ARGS__))
#define tcp_to(...)	  (STEP, tcp_to(__VA_ARGS__))
#define dial(...)	  (STEP, dial(__VA_ARGS__))
#define dial_narrow(...)  (STEP, dial_narrow(__VA_ARGS__))
#define listener(...)	  (STEP, listener(__VA_ARGS__))
#define udp(...)	  (STEP, udp(__VA_ARGS__))
#define join(...)	  (STEP, join(__VA_ARGS__))
#define polled(...)	  (STEP, polled(__VA_ARGS__))
#define readable(...)	  (STEP, readable(__VA_ARGS__))
#define same(...)	  (STEP, same(__VA_ARGS__))
#define put(...)	  (STEP, put(__VA_ARGS__))
#define get(...)	  (STEP, get(__VA_ARGS__))
#define get_datagram(...) (STEP, get_datagram(__VA_ARGS__))
#define talk(...)	  (STEP, talk(__VA_ARGS__))
#define fill(...)	  (STEP, fill(__VA_ARGS__))
#define watch(...)	  (STEP, watch(__VA_ARGS__))
#define event(...)	  (STEP, event(__VA_ARGS__))
#define no_event(...)	  (STEP, no_event(__VA_ARGS__))
#define reap(...)	  (STEP, reap(__VA_ARGS__))
#define await_note(...)	  (STEP, await_note(__VA_ARGS__))
#define thread(...)	  (STEP, thread(__VA_ARGS__))
#define finish(...)	  (STEP, finish(__VA_ARGS__))
#define handle(...)	  (STEP, handle(__VA_ARGS__))
#define ticks(...)	  (STEP, ticks(__VA_ARGS__))
#define scratch_file(...) (STEP, scratch_file(__VA_ARGS__))
#define allow_files(...)  (STEP, allow_files(__VA_ARGS__))
#define drop_root(...)	  (STEP, drop_root(__VA_ARGS__))
#define pass_fd(...)	  (STEP, pass_fd(__VA_ARGS__))

/* ---------------------------------------------------------------- the cases */

/* Each arrival is one edge, whether or not older data is still unread. */
static void epoll_edge_rearm(void)
{
	char c;
	int fd = dial("c"), ep = OK(epoll_create1(0));
	OK(fcntl(fd, F_SETFL, O_NONBLOCK));
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLET, 1);
	no_event(ep);
	peer("send c 0 100");
	EQ(event(ep, 1), EPOLLIN);
	get(fd, 0, 40);
	no_event(ep);
	peer("send c 100 100");
	EQ(event(ep, 1), EPOLLIN);
	get(fd, 40, 160);
	ERR(read(fd, &c, 1), EAGAIN);
	peer("send c 200 100"); /* no epoll_wait saw the socket empty */
	EQ(event(ep, 1), EPOLLIN);
	no_event(ep);
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLET, 2); /* MOD looks again */
	EQ(event(ep, 2), EPOLLIN);
	get(fd, 200, 100);
}

static void epoll_oneshot(void)
{
	const uint64_t tag = 0x1122334455667788;
	struct epoll_event e = { EPOLLIN, { 0 } };
	int fd = dial("c"), ep = OK(epoll_create1(0));
	ERR(epoll_ctl(ep, EPOLL_CTL_MOD, fd, &e), ENOENT);
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLONESHOT, tag);
	peer("send c 0 10");
	EQ(event(ep, tag), EPOLLIN);
	peer("send c 10 10; acked c");
	no_event(ep);
	ERR(epoll_ctl(ep, EPOLL_CTL_ADD, fd, &e), EEXIST); /* disarmed, not removed */
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLOUT | EPOLLONESHOT, 2);
	EQ(event(ep, 2), EPOLLIN | EPOLLOUT); /* one entry, both bits */
	no_event(ep);
	get(fd, 0, 20);
}

/* An epoll descriptor inside another and inside poll; one socket in two sets. */
static void epoll_nested(void)
{
	int fd = dial("c");
	int inner = OK(epoll_create1(0)), outer = OK(epoll_create1(0)), other = OK(epoll_create(1));
	watch(inner, EPOLL_CTL_ADD, fd, EPOLLIN, 1);
	watch(other, EPOLL_CTL_ADD, fd, EPOLLIN, 2);
	watch(outer, EPOLL_CTL_ADD, inner, EPOLLIN, 3);
	no_event(outer);
	peer("bg pause 100; send c 0 50");
	EQ(event(outer, 3), EPOLLIN);
	EQ(polled(inner, POLLIN, 0), POLLIN);
	EQ(event(inner, 1), EPOLLIN);
	EQ(event(other, 2), EPOLLIN);
	get(fd, 0, 50);
	no_event(outer);
	no_event(other);
}

/* Bit i is set if fds[i] is readable; how: 0 poll, 1 select, 2 epoll. */
static int ready_mask(int how, const int fds[4], int ep, int ms)
{
	struct pollfd p[4];
	struct epoll_event e[8];
	struct timeval t = { ms / 1000, ms % 1000 * 1000 };
	fd_set set;
	int mask = 0, n;
	FD_ZERO(&set);
	for (int i = 0; i < 4; i++) {
		p[i] = (struct pollfd){ fds[i], POLLIN, 0 };
		FD_SET(fds[i], &set);
	}
	n = OK(how == 0	  ? poll(p, 4, ms)
	       : how == 1 ? select(FD_SETSIZE, &set, 0, 0, &t)
			  : epoll_wait(ep, e, 8, ms));
	for (int i = 0; i < 4; i++)
		if (how == 2 ? i < n : how == 1 ? FD_ISSET(fds[i], &set) : p[i].revents)
			mask |= 1 << (how == 2 ? (int)e[i].data.u64 : i);
	EQ(__builtin_popcount(mask), n);
	return mask;
}

static void *write_soon(void *fd)
{
	nap(40);
	EQ(write((intptr_t)fd, &(uint64_t){ 1 }, 8), 8);
	return NULL;
}

/* A pipe, an eventfd, TCP and UDP in one wait: each wakes it alone, and all show together. */
static void mixed_descriptors(void)
{
	char buf[8];
	int pipes[2], ep = OK(epoll_create1(0));
	OK(pipe(pipes));
	int fds[4] = { pipes[0], OK(eventfd(0, 0)), dial("c"), udp() };
	peer("udp u");
	for (int i = 0; i < 4; i++)
		watch(ep, EPOLL_CTL_ADD, fds[i], EPOLLIN, i);
	for (int how = 0; how < 3; how++) {
		for (int i = 0; i < 4; i++) {
			pthread_t t = 0;
			EQ(ready_mask(how, fds, ep, 0), 0);
			if (i < 2)
				t = thread(write_soon, i ? fds[1] : pipes[1]);
			else if (i == 2)
				peer("bg pause 40; send c 0 8");
			else
				peer("bg pause 40; sendto u %d 0 8", port_of(fds[3]));
			long start = now_ms();
			EQ(ready_mask(how, fds, ep, LONG_MS), 1 << i);
			CHECK(now_ms() - start <
			      LONG_MS / 2); /* woken, not found at the time-out */
			EQ(read(fds[i], buf, 8), 8);
			if (i < 2)
				finish(t);
		}
	}
	put(pipes[1], 0, 8);
	OK(eventfd_write(fds[1], 1));
	peer("send c 0 8; sendto u %d 0 8", port_of(fds[3]));
	readable(fds[2]);
	readable(fds[3]);
	for (int how = 0; how < 3; how++)
		EQ(ready_mask(how, fds, ep, 0), 15);
}

/* Registered with epoll before connect, as event libraries do; then a refusal. */
static void connect_nonblocking(void)
{
	int port = peer("listen l"), dead = peer("deadport tcp");
	int fd = sock(SOCK_STREAM | SOCK_NONBLOCK), ep = OK(epoll_create1(0));
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLET, 1);
	ERR(connect_to(fd, peer_ip, port), EINPROGRESS);
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLOUT | EPOLLET, 2);
	EQ(event(ep, 2), EPOLLOUT);
	EQ(getopt_int(fd, SOL_SOCKET, SO_ERROR), 0);
	EQ(peer("accept c l"), port_of(fd));
	put(fd, 0, 10);
	expect("10 full", "sink c 0 10");

	fd = sock(SOCK_STREAM | SOCK_NONBLOCK);
	ERR(connect_to(fd, peer_ip, dead), EINPROGRESS);
	EQ(polled(fd, POLLOUT, LONG_MS), POLLOUT | POLLERR | POLLHUP);
	EQ(getopt_int(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	EQ(getopt_int(fd, SOL_SOCKET, SO_ERROR), 0);
}

/* recv fails with EINTR, or goes on under SA_RESTART; poll and epoll_wait never go on. */
static void signal_restart(void)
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

static void receive_timeout(void)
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

static void peek_waitall_fionread(void)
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
static void reset_and_sigpipe(void)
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

static void half_close(void)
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
static void close_fin_or_reset(void)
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

/* The writer is gone before the peer opens its window. */
static void data_survives_exit(void)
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
static void fork_workers_accept(void)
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

static int after_exec(const char *fd)
{
	return echo(number(fd), number(fd));
}

/* A socket and its unread data outlive exec; a close-on-exec one does not. */
static void exec_inherits_socket(void)
{
	int fd = dial("c"), gone = dial("gone");
	OK(fcntl(gone, F_SETFD, FD_CLOEXEC));
	peer("send c 0 1000");
	get(fd, 0, 100);
	pid_t pid = OK(fork());
	if (!pid)
		OK(execl(self, self, "--after-exec", text("%d", fd), (char *)NULL));
	OK(close(fd));
	OK(close(gone));
	expect("900 full", "sink c 100 900");
	expect("0 eof", "sink gone 0");
	expect("5000 eof", "send c 1000 5000; shut c; sink c 1000");
	reap(pid);
}

static void dup2_shares_and_replaces(void)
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
static void close_from_another_thread(void)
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

/* A daemon closes every number but one and puts its own files on them. */
static void close_all_descriptors(void)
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
static void pass_socket_drop_root(void)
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

/* Blocking writev of 1024 pieces, sendfile from an offset under TCP_CORK, and readv. */
static void writev_and_sendfile(void)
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
static void stdio_fortify_syscall(void)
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

/* Writable at first, not while the peer's window is shut, and an EPOLLOUT edge when it opens. */
static void zero_window_send(void)
{
	int fd = dial_narrow("c"), ep = OK(epoll_create1(0));
	watch(ep, EPOLL_CTL_ADD, fd, EPOLLOUT, 1);
	EQ(event(ep, 1), EPOLLOUT);
	EQ(event(ep, 1), EPOLLOUT); /* level-triggered: again */
	EQ(polled(fd, POLLWRNORM | POLLRDNORM | POLLPRI, 0), POLLWRNORM);
	int n = fill(fd);
	watch(ep, EPOLL_CTL_MOD, fd, EPOLLOUT | EPOLLET, 1);
	nap(400); /* long enough for a window probe */
	no_event(ep);
	peer("bg sink c 0");
	EQ(event(ep, 1), EPOLLOUT);
	put(fd, n, 20000);
	OK(shutdown(fd, SHUT_WR));
	expect(text("%d eof", n + 20000), "wait");
}

/* Handshakes and acknowledgements go on while the program makes no socket call. */
static void sleeping_receiver(void)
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

/* Opened by four threads at once and all open together. */
static void thousand_connections(void)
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

/* One [::] listener serves the peer, this host's own address and loopback. */
static void dual_stack_listener(void)
{
	struct sockaddr_in6 a = { .sin6_family = AF_INET6 };
	socklen_t n = sizeof a;
	int l = OK(socket(AF_INET6, SOCK_STREAM, 0));
	setopt(l, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	OK(bind(l, SA(&a), sizeof a));
	OK(listen(l, 8));
	int port = port_of(l), from = peer("connect c %d", port), fd = OK(accept(l, SA(&a), &n));
	EQ(n, sizeof a);
	CHECK(is_mapped(&a, peer_ip, from));
	OK(getsockname(fd, SA(&a), &n));
	CHECK(is_mapped(&a, local_ip, port));
	talk(fd, "c");
	for (int i = 0; i < 2; i++) {
		int near = sock(SOCK_STREAM);
		OK(connect_to(near, i ? local_ip : ip_of("127.0.0.1"), port));
		put(near, i, 100);
		get(OK(accept(l, NULL, NULL)), i, 100);
	}
}

static int reusing(int option)
{
	int fd = sock(SOCK_STREAM);
	setopt(fd, SOL_SOCKET, option, 1);
	return fd;
}

static void bind_conflicts(void)
{
	char c;
	int l = reusing(SO_REUSEADDR), u = udp();
	OK(bind_to(l, local_ip, 0));
	OK(listen(l, 8));
	int port = port_of(l);
	ERR(bind_to(l, local_ip, 0), EINVAL);
	ERR(bind_to(reusing(SO_REUSEADDR), local_ip, port), EADDRINUSE);
	ERR(bind_to(sock(SOCK_STREAM), any_ip, port), EADDRINUSE);
	ERR(bind_to(sock(SOCK_DGRAM), any_ip, port_of(u)), EADDRINUSE);
	ERR(bind_to(sock(SOCK_STREAM), peer_ip, 0), EADDRNOTAVAIL);

	peer("connect c %d", port); /* a restart, with a connection left in TIME_WAIT */
	OK(close(OK(accept(l, NULL, NULL))));
	expect("0 eof", "sink c 0");
	peer("close c");
	OK(close(l));
	l = reusing(SO_REUSEADDR);
	OK(bind_to(l, local_ip, port));
	OK(listen(l, 8));
	peer("connect c %d; close c", port);
	EQ(read(OK(accept(l, NULL, NULL)), &c, 1), 0);

	int a = reusing(SO_REUSEPORT), b = reusing(SO_REUSEPORT);
	OK(bind_to(a, local_ip, 0));
	OK(listen(a, 8));
	OK(bind_to(b, local_ip, port_of(a)));
	OK(listen(b, 8));
	ERR(bind_to(sock(SOCK_STREAM), local_ip, port_of(a)), EADDRINUSE);

	int first = sock(SOCK_DGRAM), next = sock(SOCK_DGRAM); /* as the iperf3 server does */
	setopt(first, SOL_SOCKET, SO_REUSEADDR, 1);
	setopt(next, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(bind_to(first, any_ip, 0));
	OK(connect_to(first, peer_ip, peer("udp known")));
	OK(bind_to(next, any_ip, port = port_of(first)));
	peer("udp new; sendto known %d 1 10; sendto new %d 2 20", port, port);
	get_datagram(first, 1, 10);
	get_datagram(next, 2, 20);
}

/* What servers and benchmarks ask about an accepted socket. */
static void options_and_names(void)
{
	struct tcp_info info = { 0 };
	struct stat st;
	struct sockaddr_in a;
	char algorithm[16] = "";
	int l = listener(0);
	setopt(l, IPPROTO_TCP, TCP_NODELAY, 1);
	setopt(l, SOL_SOCKET, SO_KEEPALIVE, 1);
	int from = peer("connect c %d", port_of(l)), fd = OK(accept(l, NULL, NULL));
	CHECK(getopt_int(fd, IPPROTO_TCP, TCP_NODELAY) && getopt_int(fd, SOL_SOCKET, SO_KEEPALIVE));
	setopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, 77);
	EQ(getopt_int(fd, IPPROTO_TCP, TCP_KEEPIDLE), 77);
	setopt(fd, SOL_SOCKET, SO_SNDBUF, 40000);
	CHECK(getopt_int(fd, SOL_SOCKET, SO_SNDBUF) >= 40000);
	EQ(getopt_int(fd, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
	ERR(setsockopt(fd, IPPROTO_TCP, 9999, &(int){ 1 }, sizeof(int)), ENOPROTOOPT);
	OK(fstat(fd, &st));
	CHECK(S_ISSOCK(st.st_mode));
	talk(fd, "c");
	OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof info }));
	EQ(info.tcpi_state, TCP_ESTABLISHED);
	CHECK(info.tcpi_snd_mss >= 536 && getopt_int(fd, IPPROTO_TCP, TCP_MAXSEG) >= 536);
	OK(getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, algorithm,
		      &(socklen_t){ sizeof algorithm }));
	CHECK(algorithm[0]);
	socklen_t n = 4; /* a short buffer is not overrun, and the full length comes back */
	memset(&a, 0xaa, sizeof a);
	OK(getpeername(fd, SA(&a), &n));
	EQ(n, sizeof a);
	EQ(ntohs(a.sin_port), from);
	EQ(a.sin_addr.s_addr, 0xaaaaaaaa);
}

/* sendmmsg and recvmmsg keep boundaries, even of an empty datagram; MSG_TRUNC; FIONREAD. */
static void udp_batches_and_truncation(void)
{
	static const int sizes[] = { 1, 0, 1400, 33, 512 };
	static char bufs[8][1500];
	struct mmsghdr m[8];
	struct iovec v[8];
	int fd = udp(), port = port_of(fd), n = COUNT(sizes);
	OK(connect_to(fd, peer_ip, peer("udp u")));
	for (int i = 0; i < 8; i++) {
		v[i] = (struct iovec){ pat(i), i < n ? sizes[i] : 0 };
		m[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = v + i, .msg_iovlen = 1 } };
	}
	EQ(sendmmsg(fd, m, n, 0), n);
	for (int i = 0; i < n; i++) {
		EQ(m[i].msg_len, sizes[i]);
		expect(text("%d from %d", sizes[i], port), "sendto u %d %d %d; recvfrom u %d", port,
		       50 + i, sizes[i], i);
		v[i] = (struct iovec){ bufs[i], sizeof bufs[i] };
		m[i].msg_len = 9999;
	}
	EQ(recvmmsg(fd, m, n, 0, NULL), n);
	for (int i = 0; i < n; i++) {
		EQ(m[i].msg_len, sizes[i]);
		same(bufs[i], 50 + i, sizes[i]);
	}
	peer("sendto u %d 0 300 2", port);
	readable(fd);
	EQ(ioctl_int(fd, FIONREAD), 300); /* the next datagram, not the sum */
	EQ(recv(fd, bufs[0], 10, MSG_TRUNC), 300);
	same(bufs[0], 0, 10);
	get_datagram(fd, 300, 300);
}

static void udp_refused(void)
{
	char c;
	int fd = sock(SOCK_DGRAM), tries = 0;
	ssize_t r;
	OK(connect_to(fd, peer_ip, peer("deadport udp")));
	set_timeout(fd, SO_RCVTIMEO, 1200);
	do /* the peer's kernel limits the rate of its ICMP errors */
		r = send(fd, "x", 1, 0) < 0 ? -1 : recv(fd, &c, 1, 0);
	while (r < 0 && errno == EAGAIN && ++tries < 6);
	ERR(r, ECONNREFUSED);
	ERR(recv(fd, &c, 1, MSG_DONTWAIT), EAGAIN);
}

static void udp_fragments(void)
{
	static const int sizes[] = { 1472, 1473, 4000, 9001, 30000 };
	int fd = udp(), port = port_of(fd), far = peer("udp u");
	for (int i = 0; i < COUNT(sizes); i++) {
		EQ(send_to(fd, i, sizes[i], peer_ip, far), sizes[i]);
		expect(text("%d from %d", sizes[i], port), "recvfrom u %d", i);
		peer("sendto u %d %d %d", port, 100 + i, sizes[i]);
		get_datagram(fd, 100 + i, sizes[i]);
	}
}

static int subscriber(const char *group, int port)
{
	int fd = sock(SOCK_DGRAM);
	setopt(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(bind_to(fd, ip_of(group), port));
	join(fd, IP_ADD_MEMBERSHIP, group);
	return fd;
}

/* Each receiver gets each datagram once, also after the other has gone, and none of another group.
 */
static void multicast_two_receivers(void)
{
	int a = subscriber("239.255.71.1", 0), port = port_of(a);
	int b = subscriber("239.255.71.1", port), other = subscriber("239.255.71.2", port);
	peer("udp u; pause 100; sendto u %d 0 200 10 239.255.71.1; sendto u %d 5 77 1 239.255.71.2",
	     port, port);
	for (int i = 0; i < 10; i++) {
		get_datagram(a, i * 200, 200);
		get_datagram(b, i * 200, 200);
	}
	get_datagram(other, 5, 77);
	OK(close(a));
	peer("sendto u %d 3000 100 3 239.255.71.1", port);
	for (int i = 0; i < 3; i++)
		get_datagram(b, 3000 + i * 100, 100);
	EQ(polled(b, POLLIN, QUIET_MS), 0);
	EQ(polled(other, POLLIN, 0), 0);
}

#define CASE(fn)        \
	{               \
#fn, fn \
	}
static const struct {
	const char *name;
	void (*fn)(void);
} cases[] = {
	CASE(epoll_edge_rearm),
	CASE(epoll_oneshot),
	CASE(epoll_nested),
	CASE(mixed_descriptors),
	CASE(connect_nonblocking),
	CASE(signal_restart),
	CASE(receive_timeout),
	CASE(peek_waitall_fionread),
	CASE(reset_and_sigpipe),
	CASE(half_close),
	CASE(close_fin_or_reset),
	CASE(data_survives_exit),
	CASE(fork_workers_accept),
	CASE(exec_inherits_socket),
	CASE(dup2_shares_and_replaces),
	CASE(close_from_another_thread),
	CASE(close_all_descriptors),
	CASE(pass_socket_drop_root),
	CASE(writev_and_sendfile),
	CASE(stdio_fortify_syscall),
	CASE(zero_window_send),
	CASE(sleeping_receiver),
	CASE(thousand_connections),
	CASE(dual_stack_listener),
	CASE(bind_conflicts),
	CASE(options_and_names),
	CASE(udp_batches_and_truncation),
	CASE(udp_refused),
	CASE(udp_fragments),
	CASE(multicast_two_receivers),
};

/* --------------------------------------------------------------- the runner */

static int run(int i, int seconds)
{
	siginfo_t end = { 0 };
	int late = 0;
	memset(sh, 0, sizeof *sh);
	fflush(stdout);
	pid_t pid = fork();
	if (pid < 0) {
		printf("FAIL %s: fork: %s\n", cases[i].name, strerror(errno));
		return 0;
	}
	if (!pid) {
		sigset_t none;
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		signal(SIGPIPE, SIG_DFL);
		setpgid(0, 0);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		cases[i].fn();
		sh->done = 1;
		exit(0);
	}
	setpgid(pid, pid);
	for (long limit = now_ms() + seconds * 1000L; !sh->failed; nap(10)) {
		if (waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT) || end.si_pid)
			break;
		if ((late = now_ms() > limit))
			break;
	}
	if (sh->failed)
		nap(200);    /* let it finish writing why */
	kill(-pid, SIGKILL); /* the case's own process group, with whatever it left behind */
	waitpid(pid, NULL, 0);
	if (sh->failed)
		printf("FAIL %s: %s\n", cases[i].name, sh->why);
	else if (late)
		printf("FAIL %s: still running after %d s, near line %d\n", cases[i].name, seconds,
		       sh->line);
	else if (end.si_code != CLD_EXITED || end.si_status || !sh->done)
		printf("FAIL %s: ended with %s %d near line %d\n", cases[i].name,
		       end.si_code == CLD_EXITED ? "status" : "signal", end.si_status, sh->line);
	else {
		printf("ok %s\n", cases[i].name);
		return 1;
	}
	return 0;
}

static int find(const char *name)
{
	for (int i = 0; i < COUNT(cases); i++)
		if (!strcmp(name, cases[i].name))
			return i;
	return -1;
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "--after-exec"))
		return after_exec(argv[2]);
	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (int i = 0; i < COUNT(cases); i++)
			puts(cases[i].name);
		return 0;
	}
	if (argc < 3 || inet_pton(AF_INET, argv[1], &local_ip) != 1 ||
	    inet_pton(AF_INET, argv[2], &peer_ip) != 1 || local_ip.s_addr == peer_ip.s_addr) {
		fputs("usage: socket-cases LOCAL_IP PEER_IP [NAME...]   (IPv4 addresses of two hosts)\n       socket-cases --list\n",
		      stderr);
		return 2;
	}
	for (int a = 3; a < argc; a++)
		if (find(argv[a]) < 0) {
			fprintf(stderr, "cases: no case named %s\n", argv[a]);
			return 2;
		}
	if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
		snprintf(self, sizeof self, "%s", argv[0]);
	sh = mmap(NULL, sizeof *sh, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (sh == MAP_FAILED) {
		perror("cases: mmap");
		return 2;
	}
	uint32_t x = 1;
	for (size_t i = 0; i < sizeof stream; i++)
		stream[i] = i < PERIOD ? (x = x * 1103515245u + 12345) >> 24 : stream[i - PERIOD];
	signal(SIGCHLD, SIG_DFL);

	const char *limit = getenv("CASES_TIMEOUT");
	int seconds = limit && number(limit) > 0 ? number(limit) : 40;
	int total = argc > 3 ? argc - 3 : COUNT(cases), passed = 0;
	for (int i = 0; i < total; i++)
		passed += run(argc > 3 ? find(argv[3 + i]) : i, seconds);
	printf("%d passed, %d failed\n", passed, total - passed);
	return passed != total;
}
