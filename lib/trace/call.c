// SPDX-License-Identifier: MIT
#include "trace/call.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/un.h>

#include "base/compiler.h"
#include "base/syscall.h"
#include "trace/names.h"
#include "trace/output.h"

#define SHOWN_BYTES 32UL
#define SHOWN_ITEMS 4

struct entry {
	struct tw_line line;
	const struct tw_call *call;
	bool has_socket;
};

static void put_text(struct entry *entry, const char *text)
{
	tw_line_text(&entry->line, text);
}

static void put_pointer(struct entry *entry, long pointer)
{
	if (pointer)
		tw_line_hex(&entry->line, pointer);
	else
		put_text(entry, "NULL");
}

/* If that fails, the pointer stands for what it points at. */
static bool fetch(struct entry *entry, void *to, long from, size_t bytes)
{
	if (from && tw_peek(to, from, bytes))
		return true;
	put_pointer(entry, from);
	return false;
}

/* Returns whether the item with this index is to be shown. */
static bool begin_item(struct entry *entry, long index)
{
	if (index && index <= SHOWN_ITEMS)
		put_text(entry, index < SHOWN_ITEMS ? ", " : ", ...");
	return index < SHOWN_ITEMS;
}

static void put_descriptor_of(struct entry *entry, int fd, enum tw_carrier carrier)
{
	tw_line_number(&entry->line, fd);
	if (carrier) {
		put_text(entry, carrier == TW_ACCELERATED ? "<accelerated>" : "<linux>");
		entry->has_socket = true;
	}
}

static void put_descriptor(struct entry *entry, int fd)
{
	put_descriptor_of(entry, fd, tw_carrier_of(fd));
}

/* For a descriptor that there is no room to show. */
static void note_descriptor(struct entry *entry, int fd)
{
	entry->has_socket = entry->has_socket || tw_carrier_of(fd);
}

static void put_bytes(struct entry *entry, long from, size_t count)
{
	char bytes[SHOWN_BYTES];

	if (!fetch(entry, bytes, from, tw_min(count, SHOWN_BYTES)))
		return;
	tw_line_bytes(&entry->line, bytes, tw_min(count, SHOWN_BYTES));
	if (count > SHOWN_BYTES)
		put_text(entry, "...");
}

static void put_int_at(struct entry *entry, long from)
{
	int value;

	if (!fetch(entry, &value, from, sizeof(value)))
		return;
	put_text(entry, "[");
	tw_line_number(&entry->line, value);
	put_text(entry, "]");
}

static void put_endpoint(struct entry *entry, int family, const void *address, in_port_t port)
{
	char text[INET6_ADDRSTRLEN];

	put_text(entry, family == AF_INET6 ? "[" : "");
	put_text(entry, inet_ntop(family, address, text, sizeof(text)));
	put_text(entry, family == AF_INET6 ? "]:" : ":");
	tw_line_number(&entry->line, ntohs(port));
}

static void put_address(struct entry *entry, long from, size_t bytes)
{
	const size_t path_start = offsetof(struct sockaddr_un, sun_path);
	union {
		sa_family_t family;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	} name = { .local = { 0 } };

	bytes = tw_min(bytes, sizeof(name.local));
	if (!fetch(entry, &name, from, bytes))
		return;
	if (name.family == AF_INET && bytes >= sizeof(name.v4))
		put_endpoint(entry, AF_INET, &name.v4.sin_addr, name.v4.sin_port);
	else if (name.family == AF_INET6 && bytes >= offsetof(struct sockaddr_in6, sin6_scope_id))
		put_endpoint(entry, AF_INET6, &name.v6.sin6_addr, name.v6.sin6_port);
	else if (name.family == AF_UNIX && bytes > path_start)
		put_bytes(entry, from + (long)path_start,
			  strnlen(name.local.sun_path, bytes - path_start) ?: bytes - path_start);
	else
		tw_line_name(&entry->line, tw_families, name.family);
}

static void put_option(struct entry *entry, long from, size_t bytes)
{
	if (bytes == sizeof(int))
		put_int_at(entry, from);
	else
		put_bytes(entry, from, bytes);
}

