// SPDX-License-Identifier: MIT
/* Gives each of the mirror's streams and UDP flows a FAST reader, and all they say to one listener.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include <tickwire/feed.h>

#include "base/zero.h"

#define UDP_FLOWS 1024

/* A stream or a UDP flow. */
struct source {
	struct tw_feed *feed;
	struct tw_feed_event about; /* what all its events have in common */
	struct tw_fast_reader *reader;
	uint64_t passed; /* of the reader's count, what the feed's has */
	TAILQ_ENTRY(source) link;
};

struct tw_feed {
	struct tw_feed_settings settings;
	void (*listener)(void *context, const struct tw_feed_event *event);
	void *context;
	struct tw_mirror *mirror;
	uint64_t passed;
	unsigned int flow_count;
	TAILQ_HEAD(flows, source) flows; /* of UDP, the latest used first */
};

static void tell(const struct tw_feed *feed, struct tw_feed_event event, enum tw_feed_kind kind,
		 const void *data, uint64_t bytes)
{
	event.kind = kind;
	event.data = data;
	event.bytes = bytes;
	feed->listener(feed->context, &event);
}

static void tell_trouble(const struct tw_feed *feed, struct tw_feed_event event, const char *text)
{
	tell(feed, event, TW_FEED_TROUBLE, text, strlen(text) + 1);
}

static void on_message(void *context, const struct tw_fast_message *message, uint64_t offset)
{
	const struct source *source = context;
	struct tw_feed_event event = source->about;

	event.offset = offset;
	event.message = *message;
	tell(source->feed, event, TW_FEED_MESSAGE, NULL, 0);
}

static void on_trouble(void *context, const struct tw_fast_error *error)
{
	const struct source *source = context;
	struct tw_feed_event event = source->about;

	event.offset = error->at;
	tell_trouble(source->feed, event, error->text);
}

static struct source *create_source(struct tw_feed *feed, struct tw_feed_event about)
{
	struct source *source = calloc(1, sizeof(*source));
	const struct tw_fast_listener listener = { source, on_message, on_trouble };

	if (source && (!feed->settings.templates ||
		       !tw_fast_reader_create(feed->settings.templates, &feed->settings.framing,
					      &listener, &source->reader))) {
		source->feed = feed;
		source->about = about;
		return source;
	}
	free(source);
	tell_trouble(feed, about, "there is no memory to decode this");
	return NULL;
}

static void count_passed(struct source *source)
{
	uint64_t passed = source->reader ? tw_fast_reader_passed(source->reader) : 0;

	source->feed->passed += passed - source->passed;
	source->passed = passed;
}

static void free_source(struct source *source)
{
	count_passed(source);
	tw_fast_reader_free(source->reader);
	free(source);
}

static struct tw_feed_event about_stream(const struct tw_mirror_stream *stream, uint8_t cause)
{
	return (struct tw_feed_event){
		.cause = cause,
		.joined = stream->joined,
		.flow = stream->flow,
		.connection = stream->connection,
		.offset = stream->offset,
	};
}

static void on_open(void *context, struct tw_mirror_stream *stream)
{
	struct tw_feed *feed = context;
	struct source *source;

	tell(feed, about_stream(stream, 0), TW_FEED_OPEN, NULL, 0);
	source = feed->settings.templates ? create_source(feed, about_stream(stream, 0)) : NULL;
	stream->user = source;
	if (source && stream->joined)
		tw_fast_read_gap(source->reader, 0);
}

static void on_data(void *context, struct tw_mirror_stream *stream, const void *data, size_t bytes)
{
	struct source *source = stream->user;

	tell(context, about_stream(stream, 0), TW_FEED_BYTES, data, bytes);
	if (!source)
		return;
	tw_fast_read(source->reader, data, bytes);
	count_passed(source);
}

static void on_gap(void *context, struct tw_mirror_stream *stream, uint64_t bytes,
		   enum tw_mirror_cause cause)
{
	const struct source *source = stream->user;

