// SPDX-License-Identifier: MIT
#include "trace/inspect.h"

#include <netinet/in.h>
#include <sys/uio.h>

#include "base/syscall.h"
#include "uapi/control.h"

static bool ask(int fd, int level, int name, void *value, socklen_t bytes)
{
	return !tw_syscall6(SYS_getsockopt, fd, level, name, (long)value, (long)&bytes, 0);
}

enum tw_carrier tw_carrier_of(int fd)
{
	struct tw_identity identity;
	int family = AF_UNSPEC;

	if (!ask(fd, SOL_SOCKET, SO_DOMAIN, &family, sizeof(family)))
		return TW_NO_SOCKET;
	if (family != AF_INET && family != AF_INET6)
		return TW_BY_LINUX;
	return ask(fd, SOL_IP, TW_SO_IDENTIFY, &identity, sizeof(identity)) ? TW_ACCELERATED
									    : TW_BY_LINUX;
}

bool tw_peek(void *to, unsigned long from, size_t bytes)
{
	struct iovec here = { to, bytes }, there = { (void *)from, bytes };

	return tw_syscall6(SYS_process_vm_readv, tw_syscall(SYS_gettid, 0, 0, 0), (long)&here, 1,
			   (long)&there, 1, 0) == (long)bytes;
}
