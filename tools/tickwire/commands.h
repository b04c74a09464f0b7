/* SPDX-License-Identifier: MIT */
/* The subcommands. Each takes its own name as argv[0], and returns the exit status. */
#ifndef TW_TOOLS_COMMANDS_H
#define TW_TOOLS_COMMANDS_H

#define EXIT_USAGE   2
#define VERSION_LINE "tickwire " TW_VERSION

int command_run(int argc, char **argv);
int command_stat(int argc, char **argv);
int command_config(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_measure(int argc, char **argv);
int command_fast(int argc, char **argv);
int command_mirror(int argc, char **argv);

/* Reports a mistake in the arguments of `command`, and returns EXIT_USAGE. */
int usage_error(const char *command, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
