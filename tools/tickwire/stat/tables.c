// SPDX-License-Identifier: MIT
/* From /proc/net, since sock_diag would have Linux load three modules. */
#include "tables.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LOCAL_COLUMN = 1,
	REMOTE_COLUMN = 2,
	STATE_COLUMN = 3,
	INODE_COLUMN = 9,
	COLUMNS
};

/* An address is one or four words as they lie in memory, in hex. */
static bool read_endpoint(const char *text, struct endpoint *end)
{
	size_t digits = strcspn(text, ":"), words = digits / 8;

	if ((digits != 8 && digits != 32) || !text[digits])
		return false;
	for (size_t i = 0; i < words; i++) {
		char word[9] = "";

		memcpy(word, text + 8 * i, 8);
		end->address.s6_addr32[4 - words + i] = strtoul(word, NULL, 16);
	}
	if (words == 1 || IN6_IS_ADDR_V4MAPPED(&end->address))
		end->address.s6_addr32[2] = ipv4_of(end) ? htonl(0xffff) : 0;
	end->port = strtoul(text + digits + 1, NULL, 16);
	return true;
}

static const char *state_name(unsigned long state, bool udp)
{
	static const char *const names[] = {
		[0] = "UNKNOWN",
		[TCP_ESTABLISHED] = "ESTABLISHED",
		[TCP_SYN_SENT] = "SYN-SENT",
		[TCP_SYN_RECV] = "SYN-RECEIVED",
		[TCP_FIN_WAIT1] = "FIN-WAIT-1",
		[TCP_FIN_WAIT2] = "FIN-WAIT-2",
		[TCP_TIME_WAIT] = "TIME-WAIT",
		[TCP_CLOSE] = "CLOSED",
		[TCP_CLOSE_WAIT] = "CLOSE-WAIT",
		[TCP_LAST_ACK] = "LAST-ACK",
		[TCP_LISTEN] = "LISTEN",
		[TCP_CLOSING] = "CLOSING",
	};

	if (udp)
		return state == TCP_ESTABLISHED ? "CONNECTED" : "BOUND";
	return names[state <= TCP_CLOSING ? state : 0];
}

static bool read_row(char *line, struct table_row *row)
{
	char *columns[COLUMNS], *rest;

	for (int i = 0; i < COLUMNS; i++) {
		columns[i] = strtok_r(i ? NULL : line, " ", &rest);
		if (!columns[i])
			return false;
	}
	row->state = state_name(strtoul(columns[STATE_COLUMN], NULL, 16), row->udp);
	row->inode = strtoul(columns[INODE_COLUMN], NULL, 10);
	return row->inode && read_endpoint(columns[LOCAL_COLUMN], &row->local) &&
	       read_endpoint(columns[REMOTE_COLUMN], &row->remote);
}

static bool make_room(struct table *table)
{
	size_t room = 2 * table->room + 64;
	void *larger = reallocarray(table->rows, room, sizeof(*table->rows));

	if (larger) {
		table->rows = larger;
		table->room = room;
	}
	return larger;
}

static void read_table(struct table *table, const char *path, bool udp)
{
	FILE *file = fopen(path, "re");
	char line[512];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		struct table_row row = { .udp = udp };

		if (read_row(line, &row) && (table->count < table->room || make_room(table)))
			table->rows[table->count++] = row;
	}
	fclose(file);
}

static int compare_endpoints(const struct endpoint *a, const struct endpoint *b)
{
	return a->port - b->port ?: memcmp(a->address.s6_addr, b->address.s6_addr, 16);
}

static int by_endpoints(const void *first, const void *second)
{
	const struct table_row *a = first, *b = second;

	if (a->udp != b->udp)
		return a->udp - b->udp;
	return compare_endpoints(&a->local, &b->local) ?: compare_endpoints(&a->remote, &b->remote);
}

static int by_inode(const void *first, const void *second)
{
	const struct table_row *a = first, *b = second;

	return (a->inode > b->inode) - (a->inode < b->inode);
}

struct table read_tables(void)
{
	struct table table = { 0 };

	read_table(&table, "/proc/net/tcp", false);
	read_table(&table, "/proc/net/tcp6", false);
	read_table(&table, "/proc/net/udp", true);
	read_table(&table, "/proc/net/udp6", true);
	if (!table.count)
		return table;
	qsort(table.rows, table.count, sizeof(*table.rows), by_endpoints);
	for (struct table_row *row = table.rows + 1; row < table.rows + table.count; row++)
		if (!by_endpoints(row - 1, row))
			row[-1].ambiguous = row->ambiguous = true;
	qsort(table.rows, table.count, sizeof(*table.rows), by_inode);
	return table;
}

const struct table_row *find_row(const struct table *table, ino_t inode)
{
	if (!table->count)
		return NULL;
	return bsearch(&(struct table_row){ .inode = inode }, table->rows, table->count,
		       sizeof(*table->rows), by_inode);
}
