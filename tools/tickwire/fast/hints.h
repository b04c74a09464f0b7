/* SPDX-License-Identifier: MIT */
/* Guesses at why `tickwire fast` could not read the start of its input. */
#ifndef TW_TOOLS_HINTS_H
#define TW_TOOLS_HINTS_H

#include <tickwire/fast.h>

#define HINT_BYTES 4096

struct input_start {
	size_t bytes;
	char data[HINT_BYTES];
};

/* Prints the best guess, if there is one. */
void print_hint(const char *command, const struct input_start *start,
		const struct tw_fast_templates *templates, struct tw_fast_framing framing);

#endif
