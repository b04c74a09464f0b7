// SPDX-License-Identifier: MIT
#include "preload/say.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/syscall.h"
#include "preload/settings.h"

#define LINE_BYTES 320

/* Descriptor 2 of a program started by inetd is its client. */
static void put(const char *line, int bytes)
{
	struct stat out = { 0 };

	if (bytes > 0 && !tw_syscall(SYS_fstat, STDERR_FILENO, (long)&out, 0) &&
	    !S_ISSOCK(out.st_mode))
		tw_syscall(SYS_write, STDERR_FILENO, (long)line, tw_min(bytes, LINE_BYTES - 1));
}

void tw_warn(const char *what, const char *cure)
{
	char line[LINE_BYTES];

	if (!tw_settings.quiet)
		put(line, snprintf(line, sizeof(line), "tickwire: %s. %s.\n", what, cure));
}

void tw_warn_of_refusal(enum tw_ate_refusal refusal)
{
	static const struct tw_diagnosis reasons[] = {
		[TW_ATE_REFUSED_ROUTE] = { "no ATE: the route to this peer does not use the card",
					   "Connect to a peer on one of its ports" },
		[TW_ATE_REFUSED_VLAN] = { "no ATE: the route is through a VLAN, and the engine cannot "
					  "tag frames",
					  "Use an untagged port, or leave SO_EXA_ATE unset" },
		[TW_ATE_REFUSED_FIRMWARE] = { "no ATE: the firmware has no engine on this port",
					      "Use another port, or firmware that has one" },
		[TW_ATE_REFUSED_FLAG] = { "no ATE: it is turned off on this port",
					  "Run `ethtool --set-priv-flags DEV ate on`" },
	};
	static bool said[TW_COUNT(reasons)];

	if (refusal && refusal < TW_COUNT(reasons) &&
	    !__atomic_exchange_n(&said[refusal], true, __ATOMIC_RELAXED))
		tw_warn(reasons[refusal].cause, reasons[refusal].cure);
}

void tw_say_accelerated(int fd, struct tw_handle handle)
{
	static const char *const kinds[] = { "socket", "TCP connection", "TCP listener",
					     "UDP socket" };
	char line[LINE_BYTES];

	if (tw_settings.debug && handle.sock)
		put(line,
		    snprintf(line, sizeof(line),
			     "tickwire: descriptor %d, a %s on local port %u, is accelerated\n", fd,
			     kinds[handle.sock->shared.kind % TW_COUNT(kinds)],
			     tw_be16(handle.sock->shared.tuple.local_port)));
}
