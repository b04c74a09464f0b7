// SPDX-License-Identifier: MIT
#include "text.h"

#include <stdio.h>

struct text text_of_bytes(const char *bytes, size_t most)
{
	struct text text = { "" };
	char *to = text.chars;

	for (size_t i = 0; i < most && bytes[i]; i++) {
		unsigned char byte = bytes[i];

		if (i == TEXT_MOST_BYTES) {
			sprintf(to, "...");
			break;
		}
		if (byte >= ' ' && byte <= '~' && byte != '\\')
			*to++ = (char)byte;
		else
			to += sprintf(to, "\\x%02x", byte);
	}
	return text;
}
