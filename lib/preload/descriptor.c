// SPDX-License-Identifier: MIT
/* Calls that close, duplicate or change descriptors, wrapped so that the table stays true. */
#include <limits.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "preload/epoll_set.h"
#include "preload/fd.h"
#include "preload/libc.h"

/*
 * Before a descriptor goes: forgets it, and returns the stack that will have a close to act on.
 * The stack is marked as attended, so that the module does not wake the keeper for it.
 */
static struct tw_stack *closing(int fd)
{
	struct tw_sock *sock;

	if (tw_fd_kind(fd) <= TW_FD_PLAIN)
		return NULL;
	sock = tw_load(tw_fds[fd].sock);
	tw_fd_set_kind(fd, TW_FD_PLAIN);
	if (!sock)
		return NULL;
	tw_stack_attend(tw_stack_of(sock));
	return tw_stack_of(sock);
}

static int closed(struct tw_stack *stack, int result)
{
	if (stack)
		tw_stack_catch_up(stack);
	return result;
}

TW_EXPORT int close(int fd)
{
	struct tw_stack *stack = closing(fd);

	return closed(stack, REAL(close)(fd));
}

TW_EXPORT int fclose(FILE *stream)
{
	int saved = errno;
	struct tw_stack *stack = closing(fileno(stream));

	errno = saved;
	return closed(stack, REAL(fclose)(stream));
}

static void reopening(FILE *stream)
{
	int saved = errno;

	tw_fd_set_kind(fileno(stream), TW_FD_UNKNOWN);
	errno = saved;
}

TW_EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
	reopening(stream);
	return REAL(freopen)(path, mode, stream);
}

TW_EXPORT FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
	reopening(stream);
	return REAL(freopen64)(path, mode, stream);
}

TW_EXPORT int close_range(unsigned int first, unsigned int last, int flags)
{
	int result = REAL(close_range)(first, last, flags);

	if (!result && !(flags & CLOSE_RANGE_CLOEXEC))
		tw_fd_forget_range(first, last);
	return result;
}

TW_EXPORT void closefrom(int first)
{
	REAL(closefrom)(first);
	tw_fd_forget_range(tw_max(first, 0), UINT_MAX);
}

/* In these three, libc replaces the standard streams. */
TW_EXPORT int daemon(int keep_directory, int keep_streams)
{
	int result = REAL(daemon)(keep_directory, keep_streams);

	if (!keep_streams)
		tw_fd_forget_range(STDIN_FILENO, STDERR_FILENO);
	return result;
}

TW_EXPORT int login_tty(int terminal)
{
	int result = REAL(login_tty)(terminal);

	tw_fd_forget_range(STDIN_FILENO, STDERR_FILENO);
	return result;
}

TW_EXPORT int forkpty(int *master, char *name, const struct termios *modes,
		      const struct winsize *size)
{
	int pid = REAL(forkpty)(master, name, modes, size);

	if (!pid)
		tw_fd_forget_range(STDIN_FILENO, STDERR_FILENO);
	return pid;
}

static int duplicated(int to, int from)
{
	tw_fd_copy(to, from);
	return to;
}

TW_EXPORT int dup(int fd)
{
	return duplicated(REAL(dup)(fd), fd);
}

TW_EXPORT int dup2(int from, int to)
{
	return duplicated(REAL(dup2)(from, to), from);
}

TW_EXPORT int dup3(int from, int to, int flags)
{
	return duplicated(REAL(dup3)(from, to, flags), from);
}

/* Like libc, these pass on one word whether or not the command has an argument. */
TW_EXPORT int fcntl(int fd, int command, ...)
{
	va_list more;
	long argument;
	int result;

	va_start(more, command);
	argument = va_arg(more, long);
	va_end(more);

	result = REAL(fcntl)(fd, command, argument);
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		return duplicated(result, fd);
	if (command == F_SETFL && !result)
		tw_fd_note_nonblocking(fd, argument & O_NONBLOCK);
	if (command == F_SETFL && !result && (argument & O_ASYNC))
		tw_fd_refresh(fd);
	return result;
}

TW_EXPORT int fcntl64(int fd, int command, ...) __attribute__((alias("fcntl")));

/* Some runtimes close, duplicate and wait by number. */
TW_EXPORT long syscall(long number, ...)
{
	va_list more;
	long a[6], result;

	va_start(more, number);
	for (size_t i = 0; i < TW_COUNT(a); i++)
		a[i] = va_arg(more, long);
	va_end(more);

	if (number == SYS_close) {
		struct tw_stack *stack = closing((int)a[0]);

		return closed(stack, (int)REAL(syscall)(number, a[0]));
	}
	if (number == SYS_epoll_ctl)
		return epoll_ctl((int)a[0], (int)a[1], (int)a[2], (struct epoll_event *)a[3]);
	if (number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_epoll_pwait2)
		tw_epoll_nested((int)a[0]);
	result = REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
	if (number == SYS_dup || number == SYS_dup2 || number == SYS_dup3)
		tw_fd_copy((int)result, (int)a[0]);
	else if (number == SYS_close_range && !result && !(a[2] & CLOSE_RANGE_CLOEXEC))
		tw_fd_forget_range(a[0], a[1]);
	return result;
}
