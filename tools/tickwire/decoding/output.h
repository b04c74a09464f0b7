/* SPDX-License-Identifier: MIT */
/* Decoded messages on standard output, as text, JSON lines or CSV. docs/fast.md has the forms. */
#ifndef TW_TOOLS_OUTPUT_H
#define TW_TOOLS_OUTPUT_H

#include <stdbool.h>
#include <tickwire/fast.h>

enum output_format {
	OUTPUT_TEXT,
	OUTPUT_JSON,
	OUTPUT_CSV,
};

struct output;

/* With `labelled`, each message comes with its source. NULL if there is no memory. */
struct output *output_open(enum output_format format, const struct tw_fast_templates *templates,
			   bool labelled);
/* `source` is a label such as a flow, or NULL unless the output is labelled. */
void output_message(struct output *output, const struct tw_fast_message *message,
		    const char *source);
/* Call it before waiting for input or writing to stderr. False once any write has failed. */
bool output_flush(struct output *output);
/* Flushes and frees. If any write has failed, it says so in `command`'s name and returns false. */
bool output_close(struct output *output, const char *command);

#endif
