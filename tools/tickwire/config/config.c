// SPDX-License-Identifier: MIT
/* tickwire config: its arguments, and changing a port. */
#include "config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../commands.h"
#include "../link.h"
#include "../options.h"
#include "../text.h"

#define PROMISCUOUS 0 /* its place among the toggles */

static const char usage[] =
	"Usage: tickwire config [--json] [PORT]\n"
	"       tickwire config PORT SETTING...\n"
	"\n"
	"Shows each card with its ports and their offloads, or changes a port. PORT is an\n"
	"interface, or a name such as exanic0:1. A change needs CAP_NET_ADMIN, and lasts until\n"
	"the module is unloaded.\n"
	"\n"
	"  -j, --json                print one JSON object\n"
	"\n"
	"Settings:\n"
	"  up, down\n"
	"  mtu BYTES\n"
	"  promiscuous on|off        take frames for other addresses too\n"
	"  bypass_only on|off        give Linux nothing but ARP and IGMP\n"
	"  loopback on|off           receive what is sent, and keep it off the cable\n"
	"  ate on|off                let new connections use the TCP engine\n"
	"  ulp-ddp-offload on|off    place the data of NVMe/TCP reads\n"
	"  ulp-ddp-rx-digest on|off  with that, check data digests\n"
	"  ulp-ddp-tx-digest on|off  with that, compute data digests\n"
	"\n"
	"The exit status is 0; 1 if there is no such port, or a change is refused; and 2 for a\n"
	"wrong option or setting, in which case nothing is changed.\n";

const struct toggle toggles[] = {
	[PROMISCUOUS] = { "promiscuous", 0 },
	{ "bypass_only", 0 },
	{ "loopback", 0 },
	{ "ate", TW_ATTR_HAS_ATE },
	{ "ulp-ddp-offload", TW_ATTR_HAS_NVME },
	{ "ulp-ddp-rx-digest", TW_ATTR_HAS_NVME },
	{ "ulp-ddp-tx-digest", TW_ATTR_HAS_NVME },
	{ 0 },
};

struct change {
	bool up, down;
	uint32_t mtu;
	unsigned int named, on; /* a bit for each toggle */
};

/* Hyphens and underscores are alike, since the names have both. */
static bool is_named(const char *word, const char *name)
{
	for (; *word && *name; word++, name++)
		if (*word != *name && !(strchr("-_", *word) && strchr("-_", *name)))
			return false;
	return *word == *name;
}

static int take_toggle(struct change *change, const char *name, const char *value)
{
	unsigned int i = 0;

	while (toggles[i].name && !is_named(name, toggles[i].name))
		i++;
	if (!toggles[i].name)
		return usage_error(CONFIG_COMMAND, "there is no setting '%s'", TEXT(name));
	if (strcmp(value, "on") != 0 && strcmp(value, "off") != 0)
		return usage_error(CONFIG_COMMAND, "%s takes on or off, not '%s'", toggles[i].name,
				   TEXT(value));
	change->named |= 1U << i;
	change->on = (change->on & ~(1U << i)) | (unsigned int)!strcmp(value, "on") << i;
	return 0;
}

static int read_change(char **words, struct change *change)
{
	while (*words) {
		const char *name = *words++, *value;

		if (!strcmp(name, "up") || !strcmp(name, "down")) {
			change->up = *name == 'u';
			change->down = !change->up;
			continue;
		}
		value = *words ? *words++ : "";
		if (!strcmp(name, "mtu")
			    ? take_number(CONFIG_COMMAND, "mtu", value, 1, UINT16_MAX, &change->mtu)
			    : take_toggle(change, name, value))
			return EXIT_USAGE;
	}
	return 0;
}

/* Works out the private flags. False, after saying why, if the port cannot be as asked. */
static bool is_possible(const struct facts *port, const struct link *link,
			const struct change *change, uint32_t *flags)
{
	if (change->mtu && (change->mtu < link->min_mtu || change->mtu > link->max_mtu)) {
		fprintf(stderr, CONFIG_COMMAND ": %s takes an mtu from %u to %u, not %u\n",
			TEXT(port->interface), link->min_mtu, link->max_mtu, change->mtu);
		return false;
	}
	for (unsigned int i = PROMISCUOUS + 1; toggles[i].name; i++) {
		uint32_t bit = link_private_bit(link, toggles[i].name);

		if (!(change->named >> i & 1))
			continue;
		*flags &= ~bit;
		if (!(change->on >> i & 1))
			continue;
		if (!bit || (toggles[i].needs && !port->number[toggles[i].needs])) {
			fprintf(stderr,
				CONFIG_COMMAND ": %s has no engine for %s. It needs firmware and "
					       "a module that were built with one.\n",
				TEXT(port->interface), toggles[i].name);
			return false;
		}
		*flags |= bit;
	}
	return true;
}

static int refused(const struct facts *port, int error)
{
	fprintf(stderr, CONFIG_COMMAND ": cannot change %s: %s. %s.\n", TEXT(port->interface),
		strerror(-error),
		error == -EPERM ? "Run as root, or with CAP_NET_ADMIN"
				: "See dmesg for the reason");
	return EXIT_FAILURE;
}

/* The flags come first, so that a port is as it was meant to be by the time it is up. */
static int apply(const struct facts *port, const struct change *change)
{
	unsigned int ifindex = port->number[TW_ATTR_IFINDEX];
	unsigned int mask = (change->up || change->down ? IFF_UP : 0) |
			    (change->named >> PROMISCUOUS & 1 ? IFF_PROMISC : 0);
	unsigned int wanted =
		(change->up ? IFF_UP : 0) | (change->on >> PROMISCUOUS & 1 ? IFF_PROMISC : 0);
	struct link link;
	int error = link_read(ifindex, port->interface, &link);
	uint32_t flags = link.private_flags;

	if (error)
		return refused(port, error);
	if (!is_possible(port, &link, change, &flags))
		return EXIT_FAILURE;
	if (flags != link.private_flags)
		error = link_set_private_flags(port->interface, flags);
	if (!error && (mask || change->mtu))
		error = link_change(ifindex, mask, wanted, change->mtu);
	if (!error)
		return EXIT_SUCCESS;
	/* Linux keeps the part of a request that came before the failure. */
	link_change(ifindex, mask, link.flags, link.mtu);
	if (flags != link.private_flags)
		link_set_private_flags(port->interface, link.private_flags);
	return refused(port, error);
}

/* `words` are the port, if any, and then the settings. */
static int configure(char **words, bool as_json)
{
	bool changing = words[0] && words[1];
	struct change change = { 0 };
	const struct facts *port;
	struct port_list list;
	int error;

	if (changing && as_json)
		return usage_error(CONFIG_COMMAND, "a change prints nothing: leave out --json");
	if (changing && read_change(words + 1, &change))
		return EXIT_USAGE;
	error = list_ports(&list);
	if (error || !list.count)
		return module_failure(CONFIG_COMMAND, error ?: -ENODEV);
	if (!words[0])
		return show_ports(list.port, list.port + list.count, as_json);
	port = find_port(&list, words[0], CONFIG_COMMAND);
	if (!port)
		return EXIT_FAILURE;
	return changing ? apply(port, &change) : show_ports(port, port + 1, as_json);
}

int command_config(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	bool as_json = false;
	int option;

	while ((option = next_option(CONFIG_COMMAND, argc, argv, ":jh", options)) != -1) {
		if (option == OPTION_MISTAKE)
			return EXIT_USAGE;
		if (option == 'h')
			return print_help(CONFIG_COMMAND, usage);
		as_json = true;
	}
	return configure(argv + optind, as_json);
}
