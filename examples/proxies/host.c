// SPDX-License-Identifier: MIT
#include "host.h"

#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The card wakes nobody. So after a frame it is watched, and then looked at less and less often. */
#define SPIN_US	       2000
#define LONGEST_NAP_US 1000

static const char help[] =
	"  --card INTERFACE          use this port of the card; may be repeated\n"
	"  --tap NAME[=ADDR[/BITS]]  use a tap, and be the host ADDR on it; may be repeated.\n"
	"                            The defaults are the listening address and 24\n"
	"  --gateway ADDR            a router on a tap, for all other networks\n"
	"  --offload WHAT            what taps leave to Linux: none, checksum, or by default\n"
	"                            segments, which includes checksums\n";

static struct {
	const char *name;
	bool tap;
	struct tickwire_device_config config;
} devices[TICKWIRE_MAX_DEVICES];
static int device_count;
static bool named;
static struct tickwire_address gateway;
static int gateway_device;
static uint32_t offloads = TICKWIRE_TX_CHECKSUM | TICKWIRE_TX_SEGMENTS;

static struct tickwire_device_config *choose(const char *name, bool tap)
{
	int i = 0;

	while (i < device_count && strcmp(devices[i].name, name) != 0)
		i++;
	if (i < device_count && named)
		misuse("%s is named twice", name);
	if (i == TICKWIRE_MAX_DEVICES)
		misuse("there can be at most %d devices", TICKWIRE_MAX_DEVICES);
	device_count += i == device_count;
	devices[i].name = name;
	devices[i].tap = tap;
	return &devices[i].config;
}

static void choose_tap(char *text)
{
	struct tickwire_device_config *config = choose(strsep(&text, "="), true);

	if (text)
		config->address = parse_address("--tap", strsep(&text, "/"));
	if (text)
		config->prefix = parse_number("--tap's BITS", text, 1, 32);
}

void host_option(int option, const char *usage)
{
	const uint32_t levels[] = { 0, TICKWIRE_TX_CHECKSUM,
				    TICKWIRE_TX_CHECKSUM | TICKWIRE_TX_SEGMENTS };

	named |= option == 'C' || option == 'T';
	switch (option) {
	case 'C':
		choose(optarg, false);
		break;
	case 'T':
		choose_tap(optarg);
		break;
	case 'G':
		gateway = parse_address("--gateway", optarg);
		break;
	case 'O':
		offloads = levels[parse_choice("--offload", optarg, "none|checksum|segments")];
		break;
	case 'H':
		printf("%s%s", usage, help);
		exit(0);
	default:
		misuse(NULL);
	}
}

bool host_has_taps(void)
{
	for (int i = 0; i < device_count; i++)
		if (devices[i].tap)
			return true;
	return false;
}

static bool is_card_port(const char *interface)
{
	char path[PATH_MAX], driver[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/net/%s/device/driver", interface);
	return realpath(path, driver) && strcmp(strrchr(driver, '/'), "/tickwire") == 0;
}

/* Returns whether any port of the card has that address, or for 0 any address. */
static bool choose_ports_with(uint32_t ip)
{
	/* Kept, since the chosen names lie in it. */
	static struct ifaddrs *list;
	bool found = false;

	if (!list && getifaddrs(&list))
		fail("cannot list the interfaces: %s", strerror(errno));
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		const struct sockaddr_in *address = (const void *)entry->ifa_addr;

		if (address && address->sin_family == AF_INET &&
		    (!ip || address->sin_addr.s_addr == ip) && is_card_port(entry->ifa_name)) {
			choose(entry->ifa_name, false);
			found = true;
		}
	}
	return found;
}

static int find_gateway(void)
{
	for (int i = 0; i < device_count; i++) {
		const struct tickwire_device_config *config = &devices[i].config;
		unsigned int host_bits = 32 - (config->prefix ? config->prefix : 24);

		if (devices[i].tap && !(ntohl(config->address.ip ^ gateway.ip) >> host_bits))
			return i;
	}
	misuse("--gateway %s is in no tap's subnet", show(&gateway).text);
}

