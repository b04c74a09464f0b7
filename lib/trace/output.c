// SPDX-License-Identifier: MIT
#include "trace/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/syscall.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

static struct {
	bool known;
	int fd;
	dev_t device;
	ino_t inode;
	char path[PATH_MAX];
} output;

static bool read_number(char **text, unsigned long *number)
{
	*number = strtoul(*text, text, 10);
	return *(*text)++ == ':';
}

/* At load, since programs clear and overwrite their environment. */
__attribute__((constructor)) static void start(void)
{
	char *text = getenv(TW_TRACE_VARIABLE);
	int saved = errno;
	unsigned long fd;

	if (text && read_number(&text, &fd) && read_number(&text, &output.device) &&
	    read_number(&text, &output.inode) && strlen(text) < sizeof(output.path)) {
		memcpy(output.path, text, strlen(text));
		output.fd = (int)fd;
		output.known = true;
	}
	errno = saved;
}

static bool is_output(long fd)
{
	struct stat file = { 0 };

	return !tw_syscall(SYS_fstat, fd, (long)&file, 0) && file.st_dev == output.device &&
	       file.st_ino == output.inode;
}

static long write_whole(long fd, const char *line, size_t bytes)
{
	while (bytes) {
		long done = tw_syscall(SYS_write, fd, (long)line, (long)bytes);

		if (done == -EAGAIN) {
			tw_syscall(SYS_poll, (long)&(struct pollfd){ (int)fd, POLLOUT, 0 }, 1, -1);
		} else if (done > 0) {
			line += done;
			bytes -= done;
		} else if (done != -EINTR) {
			return done;
		}
	}
	return 0;
}

/* A reader that has gone, a full quota or a background job must not end or stop the program. */
static void write_quietly(long fd, const char *line, size_t bytes)
{
	uint64_t held = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGTTOU);
	uint64_t before = 0, pending = 0, raised;
	long error;

	tw_syscall6(SYS_rt_sigprocmask, SIG_BLOCK, (long)&held, (long)&before, sizeof(held), 0, 0);
	tw_syscall(SYS_rt_sigpending, (long)&pending, sizeof(pending), 0);
	error = write_whole(fd, line, bytes);
	raised = error == -EPIPE ? SIGNAL_BIT(SIGPIPE) : error == -EFBIG ? SIGNAL_BIT(SIGXFSZ) : 0;
	if (raised & ~pending)
		tw_syscall6(SYS_rt_sigtimedwait, (long)&raised, 0, (long)&(struct timespec){ 0 },
			    sizeof(raised), 0, 0);
	tw_syscall6(SYS_rt_sigprocmask, SIG_SETMASK, (long)&before, 0, sizeof(before), 0, 0);
}

static void write_by_path(const char *line, size_t bytes)
{
	long fd = tw_syscall(SYS_open, (long)output.path,
			     O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0);

	if (fd < 0)
		return;
	if (is_output(fd))
		write_quietly(fd, line, bytes);
	tw_syscall(SYS_close, fd, 0, 0);
}

void tw_trace_write(const char *line, size_t bytes)
{
	if (!output.known)
		return;
	if (is_output(output.fd))
		write_quietly(output.fd, line, bytes);
	else if (*output.path)
		write_by_path(line, bytes);
	else if (is_output(STDERR_FILENO))
		write_quietly(STDERR_FILENO, line, bytes);
}