/* What the call has stored, if it succeeded. */
static void put_stored(struct entry *entry, void (*put)(struct entry *, long, size_t), long from,
		       long length_at)
{
	socklen_t bytes;

	if (entry->call->result >= 0 && tw_peek(&bytes, length_at, sizeof(bytes)))
		put(entry, from, bytes);
	else
		put_pointer(entry, from);
}

static void put_lengths(struct entry *entry, long from, long count)
{
	struct iovec part;

	put_text(entry, "[");
	for (long i = 0; i < count && begin_item(entry, i) &&
			 fetch(entry, &part, from + i * (long)sizeof(part), sizeof(part));
	     i++)
		tw_line_number(&entry->line, (long)part.iov_len);
	put_text(entry, "]");
}

static void put_message(struct entry *entry, long from)
{
	struct msghdr message;

	if (!fetch(entry, &message, from, sizeof(message)))
		return;
	put_text(entry, "{name=");
	put_address(entry, (long)message.msg_name, message.msg_namelen);
	put_text(entry, ", lengths=");
	put_lengths(entry, (long)message.msg_iov, (long)message.msg_iovlen);
	put_text(entry, ", control=");
	tw_line_number(&entry->line, (long)message.msg_controllen);
	put_text(entry, "}");
}

/* Those that are ready, or if none is, those that were watched. */
static void put_polled(struct entry *entry, long from, long count)
{
	bool any_ready = entry->call->result > 0;
	struct pollfd one;
	long shown = 0;

	put_text(entry, "[");
	for (long i = 0; i < count && tw_peek(&one, from + i * sizeof(one), sizeof(one)); i++) {
		if ((any_ready && !one.revents) || !begin_item(entry, shown++)) {
			note_descriptor(entry, one.fd);
			continue;
		}
		put_descriptor(entry, one.fd);
		put_text(entry, " ");
		tw_line_flags(&entry->line, tw_poll_events,
			      (unsigned short)(any_ready ? one.revents : one.events));
	}
	put_text(entry, "]");
}

static void put_selected(struct entry *entry, long from, int limit)
{
	unsigned char bits = 0;
	long shown = 0;

	if (!from) {
		put_pointer(entry, from);
		return;
	}
	put_text(entry, "[");
	for (int fd = 0; fd < limit && (fd % 8 || tw_peek(&bits, from + fd / 8, 1)); fd++) {
		if (!(bits >> fd % 8 & 1))
			continue;
		if (begin_item(entry, shown++))
			put_descriptor(entry, fd);
		else
			note_descriptor(entry, fd);
	}
	put_text(entry, "]");
}

static void put_event(struct entry *entry, long from)
{
	struct epoll_event event;

	if (!fetch(entry, &event, from, sizeof(event)))
		return;
	put_text(entry, "{");
	tw_line_flags(&entry->line, tw_epoll_events, event.events);
	put_text(entry, ", ");
	tw_line_hex(&entry->line, event.data.u64);
	put_text(entry, "}");
}

static void put_events(struct entry *entry, long from)
{
	put_text(entry, "[");
	for (long i = 0; i < entry->call->result && begin_item(entry, i); i++)
		put_event(entry, from + i * (long)sizeof(struct epoll_event));
	put_text(entry, "]");
}

static void put_time(struct entry *entry, long from, const char *unit)
{
	long parts[2];

	if (!fetch(entry, parts, from, sizeof(parts)))
		return;
	tw_line_number(&entry->line, parts[0]);
	put_text(entry, "s+");
	tw_line_number(&entry->line, parts[1]);
	put_text(entry, unit);
}

static void put_pair(struct entry *entry, long from)
{
	int fds[2];

	if (entry->call->result < 0) {
		put_pointer(entry, from);
	} else if (fetch(entry, fds, from, sizeof(fds))) {
		put_text(entry, "[");
		put_descriptor(entry, fds[0]);
		put_text(entry, ", ");
		put_descriptor(entry, fds[1]);
		put_text(entry, "]");
	}
}

static void put_type(struct entry *entry, int type)
{
	int flags = type & (SOCK_NONBLOCK | SOCK_CLOEXEC);

	tw_line_name(&entry->line, tw_types, type & ~flags);
	if (flags) {
		put_text(entry, "|");
		tw_line_flags(&entry->line, tw_socket_flags, flags);
	}
}

