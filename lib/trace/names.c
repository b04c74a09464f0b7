// SPDX-License-Identifier: MIT
#include "trace/names.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "exasock/socket.h"

/* clang-format off */
#define N(constant) { constant, #constant }

const struct tw_name tw_families[] = {
	N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6), N(AF_NETLINK), N(AF_PACKET), { 0 }
};
const struct tw_name tw_types[] = {
	N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW), N(SOCK_SEQPACKET), { 0 }
};
const struct tw_name tw_socket_flags[] = {
	N(SOCK_NONBLOCK), N(SOCK_CLOEXEC), { 0 }
};
const struct tw_name tw_message_flags[] = {
	N(MSG_OOB), N(MSG_PEEK), N(MSG_DONTROUTE), N(MSG_TRUNC), N(MSG_DONTWAIT), N(MSG_EOR),
	N(MSG_WAITALL), N(MSG_CONFIRM), N(MSG_ERRQUEUE), N(MSG_NOSIGNAL), N(MSG_MORE),
	N(MSG_WAITFORONE), N(MSG_ZEROCOPY), N(MSG_FASTOPEN), N(MSG_CMSG_CLOEXEC), N(MSG_EXA_WARM),
	{ 0 }
};
const struct tw_name tw_directions[] = {
	N(SHUT_RD), N(SHUT_WR), N(SHUT_RDWR), { 0 }
};
const struct tw_name tw_levels[] = {
	N(SOL_SOCKET), N(SOL_IP), N(SOL_IPV6), N(SOL_TCP), N(SOL_UDP), N(SOL_EXASOCK), { 0 }
};
const struct tw_name tw_commands[] = {
	N(F_DUPFD), N(F_DUPFD_CLOEXEC), N(F_GETFD), N(F_SETFD), N(F_GETFL), N(F_SETFL), N(F_GETOWN),
	N(F_SETOWN), { 0 }
};
const struct tw_name tw_requests[] = {
	N(FIONBIO), N(FIONREAD), N(FIOASYNC), N(FIOCLEX), N(FIONCLEX), N(SIOCOUTQ), N(SIOCOUTQNSD),
	N(SIOCATMARK), { 0 }
};
const struct tw_name tw_poll_events[] = {
	N(POLLIN), N(POLLPRI), N(POLLOUT), N(POLLERR), N(POLLHUP), N(POLLNVAL), N(POLLRDNORM),
	N(POLLRDBAND), N(POLLWRNORM), N(POLLWRBAND), N(POLLRDHUP), { 0 }
};
const struct tw_name tw_epoll_events[] = {
	N(EPOLLIN), N(EPOLLPRI), N(EPOLLOUT), N(EPOLLERR), N(EPOLLHUP), N(EPOLLRDHUP),
	N(EPOLLEXCLUSIVE), N(EPOLLONESHOT), N(EPOLLET), { 0 }
};
const struct tw_name tw_epoll_operations[] = {
	N(EPOLL_CTL_ADD), N(EPOLL_CTL_MOD), N(EPOLL_CTL_DEL), { 0 }
};

static const struct tw_name socket_options[] = {
	N(SO_REUSEADDR), N(SO_REUSEPORT), N(SO_TYPE), N(SO_DOMAIN), N(SO_PROTOCOL), N(SO_ERROR),
	N(SO_BROADCAST), N(SO_SNDBUF), N(SO_RCVBUF), N(SO_KEEPALIVE), N(SO_OOBINLINE), N(SO_LINGER),
	N(SO_RCVLOWAT), N(SO_RCVTIMEO), N(SO_SNDTIMEO), N(SO_BINDTODEVICE), N(SO_TIMESTAMP),
	N(SO_TIMESTAMPNS), N(SO_TIMESTAMPING), N(SO_ACCEPTCONN), N(SO_PRIORITY), N(SO_MARK),
	N(SO_BUSY_POLL), N(SO_ATTACH_FILTER), { 0 }
};
static const struct tw_name ip_options[] = {
	N(IP_TOS), N(IP_TTL), N(IP_OPTIONS), N(IP_PKTINFO), N(IP_MTU_DISCOVER), N(IP_RECVERR),
	N(IP_MTU), N(IP_FREEBIND), N(IP_MULTICAST_IF), N(IP_MULTICAST_TTL), N(IP_MULTICAST_LOOP),
	N(IP_MULTICAST_ALL), N(IP_ADD_MEMBERSHIP), N(IP_DROP_MEMBERSHIP),
	N(IP_ADD_SOURCE_MEMBERSHIP), N(MCAST_JOIN_GROUP), N(MCAST_LEAVE_GROUP), { 0 }
};
static const struct tw_name ipv6_options[] = {
	N(IPV6_V6ONLY), N(IPV6_TCLASS), N(IPV6_RECVPKTINFO), N(IPV6_MULTICAST_IF),
	N(IPV6_MULTICAST_HOPS), N(IPV6_MULTICAST_LOOP), N(IPV6_JOIN_GROUP), N(IPV6_LEAVE_GROUP),
	{ 0 }
};
static const struct tw_name tcp_options[] = {
	N(TCP_NODELAY), N(TCP_MAXSEG), N(TCP_CORK), N(TCP_KEEPIDLE), N(TCP_KEEPINTVL),
	N(TCP_KEEPCNT), N(TCP_DEFER_ACCEPT), N(TCP_INFO), N(TCP_QUICKACK), N(TCP_CONGESTION),
	N(TCP_USER_TIMEOUT), N(TCP_FASTOPEN), N(TCP_NOTSENT_LOWAT), { 0 }
};
static const struct tw_name udp_options[] = {
	N(UDP_CORK), N(UDP_SEGMENT), N(UDP_GRO), { 0 }
};
static const struct tw_name exasock_options[] = {
	N(SO_EXA_NO_ACCEL), N(SO_EXA_MCAST_LISTEN), N(SO_EXA_ATE), { 0 }
};
/* clang-format on */

const struct tw_name *tw_options_at(int level)
{
	static const struct tw_name none[] = { { 0 } };

	switch (level) {
	case SOL_SOCKET:
		return socket_options;
	case SOL_IP:
		return ip_options;
	case SOL_IPV6:
		return ipv6_options;
	case SOL_TCP:
		return tcp_options;
	case SOL_UDP:
		return udp_options;
	case SOL_EXASOCK:
		return exasock_options;
	default:
		return none;
	}
}
