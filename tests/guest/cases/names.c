// SPDX-License-Identifier: MIT
/* Addresses, ports and options. */
#include <linux/sockios.h>

#include "kit.h"

/* One [::] listener serves the peer, this host's own address and loopback. */
CASE(dual_stack_listener, InSegs OutSegs ActiveOpens PassiveOpens)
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

CASE(bind_conflicts)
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
CASE(options_and_names)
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

CASE(mapped_client)
{
	int fd = OK(socket(AF_INET6, SOCK_STREAM, 0)), port = peer("listen l");
	struct sockaddr_in6 to = mapped(peer_ip, port), name;
	socklen_t n = sizeof name;

	ERR(connect_to(fd, peer_ip, port), EINVAL);
	OK(connect(fd, SA(&to), sizeof to));
	int from = peer("accept a l");
	OK(getsockname(fd, SA(&name), &n));
	CHECK(n == sizeof name && is_mapped(&name, local_ip, from));
	OK(getpeername(fd, SA(&name), &n));
	CHECK(is_mapped(&name, peer_ip, port));
	talk(fd, "a");
	OK(shutdown(fd, SHUT_WR));
	expect("0 eof", "sink a 0");
}

CASE(mapped_datagrams)
{
	int fd = OK(socket(AF_INET6, SOCK_DGRAM, 0)), far = peer("udp u");
	struct sockaddr_in6 to = mapped(peer_ip, far), from;
	socklen_t n = sizeof from;
	char buf[100];

	EQ(sendto(fd, pat(0), 10, 0, SA(&to), sizeof to), 10);
	EQ(send_to(fd, 0, 20, peer_ip, far), 20);
	int port = port_of(fd);
	expect(text("10 from %d", port), "recvfrom u 0");
	expect(text("20 from %d", port), "recvfrom u 0");
	peer("sendto u %d 0 30 2", port);
	EQ(recvfrom(fd, buf, sizeof buf, 0, SA(&from), &n), 30);
	CHECK(n == sizeof from && is_mapped(&from, peer_ip, far));
	memset(&from, 0, sizeof from);
	EQ(syscall(SYS_recvfrom, fd, buf, sizeof buf, 0, &from, &n), 30);
	CHECK(n == sizeof from && is_mapped(&from, peer_ip, far));

	join(fd, IP_ADD_MEMBERSHIP, "239.255.71.9");
	peer("sendto u %d 5 40 1 239.255.71.9", port);
	get_datagram(fd, 5, 40);
	OK(connect(fd, SA(&to), sizeof to));
	put(fd, 0, 50);
	expect(text("50 from %d", port), "recvfrom u 0");
	ERR(sendto(udp(), buf, 1, 0, SA(&to), sizeof to), EAFNOSUPPORT);
}

static int wildcard6(int type, int only, int port)
{
	struct sockaddr_in6 any = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	int fd = OK(socket(AF_INET6, type, 0));

	setopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, only);
	OK(bind(fd, SA(&any), sizeof any));
	if (type == SOCK_STREAM)
		OK(listen(fd, 8));
	return fd;
}

/* True IPv6 reaches a dual-stack socket too, and a socket that is IPv6's alone gets no IPv4. */
CASE(true_ipv6, InSegs OutSegs ActiveOpens PassiveOpens)
{
	int l = wildcard6(SOCK_STREAM, 0, 0), u = wildcard6(SOCK_DGRAM, 0, 0);
	struct sockaddr_in6 to = { AF_INET6, htons(port_of(l)), .sin6_addr = in6addr_loopback },
			    from;
	int client = OK(socket(AF_INET6, SOCK_STREAM, 0)), sender = wildcard6(SOCK_DGRAM, 0, 0);
	socklen_t n = sizeof from;
	char buf[100];

	OK(connect(client, SA(&to), sizeof to));
	int server = OK(accept(l, SA(&from), &n));
	CHECK(IN6_IS_ADDR_LOOPBACK(&from.sin6_addr));
	put(client, 0, 10);
	get(server, 0, 10);

	to.sin6_port = htons(port_of(u));
	EQ(sendto(sender, pat(0), 20, 0, SA(&to), sizeof to), 20);
	EQ(recvfrom(u, buf, sizeof buf, 0, SA(&from), &n), 20);
	CHECK(IN6_IS_ADDR_LOOPBACK(&from.sin6_addr));
	struct sockaddr_in6 far = mapped(peer_ip, peer("udp u"));
	OK(connect(u, SA(&far), sizeof far));
	OK(connect(u, &(struct sockaddr){ .sa_family = AF_UNSPEC }, sizeof(struct sockaddr)));
	OK(connect(u, SA(&from), sizeof from));
	put(u, 0, 30);
	get_datagram(sender, 0, 30);

	int port = port_of(wildcard6(SOCK_STREAM, 1, 0));
	expect("refused", "connect a %d", port);
}

static int sharing_listener(int port)
{
	int fd = reusing(SO_REUSEPORT);

	OK(bind_to(fd, any_ip, port));
	OK(listen(fd, 64));
	OK(fcntl(fd, F_SETFL, O_NONBLOCK));
	return fd;
}

