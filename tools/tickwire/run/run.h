/* SPDX-License-Identifier: MIT */
/* The launcher, which is both `tickwire run` and `exasock`. */
#ifndef TW_TOOLS_RUN_H
#define TW_TOOLS_RUN_H

#include <stdio.h>

/* As env(1) and the shells have them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN	 126
#define EXIT_NOT_FOUND	 127

/* Becomes the program, or returns an exit status. `command` is its own name, for messages. */
int run_program(const char *command, int argc, char **argv);
void print_run_usage(const char *command, FILE *to);

#endif
