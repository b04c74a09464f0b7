// SPDX-License-Identifier: MIT
#include "steps.h"

#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

void steps_mark(void)
{
	kill(getpid(), SIGSTOP);
}

/* Returns 0 once it has ended well. */
static int next_stop(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || (status && !WIFSTOPPED(status)))
		errx(1, "the traced run failed");
	return status ? WSTOPSIG(status) : 0;
}

long steps_count(void (*work)(void *), void *argument)
{
	pid_t child = fork();
	long steps = 0;

	if (child < 0)
		err(1, "fork");
	if (!child) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			err(1, "counting instructions needs ptrace");
		work(argument);
		_exit(0);
	}
	next_stop(child);
	while (!ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) && next_stop(child) == SIGTRAP)
		steps++;
	if (ptrace(PTRACE_CONT, child, NULL, NULL) || next_stop(child))
		errx(1, "the traced run stopped in the wrong place");
	return steps;
}
