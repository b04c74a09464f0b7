// SPDX-License-Identifier: MIT
/* What `tickwire doctor` checks of links and routes. */
#include <arpa/inet.h>

#include "../link.h"
#include "../routes.h"
#include "card/registers.h"
#include "doctor.h"

struct subnets {
	struct examination *exam;
	unsigned int count;
};

static void check_carrier(struct examination *exam, const struct facts *port)
{
	uint32_t state = port->number[TW_ATTR_LINK_STATE];
	const char *name = port->interface;

	if (state & TW_LINK_UP) {
		note_ok(exam, "%s is up, at %u Mbit/s", TEXT(name), port->number[TW_ATTR_MBPS]);
	} else if (!(state & TW_LINK_MODULE)) {
		note(exam, HEALTH_FAULT, "no_transceiver", "%s has no transceiver", TEXT(name));
		prescribe(exam,
			  "Plug one in or, if the port is spare, run `tickwire config %s down`.",
			  SHELL_WORD(name));
	} else {
		note(exam, HEALTH_FAULT, "no_link", "%s is up, but has %s", TEXT(name),
		     state & TW_LINK_SIGNAL ? "a signal and no link" : "no signal");
		prescribe(
			exam,
			"Check the cable, and that its far end is up at %u Mbit/s. If the port is "
			"spare, run `tickwire config %s down`.",
			port->number[TW_ATTR_MBPS], SHELL_WORD(name));
	}
}

/* Returns whether the port is up. */
static bool check_link(struct examination *exam, const struct facts *port)
{
	const char *name = port->interface;
	struct link link;

	if (port->number[TW_ATTR_VANISHED]) {
		note(exam, HEALTH_FAULT, "not_answering", "the card of %s has stopped answering",
		     TEXT(name));
		prescribe(exam, "See dmesg. Then remove %s from the PCI bus and rescan, or reboot.",
			  TEXT(port->bus));
		return false;
	}
	if (link_read(port->number[TW_ATTR_IFINDEX], port->interface, &link) ||
	    !(link.flags & IFF_UP)) {
		note(exam, HEALTH_WARNING, "down", "%s is down", TEXT(name));
		prescribe(exam, "Unless it is spare, run `tickwire config %s up`.",
			  SHELL_WORD(name));
		return false;
	}
	if (link_has(&link, "loopback")) {
		note(exam, HEALTH_WARNING, "loopback",
		     "%s is looped back, so nothing reaches its cable", TEXT(name));
		prescribe(exam, "Run `tickwire config %s loopback off`.", SHELL_WORD(name));
	} else {
		check_carrier(exam, port);
	}
	if (link_has(&link, "bypass_only")) {
		note(exam, HEALTH_WARNING, "bypass_only",
		     "%s is bypass-only, so ping and Linux's own sockets get nothing", TEXT(name));
		prescribe(exam, "Unless that is meant, run `tickwire config %s bypass_only off`.",
			  SHELL_WORD(name));
	}
	return true;
}

static void check_route(struct examination *exam, in_addr_t to, const char *what,
			enum health if_wrong)
{
	unsigned int index = route_interface(0, to, 0);
	char name[IF_NAMESIZE];

	if (!index || !if_indextoname(index, name)) {
		note(exam, if_wrong, "no_route", "there is no route to %s", what);
		prescribe(exam, "Add one through a port that is up: `ip route add %s dev PORT`.",
			  what);
	} else if (index == LOOPBACK_INDEX) {
		note(exam, if_wrong, "local_route", "%s is on this host, so Linux loops it back",
		     what);
		prescribe(exam, "Put the peer on another host, or in another network namespace.");
	} else if (!is_on_card(name)) {
		note(exam, if_wrong, "other_interface",
		     "the route to %s leaves by %s, which is not a port of the card", what,
		     TEXT(name));
		prescribe(exam, "See `ip route get %s`, and run `ip route replace %s dev PORT`.",
			  inet_ntoa((struct in_addr){ to }), what);
	} else {
		note_ok(exam, "the route to %s leaves by %s", what, TEXT(name));
	}
}

/* Tries the route to one neighbour on the subnet, since a route need not be the address's own. */
static void check_subnet(const struct own_address *own, void *context)
{
	uint32_t hosts = own->bits < 32 ? UINT32_MAX >> own->bits : 0;
	uint32_t network = ntohl(own->address) & ~hosts;
	char name[IF_NAMESIZE], what[INET_ADDRSTRLEN + sizeof("/32")];
	struct subnets *subnets = context;

	if (!if_indextoname(own->ifindex, name) || !is_on_card(name))
		return;
	subnets->count++;
	snprintf(what, sizeof(what), "%s/%u", inet_ntoa((struct in_addr){ htonl(network) }),
		 own->bits % 64);
	/* All but a /31 have a network address and a broadcast address. */
	for (uint32_t host = hosts > 1; host < hosts + (hosts == 1); host++) {
		if (address_interface(htonl(network | host)))
			continue;
		check_route(subnets->exam, htonl(network | host), what, HEALTH_WARNING);
		return;
	}
}

void examine_network(struct examination *exam, const struct in_addr *peers, size_t peer_count)
{
	struct subnets subnets = { exam, 0 };
	bool any_up = false;

	if (!exam->ports.count)
		return;
	exam->check = "link";
	for (size_t i = 0; i < exam->ports.count; i++)
		any_up |= check_link(exam, &exam->ports.port[i]);
	if (!any_up) {
		note(exam, HEALTH_FAULT, "all_down", "no port is up");
		prescribe(exam, "Run `tickwire config %s up`.",
			  SHELL_WORD(exam->ports.port->interface));
		return;
	}
	exam->check = "routes";
	visit_addresses(check_subnet, &subnets);
	if (!subnets.count) {
		note(exam, HEALTH_FAULT, "no_address",
		     "no port has an IPv4 address, nor has a VLAN of one");
		prescribe(exam, "Run `ip address add ADDRESS/BITS dev %s`.",
			  SHELL_WORD(exam->ports.port->interface));
	}
	for (size_t i = 0; i < peer_count; i++) {
		char what[INET_ADDRSTRLEN];

		inet_ntop(AF_INET, &peers[i], what, sizeof(what));
		check_route(exam, peers[i].s_addr, what, HEALTH_FAULT);
	}
}
