// SPDX-License-Identifier: MIT
#define KIT_ITSELF
#include "kit.h"

struct board *sh;
struct in_addr local_ip, peer_ip, any_ip;
char self[PATH_MAX];
unsigned char stream[PERIOD + MAX_IO];
atomic_int hits;

static __thread const char *this_file = "";
static __thread int this_line;

void step(const char *file, int line)
{
	sh->file = this_file = file;
	sh->line = this_line = line;
}

void fail(const char *fmt, ...)
{
	if (!atomic_exchange(&sh->failed, 1)) {
		va_list ap;
		int n = snprintf(sh->why, sizeof sh->why, "%s:%d: ", this_file, this_line);
		va_start(ap, fmt);
		vsnprintf(sh->why + n, sizeof sh->why - n, fmt, ap);
		va_end(ap);
		if (sh->done < 0)
			dprintf(STDERR_FILENO, "%s\n", sh->why);
	}
	_exit(1);
}

long need_ok(long r, const char *what)
{
	if (r < 0)
		fail("%s: %s", what, strerror(errno));
	return r;
}

void need_eq(long r, long want, const char *what)
{
	if (r != want)
		fail("%s is %ld, want %ld%s%s", what, r, want, r == -1 ? ": " : "",
		     r == -1 ? strerror(errno) : "");
}

void need_err(long r, int want, const char *what)
{
	if (r != -1 || errno != want)
		fail("%s is %ld (%s), want -1 (%s)", what, r,
		     r == -1 ? strerror(errno) : "no error", strerror(want));
}

int number(const char *digits)
{
	return (int)strtol(digits, NULL, 10);
}

long now_ms(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000L + t.tv_nsec / 1000000;
}

void nap(int ms)
{
	struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
	while (nanosleep(&t, &t) && errno == EINTR)
		;
}

unsigned char *pat(long off)
{
	return stream + off % PERIOD;
}

struct sockaddr_in addr(struct in_addr ip, int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr = ip };
}

struct in_addr ip_of(const char *text)
{
	return (struct in_addr){ inet_addr(text) };
}

struct sockaddr_in6 mapped(struct in_addr ip, int port)
{
	struct sockaddr_in6 a = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	a.sin6_addr.s6_addr[10] = a.sin6_addr.s6_addr[11] = 0xff;
	memcpy(a.sin6_addr.s6_addr + 12, &ip, 4);
	return a;
}

int is_mapped(const struct sockaddr_in6 *a, struct in_addr ip, int port)
{
	struct sockaddr_in6 b = mapped(ip, port);
	return a->sin6_family == AF_INET6 && a->sin6_port == b.sin6_port &&
	       !memcmp(&a->sin6_addr, &b.sin6_addr, 16);
}

int bind_to(int fd, struct in_addr ip, int port)
{
	struct sockaddr_in a = addr(ip, port);
	return bind(fd, SA(&a), sizeof a);
}

int connect_to(int fd, struct in_addr ip, int port)
{
	struct sockaddr_in a = addr(ip, port);
	return connect(fd, SA(&a), sizeof a);
}

ssize_t send_to(int fd, long off, size_t n, struct in_addr ip, int port)
{
	struct sockaddr_in a = addr(ip, port);
	return sendto(fd, pat(off), n, 0, SA(&a), sizeof a);
}

int sock(int type)
{
	return OK(socket(AF_INET, type, 0));
}

void setopt(int fd, int level, int name, int v)
{
	OK(setsockopt(fd, level, name, &v, sizeof v));
}

int getopt_int(int fd, int level, int name)
{
	int v = -1;
	socklen_t n = sizeof v;
	OK(getsockopt(fd, level, name, &v, &n));
	return v;
}

void set_timeout(int fd, int name, int ms)
{
	struct timeval t = { ms / 1000, ms % 1000 * 1000 };
	OK(setsockopt(fd, SOL_SOCKET, name, &t, sizeof t));
}

int ioctl_int(int fd, unsigned long request)
{
	int v = -1;
	OK(ioctl(fd, request, &v));
	return v;
}

int port_of(int fd)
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
	return answer;
}

const char *peer_says(const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	const char *answer = vpeer(fmt, ap);
	va_end(ap);
	return answer;
}

int peer(const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	const char *answer = vpeer(fmt, ap);
	va_end(ap);
	if (!strcmp(answer, "refused") || !strncmp(answer, "error", 5))
		fail("the peer says: %s", answer);
	return number(answer);
}

void expect(const char *want, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	const char *answer = vpeer(fmt, ap);
	va_end(ap);
	if (strcmp(answer, want))
		fail("peer saw \"%s\", want \"%s\"", answer, want);
}

const char *text(const char *fmt, ...)
{
	static char out[64];
	va_list ap;
	va_start(ap, fmt);
	vsnprintf(out, sizeof out, fmt, ap);
	va_end(ap);
	return out;
}

int tcp_to(int port)
{
	int fd = sock(SOCK_STREAM);
	OK(connect_to(fd, peer_ip, port));
	return fd;
}

int dial(const char *name)
{
	int fd = tcp_to(peer("listen dial"));
	peer("accept %s dial", name);
	return fd;
}

