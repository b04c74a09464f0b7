// SPDX-License-Identifier: MIT
#include "filter.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../commands.h"
#include "../options.h"

#define MAPPED_BITS 96

static const char *const states[] = {
	"LISTEN",      "BOUND",	     "CONNECTED",  "SYN-SENT", "SYN-RECEIVED",
	"ESTABLISHED", "FIN-WAIT-1", "FIN-WAIT-2", "CLOSING",  "CLOSE-WAIT",
	"LAST-ACK",    "TIME-WAIT",  "CLOSED",	   NULL,
};

/* A socket, a descriptor or a claim, as the tests see it. A word that it lacks is NULL. */
struct candidate {
	const char *protocol, *state;
	bool ate, of_pid;
	struct end {
		bool known;
		struct in6_addr address;
		uint32_t port, last_port;
	} local, peer;
};

static unsigned int state_bit(const char *name, size_t length)
{
	for (unsigned int i = 0; states[i]; i++)
		if (strlen(states[i]) == length && !strncasecmp(states[i], name, length))
			return 1U << i;
	return 0;
}

static int refuse_state(const char *command, const char *name, size_t length)
{
	char known[200] = "";
	size_t used = 0;

	for (unsigned int i = 0; states[i]; i++)
		used += snprintf(known + used, sizeof(known) - used, " %s", states[i]);
	for (char *letter = known; *letter; letter++)
		*letter = (char)tolower(*letter);
	return usage_error(command, "there is no state '%s'. Choose from:%s",
			   text_of_bytes(name, length).chars, known);
}

int filter_states(struct filter *filter, const char *command, const char *list)
{
	do {
		size_t length = strcspn(list, ",");
		unsigned int bit = state_bit(list, length);

		if (!bit)
			return refuse_state(command, list, length);
		filter->states |= bit;
		list += length;
	} while (*list++);
	return 0;
}

/* Returns how many of the address's bits the text stood for, or 0 if it is no address. */
static unsigned int read_address(const char *text, size_t length, struct in6_addr *address)
{
	char copy[INET6_ADDRSTRLEN];

	if (length >= sizeof(copy))
		return 0;
	snprintf(copy, sizeof(copy), "%.*s", (int)length, text);
	if (inet_pton(AF_INET6, copy, address) == 1)
		return 128;
	*address = (struct in6_addr){ .s6_addr32[2] = htonl(0xffff) };
	return inet_pton(AF_INET, copy, &address->s6_addr32[3]) == 1 ? 128 - MAPPED_BITS : 0;
}

int filter_address(struct prefix *prefix, const char *command, const char *option, const char *word)
{
	size_t length = strcspn(word, "/");
	uint32_t width = read_address(word, length, &prefix->address), bits = width;

	if (!width)
		return usage_error(command,
				   "%s takes an address such as 10.10.1.101 or 10.10.0.0/16, "
				   "not '%s'",
				   option, TEXT(word));
	if (word[length] &&
	    take_number(command, "a prefix's length", word + length + 1, 0, width, &bits))
		return EXIT_USAGE;
	prefix->bits = 128 - width + bits;
	prefix->given = true;
	return 0;
}

/* Of ADDRESS:PORT or [ADDRESS]:PORT. */
static struct end end_of(const char *name)
{
	const char *colon = name ? strrchr(name, ':') : NULL;
	struct end end = { 0 };
	size_t bracket;

	if (!colon)
		return end;
	bracket = *name == '[';
	end.port = end.last_port = strtoul(colon + 1, NULL, 10);
	end.known =
		end.port && read_address(name + bracket, colon - name - 2 * bracket, &end.address);
	return end;
}

static bool has_address(const struct end *end, const struct prefix *prefix)
{
	for (unsigned int bit = 0; bit < prefix->bits; bit++)
		if ((end->address.s6_addr[bit / 8] ^ prefix->address.s6_addr[bit / 8]) &
		    0x80 >> bit % 8)
			return false;
	return end->known;
}

static bool has_port(const struct end *end, uint32_t port)
{
	return end->port <= port && port <= end->last_port;
}

