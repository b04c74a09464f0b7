// SPDX-License-Identifier: MIT
#include "recording.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "../text.h"
#include "dump.h"

#define IDLE_MS	       100
#define COUNT_INTERVAL (250 * MILLISECOND)
/* By this age, any older frame of another port has been handed over too. */
#define RIPE	       (4 * MILLISECOND * TAP_BLOCK_MS)
#define DRAIN_PATIENCE SECOND

struct writer {
	struct recording *recording;
	struct dump dump;
	uint64_t written;
	bool draining; /* only frames that the sockets have counted are left to write */
	bool over;     /* there are enough, or no more can be written */
};

static volatile sig_atomic_t stopping, has_reader;

/* A later signal gives up on a reader that is stuck. Not a prompt one: timeout(1) sends two. */
static void stop(int signal_number)
{
	static uint64_t first;
	uint64_t now = nanoseconds_of(CLOCK_MONOTONIC);

	if (!stopping)
		first = now;
	stopping = true;
	if (has_reader && now - first >= SECOND) {
		signal(signal_number, SIG_DFL);
		raise(signal_number);
	}
}

static void catch_signals(const struct dump *dump)
{
	struct sigaction action = { .sa_handler = stop, .sa_flags = SA_RESTART };

	has_reader = !dump->is_file;
	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

static uint64_t time_of(const struct tap *tap)
{
	return tap->header->ts.tv_sec * SECOND + tap->header->ts.tv_usec * 1000ULL;
}

static bool is_drained(const struct writer *writer, const struct tap *tap)
{
	return tap->failed || (writer->draining && tap->written >= tap->queued);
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

static void await_frames(struct writer *writer)
{
	const struct recording *recording = writer->recording;
	struct pollfd fds[1 + TW_MAX_PORTS] = { { .fd = dump_fd(&writer->dump) } };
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
	int status = 0;

	for (bool room = true; room && !writer->over;) {
		struct tap *tap = NULL;

		status = choose(writer, &tap);
		if (!tap)
			break;
		room = dump_frame(&writer->dump, tap);
		writer->over = ++writer->written == writer->recording->most;
	}
	if (writer->dump.count)
		status = dump_flush(&writer->dump) ?: status;
	else if (!status)
		await_frames(writer);
	writer->over |= writer->dump.ended;
	return status;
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
	while (!writer->over && !all_drained(writer)) {
		uint64_t before = writer->written, now = nanoseconds_of(CLOCK_MONOTONIC);

		status = step(writer) ?: status;
		if (writer->written != before)
			moved = nanoseconds_of(CLOCK_MONOTONIC);
		else if (now - moved > DRAIN_PATIENCE)
			break;
	}
	return status;
}

static void announce(const struct recording *recording)
{
	fputs(CAPTURE_COMMAND ": capturing on", stderr);
	for (size_t i = 0; i < recording->count; i++)
		fprintf(stderr, " %s", TEXT(recording->taps[i].port->interface));
	fputc('\n', stderr);
}

static int follow_taps(struct writer *writer)
{
	struct recording *recording = writer->recording;
	int status = taps_start_counts(recording->taps, recording->count, &recording->module);

	if (status)
		return status;
	announce(recording);
	status = listen_to_the_end(writer);
	/* The stacks need not stay slow for as long as a reader takes. */
	module_close(&recording->module);
	/* The last frames before a port went are those that will be wanted most. */
	if (status)
		taps_follow_sockets(recording->taps, recording->count);
	return drain(writer) ?: status;
}

int record(struct recording *recording)
{
	struct writer writer = { .recording = recording };
	int status;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	status = dump_open(&writer.dump, recording->path, recording->taps->pcap);
	if (!status) {
		writer.over = writer.dump.ended;
		catch_signals(&writer.dump);
		status = follow_taps(&writer);
	}
	dump_close(&writer.dump);
	return status;
}
