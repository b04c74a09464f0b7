/* SPDX-License-Identifier: MIT */
/* Whether a socket is accelerated and, if not, why. docs/stat.md lists the reasons. */
#ifndef TW_TOOLS_VERDICT_H
#define TW_TOOLS_VERDICT_H

#include <stdint.h>

#include "processes.h"
#include "tables.h"

/* What a stack says of one of its sockets. */
struct seat {
	uint64_t stack; /* 0 for none */
	bool dead;
	bool linux_receives, linux_sends;
};

struct verdict {
	const char *reason; /* NULL if it is accelerated */
	char detail[200];   /* may be empty if it is */
	uint64_t stack;
};

/* `row` may be NULL. `seat` is that of an accelerated socket with the row's endpoints. */
struct verdict judge(const struct process *process, const struct descriptor *socket,
		     const struct table_row *row, struct seat seat);

#endif
