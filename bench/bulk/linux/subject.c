// SPDX-License-Identifier: MIT
#include "subject.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

const struct work *const subject_works[] = { &connections_work, &echo_work, &receive_work,
					     &send_work, NULL };

void subject_start(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	if (settings.counting)
		errx(2, "single steps do not see the kernel's instructions: use time");
	if (settings.peers > 1 || settings.offload)
		errx(2, "peers and offload are not settings of Linux");
	if (unshare(CLONE_NEWNET) && unshare(CLONE_NEWUSER | CLONE_NEWNET))
		err(1, "cannot make a network namespace (run as root, or allow user namespaces)");
	fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	must(ioctl(fd, SIOCSIFFLAGS, &loopback), "cannot bring loopback up");
	close(fd);
}

int bound_socket(int type, struct sockaddr_in *address)
{
	socklen_t length = sizeof(*address);
	int fd;

	/* Threads that shared a table of descriptors would contend for it. */
	must(unshare(CLONE_FILES), "unshare");
	fd = must(socket(AF_INET, type | SOCK_NONBLOCK, 0), "socket");
	*address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	must(bind(fd, (struct sockaddr *)address, length), "bind");
	must(getsockname(fd, (struct sockaddr *)address, &length), "getsockname");
	return fd;
}
