// SPDX-License-Identifier: MIT
/* Puts together what /proc, Linux's tables and the stacks know of each socket. */
#include <arpa/inet.h>
#include <stdio.h>

#include "report.h"
#include "verdict.h"

struct name {
	char chars[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

struct key {
	char chars[2 * sizeof(struct name) + sizeof("tcp")];
};

static struct name name_of(const struct endpoint *end, bool inet6)
{
	bool as_ipv6 = inet6 && !IN6_IS_ADDR_V4MAPPED(&end->address);
	char address[INET6_ADDRSTRLEN];
	struct name name;

	inet_ntop(as_ipv6 ? AF_INET6 : AF_INET, end->address.s6_addr + (as_ipv6 ? 0 : 12), address,
		  sizeof(address));
	snprintf(name.chars, sizeof(name.chars), as_ipv6 ? "[%s]:%u" : "%s:%u", address, end->port);
	return name;
}

static struct key key_of(const char *protocol, const char *local, const char *remote)
{
	struct key key;

	snprintf(key.chars, sizeof(key.chars), "%s %s %s", protocol, local, remote);
	return key;
}

static const char *word(json_object *object, const char *name)
{
	return json_object_get_string(json_object_object_get(object, name));
}

static bool holds(json_object *object, const char *name)
{
	return json_object_get_boolean(json_object_object_get(object, name));
}

/* An object that has [stack, socket] under each socket's key. */
static json_object *index_sockets(json_object *stacks)
{
	json_object *index = json_object_new_object();

	for (size_t i = 0; i < json_object_array_length(stacks); i++) {
		json_object *stack = json_object_array_get_idx(stacks, i);
		json_object *sockets = json_object_object_get(stack, "sockets");

		for (size_t j = 0; j < json_object_array_length(sockets); j++) {
			json_object *socket = json_object_array_get_idx(sockets, j);
			json_object *pair = json_object_new_array_ext(2);
			struct key key = key_of(word(socket, "protocol"), word(socket, "local"),
						word(socket, "remote"));

			json_object_array_add(pair, json_object_get(stack));
			json_object_array_add(pair, json_object_get(socket));
			json_object_object_add(index, key.chars, pair);
		}
	}
	return index;
}

static struct seat find_seat(json_object *index, const struct table_row *row)
{
	json_object *pair, *stack, *socket;
	struct key key;

	if (!row)
		return (struct seat){ 0 };
	key = key_of(row->udp ? "udp" : "tcp",
		     name_of(&row->local, is_true_ipv6(&row->local)).chars,
		     name_of(&row->remote, is_true_ipv6(&row->remote)).chars);
	pair = json_object_object_get(index, key.chars);
	if (!pair)
		return (struct seat){ 0 };
	stack = json_object_array_get_idx(pair, 0);
	socket = json_object_array_get_idx(pair, 1);
	return (struct seat){ json_object_get_uint64(json_object_object_get(stack, "id")),
			      holds(stack, "dead"), holds(socket, "linux_receives"),
			      holds(socket, "linux_sends") };
}

static void put_word(json_object *object, const char *name, const char *text)
{
	json_object_object_add(object, name, text && *text ? json_object_new_string(text) : NULL);
}

static json_object *report_descriptor(const struct descriptor *socket, const struct table_row *row,
				      const struct verdict *verdict)
{
	json_object *object = json_object_new_object();

	json_object_object_add(object, "fd", json_object_new_int(socket->fd));
	put_word(object, "protocol", socket->udp ? "udp" : "tcp");
	put_word(object, "local", row ? name_of(&row->local, socket->inet6).chars : NULL);
	put_word(object, "remote", row ? name_of(&row->remote, socket->inet6).chars : NULL);
	json_object_object_add(object, "accelerated", json_object_new_boolean(!verdict->reason));
	json_object_object_add(object, "stack",
			       verdict->reason ? NULL : json_object_new_uint64(verdict->stack));
	put_word(object, "reason", verdict->reason);
	put_word(object, "detail", verdict->detail);
	return object;
}

static json_object *report_process(const struct process *process, const struct table *table,
				   json_object *index)
{
	json_object *object = json_object_new_object(), *sockets = json_object_new_array();

	for (size_t i = 0; i < process->count; i++) {
		const struct descriptor *socket = &process->sockets[i];
		const struct table_row *row = find_row(table, socket->inode);
		struct verdict verdict = judge(process, socket, row, find_seat(index, row));

		/* One that was closed meanwhile would get a false reason. */
		if (!verdict.reason || still_open(process, socket))
			json_object_array_add(sockets, report_descriptor(socket, row, &verdict));
	}
	json_object_object_add(object, "pid", json_object_new_int(process->pid));
	report_name(object, "program", process->program, sizeof(process->program));
	json_object_object_add(object, "sockets", sockets);
	return object;
}

json_object *report_processes(const struct process *list, const struct table *table,
			      json_object *stacks)
{
	json_object *processes = json_object_new_array(), *index = index_sockets(stacks);

	for (const struct process *process = list; process; process = process->next)
		json_object_array_add(processes, report_process(process, table, index));
	json_object_put(index);
	return processes;
}
