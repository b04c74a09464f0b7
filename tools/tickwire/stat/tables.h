/* SPDX-License-Identifier: MIT */
/* Linux's tables of TCP and UDP sockets. Accelerated ones are there too, to hold their ports. */
#ifndef TW_TOOLS_TABLES_H
#define TW_TOOLS_TABLES_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

/* An IPv4 address is kept in its mapped form, except the wildcard, which is all zeros. */
struct endpoint {
	struct in6_addr address;
	uint16_t port;
};

struct table_row {
	ino_t inode;
	bool udp;
	const char *state; /* Linux's, under the names that stacks' sockets have */
	struct endpoint local, remote;
	bool ambiguous; /* another socket has the same two endpoints */
};

struct table {
	size_t count, room;
	struct table_row *rows; /* to be freed */
};

struct table read_tables(void);
/* NULL for a socket that is neither listening, connected nor, for UDP, bound. */
const struct table_row *find_row(const struct table *table, ino_t inode);

static inline bool is_true_ipv6(const struct endpoint *end)
{
	return !IN6_IS_ADDR_V4MAPPED(&end->address) && !IN6_IS_ADDR_UNSPECIFIED(&end->address);
}

static inline in_addr_t ipv4_of(const struct endpoint *end)
{
	return end->address.s6_addr32[3];
}

#endif
