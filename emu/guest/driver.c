// SPDX-License-Identifier: MIT
/* tickwire-vm-driver: loads the driver, and gives its interfaces their names and addresses. */
#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

#define LINK_WAIT_MS 3000

struct port {
	char name[IFNAMSIZ], address[INET_ADDRSTRLEN];
};

static int control;

static struct port port_of(uint8_t number)
{
	struct port port;

	snprintf(port.name, sizeof(port.name), "tw%u", number);
	snprintf(port.address, sizeof(port.address), "10.10.%u.%u", number, 50 + number);
	return port;
}

static void load_module(void)
{
	char *command[] = { "modprobe", "tickwire", NULL };
	int status;
	pid_t pid;

	errno = posix_spawnp(&pid, command[0], NULL, NULL, command, environ);
	if (errno)
		die("cannot run modprobe");
	if (waitpid(pid, &status, 0) < 0 || status)
		die("'modprobe tickwire' failed");
}

static void interface_ioctl(const char *name, unsigned long command, struct ifreq *request)
{
	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", name);
	if (ioctl(control, command, request))
		die("cannot configure %s", name);
}

static void set_address(const char *name, unsigned long command, const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	struct ifreq request = { 0 };

	inet_pton(AF_INET, text, &address.sin_addr);
	memcpy(&request.ifr_addr, &address, sizeof(address));
	interface_ioctl(name, command, &request);
}

static short get_flags(const char *name)
{
	struct ifreq request = { 0 };

	interface_ioctl(name, SIOCGIFFLAGS, &request);
	return request.ifr_flags;
}

static void configure(const char *old_name, const struct port *port)
{
	struct ifreq request = { 0 };
	char path[PATH_MAX];

	snprintf(request.ifr_newname, sizeof(request.ifr_newname), "%s", port->name);
	if (strcmp(old_name, port->name) != 0)
		interface_ioctl(old_name, SIOCSIFNAME, &request);
	/* IPv6 would send frames that no test asked for. */
	snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/disable_ipv6", port->name);
	write_file(path, "1");
	set_address(port->name, SIOCSIFADDR, port->address);
	set_address(port->name, SIOCSIFNETMASK, "255.255.255.0");
	request.ifr_flags = (short)(get_flags(port->name) | IFF_UP);
	interface_ioctl(port->name, SIOCSIFFLAGS, &request);
}

/* `first` is the number of its card's port 0. */
static void configure_directory(const char *directory, size_t first)
{
	char path[PATH_MAX], text[16];
	struct port port;
	uint8_t number;

	snprintf(path, sizeof(path), "%s/dev_port", directory);
	if (!read_file(path, text, sizeof(text)))
		die("cannot read %s", path);
	number = first + strtoul(text, NULL, 10);
	port = port_of(number);
	configure(basename(directory), &port);
}

/* A link that stays down is no error: the card's switches can ask for that. */
static void wait_for_links(size_t ports)
{
	size_t up = 0;

	for (int waited = 0; up < ports && waited < LINK_WAIT_MS; waited += 5) {
		while (up < ports && get_flags(port_of(up).name) & IFF_RUNNING)
			up++;
		if (up < ports)
			usleep(5000);
	}
}

int driver_main(void)
{
	glob_t found;

	load_module();
	control = socket(AF_INET, SOCK_DGRAM, 0);
	if (control < 0)
		die("cannot open a socket");
	if (glob("/sys/bus/pci/drivers/tickwire/*:*/net/*", 0, NULL, &found)) {
		errno = 0;
		die("the driver has loaded but made no interface");
	}
	for (size_t i = 0, first = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];

		if (strncmp(path, found.gl_pathv[first], basename(path) - path) != 0)
			first = i;
		configure_directory(path, first);
	}
	wait_for_links(found.gl_pathc);
	globfree(&found);
	return 0;
}
