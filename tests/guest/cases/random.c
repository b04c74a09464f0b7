// SPDX-License-Identifier: MIT
/*
 * `socket-cases --role random_calls LOCAL_IP PEER_IP FIRST LAST STEPS PORT` makes a random sequence
 * of socket calls for each seed from FIRST to LAST, and prints what each returned. It judges
 * nothing: test_random_calls.py compares its output on tickwire with its output on Linux. So
 * nothing printed may depend on time or on a port's number, and the network settles after each
 * step. Seed n may bind PORT + n.
 */
#include <linux/sockios.h>
#include <netinet/ip_icmp.h>

#include "kit.h"

#define SLOTS	  4
#define PICK(...) pick((const int[]){ __VA_ARGS__ }, COUNT(((const int[]){ __VA_ARGS__ })))

static struct slot {
	int fd, type, family;
	int far; /* the peer knows the far end of its connection as cN */
} slots[SLOTS];

static uint64_t state;
static int set, live_port, dead_port, udp_port, dead_udp_port, own_port, far_ends, pinger, file;

static int below(int limit)
{
	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (int)((state >> 33) % limit);
}

static int pick(const int *choices, int count)
{
	return choices[below(count)];
}

static long show(long result)
{
	if (result < 0)
		printf(" = %s", strerrorname_np(errno));
	else
		printf(" = %ld", result);
	return result;
}

static socklen_t name_for(const struct slot *slot, struct in_addr ip, int port, void *name)
{
	struct sockaddr_in6 six = mapped(ip, port);
	struct sockaddr_in four = addr(ip, port);

	if (slot->family == AF_INET) {
		memcpy(name, &four, sizeof four);
		return sizeof four;
	}
	if (!ip.s_addr)
		six.sin6_addr = in6addr_any;
	memcpy(name, &six, sizeof six);
	return sizeof six;
}

static void show_name(const struct sockaddr_in6 *name, socklen_t bytes)
{
	char ip[INET6_ADDRSTRLEN] = "";

	if (bytes)
		inet_ntop(name->sin6_family,
			  name->sin6_family == AF_INET
				  ? (const void *)&((const struct sockaddr_in *)name)->sin_addr
				  : (const void *)&name->sin6_addr,
			  ip, sizeof ip);
	printf(" name %u %s%s", bytes, ip, bytes && name->sin6_port ? ":port" : "");
}

/* An ICMP echo passes the driver behind every earlier frame, as the control line does the stack. */
static void settle(void)
{
	struct icmphdr echo = { .type = ICMP_ECHO, .checksum = (uint16_t)~ICMP_ECHO };
	struct sockaddr_in to = addr(peer_ip, 0);
	unsigned char reply[256];

	for (int round = 0; round < 2; round++) {
		peer("hurry");
		OK(sendto(pinger, &echo, sizeof echo, 0, SA(&to), sizeof to));
		do
			OK(recv(pinger, reply, sizeof reply, 0));
		while (reply[sizeof(struct iphdr)] != ICMP_ECHOREPLY);
	}
}

