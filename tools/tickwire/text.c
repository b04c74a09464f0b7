// SPDX-License-Identifier: MIT
#include "text.h"

#include <stdio.h>
#include <string.h>

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@"

/* `special` has the plain characters that are escaped too. */
static struct text escape(const char *bytes, size_t most, const char *special)
{
	struct text text = { "" };
	char *to = text.chars;

	for (size_t i = 0; i < most && bytes[i]; i++) {
		unsigned char byte = bytes[i];

		if (i == TEXT_MOST_BYTES) {
			sprintf(to, "...");
			break;
		}
		if (byte >= ' ' && byte <= '~' && !strchr(special, byte))
			*to++ = (char)byte;
		else
			to += sprintf(to, "\\x%02x", byte);
	}
	return text;
}

struct text text_of_bytes(const char *bytes, size_t most)
{
	return escape(bytes, most, "\\");
}

struct text shell_word(const char *name)
{
	struct text inside = escape(name, (size_t)-1, "\\'`"), word;

	if (*name && !name[strspn(name, SHELL_SAFE)])
		return inside;
	snprintf(word.chars, sizeof(word.chars), "%s'%.*s'", strchr(inside.chars, '\\') ? "$" : "",
		 (int)(sizeof(word.chars) - sizeof("$''")), inside.chars);
	return word;
}
