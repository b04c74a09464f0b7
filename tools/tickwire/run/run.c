// SPDX-License-Identifier: MIT
/* tickwire run: puts the library in LD_PRELOAD, if it can be of use, and becomes the program. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../commands.h"
#include "../launch.h"
#include "../options.h"
#include "../text.h"
#include "reach.h"
#include "run.h"
#include "stack/map.h"
#include "trace/output.h"

#define SPIN_VARIABLE "TICKWIRE_SPIN_US"

static const char usage[] =
	"Usage: %s [OPTIONS] [--] PROGRAM [ARGS]\n"
	"\n"
	"Runs PROGRAM with its TCP and UDP sockets on the bypass stack, wherever their traffic can\n"
	"use the card. If there is no card, module or permission, or PROGRAM is static, setuid or\n"
	"written in Go, it says so and runs PROGRAM on Linux's own stack.\n"
	"\n"
	"  --spin MICROSECONDS  how long a blocking call polls before it sleeps; the default is\n"
	"                       $" SPIN_VARIABLE ", or else 500\n"
	"  --trace[=FILE]       log each socket call to stderr, or to FILE\n"
	"  --debug              say so whenever a socket becomes accelerated\n"
	"  --no-warn            print no warnings\n"
	"  --no-auto            accelerate only sockets that clear SO_EXA_NO_ACCEL or set SO_EXA_ATE\n"
	"\n"
	"The exit status is PROGRAM's; 126 if it cannot be run, and 127 if it is not found. A wrong\n"
	"option gives 2, and a failure before the start 125; under the name exasock, both give 1.\n";

void print_run_usage(const char *command, FILE *to)
{
	fprintf(to, usage, command);
}

struct settings {
	const char *command;
	bool help, version;
	const char *spin;
	bool trace, debug, quiet, opt_in;
	const char *trace_file;
};

static int check_spin(const char *command, const char *source, const char *value)
{
	if (!*value || value[strspn(value, "0123456789")])
		return usage_error(command, "%s takes a whole number of microseconds, not '%s'",
				   source, TEXT(value));
	errno = 0;
	if (strtoull(value, NULL, 10) == ULLONG_MAX && errno)
		return usage_error(command, "%s is too large: '%s'", source, TEXT(value));
	return 0;
}

/* Returns 0, with the program at argv[optind], or an exit status. */
static int read_settings(int argc, char **argv, struct settings *settings)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },	  { "version", no_argument, NULL, 'V' },
		{ "spin", required_argument, NULL, 's' }, { "trace", optional_argument, NULL, 't' },
		{ "debug", no_argument, NULL, 'd' },	  { "no-warn", no_argument, NULL, 'w' },
		{ "no-auto", no_argument, NULL, 'a' },	  { 0 },
	};
	const char *inherited = getenv(SPIN_VARIABLE), *command = settings->command;

	opterr = false;
	for (;;) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, "+:h", options, NULL);

		if (option == -1)
			break;
		switch (option) {
		case 'h':
			settings->help = true;
			return 0;
		case 'V':
			settings->version = true;
			return 0;
		case 's':
			settings->spin = optarg;
			break;
		case 't':
			if (optarg && !*optarg)
				return usage_error(command, "name a file after --trace=");
			settings->trace = true;
			settings->trace_file = optarg;
			break;
		case 'd':
			settings->debug = true;
			break;
		case 'w':
			settings->quiet = true;
			break;
		case 'a':
			settings->opt_in = true;
			break;
		case ':':
			return usage_error(command, "--spin takes a whole number of microseconds");
		default:
			return usage_error(command, "there is no option '%s'", TEXT(word));
		}
	}
	if (settings->spin
		    ? check_spin(command, "--spin", settings->spin)
		    : inherited && *inherited && check_spin(command, SPIN_VARIABLE, inherited))
		return EXIT_USAGE;
	return optind < argc ? 0 : usage_error(command, "name the program to run");
}

/* Tried here, so that the warning comes once and not from each process of the program. */
static int accelerate(const char *library, const char *program)
{
	struct tw_stack *stack;
	int error = tw_stack_create(&stack);
	bool warn = !getenv(QUIET_VARIABLE);

	if (error) {
		struct tw_diagnosis why = tw_stack_diagnose(error);

		if (warn)
			fprintf(stderr, "tickwire: %s. %s.\n", why.cause, why.cure);
		return set_variable(NO_STACK_VARIABLE, "%d", -error);
	}
	tw_stack_unmap(stack);
	unsetenv(NO_STACK_VARIABLE);
	/* The preload stays all the same, for the programs that this one runs. */
	if (warn)
		warn_if_unreachable(program);
	return preload(library);
}

static int set_variables(const struct settings *settings)
{
	return (settings->spin && set_variable(SPIN_VARIABLE, "%s", settings->spin)) ||
	       (settings->debug && set_variable("EXASOCK_DEBUG", "1")) ||
	       (settings->quiet && set_variable(QUIET_VARIABLE, "1")) ||
	       (settings->opt_in && set_variable(OPT_IN_VARIABLE, "1"));
}

static int prepare(const struct settings *settings, const char *program)
{
	/* A launcher further out may have turned the variable into a trace already. */
	bool trace = settings->trace || (getenv("EXASOCK_TRACE") && !getenv(TW_TRACE_VARIABLE));
	char library[PATH_MAX];

	if (set_variables(settings))
		return -1;
	if (trace && (find_library(TRACE_LIBRARY, library) || direct_trace(settings->trace_file) ||
		      preload(library)))
		return -1;
	if (find_library(STACK_LIBRARY, library) || offer_vendor_libraries(library))
		return -1;
	return accelerate(library, program);
}

int run_program(const char *command, int argc, char **argv)
{
	struct settings settings = { .command = command };
	int error = read_settings(argc, argv, &settings);

	if (error)
		return error;
	if (settings.version)
		puts(VERSION_LINE);
	if (settings.help)
		print_run_usage(command, stdout);
	if (settings.version || settings.help)
		return finish_output(command);
	if (prepare(&settings, argv[optind]))
		return EXIT_OWN_FAILURE;
	execvp(argv[optind], argv + optind);
	error = errno;
	fprintf(stderr, "tickwire: cannot run '%s': %s\n", TEXT(argv[optind]), strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int command_run(int argc, char **argv)
{
	return run_program("tickwire run", argc, argv);
}
