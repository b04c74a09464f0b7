// SPDX-License-Identifier: MIT
/* Turns a feed's events, from the host or the card, into files, messages, reports and the list. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "../text.h"
#include "flow_names.h"
#include "mirror.h"
#include "stream_files.h"

#define BUCKETS 16384
/* UDP flows never close, so the list takes them in batches. */
#define MOST_UDP_FLOWS 4096
#define ROW	       "%10s  %-43s %12s %5s %10s  %s\n"

struct stream {
	struct stream *chain;
	struct tw_mirror_flow flow;
	uint64_t connection;
	struct stream_file *file;
	uint64_t bytes, gaps, missing;
	uint64_t datagrams;
	TAILQ_ENTRY(stream) link;
};

TAILQ_HEAD(stream_list, stream);

struct mirror_streams {
	struct stream_list tcp, udp;
	size_t udp_count;
	struct tw_mirror_flow labelled; /* most recently */
	struct flow_name label;
	struct stream *buckets[BUCKETS];
};

static bool is_listing(const struct mirror_job *job)
{
	return !job->files && !job->output;
}

static struct stream **bucket_of(struct mirror_streams *streams, uint64_t connection,
				 const struct tw_mirror_flow *flow)
{
	uint64_t key = connection
			       ?: (flow->source_port * 31u + flow->destination_port) * 31 +
					  flow->source[15] * 257 + flow->destination[15];

	return &streams->buckets[key % BUCKETS];
}

static struct stream *find_stream(struct mirror_job *job, const struct tw_feed_event *event)
{
	struct mirror_streams *streams = job->streams;
	struct stream **bucket = bucket_of(streams, event->connection, &event->flow), *stream;

	for (stream = *bucket; stream; stream = stream->chain)
		if (stream->connection == event->connection &&
		    !memcmp(&stream->flow, &event->flow, sizeof(event->flow)))
			return stream;
	stream = calloc(1, sizeof(*stream));
	if (stream && job->files)
		stream->file = stream_file_open(&event->flow, event->connection);
	if (!stream || (job->files && !stream->file)) {
		free(stream);
		job->failed = job->failed || !mirror_say("%s", strerror(ENOMEM));
		return NULL;
	}
	stream->flow = event->flow;
	stream->connection = event->connection;
	stream->chain = *bucket;
	*bucket = stream;
	TAILQ_INSERT_TAIL(event->connection ? &streams->tcp : &streams->udp, stream, link);
	streams->udp_count += !event->connection;
	return stream;
}

static void list_stream(const struct stream *stream, bool joined, const char *ending)
{
	if (stream->connection)
		printf("%10" PRIu64, stream->connection);
	else
		printf("%10s", "UDP");
	printf("  %-43s %12" PRIu64 " %5" PRIu64 " %10" PRIu64 "  ",
	       flow_label(&stream->flow).chars, stream->bytes, stream->gaps, stream->missing);
	if (stream->connection)
		printf("%s%s\n", joined ? "no SYN; " : "", ending);
	else
		printf("datagrams: %" PRIu64 "\n", stream->datagrams);
}

static void close_stream(struct mirror_job *job, struct stream *stream, bool joined,
			 enum tw_mirror_cause cause)
{
	struct mirror_streams *streams = job->streams;
	struct stream **at = bucket_of(streams, stream->connection, &stream->flow);

	if (job->files)
		job->failed |= !stream_file_close(job->files, stream->file);
	else
		list_stream(stream, joined, tw_mirror_cause_text(cause));
	while (*at != stream)
		at = &(*at)->chain;
	*at = stream->chain;
	TAILQ_REMOVE(stream->connection ? &streams->tcp : &streams->udp, stream, link);
	streams->udp_count -= !stream->connection;
	free(stream);
}

static void close_all(struct mirror_job *job, struct stream_list *list)
{
	for (struct stream *stream = TAILQ_FIRST(list), *next; stream; stream = next) {
		next = TAILQ_NEXT(stream, link);
		close_stream(job, stream, false, TW_MIRROR_END);
	}
}

static void follow_stream(struct mirror_job *job, const struct tw_feed_event *event)
{
	struct stream *stream;

	if (!is_listing(job) && !(job->files && event->connection))
		return;
	if (job->streams->udp_count > MOST_UDP_FLOWS)
		close_all(job, &job->streams->udp);
	stream = find_stream(job, event);
	if (!stream)
		return;
	if (event->kind == TW_FEED_CLOSE) {
		close_stream(job, stream, event->joined, event->cause);
	} else if (event->kind == TW_FEED_GAP) {
		stream->gaps++;
		stream->missing += event->bytes;
	} else if (job->files) {
		job->failed |=
			!stream_file_write(job->files, stream->file, event->data, event->bytes);
	} else {
		stream->bytes += event->bytes;
		stream->datagrams++;
	}
}