/* Takes the connections that are waiting, each of which has sent its 8 bytes. */
static int take_all(int l)
{
	int count = 0;

	while (polled(l, POLLIN, 200)) {
		get(OK(accept(l, NULL, NULL)), 0, 8);
		count++;
	}
	return count;
}

static void call_in(int port, int count)
{
	for (int i = 0; i < count; i++)
		peer("connect c %d; send c 0 8; acked c", port);
}

/* Another program's listener, which reports its count as its status once its input ends. */
ROLE(sharing_worker)
{
	int l = sharing_listener(number(arguments[0]));
	char c = 0;

	EQ(write(STDIN_FILENO, &c, 1), 1);
	EQ(read(STDIN_FILENO, &c, 1), 0);
	return take_all(l);
}

/* Each listener gets some, and those that have not been accepted outlive changes to the group. */
CASE(reuseport_shares)
{
	int first = sharing_listener(0), port = port_of(first), ends[2], status;
	char c;

	OK(fcntl(first, F_SETFD, FD_CLOEXEC));
	peer("connect early %d", port);
	int second = sharing_listener(port);
	OK(fcntl(second, F_SETFD, FD_CLOEXEC));
	OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	pid_t pid = OK(fork());
	if (!pid) {
		OK(dup2(ends[1], STDIN_FILENO));
		OK(execl(self, self, "--role", "sharing_worker", text("%d", port), NULL));
	}
	EQ(read(ends[0], &c, 1), 1);
	peer("send early 0 8; acked early");
	call_in(port, 48);
	OK(close(ends[0]));
	EQ(waitpid(pid, &status, 0), pid);
	int a = take_all(first), b = take_all(second), theirs = WEXITSTATUS(status);
	CHECK(a > 1 && b && theirs);
	EQ(a + b + theirs, 49);

	OK(close(first));
	call_in(port, 8);
	EQ(take_all(second), 8);
}

CASE(defer_accept)
{
	int l = sock(SOCK_STREAM);

	setopt(l, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
	OK(bind_to(l, local_ip, 0));
	OK(listen(l, 8));
	peer("connect quiet %d; connect talks %d", port_of(l), port_of(l));
	EQ(polled(l, POLLIN, QUIET_MS), 0);
	peer("send talks 0 8");
	get(OK(accept(l, NULL, NULL)), 0, 8);
	readable(l);
	talk(OK(accept(l, NULL, NULL)), "quiet");
}

static struct tcp_info info_of(int fd)
{
	struct tcp_info info;
	socklen_t n = sizeof info;

	OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &n));
	return info;
}

CASE(answers_describe_the_connection)
{
	int fd = dial_narrow("a"), l = listener(0), mss = getopt_int(fd, IPPROTO_TCP, TCP_MAXSEG);

	talk(fd, "a");
	struct tcp_info info = info_of(fd);
	EQ(info.tcpi_state, TCP_ESTABLISHED);
	CHECK(mss > 1000 && mss <= 1460);
	EQ(info.tcpi_snd_mss, mss);
	EQ(info.tcpi_pmtu, 1500);
	EQ(getopt_int(fd, IPPROTO_IP, IP_MTU), 1500);
	CHECK(info.tcpi_rtt && info.tcpi_rto >= 200000 && info.tcpi_snd_cwnd >= 10);
	CHECK(info.tcpi_options & TCPI_OPT_SACK);

	int n = fill(fd);
	CHECK(ioctl_int(fd, SIOCOUTQNSD) > 0 && ioctl_int(fd, SIOCOUTQ) < n);
	peer("connect c %d", port_of(l));
	readable(l);
	EQ(info_of(l).tcpi_unacked, 1);
}

/* Each connection from this host is an edge of its own, as those from the peer are. */
CASE(edges_from_loopback, InSegs OutSegs ActiveOpens PassiveOpens)
{
	int l = sock(SOCK_STREAM), ep = OK(epoll_create1(0));

	OK(bind_to(l, any_ip, 0));
	OK(listen(l, 8));
	watch(ep, EPOLL_CTL_ADD, l, EPOLLIN | EPOLLET, 1);
	for (int i = 0; i < 3; i++) {
		OK(connect_to(sock(SOCK_STREAM), ip_of("127.0.0.1"), port_of(l)));
		EQ(event(ep, 1), EPOLLIN);
		no_event(ep);
	}
}

/* Both may bind, but only one may listen. The other stays usable, and takes nothing from it. */
CASE(second_listen_fails)
{
	int first = sock(SOCK_STREAM), second = sock(SOCK_STREAM);

	setopt(first, SOL_SOCKET, SO_REUSEADDR, 1);
	setopt(second, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(bind_to(first, local_ip, 0));
	OK(bind_to(second, local_ip, port_of(first)));
	OK(listen(first, 16));
	ERR(listen(second, 16), EADDRINUSE);
	for (int i = 0; i < 8; i++) {
		peer("connect c %d", port_of(first));
		talk(OK(accept(first, NULL, NULL)), "c");
	}
	OK(connect_to(second, peer_ip, peer("listen l")));
	peer("accept c l");
	talk(second, "c");
}