static bool ends_pass(const struct filter *filter, const struct candidate *one)
{
	for (enum side side = 0; side < SIDES; side++) {
		const struct end *first = side == SIDE_PEER ? &one->peer : &one->local;
		const struct end *second = side == SIDE_LOCAL ? &one->local : &one->peer;
		const struct prefix *prefix = &filter->prefix[side];
		uint32_t port = filter->port[side];

		if (port && !has_port(first, port) && !has_port(second, port))
			return false;
		if (prefix->given && !has_address(first, prefix) && !has_address(second, prefix))
			return false;
	}
	return true;
}

static bool state_passes(const struct filter *filter, const char *state)
{
	bool listens = !strcmp(state, "LISTEN") || !strcmp(state, "BOUND");
	bool connected = !listens && *state && strcmp(state, "CLOSED") != 0;

	if (filter->states && !(filter->states & state_bit(state, strlen(state))))
		return false;
	return (!filter->listening && !filter->connected) || (filter->listening && listens) ||
	       (filter->connected && connected);
}

static bool passes(const struct filter *filter, const struct candidate *one)
{
	bool udp = !strcmp(one->protocol, "udp");

	return (filter->tcp == filter->udp || filter->udp == udp) && (!filter->ate || one->ate) &&
	       (!filter->pid || one->of_pid) && state_passes(filter, one->state ?: "") &&
	       ends_pass(filter, one);
}

static bool socket_passes(const struct filter *filter, json_object *owner, json_object *socket)
{
	json_object *holders = part_of(socket, "pids");
	struct candidate one = {
		.protocol = field(socket, "protocol"),
		.state = field(socket, "state"),
		.ate = part_of(socket, "ate") || part_of(socket, "ate_id"),
		/* One that has been closed is put down to the stack's creator. */
		.of_pid = !length_of(holders) && number_of(owner, "pid") == filter->pid,
		.local = end_of(field(socket, "local")),
		.peer = end_of(field(socket, "remote")),
	};

	for (size_t i = 0; i < length_of(holders); i++)
		one.of_pid |= json_object_get_uint64(item_of(holders, i)) == filter->pid;
	return passes(filter, &one);
}

/* A claim on one port counts as a listener. The other kinds have no state. */
static bool claim_passes(const struct filter *filter, json_object *lease, json_object *claim)
{
	const char *address = field(claim, "address");
	struct candidate one = {
		.protocol = field(claim, "protocol"),
		.of_pid = number_of(lease, "pid") == filter->pid,
		.local = { .known = true,
			   .port = number_of(claim, "port"),
			   .last_port = number_of(claim, "last_port") },
	};

	read_address(address, strlen(address), &one.local.address);
	if (!strcmp(field(claim, "kind"), "port"))
		one.state = !strcmp(one.protocol, "tcp") ? "LISTEN" : "BOUND";
	return passes(filter, &one);
}

/* Keeps the members that pass, and the owners that are left with any. Returns whether there are. */
static bool sift(const struct filter *filter, json_object *all, const char *owners_name,
		 const char *members_name,
		 bool (*test)(const struct filter *filter, json_object *owner, json_object *member))
{
	json_object *owners = part_of(all, owners_name), *kept_owners = json_object_new_array();
	bool any = false;

	for (size_t i = 0; i < length_of(owners); i++) {
		json_object *owner = item_of(owners, i), *members = part_of(owner, members_name);
		json_object *kept = json_object_new_array();

		for (size_t j = 0; j < length_of(members); j++)
			if (test(filter, owner, item_of(members, j)))
				json_object_array_add(kept, json_object_get(item_of(members, j)));
		any |= length_of(kept) != 0;
		if (length_of(kept) || !filter->given)
			json_object_array_add(kept_owners, json_object_get(owner));
		put_part(owner, members_name, kept);
	}
	put_part(all, owners_name, kept_owners);
	return any;
}

bool filter_report(const struct filter *filter, json_object *all)
{
	bool any = sift(filter, all, "stacks", "sockets", socket_passes);

	any |= sift(filter, all, "processes", "sockets", socket_passes);
	any |= sift(filter, all, "leases", "claims", claim_passes);
	return any;
}
