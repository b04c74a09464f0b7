// SPDX-License-Identifier: MIT
/*
 * Runs a stack while its programs do not. The module starts one for each stack, as root and with
 * the stack as descriptor 0, and wakes it only when there is work that nobody else is doing.
 */
#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "stack/api.h"

#define STACK_FD 0
#define NOBODY	 65534

/* The arena is the program's to write, so it is read with no more rights than the program has. */
static int drop_privilege(uid_t uid, gid_t gid)
{
	uid = uid ?: NOBODY;
	gid = gid ?: NOBODY;
	return setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid) ||
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

static int answer(const char *option)
{
	static const char usage[] =
		"Usage: tickwire-keeper --help | --version\n"
		"\n"
		"Runs a stack while its programs do not. Only the kernel module starts it, from the\n"
		"path in /sys/module/tickwire/parameters/keeper.\n"
		"\n"
		"The exit status is 0 at the stack's end; 1 after a failure; and 2 if anything but the\n"
		"module of the same build started it.\n";

	if (!strcmp(option, "--version"))
		return puts("tickwire " TW_VERSION) < 0 || fflush(stdout);
	if (!strcmp(option, "--help") || !strcmp(option, "-h"))
		return fputs(usage, stdout) < 0 || fflush(stdout);
	fputs(usage, stderr);
	return 2;
}

int main(int argc, char **argv)
{
	struct tw_hello hello = { .abi = TW_ABI };
	struct tw_stack *stack;
	sigset_t all;
	int work;

	if (argc > 1)
		return answer(argv[1]);
	if (ioctl(STACK_FD, TW_IOC_KEEPER_HELLO, &hello)) {
		fputs("tickwire-keeper: only the module of the same build can start this program.\n"
		      "Name it in the module's parameter `keeper`, and use `tickwire run`.\n",
		      stderr);
		return 2;
	}
	if (drop_privilege(hello.uid, hello.gid) || tw_stack_map(STACK_FD, &stack))
		return 1;
	/* A signal to all of a user's processes must not cost the data that they leave behind. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);

	while ((work = ioctl(STACK_FD, TW_IOC_KEEPER_WAIT))) {
		if (work > 0)
			tw_stack_keep(stack);
		else if (errno != EINTR)
			return 1;
	}
	return 0;
}
