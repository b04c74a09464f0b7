// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "options.h"
#include "text.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", command_run, "run an unmodified program on the bypass stack" },
	{ "stat", command_stat, "show sockets, whether each is accelerated, and counters" },
	{ "config", command_config, "show the card, its ports and offloads, or change a port" },
	{ "capture", command_capture, "record a port's traffic as pcap, accelerated or not" },
	{ "doctor", command_doctor, "check the installation, and name the cure for each fault" },
	{ "measure", command_measure, "time the answers of the card's logic, in modelled cycles" },
	{ "fast", command_fast, "decode a stream of FAST messages" },
	{ "mirror", command_mirror, "rebuild TCP streams, and save or decode them" },
	{ 0 },
};

static void print_usage(FILE *to)
{
	fputs("Usage: tickwire COMMAND [ARGUMENTS]\n\n", to);
	for (const struct command *command = commands; command->name; command++)
		fprintf(to, "  %-8s %s\n", command->name, command->summary);
	fputs("\nEach command takes --help and --version, as tickwire itself does.\n", to);
}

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

static int print_version(void)
{
	puts(VERSION_LINE);
	return finish_output("tickwire");
}

/*
 * Otherwise a socket or a file would take a closed stream's number, and get its messages. Each is
 * opened the wrong way round, so that using it still fails.
 */
static void hold_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static int dispatch(const struct command *command, int argc, char **argv)
{
	/* Only `run` knows where its options end, and it hands the streams on as they are. */
	if (command->run == command_run)
		return command_run(argc, argv);
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		if (!strcmp(argv[i], "--version"))
			return print_version();
	hold_closed_streams();
	return command->run(argc, argv);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(argv[1], command->name))
			return dispatch(command, argc - 1, argv + 1);
	if (!strcmp(argv[1], "--version"))
		return print_version();
	if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0)
		return usage_error("tickwire", "there is no command '%s'", TEXT(argv[1]));
	print_usage(stdout);
	return finish_output("tickwire");
}