int dial_narrow(const char *name)
{
	int fd = tcp_to(peer("listen dial 4096"));
	peer("accept %s dial", name);
	return fd;
}

int listener(int flags)
{
	int fd = sock(SOCK_STREAM | flags);
	OK(bind_to(fd, local_ip, 0));
	OK(listen(fd, 1024));
	return fd;
}

int udp(void)
{
	int fd = sock(SOCK_DGRAM);
	OK(bind_to(fd, local_ip, 0));
	return fd;
}

void join(int fd, int how, const char *group)
{
	struct ip_mreq m = { ip_of(group), local_ip };
	OK(setsockopt(fd, IPPROTO_IP, how, &m, sizeof m));
}

int polled(int fd, int events, int ms)
{
	struct pollfd p = { fd, events, 0 };
	OK(poll(&p, 1, ms));
	return p.revents;
}

void readable(int fd)
{
	if (!(polled(fd, POLLIN, LONG_MS) & POLLIN))
		fail("poll never showed the descriptor readable");
}

void same(const void *p, long off, size_t n)
{
	if (memcmp(p, pat(off), n))
		fail("wrong bytes in the %zu at stream offset %ld", n, off);
}

void put(int fd, long off, size_t n)
{
	EQ(write(fd, pat(off), n), n);
}

void get(int fd, long off, size_t n)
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

void get_datagram(int fd, long off, size_t n)
{
	static char buf[65536];
	readable(fd);
	EQ(recv(fd, buf, sizeof buf, MSG_DONTWAIT), n);
	same(buf, off, n);
}

void talk(int fd, const char *name)
{
	put(fd, 7, 300);
	expect("300 full", "send %s 900 200; sink %s 7 300", name, name);
	get(fd, 900, 200);
}

int fill(int fd)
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

void watch(int ep, int op, int fd, uint32_t events, uint64_t tag)
{
	struct epoll_event e = { events, { .u64 = tag } };
	OK(epoll_ctl(ep, op, fd, &e));
}

int set_with(int fd, uint32_t events, uint64_t tag)
{
	int ep = OK(epoll_create1(0));

	watch(ep, EPOLL_CTL_ADD, fd, events, tag);
	return ep;
}

int event(int ep, uint64_t tag)
{
	struct epoll_event e[4];
	EQ(epoll_wait(ep, e, 4, LONG_MS), 1);
	EQ(e[0].data.u64, tag);
	return e[0].events;
}

void no_event(int ep)
{
	struct epoll_event e;
	EQ(epoll_wait(ep, &e, 1, QUIET_MS), 0);
}

void reap(pid_t pid)
{
	int status;
	EQ(waitpid(pid, &status, 0), pid);
	if (status)
		fail("child ended with %s %d", WIFEXITED(status) ? "status" : "signal",
		     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

pid_t spawn_role(const char *name, int fd)
{
	char *arguments[] = { self, "--role", (char *)name, NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, 3);
	EQ(posix_spawn(&pid, self, &actions, NULL, arguments, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

int await_note(int i)
{
	for (long end = now_ms() + LONG_MS; !sh->note[i]; nap(5))
		if (sh->failed || now_ms() > end)
			fail("the other process or thread never got there");
	return sh->note[i];
}

pthread_t thread(void *(*fn)(void *), intptr_t arg)
{
	pthread_t t;
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	EQ(pthread_create(&t, NULL, fn, (void *)arg), 0);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return t;
}

intptr_t finish(pthread_t t)
{
	void *r;
	EQ(pthread_join(t, &r), 0);
	return (intptr_t)r;
}

void count_signal(int sig)
{
	(void)sig, hits++;
}

void handle(int sig, int flags)
{
	struct sigaction a = { .sa_handler = count_signal, .sa_flags = flags };
	hits = 0;
	OK(sigaction(sig, &a, NULL));
}

void ticks(int ms)
{
	struct itimerval t = { { 0, ms * 1000 }, { 0, ms * 1000 } };
	OK(setitimer(ITIMER_REAL, &t, NULL));
}

void *after_signals(void *command)
{
	while (hits < 4)
		nap(10);
	peer("%s", (const char *)command);
	return NULL;
}

int scratch_file(long off, size_t n)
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

void allow_files(rlim_t n)
{
	struct rlimit r;
	OK(getrlimit(RLIMIT_NOFILE, &r));
	if (r.rlim_cur < n) {
		r.rlim_cur = n;
		r.rlim_max = r.rlim_max < n ? n : r.rlim_max;
		OK(setrlimit(RLIMIT_NOFILE, &r));
	}
}

void drop_root(void)
{
	/* EINVAL: a user namespace that has no such user */
	if (!geteuid() && (setgid(65534) || setuid(65534)) && errno != EINVAL)
		fail("dropping root: %s", strerror(errno));
}

int pass_fd(int channel, int fd)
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

int echo(int in, int out)
{
	char buf[4096];
	ssize_t n;
	while ((n = read(in, buf, sizeof buf)) > 0)
		if (write(out, buf, n) != n)
			return 3;
	return n ? 4 : 0;
}
