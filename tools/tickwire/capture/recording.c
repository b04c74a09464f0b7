// SPDX-License-Identifier: MIT
#include "recording.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../text.h"

#define BATCH	       1024
#define IDLE_MS	       100
#define COUNT_INTERVAL (250 * MILLISECOND)
/* By this age, any older frame of another port has been handed over too. */
#define RIPE	       (4 * MILLISECOND * TAP_BLOCK_MS)
#define DRAIN_PATIENCE SECOND

struct writer {
	struct recording *recording;
	pcap_dumper_t *dumper;
	uint64_t written;
	bool draining; /* only frames that the sockets have counted are left to write */
	bool over;     /* there are enough, or nobody reads them */
};

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
	(void)signal_number;
	stopping = true;
}

/* A second signal ends the command at once, in case its reader is stuck. */
static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = stop, .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static int cannot_write(const struct recording *recording, int error)
{
	fprintf(stderr, CAPTURE_COMMAND ": cannot write to '%s': %s\n",
		TEXT(recording->path ?: "standard output"), strerror(error));
	return EXIT_FAILURE;
}

static uint64_t time_of(const struct tap *tap)
{
	return tap->header->ts.tv_sec * SECOND + tap->header->ts.tv_usec * 1000ULL;
}

static bool is_drained(const struct writer *writer, const struct tap *tap)
{
	return writer->draining && tap->written >= tap->queued;
}

/* Finds the tap whose frame comes next, or NULL if that is not known yet. */
static int choose(const struct writer *writer, struct tap **chosen)
{
	struct recording *recording = writer->recording;
	struct tap *oldest = NULL;
	bool certain = true;

	for (struct tap *tap = recording->taps; tap < recording->taps + recording->count; tap++) {
		if (is_drained(writer, tap))
			continue;
		if (tap_fill(tap))
			return EXIT_FAILURE;
		certain &= tap->header != NULL;
		if (tap->header && (!oldest || time_of(tap) < time_of(oldest)))
			oldest = tap;
	}
	/* Unsigned, so that a clock that is set back holds nothing up. */
	if (oldest && !certain && nanoseconds_of(CLOCK_REALTIME) - time_of(oldest) < RIPE)
		oldest = NULL;
	*chosen = oldest;
	return 0;
}

static int flush(struct writer *writer)
{
	if (!ferror(pcap_dump_file(writer->dumper)) && !pcap_dump_flush(writer->dumper))
		return 0;
	writer->over = true;
	return errno == EPIPE ? 0 : cannot_write(writer->recording, errno);
}

static void await_frames(struct writer *writer)
{
	const struct recording *recording = writer->recording;
	struct pollfd fds[1 + TW_MAX_PORTS] = { { .fd = fileno(pcap_dump_file(writer->dumper)) } };
	int timeout = IDLE_MS;
	size_t count = 1;

	for (const struct tap *tap = recording->taps; tap < recording->taps + recording->count;
	     tap++) {
		if (tap->header || writer->draining)
			timeout = TAP_BLOCK_MS;
		else
			fds[count++] =
				(struct pollfd){ pcap_get_selectable_fd(tap->pcap), POLLIN, 0 };
	}
	if (poll(fds, count, timeout) > 0 && fds[0].revents)
		writer->over = true;
}

/* Writes a batch of frames, or waits a little for one. */
static int step(struct writer *writer)
{
	uint64_t before = writer->written;

	while (!writer->over && writer->written - before < BATCH) {
		struct tap *tap;

		if (choose(writer, &tap))
			return EXIT_FAILURE;
		if (!tap)
			break;
		pcap_dump((u_char *)writer->dumper, tap->header, tap->frame);
		tap->header = NULL;
		tap->written++;
		writer->over = ++writer->written == writer->recording->most;
		if (ferror(pcap_dump_file(writer->dumper)))
			break;
	}
	if (writer->written != before)
		return flush(writer);
	await_frames(writer);
	return 0;
}

static int listen_to_the_end(struct writer *writer)
{
	struct recording *recording = writer->recording;
	uint64_t start = nanoseconds_of(CLOCK_MONOTONIC), counted = start;
	int status = 0;

	while (!status && !stopping && !writer->over) {
		uint64_t now = nanoseconds_of(CLOCK_MONOTONIC);

		if (recording->duration && now - start >= recording->duration)
			break;
		if (now - counted >= COUNT_INTERVAL) {
			status = taps_follow_counts(recording->taps, recording->count,
						    &recording->module);
			counted = now;
		}
		status = status ?: step(writer);
	}
	return status ?: taps_end_counts(recording->taps, recording->count, &recording->module);
}

static bool all_drained(const struct writer *writer)
{
	for (size_t i = 0; i < writer->recording->count; i++)
		if (!is_drained(writer, &writer->recording->taps[i]))
			return false;
	return true;
}

/* A socket also counts what came before its filter was set, so its count may never be reached. */
static int drain(struct writer *writer)
{
	uint64_t moved = nanoseconds_of(CLOCK_MONOTONIC);
	int status = 0;

	writer->draining = true;
	while (!status && !writer->over && !all_drained(writer)) {
		uint64_t before = writer->written, now = nanoseconds_of(CLOCK_MONOTONIC);

		status = step(writer);
		if (writer->written != before)
			moved = nanoseconds_of(CLOCK_MONOTONIC);
		else if (now - moved > DRAIN_PATIENCE)
			break;
	}
	return status;
}

/* Traffic is private, so a new file is its owner's alone. */
static FILE *open_output(const char *path)
{
	int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600)
		      : STDOUT_FILENO;

	return fd < 0 ? NULL : fdopen(fd, "w");
}

static void announce(const struct recording *recording)
{
	fputs(CAPTURE_COMMAND ": capturing on", stderr);
	for (size_t i = 0; i < recording->count; i++)
		fprintf(stderr, " %s", TEXT(recording->taps[i].port->interface));
	fputc('\n', stderr);
}

int record(struct recording *recording)
{
	struct writer writer = { .recording = recording };
	FILE *file = open_output(recording->path);
	int status;

	catch_signals();
	writer.dumper = file ? pcap_dump_fopen(recording->taps->pcap, file) : NULL;
	if (!writer.dumper)
		return cannot_write(recording, errno);
	status =
		flush(&writer)
			?: taps_start_counts(recording->taps, recording->count, &recording->module);
	if (!status) {
		announce(recording);
		status = listen_to_the_end(&writer);
	}
	/* The stacks need not stay slow for as long as a reader takes. */
	module_close(&recording->module);
	status = status ?: drain(&writer);
	pcap_dump_close(writer.dumper);
	return status;
}