void host_at(const struct tickwire_address *local)
{
	const struct tickwire_address address = { .ip = local->ip };

	for (int i = 0; i < device_count; i++) {
		if (!devices[i].tap || devices[i].config.address.ip)
			continue;
		if (!local->ip)
			misuse("the tap needs an address, as in --tap %s=10.0.0.1",
			       devices[i].name);
		devices[i].config.address = address;
	}
	if (gateway.ip)
		gateway_device = find_gateway();
	if (!named && !choose_ports_with(local->ip))
		fail("no port of the card has %s. Give one that with `ip address add`, or use --tap",
		     local->ip ? show(&address).text : "an address");
}

struct tickwire_address host_toward(const struct tickwire_address *remote)
{
	struct sockaddr_in address = { AF_INET, remote->port, { remote->ip }, { 0 } };
	socklen_t bytes = sizeof(address);
	int fd;

	if (named)
		return (struct tickwire_address){ 0 };
	/* Connecting a UDP socket looks up the route, and sends nothing. */
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (fd < 0 || connect(fd, (void *)&address, bytes) ||
	    getsockname(fd, (void *)&address, &bytes))
		fail("cannot find the way to %s: %s. Add one with `ip route add`",
		     show(remote).text, strerror(errno));
	close(fd);
	if (address.sin_addr.s_addr == remote->ip || !choose_ports_with(address.sin_addr.s_addr))
		fail("%s is not beyond a port of the card. It must be on another machine, with a "
		     "route through the card",
		     show(remote).text);
	return (struct tickwire_address){ .ip = address.sin_addr.s_addr };
}

void host_open(struct host *host)
{
	const struct tickwire_address everywhere = { 0 };
	struct tickwire_device_info info;

	*host = (struct host){ 0 };
	checked(tickwire_create(NULL, &host->context));
	for (int i = 0; i < device_count; i++) {
		devices[i].config.offloads = offloads;
		if (devices[i].tap)
			checked(tickwire_add_tap(host->context, devices[i].name,
						 &devices[i].config));
		else
			checked(tickwire_add_card(host->context, devices[i].name, 0));
		tickwire_describe_device(host->context, i, &info);
		host->devices[i] = (struct pollfd){ .fd = info.fd, .events = POLLIN };
	}
	if (gateway.ip)
		checked(tickwire_add_route(host->context, gateway_device, &everywhere, 0,
					   &gateway));
}

/* Counts frames, since a stream of ACKs is work that makes no event. */
static uint64_t longest_sleep_us(struct host *host)
{
	struct tickwire_device_info info;
	uint64_t frames = 0, now = now_us(), quiet;
	bool card = false;

	for (int i = 0; i < device_count; i++) {
		tickwire_describe_device(host->context, i, &info);
		frames += info.frames_in;
		card |= info.fd < 0;
	}
	if (!card)
		return UINT64_MAX;
	if (frames != host->frames || !host->quiet_since)
		host->quiet_since = now;
	host->frames = frames;
	quiet = now - host->quiet_since;
	if (quiet < SPIN_US)
		return 0;
	return quiet / 64 < LONGEST_NAP_US ? quiet / 64 : LONGEST_NAP_US;
}

static void rest(struct host *host)
{
	uint64_t most = longest_sleep_us(host), us = most ? tickwire_idle_time(host->context) : 0;
	struct timespec time;

	us = us < most ? us : most;
	time = (struct timespec){ us / 1000000, us % 1000000 * 1000 };
	if (!us || ppoll(host->devices, device_count, &time, NULL) <= 0)
		return;
	for (int i = 0; i < device_count; i++)
		if (host->devices[i].revents & POLLERR)
			fail("the tap %s has been deleted", devices[i].name);
}

int host_poll(struct host *host, struct tickwire_event *events)
{
	int count = tickwire_poll(host->context, events, BATCH);

	if (count)
		host->quiet_since = 0;
	else
		rest(host);
	return count;
}
