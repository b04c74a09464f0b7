// SPDX-License-Identifier: MIT
/*
 * Linked into examples/echo-server. Before the probe's warm-ups are over, it has Linux kill the
 * process at its next system call.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "probe/probe.h"

ssize_t __real_send(int fd, const void *data, size_t bytes, int flags);
ssize_t __wrap_send(int fd, const void *data, size_t bytes, int flags);
ssize_t __real_sendto(int fd, const void *data, size_t bytes, int flags, const struct sockaddr *to,
		      socklen_t to_bytes);
ssize_t __wrap_sendto(int fd, const void *data, size_t bytes, int flags, const struct sockaddr *to,
		      socklen_t to_bytes);

static void count_echo(void)
{
	static struct sock_filter kill_always = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	static int echoes;

	if (++echoes == PROBE_WARM_UPS / 2 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &kill_always }))
		err(1, "seccomp");
}

ssize_t __wrap_send(int fd, const void *data, size_t bytes, int flags)
{
	count_echo();
	return __real_send(fd, data, bytes, flags);
}

ssize_t __wrap_sendto(int fd, const void *data, size_t bytes, int flags, const struct sockaddr *to,
		      socklen_t to_bytes)
{
	count_echo();
	return __real_sendto(fd, data, bytes, flags, to, to_bytes);
}