/* Blocking calls give up soon, and no write waits for the ACK of the last. */
static void adopt(struct slot *slot, int fd, int type, int family)
{
	if (slot->fd >= 0)
		OK(close(slot->fd));
	*slot = (struct slot){ fd, type, family, 0 };
	set_timeout(fd, SO_RCVTIMEO, 1);
	if (type == SOCK_STREAM)
		setopt(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

static void do_socket(struct slot *slot)
{
	int type = PICK(SOCK_STREAM, SOCK_STREAM, SOCK_DGRAM), flags = PICK(0, SOCK_NONBLOCK);
	int family = PICK(AF_INET, AF_INET, AF_INET6);

	printf("socket family %d type %d flags %#x", family, type, flags);
	adopt(slot, OK(socket(family, type | flags, 0)), type, family);
}

static void do_dup(struct slot *slot)
{
	struct slot *from = &slots[below(SLOTS)];

	printf("dup2 from %d", (int)(from - slots));
	OK(dup2(from->fd, slot->fd));
	*slot = (struct slot){ slot->fd, from->type, from->family, from->far };
}

static void do_bind(struct slot *slot)
{
	struct in_addr ips[] = { local_ip, local_ip, any_ip, any_ip, peer_ip };
	int which = below(COUNT(ips)), port = PICK(0, own_port);
	struct sockaddr_in6 name;
	socklen_t bytes = name_for(slot, ips[which], port, &name);

	printf("bind %s%s", inet_ntoa(ips[which]), port ? ":own" : "");
	show(bind(slot->fd, SA(&name), bytes));
}

static void do_listen(struct slot *slot)
{
	printf("listen");
	show(listen(slot->fd, 16));
}

static void do_connect(struct slot *slot)
{
	int tcp = slot->type == SOCK_STREAM, how = PICK(0, 0, 0, 0, 0, 1, 2, 3);
	int port = how == 1 ? (tcp ? dead_port : dead_udp_port) : tcp ? live_port : udp_port;
	struct sockaddr_in6 name;
	socklen_t bytes = name_for(slot, peer_ip, port, &name);

	printf("connect %s", (const char *[]){ "live", "dead", "unspecified", "short" }[how]);
	if (how == 2)
		name.sin6_family = AF_UNSPEC;
	if ((show(connect(slot->fd, SA(&name), how == 3 ? 8 : bytes)) && errno != EINPROGRESS) ||
	    how || !tcp)
		return;
	settle();
	if (strncmp(peer_says("within 1; accept c%d live", ++far_ends), "error", 5) != 0)
		slot->far = far_ends;
}

static void do_accept(struct slot *slot)
{
	struct slot *to = &slots[below(SLOTS)];
	int flags = PICK(0, SOCK_NONBLOCK), family = slot->family;
	struct sockaddr_in6 name = { 0 };
	socklen_t bytes = sizeof name;
	int fd = accept4(slot->fd, SA(&name), &bytes, flags);

	printf("accept to %d flags %#x", (int)(to - slots), flags);
	if (show(fd < 0 ? fd : 0))
		return;
	show_name(&name, bytes);
	adopt(to, fd, SOCK_STREAM, family);
	to->far = peer("rename %d c%d", ntohs(name.sin6_port), far_ends + 1) ? ++far_ends : 0;
}

static void do_send(struct slot *slot)
{
	int call = below(5), bytes = PICK(0, 1, 100, 100, 1400, 1400);
	int flags = PICK(0, 0, MSG_DONTWAIT, MSG_NOSIGNAL, MSG_EOR);
	int port = PICK(udp_port, udp_port, udp_port, dead_udp_port);
	unsigned char *data = pat(below(PERIOD));
	struct iovec parts[] = { { data, bytes / 2 },
				 { data, 0 },
				 { data + 9, bytes - bytes / 2 } };
	struct sockaddr_in6 name;
	socklen_t name_bytes = name_for(slot, peer_ip, port, &name);

	printf("%s %d flags %#x",
	       (const char *[]){ "write", "writev", "send", "sendto", "sendmsg" }[call], bytes,
	       flags);
	hits = 0;
	show(call == 0	 ? write(slot->fd, data, bytes)
	     : call == 1 ? writev(slot->fd, parts, COUNT(parts))
	     : call == 2 ? send(slot->fd, data, bytes, flags)
	     : call == 3 ? sendto(slot->fd, data, bytes, flags, SA(&name), name_bytes)
			 : sendmsg(slot->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 3 },
				   flags));
	printf("%s", hits ? " SIGPIPE" : "");
}

static void do_receive(struct slot *slot)
{
	int call = below(5), bytes = PICK(0, 1, 60, 2000, 2000);
	int flags = PICK(0, 0, 0, MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL, MSG_TRUNC,
			 MSG_PEEK | MSG_TRUNC, MSG_PEEK | MSG_WAITALL, MSG_OOB, MSG_ERRQUEUE);
	unsigned char data[2000] = { 0 };
	struct iovec parts[] = { { data, bytes / 2 }, { data + bytes / 2, bytes - bytes / 2 } };
	struct sockaddr_in6 name = { 0 };
	struct msghdr header = { &name, sizeof name, parts, COUNT(parts), NULL, 0, 0 };
	uint32_t sum = 0;

	printf("%s %d flags %#x",
	       (const char *[]){ "read", "readv", "recv", "recvfrom", "recvmsg" }[call], bytes,
	       flags);
	if (show(call == 0   ? read(slot->fd, data, bytes)
		 : call == 1 ? readv(slot->fd, parts, COUNT(parts))
		 : call == 2 ? recv(slot->fd, data, bytes, flags)
		 : call == 3
			 ? recvfrom(slot->fd, data, bytes, flags, SA(&name), &header.msg_namelen)
			 : recvmsg(slot->fd, &header, flags)) < 0)
		return;
	for (size_t i = 0; i < sizeof data; i++)
		sum = sum * 31 + data[i];
	printf(" sum %x flags %#x", sum, header.msg_flags);
	if (call >= 3)
		show_name(&name, header.msg_namelen);
}

static void do_other_transfer(struct slot *slot)
{
	int call = below(3), bytes = PICK(0, 100, 1400);
	unsigned char data[2][700];
	struct iovec parts[] = { { data[0], bytes / 2 }, { data[1], bytes / 2 } };
	struct mmsghdr messages[] = { { .msg_hdr = { .msg_iov = parts, .msg_iovlen = 1 } },
				      { .msg_hdr = { .msg_iov = parts + 1, .msg_iovlen = 1 } } };
	off_t offset = PICK(0, 1950, 2000);

	printf("%s %d", (const char *[]){ "sendfile", "sendmmsg", "recvmmsg" }[call], bytes);
	memset(data, 1, sizeof data);
	hits = 0;
	/* A second message would race with the answer to the first. */
	show(call == 0	 ? sendfile(slot->fd, file, &offset, bytes)
	     : call == 1 ? sendmmsg(slot->fd, messages, 1, 0)
			 : recvmmsg(slot->fd, messages, 2, PICK(0, MSG_WAITFORONE), NULL));
	printf(" offset %ld lengths %u %u%s", (long)offset, messages[0].msg_len,
	       messages[1].msg_len, hits ? " SIGPIPE" : "");
}

static void do_shutdown(struct slot *slot)
{
	int how = PICK(SHUT_RD, SHUT_WR, SHUT_WR, SHUT_RDWR, 7);

	printf("shutdown %d", how);
	show(shutdown(slot->fd, how));
}

static void do_name(struct slot *slot)
{
	struct sockaddr_in6 name = { 0 };
	socklen_t bytes = sizeof name;
	int far = below(2);

	printf("%s", far ? "getpeername" : "getsockname");
	if (!show(far ? getpeername(slot->fd, SA(&name), &bytes)
		      : getsockname(slot->fd, SA(&name), &bytes)))
		show_name(&name, bytes);
}

static void do_ask(struct slot *slot)
{
	int option = PICK(SO_ERROR, SO_ERROR, SO_ACCEPTCONN, SO_KEEPALIVE, -1, -1, -2), value = 0;

	printf("ask %d", option);
	if (option == -1)
		show(ioctl(slot->fd, SIOCINQ, &value));
	else if (option == -2) /* its first byte is the state */
		show(getsockopt(slot->fd, IPPROTO_TCP, TCP_INFO, &value, &(socklen_t){ 1 }));
	else
		show(getsockopt(slot->fd, SOL_SOCKET, option, &value,
				&(socklen_t){ sizeof value }));
	/* Only a timer of the peer's lies between these two. */
	printf(" value %d", option == -2 && value == TCP_FIN_WAIT1 ? TCP_FIN_WAIT2 : value);
}

static void do_set(struct slot *slot)
{
	int option = PICK(SO_REUSEADDR, SO_REUSEADDR, SO_KEEPALIVE, SO_LINGER, SO_RCVLOWAT, -1, -1),
	    on = below(2);
	int value[] = { option == SO_RCVLOWAT ? on * 150 : on, 0 };

	printf("set %d to %d", option, value[0]);
	show(option < 0 ? ioctl(slot->fd, FIONBIO, value)
			: setsockopt(slot->fd, SOL_SOCKET, option, value, sizeof value));
}

static void do_poll(struct slot *slot)
{
	struct pollfd one = { slot->fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP, 0 };
	fd_set sets[3];

	printf("poll");
	show(poll(&one, 1, 0));
	printf(" events %#x, select", one.revents);
	for (int i = 0; i < COUNT(sets); i++) {
		FD_ZERO(&sets[i]);
		FD_SET(slot->fd, &sets[i]);
	}
	show(select(slot->fd + 1, &sets[0], &sets[1], &sets[2], &(struct timeval){ 0 }));
}

/* Not edges: Linux gives more of those than it promises. */
static void do_epoll_ctl(struct slot *slot)
{
	int op = PICK(EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL);
	int events = PICK(0, EPOLLIN, EPOLLIN | EPOLLRDHUP, EPOLLIN | EPOLLOUT);
	struct epoll_event e = { events | PICK(0, 0, EPOLLONESHOT), { .u64 = below(64) } };

	printf("epoll_ctl %d events %#x tag %d", op, e.events, (int)e.data.u64);
	show(epoll_ctl(set, op, slot->fd, &e));
}

static void do_epoll_wait(struct slot *slot)
{
	struct epoll_event events[64];
	uint32_t by_tag[64] = { 0 };

	(void)slot;
	printf("epoll_wait");
	for (long i = show(epoll_wait(set, events, COUNT(events), 0)); i-- > 0;)
		by_tag[events[i].data.u64] |= events[i].events;
	for (int tag = 0; tag < COUNT(by_tag); tag++)
		if (by_tag[tag])
			printf(" %d:%#x", tag, by_tag[tag]);
}

/* Only the kind of an error, since its text names sockets. */
static void show_answer(const char *what, const char *answer)
{
	printf("peer %s: %s", what,
	       strncmp(answer, "error", 5) ? answer : strrchr(answer, ':') + 2);
}

static void do_peer(struct slot *slot)
{
	static const char *const endings[] = { "drain", "drain", "shut", "close", "reset" };
	int port = port_of(slot->fd), offset = below(PERIOD), bytes = PICK(1, 100, 100, 1400);
	int what = below(2 * COUNT(endings));

	if (slot->type == SOCK_DGRAM && (what < 3 || !port))
		show_answer("drain", peer_says("drain u"));
	else if (slot->type == SOCK_DGRAM)
		show_answer("sendto",
			    peer_says("sendto u %d %d %d", port, offset, bytes * (what > 3)));
	else if (getopt_int(slot->fd, SOL_SOCKET, SO_ACCEPTCONN))
		show_answer("call", peer_says("call %d %d %d", port, offset, bytes * (what & 1)));
	else if (what < COUNT(endings))
		show_answer(endings[what], peer_says("%s c%d", endings[what], slot->far));
	else
		show_answer("send", peer_says("send c%d %d %d", slot->far, offset, bytes));
}

static void step_once(void)
{
	static const struct {
		void (*act)(struct slot *slot);
		int weight, quiet;
	} acts[] = {
		{ do_socket, 3, 0 },
		{ do_dup, 1, 0 },
		{ do_bind, 4, 1 },
		{ do_listen, 2, 1 },
		{ do_connect, 8, 0 },
		{ do_accept, 5, 0 },
		{ do_send, 10, 0 },
		{ do_receive, 13, 1 },
		{ do_shutdown, 2, 0 },
		{ do_name, 4, 1 },
		{ do_ask, 8, 1 },
		{ do_set, 3, 1 },
		{ do_poll, 8, 1 },
		{ do_epoll_ctl, 5, 1 },
		{ do_epoll_wait, 5, 1 },
		{ do_peer, 16, 0 },
		{ do_other_transfer, 3, 0 },
	};
	int slot = below(SLOTS), which = 0;

	for (int draw = below(100); draw >= acts[which].weight; which++)
		draw -= acts[which].weight;
	printf("%d ", slot);
	acts[which].act(&slots[slot]);
	putchar('\n');
	if (!acts[which].quiet)
		settle();
}

static void run_seed(int seed, int steps, int first_port)
{
	printf("seed %d\n", seed);
	state = seed * 0x9e3779b97f4a7c15ULL;
	set = OK(epoll_create1(0));
	live_port = peer("listen live");
	dead_port = peer("deadport tcp");
	udp_port = peer("udp u");
	dead_udp_port = peer("deadport udp");
	own_port = first_port + seed;
	for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
		slot->fd = -1;
		printf("%d ", (int)(slot - slots));
		do_socket(slot);
		putchar('\n');
	}
	while (steps--)
		step_once();
	for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
		OK(close(slot->fd));
	OK(close(set));
	peer("forget");
	far_ends = 0;
}

ROLE(random_calls)
{
	local_ip = ip_of(arguments[0]);
	peer_ip = ip_of(arguments[1]);
	pinger = OK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
	file = scratch_file(0, 2000);
	handle(SIGPIPE, 0);
	for (int seed = number(arguments[2]); seed <= number(arguments[3]); seed++)
		run_seed(seed, number(arguments[4]), number(arguments[5]));
	return 0;
}
