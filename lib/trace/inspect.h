/* SPDX-License-Identifier: MIT */
/* Looking at the program's descriptors and memory, without faulting or touching errno. */
#ifndef TW_TRACE_INSPECT_H
#define TW_TRACE_INSPECT_H

#include <stdbool.h>
#include <stddef.h>

enum tw_carrier {
	TW_NO_SOCKET,
	TW_BY_LINUX,
	TW_ACCELERATED,
};

enum tw_carrier tw_carrier_of(int fd);

/* False unless all of it can be read. */
bool tw_peek(void *to, unsigned long from, size_t bytes);

#endif
