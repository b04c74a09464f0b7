// SPDX-License-Identifier: MIT
#include "preload/kernel.h"

#include "base/syscall.h"
#include "preload/fd.h"

/* Out of the way of a program that counts on getting the lowest free number. */
#define LEAST_LENT 512

int tw_kernel_lent(int fd)
{
	long moved = tw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, LEAST_LENT);

	if (moved < 0)
		return TW_LENT - fd;
	tw_syscall(SYS_close, fd, 0, 0);
	return TW_LENT - (int)moved;
}

TW_COLD int tw_kernel_unless_closed(int fd, struct tw_handle handle)
{
	return tw_fd_outlives(fd, handle) ? TW_ASK_KERNEL : -EBADF;
}

long tw_kernel_done(long result, long real)
{
	if (result <= TW_LENT)
		tw_syscall(SYS_close, tw_kernel_fd(result, -1), 0, 0);
	return real;
}

size_t tw_kernel_rest(long result, int fd, struct tw_message *message, bool sending)
{
	struct tw_cursor *data = &message->data;
	size_t before = data->left;
	int saved = errno;

	fd = tw_kernel_fd(result, fd);
	while (data->left) {
		size_t span = tw_cursor_span(data, data->left);
		ssize_t moved =
			sending ? REAL(send)(fd, data->at, span, message->flags | MSG_NOSIGNAL)
				: REAL(recv)(fd, data->at, span, message->flags);

		if (moved > 0)
			tw_cursor_advance(data, moved);
		if (moved != (ssize_t)span)
			break;
	}
	errno = saved;
	return tw_kernel_done(result, (long)(before - data->left));
}
