/* SPDX-License-Identifier: MIT */
/* Reading a subcommand's arguments. */
#ifndef TW_TOOLS_OPTIONS_H
#define TW_TOOLS_OPTIONS_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

#define OPTION_MISTAKE '?'

/*
 * getopt_long(), which reports a mistake itself and then returns OPTION_MISTAKE. `letters` starts
 * with a colon, and an option that has no letter has a value above 255.
 */
int next_option(const char *command, int argc, char **argv, const char *letters,
		const struct option *options);

/* Both return 0, or EXIT_USAGE after saying what `option` takes. */
int take_number(const char *command, const char *option, const char *word, uint32_t least,
		uint32_t most, uint32_t *number);
int take_seconds(const char *command, const char *option, const char *word, uint64_t *nanoseconds);

/* Joins words with spaces, into a string to be freed, or NULL if there are none. False if it fails.
 */
bool join_words(const char *command, char **words, char **joined);

/* The exit status of a command that has printed all that it had to. */
int finish_output(const char *command);
/* Returns that too. */
int print_help(const char *command, const char *usage);

#endif