static bool takes_int(long request)
{
	return request == FIONBIO || request == FIONREAD || request == FIOASYNC ||
	       request == SIOCOUTQ || request == SIOCOUTQNSD || request == SIOCATMARK;
}

static bool has_argument(int command)
{
	return command != F_GETFD && command != F_GETFL && command != F_GETOWN;
}

static void put_argument(struct entry *entry, char letter, const long *at)
{
	const struct tw_call *call = entry->call;
	struct tw_line *line = &entry->line;
	int number = (int)*at;

	switch (letter) {
	case 's':
		return put_descriptor_of(entry, number, call->closed ?: tw_carrier_of(number));
	case 'i':
		return tw_line_number(line, number);
	case 'n':
		return tw_line_number(line, *at);
	case 'f':
		return tw_line_name(line, tw_families, number);
	case 't':
		return put_type(entry, number);
	case 'c':
		return tw_line_flags(line, tw_socket_flags, (unsigned int)number);
	case 'm':
		return tw_line_flags(line, tw_message_flags, (unsigned int)number);
	case 'h':
		return tw_line_name(line, tw_directions, number);
	case 'L':
		return tw_line_name(line, tw_levels, number);
	case 'O':
		return tw_line_name(line, tw_options_at((int)at[-1]), number);
	case 'F':
		return tw_line_name(line, tw_commands, number);
	case 'R':
		return tw_line_name(line, tw_requests, (unsigned int)number);
	case 'I':
		return takes_int((unsigned int)at[-1]) ? put_int_at(entry, *at)
						       : put_pointer(entry, *at);
	case 'E':
		return tw_line_name(line, tw_epoll_operations, number);
	case 'e':
		return put_event(entry, *at);
	case 'w':
		return put_events(entry, *at);
	case 'T':
		return put_time(entry, *at, "ns");
	case 'U':
		return put_time(entry, *at, "us");
	case '2':
		return put_pair(entry, *at);
	case 'M':
		return put_message(entry, *at);
	case 'S':
		return put_selected(entry, *at, (int)call->arguments[0]);
	case 'a':
		return put_address(entry, *at, (socklen_t)at[1]);
	case 'A':
		return put_stored(entry, put_address, *at, at[1]);
	case 'o':
		return put_option(entry, *at, (socklen_t)at[1]);
	case 'V':
		return put_stored(entry, put_option, *at, at[1]);
	case 'v':
		return put_lengths(entry, *at, (int)at[1]);
	case 'b':
		return put_bytes(entry, *at, at[1]);
	case 'r':
		return put_bytes(entry, *at,
				 tw_min((size_t)tw_max(call->result, 0L), (size_t)at[1]));
	case 'p':
		return put_polled(entry, *at, at[1]);
	default:
		return tw_line_hex(line, (unsigned int)number);
	}
}

static void put_result(struct entry *entry, bool is_descriptor, int error)
{
	long result = entry->call->result;

	put_text(entry, ") = ");
	if (is_descriptor && result >= 0)
		put_descriptor(entry, (int)result);
	else
		tw_line_number(&entry->line, result);
	if (result == -1) {
		put_text(entry, " ");
		put_text(entry, strerrorname_np(error) ?: "E?");
	}
}

void tw_trace(const struct tw_call *call)
{
	struct entry entry = { .call = call, .has_socket = call->always };
	const char *letter = call->format;
	int error = errno;

	/* Most of a program's reads and writes are of files, and end here. */
	if (*letter == 's' && !strchr(letter + 1, 's') && !call->always && !call->closed &&
	    !tw_carrier_of((int)call->arguments[0]))
		return;
	tw_line_number(&entry.line, tw_syscall(SYS_gettid, 0, 0, 0));
	put_text(&entry, " ");
	put_text(&entry, call->name);
	put_text(&entry, "(");
	for (const long *at = call->arguments; *letter && *letter != '='; letter++, at++) {
		if (*letter == '-' || (*letter == 'x' && !has_argument((int)at[-1])))
			continue;
		put_text(&entry, letter == call->format ? "" : ", ");
		put_argument(&entry, *letter, at);
	}
	put_result(&entry, *letter == '=', error);
	tw_line_end(&entry.line);
	if (entry.has_socket)
		tw_trace_write(entry.line.text, entry.line.length);
	errno = error;
}
