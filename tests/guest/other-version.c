// SPDX-License-Identifier: MIT
/*
 * other-version COMMAND...: runs a program of this build as if it were of a later one. It traces
 * the program, raises the version in its requests, and renumbers those of uapi/raw.h, which has no
 * version and is only added to. RAW_KNOWN=1 spares all of those but the request for a lease.
 */
#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "uapi/control.h"
#include "uapi/raw.h"

#define UNKNOWN_REQUEST _IO(0xB7, 0xCF)
#define SYSCALL_STOP	(SIGTRAP | 0x80)

static bool is_new(unsigned int request)
{
	return request == (getenv("RAW_KNOWN") ? TW_RAW_IOC_LEASE : TW_RAW_IOC_OPEN);
}

static void alter(pid_t pid)
{
	struct __ptrace_syscall_info call;
	unsigned int request;
	long word;

	if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) < 0 ||
	    call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != SYS_ioctl)
		return;
	request = call.entry.args[1];
	if (is_new(request))
		ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.rsi), UNKNOWN_REQUEST + 0L);
	if (request != TW_IOC_CREATE && request != TW_IOC_INSPECT && request != TW_IOC_KEEPER_HELLO)
		return;
	word = ptrace(PTRACE_PEEKDATA, pid, call.entry.args[2], NULL);
	ptrace(PTRACE_POKEDATA, pid, call.entry.args[2], word + 1);
}

int main(int argc, char **argv)
{
	const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
			     PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
	pid_t program, pid;
	int status;

	if (argc < 2)
		errx(2, "usage: other-version COMMAND...");
	program = fork();
	if (!program) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[1], argv + 1);
		err(127, "%s", argv[1]);
	}
	while ((pid = wait(&status)) > 0 && (pid != program || WIFSTOPPED(status))) {
		long signal = WSTOPSIG(status);

		if (!WIFSTOPPED(status))
			continue;
		if (signal == SYSCALL_STOP)
			alter(pid);
		else
			ptrace(PTRACE_SETOPTIONS, pid, NULL, options);
		if (signal == SYSCALL_STOP || signal == SIGTRAP || signal == SIGSTOP)
			signal = 0;
		ptrace(PTRACE_SYSCALL, pid, NULL, signal);
	}
	return pid == program && WIFEXITED(status) ? WEXITSTATUS(status) : 126;
}
