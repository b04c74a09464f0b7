// SPDX-License-Identifier: MIT
/* tickwire run: puts the library in LD_PRELOAD, if it can be of use, and becomes the program. */
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "stack/map.h"

#define LIBRARY "libtickwire-preload.so"

/* As env(1) and the shells have them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN	 126
#define EXIT_NOT_FOUND	 127

static const char usage[] =
	"Usage: tickwire run [--] PROGRAM [ARGS]\n"
	"\n"
	"Runs PROGRAM with its TCP and UDP sockets on the bypass stack, wherever their traffic can\n"
	"use the card. If there is no card, module or permission, it says so and runs PROGRAM on\n"
	"Linux's own stack.\n"
	"\n"
	"  TICKWIRE_SPIN_US=N  how long a blocking call polls before it sleeps (default 500)\n"
	"\n"
	"The exit status is PROGRAM's; 125 if the library is missing, 126 if PROGRAM cannot be\n"
	"run, and 127 if it is not found.\n";

/* The library lies in ../lib, seen from this program. */
static int find_library(char *path)
{
	char self[PATH_MAX] = "", wanted[2 * PATH_MAX];

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0) {
		perror("tickwire: cannot find the library without /proc; mount it");
		return -1;
	}
	snprintf(wanted, sizeof(wanted), "%s/lib/" LIBRARY, dirname(dirname(self)));
	if (!realpath(wanted, path)) {
		fprintf(stderr, "tickwire: %s: %s. Run `make` to build it.\n", wanted,
			strerror(errno));
		return -1;
	}
	if (strpbrk(path, " :")) {
		fprintf(stderr,
			"tickwire: LD_PRELOAD cannot name '%s', which has a space or a colon in it. "
			"Move tickwire to a directory that has neither.\n",
			path);
		return -1;
	}
	return 0;
}

static int preload(const char *library)
{
	const char *others = getenv("LD_PRELOAD");
	char *list;
	int result;

	if (!others || !*others)
		return setenv("LD_PRELOAD", library, true);
	if (strstr(others, LIBRARY))
		return 0;
	/* After the others, since a sanitizer's runtime insists on coming first. */
	if (asprintf(&list, "%s:%s", others, library) < 0)
		return -1;
	result = setenv("LD_PRELOAD", list, true);
	free(list);
	return result;
}

/* Tried here, so that the warning comes once and not from each process of the program. */
static bool can_accelerate(void)
{
	struct tw_stack *stack;
	int error = tw_stack_create(&stack);
	struct tw_diagnosis why;

	if (!error) {
		tw_stack_unmap(stack);
		return true;
	}
	why = tw_stack_diagnose(error);
	fprintf(stderr, "tickwire: %s. %s.\n", why.cause, why.cure);
	return false;
}

int command_run(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	char library[PATH_MAX];
	int option, error;

	opterr = false;
	option = getopt_long(argc, argv, "+h", options, NULL);
	if (option == 'h')
		return fputs(usage, stdout) < 0;
	if (option != -1)
		return usage_error("tickwire run", "there is no option '%s'", argv[1]);
	if (optind == argc)
		return usage_error("tickwire run", "name the program to run");

	if (find_library(library))
		return EXIT_OWN_FAILURE;
	if (can_accelerate() && preload(library)) {
		perror("tickwire: cannot set LD_PRELOAD");
		return EXIT_OWN_FAILURE;
	}
	execvp(argv[optind], argv + optind);
	error = errno;
	fprintf(stderr, "tickwire: cannot run '%s': %s\n", argv[optind], strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
