/* SPDX-License-Identifier: MIT */
/* Names that somebody else chose, made safe for a terminal and for JSON. */
#ifndef TW_TOOLS_TEXT_H
#define TW_TOOLS_TEXT_H

#include <stddef.h>

#define TEXT_MOST_BYTES 512

struct text {
	char chars[4 * TEXT_MOST_BYTES + sizeof("$'...'")];
};

/* Reads to a NUL or `most` bytes, and writes all but plain ASCII as \xNN. */
struct text text_of_bytes(const char *bytes, size_t most);
/* For a command that somebody may paste into a shell: the same, in quotes if it needs them. */
struct text shell_word(const char *name);

/* Both last until the end of the statement. */
#define TEXT(string)	   (text_of_bytes(string, (size_t)-1).chars)
#define SHELL_WORD(string) (shell_word(string).chars)

#endif
