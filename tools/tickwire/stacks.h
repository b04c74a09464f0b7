/* SPDX-License-Identifier: MIT */
/* Asking the module which stacks there are. */
#ifndef TW_TOOLS_STACKS_H
#define TW_TOOLS_STACKS_H

#include <stdint.h>

struct stack_entry {
	uint64_t id;
	uint32_t uid;
	uint32_t pid;
	uint32_t keeper_pid;
	const char *program; /* any bytes at all; lasts only for the visit */
};

/* Returns 0 or a negative errno, which is -ENOENT without the module. */
int visit_stacks(void (*visit)(const struct stack_entry *entry, void *context), void *context);

#endif
