/* SPDX-License-Identifier: MIT */
/* A line of text in the making. It is safe in a signal handler, which printf() is not. */
#ifndef TW_TRACE_LINE_H
#define TW_TRACE_LINE_H

#include <stddef.h>

/* Less than PIPE_BUF, so that the lines of several processes do not mix. */
#define TW_LINE_BYTES 640

/* What does not fit is left out. */
struct tw_line {
	size_t length;
	char text[TW_LINE_BYTES];
};

/* A list of these ends with a null name. */
struct tw_name {
	long value;
	const char *name;
};

void tw_line_text(struct tw_line *line, const char *text);
void tw_line_number(struct tw_line *line, long value);
void tw_line_hex(struct tw_line *line, unsigned long value);
/* In quotes, with all but plain ASCII escaped. */
void tw_line_bytes(struct tw_line *line, const void *bytes, size_t count);
/* The number itself, if it has no name. */
void tw_line_name(struct tw_line *line, const struct tw_name *names, long value);
void tw_line_flags(struct tw_line *line, const struct tw_name *names, unsigned long value);
/* Adds the newline, for which there is always room. */
void tw_line_end(struct tw_line *line);

#endif