static const char *label_of(struct mirror_streams *streams, const struct tw_mirror_flow *flow)
{
	if (memcmp(&streams->labelled, flow, sizeof(*flow))) {
		streams->labelled = *flow;
		streams->label = flow_label(flow);
	}
	return streams->label.chars;
}

/* Whatever was printed before it stays before it. */
static void say_of(struct mirror_job *job, const struct tw_feed_event *event, const char *what)
{
	const char *label = label_of(job->streams, &event->flow);

	if (job->output)
		job->failed |= !output_flush(job->output);
	if (event->connection)
		mirror_say("%s (connection %" PRIu64 "): %s", label, event->connection, what);
	else
		mirror_say("%s (UDP): %s", label, what);
}

static void report_gap(struct mirror_job *job, const struct tw_feed_event *event)
{
	char what[160];

	snprintf(what, sizeof(what), "gap at offset %" PRIu64 ", length %" PRIu64 ": %s",
		 event->offset, event->bytes, tw_mirror_cause_text(event->cause));
	say_of(job, event, what);
}

static void report_trouble(struct mirror_job *job, const struct tw_feed_event *event)
{
	char what[sizeof(struct text) + 32];

	job->troubles++;
	snprintf(what, sizeof(what), "offset %" PRIu64 ": %s", event->offset,
		 text_of_bytes(event->data, event->bytes).chars);
	say_of(job, event, what);
}

/* Messages may be missing here, though no gap can be given for them. */
static void report_blind_spot(struct mirror_job *job, const struct tw_feed_event *event)
{
	if (event->kind == TW_FEED_OPEN && event->joined && job->joined++ < MOST_NOTICES)
		say_of(job, event, "joined without a SYN: whatever came before is missing");
	if (event->kind == TW_FEED_CLOSE && event->cause == TW_MIRROR_TIMER &&
	    job->forgotten++ < MOST_NOTICES)
		say_of(job, event,
		       "forgotten as idle: if it goes on, a loss in between is not seen (raise --idle-ms)");
}

void mirror_event(void *context, const struct tw_feed_event *event)
{
	struct mirror_job *job = context;

	if (job->output)
		report_blind_spot(job, event);
	if (event->kind == TW_FEED_MESSAGE) {
		job->messages++;
		output_message(job->output, &event->message,
			       job->plan->labelled ? label_of(job->streams, &event->flow) : NULL);
	} else if (event->kind == TW_FEED_TROUBLE) {
		report_trouble(job, event);
	} else if (event->kind != TW_FEED_OPEN) {
		if (event->kind == TW_FEED_GAP)
			report_gap(job, event);
		follow_stream(job, event);
	}
}

static bool open_outputs(struct mirror_job *job)
{
	const struct mirror_plan *plan = job->plan;

	if (plan->directory) {
		job->files = stream_files_open(plan->directory, plan->overwrite);
		if (!job->files)
			return false;
	}
	if (plan->settings.templates) {
		job->output = output_open(plan->decoding.format, plan->settings.templates,
					  plan->labelled);
		if (!job->output && job->files)
			stream_files_close(job->files);
		if (!job->output)
			return mirror_say("%s", strerror(ENOMEM));
	}
	return true;
}

bool mirror_begin(struct mirror_job *job)
{
	struct mirror_streams *streams = calloc(1, sizeof(*streams));

	if (!streams)
		return mirror_say("%s", strerror(ENOMEM));
	if (!open_outputs(job)) {
		free(streams);
		return false;
	}
	TAILQ_INIT(&streams->tcp);
	TAILQ_INIT(&streams->udp);
	job->streams = streams;
	if (is_listing(job))
		printf(ROW, "connection", "flow", "bytes", "gaps", "missing", "end");
	return true;
}

void mirror_flush(struct mirror_job *job)
{
	if (job->files)
		job->failed |= !stream_files_flush(job->files);
	if (job->output)
		job->failed |= !output_flush(job->output);
	if (is_listing(job) && !job->failed && (fflush(stdout) || ferror(stdout)))
		job->failed = !mirror_say("cannot write to standard output: %s", strerror(errno));
}

bool mirror_end(struct mirror_job *job)
{
	close_all(job, &job->streams->tcp);
	close_all(job, &job->streams->udp);
	mirror_flush(job);
	if (job->output)
		job->failed |= !output_close(job->output, MIRROR_COMMAND);
	if (job->files)
		job->failed |= !stream_files_close(job->files);
	free(job->streams);
	return !job->failed;
}
