// SPDX-License-Identifier: MIT
/* UDP. */
#include "kit.h"

/* sendmmsg and recvmmsg keep boundaries, even of an empty datagram; MSG_TRUNC; FIONREAD. */
CASE(udp_batches_and_truncation)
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

CASE(udp_refused)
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

CASE(udp_fragments, InDatagrams OutDatagrams)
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
CASE(multicast_two_receivers, InDatagrams)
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

/* MSG_WAITFORONE takes what is there; a time-out is looked at after each datagram. */
CASE(recvmmsg_ends)
{
	int fd = udp(), far = peer("udp u");
	char bufs[4][64];
	struct iovec parts[4];
	struct mmsghdr m[4] = { 0 };

	for (int i = 0; i < 4; i++) {
		parts[i] = (struct iovec){ bufs[i], sizeof bufs[i] };
		m[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	OK(connect_to(fd, peer_ip, far));
	ERR(recvmmsg(fd, m, 4, MSG_DONTWAIT, NULL), EAGAIN);
	peer("sendto u %d 0 20 2; pause 100", port_of(fd));
	EQ(recvmmsg(fd, m, 4, MSG_WAITFORONE, NULL), 2);
	same(bufs[1], 20, m[1].msg_len);

	struct timespec left = { 0, 1000000 };
	peer("bg pause 100; sendto u %d 0 20 1", port_of(fd));
	EQ(recvmmsg(fd, m, 4, 0, &left), 1);
	EQ(left.tv_sec + left.tv_nsec, 0);
}

/* The next datagram is the one that FIONREAD measured. */
CASE(udp_fionread_names_the_next, InDatagrams OutDatagrams)
{
	int fd = udp(), near = sock(SOCK_DGRAM), port = port_of(fd);

	EQ(send_to(near, 0, 10, local_ip, port), 10);
	readable(fd);
	EQ(ioctl_int(fd, FIONREAD), 10);
	peer("udp u; sendto u %d 100 500; pause 50", port);
	get_datagram(fd, 0, 10);
}

/* A busy card does not keep a datagram from loopback waiting for ever. */
CASE(udp_loopback_is_not_starved, InDatagrams OutDatagrams)
{
	int fd = udp(), near = sock(SOCK_DGRAM), port = port_of(fd), reads = 0;
	char data[100];

	EQ(send_to(near, 0, 10, local_ip, port), 10);
	peer("udp u");
	do {
		CHECK(reads++ < 50);
		peer("sendto u %d 0 20", port);
	} while (OK(recv(fd, data, sizeof data, 0)) != 10);
}

/* Room in the send buffer comes with an edge. Linux holds datagrams for a neighbour that is not
 * there. */
CASE(udp_edge_for_writing, OutDatagrams)
{
	struct in_addr nobody = { htonl(ntohl(peer_ip.s_addr) + 77) };
	int fd = udp(), ep = set_with(fd, EPOLLOUT | EPOLLET, 1), sent = 0;

	OK(connect_to(fd, nobody, 9));
	setopt(fd, SOL_SOCKET, SO_SNDBUF, 1);
	EQ(event(ep, 1), EPOLLOUT);
	while (send(fd, pat(0), 2000, MSG_DONTWAIT) >= 0)
		CHECK(++sent < 100);
	EQ(errno, EAGAIN);
	EQ(polled(fd, POLLOUT, 0), 0);
	CHECK(event(ep, 1) & EPOLLOUT);
}
