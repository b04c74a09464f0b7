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
	char chars[2 * sizeof(struct name) + sizeof("18446744073709551615 tcp")];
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

static struct key key_of(uint64_t stack, const char *protocol, const char *local,
			 const char *remote)
{
	struct key key;

	snprintf(key.chars, sizeof(key.chars), "%lu %s %s %s", stack, protocol, local, remote);
	return key;
}

/* An object that has [stack, socket] under each socket's key, for its stack and for 0. */
static json_object *index_sockets(json_object *stacks)
{
	json_object *index = json_object_new_object();

	for (size_t i = 0; i < json_object_array_length(stacks); i++) {
		json_object *stack = json_object_array_get_idx(stacks, i);
		json_object *sockets = json_object_object_get(stack, "sockets");

		for (size_t j = 0; j < json_object_array_length(sockets); j++) {
			json_object *socket = json_object_array_get_idx(sockets, j);
			json_object *pair = json_object_new_array_ext(2);
			const char *protocol = field(socket, "protocol");
			const char *local = field(socket, "local"),
				   *remote = field(socket, "remote");
			struct key key = key_of(number_of(stack, "id"), protocol, local, remote);

			json_object_array_add(pair, json_object_get(stack));
			json_object_array_add(pair, json_object_get(socket));
			put_part(index, key.chars, pair);
			put_part(index, key_of(0, protocol, local, remote).chars,
				 json_object_get(pair));
		}
	}
	return index;
}

/* `stack` is 0 for any. */
static json_object *find_pair(json_object *index, uint64_t stack, const struct table_row *row)
{
	struct key key;

	if (!row)
		return NULL;
	key = key_of(stack, row->udp ? "udp" : "tcp",
		     name_of(&row->local, is_true_ipv6(&row->local)).chars,
		     name_of(&row->remote, is_true_ipv6(&row->remote)).chars);
	return part_of(index, key.chars);
}

static struct seat find_seat(json_object *index, const struct table_row *row)
{
	json_object *pair = find_pair(index, 0, row), *stack, *socket;

	if (!pair)
		return (struct seat){ 0 };
	stack = json_object_array_get_idx(pair, 0);
	socket = json_object_array_get_idx(pair, 1);
	return (struct seat){ json_object_get_uint64(json_object_object_get(stack, "id")),
			      holds(stack, "dead"), holds(socket, "linux_receives"),
			      holds(socket, "linux_sends") };
}

/* A process's descriptors come together, so one that holds the socket twice is the last holder. */
static void note_holder(json_object *seated, pid_t pid)
{
	json_object *pids = part_of(seated, "pids");
	size_t count = length_of(pids);

	if (!count || json_object_get_int(item_of(pids, count - 1)) != pid)
		json_object_array_add(pids, json_object_new_int(pid));
}

/* `seated` is the stack's report of the socket, or NULL. */
static json_object *report_descriptor(const struct descriptor *socket, const struct table_row *row,
				      const struct verdict *verdict, json_object *seated)
{
	json_object *object = json_object_new_object();

	json_object_object_add(object, "fd", json_object_new_int(socket->fd));
	put_word(object, "protocol", socket->udp ? "udp" : "tcp");
	put_word(object, "state", field(seated, "state") ?: row ? row->state : NULL);
	put_word(object, "local", row ? name_of(&row->local, socket->inet6).chars : NULL);
	put_word(object, "remote", row ? name_of(&row->remote, socket->inet6).chars : NULL);
	json_object_object_add(object, "accelerated", json_object_new_boolean(!verdict->reason));
	json_object_object_add(object, "stack",
			       verdict->reason ? NULL : json_object_new_uint64(verdict->stack));
	put_part(object, "ate_id", json_object_get(part_of(part_of(seated, "ate"), "id")));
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
		json_object *pair = verdict.stack ? find_pair(index, verdict.stack, row) : NULL;
		json_object *seated = pair ? item_of(pair, 1) : NULL;

		if (seated)
			note_holder(seated, process->pid);
		/* One that was closed meanwhile would get a false reason. */
		if (!verdict.reason || still_open(process, socket))
			json_object_array_add(sockets,
					      report_descriptor(socket, row, &verdict, seated));
	}
	json_object_object_add(object, "pid", json_object_new_int(process->pid));
	put_name(object, "program", process->program, sizeof(process->program));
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
