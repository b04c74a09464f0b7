// SPDX-License-Identifier: MIT
/*
 * The library records no reasons, so that they cost a program nothing. They are worked out here
 * from how things stand now, which need not be how they stood when the socket was set up.
 */
#include "verdict.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "../binary.h"
#include "../link.h"
#include "../routes.h"
#include "../text.h"
#include "stack/api.h"
#include "base/syscall.h"

/* What only the socket itself can tell. */
struct options {
	bool known;
	uint64_t stack;
	int no_accel, ipv6_only, device, mark, repair;
	bool filter, ip_options;
};

__attribute__((format(printf, 3, 4))) static bool say(struct verdict *verdict, const char *reason,
						      const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(verdict->detail, sizeof(verdict->detail), format, values);
	va_end(values);
	verdict->reason = reason;
	return true;
}

/* Returns the value's length. Past libc, since this command may be running under the library. */
static socklen_t ask(int fd, int level, int name, void *value, socklen_t bytes)
{
	return tw_syscall6(SYS_getsockopt, fd, level, name, (long)value, (long)&bytes, 0) ? 0
											  : bytes;
}

static struct options read_options(const struct process *process, const struct descriptor *socket)
{
	int fd = borrow_socket(process, socket);
	struct options options = { .known = fd >= 0 };
	struct tw_identity identity;
	char bytes[MAX_IPOPTLEN];

	if (fd < 0)
		return options;
	if (!tw_identify(fd, &identity))
		options.stack = identity.stack;
	ask(fd, TW_SOL_EXASOCK, TW_SO_EXA_NO_ACCEL, &options.no_accel, sizeof(int));
	ask(fd, SOL_IPV6, IPV6_V6ONLY, &options.ipv6_only, sizeof(int));
	ask(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &options.device, sizeof(int));
	ask(fd, SOL_SOCKET, SO_MARK, &options.mark, sizeof(int));
	ask(fd, SOL_TCP, TCP_REPAIR, &options.repair, sizeof(int));
	options.filter = ask(fd, SOL_SOCKET, SO_GET_FILTER, NULL, 0);
	options.ip_options = ask(fd, SOL_IP, IP_OPTIONS, bytes, sizeof(bytes));
	close(fd);
	return options;
}

static bool is_loopback(in_addr_t address)
{
	return ntohl(address) >> 24 == IN_LOOPBACKNET;
}

static bool by_interface(struct verdict *verdict, unsigned int index, const char *how)
{
	char name[IF_NAMESIZE];

	if (!if_indextoname(index, name) || is_on_card(name))
		return false;
	return say(verdict, "interface", "%s %s, which is not a port of the card", how, TEXT(name));
}

static bool by_names(struct verdict *verdict, const struct table_row *row)
{
	if (is_true_ipv6(&row->local) || is_true_ipv6(&row->remote))
		return say(verdict, "ipv6", "it uses IPv6");
	if (is_loopback(ipv4_of(&row->local)) || is_loopback(ipv4_of(&row->remote)))
		return say(verdict, "loopback", "it uses loopback");
	return false;
}

static bool by_route(struct verdict *verdict, const struct table_row *row, uint32_t mark)
{
	in_addr_t local = ipv4_of(&row->local), remote = ipv4_of(&row->remote);
	unsigned int index;

	/* A group's interface is the socket's own choice. */
	if (!remote || IN_MULTICAST(ntohl(remote)) || IN_MULTICAST(ntohl(local)))
		return false;
	index = route_interface(local, remote, mark);
	if (!index)
		return say(verdict, "no_route", "there is no route to its peer");
	if (index == LOOPBACK_INDEX)
		return say(verdict, "loopback", "its peer is on this host");
	return by_interface(verdict, index, "its route leaves by");
}

static bool by_address(struct verdict *verdict, const struct table_row *row)
{
	in_addr_t local = ipv4_of(&row->local);

	return local && by_interface(verdict, address_interface(local), "its address belongs to");
}

