// SPDX-License-Identifier: MIT
/* tickwire fast: decodes a file or a pipe of FAST messages. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../commands.h"
#include "../decoding/decoding.h"
#include "../options.h"
#include "../text.h"
#include "hints.h"

#define COMMAND "tickwire fast"
#define IDLE_MS 20

static const char usage[] =
	"Usage: tickwire fast --templates FILE [OPTIONS] INPUT\n"
	"\n"
	"Decodes FAST 1.1 messages, and prints a line for each. INPUT is a file, or - for standard\n"
	"input. If it is damaged or cut short, the offset and the cause go to standard error, and\n"
	"the exit status is 1. With --step, reading goes on from the next good frame.\n"
	"\n" DECODING_USAGE "\n"
	"The exit status is 0; 1 for damaged input or a failure; and 2 for a wrong option.\n";

struct job {
	struct decoding decoding;
	const char *name;
	int fd;
	struct output *output;
	struct tw_fast_reader *reader;
	struct input_start start;
	uint64_t messages, troubles;
	bool failed_early; /* which suggests wrong options more than damage */
};

static void on_message(void *context, const struct tw_fast_message *message, uint64_t offset)
{
	struct job *job = context;

	(void)offset;
	job->messages++;
	output_message(job->output, message, NULL);
}

static void on_trouble(void *context, const struct tw_fast_error *error)
{
	struct job *job = context;

	job->troubles++;
	job->failed_early |= job->messages < 3 && error->at < HINT_BYTES;
	output_flush(job->output);
	fprintf(stderr, COMMAND ": %s: offset %" PRIu64 ": %s\n", TEXT(job->name), error->at,
		TEXT(error->text));
}

static bool is_ready(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) > 0;
}

/* Without STEP, nothing can be read after the first trouble. */
static bool is_over(struct job *job)
{
	return !output_flush(job->output) || (job->troubles && !job->decoding.framing.step);
}

static void keep_start(struct input_start *start, const char *data, size_t bytes)
{
	if (bytes > sizeof(start->data) - start->bytes)
		bytes = sizeof(start->data) - start->bytes;
	memcpy(start->data + start->bytes, data, bytes);
	start->bytes += bytes;
}

/* Returns 0, or the errno of a read that failed. */
static int pump(struct job *job)
{
	static char piece[65536];

	while (!is_over(job)) {
		ssize_t bytes;

		if (!is_ready(job->fd, IDLE_MS)) {
			tw_fast_read(job->reader, NULL, 0);
			if (is_over(job))
				break;
			is_ready(job->fd, -1);
		}
		bytes = read(job->fd, piece, sizeof(piece));
		if (bytes < 0 && errno != EINTR && errno != EAGAIN)
			return errno;
		if (!bytes) {
			tw_fast_read_end(job->reader);
			break;
		}
		if (bytes > 0) {
			keep_start(&job->start, piece, bytes);
			tw_fast_read(job->reader, piece, bytes);
		}
	}
	return 0;
}

static bool fail(const struct job *job, int error)
{
	fprintf(stderr, COMMAND ": %s: %s\n", TEXT(job->name), strerror(error));
	return false;
}

/* Returns whether all was well. */
static bool conclude(const struct job *job, const struct tw_fast_templates *templates)
{
	uint64_t passed = tw_fast_reader_passed(job->reader);

	if (job->failed_early)
		print_hint(COMMAND, &job->start, templates, job->decoding.framing);
	if (passed)
		fprintf(stderr,
			COMMAND ": passed over %" PRIu64 " STEP frame%s of a type that has no "
				"template%s\n",
			passed, passed == 1 ? "" : "s",
			job->messages ? "" : ", and decoded none: check --templates");
	return !job->troubles && (job->messages || !passed);
}

static bool decode(struct job *job, const struct tw_fast_templates *templates)
{
	struct tw_fast_listener listener = { job, on_message, on_trouble };
	bool good;
	int error;

	job->output = output_open(job->decoding.format, templates, false);
	if (!job->output)
		return fail(job, ENOMEM);
	error = -tw_fast_reader_create(templates, &job->decoding.framing, &listener, &job->reader);
	error = error ?: pump(job);
	good = output_close(job->output, COMMAND);
	good &= error ? fail(job, error) : conclude(job, templates);
	tw_fast_reader_free(job->reader);
	return good;
}

static int run(struct job *job)
{
	struct tw_fast_templates *templates;
	int status = decoding_load(&job->decoding, COMMAND, &templates);
	bool good;

	if (status)
		return status;
	if (!strcmp(job->name, "-"))
		job->name = "standard input";
	else
		job->fd = open(job->name, O_RDONLY | O_CLOEXEC);
	good = job->fd < 0 ? fail(job, errno) : decode(job, templates);
	tw_fast_templates_free(templates);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_fast(int argc, char **argv)
{
	static const struct option options[] = {
		DECODING_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct job job = { .fd = STDIN_FILENO };
	int option;

	while ((option = next_option(COMMAND, argc, argv, ":h", options)) != -1) {
		if (option == OPTION_MISTAKE)
			return EXIT_USAGE;
		if (option == 'h')
			return print_help(COMMAND, usage);
		if (decoding_option(&job.decoding, COMMAND, option, optarg))
			return EXIT_USAGE;
	}
	if (argc - optind != 1)
		return usage_error(COMMAND, "give one input: a file, or - for standard input");
	if (job.decoding.framing.reset == TW_FAST_RESET_FRAME && !job.decoding.framing.step)
		return usage_error(COMMAND, "without --step there are no frames: add it, or use "
					    "--reset message or --reset never");
	job.name = argv[optind];
	return run(&job);
}
