// SPDX-License-Identifier: MIT
/* tickwire run: puts the library in LD_PRELOAD, if it can be of use, and becomes the program. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "launch.h"
#include "reach.h"
#include "stack/map.h"
#include "text.h"

#define COMMAND	      "tickwire run"
#define SPIN_VARIABLE "TICKWIRE_SPIN_US"

/* As env(1) and the shells have them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN	 126
#define EXIT_NOT_FOUND	 127

static const char usage[] =
	"Usage: tickwire run [--spin MICROSECONDS] [--trace[=FILE]] [--] PROGRAM [ARGS]\n"
	"\n"
	"Runs PROGRAM with its TCP and UDP sockets on the bypass stack, wherever their traffic can\n"
	"use the card. If there is no card, module or permission, or PROGRAM is static, setuid or\n"
	"written in Go, it says so and runs PROGRAM on Linux's own stack.\n"
	"\n"
	"  --spin MICROSECONDS  how long a blocking call polls before it sleeps; the default is\n"
	"                       $" SPIN_VARIABLE ", or else 500\n"
	"  --trace[=FILE]       log each socket call to stderr, or to FILE\n"
	"\n"
	"The exit status is PROGRAM's; 125 if a library is missing or FILE cannot be written, 126\n"
	"if PROGRAM cannot be run, and 127 if it is not found.\n";

struct settings {
	bool help;
	const char *spin;
	bool trace;
	const char *trace_file;
};

static int check_spin(const char *source, const char *value)
{
	if (!*value || value[strspn(value, "0123456789")])
		return usage_error(COMMAND, "%s takes a whole number of microseconds, not '%s'",
				   source, TEXT(value));
	errno = 0;
	if (strtoull(value, NULL, 10) == ULLONG_MAX && errno)
		return usage_error(COMMAND, "%s is too large: '%s'", source, TEXT(value));
	return 0;
}

/* Returns 0, with the program at argv[optind], or an exit status. */
static int read_settings(int argc, char **argv, struct settings *settings)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "spin", required_argument, NULL, 's' },
		{ "trace", optional_argument, NULL, 't' },
		{ 0 },
	};
	const char *inherited = getenv(SPIN_VARIABLE);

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
		case 's':
			settings->spin = optarg;
			break;
		case 't':
			if (optarg && !*optarg)
				return usage_error(COMMAND, "name a file after --trace=");
			settings->trace = true;
			settings->trace_file = optarg;
			break;
		case ':':
			return usage_error(COMMAND, "--spin takes a whole number of microseconds");
		default:
			return usage_error(COMMAND, "there is no option '%s'", TEXT(word));
		}
	}
	if (settings->spin ? check_spin("--spin", settings->spin)
			   : inherited && *inherited && check_spin(SPIN_VARIABLE, inherited))
		return EXIT_USAGE;
	return optind < argc ? 0 : usage_error(COMMAND, "name the program to run");
}

/* Tried here, so that the warning comes once and not from each process of the program. */
static int accelerate(const char *library, const char *program)
{
	struct tw_stack *stack;
	int error = tw_stack_create(&stack);

	if (error) {
		struct tw_diagnosis why = tw_stack_diagnose(error);

		fprintf(stderr, "tickwire: %s. %s.\n", why.cause, why.cure);
		return set_variable(NO_STACK_VARIABLE, "%d", -error);
	}
	tw_stack_unmap(stack);
	unsetenv(NO_STACK_VARIABLE);
	/* The preload stays all the same, for the programs that this one runs. */
	warn_if_unreachable(program);
	return preload(library);
}

static int prepare(const struct settings *settings, const char *program)
{
	char library[PATH_MAX];

	if (settings->spin && set_variable(SPIN_VARIABLE, "%s", settings->spin))
		return -1;
	if (settings->trace && (find_library(TRACE_LIBRARY, library) ||
				direct_trace(settings->trace_file) || preload(library)))
		return -1;
	return find_library(STACK_LIBRARY, library) ?: accelerate(library, program);
}

int command_run(int argc, char **argv)
{
	struct settings settings = { 0 };
	int error = read_settings(argc, argv, &settings);

	if (error)
		return error;
	if (settings.help)
		return fputs(usage, stdout) < 0;
	if (prepare(&settings, argv[optind]))
		return EXIT_OWN_FAILURE;
	execvp(argv[optind], argv + optind);
	error = errno;
	fprintf(stderr, "tickwire: cannot run '%s': %s\n", TEXT(argv[optind]), strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
