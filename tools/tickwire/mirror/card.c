// SPDX-License-Identifier: MIT
/* Lets the card's engine rebuild and decode, and reads its events from the ring. */
#include <errno.h>
#include <time.h>

#include <tickwire/raw.h>

#include "../text.h"
#include "mirror.h"

#define NAP_NS	      200000
#define NAPS_TO_FLUSH 250
#define BATCH	      4096

static bool fail(const struct mirror_job *job)
{
	return mirror_say("%s: %s", TEXT(job->plan->port), tw_raw_error());
}

/* Returns 1 if there may be more, 0 if the ring is empty, or an error. */
static int take_batch(struct mirror_job *job, struct tw_feed_channel *channel)
{
	struct tw_feed_event event;
	int result = 1;

	for (int count = 0; count < BATCH && (result = tw_feed_next(channel, &event)) > 0; count++)
		mirror_event(job, &event);
	if (job->output)
		job->failed |= !output_flush(job->output);
	return result;
}

static int take_until_stopped(struct mirror_job *job, struct tw_feed_channel *channel)
{
	unsigned int naps = 0;
	int result = 0;

	while (result >= 0 && !mirror_stopping && !job->failed) {
		result = take_batch(job, channel);
		if (result)
			continue;
		if (++naps % NAPS_TO_FLUSH == 0)
			mirror_flush(job);
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	}
	return result;
}

/* Bounded, since the card may still be receiving. No ring holds as many events. */
static int take_rest(struct mirror_job *job, struct tw_feed_channel *channel)
{
	int result = 1;

	for (int batch = 0; result > 0 && batch < 256; batch++)
		result = take_batch(job, channel);
	return result;
}

static bool explain(struct mirror_job *job, int error)
{
	mirror_flush(job);
	fail(job);
	if (error == -EOVERFLOW)
		mirror_say("the output ends before the loss. Narrow --from and --to, or write to "
			   "something faster");
	return false;
}

static bool listen_until_stopped(struct mirror_job *job, struct tw_feed_channel *channel)
{
	struct tw_feed_counters counters;
	int result;
	bool good;

	mirror_say("listening on %s, in the card", TEXT(job->plan->port));
	result = take_until_stopped(job, channel);
	/* First make room for what the flush will bring. */
	if (result >= 0)
		result = take_rest(job, channel);
	if (result >= 0)
		result = tw_feed_finish(channel);
	if (result >= 0)
		result = take_rest(job, channel);
	good = result >= 0 || explain(job, result);
	if (tw_feed_read_counters(channel, &counters))
		return good && fail(job);
	job->counters = counters.mirror;
	job->passed = counters.passed;
	return good;
}

static uint8_t kinds_wanted(const struct mirror_plan *plan)
{
	if (!plan->settings.templates)
		return TW_FEED_FOR_BYTES;
	return plan->directory ? TW_FEED_ALL : TW_FEED_FOR_MESSAGES;
}

bool mirror_from_card(struct mirror_job *job)
{
	const struct mirror_plan *plan = job->plan;
	struct tw_feed_subscription rule = plan->rule;
	struct tw_feed_channel *channel;
	struct tw_raw_card *card;
	int port = tw_raw_open(plan->port, &card);
	bool good;

	if (port < 0)
		return fail(job);
	rule.port = port;
	rule.to_host = kinds_wanted(plan);
	if (tw_feed_subscribe(card, &rule, &plan->settings, &channel) < 0) {
		good = fail(job);
	} else {
		good = mirror_begin(job) && listen_until_stopped(job, channel);
		tw_feed_unsubscribe(channel);
	}
	tw_raw_close(card);
	return good;
}
