/* SPDX-License-Identifier: MIT */
/*
 * Random messages of random templates come back as they were encoded.
 * Usage: test_round_trip         the usual seeds, or many more if TICKWIRE_SOAK is set
 *        test_round_trip SEED    that one, printing its templates
 */
#include <inttypes.h>

#include "random_feed.h"

#define MESSAGES 40

static uint64_t first_seed, seeds = 250;

static bool same_message(const struct tw_fast_message *one, const struct tw_fast_message *other)
{
	return one->template_id == other->template_id &&
	       one->template_field == other->template_field && one->count == other->count &&
	       one->text_bytes == other->text_bytes &&
	       !memcmp(one->values, other->values, one->count * sizeof(*one->values)) &&
	       !memcmp(one->text, other->text, one->text_bytes);
}

/* Each side first fails for want of bytes, which must leave no trace. */
static const char *round_trip(struct rig *rig, struct random_feed *feed)
{
	static uint8_t wire[TW_FAST_MAX_MESSAGE_BYTES];
	struct tw_fast_message sent = random_feed_message(feed);
	ssize_t bytes = tw_fast_encode(rig->encoder, &sent, wire, 0, &rig->error);

	if (bytes != -ENOBUFS)
		return rig->error.text;
	bytes = tw_fast_encode(rig->encoder, &sent, wire, sizeof(wire), &rig->error);
	if (bytes <= 0)
		return rig->error.text;
	if (rig_decode(rig, wire, random_feed_below(feed, bytes)) != -EAGAIN ||
	    rig_decode(rig, wire, bytes - 1) != -EAGAIN)
		return "a part of the message was not too short";
	rig->error = (struct tw_fast_error){ .text = "the length differs" };
	if (rig_decode(rig, wire, bytes + random_feed_below(feed, 10)) != bytes)
		return rig->error.text;
	return same_message(&sent, &rig->message) ? NULL : "the values differ";
}

static void run_seed(uint64_t seed)
{
	struct random_feed *feed = random_feed_create(seed);
	struct rig rig;

	if (seeds == 1)
		puts(random_feed_xml(feed));
	rig_open(&rig, random_feed_xml(feed));
	for (int at = 0; at < MESSAGES; at++) {
		const char *fault = round_trip(&rig, feed);

		if (fault)
			fail_msg("seed %" PRIu64 ", message %d: %s", seed, at, fault);
		if (!random_feed_below(feed, 20)) {
			tw_fast_encoder_reset(rig.encoder);
			tw_fast_decoder_reset(rig.decoder);
		}
	}
	rig_close(&rig);
	random_feed_free(feed);
}

static void messages_come_back(void **state)
{
	(void)state;
	for (uint64_t seed = first_seed; seed < first_seed + seeds; seed++)
		run_seed(seed);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(messages_come_back) };

	if (count > 1) {
		first_seed = strtoull(arguments[1], NULL, 0);
		seeds = 1;
	} else if (getenv("TICKWIRE_SOAK")) {
		seeds = 10000;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
