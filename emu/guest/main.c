// SPDX-License-Identifier: MIT
/*
 * One static program with three roles: the guest's init, the command that loads the driver there,
 * and the holder of a far end's namespaces on the host. The first and last go on to run the agent.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest.h"

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "--far-end"))
		return far_end_main((int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
	if (!strcmp(argv[0], "/init") && getpid() == 1)
		return boot_main();
	if (argc == 1 && !strcmp(program_invocation_short_name, "tickwire-vm-driver"))
		return driver_main();
	errno = 0;
	die("%s is a part of the emulator: run emu/vm instead", argv[0]);
}
