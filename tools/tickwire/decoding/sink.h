/* SPDX-License-Identifier: MIT */
/* Buffered standard output, with the spellings that all formats of decoded messages share. */
#ifndef TW_TOOLS_SINK_H
#define TW_TOOLS_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct sink {
	size_t used;
	int error;    /* of the first write that failed. All later output is discarded */
	bool in_cell; /* within the quotes of a CSV cell, where a quote is written twice */
	char bytes[65536];
};

/* How to write characters that would break a line or act on a terminal, and bad UTF-8. */
enum escapes {
	ESCAPE_TEXT,
	ESCAPE_JSON,
	ESCAPE_CSV, /* as text, but tabs and line ends are kept */
};

void sink_flush(struct sink *sink);
void sink_put_slowly(struct sink *sink, const char *bytes, size_t count);
void sink_unsigned(struct sink *sink, uint64_t number);
/* Written out, with as many digits after the point as the exponent says. */
void sink_decimal(struct sink *sink, int64_t mantissa, int exponent);
void sink_hex(struct sink *sink, const char *bytes, size_t count);
void sink_escaped(struct sink *sink, const char *bytes, size_t count, enum escapes escapes);
/* Whether no format changes these bytes. */
bool needs_no_escapes(const char *bytes, size_t count);

static inline void sink_char(struct sink *sink, char c)
{
	if (sink->used == sizeof(sink->bytes))
		sink_flush(sink);
	sink->bytes[sink->used++] = c;
}

static inline void sink_put(struct sink *sink, const char *bytes, size_t count)
{
	if (count > sizeof(sink->bytes) - sink->used) {
		sink_put_slowly(sink, bytes, count);
		return;
	}
	memcpy(sink->bytes + sink->used, bytes, count);
	sink->used += count;
}

static inline void sink_word(struct sink *sink, const char *word)
{
	sink_put(sink, word, strlen(word));
}

static inline void sink_quote(struct sink *sink)
{
	sink_char(sink, '"');
	if (sink->in_cell)
		sink_char(sink, '"');
}

#endif
