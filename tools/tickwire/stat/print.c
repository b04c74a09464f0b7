// SPDX-License-Identifier: MIT
/* The reports of `tickwire stat`, laid out for a terminal. */
#include <stdio.h>
#include <string.h>

#include "report.h"

#define LINE_COLUMNS 100
#define ROW	     "  %-5s %-12s %7s %7s  %-21s %s\n"
#define FD_ROW	     "  %4s %-5s %-21s %-21s "
#define CLAIM_ROW    "  %-5s %-9s %-15s %-11s %-7s "

static bool is_zero(json_object *object, const char *name)
{
	return !json_object_get_uint64(json_object_object_get(object, name));
}

static void print_info(json_object *tcp)
{
	int column = 0;

	json_object_object_foreach(tcp, name, value)
	{
		const char *text = json_object_get_string(value);

		if (!column || column + strlen(name) + strlen(text) + 2 > LINE_COLUMNS)
			column = printf("%s       ", column ? "\n" : "");
		column += printf(" %s=%s", name, text);
	}
	putchar('\n');
}

static void print_socket(json_object *socket, bool info)
{
	json_object *ate = json_object_object_get(socket, "ate");

	printf(ROW, field(socket, "protocol"), field(socket, "state"), field(socket, "recv_q"),
	       field(socket, "send_q"), field(socket, "local"), field(socket, "remote"));
	if (ate)
		printf("        ATE id %s on %s, %s: sequence %s, window %s\n"
		       "        %s bytes from hardware, %s from software, %s retransmissions\n",
		       field(ate, "id"), field(ate, "interface"), field(ate, "phase"),
		       field(ate, "next_seq"), field(ate, "window"), field(ate, "hardware_bytes"),
		       field(ate, "software_bytes"), field(ate, "retransmits"));
	if (info && part_of(socket, "tcp"))
		print_info(part_of(socket, "tcp"));
}

static void print_counters(json_object *counters)
{
	int column = 0;

	json_object_object_foreach(counters, name, value)
	{
		const char *number = json_object_get_string(value);

		if (is_zero(counters, name))
			continue;
		if (column && column + strlen(name) + strlen(number) + 3 > LINE_COLUMNS) {
			putchar('\n');
			column = 0;
		}
		column += printf("  %s=%s", name, number);
	}
	if (column)
		putchar('\n');
}

static void print_ring(json_object *ring)
{
	const char *fallback = field(ring, "fallback");

	printf("  %s: ", field(ring, "interface"));
	if (!is_zero(ring, "ring"))
		printf("ring %s%s", field(ring, "ring"), fallback ? " and " : "");
	if (fallback)
		printf("main ring (%s)", fallback);
	if (!is_zero(ring, "frames_of_others"))
		printf("; its own has carried %s frames of others",
		       field(ring, "frames_of_others"));
	putchar('\n');
}

static void print_stack(json_object *stack, bool info)
{
	json_object *rings = json_object_object_get(stack, "rings");
	json_object *sockets = json_object_object_get(stack, "sockets");

	printf("stack %s: %s (pid %s), uid %s, keeper %s\n", field(stack, "id"),
	       field(stack, "program"), is_zero(stack, "pid") ? "gone" : field(stack, "pid"),
	       field(stack, "uid"),
	       is_zero(stack, "keeper_pid") ? "gone" : field(stack, "keeper_pid"));
	for (size_t i = 0; i < json_object_array_length(rings); i++)
		print_ring(json_object_array_get_idx(rings, i));
	if (json_object_array_length(sockets))
		printf(ROW, "Proto", "State", "Recv-Q", "Send-Q", "Local", "Peer");
	for (size_t i = 0; i < json_object_array_length(sockets); i++)
		print_socket(json_object_array_get_idx(sockets, i), info);
	print_counters(json_object_object_get(stack, "counters"));
}

static void print_descriptor(json_object *socket)
{
	const char *detail = field(socket, "detail");

	printf(FD_ROW, field(socket, "fd"), field(socket, "protocol"),
	       field(socket, "local") ?: "-", field(socket, "remote") ?: "-");
	if (field(socket, "reason"))
		printf("no: %s\n", detail);
	else
		printf("yes, by stack %s%s%s\n", field(socket, "stack"), detail ? "; " : "",
		       detail ?: "");
}

static void print_process(json_object *process)
{
	json_object *sockets = json_object_object_get(process, "sockets");

	printf("process %s: %s\n", field(process, "pid"), field(process, "program"));
	printf(FD_ROW "Accelerated\n", "FD", "Proto", "Local", "Peer");
	for (size_t i = 0; i < json_object_array_length(sockets); i++)
		print_descriptor(json_object_array_get_idx(sockets, i));
}

static void print_lease_ring(json_object *holder)
{
	if (is_zero(holder, "ring"))
		printf("main ring (%s)\n", field(holder, "fallback"));
	else
		printf("ring %s\n", field(holder, "ring"));
}

static void print_claim(json_object *claim)
{
	char ports[sizeof("65535-65535")], share[sizeof("65535/65536")];

	snprintf(ports, sizeof(ports), "%s", field(claim, "port"));
	if (strcmp(ports, field(claim, "last_port")) != 0)
		snprintf(ports, sizeof(ports), "%s-%s", field(claim, "port"),
			 field(claim, "last_port"));
	snprintf(share, sizeof(share), "%s/%s", field(claim, "share"), field(claim, "shares"));
	printf(CLAIM_ROW, field(claim, "protocol"), field(claim, "kind"), field(claim, "address"),
	       ports, share);
	print_lease_ring(claim);
}

static void print_lease(json_object *lease)
{
	json_object *claims = json_object_object_get(lease, "claims");

	printf("native context: %s (pid %s), uid %s, on %s, ", field(lease, "program"),
	       is_zero(lease, "pid") ? "gone" : field(lease, "pid"), field(lease, "uid"),
	       field(lease, "interface") ?: "a card that has gone");
	print_lease_ring(lease);
	if (json_object_array_length(claims))
		printf(CLAIM_ROW "Comes on\n", "Proto", "Claim", "Address", "Ports", "Share");
	for (size_t i = 0; i < json_object_array_length(claims); i++)
		print_claim(json_object_array_get_idx(claims, i));
	print_counters(json_object_object_get(lease, "counters"));
}

void print_reports(json_object *all, bool info)
{
	json_object *stacks = json_object_object_get(all, "stacks");
	json_object *processes = json_object_object_get(all, "processes");
	json_object *leases = json_object_object_get(all, "leases");
	json_object *ports = json_object_object_get(all, "ports");
	size_t preloaded = json_object_array_length(stacks) + json_object_array_length(processes);

	if (!preloaded && !json_object_array_length(leases))
		puts("No program is using tickwire.");
	for (size_t i = 0; i < json_object_array_length(stacks); i++) {
		if (i)
			putchar('\n');
		print_stack(json_object_array_get_idx(stacks, i), info);
	}
	for (size_t i = 0; i < json_object_array_length(processes); i++) {
		if (i || json_object_array_length(stacks))
			putchar('\n');
		print_process(json_object_array_get_idx(processes, i));
	}
	for (size_t i = 0; i < json_object_array_length(leases); i++) {
		if (i || preloaded)
			putchar('\n');
		print_lease(json_object_array_get_idx(leases, i));
	}
	for (size_t i = 0; i < json_object_array_length(ports); i++) {
		json_object *port = json_object_array_get_idx(ports, i);

		printf("\nport %s\n", field(port, "interface"));
		print_counters(json_object_object_get(port, "counters"));
	}
}
