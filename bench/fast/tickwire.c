// SPDX-License-Identifier: MIT
/*
 * Usage: fast-tickwire TEMPLATES STREAM SKIP RESET SECONDS
 *
 * Decodes the stream again and again, visiting every value, and prints its messages, its values,
 * their sum, and the CPU nanoseconds of the quickest pass. RESET is `message`, or the id of the
 * template that clears the dictionaries. The programs beside this one do the same.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tickwire/fast.h>
#include <time.h>

struct tally {
	uint64_t messages, values, sum;
};

static _Noreturn void fail(const char *what, const char *cause)
{
	fprintf(stderr, "%s: %s\n", what, cause);
	exit(EXIT_FAILURE);
}

static void visit(void *context, const struct tw_fast_message *message, uint64_t offset)
{
	struct tally tally = *(struct tally *)context;

	(void)offset;
	tally.messages++;
	for (uint32_t at = 0; at < message->count; at++) {
		const struct tw_fast_value *value = &message->values[at];

		if (value->type < TW_FAST_DECIMAL)
			tally.sum += value->number;
		else if (value->type == TW_FAST_DECIMAL)
			tally.sum += value->number + value->exponent;
		else if (value->type <= TW_FAST_BYTES)
			tally.sum += value->string.bytes;
		tally.values += value->type <= TW_FAST_BYTES;
	}
	*(struct tally *)context = tally;
}

static void on_trouble(void *context, const struct tw_fast_error *error)
{
	(void)context;
	fail("the stream is damaged", error->text);
}

static double cpu_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static const void *map(const char *path, size_t *bytes)
{
	int fd = open(path, O_RDONLY);
	struct stat status;
	const void *data;

	if (fd < 0 || fstat(fd, &status))
		fail(path, "cannot be opened");
	*bytes = status.st_size;
	data = mmap(NULL, *bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	if (data == MAP_FAILED)
		fail(path, "cannot be read");
	return data;
}

static double time_pass(const struct tw_fast_templates *templates,
			const struct tw_fast_framing *framing,
			const struct tw_fast_listener *listener, const void *data, size_t bytes)
{
	double start = cpu_now();
	struct tw_fast_reader *reader;

	if (tw_fast_reader_create(templates, framing, listener, &reader))
		fail("the reader", "there is no memory");
	tw_fast_read(reader, data, bytes);
	tw_fast_read_end(reader);
	tw_fast_reader_free(reader);
	return cpu_now() - start;
}

int main(int argc, char **argv)
{
	struct tally tally;
	struct tw_fast_listener listener = { &tally, visit, on_trouble };
	struct tw_fast_framing framing = { 0 };
	struct tw_fast_templates *templates;
	struct tw_fast_error error;
	double best = 1e18, left;
	const void *data;
	size_t bytes;

	if (argc != 6)
		fail("Usage", "fast-tickwire TEMPLATES STREAM SKIP RESET SECONDS");
	if (tw_fast_templates_load(argv[1], &templates, &error))
		fail(argv[1], error.text);
	data = map(argv[2], &bytes);
	framing.skip = strtoul(argv[3], NULL, 10);
	/* A template that clears the dictionaries says so in the XML, which this decoder heeds. */
	framing.reset = strcmp(argv[4], "message") ? TW_FAST_RESET_NEVER : TW_FAST_RESET_MESSAGE;
	left = 1e9 * strtod(argv[5], NULL);
	do {
		double time;

		tally = (struct tally){ 0 };
		time = time_pass(templates, &framing, &listener, data, bytes);
		best = time < best ? time : best;
		left -= time;
	} while (left > 0);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %.0f\n", tally.messages, tally.values,
	       tally.sum, best);
	tw_fast_templates_free(templates);
	return 0;
}
