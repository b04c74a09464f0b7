// SPDX-License-Identifier: MIT
/* The module's own socket options, and those of Linux's that it copies or refuses. */
#include <net/if.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "fuzz.h"

static const struct option {
	int level, name;
} linux_options[] = {
	{ SOL_SOCKET, SO_REUSEADDR },	{ SOL_SOCKET, SO_REUSEPORT },
	{ SOL_SOCKET, SO_KEEPALIVE },	{ SOL_SOCKET, SO_LINGER },
	{ SOL_SOCKET, SO_SNDBUF },	{ SOL_SOCKET, SO_RCVBUF },
	{ SOL_SOCKET, SO_RCVLOWAT },	{ SOL_SOCKET, SO_PEEK_OFF },
	{ SOL_SOCKET, SO_BROADCAST },	{ SOL_SOCKET, SO_BINDTOIFINDEX },
	{ SOL_SOCKET, SO_TIMESTAMPNS }, { SOL_SOCKET, SO_TIMESTAMPING },
	{ SOL_SOCKET, SO_ZEROCOPY },	{ SOL_SOCKET, SO_ERROR },
	{ SOL_IP, IP_TOS },		{ SOL_IP, IP_TTL },
	{ SOL_IP, IP_RECVERR },		{ SOL_IP, IP_PKTINFO },
	{ SOL_IP, IP_FREEBIND },	{ SOL_IP, IP_BIND_ADDRESS_NO_PORT },
	{ SOL_IP, IP_MTU_DISCOVER },	{ SOL_IP, IP_MULTICAST_LOOP },
	{ SOL_IPV6, IPV6_V6ONLY },	{ SOL_IPV6, IPV6_ADDRFORM },
	{ SOL_TCP, TCP_NODELAY },	{ SOL_TCP, TCP_CORK },
	{ SOL_TCP, TCP_QUICKACK },	{ SOL_TCP, TCP_MAXSEG },
	{ SOL_TCP, TCP_DEFER_ACCEPT },	{ SOL_TCP, TCP_FASTOPEN_CONNECT },
	{ SOL_TCP, TCP_INFO },		{ SOL_TCP, TCP_REPAIR },
	{ SOL_UDP, UDP_CORK },		{ SOL_UDP, UDP_SEGMENT },
	{ SOL_UDP, UDP_ENCAP },
}, own_options[] = {
	{ SOL_IP, TW_SO_REFRESH },	      { SOL_IP, TW_SO_CONNECTED },
	{ SOL_IP, TW_SO_STAMP_IDS },	      { SOL_IP, TW_SO_WITHDRAW },
	{ TW_SOL_EXASOCK, TW_SO_EXA_NO_ACCEL }, { TW_SOL_EXASOCK, TW_SO_EXA_ATE },
};

static void set_and_get(const char *setting, const char *getting, struct option option)
{
	uint32_t value[64] = { mostly(ONE_OF(0, 1, 1, 2, 3, below(1 << 12))), below(2) };
	socklen_t bytes = mostly(option.name == SO_LINGER ? sizeof(struct linger) : sizeof(int));
	int fd = some_socket();

	tally(setting, setsockopt(fd, option.level, option.name, mostly_at(value), bytes));
	bytes = one_in(16) ? -1U : below(sizeof(value));
	/* Some of Linux's take a negative length for a large one. */
	if (option.level != TW_SOL_EXASOCK)
		bytes %= sizeof(value);
	tally(getting, getsockopt(fd, option.level, option.name, mostly_at(value), &bytes));
}

static void linux_option(void)
{
	set_and_get("set-linux-option", "get-linux-option", PICK(linux_options));
}

static void own_option(void)
{
	set_and_get("set-own-option", "get-own-option", PICK(own_options));
}

static void change_groups(void)
{
	struct ip_mreqn request = { .imr_multiaddr = { htonl(0xef010200 + below(24)) } };
	int fd = some_fd(DATAGRAM);

	if (one_in(4))
		request.imr_ifindex = (int)mostly(below(5));
	else
		request.imr_address.s_addr = one_in(8) ? some_address() : inet_addr(OURS);
	if (one_in(2))
		tally("silent-group", setsockopt(fd, TW_SOL_EXASOCK, TW_SO_EXA_MCAST_LISTEN,
						 mostly_at(&request), mostly(sizeof(request))));
	else
		tally("group", setsockopt(fd, SOL_IP, ONE_OF(IP_ADD_MEMBERSHIP, IP_DROP_MEMBERSHIP),
					  mostly_at(&request), sizeof(request)));
}

static void open_stack(void)
{
	int fd = -1;

	tally("stack-file", getsockopt(some_socket(), SOL_IP, TW_SO_STACK, mostly_at(&fd),
				       &(socklen_t){ mostly(sizeof(fd)) }));
	pool(DEVICE, fd);
}

static void recall(void)
{
	int set = some_fd(EPOLL);

	tally("recall", setsockopt(some_socket(), SOL_IP, TW_SO_RECALL, mostly_at(&set),
				   mostly(sizeof(set))));
}

const struct move option_moves[] = {
	{ linux_option, 30 }, { own_option, 20 }, { change_groups, 10 },
	{ open_stack, 4 },    { recall, 2 },	  { 0 },
};
