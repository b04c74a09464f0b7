/* SPDX-License-Identifier: MIT */
/* The options with which `tickwire fast` and `tickwire mirror` decode. */
#ifndef TW_TOOLS_DECODING_H
#define TW_TOOLS_DECODING_H

#include <getopt.h>

#include "output.h"

/* What getopt_long() returns for them. A command's own must be less than the first. */
enum decoding_option {
	DECODING_TEMPLATES = 0x1000,
	DECODING_SKIP,
	DECODING_RESET,
	DECODING_STEP,
	DECODING_TOLERANT,
	DECODING_FORMAT,
	DECODING_JSON,
	DECODING_CSV,
};

/* Entries for a command's table of options. */
// clang-format off
#define DECODING_OPTIONS \
	{ "templates", required_argument, NULL, DECODING_TEMPLATES }, \
	{ "skip", required_argument, NULL, DECODING_SKIP }, \
	{ "reset", required_argument, NULL, DECODING_RESET }, \
	{ "step", no_argument, NULL, DECODING_STEP }, \
	{ "tolerant", no_argument, NULL, DECODING_TOLERANT }, \
	{ "format", required_argument, NULL, DECODING_FORMAT }, \
	{ "json", no_argument, NULL, DECODING_JSON }, \
	{ "csv", no_argument, NULL, DECODING_CSV }
// clang-format on

#define DECODING_USAGE                                                                           \
	"  --templates FILE  the feed's FAST 1.1 templates, in XML\n"                            \
	"  --skip N          pass over N bytes before each message\n"                            \
	"  --step            the messages are in tag 96 of STEP frames\n"                        \
	"  --reset WHEN      clear the dictionaries before each message, each frame, or\n"       \
	"                    never. By default: each STEP frame or datagram, if there are any\n" \
	"  --tolerant        accept overlong encodings, and deltas that wrap\n"                  \
	"  --format FORMAT   text (the default), json or csv. Also --json and --csv\n"

/* Start with all zeros. */
struct decoding {
	const char *templates_path;
	struct tw_fast_framing framing;
	enum output_format format;
	bool asked; /* one of the options was given */
};

/* For an option from DECODING_TEMPLATES up. Returns 0, or EXIT_USAGE after saying why. */
int decoding_option(struct decoding *decoding, const char *command, int option,
		    const char *argument);
/* Returns 0, or an exit status after saying why, as it does if --templates was not given. */
int decoding_load(const struct decoding *decoding, const char *command,
		  struct tw_fast_templates **templates);

#endif
