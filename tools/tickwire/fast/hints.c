// SPDX-License-Identifier: MIT
#include "hints.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define MOST_SKIP 32

#define CAPTURE	     "this is a packet capture: use `tickwire mirror --pcap FILE --templates FILE`"
#define PACKED(tool) "this is compressed: pipe it through " tool ", and give - as the input"

static bool begins(const struct input_start *start, const char *magic)
{
	return start->bytes >= strlen(magic) && !memcmp(start->data, magic, strlen(magic));
}

static bool holds(const struct input_start *start, const char *text)
{
	return memmem(start->data, start->bytes, text, strlen(text));
}

/* What to do about a file of another kind, or NULL if it does not begin like one. */
static const char *hint_for_kind(const struct input_start *start,
				 const struct tw_fast_framing *framing)
{
	static const char *const kinds[][2] = {
		{ "\xd4\xc3\xb2\xa1", CAPTURE },
		{ "\xa1\xb2\xc3\xd4", CAPTURE },
		{ "\x4d\x3c\xb2\xa1", CAPTURE },
		{ "\xa1\xb2\x3c\x4d", CAPTURE },
		{ "\n\r\r\n", CAPTURE },
		{ "\x1f\x8b\x08", PACKED("zcat") },
		{ "\3757zXZ", PACKED("xzcat") },
		{ "\x28\xb5\x2f\xfd", PACKED("zstdcat") },
		{ "<?xml",
		  "this is XML: templates follow --templates, and the input holds messages" },
	};

	for (size_t at = 0; at < sizeof(kinds) / sizeof(*kinds); at++)
		if (begins(start, kinds[at][0]))
			return kinds[at][1];
	if (!framing->step && (holds(start, "8=STEP") || holds(start, "8=FIXT")))
		return "this holds STEP frames: add --step";
	return NULL;
}

struct trial {
	size_t messages;
	bool failed;
};

static void count_message(void *context, const struct tw_fast_message *message, uint64_t offset)
{
	(void)message;
	(void)offset;
	((struct trial *)context)->messages++;
}

static void note_trouble(void *context, const struct tw_fast_error *error)
{
	(void)error;
	((struct trial *)context)->failed = true;
}

static bool reads_well(const struct input_start *start, const struct tw_fast_templates *templates,
		       const struct tw_fast_framing *framing)
{
	struct trial trial = { 0 };
	struct tw_fast_listener listener = { &trial, count_message, note_trouble };
	struct tw_fast_reader *reader;

	if (tw_fast_reader_create(templates, framing, &listener, &reader))
		return false;
	tw_fast_read(reader, start->data, start->bytes);
	tw_fast_reader_free(reader);
	return trial.messages && !trial.failed;
}

static bool needs_tolerance(const struct input_start *start,
			    const struct tw_fast_templates *templates,
			    struct tw_fast_framing framing)
{
	framing.tolerant = true;
	return reads_well(start, templates, &framing);
}

/* Returns the skip with which the start can be read, or -1. */
static int find_skip(const struct input_start *start, const struct tw_fast_templates *templates,
		     struct tw_fast_framing framing)
{
	for (framing.skip = 0; framing.skip <= MOST_SKIP; framing.skip++)
		if (reads_well(start, templates, &framing))
			return framing.skip;
	return -1;
}

void print_hint(const char *command, const struct input_start *start,
		const struct tw_fast_templates *templates, struct tw_fast_framing framing)
{
	const char *hint = hint_for_kind(start, &framing);
	int skip;

	/* Then the options are right, and the input is merely cut short. */
	if (!hint && reads_well(start, templates, &framing))
		return;
	if (!hint && framing.step && !holds(start, "8=STEP") && !holds(start, "8=FIXT"))
		hint = "there is no STEP frame near the start: try without --step";
	if (!hint && needs_tolerance(start, templates, framing))
		hint = "the start of the input decodes with --tolerant";
	skip = hint ? -1 : find_skip(start, templates, framing);
	if (skip >= 0)
		fprintf(stderr, "%s: hint: the start of the input decodes with --skip %d\n",
			command, skip);
	else if (hint)
		fprintf(stderr, "%s: hint: %s\n", command, hint);
	else if (!framing.step)
		fprintf(stderr,
			"%s: hint: check that the templates are this feed's. If a length or a "
			"sequence number comes before each message, pass over it with --skip N\n",
			command);
}