	tell(context, about_stream(stream, cause), TW_FEED_GAP, NULL, bytes);
	if (source)
		tw_fast_read_gap(source->reader, bytes);
}

static void on_close(void *context, struct tw_mirror_stream *stream, enum tw_mirror_cause cause)
{
	struct source *source = stream->user;

	if (source) {
		tw_fast_read_end(source->reader);
		free_source(source);
	}
	tell(context, about_stream(stream, cause), TW_FEED_CLOSE, NULL, 0);
}

static void forget_flow(struct tw_feed *feed, struct source *source)
{
	TAILQ_REMOVE(&feed->flows, source, link);
	feed->flow_count--;
	free_source(source);
}

/* A feed has a few busy flows, so a list in order of use is as quick as a table. */
static struct source *find_flow(struct tw_feed *feed, const struct tw_mirror_flow *flow)
{
	struct source *source = TAILQ_FIRST(&feed->flows);

	while (source && memcmp(&source->about.flow, flow, sizeof(*flow)) != 0)
		source = TAILQ_NEXT(source, link);
	if (source) {
		TAILQ_REMOVE(&feed->flows, source, link);
	} else {
		source = create_source(feed, (struct tw_feed_event){ .flow = *flow });
		if (!source)
			return NULL;
		if (feed->flow_count == UDP_FLOWS)
			forget_flow(feed, TAILQ_LAST(&feed->flows, flows));
		feed->flow_count++;
	}
	TAILQ_INSERT_HEAD(&feed->flows, source, link);
	return source;
}

static void on_datagram(void *context, const struct tw_mirror_flow *flow, const void *data,
			size_t bytes)
{
	struct source *source = find_flow(context, flow);

	if (!source)
		return;
	tell(context, source->about, TW_FEED_BYTES, data, bytes);
	source->about.offset += bytes;
	if (source->reader)
		tw_fast_read_datagram(source->reader, data, bytes);
	count_passed(source);
}

/* So that bad framing is refused now, and is not each stream's trouble. */
static int check_settings(const struct tw_feed_settings *settings)
{
	const struct tw_fast_listener listener = { NULL, on_message, on_trouble };
	struct tw_fast_reader *reader;
	int error;

	if (!tw_is_zero(settings->reserved) || !tw_is_zero(settings->framing.reserved))
		return -EINVAL;
	if (!settings->templates)
		return 0;
	error = tw_fast_reader_create(settings->templates, &settings->framing, &listener, &reader);
	if (!error)
		tw_fast_reader_free(reader);
	return error;
}

int tw_feed_create(const struct tw_feed_settings *settings,
		   void (*listener)(void *context, const struct tw_feed_event *event),
		   void *context, struct tw_feed **result)
{
	struct tw_mirror_listener ours = { NULL, on_open, on_data, on_gap, on_close, on_datagram };
	struct tw_feed *feed;
	int error = settings && listener && result ? check_settings(settings) : -EINVAL;

	if (error)
		return error;
	ours.context = feed = calloc(1, sizeof(*feed));
	if (!feed)
		return -ENOMEM;
	feed->settings = *settings;
	feed->listener = listener;
	feed->context = context;
	TAILQ_INIT(&feed->flows);
	error = tw_mirror_create(&settings->limits, &ours, &feed->mirror);
	if (error)
		free(feed);
	else
		*result = feed;
	return error;
}

struct tw_mirror *tw_feed_mirror(struct tw_feed *feed)
{
	return feed->mirror;
}

uint64_t tw_feed_passed(const struct tw_feed *feed)
{
	return feed->passed;
}

void tw_feed_free(struct tw_feed *feed)
{
	if (!feed)
		return;
	tw_mirror_free(feed->mirror);
	for (struct source *source = TAILQ_FIRST(&feed->flows), *next; source; source = next) {
		next = TAILQ_NEXT(source, link);
		free_source(source);
	}
	free(feed);
}
