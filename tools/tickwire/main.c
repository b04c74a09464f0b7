// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"

static const char usage[] =
	"Usage: tickwire COMMAND [ARGUMENTS]\n"
	"\n"
	"  run [OPTIONS] PROGRAM [ARGS]  run an unmodified program on the bypass stack\n"
	"  stat [--json]                 show sockets, whether each is accelerated, and counters\n"
	"  measure stac-t0|trigger       time the answers of the card's logic, in modelled cycles\n"
	"  fast --templates FILE INPUT   decode a stream of FAST messages\n"
	"  mirror --pcap FILE | -i PORT  rebuild TCP streams, and save or decode them\n"
	"\n"
	"Each command takes --help. `tickwire --version` prints the version.\n";

int usage_error(const char *command, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fprintf(stderr, "%s: ", command);
	vfprintf(stderr, format, values);
	fprintf(stderr, "\nTry `%s --help`.\n", command);
	va_end(values);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "run"))
		return command_run(argc - 1, argv + 1);
	if (!strcmp(argv[1], "stat"))
		return command_stat(argc - 1, argv + 1);
	if (!strcmp(argv[1], "measure"))
		return command_measure(argc - 1, argv + 1);
	if (!strcmp(argv[1], "fast"))
		return command_fast(argc - 1, argv + 1);
	if (!strcmp(argv[1], "mirror"))
		return command_mirror(argc - 1, argv + 1);
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		return fputs(usage, stdout) < 0;
	if (!strcmp(argv[1], "--version"))
		return puts("tickwire " TW_VERSION) < 0;
	return usage_error("tickwire", "there is no command '%s'", argv[1]);
}
