// SPDX-License-Identifier: MIT
#include "decoding.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../commands.h"
#include "../text.h"

static int take_skip(struct decoding *decoding, const char *command, const char *word)
{
	char *end;
	unsigned long long bytes = strtoull(word, &end, 10);

	if (!isdigit((unsigned char)*word) || *end || bytes > UINT32_MAX)
		return usage_error(command, "--skip takes a number of bytes from 0 to %u, not '%s'",
				   UINT32_MAX, TEXT(word));
	decoding->framing.skip = bytes;
	return 0;
}

static int take_reset(struct decoding *decoding, const char *command, const char *word)
{
	if (!strcmp(word, "message"))
		decoding->framing.reset = TW_FAST_RESET_MESSAGE;
	else if (!strcmp(word, "frame"))
		decoding->framing.reset = TW_FAST_RESET_FRAME;
	else if (!strcmp(word, "never"))
		decoding->framing.reset = TW_FAST_RESET_NEVER;
	else
		return usage_error(command, "--reset takes message, frame or never, not '%s'",
				   TEXT(word));
	return 0;
}

static int take_format(struct decoding *decoding, const char *command, const char *word)
{
	if (!strcmp(word, "text"))
		decoding->format = OUTPUT_TEXT;
	else if (!strcmp(word, "json"))
		decoding->format = OUTPUT_JSON;
	else if (!strcmp(word, "csv"))
		decoding->format = OUTPUT_CSV;
	else
		return usage_error(command, "--format takes text, json or csv, not '%s'",
				   TEXT(word));
	return 0;
}

int decoding_option(struct decoding *decoding, const char *command, int option,
		    const char *argument)
{
	decoding->asked = true;
	switch (option) {
	case DECODING_TEMPLATES:
		decoding->templates_path = argument;
		return 0;
	case DECODING_SKIP:
		return take_skip(decoding, command, argument);
	case DECODING_RESET:
		return take_reset(decoding, command, argument);
	case DECODING_STEP:
		decoding->framing.step = true;
		return 0;
	case DECODING_TOLERANT:
		decoding->framing.tolerant = true;
		return 0;
	case DECODING_JSON:
		return take_format(decoding, command, "json");
	case DECODING_CSV:
		return take_format(decoding, command, "csv");
	default:
		return take_format(decoding, command, argument);
	}
}

int decoding_load(const struct decoding *decoding, const char *command,
		  struct tw_fast_templates **templates)
{
	struct tw_fast_error error = { 0 };
	int result;

	if (!decoding->templates_path)
		return usage_error(command,
				   "decoding needs the feed's templates: give --templates FILE");
	result = tw_fast_templates_load(decoding->templates_path, templates, &error);
	if (!result)
		return 0;
	fprintf(stderr, "%s: %s: ", command, TEXT(decoding->templates_path));
	if (error.at)
		fprintf(stderr, "line %" PRIu64 ": ", error.at);
	fprintf(stderr, "%s\n", *error.text ? TEXT(error.text) : strerror(-result));
	return EXIT_FAILURE;
}