static bool by_options(struct verdict *verdict, const struct table_row *row,
		       const struct options *options)
{
	if (options->ipv6_only)
		return say(verdict, "ipv6", "IPV6_V6ONLY is set");
	if (options->no_accel)
		return say(verdict, "no_accel", "SO_EXA_NO_ACCEL is set");
	if (options->device && by_interface(verdict, options->device, "it is bound to"))
		return true;
	if (options->mark && by_route(verdict, row, options->mark))
		return true;
	if (!row->udp && (options->filter || options->ip_options || options->repair))
		return say(verdict, "option", "it has %s, which only Linux honours",
			   options->filter	 ? "a socket filter"
			   : options->ip_options ? "IP_OPTIONS"
						 : "TCP_REPAIR");
	return false;
}

static bool by_refusal(struct verdict *verdict, int error)
{
	if (error == EACCES || error == EPERM)
		return say(verdict, "permission", "the process may not open " TW_DEVICE);
	return error && say(verdict, "no_stack", "%s", tw_stack_diagnose(-error).cause);
}

static bool by_process(struct verdict *verdict, const struct process *process)
{
	enum obstacle obstacle = binary_obstacle(proc_path(process->pid, "exe").chars);

	if (obstacle == OBSTACLE_GO)
		return say(verdict, "program", "a Go program makes its system calls without libc");
	if (obstacle == OBSTACLE_STATIC && !process->has_library)
		return say(verdict, "program", "the program is statically linked");
	if (obstacle == OBSTACLE_FOREIGN)
		return say(verdict, "program", "the program is not for x86-64");
	if (process->has_library && process->opt_in)
		return say(verdict, "no_accel", "under --no-auto, it has not asked to be");
	if (process->has_library)
		return !process->has_stack && by_refusal(verdict, device_refusal(process));
	if (is_privileged(process))
		return say(verdict, "program", "the program is setuid, setgid or has capabilities");
	return by_refusal(verdict, process->refusal) ||
	       say(verdict, "program", "the loader did not load the library");
}

static struct verdict judge_seated(const struct table_row *row, struct seat seat)
{
	struct verdict verdict = { 0 };

	if (seat.dead) {
		say(&verdict, "keeper", "the keeper of stack %lu has died", seat.stack);
		return verdict;
	}
	/* A UDP socket keeps its seat wherever it is then connected to. */
	if (row->udp && (by_names(&verdict, row) || by_route(&verdict, row, 0)))
		return verdict;
	verdict.stack = seat.stack;
	if (seat.linux_receives && seat.linux_sends)
		say(&verdict, "option", "its options or its shared port leave all of it to Linux");
	else if (seat.linux_receives)
		say(&verdict, NULL, "Linux receives for it, because of an option or a shared port");
	else if (seat.linux_sends)
		say(&verdict, NULL, "Linux sends for it, because of an option");
	return verdict;
}

struct verdict judge(const struct process *process, const struct descriptor *socket,
		     const struct table_row *row, struct seat seat)
{
	struct verdict verdict = { 0 };
	struct options options;

	if (!row) {
		say(&verdict, "unconnected",
		    socket->udp ? "it is not bound or connected"
				: "it is not listening or connected");
		return verdict;
	}
	if (seat.stack && !row->ambiguous)
		return judge_seated(row, seat);
	if (by_names(&verdict, row) || by_route(&verdict, row, 0) || by_address(&verdict, row))
		return verdict;

	options = read_options(process, socket);
	/* The stack may be another user's, or one of several that have those endpoints. */
	if (options.stack && options.stack != seat.stack)
		seat = (struct seat){ options.stack, .linux_receives = seat.linux_receives };
	if (options.stack)
		return judge_seated(row, seat);
	if (by_options(&verdict, row, &options) || by_process(&verdict, process))
		return verdict;
	if (options.known)
		say(&verdict, "other",
		    "it was set up without the library, or the module declined it");
	else
		say(&verdict, "unknown", "this user may not examine it, but root may");
	return verdict;
}
