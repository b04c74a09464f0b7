// SPDX-License-Identifier: MIT
/*
 * A far end: new network, mount and PID namespaces on the host, with the agent as their init.
 * The agent ends when its channel closes, however the host's side died, and the kernel then takes
 * every process, interface and namespace with it.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"
#include "process.h"

#define NAMESPACES (CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID)

/* Asks for socket(family, type, protocol), or with AF_UNSPEC for an open /dev/net/tun. */
struct descriptor_request {
	int32_t family, type, protocol;
};

static void map_to_root(const char *path, unsigned int id)
{
	char map[32];

	snprintf(map, sizeof(map), "0 %u 1", id);
	if (!write_file(path, map))
		die("cannot write %s", path);
}

static void enter_namespaces(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (!unshare(NAMESPACES))
		return;
	if (unshare(NAMESPACES | CLONE_NEWUSER))
		die("cannot make a user namespace");
	write_file("/proc/self/setgroups", "deny");
	map_to_root("/proc/self/uid_map", uid);
	map_to_root("/proc/self/gid_map", gid);
}

/* Containers may refuse these mounts. Then ps and /sys/class/net show the host, and no more. */
static void show_own_namespaces(void)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		return;
	mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
	mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

/* Answers with an errno, and with the descriptor if that is 0. */
static void send_descriptor(int to, int fd)
{
	int32_t error = fd < 0 ? errno : 0;
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec data = { &error, sizeof(error) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	if (sendmsg(to, &message, 0) < 0)
		_exit(0);
}

static void serve_descriptor(int side)
{
	struct descriptor_request request;
	int fd;

	if (read(side, &request, sizeof(request)) != sizeof(request))
		_exit(0);
	if (request.family == AF_UNSPEC)
		fd = open("/dev/net/tun", O_RDWR);
	else
		fd = socket(request.family, request.type, request.protocol);
	send_descriptor(side, fd);
	if (fd >= 0)
		close(fd);
}

/* We are init of our own PID namespace, so -1 means its processes and no others. */
static void sweep_namespace(void)
{
	while (!kill(-1, SIGKILL)) {
		process_reap();
		usleep(1000);
	}
}

int far_end_main(int channel, int descriptors)
{
	const struct place far_end = { NULL, sweep_namespace, serve_descriptor, descriptors };
	pid_t agent;

	if (fcntl(channel, F_SETFD, FD_CLOEXEC) || fcntl(descriptors, F_SETFD, FD_CLOEXEC))
		die("--far-end needs two open descriptors");
	enter_namespaces();
	agent = fork();
	if (agent < 0)
		die("cannot start the far end's agent");
	if (agent) {
		close(channel);
		close(descriptors);
		return waitpid(agent, NULL, 0) < 0;
	}
	show_own_namespaces();
	agent_serve(channel, &far_end);
}
