// SPDX-License-Identifier: MIT
#include "preload/rights.h"

#include "preload/epoll_set.h"
#include "preload/fd.h"

static void for_each(const struct msghdr *header, void (*note)(int fd))
{
	if (!header || !header->msg_control)
		return;
	for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part;
	     part = CMSG_NXTHDR((struct msghdr *)header, part)) {
		const int *fds = (const int *)CMSG_DATA(part);

		if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; i++)
			note(fds[i]);
	}
}

static void forget(int fd)
{
	tw_fd_set_kind(fd, TW_FD_UNKNOWN);
}

void tw_rights_sent(const struct msghdr *header)
{
	for_each(header, tw_epoll_sent);
}

void tw_rights_received(const struct msghdr *header)
{
	for_each(header, forget);
}
